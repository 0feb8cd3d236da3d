//! Numbers that are written with a unit: amounts such as `$1,200.50` and `12.5%`, and durations.

use pairnet_core::cell::{Cell, number, space};
use serde::{Deserialize, Serialize};

use super::Notation;

/// The signs that stand before or after an amount. One that holds another comes before it.
const UNITS: [&str; 22] = [
    "%", "‰", "US$", "R$", "A$", "C$", "$", "€", "£", "¥", "₹", "₩", "₽", "₺", "₪", "USD", "EUR",
    "GBP", "CHF", "JPY", "zł", "kr",
];

/// Those of the units that are one byte in Windows-1252, as Excel saves them.
const WINDOWS_UNITS: [(&[u8], &str); 3] = [(b"\x80", "€"), (b"\xa3", "£"), (b"\xa5", "¥")];

/// What the cells of a column are, where they are not plain numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Quantity {
    /// Amounts with a decimal point.
    PointAmount,
    /// Amounts with a decimal comma.
    CommaAmount,
    /// Durations, which count in seconds.
    Duration,
}

impl Quantity {
    /// The cell as a plain number, if it is such a quantity, and else as it is.
    pub(crate) fn plain(self, cell: Cell) -> Cell {
        let Cell::Text(text) = cell else { return cell };
        let by_marks = |first, second| {
            let amount = Amount::split(text)?;
            amount.number(first).or_else(|| amount.number(second))
        };
        let number = match self {
            _ if cell.number().is_some() => None,
            Self::PointAmount => by_marks(b'.', b','),
            Self::CommaAmount => by_marks(b',', b'.'),
            Self::Duration => seconds(text),
        };
        number.map_or(cell, Cell::Double)
    }
}

/// An amount, taken apart.
pub(crate) struct Amount<'a> {
    /// Empty if it has none.
    pub unit: &'static str,
    /// The digits, with any separators and decimal mark.
    pub digits: &'a [u8],
    is_negative: bool,
}

impl<'a> Amount<'a> {
    /// Takes off the unit and the sign, which may be an accountant's brackets.
    pub fn split(text: &'a [u8]) -> Option<Self> {
        let mut amount = Self { unit: "", digits: text, is_negative: false };
        amount.take_sign();
        let in_utf8 = UNITS.into_iter().map(|unit| (unit.as_bytes(), unit));
        for (sign, unit) in in_utf8.chain(WINDOWS_UNITS) {
            let digits = amount.digits;
            if let Some(rest) = digits.strip_prefix(sign).or(digits.strip_suffix(sign)) {
                amount.unit = unit;
                amount.digits = rest;
                break;
            }
        }
        if !amount.is_negative {
            amount.take_sign();
        }
        amount.digits = trim(amount.digits);
        // Accountants write zero as a dash.
        if amount.is_negative && amount.digits.is_empty() && !amount.unit.is_empty() {
            return Some(Self { digits: b"0", is_negative: false, ..amount });
        }
        amount.digits.last().is_some_and(u8::is_ascii_digit).then_some(amount)
    }

    fn take_sign(&mut self) {
        let text = trim(self.digits);
        let negated = match text {
            [b'-', rest @ ..] | [b'(', rest @ .., b')'] => Some(rest),
            _ => text.strip_prefix("\u{2212}".as_bytes()),
        };
        self.is_negative = negated.is_some();
        self.digits = trim(negated.or(text.strip_prefix(b"+")).unwrap_or(text));
    }

    /// Its number, if it is one with this decimal mark.
    pub fn number(&self, mark: u8) -> Option<f64> {
        let mut plain = Vec::new();
        let size = if Notation::with_mark(mark).respell(self.digits, &mut plain) {
            number::parse(&plain)?
        } else if mark == b'.' || !self.digits.contains(&b'.') {
            number::parse(self.digits)?
        } else {
            return None;
        };
        Some(if self.is_negative { -size } else { size })
    }
}

/// Text without the spaces round it, among them those that French puts before a unit.
fn trim(text: &[u8]) -> &[u8] {
    let text = space::trim(text);
    text.strip_suffix("\u{202f}".as_bytes()).or(text.strip_suffix(b"\xa0")).unwrap_or(text)
}

/// The seconds of a duration as it is written by ISO 8601 (`PT90S`), pandas (`0 days 00:01:30`),
/// Python (`1 day, 0:01:30`) or Spark (`INTERVAL '0 00:01:30' DAY TO SECOND`).
pub(crate) fn seconds(text: &[u8]) -> Option<f64> {
    let text = str::from_utf8(text.trim_ascii()).ok()?;
    if let Some(interval) = text.strip_prefix("INTERVAL '") {
        let (sign, rest) = split_sign(interval.strip_suffix("' DAY TO SECOND")?);
        let (days, clock) = rest.split_once(' ')?;
        return total(sign * (nanoseconds(days)? * DAY + clock_nanoseconds(clock)?));
    }
    let (sign, unsigned) = split_sign(text);
    if let Some(iso) = unsigned.strip_prefix('P') {
        return total(sign * iso_nanoseconds(iso)?);
    }
    // Only the days have a sign: a minute less than nothing is `-1 days +23:59:00`.
    let Some((days, rest)) = text.split_once(" day") else {
        return total(sign * clock_nanoseconds(unsigned)?);
    };
    let clock = rest.trim_start_matches(['s', ',', ' ', '+']);
    total(nanoseconds(days)? * DAY + if clock.is_empty() { 0 } else { clock_nanoseconds(clock)? })
}

/// Whether text can only be a duration, as `0:01:30`, which may be a time of day, is not.
pub(crate) fn is_duration(text: &[u8]) -> bool {
    let is_code = text.starts_with(b"P") && !text.contains(&b'T');
    !is_code && text.iter().any(u8::is_ascii_alphabetic) && seconds(text).is_some()
}

const DAY: i128 = 86_400;
const BILLION: i128 = 1_000_000_000;

fn total(nanoseconds: i128) -> Option<f64> {
    Some((nanoseconds / BILLION) as f64 + (nanoseconds % BILLION) as f64 / 1e9)
}

fn split_sign(text: &str) -> (i128, &str) {
    text.strip_prefix('-').map_or((1, text), |rest| (-1, rest))
}

/// A decimal number, in billionths.
fn nanoseconds(text: &str) -> Option<i128> {
    let (sign, text) = split_sign(text);
    let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let scale = 10i128.pow(9u32.checked_sub(fraction.len().try_into().ok()?)?);
    let whole = i128::from(whole.parse::<u64>().ok()?);
    Some(sign * (whole * BILLION + i128::from(fraction.parse::<u32>().ok()?) * scale))
}

fn clock_nanoseconds(clock: &str) -> Option<i128> {
    let (hours, rest) = clock.split_once(':')?;
    let (minutes, seconds) = rest.split_once(':')?;
    Some((nanoseconds(hours)? * 60 + nanoseconds(minutes)?) * 60 + nanoseconds(seconds)?)
}

/// What follows the `P`. Months and years have no fixed length, and are refused.
fn iso_nanoseconds(text: &str) -> Option<i128> {
    let (days, mut rest) = text.split_once('T').unwrap_or((text, ""));
    let mut sum = if days.is_empty() { 0 } else { nanoseconds(days.strip_suffix('D')?)? * DAY };
    let is_empty = days.is_empty() && rest.is_empty();
    for (letter, seconds) in [('H', 3600), ('M', 60), ('S', 1)] {
        if let Some((count, later)) = rest.split_once(letter) {
            sum += nanoseconds(count)? * seconds;
            rest = later;
        }
    }
    (rest.is_empty() && !is_empty).then_some(sum)
}
