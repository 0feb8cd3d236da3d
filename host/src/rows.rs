//! Rows of hashed values, in buffers of their own.

use pairnet_core::sparse::{Batch, Extra};

use crate::table::Skipped;

/// A batch that owns its buffers. [`Schema::push_row`](crate::Schema::push_row) fills one by hand.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rows {
    pub(crate) fields: usize,
    pub(crate) values: Vec<u32>,
    pub(crate) addresses: Vec<u32>,
    pub(crate) extras: Vec<Extra>,
    /// Whether each row is a positive, or nothing if the rows are unlabelled.
    pub labels: Vec<f32>,
    /// Each row's importance, or nothing if all count alike.
    pub weights: Vec<f32>,
    /// The bad rows that were left out.
    pub(crate) skipped: Skipped,
    /// The positions that those had in the table.
    pub(crate) gaps: Vec<usize>,
}

impl Rows {
    /// The number of rows.
    #[inline]
    pub fn len(&self) -> usize {
        self.values.len() / self.fields.max(1)
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// The number of values in all lists, and of those with a weight.
    pub fn listed_values(&self) -> usize {
        self.extras.len()
    }

    /// Removes all rows, and keeps the buffers.
    #[inline]
    pub fn clear(&mut self) {
        self.values.clear();
        self.extras.clear();
        self.labels.clear();
        self.weights.clear();
    }

    /// The view that `pairnet-core` works on.
    pub fn batch(&mut self) -> Batch<'_> {
        self.addresses.resize(self.values.len(), 0);
        let Self { values, addresses, extras, labels, weights, .. } = self;
        Batch { values, addresses, extras, labels, weights }
    }

    /// A row's importance.
    #[inline]
    pub(crate) fn weight(&self, row: usize) -> f32 {
        self.weights.get(row).copied().unwrap_or(1.0)
    }

    /// A located row's address for each field.
    #[inline]
    pub(crate) fn addresses_of(&self, row: usize) -> &[u32] {
        &self.addresses[row * self.fields..][..self.fields]
    }

    /// A row's values beyond the one that each field has room for.
    #[inline]
    pub(crate) fn extras_of(&self, row: usize) -> &[Extra] {
        let start = self.extras.partition_point(|extra| (extra.row as usize) < row);
        let rest = &self.extras[start..];
        &rest[..rest.iter().take_while(|extra| extra.row as usize == row).count()]
    }

    /// Appends some rows of another batch.
    pub(crate) fn extend(&mut self, from: &Self, rows: impl IntoIterator<Item = usize>) {
        self.fields = from.fields;
        for (row, position) in rows.into_iter().zip(self.len()..) {
            self.values.extend_from_slice(&from.values[row * from.fields..][..from.fields]);
            self.extras.extend(
                from.extras_of(row).iter().map(|&extra| Extra { row: position as u32, ..extra }),
            );
            self.labels.extend(from.labels.get(row));
            if !from.weights.is_empty() || !self.weights.is_empty() {
                self.weights.resize(position, 1.0);
                self.weights.push(from.weight(row));
            }
        }
    }

    /// A batch of some of the rows.
    pub(crate) fn select(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        let rows = rows.into_iter();
        let values = Vec::with_capacity(rows.size_hint().1.unwrap_or(0) * self.fields);
        let mut selected = Self { values, ..Self::default() };
        selected.extend(self, rows);
        selected
    }

    /// Gives each row of the table that these came from its one of `results`, or `None` if it was bad.
    pub(crate) fn with_gaps<T>(
        &self,
        results: impl IntoIterator<Item = T>,
    ) -> impl Iterator<Item = Option<T>> {
        let (mut results, mut gaps) = (results.into_iter(), self.gaps.iter().peekable());
        (0..self.len() + self.gaps.len())
            .map(move |row| gaps.next_if_eq(&&row).map_or_else(|| results.next(), |_| None))
    }
}
