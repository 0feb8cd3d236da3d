//! The second half of a step: the gradient of a *part* of the weights, and their update.
//!
//! A weight row's gradient is summed over the pieces in their order and used at once, so the
//! gradient of a whole layer is never stored.

use super::kernel::{add_rows, for_width};
use super::optimizer::Rule;
use super::piece::Share;
use super::shape::PANEL;
use super::{Layer, Panel, Piece};
use crate::memory::Memory;
use crate::simd::{Backend, Job, Simd, prefetch_span};

/// The most weight rows in a part.
pub(super) const PART: usize = 128;

/// How far ahead the weight rows and the numbers of columns, which other cores may hold, are asked for.
const ROWS_AHEAD: usize = 8;
const INPUTS_AHEAD: usize = 256;

/// Some weight rows of one panel. Parts share nothing, and can be updated on any threads.
pub struct Part<'a> {
    pub(super) below: Option<Layer>,
    pub(super) layer: Layer,
    pub(super) panel: Panel,
    pub(super) first_input: usize,
    pub(super) weights: &'a mut [f32],
    /// `[input][moment][unit]`.
    pub(super) moments: &'a mut [f32],
    pub(super) rule: Rule,
    pub(super) backend: Backend,
}

impl Part<'_> {
    /// Steps these weights against their gradient over `pieces`.
    pub fn update<M: Memory>(self, pieces: &[Piece<M>]) {
        self.backend.run(Update { part: self, pieces });
    }
}

struct Update<'a, M: Memory> {
    part: Part<'a>,
    pieces: &'a [Piece<M>],
}

impl<M: Memory> Job for Update<'_, M> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(mut self, simd: S) {
        let width = self.part.panel.width;
        for_width!(simd: S, width, self.update(simd, width));
    }
}

impl<M: Memory> Update<'_, M> {
    #[inline(always)]
    fn update<S: Simd>(&mut self, simd: S, width: usize) {
        let Part { below, layer, panel, first_input, rule, .. } = self.part;
        let moments = rule.moments() * width;
        for row in self.pieces.iter().flat_map(|piece| piece.errors(layer).chunks(layer.stride())) {
            prefetch_span(row[panel.first..].as_ptr(), width, false);
        }
        for (at, weights) in self.part.weights.chunks_exact_mut(width).enumerate() {
            let (input, gradient) = (first_input + at, &mut [0.0; PANEL][..width]);
            prefetch_span(weights.as_ptr().wrapping_add(ROWS_AHEAD * width), width, true);
            for piece in self.pieces {
                let errors = piece.errors(layer);
                match piece.share(below) {
                    _ if errors.is_empty() => {}
                    _ if input == layer.inputs => {
                        for row in errors.chunks_exact(layer.stride()) {
                            add(simd, &row[panel.first..], gradient);
                        }
                    }
                    Share::Summed(rows) => add(simd, &rows[input * width..], gradient),
                    Share::Columns(columns) => {
                        let table = (&errors[panel.first..], layer.stride());
                        let list = columns.list(input);
                        add_rows(
                            simd,
                            table,
                            (list, list.as_ptr().wrapping_add(INPUTS_AHEAD)),
                            gradient,
                        );
                    }
                }
            }
            rule.apply(simd, gradient, weights, &mut self.part.moments[at * moments..][..moments]);
        }
    }
}

#[inline(always)]
fn add<S: Simd>(simd: S, row: &[f32], total: &mut [f32]) {
    let row = &row[..total.len()];
    for (total, part) in total.chunks_exact_mut(S::LANES).zip(row.chunks_exact(S::LANES)) {
        simd.store(simd.load(total) + simd.load(part), total);
    }
}
