//! `predict`, `eval`, `info`, `explain` and `inspect`.

use std::collections::BTreeSet;
use std::io::Read;

use crate::sandbox::{
    Sandbox, clicks, generate, largest_difference, number, numbers, outcome, sign,
};

fn trained(options: &str) -> Sandbox {
    let sandbox = Sandbox::with("data.csv", clicks(20_000, 1));
    sandbox.ok(&format!("train data.csv -o m {options}"));
    sandbox
}

#[test]
fn eval_measures_what_predict_writes() {
    let sandbox = trained("");
    let labels: Vec<_> =
        clicks(20_000, 1).lines().skip(1).map(|line| line.starts_with('1')).collect();
    let scores = numbers(&sandbox.ok("predict m data.csv"));
    let mean = |term: &dyn Fn(f64, bool) -> f64| {
        scores.iter().zip(&labels).map(|(&p, &y)| term(p, y)).sum::<f64>() / 20_000.0
    };
    let metrics = sandbox.json("eval m data.csv");
    let is_near = |key: &str, expected: f64| (number(&metrics[key]) - expected).abs() < 1e-6;
    assert_eq!(scores.len(), 20_000);
    assert_eq!(metrics["rows"], 20_000);
    assert!(is_near("log_loss", mean(&|p, y| -(if y { p } else { 1.0 - p }).ln())));
    assert!(is_near("accuracy", mean(&|p, y| f64::from((p > 0.5) == y))));
    assert!(is_near("calibration", mean(&|p, _| p) / mean(&|_, y| f64::from(y))));
}

#[test]
fn eval_by_a_column_equals_eval_on_each_of_its_values() {
    let sandbox = trained("--ignore a");
    let csv = clicks(20_000, 1);
    let is_kept = |line: &&str| line.starts_with("label") || line[2..].starts_with("v3,");
    sandbox.write("part.csv", csv.lines().filter(is_kept).collect::<Vec<_>>().join("\n"));
    let all = sandbox.json("eval m data.csv --by a");
    let part = sandbox.json("eval m part.csv");
    let groups = all["by"].as_array().unwrap();
    assert_eq!(groups.len(), 4);
    let group = groups.iter().find(|group| group["value"] == "v3").unwrap();
    for key in ["rows", "auc"] {
        assert_eq!(number(&group[key]), number(&part[key]), "{key}");
    }
    let text = sandbox.ok("eval m data.csv --by a");
    assert_eq!(text.rsplit("\n\n").next().unwrap().lines().count(), 1 + groups.len());
}

/// How far the scores of candidates with a context are from those of the same rows, written whole.
fn difference_made_by_a_context(options: &str, cell_of_a: &str) -> f64 {
    let sandbox = trained(options);
    let mut whole = "b,d,a,c\n".to_owned();
    let mut candidates = "b,d\n".to_owned();
    for row in 0..3000 {
        let cells = format!("v{},v{}", row % 11, row % 400);
        whole += &format!("{cells},{cell_of_a},v3\n");
        candidates += &format!("{cells}\n");
    }
    sandbox.write("whole.csv", whole);
    sandbox.write("own.csv", candidates);

    let (expected, expected_warnings) = sandbox.ends(0, "predict m whole.csv");
    let words = format!("predict m own.csv --context A={cell_of_a} --context c=v3");
    let (scores, warnings) = sandbox.ends(0, &words);
    assert_eq!(scores.lines().count(), 3000);
    assert!(warnings.contains("'b' are unseen"), "{warnings}");
    assert_eq!(warnings, expected_warnings);
    largest_difference(&numbers(&scores), &numbers(&expected))
}

/// Summing the context once adds the terms in another order, which changes the last bit of some
/// scores. If none differs, the candidates were scored as whole rows.
#[test]
fn a_context_is_summed_once_and_scores_differ_only_by_rounding() {
    for options in ["", "--width 1 --cross a,d --cross a,c", "--kind logistic"] {
        let difference = difference_made_by_a_context(options, "v1");
        assert!(difference < 1e-6, "{options}: {difference}");
        assert!(difference > 0.0, "{options}: the context was not summed once");
    }
}

#[test]
fn relu_units_and_several_values_score_with_a_context_as_whole_rows_do() {
    assert!(difference_made_by_a_context("--unit relu", "v1") < 1e-6);
    assert!(difference_made_by_a_context("--multi a=+", "v1+v2") < 1e-6);
}

#[test]
fn a_context_must_have_just_the_columns_that_the_rows_lack() {
    let sandbox = trained("");
    sandbox.write("own.csv", "c,d\nv1,v1\n");
    for (status, context, message) in [
        (1, "a=v1", "no column is named 'b'"),
        (2, "a=v1 b=v1 e=v1", "the context's 'e': the model has no such column"),
        (1, "a=v1 b=v1 c=v1", "'c' is a column here and in the context"),
        (2, "a=v1 b=v1 A=v2", "the context's 'a': it is given twice"),
        (2, "a=v1 b=v1 c=v1 d=v1", "leaves no column"),
        (2, "a", "as in user=1234"),
    ] {
        let flags = context.replace(' ', " --context ");
        sandbox.says(status, &format!("predict m own.csv --context {flags}"), message);
    }
    sandbox.says(2, "predict m own.csv --context a=v1 --with-columns A", "out of --with-columns");
    sandbox.write("whole.csv", "v1,v1,v1,v1\n");
    let words = "predict m whole.csv --no-header --context a=v1";
    sandbox.says(1, words, "must have the 3 columns 'b', 'c', 'd'\n");
}

#[test]
fn a_context_is_spelled_as_the_training_file_was() {
    type Line = fn(u32) -> String;
    let priced: Line = |n| format!("{};{},5;s{}\n", u8::from(n % 9 > 5), n % 9, n % 4);
    let tagged: Line = |n| format!("{} |tags t{} t{} |site s{}\n", n % 2, n % 6, n % 5, n % 4);
    let fielded: Line = |n| format!("{} 0:{}:1 1:{}:1\n", n % 2, n % 6, n % 4);
    for (name, header, line, whole, own, context) in [
        ("csv", "label;price;site\n", priced, "price;site\n7,5;s1\n", "site\ns1\n", "price=7,5"),
        ("vw", "", tagged, "|tags t1 t3:0.5 |site s1\n", "|site s1\n", "tags=t1\tt3:0.5"),
        ("vw", "", tagged, "|site s1\n", "|site s1\n", "tags="),
        ("ffm", "", fielded, "0:3:1 1:2:1\n", "1:2:1\n", "0=3:1"),
    ] {
        let sandbox = Sandbox::new();
        let data = header.to_owned() + &(0..900).map(line).collect::<String>();
        for (stem, content) in [("data", &*data), ("whole", whole), ("own", own)] {
            sandbox.write(&format!("{stem}.{name}"), content);
        }
        sandbox.ok(&format!("train data.{name} -o m"));
        let whole = numbers(&sandbox.ok(&format!("predict m whole.{name}")));
        let mut command = sandbox.command(&format!("predict m own.{name} --context"));
        let (scores, _) = outcome(0, command.arg(context).output().unwrap());
        assert!(largest_difference(&whole, &numbers(&scores)) < 1e-6, "{context}");
    }
}

#[test]
fn a_bad_context_is_not_blamed_on_the_rows() {
    let sandbox = Sandbox::with("data.csv", "label,at,a\n1,2024-01-01,x\n0,2024-01-02,y\n");
    sandbox.ok("train data.csv --time at -o m");
    sandbox.write("own.csv", "a\nx\n");
    let words = "predict m own.csv --context at=junk --skip-bad-rows";
    sandbox.says(2, words, "the context's 'at': 'junk' is not");
}

#[test]
fn predict_keeps_one_line_for_each_row_and_passes_columns_through() {
    let sandbox = trained("");
    sandbox
        .write("new.csv", "d,c,b,a,note\nv1,v1,v1,v1,\"x, \"\"y\"\"\"\nshort\nv1,v1,v1,v1,=1+1\n");
    sandbox.says(
        1,
        "predict m new.csv -o out",
        "new.csv, line 3: the row has 1 cell where 5 are expected",
    );
    assert!(!sandbox.path("out").exists());
    let plain = sandbox.ok("predict m new.csv --skip-bad-rows");
    let score = plain.lines().next().unwrap();
    assert_eq!(plain, format!("{score}\n\n{score}\n"));
    sandbox.ok("predict m new.csv --skip-bad-rows --with-columns note -o out");
    assert_eq!(
        sandbox.read("out"),
        format!("note,prediction\n\"x, \"\"y\"\"\",{score}\n\n'=1+1,{score}\n").as_bytes()
    );
}

#[test]
fn a_changed_spelling_draws_a_warning_that_names_the_field() {
    let sandbox = trained("");
    assert_eq!(sandbox.ends(0, "predict m data.csv").1, "");
    sandbox.write("new.csv", "a,b,c,d\n".to_owned() + &"v1,V1,v1,v1\n".repeat(20));
    let (_, said) = sandbox.ends(0, "predict m new.csv");
    assert_eq!(said.lines().count(), 1, "{said}");
    assert!(said.contains("100% of the values of 'b' are unseen"), "{said}");
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let sandbox = trained("");
    let mut child = sandbox.command("predict m data.csv data.csv data.csv").spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    assert_eq!(outcome(0, child.wait_with_output().unwrap()).1, "");
}

#[test]
fn the_environment_chooses_the_back_end() {
    let sandbox = trained("");
    let with = |status, backend: &str, words: &str| {
        outcome(status, sandbox.command(words).env("PAIRNET_SIMD", backend).output().unwrap())
    };
    assert!(with(0, "wide", "info m --json").0.contains(r#""simd":"wide""#));
    assert!(with(2, "abacus", "info m").1.contains("'wide'"));
    let portable = numbers(&with(0, "wide", "predict m data.csv").0);
    let best = numbers(&sandbox.ok("predict m data.csv"));
    assert!(largest_difference(&portable, &best) < 1e-6);
}

#[test]
fn explain_ranks_planted_pairs_above_strong_fields() {
    let planted = [(1, 4), (6, 7), (9, 14)];
    let logit = |row: &[u32]| {
        let mut logit = 0.0;
        for (field, value) in row.iter().enumerate() {
            let strength = if field % 3 == 2 { 0.9 } else { 0.3 };
            logit += strength * sign((field, value));
        }
        for (a, b) in planted {
            logit += 0.5 * sign((a, row[a], 0)) * sign((b, row[b], 0));
        }
        logit
    };
    let sandbox = Sandbox::with("data.csv", generate(40_000, 2, &[12; 15], logit));
    sandbox.ok("train data.csv -o m");
    let ranking = sandbox.json("explain m data.csv");
    let pairs = ranking["pairs"].as_array().unwrap();
    let best: BTreeSet<_> = pairs[..3].iter().map(|pair| pair["fields"].to_string()).collect();
    assert_eq!(best, [r#"["b","e"]"#, r#"["g","h"]"#, r#"["j","o"]"#].map(String::from).into());
    assert_eq!(pairs.len(), 105);
    assert!(pairs.is_sorted_by(|a, b| number(&a["score"]) >= number(&b["score"])));

    let loss = |options: &str| {
        sandbox.measure(
            &format!("train data.csv --kind logistic --holdout 0.2 {options}"),
            "valid_log_loss",
        )
    };
    assert!(loss(ranking["cross_flags"].as_str().unwrap()) < loss("") - 0.015);
}

#[test]
fn an_id_that_is_learned_by_heart_does_not_rank() {
    let sandbox =
        Sandbox::with("data.csv", generate(5000, 5, &[u32::MAX, 4], |row| 0.3 * f64::from(row[1])));
    sandbox.ok("train data.csv -o m");
    assert_eq!(sandbox.json("explain m data.csv")["fields"][0]["fields"][0], "b");
}

#[test]
fn a_rows_contributions_and_the_rest_sum_to_its_logit() {
    for options in [
        "--negative-rate 0.5",
        "--unit relu",
        "--order 3",
        "--kind logistic --cross a,b",
        "--multi d=1",
    ] {
        let sandbox = trained(options);
        sandbox.write("new.csv", clicks(200, 3));
        let scores = numbers(&sandbox.ok("predict m new.csv"));
        let explained = sandbox.json("explain m new.csv --per-row --top 3");
        assert_eq!(explained["rows"].as_array().unwrap().len(), scores.len());
        for (row, score) in explained["rows"].as_array().unwrap().iter().zip(scores) {
            let values: Vec<_> =
                (0..3).map(|rank| number(&row["contributions"][rank]["value"])).collect();
            let logit = values.iter().sum::<f64>() + number(&row["rest"]);
            assert!((1.0 / (1.0 + (-logit).exp()) - score).abs() < 1e-6, "{options}");
            assert!(values.is_sorted_by(|a, b| a.abs() >= b.abs()));
        }
        let csv = sandbox.ok("explain m new.csv --per-row --top 1");
        assert!(csv.starts_with("prediction,logit,fields_1,contribution_1,rest,reason_1\n"));
        assert_eq!(csv.lines().count(), 201);
    }
}

#[test]
fn names_stay_text_in_the_heat_map_and_the_terminal() {
    let sandbox =
        Sandbox::with("data.csv", clicks(500, 4).replacen("a,b,c", "<script>&,\x1b[2J,$(c)", 1));
    for words in
        ["train data.csv -o m", "info m", "inspect data.csv", "explain m data.csv --svg map.svg"]
    {
        let shown = sandbox.ok(words);
        assert!(shown.contains("[2J"), "`{words}` does not show the name: {shown}");
        assert!(!shown.contains('\x1b'), "{words}");
    }
    assert!(sandbox.ok("explain m data.csv").contains("--cross '"));
    let svg = String::from_utf8(sandbox.read("map.svg")).unwrap();
    assert!(svg.contains("&lt;script&gt;&amp;"));
    assert!(!svg.contains("<script"));
    assert!(!svg.contains('\x1b'));
    assert_eq!(svg.matches("<title>").count(), 16);
}

#[test]
fn inspect_shows_each_cell_its_value_and_whether_it_is_known() {
    let sandbox = trained("--cross a,b");
    sandbox.write("new.csv", "a,b,c,d\n v1 ,7.0,NA,v2\n");
    let shown = sandbox.json("inspect new.csv --model m");
    let line = |value: &serde_json::Value| {
        ["field", "cell", "value", "known"]
            .map(|key| value[key].to_string().replace('"', ""))
            .join("|")
    };
    let lines: Vec<_> = shown["rows"][0]["values"].as_array().unwrap().iter().map(line).collect();
    assert_eq!(
        lines,
        [
            "a|v1|v1|true",
            "b|7.0|7|false",
            "c|NA|missing|false",
            "d|v2|v2|true",
            "a*b|v1 * 7.0|v1 * 7|false"
        ]
    );
    assert!(sandbox.ok("inspect new.csv --numeric b").contains("bin "));
}
