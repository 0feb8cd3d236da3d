//! Ranking fields and pairs by what they add.
//!
//! A pair's unit also carries part of its fields' separate effects, so its size alone would rank
//! any two strong fields first. Each unit's contributions over the data are therefore fitted with
//! one effect for each value of each of its fields. Those effects are credited to the fields, and
//! only what they leave over to the unit.

use std::collections::HashMap;

use pairnet_core::cell::cross;
use pairnet_core::objective::sigmoid;
use rayon::prelude::*;
use serde::Serialize;

use super::names_of;
use crate::flag::CROSS;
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

/// For one field, a number for each row that is the same where the field's values are.
struct Classes {
    of_row: Vec<u32>,
    /// For each class, the inverse of the sum of its rows' curvatures.
    scales: Vec<f32>,
}

impl Classes {
    fn new(rows: &Rows, field: usize, curvatures: &[f32]) -> Self {
        let (mut numbers, mut sums) = (HashMap::new(), Vec::new());
        let class_of = |(row, curvature): (usize, &f32)| {
            let extras = rows.extras_of(row).iter().filter(|extra| extra.field as usize == field);
            let key = extras.fold(rows.addresses_of(row)[field] + 1, |key, extra| {
                cross(key, extra.address + 1)
            });
            let class = *numbers.entry(key).or_insert(sums.len());
            sums.resize(numbers.len(), f32::MIN_POSITIVE);
            sums[class] += curvature;
            class as u32
        };
        let of_row = curvatures.iter().enumerate().map(class_of).collect();
        Self { of_row, scales: sums.iter().map(|sum| 1.0 / sum).collect() }
    }

    /// Each row's effect. The values that occur only once share their mean, or an id whose labels the
    /// model has learned by heart would rank first.
    fn recurring(&self, effects: &[f32], curvatures: &[f32]) -> impl Iterator<Item = f32> {
        let mut rows = vec![0u32; effects.len()];
        self.of_row.iter().for_each(|&class| rows[class as usize] += 1);
        let lone =
            self.of_row.iter().zip(curvatures).filter(|&(&class, _)| rows[class as usize] == 1);
        let add = |(sum, total), (&class, curvature): (&u32, &f32)| {
            (sum + effects[class as usize] * curvature, total + curvature)
        };
        let (sum, total) = lone.fold((0.0, f32::MIN_POSITIVE), add);
        self.of_row.iter().map(move |&class| {
            if rows[class as usize] == 1 { sum / total } else { effects[class as usize] }
        })
    }

    /// Takes each class's mean off `residuals`, and adds it to `effects`.
    fn absorb(&self, residuals: &mut [f32], curvatures: &[f32], effects: &mut [f32]) {
        let mut means = vec![0.0; self.scales.len()];
        for (&class, (residual, curvature)) in
            self.of_row.iter().zip(residuals.iter().zip(curvatures))
        {
            means[class as usize] += residual * curvature;
        }
        for ((mean, scale), effect) in means.iter_mut().zip(&self.scales).zip(effects) {
            *mean *= scale;
            *effect += *mean;
        }
        self.of_row
            .iter()
            .zip(residuals)
            .for_each(|(&class, residual)| *residual -= means[class as usize]);
    }
}

/// The expected loss, to second order, of replacing `terms` of the logits by their mean.
fn score(terms: impl Iterator<Item = f32>, curvatures: &[f32]) -> f64 {
    let add = |sums: [f64; 3], (term, &curvature): (f32, &f32)| {
        let (term, curvature) = (f64::from(term), f64::from(curvature));
        [sums[0] + curvature, sums[1] + curvature * term, sums[2] + curvature * term * term]
    };
    let [total, sum, squares] = terms.zip(curvatures).fold([f64::MIN_POSITIVE, 0.0, 0.0], add);
    (squares - sum * sum / total).max(0.0) / 2.0 / curvatures.len() as f64
}

impl Predictor<'_> {
    /// Ranks the fields and pairs by what they add to the predictions for `data`, which needs no labels.
    pub fn importance(&self, data: &Data) -> Result<Importance> {
        let units = self.sparse()?.core.connections().units();
        let (mut rows, summary) = self.spread_sample(data)?;
        let scores = self.unit_scores(&mut rows)?;
        let mut order = Vec::from_iter(0..units.len());
        order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
        let of_order = |wanted: std::ops::RangeInclusive<usize>| {
            order.iter().filter(move |&&unit| wanted.contains(&units[unit].group.order()))
        };
        let names = self.schema.field_names();
        let ranked = |&unit: &usize| Ranked {
            fields: names_of(&units[unit], &names).into_iter().map(String::from).collect(),
            score: scores[unit],
        };
        let cross_flag = |&unit: &usize| {
            let readings = units[unit]
                .group
                .fields()
                .iter()
                .flat_map(|&field| self.schema.readings_of(field.into()));
            let mut names: Vec<_> =
                readings.map(|reading| self.schema.reading_name(reading)).collect();
            names.dedup();
            CROSS.with(names.join(",")).to_string()
        };
        Ok(Importance {
            rows: rows.len() as u64,
            fields: of_order(1..=1).map(ranked).collect(),
            pairs: of_order(2..=2).map(ranked).collect(),
            interactions: of_order(3..=4).map(ranked).collect(),
            cross_flags: of_order(2..=2)
                .take(5)
                .map(cross_flag)
                .collect::<Vec<_>>()
                .join(" ")
                .into(),
            summary,
        })
    }

    /// The score of each line of the connection table.
    fn unit_scores(&self, rows: &mut Rows) -> Result<Vec<f64>> {
        let scorer = self.sparse()?;
        let mut scratch = Scratch::default();
        let curvatures: Vec<_> = self
            .logits(rows, &mut scratch)?
            .iter()
            .map(|&logit| sigmoid(logit) * sigmoid(-logit))
            .collect();
        let classes: Vec<_> = (0..rows.fields)
            .into_par_iter()
            .map(|field| Classes::new(rows, field, &curvatures))
            .collect();
        let no_effects = |field: usize| vec![0.0; classes[field].scales.len()];
        let mut effects: Vec<_> = (0..rows.fields).map(no_effects).collect();
        let (units, mut scores) = (scorer.core.connections().units(), Vec::new());
        for (first, some) in (0..).step_by(UNITS_AT_A_TIME).zip(units.chunks(UNITS_AT_A_TIME)) {
            let mut contributions = vec![0.0; rows.len() * some.len()];
            contributions.par_chunks_mut(some.len()).enumerate().try_for_each_init(
                Vec::new,
                |lines, (row, out)| {
                    scorer.core.contributions(
                        first,
                        rows.addresses_of(row),
                        rows.extras_of(row),
                        scorer.scratch(lines),
                        out,
                    )
                },
            )?;
            let fit = |(position, unit): (usize, &pairnet_core::sparse::Unit)| {
                let mut residuals: Vec<_> =
                    contributions.iter().skip(position).step_by(some.len()).copied().collect();
                let mut fitted: Vec<_> = unit
                    .group
                    .fields()
                    .iter()
                    .map(|&field| (field.into(), no_effects(field.into())))
                    .collect();
                for _ in 0..FITTING_ROUNDS {
                    fitted.iter_mut().for_each(|(field, effects): &mut (usize, _)| {
                        classes[*field].absorb(&mut residuals, &curvatures, effects)
                    });
                }
                (score(residuals.into_iter(), &curvatures), fitted)
            };
            for (score, fitted) in some.par_iter().enumerate().map(fit).collect::<Vec<_>>() {
                scores.push(score);
                for (field, more) in fitted {
                    effects[field].iter_mut().zip(more).for_each(|(effect, more)| *effect += more);
                }
            }
        }
        // The table starts with each field's single, which has left nothing over.
        for (single, (classes, effects)) in scores.iter_mut().zip(classes.iter().zip(&effects)) {
            *single = score(classes.recurring(effects, &curvatures), &curvatures);
        }
        Ok(scores)
    }

    /// Every row of `data`, or every second, fourth and so on, to stay within `MOST_ROWS`.
    fn spread_sample(&self, data: &Data) -> Result<(Rows, Summary)> {
        let (mut sample, mut seen, mut step) = (Rows::default(), 0usize, 1);
        let summary = self.for_each_scored(
            data,
            Purpose::Predicting,
            None,
            |Scored { rows, .. }| Ok(rows),
            |rows| {
                sample
                    .extend(&rows, (seen.next_multiple_of(step) - seen..rows.len()).step_by(step));
                seen += rows.len();
                while sample.len() > MOST_ROWS {
                    (sample, step) = (sample.select((0..sample.len()).step_by(2)), 2 * step);
                }
                Ok(())
            },
        )?;
        if sample.is_empty() { Err(data.no_rows(&summary.skipped)) } else { Ok((sample, summary)) }
    }
}
