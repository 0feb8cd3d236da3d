//! Delimited text: CSV, TSV and their relatives.

mod decimal;
mod header;
mod headerless;
mod scan;
mod split;

use std::sync::Arc;

pub(crate) use decimal::Notation;

use super::bytes::{Chunk, Text};
use super::{Expected, Piece, Pieces, ReadOptions};
use crate::Result;
use crate::table::{Header, name_key};

/// What all chunks of one input share.
struct Layout {
    header: Arc<Header>,
    delimiter: u8,
    /// The header as it was written, since it turns up again where files were joined.
    header_line: Vec<u8>,
    /// How numbers are written, if not plainly, and the columns that may hold any.
    notation: Option<Notation>,
    number_columns: Vec<usize>,
    /// Whether a line of delimiters alone is a row of missing cells. Where there is a label column,
    /// it can only be a spreadsheet's empty row.
    keeps_empty_rows: bool,
}

impl Layout {
    /// Takes the empty rows off the end of a chunk, for at the end of the input they are only a
    /// spreadsheet's padding. Returns how many of those `held` before have proved not to be.
    fn hold_back(&self, chunk: &mut Chunk, held: &mut usize) -> usize {
        if !self.keeps_empty_rows {
            return 0;
        }
        let is_text = |&byte: &u8| !byte.is_ascii_whitespace() && byte != self.delimiter;
        let end = chunk.bytes.iter().rposition(is_text).map_or(0, |last| {
            let line_end = memchr::memchr2(b'\n', b'\r', &chunk.bytes[last..]);
            line_end.map_or(chunk.bytes.len(), |len| last + len + 1)
        });
        let released = if end > 0 { std::mem::take(held) } else { 0 };
        let cells = |line: &[u8]| line.split(|&byte| byte == self.delimiter).count();
        let lines = chunk.bytes[end..].split(|byte| b"\n\r".contains(byte));
        *held += lines.filter(|line| cells(line) == self.header.names.len()).count();
        chunk.bytes.truncate(end);
        released
    }

    /// Chunks of `count` empty rows, which end before the line of this number.
    fn empty_rows(&self, count: usize, line: u64) -> impl Iterator<Item = Chunk> + use<> {
        const AT_ONCE: usize = 256;
        let (delimiter, columns) = (self.delimiter, self.header.names.len());
        (0..count).step_by(AT_ONCE).map(move |done| {
            let mut row = vec![delimiter; columns];
            row[columns - 1] = b'\n';
            let first_line = line.saturating_sub((count - done) as u64);
            Chunk { bytes: row.repeat(AT_ONCE.min(count - done)), first_line }
        })
    }
}

pub(super) fn pieces(mut text: Text, options: &ReadOptions, expected: &Expected) -> Result<Pieces> {
    let Some((mut header, header_line)) = header::read(&mut text, options, expected)? else {
        return Ok(Box::new(std::iter::empty()));
    };
    let delimiter = header.dialect.delimiter.unwrap_or(b',');
    let is_list =
        |name: &String| expected.comma_lists.iter().any(|list| name_key(list) == name_key(name));
    let number_columns =
        (0..header.names.len()).filter(|&at| !is_list(&header.names[at])).collect();
    // A file with another delimiter comes from another program than the training file did.
    let trained =
        expected.dialect.decimal.filter(|_| expected.dialect.delimiter == Some(delimiter));
    header.dialect.decimal = options.decimal.or(trained);
    let notation = Notation::of(header.dialect.decimal, delimiter == b';');
    let keeps_empty_rows = header.names.len() > 1
        && expected.optional.as_ref().is_some_and(|it| matches!(header.find(&it.name), Ok(None)));
    let header = Arc::new(header);
    let layout = Arc::new(Layout {
        header,
        delimiter,
        header_line,
        notation,
        number_columns,
        keeps_empty_rows,
    });
    let no_rows: Result<_> = Ok(text.take(0));
    let chunks = std::iter::from_fn(move || {
        text.next_chunk(|bytes| scan::last_row_end(bytes, delimiter)).transpose()
    });
    let (shared, mut held) = (layout.clone(), 0);
    let chunks = chunks.flat_map(move |mut chunk| {
        let line = chunk.as_ref().map_or(0, |chunk| chunk.first_line);
        let released = chunk.as_mut().map_or(0, |chunk| shared.hold_back(chunk, &mut held));
        shared.empty_rows(released, line).map(Ok).chain([chunk])
    });
    Ok(Box::new([no_rows].into_iter().chain(chunks).map(move |chunk| {
        let (chunk, layout) = (chunk?, layout.clone());
        let piece: Piece = Box::new(|| Ok(Box::new(split::Cells::new(chunk, layout)?)));
        Ok(piece)
    })))
}
