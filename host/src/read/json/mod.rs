//! JSON lines: an object on each line, whose keys are the columns.
//!
//! The keys of the first lines make the header. A key that a line leaves out is a missing cell,
//! since Spark and others write no nulls. One that first comes later is a column of its chunk alone.

mod object;
mod value;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::iter;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable, cast_slice};
use object::{Members, Objects};
use pairnet_core::cell::Cell;
use serde_json::value::RawValue;
pub use value::{Items, Key, Scalar, Value};

use super::bytes::{Chunk, Text, last_line_end};
use super::{Dialect, Expected, Format, MAX_COLUMNS, Pieces, ReadOptions, piece};
use crate::flag::IGNORE;
use crate::table::{Column, Fault, Header, Table, TextColumn, name_key, tidy_name};
use crate::{Error, Result};

/// The keys of a stream's inputs so far, which a later input may leave out.
#[derive(Default)]
pub(super) struct Keys {
    names: Vec<String>,
    /// Whether a model takes its columns from these, so that another key is a late one.
    pub are_final: bool,
}

pub(super) fn pieces(
    mut text: Text,
    options: &ReadOptions,
    expected: &Expected,
    keys: &mut Keys,
) -> Result<Pieces> {
    let header = read_header(&mut text, options, expected, keys)?;
    keys.names.clone_from(&header.names);
    let chunks = iter::from_fn(move || text.next_chunk(last_line_end).transpose());
    Ok(Box::new(chunks.map(move |chunk| {
        let chunk = chunk?;
        let header = header.clone();
        Ok(piece(move || JsonTable::new(chunk, header)))
    })))
}

/// The header that the first lines make. If they lack an expected name, more lines are looked at.
fn read_header(
    text: &mut Text,
    options: &ReadOptions,
    expected: &Expected,
    keys: &Keys,
) -> Result<Arc<Header>> {
    const LINES_FOR_A_MODEL: usize = 625;
    const MOST_LINES: usize = 20_000;
    let dialect = Dialect { format: Format::Jsonl, ..Dialect::default() };
    let earlier = &keys.names;
    let declared = options.columns.iter().filter(|name| !earlier.contains(name));
    let names = earlier.iter().chain(declared).cloned().collect();
    let known = Arc::new(Header::new(text.name(), names, dialect));
    if keys.are_final && !earlier.is_empty() {
        return Ok(known);
    }
    let mut lines = expected.lines_to_look_at(text);
    if !expected.any_name {
        lines = lines.min(LINES_FOR_A_MODEL);
    }
    loop {
        let chunk = Chunk { bytes: text.look_ahead(lines)?.to_vec(), first_line: 1 };
        let first = JsonTable::new(chunk, known.clone())?;
        let has = |name: &String| !matches!(first.header.find(name), Ok(None));
        if expected.any_name || expected.names.iter().all(has) || lines >= MOST_LINES {
            if first.faults.len() == first.rows()
                && let Some(fault) = first.faults.first()
                && !options.skip_bad_rows
            {
                return Err(fault.error(&first));
            }
            return Ok(Arc::new(Header::new(text.name(), first.distinct_names(), dialect)));
        }
        lines = MOST_LINES.min(2 * lines);
    }
}

/// One row's value in one column. Its first two numbers are those that a [`TextColumn`] has for a
/// cell, so that a column of tokens can be read as one without a copy.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Token {
    start: u32,
    /// One past the byte that follows the text; or for a list, the end of its items.
    next: u32,
    row: u32,
    /// 1 if `start` and `next` are positions among the items.
    is_list: u32,
}

#[derive(Clone, Default)]
struct JsonColumn {
    tokens: Vec<Token>,
    has_lists: bool,
    /// The rows whose values are no cells, and why.
    unusable: Vec<(usize, &'static str)>,
}

/// Collects the members of one chunk's objects.
struct Builder<'a> {
    bytes: &'a [u8],
    header: &'a Header,
    /// The positions of the keys that the header lacks.
    added: HashMap<String, usize>,
    columns: Vec<JsonColumn>,
    row: u32,
    /// Text that had escapes. It is put after the chunk's own bytes.
    unescaped: Vec<u8>,
    items: Vec<(Token, f32)>,
    scalars: Vec<(Scalar<'a>, f32)>,
}

impl Builder<'_> {
    fn token(&mut self, scalar: Scalar) -> Token {
        let text = scalar.0.unwrap_or(Cow::Owned(String::new()));
        let start = match &text {
            Cow::Borrowed(text) => text.as_ptr().addr() - self.bytes.as_ptr().addr(),
            Cow::Owned(text) => {
                self.unescaped.extend_from_slice(text.as_bytes());
                self.bytes.len() + self.unescaped.len() - text.len()
            }
        };
        let next = (start + text.len() + 1) as u32;
        Token { start: start as u32, next, row: self.row, is_list: 0 }
    }

    #[inline(always)]
    fn push(&mut self, column: usize, token: Token) {
        let column = &mut self.columns[column];
        if column.tokens.last().is_some_and(|last| last.row == token.row) {
            std::hint::cold_path();
            column.unusable.push((token.row as usize, "it is given twice"));
        } else {
            column.tokens.push(token);
        }
    }
}

impl<'a> Members<'a> for Builder<'a> {
    fn column(&mut self, key: &str) -> usize {
        let name = tidy_name(key);
        if let Ok(Some(column)) = self.header.find(&name) {
            return column;
        }
        *self.added.entry(name).or_insert_with(|| {
            self.columns.push(JsonColumn::default());
            self.columns.len() - 1
        })
    }

    #[inline(always)]
    fn plain(&mut self, column: usize, start: usize, end: usize) {
        self.push(
            column,
            Token { start: start as u32, next: end as u32 + 1, row: self.row, is_list: 0 },
        );
    }

    fn other(&mut self, column: usize, raw: &'a RawValue) {
        let mut scalars = std::mem::take(&mut self.scalars);
        match Value::parse(raw, &mut scalars) {
            Value::One(scalar) => {
                let token = self.token(scalar);
                self.push(column, token);
            }
            Value::List(_) => {
                let start = self.items.len() as u32;
                for (scalar, weight) in scalars.drain(..) {
                    let token = self.token(scalar);
                    self.items.push((token, weight));
                }
                let next = self.items.len() as u32;
                self.push(column, Token { start, next, row: self.row, is_list: 1 });
                self.columns[column].has_lists = true;
            }
            Value::Unusable(cause) => {
                self.columns[column].unusable.push((self.row as usize, cause))
            }
        }
        scalars.clear();
        self.scalars = scalars;
    }
}

/// A chunk of JSON lines as a table.
struct JsonTable {
    chunk: Chunk,
    header: Arc<Header>,
    /// Where each row starts in the chunk.
    starts: Vec<u32>,
    columns: Vec<JsonColumn>,
    items: Vec<(Token, f32)>,
    /// Where each row's token starts when a column with one for every row is seen as `u32`s.
    token_offsets: Vec<u32>,
    faults: Vec<Fault>,
}

impl JsonTable {
    fn new(mut chunk: Chunk, mut header: Arc<Header>) -> Result<Self> {
        let bytes = &chunk.bytes[..];
        let mut builder = Builder {
            bytes,
            header: &header,
            added: HashMap::new(),
            columns: vec![JsonColumn::default(); header.names.len()],
            row: 0,
            unescaped: Vec::new(),
            items: Vec::new(),
            scalars: Vec::new(),
        };
        let mut objects = Objects::new(bytes);
        let mut starts = Vec::new();
        let mut faults = Vec::new();
        let mut next = 0;
        for end in memchr::memchr2_iter(b'\n', b'\r', bytes) {
            // Joined files bring their byte-order marks along.
            let line = &bytes[std::mem::replace(&mut next, end + 1)..end];
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii_start();
            if line.is_empty() {
                continue;
            }
            let start = end - line.len();
            builder.row = starts.len() as u32;
            if let Err(cause) = objects.read(start, end, &mut builder) {
                faults.push(Fault { row: starts.len(), column: None, cause });
            }
            if builder.columns.len() > MAX_COLUMNS {
                let source = &header.source;
                let line = chunk.line_at(start);
                return Err(Error::data(format!(
                    "{source}, line {line}: the lines have more than {MAX_COLUMNS} keys"
                )));
            }
            if starts.is_empty() {
                let rows = bytes.len() / (line.len() + 1);
                for column in &mut builder.columns {
                    column.tokens.reserve(column.tokens.len() * (rows + rows / 8));
                }
            }
            starts.push(start as u32);
        }
        let Builder { added, columns, unescaped, items, .. } = builder;
        if !added.is_empty() {
            header = Arc::new(grown(&header, added, &columns));
        }
        chunk.bytes.extend(unescaped);
        let token_offsets = (0..).step_by(size_of::<Token>() / 4).take(starts.len()).collect();
        Ok(Self { chunk, header, starts, columns, items, token_offsets, faults })
    }

    /// Its columns' names, less those that only respell an earlier one in other rows.
    fn distinct_names(&self) -> Vec<String> {
        let mut rows_by_key = HashMap::<_, HashSet<u32>>::new();
        let mut spellings = HashMap::<_, usize>::new();
        for name in &self.header.names {
            *spellings.entry(name_key(name)).or_default() += 1;
        }
        let mut names = Vec::new();
        for (name, column) in self.header.names.iter().zip(&self.columns) {
            let key = name_key(name);
            if spellings[&key] > 1 {
                let is_first = !rows_by_key.contains_key(&key);
                let rows = rows_by_key.entry(key).or_default();
                let shares_a_row = column.tokens.iter().any(|token| !rows.insert(token.row));
                if !is_first && !shares_a_row {
                    continue;
                }
            }
            names.push(name.clone());
        }
        names
    }

    fn cell(&self, token: &Token) -> Cell<'_> {
        Cell::Text(&self.chunk.bytes[token.start as usize..token.next as usize - 1])
    }
}

/// A header with more keys after its own.
fn grown(header: &Header, added: HashMap<String, usize>, columns: &[JsonColumn]) -> Header {
    let mut names = header.names.clone();
    names.resize(columns.len(), String::new());
    for (name, column) in added {
        names[column] = name;
    }
    let mut grown = Header::new(&header.source, names, header.dialect);
    grown.common = header.names.len();
    grown
}

impl Table for JsonTable {
    fn header(&self) -> &Arc<Header> {
        &self.header
    }

    fn rows(&self) -> usize {
        self.starts.len()
    }

    fn column(&self, position: usize) -> Result<Column<'_>> {
        let JsonColumn { tokens, has_lists, unusable } = &self.columns[position];
        let is_sound = |row| self.faults.binary_search_by_key(&row, |fault| fault.row).is_err();
        if let Some(&(row, cause)) = unusable.iter().find(|(row, _)| is_sound(*row)) {
            let cause = format!(
                "{cause}; if it is not needed, train with {}",
                IGNORE.with(&self.header.names[position])
            );
            return Err(Fault { row, column: Some(position), cause }.error(self));
        }
        if !has_lists && tokens.len() == self.rows() {
            let bytes = &self.chunk.bytes;
            let starts = cast_slice(tokens);
            return Ok(Column::Text(TextColumn { bytes, starts, rows: &self.token_offsets }));
        }
        let left_out = if position < self.header.common { Cell::Missing } else { Cell::Absent };
        if !has_lists {
            let mut cells = vec![left_out; self.rows()];
            for token in tokens {
                cells[token.row as usize] = self.cell(token);
            }
            return Ok(Column::Cells(cells));
        }
        let mut bounds = vec![0];
        let mut items = Vec::new();
        let mut tokens = tokens.iter().peekable();
        for row in 0..self.rows() as u32 {
            match tokens.next_if(|token| token.row == row) {
                Some(list) if list.is_list != 0 => {
                    let own = &self.items[list.start as usize..list.next as usize];
                    items.extend(own.iter().map(|(token, weight)| (self.cell(token), *weight)));
                }
                Some(token) => items.push((self.cell(token), 1.0)),
                None if left_out == Cell::Missing => items.push((left_out, 1.0)),
                None => {}
            }
            bounds.push(items.len() as u32);
        }
        Ok(Column::Lists { bounds, items })
    }

    fn position(&self, row: usize) -> String {
        format!("line {}", self.chunk.line_at(self.starts[row] as usize))
    }

    fn faults(&self) -> &[Fault] {
        &self.faults
    }
}
