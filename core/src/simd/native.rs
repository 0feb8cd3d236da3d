//! AVX-512, AVX2 and NEON, through `fearless_simd`, which can choose among them at run time.

use fearless_simd::prelude::*;

/// Adapts one of `fearless_simd`'s tokens to [`super::Simd`].
#[derive(Clone, Copy)]
pub(super) struct Native<T>(pub T);

impl<T: Simd> super::Simd for Native<T> {
    const LANES: usize = T::f32s::LEN;
    type Vector = T::f32s;

    #[inline(always)]
    fn vectorize<R>(self, work: impl FnOnce() -> R) -> R {
        self.0.vectorize(work)
    }

    #[inline(always)]
    fn splat(self, value: f32) -> T::f32s {
        T::f32s::splat(self.0, value)
    }

    #[inline(always)]
    fn load(self, from: &[f32]) -> T::f32s {
        T::f32s::from_slice(self.0, &from[..Self::LANES])
    }

    #[inline(always)]
    fn store(self, vector: T::f32s, to: &mut [f32]) {
        vector.store_slice(&mut to[..Self::LANES]);
    }

    #[inline(always)]
    fn mul_add(self, a: T::f32s, b: T::f32s, c: T::f32s) -> T::f32s {
        a.mul_add(b, c)
    }

    #[inline(always)]
    fn sqrt(self, a: T::f32s) -> T::f32s {
        a.sqrt()
    }

    #[inline(always)]
    fn max(self, a: T::f32s, b: T::f32s) -> T::f32s {
        a.max(b)
    }

    #[inline(always)]
    fn if_positive(self, test: T::f32s, yes: T::f32s, no: T::f32s) -> T::f32s {
        test.simd_gt(0.0).select(yes, no)
    }

    #[inline(always)]
    fn blend(self, mask: u16, yes: T::f32s, no: T::f32s) -> T::f32s {
        T::mask32s::from_bitmask(self.0, mask.into()).select(yes, no)
    }

    #[inline(always)]
    fn sum(self, a: T::f32s) -> f32 {
        a.reduce_sum()
    }
}
