//! Numbers that lie row by row in memory, as a table: what IDX files and arrays become.

use std::ops::Range;
use std::sync::Arc;

use pairnet_core::cell::Cell;

use super::MAX_INPUTS;
use crate::read::{Dialect, Input, Piece};
use crate::table::{Column, Header, Table};
use crate::{Data, Error, Result};

/// The columns that follow a matrix's own.
pub(super) const LABEL: &str = "label";
pub(super) const WEIGHT: &str = "weight";

/// The numbers in one table of a matrix: with the lists made from them, they stay in a core's cache.
const TABLE_NUMBERS: usize = 1 << 16;

/// Rows of numbers, in which NaN stands for a missing one. Its columns are named `1`, `2`, …
#[derive(Clone, Debug)]
pub struct Matrix {
    pub(super) numbers: Numbers,
    pub(super) width: usize,
    /// The part of `numbers` that it covers.
    pub(super) rows: Range<usize>,
}

#[derive(Clone, Debug)]
pub(super) enum Numbers {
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
        if !(1..=MAX_INPUTS).contains(&width) || !len.is_multiple_of(width) {
            return Err(Error::data(format!("{len} numbers cannot be cut into rows of {width}")));
        }
        Ok(Self { numbers, width, rows: 0..len / width })
    }

    /// The rows as data to predict.
    pub fn unlabelled(self) -> Data {
        self.into_data(Vec::new())
    }

    /// The rows as data to learn from or to evaluate on: each with its class, and perhaps a weight.
    pub fn labelled(self, labels: &[impl AsRef<str>], weights: Option<&[f32]>) -> Result<Data> {
        let (rows, counts) = (self.rows.len(), [Some(labels.len()), weights.map(<[_]>::len)]);
        if let Some(count) = counts.into_iter().flatten().find(|&count| count != rows) {
            return Err(Error::data(format!(
                "there are {rows} rows, but {count} labels or weights"
            )));
        }
        let labels = Extra::Text(labels.iter().map(|label| label.as_ref().to_owned()).collect());
        let weights = weights.map(|weights| weights.iter().map(|&weight| weight.into()).collect());
        Ok(self.into_data([labels].into_iter().chain(weights.map(Extra::Numbers)).collect()))
    }

    fn into_data(self, extras: Vec<Extra>) -> Data {
        let header = header("the data", self.width, extras.len(), Dialect::default());
        let whole = MatrixTable { header, matrix: self, extras: extras.into(), first_row: 0 };
        Data::new([Input::Tables(Arc::new(move || {
            let (whole, step) = (whole.clone(), table_rows(whole.matrix.width));
            let end = whole.matrix.rows.end;
            Ok(Box::new((0..end.max(1)).step_by(step).map(move |start| {
                let mut table = MatrixTable { first_row: start as u64, ..whole.clone() };
                table.matrix.rows = start..end.min(start + step);
                let piece: Piece = Box::new(move || Ok(Box::new(table)));
                Ok(piece)
            })))
        }))])
    }

    /// The part of `numbers` that its rows take.
    pub(super) fn span(&self) -> Range<usize> {
        self.rows.start * self.width..self.rows.end * self.width
    }
}

/// How many rows of `width` numbers make a table.
pub(super) fn table_rows(width: usize) -> usize {
    (TABLE_NUMBERS / width).next_multiple_of(pairnet_core::dense::PIECE).clamp(1, 4096)
}

/// The header of a matrix with `extras` columns more: the label, then the weight.
pub(super) fn header(source: &str, width: usize, extras: usize, dialect: Dialect) -> Arc<Header> {
    let extras = [LABEL, WEIGHT].into_iter().take(extras).map(String::from);
    Header::new(source, numbered(width).chain(extras).collect(), dialect).into()
}

pub(super) fn numbered(width: usize) -> impl Iterator<Item = String> {
    (1..=width).map(|number| number.to_string())
}

/// A column beside a matrix, with an entry for each of all its rows.
pub(super) enum Extra {
    Text(Vec<String>),
    Numbers(Vec<f64>),
}

#[derive(Clone)]
pub(super) struct MatrixTable {
    pub header: Arc<Header>,
    pub matrix: Matrix,
    pub extras: Arc<[Extra]>,
    /// The rows of the input that came before.
    pub first_row: u64,
}

impl Table for MatrixTable {
    fn header(&self) -> &Arc<Header> {
        &self.header
    }

    fn rows(&self) -> usize {
        self.matrix.rows.len()
    }

    fn column(&self, column: usize) -> Result<Column<'_>> {
        let Matrix { numbers, width, rows } = &self.matrix;
        let cell = |row: usize| match (column.checked_sub(*width), numbers) {
            (None, Numbers::Pixels(pixels)) => Cell::Unsigned(pixels[row * width + column].into()),
            (None, Numbers::Floats(floats)) => Cell::Float(floats[row * width + column]),
            (Some(extra), _) => match &self.extras[extra] {
                Extra::Text(texts) => Cell::from(&*texts[row]),
                Extra::Numbers(numbers) => Cell::Double(numbers[row]),
            },
        };
        Ok(Column::Cells(rows.clone().map(cell).collect()))
    }

    fn position(&self, row: usize) -> String {
        format!("row {}", self.first_row + row as u64 + 1)
    }

    fn matrix(&self) -> Option<&Matrix> {
        Some(&self.matrix)
    }
}
