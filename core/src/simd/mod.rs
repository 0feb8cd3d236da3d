//! The few vector operations that the kernels are written over, and the choice among back ends.
//!
//! Memory is laid out in 16-float [`Line`]s on every machine. A back end works on a line in
//! register-sized parts, so that a kernel's tile fits the registers that the CPU really has.

#[cfg(all(feature = "std", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod native;
mod portable;

use core::ops::{Add, Div, Mul, Sub};

use bytemuck::{Pod, Zeroable};
pub use portable::{Scalar, Wide};

/// The floats in a cache line.
pub const LINE: usize = 16;

/// Whether the target has vector registers at all. Without them, small code matters more than
/// unrolled code, and only [`Scalar`] kernels are compiled.
pub const HAS_VECTORS: bool =
    cfg!(any(target_feature = "sse2", target_feature = "neon", target_feature = "simd128"));

/// One cache line of floats.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Line(pub [f32; LINE]);

impl Line {
    /// A line of zeros, for static buffers.
    pub const ZERO: Self = Self([0.0; LINE]);
}

/// Lines as the floats in them.
#[inline(always)]
pub fn floats(lines: &[Line]) -> &[f32] {
    bytemuck::cast_slice(lines)
}

/// Lines as the floats in them.
#[inline(always)]
pub fn floats_mut(lines: &mut [Line]) -> &mut [f32] {
    bytemuck::cast_slice_mut(lines)
}

/// An instruction set. A value of the type proves that the CPU has it.
///
/// Code generic over this trait must be `#[inline(always)]` up to a call of [`Simd::vectorize`].
pub trait Simd: Copy {
    /// The floats in a register: a divisor of [`LINE`].
    const LANES: usize;
    /// A register of floats.
    type Vector: Copy
        + Add<Output = Self::Vector>
        + Sub<Output = Self::Vector>
        + Mul<Output = Self::Vector>
        + Div<Output = Self::Vector>;

    /// The same instruction set with half of each register. Only for one whose `LANES` is [`LINE`].
    fn halved(self) -> impl Simd {
        self
    }
    /// Runs `work`, an `#[inline(always)]` closure, compiled for this instruction set.
    fn vectorize<R>(self, work: impl FnOnce() -> R) -> R;
    /// `value` in every lane.
    fn splat(self, value: f32) -> Self::Vector;
    /// The first `LANES` floats of `from`.
    fn load(self, from: &[f32]) -> Self::Vector;
    /// Overwrites the first `LANES` floats of `to`.
    fn store(self, vector: Self::Vector, to: &mut [f32]);
    /// `a · b + c`, fused where the CPU can.
    fn mul_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector;
    /// The square root of each lane.
    fn sqrt(self, a: Self::Vector) -> Self::Vector;
    /// The larger of each pair of lanes, and `b` or NaN where either is NaN.
    fn max(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `yes` in the lanes where `test` is above zero, and `no` in the others.
    fn if_positive(self, test: Self::Vector, yes: Self::Vector, no: Self::Vector) -> Self::Vector;
    /// `yes` in the lanes whose bit is set in `mask`, a constant, and `no` in the others.
    fn blend(self, mask: u16, yes: Self::Vector, no: Self::Vector) -> Self::Vector;
    /// The sum of the lanes.
    fn sum(self, a: Self::Vector) -> f32;
}

/// Work that is written once and can run on any back end.
pub trait Job {
    /// What the work returns.
    type Output;
    /// Does the work, calling [`Simd::vectorize`] around its loops.
    fn run<S: Simd>(self, simd: S) -> Self::Output;
}

/// An instruction set that this CPU has, chosen at run time.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Backend {
    /// 512-bit vectors.
    #[cfg(all(feature = "std", target_arch = "x86_64"))]
    Avx512(fearless_simd::Avx512),
    /// 256-bit vectors with fused multiply-add.
    #[cfg(all(feature = "std", target_arch = "x86_64"))]
    Avx2(fearless_simd::Avx2),
    /// Arm's 128-bit vectors with fused multiply-add.
    #[cfg(all(feature = "std", target_arch = "aarch64"))]
    Neon(fearless_simd::Neon),
    /// Whatever the compilation target guarantees: SSE2, NEON, WebAssembly SIMD or plain floats.
    Wide,
}

impl Backend {
    /// The names of this architecture's back ends, whether or not this CPU can run them.
    pub const NAMES: &[&str] = &[
        #[cfg(target_arch = "x86_64")]
        "avx512",
        #[cfg(target_arch = "x86_64")]
        "avx2",
        #[cfg(target_arch = "aarch64")]
        "neon",
        "wide",
    ];

    /// The back ends that this CPU can run, fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        [
            #[cfg(all(feature = "std", target_arch = "x86_64"))]
            fearless_simd::Level::new().as_avx512().map(Self::Avx512),
            #[cfg(all(feature = "std", target_arch = "x86_64"))]
            fearless_simd::Level::new().as_avx2().map(Self::Avx2),
            #[cfg(all(feature = "std", target_arch = "aarch64"))]
            fearless_simd::Level::new().as_neon().map(Self::Neon),
            Some(Self::Wide),
        ]
        .into_iter()
        .flatten()
    }

    /// The fastest back end that this CPU can run.
    pub fn best() -> Self {
        Self::available().next().unwrap_or(Self::Wide)
    }

    /// The name that users see and choose by.
    pub fn name(self) -> &'static str {
        match self {
            #[cfg(all(feature = "std", target_arch = "x86_64"))]
            Self::Avx512(_) => "avx512",
            #[cfg(all(feature = "std", target_arch = "x86_64"))]
            Self::Avx2(_) => "avx2",
            #[cfg(all(feature = "std", target_arch = "aarch64"))]
            Self::Neon(_) => "neon",
            Self::Wide => "wide",
        }
    }

    /// Runs `job` on this back end.
    #[inline]
    pub fn run<J: Job>(self, job: J) -> J::Output {
        match self {
            #[cfg(all(feature = "std", target_arch = "x86_64"))]
            Self::Avx512(token) => job.run(native::widest(token)),
            #[cfg(all(feature = "std", target_arch = "x86_64"))]
            Self::Avx2(token) => job.run(native::widest(token)),
            #[cfg(all(feature = "std", target_arch = "aarch64"))]
            Self::Neon(token) => job.run(native::widest(token)),
            Self::Wide if const { HAS_VECTORS } => job.run(Wide),
            Self::Wide => job.run(Scalar),
        }
    }

    /// Runs `work`, an `#[inline(always)]` closure, compiled for this back end's instruction set.
    #[inline(always)]
    pub fn vectorize<R>(self, work: impl FnOnce() -> R) -> R {
        struct Plain<W>(W);
        impl<R, W: FnOnce() -> R> Job for Plain<W> {
            type Output = R;

            #[inline(always)]
            fn run<S: Simd>(self, simd: S) -> R {
                simd.vectorize(self.0)
            }
        }
        self.run(Plain(work))
    }
}

/// Prefetches the cache line at `place`, which need not be valid.
#[inline(always)]
pub fn prefetch<T>(place: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint that never faults, and every x86-64 CPU has it.
    unsafe {
        core::arch::x86_64::_mm_prefetch(place.cast(), core::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch is a hint that never faults.
    unsafe {
        core::arch::asm!("prfm pldl1keep, [{}]", in(reg) place, options(nostack, preserves_flags));
    }
    let _ = place;
}

/// Prefetches `len` items from `place` on, which need not be valid, well before they are used. If
/// they are to be `written`, other cores give up their copies meanwhile.
#[inline(always)]
pub fn prefetch_span<T>(place: *const T, len: usize, written: bool) {
    for line in 0..(len * size_of::<T>()).div_ceil(size_of::<Line>()) {
        let place = place.cast::<Line>().wrapping_add(line);
        #[cfg(target_arch = "x86_64")]
        // SAFETY: both are hints that never fault; an x86-64 CPU without the first passes over it.
        unsafe {
            if written {
                core::arch::asm!("prefetchw [{}]", in(reg) place.addr(), options(nomem, nostack, preserves_flags));
            } else {
                core::arch::x86_64::_mm_prefetch(place.cast(), core::arch::x86_64::_MM_HINT_T1);
            }
        }
        #[cfg(not(target_arch = "x86_64"))]
        prefetch(place);
    }
    let _ = written;
}
