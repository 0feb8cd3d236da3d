//! Learns in static RAM from nothing, with a schema of its own, and saves the model.
#![no_std]
#![no_main]

use pairnet_core::schema::{Field, Reading, Rule, Schema};
use pairnet_core::sparse::{Design, Settings};
use pairnet_core::{Error, device::Learner, simd::Line};
use pairnet_firmware::{MAX_VALUES, learn_and_save, program};

const NAMES: &[u8] = b"tool\0material\0gear\0vibration\0";
/// With no edges, a number's bins are logarithmic.
const READINGS: [Reading; 4] = [
    Reading::new(0, Rule::Category, 0..0),
    Reading::new(1, Rule::Category, 0..0),
    Reading::new(2, Rule::Category, 0..0),
    Reading::new(3, Rule::Binned, 0..0),
];
const FIELDS: [Field; 4] = [Field::single(0), Field::single(1), Field::single(2), Field::single(3)];

program!(run);

fn run(ram: &mut [Line]) -> Result<(), Error> {
    let schema = Schema::new(NAMES, &READINGS, &FIELDS, &[], &[])?;
    let design = Design::pairs(FIELDS.len(), 4);
    learn_and_save(&mut Learner::new(schema, &design, Settings::default(), MAX_VALUES, ram)?)
}
