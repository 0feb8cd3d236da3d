//! Delimited text: CSV, TSV and their relatives.

mod header;
mod scan;
mod split;

use std::sync::Arc;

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
    /// The columns in which `1,5` means `1.5`.
    decimal_commas: Vec<usize>,
}

pub(super) fn pieces(mut text: Text, options: &ReadOptions, expected: &Expected) -> Result<Pieces> {
    let Some((header, header_line)) = header::read(&mut text, options, expected)? else {
        return Ok(Box::new(std::iter::empty()));
    };
    let delimiter = header.dialect.delimiter.unwrap_or(b',');
    let is_list =
        |name: &String| expected.comma_lists.iter().any(|list| name_key(list) == name_key(name));
    let decimal_commas = (0..header.names.len())
        .filter(|&at| delimiter == b';' && !is_list(&header.names[at]))
        .collect();
    let layout =
        Arc::new(Layout { header: Arc::new(header), delimiter, header_line, decimal_commas });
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
