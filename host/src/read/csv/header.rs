//! Finding the delimiter and the header.
//!
//! The header is recognised by the names that it is expected to have. That sees past title lines,
//! and needs no later row, which a slow pipe may not have yet. Only if no line has them do the
//! widths of the first lines decide.

use std::cmp::Reverse;

use super::headerless::{self, is_for_images, known_names};
use super::split::Cuts;
use crate::read::bytes::{Text, last_line_end};
use crate::read::{Dialect, Expected, MAX_COLUMNS, ReadOptions};
use crate::table::{Header, name_key};
use crate::{Error, Result};

const DELIMITERS: [u8; 4] = [b',', b'\t', b';', b'|'];

/// How many line feeds and carriage returns the search for the header passes.
const SEARCHED_BREAKS: usize = 100;

/// One line, as one delimiter splits it.
#[derive(Clone)]
struct Line {
    delimiter: u8,
    span: std::ops::Range<usize>,
    cells: Vec<String>,
    /// How many cells hold any text.
    filled: usize,
    /// How many of the expected names it has.
    matches: usize,
    /// Whether no earlier line has as many filled cells, as is true of a header below titles.
    widest_yet: bool,
    /// How many of the lines that follow have as many cells.
    followers: usize,
}

impl Line {
    /// Whether the numbers among its cells are 1, 2, 3, …, as in a header over an image's pixels.
    fn counts_from_one(&self) -> bool {
        let numbers = self.cells.iter().filter_map(|cell| cell.parse::<usize>().ok());
        numbers.zip(1..).all(|(number, count)| number == count)
    }
}

/// Takes everything up to the first row of data from `text`, and returns the header with its line.
/// Input with no text at all has none.
pub(super) fn read(
    text: &mut Text,
    options: &ReadOptions,
    expected: &Expected,
) -> Result<Option<(Header, Vec<u8>)>> {
    let Some((line, has_header)) = Search::new(options, expected).run(text)? else {
        return Ok(None);
    };
    let mut header_line = Vec::new();
    let names = if has_header {
        let taken = text.take(line.span.end + 1).bytes;
        let written = &taken[line.span.clone()];
        header_line.extend(written.iter().filter(|_| line.filled > 1));
        let row_names = written.starts_with(b"\"") && has_row_names(text, &line)?;
        row_names.then(String::new).into_iter().chain(line.cells).collect()
    } else {
        headerless::names(&line.cells, options, expected)
            .map_err(|cause| Error::data(format!("{}: {cause}", text.name())))?
    };
    let (delimiter, headerless) = (Some(line.delimiter), !has_header);
    let dialect = Dialect { delimiter, headerless, ..Dialect::default() };
    Ok(Some((Header::new(text.name(), names, dialect), header_line)))
}

/// What to look for in the first lines.
struct Search<'a> {
    options: &'a ReadOptions,
    expected: &'a Expected,
    /// The keys of the expected names, and how many of them a header has.
    names: Vec<String>,
    needed: usize,
    /// Whether the first line is data, unless it has those names.
    headerless: bool,
    delimiters: Vec<u8>,
}

impl<'a> Search<'a> {
    fn new(options: &'a ReadOptions, expected: &'a Expected) -> Self {
        let given = if options.columns.is_empty() { &expected.names } else { &options.columns };
        let names: Vec<_> = given.iter().map(|name| name_key(name)).collect();
        let needed =
            if expected.any_name && options.columns.is_empty() { 1 } else { names.len().max(1) };
        let headerless = options.no_header
            || !options.columns.is_empty()
            || expected.dialect.headerless
            || is_for_images(expected);
        let unusual = expected.dialect.delimiter.filter(|byte| !DELIMITERS.contains(byte));
        let delimiters = match options.delimiter {
            Some(delimiter) => vec![delimiter],
            None => unusual.into_iter().chain(DELIMITERS).collect(),
        };
        Self { options, expected, names, needed, headerless, delimiters }
    }

    /// The header, or else the first row, and whether it is the header.
    fn run(&self, text: &mut Text) -> Result<Option<(Line, bool)>> {
        let mut has_more = true;
        loop {
            let blank = text.waiting().iter().take_while(|byte| b" \n\r".contains(byte)).count();
            text.take(last_line_end(&text.waiting()[..blank]).unwrap_or(0));
            let lines = self.lines(text)?;
            let first = lines.iter().map(|line| line.span.start).min();
            let headers = lines
                .iter()
                .filter(|line| self.is_header(line))
                .filter(|line| !self.headerless || Some(line.span.start) == first);
            // The first to end is the one that a slow pipe gives first.
            let first_widest = |line: &&Line| (line.span.end, Reverse(line.cells.len()));
            if let Some(header) = headers.min_by_key(first_widest) {
                return Ok(Some((header.clone(), true)));
            } else if let Some(line) = self.plain_first_row(&lines, first) {
                return Ok(Some((line.clone(), false)));
            } else if !has_more || breaks(text.waiting()).count() == SEARCHED_BREAKS {
                let is_filler =
                    |byte: &u8| b"\" \n\r".contains(byte) || self.delimiters.contains(byte);
                return match likeliest(&lines, self.headerless) {
                    Some(line) => Ok(Some((line.clone(), !self.headerless))),
                    None if !has_more && text.waiting().iter().all(is_filler) => Ok(None),
                    None => Err(Error::data(format!(
                        "{}: the first lines hold no row; is a quote left open?",
                        text.name()
                    ))),
                };
            }
            has_more = text.read_more()?;
        }
    }

    /// The first lines, as each of the delimiters splits them.
    fn lines(&self, text: &Text) -> Result<Vec<Line>> {
        let too_wide =
            || Error::data(format!("{}: a row has more than {MAX_COLUMNS} columns", text.name()));
        // R's write.table puts spaces between quoted cells.
        let first_line = text.waiting().split(|byte| b"\n\r".contains(byte)).next();
        let is_spaced = self.options.delimiter.is_none()
            && !self.options.no_header
            && first_line.is_some_and(|line| {
                line.starts_with(b"\"") && memchr::memmem::find(line, b"\" \"").is_some()
            });
        let space = is_spaced.then_some(&b' ').filter(|space| !self.delimiters.contains(space));
        let split = |&delimiter| lines(text.waiting(), delimiter, &self.names);
        let lines: Option<Vec<_>> = self.delimiters.iter().chain(space).map(split).collect();
        Ok(lines.ok_or_else(too_wide)?.concat())
    }

    fn is_header(&self, line: &Line) -> bool {
        let Self { options, expected, needed, headerless, .. } = *self;
        let is_wide = line.filled > 1 || !expected.any_name;
        // Numbers name the columns of headerless input, and a row of data may well hold them.
        let by_number =
            || headerless && self.names.iter().all(|name| name.parse::<usize>().is_ok());
        let may_have_one = !options.no_header
            && (!headerless || !expected.any_name || !options.columns.is_empty());
        may_have_one
            && line.matches >= needed
            && is_wide
            && (line.widest_yet || needed > 1)
            && (!by_number() || is_for_images(expected) && line.counts_from_one())
    }

    /// The first row of headerless input, if it alone settles the delimiter.
    fn plain_first_row<'l>(&self, lines: &'l [Line], first: Option<usize>) -> Option<&'l Line> {
        let ways = lines.iter().filter(|line| self.headerless && Some(line.span.start) == first);
        // For some delimiter, the row may go on inside quotes.
        if ways.clone().count() < self.delimiters.len() {
            return None;
        }
        let known = known_names(self.options, self.expected).len();
        let fits = |line: &&Line| [line.cells.len(), line.cells.len() + 1].contains(&known);
        let as_trained = |line: &&Line| Some(line.delimiter) == self.expected.dialect.delimiter;
        let mut splits = ways.clone().filter(|line| line.cells.len() > 1);
        match (splits.next(), splits.next()) {
            (only, None) => only.or(ways.clone().next()),
            _ => ways.filter(fits).find(as_trained),
        }
    }
}

/// Whether the rows start with one quoted cell more than the header has, as R writes their names.
fn has_row_names(text: &mut Text, header: &Line) -> Result<bool> {
    loop {
        if let Some(row) = lines(text.waiting(), header.delimiter, &[]).iter().flatten().next() {
            let written = &text.waiting()[row.span.clone()];
            return Ok(row.cells.len() == header.cells.len() + 1
                && written.starts_with(b"\"")
                && !written.ends_with(&[header.delimiter]));
        } else if breaks(text.waiting()).count() == SEARCHED_BREAKS || !text.read_more()? {
            return Ok(false);
        }
    }
}

fn breaks(bytes: &[u8]) -> impl Iterator<Item = usize> {
    memchr::memchr2_iter(b'\n', b'\r', bytes).take(SEARCHED_BREAKS)
}

/// Without the expected names to go by: the line that has most of them, or else the first of the
/// longest run of equally wide lines. Headerless input starts at its first line.
fn likeliest(lines: &[Line], headerless: bool) -> Option<&Line> {
    let first = lines.iter().map(|line| line.span.start).min()?;
    let candidates = lines
        .iter()
        .filter(|line| if headerless { line.span.start == first } else { line.widest_yet });
    let merit = |line: &&Line| {
        let matches = if headerless { 0 } else { line.matches };
        (line.filled > 1, matches, line.followers, line.cells.len(), line.delimiter != b',')
    };
    // Where a comma does no better than another delimiter, it is a decimal comma or part of a name.
    let split = candidates.clone().filter(|line| line.cells.len() > 1).max_by_key(merit);
    split.or_else(|| candidates.min_by_key(|line| line.span.start))
}

/// The first whole lines that hold any text, or `None` if one has too many cells.
fn lines(bytes: &[u8], delimiter: u8, names: &[String]) -> Option<Vec<Line>> {
    let mut bytes = bytes[..breaks(bytes).last().map_or(0, |end| end + 1)].to_vec();
    let cuts = Cuts::new(&bytes, delimiter);
    cuts.unquote(&mut bytes);
    let (mut lines, mut widest) = (Vec::<Line>::new(), 0);
    for cells in cuts.lines() {
        if cells.len() > MAX_COLUMNS {
            return None;
        }
        let span = cuts.span(cells.clone());
        let text = |cell| {
            String::from_utf8_lossy(bytes[cuts.span(cell..cell + 1)].trim_ascii()).into_owned()
        };
        let cells: Vec<_> = cells.map(text).collect();
        let filled = cells.iter().filter(|cell| !cell.is_empty()).count();
        if filled > 0 {
            let widest_yet = filled > widest;
            widest = widest.max(filled);
            let keys: std::collections::HashSet<_> =
                cells.iter().map(|cell| name_key(cell)).collect();
            let matches = names.iter().filter(|name| keys.contains(*name)).count();
            let alike = lines.iter_mut().filter(|earlier| earlier.cells.len() == cells.len());
            alike.for_each(|earlier| earlier.followers += 1);
            lines.push(Line { delimiter, span, cells, filled, matches, widest_yet, followers: 0 });
        }
    }
    Some(lines)
}
