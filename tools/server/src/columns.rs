//! Binding the keys of a query's rows to a model's columns.

use pairnet::read::json::Value;
use pairnet::table::{Binder, Entry, Item, Slot};
use pairnet::text::quoted;
use pairnet::{Error, Result, Rows, Schema};

use crate::json::{Member, Query};
use crate::refusal::{Answer, Refusal};

/// The most values in the lists of one request, and the most probabilities in one answer. Contexts
/// and crosses multiply lists, so the size of the body is no bound.
pub const MAX_VALUES: usize = 1 << 20;

/// The columns that each row must give.
pub struct Columns {
    binder: Binder,
    /// How many of them the model reads. The rest are the label and any weight.
    inputs: usize,
    /// Whether a row can be an array, with a cell for each.
    takes_arrays: bool,
}

/// What the keys of a row, or of the context, give one column.
type ValueSlot<'q> = Slot<&'q Value<'q>>;

impl Columns {
    /// The columns of a model, and then `others`.
    pub fn new<'a>(schema: &'a Schema, others: impl IntoIterator<Item = &'a str>) -> Self {
        let names = schema.columns().iter().cloned().chain(others.into_iter().map(String::from));
        Self {
            binder: Binder::new(names.collect()),
            inputs: schema.columns().len(),
            takes_arrays: schema.takes_numbers(),
        }
    }

    /// The names of those that a row for `other` need not give.
    pub fn beyond(&self, other: &Self) -> Vec<&String> {
        self.binder.names().iter().filter(|name| !other.binder.knows(name)).collect()
    }

    /// Calls `visit` on each row's position, with an entry for each column.
    pub fn for_each_row(
        &self,
        query: &Query,
        mut visit: impl FnMut(usize, &[Entry]) -> Answer<()>,
    ) -> Answer<()> {
        let items: Vec<_> =
            query.items.iter().map(|(value, weight)| (value.cell(), *weight)).collect();
        let width = self.binder.names().len();
        let mut all_slots = vec![Slot::Empty; 2 * width];
        let (context, slots) = all_slots.split_at_mut(width);
        self.bind(&query.members[query.context.clone()], context);
        let mut entries = Vec::with_capacity(width);
        for (row, members) in query.rows.iter().enumerate() {
            entries.clear();
            let filled = match &query.members[members.clone()] {
                [Member { key: None, value: Value::List(cells) }] => {
                    self.fill_from_array(&items[cells.clone()], &mut entries)
                }
                members => {
                    slots.fill(Slot::Empty);
                    self.bind(members, slots);
                    self.fill_from_slots(slots, context, &items, &mut entries)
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
        let place = format!("column {}", quoted(&self.binder.names()[column]));
        Error::row(place, cause)
    }

    fn fill_from_array<'q>(&self, cells: &[Item<'q>], entries: &mut Vec<Entry<'q>>) -> Result<()> {
        let given = cells.len();
        let inputs = self.inputs;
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

    /// A row's own value for a column beats the context's.
    fn fill_from_slots<'q>(
        &self,
        row: &[ValueSlot<'q>],
        context: &[ValueSlot<'q>],
        items: &'q [Item],
        entries: &mut Vec<Entry<'q>>,
    ) -> Result<()> {
        for (column, (own, shared)) in row.iter().zip(context).enumerate() {
            let slot = if matches!(own, Slot::Empty) { shared } else { own };
            let entry = match *slot {
                Slot::Bound { value: Value::One(scalar), .. } => Ok(scalar.cell().into()),
                Slot::Bound { value: Value::List(range), .. } => {
                    Ok(Entry::List(&items[range.clone()]))
                }
                Slot::Bound { value: Value::Unusable(cause), .. } => Err(*cause),
                Slot::Ambiguous { .. } => Err("it is given twice"),
                Slot::Empty if column < self.inputs => {
                    Err("the row lacks it; give null if it is missing")
                }
                Slot::Empty => Err("the row lacks it, and cannot be learned without"),
            };
            entries.push(entry.map_err(|cause| self.fault(column, cause))?);
        }
        Ok(())
    }

    fn bind<'q>(&self, members: &'q [Member], slots: &mut [ValueSlot<'q>]) {
        let keyed =
            members.iter().filter_map(|Member { key, value }| Some((key.as_deref()?, value)));
        self.binder.bind(keyed, slots);
    }
}
