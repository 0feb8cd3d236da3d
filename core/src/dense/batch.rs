//! Lists of non-zero numbers: the form in which every matrix meets the kernel.

use bytemuck::{Pod, Zeroable};

use crate::simd::prefetch_span;

/// A number of a list, and its position among the numbers that the list stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Input {
    /// The position, which rises along a list. One past the model's inputs adds nothing.
    pub index: u32,
    /// The number, already scaled.
    pub value: f32,
}

/// Where one list lies among the numbers of many.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Span {
    /// The position of its first number.
    pub start: u32,
    /// The position after its last.
    pub end: u32,
}

/// Rows as lists. Spans come in any order, so shuffling moves no numbers.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    /// The non-zero numbers of these rows, and perhaps of others.
    pub inputs: &'a [Input],
    /// One for each row.
    pub spans: &'a [Span],
}

impl<'a> Batch<'a> {
    /// One row's list, which is empty if the row or its span is out of range.
    #[inline(always)]
    pub fn list(self, row: usize) -> &'a [Input] {
        let list = |span: &Span| self.inputs.get(span.start as usize..span.end as usize);
        self.spans.get(row).and_then(list).unwrap_or_default()
    }

    #[inline(always)]
    pub(super) fn lists(self) -> impl Iterator<Item = &'a [Input]> {
        (0..self.spans.len()).map(move |row| self.list(row))
    }

    /// Lists the columns, one for each span, by a counting sort. `None` if `buffer` is too small.
    #[inline(never)]
    pub(super) fn transpose(self, buffer: &mut [Input], spans: &mut [Span]) -> Option<()> {
        // First each span's end counts the numbers of its column.
        spans.fill(Span::default());
        let mut ahead = buffer.as_ptr();
        for list in self.lists() {
            prefetch_span(ahead, list.len(), true);
            ahead = ahead.wrapping_add(list.len());
            for input in list {
                if let Some(span) = spans.get_mut(input.index as usize) {
                    span.end += 1;
                }
            }
        }
        // Then each span starts empty at its final place, and grows as its numbers are written.
        let mut start = 0;
        for span in &mut *spans {
            let count = span.end;
            *span = Span { start, end: start };
            start += count;
        }
        for (index, list) in (0..).zip(self.lists()) {
            for input in list {
                if let Some(span) = spans.get_mut(input.index as usize) {
                    *buffer.get_mut(span.end as usize)? = Input { index, value: input.value };
                    span.end += 1;
                }
            }
        }
        Some(())
    }
}

/// Lists the non-zero `numbers` in `buffer`, from `start` on. A branch on zero would often be
/// mispredicted, so every number is written, and a zero is overwritten by the next.
///
/// # Panics
/// If there is no room for all of them, zero or not.
#[inline(always)]
pub fn compact(numbers: impl Iterator<Item = f32>, buffer: &mut [Input], start: u32) -> Span {
    let mut end = start as usize;
    for (index, value) in (0..).zip(numbers) {
        buffer[end] = Input { index, value };
        end += usize::from(value.to_bits() << 1 != 0);
    }
    Span { start, end: end as u32 }
}

/// Lists the first `len` numbers of each row of a matrix, one row for each span.
#[inline(always)]
pub(super) fn compact_rows<'a>(
    matrix: &[f32],
    len: usize,
    stride: usize,
    buffer: &'a mut [Input],
    spans: &'a mut [Span],
) -> Batch<'a> {
    let mut end = 0;
    for (row, span) in spans.iter_mut().enumerate() {
        *span = compact(matrix[row * stride..][..len].iter().copied(), buffer, end);
        end = span.end;
    }
    Batch { inputs: buffer, spans }
}

/// How a number of the data becomes an input: `(number − offset) · factor`.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Scaling {
    /// Subtracted first.
    pub offset: f32,
    /// Multiplied by next.
    pub factor: f32,
}

impl Scaling {
    /// Leaves numbers as they are.
    pub const NONE: Self = Self { offset: 0.0, factor: 1.0 };
    /// Brings bytes between 0 and 1.
    pub const PIXELS: Self = Self { offset: 0.0, factor: 1.0 / 255.0 };

    /// The input for `number`. NaN stands for a missing number, which adds nothing.
    #[inline(always)]
    pub fn apply(self, number: f32) -> f32 {
        let input = (number - self.offset) * self.factor;
        if number.is_nan() { 0.0 } else { input }
    }
}
