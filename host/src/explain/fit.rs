//! Telling the fields' separate effects from what they add together.
//!
//! A pair's unit also carries part of its fields' separate effects, so its size alone would rank
//! any two strong fields first. Each part's contributions over the data are therefore fitted with
//! one effect for each value of each of its fields. Those effects are credited to the fields, and
//! only what they leave over to the part.

use pairnet_core::cell::cross;
use pairnet_core::sparse::Group;
use rayon::prelude::*;

use super::parts::Parts;
use super::{EXPLAINED, Map};
use crate::Result;
use crate::heap::{check_room, with_capacity};
use crate::schema::Rows;

/// The parts whose contributions are held at a time.
const PARTS_AT_A_TIME: usize = 64;
/// The rounds of fitting the fields' effects in turn. Correlated fields need several.
const FITTING_ROUNDS: usize = 4;

/// The rows, put into buckets by the values that they have in one field.
pub(super) struct Buckets {
    /// The bucket of each [key](key_of) that has its own. All other keys share bucket 0.
    pub of_key: Map<u32, u32>,
    /// Each row's bucket.
    pub of_row: Vec<u32>,
    /// For each bucket, the inverse of the sum of its rows' weights.
    scales: Vec<f32>,
}

/// What a located row has in one field, be it one value or a list.
#[inline]
pub(super) fn key_of(rows: &Rows, row: usize, field: usize) -> u32 {
    let mut key = rows.addresses_of(row)[field] + 1;
    for extra in rows.extras_of(row) {
        if extra.field as usize == field {
            key = cross(key, extra.address + 1);
        }
    }
    key
}

impl Buckets {
    /// The buckets of every field. A key needs `least_rows` rows to have one of its own.
    pub fn of_fields(rows: &Rows, weights: &[f32], least_rows: u32) -> Result<Vec<Self>> {
        check_room(2 * rows.size(), EXPLAINED)?;
        let of_field = |field| Self::new(rows, field, weights, least_rows);
        Ok((0..rows.fields).into_par_iter().map(of_field).collect())
    }

    fn new(rows: &Rows, field: usize, weights: &[f32], least_rows: u32) -> Self {
        let keys: Vec<_> = (0..weights.len()).map(|row| key_of(rows, row, field)).collect();
        let mut counts = Map::default();
        let mut of_key = Map::default();
        for &key in &keys {
            let count = counts.entry(key).or_insert(0);
            *count += 1;
            if *count == least_rows {
                of_key.insert(key, of_key.len() as u32 + 1);
            }
        }
        let of_row: Vec<_> = keys.iter().map(|key| of_key.get(key).copied().unwrap_or(0)).collect();
        let mut sums = vec![f32::MIN_POSITIVE; of_key.len() + 1];
        for (&bucket, weight) in of_row.iter().zip(weights) {
            sums[bucket as usize] += weight;
        }
        Self { of_key, of_row, scales: sums.iter().map(|sum| 1.0 / sum).collect() }
    }

    /// The number of buckets.
    pub fn count(&self) -> usize {
        self.scales.len()
    }

    /// Takes each bucket's mean off `residuals`, and adds it to `effects`.
    fn move_means(&self, residuals: &mut [f32], weights: &[f32], effects: &mut [f32]) {
        let mut means = vec![0.0; self.count()];
        for ((&bucket, residual), weight) in self.of_row.iter().zip(&*residuals).zip(weights) {
            means[bucket as usize] += residual * weight;
        }
        for ((mean, scale), effect) in means.iter_mut().zip(&self.scales).zip(effects) {
            *mean *= scale;
            *effect += *mean;
        }
        for (&bucket, residual) in self.of_row.iter().zip(residuals) {
            *residual -= means[bucket as usize];
        }
    }
}

/// A part's contributions, split into their mean, its fields' separate effects, and the rest.
pub(super) struct Fit {
    pub mean: f32,
    /// Each of the part's fields, with an effect for each of its buckets.
    pub effects: Vec<(usize, Vec<f32>)>,
    /// What is left of each row's contribution.
    pub residuals: Vec<f32>,
}

impl Fit {
    /// `residuals` start as the part's contribution to each row.
    fn new(group: Group, mut residuals: Vec<f32>, buckets: &[Buckets], weights: &[f32]) -> Self {
        let mean = weighted_mean(&residuals, weights) as f32;
        for residual in &mut residuals {
            *residual -= mean;
        }
        let mut effects = Vec::new();
        for &field in group.fields() {
            let field = usize::from(field);
            effects.push((field, vec![0.0; buckets[field].count()]));
        }
        let rounds = if group.order() == 1 { 1 } else { FITTING_ROUNDS };
        for _ in 0..rounds {
            for (field, effects) in &mut effects {
                buckets[*field].move_means(&mut residuals, weights, effects);
            }
        }
        Self { mean, effects, residuals }
    }
}

fn weighted_mean(terms: &[f32], weights: &[f32]) -> f64 {
    let mut total = f64::MIN_POSITIVE;
    let mut sum = 0.0;
    for (&term, &weight) in terms.iter().zip(weights) {
        total += f64::from(weight);
        sum += f64::from(weight) * f64::from(term);
    }
    sum / total
}

/// Fits every part over located `rows`, which count by their `weights`. `consume` gets the fits in
/// the order of the parts.
pub(super) fn fit_parts(
    parts: &Parts,
    rows: &mut Rows,
    buckets: &[Buckets],
    weights: &[f32],
    mut consume: impl FnMut(Fit),
) -> Result<()> {
    let splits = parts.splits(rows)?;
    for (first, chunk) in (0..).step_by(PARTS_AT_A_TIME).zip(parts.groups.chunks(PARTS_AT_A_TIME)) {
        // `[row][part of the chunk]`
        let mut contributions = with_capacity(rows.len() * chunk.len(), EXPLAINED)?;
        contributions.resize(rows.len() * chunk.len(), 0.0);
        contributions
            .par_chunks_mut(chunk.len())
            .enumerate()
            .try_for_each_init(Vec::new, |lines, (row, out)| {
                parts.contributions(first, rows, row, &splits[row], lines, out)
            })?;
        let fields = chunk.iter().flat_map(|group| group.fields());
        let effects: usize = fields.map(|&field| buckets[usize::from(field)].count()).sum();
        check_room((effects + contributions.len()) * size_of::<f32>(), EXPLAINED)?;
        let fit = |(position, &group): (usize, &Group)| {
            let own = contributions.iter().skip(position).step_by(chunk.len());
            Fit::new(group, own.copied().collect(), buckets, weights)
        };
        let fits: Vec<_> = chunk.par_iter().enumerate().map(fit).collect();
        for fit in fits {
            consume(fit);
        }
    }
    Ok(())
}
