//! AVX-512, AVX2 and NEON, through `fearless_simd`, which can choose among them at run time.

use core::marker::PhantomData;

use fearless_simd::f32x8;
use fearless_simd::prelude::*;

/// Adapts one of `fearless_simd`'s tokens, and one of its vectors, to [`super::Simd`].
#[derive(Clone, Copy)]
pub(super) struct Native<T, V>(T, PhantomData<V>);

/// With the widest registers that the instruction set has.
pub(super) fn widest<T: Simd>(token: T) -> Native<T, T::f32s> {
    Native(token, PhantomData)
}

impl<T: Simd, V: SimdFloat<T, Element = f32>> super::Simd for Native<T, V> {
    const LANES: usize = V::LEN;
    type Vector = V;

    #[inline(always)]
    fn halved(self) -> impl super::Simd {
        Native::<T, f32x8<T>>(self.0, PhantomData)
    }

    #[inline(always)]
    fn vectorize<R>(self, work: impl FnOnce() -> R) -> R {
        self.0.vectorize(work)
    }

    #[inline(always)]
    fn splat(self, value: f32) -> V {
        V::splat(self.0, value)
    }

    #[inline(always)]
    fn load(self, from: &[f32]) -> V {
        V::from_slice(self.0, &from[..Self::LANES])
    }

    #[inline(always)]
    fn store(self, vector: V, to: &mut [f32]) {
        vector.store_slice(&mut to[..Self::LANES]);
    }

    #[inline(always)]
    fn mul_add(self, a: V, b: V, c: V) -> V {
        a.mul_add(b, c)
    }

    #[inline(always)]
    fn sqrt(self, a: V) -> V {
        a.sqrt()
    }

    #[inline(always)]
    fn max(self, a: V, b: V) -> V {
        a.max(b)
    }

    #[inline(always)]
    fn if_positive(self, test: V, yes: V, no: V) -> V {
        test.simd_gt(0.0).select(yes, no)
    }

    #[inline(always)]
    fn blend(self, mask: u16, yes: V, no: V) -> V {
        V::Mask::from_bitmask(self.0, mask.into()).select(yes, no)
    }

    #[inline(always)]
    fn sum(self, a: V) -> f32 {
        a.reduce_sum()
    }
}
