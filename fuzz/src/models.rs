//! The model file: damage is refused, and even damage with the right checksums does no harm.
//!
//! An input's first byte chooses one of a few small models, and each six bytes after it are an edit.
//! The models are trained at the start, so the seeds outlive changes to the format.

use std::sync::LazyLock;

use pairnet::core::file::{Emit, Writer};
use pairnet::export::{ExportOptions, Precision};
use pairnet::options::{Optimizer, Unit};
use pairnet::{Data, Kind, Model, Result, Scratch, Training};

use crate::{assert_probabilities, on_one_thread};

const ROWS: &str = "label,a,b,c\n1,1,0.5,7\n0,2,1.5,8\n1,3,2.5,7\n0,1,,9\n";

static MODELS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let sparse = |change: fn(&mut Training)| {
        let mut training = Training::default();
        training.schema.numeric = vec!["b".to_owned()];
        change(&mut training);
        training.run(&Data::bytes(ROWS)).unwrap().0.to_bytes()
    };
    let mut training = Training { epochs: Some(1), ..Training::default() };
    training.network.kind = Some(Kind::Mlp);
    training.network.hidden = Some(vec![3]);
    let (dense, _) = training.run(&Data::bytes(ROWS)).unwrap();
    let small = ExportOptions { precision: Some(Precision::I8), max_bytes: None };
    // The label is the parity of three columns, which only a cross can learn.
    let parities: String = (0..4200u32)
        .map(|row| format!("{},{},{},{}\n", (row % 8).count_ones() % 2, row & 1, row & 2, row & 4))
        .collect();
    let mut training = Training { epochs: Some(1), ..Training::default() };
    training.schema.categorical = ["a", "b", "c"].map(String::from).to_vec();
    let (crossed, _) = training.run(&Data::bytes(format!("label,a,b,c\n{parities}"))).unwrap();
    assert!(!crossed.predictor().core().unwrap().crosses().list().is_empty());
    vec![
        sparse(|_| {}),
        sparse(|training| training.network.order = Some(3)),
        sparse(|training| {
            training.network.kind = Some(Kind::Logistic);
            training.learning.optimizer = Some(Optimizer::Ftrl);
        }),
        sparse(|training| {
            training.network.unit = Some(Unit::Relu);
            training.schema.multi = vec![("a".to_owned(), "+".to_owned())];
            training.schema.crosses = vec![vec!["a".to_owned(), "c".to_owned()]];
        }),
        dense.to_bytes(),
        Model::from_bytes(&dense.to_bytes()).unwrap().export(small).unwrap().bytes,
        Model::from_bytes(&sparse(|_| {})).unwrap().export(small).unwrap().bytes,
        crossed.to_bytes(),
        Model::from_bytes(&crossed.to_bytes()).unwrap().export(small).unwrap().bytes,
    ]
});

/// The chosen model, and the edits to make.
fn choose(input: &[u8]) -> Option<(&'static [u8], &[[u8; 6]])> {
    let (&choice, edits) = input.split_first()?;
    Some((&MODELS[usize::from(choice) % MODELS.len()], edits.as_chunks().0))
}

/// Overwrites a byte or a word, or cuts off or adds some.
fn apply(&[_, kind, low, high, byte, shift]: &[u8; 6], bytes: &mut Vec<u8>) {
    let at = usize::from(u16::from_le_bytes([low, high])) % bytes.len().max(1);
    let word = i32::from(byte as i8).rotate_left(shift.into()).to_le_bytes();
    match kind % 8 {
        0 => bytes.truncate(at),
        1 => drop(bytes.splice(at..at, vec![byte; usize::from(shift % 65)])),
        2..=4 => bytes.iter_mut().skip(at).take(1).for_each(|old| *old = byte),
        _ => bytes.iter_mut().skip(at & !3).zip(word).for_each(|(old, new)| *old = new),
    }
}

/// Neither stray bytes nor a changed model are ever opened.
pub fn model(input: &[u8]) {
    assert!(Model::from_bytes(input).is_err());
    let Some((original, edits)) = choose(input) else { return };
    let mut bytes = original.to_vec();
    edits.iter().for_each(|edit| apply(edit, &mut bytes));
    on_one_thread(|| match Model::from_bytes(&bytes) {
        Ok(model) => assert!(bytes == original && predictions(&model).is_ok()),
        Err(_) => assert!(bytes != original),
    });
}

/// A model with changed sections and fresh checksums is refused, or else works: it predicts
/// probabilities, the same each time, and what it learns can be saved and opened.
pub fn sealed_model(input: &[u8]) {
    let Some((original, edits)) = choose(input) else { return };
    on_one_thread(|| {
        let original = Model::from_bytes(original).unwrap();
        let mut sections: Vec<_> =
            original.file().sections().map(|(tag, bytes)| (tag, bytes.to_vec())).collect();
        for edit in edits {
            let section = usize::from(edit[0]) % sections.len();
            apply(edit, &mut sections[section].1);
        }
        let mut bytes = Vec::new();
        Writer::new(|emit: Emit| sections.iter().for_each(|(tag, bytes)| emit(*tag, bytes)))
            .write(&mut |some| bytes.extend_from_slice(some));
        let Ok(model) = Model::from_bytes(&bytes) else { return };
        if let Ok(first) = predictions(&model) {
            assert_probabilities(&first);
            assert_eq!(first, predictions(&model).unwrap());
        }
        if let Ok(saved) = resumed(&model) {
            Model::from_bytes(&saved).unwrap();
        }
    });
}

fn predictions(model: &Model) -> Result<Vec<f32>> {
    model.info()?;
    let predictor = model.predictor()?;
    let mut scratch = Scratch::default();
    let ranked = predictor.predict_candidates(&["0.5", "7"], &[0], &["1", "2"], &mut scratch);
    Ok([&predictor.predict(&Data::bytes(ROWS))?, ranked.unwrap_or_default()].concat())
}

fn resumed(model: &Model) -> Result<Vec<u8>> {
    let data = Data::bytes(format!("{ROWS}1,4,9.5,10\n"));
    let mut learner = model.learner()?;
    let training = Training { epochs: Some(1), force: true, ..Training::default() };
    training.resume(&mut learner, &data, &mut ())?;
    Ok(learner.to_bytes())
}
