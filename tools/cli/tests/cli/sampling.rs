//! The first rows of a file do not decide alone which columns are numbers, and where bins lie.

use std::fmt::Write;

use crate::sandbox::{Sandbox, outcome};

const TRAIN: &str = "--kind logistic --sample-rows 1000 -o m";

/// 9,000 rows whose odds rise with `x`, which `number` makes from the row's position and a draw.
fn table(seed: u64, number: impl Fn(usize, f64) -> Option<f64>) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut csv = "label,x\n".to_owned();
    for row in 0..9000 {
        let x = number(row, rng.f64());
        let label = u8::from(rng.f64() < x.unwrap_or(0.5));
        writeln!(csv, "{label},{}", x.map_or(String::new(), |x| x.to_string())).unwrap();
    }
    csv
}

fn with_test_rows() -> Sandbox {
    Sandbox::with("test.csv", table(1, |_, draw| Some(draw)))
}

#[test]
fn a_number_that_starts_as_zero_or_empty_is_binned() {
    let sandbox = with_test_rows();
    for start in [Some(0.0), None] {
        sandbox
            .write("late.csv", table(2, |row, draw| if row < 1500 { start } else { Some(draw) }));
        for order in ["--allow-sorted", "--shuffle"] {
            sandbox.ok(&format!("train late.csv {order} {TRAIN}"));
            assert!(sandbox.measure("eval m test.csv", "auc") > 0.8, "{start:?} {order}");
        }
    }
}

#[test]
#[cfg(unix)]
fn shuffling_bins_a_sorted_number_over_its_whole_range_from_a_file_or_a_pipe() {
    let sandbox = with_test_rows();
    sandbox.write("sorted.csv", table(3, |row, _| Some(row as f64 / 9000.0)));
    sandbox.ok(&format!("train sorted.csv --shuffle {TRAIN}"));
    let bins = sandbox.measure("eval m test.csv", "auc");
    assert!(bins > 0.82, "{bins}");
    let of_file = sandbox.ok("predict m test.csv");
    let piped = format!("train - --shuffle {TRAIN}");
    outcome(0, crate::durability::after(&sandbox, "exec < sorted.csv", &piped));
    assert!(sandbox.ok("predict m test.csv") == of_file);
}

#[test]
fn a_pipe_that_starts_without_its_numbers_draws_a_note() {
    let sandbox = Sandbox::with("late.csv", table(4, |row, draw| (row > 1500).then_some(draw)));
    let input = std::fs::File::open(sandbox.path("late.csv")).unwrap();
    let output = sandbox.command(&format!("train - {TRAIN}")).stdin(input).output().unwrap();
    let (_, said) = outcome(0, output);
    assert!(said.contains("if it holds numbers: --numeric x"), "{said}");
}
