//! Finding and comparing many bytes at a time.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};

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

/// The places of the bytes that are among those `listed`, or else of those that are not.
pub(crate) fn places<const N: usize>(bytes: &[u8], listed: [u8; N], among: bool) -> Vec<u32> {
    let mut places = Vec::with_capacity(bytes.len() / 2);
    let flip = if among { 0 } else { u64::MAX };
    let (blocks, rest) = bytes.as_chunks();
    let mut last = [0; BLOCK];
    last[..rest.len()].copy_from_slice(rest);
    dispatch!(Level::new(), simd => {
        for (number, block) in blocks.iter().enumerate() {
            push_places(&mut places, number * BLOCK, mask(simd, block, listed) ^ flip);
        }
        let found = (mask(simd, &last, listed) ^ flip) & !(u64::MAX << rest.len());
        push_places(&mut places, blocks.len() * BLOCK, found);
    });
    places
}

/// Text that other text is often tested for starting with.
pub(super) struct Prefix<'a> {
    text: &'a [u8],
    /// Its first 16 bytes, and a bit for each that it has.
    front: wide::u8x16,
    mask: u32,
}

impl<'a> Prefix<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        let len = text.len().min(16);
        let mut front = [0; 16];
        front[..len].copy_from_slice(&text[..len]);
        Self { text, front: front.into(), mask: (1 << len) - 1 }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.text.len()
    }

    /// Whether `text` starts with it. For text of under 16 bytes, the answer is always no.
    #[inline(always)]
    pub fn begins(&self, text: &[u8]) -> bool {
        let differences =
            |&front: &[u8; 16]| !self.front.simd_eq(wide::u8x16::from(front)).to_bitmask();
        text.first_chunk().is_some_and(|front| differences(front) & self.mask == 0)
            && (self.text.len() <= 16 || text.starts_with(self.text))
    }
}
