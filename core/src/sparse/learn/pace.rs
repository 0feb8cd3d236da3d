//! A field's pace in logistic regression: a factor on its steps, which is learned too.
//!
//! No one rate suits both a field whose rare values all but decide the label, and one of a thousand
//! that are noise. If a field's steps tend to point the way that its weights have already gone, the
//! weights are too small, and the pace rises. If they tend to point back to zero, it falls:
//!
//! ```text
//! agreement = step · weight
//! pace     ← pace · (1 + AdaGrad's step for the agreement)
//! ```
//!
//! Logistic regression learns no output weights, so it keeps each pace, less 1, in the place of their
//! pending gradients, and the sums of squared agreements in the place of their sums.

use super::recipe::{FASTEST_PACE, SLOWEST_PACE, UNUSED};
use crate::optimizer::Descent;
use crate::simd::Simd;

/// The paces of all fields.
pub(super) struct Paces<'a> {
    pub descent: Descent,
    /// Each field's pace, less 1.
    pub excesses: &'a mut [f32],
    pub sums: &'a mut [f32],
}

impl Paces<'_> {
    /// The paces of a register of fields, from `first` on.
    #[inline(always)]
    pub fn get<S: Simd>(&self, simd: S, first: usize) -> S::Vector {
        simd.load(&self.excesses[first..]) + simd.splat(1.0)
    }

    /// Adapts those paces to one row's agreements.
    #[inline(always)]
    pub fn learn<S: Simd>(&mut self, simd: S, first: usize, agreement: S::Vector) {
        let old = self.get(simd, first);
        let old_sum = simd.load(&self.sums[first..]);
        let mut sum = old_sum;
        let pace = simd.mul_add(old, self.descent.step(simd, &mut sum, agreement), old);
        let pace = simd.max(pace, simd.splat(SLOWEST_PACE));
        let fastest = simd.splat(FASTEST_PACE);
        let pace = simd.if_positive(fastest - pace, pace, fastest);
        let used = old_sum - simd.splat(UNUSED);
        let excess = simd.if_positive(used, pace, old) - simd.splat(1.0);
        simd.store(excess, &mut self.excesses[first..]);
        simd.store(simd.if_positive(used, sum, old_sum), &mut self.sums[first..]);
    }
}
