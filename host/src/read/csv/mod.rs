//! Delimited text: CSV, TSV and their relatives.

mod decimal;
mod header;
mod scan;
mod split;

use std::sync::Arc;

pub(crate) use decimal::Notation;

use super::bytes::Text;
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
    let notation = match header.dialect.decimal {
        Some(mark) => Some(Notation { mark, is_certain: true }),
        None => (delimiter == b';').then_some(Notation { mark: b',', is_certain: false }),
    };
    let keeps_empty_rows =
        expected.label.as_ref().is_some_and(|label| matches!(header.find(label), Ok(None)));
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
    Ok(Box::new([no_rows].into_iter().chain(chunks).map(move |chunk| {
        let (chunk, layout) = (chunk?, layout.clone());
        let piece: Piece = Box::new(|| Ok(Box::new(split::Cells::new(chunk, layout)?)));
        Ok(piece)
    })))
}
