//! Predictions made ahead of learning, and the scale and shift that suit them best.

use pairnet_core::objective::Objective;

use crate::metrics::LabelSums;

/// Newton's method has arrived once a step is shorter than this.
const ARRIVED: f64 = 1e-4;
/// The same for a step that lowers the loss by less than this share.
const LEAST_GAIN: f64 = 1e-4;
const MOST_STEPS: usize = 40;
const MOST_HALVINGS: i32 = 12;
/// No label rate that a float can tell from 0 or 1 needs a larger shift.
const MOST_SHIFT: f64 = 30.0;

/// One row's logit from before it was learned.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ahead {
    pub logit: f32,
    pub label: f32,
    pub weight: f32,
}

/// Brings each wild amount within reach of its prediction, as learning does.
pub(crate) fn tame(objective: Objective, rows: &mut [Ahead]) {
    let mean_weight = (total_weight(rows) / rows.len() as f64) as f32;
    for Ahead { logit, label, weight } in rows {
        *label = objective.tamed(*label, objective.prediction(*logit), *weight / mean_weight);
    }
}

fn total_weight(rows: &[Ahead]) -> f64 {
    rows.iter().map(|row| f64::from(row.weight)).sum()
}

fn mean(rows: &[Ahead], of: impl Fn(&Ahead) -> f32) -> f64 {
    let sum: f64 = rows.iter().map(|row| f64::from(row.weight) * f64::from(of(row))).sum();
    sum / total_weight(rows).max(f64::MIN_POSITIVE)
}

/// How many rows of equal weight would tell as much.
pub(super) fn effective_rows(rows: &[Ahead]) -> f64 {
    let squares: f64 = rows.iter().map(|row| f64::from(row.weight).powi(2)).sum();
    total_weight(rows).powi(2) / squares.max(f64::MIN_POSITIVE)
}

pub(crate) fn label_rate(rows: &[Ahead]) -> f64 {
    mean(rows, |row| row.label)
}

/// How much the logits of a `part` of some rows go with their labels: its share of their covariance.
pub(super) fn agreement(all: &[Ahead], part: &[Ahead]) -> f64 {
    let logit = mean(all, |row| row.logit) as f32;
    let label = label_rate(all) as f32;
    mean(part, |row| (row.logit - logit) * (row.label - label))
}

/// The mean of the rows' predictions, and its variance as an estimate of all rows' mean.
pub(crate) fn mean_prediction(objective: Objective, rows: &[Ahead]) -> (f64, f64) {
    let first = mean(rows, |row| objective.prediction(row.logit));
    let second = mean(rows, |row| (objective.prediction(row.logit) - first as f32).powi(2));
    (first, second / effective_rows(rows).max(1.0))
}

/// The loss of always predicting the rows' label rate.
pub(crate) fn constant_loss(objective: Objective, rows: &[Ahead]) -> f64 {
    let mut sums = LabelSums::new(objective);
    for row in rows {
        sums.push(row.label, row.weight);
    }
    sums.constant_loss()
}

/// Turns a logit into `scale · logit + shift`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Correction {
    pub scale: f64,
    pub shift: f64,
}

impl Correction {
    pub const NONE: Self = Self { scale: 1.0, shift: 0.0 };

    #[inline]
    fn apply(self, row: &Ahead) -> f32 {
        self.scale as f32 * row.logit + self.shift as f32
    }

    /// The mean loss of the corrected logits.
    pub fn loss(self, objective: Objective, rows: &[Ahead]) -> f64 {
        mean(rows, |row| objective.loss(&[self.apply(row)], row.label))
    }

    /// The one with the least loss, given a `prior` of this many rows' worth toward a scale of 1.
    pub fn fit(objective: Objective, rows: &[Ahead], prior: f64) -> Self {
        let prior = prior / effective_rows(rows).max(1.0);
        let count = rows.len().max(1) as f64;
        let mean_weight = (total_weight(rows) / count) as f32;
        let cost = |it: Self| it.loss(objective, rows) + prior * (it.scale - 1.0).powi(2) / 2.0;
        // Starting from a constant suits logits of any size.
        let mut fitted = Self::centred(objective, rows, 0.0, label_rate(rows));
        let mut least_cost = cost(fitted);
        for _ in 0..MOST_STEPS {
            // The slopes and the curvatures of the loss, in the scale and the shift.
            let mut slope = [prior * (fitted.scale - 1.0), 0.0];
            let mut curvature = [prior + f64::EPSILON, 0.0, f64::EPSILON];
            for row in rows {
                let derivatives =
                    objective.derivatives(fitted.apply(row), row.label, row.weight / mean_weight);
                let error = f64::from(derivatives.gradient) / count;
                let bend = f64::from(derivatives.curvature) / count;
                let logit = f64::from(row.logit);
                slope[0] += error * logit;
                slope[1] += error;
                curvature[0] += bend * logit * logit;
                curvature[1] += bend * logit;
                curvature[2] += bend;
            }
            let determinant = curvature[0] * curvature[2] - curvature[1] * curvature[1];
            let scale_step = (curvature[2] * slope[0] - curvature[1] * slope[1]) / determinant;
            let shift_step = (curvature[0] * slope[1] - curvature[1] * slope[0]) / determinant;
            // A whole step can overshoot where one class is rare.
            let mut tries = (0..MOST_HALVINGS).map(|halvings| {
                let length = 0.5f64.powi(halvings);
                let next = Self {
                    scale: fitted.scale - length * scale_step,
                    shift: fitted.shift - length * shift_step,
                };
                (next, cost(next))
            });
            let Some((next, next_cost)) = tries.find(|&(_, cost)| cost <= least_cost) else {
                break;
            };
            fitted = next;
            let gain = least_cost - next_cost;
            least_cost = next_cost;
            if gain < LEAST_GAIN * least_cost {
                break;
            }
        }
        fitted
    }

    /// The one with this `scale` whose mean prediction is `rate`.
    pub fn centred(objective: Objective, rows: &[Ahead], scale: f64, rate: f64) -> Self {
        let total = total_weight(rows).max(f64::MIN_POSITIVE);
        let mut centred = Self { scale, shift: 0.0 };
        for _ in 0..MOST_STEPS {
            let mut excess = -rate;
            let mut slope = f64::MIN_POSITIVE;
            for row in rows {
                let prediction = objective.prediction(centred.apply(row));
                let weight = f64::from(row.weight) / total;
                excess += weight * f64::from(prediction);
                slope += weight * f64::from(objective.slope(prediction));
            }
            if matches!(objective, Objective::Regression(_)) {
                // Its link is a straight line, so one step arrives.
                return Self { scale, shift: -excess / slope };
            }
            // Far from the goal, the slope says little.
            let step = (excess / slope).clamp(-1.5, 1.5);
            centred.shift = (centred.shift - step).clamp(-MOST_SHIFT, MOST_SHIFT);
            if step.abs() < ARRIVED {
                break;
            }
        }
        centred
    }
}
