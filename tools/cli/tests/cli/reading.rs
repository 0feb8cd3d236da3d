//! Formats, labels, and rows that must mean the same in training and in predicting.

use crate::sandbox::{Sandbox, gzip, outcome, split};

const ROWS: &str = "label,site,user\n1,new york,7\n0,new,8\n1,york,\n0,new,12345678901234567890\n";

fn trained() -> Sandbox {
    let sandbox = Sandbox::with("rows.csv", ROWS);
    sandbox.ok("train rows.csv -o m");
    sandbox
}

fn predict(sandbox: &Sandbox, csv: &str) -> String {
    sandbox.write("new.csv", csv);
    sandbox.ok("predict m new.csv")
}

#[test]
fn every_command_reads_lines_from_files_gzip_and_standard_input() {
    for (format, kind, lines) in [
        ("vw", "pairs", "1 |a x |y z\n-1 |a y\n"),
        ("ffm", "pairs", "1 0:1:1 1:2:0.5\n0 0:3:1\n"),
        ("libsvm", "logistic", "+1 1:1 2:0.5\n-1 3:1\n"),
    ] {
        let plain = format!("rows.{format}");
        let packed = format!("rows.{format}.gz");
        let sandbox = Sandbox::with(&plain, lines);
        sandbox.write(&packed, gzip(lines));
        let piped = |words: &str| {
            let input = std::fs::File::open(sandbox.path(&packed)).unwrap();
            outcome(0, sandbox.command(words).stdin(input).output().unwrap()).0
        };
        sandbox.ok(&format!("train {plain} {packed} --kind {kind} --window 0 --force -o whole"));
        piped(&format!("train - --format {format} --kind {kind} --window 0 -o m"));
        piped("train - --resume m --window 0 -o m");
        assert_eq!(sandbox.read("m"), sandbox.read("whole"));
        assert_eq!(piped("predict m -"), sandbox.ok(&format!("predict m {plain}")));
        assert_eq!(sandbox.measure(&format!("eval m {packed}"), "accuracy"), 1.0);
        assert!(sandbox.ok(&format!("inspect {plain}")).contains("positive"));
    }
}

#[test]
fn tags_pass_through_and_unlabelled_lines_are_only_for_predicting() {
    let sandbox = Sandbox::with("rows.vw", "1 'first |a x\n0 second|a y\n");
    sandbox.write("new.vw", "'id1 |a x\n|a y\n");
    sandbox.ok("train rows.vw -o m");
    let plain = sandbox.ok("predict m rows.vw");
    let (first, second) = plain.split_once('\n').unwrap();
    let expected = format!("tag,prediction\nid1,{first}\n,{second}");
    assert_eq!(sandbox.ok("predict m new.vw --with-columns tag"), expected);
    sandbox.says(1, "train new.vw", "line 1, column 'label': the label is missing");
}

#[test]
fn a_measurement_written_as_a_weight_is_pointed_out() {
    let sandbox = Sandbox::with("rows.vw", "1 |n age:0.4 income:52000\n0 |n age:0.2\n");
    sandbox.says(0, "train rows.vw", "a value of 'n' has the weight 52000");
}

#[test]
fn a_folder_of_part_files_is_one_stream() {
    let sandbox = trained();
    let (first, second) = split(ROWS, 1);
    std::fs::create_dir(sandbox.path("out")).unwrap();
    for (name, content) in [
        ("part-00000.csv", ""),
        ("part-00001.csv", &first),
        ("part-00002.csv", &second),
        ("_SUCCESS", ""),
        (".part-00001.csv.crc", "crc\0"),
    ] {
        sandbox.write(&format!("out/{name}"), content);
    }
    sandbox.write("whole.csv", ROWS);
    sandbox.ok("train whole.csv --window 0 -o whole");
    sandbox.ok("train out --window 0 -o parts");
    assert_eq!(sandbox.read("parts"), sandbox.read("whole"));
}

#[test]
fn the_usual_labels_mean_the_same_and_junk_is_none() {
    let sandbox = Sandbox::new();
    let expected = trained().ok("predict m rows.csv");
    let relabel = |positive: &str, negative: &str| {
        let rows = ROWS.replace("\n1,", &format!("\n{positive},"));
        sandbox.write("rows.csv", rows.replace("\n0,", &format!("\n{negative},")));
    };
    for (positive, negative) in [("+1", "-1"), ("1.0", "0.0"), ("TRUE", "False"), ("Yes", "NO")] {
        relabel(positive, negative);
        sandbox.ok("train rows.csv -o m");
        assert_eq!(sandbox.ok("predict m rows.csv"), expected);
    }
    for junk in ["z", "NaN", "1-2", "2", "1.5", ""] {
        relabel("1", junk);
        sandbox.says(1, "train rows.csv", "rows.csv, line 3, column 'label': the label");
    }
}

#[test]
fn the_label_is_never_guessed() {
    Sandbox::with("rows.csv", "a,b\n1,0\n").says(1, "train rows.csv", "the columns are 'a', 'b'");
    Sandbox::with("rows.csv", "y,click\n1,0\n").says(1, "train rows.csv", "could be the label");
}

#[test]
fn columns_bind_by_name_or_without_a_header_as_in_training() {
    let sandbox = trained();
    let expected = predict(&sandbox, "site,user\nnew,7\n");
    assert_eq!(predict(&sandbox, " USER ;extra;Site\r\n7;x;new\r\n"), expected);
    for headerless in ["new,7\n", "0,new,7\n"] {
        sandbox.write("new.csv", headerless);
        assert_eq!(sandbox.ok("predict m new.csv --no-header"), expected);
        sandbox.says(1, "predict m new.csv", "see --no-header");
    }
    sandbox.write("new.csv", "site,label\nnew,1\n");
    sandbox.says(1, "predict m new.csv", "no column is named 'user'");
    sandbox.write("new.csv", "site,user,user\nnew,7,8\n");
    sandbox.says(1, "predict m new.csv", "2 columns are named 'user'");
}

#[test]
fn spellings_of_one_value_agree_and_other_values_stay_apart() {
    let sandbox = trained();
    let of = |cells: &str| predict(&sandbox, &format!("site,user\n{cells}\n"));
    assert_eq!(of("new,7.0"), of("new,7"));
    for missing in ["NA", "N/A", "NaN", "null", "None", "\\N"] {
        assert_eq!(of(&format!("new,{missing}")), of("new,"));
    }
    let unseen = of("new,unseen");
    for (known, other) in
        [("7", "007"), ("", "na"), ("12345678901234567890", "12345678901234567891")]
    {
        assert_ne!(of(&format!("new,{known}")), unseen);
        assert_eq!(of(&format!("new,{other}")), unseen);
    }
    assert_eq!(of("york new,7"), of("unseen,7"));
    assert_ne!(of("new york,7"), of("unseen,7"));
}

#[test]
fn the_model_remembers_how_its_columns_are_read() {
    let sandbox = Sandbox::with("rows.txt", "1~a+b~31.01.2024 08:00~?\n0~b~01.02.2024 20:00~x\n");
    let mut train = sandbox.command("train rows.txt -o m --delimiter ~ --multi tags=+ --missing ?");
    train.args(["--columns", "y,tags,at,note", "--time", "at=%d.%m.%Y %H:%M"]);
    outcome(0, train.output().unwrap());
    let clean = "note,tags,at\n,b+a,2024-01-31T08:00:00Z\nx,b,2024-02-01 20:00\n";
    assert_eq!(predict(&sandbox, clean), sandbox.ok("predict m rows.txt"));
}

#[test]
fn headerless_rows_may_leave_out_an_unnamed_index_unless_that_is_ambiguous() {
    let sandbox = Sandbox::with("rows.csv", ",site,user,label\n0,a,7,1\n1,b,8,0\n");
    sandbox.ok("train rows.csv -o m");
    let expected = predict(&sandbox, "site,user\na,7\n");
    for row in ["0,a,7,1\n", "a,7\n"] {
        sandbox.write("new.csv", row);
        assert_eq!(sandbox.ok("predict m new.csv --no-header"), expected);
    }
    sandbox.write("new.csv", "a,7,1\n");
    sandbox.says(1, "predict m new.csv --no-header", "either the label or the unnamed index");
    assert_eq!(sandbox.ok("predict m new.csv --columns site,user,label"), expected);
}

#[test]
fn a_header_is_not_scored_by_a_model_that_had_none() {
    let sandbox = Sandbox::with("rows.csv", "a,ham\nb,spam\n");
    sandbox.ok("train rows.csv --no-header --label 2 --positive spam -o m");
    assert_eq!(predict(&sandbox, "a,HAM\n"), predict(&sandbox, "a,NA\n"));
    sandbox.write("new.csv", "site,verdict\na,ham\n");
    sandbox.says(1, "predict m new.csv", "'verdict' for its label, as a header would");
    assert_eq!(sandbox.ok("predict m new.csv --no-header").lines().count(), 2);
}

#[test]
fn labels_as_numpy_writes_them_are_zero_and_one() {
    let sandbox = trained();
    let long = |digit| format!("\n{digit}.000000000000000000e+00,");
    sandbox.write("long.csv", ROWS.replace("\n0,", &long(0)).replace("\n1,", &long(1)));
    sandbox.ok("train long.csv -o long");
    assert_eq!(sandbox.ok("predict long rows.csv"), sandbox.ok("predict m rows.csv"));
}

#[test]
fn names_with_commas_can_be_crossed_and_paired() {
    let sandbox = Sandbox::with("rows.csv", "label,site,\"age,years\"\n1,a,30\n0,b,40\n");
    let report = sandbox.json("train rows.csv --cross site,age,years:bin --pair age,years,site");
    assert_eq!(report["fields"][2]["name"], "site*age,years:bin");
}

#[test]
fn a_model_in_a_folder_of_parts_is_no_part() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("parts")).unwrap();
    sandbox.write("parts/part-0.csv", ROWS);
    for _ in 0..2 {
        assert_eq!(sandbox.json("train parts -o parts/m.pnet")["rows"], 4);
    }
}

#[test]
fn a_time_of_day_is_told_that_it_lacks_a_date() {
    let sandbox = Sandbox::with("rows.csv", "label,at\n1,22:13\n");
    sandbox.says(1, "train rows.csv --time at=%H:%M", "names no valid year, month and day");
}

#[test]
fn a_column_that_starts_late_is_binned_and_weights_that_mislead_are_pointed_out() {
    let line = |row: u32| {
        let price = if row < 20_000 { String::new() } else { format!("{row}.5") };
        let (label, weight) = if row % 700 == 350 { (1, 700) } else { (0, 1) };
        format!("{label},{weight},s{},{price}\n", row % 97)
    };
    let rows: String = (0..21_000).map(line).collect();
    let sandbox = Sandbox::with("rows.csv", format!("label,w,site,price\n{rows}"));
    let (fields, said) = sandbox.ends(0, "train rows.csv --weight w");
    assert!(said.contains("note:"), "{said}");
    let is_binned = |line: &str| line.starts_with("price") && line.contains("bins");
    assert!(fields.lines().any(is_binned), "{fields}");
    assert!(said.contains("heavy rows"), "{said}");
    let (_, said) = sandbox.ends(0, "train rows.csv --ignore w --numeric price");
    assert!(!said.contains("note:"), "{said}");
}
