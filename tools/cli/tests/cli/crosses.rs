//! Automatic crosses: choosing them, and all that works with them.

use serde_json::json;

use crate::sandbox::{Sandbox, generate, largest_difference, number, numbers, sign};

/// Rows of six fields, of which three matter only together.
fn triple(rows: usize, seed: u64, [a, b, c]: [usize; 3]) -> String {
    generate(rows, seed, &[12; 6], |row| 2.0 * sign((row[a], row[b], row[c])))
}

/// `model` has learned the triple a, c, e, and `test.csv` has more such rows.
fn trained(options: &str) -> Sandbox {
    let sandbox = Sandbox::with("train.csv", triple(30_000, 1, [0, 2, 4]));
    sandbox.write("test.csv", triple(3000, 2, [0, 2, 4]));
    sandbox.ok(&format!("train train.csv -o model {options}"));
    sandbox
}

fn loss(sandbox: &Sandbox, model: &str) -> f64 {
    sandbox.measure(&format!("eval {model} test.csv"), "log_loss")
}

fn crosses(sandbox: &Sandbox, model: &str) -> Vec<String> {
    let lists: Vec<Vec<String>> =
        serde_json::from_value(sandbox.json(&format!("info {model}"))["crosses"].take()).unwrap();
    lists.iter().map(|fields| fields.concat()).collect()
}

#[test]
fn a_triple_among_fifteen_fields_is_found_with_no_flag() {
    let rows =
        |count, seed| generate(count, seed, &[8; 15], |row| 1.5 * sign((row[6], row[12], row[14])));
    let sandbox = Sandbox::with("train.csv", rows(40_000, 1));
    sandbox.write("test.csv", rows(3000, 2));
    let report = sandbox.json("train train.csv -o model --threads 1");
    assert!(report["crosses"].as_array().unwrap().contains(&json!(["g", "m", "o"])), "{report}");
    assert_eq!(sandbox.json("info model")["crosses"], report["crosses"]);
    assert!(sandbox.ok("info model").contains("g × m × o"));
    // The labels themselves have a loss of 0.475.
    assert!(loss(&sandbox, "model") < 0.51);
    sandbox.ok("train train.csv -o parallel --threads 4");
    assert!(sandbox.read("parallel") == sandbox.read("model"));
}

#[test]
fn on_random_labels_none_is_chosen_and_the_loss_is_a_constants() {
    let sandbox = Sandbox::with("train.csv", generate(70_000, 1, &[3, 10, 30, 100, 20], |_| -1.0));
    let report = sandbox.json("train train.csv");
    assert_eq!(report["crosses"], json!([]));
    let excess = number(&report["progressive_log_loss"]) - number(&report["constant_log_loss"]);
    assert!((0.0..0.01).contains(&excess), "{report}");
}

#[test]
fn the_option_caps_them_and_a_shaped_network_has_them_only_if_asked() {
    for options in ["--auto-crosses 0", "--kind logistic", "--unit relu", "--pair a,b", "--order 2"]
    {
        let sandbox = trained(options);
        assert!(crosses(&sandbox, "model").is_empty(), "{options}");
        sandbox.ok("train train.csv --resume model -o model --auto-crosses 1 --force");
        assert_eq!(crosses(&sandbox, "model"), ["ace"], "{options}");
        sandbox.ok("train test.csv --resume model -o model --auto-crosses 0 --force");
        assert!(crosses(&sandbox, "model").is_empty(), "{options}");
    }
}

#[test]
fn daily_runs_replace_a_cross_that_no_longer_helps() {
    let sandbox = trained("--auto-crosses 1");
    assert_eq!(crosses(&sandbox, "model"), ["ace"]);
    for day in 3..6 {
        sandbox.write("day.csv", triple(17_000, day, [1, 3, 5]));
        sandbox.ok("train day.csv --resume model -o model --force");
    }
    assert_eq!(crosses(&sandbox, "model"), ["bdf"]);
}

#[test]
fn explaining_names_the_cross_and_splits_a_row_exactly() {
    let sandbox = trained("");
    let importance = sandbox.json("explain model test.csv");
    assert_eq!(importance["interactions"][0]["fields"], json!(["a", "c", "e"]));
    let mut led_by_the_cross = 0;
    for row in sandbox.json("explain model test.csv --per-row")["rows"].as_array().unwrap() {
        let parts = row["contributions"].as_array().unwrap();
        let sum: f64 = parts.iter().map(|part| number(&part["value"])).sum();
        assert!((sum + number(&row["rest"]) - number(&row["logit"])).abs() < 1e-4, "{row}");
        led_by_the_cross += usize::from(parts[0]["fields"] == json!(["a", "c", "e"]));
    }
    assert!(led_by_the_cross > 2400, "{led_by_the_cross}");
}

#[test]
fn candidates_in_a_context_get_the_predictions_of_whole_rows() {
    let sandbox = trained("");
    let own: Vec<_> = (0..144).map(|row| format!("v{},v{}", row / 12, row % 12)).collect();
    let whole: String = own.iter().map(|own| format!("{own},v1,v2,v3,v4\n")).collect();
    sandbox.write("own.csv", format!("c,f\n{}\n", own.join("\n")));
    sandbox.write("whole.csv", format!("c,f,a,b,d,e\n{whole}"));
    let context = "--context a=v1 --context b=v2 --context d=v3 --context e=v4";
    let ranked = numbers(&sandbox.ok(&format!("predict model own.csv {context}")));
    assert!(largest_difference(&ranked, &numbers(&sandbox.ok("predict model whole.csv"))) < 1e-5);
}

#[test]
fn an_export_trades_tallies_against_weights() {
    let sandbox = trained("");
    sandbox.ok("export model -o whole");
    assert_eq!(sandbox.ok("predict whole test.csv"), sandbox.ok("predict model test.csv"));
    sandbox.ok("export model -o bytes --precision i8");
    assert!(3 * sandbox.read("bytes").len() < sandbox.read("whole").len());
    assert!((loss(&sandbox, "bytes") - loss(&sandbox, "model")).abs() < 0.005);
    let mut losses = vec![loss(&sandbox, "model")];
    for budget in [30_000, 10_000, 6000] {
        sandbox.ok(&format!("export model -o small --max-bytes {budget}"));
        assert!(sandbox.read("small").len() <= budget);
        assert!(crosses(&sandbox, "small").contains(&"ace".to_owned()));
        losses.push(loss(&sandbox, "small"));
    }
    assert!(
        losses[1] < losses[0] + 0.015 && losses[1..].is_sorted() && losses[3] < 0.67,
        "{losses:?}"
    );
}

#[test]
fn merging_adds_what_each_copy_has_counted() {
    let sandbox = Sandbox::with("first.csv", triple(5000, 1, [0, 2, 4]));
    sandbox.write("test.csv", triple(5000, 2, [0, 2, 4]));
    sandbox.ok("train first.csv -o base");
    for copy in 3..7 {
        sandbox.write(&format!("{copy}.csv"), triple(3000, copy, [0, 2, 4]));
        sandbox.ok(&format!("train {copy}.csv --resume base -o {copy}"));
    }
    sandbox.ok("merge 3 4 5 6 --base base -o merged");
    sandbox.ok("train 3.csv 4.csv 5.csv 6.csv --resume base -o one");
    let [copy, merged, one] = ["3", "merged", "one"].map(|model| loss(&sandbox, model));
    assert!(merged < copy - 0.02 && merged < one + 0.02, "{copy} {merged} {one}");
}

#[test]
fn the_rarest_tallies_make_room_at_the_cap() {
    let capped = trained("--auto-crosses 1 --max-values 1024");
    let free = trained("--auto-crosses 1");
    assert!(capped.read("model").len() + 30_000 < free.read("model").len());
    assert!((loss(&free, "model")..0.66).contains(&loss(&capped, "model")));
}

#[test]
fn a_large_table_gets_more_units_only_for_a_pair_of_ids() {
    let width = |rows, values: &[u32], options: &str| {
        let sandbox = Sandbox::with("train.csv", generate(rows, 1, values, |row| sign(row[0])));
        sandbox.ok(&format!("train train.csv -o model {options}"));
        sandbox.json("info model")["width"].take()
    };
    assert_eq!(width(50_000, &[20, 30, 2000], ""), 1);
    assert_eq!(width(50_000, &[20, 300, 2000], ""), 4);
    assert_eq!(width(49_999, &[20, 30, 2000], ""), 4);
    assert_eq!(width(50_000, &[20, 30, 2000], "--auto-crosses 0"), 4);
    assert_eq!(width(50_000, &[20, 30, 2000], "--width 2"), 2);
}
