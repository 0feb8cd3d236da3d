//! Learning from a block of rows: read each tally, add the row to it, mix, and step the mixer.

use super::inputs::{Block, tally_of};
use super::mixer::{self, mixer_lines};
use super::recipe::MAX_CROSSES;
use super::tables::Tables;
use super::tally::{Tally, Values};
use super::view::Crosses;
use crate::Objective;
use crate::memory::Memory;
use crate::simd::{Line, Simd};

/// Labelled rows, no more than a block holds.
#[derive(Clone, Copy)]
pub(super) struct LabelledRows<'a> {
    pub values: Values<'a>,
    pub labels: &'a [f32],
    /// Relative to their mean. A row of weight 0 changes nothing.
    pub weights: &'a [f32],
    /// The network's, from before it learned each row.
    pub logits: &'a [f32],
}

impl LabelledRows<'_> {
    /// What each row would add to a tally if these were its `logits`.
    #[inline(always)]
    pub fn tallies<const ROWS: usize>(self, objective: Objective, logits: &[f32]) -> [Tally; ROWS] {
        let [mut residuals, mut curvatures, mut positives] = [[0.0; ROWS]; 3];
        let rows = logits.len().min(self.labels.len()).min(self.weights.len()).min(ROWS);
        // With an array for each number, this loop is vectorized.
        objective.specialize(
            #[inline(always)]
            |objective| {
                for row in 0..rows {
                    let tally =
                        tally_of(objective, logits[row], self.labels[row], self.weights[row]);
                    residuals[row] = tally.residual;
                    curvatures[row] = tally.curvature;
                    positives[row] = tally.positives.into();
                }
            },
        );
        let mut tallies = [Tally::default(); ROWS];
        for row in 0..rows {
            tallies[row] = Tally {
                residual: residuals[row],
                curvature: curvatures[row],
                count: 1,
                positives: (positives[row] > 0.0).into(),
            };
        }
        tallies
    }
}

/// All that predicting depends on, with the mixer's optimizer state.
pub(super) struct Learned<M: Memory> {
    pub objective: Objective,
    pub tables: Tables<M>,
    /// The mixer's weights, and in the same layout their sums and pending gradients. Each may have
    /// room for more crosses.
    pub weights: M::Buffer<Line>,
    pub sums: M::Buffer<Line>,
    pub pending: M::Buffer<Line>,
}

impl<M: Memory> Learned<M> {
    /// The lines of the mixer that are in use.
    #[inline(always)]
    pub fn lines(&self) -> usize {
        match self.tables.crosses().len() {
            0 => 0,
            crosses => mixer_lines(crosses),
        }
    }

    #[inline(always)]
    pub fn view(&self) -> Crosses<'_> {
        let mixer = &self.weights[..self.lines()];
        Crosses {
            list: self.tables.crosses(),
            mixer,
            buckets: self.tables.buckets(),
            in_bytes: false,
        }
    }

    /// Learns from `rows`, and gives each its raw logit from before that.
    #[inline(always)]
    pub fn step<S: Simd, const ROWS: usize>(
        &mut self,
        simd: S,
        block: &mut Block<ROWS>,
        rows: LabelledRows,
        raws: &mut [f32],
    ) {
        raws.copy_from_slice(rows.logits);
        let lines = self.lines();
        if lines == 0 {
            return;
        }
        let (crosses, buckets) = self.tables.parts_mut();
        block.locate(crosses, buckets, rows.values, raws.len());
        let added = rows.tallies::<ROWS>(self.objective.as_built(), rows.logits);
        for (position, cross) in crosses.iter_mut().enumerate().take(MAX_CROSSES) {
            let mut own = *cross;
            for (row, (&added, &weight)) in added.iter().zip(rows.weights).enumerate() {
                let key = block.keys[position][row];
                let bucket = &mut buckets[own.home(key)];
                let before =
                    if weight > 0.0 { bucket.add(key, added, &mut own) } else { bucket.find(key) };
                block.set(position, row, before);
            }
            *cross = own;
        }
        block.finish(crosses.len());

        let weights = &self.weights[..lines];
        let mut hidden = [Line::ZERO; ROWS];
        mixer::forward(simd, weights, block, rows.logits, &mut hidden);
        for (raw, hidden) in raws.iter_mut().zip(&hidden) {
            *raw += mixer::correction(simd, weights, hidden);
        }
        let mut errors = [0.0; ROWS];
        let errors = &mut errors[..raws.len()];
        self.objective.as_built().specialize(
            #[inline(always)]
            |objective| {
                for (((error, &raw), &label), &weight) in
                    errors.iter_mut().zip(&*raws).zip(rows.labels).zip(rows.weights)
                {
                    *error = objective.derivatives(raw, label, weight).gradient;
                }
            },
        );
        let pending = &mut self.pending[..lines];
        mixer::backward(simd, weights, block, rows.logits, errors, &mut hidden, pending);
    }

    /// Applies the mixer's pending gradients, and doubles the tables that are crowded.
    #[inline(always)]
    pub fn update<S: Simd>(&mut self, simd: S) {
        let lines = self.lines();
        mixer::update(simd, &mut self.weights[..lines], &mut self.sums, &mut self.pending);
        self.tables.grow();
    }
}
