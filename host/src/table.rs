//! The table: what every reader turns a piece of its input into, and what a schema reads.

use std::collections::HashMap;
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, Mutex, PoisonError};

use pairnet_core::cell::{ABSENT, Cell};

use crate::text::{listed, printable, quoted};
use crate::{Error, Result};

/// Some consecutive rows of one input.
pub trait Table: Send + Sync {
    /// The input's name and columns.
    fn header(&self) -> &Arc<Header>;

    /// The number of rows, malformed ones included.
    fn rows(&self) -> usize;

    /// One column, with an entry for every row.
    fn column(&self, column: usize) -> Result<Column<'_>>;

    /// Where a row is in the input, as a message names it: "line 12".
    fn position(&self, row: usize) -> String;

    /// The rows that could not be split into cells, in order. Their entries mean nothing.
    fn faults(&self) -> &[Fault] {
        &[]
    }

    /// Each row's importance, if the format has a place for one and any row uses it.
    fn weights(&self) -> &[f32] {
        &[]
    }

    /// The column of this name with its position; or absent cells, if the format lets every row
    /// leave it out and these did.
    fn named(&self, name: &str) -> Result<(Option<usize>, Column<'_>)> {
        if self.header().dialect.format.is_open() && self.header().find(name)?.is_none() {
            return Ok((None, Column::Cells(vec![Cell::Absent; self.rows()])));
        }
        let position = self.header().position(name)?;
        Ok((Some(position), self.column(position)?))
    }

    /// The numbers of its first columns, row by row, if they lie in memory so. Those columns are
    /// named `1`, `2`, …
    fn matrix(&self) -> Option<&crate::dense::Matrix> {
        None
    }
}

/// A table that has only a header.
#[derive(Debug)]
pub struct NoRows(pub Arc<Header>);

impl Table for NoRows {
    fn header(&self) -> &Arc<Header> {
        &self.0
    }

    fn rows(&self) -> usize {
        0
    }

    fn column(&self, _: usize) -> Result<Column<'_>> {
        Ok(Column::Cells(Vec::new()))
    }

    fn position(&self, _: usize) -> String {
        "the header".to_owned()
    }
}

/// What is wrong with one row of a table.
#[derive(Clone, Debug)]
pub struct Fault {
    /// The row's position in the table.
    pub row: usize,
    /// The column's position in the table, if one cell is at fault.
    pub column: Option<usize>,
    /// The cause, and what to do.
    pub cause: String,
}

impl Fault {
    /// The error that names the file, line and column.
    pub fn error(&self, table: &dyn Table) -> Error {
        let header = table.header();
        let column = self.column.map(|at| format!(", column {}", quoted(&header.names[at])));
        let place = format!(
            "{}, {}{}",
            header.source,
            table.position(self.row),
            column.unwrap_or_default()
        );
        Error::row(place, self.cause.clone())
    }
}

/// The names of an input's columns, and how it was read.
#[derive(Debug)]
pub struct Header {
    /// The input, as messages name it.
    pub source: String,
    /// The columns' names, without surrounding spaces.
    pub names: Vec<String>,
    /// What a model remembers about the input, so that later ones need no options repeated.
    pub dialect: crate::read::Dialect,
    /// How many of the first columns all tables of the input have: all, unless its format is open.
    pub(crate) common: usize,
    by_key: HashMap<String, Vec<usize>>,
}

/// What two spellings of one column's name have in common.
pub fn name_key(name: &str) -> String {
    name.trim().to_lowercase()
}

/// A column's name as a header and a model hold it: with no zero bytes or surrounding spaces.
pub(crate) fn tidy_name(name: &str) -> String {
    name.replace('\0', "").trim().to_owned()
}

impl Header {
    /// The header of the input called `source`.
    pub fn new(source: &str, names: Vec<String>, dialect: crate::read::Dialect) -> Self {
        let names: Vec<_> = names.iter().map(|name| tidy_name(name)).collect();
        let mut by_key = HashMap::<_, Vec<_>>::new();
        for (position, name) in names.iter().enumerate() {
            by_key.entry(name_key(name)).or_default().push(position);
        }
        Self { source: printable(source), common: names.len(), names, dialect, by_key }
    }

    /// The position of a column, if there is one. Letter case matters only where two names differ
    /// in nothing else, or might in a later row.
    pub fn find(&self, name: &str) -> Result<Option<usize>> {
        let alike = self.by_key.get(&name_key(name)).map_or(&[][..], Vec::as_slice);
        let mut exact = alike.iter().filter(|&&position| self.names[position] == name.trim());
        match (alike, exact.next(), exact.next()) {
            ([], ..) => Ok(None),
            (_, None, _) if self.dialect.format.is_open() => Ok(None),
            (&[only], ..) | (_, Some(&only), None) => Ok(Some(only)),
            _ => Err(Error::data(format!(
                "{}: {} columns are named {}; give each its own name",
                self.source,
                alike.len(),
                quoted(name)
            ))),
        }
    }

    /// The position of a column that must be there.
    pub fn position(&self, name: &str) -> Result<usize> {
        self.find(name)?.ok_or_else(|| self.lacks(&format!("no column is named {}", quoted(name))))
    }

    /// The error for a column that is not there, with those that are.
    pub fn lacks(&self, what: &str) -> Error {
        let hint = match self.dialect.delimiter {
            Some(_) if !self.dialect.headerless => {
                " (if these are not the names, see --no-header, --delimiter and --format)"
            }
            _ if self.dialect.format == crate::read::Format::Idx => {
                " (images need --kind softmax or mlp, and --label-file)"
            }
            _ => "",
        };
        Error::data(format!(
            "{}: {what}; the columns are {}{hint}",
            self.source,
            listed(&self.names)
        ))
    }

    /// Whether a column is no field unless the user asks: a row's tag, a data frame's index, or the
    /// void after a trailing delimiter.
    pub fn is_incidental(&self, position: usize) -> bool {
        position < self.dialect.format.own_columns().len() || is_unnamed(&self.names[position])
    }
}

/// Whether a name is empty, or one that pandas gives to a column without any.
pub(crate) fn is_unnamed(name: &str) -> bool {
    let numbered = |prefix| {
        name.strip_prefix(prefix).map(|rest: &str| rest.trim_end_matches('_').parse::<u32>())
    };
    name.is_empty() || matches!(numbered("Unnamed: ").or(numbered("__index_level_")), Some(Ok(_)))
}

/// One of several values in a cell, with its weight.
pub type Item<'a> = (Cell<'a>, f32);

/// What one row holds in one column.
#[derive(Clone, Copy, Debug)]
pub enum Entry<'a> {
    /// One cell.
    Cell(Cell<'a>),
    /// Any number of weighted cells. An empty list adds nothing.
    List(&'a [Item<'a>]),
}

impl<'a, T: Into<Cell<'a>>> From<T> for Entry<'a> {
    #[inline(always)]
    fn from(cell: T) -> Self {
        Self::Cell(cell.into())
    }
}

/// One column of a table, in the form that its source can give most cheaply.
#[derive(Clone, Debug)]
pub enum Column<'a> {
    /// Cells that lie in one run of text.
    Text(TextColumn<'a>),
    /// A cell for each row.
    Cells(Vec<Cell<'a>>),
    /// For each row, the position of its cell among a few. Each of those is hashed once.
    Coded {
        /// Positions in `cells`.
        codes: &'a [u32],
        /// The distinct cells.
        cells: &'a [Cell<'a>],
        /// Their values, which all tables with these cells share.
        memo: &'a Memo,
    },
    /// A list for each row.
    Lists {
        /// Row `i` has the items from `bounds[i]` up to `bounds[i + 1]`.
        bounds: Vec<u32>,
        /// The items of all rows.
        items: Vec<Item<'a>>,
    },
}

impl<'a> Column<'a> {
    /// What a row holds.
    #[inline(always)]
    pub fn get(&self, row: usize) -> Entry<'_> {
        match self {
            Self::Lists { bounds, items } => {
                Entry::List(&items[bounds[row] as usize..bounds[row + 1] as usize])
            }
            _ => Entry::Cell(self.cell(row)),
        }
    }

    /// A row's cell. A list counts as its one item, or else as absent.
    #[inline(always)]
    pub fn cell(&self, row: usize) -> Cell<'a> {
        match self {
            Self::Text(text) => Cell::Text(text.cell(text.rows[row])),
            Self::Cells(cells) => cells[row],
            Self::Coded { codes, cells, .. } => cells[codes[row] as usize],
            Self::Lists { bounds, items } if bounds[row] + 1 == bounds[row + 1] => {
                items[bounds[row] as usize].0
            }
            Self::Lists { .. } => Cell::Absent,
        }
    }

    /// Whether a row holds anything, be it a missing cell.
    pub fn has(&self, row: usize) -> bool {
        !matches!(self.get(row), Entry::Cell(Cell::Absent) | Entry::List([]))
    }

    /// Appends a row's entry as text: as it was written if it was text, and a list joined by spaces.
    pub fn push_text(&self, row: usize, out: &mut Vec<u8>) {
        let mut push = |cell, separator: &[u8]| {
            out.extend_from_slice(separator);
            match cell {
                Cell::Text(text) => out.extend_from_slice(text.trim_ascii()),
                typed => out.extend_from_slice(crate::text::spelling(typed).as_bytes()),
            }
        };
        match self.get(row) {
            Entry::Cell(cell) => push(cell, b""),
            Entry::List(items) => {
                (0..).zip(items).for_each(|(at, item)| push(item.0, &b" "[..at.min(1)]))
            }
        }
    }
}

/// The values of a dictionary's cells, each worked out when a row first uses it.
#[derive(Debug, Default)]
pub struct Memo(Mutex<HashMap<Vec<u8>, Arc<[AtomicU32]>>>);

impl Memo {
    /// Room for `len` values under the rule that `key` stands for. One not yet known is `ABSENT`.
    pub(crate) fn values(&self, key: Vec<u8>, len: usize) -> Arc<[AtomicU32]> {
        let mut by_key = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        by_key.entry(key).or_insert_with(|| (0..len).map(|_| ABSENT.into()).collect()).clone()
    }
}

/// A column whose cells lie in one run of text.
#[derive(Clone, Copy, Debug)]
pub struct TextColumn<'a> {
    pub(crate) bytes: &'a [u8],
    /// Where cells start, shifted so that a row's first position there is this column's cell. Each
    /// cell ends one byte before the next starts.
    pub(crate) starts: &'a [u32],
    /// Each row's first position in `starts`.
    pub(crate) rows: &'a [u32],
}

impl<'a> TextColumn<'a> {
    /// Whether `next` is the column to the right of this one.
    pub(crate) fn is_left_of(self, next: Self) -> bool {
        std::ptr::eq(self.rows, next.rows)
            && self.starts.get(1..).is_some_and(|rest| std::ptr::eq(rest, next.starts))
    }

    /// A row's cell in this column, and those below it.
    #[inline(always)]
    pub(crate) fn cells_down(self, row: usize) -> impl Iterator<Item = &'a [u8]> {
        self.rows[row..].iter().map(move |&first| self.cell(first))
    }

    /// A row's cell in this column, and those to its right.
    #[inline(always)]
    pub(crate) fn cells_across(self, row: usize) -> impl Iterator<Item = &'a [u8]> {
        let starts = self.starts.get(self.rows[row] as usize..).unwrap_or_default();
        starts.array_windows().map(move |&[start, next]| self.text(start, next))
    }

    /// A malformed row may have too few cells.
    #[inline(always)]
    fn cell(&self, first: u32) -> &'a [u8] {
        match self.starts.get(first as usize..first as usize + 2) {
            Some(&[start, next]) => self.text(start, next),
            _ => &[],
        }
    }

    #[inline(always)]
    fn text(&self, start: u32, next: u32) -> &'a [u8] {
        if let Some(text) = self.bytes.get(start as usize..(next as usize).wrapping_sub(1)) {
            return text;
        }
        std::hint::cold_path();
        &[]
    }
}
