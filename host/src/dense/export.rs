//! Exporting a dense model, with its weights in floats or in bytes.

use pairnet_core::dense::{Predictor, Shape, Weights};
use pairnet_core::file::Emit;

use crate::options::Precision;
use crate::write::model_bytes;
use crate::{Error, Result};

/// The bytes of a model file without training state. `notes` gives its section of that name.
pub(crate) fn export(
    model: &Predictor,
    precision: Precision,
    notes: impl Fn(Emit),
) -> Result<Vec<u8>> {
    let quantized;
    let weights = match (model.weights(), precision) {
        (Weights::Floats(floats), Precision::I8) => {
            quantized = quantize(model.shape(), floats);
            Weights::Bytes { bytes: &quantized.0, quanta: &quantized.1 }
        }
        (Weights::Bytes { .. }, Precision::F32) => {
            return Err(Error::usage(
                "an i8 export cannot become f32 again; export the model that it was made from",
            ));
        }
        (weights, _) => weights,
    };
    let exported = model.with_weights(weights)?;
    Ok(model_bytes(|emit| exported.sections(&notes, emit)))
}

/// The weights in bytes, and each unit's quantum: a 127th of its largest weight.
fn quantize(shape: Shape, floats: &[f32]) -> (Vec<i8>, Vec<f32>) {
    let mut bytes = vec![0; floats.len()];
    let mut quanta = vec![0.0; shape.units()];
    for layer in shape.layers() {
        for unit in 0..layer.units {
            let places = (0..=layer.inputs).map(|input| layer.place(input, unit));
            let largest =
                places.clone().fold(0f32, |largest, place| largest.max(floats[place].abs()));
            let quantum = largest / f32::from(i8::MAX);
            quanta[layer.first_unit() + unit] = quantum;
            for place in places {
                bytes[place] = (floats[place] / quantum).round() as i8;
            }
        }
    }
    (bytes, quanta)
}
