//! Numbers that lie row by row in memory.

use std::ops::Range;
use std::sync::Arc;

use crate::{Error, Result};

/// The most numbers in a row.
pub(crate) const MAX_WIDTH: usize = 1 << 24;

/// The name of the column of example weights that a matrix's table may have.
pub(crate) const WEIGHT_COLUMN: &str = "weight";

/// Rows of numbers, in which NaN stands for a missing one. Its columns are named `1`, `2`, …
#[derive(Clone, Debug)]
pub struct Matrix {
    pub(crate) numbers: Numbers,
    pub(crate) width: usize,
    /// The rows of `numbers` that it covers.
    pub(crate) rows: Range<usize>,
}

#[derive(Clone, Debug)]
pub(crate) enum Numbers {
    Pixels(Arc<Vec<u8>>),
    Floats(Arc<Vec<f32>>),
}

impl Matrix {
    /// Rows of `width` floats. Training scales each column.
    pub fn floats(numbers: Vec<f32>, width: usize) -> Result<Self> {
        Self::new(numbers.len(), Numbers::Floats(numbers.into()), width)
    }

    /// Rows of `width` pixels. Training divides them by 255.
    pub fn pixels(pixels: Vec<u8>, width: usize) -> Result<Self> {
        Self::new(pixels.len(), Numbers::Pixels(pixels.into()), width)
    }

    fn new(len: usize, numbers: Numbers, width: usize) -> Result<Self> {
        if !(1..=MAX_WIDTH).contains(&width) || !len.is_multiple_of(width) {
            return Err(Error::data(format!("{len} numbers cannot be cut into rows of {width}")));
        }
        Ok(Self { numbers, width, rows: 0..len / width })
    }

    /// The part of `numbers` that its rows take.
    pub(crate) fn span(&self) -> Range<usize> {
        self.rows.start * self.width..self.rows.end * self.width
    }
}

/// The names `1`, `2`, … of so many columns.
pub(crate) fn numbered(width: usize) -> impl Iterator<Item = String> {
    (1..=width).map(|number| number.to_string())
}
