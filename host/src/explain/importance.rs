//! Ranking fields and pairs by what they add.
//!
//! A pair's unit also carries part of its fields' separate effects, so its size alone would rank
//! any two strong fields first. Each unit's contributions over the data are therefore fitted with
//! one effect for each value of each of its fields. Those effects are credited to the fields, and
//! only what they leave over to the unit.

use std::collections::HashMap;

use pairnet_core::cell::cross;
use pairnet_core::sparse::Group;
use rayon::prelude::*;
use serde::Serialize;

use super::names_of;
use super::parts::Parts;
use crate::flag::CROSS;
use crate::heap::{check_room, with_capacity};
use crate::model::score::{Scored, Summary};
use crate::model::{Predictor, Scratch};
use crate::read::Data;
use crate::schema::{Purpose, Rows};
use crate::{Message, Result};

/// Of more rows than this, an evenly spread part of at least half as many is used.
const MOST_ROWS: usize = 100_000;
/// The units whose contributions are held at a time.
const UNITS_AT_A_TIME: usize = 128;
/// The rounds of fitting the fields' effects in turn. Correlated fields need several.
const FITTING_ROUNDS: usize = 4;

const EXPLAINED: &str = "the rows that are explained";

/// A field, or a group of fields, with its score.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Ranked {
    /// The fields' names.
    pub fields: Vec<String>,
    /// The log loss that the model would expect to lose without it, in nats for each row.
    pub score: f64,
}

/// Fields and their groups, each list best first.
#[derive(Clone, Debug, Serialize)]
pub struct Importance {
    /// The rows that were used.
    pub rows: u64,
    /// Each field, by its separate effect.
    pub fields: Vec<Ranked>,
    /// Each pair, by what it adds beyond its fields' separate effects.
    pub pairs: Vec<Ranked>,
    /// Each group of three or four fields, likewise.
    pub interactions: Vec<Ranked>,
    /// The options that give logistic regression the best five pairs.
    pub cross_flags: Message,
    /// What was met on the way.
    #[serde(flatten)]
    pub summary: Summary,
}

/// The rows, put into buckets by the values that they have in one field.
struct Buckets {
    /// Each row's bucket.
    of_row: Vec<u32>,
    /// For each bucket, the inverse of the sum of its rows' curvatures.
    scales: Vec<f32>,
}

impl Buckets {
    fn new(rows: &Rows, field: usize, curvatures: &[f32]) -> Self {
        let mut by_key = HashMap::new();
        let mut sums = Vec::new();
        let mut of_row = Vec::with_capacity(curvatures.len());
        for (row, curvature) in curvatures.iter().enumerate() {
            let mut key = rows.addresses_of(row)[field] + 1;
            for extra in rows.extras_of(row) {
                if extra.field as usize == field {
                    key = cross(key, extra.address + 1);
                }
            }
            let bucket = *by_key.entry(key).or_insert(sums.len());
            sums.resize(by_key.len(), f32::MIN_POSITIVE);
            sums[bucket] += curvature;
            of_row.push(bucket as u32);
        }
        Self { of_row, scales: sums.iter().map(|sum| 1.0 / sum).collect() }
    }

    /// Each row's effect. The values that occur only once share their mean, or an id whose labels the
    /// model has learned by heart would rank first.
    fn row_effects(&self, effects: &[f32], curvatures: &[f32]) -> impl Iterator<Item = f32> {
        let mut sizes = vec![0u32; effects.len()];
        for &bucket in &self.of_row {
            sizes[bucket as usize] += 1;
        }
        let mut lone_sum = 0.0;
        let mut lone_curvature = f32::MIN_POSITIVE;
        for (&bucket, curvature) in self.of_row.iter().zip(curvatures) {
            if sizes[bucket as usize] == 1 {
                lone_sum += effects[bucket as usize] * curvature;
                lone_curvature += curvature;
            }
        }
        let lone_mean = lone_sum / lone_curvature;
        self.of_row.iter().map(move |&bucket| {
            if sizes[bucket as usize] == 1 { lone_mean } else { effects[bucket as usize] }
        })
    }

    /// Takes each bucket's mean off `residuals`, and adds it to `effects`.
    fn move_means(&self, residuals: &mut [f32], curvatures: &[f32], effects: &mut [f32]) {
        let mut means = vec![0.0; self.scales.len()];
        for ((&bucket, residual), curvature) in self.of_row.iter().zip(&*residuals).zip(curvatures)
        {
            means[bucket as usize] += residual * curvature;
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

/// The expected loss, to second order, of replacing `terms` of the logits by their mean.
fn score(terms: impl Iterator<Item = f32>, curvatures: &[f32]) -> f64 {
    let mut total = f64::MIN_POSITIVE;
    let mut sum = 0.0;
    let mut squares = 0.0;
    for (term, &curvature) in terms.zip(curvatures) {
        let term = f64::from(term);
        let curvature = f64::from(curvature);
        total += curvature;
        sum += curvature * term;
        squares += curvature * term * term;
    }
    (squares - sum * sum / total).max(0.0) / 2.0 / curvatures.len() as f64
}

/// A unit's contributions, split into its fields' separate effects and the rest.
struct Fit {
    /// The score of the rest.
    score: f64,
    /// Each of the unit's fields, with an effect for each of its buckets.
    effects: Vec<(usize, Vec<f32>)>,
}

impl Fit {
    /// `residuals` start as the unit's contribution to each row.
    fn new(group: Group, mut residuals: Vec<f32>, buckets: &[Buckets], curvatures: &[f32]) -> Self {
        let mut effects = Vec::new();
        for &field in group.fields() {
            let field = usize::from(field);
            effects.push((field, vec![0.0; buckets[field].scales.len()]));
        }
        for _ in 0..FITTING_ROUNDS {
            for (field, effects) in &mut effects {
                buckets[*field].move_means(&mut residuals, curvatures, effects);
            }
        }
        Self { score: score(residuals.into_iter(), curvatures), effects }
    }
}

impl Predictor<'_> {
    /// Ranks the fields and pairs by what they add to the predictions for `data`, which needs no labels.
    pub fn importance(&self, data: &Data) -> Result<Importance> {
        let parts = Parts::new(*self.sparse()?);
        let groups = &parts.groups;
        let (mut rows, summary) = self.spread_sample(data)?;
        let scores = self.scores(&parts, &mut rows)?;
        let mut order = Vec::from_iter(0..groups.len());
        order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
        let of_order = |wanted: std::ops::RangeInclusive<usize>| {
            order.iter().filter(move |&&part| wanted.contains(&groups[part].order()))
        };
        let names = self.schema.field_names();
        let ranked = |&part: &usize| Ranked {
            fields: names_of(groups[part], &names).into_iter().map(String::from).collect(),
            score: scores[part],
        };
        let best_pairs = of_order(2..=2).take(5);
        let cross_flags: Vec<_> = best_pairs.map(|&part| self.cross_flag(groups[part])).collect();
        Ok(Importance {
            rows: rows.len() as u64,
            fields: of_order(1..=1).map(ranked).collect(),
            pairs: of_order(2..=2).map(ranked).collect(),
            interactions: of_order(3..=4).map(ranked).collect(),
            cross_flags: cross_flags.join(" ").into(),
            summary,
        })
    }

    /// The option that crosses a group's columns.
    fn cross_flag(&self, group: Group) -> String {
        let mut names = Vec::new();
        for &field in group.fields() {
            for reading in self.schema.readings_of(field.into()) {
                names.push(self.schema.reading_name(reading));
            }
        }
        names.dedup();
        CROSS.with(names.join(",")).to_string()
    }

    /// The score of each of the parts.
    fn scores(&self, parts: &Parts, rows: &mut Rows) -> Result<Vec<f64>> {
        // The addresses; and for each field its buckets, with their scales and effects.
        check_room(2 * rows.size(), EXPLAINED)?;
        let mut scratch = Scratch::default();
        let logits = self.logits(rows, &mut scratch)?;
        let objective = self.objective();
        let curvature = |(row, &logit): (usize, &f32)| {
            objective.curvature(objective.prediction(logit)) * rows.exposure(row)
        };
        let curvatures: Vec<_> = logits.iter().enumerate().map(curvature).collect();
        let buckets: Vec<_> = (0..rows.fields)
            .into_par_iter()
            .map(|field| Buckets::new(rows, field, &curvatures))
            .collect();
        let mut effects: Vec<_> =
            buckets.iter().map(|field| vec![0.0; field.scales.len()]).collect();
        let splits = parts.splits(rows)?;
        let mut scores = Vec::new();
        for (first, chunk) in
            (0..).step_by(UNITS_AT_A_TIME).zip(parts.groups.chunks(UNITS_AT_A_TIME))
        {
            // `[row][unit of the chunk]`
            let mut contributions = with_capacity(rows.len() * chunk.len(), EXPLAINED)?;
            contributions.resize(rows.len() * chunk.len(), 0.0);
            contributions
                .par_chunks_mut(chunk.len())
                .enumerate()
                .try_for_each_init(Vec::new, |lines, (row, out)| {
                    parts.contributions(first, rows, row, &splits[row], lines, out)
                })?;
            let fields = chunk.iter().flat_map(|group| group.fields());
            let fitted: usize = fields.map(|&field| effects[usize::from(field)].len()).sum();
            check_room(fitted * size_of::<f32>(), EXPLAINED)?;
            let fit = |(position, &group): (usize, &Group)| {
                let own = contributions.iter().skip(position).step_by(chunk.len());
                Fit::new(group, own.copied().collect(), &buckets, &curvatures)
            };
            let fits: Vec<_> = chunk.par_iter().enumerate().map(fit).collect();
            for fit in fits {
                scores.push(fit.score);
                for (field, more) in fit.effects {
                    for (effect, more) in effects[field].iter_mut().zip(more) {
                        *effect += more;
                    }
                }
            }
        }
        // The table starts with one unit for each field alone. All of a field's effects count there.
        for (field, buckets) in buckets.iter().enumerate() {
            scores[field] = score(buckets.row_effects(&effects[field], &curvatures), &curvatures);
        }
        Ok(scores)
    }

    /// Every row of `data`, or every second, fourth and so on, to stay within `MOST_ROWS`.
    fn spread_sample(&self, data: &Data) -> Result<(Rows, Summary)> {
        let mut sample = Rows::default();
        let mut seen = 0usize;
        let mut step = 1;
        let summary = self.for_each_scored(
            data,
            Purpose::Predicting,
            None,
            |Scored { rows, .. }| Ok(rows),
            |rows| {
                let first = seen.next_multiple_of(step) - seen;
                sample.reserve_for(&rows, EXPLAINED)?;
                sample.extend(&rows, (first..rows.len()).step_by(step));
                seen += rows.len();
                while sample.len() > MOST_ROWS {
                    check_room(sample.size() / 2, EXPLAINED)?;
                    sample = sample.select((0..sample.len()).step_by(2));
                    step *= 2;
                }
                Ok(())
            },
        )?;
        if sample.is_empty() { Err(data.no_rows(&summary.skipped)) } else { Ok((sample, summary)) }
    }
}
