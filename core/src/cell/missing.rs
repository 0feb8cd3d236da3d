//! The spellings that mean "missing", such as `NA` or `-999`.

use bytemuck::{Pod, Zeroable};

use super::{Cell, MISSING, hash};

/// A spelling that means "missing", as the model file holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub struct Marker {
    value: u32,
    len: u16,
    /// 1 if the spelling could also be read as a number or a time.
    numeric: u16,
}

impl Marker {
    /// The marker for cells that are spelled like `text`.
    pub fn new(text: &str) -> Self {
        let cell = Cell::from(text);
        let numeric = u16::from(cell.number().is_some() || cell.time().is_some());
        let marker = |spelling: &[u8]| {
            let len = spelling.len().try_into().unwrap_or(u16::MAX);
            Self { value: hash(spelling), len, numeric }
        };
        cell.spell(marker).unwrap_or(Self::zeroed())
    }
}

/// The spellings that mean "missing".
#[derive(Clone, Copy, Debug, Default)]
pub struct Missing<'a> {
    markers: &'a [Marker],
    longest: usize,
    /// A Bloom filter of the markers, which spares most short cells the search.
    filter: usize,
    numeric: bool,
}

impl<'a> Missing<'a> {
    /// Treats these markers, and empty cells, as missing.
    pub fn new(markers: &'a [Marker]) -> Self {
        let longest = markers.iter().fold(0, |most, marker| marker.len.max(most)).into();
        let filter = markers.iter().fold(0, |filter, marker| filter | Self::bits(marker.value));
        Self { markers, longest, filter, numeric: markers.iter().any(|marker| marker.numeric != 0) }
    }

    /// Whether a cell that holds a number or a time can be missing.
    #[inline]
    pub fn has_numbers(self) -> bool {
        self.numeric
    }

    /// A value's two bits in the Bloom filter.
    #[inline(always)]
    fn bits(value: u32) -> usize {
        1 << (value % usize::BITS) | 1 << ((value >> 8) % usize::BITS)
    }

    /// The value of a canonical spelling, which is [`MISSING`] if it is one of these.
    #[inline(always)]
    pub(super) fn value_of(&self, spelling: &[u8]) -> u32 {
        let value = hash(spelling);
        let marked = spelling.len() <= self.longest
            && Self::bits(value) & !self.filter == 0
            && self.markers.iter().any(|marker| marker.value == value);
        if marked { MISSING } else { value }
    }
}
