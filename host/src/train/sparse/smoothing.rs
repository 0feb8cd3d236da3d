//! When the weight rows of neighbouring numbers are smoothed, and which those are.
//!
//! Smoothing comes after fixed counts of rows, so the model does not depend on where batches end.
//! Those lie ever further apart, so a large table spends next to nothing on it.

use pairnet_core::cell::bins;
use pairnet_core::schema::Rule;
use pairnet_core::sparse::{Neighbour, Vocabulary};

use super::window::{Batch, Probe};
use crate::heap::Heap;
use crate::schema::Schema;

/// Smoothing comes so many times while the rows double, but with at least the next between two.
const TIMES_IN_DOUBLING: u64 = 32;
const LEAST_ROWS_BETWEEN: u64 = 32;
/// So many bins past either end of the sample's range follow their neighbours too.
const OUTER_BINS: i32 = 4;

/// A field whose values are numbers, with those values in ascending order.
#[derive(Clone)]
pub(super) struct Scale {
    field: usize,
    values: Vec<u32>,
}

impl Scale {
    /// Those of the fields that have quantile bins.
    pub fn of_bins(schema: &Schema) -> Vec<Self> {
        let mut scales = Vec::new();
        for field in 0..schema.fields() {
            if let Some(reading) = schema.only_reading(field)
                && reading.rule() == Rule::Binned
                && let [_, upper_edges @ ..] = schema.core().edges(reading)
            {
                let all = -OUTER_BINS..upper_edges.len() as i32 + OUTER_BINS;
                scales.push(Self { field, values: all.map(bins::value).collect() });
            }
        }
        scales
    }

    /// Those of the categories that are a few numbers, which may be measurements or mere codes.
    pub fn of_few_numbers(schema: &Schema) -> Vec<Self> {
        let mut scales = Vec::new();
        for field in 0..schema.fields() {
            if let Some(column) = schema.category_column(field)
                && let Some(values @ [_, _, _, _, ..]) =
                    schema.few_numbers.get(column).map(Vec::as_slice)
            {
                scales.push(Self { field, values: values.to_vec() });
            }
        }
        scales
    }

    /// Its field, and the weight rows that its values have so far.
    pub fn locate(&self, vocabulary: &Vocabulary<Heap>) -> (usize, Vec<Neighbour>) {
        let index = vocabulary.index();
        let addresses = self.values.iter().map(|&value| index.find(self.field, value));
        (self.field, addresses.filter(|&address| address != 0).map(Neighbour::new).collect())
    }
}

/// Counts the rows of a pass on their way to the learner.
pub(super) struct Smoothing {
    pub scales: Vec<Scale>,
    /// The rows that the model will have learned, once it has those that were counted.
    pub rows: u64,
}

impl Smoothing {
    /// Cuts a batch wherever smoothing is due. Each part comes with whether it is due after that.
    pub fn cut(&mut self, mut batch: Batch) -> Vec<(Batch, bool)> {
        if self.scales.is_empty() {
            return vec![(batch, false)];
        }
        let mut ends = Vec::new();
        for row in 0..batch.rows.len() {
            if batch.rows.weight(row) > 0.0 {
                self.rows += 1;
                let between = (1 << self.rows.ilog2()) / TIMES_IN_DOUBLING;
                if self.rows & (between.max(LEAST_ROWS_BETWEEN) - 1) == 0 {
                    ends.push(row + 1);
                }
            }
        }
        let mut parts = Vec::new();
        for &end in ends.iter().rev() {
            let first_probe = batch.probes.partition_point(|probe| probe.row < end);
            let probes = batch.probes.drain(first_probe..);
            let probes = probes.map(|probe| Probe { row: probe.row - end, ..probe }).collect();
            let part = Batch { rows: batch.rows.split_off(end), probes, ..Batch::default() };
            parts.push((part, !parts.is_empty()));
        }
        parts.push((batch, !parts.is_empty()));
        parts.reverse();
        parts
    }
}
