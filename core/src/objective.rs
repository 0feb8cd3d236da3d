//! What a model's outputs and a row's label mean: the link, the loss, its gradient and its
//! curvature.
//!
//! A model gives each row one or more *logits*. The *link* turns them into *predictions*, and the
//! *loss* measures those against the *label*. Every formula here holds for any finite logit.

use crate::math::{at_least, exp, ln_1p};
use crate::simd::{LINE, Scalar, Simd};

/// The softmax takes no logit to be further below the greatest, so that no probability is
/// subnormal.
const LEAST_EXPONENT: f32 = -70.0;

/// What a model predicts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Objective {
    /// One logit, for the probability of the positive class. A label is 0 or 1.
    #[default]
    Binary,
    /// A logit for each class. A label is the position of the row's class.
    Multiclass,
}

impl Objective {
    /// Whether `label` has a meaning for a model that gives each row this many `outputs`.
    #[inline(always)]
    pub fn accepts(self, label: f32, outputs: usize) -> bool {
        match self {
            Self::Binary => (label == 0.0) | (label == 1.0),
            Self::Multiclass => label as u32 as f32 == label && (label as usize) < outputs,
        }
    }

    /// Turns one row's logits into its predictions.
    #[inline(always)]
    pub fn link(self, outputs: &mut [f32]) {
        match self {
            Self::Binary => outputs[0] = sigmoid(outputs[0]),
            Self::Multiclass => _ = softmax(Scalar, outputs),
        }
    }

    /// The cross-entropy, in nats, of one row's logits against its label.
    #[inline]
    pub fn loss(self, logits: &[f32], label: f32) -> f32 {
        match self {
            Self::Binary => binary_loss(logits[0], label),
            Self::Multiclass => {
                let greatest = greatest(Scalar, logits);
                let total = logits.iter().map(|&logit| relative_odds(logit, greatest)).sum();
                Normalizer { greatest, total }.loss(logits[label as usize])
            }
        }
    }

    /// Puts the [loss](Self::loss) of each of many rows in `out`. `logits` are `[row][output]`.
    ///
    /// # Panics
    /// If the three slices disagree on the number of rows.
    pub fn losses(self, logits: &[f32], labels: &[f32], out: &mut [f32]) {
        let outputs = match self {
            Self::Binary => 1,
            Self::Multiclass => (logits.len() / labels.len().max(1)).max(1),
        };
        assert!(out.len() == labels.len() && logits.len() == labels.len() * outputs);
        if self == Self::Binary {
            // Written over single logits, this loop is vectorized.
            for ((loss, &logit), &label) in out.iter_mut().zip(logits).zip(labels) {
                *loss = binary_loss(logit, label);
            }
        } else {
            for ((loss, row), &label) in out.iter_mut().zip(logits.chunks(outputs)).zip(labels) {
                *loss = self.loss(row, label);
            }
        }
    }

    /// [`Self::link`] and [`Self::loss`] in one pass, over a row that fills whole registers.
    #[inline(always)]
    pub(crate) fn link_with_loss<S: Simd>(self, simd: S, outputs: &mut [f32], label: f32) -> f32 {
        match self {
            Self::Binary => {
                let loss = self.loss(outputs, label);
                self.link(outputs);
                loss
            }
            Self::Multiclass => {
                let own_logit = outputs[label as usize];
                softmax(simd, outputs).loss(own_logit)
            }
        }
    }

    /// Turns one row's predictions into the gradient of its loss with respect to its logits.
    #[inline(always)]
    pub fn gradient(self, predictions: &mut [f32], label: f32) {
        match self {
            Self::Binary => predictions[0] -= label,
            Self::Multiclass => predictions[label as usize] -= 1.0,
        }
    }

    /// The second derivative of the loss with respect to the logit that gave `prediction`.
    #[inline(always)]
    pub fn curvature(self, prediction: f32) -> f32 {
        match self {
            Self::Binary | Self::Multiclass => prediction * (1.0 - prediction),
        }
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

/// `ln(1 + eᶻ)`, where `z` is the logit of the wrong class.
#[inline(always)]
fn binary_loss(logit: f32, label: f32) -> f32 {
    let wrong = logit * (1.0 - 2.0 * label);
    wrong.max(0.0) + ln_1p(exp(-wrong.abs()))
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

    #[test]
    fn extreme_logits_give_finite_results() {
        assert!((0.0..1e-37).contains(&sigmoid(-1e30)));
        assert_eq!((sigmoid(0.0), sigmoid(1e30)), (0.5, 1.0));
        assert!((0.0..1e-37).contains(&Binary.loss(&[1e30], 1.0)));
        assert_eq!(Binary.loss(&[1e30], 0.0), 1e30);
        let mut outputs = [1e30, -1e30, 1e30];
        assert_eq!(Multiclass.loss(&outputs, 1.0), 2e30);
        assert_eq!(Multiclass.link_with_loss(Scalar, &mut outputs, 1.0), 2e30);
        assert_eq!((outputs[0], outputs[2]), (0.5, 0.5));
        assert!(outputs[1].is_normal() && outputs[1] < 1e-30);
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
        for (objective, logits) in [(Binary, &[0.7][..]), (Multiclass, &[0.7, -0.4, 1.1])] {
            let mut predictions = logits.to_vec();
            objective.link(&mut predictions);
            let mut gradient = predictions.clone();
            objective.gradient(&mut gradient, 1.0);
            for output in 0..logits.len() {
                let [below, at, above] = [-STEP, 0.0, STEP].map(|shift| {
                    let mut shifted = logits.to_vec();
                    shifted[output] += shift;
                    objective.loss(&shifted, 1.0)
                });
                let slope = (above - below) / (2.0 * STEP);
                let curvature = (above - 2.0 * at + below) / (STEP * STEP);
                assert!((gradient[output] - slope).abs() < 1e-3);
                assert!((objective.curvature(predictions[output]) - curvature).abs() < 1e-3);
            }
        }
    }

    #[test]
    fn a_label_must_name_a_class() {
        assert!(Binary.accepts(0.0, 1) && Binary.accepts(1.0, 1) && Multiclass.accepts(2.0, 3));
        for label in [-1.0, 0.5, 3.0, f32::NAN, f32::INFINITY] {
            assert!(!Binary.accepts(label, 1) && !Multiclass.accepts(label, 3), "{label}");
        }
    }
}
