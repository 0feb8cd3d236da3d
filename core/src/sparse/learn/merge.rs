//! Merging copies of a model that have learned from different rows.
//!
//! A copy's *move* is how far it has taken a weight from the base, and its *growth* is how much it
//! has added to the weight's sum of squared gradients. Then
//!
//! ```text
//! merged weight = base + Σ (growth / total growth) · stretch · move
//! merged sum    = base sum + total growth
//! ```
//!
//! Without the stretch, that mean would move only as far as one copy did, while a single learner
//! would have gone further on all the rows. AdaGrad's steps add up to about `steps`, and are taken
//! to cover the share `progress` of the way to the best weight:
//!
//! ```text
//! steps(growth)    = √(sum before + growth) − √(sum before)
//! progress(growth) = 1 − exp(−pull · steps(growth))
//! stretch          = min(progress(total growth) / progress(growth), MOST_STRETCH)
//! ```
//!
//! So a move that only one copy has made stays as it is, small moves add up, and moves that have
//! reached the best weight are averaged. Only weight rows are stretched: every row of data moves
//! the output weights and the bias, so each copy has taken those all the way.

use super::learner::trainable_weights;
use super::network::{NO_ROOM, block_lines};
use super::recipe::{MOST_STRETCH, UNUSED};
use crate::Error;
use crate::file::File;
use crate::memory::{Buffer, Memory};
use crate::optimizer::Descent;
use crate::simd::{floats, floats_mut};
use crate::sparse::index::IndexEntry;
use crate::sparse::sections::{self, Counters, Training};
use crate::sparse::{Calibration, Learner, Predictor, Settings};

/// A view of a saved model together with its training state.
#[derive(Clone, Copy, Debug)]
pub struct Trained<'a> {
    predictor: Predictor<'a>,
    weights: &'a [f32],
    sums: &'a [f32],
    pending: &'a [f32],
    counters: Counters,
    settings: Settings,
}

impl<'a> Trained<'a> {
    /// Views a file whose blocks the caller has verified. An export is an error.
    pub fn open_verified(file: &File<'a>) -> Result<Self, Error> {
        let predictor = Predictor::open_unverified(file)?;
        let weights = trainable_weights(file, &predictor)?;
        let training: &Training = file.record(sections::TRAINING)?;
        let settings = training.settings()?;
        let counters = training.counters;
        let sums = file.section(sections::SUMS)?;
        let pending = file.section(sections::PENDING)?;
        if sums.len() != predictor.parameters.len() || pending.len() != sums.len() {
            return Err(Error::Malformed("section length"));
        }
        Ok(Self {
            predictor,
            weights: floats(weights),
            sums: floats(sums),
            pending: floats(pending),
            counters,
            settings,
        })
    }

    /// The model.
    pub fn predictor(&self) -> &Predictor<'a> {
        &self.predictor
    }

    /// How it learns.
    pub fn settings(&self) -> Settings {
        self.settings
    }

    fn calibration(&self) -> Calibration {
        self.predictor.calibration.after(self.predictor.head.rows)
    }

    /// Whether it can have been trained on from `base`, judged by the counts that never fall.
    pub fn may_descend_from(&self, base: &Self) -> bool {
        self.predictor.head.rows >= base.predictor.head.rows
            && self.sums.iter().zip(base.sums).all(|(sum, first)| sum >= first)
    }

    /// A value's weight row and count, if it has them.
    fn row(&self, field: usize, value: u32) -> Option<(&'a [f32], u8)> {
        let Predictor { index, connections, .. } = &self.predictor;
        let IndexEntry { address, count, .. } = index.entry(field, value)?;
        let row = self.weights.get(address as usize * connections.geometry.granule()..)?;
        Some((row.get(..connections.layouts[field].len.into())?, count))
    }
}

/// Some weights that share a sum of squared gradients, as one model has them.
#[derive(Clone, Copy, PartialEq)]
struct WeightState<W> {
    weights: W,
    sum: f32,
}

/// The formula above, with the constants of one group of weights.
#[derive(Clone, Copy)]
struct Blender {
    descent: Descent,
    /// How fast weights approach their best values, or `None` to stretch no move.
    pull: Option<f32>,
}

impl Blender {
    /// Whether sums of squared gradients decay.
    fn forgets(self) -> bool {
        self.descent.keep < 1.0
    }

    /// A sum that decays has no growth to speak of, but is itself a measure of recent use.
    fn growth(self, base_sum: f32, sum: f32) -> f64 {
        /// Keeps a copy that has moved from having no say.
        const LEAST_GROWTH: f64 = 1e-12;
        f64::from(if self.forgets() { sum } else { sum - base_sum }).max(LEAST_GROWTH)
    }

    fn progress(self, base_sum: f32, growth: f64) -> f64 {
        match (self.pull, self.descent.first_sum) {
            (Some(pull), Some(first_sum)) if !self.forgets() => {
                let before = f64::from(base_sum + first_sum);
                // The difference of the two roots, in a form that loses no digits.
                let steps = growth / (libm::sqrt(before + growth) + libm::sqrt(before));
                -libm::expm1(-f64::from(pull) * steps)
            }
            _ => 1.0,
        }
    }

    /// Fills in the `merged` weights, and returns their sum of squared gradients.
    fn blend<W: AsRef<[f32]> + PartialEq>(
        self,
        merged: &mut [f32],
        base: &WeightState<W>,
        copies: impl Iterator<Item = WeightState<W>> + Clone,
    ) -> f32 {
        let moved = copies.filter(|copy| copy != base);
        let mut total_growth = 0.0;
        let mut greatest_sum = 0.0f32;
        for copy in moved.clone() {
            total_growth += self.growth(base.sum, copy.sum);
            greatest_sum = greatest_sum.max(copy.sum);
        }
        merged.copy_from_slice(base.weights.as_ref());
        for copy in moved {
            let growth = self.growth(base.sum, copy.sum);
            if growth == total_growth {
                merged.copy_from_slice(copy.weights.as_ref());
                return copy.sum;
            }
            let stretch = self.progress(base.sum, total_growth) / self.progress(base.sum, growth);
            let share = (growth / total_growth * stretch.min(MOST_STRETCH)) as f32;
            let moves = copy.weights.as_ref().iter().zip(base.weights.as_ref());
            for (weight, (after, before)) in merged.iter_mut().zip(moves) {
                *weight += share * (after - before);
            }
        }
        if self.forgets() && total_growth > 0.0 {
            greatest_sum
        } else {
            base.sum + total_growth as f32
        }
    }
}

/// The models to merge. They must have one geometry, and so must the learner that takes the result.
#[derive(Clone, Copy, Debug)]
pub struct Merge<'a> {
    /// The model that every copy went on from; without one, each began untrained.
    pub base: Option<Trained<'a>>,
    /// The copies.
    pub copies: &'a [Trained<'a>],
}

impl Merge<'_> {
    /// Merges one weight that has a sum of its own, and returns the merged sum.
    fn scalar(
        &self,
        descent: Descent,
        weight: &mut f32,
        state_of: impl Fn(&Trained) -> WeightState<[f32; 1]>,
    ) -> f32 {
        let base =
            self.base.as_ref().map_or(WeightState { weights: [*weight], sum: 0.0 }, &state_of);
        let blender = Blender { descent, pull: None };
        blender.blend(core::slice::from_mut(weight), &base, self.copies.iter().map(&state_of))
    }

    /// Gives `learner` the merged output weights, biases and counters.
    pub fn parameters<M: Memory>(&self, learner: &mut Learner<M>) {
        let fixed = &mut learner.network.fixed;
        let recipe = fixed.recipe();
        let lanes = floats_mut(&mut fixed.parameters).iter_mut().zip(floats_mut(&mut fixed.sums));
        for (at, (weight, sum)) in lanes.enumerate() {
            if *sum == UNUSED {
                continue;
            }
            *sum = self.scalar(recipe.parameters, weight, |model| WeightState {
                weights: [floats(model.predictor.parameters)[at]],
                sum: model.sums[at],
            });
        }

        if recipe.is_paced {
            let excesses = floats_mut(&mut fixed.pending).iter_mut();
            for (at, excess) in excesses.enumerate() {
                *excess = 0.0;
                self.scalar(recipe.parameters, excess, |model| WeightState {
                    weights: [model.pending[at]],
                    sum: model.sums[at],
                });
            }
        }

        // Each model's bias was learned under its own share of negatives, so all are put on one
        // footing.
        let offset = fixed.head.offset;
        fixed.counters.bias_sum =
            self.scalar(recipe.bias, &mut fixed.head.bias, |model| WeightState {
                weights: [model.predictor.head.bias + (model.predictor.head.offset - offset)],
                sum: model.counters.bias_sum,
            });

        let shared = self.base.map_or(0, |base| base.predictor.head.rows);
        let own_rows = |copy: &Trained| copy.predictor.head.rows.saturating_sub(shared);
        let rows = self.copies.iter().map(own_rows).fold(0, u64::saturating_add);
        let mean = |of: fn(&Trained) -> f32| {
            let term = |copy: &Trained| own_rows(copy) as f64 / rows as f64 * f64::from(of(copy));
            self.copies.iter().map(term).sum::<f64>() as f32
        };
        fixed.head.rows = shared.saturating_add(rows);
        if rows > 0 {
            fixed.counters.typical_weight = mean(|copy| copy.counters.typical_weight);
            fixed.counters.positive_share = mean(|copy| copy.counters.positive_share);
            let scale = mean(|copy| copy.calibration().scale).min(2.0);
            let shift = mean(|copy| copy.calibration().shift);
            if self.copies.iter().any(|copy| copy.calibration() != Calibration::NONE) {
                fixed.calibration = Calibration { rows: fixed.head.rows, scale, shift };
            }
        }
    }

    /// Adds the tallies of the other copies to those of `learner`, which began as the first copy.
    pub fn tallies<M: Memory>(&self, learner: &mut Learner<M>) {
        let base = self.base.map(|base| base.predictor.crosses).unwrap_or_default();
        for copy in self.copies.iter().skip(1) {
            learner.stage.absorb(&copy.predictor.crosses, &base);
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
        let Learner { vocabulary, network, .. } = learner;
        let recipe = network.fixed.recipe();
        let connections = network.fixed.connections();
        let layout = connections.layouts[field];
        let len = usize::from(layout.len);
        let state = usize::from(layout.state);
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
        let start = address as usize * connections.geometry.granule();
        let row = &mut floats_mut(&mut network.weights)[start..][..len];
        let state_of = |weights| WeightState::<&[f32]> { weights, sum: weights[state] };
        // Without a base, nothing shows which part of a move the copies share, so none is
        // stretched.
        let pull = self.base.is_some().then_some(recipe.pull);
        let blender = Blender { descent: recipe.rows, pull };
        row[state] = blender.blend(row, &state_of(base), rows.map(|(row, _)| state_of(row)));
        if let Some((ftrl, row)) = recipe.ftrl.zip(row.first_chunk_mut()) {
            ftrl.reconcile(row);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ADAGRAD: Descent = Descent { rate: 1.0, first_sum: Some(0.25), keep: 1.0, settling: 0.0 };
    const BASE: WeightState<[f32; 2]> = WeightState { weights: [1.0, -2.0], sum: 0.75 };
    /// They move one weight each, by 1 and by 2, with growths of 15 and 48.
    const COPIES: [WeightState<[f32; 2]>; 2] = [
        WeightState { weights: [2.0, -2.0], sum: 15.75 },
        WeightState { weights: [1.0, 0.0], sum: 48.75 },
    ];

    #[track_caller]
    fn assert_blend(
        blender: Blender,
        copies: &[WeightState<[f32; 2]>],
        weights: [f32; 2],
        sum: f32,
    ) {
        let mut merged = [0.0; 2];
        assert_eq!(blender.blend(&mut merged, &BASE, copies.iter().copied()), sum);
        for (found, expected) in merged.into_iter().zip(weights) {
            assert!((found - expected).abs() < 1e-6, "{merged:?}, not {weights:?}");
        }
    }

    #[test]
    fn moves_are_weighted_by_growth_and_stretched_by_progress() {
        // The sum before is 1, so growths of 15, 48 and 63 make steps of 3, 6 and 7. With a pull of
        // ln 2 the progress is 7/8, 63/64 and 127/128, and the stretches are 127/112 and 127/126.
        let blender = Blender { descent: ADAGRAD, pull: Some(core::f32::consts::LN_2) };
        let first = 1.0 + 15.0 / 63.0 * (127.0 / 112.0);
        let second = -2.0 + 48.0 / 63.0 * (127.0 / 126.0) * 2.0;
        assert_blend(blender, &COPIES, [first, second], 63.75);
    }

    #[test]
    fn a_stretch_is_capped() {
        // With next to no pull, progress is in proportion to steps: the stretches are 7/3 and 7/6.
        let blender = Blender { descent: ADAGRAD, pull: Some(1e-9) };
        let weights = [1.0 + 15.0 / 63.0 * 1.8, -2.0 + 48.0 / 63.0 * (7.0 / 6.0) * 2.0];
        assert_blend(blender, &COPIES, weights, 63.75);
    }

    #[test]
    fn without_a_pull_or_under_sgd_nothing_is_stretched() {
        let mean = [1.0 + 15.0 / 63.0, -2.0 + 48.0 / 63.0 * 2.0];
        assert_blend(Blender { descent: ADAGRAD, pull: None }, &COPIES, mean, 63.75);
        let sgd = Descent { first_sum: None, ..ADAGRAD };
        assert_blend(Blender { descent: sgd, pull: Some(0.1) }, &COPIES, mean, 63.75);
    }

    #[test]
    fn sums_that_decay_stand_in_for_growths() {
        let blender = Blender { descent: Descent { keep: 0.9, ..ADAGRAD }, pull: Some(0.1) };
        assert_blend(blender, &COPIES, [1.0 + 15.75 / 64.5, -2.0 + 48.75 / 64.5 * 2.0], 48.75);
    }

    #[test]
    fn copies_that_have_not_moved_have_no_say() {
        let blender = Blender { descent: ADAGRAD, pull: Some(0.1) };
        assert_blend(blender, &[BASE, COPIES[0], BASE], COPIES[0].weights, COPIES[0].sum);
        assert_blend(blender, &[BASE, BASE], BASE.weights, BASE.sum);
    }
}
