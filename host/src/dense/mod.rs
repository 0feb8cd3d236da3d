//! The dense networks on a host: softmax regression and the multilayer perceptron, on encoded rows.

pub(crate) mod dataset;
pub(crate) mod export;
pub(crate) mod scaling;
pub(crate) mod step;

use pairnet_core::Error::NotFinite;
use pairnet_core::dense::{self, Batch, MICROBATCH};
use pairnet_core::simd::Line;

use crate::heap::Heap;

/// A dense model's weights, with all that learning keeps.
pub(crate) type Network = dense::Learner<Heap>;

/// Fills in `logits[row][class]` for any number of rows.
pub(crate) fn score(
    predictor: &dense::Predictor,
    batch: Batch,
    lines: &mut Vec<Line>,
    logits: &mut [f32],
) -> Result<(), pairnet_core::Error> {
    let needed = predictor.batch_lines(batch.spans.len().min(MICROBATCH));
    lines.resize(lines.len().max(needed), Line::ZERO);
    let microbatches = batch
        .spans
        .chunks(MICROBATCH)
        .zip(logits.chunks_mut(MICROBATCH * predictor.shape().classes()));
    for (number, (spans, logits)) in microbatches.enumerate() {
        predictor.score(Batch { spans, ..batch }, lines, logits).map_err(|error| match error {
            NotFinite(row) => NotFinite(number * MICROBATCH + row),
            other => other,
        })?;
    }
    Ok(())
}
