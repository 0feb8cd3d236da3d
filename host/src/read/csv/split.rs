//! Cutting a chunk into rows and cells, in place.
//!
//! Quotes are overwritten with spaces, which every cell loses anyway, so that no cell is copied.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::{Level, Simd, dispatch};
use pairnet_core::cell::Cell;

use super::Layout;
use super::decimal::Thousands;
use super::scan::{Block, scan};
use crate::read::bytes::Chunk;
use crate::read::mask::push_places;
use crate::table::{Column, Fault, Header, Table, TextColumn, is_unnamed};
use crate::{Error, Result};

/// Where the cells and lines of some text are.
pub(super) struct Cuts {
    /// Where each cell starts, and where one more would. A cell ends a byte before the next starts.
    pub starts: Vec<u32>,
    /// The position in `starts` of each line's first cell, and of the next line's.
    pub lines: Vec<u32>,
    /// How many quote characters there are.
    pub quotes: usize,
    /// Whether text is left over after the last line, inside quotes.
    pub unclosed: bool,
}

impl Cuts {
    pub fn new(bytes: &[u8], delimiter: u8) -> Self {
        dispatch!(Level::new(), simd => Self::with(simd, bytes, delimiter))
    }

    #[inline(always)]
    fn with(simd: impl Simd, bytes: &[u8], delimiter: u8) -> Self {
        let mut starts = Vec::with_capacity(bytes.len() / 4);
        starts.push(0);
        let mut lines = vec![0];
        let mut quotes = 0;
        let unclosed = scan(
            simd,
            bytes,
            delimiter,
            #[inline(always)]
            |block| {
                let Block { offset, cell_ends, mut row_ends, .. } = block;
                let cells = starts.len();
                push_places(&mut starts, offset + 1, cell_ends);
                while row_ends != 0 {
                    let earlier = cell_ends & (row_ends - 1) & !row_ends;
                    lines.push(cells as u32 + earlier.count_ones());
                    row_ends &= row_ends - 1;
                }
                quotes += block.quotes.count_ones() as usize;
            },
        );
        Self { starts, lines, quotes, unclosed }
    }

    /// Each line's positions in `starts`.
    pub fn lines(&self) -> impl Iterator<Item = Range<usize>> {
        self.lines.windows(2).map(|pair| pair[0] as usize..pair[1] as usize)
    }

    /// The bytes of some consecutive cells.
    #[inline(always)]
    pub fn span(&self, cells: Range<usize>) -> Range<usize> {
        self.starts[cells.start] as usize..self.starts[cells.end] as usize - 1
    }

    /// Takes the quotes off all cells. Returns the cells whose quotes are malformed and span lines,
    /// and so have probably swallowed other rows.
    pub fn unquote(&self, bytes: &mut [u8]) -> Vec<usize> {
        let spans = || self.starts.windows(2).map(|pair| pair[0] as usize..pair[1] as usize - 1);
        let is_wrapped = |cell: &[u8]| matches!(cell, [b'"', .., b'"']);
        let mut runaways = Vec::new();
        if self.quotes == 0 {
            return runaways;
        }
        let wrapped = spans().filter(|span| is_wrapped(&bytes[span.clone()])).count();
        if self.quotes == 2 * wrapped {
            // The usual case: no cell has a quote inside it.
            for span in spans() {
                if let [first @ b'"', .., last] = &mut bytes[span] {
                    *first = b' ';
                    *last = b' ';
                }
            }
        } else {
            for (cell, span) in spans().enumerate() {
                if !unquote(&mut bytes[span]) {
                    runaways.push(cell);
                }
            }
        }
        runaways
    }
}

/// Undoes one cell's quoting, with inner quotes doubled or, as Spark writes them, after backslashes.
/// Other cells stay as they are; the result is false if such a one spans lines.
fn unquote(cell: &mut [u8]) -> bool {
    let [b'"', rest @ ..] = cell.trim_ascii() else { return true };
    let unescaped = |escape: u8| {
        let mut inner = rest.strip_suffix(b"\"")?;
        let mut text = Vec::with_capacity(cell.len());
        // The opening quote leaves a space, or a line break after it could join the one before.
        text.push(b' ');
        loop {
            inner = match *inner {
                [] => return Some(text),
                [first, byte, ref rest @ ..]
                    if first == escape && [b'"', escape].contains(&byte) =>
                {
                    text.push(byte);
                    rest
                }
                [b'"', ..] => return None,
                [byte, ref rest @ ..] => {
                    text.push(byte);
                    rest
                }
            };
        }
    };
    let Some(text) = unescaped(b'"').or_else(|| unescaped(b'\\')) else {
        return memchr::memchr2(b'\n', b'\r', rest).is_none();
    };
    overwrite(cell, &text);
    true
}

/// Replaces a cell's text. The white space round it stays, since its line breaks number the rows.
fn overwrite(cell: &mut [u8], text: &[u8]) {
    let start = cell.len() - cell.trim_ascii_start().len();
    let end = cell.trim_ascii_end().len();
    let (new, rest) = cell[start..end].split_at_mut(text.len());
    new.copy_from_slice(text);
    rest.fill(b' ');
}

/// A chunk of delimited text as a table.
pub(super) struct CsvTable {
    chunk: Chunk,
    layout: Arc<Layout>,
    /// The number of cells in the first row. A row with one for each column is sound too.
    width: usize,
    starts: Vec<u32>,
    /// Each row's first position in `starts`.
    rows: Vec<u32>,
    faults: Vec<Fault>,
}

impl CsvTable {
    pub fn new(mut chunk: Chunk, layout: Arc<Layout>, width: usize) -> Result<Self> {
        let cuts = Cuts::new(&chunk.bytes, layout.delimiter);
        if cuts.unclosed {
            // This is no bad row to be skipped, for it holds all the rest of the input.
            let first_cell = cuts.lines[cuts.lines.len() - 1];
            let line = chunk.line_at(cuts.starts[first_cell as usize] as usize);
            return Err(Error::data(format!(
                "{}, line {line}: a quote opens here and is never closed",
                layout.header.source
            )));
        }
        let bytes = &mut chunk.bytes;
        let rows = find_rows(bytes, &cuts, &layout, width);
        let runaways = cuts.unquote(bytes);
        let columns = layout.header.names.len();
        let filled = width.min(columns);
        let is_sound = |cells: &Range<usize>| {
            (cells.len() == width || cells.len() == columns)
                && (cells.start + filled..cells.end).all(|cell| is_blank(bytes, &cuts, cell))
        };
        let faults = find_faults(&rows, &runaways, is_sound, filled);
        respell_numbers(bytes, &cuts, &rows, &layout);
        let rows = rows.iter().map(|cells| cells.start as u32).collect();
        Ok(Self { chunk, layout, width, starts: cuts.starts, rows, faults })
    }
}

/// The number of cells that rows have, if these bytes hold the first row. It is that of
/// the columns, unless only the header or only that row ends in delimiters.
pub(super) fn row_width(bytes: &[u8], layout: &Layout) -> Option<usize> {
    let names = &layout.header.names;
    let cuts = Cuts::new(bytes, layout.delimiter);
    let first = find_rows(bytes, &cuts, layout, names.len()).into_iter().next()?;
    let only_trails = match names.get(first.len()..) {
        Some(unfilled) => unfilled.iter().all(|name| is_unnamed(name)),
        None => first.clone().skip(names.len()).all(|cell| is_blank(bytes, &cuts, cell)),
    };
    Some(if only_trails { first.len() } else { names.len() })
}

fn is_blank(bytes: &[u8], cuts: &Cuts, cell: usize) -> bool {
    matches!(bytes[cuts.span(cell..cell + 1)].trim_ascii(), b"" | b"\"\"")
}

/// The cells of each line that is a row, and not empty or a repeat of the header.
fn find_rows(bytes: &[u8], cuts: &Cuts, layout: &Layout, width: usize) -> Vec<Range<usize>> {
    let columns = layout.header.names.len();
    // `""` alone on a line is how a table of one column writes a missing cell.
    let is_filler = |byte: &u8| {
        byte.is_ascii_whitespace() || *byte == layout.delimiter || *byte == b'"' && columns > 1
    };
    let mut rows = Vec::with_capacity(cuts.lines.len());
    for cells in cuts.lines() {
        let line = &bytes[cuts.span(cells.clone())];
        let is_empty = line.iter().all(is_filler);
        let is_row = !is_empty
            || layout.keeps_empty_rows && (cells.len() == width || cells.len() == columns);
        if is_row && !repeats(line, &layout.header_line) {
            rows.push(cells);
        }
    }
    rows
}

/// The rows that hold one of the `runaways`, or have the wrong number of cells.
fn find_faults(
    rows: &[Range<usize>],
    mut runaways: &[usize],
    is_sound: impl Fn(&Range<usize>) -> bool,
    columns: usize,
) -> Vec<Fault> {
    let mut faults = Vec::new();
    for (row, cells) in rows.iter().enumerate() {
        let inside = runaways.iter().take_while(|&&cell| cell < cells.end).count();
        runaways = &runaways[inside..];
        let cause = if inside > 0 {
            "a quote opens here and is not closed where its cell ends; write a quote inside quotes as \"\"".to_owned()
        } else if !is_sound(cells) {
            miscount(cells.len(), columns)
        } else {
            continue;
        };
        faults.push(Fault { row, column: None, cause });
    }
    faults
}

/// Rewrites numbers that have a decimal comma, or separators between thousands, as plain ones.
fn respell_numbers(bytes: &mut [u8], cuts: &Cuts, rows: &[Range<usize>], layout: &Layout) {
    let Some(notation) = layout.notation else { return };
    if notation.thousands == Thousands::BeforeFraction
        && memchr::memchr(notation.mark, bytes).is_none()
    {
        return;
    }
    let mut plain = Vec::new();
    for cells in rows {
        let columns = layout.number_columns.iter().take_while(|(column, _)| *column < cells.len());
        for (column, notation) in columns {
            let cell = cells.start + column;
            let cell = &mut bytes[cuts.span(cell..cell + 1)];
            if notation.respell(cell, &mut plain) {
                overwrite(cell, &plain);
            }
        }
    }
}

/// Whether a line is the header again, perhaps after the byte-order mark of a joined file.
#[inline]
fn repeats(line: &[u8], header_line: &[u8]) -> bool {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    line.first() == header_line.first() && line == header_line
}

fn miscount(found: usize, columns: usize) -> String {
    let hint = if found > columns {
        "put quotes round a cell that holds the delimiter, or name every column in the header"
    } else {
        "is it cut short?"
    };
    format!(
        "the row has {found} {} where {columns} are expected; {hint}",
        if found == 1 { "cell" } else { "cells" }
    )
}

impl Table for CsvTable {
    fn header(&self) -> &Arc<Header> {
        &self.layout.header
    }

    fn rows(&self) -> usize {
        self.rows.len()
    }

    fn column(&self, column: usize) -> Result<Column<'_>> {
        if column >= self.width {
            return Ok(Column::Cells(vec![Cell::Missing; self.rows.len()]));
        }
        let starts = self.starts.get(column..).unwrap_or_default();
        Ok(Column::Text(TextColumn { bytes: &self.chunk.bytes, starts, rows: &self.rows }))
    }

    fn position(&self, row: usize) -> String {
        format!("line {}", self.chunk.line_at(self.starts[self.rows[row] as usize] as usize))
    }

    fn faults(&self) -> &[Fault] {
        &self.faults
    }
}
