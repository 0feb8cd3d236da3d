//! Recognising a column of timestamps, whose hour and weekday recur where its values do not.

use std::collections::HashSet;

use pairnet_core::cell::time::Timestamp;
use pairnet_core::cell::{ABSENT, Cell, MISSING, Missing};
use pairnet_core::schema::Rule;

use super::profile::FEW_NUMBERS;
use super::sample::{Sample, single_cell};
use crate::Result;

/// Timestamps are categories as well if each is in so many rows on average, as whole hours may be.
const RECURRING: usize = 8;

/// The rules for a column that has no numbers. It gives hours and weekdays if its cells are many
/// distinct timestamps and nothing else. Dates stay categories.
pub(super) fn rules(sample: &Sample, position: usize, missing: Missing) -> Result<Vec<Rule>> {
    sample.entries(position, |entries| {
        let mut distinct = HashSet::new();
        let mut rows = 0;
        let mut has_clock = false;
        for cell in entries.map(single_cell) {
            let value = cell.category(missing).unwrap_or(ABSENT);
            if matches!(value, MISSING | ABSENT) {
                continue;
            }
            let time = match cell {
                Cell::Time(time) => Some(time),
                Cell::Text(text) => Timestamp::parse(text.trim_ascii()),
                _ => None,
            };
            let Some(time) = time else { return vec![Rule::Category] };
            has_clock |= time.hour() > 0;
            distinct.insert(value);
            rows += 1;
        }
        if !has_clock || distinct.len() <= FEW_NUMBERS {
            vec![Rule::Category]
        } else if rows >= RECURRING * distinct.len() {
            vec![Rule::Category, Rule::Hour, Rule::Weekday]
        } else {
            vec![Rule::Hour, Rule::Weekday]
        }
    })
}
