//! Classifies images of one byte a pixel with a dense model in flash.
#![no_std]
#![no_main]

use pairnet_core::{Error, dense::Predictor, file::File, simd::Line};
use pairnet_firmware::{CLASSES, input, model, program, report, timed};

program!(run);

fn run(scratch: &mut [Line]) -> Result<(), Error> {
    let predictor = Predictor::open(&File::parse(model())?)?;
    let mut probabilities = [0.0; CLASSES];
    for image in input().chunks(predictor.shape().inputs()) {
        let pixels = image.iter().map(|&pixel| f32::from(pixel));
        timed(|| predictor.predict(pixels, scratch, &mut probabilities))?;
        for probability in probabilities {
            report(probability);
        }
    }
    Ok(())
}
