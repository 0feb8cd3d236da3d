//! From rows to the mixer's inputs: finding each cross's tally, and what it says.

use bytemuck::cast_ref;

use super::compact::ByteBucket;
use super::recipe::{self, MAX_CROSSES};
use super::tally::{Bucket, Cross, Tally, Values};
use super::view::Crosses;
use crate::Objective;
use crate::math::ln;
use crate::objective::Derivatives;
use crate::simd::prefetch;

/// The inputs that each cross gives the mixer.
pub(super) const INPUTS: usize = 3;

/// What a tally tells the mixer: the step that would correct the network's logit, how rare the
/// combination is, and the log-odds of its positives.
pub type Inputs = [f32; INPUTS];

impl Tally {
    /// What it tells the mixer.
    pub fn inputs(self) -> Inputs {
        inputs_of(self.residual, self.curvature, self.count.into(), self.positives.into())
    }
}

/// The third input is all that is particular to two classes, with the positives of [`tally_of`].
#[inline(always)]
fn inputs_of(residual: f32, curvature: f32, count: f32, positives: f32) -> Inputs {
    let odds = (positives + recipe::PRIOR_COUNT) / (count - positives + recipe::PRIOR_COUNT);
    [residual / (curvature + recipe::PRIOR_CURVATURE), 1.0 / (count + 1.0), 0.5 * ln(odds)]
}

/// What one row adds to a tally, given the logit that predicted it.
#[inline(always)]
pub(super) fn tally_of(objective: Objective, logit: f32, label: f32, weight: f32) -> Tally {
    let Derivatives { gradient, curvature } = objective.derivatives(logit, label, weight);
    Tally { residual: -gradient, curvature, count: 1, positives: objective.is_high(label).into() }
}

/// The working memory for up to `ROWS` rows. Its arrays are `[cross][row]`.
pub(super) struct Block<const ROWS: usize> {
    pub keys: [[u32; ROWS]; MAX_CROSSES],
    /// The tallies' residuals, counts and positives, until [`Block::finish`] makes them inputs.
    pub inputs: [[[f32; ROWS]; MAX_CROSSES]; INPUTS],
    curvatures: [[f32; ROWS]; MAX_CROSSES],
}

impl<const ROWS: usize> Block<ROWS> {
    #[inline(always)]
    pub fn new() -> Self {
        Self {
            keys: [[0; ROWS]; MAX_CROSSES],
            inputs: [[[0.0; ROWS]; MAX_CROSSES]; INPUTS],
            curvatures: [[0.0; ROWS]; MAX_CROSSES],
        }
    }

    /// Works out the keys of the first `rows`, and prefetches their buckets.
    #[inline(always)]
    pub fn locate(&mut self, crosses: &[Cross], buckets: &[Bucket], values: Values, rows: usize) {
        for (cross, keys) in crosses.iter().zip(&mut self.keys) {
            values.keys(cross.group, &mut keys[..rows]);
            for &key in &keys[..rows] {
                prefetch(buckets.as_ptr().wrapping_add(cross.home(key)));
            }
        }
    }

    /// Works out the inputs of the first `rows`, and changes no tally.
    #[inline(always)]
    pub fn read(&mut self, crosses: &Crosses, values: Values, rows: usize) {
        let Crosses { list, buckets, in_bytes, .. } = *crosses;
        self.locate(list, buckets, values, rows);
        for (position, cross) in list.iter().enumerate().take(MAX_CROSSES) {
            for row in 0..rows.min(ROWS) {
                let key = self.keys[position][row];
                let bucket = &buckets[cross.home(key)];
                if in_bytes {
                    let found = cast_ref::<_, ByteBucket>(bucket).find(key);
                    for (inputs, input) in self.inputs.iter_mut().zip(found) {
                        inputs[position][row] = input;
                    }
                } else {
                    self.set(position, row, bucket.find(key));
                }
            }
        }
        if !in_bytes {
            self.finish(list.len());
        }
    }

    #[inline(always)]
    pub fn set(&mut self, cross: usize, row: usize, tally: Tally) {
        self.inputs[0][cross][row] = tally.residual;
        self.inputs[1][cross][row] = tally.count.into();
        self.inputs[2][cross][row] = tally.positives.into();
        self.curvatures[cross][row] = tally.curvature;
    }

    /// Turns the tallies that have been set into inputs.
    #[inline(always)]
    pub fn finish(&mut self, crosses: usize) {
        let [first, second, third] =
            self.inputs.each_mut().map(|input| input[..crosses].as_flattened_mut());
        let curvatures = self.curvatures[..crosses].as_flattened();
        for (((first, second), third), &curvature) in
            first.iter_mut().zip(second).zip(third).zip(curvatures)
        {
            [*first, *second, *third] = inputs_of(*first, curvature, *second, *third);
        }
    }
}
