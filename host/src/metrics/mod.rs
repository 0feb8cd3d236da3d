//! How good predictions are: one accumulator, [`Scores`], and the [`Metrics`] that come of it.

mod confusion;
mod curves;
mod groups;
mod ranking;

pub use confusion::{Class, Confusion};
pub use curves::{Bin, Curves, Threshold};
pub use groups::{GroupSummary, Ndcg};
use pairnet_core::objective::{Objective, most_likely, sigmoid};
use ranking::Ranking;
use serde::Serialize;

/// The measures of some predictions. All but `rows` and `positives` count rows by their weights.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Metrics {
    /// The rows.
    pub rows: u64,
    /// Of two classes, the rows of the positive or second one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub positives: Option<u64>,
    /// The mean cross-entropy, in nats.
    pub log_loss: f64,
    /// The log loss of always predicting the classes' shares.
    pub constant_log_loss: f64,
    /// The share of rows whose own class is the most likely.
    pub accuracy: f64,
    /// The chance that a positive outranks a negative, ties counting half: exact. It needs two
    /// classes, and rows of both.
    pub auc: Option<f64>,
    /// The area under the curve of precision against recall, if there are positives. A constant's
    /// is their share.
    pub average_precision: Option<f64>,
    /// The predicted positives over the observed ones, if there are any.
    pub calibration: Option<f64>,
}

/// The log loss of the best constant, for classes of these weights.
pub fn constant_log_loss(by_class: &[f64]) -> f64 {
    let total: f64 = by_class.iter().sum();
    let shares = by_class.iter().filter(|&&weight| weight > 0.0).map(|weight| weight / total);
    shares.map(|share| -share * share.ln()).sum::<f64>().abs()
}

/// Predictions with their labels. For two classes, an exact AUC needs eight bytes of each row.
#[derive(Clone, Debug)]
pub struct Scores {
    objective: Objective,
    rows: u64,
    /// Weighted sums: of the loss, the rows that are right, the predicted positives, and each class.
    loss: f64,
    right: f64,
    predicted: f64,
    by_class: Vec<f64>,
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
            by_class: vec![0.0; 2],
            ranking: Ranking::default(),
        }
    }

    /// Counts one row, given its logit for each of the model's outputs.
    #[inline]
    pub fn push(&mut self, logits: &[f32], label: f32, weight: f32) {
        let class = label as usize;
        let counted = f64::from(weight);
        self.rows += 1;
        self.loss += counted * f64::from(self.objective.loss(logits, label));
        self.right += counted * f64::from(predicted_class(logits) == class);
        if self.by_class.len() <= class {
            self.by_class.resize(class + 1, 0.0);
        }
        self.by_class[class] += counted;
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
        self.by_class.resize(self.by_class.len().max(other.by_class.len()), 0.0);
        for (sum, more) in self.by_class.iter_mut().zip(other.by_class) {
            *sum += more;
        }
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
        let total: f64 = self.by_class.iter().sum();
        let positives = self.ranking.positives();
        let observed = self.by_class[1];
        (total > 0.0).then(|| Metrics {
            rows: self.rows,
            positives,
            log_loss: self.loss / total,
            constant_log_loss: constant_log_loss(&self.by_class),
            accuracy: self.right / total,
            auc: self.ranking.auc(),
            average_precision: self.ranking.average_precision(),
            calibration: (positives.is_some() && observed > 0.0).then(|| self.predicted / observed),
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
