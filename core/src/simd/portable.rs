//! The back ends that need nothing beyond the compilation target.

use wide::f32x4;

use super::Simd;

/// 128-bit vectors through `wide`: SSE2, NEON or WebAssembly SIMD, fixed at compile time.
#[derive(Clone, Copy, Debug)]
pub struct Wide;

impl Simd for Wide {
    const LANES: usize = 4;
    type Vector = f32x4;

    #[inline(never)]
    fn vectorize<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline(always)]
    fn splat(self, value: f32) -> f32x4 {
        f32x4::splat(value)
    }

    #[inline(always)]
    fn load(self, from: &[f32]) -> f32x4 {
        bytemuck::pod_read_unaligned(bytemuck::cast_slice(&from[..4]))
    }

    #[inline(always)]
    fn store(self, vector: f32x4, to: &mut [f32]) {
        to[..4].copy_from_slice(vector.as_array());
    }

    #[inline(always)]
    fn mul_add(self, a: f32x4, b: f32x4, c: f32x4) -> f32x4 {
        a.mul_add(b, c)
    }

    #[inline(always)]
    fn sqrt(self, a: f32x4) -> f32x4 {
        a.sqrt()
    }

    #[inline(always)]
    fn max(self, a: f32x4, b: f32x4) -> f32x4 {
        a.fast_max(b)
    }

    #[inline(always)]
    fn if_positive(self, test: f32x4, yes: f32x4, no: f32x4) -> f32x4 {
        test.simd_gt(f32x4::ZERO).select(yes, no)
    }

    #[inline(always)]
    fn blend(self, mask: u16, yes: f32x4, no: f32x4) -> f32x4 {
        let lane = |bit: u16| -i32::from(mask >> bit & 1);
        bytemuck::cast::<_, f32x4>([lane(0), lane(1), lane(2), lane(3)]).select(yes, no)
    }

    #[inline(always)]
    fn sum(self, a: f32x4) -> f32 {
        a.reduce_add()
    }
}

/// One float at a time: for microcontrollers, and for applying a vector formula to one number.
#[derive(Clone, Copy, Debug)]
pub struct Scalar;

impl Simd for Scalar {
    const LANES: usize = 1;
    type Vector = f32;

    #[inline(always)]
    fn vectorize<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline(always)]
    fn splat(self, value: f32) -> f32 {
        value
    }

    #[inline(always)]
    fn load(self, from: &[f32]) -> f32 {
        from[0]
    }

    #[inline(always)]
    fn store(self, vector: f32, to: &mut [f32]) {
        to[0] = vector;
    }

    #[inline(always)]
    fn mul_add(self, a: f32, b: f32, c: f32) -> f32 {
        a * b + c
    }

    #[inline(always)]
    fn sqrt(self, a: f32) -> f32 {
        #[cfg(feature = "std")]
        return a.sqrt();
        #[cfg(all(not(feature = "std"), target_arch = "arm", target_abi = "eabihf"))]
        {
            let mut root = a;
            // SAFETY: the hard-float ABI implies an FPU, and only the named registers change.
            unsafe {
                core::arch::asm!(
                    "vmov s0, {0}", "vsqrt.f32 s0, s0", "vmov {0}, s0",
                    inout(reg) root, out("s0") _, options(pure, nomem, nostack),
                );
            }
            root
        }
        #[cfg(not(any(feature = "std", all(target_arch = "arm", target_abi = "eabihf"))))]
        return libm::sqrtf(a);
    }

    #[inline(always)]
    fn max(self, a: f32, b: f32) -> f32 {
        if a > b { a } else { b }
    }

    #[inline(always)]
    fn if_positive(self, test: f32, yes: f32, no: f32) -> f32 {
        if test > 0.0 { yes } else { no }
    }

    #[inline(always)]
    fn blend(self, mask: u16, yes: f32, no: f32) -> f32 {
        if mask & 1 == 1 { yes } else { no }
    }

    #[inline(always)]
    fn sum(self, a: f32) -> f32 {
        a
    }
}
