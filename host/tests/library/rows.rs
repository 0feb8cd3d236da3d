//! One row at a time, batches and candidates all agree with whole files.

use pairnet::options::{SchemaOptions, Unit};
use pairnet::table::Entry;
use pairnet::{Cell, Kind, Learner, Rows, Schema, Scratch, Training};

use crate::support::{cells, data, rows, trained};

const VARIANTS: [fn(&mut Training); 6] = [
    |_| (),
    |training| training.network.unit = Some(Unit::Relu),
    |training| training.network.kind = Some(Kind::Logistic),
    |training| training.network.order = Some(3),
    |training| training.schema.crosses = vec![vec!["a".into(), "e".into()]],
    |training| training.schema.multi = vec![("d".into(), "1".into())],
];

#[test]
fn learning_a_row_returns_what_predicting_would_have_and_equals_training_on_a_file() {
    let rows = rows(1500, 400);
    for options in VARIANTS {
        let variant = |training: &mut Training| {
            options(training);
            training.window = Some(0);
        };
        let mut learner = trained(&rows[..100], variant);
        let mut scratch = Scratch::default();
        for (row, label) in &rows[100..] {
            let predicted = learner.predictor().predict_row(&cells(row), &mut scratch).unwrap();
            assert_eq!(learner.learn_row(&cells(row), *label, 1.0).unwrap(), predicted);
        }
        assert!(learner.to_bytes() == trained(&rows, variant).to_bytes());
    }
}

#[test]
fn rows_batches_and_files_get_the_same_predictions_and_change_nothing() {
    let rows = rows(300, 100);
    for variant in VARIANTS {
        let learner = trained(&rows[..200], variant);
        let (before, predictor, mut scratch) =
            (learner.to_bytes(), learner.predictor(), Scratch::default());
        let (expected, mut batch) = (predictor.predict(&data(&rows)).unwrap(), Rows::default());
        for ((row, _), expected) in rows.iter().zip(&expected) {
            assert_eq!(predictor.predict_row(&cells(row), &mut scratch).unwrap(), *expected);
            predictor.schema().push_row(&cells(row), &mut batch).unwrap();
        }
        assert_eq!(predictor.predict_rows(&mut batch, &mut scratch).unwrap(), expected);
        assert!(learner.to_bytes() == before);
    }
}

#[test]
fn candidates_score_as_their_whole_rows_do() {
    let (rows, mut scratch) = (rows(3000, 2000), Scratch::default());
    for variant in VARIANTS {
        let learner = trained(&rows[..2000], variant);
        for varying in [&[4][..], &[3, 0], &[1, 2, 4], &[0, 1, 2, 3, 4]] {
            let (user, items) =
                (cells(&rows[7].0), rows[1950..2050].iter().map(|(row, _)| cells(row)));
            let context: Vec<_> = (0..5)
                .filter(|column| !varying.contains(column))
                .map(|column| user[column])
                .collect();
            let candidates: Vec<_> = items
                .clone()
                .flat_map(|item| varying.iter().map(move |&column| item[column]))
                .collect();
            let scores = learner
                .predictor()
                .predict_candidates(&context, varying, &candidates, &mut scratch)
                .unwrap()
                .to_vec();
            assert_eq!(scores.len(), 100);
            for (item, score) in items.zip(scores) {
                let whole: [_; 5] = std::array::from_fn(|column| {
                    if varying.contains(&column) { item[column] } else { user[column] }
                });
                assert!(
                    (learner.predictor().predict_row(&whole, &mut scratch).unwrap() - score).abs()
                        < 1e-6
                );
            }
        }
        assert!(
            learner
                .predictor()
                .predict_candidates(&["v0"; 4], &[1, 1], &["v0"; 2], &mut scratch)
                .is_err()
        );
    }
}

#[test]
fn a_row_that_fails_leaves_the_model_untouched() {
    let schema = Schema::of_columns(&["a", "b"], &SchemaOptions::default()).unwrap();
    let mut learner = Learner::new(schema, &Default::default(), &Default::default()).unwrap();
    learner.learn_row(&["x", "y"], true, 1.0).unwrap();
    let before = learner.to_bytes();
    let heavy = [(Cell::from("x"), f32::INFINITY)];
    assert!(learner.learn_row(&["new"], true, 1.0).is_err());
    assert!(learner.learn_row(&["new", "y"], true, f32::NAN).is_err());
    assert!(learner.learn_row(&[Cell::from("new"), Cell::Double(1e300)], true, 1.0).is_err());
    assert!(learner.learn_row(&[Entry::from("new"), Entry::List(&heavy)], true, 1.0).is_err());
    assert!(learner.to_bytes() == before);
}
