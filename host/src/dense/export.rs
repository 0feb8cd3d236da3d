//! Exports: files that can only predict, with their weights in floats or in bytes.

use pairnet_core::dense::{Shape, Weights};

use super::Predictor;
use crate::export::Precision;
use crate::write::model_bytes;
use crate::{Error, Result};

impl Predictor<'_> {
    /// The bytes of a model file without training state.
    pub fn export(&self, precision: Precision) -> Result<Vec<u8>> {
        let quantized;
        let weights = match (self.core.weights(), precision) {
            (Weights::Floats(floats), Precision::I8) => {
                quantized = quantize(self.core.shape(), floats);
                Weights::Bytes { bytes: &quantized.0, quanta: &quantized.1 }
            }
            (Weights::Bytes { .. }, Precision::F32) => {
                return Err(Error::usage(
                    "an i8 export cannot become f32 again; export the model that it was made from",
                ));
            }
            (weights, _) => weights,
        };
        let core = self.core.with_weights(weights)?;
        Ok(model_bytes(|emit| core.sections(|emit| self.schema.sections(self.user, emit), emit)))
    }
}

/// The weights in bytes, and each unit's quantum: a 127th of its largest weight.
fn quantize(shape: Shape, floats: &[f32]) -> (Vec<i8>, Vec<f32>) {
    let (mut bytes, mut quanta) = (vec![0; floats.len()], vec![0.0; shape.units()]);
    for layer in shape.layers() {
        for unit in 0..layer.units {
            let places = (0..=layer.inputs).map(|input| layer.place(input, unit));
            let largest =
                places.clone().fold(0f32, |largest, place| largest.max(floats[place].abs()));
            let quantum = largest / f32::from(i8::MAX);
            quanta[layer.first_unit() + unit] = quantum;
            places.for_each(|place| bytes[place] = (floats[place] / quantum).round() as i8);
        }
    }
    (bytes, quanta)
}
