//! Binding the keys of a query's rows to a model's columns.

use std::collections::HashMap;

use pairnet::table::{Entry, Header, Item};
use pairnet::text::quoted;
use pairnet::{Error, Result, Rows, Schema, dense};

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
    /// How many of them the model reads. The rest are the label and any weight.
    inputs: usize,
    /// Whether a row can be an array, with a cell for each.
    takes_arrays: bool,
}

/// How good a key's claim to a column is: a row's beats the context's, and then the exact spelling
/// beats another, as among the columns of a file.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Claim {
    in_row: bool,
    is_exact: bool,
}

/// The best claim to one column so far, if any, and its entry or why there is none.
type Slot<'q> = Option<(Claim, Result<Entry<'q>, &'static str>)>;

impl Columns {
    /// The columns of a sparse model, and then `others`.
    pub fn sparse<'a>(schema: &'a Schema, others: impl IntoIterator<Item = &'a str>) -> Self {
        let others = others.into_iter().map(String::from);
        let names = schema.columns().iter().cloned().chain(others).collect();
        Self { inputs: schema.columns().len(), ..Self::new(names) }
    }

    pub fn dense(schema: &dense::Schema) -> Self {
        Self { takes_arrays: !schema.is_listed(), ..Self::new(schema.columns().to_vec()) }
    }

    fn new(names: Vec<String>) -> Self {
        let exact = names.iter().cloned().zip(0..).collect();
        let header = Header::new("the model", names, Default::default());
        Self { inputs: header.names.len(), header, exact, takes_arrays: false }
    }

    /// The names of those that a row for `other` need not give.
    pub fn beyond(&self, other: &Self) -> Vec<&String> {
        self.header.names.iter().filter(|name| other.find(name, 0).is_none()).collect()
    }

    /// Calls `visit` on each row's position, with an entry for each column.
    pub fn for_each_row(
        &self,
        query: &Query,
        mut visit: impl FnMut(usize, &[Entry]) -> Answer<()>,
    ) -> Answer<()> {
        let items: Vec<_> =
            query.items.iter().map(|(value, weight)| (value.cell(), *weight)).collect();
        let width = self.header.names.len();
        let mut all_slots = vec![None; 2 * width];
        let (context, slots) = all_slots.split_at_mut(width);
        self.bind(&query.members[query.context.clone()], &items, false, context);
        let mut entries = Vec::with_capacity(width);
        for (row, members) in query.rows.iter().enumerate() {
            entries.clear();
            let filled = match &query.members[members.clone()] {
                [Member { key: None, value: Value::List(cells) }] => {
                    self.fill_from_array(&items[cells.clone()], &mut entries)
                }
                members => {
                    slots.copy_from_slice(context);
                    self.bind(members, &items, true, slots);
                    self.fill_from_slots(slots, &mut entries)
                }
            };
            filled.map_err(|error| Refusal::of_row(row, error))?;
            visit(row, &entries)?;
        }
        Ok(())
    }

    /// Hashes the rows of a query into `rows`, by the schema that these columns came from. `finish`
    /// gets each row's other entries.
    pub fn encode(
        &self,
        query: &Query,
        schema: &Schema,
        rows: &mut Rows,
        mut finish: impl FnMut(&[Entry], &mut Rows) -> Result<()>,
    ) -> Answer<()> {
        rows.clear();
        self.for_each_row(query, |row, entries| {
            let refuse = |error| Refusal::of_row(row, error);
            let (cells, others) = entries.split_at(self.inputs);
            let is_stray_list =
                |&at: &usize| matches!(cells[at], Entry::List(_)) && schema.is_single_valued(at);
            if let Some(column) = (0..cells.len()).find(is_stray_list) {
                let cause =
                    "it takes one value, not an array or object; for several, train with --multi";
                return Err(refuse(self.fault(column, cause)));
            }
            schema.push_row(cells, rows).map_err(refuse)?;
            if rows.listed_values() > MAX_VALUES {
                return Err(Refusal::too_large(format!(
                    "the lists up to row {} have more than {MAX_VALUES} values; send fewer rows",
                    row + 1
                )));
            }
            finish(others, rows).map_err(refuse)
        })
    }

    /// The error for a cell of the column at this position.
    pub fn fault(&self, column: usize, cause: &str) -> Error {
        let place = format!("column {}", quoted(&self.header.names[column]));
        Error::row(place, cause)
    }

    fn fill_from_array<'q>(&self, cells: &[Item<'q>], entries: &mut Vec<Entry<'q>>) -> Result<()> {
        let (given, inputs) = (cells.len(), self.inputs);
        if !self.takes_arrays {
            let shape = r#"this model takes an object like {"column": "value"}, not an array"#;
            return Err(Error::data(shape.to_owned()));
        } else if given != inputs {
            return Err(Error::data(format!(
                "it has {given} numbers, but the model takes {inputs}"
            )));
        }
        entries.extend(cells.iter().map(|&(cell, _)| Entry::Cell(cell)));
        Ok(())
    }

    fn fill_from_slots<'q>(&self, slots: &[Slot<'q>], entries: &mut Vec<Entry<'q>>) -> Result<()> {
        for (column, slot) in slots.iter().enumerate() {
            let entry = match *slot {
                Some((_, entry)) => entry,
                None if column < self.inputs => Err("the row lacks it; give null if it is missing"),
                None => Err("the row lacks it, and cannot be learned without"),
            };
            entries.push(entry.map_err(|cause| self.fault(column, cause))?);
        }
        Ok(())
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
            let found = key.as_ref().and_then(|key| self.find(key, next));
            let Some((column, is_exact)) = found else { continue };
            let claim = Claim { in_row, is_exact };
            let entry = match value {
                Value::One(scalar) => Ok(scalar.cell().into()),
                Value::List(range) => Ok(Entry::List(&items[range.clone()])),
                Value::Unusable(cause) => Err(*cause),
            };
            match slots[column] {
                Some((best, _)) if best > claim => {}
                Some((best, _)) if best == claim => {
                    slots[column] = Some((claim, Err("it is given twice")))
                }
                _ => slots[column] = Some((claim, entry)),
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
