//! What `predict` writes, and what `eval` measures.

use std::fmt::Write;
use std::io::Read;

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, number};

/// A model `m` of `rows.csv`, whose rows fill several of the pieces that are scored in parallel.
fn trained() -> Sandbox {
    let mut random = fastrand::Rng::with_seed(1);
    let mut rows = "id,user,item,label\n".to_owned();
    for id in 0..60_000 {
        let item = random.u32(..50);
        let label = u8::from(random.u32(..2000) < item);
        writeln!(rows, "r{id},u{},i{item},{label}", random.u32(..3000)).unwrap();
    }
    let sandbox = Sandbox::with("rows.csv", rows);
    sandbox.ok("train rows.csv --use user,item -o m");
    sandbox
}

#[test]
fn the_name_of_the_output_chooses_its_format() {
    let sandbox = trained();
    let predict = "predict m rows.csv --with-columns id,user,item";
    let expected = sandbox.ok(predict);
    for name in ["o.csv.gz", "o.csv.zst", "o.tsv", "o.jsonl", "o.ndjson.gz", "o.parquet"] {
        sandbox.ok(&format!("{predict} -o {name}"));
        let again = sandbox.ok(&format!("predict m {name} --with-columns id,user,item"));
        assert!(again == expected, "{name}");
    }
    let mut unpacked = String::new();
    let packed = sandbox.read("o.csv.gz");
    flate2::read::MultiGzDecoder::new(&packed[..]).read_to_string(&mut unpacked).unwrap();
    assert!(unpacked == expected);
    assert!(sandbox.read("o.csv.zst").starts_with(b"\x28\xb5\x2f\xfd"));
    assert!(sandbox.read("o.parquet").starts_with(b"PAR1"));
    assert!(sandbox.read("o.tsv").starts_with(b"id\tuser\titem\tprediction\nr0\t"));
    assert!(sandbox.read("o.jsonl").starts_with(br#"{"id":"r0","user":"u"#));
    sandbox.says(2, &format!("{predict} -o o.csv.xz"), "cannot be written");
}

#[test]
fn only_what_a_spreadsheet_could_run_is_changed_and_that_is_said() {
    let sandbox = Sandbox::with("rows.csv", "id,a,label\n-Xy3_k,x,1\n@bob,y,0\n@SUM(A1),y,0\n");
    sandbox.ok("train rows.csv --use a -o m");
    let (out, said) = sandbox.ends(0, "predict m rows.csv --with-columns id");
    let ids: Vec<_> = out.lines().map(|line| line.split(',').next().unwrap()).collect();
    assert_eq!(ids, ["id", "-Xy3_k", "@bob", "'@SUM(A1)"]);
    assert!(said.contains("1 cell that a spreadsheet could run"), "{said}");
    assert_eq!(sandbox.ends(0, "predict m rows.csv --with-columns id -o o.jsonl").1, "");
    assert!(String::from_utf8(sandbox.read("o.jsonl")).unwrap().contains(r#""id":"@SUM(A1)""#));
}

#[test]
fn top_keeps_the_best_rows_of_all_or_of_each_group() {
    let sandbox = trained();
    let predict = "predict m rows.csv --with-columns id,user,item";
    let all = sandbox.ok(predict);
    let cell = |line: &str, at| line.split(',').nth(at).unwrap().to_owned();
    let mut sorted: Vec<_> = all.lines().skip(1).collect();
    let mut groups = std::collections::HashMap::new();
    for line in &sorted {
        let next = groups.len();
        groups.entry(cell(line, 1)).or_insert(next);
    }
    sorted.sort_by_cached_key(|line| !cell(line, 3).parse::<f32>().unwrap().to_bits());
    let best = sandbox.ok(&format!("{predict} --top 20"));
    assert_eq!(Vec::from_iter(best.lines().skip(1)), sorted[..20]);

    sorted.sort_by_cached_key(|line| groups[&cell(line, 1)]);
    let by_user = sorted.chunk_by(|a, b| cell(a, 1) == cell(b, 1));
    let expected: Vec<_> = by_user.flat_map(|lines| lines.iter().take(2).copied()).collect();
    let best = sandbox.ok(&format!("{predict} --top 2 --by user"));
    assert!(Vec::from_iter(best.lines().skip(1)) == expected);
    sandbox.ok(&format!("{predict} --top 2 --by user -o best.parquet"));
    assert!(sandbox.ok("predict m best.parquet --with-columns id,user,item") == best);
    assert!(
        sandbox.ok("predict m rows.csv --top 1").starts_with("id,user,item,label,prediction\n")
    );
}

#[test]
fn eval_suits_rare_positives_and_ranking() {
    let sandbox = trained();
    let text = sandbox.ok("eval m rows.csv");
    let at = |word: &str| text.find(word).unwrap_or_else(|| panic!("no {word} in {text}"));
    assert!(at("average precision") < at("calibration") && at("calibration") < at("accuracy"));
    assert!(at("always answering negative") < at("threshold"));

    let measured = sandbox.json("eval m rows.csv --by user");
    let predictions = sandbox.ok("predict m rows.csv");
    for line in measured["thresholds"].as_array().unwrap() {
        let threshold = number(&line["threshold"]) as f32;
        let flagged = predictions.lines().filter(|it| it.parse::<f32>().unwrap() >= threshold);
        assert_eq!(line["rows"], json!(flagged.count()));
    }
    let rows = |bin: &Value| number(&bin["rows"]);
    let bins = measured["calibration_bins"].as_array().unwrap();
    assert_eq!(bins.iter().map(rows).sum::<f64>(), 60_000.0);
    assert_eq!(measured["by_summary"]["groups"], 3000);
    assert!(number(&measured["by_summary"]["auc"]) > 0.6);
}
