//! `pairnet merge`.

use crate::sandbox::{Sandbox, clicks, generate, numbers, sign};

/// `base` has learned a few rows, and `a` and `b` have each gone on from it.
fn copies(options: &str) -> Sandbox {
    let rows = |count, seed| {
        generate(count, seed, &[20, 30, 400], |row| sign(row[0]) * sign(row[1]) + sign(row[2]))
    };
    let sandbox = Sandbox::with("first.csv", rows(500, 1));
    for (name, seed) in [("a.csv", 2), ("b.csv", 3), ("test.csv", 4)] {
        sandbox.write(name, rows(5000, seed));
    }
    sandbox.ok(&format!("train first.csv --epochs 1 -o base {options}"));
    sandbox.ok("train a.csv --resume base -o a");
    sandbox.ok("train b.csv --resume base -o b");
    sandbox
}

fn loss(sandbox: &Sandbox, model: &str) -> f64 {
    sandbox.measure(&format!("eval {model} test.csv"), "log_loss")
}

#[test]
fn a_merged_model_beats_its_copies_and_goes_on_learning() {
    for options in ["", "--kind logistic", "--kind logistic --optimizer ftrl", "--forget 0.999"] {
        let sandbox = copies(options);
        sandbox.ok("merge a b --base base -o merged");
        let merged = loss(&sandbox, "merged");
        assert!(merged < loss(&sandbox, "a").min(loss(&sandbox, "b")), "{options}");
        assert_eq!(sandbox.json("info merged --verify")["rows"], 10_500);
        sandbox.ok("train first.csv --resume merged -o resumed");
        assert!(loss(&sandbox, "resumed") < merged + 0.005, "{options}");
    }
}

#[test]
fn copies_that_began_untrained_need_no_base() {
    let sandbox = copies("");
    sandbox.ok("train a.csv -o a");
    sandbox.ok("train b.csv -o b");
    sandbox.ok("merge a b -o merged");
    assert!(loss(&sandbox, "merged") < loss(&sandbox, "a").min(loss(&sandbox, "b")));
    assert_eq!(sandbox.json("info merged")["rows"], 10_000);
}

#[test]
fn a_copy_that_learned_nothing_changes_nothing() {
    let sandbox = copies("");
    sandbox.ok("merge a base --base base -o merged");
    assert!(sandbox.read("merged") == sandbox.read("a"));
}

#[test]
fn rows_are_matched_by_value_and_not_by_place() {
    let sandbox = Sandbox::with("a.csv", format!("label,x\n{}", "1,up\n0,east\n".repeat(50)));
    sandbox.write("b.csv", format!("label,x\n{}", "0,west\n1,up\n1,north\n".repeat(50)));
    sandbox.write("new.csv", "x\nup\nnorth\neast\nwest\n");
    sandbox.ok("train a.csv -o a");
    sandbox.ok("train b.csv -o b");
    sandbox.ok("merge a b -o merged");
    let predictions = numbers(&sandbox.ok("predict merged new.csv"));
    let is_positive: Vec<_> = predictions.iter().map(|&probability| probability > 0.5).collect();
    assert_eq!(is_positive, [true, true, false, false]);
}

#[test]
fn a_merged_field_keeps_to_its_cap() {
    let sandbox = copies("--max-values 100");
    sandbox.ok("merge a b --base base -o merged");
    assert_eq!(sandbox.json("info merged")["fields"][2]["values"], 100);
    assert!(loss(&sandbox, "merged") < loss(&sandbox, "base"));
}

#[test]
fn models_that_do_not_belong_together_are_refused() {
    let sandbox = Sandbox::with("rows.csv", clicks(300, 1));
    sandbox.ok("train rows.csv -o a");
    for (options, difference) in [
        ("--ignore d", "their fields"),
        ("--multi d=+", "the bins or the reading of 'd'"),
        ("--missing v1", "what counts as missing"),
        ("--positive 0", "their positive class"),
        ("--kind logistic", "their kind"),
        ("--width 1", "their width (4 and 1)"),
        ("--interaction a,b,c", "the groups of fields"),
        ("--seed 7", "their seed (0 and 7)"),
    ] {
        sandbox.ok(&format!("train rows.csv -o b {options}"));
        sandbox.says(1, "merge a b -o merged", &format!("differ in {difference}"));
    }
    sandbox.ok("train rows.csv --resume a -o later --force");
    sandbox.says(1, "merge a --base later -o merged", "a was not trained from later");
    assert!(!sandbox.path("merged").exists());
}
