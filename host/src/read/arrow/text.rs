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
        let (first, last) = (offsets[0].as_usize(), offsets[strings.len()].as_usize());
        let rows = (0..u32::try_from(strings.len() * 2).ok()?).step_by(2).collect();
        u32::try_from(last - first + 1).ok()?;
        let place = |offset: O| (offset.as_usize() - first) as u32;
        let mut spans: Vec<_> =
            offsets.array_windows().map(|&[start, end]| [place(start), place(end) + 1]).collect();
        for (span, is_valid) in spans.iter_mut().zip(strings.nulls().into_iter().flatten()) {
            span[1] = if is_valid { span[1] } else { span[0] + 1 };
        }
        Some(Self { bytes: strings.values().slice(first), spans, rows })
    }

    pub fn column(&self) -> TextColumn<'_> {
        TextColumn { bytes: &self.bytes, starts: self.spans.as_flattened(), rows: &self.rows }
    }
}
