//! One row's entries to values, including what only a host does: lists, weights and time formats.

use jiff::fmt::strtime;
use pairnet_core::cell::time::Timestamp;
use pairnet_core::cell::{self, ABSENT, Cell, MISSING};
use pairnet_core::schema::{Reading, Rule};
use pairnet_core::sparse::Extra;

use super::{CellFault, Rows, Schema};
use crate::Result;
use crate::flag::TIME;
use crate::read::push_features;
use crate::table::{Column, Entry};
use crate::text::{quoted, spelling};

/// The most values that one field of one row can have.
pub const MAX_LIST: usize = 100_000;

/// The largest weight of a value, beyond which products of weights would leave the floats' range.
const MAX_VALUE_WEIGHT: f32 = 1e9;

impl Schema {
    /// Appends the values of one row. A bad row adds nothing.
    #[inline]
    pub(super) fn push_fields<'e>(
        &self,
        entries: &[impl Into<Entry<'e>> + Copy],
        rows: &mut Rows,
    ) -> Result<(), CellFault> {
        rows.fields = self.fields();
        let row = rows.len();
        let first_value = rows.values.len();
        let first_extra = rows.extras.len();
        rows.values.resize(first_value + rows.fields, ABSENT);
        for (value, field) in rows.values[first_value..].iter_mut().zip(0..self.categories.len()) {
            match self.read_field(row, field, |column| entries[column].into(), &mut rows.extras) {
                Ok(read) => *value = read,
                Err(fault) => {
                    rows.values.truncate(first_value);
                    rows.extras.truncate(first_extra);
                    return Err(fault);
                }
            }
        }
        Ok(())
    }

    /// Like [`Schema::push_fields`], reading each cell as the features of a namespace.
    pub(super) fn push_as_features<'e>(
        &self,
        entries: &[impl Into<Entry<'e>> + Copy],
        rows: &mut Rows,
    ) -> Result<(), CellFault> {
        let lists = as_features(entries.iter().map(|&entry| entry.into()));
        let entries: Vec<_> = (0..entries.len()).map(|column| lists.get(column)).collect();
        self.push_fields(&entries, rows)
    }

    /// Whether a column's cells go to the core as they are, and give one value each.
    #[inline(always)]
    pub(crate) fn is_plain(&self, column: usize) -> bool {
        let super::Syntax { separator, weight_separator, time_format, quantity } =
            self.syntax(column);
        separator.is_none()
            && weight_separator.is_none()
            && time_format.is_none()
            && quantity.is_none()
    }

    /// The column of a field that is just its category, and so hashes text as it is.
    #[inline(always)]
    pub(crate) fn category_column(&self, field: usize) -> Option<usize> {
        self.categories[field]
    }

    /// A field's one value of weight 1; or else `ABSENT`, with its values appended to `extras`.
    #[inline(always)]
    pub(crate) fn read_field<'e>(
        &self,
        row: usize,
        field: usize,
        entry_of: impl Fn(usize) -> Entry<'e>,
        extras: &mut Vec<Extra>,
    ) -> Result<u32, CellFault> {
        match self.category_column(field) {
            Some(column) if let Entry::Cell(Cell::Text(text)) = entry_of(column) => {
                Ok(self.core().category(text))
            }
            _ => self.read_any_field(row, field, &entry_of, extras),
        }
    }

    fn read_any_field<'e>(
        &self,
        row: usize,
        field: usize,
        entry_of: &dyn Fn(usize) -> Entry<'e>,
        extras: &mut Vec<Extra>,
    ) -> Result<u32, CellFault> {
        if let Some(reading) = self.only_reading(field)
            && let Entry::Cell(cell) = entry_of(reading.column())
            && self.is_plain(reading.column())
        {
            return self
                .core()
                .read(reading, cell)
                .map_err(|error| (reading.column(), cell_error(cell, reading, error)));
        }
        let start = extras.len();
        let blank = Extra { row: row as u32, field: field as u32, ..Extra::default() };
        self.push_values(blank, entry_of, extras).inspect_err(|_| extras.truncate(start))?;
        match extras[start..] {
            [Extra { value, weight: 1.0, .. }] => {
                extras.pop();
                Ok(value)
            }
            _ => Ok(ABSENT),
        }
    }

    /// Appends a field's values in a fixed order, each once. A cross of lists has all their pairings.
    fn push_values<'e>(
        &self,
        blank: Extra,
        entry_of: &dyn Fn(usize) -> Entry<'e>,
        extras: &mut Vec<Extra>,
    ) -> Result<(), CellFault> {
        let start = extras.len();
        for (part, reading) in self.readings_of(blank.field as usize).enumerate() {
            let column = reading.column();
            let earlier = start..extras.len();
            let pushed = self.for_each_value(
                reading,
                entry_of(column),
                #[inline(always)]
                |_, value, weight| {
                    if part == 0 {
                        extras.push(Extra { value, weight, ..blank });
                    }
                    for at in earlier.clone() {
                        let Extra { value: first, weight: factor, .. } = extras[at];
                        extras.push(Extra {
                            value: cell::cross(first, value),
                            weight: factor * weight,
                            ..blank
                        });
                    }
                    if extras.len() - earlier.end > MAX_LIST {
                        return Err(format!(
                            "a field can have at most {MAX_LIST} values in one row"
                        ));
                    }
                    Ok(())
                },
            );
            pushed.map_err(|cause| (column, cause))?;
            extras.drain(earlier);
        }
        extras[start..].sort_unstable_by_key(|extra| extra.value);
        // A value that is there several times is kept once, with the sum of its weights.
        let mut end = start;
        for at in start..extras.len() {
            if end > start && extras[end - 1].value == extras[at].value {
                extras[end - 1].weight += extras[at].weight;
            } else {
                extras[end] = extras[at];
                end += 1;
            }
        }
        extras.truncate(end);
        Ok(())
    }

    /// Visits each cell of an entry with its value and weight, leaving out those that add nothing.
    #[inline(always)]
    pub(crate) fn for_each_value(
        &self,
        reading: Reading,
        entry: Entry,
        mut visit: impl FnMut(Cell, u32, f32) -> Result<(), String>,
    ) -> Result<(), String> {
        let syntax = self.syntax(reading.column());
        let missing = self.missing();
        let is_whole = syntax.separator.is_none() && syntax.weight_separator.is_none();
        let is_category = reading.is_plain_category()
            && syntax.time_format.is_none()
            && syntax.quantity.is_none();
        let items = match entry {
            Entry::Cell(cell) => &[(cell, 1.0)][..],
            Entry::List(items) => items,
        };
        for &(whole, scale) in items {
            let is_split = !is_whole && whole.category(missing) != Ok(MISSING);
            let mut rest = Some(whole);
            while let Some(mut cell) = rest.take() {
                let mut weight = scale;
                if is_split && let Cell::Text(text) = cell {
                    let (item, later) = split(text, &syntax.separator, find);
                    let (item, own) = split(item, &syntax.weight_separator, memchr::memmem::rfind);
                    weight *= own.map_or(1.0, |own| Cell::Text(own).number().unwrap_or(f32::NAN));
                    cell = Cell::Text(item);
                    rest = later.map(Cell::Text);
                    if item.trim_ascii().is_empty() {
                        continue;
                    }
                }
                if weight.is_nan() || weight.abs() > MAX_VALUE_WEIGHT {
                    let shown = quoted(&spelling(cell));
                    return Err(format!(
                        "the weight of {shown} is not a number of at most 1e9, with a point as its decimal mark"
                    ));
                }
                let value = match cell {
                    Cell::Text(text) if is_category => self.core().category(text),
                    _ => self.read_cell(reading, cell)?,
                };
                if value != ABSENT && weight != 0.0 {
                    visit(cell, value, weight)?;
                }
            }
        }
        Ok(())
    }

    /// The value of one cell, read by its column's time format or unit where that fits.
    fn read_cell(&self, reading: Reading, cell: Cell) -> Result<u32, String> {
        let cell =
            self.syntax(reading.column()).quantity.map_or(cell, |quantity| quantity.plain(cell));
        let (Some(format), Cell::Text(text)) = (&self.syntax(reading.column()).time_format, cell)
        else {
            return self
                .core()
                .read(reading, cell)
                .map_err(|error| cell_error(cell, reading, error));
        };
        let is_iso = Timestamp::parse(text.trim_ascii()).is_some();
        let shown = || quoted(&spelling(cell));
        let cell = match strtime::parse(format, text.trim_ascii())
            .map(|parsed| to_timestamp(&parsed))
        {
            Ok(Some(time)) => time.into(),
            _ if is_iso || cell.category(self.core().missing()) == Ok(MISSING) => cell,
            Ok(None) => {
                return Err(format!(
                    "{} names no valid year, month and day, which a time needs",
                    shown()
                ));
            }
            Err(_) => {
                return Err(format!("{} is not a time in the format {}", shown(), quoted(format)));
            }
        };
        self.core().read(reading, cell).map_err(|error| error.to_string())
    }
}

/// Each entry as a line of Vowpal Wabbit would give it: text is split into weighted features, and a
/// null is a namespace that is left out.
pub(super) fn as_features<'e>(entries: impl Iterator<Item = Entry<'e>>) -> Column<'e> {
    let mut bounds = vec![0];
    let mut items = Vec::new();
    for entry in entries {
        match entry {
            Entry::Cell(Cell::Text(text)) => push_features(text, &mut items),
            Entry::Cell(Cell::Missing) | Entry::List([(Cell::Missing, _)]) => {}
            Entry::Cell(cell) if cell.spell(<[u8]>::is_empty) == Ok(true) => {}
            Entry::Cell(cell) => items.push((cell, 1.0)),
            Entry::List(list) => items.extend_from_slice(list),
        }
        bounds.push(items.len() as u32);
    }
    Column::Lists { bounds, items }
}

/// The core's refusal of a cell, with the cell and what to do.
#[cold]
pub(super) fn cell_error(cell: Cell, reading: Reading, error: pairnet_core::Error) -> String {
    let shown = quoted(&spelling(cell));
    match reading.rule() {
        Rule::Hour | Rule::Weekday => {
            format!(
                "{shown} is {error}; give its format, as in {}",
                TIME.with("COL=%d/%m/%Y %H:%M")
            )
        }
        Rule::Category | Rule::Binned => format!("{shown}: {error}"),
    }
}

/// The text before and after a separator, where there is one and `find` finds it.
#[inline(always)]
fn split<'t>(
    text: &'t [u8],
    separator: &Option<String>,
    find: fn(&[u8], &[u8]) -> Option<usize>,
) -> (&'t [u8], Option<&'t [u8]>) {
    if let Some(separator) = separator
        && let Some(at) = find(text, separator.as_bytes())
    {
        (&text[..at], Some(&text[at + separator.len()..]))
    } else {
        (text, None)
    }
}

/// Where a separator first stands. Cells are so short that this beats setting up `memmem`.
fn find(text: &[u8], separator: &[u8]) -> Option<usize> {
    match *separator {
        [only] => text.iter().position(|&byte| byte == only),
        _ => (0..text.len()).find(|&at| text[at..].starts_with(separator)),
    }
}

/// A parsed time, taken as UTC unless it has an offset.
fn to_timestamp(parsed: &strtime::BrokenDownTime) -> Option<Timestamp> {
    let utc = |civil: jiff::civil::DateTime| jiff::tz::Offset::UTC.to_timestamp(civil);
    let moment = parsed.to_timestamp().or_else(|_| parsed.to_datetime().and_then(utc)).ok()?;
    let nanoseconds = moment.as_nanosecond();
    Timestamp::new(
        nanoseconds.div_euclid(1_000_000_000) as i64,
        nanoseconds.rem_euclid(1_000_000_000) as u32,
    )
}
