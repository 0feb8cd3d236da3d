//! Under a limit on memory, a job that needs more ends with a message, and is not aborted.
#![cfg(target_os = "linux")]

use crate::durability::after;
use crate::sandbox::{Sandbox, generate, gzip, outcome};

/// Runs a command on two threads, with so many megabytes of private memory.
#[track_caller]
fn capped(sandbox: &Sandbox, megabytes: u32, status: i32, words: &str) -> String {
    let setup = format!("ulimit -c 0; ulimit -d {}", megabytes * 1024);
    outcome(status, after(sandbox, &setup, &format!("{words} --threads 2"))).1
}

#[track_caller]
fn assert_out_of_memory(sandbox: &Sandbox, megabytes: u32, words: &str, what: &str) {
    let said = capped(sandbox, megabytes, 1, words);
    assert!(said.contains(&format!("out of memory for {what}")), "`{words}` said: {said}");
}

/// Writes a file with the rows of `csv` so many `times`.
fn write_repeated(sandbox: &Sandbox, name: &str, csv: &str, times: usize) {
    let (header, rows) = csv.split_at(csv.find('\n').unwrap() + 1);
    sandbox.write(name, [gzip(header), gzip(rows).repeat(times)].concat());
}

#[test]
fn rows_that_do_not_fit_are_an_error() {
    let csv = generate(20_000, 1, &[3; 20], |row| f64::from(row[0]) - 1.0);
    let sandbox = Sandbox::with("small.csv", &csv);
    write_repeated(&sandbox, "large.csv.gz", &csv, 100);
    capped(&sandbox, 160, 0, "train small.csv --kind logistic --shuffle --holdout 0.5 -o m");
    let train = "train large.csv.gz --kind logistic --sample-rows 0";
    assert_out_of_memory(&sandbox, 160, &format!("{train} --shuffle"), "the rows that are");
    assert_out_of_memory(&sandbox, 160, &format!("{train} --holdout 0.99"), "the validation rows");
}

#[test]
fn predictions_that_do_not_fit_are_an_error() {
    let csv = generate(100_000, 2, &[3], |row| f64::from(row[0]) - 1.0);
    let sandbox = Sandbox::with("small.csv", &csv);
    write_repeated(&sandbox, "large.csv.gz", &csv, 200);
    sandbox.ok("train small.csv -o m");
    capped(&sandbox, 160, 0, "eval m small.csv");
    assert_out_of_memory(&sandbox, 160, "eval m large.csv.gz", "the predictions");
}

#[test]
fn an_explanation_or_export_that_does_not_fit_is_an_error() {
    let csv = generate(100_000, 3, &[1_000_000; 20], |_| 0.0);
    let sandbox = Sandbox::with("ids.csv", csv);
    sandbox.ok("train ids.csv --kind logistic -o m");
    capped(&sandbox, 160, 0, "predict m ids.csv -o scores");
    assert_out_of_memory(&sandbox, 160, "export m -o small", "the export");

    sandbox.write("few.csv", generate(100_000, 4, &[3; 20], |row| f64::from(row[0]) - 1.0));
    sandbox.ok("train few.csv -o m");
    assert_out_of_memory(&sandbox, 96, "explain m few.csv", "the rows that are explained");
}
