//! A table to [`Rows`]: its cells, labels and weights, less its bad rows.

use pairnet_core::objective;

use super::{Rows, Schema};
use crate::Result;
use crate::flag::{COLUMNS, IGNORE};
use crate::table::matrix::WEIGHT_COLUMN;
use crate::table::{Fault, Skipped, Table, example_weight, read_cells};
use crate::target::LabelReader;
use crate::text::quoted;

/// What rows are wanted for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// Neither labels nor weights are read.
    Predicting,
    /// Labels are needed, and weights are used if they are there.
    Evaluating,
    /// Both are needed.
    Learning,
}

/// Encodes the tables of one run.
pub(crate) struct Encoder<'a> {
    schema: &'a Schema,
    purpose: Purpose,
    pub labels: LabelReader<'a>,
    skip_bad_rows: bool,
}

impl<'a> Encoder<'a> {
    pub fn new(schema: &'a Schema, purpose: Purpose, skip_bad_rows: bool) -> Self {
        let labels = LabelReader::new(schema.target(), schema.missing());
        Self { schema, purpose, labels, skip_bad_rows }
    }

    /// Whether tables can be encoded in any order from here on, with the same result.
    pub fn is_settled(&self) -> bool {
        self.purpose == Purpose::Predicting || self.labels.is_settled()
    }

    pub fn encode(&self, table: &dyn Table) -> Result<Rows> {
        let mut faults = table.faults().to_vec();
        let mut rows = match &self.schema.inputs {
            None => self.schema.hash_table(table, &mut faults)?,
            Some(inputs) => inputs.read_table(self.schema, table, &mut faults)?,
        };
        if self.purpose == Purpose::Learning {
            self.refuse_unknown_columns(table, &mut faults)?;
        }
        rows.exposures = self.exposures(table, &mut faults)?;
        if self.purpose != Purpose::Predicting {
            rows.labels = self.labels.read_column(table, &mut faults)?;
            rows.weights = self.weights(table, &mut faults)?;
            rows.make_rates();
        }
        let (skipped, gaps) = Skipped::settle(table, faults, self.skip_bad_rows)?;
        if gaps.is_empty() {
            return Ok(rows);
        }
        let sound = rows.select((0..table.rows()).filter(|row| gaps.binary_search(row).is_err()));
        Ok(Rows { skipped, gaps, ..sound })
    }

    /// A model cannot grow a field, and to learn from a row without one would lose it unnoticed.
    fn refuse_unknown_columns(&self, table: &dyn Table, faults: &mut Vec<Fault>) -> Result<()> {
        let mut is_refused = vec![false; table.rows()];
        for position in self.schema.unknown_columns(table.header()) {
            let column = table.column(position)?;
            let name = &table.header().names[position];
            let cause = format!(
                "{} is no field of the model, which has those of its first rows; train a new one with {}, or pass over it with {}",
                quoted(name),
                COLUMNS.with(name),
                IGNORE.with(name),
            );
            for (row, is_refused) in is_refused.iter_mut().enumerate() {
                if column.has(row) && !*is_refused {
                    *is_refused = true;
                    faults.push(Fault { row, column: None, cause: cause.clone() });
                }
            }
        }
        Ok(())
    }

    fn exposures(&self, table: &dyn Table, faults: &mut Vec<Fault>) -> Result<Vec<f32>> {
        let Some(name) = self.schema.exposure_column() else { return Ok(Vec::new()) };
        let (position, column) = table.named(name)?;
        let read = |row: usize| {
            objective::exposure(column.cell(row)).unwrap_or_else(|cause| {
                faults.push(Fault { row, column: position, cause: cause.to_string() });
                1.0
            })
        };
        Ok((0..table.rows()).map(read).collect())
    }

    /// The example weights in the schema's column, or else those that the format gives.
    fn weights(&self, table: &dyn Table, faults: &mut Vec<Fault>) -> Result<Vec<f32>> {
        let header = table.header();
        let position = match self.schema.weight_column() {
            _ if table.matrix().is_some() => header.find(WEIGHT_COLUMN)?,
            Some(name) if self.purpose == Purpose::Learning => Some(header.position(name)?),
            Some(name) => header.find(name)?,
            None => None,
        };
        match position {
            Some(position) => read_cells(table, position, |_, cell| example_weight(cell), faults),
            None => Ok(table.weights().to_vec()),
        }
    }
}
