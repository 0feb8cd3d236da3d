//! Inferring a schema from rows that are spread over the data, where the first ones may mislead.
//!
//! Which rows are taken depends on their numbers alone, so every format gives the same schema.

use std::sync::Arc;

use pairnet_core::cell::Cell;
use rayon::prelude::*;

use super::sample::Sample;
use super::{Schema, infer};
use crate::Result;
use crate::heap::check_room;
use crate::options::SchemaOptions;
use crate::read::{Data, Stream};
use crate::table::{Column, Header, Table};

/// For a column that starts with one value, so many times the sample's rows are searched for others.
/// Without a limit, a column that is constant would have all data read twice.
const SAMPLES_SEARCHED: usize = 100;

const SAMPLE: &str = "the rows that tell numbers from categories";

/// The first tables of some data, and the stream of those that follow.
pub(crate) struct Start<'a> {
    pub data: &'a Data,
    pub tables: &'a mut Vec<Box<dyn Table>>,
    pub rest: &'a mut Stream,
}

/// A schema, with what its sample showed of the order of the rows.
pub(crate) struct Inferred {
    pub schema: Schema,
    /// The columns that held one number or none, and so may have been taken for categories wrongly.
    pub undecided: Vec<String>,
    /// The fields whose values succeed one another, as dates do in a log.
    pub dated: Vec<usize>,
}

/// Infers a schema from the first rows, or from rows spread over the data: always if the rows will
/// be `shuffled`, and otherwise if that finds numbers in a column that starts with only one value.
///
/// Data that cannot be read again is all added to the first tables if it will be shuffled.
pub(crate) fn infer_from_data(
    options: &SchemaOptions,
    start: Start,
    label_at: Option<usize>,
    shuffled: bool,
    mut keep_reading: impl FnMut() -> bool,
) -> Result<Inferred> {
    let Start { data, tables, rest } = start;
    let len = options.sample_len();
    let may_have_more = len > 0 && rows_of(tables) >= len;
    let mut spread = Spread::new(len);
    let mut undecided = Vec::new();
    let mut schema;
    if shuffled && may_have_more {
        if data.is_repeatable()? {
            spread.read(&mut data.open(options.expected())?, usize::MAX, &mut keep_reading)?;
        } else {
            tables.extend(rest.sample(usize::MAX, &mut keep_reading)?);
            spread.add(tables, usize::MAX)?;
        }
        schema = infer(options, tables, &spread.tables(), label_at)?;
    } else {
        schema = infer(options, tables, &[], label_at)?;
        if may_have_more {
            undecided = undecided_columns(&schema, &Sample::new(tables, len)?)?;
        }
        if !undecided.is_empty() && data.is_repeatable()? {
            let most = len.saturating_mul(SAMPLES_SEARCHED);
            spread.read(&mut data.open(options.expected())?, most, &mut keep_reading)?;
            let has_read_all = spread.rows < most;
            let wider = infer(options, tables, &spread.tables(), label_at)?;
            if undecided.iter().any(|name| has_bins(&wider, name)) {
                schema = wider;
            }
            undecided.retain(|name| !has_read_all && !has_bins(&schema, name));
        }
    }
    let dated = dated_fields(&schema, &Sample::new(tables, len)?)?;
    Ok(Inferred { schema, undecided, dated })
}

fn rows_of(tables: &[Box<dyn Table>]) -> usize {
    tables.iter().map(|table| table.rows()).sum()
}

fn undecided_columns(schema: &Schema, sample: &Sample) -> Result<Vec<String>> {
    let mut undecided = Vec::new();
    for (column, name) in schema.columns().iter().enumerate() {
        if schema.is_plain(column) && sample.is_one_number_or_none(name, schema.missing())? {
            undecided.push(name.clone());
        }
    }
    Ok(undecided)
}

fn has_bins(schema: &Schema, name: &str) -> bool {
    let core = schema.core();
    core.readings().iter().any(|&reading| {
        !core.edges(reading).is_empty() && schema.columns()[reading.column()] == name
    })
}

fn dated_fields(schema: &Schema, sample: &Sample) -> Result<Vec<usize>> {
    let mut is_dated = Vec::new();
    for name in schema.columns() {
        is_dated.push(sample.is_like_a_date(name, schema.missing())?);
    }
    let reads_a_date =
        |&field: &usize| schema.readings_of(field).any(|reading| is_dated[reading.column()]);
    Ok((0..schema.fields()).filter(reads_a_date).collect())
}

/// Copies of every row, or every second, fourth and so on: from `len` of them to twice as many.
struct Spread {
    len: usize,
    /// The rows that have come so far.
    rows: usize,
    step: usize,
    excerpts: Vec<Excerpt>,
}

impl Spread {
    fn new(len: usize) -> Self {
        Self { len, rows: 0, step: 1, excerpts: Vec::new() }
    }

    /// Takes rows from among the first `most` of a stream.
    fn read(
        &mut self,
        stream: &mut Stream,
        most: usize,
        mut keep_reading: impl FnMut() -> bool,
    ) -> Result<()> {
        while self.rows < most && keep_reading() {
            let tables = stream.sample(self.len, || true)?;
            if tables.is_empty() {
                break;
            }
            self.add(&tables, most)?;
        }
        Ok(())
    }

    /// Takes rows from the next tables, up to the row of the data that has the number `most`.
    fn add(&mut self, tables: &[Box<dyn Table>], most: usize) -> Result<()> {
        let mut numbered = Vec::new();
        for table in tables {
            let end = most.min(self.rows + table.rows());
            numbered.push((&**table, self.rows..end));
            self.rows = end;
        }
        let step = (self.rows.div_ceil(self.len.saturating_mul(2))).next_power_of_two();
        if step > self.step {
            self.step = step;
            self.excerpts.par_iter_mut().for_each(|excerpt| excerpt.thin(step));
        }
        let copy = |(table, numbers)| Excerpt::new(table, numbers, step);
        for excerpt in numbered.into_par_iter().map(copy).collect::<Vec<_>>() {
            check_room(excerpt.text.len() + size_of_val(&*excerpt.bounds), SAMPLE)?;
            // Without rows, an excerpt can still name a field that the others lack.
            let last = self.excerpts.last();
            let has_new_names = last.is_none_or(|last| last.header.names != excerpt.header.names);
            if excerpt.rows() > 0 || has_new_names {
                self.excerpts.push(excerpt);
            }
        }
        Ok(())
    }

    fn tables(self) -> Vec<Box<dyn Table>> {
        self.excerpts.into_iter().map(|excerpt| Box::new(excerpt) as _).collect()
    }
}

/// Some sound rows of a table, as text.
struct Excerpt {
    header: Arc<Header>,
    /// Each row's number in all of the data.
    numbers: Vec<usize>,
    /// All cells, as `[column][row]`. Cell `i` is the text from `bounds[i]` up to `bounds[i + 1]`.
    text: Vec<u8>,
    bounds: Vec<u32>,
}

impl Excerpt {
    /// The rows of a table whose `numbers` are multiples of `step`.
    fn new(table: &dyn Table, numbers: std::ops::Range<usize>, step: usize) -> Self {
        let first = numbers.start;
        let mut kept = Vec::from_iter((first.next_multiple_of(step)..numbers.end).step_by(step));
        kept.retain(|number| {
            table.faults().binary_search_by_key(&(number - first), |fault| fault.row).is_err()
        });
        let rows: Vec<_> = kept.iter().map(|number| number - first).collect();
        Self::copy(table, &rows, kept)
    }

    /// Keeps the rows whose numbers are multiples of `step`.
    fn thin(&mut self, step: usize) {
        let is_kept = |&row: &usize| self.numbers[row].is_multiple_of(step);
        let rows: Vec<_> = (0..self.rows()).filter(is_kept).collect();
        *self = Self::copy(self, &rows, rows.iter().map(|&row| self.numbers[row]).collect());
    }

    fn copy(table: &dyn Table, rows: &[usize], numbers: Vec<usize>) -> Self {
        let header = table.header().clone();
        let mut text = Vec::new();
        let mut bounds = vec![0];
        for position in 0..if rows.is_empty() { 0 } else { header.names.len() } {
            // A column that cannot be read is an error only if it is used, and training will say so.
            let column = table.column(position);
            for &row in rows {
                if let Ok(column) = &column {
                    column.push_text(row, &mut text);
                }
                bounds.push(text.len() as u32);
            }
        }
        Self { header, numbers, text, bounds }
    }
}

impl Table for Excerpt {
    fn header(&self) -> &Arc<Header> {
        &self.header
    }

    fn rows(&self) -> usize {
        self.numbers.len()
    }

    fn column(&self, column: usize) -> Result<Column<'_>> {
        let bounds = &self.bounds[column * self.rows()..][..=self.rows()];
        let cell = |ends: &[u32]| Cell::Text(&self.text[ends[0] as usize..ends[1] as usize]);
        Ok(Column::Cells(bounds.windows(2).map(cell).collect()))
    }

    fn position(&self, row: usize) -> String {
        format!("row {}", self.numbers[row] + 1)
    }
}
