//! No ordinary run can ruin a model.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Command, Stdio};

use crate::sandbox::{Sandbox, clicks, generate, gzip, numbers, outcome, sign};

/// The same rows with their classes swapped.
pub fn inverted(csv: &str) -> String {
    let invert = |line: &str| match line.split_once(',') {
        Some(("0", rest)) => format!("1,{rest}\n"),
        Some(("1", rest)) => format!("0,{rest}\n"),
        _ => format!("{line}\n"),
    };
    csv.lines().map(invert).collect()
}

fn sorted(csv: &str) -> String {
    let mut lines: Vec<_> = csv.lines().collect();
    lines[1..].sort_by_key(|line| &line[..1]);
    lines.join("\n") + "\n"
}

pub fn body(csv: &str) -> &str {
    csv.split_once('\n').unwrap().1
}

fn with_model() -> (Sandbox, Vec<u8>) {
    let sandbox = Sandbox::with("first.csv", clicks(20_000, 1));
    sandbox.write("test.csv", clicks(5000, 2));
    sandbox.ok("train first.csv -o m");
    let model = sandbox.read("m");
    (sandbox, model)
}

#[test]
fn a_sorted_file_is_shuffled_and_a_sorted_pipe_is_refused() {
    for rows in [200, 30_000] {
        let sandbox = Sandbox::with("sorted.csv", sorted(&clicks(rows, 4)));
        sandbox.says(0, "train sorted.csv -o m", "they have been shuffled");
        sandbox.ok("train sorted.csv --shuffle -o shuffled");
        assert_eq!(sandbox.ok("predict m sorted.csv"), sandbox.ok("predict shuffled sorted.csv"));

        let mut piped = sandbox.command("train - -o piped").stdin(Stdio::piped()).spawn().unwrap();
        piped.stdin.take().unwrap().write_all(&sandbox.read("sorted.csv")).unwrap();
        let (_, said) = outcome(1, piped.wait_with_output().unwrap());
        assert!(said.contains("sorted by label") && said.contains("--shuffle"), "{said}");
        assert!(!sandbox.path("piped").exists());
    }
}

#[test]
fn sorted_parts_of_a_rare_class_are_shuffled() {
    let part = |seed| sorted(&generate(10_000, seed, &[3], |_| -5.0));
    let sandbox = Sandbox::with("rare.csv", part(1) + body(&part(2)));
    sandbox.says(0, "train rare.csv", "they have been shuffled");
}

#[test]
fn rows_of_one_label_do_not_replace_a_model() {
    let (sandbox, old) = with_model();
    sandbox.write("positives.csv", generate(20_000, 3, &[8, 8, 8, 8], |_| 50.0));
    for options in ["", "--checkpoint-every 0s", "--window 0", "--shuffle"] {
        sandbox.says(
            1,
            &format!("train positives.csv --resume m -o m {options}"),
            "sorted by label",
        );
        assert!(sandbox.read("m") == old, "{options}");
    }
}

#[test]
fn a_burst_of_positives_is_learned_and_hardly_moves_predictions() {
    let log = |seed| generate(50_000, seed, &[20, 20, 20], |row| -6.5 + sign(row[0]));
    let burst = generate(80, 3, &[20, 20, 20], |_| 50.0);
    let sandbox = Sandbox::with("test.csv", generate(2000, 4, &[20, 20, 20], |_| 0.0));
    let mean_prediction = |parts: &[&str]| {
        sandbox.write(
            "log.csv",
            parts[0].to_owned() + &parts[1..].iter().map(|part| body(part)).collect::<String>(),
        );
        let (_, said) = sandbox.ends(0, "train log.csv -o m");
        assert!(!said.contains("sorted"), "{said}");
        numbers(&sandbox.ok("predict m test.csv")).iter().sum::<f64>()
    };
    let plain = mean_prediction(&[&log(1), &log(2)]);
    for (place, parts) in
        [("middle", [&*log(1), &burst, &log(2)]), ("end", [&*log(1), &log(2), &burst])]
    {
        let ratio = mean_prediction(&parts) / plain;
        assert!((0.8..1.3).contains(&ratio), "{place}: {ratio}");
    }
}

#[test]
fn an_inverted_day_is_kept_beside_the_model_unless_forced() {
    let (sandbox, old) = with_model();
    for (number, (rows, options)) in
        [(3000, ""), (60_000, ""), (3000, "--window 0")].into_iter().enumerate()
    {
        sandbox.write("day.csv", inverted(&clicks(rows, 5)));
        let (_, said) = sandbox.ends(1, &format!("train day.csv --resume m -o m {options}"));
        let aside = format!("m.rejected-{}", number + 1);
        assert!(said.contains("--force") && said.contains(&aside), "{said}");
        assert!(sandbox.read("m") == old);
        sandbox.ok(&format!("train day.csv --resume m -o forced --force {options}"));
        assert!(sandbox.read("forced") == sandbox.read(&aside));
    }
    sandbox.says(1, "train day.csv --valid test.csv -o m", "clearly worse than a constant");
    assert!(sandbox.read("m") == old);
}

#[test]
fn an_inverted_day_is_noticed_after_a_good_one() {
    let (sandbox, old) = with_model();
    sandbox.write("good.csv", clicks(4000, 4));
    sandbox.write("inverted.csv", inverted(&clicks(80_000, 5)));
    sandbox.says(1, "train good.csv inverted.csv --resume m -o m", "--force");
    assert!(sandbox.read("m") == old);
}

#[test]
fn a_file_that_is_mostly_sorted_is_shuffled() {
    let sandbox = Sandbox::with("mostly.csv", clicks(7000, 1) + body(&sorted(&clicks(20_000, 2))));
    sandbox.says(0, "train mostly.csv -o m", "they have been shuffled");
}

#[test]
fn a_burst_at_the_end_of_a_short_day_hardly_moves_predictions() {
    let log = |rows, seed| generate(rows, seed, &[20, 20, 20], |row| -5.0 + sign(row[0]));
    let sandbox = Sandbox::with("log.csv", log(100_000, 1));
    sandbox.write("day.csv", log(2000, 2) + body(&generate(150, 3, &[20, 20, 20], |_| 50.0)));
    sandbox.ok("train log.csv -o m");
    sandbox.ok("train day.csv --resume m -o next");
    let total =
        |model| numbers(&sandbox.ok(&format!("predict {model} log.csv"))).iter().sum::<f64>();
    let ratio = total("next") / total("m");
    assert!((0.8..1.3).contains(&ratio), "{ratio}");
}

#[test]
fn a_model_that_validates_far_worse_than_the_resumed_one_is_refused() {
    let rows =
        |rows, seed, strength: f64| generate(rows, seed, &[8], |row| strength * sign(row[0]));
    let sandbox = Sandbox::with("first.csv", rows(3000, 1, 4.0));
    sandbox.write("valid.csv", rows(3000, 2, 4.0));
    sandbox.write("noise.csv", rows(30_000, 3, 0.3));
    sandbox.ok("train first.csv -o m");
    sandbox.says(
        1,
        "train noise.csv --resume m --valid valid.csv -o m",
        "than the one that was resumed",
    );
}

#[test]
fn a_rerun_changes_nothing_whatever_the_file_is_called() {
    let (sandbox, old) = with_model();
    sandbox.write("copy.csv.gz", gzip(&clicks(20_000, 1)));
    for words in ["first.csv", "copy.csv.gz", "first.csv --checkpoint-every 0s"] {
        sandbox.says(0, &format!("train {words} --resume m -o m"), "has already learned");
        assert!(sandbox.read("m") == old, "{words}");
    }
    for words in ["first.csv first.csv", "first.csv copy.csv.gz"] {
        sandbox.says(0, &format!("train {words} -o twice"), "has already learned");
        assert!(sandbox.read("twice") == old, "{words}");
    }
    sandbox.ok("train test.csv --resume m -o expected");
    sandbox.says(0, "train first.csv test.csv --resume m -o both", "'first.csv'");
    assert!(sandbox.read("both") == sandbox.read("expected"));
    for option in ["--force", "--epochs 1"] {
        sandbox.ok(&format!("train first.csv --resume m -o again {option}"));
        assert_eq!(sandbox.json("info again")["rows"], 40_000);
    }
}

#[test]
fn of_two_trainers_on_one_model_the_later_keeps_its_own_beside() {
    let (sandbox, _) = with_model();
    let mut slow = sandbox
        .command("train - --resume m -o m --predictions -")
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let mut input = slow.stdin.take().unwrap();
    input.write_all(clicks(100, 6).as_bytes()).unwrap();
    // Its first prediction shows that it has resumed the model.
    BufReader::new(slow.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    sandbox.ok("train test.csv --resume m -o m");
    let quick = sandbox.read("m");
    drop(input);
    let (_, said) = outcome(1, slow.wait_with_output().unwrap());
    assert!(said.contains("has been replaced since") && !said.contains("saved m "), "{said}");
    assert!(sandbox.read("m") == quick);
    assert_eq!(sandbox.json("info m.learned-1")["rows"], 20_100);
}

#[test]
fn a_run_on_files_that_is_stopped_replaces_nothing() {
    let (sandbox, old) = with_model();
    let rows = clicks(10_000, 7);
    sandbox.write("long.csv", rows.clone() + &body(&rows).repeat(200));
    for (number, signal) in [(1, Some("-TERM")), (2, None)] {
        let mut child = sandbox.command("train long.csv -o m --predictions -").spawn().unwrap();
        // Until its predictions are read, it cannot get far.
        let mut predictions = BufReader::new(child.stdout.take().unwrap());
        predictions.read_line(&mut String::new()).unwrap();
        if let Some(signal) = signal {
            assert!(
                Command::new("kill")
                    .args([signal, &child.id().to_string()])
                    .status()
                    .unwrap()
                    .success()
            );
            assert!(predictions.by_ref().lines().count() < 2_000_000);
        }
        drop(predictions);
        let (_, said) = outcome(1, child.wait_with_output().unwrap());
        assert!(said.contains(&format!("m.partial-{number}")), "{said}");
        assert!(sandbox.read("m") == old);
    }
}
