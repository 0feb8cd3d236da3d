//! The names of values. A model holds only hashes, so names come from the data that is explained.

use std::sync::RwLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use pairnet_core::cell::{ABSENT, Cell, MISSING, bins};
use pairnet_core::schema::{Reading, Rule};

use super::{MOST_ROWS, Map};
use crate::Result;
use crate::heap::check_room;
use crate::inspect::{meaning, meanings};
use crate::model::score::Scored;
use crate::schema::{Rows, Schema};
use crate::table::Entry;
use crate::text::spelling;

/// Of a row's list, so many values are named.
const MOST_LISTED: usize = 8;
/// What a row has in a field is cut short after so many characters.
const LONGEST_NAME: usize = 200;
/// About what a name takes, with its place in the map.
const BYTES_PER_NAME: usize = 128;

/// The names of the values that are common enough to be listed, gathered while the data is read.
#[derive(Default)]
pub(crate) struct Names {
    /// By field and value.
    known: RwLock<Map<(usize, u32), String>>,
    rows_seen: AtomicUsize,
}

impl Names {
    /// Names the values of some of a table's rows, picked at random and at least as densely as the
    /// sample's. A value that has `n` rows in the sample is so missed with a chance of about e⁻ⁿ.
    pub fn gather(&self, schema: &Schema, Scored { table, rows, .. }: &Scored) -> Result<()> {
        let seen = self.rows_seen.fetch_add(rows.len(), Ordering::Relaxed);
        let mean_gap = (seen / MOST_ROWS).max(1);
        let mut random = fastrand::Rng::with_seed(seen as u64);

        // A row that has each value without a name.
        let mut unnamed = Map::default();
        let known = self.known.read().expect("naming does not panic");
        let mut row = random.usize(..mean_gap);
        while row < rows.len() {
            for field in 0..rows.fields {
                for value in values_in(rows, row, field) {
                    if !known.contains_key(&(field, value)) {
                        unnamed.insert((field, value), row);
                    }
                }
            }
            row += random.usize(1..2 * mean_gap);
        }
        let room = (known.len() + unnamed.len()) * BYTES_PER_NAME;
        drop(known);
        if unnamed.is_empty() {
            return Ok(());
        }
        check_room(room, "the names of values")?;

        // One look at a list names all of its values.
        let mut cells: Vec<_> = unnamed.into_iter().map(|((field, _), row)| (field, row)).collect();
        cells.sort_unstable();
        cells.dedup();
        let places: Vec<_> = rows.places().collect();
        let mut named = Vec::new();
        schema.with_columns_of(*table, |_, columns| {
            for (field, row) in cells {
                let entry_of = |column: usize| columns[column].get(places[row]);
                let names = meanings(schema, field, &entry_of, name_of_value);
                named.extend(names.into_iter().map(|(value, name)| ((field, value), name)));
            }
        })?;
        self.known.write().expect("naming does not panic").extend(named);
        Ok(())
    }

    /// The name of a field's value, or else its hash.
    pub fn of(&self, field: usize, value: u32) -> String {
        let known = self.known.read().expect("naming does not panic");
        known.get(&(field, value)).cloned().unwrap_or_else(|| format!("#{value:08x}"))
    }
}

/// The values that a row has in one field.
#[inline]
pub(super) fn values_in(rows: &Rows, row: usize, field: usize) -> impl Iterator<Item = u32> {
    let value = rows.values_of(row)[field];
    let extras = if value == ABSENT { rows.extras_of(row) } else { &[] };
    let listed = extras.iter().filter(move |extra| extra.field as usize == field);
    (value != ABSENT).then_some(value).into_iter().chain(listed.map(|extra| extra.value))
}

/// What one row has in a field, in words. A number stands for itself, not for its bin.
pub(super) fn name_in_row<'e>(
    schema: &Schema,
    field: usize,
    entry_of: &dyn Fn(usize) -> Entry<'e>,
) -> String {
    let values = meanings(schema, field, entry_of, name_of_cell);
    let mut names: Vec<_> = values.iter().take(MOST_LISTED).map(|(_, name)| &**name).collect();
    if values.is_empty() {
        names.push("absent");
    } else if values.len() > MOST_LISTED {
        names.push("…");
    }
    let name = names.join("|");
    match name.char_indices().nth(LONGEST_NAME) {
        Some((end, _)) => format!("{}…", &name[..end]),
        None => name,
    }
}

/// Fields with their values, as in `origin=EWR × hour=19`.
pub(super) fn full_name(fields: &[impl AsRef<str>], values: &[String]) -> String {
    let pairs = fields.iter().zip(values);
    let named: Vec<_> = pairs.map(|(field, value)| format!("{}={value}", field.as_ref())).collect();
    named.join(" × ")
}

fn name_of_cell(schema: &Schema, reading: Reading, cell: Cell, value: u32) -> String {
    match reading.rule() {
        Rule::Binned if value != MISSING => spelling(cell),
        _ => meaning(schema, reading, cell, value),
    }
}

fn name_of_value(schema: &Schema, reading: Reading, cell: Cell, value: u32) -> String {
    let quantity = schema.syntax(reading.column()).quantity;
    let number = quantity.map_or(cell, |quantity| quantity.plain(cell)).number();
    match (reading.rule(), number) {
        (Rule::Binned, Some(number)) if value != MISSING => {
            let edges = schema.core().edges(reading);
            let [from, to] = bins::bounds(bins::bin(number, edges), edges);
            if from == to { from.to_string() } else { format!("{from} to {to}") }
        }
        _ => meaning(schema, reading, cell, value),
    }
}
