//! The interface for firmware: exact buffer sizes, and errors where they fall short.

use pairnet_core::Error;
use pairnet_core::cell::Cell;
use pairnet_core::device::{Learner, Predictor, learner_lines, scratch_lines};
use pairnet_core::file::{File, NOTES, Writer};
use pairnet_core::schema::{Field, Reading, Rule, Schema};
use pairnet_core::simd::Line;
use pairnet_core::sparse::{self, Design, Settings};

const READINGS: [Reading; 2] =
    [Reading::new(0, Rule::Category, 0..0), Reading::new(1, Rule::Binned, 0..0)];
const FIELDS: [Field; 2] = [Field::single(0), Field::single(1)];

fn row(number: u32) -> [Cell<'static>; 2] {
    [number.into(), (1.5 + number as f32).into()]
}

/// A model's bytes in aligned memory.
struct Flash(Vec<Line>, usize);

impl Flash {
    fn new(writer: Writer<impl Fn(pairnet_core::file::Emit)>) -> Self {
        let mut lines = vec![Line::ZERO; writer.size().div_ceil(64) + 1];
        writer.write_into(bytemuck::cast_slice_mut(&mut lines)).unwrap();
        Self(lines, writer.size())
    }

    /// A model that has seen five values of each field.
    fn trained() -> Self {
        let schema = Schema::new(b"gear\0speed\0", &READINGS, &FIELDS, &[], &[]).unwrap();
        let design = Design::pairs(2, 4);
        let ram = &mut [Line::ZERO; 64];
        let mut learner = Learner::new(schema, &design, Settings::default(), 8, ram).unwrap();
        for number in 0..100 {
            learner.learn(&row(number % 5), number % 5 == 1).unwrap();
        }
        Self::new(learner.file())
    }

    fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.0)[..self.1]
    }

    fn file(&self) -> File<'_> {
        File::parse(self.bytes()).unwrap()
    }
}

#[test]
fn predicting_needs_exactly_the_stated_scratch() {
    let flash = Flash::trained();
    let lines = scratch_lines(&sparse::Predictor::open(&flash.file()).unwrap());
    let predictor = Predictor::open(flash.bytes()).unwrap();
    let mut scratch = vec![Line::ZERO; lines];
    assert!(predictor.predict(&row(1), &mut scratch).unwrap() > 0.7);
    assert!(predictor.predict(&["2", "3.50"], &mut scratch).unwrap() < 0.2);
    assert_eq!(predictor.predict(&["2"], &mut scratch), Err(Error::BadBatch));
    for fewer in 0..lines {
        assert_eq!(predictor.predict(&row(1), &mut scratch[..fewer]), Err(Error::Full("scratch")));
    }
}

#[test]
fn resuming_needs_exactly_the_stated_ram_and_a_full_learner_stays_usable() {
    let flash = Flash::trained();
    let lines = learner_lines(&sparse::Predictor::open(&flash.file()).unwrap(), 30);
    let mut ram = vec![Line::ZERO; lines];
    for fewer in 0..lines {
        let learner = Learner::resume(flash.bytes(), 30, &mut ram[..fewer]);
        assert!(matches!(learner, Err(Error::Full(_))), "{fewer} of {lines} lines");
    }
    let mut learner = Learner::resume(flash.bytes(), 30, &mut ram).unwrap();
    let before = Flash::new(learner.file());
    assert!(matches!(learner.learn(&row(99), true), Err(Error::Full(_))));
    assert_eq!(Flash::new(learner.file()).bytes(), before.bytes());
    let predicted = learner.predict(&row(2)).unwrap();
    assert_eq!(learner.learn(&row(2), true), Ok(predicted));
    assert!(learner.predict(&row(2)).unwrap() > predicted);
}

#[test]
fn a_resumed_model_keeps_its_notes() {
    let bare = Flash::trained();
    let notes = &br#"{"user":{"site":7}}"#[..];
    let noted = Flash::new(Writer::new(|emit| {
        for (tag, bytes) in bare.file().sections() {
            emit(tag, if tag == NOTES { notes } else { bytes });
        }
    }));
    let mut ram = [Line::ZERO; 64];
    let saved = Flash::new(Learner::resume(noted.bytes(), 8, &mut ram).unwrap().file());
    assert_eq!(saved.file().section(NOTES), Ok(notes));
    assert_eq!(saved.bytes(), noted.bytes());
}

#[test]
fn misaligned_cut_or_damaged_bytes_are_errors() {
    let mut flash = Flash::trained();
    let mut ram = [Line::ZERO; 64];
    let len = flash.1;
    let bytes = bytemuck::cast_slice_mut::<_, u8>(&mut flash.0);
    for at in 0..len {
        assert!(Predictor::open(&bytes[..at]).is_err(), "cut at {at}");
        bytes[at] ^= 0x10;
        assert!(Predictor::open(&bytes[..len]).is_err(), "damaged at {at}");
        assert!(Learner::resume(&bytes[..len], 8, &mut ram).is_err(), "damaged at {at}");
        bytes[at] ^= 0x10;
    }
    bytes.copy_within(..len, 4);
    assert_eq!(Predictor::open(&bytes[4..][..len]).err(), Some(Error::Misaligned));
}
