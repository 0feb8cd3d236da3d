//! Numbers are read as numbers, and a small table gets the passes that it needs.

use std::fmt::Write;

use serde_json::Value;

use crate::sandbox::{Sandbox, generate, number, sign};

/// CSV with the columns `label,a,b,…`, whose cells are integers below `limit`, followed by `suffix`.
fn table(
    shape: (usize, usize),
    seed: u64,
    limit: u32,
    suffix: &str,
    logit: fn(&[u32]) -> f64,
) -> String {
    let (rows, columns) = shape;
    let csv = generate(rows, seed, &vec![limit; columns], logit);
    let mut lines = csv.lines();
    let mut table = format!("{}\n", lines.next().unwrap());
    for line in lines {
        let mut cells = line.split(",v");
        table += cells.next().unwrap();
        for cell in cells {
            write!(table, ",{cell}{suffix}").unwrap();
        }
        table.push('\n');
    }
    table
}

/// A sandbox with such tables in `train.csv` and `test.csv`.
fn tables(shape: (usize, usize), limit: u32, suffix: &str, logit: fn(&[u32]) -> f64) -> Sandbox {
    let sandbox = Sandbox::with("train.csv", table(shape, 1, limit, suffix, logit));
    sandbox.write("test.csv", table((4000, shape.1), 2, limit, suffix, logit));
    sandbox
}

/// The report of training with these options, and the model's loss on the test rows.
fn trained(sandbox: &Sandbox, options: &str) -> (Value, f64) {
    let report = sandbox.json(&format!("train train.csv -o m {options}"));
    (report, sandbox.measure("eval m test.csv", "log_loss"))
}

fn passes(report: &Value) -> usize {
    report["epochs"].as_array().unwrap().len()
}

fn field_names(report: &Value) -> Vec<&str> {
    let fields = report["fields"].as_array().unwrap();
    fields.iter().map(|field| field["name"].as_str().unwrap()).collect()
}

/// The product of two measurements from 0 to 999, each less its mean.
fn saddle(row: &[u32]) -> f64 {
    (f64::from(row[0]) - 500.0) * (f64::from(row[1]) - 500.0) / 5000.0
}

#[test]
fn neighbouring_numbers_share_what_they_learn() {
    let sandbox = tables((1000, 4), 1000, ".5", |row| (f64::from(row[0]) - 500.0) / 200.0);
    let (_, shared) = trained(&sandbox, "--epochs 3");
    let (_, apart) = trained(&sandbox, "--epochs 3 --window 0");
    assert!(shared < apart - 0.02, "{shared} against {apart}");
}

#[test]
fn a_large_table_keeps_fine_steps() {
    let stripes = |row: &[u32]| if (row[0] / 125).is_multiple_of(2) { 3.0 } else { -3.0 };
    let (_, loss) = trained(&tables((40_000, 2), 1000, ".5", stripes), "--auto-crosses 0");
    assert!(loss < 0.27, "{loss}, where the best is 0.19");
}

#[test]
fn a_small_table_gets_further_passes_and_an_honest_loss() {
    let sandbox = tables((1500, 20), 1000, ".5", |row| saddle(row) + saddle(&row[2..]));
    let (_, after_one) = trained(&sandbox, "--epochs 1");
    let (report, loss) = trained(&sandbox, "");
    assert!(passes(&report) > 1 && loss < 0.9 * after_one, "{loss} against {after_one}");
    assert!((number(&report["later_log_loss"]) - loss).abs() < 0.05, "{loss}: {report}");

    sandbox.ok("train train.csv -o single --threads 1");
    assert!(sandbox.read("single") == sandbox.read("m"));
    assert_eq!(passes(&sandbox.json("train test.csv --resume m")), 1);
    assert_eq!(passes(&sandbox.json("train train.csv --window 0")), 1);
}

#[test]
fn a_few_integers_are_smoothed_only_if_their_order_helps() {
    let sum = |row: &[u32]| (f64::from(row.iter().sum::<u32>()) - 156.0) / 5.0;
    let measurements = tables((800, 8), 40, "", sum);
    let (_, ordered) = trained(&measurements, "");
    let (_, unordered) = trained(&measurements, "--categorical a,b,c,d,e,f,g,h");
    assert!(ordered < 0.8 * unordered, "{ordered} against {unordered}");

    let codes = tables((800, 4), 40, "", |row| 2.0 * sign(row[0]));
    assert_eq!(trained(&codes, "").1, trained(&codes, "--categorical a,b,c,d").1);
}

#[test]
fn noisy_ids_get_one_pass_and_no_bins() {
    let sandbox = tables((10_000, 4), 1000, "", |row| 0.5 * (sign(row[0]) + sign(row[1])) - 1.0);
    let report = sandbox.json("train train.csv");
    assert_eq!(passes(&report), 1);
    assert_eq!(field_names(&report), ["a", "b", "c", "d"]);
}

#[test]
fn a_tiny_table_of_noise_stays_near_a_constant() {
    let sandbox = tables((300, 10), 1000, ".5", |_| -1.0);
    let (_, loss) = trained(&sandbox, "");
    assert!(loss < sandbox.measure("eval m test.csv", "constant_log_loss") + 0.02, "{loss}");
}

#[test]
fn integers_that_matter_only_together_get_bins() {
    let xor = |row: &[u32]| if (row[0] > 500) == (row[1] > 500) { -9.0 } else { 9.0 };
    let (report, loss) = trained(&tables((8000, 4), 1000, "", xor), "");
    assert_eq!(field_names(&report), ["a", "a:bin", "b", "b:bin", "c", "d"]);
    assert!(loss < 0.1, "{loss}");
}

#[test]
fn timestamps_give_their_hour_and_weekday_and_dates_stay() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut csv = "label,at,day\n".to_owned();
    for _ in 0..2000 {
        let day = format!("2024-{:02}-{:02}", random.u32(1..13), random.u32(1..29));
        let hour = random.u32(..24);
        let minute = random.u32(..60);
        writeln!(csv, "{},{day}T{hour:02}:{minute:02}:00Z,{day}", u8::from(hour > 17)).unwrap();
    }
    let sandbox = Sandbox::with("train.csv", csv);
    let report = sandbox.json("train train.csv");
    assert_eq!(field_names(&report), ["at:hour", "at:weekday", "day"]);
    assert!(number(&report["later_log_loss"]) < 0.1, "{report}");
    assert_eq!(field_names(&sandbox.json("train train.csv --categorical at")), ["at", "day"]);
}
