//! How long a dense network takes to classify one image.

use std::hint::black_box;

use pairnet::export::{ExportOptions, Precision};
use pairnet::options::Activation;
use pairnet::{Kind, Matrix, Model, Result, Scratch, Training};
use serde_json::{Value, json};

use crate::timing;

const PIXELS: usize = 784;
const IMAGES: usize = 5000;
/// The share of MNIST's pixels that are not zero.
const INK: f32 = 0.19;

/// The median and 99th percentile for each network and precision, on generated images.
pub fn latency() -> Result<Vec<Value>> {
    let mut random = fastrand::Rng::with_seed(0);
    // Each class has twice the usual ink in its own half of the pixels, and none in the rest.
    let patterns: Vec<Vec<_>> =
        (0..10).map(|_| (0..PIXELS).map(|_| random.bool()).collect()).collect();
    let inked = patterns.iter().cycle().take(IMAGES).flatten();
    let pixels: Vec<_> =
        inked.map(|&inked| u8::from(inked && random.f32() < 2.0 * INK) * random.u8(1..)).collect();
    let labels: Vec<_> = (0..IMAGES).map(|image| (image % 10).to_string()).collect();
    let data = Matrix::pixels(pixels.clone(), PIXELS)?.labelled(&labels, None)?;

    let mut records = Vec::new();
    for (name, hidden, activation) in [
        ("784-10", vec![], Activation::Relu),
        ("784-50-50-10, sigmoid", vec![50, 50], Activation::Sigmoid),
        ("784-512-256-10, relu", vec![512, 256], Activation::Relu),
    ] {
        let mut training = Training { epochs: Some(1), ..Training::default() };
        training.network.kind = Some(Kind::Mlp);
        training.network.hidden = Some(hidden);
        training.network.activation = Some(activation);
        let (learner, _) = training.run(&data)?;
        let trained = Model::from_bytes(&learner.to_bytes())?;
        for (suffix, precision) in [("", Precision::F32), (", i8", Precision::I8)] {
            let options = ExportOptions { precision: Some(precision), max_bytes: None };
            let model = Model::from_bytes(&trained.export(options)?.bytes)?;
            let predictor = model.predictor()?;
            let mut scratch = Scratch::default();
            let [median, p99, _] = timing::latency(pixels.chunks(PIXELS), |image| {
                predictor
                    .outputs_of_numbers(black_box(image), &mut scratch)
                    .map(|scores| _ = black_box(scores))
            })?;
            let case = format!("{name}{suffix}");
            records.push(json!({ "case": case, "median_ns": median, "p99_ns": p99 }));
        }
    }
    Ok(records)
}
