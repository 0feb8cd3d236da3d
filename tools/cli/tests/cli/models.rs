//! What each kind of sparse model, field and optimizer can learn.

use crate::sandbox::{Sandbox, clicks, generate, number, numbers, sign};

fn valid_loss(sandbox: &Sandbox, options: &str) -> f64 {
    sandbox.measure(&format!("train data.csv --holdout 0.2 {options}"), "valid_log_loss")
}

#[test]
fn an_interaction_is_learned_by_a_pair_or_a_cross_and_not_without() {
    let sandbox = Sandbox::with("data.csv", clicks(30_000, 1));
    for options in [
        "",
        "--width 1",
        "--width 16",
        "--optimizer sgd",
        "--unit relu",
        "--unit relu --optimizer sgd",
        "--pair a,b",
        "--forget 0.999",
        "--kind logistic --cross a,b",
        "--kind logistic --cross a,b --optimizer sgd",
        "--kind logistic --cross a,b --optimizer ftrl",
    ] {
        assert!(valid_loss(&sandbox, options) < 0.46, "{options}");
    }
    for options in ["--kind logistic", "--pair a,c --pair b,c"] {
        assert!(valid_loss(&sandbox, options) > 0.58, "{options}");
    }
}

#[test]
fn parity_needs_a_unit_over_all_its_columns() {
    for (order, names) in [(3, "a,b,c"), (4, "a,b,c,d")] {
        let parity = |row: &[u32]| f64::from(row[..order].iter().sum::<u32>() % 2) * 60.0 - 30.0;
        let sandbox = Sandbox::with("data.csv", generate(8000, 2, &[2, 2, 2, 2, 5], parity));
        let auc = |options: &str| {
            let report = sandbox.json(&format!("train data.csv --holdout 0.2 {options}"));
            number(&report["valid"]["auc"])
        };
        assert!(auc(&format!("--order {order}")) > 0.99);
        assert!(auc(&format!("--interaction {names}")) > 0.99);
        assert!(auc(&format!("--order {}", order - 1)) < 0.6);
    }
}

#[test]
fn rows_of_chosen_pairs_hold_only_those_weights() {
    let sandbox = Sandbox::with("data.csv", clicks(100, 3));
    let report = sandbox.json("train data.csv --pair a,b --pair a,c --width 4");
    let sizes: Vec<_> =
        report["fields"].as_array().unwrap().iter().map(|field| &field["row_bytes"]).collect();
    assert_eq!(sizes, [40, 24, 24, 8]);
}

#[test]
fn a_shape_too_large_is_refused_with_its_size() {
    let cells = |name: &str| (0..400).map(|column| format!(",{name}{column}")).collect::<String>();
    let sandbox = Sandbox::with("data.csv", format!("label{}\n1{}\n", cells("c"), cells("v")));
    sandbox.says(1, "train data.csv --order 4", "1061406900 units and 42.3 MB for each value");
}

#[test]
fn the_values_in_a_cell_count_by_their_weights_and_not_their_order() {
    let csv = generate(10_000, 4, &[3, 60, 60], |row| sign(row[1]) + sign(row[2]))
        .replacen("b,c", "tags", 1);
    let joined: Vec<_> = csv
        .lines()
        .map(|line| {
            line.rsplit_once(",v")
                .map_or(line.to_owned(), |(front, last)| format!("{front}+v{last}"))
        })
        .collect();
    let sandbox = Sandbox::with("data.csv", joined.join("\n"));
    assert!(
        valid_loss(&sandbox, "--multi tags=+ --value-weights tags=: -o m")
            < valid_loss(&sandbox, "") - 0.02
    );
    sandbox.write(
        "new.csv",
        "a,tags\nv0,v1+v2\nv0,v2 + v1+\nv0,v1:1+v2+unseen\nv0,v1+v1\nv0,v1:2\nv0,v1\n",
    );
    let scores = numbers(&sandbox.ok("predict m new.csv"));
    assert_eq!(scores[0], scores[1]);
    assert_eq!(scores[0], scores[2]);
    assert_eq!(scores[3], scores[4]);
    assert!(scores[4] != scores[5]);
    sandbox.write("bad.csv", "a,tags\nv0,v1:heavy\n");
    sandbox.says(1, "predict m bad.csv", "line 2, column 'tags': the weight of 'v1'");
}

/// `clicks`, with a column `w` that `weight` fills from a row's number and label.
fn weighted(weight: impl Fn(usize, bool) -> f64) -> String {
    let csv = clicks(20_000, 5);
    let rows = csv
        .lines()
        .skip(1)
        .enumerate()
        .map(|(row, line)| format!("{line},{}\n", weight(row, line.starts_with('1'))));
    "label,a,b,c,d,w\n".to_owned() + &rows.collect::<String>()
}

#[test]
fn example_weights_work_at_any_scale_and_however_uneven() {
    let sandbox = Sandbox::with("test.csv", clicks(5000, 6));
    let measure = |key: &str, weight: &dyn Fn(usize, bool) -> f64| {
        sandbox.write("data.csv", weighted(weight));
        sandbox.ok("train data.csv --weight w -o m");
        sandbox.measure("eval m test.csv", key)
    };
    let plain = measure("log_loss", &|_, _| 1.0);
    assert_eq!(measure("log_loss", &|_, _| 1e-9), plain);
    assert_eq!(measure("log_loss", &|_, _| 1e9), plain);
    assert!(measure("log_loss", &|row, _| if row % 50 == 7 { 1e4 } else { 1.0 }) < plain + 0.06);
    assert!(measure("log_loss", &|row, _| 10f64.powi(row as i32 % 7 - 3)) < plain + 0.03);
    for outlier in [0, 15_000] {
        assert!(
            measure("log_loss", &|row, _| if row == outlier { 1e9 } else { 1.0 }) < plain + 0.01
        );
    }
    assert!(measure("calibration", &|_, positive| if positive { 10.0 } else { 1.0 }) > 1.7);
}

#[test]
fn rows_of_weight_zero_teach_nothing() {
    let csv = weighted(|row, _| (row % 3) as f64);
    let sandbox = Sandbox::with("all.csv", &csv);
    sandbox.write(
        "some.csv",
        csv.lines().filter(|line| !line.ends_with(",0")).collect::<Vec<_>>().join("\n"),
    );
    let scores_after = |data: &str| {
        sandbox.ok(&format!("train {data} --weight w -o m"));
        numbers(&sandbox.ok("predict m all.csv"))
    };
    assert!(scores_after("all.csv") == scores_after("some.csv"));
}

#[test]
fn a_time_gives_its_hour_and_weekday() {
    let csv =
        generate(6000, 7, &[28, 24], |row| if row[0] % 7 < 2 && row[1] > 11 { 3.0 } else { -3.0 });
    let written = |time: &dyn Fn(u32, u32) -> String| {
        let rows = csv.lines().skip(1).map(|line| {
            let cells: Vec<_> = line.split(",v").map(|cell| cell.parse().unwrap()).collect();
            format!("{},{}\n", cells[0], time(cells[1] + 1, cells[2]))
        });
        "label,at\n".to_owned() + &rows.collect::<String>()
    };
    let sandbox = Sandbox::with(
        "data.csv",
        written(&|day, hour| format!("2024-01-{day:02}T{hour:02}:30:00Z")),
    );
    sandbox.write(
        "unix.csv",
        written(&|day, hour| (1_704_067_200 + (day - 1) * 86_400 + hour * 3600).to_string()),
    );
    sandbox.write("local.csv", written(&|day, hour| format!("{day:02}/01/2024-{hour:02}")));
    let loss = |words: &str| sandbox.measure(words, "progressive_log_loss");
    let iso = loss("train data.csv --time at");
    assert!(iso < 0.23);
    assert_eq!(iso, loss("train unix.csv --time at"));
    assert_eq!(iso, loss("train local.csv --time at=%d/%m/%Y-%H"));
    sandbox.says(1, "train local.csv --time at", "give its format");
}

#[test]
fn dropped_negatives_are_made_up_for() {
    let csv = clicks(60_000, 8);
    let kept = csv.lines().enumerate().filter(|(row, line)| !line.starts_with('0') || row % 5 == 0);
    let sandbox =
        Sandbox::with("data.csv", kept.map(|(_, line)| line).collect::<Vec<_>>().join("\n"));
    sandbox.write("test.csv", clicks(20_000, 9));
    let calibration = |options: &str| {
        sandbox.ok(&format!("train data.csv -o m {options}"));
        sandbox.measure("eval m test.csv", "calibration")
    };
    assert!(calibration("") > 1.5);
    assert!((calibration("--negative-rate 0.2") - 1.0).abs() < 0.06);
}

#[test]
fn one_off_ids_neither_lock_out_nor_wash_out_frequent_values() {
    let ids = |first: usize| {
        (first..first + 20_000).map(|id| format!("{},id{id}\n", id % 2)).collect::<String>()
    };
    let frequent: String = (0..4000).map(|row| format!("{},v{}\n", row % 2, row % 10)).collect();
    let sandbox =
        Sandbox::with("data.csv", format!("label,a\n{}{frequent}{}", ids(0), ids(20_000)));
    sandbox.write("test.csv", format!("label,a\n{frequent}"));
    sandbox.says(0, "train data.csv --max-values 100 -o m", "'a' reached --max-values 100");
    assert_eq!(sandbox.json("info m")["fields"][0]["values"], 100);
    assert_eq!(sandbox.measure("eval m test.csv", "accuracy"), 1.0);
}

#[test]
fn forgetting_follows_a_drift_sooner() {
    let period = |seed: u64| generate(4000, seed, &[8], |row| 2.0 * sign((seed, row[0])));
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("days")).unwrap();
    for seed in 0..8 {
        sandbox.write(&format!("days/{seed}.csv"), period(seed));
    }
    let loss = |options: &str| {
        sandbox.measure(&format!("train days --window 0 {options}"), "progressive_log_loss")
    };
    assert!(loss("--kind logistic --forget 0.99") < loss("--kind logistic") - 0.02);
}

#[test]
fn l1_keeps_the_weights_of_noise_at_zero() {
    let sandbox = Sandbox::with("data.csv", clicks(10_000, 10));
    sandbox.ok("train data.csv --kind logistic --optimizer ftrl --l1 15 -o m");
    sandbox.write("new.csv", "a,b,c,d\nv0,v0,v0,v1\nv0,v0,v0,unseen\nv0,v0,v1,v1\n");
    let scores = numbers(&sandbox.ok("predict m new.csv"));
    assert_eq!(scores[0], scores[1]);
    assert!(scores[2] > scores[0] + 0.2);
}

#[test]
fn the_default_steps_suit_hundreds_of_fields_and_long_lists() {
    let lines = |rows: usize, seed: u64, is_list: bool| {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut text = String::new();
        for _ in 0..rows {
            let values: Vec<_> = (0..300).map(|_| rng.u8(..4)).collect();
            let logit: f64 = values[..8].iter().enumerate().map(|cell| 0.6 * sign(cell)).sum();
            text += if rng.f64() < 1.0 / (1.0 + (-logit).exp()) { "1" } else { "0" };
            for (field, value) in values.iter().enumerate() {
                let namespace = if is_list { 0 } else { field };
                text += &format!(" {namespace}:{}:1", field * 4 + usize::from(*value));
            }
            text += "\n";
        }
        text
    };
    for is_list in [false, true] {
        let sandbox = Sandbox::with("train.ffm", lines(4000, 1, is_list));
        sandbox.write("test.ffm", lines(1000, 2, is_list));
        sandbox.ok("train train.ffm --kind logistic -o m");
        let loss = sandbox.measure("eval m test.ffm", "log_loss");
        let constant = sandbox.measure("eval m test.ffm", "constant_log_loss");
        assert!(loss < constant - if is_list { 0.03 } else { 0.06 }, "{loss} against {constant}");
    }
}

#[test]
fn the_default_steps_suit_a_thousand_columns_that_are_mostly_zero() {
    let table = |rows: usize, seed: u64| {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut csv: String = (0..1000).map(|column| format!("c{column},")).collect();
        csv += "label";
        for _ in 0..rows {
            let is_positive = rng.bool();
            csv += "\n";
            for column in 0..1000 {
                let odds = if is_positive && column < 20 { 5 } else { 50 };
                csv += if rng.u32(..odds) == 0 { "1," } else { "0," };
            }
            csv += if is_positive { "1" } else { "0" };
        }
        csv
    };
    let sandbox = Sandbox::with("train.csv", table(1000, 1));
    sandbox.write("test.csv", table(300, 2));
    for kind in ["logistic", "pairs"] {
        sandbox.ok(&format!("train train.csv --kind {kind} -o m"));
        let loss = sandbox.measure("eval m test.csv", "log_loss");
        assert!(loss < 0.67, "{kind}: {loss}");
    }
}
