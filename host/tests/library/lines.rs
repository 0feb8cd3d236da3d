//! Vowpal Wabbit, libffm and libsvm.

use pairnet::read::{Format, ReadOptions};
use pairnet::{Data, Kind, Training};

use crate::reading::{assert_fails, described, predictions, rows_of, tables};
use crate::support;

fn options(format: Format) -> ReadOptions {
    ReadOptions { format: Some(format), ..ReadOptions::default() }
}

fn data(format: Format, text: &str) -> Data {
    Data::bytes(text).with(options(format))
}

#[track_caller]
fn assert_reads(format: Format, cases: &[(&str, &str)]) {
    for (line, expected) in cases {
        assert_eq!(rows_of(format!("\n{line}\r\n \n{line}"), &options(format)), [*expected; 2]);
    }
}

#[test]
fn vowpal_wabbit_lines_mean_what_they_do_there() {
    assert_reads(
        Format::Vw,
        &[
            ("-1 |a x |b y z:0.5", "label=-1 a=x b=y b=z*0.5"),
            ("1 2.5 'id7 |a:2 x y:3", "label=1 tag=id7 a=x*2 a=y*6 x2.5"),
            ("1 0.5 0 id7|a x|A  y |a z", "label=1 tag=id7 a=x a=z A=y x0.5"),
            ("id7|a x", "tag=id7 a=x"),
            ("1|a x", "label=1 tag=1 a=x"),
            (" |a x |b", "a=x"),
            ("1 | x colour:red :0.5 :2", "label=1 |=x |=colour:red |=0*0.5 |=1*2"),
            ("1\t|tag x |label y", "label=1 |tag=x |label=y"),
            ("1 |\0a x |b y |a z", "label=1 a=x a=z b=y"),
            ("1", "label=1"),
            ("0\t1 2 |a x", "label=1 a=x x2"),
            ("1 |a x:- y: 2 z:", "label=1 a=x*0 a=y*2 a=z"),
        ],
    );
}

#[test]
fn libffm_and_libsvm_lines_mean_what_they_do_there() {
    assert_reads(
        Format::Ffm,
        &[
            ("1 0:3:1 02:7:0.5 2:8:1e-1 ", "label=1 0=3 2=7*0.5 2=8*0.1"),
            ("1,0:3:1, 1:4:1", "label=1 0=3 1=4"),
            ("# note\n0:3:1\t1:4:1.0", "0=3 1=4"),
        ],
    );
    assert_reads(
        Format::Libsvm,
        &[
            ("+1 qid:3 0:1 07:-2.5 # note 9:9", "label=+1 qid=3 features=0 features=7*-2.5"),
            (" 3:1", "features=3"),
            ("-1:2.5 3:1", "label=-1 features=3 x2.5"),
            ("1,3:1,4:2,", "label=1 features=3 features=4*2"),
            ("2", "label=2"),
        ],
    );
}

#[test]
fn junk_is_a_bad_row_and_never_a_zero() {
    for (format, line, cause) in [
        (Format::Vw, "1 |a x:1-2", "'1-2' follows a colon"),
        (Format::Vw, "1 |a x:NaN", "'NaN' follows a colon"),
        (Format::Vw, "1 |a:z x", "'z' follows a colon"),
        (Format::Vw, "1 id7 |a x", "a tag starts with '"),
        (Format::Vw, "1 1 0.3 |a x", "a base prediction cannot be used"),
        (Format::Vw, "1,a,b", "the line has no |"),
        (Format::Ffm, "1 0:3:1 1:4", "'1:4' is not of the form field:feature:weight"),
        (Format::Ffm, "1 a:3:1", "'a' stands before a colon"),
        (Format::Ffm, "1 0:3:1:2", "'1:2' follows a colon"),
        (Format::Libsvm, "1 0:3:1", "'0:3:1' is not of the form index:number"),
        (Format::Libsvm, "1 3:1 4", "'4' is not of the form"),
        (Format::Libsvm, "1,a,b", "'1,a,b' is not of the form"),
    ] {
        let rows = rows_of(format!("0\n{line}\n1"), &options(format));
        assert!(rows[1].starts_with("input, line 2: ") && rows[1].contains(cause), "{rows:?}");
        assert_eq!(rows[2..], ["label=1"]);
    }
}

/// Lines that are `shape` with each `?` replaced, mostly by a plain word.
fn lines_like(shapes: &[&str], rng: &mut fastrand::Rng) -> String {
    const ODD: [&str; 12] = ["", " ", "07", "x", "#", "'t", "1,2", "3:1", "|", "\t", "a:b", "\r"];
    let mut text = String::new();
    let mut shape = shapes[0];
    for _ in 0..40 {
        if rng.u8(..8) == 0 {
            shape = shapes[rng.usize(..shapes.len())];
        }
        for part in shape.chars() {
            match part {
                '?' if rng.u8(..12) == 0 => text += ODD[rng.usize(..ODD.len())],
                '?' => text += &rng.u32(1..300).to_string(),
                _ => text.push(part),
            }
        }
        text.push('\n');
    }
    text
}

#[test]
fn a_line_means_the_same_after_lines_that_look_like_it() {
    let vw = [
        "? |a ? |b ?",
        "? ? '?|a:2 ? ?:0.5 |a_name_of_more_than_16_bytes ? ",
        "|a ? :1 ?",
        "? |? ?:?",
    ];
    let ffm = ["? 0:?:1 1:?:1", "0:?:0.5 0:?:1 # ?", "? ?:?:1\t7:?:1 "];
    let libsvm = ["? ?:1 ?:1", "? qid:? ?:2", "?:1 ?:? # ?"];
    let mut rng = fastrand::Rng::with_seed(1);
    for (format, shapes) in [(Format::Vw, &vw[..]), (Format::Ffm, &ffm), (Format::Libsvm, &libsvm)]
    {
        for first in (0..shapes.len()).cycle().take(60) {
            let text = lines_like(&[&shapes[first..], &shapes[..first]].concat(), &mut rng);
            // A byte at a time, each line is a chunk of its own.
            let [together, alone] = [usize::MAX, 1].map(|step| {
                let tables = tables(&text, step, &options(format), &Default::default()).unwrap();
                let sorted = |row: String| {
                    let mut parts: Vec<_> = row.split(' ').map(String::from).collect();
                    parts.sort();
                    parts
                };
                Vec::from_iter(described(&tables).into_iter().map(sorted))
            });
            assert_eq!(together, alone, "{text}");
        }
    }
}

#[test]
fn a_row_of_no_importance_is_neither_learned_nor_bad() {
    let (_, report) =
        Training::default().run(&data(Format::Vw, "1 |a x\n1 0 |a y\n0 |a z")).unwrap();
    assert_eq!((report.rows, report.skipped.rows), (2, 0));
}

#[test]
fn the_same_rows_give_the_same_predictions_as_in_csv() {
    let rows = support::rows(6000, 100);
    let lines = |spell: fn(usize, &str) -> String| -> String {
        let line = |(cells, label): &([String; 5], bool)| {
            let fields: String =
                cells.iter().enumerate().map(|(at, cell)| spell(at, cell)).collect();
            format!("{}{fields}\n", if *label { 1 } else { -1 })
        };
        rows.iter().map(line).collect()
    };
    let vw = data(Format::Vw, &lines(|at, cell| format!(" |{} {cell}", &"abcde"[at..=at])));
    let ffm = data(Format::Ffm, &lines(|at, cell| format!(" {at}:{cell}:1")));
    let training = Training::default();
    let csv = support::data(&rows).with(options(Format::Csv));
    let expected = predictions(&training, &csv, &csv);
    for (trained_on, data) in [(&vw, &vw), (&vw, &csv), (&csv, &vw), (&ffm, &ffm)] {
        assert!(predictions(&training, trained_on, data) == expected);
    }
}

#[test]
fn importance_is_an_example_weight_and_a_namespace_a_list() {
    let vw = data(Format::Vw, "1 3 |a x y:0.5 |b p\n0 |a y |b q\n1 0.25 |b q |a x\n");
    let csv = Data::bytes("label,w,a,b\n1,3,x+y:0.5,p\n0,1,y,q\n1,0.25,x,q\n");
    let mut training = Training::default();
    training.schema.weight = Some("w".to_owned());
    training.schema.multi = vec![("a".to_owned(), "+".to_owned())];
    training.schema.value_weights = vec![("a".to_owned(), ":".to_owned())];
    assert_eq!(predictions(&Training::default(), &vw, &vw), predictions(&training, &csv, &csv));
}

#[test]
fn an_absent_field_adds_nothing_and_an_unknown_one_draws_a_warning() {
    let trained_on = data(Format::Vw, "1 |a x |A y\n0 |a NA |A x\n");
    let (learner, _) = Training::default().run(&trained_on).unwrap();
    let predict = |text| learner.predictor().predict_summarized(&data(Format::Vw, text)).unwrap();
    assert_eq!(predict("|a x").0, predict("|a x |A unseen").0);
    assert_ne!(predict("|A x").0, predict("|a NA |A x").0);
    let (probabilities, summary) = predict("|a x |new z");
    assert_eq!(probabilities, predict("|a x").0);
    assert_eq!(summary.warnings, ["the model has no field for 'new', which added nothing".into()]);
}

#[test]
fn a_field_first_seen_after_the_sample_is_never_dropped_in_silence() {
    let late = data(Format::Vw, "1 |a x\n0 |b y\n1 |a x |c z\n");
    let columns = |change: fn(&mut Training), data: &Data| {
        let mut training = Training::default();
        training.schema.sample_rows = Some(2);
        change(&mut training);
        training.run(data).map(|(learner, _)| learner.schema().columns().join(","))
    };
    assert_fails(columns(|_| {}, &late), "line 3: 'c' is no field of the model");
    assert_eq!(columns(|it| it.schema.sample_rows = None, &late).unwrap(), "a,b,c");
    assert_eq!(columns(|it| it.schema.ignore = vec!["c".into()], &late).unwrap(), "a,b");
    assert_eq!(columns(|it| it.schema.only = vec!["a".into()], &late).unwrap(), "a");
    let declared = ReadOptions { columns: vec!["c".into()], ..options(Format::Vw) };
    assert_eq!(columns(|_| {}, &late.clone().with(declared)).unwrap(), "c,a,b");

    let mut training = Training::default();
    let (mut learner, _) = training.run(&data(Format::Vw, "1 |a x\n0 |b y\n")).unwrap();
    assert_fails(training.resume(&mut learner, &late, &mut ()), "--ignore c");
    training.schema.ignore = vec!["c".into()];
    assert_eq!(training.resume(&mut learner, &late, &mut ()).unwrap().rows, 3);
}

#[test]
fn libffm_fields_are_in_the_order_of_their_numbers_across_files() {
    let inputs = ["1 10:1:1\n", "0 9:2:1 2:3:1\n"].map(|text| Data::bytes(text).inputs.remove(0));
    let (learner, _) =
        Training::default().run(&Data::new(inputs).with(options(Format::Ffm))).unwrap();
    assert_eq!(learner.schema().columns(), ["2", "9", "10"]);
}

#[test]
fn libsvm_is_for_the_models_that_need_no_fields() {
    let libsvm = data(Format::Libsvm, &"+1 1:1 3:0.5\n-1 2:1 3:0.5\n".repeat(50));
    assert_fails(Training::default().run(&libsvm), "does not say which field");
    let mut training = Training::default();
    training.network.kind = Some(Kind::Logistic);
    let probabilities = predictions(&training, &libsvm, &libsvm);
    assert!(probabilities[0] > 0.7 && probabilities[1] < 0.3);

    let mut softmax = Training { epochs: Some(9), ..Training::default() };
    softmax.network.kind = Some(Kind::Softmax);
    let (learner, _) = softmax.run(&libsvm).unwrap();
    assert_eq!(learner.predictor().evaluate(&libsvm, None).unwrap().metrics.accuracy, 1.0);
    assert_fails(softmax.run(&data(Format::Vw, "1 |a 1:2\n")), "holds fields of categories");
}

#[test]
fn the_fields_and_the_values_of_a_line_are_limited() {
    let many = |count: usize, spell: fn(usize) -> String| {
        let line = format!("1 |a {}\n", (0..count).map(spell).collect::<String>());
        Training::default().run(&data(Format::Vw, &line))
    };
    assert_fails(many(5000, |n| format!("|n{n} x")), "more than 4096 fields");
    assert_fails(many(100_001, |n| format!("x{n} ")), "at most 100000 values");
}

#[test]
fn a_weight_after_a_label_is_no_feature_when_predicting() {
    let mut training = Training::default();
    training.network.kind = Some(Kind::Logistic);
    let (learner, _) =
        training.run(&data(Format::Libsvm, &"1 1:1 2:1\n0 3:1\n".repeat(9))).unwrap();
    let predict = |text| learner.predictor().predict(&data(Format::Libsvm, text)).unwrap();
    let expected = predict("1 3:1\n0 2:1");
    assert_eq!(predict("1:2.5 3:1\n0 2:1"), expected);
    // Rows without labels may well start at index 0 or 1.
    assert_eq!(predict("1:2.5 3:1\n0:1 2:1"), predict("0 1:2.5 3:1\n0 0:1 2:1"));
    assert_eq!(predict("1:2.5 3:1\n2:1"), predict("0 1:2.5 3:1\n0 2:1"));
}

#[test]
fn lines_that_are_all_bad_are_refused_with_the_first_ones_cause() {
    let trained = Training::default().run(&data(Format::Vw, "1 first |a x\n0 second |a y\n"));
    assert_fails(trained, "line 1: the weight 'first'");
}

#[test]
fn a_vowpal_wabbit_model_scores_a_row_alike_from_a_table() {
    let lines = data(Format::Vw, &"1 |a x y:0.5 |b NA\n0 |a z\n0 |a y:2 |b q\n".repeat(9));
    let (learner, _) = Training::default().run(&lines).unwrap();
    let predictor = learner.predictor();
    let expected = &predictor.predict(&lines).unwrap()[..3];
    let table = data(Format::Csv, "a,b\nx y:0.5,NA\nz,\ny:2,q\n");
    assert_eq!(predictor.predict(&table).unwrap(), expected);
    let row = predictor.predict_row(&["x y:0.5", "NA"], &mut Default::default());
    assert_eq!(row.unwrap(), expected[0]);
}

#[test]
fn lines_that_lack_most_columns_of_a_tables_model_are_refused() {
    let learner = support::trained(&support::rows(50, 5), |_| {});
    let predict = |text| learner.predictor().predict(&data(Format::Vw, text));
    assert_fails(predict("|a v1 |f v2 v3"), "lack most of the model's columns: 'b', 'c', 'd', 'e'");
    assert!(predict("|a v1 |b v2\n|c v1").is_ok());
}
