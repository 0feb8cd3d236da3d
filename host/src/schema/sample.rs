//! The rows that a schema is inferred from, and the signs in them that a file is being misread.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use pairnet_core::cell::{ABSENT, Cell, MISSING, Missing, space};

use super::profile::FEW_NUMBERS;
use crate::flag::{self, CATEGORICAL, DECIMAL, NUMERIC};
use crate::read::Notation;
use crate::read::quantity::Quantity;
use crate::table::{Entry, Format, Header, Table, is_unnamed};
use crate::text::{quoted, spelling};
use crate::{Error, Result};

/// Some rows of each table.
pub(super) struct Sample<'a> {
    pub header: Arc<Header>,
    parts: Vec<(&'a dyn Table, Vec<usize>)>,
}

impl<'a> Sample<'a> {
    /// The sound ones among the first `len` rows.
    pub fn new(tables: &'a [Box<dyn Table>], len: usize) -> Result<Self> {
        let mut header = tables[0].header().clone();
        if header.dialect.format.is_open() {
            header = joint_header(tables, named(&parts(tables, |row| row < len.max(1)))?);
            // Lines that are all bad name no columns, and that is not what the user should hear.
            if header.names.len() == header.common
                && let Some(table) = tables.iter().find(|table| !table.faults().is_empty())
            {
                return Err(table.faults()[0].error(&**table));
            }
        }
        Ok(Self { header, parts: parts(tables, |row| row < len) })
    }

    /// Up to `len` rows, spread evenly over the tables, and every column that any of them names.
    pub fn spread(tables: &'a [Box<dyn Table>], len: usize) -> Self {
        let total: usize = tables.iter().map(|table| table.rows()).sum();
        let mut header = tables[0].header().clone();
        if header.dialect.format.is_open() {
            let names = tables.iter().flat_map(|table| &table.header().names);
            header = joint_header(tables, names.collect());
        }
        Self { header, parts: parts(tables, |row| row * len.min(total) % total < len) }
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.parts.iter().map(|(_, rows)| rows.len()).sum()
    }

    /// The positions of the columns that have neither a name nor a filled cell, as the one after a
    /// trailing delimiter.
    pub fn blank_columns(&self) -> Result<Vec<usize>> {
        let is_blank =
            |entry: Entry| single_cell(entry).category(Missing::default()) == Ok(MISSING);
        let mut blank = Vec::new();
        for (position, name) in self.header.names.iter().enumerate() {
            if is_unnamed(name)
                && !self.header.is_incidental(position)
                && self.entries(position, |mut entries| (&mut entries).all(is_blank))?
            {
                blank.push(position);
            }
        }
        Ok(blank)
    }

    /// Fails if a column that has no number holds anything else.
    pub fn check_is_empty(&self, position: usize, missing: Missing) -> Result<()> {
        let is_text = |cell: &Cell| !matches!(cell.category(missing), Ok(MISSING | ABSENT));
        let example =
            self.entries(position, |entries| entries.map(single_cell).find(is_text).map(spelling))?;
        let Some(example) = example else { return Ok(()) };
        let name = &self.header.names[position];
        Err(Error::data(format!(
            "{}: {} finds no number in the first rows, only cells like {}; write them as plain numbers, or if that one means \"missing\", add {}",
            self.header.source,
            NUMERIC.with(name),
            quoted(&example),
            flag::MISSING.with(&example)
        )))
    }

    /// Calls `with` on the entries of the column at `position` of the header, row by row.
    pub fn entries<R>(
        &self,
        position: usize,
        with: impl FnOnce(&mut dyn Iterator<Item = Entry>) -> R,
    ) -> Result<R> {
        self.entries_of(&self.header.names[position], with)
    }

    fn entries_of<R>(
        &self,
        name: &str,
        with: impl FnOnce(&mut dyn Iterator<Item = Entry>) -> R,
    ) -> Result<R> {
        let mut columns = Vec::new();
        for (table, _) in &self.parts {
            let (_, column) = table.named(name)?;
            columns.push(column);
        }
        let rows = columns.iter().zip(&self.parts);
        Ok(with(&mut rows.flat_map(|(column, (_, rows))| rows.iter().map(|&row| column.get(row)))))
    }

    /// Calls `visit` on the cells of a column that may be numbers, each after its row's number in the sample.
    pub fn for_each_number(
        &self,
        position: usize,
        quantity: Option<Quantity>,
        mut visit: impl FnMut(usize, Cell),
    ) -> Result<()> {
        // A quick test of the first bytes spares parsing most ids. It has no branches, since the CPU
        // would mispredict them on a mix of letters and digits.
        let fits =
            |so_far, &byte: &u8| so_far & ((byte as i8 <= b'9' as i8) | (byte | 0x20 == b'e'));
        let may_be_number = |text: &[u8]| match text.first_chunk::<8>() {
            Some(front) => front.iter().fold(true, fits),
            None => text.iter().fold(true, fits),
        };
        let mut places = 0..;
        for (table, rows) in &self.parts {
            let column = table.named(&self.header.names[position])?.1;
            for (&row, place) in rows.iter().zip(&mut places) {
                match single_cell(column.get(row)) {
                    cell if let Some(quantity) = quantity => visit(place, quantity.plain(cell)),
                    Cell::Text(text) if !may_be_number(text) => {}
                    Cell::Text(text) => visit(place, Cell::Text(space::trim(text))),
                    cell => visit(place, cell),
                }
            }
        }
        Ok(())
    }

    /// Whether a column holds nothing but missing cells and one number.
    pub fn is_one_number_or_none(&self, name: &str, missing: Missing) -> Result<bool> {
        self.entries_of(name, |entries| {
            let mut only = None;
            for entry in entries {
                let cell = match entry {
                    Entry::List([_, _, ..]) => return false,
                    entry => single_cell(entry),
                };
                if !matches!(cell.category(missing), Ok(MISSING | ABSENT)) {
                    let number = cell.number();
                    if number.is_none() || *only.get_or_insert(number) != number {
                        return false;
                    }
                }
            }
            true
        })
    }

    /// Whether a column is like the date of a log: it has digits, and its values come one after
    /// another, each for many rows, and do not return.
    pub fn is_like_a_date(&self, name: &str, missing: Missing) -> Result<bool> {
        /// Fewer rows, or more changes of value for each row, show nothing of the kind.
        const FEWEST_ROWS: usize = 100;
        const MOST_CHANGES: f64 = 0.25;
        /// The rows from each value's first to its last may add up to so many times all rows, since
        /// a log is seldom in perfect order.
        const MOST_OVERLAP: f64 = 1.5;
        let rows: usize = self.parts.iter().map(|(_, rows)| rows.len()).sum();
        self.entries_of(name, |entries| {
            let mut spans: HashMap<u32, Range<usize>> = HashMap::new();
            let mut cells = entries.map(single_cell).peekable();
            let has_digit = |cell: &Cell| spelling(*cell).bytes().any(|byte| byte.is_ascii_digit());
            if rows < FEWEST_ROWS || !cells.peek().is_some_and(has_digit) {
                return false;
            }
            let mut values = cells.map(|cell| cell.category(missing).unwrap_or(MISSING)).peekable();
            let mut row = 0;
            let mut changes = 0.0;
            while let Some(value) = values.next() {
                let start = row;
                row += 1 + std::iter::from_fn(|| values.next_if_eq(&value)).count();
                spans.entry(value).or_insert(start..row).end = row;
                changes += 1.0;
                if changes > MOST_CHANGES * row.max(FEWEST_ROWS) as f64 {
                    return false;
                }
            }
            let spanned: usize = spans.values().map(Range::len).sum();
            // A flag that is seldom set has one value from the first row to the last.
            let is_flag = spans.len() > 1 && spans.values().any(|span| span.len() == rows);
            !is_flag && spanned as f64 <= MOST_OVERLAP * rows as f64
        })
    }

    /// Fails if a column of delimited text would be numeric but for the commas or spaces in it.
    pub fn check_numbers(&self, position: usize, is_numeric: bool, missing: Missing) -> Result<()> {
        let Header { source, names, dialect, .. } = &*self.header;
        if dialect.delimiter.is_none() {
            return Ok(());
        }
        let mut distinct = HashSet::new();
        let mut example = None;
        let mut plain = Vec::new();
        let mut is_number = |cell: Cell| {
            let Cell::Text(text) = cell else { return true };
            let Ok(value) = cell.category(missing) else { return true };
            let mut fits = |mark| Notation::with_mark(mark).respell(text, &mut plain);
            let is_plain = value == MISSING || cell.number().is_some();
            let is_marked = !is_plain && (fits(b',') || fits(b'.'));
            if is_marked && example.is_none() {
                example = Some(spelling(cell));
            }
            if distinct.len() <= FEW_NUMBERS {
                distinct.insert(value);
            }
            is_plain || is_marked
        };
        let rows = self.len();
        let most_text = if is_numeric { rows } else { rows / 20 };
        let are_numbers = self.entries(position, |entries| {
            entries.filter(|&entry| !is_number(single_cell(entry))).nth(most_text).is_none()
        })?;
        match example {
            Some(example) if are_numbers && (is_numeric || distinct.len() > FEW_NUMBERS) => {
                Err(Error::data(format!(
                    "{source}: the column {} has numbers like {}; name the decimal mark with {} or {} or keep them as text with {}",
                    quoted(&names[position]),
                    quoted(&example),
                    DECIMAL.with(","),
                    DECIMAL.with("."),
                    CATEGORICAL.with(&names[position])
                )))
            }
            _ => Ok(()),
        }
    }
}

/// The sound ones among the rows whose numbers are chosen.
fn parts(
    tables: &[Box<dyn Table>],
    is_chosen: impl Fn(usize) -> bool,
) -> Vec<(&dyn Table, Vec<usize>)> {
    let mut parts = Vec::new();
    let mut rows_before = 0;
    for table in tables {
        let mut rows = Vec::new();
        for row in 0..table.rows() {
            let is_sound = || table.faults().binary_search_by_key(&row, |fault| fault.row).is_err();
            if is_chosen(rows_before + row) && is_sound() {
                rows.push(row);
            }
        }
        rows_before += table.rows();
        parts.push((&**table, rows));
    }
    parts
}

/// The columns that any of these rows name.
fn named<'a>(parts: &[(&'a dyn Table, Vec<usize>)]) -> Result<HashSet<&'a String>> {
    let first = parts[0].0.header();
    let mut named: HashSet<_> = first.names[..first.common].iter().collect();
    for (table, rows) in parts {
        for (position, name) in table.header().names.iter().enumerate() {
            if !named.contains(name) {
                let column = table.column(position)?;
                if rows.iter().any(|&row| column.has(row)) {
                    named.insert(name);
                }
            }
        }
    }
    Ok(named)
}

/// A header of the `named` columns: in order of first sight, or of libffm's numbers.
fn joint_header<'a>(tables: &'a [Box<dyn Table>], mut named: HashSet<&'a String>) -> Arc<Header> {
    let first = tables[0].header();
    let all = tables.iter().flat_map(|table| &table.header().names);
    let mut names: Vec<_> = all.filter(|name| named.remove(name)).cloned().collect();
    if first.dialect.format == Format::Ffm {
        names[1..].sort_by_key(|name| name.parse::<u64>().ok());
    }
    Arc::new(Header::new(&first.source, names, first.dialect))
}

#[inline(always)]
pub(super) fn single_cell(entry: Entry) -> Cell {
    match entry {
        Entry::Cell(cell) | Entry::List(&[(cell, 1.0)]) => cell,
        Entry::List(_) => Cell::Absent,
    }
}
