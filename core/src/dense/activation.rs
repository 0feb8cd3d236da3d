//! The units' functions, their derivatives, and the softmax.

use crate::loss::exp;
use crate::simd::{LINE, Scalar, Simd};

/// Past this, a sigmoid is within 2·10⁻⁹ of 0 or 1; going on would only breed subnormals.
const SATURATED: f32 = 20.0;
/// No probability falls further below the greatest, so that none is subnormal.
const LEAST_EXPONENT: f32 = -70.0;
/// An error below this teaches nothing. As a zero it is skipped, and cannot breed subnormals.
const NEGLIGIBLE: f32 = 1e-9;

/// The function of the hidden units.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Activation {
    /// `max(0, s)`.
    #[default]
    Relu,
    /// `1 / (1 + e⁻ˢ)`.
    Sigmoid,
    /// The hyperbolic tangent.
    Tanh,
}

impl Activation {
    /// Every function, in the order of its number in the model file.
    pub const ALL: [Self; 3] = [Self::Relu, Self::Sigmoid, Self::Tanh];

    /// The name that users see and choose by.
    pub fn name(self) -> &'static str {
        ["relu", "sigmoid", "tanh"][self as usize]
    }

    /// Weights start uniform within this many times `±√(6 / (inputs + units))`.
    pub(super) fn gain(self) -> f32 {
        [core::f32::consts::SQRT_2, 4.0, 1.0][self as usize]
    }

    /// Turns sums into the units' values. NaN stays NaN.
    #[inline(always)]
    pub(super) fn apply(self, sums: &mut [f32]) {
        // tanh(s) = 2 · sigmoid(2s) − 1
        let (stretch, shift) = if self == Self::Tanh { (2.0, 1.0) } else { (1.0, 0.0) };
        if self == Self::Relu {
            for sum in sums {
                *sum = if *sum < 0.0 { 0.0 } else { *sum };
            }
        } else {
            for sum in sums {
                let exponent = at_least(-at_least(stretch * *sum, -SATURATED), -SATURATED);
                *sum = stretch / (1.0 + exp(exponent)) - shift;
            }
        }
    }

    /// Turns the units' values into their errors: the slope there, times what came from `above`.
    #[inline(always)]
    pub(super) fn pass_back<S: Simd>(self, simd: S, values: &mut [f32], above: &[f32]) {
        let (zero, one) = (simd.splat(0.0), simd.splat(1.0));
        for (part, above) in values.chunks_exact_mut(S::LANES).zip(above.chunks_exact(S::LANES)) {
            let value = simd.load(part);
            let slope = match self {
                Self::Relu => simd.if_positive(value, one, zero),
                Self::Sigmoid => value * (one - value),
                Self::Tanh => one - value * value,
            };
            simd.store(unless_negligible(simd, slope * simd.load(above)), part);
        }
    }
}

#[inline(always)]
pub(super) fn unless_negligible<S: Simd>(simd: S, error: S::Vector) -> S::Vector {
    zero_below(simd, error, NEGLIGIBLE)
}

/// Zero in the lanes whose size is below `least`. NaN stays NaN.
#[inline(always)]
pub(super) fn zero_below<S: Simd>(simd: S, vector: S::Vector, least: f32) -> S::Vector {
    let zero = simd.splat(0.0);
    simd.if_positive(simd.splat(least) - simd.max(vector, zero - vector), zero, vector)
}

/// Unlike `f32::max`, this keeps a NaN.
#[inline(always)]
fn at_least(number: f32, least: f32) -> f32 {
    if number < least { least } else { number }
}

/// The class with the greatest logit or probability; the first of them in a tie.
#[inline]
pub fn most_likely(scores: &[f32]) -> usize {
    (0..scores.len()).fold(0, |best, class| if scores[class] > scores[best] { class } else { best })
}

/// Turns finite logits into probabilities, however large they are.
#[inline]
pub fn softmax(logits: &mut [f32]) {
    normalize(Scalar, logits);
}

/// Like [`softmax`], and returns the cross-entropy, in nats, against the class `label`.
#[inline]
pub fn softmax_with_loss(logits: &mut [f32], label: usize) -> f32 {
    softmax_with_loss_in(Scalar, logits, label)
}

#[inline(always)]
pub(super) fn softmax_with_loss_in<S: Simd>(simd: S, logits: &mut [f32], label: usize) -> f32 {
    let own = logits[label];
    let (greatest, total) = normalize(simd, logits);
    greatest - own + libm::logf(total)
}

/// The softmax of whole vectors. Returns the greatest logit and `Σ exp(logit − greatest)`.
#[inline(always)]
fn normalize<S: Simd>(simd: S, logits: &mut [f32]) -> (f32, f32) {
    let (mut most, mut total) = (simd.splat(f32::MIN), simd.splat(0.0));
    for part in logits.chunks_exact(S::LANES) {
        most = simd.max(most, simd.load(part));
    }
    let lanes = &mut [0.0; LINE][..S::LANES];
    simd.store(most, lanes);
    let greatest = lanes.iter().fold(f32::MIN, |most, &lane| Scalar.max(most, lane));
    for part in logits.chunks_exact_mut(S::LANES) {
        for logit in &mut *part {
            *logit = exp(at_least(*logit - greatest, LEAST_EXPONENT));
        }
        total = total + simd.load(part);
    }
    let total = simd.sum(total);
    for part in logits.chunks_exact_mut(S::LANES) {
        simd.store(simd.load(part) / simd.splat(total), part);
    }
    (greatest, total)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extreme_logits_give_finite_results() {
        let mut logits = [1e30, -1e30, 1e30];
        assert_eq!(softmax_with_loss(&mut logits, 1), 2e30);
        assert_eq!((logits[0], logits[2]), (0.5, 0.5));
        assert!(logits[1].is_normal() && logits[1] < 1e-30);
    }

    #[test]
    fn units_saturate_and_keep_nan() {
        for (activation, low, high) in
            [(Activation::Sigmoid, 0.0, 1.0), (Activation::Tanh, -1.0, 1.0)]
        {
            let mut sums = [-1e30, 1e30, f32::NAN];
            activation.apply(&mut sums);
            assert!((sums[0] - low).abs() < 1e-8 && sums[1] == high && sums[2].is_nan());
        }
    }
}
