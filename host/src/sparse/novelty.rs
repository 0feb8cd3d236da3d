//! Unseen values: how many training met, and a warning when predicting meets far more.
//!
//! That is how a changed spelling shows, since an unseen value is no error and adds nothing.

use std::ops::Range;

use pairnet_core::cell::ABSENT;
use pairnet_core::simd::Backend;
use pairnet_core::sparse::FRESH;
use serde::{Deserialize, Serialize};

use crate::schema::{Rows, Schema};
use crate::text::quoted;

/// A count of rows, and of the values in them that had no weight row, by field.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Unseen {
    /// The rows.
    pub rows: u64,
    /// For each field, the unseen values in those rows.
    pub values: Vec<u64>,
    /// For each field, all its values in those rows, seen or not. Format version 1 lacks these.
    #[serde(default)]
    totals: Vec<u64>,
}

impl Unseen {
    /// Counts some rows of a batch whose addresses are filled in.
    pub(crate) fn count(&mut self, rows: &Rows, range: Range<usize>) {
        let is_unseen = |value: u32, address: u32| {
            (value != ABSENT) & ((address == 0) | (address & FRESH != 0))
        };
        self.make_room(rows.fields);
        self.rows += range.len() as u64;
        let cells = range.start * rows.fields..range.end * rows.fields;
        let addresses = rows.addresses[cells.clone()].chunks_exact(rows.fields.max(1));
        let each_row = rows.values[cells].chunks_exact(rows.fields.max(1)).zip(addresses);
        Backend::best().vectorize(
            #[inline(always)]
            || {
                for (values, addresses) in each_row {
                    let cells = values.iter().zip(addresses);
                    let counts = self.values.iter_mut().zip(&mut self.totals);
                    for ((unseen, total), (&value, &address)) in counts.zip(cells) {
                        *unseen += u64::from(is_unseen(value, address));
                        *total += u64::from(value != ABSENT);
                    }
                }
            },
        );
        let first = rows.extras.partition_point(|extra| (extra.row as usize) < range.start);
        let extras = rows.extras[first..].iter();
        for extra in extras.take_while(|extra| (extra.row as usize) < range.end) {
            self.values[extra.field as usize] += u64::from(is_unseen(extra.value, extra.address));
            self.totals[extra.field as usize] += 1;
        }
    }

    /// Makes both lists of counts long enough for so many fields.
    fn make_room(&mut self, fields: usize) {
        self.values.resize(self.values.len().max(fields), 0);
        for field in self.totals.len()..self.values.len() {
            self.totals.push(self.total(field));
        }
    }

    /// Counts in other rows.
    pub fn add(&mut self, other: &Self) {
        self.make_room(other.values.len());
        self.rows = self.rows.saturating_add(other.rows);
        for (field, &unseen) in other.values.iter().enumerate() {
            self.values[field] = self.values[field].saturating_add(unseen);
            self.totals[field] = self.totals[field].saturating_add(other.total(field));
        }
    }

    /// All values of a field. Where they were not counted, each row is taken to have had one.
    fn total(&self, field: usize) -> u64 {
        self.totals.get(field).copied().unwrap_or(self.rows)
    }

    /// The share of a field's values that are unseen.
    pub fn share(&self, field: usize) -> f64 {
        let unseen = self.values.get(field).copied().unwrap_or(0);
        unseen as f64 / self.total(field).max(unseen).max(1) as f64
    }
}

/// The unseen values of training, in two spans of rows that each end at a power of two. Together
/// they cover the last half to three quarters of the rows, wherever batches and runs ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Novelty {
    rows: u64,
    earlier: Unseen,
    latest: Unseen,
    /// For each field, the percentage of the values in the data whose rows an export dropped.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    dropped: Vec<u8>,
    /// The fields that are like a log's date. Later rows are bound to have new values there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dated: Vec<usize>,
}

impl Novelty {
    /// Counts an admitted batch, but for its rows of no weight, which are not learned.
    pub fn count(&mut self, rows: &Rows) {
        if rows.weights.is_empty() {
            return self.count_range(rows, 0..rows.len());
        }
        let mut start = 0;
        for learned in rows.weights.split(|&weight| weight == 0.0) {
            self.count_range(rows, start..start + learned.len());
            start += learned.len() + 1;
        }
    }

    fn count_range(&mut self, rows: &Rows, range: Range<usize>) {
        let mut start = range.start;
        while start < range.end {
            if self.rows.is_power_of_two() {
                self.earlier = std::mem::take(&mut self.latest);
            }
            // The rows up to the next power of two.
            let span_end = self.rows.saturating_add(1).checked_next_power_of_two();
            let span = span_end.map_or(1, |end| end - self.rows);
            let end = range.end.min(start.saturating_add(span as usize));
            self.latest.count(rows, start..end);
            self.rows = self.rows.saturating_add((end - start) as u64);
            start = end;
        }
    }

    /// The same, for an export that has dropped these shares of each field's values.
    pub fn with_dropped(&self, shares: Vec<f64>) -> Self {
        let mut dropped = self.dropped.clone();
        dropped.resize(shares.len(), 0);
        for (percent, share) in dropped.iter_mut().zip(shares) {
            *percent += (f64::from(100u8.saturating_sub(*percent)) * share.min(1.0)).ceil() as u8;
        }
        if dropped.iter().all(|&percent| percent == 0) {
            dropped.clear();
        }
        Self { dropped, ..self.clone() }
    }

    /// A warning for each field that has far more unseen values in `unseen` than late in training.
    pub fn warnings(&self, schema: &Schema, unseen: &Unseen) -> Vec<String> {
        const FEWEST_ROWS: u64 = 5;
        if unseen.rows < FEWEST_ROWS {
            return Vec::new();
        }
        let mut late = self.earlier.clone();
        late.add(&self.latest);
        let mut warnings = Vec::new();
        for field in 0..schema.fields() {
            let dropped = self.dropped.get(field).map_or(0.0, |&part| f64::from(part) / 100.0);
            let now = unseen.share(field);
            let then = late.share(field) + dropped;
            // Twice as many as then, or halfway from then to all, and in any case 5 points more.
            let far_more = (2.0 * then + 0.05).min(0.5 * then + 0.5).max(then + 0.05);
            // Three standard errors, so that a few rows do not set it off.
            let noise = 3.0 * (then.max(0.05) / unseen.rows.min(unseen.total(field)) as f64).sqrt();
            if now > far_more + noise && then < 0.9 && !self.dated.contains(&field) {
                warnings.push(format!(
                    "{:.0}% of the values of {} are unseen, against {:.0}% {}; has their spelling changed?",
                    100.0 * now,
                    quoted(&schema.field_name(field)),
                    100.0 * then,
                    if dropped > 0.0 { "expected of this export" } else { "late in training" },
                ));
            }
        }
        warnings
    }
}
