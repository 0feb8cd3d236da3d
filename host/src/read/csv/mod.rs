//! Delimited text: CSV, TSV and their relatives.

mod decimal;
mod header;
mod headerless;
mod line;
mod scan;
mod split;

use std::iter;
use std::sync::Arc;

pub(crate) use decimal::Notation;
pub use header::confirm_header;
use split::CsvTable;

use super::bytes::{Chunk, Text};
use super::{Expected, Pieces, ReadOptions, piece};
use crate::Result;
use crate::table::{Header, name_key};

pub(super) fn pieces(mut text: Text, options: &ReadOptions, expected: &Expected) -> Result<Pieces> {
    let Some((header, header_line)) = header::read(&mut text, options, expected)? else {
        return Ok(Box::new(iter::empty()));
    };
    let layout = Arc::new(Layout::new(header, header_line, options, expected));
    let mut padding = Padding { layout: layout.clone(), held: 0 };
    let delimiter = layout.delimiter;
    // An empty chunk comes first, so that the header is known before any row has arrived.
    let no_rows = iter::once(Ok(text.take(0)));
    let rows = iter::from_fn(move || {
        text.next_chunk(|bytes| scan::last_row_end(bytes, delimiter)).transpose()
    });
    let rows = rows.flat_map(move |mut chunk| {
        let released = chunk.as_mut().ok().map(|chunk| padding.hold_back(chunk));
        released.into_iter().flatten().map(Ok).chain([chunk])
    });
    Ok(Box::new(no_rows.chain(rows).map(move |chunk| {
        let chunk = chunk?;
        let layout = layout.clone();
        Ok(piece(|| CsvTable::new(chunk, layout)))
    })))
}

/// What all chunks of one input share.
struct Layout {
    header: Arc<Header>,
    delimiter: u8,
    /// The header as it was written, since it turns up again where files were joined.
    header_line: Vec<u8>,
    /// How numbers are written, if not plainly.
    notation: Option<Notation>,
    /// The columns that may hold numbers in that notation.
    number_columns: Vec<usize>,
    /// Whether a line of delimiters alone is a row of missing cells. In input that has the optional
    /// column, which is never empty, it can only be a spreadsheet's empty row.
    keeps_empty_rows: bool,
}

impl Layout {
    fn new(
        mut header: Header,
        header_line: Vec<u8>,
        options: &ReadOptions,
        expected: &Expected,
    ) -> Self {
        let delimiter = header.dialect.delimiter.unwrap_or(b',');
        header.dialect.decimal = options.decimal;
        // A file with another delimiter comes from another program than the training file did.
        if options.decimal.is_none() && expected.dialect.delimiter == Some(delimiter) {
            header.dialect.decimal = expected.dialect.decimal;
        }
        let lists: Vec<_> = expected.comma_lists.iter().map(|name| name_key(name)).collect();
        let is_list = |column: usize| lists.contains(&name_key(&header.names[column]));
        let optional = expected.optional.as_ref().map(|column| header.find(&column.name));
        Self {
            delimiter,
            header_line,
            notation: Notation::of(header.dialect.decimal, delimiter == b';'),
            number_columns: (0..header.names.len()).filter(|&column| !is_list(column)).collect(),
            keeps_empty_rows: header.names.len() > 1 && matches!(optional, Some(Ok(None))),
            header: Arc::new(header),
        }
    }
}

/// Empty rows wait here until a later row comes, since at the end of the input they are only a
/// spreadsheet's padding.
struct Padding {
    layout: Arc<Layout>,
    held: usize,
}

impl Padding {
    /// Takes the empty rows off the end of a chunk. If it has any other row, this returns the rows
    /// that were held before, as chunks to be read ahead of it.
    fn hold_back(&mut self, chunk: &mut Chunk) -> impl Iterator<Item = Chunk> + use<> {
        const ROWS_PER_CHUNK: usize = 256;
        let delimiter = self.layout.delimiter;
        let columns = self.layout.header.names.len();
        let mut released = 0;
        if self.layout.keeps_empty_rows {
            let is_text = |&byte: &u8| !byte.is_ascii_whitespace() && byte != delimiter;
            let mut end = 0;
            if let Some(last) = chunk.bytes.iter().rposition(is_text) {
                let line_end = memchr::memchr2(b'\n', b'\r', &chunk.bytes[last..]);
                end = line_end.map_or(chunk.bytes.len(), |len| last + len + 1);
                released = std::mem::take(&mut self.held);
            }
            let cells = |line: &[u8]| line.split(|&byte| byte == delimiter).count();
            let lines = chunk.bytes[end..].split(|byte| b"\n\r".contains(byte));
            self.held += lines.filter(|line| cells(line) == columns).count();
            chunk.bytes.truncate(end);
        }
        let next_line = chunk.first_line;
        (0..released).step_by(ROWS_PER_CHUNK).map(move |done| {
            let left = released - done;
            let mut row = vec![delimiter; columns];
            row[columns - 1] = b'\n';
            let first_line = next_line.saturating_sub(left as u64);
            Chunk { bytes: row.repeat(left.min(ROWS_PER_CHUNK)), first_line }
        })
    }
}
