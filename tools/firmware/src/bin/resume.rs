//! Copies a trained model from flash into static RAM, goes on learning, and saves it.
#![no_std]
#![no_main]

use pairnet_core::{Error, device::Learner, simd::Line};
use pairnet_firmware::{MAX_VALUES, learn_and_save, model, program};

program!(run);

fn run(ram: &mut [Line]) -> Result<(), Error> {
    learn_and_save(&mut Learner::resume(model(), MAX_VALUES, ram)?)
}
