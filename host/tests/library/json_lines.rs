//! JSON lines.

use std::io::{self, Read};

use pairnet::read::{self, Bytes, Expected, Format, ReadOptions};
use pairnet::{Data, Training};

use crate::reading::{assert_fails, predictions, rows_of};
use crate::support;

fn options() -> ReadOptions {
    ReadOptions { format: Some(Format::Jsonl), ..ReadOptions::default() }
}

fn data(text: &str) -> Data {
    Data::bytes(text).with(options())
}

#[test]
fn values_are_the_cells_that_a_server_would_read() {
    for (value, cells) in [
        (r#""a text of more than sixteen bytes""#, "a=a text of more than sixteen bytes"),
        (r#""caf\u00e9 \"x\"""#, "a=café \"x\""),
        ("-7.50", "a=-7.5"),
        ("123456789012345678901234", "a=123456789012345678901234"),
        ("1e3", "a=1e3"),
        ("true", "a=true"),
        ("null", "a="),
        ("NaN", "a="),
        (r#"["x", 2, null, "\n\u0079"]"#, "a=x a=2 a= a=y"),
        (r#"{"x": 0.5, "y": 1}"#, "a=x*0.5 a=y"),
    ] {
        let lines = format!("{{\"a\":{value},\"b\":1}}\r\n\n {{ \"b\" : 1 , \"a\" : {value} }} \n");
        assert_eq!(rows_of(lines.repeat(2), &options()), vec![format!("{cells} b=1"); 4]);
    }
}

#[test]
fn a_key_that_is_left_out_is_missing_and_letter_case_does_not_matter() {
    let lines = "{\"a\":1}\n{\"b\":[]}\n{\"A\":2,\"b\":3}\n{}";
    assert_eq!(rows_of(lines, &options()), ["a=1 b=", "a=", "a=2 b=3", "a= b="]);
    assert_eq!(rows_of(r#"{"a":1,"A":2}"#, &options()), ["a=1 A=2"]);
}

#[test]
fn json_lines_and_csv_give_one_model() {
    let rows = support::rows(9000, 500);
    let line = |([a, b, c, d, e], label): &([String; 5], bool)| {
        serde_json::json!({"a": a, "b": b, "c": c, "d": d, "e": e, "label": label}).to_string()
            + "\n"
    };
    let json = data(&rows.iter().map(line).collect::<String>());
    let csv = support::data(&rows).with(ReadOptions { format: Some(Format::Csv), ..options() });
    let training = Training::default();
    assert_eq!(predictions(&training, &json, &csv), predictions(&training, &csv, &json));
}

#[test]
fn a_line_that_is_no_object_is_a_bad_row() {
    for line in [
        r#"{"a":1"#,
        r#"{"a":1}}"#,
        r#"{"a":1,}"#,
        r#"{"a":tru}"#,
        r#"{"a":1.}"#,
        r#"{"a":"x}"#,
        "[1]",
        "{a:1}",
    ] {
        let rows = rows_of(format!("{{\"a\":1}}\n{line}\n{{\"a\":2}}\n"), &options());
        assert!(rows[1].starts_with("input, line 2: the line is not"), "{line}: {rows:?}");
        assert_eq!(rows[2], "a=2");
    }
    assert_fails(
        Training::default().run(&data("[\n{\"label\":1},\n]")),
        "line 1: the line is not one object",
    );
}

#[test]
fn what_is_no_cell_matters_only_in_a_column_that_is_used() {
    let lines = data("{\"label\":1,\"a\":1,\"meta\":{\"os\":\"x\"}}\n{\"label\":0,\"a\":2}");
    let mut training = Training::default();
    assert_fails(training.run(&lines), "line 1, column 'meta': several values are written");
    training.schema.ignore = vec!["meta".to_owned()];
    let (learner, _) = training.run(&lines).unwrap();
    assert_fails(learner.predictor().predict(&data(r#"{"a":1,"a":2}"#)), "it is given twice");
    assert_fails(learner.predictor().predict(&data(r#"{"b":1}"#)), "no column is named 'a'");
}

#[test]
fn a_key_that_first_comes_after_the_sample_is_not_lost_unnoticed() {
    let usual = "{\"label\":1,\"a\":1}\n{\"label\":0,\"a\":2}\n".repeat(10_001);
    let lines = data(&(usual + r#"{"label":1,"a":1,"late":5}"#));
    let mut training = Training::default();
    assert_fails(training.run(&lines), "line 20003: 'late' is no field");
    training.schema.ignore = vec!["late".to_owned()];
    assert_eq!(training.run(&lines).unwrap().1.rows, 20_003);
}

#[test]
fn an_endless_line_is_refused() {
    let endless = Bytes::new("input", br#"{"a":""#.chain(io::repeat(b'x'))).unwrap();
    assert_fails(read::pieces(endless, &options(), &Expected::default()), "longer than 16.0 MB");
}
