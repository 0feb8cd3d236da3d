//! A saved model is right about later rows, and says honestly how right.

use crate::sandbox::{Sandbox, clicks, generate, largest_difference, number, numbers, sign, split};

/// A log in which each day has a level of its own, and only `kind` says anything about other days.
fn log(days: std::ops::Range<u32>) -> String {
    let mut csv = "label,kind,day\n".to_owned();
    for day in days {
        let level = if day % 2 == 0 { 1.5 } else { -1.5 };
        let rows = generate(250, day.into(), &[10], |row| 0.7 * sign(row[0]) + level);
        csv.extend(rows.lines().skip(1).map(|line| format!("{line},d{day}\n")));
    }
    csv
}

#[test]
fn the_reported_loss_is_that_of_later_days() {
    let sandbox = Sandbox::with("log.csv", log(0..200));
    sandbox.write("later.csv", log(200..400));
    let report = sandbox.json("train log.csv -o m");
    let later = sandbox.json("eval m later.csv");
    let loss = number(&later["log_loss"]);
    assert!(loss < number(&later["constant_log_loss"]) - 0.01, "{later}");
    assert!((number(&report["later_log_loss"]) - loss).abs() < 0.02, "{report}");
    assert!(number(&report["progressive_log_loss"]) < loss - 0.05, "{report}");

    sandbox.ok("train log.csv --window 0 -o live");
    let live = sandbox.measure("eval live later.csv", "log_loss");
    assert!(live > loss, "{live} against {loss}");
}

#[test]
fn a_step_in_the_label_rate_is_counted_once() {
    let rows = |rows, seed, level: f64| generate(rows, seed, &[20, 20], |row| level + sign(row[0]));
    let log = rows(40_000, 1, -1.0) + crate::health::body(&rows(40_000, 2, -3.0));
    let sandbox = Sandbox::with("log.csv", log);
    sandbox.write("later.csv", rows(20_000, 3, -3.0));
    sandbox.ok("train log.csv -o m");
    let calibration = sandbox.measure("eval m later.csv", "calibration");
    assert!((0.85..1.15).contains(&calibration), "{calibration}");
}

#[test]
fn live_learning_takes_over_without_a_jump() {
    let sandbox = Sandbox::with("log.csv", log(0..200));
    sandbox.write("next.csv", split(&log(200..201), 2).0);
    sandbox.ok("train log.csv -o m");
    let saved = numbers(&sandbox.ok("predict m next.csv"));
    let live = numbers(&sandbox.ends(0, "train next.csv --resume m --predictions -").0);
    assert_eq!(live[0], saved[0]);

    sandbox.write("one.csv", split(&log(200..201), 1).0);
    sandbox.ok("train one.csv --resume m --window 0 --learning-rate 1e-9 -o after");
    assert!(largest_difference(&numbers(&sandbox.ok("predict after next.csv")), &saved) < 0.01);
}

#[test]
fn the_last_rows_can_be_held_out_of_files_and_of_a_shuffle() {
    let (first, last) = split(&clicks(30_000, 1), 24_000);
    let sandbox = Sandbox::with("all.csv", clicks(30_000, 1));
    sandbox.write("first.csv", first);
    sandbox.write("last.csv", last);
    for options in ["", "--shuffle", "--epochs 2", "--kind logistic"] {
        let held = sandbox.json(&format!("train all.csv --holdout-last 0.2 {options}"));
        let given = sandbox.json(&format!("train first.csv --valid last.csv {options}"));
        assert_eq!(held["valid"]["rows"], 6000);
        assert!(
            (number(&held["valid_log_loss"]) - number(&given["valid_log_loss"])).abs() < 1e-9,
            "{options}"
        );
    }
}

#[test]
fn a_resumed_model_shuffles_if_it_did_before() {
    let sandbox = Sandbox::with("first.csv", clicks(3000, 1));
    sandbox.write("second.csv", clicks(3000, 2));
    sandbox.ok("train first.csv --shuffle -o m");
    for (name, option) in [("silent", ""), ("told", "--shuffle"), ("ordered", "--no-shuffle")] {
        sandbox.ok(&format!("train second.csv --resume m -o {name} {option}"));
    }
    assert!(sandbox.read("silent") == sandbox.read("told"));
    assert!(sandbox.ok("predict silent first.csv") != sandbox.ok("predict ordered first.csv"));
}

#[test]
fn a_small_table_of_noise_is_no_worse_than_a_constant() {
    let noise = |rows, seed| generate(rows, seed, &[10; 12], |_| -1.0);
    let sandbox = Sandbox::with("test.csv", noise(5000, 0));
    let mut ratios = 0.0;
    for seed in 1..=4 {
        sandbox.write("small.csv", noise(300, seed));
        sandbox.ok("train small.csv -o m");
        let metrics = sandbox.json("eval m test.csv");
        ratios += number(&metrics["log_loss"]) / number(&metrics["constant_log_loss"]);
    }
    assert!(ratios / 4.0 < 1.015, "{ratios}");
}
