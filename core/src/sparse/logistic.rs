//! Logistic regression: the sum of one weight for each field. A row's first float is its weight.

use super::kernel::Pass;

#[inline(always)]
pub(super) fn forward(pass: Pass, weights: &[f32]) -> f32 {
    // Padding points at the null row. Sums that take turns overlap; one long chain would not.
    let mut sums = [0.0; 4];
    for addresses in &pass.addresses.as_chunks::<4>().0[..pass.fields.div_ceil(4)] {
        sums = core::array::from_fn(|lane| {
            sums[lane] + weights[addresses[lane] as usize * pass.granule]
        });
    }
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}

/// Adds each field's step to its weight.
#[inline(always)]
pub(super) fn backward(pass: Pass, weights: &mut [f32], steps: &[f32]) {
    for (&address, step) in pass.addresses[..pass.fields].iter().zip(steps) {
        weights[address as usize * pass.granule] += step;
    }
}
