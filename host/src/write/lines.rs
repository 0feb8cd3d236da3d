//! Results as text, with a line for each row.

use pairnet_core::cell::Cell;

use super::Layout;
use super::results::{ResultRow, Results};
use crate::flag::WITH_COLUMNS;
use crate::table::{Column, Entry, decode_name};
use crate::text::{push_delimited_cell, push_float, spelling};
use crate::{Error, Result};

/// Some lines of output.
#[derive(Default)]
pub(crate) struct Lines {
    /// The line that comes first in the file. Only delimited text with copied columns has one.
    pub(super) header: Vec<u8>,
    pub(super) guarded_names: u64,
    pub(super) body: Vec<u8>,
    /// Where each row's line ends in the body.
    ends: Vec<usize>,
    /// The row of each cell that got an apostrophe, in order.
    guarded: Vec<usize>,
}

impl Lines {
    pub(super) fn new(results: &Results, layout: Layout) -> Result<Self> {
        let column = |&position| results.table.column(position);
        let columns: Vec<_> = results.copied.iter().map(column).collect::<Result<_>>()?;
        let mut lines = Self::default();
        lines.body.reserve(12 * results.rows.len());
        lines.ends.reserve(results.rows.len());
        match layout {
            Layout::Delimited(delimiter) => lines.push_delimited(results, &columns, delimiter),
            Layout::Json => lines.push_json(results, &columns)?,
        }
        Ok(lines)
    }

    fn push_delimited(&mut self, results: &Results, columns: &[Column], delimiter: u8) {
        if !columns.is_empty() {
            for name in results.names() {
                let is_guarded = push_delimited_cell(&mut self.header, name.as_bytes(), delimiter);
                self.guarded_names += u64::from(is_guarded);
                self.header.push(delimiter);
            }
            self.header.pop();
            self.header.push(b'\n');
        }
        let mut text = Vec::new();
        for row in results.rows {
            if let Some(ResultRow { place, numbers, class }) = *row {
                for column in columns {
                    text.clear();
                    column.push_text(place, &mut text);
                    self.push_cell(&text, delimiter);
                }
                for &number in numbers {
                    push_float(&mut self.body, number);
                    self.body.push(delimiter);
                }
                if results.class.is_some() {
                    self.push_cell(class.as_bytes(), delimiter);
                }
                self.body.pop();
            }
            self.end_line();
        }
    }

    fn push_cell(&mut self, text: &[u8], delimiter: u8) {
        if push_delimited_cell(&mut self.body, text, delimiter) {
            self.guarded.push(self.ends.len());
        }
        self.body.push(delimiter);
    }

    fn push_json(&mut self, results: &Results, columns: &[Column]) -> Result<()> {
        results.check_names()?;
        let keys: Vec<_> =
            results.names().map(|name| serde_json::json!(name).to_string()).collect();
        let typings: Vec<_> = results.copied.iter().map(|&at| Typing::of(results, at)).collect();
        for row in results.rows {
            let out = &mut self.body;
            for (at, key) in keys.iter().enumerate() {
                out.push(if at == 0 { b'{' } else { b',' });
                out.extend_from_slice(key.as_bytes());
                out.push(b':');
                let Some(row) = row else {
                    out.extend_from_slice(b"null");
                    continue;
                };
                if let Some(column) = columns.get(at) {
                    let Typing { is_truth, nulls } = &typings[at];
                    let is_null = nulls.get(row.place) == Some(&true);
                    let entry = if is_null { Cell::Missing.into() } else { column.get(row.place) };
                    push_json_entry(out, entry, *is_truth);
                } else if let Some(&number) = row.numbers.get(at - columns.len()) {
                    push_json_cell(out, Cell::Float(number), false);
                } else {
                    push_json_string(out, row.class);
                }
            }
            out.push(b'}');
            self.end_line();
        }
        Ok(())
    }

    fn end_line(&mut self) {
        self.body.push(b'\n');
        self.ends.push(self.body.len());
    }

    pub(super) fn guarded_cells(&self) -> u64 {
        self.guarded.len() as u64
    }

    /// The `rows` of some `parts`, each given by its part and its place there.
    pub(super) fn gather(parts: &[&Self], rows: &[(usize, usize)]) -> Result<Self> {
        let mut gathered = Self::default();
        if let Some(first) = parts.get(rows.first().map_or(0, |&(part, _)| part)) {
            gathered.header.clone_from(&first.header);
            gathered.guarded_names = first.guarded_names;
        }
        for &(part, row) in rows {
            let Self { header, body, ends, guarded, .. } = parts[part];
            if !header.eq_ignore_ascii_case(&gathered.header) {
                return Err(Error::data(format!(
                    "the inputs differ in their columns; name those to keep with {WITH_COLUMNS}"
                )));
            }
            let start = if row == 0 { 0 } else { ends[row - 1] };
            gathered.body.extend_from_slice(&body[start..ends[row]]);
            let later = &guarded[guarded.partition_point(|&other| other < row)..];
            for _ in later.iter().take_while(|&&other| other == row) {
                gathered.guarded.push(gathered.ends.len());
            }
            gathered.ends.push(gathered.body.len());
        }
        Ok(gathered)
    }
}

/// What the type of a column says that its cells do not.
#[derive(Default)]
struct Typing {
    is_truth: bool,
    /// Whether each row is null, if any is. As cells, a null string and an empty one are alike.
    nulls: Vec<bool>,
}

impl Typing {
    fn of(results: &Results, position: usize) -> Self {
        #[cfg(feature = "arrow")]
        if let Some((field, array)) = results.table.array(position) {
            return Self {
                is_truth: *field.data_type() == arrow_schema::DataType::Boolean,
                nulls: array.nulls().into_iter().flatten().map(|is_valid| !is_valid).collect(),
            };
        }
        let _ = (results, position);
        Self::default()
    }
}

fn push_json_entry(out: &mut Vec<u8>, entry: Entry, is_truth: bool) {
    match entry {
        Entry::Cell(cell) => push_json_cell(out, cell, is_truth),
        Entry::List([(Cell::Missing, _)]) => out.extend_from_slice(b"null"),
        Entry::List(items) => {
            out.push(b'[');
            for (at, &(cell, _)) in items.iter().enumerate() {
                if at > 0 {
                    out.push(b',');
                }
                push_json_cell(out, cell, false);
            }
            out.push(b']');
        }
    }
}

fn push_json_cell(out: &mut Vec<u8>, cell: Cell, is_truth: bool) {
    match cell {
        Cell::Text(text) if is_truth => out.extend_from_slice(text),
        Cell::Text(text) => push_json_string(out, &decode_name(text.trim_ascii())),
        Cell::Time(_) => push_json_string(out, &spelling(cell)),
        Cell::Integer(_) | Cell::Unsigned(_) => out.extend_from_slice(spelling(cell).as_bytes()),
        Cell::Float(number) if number.is_finite() => push_float(out, number),
        Cell::Double(number) if number.is_finite() => {
            out.extend_from_slice(zmij::Buffer::new().format(number).as_bytes());
        }
        _ => out.extend_from_slice(b"null"),
    }
}

fn push_json_string(out: &mut Vec<u8>, text: &str) {
    serde_json::to_writer(out, text).expect("memory takes any string");
}
