//! Finding the delimiter and the header, and naming the columns of input that has none.
//!
//! The header is recognised by the names that it is expected to have. That sees past title lines,
//! and needs no later row, which a slow pipe may not have yet.

use super::split::Cuts;
use crate::read::bytes::Text;
use crate::read::{Dialect, Expected, Format, MAX_COLUMNS, ReadOptions};
use crate::table::{Header, name_key};
use crate::text::listed;
use crate::{Error, Result};

const DELIMITERS: [u8; 4] = [b',', b'\t', b';', b'|'];

/// How many lines with text in them are searched for the header.
const SEARCHED_LINES: usize = 50;

/// One line, as one delimiter splits it.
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

/// Takes everything up to the first row of data from `text`, and returns the header with its line.
/// Input with no text at all has none.
pub(super) fn read(
    text: &mut Text,
    options: &ReadOptions,
    expected: &Expected,
) -> Result<Option<(Header, Vec<u8>)>> {
    let given = [&options.columns, &expected.names].into_iter().find(|names| !names.is_empty());
    let names: Vec<_> = given.into_iter().flatten().map(|name| name_key(name)).collect();
    let needed =
        if expected.any_name && options.columns.is_empty() { 1 } else { names.len().max(1) };
    let headerless =
        options.no_header || !options.columns.is_empty() || expected.dialect.headerless;
    let mut delimiters: Vec<_> = expected
        .dialect
        .delimiter
        .into_iter()
        .filter(|byte| !DELIMITERS.contains(byte))
        .chain(DELIMITERS)
        .collect();
    if let Some(delimiter) = options.delimiter {
        delimiters = vec![delimiter];
    }
    let is_header = |line: &&Line| {
        let is_wide = line.filled > 1 || !expected.any_name;
        // Numbers name the columns of headerless input, and a row of data may well hold them.
        let by_number = headerless && names.iter().all(|name| name.parse::<usize>().is_ok());
        let may_have_one = !options.no_header
            && !by_number
            && (!headerless || !expected.any_name || !options.columns.is_empty());
        may_have_one && line.matches >= needed && is_wide && (line.widest_yet || needed > 1)
    };
    let lines = loop {
        let split = |&delimiter| lines(text.waiting(), delimiter, &names);
        let by_delimiter: Vec<_> =
            delimiters.iter().map(split).collect::<Option<_>>().ok_or_else(|| {
                Error::Data(format!("{}: a row has more than {MAX_COLUMNS} columns", text.name()))
            })?;
        let searched = by_delimiter.iter().map(Vec::len).max().unwrap_or(0);
        let lines: Vec<_> = by_delimiter.into_iter().flatten().collect();
        let enough = searched >= if headerless { 1 } else { SEARCHED_LINES };
        if enough || lines.iter().any(|line| is_header(&line)) || !text.read_more()? {
            break lines;
        }
    };
    if memchr::memchr(0, text.waiting().split(|&byte| byte == b'\n').next().unwrap_or_default())
        .is_some()
    {
        let hint = "save a spreadsheet as CSV, and unpack any archive but gzip or zstd";
        return Err(Error::Data(format!("{}: this is not a text file; {hint}", text.name())));
    }
    let first_widest = |line: &&Line| (line.span.start, std::cmp::Reverse(line.cells.len()));
    let found = lines.iter().filter(is_header).min_by_key(first_widest);
    let has_header = found.is_some() || !headerless;
    let Some(line) = found.or_else(|| likeliest(&lines, headerless)) else {
        return match text
            .waiting()
            .iter()
            .all(|byte| byte.is_ascii_whitespace() || delimiters.contains(byte))
        {
            true => Ok(None),
            false => Err(Error::Data(format!(
                "{}, line 1: a quote opens here and is never closed",
                text.name()
            ))),
        };
    };
    let names = if has_header {
        line.cells.clone()
    } else {
        headerless_names(text, line, options, expected)?
    };
    let header_line = text.waiting()[line.span.clone()].to_vec();
    if has_header {
        let is_crlf = text.waiting()[line.span.end..].starts_with(b"\r\n");
        text.take(line.span.end + 1 + usize::from(is_crlf));
    }
    let dialect =
        Dialect { format: Format::Csv, delimiter: Some(line.delimiter), headerless: !has_header };
    let repeatable = has_header && line.filled > 1;
    Ok(Some((
        Header::new(text.name(), names, dialect),
        if repeatable { header_line } else { Vec::new() },
    )))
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

fn headerless_names(
    text: &Text,
    line: &Line,
    options: &ReadOptions,
    expected: &Expected,
) -> Result<Vec<String>> {
    let count = line.cells.len();
    let known =
        if options.columns.is_empty() { &expected.trained_columns } else { &options.columns };
    let unlabelled = known.iter().filter(|&name| Some(name) != expected.label.as_ref());
    if known.is_empty() {
        Ok((1..=count).map(|number| number.to_string()).collect())
    } else if known.len() == count {
        Ok(known.clone())
    } else if unlabelled.clone().count() == count {
        Ok(unlabelled.cloned().collect())
    } else {
        Err(Error::Data(format!(
            "{}: the first row has {count} cells, but input without a header must have the {} columns {}, or all but the label",
            text.name(),
            known.len(),
            listed(known)
        )))
    }
}

/// The first whole lines that hold any text, or `None` if one has too many cells.
fn lines(bytes: &[u8], delimiter: u8, names: &[String]) -> Option<Vec<Line>> {
    let mut breaks = memchr::memchr2_iter(b'\n', b'\r', bytes).take(20 * SEARCHED_LINES);
    let mut bytes = bytes[..breaks.by_ref().last().map_or(0, |end| end + 1)].to_vec();
    let cuts = Cuts::new(&bytes, delimiter);
    cuts.unquote(&mut bytes);
    let (mut lines, mut widest) = (Vec::<Line>::new(), 0);
    for cells in cuts.lines() {
        if cells.len() > MAX_COLUMNS {
            return None;
        } else if lines.len() == SEARCHED_LINES {
            break;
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
