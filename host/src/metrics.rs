//! How good two-class predictions are.

use pairnet_core::objective::{Objective, sigmoid};
use rayon::prelude::*;
use serde::Serialize;

/// The measures of some predictions. All but `rows` and `positives` count rows by their weights.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Metrics {
    /// The rows.
    pub rows: u64,
    /// The positive rows.
    pub positives: u64,
    /// The mean cross-entropy, in nats.
    pub log_loss: f64,
    /// The log loss of always predicting the share of positives.
    pub constant_log_loss: f64,
    /// The share of rows on the right side of one half.
    pub accuracy: f64,
    /// The chance that a positive outranks a negative, ties counting half: exact. It needs both.
    pub auc: Option<f64>,
    /// The predicted positives over the observed ones, if there are any.
    pub calibration: Option<f64>,
}

/// The log loss of the best constant, for labels that are positive at this rate.
pub fn constant_log_loss(rate: f64) -> f64 {
    [rate, 1.0 - rate]
        .iter()
        .filter(|&&share| share > 0.0)
        .map(|share| -share * share.ln())
        .sum::<f64>()
        .abs()
}

/// Predictions with their labels. An exact AUC needs them all, at eight bytes each.
#[derive(Clone, Debug, Default)]
pub struct Scores {
    /// Each row's logit and its weight, which is negated for a negative.
    rows: Vec<(f32, f32)>,
    /// Weighted sums of the loss, the probabilities and the rows that are right.
    sums: [f64; 3],
}

impl Scores {
    /// Counts one row.
    #[inline]
    pub fn push(&mut self, logit: f32, positive: bool, weight: f32) {
        self.rows.push((logit + 0.0, if positive { weight } else { -weight }));
        let terms = [
            Objective::Binary.loss(&[logit], positive.into()),
            sigmoid(logit),
            f32::from((logit > 0.0) == positive),
        ];
        self.sums
            .iter_mut()
            .zip(terms)
            .for_each(|(sum, term)| *sum += f64::from(weight) * f64::from(term));
    }

    /// Counts in other rows.
    pub fn append(&mut self, mut other: Self) {
        self.rows.append(&mut other.rows);
        self.sums.iter_mut().zip(other.sums).for_each(|(sum, more)| *sum += more);
    }

    /// The measures, unless there are no rows of any weight.
    pub fn metrics(mut self) -> Option<Metrics> {
        // An order on the bits that agrees with the floats' own, and breaks ties, so that sums do
        // not depend on how the sort was shared out.
        let key = |&(logit, weight): &(f32, f32)| {
            let bits = logit.to_bits();
            u64::from(bits ^ ((bits as i32 >> 31) as u32 | 1 << 31)) << 32
                | u64::from(weight.to_bits())
        };
        self.rows.par_sort_unstable_by_key(key);
        let (mut positives, mut negatives, mut ordered_pairs) = (0.0, 0.0, 0.0);
        for tied in self.rows.chunk_by(|a, b| a.0 == b.0) {
            let add = |(up, down): (f64, f64), row: &(f32, f32)| {
                (up + f64::from(row.1.max(0.0)), down - f64::from(row.1.min(0.0)))
            };
            let (up, down) = tied.iter().fold((0.0, 0.0), add);
            ordered_pairs += up * (negatives + down / 2.0);
            (positives, negatives) = (positives + up, negatives + down);
        }
        let ([loss, predicted, right], total) = (self.sums, positives + negatives);
        (total > 0.0).then(|| Metrics {
            rows: self.rows.len() as u64,
            positives: self.rows.iter().filter(|row| row.1.is_sign_positive()).count() as u64,
            log_loss: loss / total,
            constant_log_loss: constant_log_loss(positives / total),
            accuracy: right / total,
            auc: (positives * negatives > 0.0).then(|| ordered_pairs / (positives * negatives)),
            calibration: (positives > 0.0).then(|| predicted / positives),
        })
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
            let mut scores = Scores::default();
            let (mut ordered, mut pairs) = (0.0, 0.0);
            for &(logit, positive, weight) in &rows {
                scores.push(logit.into(), positive, weight.into());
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
        let mut scores = Scores::default();
        scores.push(0.0, true, 1.0);
        scores.push(0.0, false, 3.0);
        let metrics = scores.metrics().unwrap();
        assert!((metrics.log_loss - 2f64.ln()).abs() < 1e-7);
        assert!((metrics.constant_log_loss - 0.562_335_1).abs() < 1e-7);
        assert_eq!((metrics.accuracy, metrics.calibration), (0.75, Some(2.0)));
    }
}
