//! The first weights of every model come from here.

/// A number from −1 to 1 that looks random, and is the same on every machine.
#[inline(always)]
pub(crate) fn noise(seed: u32, position: u32) -> f32 {
    let mut bits = seed.wrapping_add(position.wrapping_mul(0x9E37_79B9));
    bits = (bits ^ bits >> 16).wrapping_mul(0x21F0_AAAD);
    bits = (bits ^ bits >> 15).wrapping_mul(0x735A_2D97);
    bits as i32 as f32 / -(i32::MIN as f32)
}
