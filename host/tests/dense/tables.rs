use std::sync::Arc;

use pairnet::Cell;
use pairnet::info::Family;
use pairnet::read::{Dialect, Input, Piece, ReadOptions};
use pairnet::table::{Column, Entry, Header, Item, Table};

use super::*;

/// Rows sorted by class, with a column far from zero, a tiny one, and one of truth values.
fn flowers() -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let mut row = |at: usize| {
        let (class, offsets) =
            [("rose", [0.0, 0.0]), ("iris", [3.0, 0.0]), ("aster", [0.0, 3.0])][at / 60];
        let [mass, width] = offsets.map(|offset: f32| offset + random.f32());
        format!("{},{},{},{class}\n", 5e5 + 100.0 * mass, 1e-6 * width, random.bool())
    };
    (0..180).fold("mass,width,wild,class\n".to_owned(), |text, at| text + &row(at))
}

#[test]
fn a_sorted_table_in_any_units_trains_with_no_settings() {
    let data = Data::bytes(flowers());
    for kind in [Kind::Mlp, Kind::Softmax] {
        let mut training = Training::default();
        training.network.kind = Some(kind);
        let learner = trained(&training, &data);
        assert_eq!(learner.predictor().classes(), ["aster", "iris", "rose"]);
        assert_eq!(accuracy(&learner, &data), 1.0);
    }
}

#[test]
fn every_way_to_give_a_row_gives_the_same_bits() {
    let model =
        Model::from_bytes(&trained(&network(&[9], 2), &Data::bytes(flowers())).to_bytes()).unwrap();
    let (predictor, scratch) = (model.predictor().unwrap(), &mut Scratch::default());
    let expected =
        predictor.predict(&Data::bytes("Wild;id;width;mass\nTRUE;7;NA;500310,5\n")).unwrap();
    let numbers = [500_310.5, f32::NAN, 1.0];
    assert_eq!(
        predictor.predict(&Matrix::floats(numbers.into(), 3).unwrap().unlabelled()).unwrap(),
        expected
    );
    assert_eq!(predictor.outputs_of_numbers(&numbers, scratch).unwrap(), expected);
    assert_eq!(predictor.outputs_of_row(&["500310.5", "", "1"], scratch).unwrap(), expected);
    let cells = [500_310.5.into(), Cell::Missing, Cell::from(true)];
    assert_eq!(predictor.outputs_of_row(&cells, scratch).unwrap(), expected);
    assert_fails(
        predictor.outputs_of_row(&["1", "tall", "1"], scratch),
        "column 'width': 'tall' is not a finite number",
    );
    assert_fails(predictor.predict_row(&cells, scratch), "needs a sparse model");
}

#[test]
fn a_bad_row_stops_the_run_or_leaves_no_trace() {
    let dirty = Data::bytes(flowers() + "heavy,1,true,tulip\n1,1,true,\n1,2\n");
    assert_fails(network(&[], 1).run(&dirty), "line 182, column 'mass'");
    let dirty = dirty.with(ReadOptions { skip_bad_rows: true, ..ReadOptions::default() });
    let (learner, report) = network(&[], 1).run(&dirty).unwrap();
    assert_eq!((report.rows, report.skipped.rows), (180, 3));
    assert_eq!(learner.to_bytes(), trained(&network(&[], 1), &Data::bytes(flowers())).to_bytes());
    let mut out = Vec::new();
    learner.predictor().write_predictions(&dirty, &Default::default(), &mut out).unwrap();
    let empty = String::from_utf8(out).unwrap().lines().map(str::is_empty).collect::<Vec<_>>();
    assert_eq!(empty, [&[false; 180][..], &[true, false, true]].concat());
    let unknown = Data::bytes("mass,width,wild,class\n1,1,1,tulip\n");
    assert_fails(
        learner.predictor().evaluate(&unknown, None),
        "'tulip' is none of the model's classes",
    );
}

#[test]
fn classes_that_are_numbers_are_ordered_by_size_however_spelled() {
    let learner = trained(&network(&[], 1), &Data::bytes("x,y\n1,10\n2,2.0\n3,+2\n4,-1\n"));
    assert_eq!(learner.predictor().classes(), ["-1", "2", "10"]);
    assert_fails(network(&[], 1).run(&Data::bytes("x,y\n1,a\n2,a\n")), "only one class");
    let measurements: String = (0..5000).map(|row| format!("1,{row}\n")).collect();
    assert_fails(
        network(&[], 1).run(&Data::bytes(format!("x,y\n{measurements}"))),
        "more than 4096 classes",
    );
}

#[test]
fn a_misspelt_class_is_pointed_out() {
    let advice = |text: String| text_of(&network(&[], 1).run(&Data::bytes(text)).unwrap().1.advice);
    assert!(advice(flowers() + "5e5,0,true,Rose\n").contains("the label 'Rose'"));
    assert_eq!(advice(flowers()), "");
}

#[test]
fn metrics_count_what_was_predicted() {
    let learner = trained(&network(&[], 200), &Data::bytes("x,y\n-1,a\n1,b\n"));
    let rows = Data::bytes("x,y,site\n-1,a,n\n-2,a,n\n1,a,s\n2,b,n\n");
    let evaluation = learner.predictor().evaluate(&rows, Some("site")).unwrap();
    assert_eq!(evaluation.confusion.0, [[2, 1], [0, 1]]);
    let shares: Vec<_> =
        evaluation.classes.iter().map(|class| (class.precision, class.recall)).collect();
    assert_eq!(shares, [(Some(1.0), Some(2.0 / 3.0)), (Some(0.5), Some(1.0))]);
    assert_eq!((evaluation.metrics.accuracy, evaluation.metrics.auc), (0.75, Some(1.0)));
    let own = learner.predictor().predict(&rows).unwrap();
    let loss = [0, 2, 4, 7].map(|at| -f64::from(own[at]).ln()).iter().sum::<f64>() / 4.0;
    assert!((evaluation.metrics.log_loss - loss).abs() < 1e-6);
    let by: Vec<_> =
        evaluation.by.iter().map(|group| (&*group.value, group.metrics.accuracy)).collect();
    assert_eq!(by, [("n", 1.0), ("s", 0.0)]);
}

/// A label and a list of indexes with their numbers, as a libsvm file has.
#[derive(Clone)]
struct Listed(Arc<Header>, Vec<(i32, Vec<Item<'static>>)>);

impl Table for Listed {
    fn header(&self) -> &Arc<Header> {
        &self.0
    }

    fn rows(&self) -> usize {
        self.1.len()
    }

    fn column(&self, column: usize) -> pairnet::Result<Column<'_>> {
        let (mut bounds, mut items) = (vec![0], Vec::new());
        for (_, list) in &self.1 {
            items.extend(list);
            bounds.push(items.len() as u32);
        }
        let labels = Column::Cells(self.1.iter().map(|row| row.0.into()).collect());
        Ok(if column == 0 { labels } else { Column::Lists { bounds, items } })
    }

    fn position(&self, row: usize) -> String {
        format!("line {}", row + 1)
    }
}

fn listed(rows: Vec<(i32, Vec<Item<'static>>)>) -> Data {
    let header = Header::new("lists", vec!["label".into(), "features".into()], Dialect::default());
    let table = Listed(header.into(), rows);
    Data::new([Input::Tables(Arc::new(move || {
        let table = table.clone();
        let piece: Piece = Box::new(|| Ok(Box::new(table)));
        Ok(Box::new([Ok(piece)].into_iter()))
    }))])
}

#[test]
fn a_list_column_gives_an_input_for_each_index() {
    let row = |at: i32| (at % 3, vec![((900 + at % 3).into(), 50.0), ("4".into(), at as f32)]);
    let data = listed((0..300).map(row).collect());
    let learner = trained(&network(&[20], 10), &data);
    let Family::Dense { sizes, .. } = learner.info().family else { panic!("a sparse model") };
    assert_eq!(sizes, [903, 20, 3]);
    assert_eq!(accuracy(&learner, &data), 1.0);
    let with_unseen = [(5000.into(), 1.0), (901.into(), 50.0), (4.into(), 1.0)];
    let scratch = &mut Scratch::default();
    let alone = learner.predictor().outputs_of_row(&[Entry::List(&with_unseen)], scratch).unwrap();
    assert_eq!(alone, &learner.predictor().predict(&data).unwrap()[3..6]);
    for (list, words) in
        [(["1", "1"], "listed twice"), (["1", "x"], "'x' is not"), (["1", "1e9"], "to 16777215")]
    {
        assert_fails(
            network(&[], 1).run(&listed(vec![(0, list.map(|index| (index.into(), 1.0)).into())])),
            words,
        );
    }
}

#[test]
fn a_row_counter_is_pointed_out_and_a_measurement_is_no_label() {
    let table = |label: fn(usize) -> usize| {
        let row = |at: usize| format!("{},{},{}\n", at % 7, at + 1, label(at));
        Data::bytes(format!("x,Id,y\n{}", String::from_iter((0..100).map(row))))
    };
    let advice = text_of(&network(&[], 1).run(&table(|at| at / 50)).unwrap().1.advice);
    assert!(advice.contains("add --ignore Id"), "{advice}");
    assert_fails(network(&[], 1).run(&table(|at| at % 90)), "90 classes in 100 rows");
}

#[test]
fn yes_and_no_are_two_classes_in_any_letter_case() {
    let learner = trained(&network(&[], 1), &Data::bytes("x,y\n1,Yes\n2,yes\n3,NO\n4,no\n"));
    assert_eq!(learner.predictor().classes(), ["no", "yes"]);
}

#[test]
fn text_for_a_model_of_images_must_say_where_its_label_is() {
    let learner = trained(&network(&[], 5), &image_data(300));
    let (pixels, labels) = images(300);
    let joined = |cells: &[u8]| Vec::from_iter(cells.iter().map(u8::to_string)).join(",");
    let text = |header: &str, line: fn(String, u8) -> String| {
        let rows = pixels.chunks(36).zip(&labels).map(|(row, &label)| line(joined(row), label));
        let format = Some(pairnet::read::Format::Csv);
        Data::bytes(header.to_owned() + &String::from_iter(rows))
            .with(ReadOptions { format, ..ReadOptions::default() })
    };
    let predict = |data: &Data| learner.predictor().predict(data);
    let (names, expected) = (joined(&Vec::from_iter(1..=36)), predict(&image_data(300)).unwrap());
    let mut label_first = text("", |row, label| format!("{label},{row}\n"));
    assert_fails(predict(&label_first), "with --columns");
    label_first.options.columns = format!("label,{names}").split(',').map(String::from).collect();
    for data in [
        label_first,
        text(&format!("{names},label\n"), |row, label| format!("{row},{label}\n")),
        text(&format!("{names}\n"), |row, _| row + "\n"),
        text("", |row, _| row + "\n"),
    ] {
        assert_eq!(predict(&data).unwrap(), expected);
    }
}

#[test]
fn numbers_in_another_unit_are_warned_of() {
    let learner = trained(&network(&[], 1), &image_data(100));
    let warnings = |factor: f32| {
        let numbers = images(50).0.into_iter().map(|pixel| f32::from(pixel) * factor).collect();
        let data = Matrix::floats(numbers, 36).unwrap().unlabelled();
        text_of(&learner.predictor().predict_summarized(&data).unwrap().1.warnings)
    };
    assert_eq!(warnings(1.0), "");
    assert!(warnings(1.0 / 255.0).contains("far smaller"));
    assert!(warnings(255.0).contains("far larger"));
}
