//! Encoded rows, in buffers of their own.

use pairnet_core::dense::{self, Input, Span};
use pairnet_core::sparse::{self, Extra};

use crate::Result;
use crate::heap::reserve;
use crate::table::Skipped;

/// Rows that are ready for a model: hashed values for a sparse one, or lists of the numbers that are
/// not zero for a dense one. [`Schema::push_row`](crate::Schema::push_row) fills them one by one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rows {
    pub(crate) fields: usize,
    /// `[row][field]`, and the address of each value's weight row once it has been looked up.
    pub(crate) values: Vec<u32>,
    pub(crate) addresses: Vec<u32>,
    /// The values of fields that have several, or one with a weight.
    pub(crate) extras: Vec<Extra>,
    /// The numbers of a dense model's rows, and each row's part of them.
    pub(crate) inputs: Vec<Input>,
    pub(crate) spans: Vec<Span>,
    /// Each row's [label](crate::Schema::read_label), or nothing if the rows are unlabelled.
    pub labels: Vec<f32>,
    /// Each row's importance, or nothing if all count alike.
    pub weights: Vec<f32>,
    /// Each row's exposure, or nothing if the model has none.
    pub(crate) exposures: Vec<f32>,
    /// Whether the counts among the labels have been [turned into rates](Rows::make_rates).
    pub(crate) has_rates: bool,
    /// The bad rows that were left out.
    pub(crate) skipped: Skipped,
    /// The positions that those had in the table.
    pub(crate) gaps: Vec<usize>,
}

impl Rows {
    /// The number of rows.
    #[inline]
    pub fn len(&self) -> usize {
        if self.values.is_empty() { self.spans.len() } else { self.values.len() / self.fields }
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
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
        self.inputs.clear();
        self.spans.clear();
        self.labels.clear();
        self.weights.clear();
        self.exposures.clear();
        self.has_rates = false;
    }

    /// Divides each label by its row's exposure, and multiplies the weight by it, unless that has been
    /// done. All that learns or measures takes counts in this form.
    pub(crate) fn make_rates(&mut self) {
        if self.exposures.is_empty() || std::mem::replace(&mut self.has_rates, true) {
            return;
        }
        if self.weights.is_empty() {
            self.weights.resize(self.exposures.len(), 1.0);
        }
        let rows = self.labels.iter_mut().zip(&mut self.weights).zip(&self.exposures);
        for ((label, weight), exposure) in rows {
            *label /= exposure;
            *weight *= exposure;
        }
    }

    /// A row's exposure, which is 1 unless the model has a column for it.
    #[inline]
    pub(crate) fn exposure(&self, row: usize) -> f32 {
        self.exposures.get(row).copied().unwrap_or(1.0)
    }

    /// The view that a sparse model of `pairnet-core` works on.
    pub fn batch(&mut self) -> sparse::Batch<'_> {
        self.addresses.resize(self.values.len(), 0);
        let Self { values, addresses, extras, labels, weights, .. } = self;
        sparse::Batch { values, addresses, extras, labels, weights }
    }

    /// The view that a dense one works on.
    pub(crate) fn dense_batch(&self) -> dense::Batch<'_> {
        dense::Batch { inputs: &self.inputs, spans: &self.spans }
    }

    /// A row's importance.
    #[inline]
    pub(crate) fn weight(&self, row: usize) -> f32 {
        self.weights.get(row).copied().unwrap_or(1.0)
    }

    /// A row's value for each field.
    #[inline]
    pub(crate) fn values_of(&self, row: usize) -> &[u32] {
        &self.values[row * self.fields..][..self.fields]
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

    /// Appends a dense model's row.
    pub(crate) fn push_inputs(&mut self, inputs: &[Input]) {
        let start = self.inputs.len() as u32;
        self.inputs.extend_from_slice(inputs);
        self.spans.push(Span { start, end: self.inputs.len() as u32 });
    }

    /// Appends some rows of another batch.
    pub(crate) fn extend(&mut self, from: &Self, rows: impl IntoIterator<Item = usize>) {
        // A batch without rows may not know its fields.
        self.fields = self.fields.max(from.fields);
        self.has_rates |= from.has_rates;
        for (row, position) in rows.into_iter().zip(self.len()..) {
            self.values.extend_from_slice(from.values_of(row));
            let moved = |&extra: &Extra| Extra { row: position as u32, ..extra };
            self.extras.extend(from.extras_of(row).iter().map(moved));
            if let Some(span) = from.spans.get(row) {
                self.push_inputs(&from.inputs[span.start as usize..span.end as usize]);
            }
            self.labels.extend(from.labels.get(row));
            self.exposures.extend(from.exposures.get(row));
            if !from.weights.is_empty() || !self.weights.is_empty() {
                self.weights.resize(position, 1.0);
                self.weights.push(from.weight(row));
            }
        }
    }

    /// About the memory that they take once they have been located.
    pub(crate) fn size(&self) -> usize {
        2 * size_of_val(&*self.values)
            + size_of_val(&*self.extras)
            + size_of_val(&*self.inputs)
            + size_of_val(&*self.spans)
            + size_of_val(&*self.labels)
            + size_of_val(&*self.exposures)
            + size_of_val(&*self.weights)
    }

    /// Makes room to append all rows of another batch, or fails with an error that names `what`.
    pub(crate) fn reserve_for(&mut self, from: &Self, what: &'static str) -> Result<()> {
        reserve(&mut self.values, from.values.len(), what)?;
        reserve(&mut self.extras, from.extras.len(), what)?;
        reserve(&mut self.inputs, from.inputs.len(), what)?;
        reserve(&mut self.spans, from.spans.len(), what)?;
        reserve(&mut self.exposures, from.exposures.len(), what)?;
        reserve(&mut self.labels, from.labels.len(), what)?;
        if !from.weights.is_empty() || !self.weights.is_empty() {
            let lacking = self.len() + from.len() - self.weights.len();
            reserve(&mut self.weights, lacking, what)?;
        }
        Ok(())
    }

    /// A batch of some of the rows.
    pub(crate) fn select(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        let rows = rows.into_iter();
        let values = Vec::with_capacity(rows.size_hint().1.unwrap_or(0) * self.fields);
        let mut selected = Self { values, ..Self::default() };
        selected.extend(self, rows);
        selected
    }

    /// Takes a sparse model's labelled rows from `first` on out of these.
    pub(crate) fn split_off(&mut self, first: usize) -> Self {
        let first_extra = self.extras.partition_point(|extra| (extra.row as usize) < first);
        let moved = |extra: Extra| Extra { row: extra.row - first as u32, ..extra };
        Self {
            fields: self.fields,
            values: self.values.split_off(first * self.fields),
            extras: self.extras.drain(first_extra..).map(moved).collect(),
            labels: self.labels.split_off(first),
            exposures: self.exposures.split_off(first.min(self.exposures.len())),
            has_rates: self.has_rates,
            weights: self.weights.split_off(first.min(self.weights.len())),
            ..Self::default()
        }
    }

    /// Gives each row of the table that these came from its one of `results`, or `None` if it was bad.
    pub(crate) fn with_gaps<T>(
        &self,
        results: impl IntoIterator<Item = T>,
    ) -> impl Iterator<Item = Option<T>> {
        let mut results = results.into_iter();
        let mut gaps = self.gaps.iter().peekable();
        (0..self.len() + self.gaps.len()).map(move |row| match gaps.next_if_eq(&&row) {
            Some(_) => None,
            None => results.next(),
        })
    }

    /// The position that each row had in the table that these came from.
    pub(crate) fn places(&self) -> impl Iterator<Item = usize> {
        self.with_gaps(0..).enumerate().filter_map(|(place, row)| row.and(Some(place)))
    }
}
