//! Explanations in the user's words: values by name, and each row's reasons.

use std::fmt::Write;

use serde_json::Value;

use crate::sandbox::*;

/// Films, of which noir is liked, and drama is in the north. `plan` is nearly always the same and
/// tells nothing, and longer films are liked less.
fn films(rows: usize) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let mut csv = "label,id,genres,kind,region,plan,minutes\n".to_owned();
    for id in 0..rows {
        let is_noir = random.u8(..10) == 0;
        let genres = format!("g{}{}", random.u8(..5), if is_noir { "|Film-Noir" } else { "" });
        let kind = ["drama", "comedy", "action", "horror"][random.usize(..4)];
        let region = ["north", "south", "east", "west"][random.usize(..4)];
        let plan = if random.u8(..50) == 0 { "paid" } else { "free" };
        let minutes = 60.0 + 120.0 * random.f64();
        let logit = 2.5 * f64::from(is_noir)
            + 2.5 * f64::from((kind, region) == ("drama", "north"))
            - minutes / 60.0;
        let label = u8::from(random.f64() < 1.0 / (1.0 + (-logit).exp()));
        writeln!(csv, "{label},film {id},{genres},{kind},{region},{plan},{minutes:.2}").unwrap();
    }
    csv
}

fn with_films(rows: usize) -> Sandbox {
    let sandbox = Sandbox::with("films.csv", films(rows));
    sandbox.ok("train films.csv --multi genres=| --ignore id -o m");
    sandbox
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

#[test]
fn values_are_named_with_their_support() {
    let sandbox = with_films(20_000);
    let effects = sandbox.json("explain m films.csv --values --top 4");
    let values = list(&effects["values"]);
    assert_eq!(values.len(), 8);
    assert_eq!(values[0]["name"], "genres=Film-Noir");
    assert_eq!(values[0]["rows"], films(20_000).matches("Film-Noir").count());
    assert!((number(&values[0]["effect"]) - 2.25).abs() < 0.5, "{}", values[0]);
    assert!(values.is_sorted_by(|a, b| number(&a["effect"]) >= number(&b["effect"])));
    let lowest = values[7]["values"][0].as_str().unwrap();
    let (from, _) = lowest.split_once(" to ").unwrap();
    assert!(from.parse::<f64>().unwrap() > 140.0, "{lowest}");
    assert_eq!(effects["combinations"][0]["name"], "kind=drama × region=north");
    assert!(sandbox.ok("explain m films.csv --values").contains("%  genres=Film-Noir\n"));
}

#[test]
fn a_value_that_comes_late_in_large_data_has_its_name() {
    let sandbox = Sandbox::with("train.csv", "label,a\n".to_owned() + &"1,x\n0,y\n".repeat(500));
    sandbox.ok("train train.csv --kind logistic -o m");
    sandbox.write("new.csv", format!("a\n{}{}", "y\n".repeat(900_000), "x\n".repeat(1600)));
    assert_eq!(sandbox.json("explain m new.csv --values")["values"][0]["name"], "a=x");
}

#[test]
fn reasons_are_measured_from_an_average_row() {
    let sandbox = with_films(20_000);
    let explained = sandbox.json("explain m films.csv --per-row --top 99 --with-columns id");
    let rows = list(&explained["rows"]);
    assert_eq!(rows[7]["columns"]["id"], "film 7");
    let mean = |key| rows.iter().map(|row| number(&row[key])).sum::<f64>() / rows.len() as f64;
    assert!((mean("rest") - mean("logit")).abs() < 1e-3);

    let flagged: Vec<_> = rows.iter().filter(|row| number(&row["prediction"]) > 0.6).collect();
    assert!(flagged.len() > 500);
    for row in flagged {
        let reason = row["contributions"][0]["name"].as_str().unwrap();
        assert!(reason.ends_with("|Film-Noir") || reason == "kind=drama × region=north", "{row}");
    }
}

#[test]
fn a_few_rows_get_the_same_reasons_given_a_baseline() {
    let sandbox = with_films(2000);
    sandbox.write("few.csv", split(&films(2000), 3).0);
    let options = "--per-row --top 2 --with-columns id,kind";
    let all = sandbox.ok(&format!("explain m films.csv {options}"));
    let header = "id,kind,prediction,logit,fields_1,contribution_1,fields_2,contribution_2,rest,reason_1,reason_2";
    assert!(all.starts_with(&format!("{header}\nfilm 0,")));
    let few = sandbox.ends(0, &format!("explain m few.csv {options} --baseline films.csv"));
    assert_eq!(few, (split(&all, 3).0, String::new()));
    sandbox.says(0, &format!("explain m few.csv {options}"), "give typical rows with --baseline");

    let mut piped = sandbox.command(&format!("explain m - {options}"));
    let mut child = piped.stdin(std::process::Stdio::piped()).spawn().unwrap();
    std::io::Write::write_all(&mut child.stdin.take().unwrap(), films(2000).as_bytes()).unwrap();
    assert_eq!(outcome(0, child.wait_with_output().unwrap()).0, all);
}
