//! `train`: what is reproducible, what is validated, and what is refused.

use crate::sandbox::{FLIGHTS, Sandbox, clicks, generate, number, sign, split};

#[test]
fn the_bundled_flights_are_learned_better_than_by_logistic_regression() {
    let sandbox = Sandbox::with("flights.csv.gz", std::fs::read(FLIGHTS).unwrap());
    let loss = |options: &str| {
        sandbox.measure(&format!("train flights.csv.gz --holdout 0.2 {options}"), "valid_log_loss")
    };
    let pairs = loss("");
    let logistic = loss("--kind logistic");
    assert!(pairs < 0.455, "{pairs} against {logistic}");
    assert!(pairs < logistic - 0.015, "{pairs} against {logistic}");
}

#[test]
fn the_bytes_of_a_model_do_not_depend_on_the_thread_count() {
    let sandbox = Sandbox::with("data.csv", clicks(60_000, 1));
    for options in ["", "--shuffle --epochs 2 --holdout 0.1 --max-values 100"] {
        let models = [1, 2, 7].map(|threads| {
            sandbox.ok(&format!("train data.csv -o m --threads {threads} {options}"));
            sandbox.read("m")
        });
        assert!(models[0] == models[1], "{options}");
        assert!(models[0] == models[2], "{options}");
    }
}

#[test]
fn without_a_window_two_parts_with_resume_give_the_bytes_of_one_run() {
    let mut csv = "label,a,b,c,d,tags,price,at,w\n".to_owned();
    for (row, line) in clicks(23_000, 2).lines().skip(1).enumerate() {
        let tags = format!("t{}:0.5+t{}", row % 7, row % 11);
        let at = 1_700_000_000 + 977 * row;
        csv += &format!("{line},{tags},{}.5,{at},{}\n", row % 500, row % 4);
    }
    let (first, second) = split(&csv, 20_333);
    let sandbox = Sandbox::with("whole.csv", &csv);
    sandbox.write("first.csv", first);
    sandbox.write("second.csv", second);
    for options in [
        "",
        "--unit relu --width 1 --seed 5",
        "--max-values 50 --forget 0.999",
        "--optimizer sgd --use a,b,c --order 3",
        "--pair a,b --interaction a,b,c --width 8",
        // Fewer rows have any weight, so the choice of crosses would be revised in the second part.
        "--multi tags=+ --value-weights tags=: --weight w --time at --cross a,tags --auto-crosses 0",
        "--kind logistic --cross a,b --negative-rate 0.25",
        "--kind logistic --optimizer ftrl --l1 2",
    ] {
        sandbox.ok(&format!("train whole.csv --window 0 -o whole {options}"));
        sandbox.ok(&format!("train first.csv --window 0 -o parts {options}"));
        sandbox.ok(&format!("train second.csv --resume parts --window 0 -o repeated {options}"));
        sandbox.ok("train second.csv --resume parts --window 0 -o parts");
        assert!(sandbox.read("whole") == sandbox.read("parts"), "{options}");
        assert!(sandbox.read("whole") == sandbox.read("repeated"), "{options}, repeated");
    }
}

#[test]
fn an_option_that_contradicts_the_resumed_model_is_bad_usage() {
    let sandbox = Sandbox::with("data.csv", clicks(300, 3));
    sandbox.ok("train data.csv -o m --ignore d");
    for option in [
        "--label a",
        "--positive 0",
        "--weight d",
        "--use a,b",
        "--ignore a",
        "--numeric a",
        "--multi a=+",
        "--time a",
        "--cross a,b",
        "--missing x",
        "--bins 5",
        "--kind logistic",
        "--unit relu",
        "--width 2",
        "--order 3",
        "--interaction a,b,c",
        "--pair a,b",
    ] {
        let (_, said) = sandbox.ends(2, &format!("train data.csv --resume m {option}"));
        let (flag, _) = option.split_once(' ').unwrap();
        let (culprit, _) = said.split_once("contradicts the model").expect(&said);
        assert!(culprit.contains(flag), "{option}: {said}");
    }
    sandbox.says(2, "train data.csv --resume m --optimizer ftrl", "FTRL");
    sandbox
        .ok("train data.csv --resume m -o m --force --learning-rate 0.5 --use A,b,c --positive 1");
    assert_eq!(sandbox.json("info m")["training"]["learning_rate"], 0.5);
}

#[test]
fn with_validation_the_best_epoch_is_kept() {
    let noise = |seed| generate(3000, seed, &[500, 500], |_| 0.0);
    let sandbox = Sandbox::with("data.csv", noise(1));
    sandbox.write("valid.csv", noise(2));
    let report = sandbox.json("train data.csv --valid valid.csv --epochs 3 -o m");
    assert_eq!(report["kept_epoch"], 1);
    assert_eq!(report["rows"], 3000);
    let kept_loss = number(&report["valid_log_loss"]);
    assert!(number(&report["epochs"][2]["valid"]["log_loss"]) > kept_loss);
    assert_eq!(sandbox.measure("eval m valid.csv", "log_loss"), kept_loss);
}

#[test]
fn held_out_rows_are_never_learned_from() {
    let sandbox = Sandbox::with("data.csv", generate(4000, 1, &[1_000_000], |_| 0.0));
    for options in ["", "--shuffle"] {
        let report = sandbox.json(&format!("train data.csv --holdout 0.25 --epochs 5 {options}"));
        let learned = report["rows"].as_u64().unwrap();
        let held = report["valid"]["rows"].as_u64().unwrap();
        assert_eq!(learned + held, 4000);
        assert!((900..1100).contains(&held));
        assert!(number(&report["epochs"][4]["log_loss"]) < 0.5);
        assert!(number(&report["epochs"][4]["valid"]["log_loss"]) > 0.68);
    }
}

#[test]
fn integers_train_well_whether_ids_or_measurements() {
    let csv = generate(20_000, 5, &[1_000_000, 200], |row| {
        f64::from(row[0]) / 150_000.0 - 3.3 + sign(row[1])
    });
    let report =
        Sandbox::with("data.csv", csv.replace('v', "")).json("train data.csv --holdout 0.2");
    let names: Vec<_> =
        report["fields"].as_array().unwrap().iter().map(|field| &field["name"]).collect();
    assert_eq!(names, ["a", "a:bin", "b"]);
    assert!(number(&report["valid"]["auc"]) > 0.87, "{}", report["valid"]);
}

#[test]
fn ids_and_leaks_are_pointed_out_with_the_option_to_paste() {
    let rows =
        (0..2000).map(|row| format!("{0},u{row},k{1},{0}\n", u8::from(row * 7 % 11 < 4), row % 3));
    let sandbox = Sandbox::with(
        "data.csv",
        "label,user id,kind,paid\n".to_owned() + &rows.collect::<String>(),
    );
    let (_, said) = sandbox.ends(0, "train data.csv");
    assert!(said.contains("--ignore 'user id'"), "{said}");
    assert!(said.contains("--ignore paid"), "{said}");
    assert!(!said.contains("kind"), "{said}");
    assert!(said.contains("saved nothing"), "{said}");
}

#[test]
fn a_bad_row_is_named_and_leaves_the_old_model() {
    let sandbox = Sandbox::with("good.csv", clicks(100, 6));
    sandbox.write("bad.csv", clicks(30_000, 6) + "maybe,v1,v1,v1,v1\n1,v1\n0,v1,v1,v1,v1\n");
    sandbox.ok("train good.csv -o m");
    let before = sandbox.read("m");
    sandbox.says(
        1,
        "train bad.csv --resume m -o m",
        "bad.csv, line 30002, column 'label': the label 'maybe'",
    );
    assert!(sandbox.read("m") == before);
    sandbox.says(0, "train bad.csv --skip-bad-rows", "skipped 2 bad rows");
    assert_eq!(sandbox.json("train bad.csv --skip-bad-rows")["rows"], 30_001);
}

#[test]
fn data_without_rows_is_an_error() {
    for content in ["", "\n\n", "label,a\n"] {
        Sandbox::with("data.csv", content).says(
            1,
            "train data.csv -o m",
            "data.csv: there are no rows",
        );
    }
    Sandbox::new().says(1, "train absent.csv", "absent.csv: No such file");
}

#[test]
fn impossible_options_are_bad_usage() {
    let sandbox = Sandbox::with("data.csv", clicks(50, 7));
    // No cause is just the flag's name, which the message for an unknown flag has too.
    for (options, cause) in [
        ("--width 3", "must be 1, 2, 4, 8 or 16"),
        ("--order 5", "must be 2, 3 or 4"),
        ("--epochs 0", "--epochs must be at least 1"),
        ("--holdout 1", "a share between 0 and 1"),
        ("--max-values 0", "--max-values must be at least 1"),
        ("--bins 1", "from 2 to 4096"),
        ("--learning-rate 0", "the learning rate must be above 0"),
        ("--forget 2", "from 0.5 to 1"),
        ("--negative-rate 0", "the share of the negatives"),
        ("--optimizer ftrl", "for logistic regression only"),
        ("--optimizer magic", "adagrad, sgd, ftrl"),
        ("--l1 1", "for the ftrl optimizer"),
        ("--cross a,a", "different columns"),
        ("--cross a,label", "the label cannot be part of a cross"),
        ("--interaction a,b,z", "no field is named 'z'"),
        ("--kind logistic --width 2", "no hidden units"),
        ("--threads 0", "0 is not in 1..=1024"),
    ] {
        sandbox.says(2, &format!("train data.csv {options}"), cause);
    }
}

#[test]
fn resuming_says_what_has_changed_in_the_data() {
    let sandbox = Sandbox::with("data.csv", clicks(2000, 9));
    sandbox.ok("train data.csv -o m");
    assert!(
        !sandbox.ends(0, "train data.csv --resume m --valid data.csv --force").1.contains("note")
    );
    sandbox.write("upper.csv", clicks(200, 9).to_uppercase().replace('\n', ",more\n"));
    sandbox.says(0, "train upper.csv --resume m", "100% of the values of 'b' are unseen");
    sandbox.says(0, "train upper.csv --resume m", "no field for 'more'");
    sandbox.says(
        0,
        "train data.csv --valid upper.csv",
        "in the validation rows, 100% of the values",
    );
    sandbox.write("empty.csv", "label,a,b,c,d\n");
    sandbox.says(1, "train empty.csv --resume m", "there are no rows");
}
