//! What a model's outputs and a row's label mean: the link, the loss, its gradient and its
//! curvature.
//!
//! A model gives each row one or more *logits*. The *link* turns them into *predictions*, and the
//! *loss* measures those against the *label*. Every formula here holds for any finite logit.

mod saved;
mod scale;

pub use saved::SECTION;
pub use scale::Scale;

use crate::Error;
use crate::cell::Cell;
use crate::math::{at_least, exp, ln, ln_1p};
use crate::simd::{HAS_VECTORS, LINE, Scalar, Simd};

/// Beyond this logit a probability's error is as good as constant, and its square would turn
/// subnormal.
pub(crate) const SATURATED: f32 = 30.0;

/// The largest amount or count. Sums of squares of larger ones would leave the floats' range.
pub const MAX_AMOUNT: f32 = 1e18;

/// The softmax takes no logit to be further below the greatest, so that no probability is
/// subnormal.
const LEAST_EXPONENT: f32 = -70.0;

/// Whether this build has regression and Poisson models.
pub(crate) const AMOUNTS: bool = cfg!(feature = "amounts");

/// What a model predicts. Labels and predictions are always in the user's units.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Objective {
    /// One logit, for the probability of the positive class. A label is from 0 to 1.
    #[default]
    Binary,
    /// A logit for each class. A label is the position of the row's class.
    Multiclass,
    /// One logit, for the mean of any number. The loss is the squared error.
    Regression(Scale),
    /// One logit, for the mean of a number that is 0 or more. The loss is the Poisson deviance.
    ///
    /// A count over some exposure is learned as the label `count / exposure` with the weight
    /// `exposure`, which has the same loss. So the link gives a rate.
    Poisson {
        /// The usual size of those rates.
        scale: Scale,
        /// The position of the exposure among the schema's columns.
        exposure: Option<usize>,
    },
}

impl Objective {
    /// The same objective of a sparse model, in a way that lets a build without amounts drop their code.
    #[inline(always)]
    pub(crate) fn as_built(self) -> Self {
        if AMOUNTS { self } else { Self::Binary }
    }

    /// The name that users see and choose by.
    pub fn name(self) -> &'static str {
        match self {
            Self::Binary => "binary",
            Self::Multiclass => "multiclass",
            Self::Regression(_) => "regression",
            Self::Poisson { .. } => "poisson",
        }
    }

    /// The usual size of its labels, if those are amounts or counts.
    #[inline(always)]
    pub fn scale(self) -> Option<Scale> {
        match self {
            Self::Binary | Self::Multiclass => None,
            Self::Regression(scale) | Self::Poisson { scale, .. } => Some(scale),
        }
    }

    /// The position of the exposure among the schema's columns, if there is one.
    #[inline(always)]
    pub fn exposure(self) -> Option<usize> {
        if let Self::Poisson { exposure, .. } = self { exposure } else { None }
    }

    /// Whether `label` has a meaning for a model that gives each row this many `outputs`.
    #[inline(always)]
    pub fn accepts(self, label: f32, outputs: usize) -> bool {
        match self {
            Self::Binary => (0.0..=1.0).contains(&label),
            Self::Multiclass => label as u32 as f32 == label && (label as usize) < outputs,
            Self::Regression(_) => label.abs() <= MAX_AMOUNT,
            Self::Poisson { .. } => (0.0..=f32::MAX).contains(&label),
        }
    }

    /// Parts labels in two, for statistics that count rows: the positives, the amounts above the
    /// mean, or all classes but the first.
    #[inline(always)]
    pub fn is_high(self, label: f32) -> bool {
        label > self.scale().map_or(0.5, |scale| scale.mean)
    }

    /// Turns one row's logits into its predictions.
    #[inline(always)]
    pub fn link(self, outputs: &mut [f32]) {
        match self {
            Self::Binary => outputs[0] = sigmoid(outputs[0]),
            Self::Multiclass => _ = softmax(Scalar, outputs),
            Self::Regression(scale) => outputs[0] = scale.mean + scale.unit() * outputs[0],
            Self::Poisson { scale, .. } => {
                outputs[0] = scale.mean * exp(scale.log_ratio(outputs[0]));
            }
        }
    }

    /// The prediction of a row that has only this logit.
    #[inline(always)]
    pub fn prediction(self, logit: f32) -> f32 {
        let mut output = [logit];
        self.link(&mut output);
        output[0]
    }

    /// How fast the `prediction` of a row's only logit rises with that logit.
    #[inline(always)]
    pub fn slope(self, prediction: f32) -> f32 {
        match self {
            Self::Binary | Self::Multiclass => prediction * (1.0 - prediction),
            Self::Regression(scale) => scale.unit(),
            Self::Poisson { scale, .. } => scale.log_unit() * prediction,
        }
    }

    /// The second derivative of the loss with respect to the logit that gave `prediction`.
    #[inline(always)]
    pub fn curvature(self, prediction: f32) -> f32 {
        self.slope(prediction) * self.error_factor()
    }

    /// The first derivative over the prediction's error.
    #[inline(always)]
    fn error_factor(self) -> f32 {
        match self {
            Self::Binary | Self::Multiclass => 1.0,
            Self::Regression(scale) => 0.5 / scale.deviation,
            Self::Poisson { scale, .. } => scale.log_unit() / scale.dispersion(),
        }
    }

    /// The loss, in nats, of one row's logits against its label: the cross-entropy, or for amounts
    /// and counts the log-likelihood that a perfect prediction would gain.
    #[inline(always)]
    pub fn loss(self, logits: &[f32], label: f32) -> f32 {
        match self {
            Self::Binary => binary_loss(logits[0], label),
            Self::Multiclass => {
                let greatest = greatest(Scalar, logits);
                let total = logits.iter().map(|&logit| relative_odds(logit, greatest)).sum();
                Normalizer { greatest, total }.loss(logits[label as usize])
            }
            Self::Regression(scale) => {
                let deviations = (self.prediction(logits[0]) - label) / scale.deviation;
                (0.5 * deviations * deviations).min(f32::MAX)
            }
            Self::Poisson { scale, .. } => {
                let rate = self.prediction(logits[0]);
                let half_deviance = label * ln(label / rate) + rate - label;
                (half_deviance / scale.dispersion()).min(f32::MAX)
            }
        }
    }

    /// Puts the [loss](Self::loss) of each of many rows in `out`. `logits` are `[row][output]`.
    ///
    /// # Panics
    /// If the three slices disagree on the number of rows.
    pub fn losses(self, logits: &[f32], labels: &[f32], out: &mut [f32]) {
        let outputs = match self {
            Self::Multiclass => (logits.len() / labels.len().max(1)).max(1),
            _ => 1,
        };
        assert!(out.len() == labels.len() && logits.len() == labels.len() * outputs);
        if self == Self::Multiclass {
            for ((loss, row), &label) in out.iter_mut().zip(logits.chunks(outputs)).zip(labels) {
                *loss = self.loss(row, label);
            }
            return;
        }
        self.specialize(
            #[inline(always)]
            |objective| {
                for ((loss, &logit), &label) in out.iter_mut().zip(logits).zip(labels) {
                    *loss = objective.loss(&[logit], label);
                }
            },
        );
    }

    /// Runs `work`, an `#[inline(always)]` closure, compiled for this objective of one logit alone.
    /// A loop in it then has no branch on the objective, and is vectorized.
    #[inline(always)]
    pub fn specialize<R>(self, work: impl FnOnce(Self) -> R) -> R {
        match self {
            _ if !HAS_VECTORS => work(self),
            Self::Binary | Self::Multiclass => work(Self::Binary),
            Self::Regression(scale) => work(Self::Regression(scale)),
            Self::Poisson { scale, exposure } => work(Self::Poisson { scale, exposure }),
        }
    }

    /// Turns one row's logits, which fill whole registers, into the gradient of its loss with respect
    /// to them. Returns that loss.
    #[inline(always)]
    pub(crate) fn errors_with_loss<S: Simd>(self, simd: S, outputs: &mut [f32], label: f32) -> f32 {
        if self == Self::Multiclass {
            let own_logit = outputs[label as usize];
            let loss = softmax(simd, outputs).loss(own_logit);
            outputs[label as usize] -= 1.0;
            return loss;
        }
        let logit = outputs[0];
        outputs.fill(0.0);
        outputs[0] = self.derivatives(logit, label, 1.0).gradient;
        self.loss(&[logit], self.tamed(label, self.prediction(logit), 1.0))
    }

    /// The derivatives of a row's loss, times its `weight`, with respect to its only logit. The weight
    /// is relative to the mean one.
    #[inline(always)]
    pub fn derivatives(self, logit: f32, label: f32, weight: f32) -> Derivatives {
        let prediction;
        let error;
        if let Some(scale) = self.scale() {
            prediction = self.prediction(logit);
            error = scale.believable(prediction - label, weight);
        } else {
            prediction = sigmoid(logit.clamp(-SATURATED, SATURATED));
            error = prediction - label;
        }
        let gradient = weight * self.error_factor() * error;
        Derivatives { gradient, curvature: weight * self.curvature(prediction) }
    }

    /// The label that learning takes this one for: a wild amount is brought within reach of its
    /// `prediction`. The `weight` is relative to the mean one.
    #[inline(always)]
    pub fn tamed(self, label: f32, prediction: f32, weight: f32) -> f32 {
        let Some(scale) = self.scale() else { return label };
        let error = scale.believable(prediction - label, weight);
        if error == prediction - label { label } else { prediction - error }
    }
}

/// The first two derivatives of a loss with respect to a logit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Derivatives {
    /// The first.
    pub gradient: f32,
    /// The second.
    pub curvature: f32,
}

/// The exposure in a cell.
#[inline]
pub fn exposure(cell: Cell) -> Result<f32, Error> {
    match cell.number() {
        Some(exposure) if (1e-15..=1e15).contains(&exposure) => Ok(exposure),
        _ => Err(Error::Cell("an exposure is a number above 0, from 1e-15 to 1e15")),
    }
}

/// The probability that a logit stands for.
#[inline(always)]
pub fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + exp(-logit))
}

/// The class with the greatest logit or probability; the first of them in a tie.
#[inline]
pub fn most_likely(scores: &[f32]) -> usize {
    (0..scores.len()).fold(0, |best, class| if scores[class] > scores[best] { class } else { best })
}

/// `ln(1 + eᶻ) − label · z`, where `z` is the logit.
#[inline(always)]
fn binary_loss(logit: f32, label: f32) -> f32 {
    (logit.max(0.0) - label * logit) + ln_1p(exp(-logit.abs()))
}

/// The softmax's denominator, `e^greatest · total`, in a form that cannot overflow.
struct Normalizer {
    /// The greatest logit.
    greatest: f32,
    /// `Σ exp(logit − greatest)`.
    total: f32,
}

impl Normalizer {
    /// The loss of a row whose own class has this logit.
    #[inline(always)]
    fn loss(self, own_logit: f32) -> f32 {
        self.greatest - own_logit + libm::logf(self.total)
    }
}

/// Turns logits that fill whole registers into probabilities.
#[inline(always)]
fn softmax<S: Simd>(simd: S, logits: &mut [f32]) -> Normalizer {
    let greatest = greatest(simd, logits);
    let mut totals = simd.splat(0.0);
    for register in logits.chunks_exact_mut(S::LANES) {
        for logit in &mut *register {
            *logit = relative_odds(*logit, greatest);
        }
        totals = totals + simd.load(register);
    }
    let total = simd.sum(totals);
    for register in logits.chunks_exact_mut(S::LANES) {
        simd.store(simd.load(register) / simd.splat(total), register);
    }
    Normalizer { greatest, total }
}

#[inline(always)]
fn greatest<S: Simd>(simd: S, logits: &[f32]) -> f32 {
    let mut most = simd.splat(f32::MIN);
    for register in logits.chunks_exact(S::LANES) {
        most = simd.max(most, simd.load(register));
    }
    let lanes = &mut [0.0; LINE][..S::LANES];
    simd.store(most, lanes);
    lanes.iter().fold(f32::MIN, |most, &lane| Scalar.max(most, lane))
}

/// A class's probability over that of the most likely class.
#[inline(always)]
fn relative_odds(logit: f32, greatest: f32) -> f32 {
    exp(at_least(logit - greatest, LEAST_EXPONENT))
}

#[cfg(test)]
mod tests {
    use super::Objective::{Binary, Multiclass};
    use super::*;

    const SCALE: Scale = Scale { mean: 2.0, deviation: 1.5, reach: 30.0 };
    const REGRESSION: Objective = Objective::Regression(SCALE);
    const POISSON: Objective = Objective::Poisson { scale: SCALE, exposure: None };

    #[test]
    fn a_wild_label_counts_as_one_within_reach() {
        for objective in [REGRESSION, POISSON] {
            assert_eq!(objective.prediction(0.0), 2.0);
            assert_eq!(objective.tamed(1e12, 2.0, 1.0), 32.0);
            assert_eq!(
                objective.derivatives(0.0, 1e12, 1.0),
                objective.derivatives(0.0, 32.0, 1.0)
            );
        }
        // One event in a short exposure is a high rate, and no wild one.
        assert_eq!(POISSON.tamed(365.0, 2.0, 1.0 / 365.0), 365.0);
    }

    #[test]
    fn extreme_logits_give_finite_results() {
        assert!((0.0..1e-37).contains(&sigmoid(-1e30)));
        assert_eq!((sigmoid(0.0), sigmoid(1e30)), (0.5, 1.0));
        assert!((0.0..1e-37).contains(&Binary.loss(&[1e30], 1.0)));
        assert_eq!(Binary.loss(&[1e30], 0.0), 1e30);
        let mut outputs = [1e30, -1e30, 1e30];
        assert_eq!(Multiclass.loss(&outputs, 1.0), 2e30);
        assert_eq!(Multiclass.errors_with_loss(Scalar, &mut outputs, 1.0), 2e30);
        assert_eq!(outputs, [0.5, -1.0, 0.5]);
        for logit in [-1e30, 1e30] {
            assert!(
                POISSON.prediction(logit).is_normal() && POISSON.loss(&[logit], 3.0).is_finite()
            );
        }
    }

    #[test]
    fn two_classes_have_the_same_losses_under_both_objectives() {
        let labels = [1.0, 0.0, 1.0];
        let mut binary = [0.0; 3];
        let mut multiclass = [0.0; 3];
        Binary.losses(&[1.0, 1.0, 0.0], &labels, &mut binary);
        Multiclass.losses(&[0.0, 1.0, 2.0, 3.0, 5.0, 5.0], &labels, &mut multiclass);
        for (row, expected) in [0.313_261_7, 1.313_261_7, 2f32.ln()].into_iter().enumerate() {
            assert!((binary[row] - expected).abs() < 1e-6);
            assert!((multiclass[row] - expected).abs() < 1e-6);
        }
    }

    #[test]
    fn gradient_and_curvature_are_the_derivatives_of_the_loss() {
        const STEP: f32 = 0.05;
        for objective in [Binary, REGRESSION, POISSON] {
            for label in [0.0, 0.3, 1.0] {
                let [below, at, above] =
                    [-STEP, 0.0, STEP].map(|shift| objective.loss(&[0.7 + shift], label));
                let Derivatives { gradient, curvature } = objective.derivatives(0.7, label, 1.0);
                assert!((gradient - (above - below) / (2.0 * STEP)).abs() < 1e-3);
                assert!((curvature - (above - 2.0 * at + below) / (STEP * STEP)).abs() < 1e-3);
            }
        }
        let logits = [0.7, -0.4, 1.1];
        let mut errors = logits;
        Multiclass.errors_with_loss(Scalar, &mut errors, 1.0);
        for (class, error) in errors.into_iter().enumerate() {
            let [below, above] = [-STEP, STEP].map(|shift| {
                let mut shifted = logits;
                shifted[class] += shift;
                Multiclass.loss(&shifted, 1.0)
            });
            assert!((error - (above - below) / (2.0 * STEP)).abs() < 1e-3);
        }
    }

    #[test]
    fn a_label_must_name_a_class() {
        assert!(Binary.accepts(0.0, 1) && Binary.accepts(1.0, 1) && Multiclass.accepts(2.0, 3));
        assert!(Binary.accepts(0.5, 1) && !Multiclass.accepts(0.5, 3));
        for label in [-1.0, 3.0, f32::NAN, f32::INFINITY] {
            assert!(!Binary.accepts(label, 1) && !Multiclass.accepts(label, 3), "{label}");
        }
    }
}
