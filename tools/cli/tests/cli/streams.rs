//! Pipes that never end: rows are handled as they arrive, and signals lose none.
#![cfg(unix)]

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use crate::sandbox::{Sandbox, clicks, eventually, numbers, outcome, split};

/// Sends one line at a time, and waits for the answer to each row before sending the next.
fn converse(child: &mut Child, csv: &str) -> Vec<String> {
    let input = child.stdin.as_mut().unwrap();
    let output = child.stdout.as_mut().unwrap();
    let mut lines = BufReader::new(output).lines();
    let (header, rows) = csv.split_once('\n').unwrap();
    writeln!(input, "{header}").unwrap();
    let mut answers = Vec::new();
    for row in rows.lines() {
        writeln!(input, "{row}").unwrap();
        answers.push(lines.next().unwrap().unwrap());
    }
    answers
}

fn start(sandbox: &Sandbox, words: &str) -> Child {
    sandbox.command(words).stdin(Stdio::piped()).spawn().unwrap()
}

#[test]
fn a_signal_saves_every_row_that_was_answered() {
    let csv = clicks(40, 1);
    let sandbox = Sandbox::with("data.csv", &csv);
    let expected = sandbox.ok("train data.csv -o whole --sample-rows 0 --predictions -");
    for signal in ["-INT", "-TERM"] {
        let mut child = start(&sandbox, "train - -o live --sample-rows 0 --predictions -");
        assert_eq!(converse(&mut child, &csv), expected.lines().collect::<Vec<_>>());
        let _still_open = child.stdin.take();
        let kill = Command::new("kill").args([signal, &child.id().to_string()]).status();
        assert!(kill.unwrap().success());
        let (_, said) = outcome(0, child.wait_with_output().unwrap());
        assert!(said.contains("stopped early, after 40 rows"), "{said}");
        assert!(sandbox.read("live") == sandbox.read("whole"));
    }
}

#[test]
fn a_rows_prediction_comes_from_before_it_is_learned() {
    let (first, second) = split(&clicks(501, 2), 500);
    let sandbox = Sandbox::with("first.csv", first);
    sandbox.write("second.csv", second);
    sandbox.ok("train first.csv --window 0 -o m");
    sandbox.ok("train first.csv second.csv --predictions out");
    let written = String::from_utf8(sandbox.read("out")).unwrap();
    assert_eq!(numbers(&written)[500..], numbers(&sandbox.ok("predict m second.csv")));
}

#[test]
fn checkpoints_are_saved_while_the_input_is_silent() {
    let sandbox = Sandbox::new();
    let mut child = start(&sandbox, "train - -o m --sample-rows 10 --checkpoint-every 50ms");
    child.stdin.as_mut().unwrap().write_all(clicks(300, 3).as_bytes()).unwrap();
    eventually(|| sandbox.path("m").exists() && sandbox.json("info m --verify")["rows"] == 300);
    child.kill().unwrap();
    child.wait().unwrap();
}

#[test]
fn predict_answers_each_row_as_it_arrives() {
    let csv = clicks(20, 4);
    let sandbox = Sandbox::with("data.csv", &csv);
    sandbox.ok("train data.csv -o m");
    let mut child = start(&sandbox, "predict m -");
    assert_eq!(
        converse(&mut child, &csv),
        sandbox.ok("predict m data.csv").lines().collect::<Vec<_>>()
    );
    outcome(0, child.wait_with_output().unwrap());
}

#[test]
fn several_epochs_of_a_pipe_equal_those_of_its_file() {
    let csv = clicks(25_000, 5);
    let sandbox = Sandbox::with("data.csv", &csv);
    sandbox.ok("train data.csv -o file --epochs 2 --holdout 0.1");
    let mut child = start(&sandbox, "train - -o pipe --epochs 2 --holdout 0.1");
    child.stdin.take().unwrap().write_all(csv.as_bytes()).unwrap();
    outcome(0, child.wait_with_output().unwrap());
    assert_eq!(sandbox.ok("predict pipe data.csv"), sandbox.ok("predict file data.csv"));
}
