//! A saved model predicts as its learner did, and a damaged one gives an error, never a wrong number.

use std::io::{Seek, SeekFrom, Write};

use pairnet::core::file::{Emit, Writer};
use pairnet::{Model, Scratch};

use crate::reading::assert_fails;
use crate::support::{cells, data, rows, trained};

#[test]
fn a_saved_model_predicts_as_its_learner_did_however_it_is_opened() {
    let (rows, file) = (rows(40_000, 1_000_000), tempfile::NamedTempFile::new().unwrap());
    let learner = trained(&rows[..30_000], |_| ());
    let size = learner.save(file.path()).unwrap();
    assert!(std::fs::read(file.path()).unwrap() == learner.to_bytes() && size > 4_000_000);
    let expected = learner.predictor().predict(&data(&rows)).unwrap();
    for model in [
        Model::open(file.path()),
        Model::map(file.path()),
        Model::read(file.path()),
        Model::from_bytes(&learner.to_bytes()),
    ] {
        let model = model.unwrap();
        assert!(model.predictor().unwrap().predict(&data(&rows)).unwrap() == expected);
        assert!(model.learner().unwrap().to_bytes() == learner.to_bytes());
    }
}

#[test]
fn every_cut_and_every_changed_byte_of_a_small_model_is_an_error() {
    let mut bytes = trained(&rows(20, 3), |_| ()).to_bytes();
    assert!(bytes.len() > 2 * pairnet::core::file::BLOCK);
    for at in 0..bytes.len() {
        assert!(Model::from_bytes(&bytes[..at]).is_err(), "cut at {at}");
        bytes[at] ^= 1 << (at % 8);
        assert!(Model::from_bytes(&bytes).is_err(), "changed at {at}");
        bytes[at] ^= 1 << (at % 8);
    }
    assert!(
        Model::from_bytes(&bytes).is_ok()
            && Model::from_bytes(&[&bytes[..], b"\n"].concat()).is_err()
    );
}

#[test]
fn blocks_of_two_models_of_one_size_cannot_be_mixed() {
    let [ours, theirs] = [1, 2].map(|seed| {
        trained(&rows(500, 100), |training| training.learning.seed = Some(seed)).to_bytes()
    });
    let (middle, table) =
        (2 * pairnet::core::file::BLOCK, ours.len() - 4 * (ours.len() / 4100 + 1));
    let mut mixed = theirs.clone();
    mixed[..middle].copy_from_slice(&ours[..middle]);
    mixed[table..table + 8].copy_from_slice(&ours[table..table + 8]);
    assert!(ours.len() == theirs.len() && Model::from_bytes(&mixed).is_err());
}

#[test]
fn a_large_model_opens_unread_and_fails_only_the_rows_that_depend_on_its_damage() {
    let (rows, mut file) = (rows(30_000, 1_000_000), tempfile::NamedTempFile::new().unwrap());
    let learner = trained(&rows, |_| ());
    let (bytes, expected) =
        (learner.to_bytes(), learner.predictor().predict(&data(&rows)).unwrap());
    file.write_all(&bytes).unwrap();
    let mut set = |at: usize, byte: u8| {
        file.seek(SeekFrom::Start(at as u64)).and_then(|_| file.write_all(&[byte])).unwrap();
        Model::open(file.path()).unwrap()
    };
    // In the index, in the weights, and in the checksums of the weights.
    for at in [200_000, bytes.len() / 2, bytes.len() - 100] {
        let (model, mut scratch) = (set(at, !bytes[at]), Scratch::default());
        let predictor = model.predictor().unwrap();
        let results = rows.iter().map(|(row, _)| predictor.predict_row(&cells(row), &mut scratch));
        let sound =
            results.zip(&expected).filter_map(|(result, expected)| Some((result.ok()?, *expected)));
        let failed =
            rows.len() - sound.inspect(|(score, expected)| assert_eq!(score, expected)).count();
        assert!((1..1000).contains(&failed), "{failed} rows failed");
        assert!(
            predictor.predict(&data(&rows)).is_err()
                && model.verify().is_err()
                && model.learner().is_err()
        );
        drop(model);
        set(at, bytes[at]);
    }
}

/// A small model with one section changed, and the right checksums.
fn resealed(changed: &[u8; 4], change: impl Fn(&mut [u8])) -> pairnet::Result<Model> {
    let model = Model::from_bytes(&trained(&rows(50, 5), |_| ()).to_bytes()).unwrap();
    let sections = |emit: Emit| {
        for (tag, bytes) in model.file().sections() {
            let mut bytes = bytes.to_vec();
            if tag == *changed {
                change(&mut bytes);
            }
            emit(tag, &bytes);
        }
    };
    let mut file = Vec::new();
    Writer::new(sections).write(&mut |bytes| file.extend_from_slice(bytes));
    Model::from_bytes(&file)
}

#[test]
fn an_offset_that_is_no_number_is_refused_even_with_the_right_checksums() {
    let with_offset =
        |offset: f32| resealed(b"SPAR", |head| head[32..36].copy_from_slice(&offset.to_le_bytes()));
    assert!(with_offset(-1.0).is_ok() && with_offset(f32::NAN).is_err());
}

#[test]
fn an_address_that_is_marked_fresh_is_refused_even_with_the_right_checksums() {
    let mark =
        |bucket: &mut [u8]| bucket[28..56].chunks_mut(4).for_each(|address| address[3] |= 0x80);
    let model = resealed(b"INDX", |index| index.chunks_mut(64).for_each(mark)).unwrap();
    let (predictor, rows, mut scratch) =
        (model.predictor().unwrap(), rows(50, 5), Scratch::default());
    let row = cells(&rows[0].0);
    assert_fails(predictor.predict_row(&row, &mut scratch), "row address");
    assert_fails(
        predictor.predict_candidates(&["unseen"; 4], &[0], &row[..1], &mut scratch),
        "row address",
    );
}

#[test]
fn writing_into_an_open_model_gives_its_own_prediction_or_an_error() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (count, is_large) in [(300, false), (30_000, true)] {
        let rows = rows(count, 1_000_000);
        let learner = trained(&rows, |_| ());
        let expected = learner.predictor().predict(&data(&rows)).unwrap();
        let other = trained(&rows, |training| training.learning.seed = Some(1)).to_bytes();
        for written in [&other[..], &other[..5000], &[]] {
            std::fs::write(file.path(), learner.to_bytes()).unwrap();
            let model = Model::open(file.path()).unwrap();
            let predictor = model.predictor().unwrap();
            let mut scratch = Scratch::default();
            let mut predict =
                |row: usize| predictor.predict_row(&cells(&rows[row].0), &mut scratch);
            assert_eq!(predict(0).unwrap(), expected[0]);

            std::fs::write(file.path(), written).unwrap();
            assert_eq!(predict(0).unwrap(), expected[0]);
            let mut failed = 0;
            for (row, &expected) in expected.iter().enumerate() {
                match predict(row) {
                    Ok(prediction) => assert_eq!(prediction, expected),
                    Err(_) => failed += 1,
                }
            }
            assert_eq!(failed > 0, is_large);
            assert_eq!(model.verify().is_err(), is_large);
            if is_large && written.len() < other.len() {
                assert_fails(model.verify(), "was written into");
            }
        }
    }
}

#[test]
fn a_section_that_a_reader_needs_and_does_not_know_is_refused() {
    let bytes = trained(&rows(20, 3), |_| ()).to_bytes();
    let model = Model::from_bytes(&bytes).unwrap();
    let with_section = |extra: [u8; 4]| {
        let sections = |emit: Emit| {
            for (tag, bytes) in model.file().sections() {
                emit(tag, bytes);
            }
            emit(extra, b"from a later release");
        };
        let mut file = Vec::new();
        Writer::new(sections).write(&mut |bytes| file.extend_from_slice(bytes));
        Model::from_bytes(&file)
    };
    assert!(with_section(*b"hint").is_ok());
    assert_fails(with_section(*b"NEED"), "needs a newer pairnet");
}
