//! One column of a table, and what a row holds in it.

use std::collections::HashMap;
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, Mutex, PoisonError};

use pairnet_core::cell::{ABSENT, Cell};

use crate::text::spelling;

/// One of several values in a cell, with its weight.
pub type Item<'a> = (Cell<'a>, f32);

/// What one row holds in one column.
#[derive(Clone, Copy, Debug)]
pub enum Entry<'a> {
    /// One cell.
    Cell(Cell<'a>),
    /// Any number of weighted cells. An empty list adds nothing.
    List(&'a [Item<'a>]),
}

impl<'a, T: Into<Cell<'a>>> From<T> for Entry<'a> {
    #[inline(always)]
    fn from(cell: T) -> Self {
        Self::Cell(cell.into())
    }
}

/// One column of a table, in the form that its source can give most cheaply.
#[derive(Clone, Debug)]
pub enum Column<'a> {
    /// Cells that lie in one run of text.
    Text(TextColumn<'a>),
    /// A cell for each row.
    Cells(Vec<Cell<'a>>),
    /// For each row, the position of its cell among a few. Each of those is hashed once.
    Coded {
        /// Positions in `cells`.
        codes: &'a [u32],
        /// The distinct cells.
        cells: &'a [Cell<'a>],
        /// Their values, which all tables with these cells share.
        memo: &'a Memo,
    },
    /// A list for each row.
    Lists {
        /// Row `i` has the items from `bounds[i]` up to `bounds[i + 1]`.
        bounds: Vec<u32>,
        /// The items of all rows.
        items: Vec<Item<'a>>,
    },
}

impl<'a> Column<'a> {
    /// What a row holds.
    #[inline(always)]
    pub fn get(&self, row: usize) -> Entry<'_> {
        match self {
            Self::Lists { bounds, items } => {
                Entry::List(&items[bounds[row] as usize..bounds[row + 1] as usize])
            }
            _ => Entry::Cell(self.cell(row)),
        }
    }

    /// A row's cell. A list counts as its one item, or else as absent.
    #[inline(always)]
    pub fn cell(&self, row: usize) -> Cell<'a> {
        match self {
            Self::Text(text) => Cell::Text(text.cell(text.rows[row])),
            Self::Cells(cells) => cells[row],
            Self::Coded { codes, cells, .. } => cells[codes[row] as usize],
            Self::Lists { bounds, items } if bounds[row] + 1 == bounds[row + 1] => {
                items[bounds[row] as usize].0
            }
            Self::Lists { .. } => Cell::Absent,
        }
    }

    /// Whether a row holds anything, be it a missing cell.
    pub fn has(&self, row: usize) -> bool {
        !matches!(self.get(row), Entry::Cell(Cell::Absent) | Entry::List([]))
    }

    /// Appends a row's entry as text: as it was written if it was text, and a list joined by spaces.
    pub fn push_text(&self, row: usize, out: &mut Vec<u8>) {
        let push = |cell, out: &mut Vec<u8>| match cell {
            Cell::Text(text) => out.extend_from_slice(text.trim_ascii()),
            typed => out.extend_from_slice(spelling(typed).as_bytes()),
        };
        match self.get(row) {
            Entry::Cell(cell) => push(cell, out),
            Entry::List(items) => {
                for (position, &(cell, _)) in items.iter().enumerate() {
                    if position > 0 {
                        out.push(b' ');
                    }
                    push(cell, out);
                }
            }
        }
    }
}

/// The values of a dictionary's cells, each worked out when a row first uses it.
#[derive(Debug, Default)]
pub struct Memo(Mutex<HashMap<Vec<u8>, Arc<[AtomicU32]>>>);

impl Memo {
    /// Room for `len` values under the rule that `key` stands for. One not yet known is `ABSENT`.
    pub(crate) fn values(&self, key: Vec<u8>, len: usize) -> Arc<[AtomicU32]> {
        let mut by_key = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        by_key.entry(key).or_insert_with(|| (0..len).map(|_| ABSENT.into()).collect()).clone()
    }
}

/// A column whose cells lie in one run of text.
#[derive(Clone, Copy, Debug)]
pub struct TextColumn<'a> {
    pub(crate) bytes: &'a [u8],
    /// Where cells start, shifted so that a row's first position there is this column's cell. Each
    /// cell ends one byte before the next starts.
    pub(crate) starts: &'a [u32],
    /// Each row's first position in `starts`.
    pub(crate) rows: &'a [u32],
}

impl<'a> TextColumn<'a> {
    /// Whether `next` is the column to the right of this one.
    pub(crate) fn is_left_of(self, next: Self) -> bool {
        std::ptr::eq(self.rows, next.rows)
            && self.starts.get(1..).is_some_and(|rest| std::ptr::eq(rest, next.starts))
    }

    /// A row's cell in this column, and those below it.
    #[inline(always)]
    pub(crate) fn cells_down(self, row: usize) -> impl Iterator<Item = &'a [u8]> {
        self.rows[row..].iter().map(move |&first| self.cell(first))
    }

    /// A row's cell in this column, and those to its right.
    #[inline(always)]
    pub(crate) fn cells_across(self, row: usize) -> impl Iterator<Item = &'a [u8]> {
        let starts = self.starts.get(self.rows[row] as usize..).unwrap_or_default();
        starts.array_windows().map(move |&[start, next]| self.text(start, next))
    }

    /// A malformed row may have too few cells.
    #[inline(always)]
    fn cell(&self, first: u32) -> &'a [u8] {
        match self.starts.get(first as usize..first as usize + 2) {
            Some(&[start, next]) => self.text(start, next),
            _ => &[],
        }
    }

    #[inline(always)]
    fn text(&self, start: u32, next: u32) -> &'a [u8] {
        if let Some(text) = self.bytes.get(start as usize..(next as usize).wrapping_sub(1)) {
            return text;
        }
        std::hint::cold_path();
        &[]
    }
}
