//! The second half of a step: the gradient of a *part* of the weights, and their update.
//!
//! A part's gradient is summed over the microbatches in their order and used at once, so the
//! gradient of a whole layer is never stored.

use super::kernel::{add_rows, for_width};
use super::microbatch::GradientTerm;
use super::optimizer::Optimizer;
use super::shape::PANEL;
use super::{Layer, Microbatch, Panel};
use crate::memory::Memory;
use crate::simd::{Backend, Job, LINE, Line, Simd, floats_mut, prefetch_span};

/// The most weight rows in a part.
pub(super) const PART_ROWS: usize = 64;

/// How far ahead a column's numbers are prefetched, since another core may have written them.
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
    pub(super) optimizer: Optimizer,
    pub(super) backend: Backend,
}

impl Part<'_> {
    /// Steps these weights against their gradient over `microbatches`.
    pub fn update<M: Memory>(self, microbatches: &[Microbatch<M>]) {
        self.backend.run(Update { part: self, microbatches });
    }
}

struct Update<'a, M: Memory> {
    part: Part<'a>,
    microbatches: &'a [Microbatch<M>],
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
        let Part { below, layer, panel, first_input, optimizer, .. } = self.part;
        let mut gradients = [Line::ZERO; PART_ROWS * PANEL / LINE];
        let gradients = &mut floats_mut(&mut gradients)[..self.part.weights.len()];
        // Only one microbatch's errors at a time fit the nearest cache.
        for microbatch in self.microbatches.iter().filter(|microbatch| microbatch.rows() > 0) {
            let errors = &microbatch.errors(layer)[panel.first..];
            let term = microbatch.gradient_term(below);
            for row in errors.chunks(layer.stride()) {
                prefetch_span(row.as_ptr(), width, false);
            }
            let rows = gradients.chunks_exact_mut(width).zip(self.part.weights.chunks_exact(width));
            for (input, (gradient, weights)) in (first_input..).zip(rows) {
                prefetch_span(weights.as_ptr(), width, true);
                match term {
                    // The row after the last input holds the biases, whose input is always 1.
                    _ if input == layer.inputs => {
                        for row in errors.chunks(layer.stride()) {
                            add(simd, row, gradient);
                        }
                    }
                    GradientTerm::Summed(rows) => add(simd, &rows[input * width..], gradient),
                    GradientTerm::Columns(columns) if columns.list(input).is_empty() => {}
                    GradientTerm::Columns(columns) => {
                        let list = columns.list(input);
                        let ahead = list.as_ptr().wrapping_add(INPUTS_AHEAD);
                        add_rows(simd, errors, layer.stride(), list, ahead, gradient);
                    }
                }
            }
        }
        let moments = optimizer.moments() * width;
        let rows = self.part.weights.chunks_exact_mut(width).zip(gradients.chunks_exact(width));
        for (at, (weights, gradient)) in rows.enumerate() {
            optimizer.apply(
                simd,
                gradient,
                weights,
                &mut self.part.moments[at * moments..][..moments],
            );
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
