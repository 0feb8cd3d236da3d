//! A matrix as data: what arrays in memory and IDX files become.

use std::sync::Arc;

use pairnet_core::cell::Cell;

use super::{Data, Input, piece};
use crate::table::matrix::{Numbers, WEIGHT_COLUMN, numbered};
use crate::table::{Column, Dialect, Header, Matrix, Table};
use crate::{Error, Result};

/// The names of the columns that may follow a matrix's own, in order.
const SIDE_COLUMNS: [&str; 2] = ["label", WEIGHT_COLUMN];

/// The numbers in one table of a matrix: with the lists made from them, they stay in a core's cache.
const TABLE_NUMBERS: usize = 1 << 16;

impl Matrix {
    /// The rows as data to predict.
    pub fn unlabelled(self) -> Data {
        self.into_data(Vec::new())
    }

    /// The rows as data to learn from or to evaluate on: each with its class, and perhaps a weight.
    pub fn labelled(self, labels: &[impl AsRef<str>], weights: Option<&[f32]>) -> Result<Data> {
        let rows = self.rows.len();
        for count in [labels.len(), weights.map_or(rows, <[_]>::len)] {
            if count != rows {
                let cause = format!("there are {rows} rows, but {count} labels or weights");
                return Err(Error::data(cause));
            }
        }
        let labels = labels.iter().map(|label| label.as_ref().to_owned());
        let mut sides = vec![SideColumn::Text(labels.collect())];
        if let Some(weights) = weights {
            sides.push(SideColumn::Numbers(weights.iter().map(|&weight| weight.into()).collect()));
        }
        Ok(self.into_data(sides))
    }

    fn into_data(self, sides: Vec<SideColumn>) -> Data {
        let step = table_rows(self.width);
        let end = self.rows.end;
        let header = header("the data", self.width, sides.len(), Dialect::default());
        let whole = MatrixTable { header, matrix: self, sides: sides.into(), first_row: 0 };
        Data::new([Input::Tables(Arc::new(move || {
            let whole = whole.clone();
            Ok(Box::new((0..end.max(1)).step_by(step).map(move |start| {
                let mut table = MatrixTable { first_row: start as u64, ..whole.clone() };
                table.matrix.rows = start..end.min(start + step);
                Ok(piece(|| Ok(table)))
            })))
        }))])
    }
}

/// How many rows of `width` numbers make a table.
pub(super) fn table_rows(width: usize) -> usize {
    (TABLE_NUMBERS / width).next_multiple_of(pairnet_core::dense::MICROBATCH).clamp(1, 4096)
}

/// The header of a matrix that has so many side columns.
pub(super) fn header(source: &str, width: usize, sides: usize, dialect: Dialect) -> Arc<Header> {
    let sides = SIDE_COLUMNS.into_iter().take(sides).map(String::from);
    Header::new(source, numbered(width).chain(sides).collect(), dialect).into()
}

/// A column beside a matrix, with a cell for each row of its `numbers`.
pub(super) enum SideColumn {
    Text(Vec<String>),
    Numbers(Vec<f64>),
}

#[derive(Clone)]
pub(super) struct MatrixTable {
    pub header: Arc<Header>,
    pub matrix: Matrix,
    pub sides: Arc<[SideColumn]>,
    /// How many rows of the input came before.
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
            (Some(side), _) => match &self.sides[side] {
                SideColumn::Text(texts) => Cell::from(&*texts[row]),
                SideColumn::Numbers(numbers) => Cell::Double(numbers[row]),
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
