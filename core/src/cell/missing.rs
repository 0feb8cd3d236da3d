//! The spellings that mean "missing", such as `NA` or `-999`.

use bytemuck::{Pod, Zeroable};

use super::{Cell, DEFAULT_MISSING, MISSING, hash};
use crate::simd::HAS_VECTORS;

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

    /// The value that its spelling has where it does not mean "missing".
    pub fn value(self) -> u32 {
        self.value
    }
}

/// The values of the usual spellings that have a byte which sorts before `0`, and zeros for the rest.
const PUNCTUATED: [u32; DEFAULT_MISSING.len()] = {
    let mut values = [0; DEFAULT_MISSING.len()];
    let mut position = 0;
    while position < values.len() {
        let spelling = DEFAULT_MISSING[position].as_bytes();
        let mut rest = spelling;
        while let [byte, later @ ..] = rest {
            if *byte < b'0' {
                values[position] = hash(spelling);
            }
            rest = later;
        }
        position += 1;
    }
    values
};

/// A Bloom filter of some markers, which spares most cells the search among them.
#[derive(Clone, Copy, Debug, Default)]
struct Filter {
    longest: usize,
    /// A bit for each marker's lowest byte, and one for its next.
    bits: [usize; 2],
}

impl Filter {
    fn add(&mut self, marker: Marker) {
        self.longest = self.longest.max(marker.len.into());
        self.bits[0] |= 1usize.wrapping_shl(marker.value);
        self.bits[1] |= 1usize.wrapping_shl(marker.value >> 8);
    }

    #[inline(always)]
    fn may_have(&self, len: usize, value: u32) -> bool {
        len <= self.longest
            && self.bits[0].wrapping_shr(value) & self.bits[1].wrapping_shr(value >> 8) & 1 != 0
    }
}

/// The spellings that mean "missing", and whether a non-breaking space counts as a space.
#[derive(Clone, Copy, Debug, Default)]
pub struct Missing<'a> {
    markers: &'a [Marker],
    all: Filter,
    /// The markers less those that are known to have punctuation, as all the long ones do.
    words: Filter,
    numeric: bool,
    joins_spaces: bool,
}

impl<'a> Missing<'a> {
    /// Treats these markers, and empty cells, as missing.
    pub fn new(markers: &'a [Marker]) -> Self {
        let mut missing = Self { markers, ..Self::default() };
        for &marker in markers {
            missing.all.add(marker);
            if HAS_VECTORS && !PUNCTUATED.contains(&marker.value) {
                missing.words.add(marker);
            }
            missing.numeric |= marker.numeric != 0;
        }
        if !HAS_VECTORS {
            missing.words = missing.all;
        }
        missing
    }

    /// The same, taking a non-breaking space for a space or not.
    pub fn joining_spaces(self, joins_spaces: bool) -> Self {
        Self { joins_spaces, ..self }
    }

    /// Whether a non-breaking space counts as a space.
    #[inline]
    pub fn joins_spaces(&self) -> bool {
        self.joins_spaces
    }

    /// Whether a cell that holds a number or a time can be missing.
    #[inline]
    pub fn has_numbers(self) -> bool {
        self.numeric
    }

    /// The value of a canonical spelling, which is [`MISSING`] if it is one of these.
    #[inline(always)]
    pub(super) fn value_of(&self, spelling: &[u8]) -> u32 {
        self.filtered_value(spelling, &self.all)
    }

    /// The same for a spelling in which no byte sorts before `0`.
    #[inline(always)]
    pub(super) fn value_of_word(&self, spelling: &[u8]) -> u32 {
        self.filtered_value(spelling, &self.words)
    }

    #[inline(always)]
    fn filtered_value(&self, spelling: &[u8], filter: &Filter) -> u32 {
        let value = hash(spelling);
        let marked = filter.may_have(spelling.len(), value)
            && self.markers.iter().any(|marker| marker.value == value);
        if marked { MISSING } else { value }
    }
}
