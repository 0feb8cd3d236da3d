//! How good predictions are: one accumulator, [`Scores`], and the [`Metrics`] that come of it.

mod confusion;
mod constant;
mod curves;
mod groups;
mod measure;
mod ranking;

pub use confusion::{Class, Confusion};
pub(crate) use constant::LabelSums;
pub use constant::constant_log_loss;
pub use curves::{Bin, Curves, Threshold};
pub use groups::{GroupSummary, Ndcg};
pub use measure::Measure;
use pairnet_core::objective::{Objective, most_likely, sigmoid};
use ranking::Ranking;
use serde::Serialize;

use crate::schema::Rows;

/// The measures of some predictions. All but `rows` and `positives` count rows by their weights.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Metrics {
    /// The rows.
    pub rows: u64,
    /// Of two classes, the rows of the positive or second one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub positives: Option<u64>,
    /// The mean loss in nats: the cross-entropy, or for amounts and counts the loss that training
    /// lowers, of which `measure` makes the RMSE or the deviance.
    pub log_loss: f64,
    /// The log loss of the best constant.
    pub constant_log_loss: f64,
    /// The share of rows whose own class is the most likely; NaN for amounts and counts.
    #[serde(skip_serializing_if = "is_nan")]
    pub accuracy: f64,
    /// The chance that a positive outranks a negative, ties counting half: exact. It needs two
    /// classes, and rows of both.
    pub auc: Option<f64>,
    /// The area under the curve of precision against recall, if there are positives. A constant's
    /// is their share.
    pub average_precision: Option<f64>,
    /// The predicted positives, or the predicted total, over the observed, if that is above 0.
    pub calibration: Option<f64>,
    /// For regression, the root of the mean squared error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rmse: Option<f64>,
    /// For amounts and counts, the mean absolute error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mae: Option<f64>,
    /// For counts, the mean Poisson deviance.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deviance: Option<f64>,
    /// How the two losses are shown.
    #[serde(skip)]
    pub measure: Measure,
}

fn is_nan(number: &f64) -> bool {
    number.is_nan()
}

/// Predictions with their labels. For two classes, an exact AUC needs eight bytes of each row.
#[derive(Clone, Debug)]
pub struct Scores {
    objective: Objective,
    rows: u64,
    /// Weighted sums: of the loss, the rows that are right, the predictions, and the absolute errors.
    loss: f64,
    right: f64,
    predicted: f64,
    errors: f64,
    labels: LabelSums,
    /// The sum of the weights as they were before exposures multiplied them.
    row_weight: f64,
    ranking: Ranking,
}

impl Scores {
    /// No rows yet.
    pub fn new(objective: Objective) -> Self {
        Self {
            objective,
            rows: 0,
            loss: 0.0,
            right: 0.0,
            predicted: 0.0,
            errors: 0.0,
            labels: LabelSums::new(objective),
            row_weight: 0.0,
            ranking: Ranking::default(),
        }
    }

    /// Counts one row, given its logit for each of the model's outputs.
    #[inline]
    pub fn push(&mut self, logits: &[f32], label: f32, weight: f32) {
        self.push_rate(logits, label, weight, 1.0);
    }

    /// Counts one of some labelled `rows`.
    #[inline]
    pub(crate) fn push_row(&mut self, logits: &[f32], rows: &Rows, row: usize) {
        self.push_rate(logits, rows.labels[row], rows.weight(row), rows.exposure(row));
    }

    /// Counts a row whose `label` has been divided by its `exposure`, and whose `weight` multiplied.
    #[inline]
    fn push_rate(&mut self, logits: &[f32], label: f32, weight: f32, exposure: f32) {
        let counted = f64::from(weight);
        self.rows += 1;
        self.row_weight += counted / f64::from(exposure);
        self.loss += counted * f64::from(self.objective.loss(logits, label));
        self.labels.push(label, weight);
        if self.objective.scale().is_some() {
            let prediction = self.objective.prediction(logits[0]);
            self.predicted += counted * f64::from(prediction);
            self.errors += counted * f64::from((prediction - label).abs());
            return;
        }
        // A soft label counts as the class that it is nearer to.
        let class = if logits.len() == 1 { usize::from(label > 0.5) } else { label as usize };
        self.right += counted * f64::from(predicted_class(logits) == class);
        let log_odds = match *logits {
            [positive] => positive,
            [first, second] => second - first,
            _ => return,
        };
        self.predicted += counted * f64::from(sigmoid(log_odds));
        self.ranking.push(log_odds, class == 1, weight);
    }

    /// Counts in other rows, if there is memory for them.
    pub fn append(&mut self, other: Self) -> crate::Result<()> {
        self.rows += other.rows;
        self.loss += other.loss;
        self.right += other.right;
        self.predicted += other.predicted;
        self.errors += other.errors;
        self.labels.add(&other.labels);
        self.row_weight += other.row_weight;
        self.ranking.append(other.ranking)
    }

    /// The thresholds, bins and curves, which are empty unless there are two classes.
    pub fn curves(&mut self) -> Curves {
        self.ranking.sort();
        Curves::new(&self.ranking)
    }

    /// The NDCG of the rows as one list.
    pub fn ndcg(&mut self) -> Ndcg {
        self.ranking.sort();
        Ndcg { ndcg: self.ranking.ndcg(u64::MAX), ndcg_at_10: self.ranking.ndcg(10) }
    }

    /// The measures, unless there are no rows of any weight.
    pub fn metrics(mut self) -> Option<Metrics> {
        self.ranking.sort();
        let total = self.labels.weight;
        let positives = self.ranking.positives();
        let observed = self.labels.mean() * total;
        let has_amounts = self.objective.scale().is_some();
        let has_total = positives.is_some() || has_amounts;
        let measure = Measure::new(self.objective, total / self.row_weight);
        let measured = measure.of(self.loss / total);
        (total > 0.0).then(|| Metrics {
            rows: self.rows,
            positives,
            log_loss: self.loss / total,
            constant_log_loss: self.labels.constant_loss(),
            accuracy: if has_amounts { f64::NAN } else { self.right / total },
            auc: self.ranking.auc(),
            average_precision: self.ranking.average_precision(),
            calibration: (has_total && observed > 0.0).then(|| self.predicted / observed),
            rmse: matches!(measure, Measure::Rmse(_)).then_some(measured),
            mae: has_amounts.then(|| self.errors / self.row_weight),
            deviance: matches!(measure, Measure::Deviance(_)).then_some(measured),
            measure,
        })
    }
}

/// The class that a row's logits make most likely.
#[inline]
fn predicted_class(logits: &[f32]) -> usize {
    match *logits {
        [positive] => usize::from(positive > 0.0),
        _ => most_likely(logits),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn auc_is_the_share_of_ordered_pairs_with_ties_counting_half(
            rows in prop::collection::vec((-3i8..3, any::<bool>(), 1u8..4), 1..60),
        ) {
            let mut scores = Scores::new(Objective::Binary);
            let (mut ordered, mut pairs) = (0.0, 0.0);
            for &(logit, positive, weight) in &rows {
                scores.push(&[logit.into()], positive.into(), weight.into());
                for &(other, _, factor) in rows.iter().filter(|other| positive && !other.1) {
                    pairs += f64::from(weight * factor);
                    ordered += f64::from(weight * factor) * (f64::from((logit - other).signum()) + 1.0) / 2.0;
                }
            }
            prop_assert_eq!(scores.metrics().unwrap().auc, (pairs > 0.0).then(|| ordered / pairs));
        }
    }

    #[test]
    fn even_odds_give_the_known_measures() {
        let mut scores = Scores::new(Objective::Binary);
        scores.push(&[0.0], 1.0, 1.0);
        scores.push(&[0.0], 0.0, 3.0);
        let metrics = scores.metrics().unwrap();
        assert!((metrics.log_loss - 2f64.ln()).abs() < 1e-7);
        assert!((metrics.constant_log_loss - 0.562_335_1).abs() < 1e-7);
        assert_eq!((metrics.accuracy, metrics.calibration), (0.75, Some(2.0)));
    }
}
