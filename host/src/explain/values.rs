//! The values, and combinations of values, that move predictions most.

use pairnet_core::sparse::{Group, MAX_ORDER};
use rayon::prelude::*;
use serde::Serialize;

use super::importance::Effects;
use super::names::{Names, full_name, values_in};
use super::{MOST_ROWS, Map, names_of};
use crate::Result;
use crate::model::Predictor;
use crate::model::score::Summary;
use crate::read::Data;
use crate::schema::Rows;

/// A value is listed only if it has this many rows, or in small data a twentieth of all.
const LEAST_ROWS: usize = 30;
/// A smaller effect is taken for none.
const LEAST_EFFECT: f64 = 5e-4;
/// Long lists are not combined: a group is left out if its rows average more combinations than this.
const MOST_COMBINATIONS: usize = 64;

/// What one value of a field does, or one combination of several fields' values.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ValueEffect {
    /// As in `origin=EWR × hour=19`.
    pub name: String,
    /// The fields' names.
    pub fields: Vec<String>,
    /// The value of each.
    pub values: Vec<String>,
    /// What the fields add to the logits of the rows that have it, against an average row's. For a
    /// combination, that is beyond its values' separate effects.
    pub effect: f64,
    /// Of the rows that were used, those that have it.
    pub rows: u64,
    /// Their share.
    pub share: f64,
}

/// What raises and lowers predictions most. Each list runs from the highest effect to the lowest.
#[derive(Clone, Debug, Serialize)]
pub struct ValueEffects {
    /// The rows that were used.
    pub rows: u64,
    /// Values of single fields.
    pub values: Vec<ValueEffect>,
    /// Combinations of values, in the pairs and larger groups that add most.
    pub combinations: Vec<ValueEffect>,
    /// What was met on the way.
    #[serde(flatten)]
    pub summary: Summary,
}

/// A [`ValueEffect`] that has not been named.
#[derive(Clone, Copy)]
struct Candidate {
    group: Group,
    values: [u32; MAX_ORDER],
    effect: f64,
    rows: usize,
}

impl Predictor<'_> {
    /// The `top` values that raise the predictions for `data` most, the `top` that lower them most,
    /// and likewise for combinations. The data needs no labels, and gives the values their names.
    pub fn value_effects(&self, data: &Data, top: usize) -> Result<ValueEffects> {
        let names = Names::default();
        let (mut rows, summary) =
            self.sample(data, MOST_ROWS, |scored| names.gather(self.schema, scored))?;
        let effects = self.effects(&mut rows)?;
        Ok(ValueEffects { summary, ..self.rank_values(&effects, &rows, &names, top) })
    }

    /// The same, given the `effects` on a sample's `rows`.
    pub(crate) fn rank_values(
        &self,
        effects: &Effects,
        rows: &Rows,
        names: &Names,
        top: usize,
    ) -> ValueEffects {
        let of_field = |field| candidates(rows, effects.groups[field], &effects.of_field(field));
        let values = (0..rows.fields).into_par_iter().flat_map_iter(of_field).collect();
        let combinations = effects
            .best_groups
            .par_iter()
            .flat_map_iter(|(part, terms)| candidates(rows, effects.groups[*part], terms))
            .collect();

        let field_names = self.schema.field_names();
        let name = |Candidate { group, values, effect, rows: count }| {
            let fields = names_of(group, &field_names);
            let members = group.fields().iter().zip(values);
            let values: Vec<_> =
                members.map(|(&field, value)| names.of(field.into(), value)).collect();
            ValueEffect {
                name: full_name(&fields, &values),
                fields: fields.into_iter().map(String::from).collect(),
                values,
                effect,
                rows: count as u64,
                share: count as f64 / rows.len() as f64,
            }
        };
        ValueEffects {
            rows: rows.len() as u64,
            values: extremes(values, top).into_iter().map(name).collect(),
            combinations: extremes(combinations, top).into_iter().map(name).collect(),
            summary: Summary::default(),
        }
    }
}

/// Each common combination of a group's values, with the mean of the group's `terms` over its rows,
/// less their mean over all rows.
fn candidates(rows: &Rows, group: Group, terms: &[f32]) -> Vec<Candidate> {
    // The rows of each combination, and the sum of their terms.
    let mut tallies: Map<_, (usize, f64)> = Map::default();
    let mut room = if group.order() == 1 { usize::MAX } else { MOST_COMBINATIONS * terms.len() };
    let mut combinations = Vec::new();
    for (row, &term) in terms.iter().enumerate() {
        combinations.clear();
        combinations.push([0; MAX_ORDER]);
        for (member, &field) in group.fields().iter().enumerate() {
            let shorter = combinations.len();
            for value in values_in(rows, row, field.into()) {
                if combinations.len() > room {
                    return Vec::new();
                }
                for position in 0..shorter {
                    let mut longer = combinations[position];
                    longer[member] = value;
                    combinations.push(longer);
                }
            }
            combinations.drain(..shorter);
        }
        room = room.saturating_sub(combinations.len());
        for &combination in &combinations {
            let (count, sum) = tallies.entry(combination).or_default();
            *count += 1;
            *sum += f64::from(term);
        }
    }
    let mean = terms.iter().copied().map(f64::from).sum::<f64>() / terms.len() as f64;
    let least_rows = LEAST_ROWS.min(terms.len() / 20);
    let mut candidates = Vec::new();
    for (values, (rows, sum)) in tallies {
        let effect = sum / rows as f64 - mean;
        if rows >= least_rows && effect.abs() >= LEAST_EFFECT {
            candidates.push(Candidate { group, values, effect, rows });
        }
    }
    candidates
}

/// The `top` highest effects above zero and the `top` lowest below it, from high to low.
fn extremes(mut candidates: Vec<Candidate>, top: usize) -> Vec<Candidate> {
    candidates.sort_unstable_by(|a, b| {
        let by_identity = || (a.group.fields(), a.values).cmp(&(b.group.fields(), b.values));
        b.effect.total_cmp(&a.effect).then_with(by_identity)
    });
    let (raising, lowering) = candidates.split_at(candidates.partition_point(|it| it.effect > 0.0));
    [&raising[..top.min(raising.len())], &lowering[lowering.len().saturating_sub(top)..]].concat()
}
