//! Unseen values: how many training met, and a warning when predicting meets far more.
//!
//! That is how a changed spelling shows, since an unseen value is no error and adds nothing.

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
    /// For each field, the values in lists, seen or not.
    #[serde(skip)]
    listed: Vec<u64>,
}

impl Unseen {
    /// Counts some rows of a batch whose addresses are filled in.
    pub(crate) fn count(&mut self, rows: &Rows, range: std::ops::Range<usize>) {
        let is_unseen = |value: u32, address: u32| {
            (value != ABSENT) & ((address == 0) | (address & FRESH != 0))
        };
        self.rows += range.len() as u64;
        self.values.resize(rows.fields, 0);
        self.listed.resize(rows.fields, 0);
        let cells = range.start * rows.fields..range.end * rows.fields;
        let addresses = rows.addresses[cells.clone()].chunks_exact(rows.fields.max(1));
        let each_row = rows.values[cells].chunks_exact(rows.fields.max(1)).zip(addresses);
        Backend::best().vectorize(
            #[inline(always)]
            || {
                for (values, addresses) in each_row {
                    let cells = values.iter().zip(addresses);
                    for (count, (&value, &address)) in self.values.iter_mut().zip(cells) {
                        *count += u64::from(is_unseen(value, address));
                    }
                }
            },
        );
        for extra in rows.extras.iter().filter(|extra| range.contains(&(extra.row as usize))) {
            self.values[extra.field as usize] += u64::from(is_unseen(extra.value, extra.address));
            self.listed[extra.field as usize] += 1;
        }
    }

    /// Counts in other rows.
    pub fn add(&mut self, other: &Self) {
        self.rows = self.rows.saturating_add(other.rows);
        for (counts, more) in [(&mut self.values, &other.values), (&mut self.listed, &other.listed)]
        {
            counts.resize(counts.len().max(more.len()), 0);
            for (count, more) in counts.iter_mut().zip(more) {
                *count = count.saturating_add(*more);
            }
        }
    }

    /// At least the mean number of values that a field has in a row.
    fn values_per_row(&self, field: usize) -> f64 {
        1.0 + self.listed.get(field).map_or(0.0, |&count| count as f64 / self.rows.max(1) as f64)
    }

    /// The mean number of unseen values that a field has in a row.
    fn per_row(&self, field: usize) -> f64 {
        self.values.get(field).map_or(0.0, |&count| count as f64 / self.rows.max(1) as f64)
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
}

impl Novelty {
    /// Counts an admitted batch.
    pub fn count(&mut self, rows: &Rows) {
        let mut start = 0;
        while start < rows.len() {
            if self.rows.is_power_of_two() {
                self.earlier = std::mem::take(&mut self.latest);
            }
            // The rows up to the next power of two.
            let span_end = self.rows.saturating_add(1).checked_next_power_of_two();
            let span = span_end.map_or(1, |end| end - self.rows);
            let end = rows.len().min(start.saturating_add(span as usize));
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
            let now = unseen.per_row(field);
            // An export has dropped a share of the values, of which a row may list several.
            let then = late.per_row(field) + dropped * unseen.values_per_row(field);
            // Twice as many as then, or halfway from then to all, and in any case 5 points more.
            let far_more = (2.0 * then + 0.05).min(0.5 * then + 0.5).max(then + 0.05);
            // Three standard errors, so that a few rows do not set it off.
            let noise = 3.0 * (then.max(0.05) / unseen.rows as f64).sqrt();
            if now > far_more + noise && then < 0.9 {
                warnings.push(format!(
                    "{:.0}% of the values of {} are unseen, against {:.0}% {}; has their spelling changed?",
                    100.0 * now.min(1.0),
                    quoted(&schema.field_name(field)),
                    100.0 * then,
                    if dropped > 0.0 { "expected of this export" } else { "late in training" },
                ));
            }
        }
        warnings
    }
}
