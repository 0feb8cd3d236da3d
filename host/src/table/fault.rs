//! Bad rows: what is wrong with one, and the count of those that were passed over.

use pairnet_core::cell::Cell;
use serde::Serialize;

use super::Table;
use crate::flag::Message;
use crate::text::quoted;
use crate::{Error, Result};

/// What is wrong with one row of a table.
#[derive(Clone, Debug)]
pub struct Fault {
    /// The row's position in the table.
    pub row: usize,
    /// The column's position in the table, if one cell is at fault.
    pub column: Option<usize>,
    /// The cause, and what to do. It may name [flags](crate::flag).
    pub cause: String,
}

impl Fault {
    /// The error that names the file, line and column.
    pub fn error(&self, table: &dyn Table) -> Error {
        let header = table.header();
        let mut place = format!("{}, {}", header.source, table.position(self.row));
        if let Some(column) = self.column {
            place += &format!(", column {}", quoted(&header.names[column]));
        }
        Error::row(place, self.cause.clone())
    }
}

/// Calls `read` on each row's cell in one column. A row that it refuses gets a fault, and the
/// default value.
pub(crate) fn read_cells<T: Default>(
    table: &dyn Table,
    position: usize,
    mut read: impl FnMut(usize, Cell) -> Result<T, String>,
    faults: &mut Vec<Fault>,
) -> Result<Vec<T>> {
    let column = table.column(position)?;
    let mut results = Vec::with_capacity(table.rows());
    for row in 0..table.rows() {
        results.push(read(row, column.cell(row)).unwrap_or_else(|cause| {
            faults.push(Fault { row, column: Some(position), cause });
            T::default()
        }));
    }
    Ok(results)
}

/// The bad rows that a run passed over.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Skipped {
    /// How many there were.
    pub rows: u64,
    /// What was wrong with the first few.
    pub examples: Vec<Message>,
}

impl Skipped {
    pub(crate) const EXAMPLES: usize = 3;

    /// Fails on a table's first fault; or else, if bad rows are to be skipped, counts them and gives
    /// their positions in order.
    pub(crate) fn settle(
        table: &dyn Table,
        mut faults: Vec<Fault>,
        skip: bool,
    ) -> Result<(Self, Vec<usize>)> {
        faults.sort_by_key(|fault| fault.row);
        faults.dedup_by_key(|fault| fault.row);
        if !skip && let Some(first) = faults.first() {
            return Err(first.error(table));
        }
        let examples = faults.iter().take(Self::EXAMPLES).map(|fault| fault.error(table).message());
        let skipped = Self { rows: faults.len() as u64, examples: examples.collect() };
        Ok((skipped, faults.iter().map(|fault| fault.row).collect()))
    }

    /// Counts in those of later rows.
    pub fn add(&mut self, later: &Self) {
        self.rows += later.rows;
        self.examples.extend_from_slice(&later.examples);
        self.examples.truncate(Self::EXAMPLES);
    }

    /// What to tell the user, if any row was passed over.
    pub fn notice(&self) -> Option<Message> {
        let mut text = match self.rows {
            0 => return None,
            1 => "skipped 1 bad row:".to_owned(),
            rows => format!("skipped {rows} bad rows:"),
        };
        for example in &self.examples {
            text += &format!("\n  {}", example.as_part());
        }
        Some(text.into())
    }
}
