//! Scores rows of raw text, integers and floats with a sparse model in flash.
#![no_std]
#![no_main]

use pairnet_core::{Error, device::Predictor, simd::Line};
use pairnet_firmware::{for_each_row, model, program, report, timed};

program!(run);

fn run(scratch: &mut [Line]) -> Result<(), Error> {
    let predictor = Predictor::open(model())?;
    for_each_row(&mut |cells, _| timed(|| predictor.predict(cells, scratch)).map(report))
}
