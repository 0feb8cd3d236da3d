//! What a model has learned. Every unit and cross belongs to named fields, so a logit splits exactly.

mod heat_map;
mod importance;
mod parts;

pub use importance::{Importance, Ranked};
use pairnet_core::sparse::Group;
use parts::Parts;
use serde::Serialize;

use crate::Result;
use crate::heap::check_room;
use crate::model::Predictor;
use crate::model::score::{Scored, Summary};
use crate::read::Data;
use crate::schema::Purpose;

/// One row's logit, split among the units.
#[derive(Clone, Debug, Serialize)]
pub struct RowExplanation<'a> {
    /// The probability, amount or expected count.
    pub prediction: f32,
    /// The logit: the contributions plus the rest.
    pub logit: f32,
    /// The largest contributions, by size.
    pub contributions: Vec<Contribution<'a>>,
    /// The bias and all other contributions.
    pub rest: f32,
}

/// What the units and any cross of one field, pair or larger group add to a logit.
#[derive(Clone, Debug, Serialize)]
pub struct Contribution<'a> {
    /// The fields' names.
    pub fields: Vec<&'a str>,
    /// What they add.
    pub value: f32,
}

impl Predictor<'_> {
    /// Splits the logit of each row of `data`, and keeps its `top` largest contributions. `map` gets
    /// some consecutive rows at a time, in parallel, with `None` for a bad row that is passed over;
    /// `consume` gets its results in order.
    pub fn explain_rows<T: Send>(
        &self,
        data: &Data,
        top: usize,
        map: impl Fn(&mut dyn Iterator<Item = Option<RowExplanation>>) -> T + Sync,
        consume: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<Summary> {
        let parts = Parts::new(*self.sparse()?);
        let names = self.schema.field_names();
        let groups = &parts.groups;
        let explain = |Scored { mut rows, logits, .. }: Scored| {
            // A contribution has a list of names, and is then written as text.
            let size = rows.len() * top.min(groups.len()) * 4 * size_of::<Contribution>();
            check_room(size, "the rows' contributions")?;
            let splits = parts.splits(&mut rows)?;
            let mut lines = Vec::new();
            let mut values = vec![0.0; groups.len()];
            let mut order = Vec::from_iter(0..groups.len());
            let mut explained = Vec::with_capacity(rows.len());
            for (row, &logit) in logits.iter().enumerate() {
                parts.contributions(0, &rows, row, &splits[row], &mut lines, &mut values)?;
                let larger = |a: &usize, b: &usize| {
                    values[*b].abs().total_cmp(&values[*a].abs()).then(a.cmp(b))
                };
                if top < order.len() {
                    order.select_nth_unstable_by(top, larger);
                }
                let (largest, others) = order.split_at_mut(top.min(groups.len()));
                largest.sort_unstable_by(larger);
                let rest: f64 = others
                    .iter()
                    .map(|&part| values[part])
                    .chain([parts.bias(&splits[row])])
                    .map(f64::from)
                    .sum();
                let contribution = |&part: &usize| Contribution {
                    fields: names_of(groups[part], &names),
                    value: values[part],
                };
                let contributions = largest.iter().map(contribution).collect();
                explained.push(RowExplanation {
                    prediction: self.objective().prediction(logit) * rows.exposure(row),
                    logit,
                    contributions,
                    rest: rest as f32,
                });
            }
            Ok(map(&mut rows.with_gaps(explained)))
        };
        self.for_each_scored(data, Purpose::Predicting, None, explain, consume)
    }

    /// The most contributions that a row's logit can be split into.
    pub fn most_contributions(&self) -> Result<usize> {
        Ok(Parts::new(*self.sparse()?).groups.len())
    }
}

fn names_of(group: Group, names: &[String]) -> Vec<&str> {
    group.fields().iter().map(|&field| &*names[usize::from(field)]).collect()
}
