//! The table: what every reader turns a piece of its input into, and what a schema reads.

mod bind;
mod column;
mod dialect;
mod fault;
mod header;
pub(crate) mod matrix;
mod select;
mod weight;

use std::sync::Arc;

pub use bind::{Binder, Slot};
pub use column::{Column, Entry, Item, Memo, TextColumn};
pub use dialect::{Dialect, Format, Rules};
pub(crate) use fault::read_cells;
pub use fault::{Fault, Skipped};
pub use header::{Header, name_key};
pub(crate) use header::{decode_name, is_index, is_unnamed, tidy_name};
pub use matrix::Matrix;
use pairnet_core::cell::Cell;
pub(crate) use select::rejoin;
pub use select::resolve;
pub use weight::example_weight;

use crate::Result;

/// Some consecutive rows of one input.
pub trait Table: Send + Sync {
    /// The input's name and columns.
    fn header(&self) -> &Arc<Header>;

    /// The number of rows, malformed ones included.
    fn rows(&self) -> usize;

    /// One column, with an entry for every row.
    fn column(&self, column: usize) -> Result<Column<'_>>;

    /// Where a row is in the input, as a message names it: "line 12".
    fn position(&self, row: usize) -> String;

    /// The rows that could not be split into cells, in order. Their entries mean nothing.
    fn faults(&self) -> &[Fault] {
        &[]
    }

    /// Each row's importance, if the format has a place for one and any row uses it.
    fn weights(&self) -> &[f32] {
        &[]
    }

    /// The column of this name with its position; or absent cells, if the format lets every row
    /// leave it out and these did.
    fn named(&self, name: &str) -> Result<(Option<usize>, Column<'_>)> {
        if self.header().dialect.format.is_open() && self.header().find(name)?.is_none() {
            return Ok((None, Column::Cells(vec![Cell::Absent; self.rows()])));
        }
        let position = self.header().position(name)?;
        Ok((Some(position), self.column(position)?))
    }

    /// The numbers of its first columns, row by row, if they lie in memory so. Those columns are
    /// named `1`, `2`, …
    fn matrix(&self) -> Option<&Matrix> {
        None
    }

    /// A column with its own type, if the table came as Arrow or Parquet and the column can be decoded.
    #[cfg(feature = "arrow")]
    fn array(&self, _column: usize) -> Option<(arrow_schema::FieldRef, arrow_array::ArrayRef)> {
        None
    }

    /// Makes it give the cells that a model of the [first rules](Rules::First) was trained on.
    fn use_first_rules(&mut self) {}
}

/// A table that has only a header.
#[derive(Debug)]
pub struct NoRows(pub Arc<Header>);

impl Table for NoRows {
    fn header(&self) -> &Arc<Header> {
        &self.0
    }

    fn rows(&self) -> usize {
        0
    }

    fn column(&self, _: usize) -> Result<Column<'_>> {
        Ok(Column::Cells(Vec::new()))
    }

    fn position(&self, _: usize) -> String {
        "the header".to_owned()
    }
}
