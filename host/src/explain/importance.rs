//! Ranking fields and pairs by what they add.

use pairnet_core::sparse::Group;
use serde::Serialize;

use super::fit::{Buckets, fit_parts};
use super::parts::Parts;
use super::{MOST_ROWS, names_of};
use crate::flag::CROSS;
use crate::model::score::Summary;
use crate::model::{Predictor, Scratch};
use crate::read::Data;
use crate::schema::Rows;
use crate::{Message, Result};

/// Combinations of values are looked for in so many of the best pairs and larger groups.
const BEST_GROUPS: usize = 16;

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

/// What the fields and their groups add to the logits of a sample.
pub(crate) struct Effects {
    /// The fields of each part. Each field alone comes first.
    pub(super) groups: Vec<Group>,
    /// Each part's score.
    scores: Vec<f64>,
    /// Each field's buckets.
    buckets: Vec<Buckets>,
    /// `[field][bucket]`: the separate effects, summed over all parts.
    separate: Vec<Vec<f32>>,
    /// The best parts of several fields, each with what it adds to every row beyond those.
    pub(super) best_groups: Vec<(usize, Vec<f32>)>,
}

impl Effects {
    /// A field's separate effect on each row.
    pub(super) fn of_field(&self, field: usize) -> Vec<f32> {
        let effects = &self.separate[field];
        self.buckets[field].of_row.iter().map(|&bucket| effects[bucket as usize]).collect()
    }

    /// The score of a field's separate effects. The values that occur only once share their mean, or
    /// an id whose labels the model has learned by heart would rank first.
    fn score_of_field(&self, field: usize, curvatures: &[f32]) -> f64 {
        let buckets = &self.buckets[field];
        let mut sizes = vec![0u32; buckets.count()];
        for &bucket in &buckets.of_row {
            sizes[bucket as usize] += 1;
        }
        let is_lone = |row: &usize| sizes[buckets.of_row[*row] as usize] == 1;
        let lone_rows: Vec<_> = (0..curvatures.len()).filter(is_lone).collect();
        let mut effects = self.of_field(field);
        let mut lone_sum = 0.0;
        let mut lone_curvature = f32::MIN_POSITIVE;
        for &row in &lone_rows {
            lone_sum += effects[row] * curvatures[row];
            lone_curvature += curvatures[row];
        }
        for row in lone_rows {
            effects[row] = lone_sum / lone_curvature;
        }
        score(&effects, curvatures)
    }
}

/// The expected loss, to second order, of replacing `terms` of the logits by their mean.
fn score(terms: &[f32], curvatures: &[f32]) -> f64 {
    let mut total = f64::MIN_POSITIVE;
    let mut sum = 0.0;
    let mut squares = 0.0;
    for (&term, &curvature) in terms.iter().zip(curvatures) {
        let term = f64::from(term);
        let curvature = f64::from(curvature);
        total += curvature;
        sum += curvature * term;
        squares += curvature * term * term;
    }
    (squares - sum * sum / total).max(0.0) / 2.0 / curvatures.len() as f64
}

impl Predictor<'_> {
    /// Ranks the fields and pairs by what they add to the predictions for `data`, which needs no labels.
    pub fn importance(&self, data: &Data) -> Result<Importance> {
        let (mut rows, summary) = self.sample(data, MOST_ROWS, |_| Ok(()))?;
        let effects = self.effects(&mut rows)?;
        Ok(Importance { summary, ..self.rank_fields(&effects, &rows) })
    }

    /// The same, given the `effects` on a sample's `rows`.
    pub(crate) fn rank_fields(&self, effects: &Effects, rows: &Rows) -> Importance {
        let Effects { groups, scores, .. } = effects;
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
        Importance {
            rows: rows.len() as u64,
            fields: of_order(1..=1).map(ranked).collect(),
            pairs: of_order(2..=2).map(ranked).collect(),
            interactions: of_order(3..=4).map(ranked).collect(),
            cross_flags: cross_flags.join(" ").into(),
            summary: Summary::default(),
        }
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

    /// Splits the logits of a sample's `rows`. Each counts by the curvature of its loss.
    pub(crate) fn effects(&self, rows: &mut Rows) -> Result<Effects> {
        let parts = Parts::new(*self.sparse()?);
        let mut scratch = Scratch::default();
        let logits = self.logits(rows, &mut scratch)?;
        let objective = self.objective();
        let curvature = |(row, &logit): (usize, &f32)| {
            objective.curvature(objective.prediction(logit)) * rows.exposure(row)
        };
        let curvatures: Vec<_> = logits.iter().enumerate().map(curvature).collect();
        let buckets = Buckets::of_fields(rows, &curvatures, 1)?;
        let mut separate: Vec<_> = buckets.iter().map(|field| vec![0.0; field.count()]).collect();
        let mut scores: Vec<f64> = Vec::new();
        let mut best_groups = Vec::new();
        fit_parts(&parts, rows, &buckets, &curvatures, |fit| {
            let part = scores.len();
            scores.push(score(&fit.residuals, &curvatures));
            if fit.effects.len() > 1 {
                best_groups.push((part, fit.residuals));
                best_groups.sort_by(|(a, _), (b, _)| scores[*b].total_cmp(&scores[*a]));
                best_groups.truncate(BEST_GROUPS);
            }
            for (field, more) in fit.effects {
                for (effect, more) in separate[field].iter_mut().zip(more) {
                    *effect += more;
                }
            }
        })?;
        let mut effects = Effects { groups: parts.groups, scores, buckets, separate, best_groups };
        for field in 0..rows.fields {
            effects.scores[field] = effects.score_of_field(field, &curvatures);
        }
        Ok(effects)
    }
}
