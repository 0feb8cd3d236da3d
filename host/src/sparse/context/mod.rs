//! The context: cells that all rows of some data share, and that the data therefore leaves out.

mod given;

use std::sync::Arc;

use given::{Given, refusal};
use pairnet_core::cell::Cell;
use pairnet_core::simd::Line;

use super::{Candidates, Scorer, varying_fields};
use crate::flag::WITH_COLUMNS;
use crate::read::{Expected, ReadOptions};
use crate::schema::{Rows, Schema};
use crate::table::{Column, Entry, Fault, Header, Item, Memo, Table, name_key};
use crate::text::quoted;
use crate::{Error, Result};

/// The cells that all rows share.
pub(crate) struct Context {
    /// Each shared column's name, with what all rows have in it.
    shared: Vec<(String, Given)>,
    /// The fields that read any other column.
    varying: Vec<usize>,
}

impl Context {
    /// Reads the text that a user gives for each of some columns.
    pub fn new(schema: &Schema, texts: &[(String, String)], options: &ReadOptions) -> Result<Self> {
        let mut shared = Vec::<(String, Given)>::new();
        for (name, text) in texts {
            let given = Given::read(schema, name, text, options)?;
            let name = &schema.columns()[given.column];
            if shared.iter().any(|(earlier, _)| earlier == name) {
                return Err(refusal(name, "it is given twice"));
            }
            let readings = schema.core().readings().iter();
            for &reading in readings.filter(|reading| reading.column() == given.column) {
                let items = items(&given);
                let read = schema.for_each_value(reading, Entry::List(&items), |_, _, _| Ok(()));
                read.map_err(|cause| refusal(name, &cause))?;
            }
            shared.push((name.clone(), given));
        }
        let varies = |column: usize| shared.iter().all(|(_, given)| given.column != column);
        let varying: Vec<_> = varying_fields(schema, varies).collect();
        if varying.is_empty() {
            return Err(Error::usage("the context leaves no column to the rows"));
        }
        Ok(Self { shared, varying })
    }

    fn has(&self, column: &str) -> bool {
        self.shared.iter().any(|(name, _)| name == column)
    }

    /// Fails if any of the columns that are to be copied from the data is shared.
    pub fn check_copied(&self, columns: &[String]) -> Result<()> {
        for column in columns {
            if self.shared.iter().any(|(name, _)| name_key(name) == name_key(column)) {
                let cause = format!("the rows do not have it, so leave it out of {WITH_COLUMNS}");
                return Err(refusal(column, &cause));
            }
        }
        Ok(())
    }

    /// What a reader should expect of the data.
    pub fn expected(&self, schema: &Schema) -> Expected {
        let mut expected = schema.expected();
        expected.names.retain(|name| !self.has(name));
        expected.trained_columns.retain(|name| !self.has(name));
        // Without a header, a shared column that was left in would pass for the label.
        expected.trained_columns.retain(|name| Some(name) != schema.target().column.as_ref());
        expected
    }

    /// The table, as if it had the shared columns too.
    pub fn add_to<'t>(&'t self, table: &'t dyn Table) -> impl Table {
        let shared = self.shared.iter().map(|(name, given)| {
            let items = items(given);
            let cells = items.iter().map(|&(cell, _)| cell).collect();
            SharedColumn { name, items, cells, memo: Memo::default() }
        });
        WithContext { table, shared: shared.collect(), zeros: vec![0; table.rows()] }
    }

    /// Gives the rows of such a table their logits.
    pub fn score(
        &self,
        scorer: &Scorer,
        rows: &mut Rows,
        lines: &mut Vec<Line>,
        logits: &mut [f32],
    ) -> Result<()> {
        if rows.is_empty() || !rows.extras.is_empty() {
            return scorer.score(rows, lines, logits);
        }
        if let Some(file) = scorer.unverified {
            file.verify_for(&scorer.core, &rows.batch())?;
        }
        let scorer = Scorer { unverified: None, ..*scorer };
        let mut candidates = Candidates::default();
        candidates.split(rows, &self.varying);
        if scorer.rank(&mut candidates, rows, lines, logits)? {
            candidates.copy_addresses(rows);
        }
        Ok(())
    }
}

fn items(given: &Given) -> Vec<Item<'_>> {
    given.items.iter().map(|(text, weight)| (Cell::from(&**text), *weight)).collect()
}

struct WithContext<'t> {
    table: &'t dyn Table,
    shared: Vec<SharedColumn<'t>>,
    /// One for each row: the code of a shared column's only cell.
    zeros: Vec<u32>,
}

struct SharedColumn<'t> {
    name: &'t str,
    items: Vec<Item<'t>>,
    cells: Vec<Cell<'t>>,
    memo: Memo,
}

impl Table for WithContext<'_> {
    fn header(&self) -> &Arc<Header> {
        self.table.header()
    }

    fn rows(&self) -> usize {
        self.table.rows()
    }

    fn column(&self, column: usize) -> Result<Column<'_>> {
        self.table.column(column)
    }

    fn position(&self, row: usize) -> String {
        self.table.position(row)
    }

    fn faults(&self) -> &[Fault] {
        self.table.faults()
    }

    fn named(&self, name: &str) -> Result<(Option<usize>, Column<'_>)> {
        let shared = self.shared.iter().find(|shared| shared.name == name);
        let Some(SharedColumn { items, cells, memo, .. }) = shared else {
            return self.table.named(name);
        };
        if self.header().find(name)?.is_some() {
            return Err(Error::data(format!(
                "{}: {} is a column here and in the context; leave it out of one",
                self.header().source,
                quoted(name)
            )));
        }
        let column = match items[..] {
            [(_, 1.0)] => Column::Coded { codes: &self.zeros, cells, memo },
            _ => Column::Lists {
                bounds: (0..=self.rows()).map(|row| (row * items.len()) as u32).collect(),
                items: items.repeat(self.rows()),
            },
        };
        Ok((None, column))
    }
}
