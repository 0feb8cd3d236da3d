//! Merging copies of a model that have learned from different rows.
//!
//! A copy's *growth* is how much it has added to a weight's sum of squared gradients. The merged
//! weight is the mean of the copies' weights by their growths, and its sum has all the growths.
//!
//! That mean has moved from the base only as far as one copy did, while one learner would have gone
//! further on all the rows. AdaGrad's steps add up to about `t = √sum after − √sum before`, and close
//! the share `1 − e^(−pull · t)` of the way to the best weight. So each copy's move is stretched by
//! that share for all the growth, over that share for its own. A move that only one copy has made
//! stays as it is, small moves add up, and moves that have arrived are averaged.
//!
//! Only weight rows are stretched. Every row of data moves the output weights and the bias, so each
//! copy's have arrived.

use super::index::Entry;
use super::network::{NO_ROOM, block_lines};
use super::recipe::{MOST_STRETCH, UNUSED};
use super::sections::{self, Counters, Training};
use super::{Learner, Predictor, Settings, Weights, saved_settings};
use crate::Error;
use crate::file::File;
use crate::memory::{Buffer, Memory};
use crate::optimizer::Descent;
use crate::simd::{floats, floats_mut};

/// A view of a saved model together with its training state.
#[derive(Clone, Copy, Debug)]
pub struct Trained<'a> {
    predictor: Predictor<'a>,
    weights: &'a [f32],
    sums: &'a [f32],
    counters: Counters,
    settings: Settings,
}

impl<'a> Trained<'a> {
    /// Views a file whose blocks the caller has verified. An export is an error.
    pub fn open_verified(file: &File<'a>) -> Result<Self, Error> {
        let predictor = Predictor::open_unverified(file)?;
        let (Weights::Floats(weights), Some((settings, _))) =
            (predictor.weights, saved_settings(file)?)
        else {
            return Err(Error::NoTrainingState);
        };
        let Training { counters, .. } = *file.record(sections::TRAINING)?;
        let sums = file.section(sections::SUMS)?;
        if sums.len() != predictor.parameters.len() {
            return Err(Error::Malformed("section length"));
        }
        Ok(Self { predictor, weights: floats(weights), sums: floats(sums), counters, settings })
    }

    /// The model.
    pub fn predictor(&self) -> &Predictor<'a> {
        &self.predictor
    }

    /// How it learns.
    pub fn settings(&self) -> Settings {
        self.settings
    }

    /// Whether it can have come of `base`, judged by the counts that never fall.
    pub fn may_come_of(&self, base: &Self) -> bool {
        self.predictor.head.rows >= base.predictor.head.rows
            && self.sums.iter().zip(base.sums).all(|(sum, first)| sum >= first)
    }

    /// A value's weight row and count, if it has them.
    fn row(&self, field: usize, value: u32) -> Option<(&'a [f32], u8)> {
        let Predictor { index, connections, .. } = &self.predictor;
        let Entry { address, count, .. } = index.entry(field, value)?;
        let row = self.weights.get(address as usize * connections.shape.granule()..)?;
        Some((row.get(..connections.layouts[field].len.into())?, count))
    }
}

/// Some weights that share a sum of squared gradients, as one model has them.
#[derive(Clone, Copy, PartialEq)]
struct Part<W> {
    weights: W,
    sum: f32,
}

/// How one group of weights is merged.
#[derive(Clone, Copy)]
struct Rule {
    descent: Descent,
    /// How fast steps arrive; `None` takes the plain mean.
    pull: Option<f32>,
}

impl Rule {
    /// Fills in the merged `weights`, and returns their sum.
    fn blend<W: AsRef<[f32]> + PartialEq>(
        self,
        weights: &mut [f32],
        base: &Part<W>,
        copies: impl Iterator<Item = Part<W>> + Clone,
    ) -> f32 {
        // A sum that forgets has no growth to speak of, but it is itself a measure of late use.
        let forgets = self.descent.keep < 1.0;
        let moved = copies.filter(|copy| copy != base);
        let growth = |copy: &Part<W>| {
            f64::from(if forgets { copy.sum } else { copy.sum - base.sum }).max(1e-12)
        };
        let (total, greatest) = moved
            .clone()
            .fold((0.0, 0.0f32), |(total, most), copy| (total + growth(&copy), most.max(copy.sum)));
        let way = |growth: f64| match (self.pull, self.descent.first_sum) {
            (Some(pull), Some(first)) if !forgets => {
                let before = f64::from(base.sum + first);
                let steps = growth / (libm::sqrt(before + growth) + libm::sqrt(before));
                -libm::expm1(-f64::from(pull) * steps)
            }
            _ => 1.0,
        };
        weights.copy_from_slice(base.weights.as_ref());
        for copy in moved {
            if growth(&copy) == total {
                weights.copy_from_slice(copy.weights.as_ref());
                return copy.sum;
            }
            let stretch = (way(total) / way(growth(&copy))).min(MOST_STRETCH);
            let share = (growth(&copy) / total * stretch) as f32;
            for (weight, (after, before)) in
                weights.iter_mut().zip(copy.weights.as_ref().iter().zip(base.weights.as_ref()))
            {
                *weight += share * (after - before);
            }
        }
        if forgets && total > 0.0 { greatest } else { base.sum + total as f32 }
    }
}

/// The models to merge. They must have one shape, and so must the learner that takes the result.
#[derive(Clone, Copy, Debug)]
pub struct Merge<'a> {
    /// The model that every copy went on from; without one, each began untrained.
    pub base: Option<Trained<'a>>,
    /// The copies.
    pub copies: &'a [Trained<'a>],
}

impl Merge<'_> {
    /// Merges a weight that has a sum of its own, and returns that.
    fn one(
        &self,
        descent: Descent,
        weight: &mut f32,
        part: impl Fn(&Trained) -> Part<[f32; 1]>,
    ) -> f32 {
        let base = self.base.as_ref().map_or(Part { weights: [*weight], sum: 0.0 }, &part);
        let rule = Rule { descent, pull: None };
        rule.blend(core::slice::from_mut(weight), &base, self.copies.iter().map(&part))
    }

    /// Gives `learner` the merged output weights, biases and counters.
    pub fn parameters<M: Memory>(&self, learner: &mut Learner<M>) {
        let frame = &mut learner.network.frame;
        let recipe = frame.recipe();
        let lanes = floats_mut(&mut frame.parameters).iter_mut().zip(floats_mut(&mut frame.sums));
        for (at, (weight, sum)) in lanes.enumerate().filter(|(_, (_, sum))| **sum != UNUSED) {
            *sum = self.one(recipe.parameters, weight, |model| Part {
                weights: [floats(model.predictor.parameters)[at]],
                sum: model.sums[at],
            });
        }

        // Each model's bias has learned its own share of negatives.
        let offset = frame.head.offset;
        frame.counters.bias_sum = self.one(recipe.bias, &mut frame.head.bias, |model| Part {
            weights: [model.predictor.head.bias + (model.predictor.head.offset - offset)],
            sum: model.counters.bias_sum,
        });

        let shared = self.base.map_or(0, |base| base.predictor.head.rows);
        let own_rows = |copy: &Trained| copy.predictor.head.rows.saturating_sub(shared);
        let rows = self.copies.iter().map(own_rows).fold(0, u64::saturating_add);
        let mean = |of: fn(&Counters) -> f32| {
            let term = |copy: &Trained| {
                own_rows(copy) as f64 / rows as f64 * f64::from(of(&copy.counters))
            };
            self.copies.iter().map(term).sum::<f64>() as f32
        };
        frame.head.rows = shared.saturating_add(rows);
        if rows > 0 {
            frame.counters.typical_weight = mean(|counters| counters.typical_weight);
            frame.counters.positive_share = mean(|counters| counters.positive_share);
        }
    }

    /// Gives `learner` the merged weight row of one value. `scratch` has room for the longest row.
    pub fn row<M: Memory>(
        &self,
        learner: &mut Learner<M>,
        field: usize,
        value: u32,
        scratch: &mut [f32],
    ) -> Result<(), Error> {
        let Learner { vocabulary, network } = learner;
        let (recipe, connections) = (network.frame.recipe(), network.frame.connections());
        let layout = connections.layouts[field];
        let (len, state) = (usize::from(layout.len), usize::from(layout.state));
        let (base, base_count) = match self.base.and_then(|base| base.row(field, value)) {
            Some(row) => row,
            None => {
                recipe.seed_row(&mut scratch[..len], layout, field, value, 1.0);
                (&scratch[..len], 0)
            }
        };
        let rows = self.copies.iter().filter_map(|copy| copy.row(field, value));
        let count = rows.clone().fold(base_count, |total, (_, count)| {
            total.saturating_add(count.saturating_sub(base_count))
        });

        let address = vocabulary.place(field, value, count)?;
        network.weights.grow(block_lines(&connections, address)).ok_or(NO_ROOM)?;
        let start = address as usize * connections.shape.granule();
        let row = &mut floats_mut(&mut network.weights)[start..][..len];
        let part = |weights| Part::<&[f32]> { weights, sum: weights[state] };
        // Without a base, nothing shows which part of a move the copies share, so none is stretched.
        let rule = Rule { descent: recipe.rows, pull: self.base.map(|_| recipe.pull) };
        row[state] = rule.blend(row, &part(base), rows.map(|(row, _)| part(row)));
        if let Some((ftrl, row)) = recipe.ftrl.zip(row.first_chunk_mut()) {
            ftrl.reconcile(row);
        }
        Ok(())
    }
}
