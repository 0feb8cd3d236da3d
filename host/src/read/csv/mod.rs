//! Delimited text: CSV, TSV and their relatives.

mod decimal;
mod header;
mod headerless;
mod line;
mod scan;
mod split;

use std::collections::BTreeSet;
use std::iter;
use std::sync::Arc;

pub(crate) use decimal::Notation;
use decimal::Thousands;
pub use header::confirm_header;
use split::CsvTable;

use super::bytes::Text;
use super::{Expected, Pieces, ReadOptions, piece};
use crate::Result;
use crate::table::{Dialect, Header, name_key};

pub(super) fn pieces(mut text: Text, options: &ReadOptions, expected: &Expected) -> Result<Pieces> {
    let Some((mut header, header_line)) = header::read(&mut text, options, expected)? else {
        return Ok(Box::new(iter::empty()));
    };
    let delimiter = header.dialect.delimiter.unwrap_or(b',');
    let other_points = find_notation(&mut text, &mut header.dialect, options, expected)?;
    let layout = Arc::new(Layout::new(header, header_line, &other_points, expected));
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

/// Fills in how numbers are written, as the user says, the model knows, or the first rows show.
/// Where points are guessed to part thousands, it returns the columns in which they do not.
fn find_notation(
    text: &mut Text,
    dialect: &mut Dialect,
    options: &ReadOptions,
    expected: &Expected,
) -> Result<BTreeSet<usize>> {
    let trained = expected.dialect;
    // A file with another delimiter comes from another program than the training file did.
    if trained.delimiter == dialect.delimiter {
        dialect.decimal = trained.decimal;
        dialect.pointed_thousands = trained.pointed_thousands;
    }
    dialect.decimal = options.decimal.or(dialect.decimal);
    let lines = expected.lines_to_look_at(text);
    let may_guess = dialect.decimal.is_none() && dialect.delimiter == Some(b';');
    if !may_guess || trained.rules.is_first() || lines == 1 {
        return Ok(BTreeSet::new());
    }
    let first_lines = text.look_ahead(lines)?;
    dialect.pointed_thousands |= decimal::points_part_thousands(first_lines);
    if !dialect.pointed_thousands {
        return Ok(BTreeSet::new());
    }
    Ok(decimal::columns_with_other_points(first_lines))
}

/// What all chunks of one input share.
struct Layout {
    header: Arc<Header>,
    delimiter: u8,
    /// The header as it was written, since it turns up again where files were joined.
    header_line: Vec<u8>,
    /// How numbers are written, if not plainly.
    notation: Option<Notation>,
    /// The columns that may hold such numbers, each with its own notation.
    number_columns: Vec<(usize, Notation)>,
    /// Whether a line of delimiters alone is a row of missing cells. In input that has the optional
    /// column, which is never empty, it can only be a spreadsheet's empty row.
    keeps_empty_rows: bool,
}

impl Layout {
    fn new(
        header: Header,
        header_line: Vec<u8>,
        other_points: &BTreeSet<usize>,
        expected: &Expected,
    ) -> Self {
        let delimiter = header.dialect.delimiter.unwrap_or(b',');
        let lists: Vec<_> = expected.comma_lists.iter().map(|name| name_key(name)).collect();
        let is_list = |column: usize| lists.contains(&name_key(&header.names[column]));
        let optional = expected.optional.as_ref().map(|column| header.find(&column.name));
        let notation = Notation::of(&header.dialect);
        let mut number_columns = Vec::new();
        for column in (0..header.names.len()).filter(|&column| !is_list(column)) {
            let Some(mut own) = notation else { break };
            if other_points.contains(&column) {
                own.thousands = Thousands::BeforeFraction;
            }
            number_columns.push((column, own));
        }
        Self {
            delimiter,
            header_line,
            notation,
            number_columns,
            keeps_empty_rows: header.names.len() > 1 && matches!(optional, Some(Ok(None))),
            header: Arc::new(header),
        }
    }
}
