//! Delimited text, as people and their programs write it.

use std::io::{self, Read};

use pairnet::read::{self, Bytes, Expected, MAX_COLUMNS, MAX_LINE, ReadOptions};
use pairnet::{Cell, Data, Training};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::reading::{assert_fails, described, predictions, rows_of, tables};

fn rows(content: impl AsRef<[u8]>) -> Vec<String> {
    rows_of(content, &ReadOptions::default())
}

#[test]
fn every_programs_file_gives_the_clean_rows() {
    let clean = ["label=1 site=a b price=1.5", "label=0 site=c price=20"];
    let utf16 = "\u{feff}label\tsite\tprice\r\n1\ta b\t1.5\r\n0\tc\t20\r\n".encode_utf16();
    assert_eq!(rows(utf16.flat_map(u16::to_le_bytes).collect::<Vec<_>>()), clean);
    for file in [
        "label,site,price\n1,a b,1.5\n0,c,20",
        "label|site|price\r1|a b|1.50\r0|c|20.0\r",
        "\u{feff}label,site,price\r\n1,a b,1.5\r\n,,\r\n0,c,20\r\n,,\r\n",
        "sep=;\r\nlabel;site;price\r\n1;a b;1,5\r\n0;c;20,00\r\n",
        "Sales, by site,,\n\n label , site , price\n\n1, \"a b\" , 1.5\n  \n0, c, 20\n",
        "label,site,price\n1,a b,1.5\n\u{feff}label,site,price\n0,c,20\n",
        "\"label\" \"site\" \"price\"\n1 \"a b\" 1.5\n0 \"c\" 20\n",
    ] {
        assert_eq!(rows(file), clean, "{file}");
    }
}

#[test]
fn a_data_frames_row_names_are_no_field() {
    let clean = Data::bytes("label,site,price\n1,a b,1.5\n0,c,\n");
    let expected = predictions(&Training::default(), &clean, &clean);
    for file in [
        ",label,site,price\n0,1,a b,1.5\n1,0,c,\n",
        "Unnamed: 0,label,site,price\n0,True,a b,1.5\n1,False,c,\n",
        "\"\",\"label\",\"site\",\"price\"\n\"1\",TRUE,\"a b\",1.5\n\"2\",FALSE,\"c\",NA\n",
        "\"\";\"label\";\"site\";\"price\"\n\"1\";1;\"a b\";1,5\n\"2\";0;\"c\";NA\n",
        "\"label\" \"site\" \"price\"\n\"1\" 1 \"a b\" 1.5\n\"2\" 0 \"c\" NA\n",
        "\"label\"\t\"site\"\t\"price\"\n\"1\"\t1\t\"a b\"\t1.5\n\"2\"\t0\t\"c\"\tNA\n",
    ] {
        let data = Data::bytes(file);
        assert_eq!(predictions(&Training::default(), &data, &clean), expected, "{file}");
        assert_eq!(predictions(&Training::default(), &clean, &data), expected, "{file}");
    }
}

#[test]
fn quotes_are_read_whether_doubled_escaped_or_stray() {
    for (written, cell) in [
        (r#""a, ""b""""#, r#"a, "b""#),
        ("\"a\r\nb\"", "a\r\nb"),
        (r#"5" disk"#, r#"5" disk"#),
        (r#""say \"hi\", then go""#, r#"say "hi", then go"#),
        (r#""5\"""#, r#"5""#),
        (r#""5\", used""#, r#"5", used"#),
        (r#""C:\dir\""#, r"C:\dir\"),
        (r#""{""a"": ""\""hi\"", x""}""#, r#"{"a": "\"hi\", x"}"#),
    ] {
        for padding in [1, 55, 58].map(|len| "p".repeat(len)) {
            let row = format!("{padding},{written},\"1\"\n");
            let expected = format!("a={padding} b={cell} label=1");
            assert_eq!(rows(format!("a,b,label\n{row}{row}")), [&*expected; 2]);
        }
    }
}

#[test]
fn a_bad_row_is_named_by_its_line_whatever_the_line_endings() {
    let rows = rows("Title\r\nlabel,a\r\n1,\"x\ny\"\r\r\n0\n1,x,y\n");
    assert!(rows[1].starts_with("input, line 6: the row has 1 cell where 2"), "{rows:?}");
    assert!(rows[2].starts_with("input, line 7: the row has 3 cells where 2"), "{rows:?}");
}

#[test]
fn line_breaks_in_a_rewritten_cell_still_count() {
    for file in ["a,label\rx,0\r\"\n\"\"y\",1\r0\r", "a;label\nx;0\n\"1,5\n\";1\n0\n"] {
        assert!(rows(file)[2].starts_with("input, line 5: "), "{:?}", rows(file));
    }
}

#[test]
fn an_open_quote_never_swallows_rows_in_silence() {
    let options = ReadOptions { skip_bad_rows: true, ..ReadOptions::default() };
    let data = Data::bytes("label,a\n1,x\n0,\"y\n1,z\n").with(options);
    assert_fails(Training::default().run(&data), "line 3: a quote opens here and is never closed");
    assert!(rows("label,a\n0,\"y\n1,\"z\"\n")[0].contains("line 2: a quote opens here"));
}

#[test]
fn a_row_of_empty_cells_is_scored_unless_it_lacks_its_label() {
    let (learner, _) = Training::default().run(&Data::bytes("label,a,b\n1,,\n0,x,y\n")).unwrap();
    let predict = |file: &str| learner.predictor().predict(&Data::bytes(file)).unwrap();
    assert_eq!(predict("a,b\nx,y\n,\n\nx,y\n,\n,"), predict("a,b\nx,y\nNA,NA\nx,y\nNA,NA\nNA,NA"));
    assert_eq!(predict("a,b,label\nx,y,0\n,,\nx,y,1\n").len(), 2);
    let options = ReadOptions::default();
    let expected = learner.schema().expected();
    let dripped = tables("a,b\r\n,\r\n,\r\nx,\r\n,\r\n", 1, &options, &expected).unwrap();
    assert_eq!(described(&dripped), ["a= b=", "a= b=", "a=x b=", "a= b="]);
}

#[test]
fn a_first_row_of_data_does_not_pass_for_a_header() {
    let mut training = Training::default();
    training.schema.label = Some("1".to_owned());
    assert_fails(training.run(&Data::bytes("1,a,b\n0,c,d\n")), "add --no-header --label 1");
    assert_eq!(training.run(&Data::bytes("0,1,2\n0,1,2.0\n1,0,1\n")).unwrap().1.rows, 2);

    training.schema.label = None;
    training.schema.positive = Some("click".to_owned());
    let rows = "a,x,click\nb,x,view\na,z,click\n";
    assert_fails(training.run(&Data::bytes(rows)), "add --no-header --label 3");
    assert!(training.run(&Data::bytes(format!("site,app,click\n{rows}"))).is_ok());
}

#[test]
fn a_title_that_is_the_models_only_column_stops_predicting() {
    let data = Data::bytes("Site\nlabel,site\n1,a\n0,b\n");
    let (learner, _) = Training::default().run(&data).unwrap();
    assert_fails(learner.predictor().predict(&data), "line 2: the row has 2 cells where 1");
}

#[test]
fn of_two_possible_headers_the_first_to_end_is_taken() {
    assert_eq!(rows("a;\"b,label\nc\";label;d,1\n"), ["a;\"b=c\";label;d label=1"]);
}

#[test]
fn the_delimiter_of_headerless_rows_does_not_depend_on_how_they_arrive() {
    let options = ReadOptions { no_header: true, ..ReadOptions::default() };
    assert_eq!(rows_of("1;a,b,c\n0;d\n1;e\n", &options), ["1=1 2=a,b,c", "1=0 2=d", "1=1 2=e"]);
    assert_eq!(rows_of("1;\"a\nb\"\n0;c\n", &options), ["1=1 2=a\nb", "1=0 2=c"]);
    assert_eq!(rows_of("\"a\" \"1\n\"b\" c\n", &options).len(), 2);
}

#[test]
fn an_empty_row_above_headerless_rows_does_not_decide_their_delimiter() {
    let options = ReadOptions { no_header: true, ..ReadOptions::default() };
    assert_eq!(rows_of(",,\n1,a,b\n0,c,d\n", &options), ["1=1 2=a 3=b", "1=0 2=c 3=d"]);
}

#[test]
fn a_header_is_confirmed_unless_its_names_are_cells() {
    let confirm = |file: &str| {
        let expected = Expected { names: vec!["click".to_owned()], ..Expected::default() };
        let tables = tables(file, 1, &ReadOptions::default(), &expected)?;
        read::confirm_header(&tables, 100, 2, |cell| cell == "1")
    };
    assert!(confirm("site,app,click\na,x,click\n").is_ok());
    assert_fails(confirm("a,x,click\nb,x,view\na,z,click\n"), "add --no-header --label 3");
    assert_fails(confirm("click,x,1\nview,z,0\n"), "add --no-header --label 3");
}

#[test]
fn numbers_with_separators_stop_the_run_until_their_mark_is_named() {
    let file = |delimiter: char, spell: fn(u32) -> String| {
        let row = |n: u32| format!("{}{delimiter}{}\n", u8::from(n % 7 < n / 30), spell(n));
        Data::bytes(format!("label{delimiter}price\n") + &(1..200).map(row).collect::<String>())
    };
    let training = Training::default();
    let clean = file(',', |n| format!("{n}250.5"));
    let expected = predictions(&training, &clean, &clean);
    for (data, mark) in [
        (file('\t', |n| format!("{n}250,5")), b','),
        (file('\t', |n| format!("{n}.250,5")), b','),
        (file(',', |n| format!("\"{n},250.50\"")), b'.'),
    ] {
        assert_fails(training.run(&data), "the column 'price' has numbers like '1");
        let named = data.clone().with(ReadOptions { decimal: Some(mark), ..Default::default() });
        assert_eq!(predictions(&training, &named, &data), expected);
        assert_eq!(predictions(&training, &named, &clean), expected);
    }
    assert_eq!(predictions(&training, &file(';', |n| format!("{n}.250,5")), &clean), expected);
}

#[test]
fn input_past_a_limit_is_refused_without_being_read_to_its_end() {
    let read = |start: &'static str, filler: u8| {
        let bytes = Bytes::new("input", start.as_bytes().chain(io::repeat(filler)))?;
        let expected = Training::default().schema.expected();
        read::pieces(bytes, &ReadOptions::default(), &expected)?.try_for_each(|it| it.map(drop))
    };
    assert_fails(read("", b'a'), "line 1: the row is longer than 16.0 MB");
    assert_fails(read("label,a\n1,\"\n", b'a'), "line 2: the row is longer than 16.0 MB");
    assert_fails(read("PK\x03\x04", 0), "a zip archive in a pipe can have at most 64.0 MB");
    assert_fails(read("MZ", 0), "this is not a text file");
    let wide = Data::bytes(format!("label{}\n", ",a".repeat(MAX_COLUMNS)));
    assert_fails(Training::default().run(&wide), "more than 100000 columns");
}

#[test]
fn a_cell_can_be_as_long_as_a_row() {
    let file = format!("label,a\n1,{}\n0,b\n", "a".repeat(MAX_LINE - 2));
    assert_eq!(Training::default().run(&Data::bytes(file)).unwrap().1.rows, 2);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn cells_are_split_as_the_csv_crate_splits_them(
        cells in prop::collection::vec(["x[ab,\"\n\r \té]{0,40}", "[ab\"]{0,3}", "[a,\"]{0,5}"], 1..20),
        quoting in 0..3usize,
        step in 1..200usize,
    ) {
        // With no quoting, most rows are malformed or hold stray quotes.
        let styles = [csv::QuoteStyle::Necessary, csv::QuoteStyle::Always, csv::QuoteStyle::Never];
        let mut writer = csv::WriterBuilder::new().quote_style(styles[quoting]).from_writer(vec![]);
        for row in &cells {
            let tame = |cell: &String| format!("x{}", cell.replace([',', '\n', '\r'], ""));
            let row = if quoting == 2 { row.each_ref().map(tame) } else { row.clone() };
            writer.write_record(row).unwrap();
        }
        let file = [&b"a,b,c\n"[..], &writer.into_inner().unwrap()].concat();
        let expected: Vec<Vec<Vec<u8>>> = csv::Reader::from_reader(&file[..])
            .byte_records()
            .map(|row| row.unwrap().iter().map(|cell| cell.trim_ascii().to_vec()).collect())
            .collect();

        let names = Expected { names: vec!["a".to_owned()], ..Expected::default() };
        let options = ReadOptions { delimiter: Some(b','), ..ReadOptions::default() };
        let tables = tables(&file, step, &options, &names).unwrap();
        let mut found = Vec::new();
        for table in &tables {
            prop_assert!(table.faults().is_empty(), "{:?}", described(&tables));
            let text = |row, column| match table.column(column).unwrap().cell(row) {
                Cell::Text(text) => text.trim_ascii().to_vec(),
                other => panic!("{other:?}"),
            };
            found.extend((0..table.rows()).map(|row| [0, 1, 2].map(|at| text(row, at)).to_vec()));
        }
        prop_assert_eq!(found, expected);
    }
}
