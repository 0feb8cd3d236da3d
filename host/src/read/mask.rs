//! Finding bytes 64 at a time.

use fearless_simd::prelude::*;
use fearless_simd::u8x64;

pub(super) const BLOCK: usize = 64;

/// Bit `i` says whether byte `i` is one of those wanted.
#[inline(always)]
pub(super) fn mask<S: Simd, const N: usize>(simd: S, block: &[u8; BLOCK], wanted: [u8; N]) -> u64 {
    let bytes = u8x64::from_slice(simd, block);
    let mut found = bytes.simd_eq(wanted[0]);
    for &byte in &wanted[1..] {
        found |= bytes.simd_eq(byte);
    }
    found.to_bitmask()
}

/// Appends `offset` plus the number of each bit that is set.
#[inline(always)]
pub(super) fn push_places(places: &mut Vec<u32>, offset: usize, mut bits: u64) {
    let len = places.len() + bits.count_ones() as usize;
    // Writing eight at a time, past the last bit if need be, spares a mispredicted branch.
    while places.len() < len {
        let mut eight = [0; 8];
        for place in &mut eight {
            *place = offset as u32 + bits.trailing_zeros();
            bits &= bits.wrapping_sub(1);
        }
        places.extend_from_slice(&eight);
    }
    places.truncate(len);
}
