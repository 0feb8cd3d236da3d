//! Finding bytes 64 at a time.

use wide::u8x16;

pub(super) const BLOCK: usize = 64;

/// Bit `i` says whether byte `i` is one of those wanted.
#[inline(always)]
pub(super) fn mask<const N: usize>(block: &[u8; BLOCK], wanted: [u8; N]) -> u64 {
    let parts: [u8x16; 4] = bytemuck::cast(*block);
    (0..).zip(parts).fold(0, |mask, (at, part)| {
        let found = wanted
            .iter()
            .fold(u8x16::ZERO, |found, &byte| found | part.simd_eq(u8x16::splat(byte)));
        mask | u64::from(found.to_bitmask()) << (16 * at)
    })
}
