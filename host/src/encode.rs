//! A whole table to rows of values, column by column.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::cast_slice;
use pairnet_core::cell::{self, ABSENT, Cell, Missing};
use pairnet_core::schema::{Reading, Rule};
use pairnet_core::simd::Backend;

use crate::context::Context;
use crate::label::{Label, Labels, find_label};
use crate::schema::explain;
use crate::table::{Column, Fault, Table, TextColumn, example_weight, read_cells};
use crate::text::{quoted, shell_word};
use crate::{Result, Rows, Schema, Skipped};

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
    pub labels: Labels<'a>,
    pub context: Context<'a>,
    skip_bad_rows: bool,
}

impl<'a> Encoder<'a> {
    pub fn new(schema: &'a Schema, purpose: Purpose, skip_bad_rows: bool) -> Self {
        static USUAL: Label = Label { column: String::new(), positive: None, negative: None };
        let labels = Labels::new(schema.label().unwrap_or(&USUAL), schema.core().missing());
        Self { schema, purpose, labels, context: Context::default(), skip_bad_rows }
    }

    /// Whether tables can be encoded in any order from here on, with the same result.
    pub fn is_settled(&self) -> bool {
        self.purpose == Purpose::Predicting || self.labels.negative().is_some()
    }

    pub fn encode(&self, table: &dyn Table) -> Result<Rows> {
        let mut faults = table.faults().to_vec();
        let mut rows = self.values(table, &mut faults)?;
        if self.purpose == Purpose::Learning {
            self.refuse_strangers(table, &mut faults)?;
        }
        if self.purpose != Purpose::Predicting {
            rows.labels = self.labels(table, &mut faults)?.into_iter().map(f32::from).collect();
            rows.weights =
                read_weights(table, self.schema.weight_column(), self.purpose, &mut faults)?;
        }
        let (skipped, gaps) = Skipped::settle(table, faults, self.skip_bad_rows)?;
        if gaps.is_empty() {
            return Ok(rows);
        }
        let sound = rows.select((0..table.rows()).filter(|row| gaps.binary_search(row).is_err()));
        Ok(Rows { skipped, gaps, ..sound })
    }

    /// A model cannot grow a field, and to learn from a row without one would lose it unnoticed.
    fn refuse_strangers(&self, table: &dyn Table, faults: &mut Vec<Fault>) -> Result<()> {
        let mut refused = vec![false; table.rows()];
        for position in self.schema.strangers(table.header()) {
            let (column, name) = (table.column(position)?, &table.header().names[position]);
            let cause = format!(
                "{} is no field of the model, which has those of its first rows; train a new one with --columns {word}, or pass over it with --ignore {word}",
                quoted(name),
                word = shell_word(name)
            );
            let rows = (0..table.rows()).filter(|&row| column.has(row));
            let rows = rows.filter(|&row| !std::mem::replace(&mut refused[row], true));
            faults.extend(rows.map(|row| Fault { row, column: None, cause: cause.clone() }));
        }
        Ok(())
    }

    fn values(&self, table: &dyn Table, faults: &mut Vec<Fault>) -> Result<Rows> {
        let (schema, len, fields) = (self.schema, table.rows(), self.schema.fields());
        let zeros = vec![0; len];
        let named = schema.columns().iter().map(|name| self.context.named(table, name, &zeros));
        let (positions, columns): (Vec<_>, Vec<_>) = named.collect::<Result<_>>()?;
        let is_plain = |reading: Reading| {
            schema.is_plain(reading.column())
                && !matches!(columns[reading.column()], Column::Lists { .. })
        };
        let mut rows = Rows { fields, values: vec![ABSENT; len * fields], ..Rows::default() };

        // A plain reading is done down its whole column: straight into its field, or into a buffer
        // that all its crosses share.
        let mut read = |reading: Reading, values: &mut [u32], stride: usize| {
            let column = positions[reading.column()];
            let mut refuse = |row, cause| faults.push(Fault { row, column, cause });
            read_column(schema, reading, &columns[reading.column()], (values, stride), &mut refuse);
        };
        let (readings, mut crossed) = (schema.core().readings(), BTreeMap::new());
        let (plain, listed): (Vec<_>, Vec<_>) =
            (0..fields).partition(|&field| schema.readings_of(field).all(is_plain));
        let mut texts = Vec::new();
        for field in plain.into_iter().take_while(|_| len > 0) {
            if let Some(&Column::Text(text)) = schema.category_column(field).map(|at| &columns[at])
            {
                texts.push((field, text));
                continue;
            }
            let (parts, slots) =
                (schema.core().fields()[field].readings(), &mut rows.values[field..]);
            if let &[only] = parts {
                read(readings[usize::from(only)], slots, fields);
                continue;
            }
            for (position, &part) in parts.iter().enumerate() {
                let values = crossed.entry(part).or_insert_with(|| {
                    let mut values = vec![ABSENT; len];
                    read(readings[usize::from(part)], &mut values, 1);
                    values
                });
                for (slot, &value) in slots.iter_mut().step_by(fields).zip(&*values) {
                    *slot = if position == 0 { value } else { cell::cross(*slot, value) };
                }
            }
        }
        hash_text(&texts, schema.core().missing(), &mut rows.values, fields);
        for row in (0..len).take_while(|_| !listed.is_empty()) {
            for &field in &listed {
                match schema.read_field(
                    row,
                    field,
                    |column| columns[column].get(row),
                    &mut rows.extras,
                ) {
                    Ok(value) => rows.values[row * fields + field] = value,
                    Err((column, cause)) => {
                        faults.push(Fault { row, column: positions[column], cause })
                    }
                }
            }
        }
        Ok(rows)
    }

    fn labels(&self, table: &dyn Table, faults: &mut Vec<Fault>) -> Result<Vec<bool>> {
        let position = find_label(table.header(), self.schema.label().map(|label| &*label.column))?;
        let mut malformed = table.faults().iter().peekable();
        // What stands in a malformed row must not be taken for the negative class.
        let read = |row, cell: Cell| match malformed.next_if(|fault| fault.row == row) {
            Some(_) => Ok(false),
            None => self.labels.read(cell),
        };
        read_cells(table, position, read, faults)
    }
}

/// The example weights in the column of this `name`, or else those that the format gives.
pub(crate) fn read_weights(
    table: &dyn Table,
    name: Option<&str>,
    purpose: Purpose,
    faults: &mut Vec<Fault>,
) -> Result<Vec<f32>> {
    let position = match name {
        Some(name) if purpose == Purpose::Learning => Some(table.header().position(name)?),
        Some(name) => table.header().find(name)?,
        None => None,
    };
    position.map_or(Ok(table.weights().to_vec()), |position| {
        read_cells(table, position, |_, cell| example_weight(cell), faults)
    })
}

/// Applies a reading to a column that has one cell in each row, and puts the values `stride` apart.
fn read_column(
    schema: &Schema,
    reading: Reading,
    column: &Column,
    (values, stride): (&mut [u32], usize),
    refuse: &mut dyn FnMut(usize, String),
) {
    let (core, missing) = (schema.core(), schema.core().missing());
    let mut settle = |row: usize, cell: Cell, read: Result<u32, pairnet_core::Error>| {
        read.unwrap_or_else(|error| {
            refuse(row, explain(cell, reading, error));
            ABSENT
        })
    };
    match column {
        Column::Text(text) if reading.rule() == Rule::Category => {
            hash_cells([values.iter_mut().step_by(stride).zip(text.cells_down(0))], missing)
        }
        &Column::Coded { codes, cells, memo } => {
            let (rule, edges) = ([reading.rule() as u8], cast_slice(core.edges(reading)));
            let key = [&rule, edges, cast_slice(core.parts().2)].concat();
            let known = memo.values(key, cells.len());
            for (row, (slot, &code)) in values.chunks_mut(stride).zip(codes).enumerate() {
                slot[0] = known[code as usize].load(Relaxed);
                if slot[0] == ABSENT {
                    let cell = cells[code as usize];
                    slot[0] = settle(row, cell, core.read(reading, cell));
                    known[code as usize].store(slot[0], Relaxed);
                }
            }
        }
        _ => {
            for (row, slot) in values.chunks_mut(stride).enumerate() {
                let cell = column.cell(row);
                slot[0] = settle(row, cell, core.read(reading, cell));
            }
        }
    }
}

/// Hashes columns of categories, each into its place in rows of `fields` values.
fn hash_text(columns: &[(usize, TextColumn)], missing: Missing, values: &mut [u32], fields: usize) {
    /// So many rows stay in the nearest cache while one column after another is taken from them.
    const TOGETHER: usize = 32;
    /// So many columns side by side are read faster across than down.
    const WIDE: usize = 6;
    let are_adjacent = |(a, left): &(_, TextColumn), (b, right): &(_, TextColumn)| {
        a + 1 == *b && left.is_left_of(*right)
    };
    let (wide, narrow): (Vec<_>, Vec<_>) =
        columns.chunk_by(are_adjacent).partition(|run| run.len() >= WIDE);
    for run in wide {
        let (field, column) = run[0];
        let rows = values.chunks_mut(fields).enumerate();
        hash_cells(
            rows.map(|(row, values)| {
                values[field..][..run.len()].iter_mut().zip(column.cells_across(row))
            }),
            missing,
        );
    }
    for (first, values) in (0..).step_by(TOGETHER).zip(values.chunks_mut(TOGETHER * fields)) {
        for &(field, column) in narrow.iter().copied().flatten() {
            hash_cells(
                [values
                    .chunks_exact_mut(fields)
                    .map(|row| &mut row[field])
                    .zip(column.cells_down(first))],
                missing,
            );
        }
    }
}

/// Gives each cell of some rows or columns its value.
fn hash_cells<'a>(
    lines: impl IntoIterator<Item = impl Iterator<Item = (&'a mut u32, &'a [u8])>>,
    missing: Missing,
) {
    Backend::best().vectorize(
        #[inline(always)]
        || {
            for line in lines {
                for (value, text) in line {
                    *value = cell::text_category(text, &missing);
                }
            }
        },
    );
}
