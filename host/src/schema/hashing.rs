//! A whole table to the values of a sparse model's fields, column by column.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::cast_slice;
use pairnet_core::cell::{self, ABSENT, Cell, Missing, space};
use pairnet_core::schema::Reading;
use pairnet_core::simd::Backend;

use super::fields::{as_features, cell_error};
use super::{Rows, Schema};
use crate::Result;
use crate::table::{Column, Fault, Table, TextColumn};

impl Schema {
    /// The values of every row of a table. A cell that cannot be read adds a fault.
    pub(super) fn hash_table(&self, table: &dyn Table, faults: &mut Vec<Fault>) -> Result<Rows> {
        self.with_columns_of(table, |positions, columns| {
            self.hash_columns(table, positions, columns, faults)
        })?
    }

    /// Calls `with` on the schema's columns of a table as its fields read them, and their positions.
    pub(crate) fn with_columns_of<T>(
        &self,
        table: &dyn Table,
        with: impl FnOnce(&[Option<usize>], &[Column]) -> T,
    ) -> Result<T> {
        let named = self.columns().iter().map(|name| table.named(name));
        let (positions, columns): (Vec<_>, Vec<_>) = named.collect::<Result<_>>()?;
        if self.takes_features() && !table.header().dialect.format.is_open() {
            let rows = table.rows();
            let split = |column| as_features((0..rows).map(move |row| Column::get(column, row)));
            let features: Vec<_> = columns.iter().map(split).collect();
            return Ok(with(&positions, &features));
        }
        Ok(with(&positions, &columns))
    }

    fn hash_columns(
        &self,
        table: &dyn Table,
        positions: &[Option<usize>],
        columns: &[Column],
        faults: &mut Vec<Fault>,
    ) -> Result<Rows> {
        let len = table.rows();
        let fields = self.fields();
        let mut rows = Rows { fields, values: vec![ABSENT; len * fields], ..Rows::default() };
        if len == 0 {
            return Ok(rows);
        }
        let is_plain = |reading: Reading| {
            self.is_plain(reading.column())
                && !matches!(columns[reading.column()], Column::Lists { .. })
        };
        let (plain, listed): (Vec<_>, Vec<_>) =
            (0..fields).partition(|&field| self.readings_of(field).all(is_plain));

        // A plain reading is done down its whole column: straight into its field, or into a buffer
        // that all its crosses share.
        let mut read = |reading: Reading, values: &mut [u32], stride: usize| {
            let column = positions[reading.column()];
            let mut refuse = |row, cause| faults.push(Fault { row, column, cause });
            read_column(self, reading, &columns[reading.column()], values, stride, &mut refuse);
        };
        let mut crossed = BTreeMap::new();
        let mut texts = Vec::new();
        for field in plain {
            let slots = &mut rows.values[field..];
            if let Some(&Column::Text(text)) = self.category_column(field).map(|at| &columns[at]) {
                texts.push((field, text));
            } else if let Some(reading) = self.only_reading(field) {
                read(reading, slots, fields);
            } else {
                for (position, &part) in self.core().fields()[field].readings().iter().enumerate() {
                    let values = crossed.entry(part).or_insert_with(|| {
                        let mut values = vec![ABSENT; len];
                        read(self.core().readings()[usize::from(part)], &mut values, 1);
                        values
                    });
                    for (slot, &value) in slots.iter_mut().step_by(fields).zip(&*values) {
                        *slot = if position == 0 { value } else { cell::cross(*slot, value) };
                    }
                }
            }
        }
        hash_text(&texts, self.missing(), &mut rows.values, fields);

        for row in 0..len {
            for &field in &listed {
                let entry_of = |column: usize| columns[column].get(row);
                match self.read_field(row, field, entry_of, &mut rows.extras) {
                    Ok(value) => rows.values[row * fields + field] = value,
                    Err((at, cause)) => faults.push(Fault { row, column: positions[at], cause }),
                }
            }
        }
        Ok(rows)
    }
}

/// Applies a reading to a column that has one cell in each row, and puts the values `stride` apart.
fn read_column(
    schema: &Schema,
    reading: Reading,
    column: &Column,
    values: &mut [u32],
    stride: usize,
    refuse: &mut dyn FnMut(usize, String),
) {
    let core = schema.core();
    let missing = core.missing();
    let mut value_or_refuse = |row: usize, cell: Cell, read: Result<u32, pairnet_core::Error>| {
        read.unwrap_or_else(|error| {
            refuse(row, cell_error(cell, reading, error));
            ABSENT
        })
    };
    match column {
        Column::Text(text) if reading.is_plain_category() => {
            hash_cells([values.iter_mut().step_by(stride).zip(text.cells_down(0))], missing)
        }
        &Column::Coded { codes, cells, memo } => {
            // Each distinct cell is read once, and remembered under all that decides its value.
            let spelling = reading.spelling();
            let rule = [
                reading.rule() as u8,
                spelling.joins_spaces.into(),
                spelling.keeps_zeros.into(),
                spelling.kept_marker.unwrap_or(u8::MAX),
            ];
            let key =
                [&rule, cast_slice(core.edges(reading)), cast_slice(schema.markers())].concat();
            let known = memo.values(key, cells.len());
            for (row, (slot, &code)) in values.chunks_mut(stride).zip(codes).enumerate() {
                slot[0] = known[code as usize].load(Relaxed);
                if slot[0] == ABSENT {
                    let cell = cells[code as usize];
                    slot[0] = value_or_refuse(row, cell, core.read(reading, cell));
                    known[code as usize].store(slot[0], Relaxed);
                }
            }
        }
        _ => {
            for (row, slot) in values.chunks_mut(stride).enumerate() {
                let cell = column.cell(row);
                slot[0] = value_or_refuse(row, cell, core.read(reading, cell));
            }
        }
    }
}

/// Hashes columns of categories, each into its place in rows of `fields` values.
fn hash_text(columns: &[(usize, TextColumn)], missing: Missing, values: &mut [u32], fields: usize) {
    /// So many rows stay in the nearest cache while one column after another is taken from them.
    const BLOCK_ROWS: usize = 32;
    /// So many columns side by side are read faster across than down.
    const WIDE: usize = 6;
    // One search through all the text spares each cell the test for a non-breaking space.
    let mut texts = columns.chunk_by(|(_, a), (_, b)| std::ptr::eq(a.bytes, b.bytes));
    let may_have_one = |bytes| memchr::memchr(space::NON_BREAKING[0], bytes).is_some();
    let joins_spaces = missing.joins_spaces() && texts.any(|run| may_have_one(run[0].1.bytes));
    let missing = missing.joining_spaces(joins_spaces);
    let are_adjacent = |(a, left): &(_, TextColumn), (b, right): &(_, TextColumn)| {
        a + 1 == *b && left.is_left_of(*right)
    };
    let (wide, narrow): (Vec<_>, Vec<_>) =
        columns.chunk_by(are_adjacent).partition(|run| run.len() >= WIDE);
    for run in wide {
        let (field, column) = run[0];
        let rows = values.chunks_mut(fields).enumerate();
        let slots_and_cells = rows.map(|(row, values)| {
            values[field..][..run.len()].iter_mut().zip(column.cells_across(row))
        });
        hash_cells(slots_and_cells, missing);
    }
    for (first, values) in (0..).step_by(BLOCK_ROWS).zip(values.chunks_mut(BLOCK_ROWS * fields)) {
        for &(field, column) in narrow.iter().copied().flatten() {
            let slots = values.chunks_exact_mut(fields).map(|row| &mut row[field]);
            hash_cells([slots.zip(column.cells_down(first))], missing);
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
