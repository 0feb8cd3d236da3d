//! Logistic regression: the sum of one weight for each field. A row's first float is its weight.

use super::Pass;

/// # Safety
/// Each of the pass's starts must be within `weights`.
#[inline(always)]
pub(super) unsafe fn forward(pass: Pass, weights: &[f32]) -> f32 {
    // With four sums, each addition need not wait for the last. Padding points at the null row.
    let mut sums = [0.0; 4];
    for starts in &pass.starts.as_chunks::<4>().0[..pass.fields.div_ceil(4)] {
        // SAFETY: the caller's.
        let weight = |lane: usize| unsafe { weights.get_unchecked(starts[lane]) };
        sums = core::array::from_fn(|lane| sums[lane] + weight(lane));
    }
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}

/// Adds each field's step to its weight.
///
/// # Safety
/// As for [`forward`].
#[inline(always)]
pub(super) unsafe fn backward(pass: Pass, weights: &mut [f32], steps: &[f32]) {
    for (&start, step) in pass.starts[..pass.fields].iter().zip(steps) {
        // SAFETY: the caller's.
        unsafe { *weights.get_unchecked_mut(start) += step };
    }
}
