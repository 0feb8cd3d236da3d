//! Arrow's strings, read where they lie, as the cells of delimited text are.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, GenericStringArray, OffsetSizeTrait};
use arrow_buffer::Buffer;

use crate::table::TextColumn;

/// An array of strings in the form of a [`TextColumn`]. A null is an empty cell.
pub struct Strings {
    bytes: Buffer,
    /// For each row, where its text starts, and one past the byte that follows it.
    spans: Vec<[u32; 2]>,
    /// Where each row's span is among the numbers of all.
    rows: Vec<u32>,
}

impl Strings {
    /// `None` unless the array holds strings back to back, and under 4 GB of them.
    pub fn new(array: &ArrayRef) -> Option<Self> {
        match array.as_string_opt::<i32>() {
            Some(strings) => Self::of(strings),
            None => Self::of(array.as_string_opt::<i64>()?),
        }
    }

    fn of<O: OffsetSizeTrait>(strings: &GenericStringArray<O>) -> Option<Self> {
        let offsets = strings.value_offsets();
        let first = offsets[0].as_usize();
        let last = offsets[strings.len()].as_usize();
        if (last - first).max(2 * strings.len()) >= u32::MAX as usize {
            return None;
        }
        let rows = (0..strings.len() as u32).map(|row| 2 * row).collect();
        let place = |offset: O| (offset.as_usize() - first) as u32;
        let mut spans: Vec<_> =
            offsets.array_windows().map(|&[start, end]| [place(start), place(end) + 1]).collect();
        for (span, is_valid) in spans.iter_mut().zip(strings.nulls().into_iter().flatten()) {
            if !is_valid {
                span[1] = span[0] + 1;
            }
        }
        Some(Self { bytes: strings.values().slice_with_length(first, last - first), spans, rows })
    }

    pub fn column(&self) -> TextColumn<'_> {
        TextColumn { bytes: &self.bytes, starts: self.spans.as_flattened(), rows: &self.rows }
    }
}
