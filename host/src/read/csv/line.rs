//! The first lines of an input, as one delimiter splits them.

use std::collections::HashSet;
use std::ops::Range;

use super::split::Cuts;
use crate::read::MAX_COLUMNS;
use crate::read::bytes::Text;
use crate::table::{decode_name, name_key};
use crate::{Error, Result};

/// How many line feeds and carriage returns the search for the header passes: 50 lines or more.
const SEARCHED_BREAKS: usize = 100;

/// One line that holds some text.
#[derive(Clone)]
pub(super) struct Line {
    pub delimiter: u8,
    /// Where it is in the text that is waiting.
    pub span: Range<usize>,
    pub cells: Vec<String>,
    /// How many cells hold any text.
    pub filled: usize,
    /// How many of the expected names it has.
    pub names: usize,
    /// How many of the lines that follow have as many cells.
    pub followers: usize,
}

/// The whole lines that are waiting in `text`, as far as the search goes. `keys` has the
/// [`name_key`] of each expected name.
pub(super) fn first_lines(text: &Text, delimiter: u8, keys: &[String]) -> Result<Vec<Line>> {
    let end = breaks(text.waiting()).last().map_or(0, |last| last + 1);
    let mut bytes = text.waiting()[..end].to_vec();
    let cuts = Cuts::new(&bytes, delimiter);
    cuts.unquote(&mut bytes);
    let cell_text = |cell: usize| decode_name(bytes[cuts.span(cell..cell + 1)].trim_ascii());
    let mut lines = Vec::<Line>::new();
    for cells in cuts.lines() {
        if cells.len() > MAX_COLUMNS {
            let source = text.name();
            return Err(Error::data(format!(
                "{source}: a row has more than {MAX_COLUMNS} columns"
            )));
        }
        let span = cuts.span(cells.clone());
        let cells: Vec<_> = cells.map(cell_text).collect();
        let filled = cells.iter().filter(|cell| !cell.is_empty()).count();
        if filled == 0 {
            continue;
        }
        for earlier in lines.iter_mut().filter(|earlier| earlier.cells.len() == cells.len()) {
            earlier.followers += 1;
        }
        let own_keys: HashSet<_> = cells.iter().map(|cell| name_key(cell)).collect();
        let names = keys.iter().filter(|key| own_keys.contains(*key)).count();
        lines.push(Line { delimiter, span, cells, filled, names, followers: 0 });
    }
    Ok(lines)
}

/// Whether `bytes` hold all the lines that the search looks at.
pub(super) fn is_search_over(bytes: &[u8]) -> bool {
    breaks(bytes).count() == SEARCHED_BREAKS
}

fn breaks(bytes: &[u8]) -> impl Iterator<Item = usize> {
    memchr::memchr2_iter(b'\n', b'\r', bytes).take(SEARCHED_BREAKS)
}
