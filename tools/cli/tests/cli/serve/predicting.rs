//! Predictions, descriptions and metrics.

use super::*;

#[test]
fn predictions_are_the_commands_to_the_digit() {
    let sandbox = with_models();
    sandbox.ok("train train.csv --kind logistic -o logistic");
    sandbox.ok("train train.csv --cross a,b --unit relu -o crossed");
    for (model, flags) in
        [("m", ""), ("m", "--map"), ("m", "--learn"), ("logistic", "--threads 1"), ("crossed", "")]
    {
        let server = Server::start(&sandbox, &format!("{model} {flags}"));
        let expected = answer_of(&sandbox, &format!("{model} new.csv"));
        assert_eq!(server.predict(&body_of(&sandbox, "new.csv")), expected, "{model} {flags}");
        assert_eq!(server.predict(r#"{"rows": []}"#), "{\"predictions\":[]}\n");
        assert_eq!(server.stop(0), "");
    }
}

#[test]
fn a_context_fills_in_what_each_row_leaves_out() {
    let sandbox = with_models();
    sandbox.write("rows.csv", "a,b,c,d\nv1,v2,v3,v4\nv1,v2,v5,v6\nv0,v2,v7,v8\n");
    let body = r#"{"rows": [{"c": "v3", "d": "v4"}, {"d": "v6", "c": "v5"}, {"A": "v0", "c": "v7", "d": "v8"}],
        "context": {"a": "v1", "b": "v2"}}"#;
    assert_eq!(Server::start(&sandbox, "m").predict(body), answer_of(&sandbox, "m rows.csv"));
}

#[test]
fn json_cells_mean_what_a_files_cells_do() {
    let rows = "12345678901234567891,x+y:2,TRUE\n12345678901234567892,y+x,\n7,,é\"\n1e3,x,false\n";
    let labelled = rows.lines().cycle().zip([1, 0, 0, 1, 0].repeat(40));
    let csv: String = labelled.map(|(row, label)| format!("{label},{row}\n")).collect();
    let sandbox = Sandbox::with("train.csv", format!("label,Id,tags,flag\n{csv}"));
    sandbox.write("rows.csv", format!("id,tags,flag\n{rows}"));
    sandbox.ok("train train.csv --multi tags=+ --value-weights tags=: -o m");
    let body = r#"{"request": 7, "rows": [
        {"Id": 12345678901234567891, "tags": {"x": 1, "y": 2}, "flag": true, "more": {"a": [[1]]}},
        {" ID ": 12345678901234567892, "tags": ["x", "y"], "fl\u0061g": null},
        {"id": "other", "Id": 7.0, "tags": "NA", "flag": " \u00e9\""},
        {"Id": 1e3, "tags": "x", "flag": "False"}]}"#;
    let server = Server::start(&sandbox, "m");
    assert_eq!(server.predict(&format!("\u{feff}{body}")), answer_of(&sandbox, "m rows.csv"));
}

#[test]
fn a_dense_model_gives_classes_and_on_request_probabilities() {
    let row = |at: usize| format!("{},{},{}.5\n", ["ant", "bee", "cat"][at % 3], at % 3, at % 7);
    let sandbox =
        Sandbox::with("rows.csv", format!("label,x,z\n{}", String::from_iter((0..90).map(row))));
    sandbox.ok("train rows.csv --kind mlp --hidden 8 -o m");
    let server = Server::start(&sandbox, "m");
    let body = body_of(&sandbox, "rows.csv");
    let classes = Value::from_iter(sandbox.ok("predict m rows.csv").lines());
    assert_eq!(server.predict(&body), format!("{{\"predictions\":{classes}}}\n"));

    let answer = server.predict(&body.replacen('{', r#"{"proba": true, "#, 1));
    let probabilities = sandbox.ok("predict m rows.csv --proba").trim().replace('\n', "],[");
    let end =
        format!("\"classes\":[\"ant\",\"bee\",\"cat\"],\"probabilities\":[[{probabilities}]]}}\n");
    assert!(answer.ends_with(&end), "{answer}");
    let text = server.send("POST /predict", JSON, r#"{"rows": [{"x": 1, "z": "big"}]}"#);
    assert_refused(text, 400, "row 1, column 'z': 'big' is not a finite number");
    assert!(server.ok("GET /model", "").contains(r#""kind":"mlp""#));
    assert_eq!(server.metric("predicted_rows_total"), 180.0);
    let named = server.predict(r#"{"proba": true, "rows": [{"x": 2, "z": null}]}"#);
    assert_eq!(server.predict(r#"{"proba": true, "rows": [[2, null]]}"#), named);
    let short = server.send("POST /predict", JSON, r#"{"rows": [[2]]}"#);
    assert_refused(short, 400, "row 1: it has 1 numbers, but the model takes 2");
    sandbox.says(2, "serve m --learn --listen 0", "serve it without --learn");
}

#[test]
fn health_and_the_models_description_are_served() {
    let sandbox = with_models();
    let server = Server::start(&sandbox, "m");
    assert_eq!(server.ok("GET /health", ""), "{\"status\":\"ok\"}\n");
    assert_eq!(server.ok("HEAD /health", ""), "");
    let unseen_rows =
        json!({ "rows": vec![json!({ "a": "V1", "b": "v1", "c": "v1", "d": "v1" }); 50] });
    server.predict(&unseen_rows.to_string());
    let model: Value = serde_json::from_str(&server.ok("GET /model", "")).unwrap();
    assert_eq!(model["fields"][0]["name"], "a");
    assert_eq!(model["fields"], sandbox.json("info m")["fields"]);
    assert!(model["warnings"][0].as_str().unwrap().contains("'a' are unseen"), "{model}");
}

#[test]
fn metrics_count_requests_and_keep_names_as_text() {
    let csv = clicks(500, 1).replacen(",a,", ",\"a\"\"} 1\nfake\\\",", 1);
    let sandbox = Sandbox::with("train.csv", csv);
    sandbox.ok("train train.csv -o m");
    let server = Server::start(&sandbox, "m");
    let row = |a: &str| json!({ "a\"} 1\nfake\\": a, "b": "v1", "c": "v1", "d": "v1" });
    server.predict(&json!({ "rows": (["v0", "v1", "v2", "new"].map(row)) }).to_string());
    assert_eq!(server.send("GET /anything", "", "").0, 404);
    for (series, value) in [
        (r#"unseen_share{field="a\"} 1\nfake\\"}"#, 0.25),
        (r#"unseen_values_total{field="b"}"#, 0.0),
        (r#"request_duration_seconds_count{path="/predict"}"#, 1.0),
        (r#"refused_requests_total{path="other",status="404"}"#, 1.0),
        ("predicted_rows_total", 4.0),
    ] {
        assert_eq!(server.metric(series), value, "{series}");
    }
}

#[test]
fn the_share_of_unseen_values_is_that_of_recent_rows() {
    let sandbox = with_models();
    let server = Server::start(&sandbox, "m");
    for (a, rows, share) in [("v1", 9000, 0.0), ("V1", 1024, 1.0), ("v1", 1024, 0.0)] {
        let context = json!({ "a": a, "b": "v1", "c": "v1", "d": "v1" });
        server.predict(&json!({ "context": context, "rows": vec![json!({}); rows] }).to_string());
        assert_eq!(server.metric(r#"unseen_share{field="a"}"#), share);
        assert_eq!(server.ok("GET /model", "").contains("are unseen"), share > 0.0);
    }
    assert_eq!(server.metric(r#"unseen_values_total{field="a"}"#), 1024.0);
}

#[test]
fn a_format_with_lists_of_its_own_gives_a_model_that_takes_them() {
    let sandbox = Sandbox::with("rows.vw", "1 |tags x y |user a\n-1 |tags z |user b\n");
    sandbox.ok("train rows.vw -o m");
    let body = r#"{"rows": [{"tags": ["x", "y"], "user": "a"}, {"tags": ["z"], "user": "b"}]}"#;
    assert_eq!(Server::start(&sandbox, "m").predict(body), answer_of(&sandbox, "m rows.vw"));
}

#[test]
fn explanations_are_the_commands() {
    let sandbox = with_models();
    let body = body_of(&sandbox, "new.csv").replacen('{', r#"{"top": 2, "#, 1);
    for flags in ["", "--baseline train.csv"] {
        let server = Server::start(&sandbox, &format!("m {flags}"));
        let answer: serde_json::Value =
            serde_json::from_str(&server.ok("POST /explain", &body)).unwrap();
        let expected = sandbox.json(&format!("explain m new.csv --per-row --top 2 {flags}"));
        assert_eq!(answer["rows"], expected["rows"]);
        assert_eq!(answer["rows"][0]["contributions"].as_array().unwrap().len(), 2);
        assert_eq!(server.send("POST /explain", JSON, r#"{"rows": [], "top": -1}"#).0, 400);
        assert_eq!(server.send("POST /explain", JSON, r#"{"rows": [{"a": 1}]}"#).0, 400);
    }
}
