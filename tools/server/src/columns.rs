//! Binding the keys of a query's rows to a model's columns.

use std::collections::HashMap;

use pairnet::table::{Entry, Header, Item};
use pairnet::text::quoted;
use pairnet::{Cell, Error, Result, Rows, Schema};

use crate::json::{Member, Query, Value};
use crate::refusal::{Answer, Refusal};

/// The most values in the lists of one request, and the most probabilities in one answer. Contexts
/// and crosses multiply lists, so the size of the body is no bound.
pub const MAX_VALUES: usize = 1 << 20;

/// The columns that each row must give.
pub struct Columns {
    header: Header,
    /// Spares most keys the folding of their letter case.
    exact: HashMap<String, usize>,
}

/// How good a key's claim to a column is: a row's beats the context's, and then the exact spelling
/// beats another, as among the columns of a file.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
struct Claim {
    in_row: bool,
    is_exact: bool,
}

/// The best claim to one column so far, and its entry or why there is none.
type Slot<'q> = (Option<Claim>, Result<Entry<'q>, &'static str>);

impl Columns {
    pub fn new(names: Vec<String>) -> Self {
        let header = Header::new("the model", names, Default::default());
        Self { exact: header.names.iter().cloned().zip(0..).collect(), header }
    }

    /// Calls `visit` on each row, with an entry for each column.
    pub fn for_each_row(
        &self,
        query: &Query,
        mut visit: impl FnMut(&[Entry]) -> Result<()>,
    ) -> Answer<()> {
        let items: Vec<_> =
            query.items.iter().map(|(value, weight)| (value.cell(), *weight)).collect();
        let lacking = (None, Err("the row lacks it; give null if it is missing"));
        let mut context = vec![lacking; self.header.names.len()];
        self.bind(&query.members[query.context.clone()], &items, false, &mut context);
        let (mut slots, mut entries) = (context.clone(), vec![Cell::Absent.into(); context.len()]);
        for (row, members) in query.rows.iter().enumerate() {
            slots.copy_from_slice(&context);
            self.bind(&query.members[members.clone()], &items, true, &mut slots);
            for (column, (entry, (_, found))) in entries.iter_mut().zip(&slots).enumerate() {
                *entry = found.map_err(|cause| Refusal::of_row(row, self.fault(column, cause)))?;
            }
            visit(&entries).map_err(|error| Refusal::of_row(row, error))?;
        }
        Ok(())
    }

    /// Hashes the rows of a query by a schema whose columns are the first of these. `finish` gets
    /// each row's other entries.
    pub fn encode(
        &self,
        query: &Query,
        schema: &Schema,
        mut finish: impl FnMut(&[Entry], &mut Rows) -> Result<()>,
    ) -> Answer<Rows> {
        let mut rows = Rows::default();
        let encoded = self.for_each_row(query, |entries| {
            let (cells, others) = entries.split_at(schema.columns().len());
            schema.push_row(cells, &mut rows)?;
            if rows.listed_values() > MAX_VALUES {
                return Err(Error::Data(format!(
                    "the lists up to here have more than {MAX_VALUES} values; send fewer rows"
                )));
            }
            finish(others, &mut rows)
        });
        match encoded {
            Err(refusal) if rows.listed_values() > MAX_VALUES => {
                Err(Refusal::too_large(refusal.message))
            }
            encoded => encoded.map(|()| rows),
        }
    }

    /// The error for a cell of the column at this position.
    pub fn fault(&self, column: usize, cause: &str) -> Error {
        let place = format!("column {}", quoted(&self.header.names[column]));
        Error::Row { place, cause: cause.to_owned() }
    }

    fn bind<'q>(
        &self,
        members: &'q [Member],
        items: &'q [Item],
        in_row: bool,
        slots: &mut [Slot<'q>],
    ) {
        let mut next = 0;
        for Member { key, value } in members {
            let Some((column, is_exact)) = self.find(key, next) else { continue };
            let (claim, (best, entry)) = (Some(Claim { in_row, is_exact }), &mut slots[column]);
            if claim == *best {
                *entry = Err("it is given twice");
            } else if claim > *best {
                *best = claim;
                *entry = match value {
                    Value::One(scalar) => Ok(scalar.cell().into()),
                    Value::List(range) => Ok(Entry::List(&items[range.clone()])),
                    Value::Unusable(cause) => Err(cause),
                };
            }
            next = column + 1;
        }
    }

    /// The column that a key names, and whether in its exact spelling. Keys mostly come in the
    /// columns' order, so it is `likely` the one after the last.
    fn find(&self, key: &str, likely: usize) -> Option<(usize, bool)> {
        if self.header.names.get(likely).is_some_and(|name| name == key) {
            return Some((likely, true));
        }
        let exact = self.exact.get(key.trim()).map(|&column| (column, true));
        exact.or_else(|| Some((self.header.find(key).ok()??, false)))
    }
}
