//! The health check: whether a model that has just learned may replace a file.
//!
//! A model is judged by its loss on *later rows*, which were predicted before it learned them or
//! their neighbours: validation rows, and those predicted [`Ahead`] of learning. Rows that come
//! grouped by label can judge nothing, since each is then like the last; [`Runs`] tells those.

mod ahead;
mod runs;

use std::fmt;

pub(crate) use ahead::{Ahead, Correction, constant_loss, label_rate, mean_prediction, tame};
use pairnet_core::objective::Objective;
pub(crate) use runs::Runs;

use crate::flag::LEARNING_RATE;

/// In fewer rows, one strange row can be the whole loss.
const FEWEST_ROWS: u64 = 25;
/// A loss is clearly worse than another if it is over this many times as high. A sound model can be a
/// tenth worse than the constant of a period whose label rate it could not know.
const CLEARLY_WORSE: f64 = 1.25;
/// Up to this many times another loss, one is about as good.
const AS_GOOD: f64 = 1.1;
/// The loss must also be higher by this much over the root of the rows, which chance does not reach.
const CHANCE: f64 = 3.0;
/// Predictions contradict the labels if turning them round beats a constant by this many nats in all,
/// which is five standard deviations.
const CONTRADICTION: f64 = 12.5;

/// A probability is as good as 0 or 1 at a logit of 30. Only weights that have been blown up, by value
/// weights out of all scale or by the learning rate, reach this one.
const WILD_LOGIT: f32 = 1000.0;

/// Why a model should not replace a file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Harm {
    WorseThanConstant {
        loss: f64,
        constant: f64,
    },
    WorseThanResumed {
        loss: f64,
        before: f64,
    },
    /// The weights have blown up, so that a row has this logit.
    Wild(f32),
    /// The labels run against what the model had learned.
    Contradicted,
    /// The rows come grouped by label, and the longest run is as given.
    Sorted {
        rows: u64,
        /// What its labels are called.
        labels: &'static str,
    },
}

impl fmt::Display for Harm {
    /// The text names options, and so is for a [`Message`](crate::Message).
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::WorseThanConstant { loss, constant } => write!(
                out,
                "the model is clearly worse than a constant, with a log loss of {} against {constant:.2}; if it has diverged, try a lower {LEARNING_RATE}",
                shown(loss)
            ),
            Self::WorseThanResumed { loss, before } => write!(
                out,
                "the model is clearly worse than the one that was resumed, with a log loss of {} against {before:.2}",
                shown(loss)
            ),
            Self::Wild(logit) => write!(out, "a logit reaches {logit:.1e}, so learning these rows would ruin the model; check that their value weights and the {LEARNING_RATE} are in scale"),
            Self::Contradicted => out.write_str(
                "the labels contradict what the model has learned, and it would do better with its predictions turned round; check whether the classes are swapped",
            ),
            Self::Sorted { rows, labels } => write!(
                out,
                "the rows look sorted by label ({rows} {labels} in a row), which leaves a model that knows only the last label; give them in mixed order"
            ),
        }
    }
}

/// A loss, which can be as large as a float.
fn shown(loss: f64) -> String {
    if loss < 1e4 { format!("{loss:.2}") } else { format!("{loss:.1e}") }
}

fn is_clearly_worse(loss: f64, other: f64, rows: u64) -> bool {
    rows >= FEWEST_ROWS && loss > CLEARLY_WORSE * other + CHANCE / (rows as f64).sqrt()
}

/// Judges a model by its `loss` on some rows, beside a `constant`'s and that of the model `before`.
pub(crate) fn judge_loss(rows: u64, loss: f64, constant: f64, before: Option<f64>) -> Option<Harm> {
    // No model matches a constant that is told the only label. If the model before was as far from
    // one, the rows are unusual, and learning has done no harm.
    let is_as_before = before.is_some_and(|before| loss <= AS_GOOD * before);
    if constant > 0.0 && !is_as_before && is_clearly_worse(loss, constant, rows) {
        return Some(Harm::WorseThanConstant { loss, constant });
    }
    let before = before?;
    is_clearly_worse(loss, before, rows).then_some(Harm::WorseThanResumed { loss, before })
}

/// The first of some rows whose logit is wild, which no label makes it.
pub(crate) fn judge_logits(objective: Objective, logits: &[f32]) -> Option<(usize, Harm)> {
    // An amount's logit has no ceiling: it follows the labels.
    if matches!(objective, Objective::Regression(_)) {
        return None;
    }
    let row = logits.iter().position(|logit| logit.abs() > WILD_LOGIT)?;
    Some((row, Harm::Wild(logits[row])))
}

/// Judges predictions that were made ahead of learning, once they are scaled by at least `least_scale`.
/// A changed label rate is no fault of the model's, so they are given the best shift.
pub(crate) fn judge_ahead(
    objective: Objective,
    predictions: &[Ahead],
    least_scale: f64,
) -> Option<Harm> {
    let rows = ahead::effective_rows(predictions);
    let constant = constant_loss(objective, predictions);
    if rows < FEWEST_ROWS as f64 || constant == 0.0 {
        return None;
    }
    let best = Correction::fit(objective, predictions, 0.0);
    // Amounts that vary more than their scale says gain more nats by chance.
    let chance = if objective.scale().is_some() { (2.0 * constant).max(1.0) } else { 1.0 };
    if best.scale < 0.0
        && (constant - best.loss(objective, predictions)) * rows > chance * CONTRADICTION
    {
        return Some(Harm::Contradicted);
    }
    judge_scaled(objective, predictions, best.scale.clamp(least_scale, 1.0))
}

/// Judges some `new` rows together with the `earlier` ones just before them, since a few rows alone
/// can show nothing. They are blamed only if they have a part in the contradiction.
pub(crate) fn judge_new_rows(
    objective: Objective,
    earlier: &[Ahead],
    new: &[Ahead],
) -> Option<Harm> {
    let all = [earlier, new].concat();
    if ahead::agreement(&all, &all) >= 0.0 || ahead::agreement(&all, new) >= 0.0 {
        return None;
    }
    judge_ahead(objective, &all, 0.0)
}

/// Judges predictions at this `scale`, and with the best shift.
pub(crate) fn judge_scaled(
    objective: Objective,
    predictions: &[Ahead],
    scale: f64,
) -> Option<Harm> {
    let rows = ahead::effective_rows(predictions) as u64;
    let centred = Correction::centred(objective, predictions, scale, label_rate(predictions));
    judge_loss(
        rows,
        centred.loss(objective, predictions),
        constant_loss(objective, predictions),
        None,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Rows whose true logit is -3, -1 or 1, predicted as `scale` times that.
    fn predictions(scale: f32) -> Vec<Ahead> {
        let mut random = fastrand::Rng::with_seed(1);
        let row = |row: usize| {
            let logit = [-3.0, -1.0, 1.0][row % 3];
            let label = f32::from(random.f32() < pairnet_core::objective::sigmoid(logit));
            Ahead { logit: scale * logit, label, weight: 1.0 }
        };
        (0..6000).map(row).collect()
    }

    #[test]
    fn the_fitted_scale_undoes_overconfidence() {
        let fitted = Correction::fit(Objective::Binary, &predictions(2.0), 0.0);
        assert!((fitted.scale - 0.5).abs() < 0.03 && fitted.shift.abs() < 0.1, "{fitted:?}");
    }

    #[test]
    fn only_wild_or_inverted_predictions_are_harmful() {
        assert_eq!(judge_ahead(Objective::Binary, &predictions(1.0), 1.0), None);
        assert_eq!(judge_ahead(Objective::Binary, &predictions(0.0), 1.0), None);
        assert_eq!(judge_ahead(Objective::Binary, &predictions(8.0), 0.2), None);
        assert!(matches!(
            judge_ahead(Objective::Binary, &predictions(8.0), 1.0),
            Some(Harm::WorseThanConstant { .. })
        ));
        assert!(matches!(
            judge_ahead(Objective::Binary, &predictions(1e6), 0.2),
            Some(Harm::WorseThanConstant { .. })
        ));
        assert_eq!(
            judge_ahead(Objective::Binary, &predictions(-0.1), 1.0),
            Some(Harm::Contradicted)
        );
    }
}
