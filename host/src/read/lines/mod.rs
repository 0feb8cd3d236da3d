//! Formats whose lines name their own columns: Vowpal Wabbit, libffm and libsvm.
//!
//! These have no header, so each chunk makes one of the columns that its own lines name. A schema
//! takes its fields from the chunks of its sample.

mod grammar;
mod libsvm;
mod pattern;
mod words;

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable, cast_slice};
pub(crate) use grammar::push_features;
use pairnet_core::cell::Cell;
use pairnet_core::simd::prefetch_span;
use pairnet_core::sparse::MAX_FIELDS;
use pattern::Pattern;
use words::{Stop, Words};

use super::bytes::{Chunk, Text, last_line_end};
use super::{Dialect, Expected, Format, Pieces, ReadOptions, piece};
use crate::table::{Column, Fault, Header, Table, TextColumn};
use crate::text::listed;
use crate::{Error, Result};

/// The positions of the columns that stand before the fields.
const LABEL: usize = 0;
const TAG: usize = 1;
/// The one column in which libsvm has all its features.
const FEATURES: usize = 2;

/// What all chunks of one input share.
struct Layout {
    source: String,
    format: Format,
    /// The columns that every chunk has, whether or not its lines name them.
    names: Vec<String>,
    /// Whether a line of libsvm can start with `label:weight`.
    weighted_labels: libsvm::WeightedLabels,
}

pub(super) fn pieces(
    mut text: Text,
    format: Format,
    options: &ReadOptions,
    expected: &Expected,
) -> Result<Pieces> {
    let mut names: Vec<_> = format.own_columns().iter().map(|&name| name.to_owned()).collect();
    if let Some(column) = &expected.optional {
        names[LABEL] = column.name.clone();
    }
    if format.is_open() {
        for name in expected.trained_columns.iter().chain(&options.columns) {
            let name = name.trim().to_owned();
            if !names.contains(&name) {
                names.push(name);
            }
        }
    } else {
        names.push("features".to_owned());
    }
    let mut weighted_labels = libsvm::WeightedLabels::default();
    let lines = expected.lines_to_look_at(&text);
    if format == Format::Libsvm {
        weighted_labels = libsvm::WeightedLabels::of(text.look_ahead(lines)?, expected);
    }
    let layout =
        Arc::new(Layout { source: text.name().to_owned(), format, names, weighted_labels });
    if format.is_open() && !expected.any_name && !expected.dialect.format.is_open() {
        let first = Chunk { bytes: text.look_ahead(lines)?.to_vec(), first_line: 1 };
        confirm_columns(&LineTable::new(first, &layout)?, &expected.names)?;
    }
    let chunks = std::iter::from_fn(move || text.next_chunk(last_line_end).transpose());
    Ok(Box::new(chunks.map(move |chunk| {
        let chunk = chunk?;
        let layout = layout.clone();
        Ok(piece(move || LineTable::new(chunk, &layout)))
    })))
}

/// Fails if the first lines lack most columns of a model that was trained on a table, whose rows all
/// had them. Its predictions would rest on nothing.
fn confirm_columns(first: &LineTable, names: &[String]) -> Result<()> {
    let mut lacking = Vec::new();
    for name in names {
        if first.header.find(name)?.is_none_or(|column| first.columns[column].is_empty()) {
            lacking.push(name);
        }
    }
    if 2 * lacking.len() > names.len() && first.faults.len() < first.rows() {
        return Err(Error::data(format!(
            "{}: the first lines lack most of the model's columns: {}; each needs a namespace or field of its name",
            first.header.source,
            listed(lacking)
        )));
    }
    Ok(())
}

/// One weighted value of one row. Its first two numbers are those that a [`TextColumn`] has for a
/// cell, so that a column of tokens can be read as one without a copy.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Token {
    start: u32,
    /// One past the byte that ends the text; or 0 if the value is the number `start`.
    next: u32,
    row: u32,
    weight: f32,
}

/// A column as far as it has been read.
#[derive(Default)]
struct ColumnBuilder<'a> {
    /// Its name, as a line last wrote it.
    spelling: Option<&'a [u8]>,
    /// The column that last came after it, as it most likely will again.
    successor: usize,
    tokens: Vec<Token>,
}

/// Collects what the grammar finds in the lines of one chunk.
struct Builder<'a> {
    bytes: &'a [u8],
    layout: &'a Layout,
    names: Vec<String>,
    positions: HashMap<String, usize>,
    columns: Vec<ColumnBuilder<'a>>,
    /// The column that the current line named last.
    latest: usize,
    row: u32,
    importances: Vec<f32>,
    pattern: Option<Pattern<'a>>,
    /// How many lines did not fit the pattern, and had to be read by the grammar.
    misfits: usize,
}

impl<'a> Builder<'a> {
    fn new(bytes: &'a [u8], layout: &'a Layout) -> Self {
        Self {
            bytes,
            layout,
            names: layout.names.clone(),
            positions: layout.names.iter().cloned().zip(0..).collect(),
            columns: layout.names.iter().map(|_| ColumnBuilder::default()).collect(),
            latest: LABEL,
            row: 0,
            importances: Vec::new(),
            pattern: None,
            misfits: 0,
        }
    }

    /// Reads the rest of a line by the pattern of an earlier one, if all its values pass `is_plain`, and
    /// otherwise by its `grammar`.
    #[inline(always)]
    fn read_features(
        &mut self,
        words: &mut Words<'a>,
        is_plain: impl Fn(&[u8]) -> bool,
        grammar: impl FnOnce(&mut Words<'a>, &mut Self) -> Result<(), String>,
    ) -> Result<(), String> {
        /// Where lines differ, making a pattern of each would double the work.
        const MISFITS_PER_PATTERN: usize = 32;
        let columns = &mut self.columns[..];
        let row = self.row;
        let push = move |column: usize, [start, next]: [u32; 2], weight| {
            columns[column].tokens.push(Token { start, next, row, weight });
        };
        if words.stop == Stop::Line
            || self.pattern.as_ref().is_some_and(|pattern| pattern.read(words, is_plain, push))
        {
            return Ok(());
        }
        let before = *words;
        grammar(words, self)?;
        if self.misfits.is_multiple_of(MISFITS_PER_PATTERN) && words.stop == Stop::Line {
            self.pattern =
                Pattern::new(before, words.position(), self.tokens_from(before.position()));
        }
        self.misfits += 1;
        Ok(())
    }

    /// The current row's tokens, less any whose text comes before `start`, each with its column.
    fn tokens_from(&self, start: usize) -> Vec<(usize, Token)> {
        let is_wanted = |token: &&Token| {
            token.row == self.row && (token.next == 0 || token.start as usize >= start)
        };
        let mut tokens = Vec::new();
        for (column, ColumnBuilder { tokens: own, .. }) in self.columns.iter().enumerate() {
            tokens.extend(own.iter().rev().take_while(is_wanted).map(|&token| (column, token)));
        }
        tokens
    }

    /// The position of the column that a line calls `spelling`.
    #[inline(always)]
    fn column(&mut self, spelling: &'a [u8]) -> Result<usize, String> {
        let guess = self.columns[self.latest].successor;
        self.latest =
            if self.is_spelled(guess, spelling) { guess } else { self.look_up(spelling)? };
        Ok(self.latest)
    }

    /// Names are so short that a call to compare them would cost more than the comparison.
    #[inline(always)]
    fn is_spelled(&self, column: usize, spelling: &[u8]) -> bool {
        self.columns[column].spelling.is_some_and(|known| {
            known.len() == spelling.len() && known.iter().zip(spelling).all(|(a, b)| a == b)
        })
    }

    #[inline(never)]
    fn look_up(&mut self, spelling: &'a [u8]) -> Result<usize, String> {
        if self.is_spelled(self.latest, spelling) {
            return Ok(self.latest);
        }
        let mut name = grammar::column_name(self.layout.format, spelling)?;
        // A model of format version 1 has U+FFFD in a name for the bytes that were not UTF-8.
        if let Cow::Owned(garbled) = String::from_utf8_lossy(spelling)
            && self.positions.contains_key(&garbled)
        {
            name = garbled;
        }
        let own = &self.names[..self.layout.format.own_columns().len()];
        if name.is_empty() || own.contains(&name) {
            name = format!("|{name}");
        }
        let column = self.positions.get(&*name).copied().unwrap_or_else(|| {
            self.positions.insert(name.clone(), self.names.len());
            self.names.push(name);
            self.columns.push(ColumnBuilder::default());
            self.names.len() - 1
        });
        self.columns[column].spelling = Some(spelling);
        self.columns[self.latest].successor = column;
        Ok(column)
    }

    /// Gives the current row a value, which is a part of the chunk and not empty.
    #[inline(always)]
    fn push(&mut self, column: usize, text: &[u8], weight: f32) {
        let start = (text.as_ptr().addr() - self.bytes.as_ptr().addr()) as u32;
        let token = Token { row: self.row, start, next: start + text.len() as u32 + 1, weight };
        self.columns[column].tokens.push(token);
    }

    fn push_number(&mut self, column: usize, number: u32, weight: f32) {
        let token = Token { row: self.row, start: number, next: 0, weight };
        self.columns[column].tokens.push(token);
    }

    /// Makes room for about so many rows like the first. The room is prefetched, since the columns
    /// grow side by side, and are more than the CPU's own prefetcher can follow.
    fn reserve(&mut self, rows: usize) {
        for ColumnBuilder { tokens, .. } in &mut self.columns {
            tokens.reserve(tokens.len() * (rows + rows / 8));
            prefetch_span(tokens.as_ptr(), tokens.len() * rows, true);
        }
    }

    fn set_importance(&mut self, importance: f32) {
        self.importances.resize(self.row as usize, 1.0);
        self.importances.push(importance);
    }
}

/// A chunk of lines as a table.
struct LineTable {
    chunk: Chunk,
    header: Arc<Header>,
    /// Where each row starts in the chunk.
    starts: Vec<u32>,
    columns: Vec<Vec<Token>>,
    /// Where each row's token starts when a column with one for every row is seen as `u32`s.
    token_offsets: Vec<u32>,
    importances: Vec<f32>,
    faults: Vec<Fault>,
}

impl LineTable {
    fn new(mut chunk: Chunk, layout: &Layout) -> Result<Self> {
        grammar::commas_to_spaces(layout.format, &mut chunk.bytes);
        let stops = words::stops(&chunk.bytes);
        let mut words = Words::new(&chunk.bytes, &stops);
        let mut builder = Builder::new(&chunk.bytes, layout);
        let mut starts = Vec::new();
        let mut faults = Vec::new();
        while let Some(start) = words.next_line(layout.format != Format::Vw) {
            builder.row = starts.len() as u32;
            builder.latest = LABEL;
            if let Err(cause) = grammar::read_line(layout.format, &mut words, &mut builder) {
                faults.push(Fault { row: starts.len(), column: None, cause });
            }
            if starts.is_empty() {
                builder.reserve(chunk.bytes.len() / words.position());
            }
            starts.push(start as u32);
            if builder.names.len() > layout.names.len() + MAX_FIELDS {
                let source = &layout.source;
                let line = chunk.line_at(start);
                return Err(Error::data(format!(
                    "{source}, line {line}: the lines name more than {MAX_FIELDS} fields, which is the most that a model can have"
                )));
            }
        }
        let Builder { names, columns, mut importances, .. } = builder;
        if !importances.is_empty() {
            importances.resize(starts.len(), 1.0);
        }
        let dialect = Dialect {
            format: layout.format,
            weighted_labels: layout.weighted_labels.are_seen,
            ..Dialect::default()
        };
        let mut header = Header::new(&layout.source, names, dialect);
        header.common = layout.names.len();
        let columns = columns.into_iter().map(|column| column.tokens).collect();
        let token_offsets = (0..).step_by(size_of::<Token>() / 4).take(starts.len()).collect();
        Ok(Self {
            chunk,
            header: Arc::new(header),
            starts,
            columns,
            token_offsets,
            importances,
            faults,
        })
    }

    #[inline(always)]
    fn cell(&self, token: &Token) -> Cell<'_> {
        match token.next as usize {
            0 => Cell::Unsigned(token.start.into()),
            next => Cell::Text(&self.chunk.bytes[token.start as usize..next - 1]),
        }
    }
}

impl Table for LineTable {
    fn header(&self) -> &Arc<Header> {
        &self.header
    }

    fn rows(&self) -> usize {
        self.starts.len()
    }

    fn column(&self, column: usize) -> Result<Column<'_>> {
        let tokens = &self.columns[column];
        let is_features = self.header.dialect.format == Format::Libsvm && column == FEATURES;
        let are_single = tokens.is_sorted_by(|a, b| a.row < b.row);
        let is_plain = |token: &Token| token.weight == 1.0 && token.next != 0;
        if are_single && !is_features && tokens.iter().all(is_plain) {
            if tokens.len() == self.rows() {
                let bytes = &self.chunk.bytes;
                let starts = cast_slice(tokens);
                return Ok(Column::Text(TextColumn { bytes, starts, rows: &self.token_offsets }));
            }
            let mut cells = vec![Cell::Absent; self.rows()];
            for token in tokens {
                cells[token.row as usize] = self.cell(token);
            }
            return Ok(Column::Cells(cells));
        }
        let mut bounds = vec![0; self.rows() + 1];
        for token in tokens {
            bounds[token.row as usize + 1] += 1;
        }
        for row in 0..self.rows() {
            bounds[row + 1] += bounds[row];
        }
        let items = tokens.iter().map(|token| (self.cell(token), token.weight)).collect();
        Ok(Column::Lists { bounds, items })
    }

    fn position(&self, row: usize) -> String {
        format!("line {}", self.chunk.line_at(self.starts[row] as usize))
    }

    fn faults(&self) -> &[Fault] {
        &self.faults
    }

    fn weights(&self) -> &[f32] {
        &self.importances
    }
}
