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

use super::bytes::Text;
use super::{Expected, Pieces, ReadOptions, piece};
use crate::Result;
use crate::table::{Header, name_key};

pub(super) fn pieces(mut text: Text, options: &ReadOptions, expected: &Expected) -> Result<Pieces> {
    let Some((mut header, header_line)) = header::read(&mut text, options, expected)? else {
        return Ok(Box::new(iter::empty()));
    };
    let delimiter = header.dialect.delimiter.unwrap_or(b',');
    header.dialect.decimal = decimal_mark(&mut text, delimiter, options, expected)?;
    let layout = Arc::new(Layout::new(header, header_line, expected));
    // An empty chunk comes first, so that the header is known before any row has arrived.
    let no_rows = iter::once(Ok(text.take(0)));
    let rows = iter::from_fn(move || {
        text.next_chunk(|bytes| scan::last_row_end(bytes, delimiter)).transpose()
    });
    let mut width = None;
    Ok(Box::new(no_rows.chain(rows).map(move |chunk| {
        let chunk = chunk?;
        let layout = layout.clone();
        width = width.or_else(|| split::row_width(&chunk.bytes, &layout));
        let width = width.unwrap_or(layout.header.names.len());
        Ok(piece(move || CsvTable::new(chunk, layout, width)))
    })))
}

/// The decimal mark, if the user names it, the model knows it, or the first rows show it.
fn decimal_mark(
    text: &mut Text,
    delimiter: u8,
    options: &ReadOptions,
    expected: &Expected,
) -> Result<Option<u8>> {
    // A file with another delimiter comes from another program than the training file did.
    let is_as_trained = expected.dialect.delimiter == Some(delimiter);
    let trained = if is_as_trained { expected.dialect.decimal } else { None };
    let known = options.decimal.or(trained);
    let lines = expected.lines_to_look_at(text);
    if known.is_some() || delimiter != b';' || expected.dialect.rules.is_first() || lines == 1 {
        return Ok(known);
    }
    Ok(decimal::points_part_thousands(text.look_ahead(lines)?).then_some(b','))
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
    fn new(header: Header, header_line: Vec<u8>, expected: &Expected) -> Self {
        let delimiter = header.dialect.delimiter.unwrap_or(b',');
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
