//! Amounts, counts, soft labels and many classes.

use std::fmt::Write;

use pairnet::core::device;
use pairnet::core::simd::Line;

use crate::sandbox::{Sandbox, number, numbers};

/// CSV whose `label` comes of a row's `a` (0 to 3), `b` (0 to 5) and `years`, and a number from 0 to 1.
fn table(rows: usize, seed: u64, label: impl Fn(u32, u32, f64, f64) -> String) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut csv = "label,a,b,years\n".to_owned();
    for _ in 0..rows {
        let a = random.u32(..4);
        let b = random.u32(..6);
        let years = [0.25, 1.0][random.usize(..2)];
        writeln!(csv, "{},a{a},b{b},{years}", label(a, b, years, random.f64())).unwrap();
    }
    csv
}

/// Amounts of `3 · parity + a` units, plus noise with a deviation of 0.289 units.
fn amounts(rows: usize, seed: u64, unit: f64) -> String {
    table(rows, seed, |a, b, _, chance| {
        (unit * (f64::from((a + b) % 2 * 3 + a) + chance)).to_string()
    })
}

/// Five classes, of which a row has the one that `a + b` names nine times in ten.
fn classes(rows: usize, seed: u64) -> String {
    table(rows, seed, |a, b, _, chance| format!("c{}", (a + b + u32::from(chance > 0.9)) % 5))
}

/// What a device makes of a model.
fn on_device<T>(model: &[u8], job: impl FnOnce(device::Predictor, &mut [Line]) -> T) -> T {
    let model = pairnet::Model::from_bytes(model).unwrap();
    job(device::Predictor::open(model.bytes()).unwrap(), &mut [Line::ZERO; 64])
}

#[test]
fn amounts_are_learned_in_any_unit_and_by_either_family() {
    for unit in [1e-6, 1.0, 1e9] {
        let sandbox = Sandbox::with("train.csv", amounts(6000, 1, unit));
        sandbox.write("test.csv", amounts(2000, 2, unit));
        sandbox.ok("train train.csv --objective regression -o m.pnet");
        let metrics = sandbox.json("eval m.pnet test.csv");
        assert!((0.27..0.36).contains(&(number(&metrics["rmse"]) / unit)), "{metrics}");
        assert!((0.23..0.3).contains(&(number(&metrics["mae"]) / unit)), "{metrics}");
    }
    let line = |row: u32| format!("{},{}\n", 5000 + 30 * (row * 37 % 100), row * 37 % 100);
    let sandbox =
        Sandbox::with("line.csv", format!("label,x\n{}", String::from_iter((0..2000).map(line))));
    sandbox.ok("train line.csv --objective regression --kind mlp --hidden 16 -o m.pnet");
    assert!(sandbox.measure("eval m.pnet line.csv", "rmse") < 100.0);
}

#[test]
fn one_wild_amount_does_no_lasting_harm() {
    let sandbox = Sandbox::with("test.csv", amounts(2000, 2, 1.0));
    let clean = amounts(8000, 1, 1.0);
    for place in [1, 7000] {
        let mut lines: Vec<_> = clean.lines().collect();
        lines.insert(place, "1e12,a0,b0,1");
        sandbox.write("train.csv", lines.join("\n"));
        sandbox.ok("train train.csv --objective regression -o m.pnet");
        let rmse = sandbox.measure("eval m.pnet test.csv", "rmse");
        assert!(rmse < 0.4, "{rmse} with it in row {place}");
    }
}

#[test]
fn expected_counts_are_in_proportion_to_the_exposure() {
    let counts = |a: u32, _, years: f64, chance: f64| {
        (years * f64::from(1 + a) + chance).floor().to_string()
    };
    let sandbox = Sandbox::with("train.csv", table(8000, 1, counts));
    sandbox.write("new.csv", "a,b,years\na1,b0,1\na1,b0,10\n");
    let train = "train train.csv --objective poisson --exposure years --ignore years -o m.pnet";
    sandbox.ok(train);
    let predicted = numbers(&sandbox.ok("predict m.pnet new.csv"));
    assert!((predicted[0] - 2.0).abs() < 0.15, "{predicted:?}");
    assert!((predicted[1] / predicted[0] - 10.0).abs() < 1e-4);
    let by_device = on_device(&sandbox.read("m.pnet"), |model, scratch| {
        model.predict(&["a1", "b0", "10"], scratch)
    });
    assert!((f64::from(by_device.unwrap()) - predicted[1]).abs() < 1e-3);

    let csv = String::from_utf8(sandbox.read("train.csv")).unwrap();
    let labels =
        csv.lines().skip(1).map(|line| line.split(',').next().unwrap().parse::<f64>().unwrap());
    let deviance =
        |(count, mean): (f64, f64)| 2.0 * (count * (count.max(1e-30) / mean).ln() + mean - count);
    let total: f64 =
        labels.zip(numbers(&sandbox.ok("predict m.pnet train.csv"))).map(deviance).sum();
    assert!((sandbox.measure("eval m.pnet train.csv", "deviance") - total / 8000.0).abs() < 1e-4);
    sandbox.write("bad.csv", "a,b,years\na1,b0,0\n");
    sandbox.says(1, "predict m.pnet bad.csv", "an exposure is a number above 0");
}

#[test]
fn soft_labels_are_learned_as_chances() {
    let sandbox =
        Sandbox::with("train.csv", table(4000, 1, |a, _, _, _| format!("0.{}", 2 * a + 1)));
    sandbox.write("new.csv", "a,b,years\na1,b0,1\n");
    sandbox.ok("train train.csv -o m.pnet");
    assert!((numbers(&sandbox.ok("predict m.pnet new.csv"))[0] - 0.3).abs() < 0.02);
}

#[test]
fn many_classes_are_learned_resumed_merged_and_exported() {
    let sandbox = Sandbox::with("test.csv", classes(2000, 9));
    for part in 1..4 {
        sandbox.write(&format!("{part}.csv"), classes(4000, part));
    }
    let report = sandbox.json("train 1.csv --objective multiclass -o base.pnet");
    assert_eq!(report["rows"], 4000);
    assert!((number(&report["constant_log_loss"]) - 1.6).abs() < 0.02, "{report}");
    sandbox.ok("train 2.csv --resume base.pnet -o two.pnet");
    sandbox.ok("train 3.csv --resume base.pnet -o three.pnet");
    sandbox.ok("merge two.pnet three.pnet --base base.pnet -o merged.pnet");
    sandbox.ok("export merged.pnet --precision i8 -o small.pnet");
    for model in ["base", "two", "merged", "small"] {
        // The best possible is 0.325.
        let metrics = sandbox.json(&format!("eval {model}.pnet test.csv"));
        assert!(
            number(&metrics["log_loss"]) < 0.42 && number(&metrics["accuracy"]) > 0.87,
            "{model}: {metrics}"
        );
    }
    sandbox.write("new.csv", "a,b,years\na1,b2,1\n");
    assert_eq!(sandbox.ok("predict small.pnet new.csv"), "c3\n");
    let mut probabilities = [0.0; 5];
    let class = on_device(&sandbox.read("small.pnet"), |model, scratch| {
        model.classify(&["a1", "b2", "1"], scratch, &mut probabilities)
    });
    assert_eq!(class, Ok(3));
    assert!((probabilities[3] - 0.9).abs() < 0.08, "{probabilities:?}");
}

#[test]
fn a_class_that_comes_after_the_sample_is_found() {
    let sandbox = Sandbox::with("train.csv", classes(1000, 1) + "late,a0,b0,1\n");
    let report = sandbox.json("train train.csv --objective multiclass --sample-rows 100");
    assert_eq!(report["classes"][5], "late");
}

#[test]
fn a_label_that_does_not_fit_names_the_objective_to_use() {
    for (label, given, wanted) in [
        ("2.5", "binary", "regression"),
        ("3", "binary", "poisson"),
        ("blue", "binary", "multiclass"),
        ("blue", "regression", "multiclass"),
        ("-2", "poisson", "regression"),
    ] {
        let sandbox = Sandbox::with("train.csv", format!("label,a\n0,x\n1,y\n{label},z\n"));
        sandbox.says(
            1,
            &format!("train train.csv --objective {given}"),
            &format!("--objective {wanted}"),
        );
    }
}
