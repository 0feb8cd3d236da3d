//! What a sample shows about how a column is spelled: whether its numbers have a unit, and whether
//! spellings that are usually one value are two.

use std::collections::{BTreeSet, HashMap, HashSet};

use pairnet_core::cell::{self, Cell, DEFAULT_MISSING, MISSING, Marker, Missing, number};

use super::profile::FEW_NUMBERS;
use super::sample::{Sample, single_cell};
use crate::Result;
use crate::read::quantity::{self, Amount, Quantity};

/// What the cells of a column are, if nearly all are numbers and some have a unit. A few distinct
/// amounts are as good as categories, unless the column `is_numeric`.
pub(super) fn quantity(
    sample: &Sample,
    position: usize,
    is_numeric: bool,
    missing: Missing,
) -> Result<Option<Quantity>> {
    let most_others = if is_numeric { sample.len() } else { sample.len() / 20 };
    let mut amounts = Amounts::default();
    let mut durations = 0;
    let mut others = 0;
    sample.entries(position, |entries| {
        for (row, cell) in entries.map(single_cell).enumerate() {
            // A unit that none of the first cells has is not worth the search.
            let is_hopeless =
                row > 1000 && durations + amounts.with_unit == 0 && amounts.count > 500;
            let Cell::Text(text) = cell else { continue };
            if others > most_others || is_hopeless {
                break;
            } else if cell.category(missing) == Ok(MISSING) {
                continue;
            } else if quantity::is_duration(text) {
                durations += 1;
            } else if !amounts.add(text) && quantity::seconds(text).is_none() {
                others += 1;
            }
        }
    })?;
    if durations > 0 && others <= most_others.min(durations) {
        return Ok(Some(Quantity::Duration));
    }
    // `5%` and `$5` in one column are different things.
    let are_amounts = amounts.units.len() == 1
        && others <= most_others
        && (is_numeric || amounts.distinct.len() > FEW_NUMBERS);
    if !are_amounts {
        return Ok(None);
    }
    let dialect = sample.header.dialect;
    let has_decimal_comma = match dialect.decimal {
        Some(mark) => mark == b',',
        None if dialect.pointed_thousands => true,
        None => amounts.have_decimal_comma(dialect.delimiter == Some(b';')),
    };
    Ok(Some(if has_decimal_comma { Quantity::CommaAmount } else { Quantity::PointAmount }))
}

/// What is known of a column's amounts.
#[derive(Default)]
struct Amounts {
    count: usize,
    with_unit: usize,
    units: BTreeSet<&'static str>,
    distinct: HashSet<u32>,
    /// How many can be read only with a decimal point, and only with a decimal comma.
    need_point: usize,
    need_comma: usize,
    has_comma: bool,
    has_bare_digits: bool,
}

impl Amounts {
    /// Counts in a cell, if it is an amount or a plain number.
    fn add(&mut self, text: &[u8]) -> bool {
        let Some(amount) = Amount::split(text) else { return false };
        let fits_point = amount.number(b'.').is_some();
        let fits_comma = amount.number(b',').is_some();
        if !fits_point && !fits_comma {
            return false;
        }
        self.count += 1;
        if self.distinct.len() <= FEW_NUMBERS {
            self.distinct.insert(cell::hash(text));
        }
        if !amount.unit.is_empty() {
            self.with_unit += 1;
            self.units.insert(amount.unit);
            self.need_point += usize::from(!fits_comma);
            self.need_comma += usize::from(!fits_point);
            self.has_comma |= amount.digits.contains(&b',');
            self.has_bare_digits |= amount.digits.iter().all(u8::is_ascii_digit);
        }
        true
    }

    fn have_decimal_comma(&self, in_semicolon_file: bool) -> bool {
        if self.need_point != self.need_comma {
            return self.need_comma > self.need_point;
        }
        // All are like `1,200` or `950`, and money that comes whole has no thousandths.
        if self.has_bare_digits && !self.units.contains("%") {
            return !self.has_comma;
        }
        in_semicolon_file
    }
}

/// The spellings in a column of categories that must not be merged with others.
#[derive(Default)]
pub(super) struct Differences {
    /// Whether it has both `1.1` and `1.10`, or the like.
    pub zeros: bool,
    /// The marker that stands among words beside another way of writing "missing", as the `NA` of
    /// Namibia does beside empty cells. Where there are more ways than two, all mean the same.
    pub marker: Option<Marker>,
}

impl Differences {
    pub fn new(sample: &Sample, position: usize) -> Result<Self> {
        let mut missing = BTreeSet::new();
        let mut has_words = false;
        let mut padded = HashMap::new();
        let mut zeros = false;
        sample.entries(position, |entries| {
            for cell in entries.map(single_cell) {
                let text = match cell {
                    Cell::Text(text) => text.trim_ascii(),
                    Cell::Missing => b"",
                    _ => continue,
                };
                if let Some(marker) = usual_marker(text) {
                    missing.insert(marker);
                } else if !has_words && number::parse(text).is_none() {
                    has_words = true;
                } else if let Some(text) = cell::padded_fraction(cell) {
                    let value = cell.category(Missing::default()).unwrap_or_default();
                    zeros |= *padded.entry(value).or_insert(text.len()) != text.len();
                }
            }
        })?;
        if !padded.is_empty() && !zeros {
            let has_padded_twin = |cell: Cell| {
                cell::padded_fraction(cell).is_none()
                    && cell
                        .category(Missing::default())
                        .is_ok_and(|value| padded.contains_key(&value))
            };
            zeros = sample
                .entries(position, |entries| entries.map(single_cell).any(has_padded_twin))?;
        }
        let marker = match Vec::from_iter(missing)[..] {
            ["", only @ ("NA" | "None")] if has_words => Some(Marker::new(only)),
            ["NA", _] | [_, "NA"] if has_words => Some(Marker::new("NA")),
            _ => None,
        };
        Ok(Self { zeros, marker })
    }
}

/// The usual spelling of "missing" that some text is, if any. None ends in a digit or starts like
/// most words.
#[inline]
fn usual_marker(text: &[u8]) -> Option<&'static str> {
    match text {
        [] => Some(""),
        [b'N' | b'n' | b'#' | b'<' | b'\\' | b'-' | b'1', .., b':'..=0xff] if text.len() <= 8 => {
            DEFAULT_MISSING.into_iter().find(|marker| marker.as_bytes() == text)
        }
        _ => None,
    }
}
