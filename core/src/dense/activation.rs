//! The units' functions and their derivatives.

use crate::math::{at_least, exp};
use crate::simd::Simd;

/// Past this, a sigmoid is within 2·10⁻⁹ of 0 or 1; going further would only produce subnormals,
/// which are slow.
const SATURATED: f32 = 20.0;
/// An error below this teaches nothing. As a zero it is skipped, and cannot lead to subnormals.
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
        let zero = simd.splat(0.0);
        let one = simd.splat(1.0);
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

#[cfg(test)]
mod tests {
    use super::*;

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
