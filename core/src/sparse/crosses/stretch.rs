//! The stretch: the latest rows, kept for trying candidates and filling the tables of new crosses.
//!
//! It is never saved, since it holds whole rows with their labels.

use bytemuck::cast_slice;

use super::recipe;
use super::tally::Values;
use crate::memory::{Buffer, Memory};

/// Rows are stored in pages of this many, a column at a time.
pub(super) const PAGE: usize = 256;

/// The columns that follow the fields.
#[derive(Clone, Copy)]
pub(super) enum Column {
    Label,
    /// Relative to the mean.
    Weight,
    /// The network's, from before it learned the row.
    Logit,
    /// The same after the mixer.
    Raw,
}

const COLUMNS: usize = 4;

pub(super) struct Stretch<M: Memory> {
    /// `[page][column][row]`
    cells: M::Buffer<u32>,
    pub fields: usize,
    pub len: usize,
}

impl<M: Memory> Stretch<M> {
    pub fn new(memory: &mut M, fields: usize) -> Option<Self> {
        Some(Self { cells: memory.allocate(0)?, fields, len: 0 })
    }

    pub fn try_clone(&self, memory: &mut M) -> Option<Self> {
        let used = &self.cells[..self.len.div_ceil(PAGE) * self.page_len()];
        Some(Self { cells: memory.copy(used)?, ..*self })
    }

    /// The most rows that it holds: a power of two.
    pub fn capacity(&self) -> usize {
        let fitting = recipe::STRETCH_BYTES / ((self.fields + COLUMNS) * size_of::<u32>());
        (1 << fitting.ilog2()).clamp(recipe::FIRST_REVISION, recipe::LONGEST_STRETCH)
    }

    fn page_len(&self) -> usize {
        (self.fields + COLUMNS) * PAGE
    }

    /// Adds a row. Without memory for it, the stretch starts anew.
    #[inline(always)]
    pub fn push(&mut self, values: &[u32], numbers: [f32; COLUMNS]) {
        let page_len = self.page_len();
        let start = self.len / PAGE * page_len;
        if self.len.is_multiple_of(PAGE) && self.cells.grow(start + page_len).is_none() {
            self.len = 0;
            return;
        }
        let columns = self.cells[start..][..page_len].as_chunks_mut::<PAGE>().0;
        let (fields, rest) = columns.split_at_mut(self.fields);
        let row = self.len % PAGE;
        for (column, &value) in fields.iter_mut().zip(values) {
            column[row] = value;
        }
        for (column, number) in rest.iter_mut().zip(numbers) {
            column[row] = number.to_bits();
        }
        self.len += 1;
    }

    /// The values from `row` to the end of its page.
    #[inline(always)]
    pub fn values(&self, row: usize) -> Values<'_> {
        Values::by_field(&self.cells[self.start_of(row)..], PAGE)
    }

    /// Where a row's first value is.
    #[inline(always)]
    pub fn start_of(&self, row: usize) -> usize {
        row / PAGE * self.page_len() + row % PAGE
    }

    /// The whole pages from this one on.
    pub fn pages_from(&self, page: usize) -> &[u32] {
        &self.cells[page * self.page_len()..self.len / PAGE * self.page_len()]
    }

    /// A column from `row` to the end of its page.
    #[inline(always)]
    pub fn numbers(&self, column: Column, row: usize) -> &[f32] {
        let start = (self.fields + column as usize) * PAGE;
        cast_slice(&self.values(row).values[start..][..PAGE - row % PAGE])
    }
}
