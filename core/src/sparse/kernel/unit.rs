//! The hidden unit: its value and its derivative, for one float or a register of them.
//!
//! The weights that meet in a unit are *combined*, and the total is *activated*. The logit is the
//! output neuron's bias plus the sum of `v · hidden` over all units.

use crate::simd::Simd;
use crate::sparse::Kind;

pub(crate) trait Formula: Copy {
    const KIND: Kind;
    /// The combination of no weights.
    const NEUTRAL: f32;

    fn combine<S: Simd>(simd: S, a: S::Vector, b: S::Vector) -> S::Vector;

    /// The hidden value. Only a unit that has a bias calls for it.
    fn activate<S: Simd>(simd: S, total: S::Vector, bias: impl FnOnce() -> S::Vector) -> S::Vector;

    /// ∂logit/∂weight, given the combination of the unit's other weights. For a unit with a bias,
    /// this is ∂logit/∂bias too.
    fn slope<S: Simd>(simd: S, v: S::Vector, others: S::Vector, hidden: S::Vector) -> S::Vector;
}

/// `hidden = a · b`. With `FIXED` output weights of 1 and only singles, this is logistic
/// regression.
#[derive(Clone, Copy)]
pub(crate) struct Product<const FIXED: bool = false>;

impl<const FIXED: bool> Formula for Product<FIXED> {
    const KIND: Kind = if FIXED { Kind::Logistic } else { Kind::Product };
    const NEUTRAL: f32 = 1.0;

    #[inline(always)]
    fn combine<S: Simd>(_: S, a: S::Vector, b: S::Vector) -> S::Vector {
        a * b
    }

    #[inline(always)]
    fn activate<S: Simd>(_: S, total: S::Vector, _: impl FnOnce() -> S::Vector) -> S::Vector {
        total
    }

    #[inline(always)]
    fn slope<S: Simd>(_: S, v: S::Vector, others: S::Vector, _: S::Vector) -> S::Vector {
        v * others
    }
}

/// `hidden = max(0, a + b + bias)`.
#[derive(Clone, Copy)]
pub(crate) struct Relu;

impl Formula for Relu {
    const KIND: Kind = Kind::Relu;
    const NEUTRAL: f32 = 0.0;

    #[inline(always)]
    fn combine<S: Simd>(_: S, a: S::Vector, b: S::Vector) -> S::Vector {
        a + b
    }

    #[inline(always)]
    fn activate<S: Simd>(simd: S, total: S::Vector, bias: impl FnOnce() -> S::Vector) -> S::Vector {
        simd.max(simd.splat(0.0), total + bias())
    }

    #[inline(always)]
    fn slope<S: Simd>(simd: S, v: S::Vector, _: S::Vector, hidden: S::Vector) -> S::Vector {
        simd.if_positive(hidden, v, simd.splat(0.0))
    }
}
