//! Finding the delimiter and the header.
//!
//! The first lines are split at each possible delimiter. The table starts at the first line that
//! has the expected names: the label's when training, or else all of the model's columns. If none
//! has them within 50 lines, it starts at the line that has most of them, or else at the one that
//! most later lines match in their number of cells. That line is the header, and the lines above it
//! are titles. Where the options or the model say that there is no header, only the first line is
//! looked at, and it is a row unless it has the names. Last, the label's cell must agree: a header
//! that looks like a row there, or a row that looks like a header, stops the run.
//!
//! A line that has the names needs no later line, which a slow pipe may not have yet.

use std::cmp::Reverse;

use pairnet_core::cell::{Cell, DEFAULT_MISSING, Missing};

use super::headerless::{self, is_for_images, known_names};
use super::line::{Line, first_lines, is_search_over};
use crate::flag::{FORMAT, LABEL, NO_HEADER};
use crate::read::bytes::{Text, last_line_end};
use crate::read::{Expected, ReadOptions};
use crate::table::{Dialect, Header, Table, is_index, is_unnamed, name_key};
use crate::text::{listed, quoted};
use crate::{Error, Result};

const DELIMITERS: [u8; 4] = [b',', b'\t', b';', b'|'];

/// Takes everything up to the first row of data from `text`. Returns the header, and its line as it
/// was written if a repeat of that is to be passed over. Input with no text at all has no header.
pub(super) fn read(
    text: &mut Text,
    options: &ReadOptions,
    expected: &Expected,
) -> Result<Option<(Header, Vec<u8>)>> {
    let search = Search::new(options, expected);
    let Some(line) = search.find_start(text)? else { return Ok(None) };
    if options.format.is_none()
        && options.delimiter.is_none()
        && !search.is_headerless
        && !search.has_names(&line)
        && let Some(format) = other_format(&text.waiting()[line.span.clone()])
    {
        return Err(Error::data(format!(
            "{}: this does not look like delimited text, and its name gives no format; add {}",
            text.name(),
            FORMAT.with(format)
        )));
    }
    let headerless = search.is_headerless && !search.has_names(&line);
    let dialect = Dialect { delimiter: Some(line.delimiter), headerless, ..Dialect::default() };
    if headerless {
        let refuse = |cause| Error::data(format!("{}: {cause}", text.name()));
        let names = headerless::names(line.cells.len(), options, expected).map_err(refuse)?;
        if !options.no_header && options.columns.is_empty() {
            confirm_row(&line.cells, &names, expected).map_err(refuse)?;
        }
        return Ok(Some((Header::new(text.name(), names, dialect), Vec::new())));
    }

    let taken = text.take(line.span.end + 1).bytes;
    let written = &taken[line.span.clone()];
    let mut names = line.cells.clone();
    if written.starts_with(b"\"") && has_row_names(text, &line)? {
        names.insert(0, String::new());
    }
    name_unnamed(&mut names, expected);
    // A single name may well come again as a value.
    let header_line = if line.filled > 1 { written.to_vec() } else { Vec::new() };
    Ok(Some((Header::new(text.name(), names, dialect), header_line)))
}

/// The name of the format that a line looks like, if that is not delimited text.
fn other_format(line: &[u8]) -> Option<&'static str> {
    let line = line.trim_ascii();
    let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    let is_number = |text: &[u8]| Cell::Text(text).number().is_some();
    let is_labelled = words.next().is_some_and(is_number);
    let all_have = |numbers: usize| {
        let fits = |word: &[u8]| {
            let parts = word.split(|&byte| byte == b':');
            parts.clone().count() == numbers && parts.clone().all(is_number)
        };
        is_labelled && words.clone().next().is_some() && words.clone().all(fits)
    };
    let opens_namespace = |word: &[u8]| word.len() > 1 && word.contains(&b'|');
    let has_one_bar = memchr::memchr_iter(b'|', line).count() == 1;
    let is_spaced = !line.contains(&b',')
        && words.clone().any(|word| has_one_bar && word == b"|" || opens_namespace(word));
    if line.starts_with(b"{") && line.ends_with(b"}") && line.contains(&b'"') {
        Some("jsonl")
    } else if (is_labelled || line.starts_with(b"|")) && is_spaced {
        Some("vw")
    } else if all_have(2) {
        Some("libsvm")
    } else if all_have(3) {
        Some("ffm")
    } else {
        None
    }
}

/// Gives each column that has no name, and is no index, the one that pandas would. If training had
/// as many, they get the names that they had then, since they move when the label is left out.
fn name_unnamed(names: &mut [String], expected: &Expected) {
    let unnamed = |names: &[String]| -> Vec<usize> {
        let first_named = (0..names.len()).find(|&at| !is_index(names, at)).unwrap_or(names.len());
        (first_named..names.len()).filter(|&at| is_unnamed(&names[at])).collect()
    };
    let own = unnamed(names);
    let trained = unnamed(&expected.trained_columns);
    for (rank, &position) in own.iter().enumerate() {
        if names[position].is_empty() && own.len() == trained.len() {
            names[position] = expected.trained_columns[trained[rank]].clone();
        } else if names[position].is_empty() {
            names[position] = format!("Unnamed: {position}");
        }
    }
}

/// What to look for in the first lines.
struct Search<'a> {
    options: &'a ReadOptions,
    expected: &'a Expected,
    /// Whether the options or the model say that there is no header.
    is_headerless: bool,
    /// The [`name_key`] of each name by which a header is known.
    names: Vec<String>,
    /// Whether those are the numbers that columns get when they have no names.
    are_numbers: bool,
    /// How many of them a header has.
    needed: usize,
}

impl<'a> Search<'a> {
    fn new(options: &'a ReadOptions, expected: &'a Expected) -> Self {
        let are_given = !options.columns.is_empty();
        let is_headerless = options.no_header
            || are_given
            || expected.dialect.headerless
            || is_for_images(expected);
        let names = if are_given { &options.columns } else { &expected.names };
        // A column that training named has no name in the header.
        let names: Vec<_> = names.iter().filter(|name| are_given || !is_unnamed(name)).collect();
        let are_numbers = is_headerless && names.iter().all(|name| name.parse::<usize>().is_ok());
        let needed = if expected.any_name && !are_given { 1 } else { names.len().max(1) };
        let names = names.iter().map(|name| name_key(name)).collect();
        Self { options, expected, is_headerless, names, are_numbers, needed }
    }

    /// The line at which the table starts, as its delimiter splits it.
    fn find_start(&self, text: &mut Text) -> Result<Option<Line>> {
        let mut has_more = true;
        loop {
            let blank = text.waiting().iter().take_while(|byte| b" \n\r".contains(byte)).count();
            text.take(last_line_end(&text.waiting()[..blank]).unwrap_or(0));
            let delimiters = self.delimiters(text.waiting());
            let candidates = self.candidates(text, &delimiters)?;
            // Of several, the first to end is the one that a slow pipe gives first.
            let header = candidates
                .iter()
                .filter(|line| self.has_names(line))
                .min_by_key(|line| (line.span.end, Reverse(line.cells.len())));
            if let Some(line) = header.or_else(|| self.clear_first_row(&candidates, &delimiters)) {
                return Ok(Some(line.clone()));
            }
            if !has_more || is_search_over(text.waiting()) {
                let is_filler = |byte| b"\" \n\r".contains(byte) || delimiters.contains(byte);
                return match likeliest(&candidates) {
                    Some(line) => Ok(Some(line.clone())),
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

    /// The delimiters that are possible for text that starts so.
    fn delimiters(&self, start: &[u8]) -> Vec<u8> {
        if let Some(named) = self.options.delimiter {
            return vec![named];
        }
        let unusual = self.expected.dialect.delimiter.filter(|byte| !DELIMITERS.contains(byte));
        let mut delimiters: Vec<_> = unusual.into_iter().chain(DELIMITERS).collect();
        // R's write.table puts spaces between quoted names.
        let line = start.split(|byte| b"\n\r".contains(byte)).next().unwrap_or_default();
        let is_spaced = line.starts_with(b"\"") && memchr::memmem::find(line, b"\" \"").is_some();
        if is_spaced && !self.options.no_header && !delimiters.contains(&b' ') {
            delimiters.push(b' ');
        }
        delimiters
    }

    /// The lines at which the table could start, as each delimiter splits them.
    fn candidates(&self, text: &Text, delimiters: &[u8]) -> Result<Vec<Line>> {
        let mut candidates = Vec::new();
        for &delimiter in delimiters {
            let mut most_filled = 0;
            for line in first_lines(text, delimiter, &self.names)? {
                // A header has more filled cells than any title. A line with no more than an
                // earlier one is a row, in which one name may stand by chance, though hardly two.
                if line.filled > most_filled || line.names.min(self.needed) > 1 {
                    most_filled = most_filled.max(line.filled);
                    candidates.push(line);
                }
                if self.is_headerless {
                    break;
                }
            }
        }
        Ok(candidates)
    }

    /// Whether a line has the names that mark it as the header.
    fn has_names(&self, line: &Line) -> bool {
        if self.options.no_header || line.names < self.needed {
            return false;
        }
        if self.are_numbers {
            // A row may well hold such numbers, but the pixels of an image do not count 1, 2, 3, …
            let numbers = line.cells.iter().filter_map(|cell| cell.parse::<usize>().ok());
            return is_for_images(self.expected) && numbers.zip(1..).all(|(a, b)| a == b);
        }
        // Training needs more columns than one, so a name by itself is a title.
        line.filled > 1 || !self.expected.any_name
    }

    /// The first row of input without a header, if its delimiter is clear without later rows: only
    /// one splits it, or the model's own splits it into the model's columns.
    fn clear_first_row<'l>(&self, splits: &'l [Line], delimiters: &[u8]) -> Option<&'l Line> {
        // With a delimiter that has given no line yet, the row goes on inside quotes.
        if !self.is_headerless || splits.len() < delimiters.len() {
            return None;
        }
        if splits.iter().filter(|line| line.cells.len() > 1).count() <= 1 {
            return likeliest(splits);
        }
        let known = known_names(self.options, self.expected).len();
        splits.iter().find(|line| {
            Some(line.delimiter) == self.expected.dialect.delimiter
                && (line.cells.len() == known || line.cells.len() + 1 == known)
        })
    }
}

/// The candidate that looks most like the start of a table.
fn likeliest(candidates: &[Line]) -> Option<&Line> {
    // Where a comma does no better than another delimiter, it is a decimal comma or part of a name.
    let merit = |line: &&Line| {
        (line.filled > 1, line.names, line.followers, line.cells.len(), line.delimiter != b',')
    };
    let split = candidates.iter().filter(|line| line.cells.len() > 1).max_by_key(merit);
    split.or_else(|| candidates.iter().min_by_key(|line| line.span.start))
}

/// Whether the rows start with one quoted cell more than the header has, as R writes their names.
fn has_row_names(text: &mut Text, header: &Line) -> Result<bool> {
    loop {
        if let Some(row) = first_lines(text, header.delimiter, &[])?.first() {
            let written = &text.waiting()[row.span.clone()];
            return Ok(row.cells.len() == header.cells.len() + 1
                && written.starts_with(b"\"")
                && !written.ends_with(&[header.delimiter]));
        }
        if is_search_over(text.waiting()) || !text.read_more()? {
            return Ok(false);
        }
    }
}

/// Fails if what passed for the first row looks like a header: in the optional column it has a word
/// that the column cannot hold.
fn confirm_row(cells: &[String], names: &[String], expected: &Expected) -> Result<(), String> {
    if let Some(column) = &expected.optional
        && let Some(accepts) = &column.accepts
        && let Some((cell, _)) = cells.iter().zip(names).find(|(_, name)| **name == column.name)
        && cell.starts_with(char::is_alphabetic)
        && !DEFAULT_MISSING.contains(&cell.as_str())
        && !accepts(cell)
    {
        return Err(format!(
            "the first row has {} for its label, as a header would, but the model's columns are {}; remove that line, or if it is data, add {NO_HEADER}",
            quoted(cell),
            listed(&expected.trained_columns)
        ));
    }
    Ok(())
}

/// Fails if what passed for the header of these tables looks like a row. It does if the name of the
/// column at `position` is a cell that the column `accepts`; or if that name, and most others, come
/// again as cells in the first `rows` rows.
pub fn confirm_header(
    tables: &[Box<dyn Table>],
    rows: usize,
    position: usize,
    accepts: impl Fn(&str) -> bool,
) -> Result<()> {
    let Some(first) = tables.first() else { return Ok(()) };
    let Header { source, names, dialect, .. } = &**first.header();
    // A data frame without names numbers its columns.
    let counts_from = |start: usize| {
        let named = names.iter().filter(|name| !is_unnamed(name));
        named.zip(start..).all(|(name, number)| name.parse() == Ok(number))
    };
    if dialect.delimiter.is_none() || dialect.headerless || counts_from(0) || counts_from(1) {
        return Ok(());
    }
    let recurs = |name: &&String| is_own_cell(tables, rows, name);
    let most_recur = || 2 * names.iter().filter(recurs).count() > names.len();
    let name = &names[position];
    if accepts(name) || recurs(&name) && most_recur() {
        return Err(Error::data(format!(
            "{source}: the first row looks like data, not like the names of columns; add {NO_HEADER} {}",
            LABEL.with(position + 1)
        )));
    }
    Ok(())
}

/// Whether the column of this name holds the name itself in any of the first `rows` rows.
fn is_own_cell(tables: &[Box<dyn Table>], mut rows: usize, name: &str) -> bool {
    let value = |cell: Cell| cell.category(Missing::default());
    let wanted = value(name.into());
    for table in tables {
        let Ok((_, column)) = table.named(name) else { return false };
        let len = table.rows().min(rows);
        if (0..len).any(|row| value(column.cell(row)) == wanted) {
            return true;
        }
        rows -= len;
    }
    false
}
