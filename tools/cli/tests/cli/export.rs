//! Exports: their predictions, their sizes, and what they refuse.

use crate::sandbox::{
    FLIGHTS, Sandbox, clicks, generate, largest_difference, number, numbers, sign,
};

fn difference_between(sandbox: &Sandbox, first: &str, second: &str) -> f64 {
    let scores = |model: &str| numbers(&sandbox.ok(&format!("predict {model} data.csv")));
    largest_difference(&scores(first), &scores(second))
}

#[test]
fn floats_predict_exactly_and_bytes_nearly_as_every_kind_of_model() {
    let sandbox = Sandbox::with("data.csv", clicks(4000, 1));
    for options in [
        "",
        "--width 1 --negative-rate 0.5",
        "--unit relu",
        "--order 3",
        "--pair a,b",
        "--multi d=v",
        "--kind logistic",
        "--kind logistic --optimizer ftrl",
    ] {
        sandbox.ok(&format!("train data.csv -o model {options}"));
        sandbox.ok("export model -o floats");
        sandbox.ok("export floats -o bytes --precision i8");
        assert_eq!(difference_between(&sandbox, "model", "floats"), 0.0, "{options}");
        let difference = difference_between(&sandbox, "model", "bytes");
        assert!(0.0 < difference && difference < 0.02, "{options}: {difference}");
    }
}

#[test]
fn bytes_take_a_third_of_the_room_at_no_cost_to_speak_of() {
    let sandbox = Sandbox::with("flights.csv.gz", std::fs::read(FLIGHTS).unwrap());
    sandbox.ok("train flights.csv.gz -o model --auto-crosses 0");
    let floats = sandbox.measure("export model -o floats", "bytes");
    let report = sandbox.json("export model -o bytes --precision i8 --valid flights.csv.gz");
    let bytes = number(&report["bytes"]);
    assert_eq!(bytes, sandbox.read("bytes").len() as f64);
    assert!(bytes < 0.34 * floats);
    let loss = number(&report["valid_log_loss"]);
    assert!((loss - number(&report["model_valid_log_loss"])).abs() < 2e-4);
    assert_eq!(loss, sandbox.measure("eval bytes flights.csv.gz", "log_loss"));
}

#[test]
fn a_budget_drops_the_values_that_matter_least_and_raises_no_false_alarm() {
    let data = |seed| generate(30_000, seed, &[100, 100], |row| 2.0 * sign(row[1]));
    let sandbox = Sandbox::with("data.csv", data(1));
    sandbox.write("valid.csv", data(2));
    sandbox.ok("train data.csv -o model");
    let report = sandbox.json("export model -o small --max-bytes 5kB --valid valid.csv");
    assert!((4800..=5000).contains(&sandbox.read("small").len()));
    assert_eq!(report["precision"], "i8");
    assert!(number(&report["fields"][0]["kept"]) < 50.0);
    assert_eq!(report["fields"][1]["kept"], 100);
    assert!(number(&report["valid_log_loss"]) < 0.39);
    assert_eq!(sandbox.ends(0, "predict small valid.csv").1, "");
    sandbox.write("respelled.csv", data(2).replace('v', "w"));
    sandbox.says(0, "predict small respelled.csv", "of the values of 'b' are unseen");
}

#[test]
fn a_model_that_fits_its_budget_keeps_its_floats() {
    let sandbox = Sandbox::with("data.csv", clicks(500, 1));
    sandbox.ok("train data.csv -o model");
    assert_eq!(sandbox.json("export model -o out --max-bytes 1MiB")["precision"], "f32");
}

#[test]
fn a_dense_model_is_exported_in_bytes_if_only_those_fit() {
    let rows = "x,z,label\n".to_owned() + &"0,0,a\n0,1,b\n1,0,b\n1,1,a\n".repeat(50);
    let sandbox = Sandbox::with("data.csv", rows);
    sandbox.ok("train data.csv -o model --kind mlp --hidden 64 --epochs 100");
    let floats = sandbox.measure("export model -o floats", "bytes");
    let report = sandbox
        .json(&format!("export model -o bytes --max-bytes {} --valid data.csv", floats - 1.0));
    assert_eq!(report["precision"], "i8", "{report}");
    assert_eq!(report["valid_accuracy"], 1.0, "{report}");
    sandbox.says(1, "export model -o none --max-bytes 100", "fewer hidden units");
}

#[test]
fn what_cannot_be_done_is_refused_and_leaves_no_file() {
    let sandbox = Sandbox::with("data.csv", clicks(500, 1));
    sandbox.ok("train data.csv -o model");
    sandbox.ok("export model -o bytes --precision i8");
    sandbox.says(1, "export model -o none --max-bytes 100", "the smallest i8 export");
    sandbox.says(2, "export model -o none --max-bytes 64kegs", "give a size");
    sandbox.says(2, "export model -o none --precision f16", "f32, i8");
    sandbox.says(1, "export model -o none --valid nowhere.csv", "nowhere.csv");
    sandbox.says(2, "export bytes -o none", "the model that it was made from");
    sandbox.says(1, "train data.csv --resume bytes -o none", "is an export");
    sandbox.says(2, "export model -o model", "write to another file");
    assert_eq!(sandbox.files(), ["bytes", "data.csv", "model"]);
}
