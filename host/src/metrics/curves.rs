//! What a choice of threshold gives, and whether probabilities mean what they say.

use pairnet_core::objective::sigmoid;
use serde::Serialize;

use super::ranking::{Ranking, Tie};

/// The recalls for which the table has a threshold.
const RECALLS: [f64; 8] = [0.1, 0.25, 0.5, 0.6, 0.7, 0.8, 0.9, 0.99];
/// The bins of calibration, each with about the same weight of rows.
const BINS: f64 = 10.0;
/// The curves get a point whenever either class has gone on by this share.
const STEP: f64 = 1.0 / 200.0;

/// Predictions of two classes, from the highest down. Shares count rows by their weights.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Curves {
    /// The highest threshold that reaches each of some recalls.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub thresholds: Vec<Threshold>,
    /// Tenths of the rows, from the lowest predictions up. Equal predictions share a bin.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calibration_bins: Vec<Bin>,
    /// At most about 400 points of `[false positive rate, recall]`, from `[0, 0]` to `[1, 1]`.
    #[serde(skip)]
    pub roc: Vec<[f64; 2]>,
    /// `[recall, precision]` at the same thresholds, less the first, which flags no row.
    #[serde(skip)]
    pub precision_recall: Vec<[f64; 2]>,
}

/// What comes of flagging the rows whose prediction is at least `threshold`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Threshold {
    /// A probability.
    pub threshold: f32,
    /// The rows that are flagged.
    pub rows: u64,
    /// The share of those that are positive.
    pub precision: f64,
    /// The share of the positives that are flagged.
    pub recall: f64,
}

/// The rows with predictions in one range.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Bin {
    /// The lowest prediction.
    pub from: f32,
    /// The highest.
    pub to: f32,
    /// The rows.
    pub rows: u64,
    /// Their mean prediction.
    pub predicted: f64,
    /// The share of them that are positive.
    pub observed: f64,
}

impl Curves {
    /// Those of a sorted ranking. Without rows of both classes, there are only bins.
    pub(super) fn new(ranking: &Ranking) -> Self {
        let all = ranking.total();
        let mut curves = Self { calibration_bins: bins(ranking, all.weight()), ..Self::default() };
        if all.positives == 0.0 || all.negatives == 0.0 {
            return curves;
        }
        let mut last_point = [0.0, 0.0];
        curves.roc.push(last_point);
        let mut flagged = Tie::default();
        for (threshold, tie) in probabilities(ranking) {
            let recall_before = flagged.positives / all.positives;
            flagged.add(tie);
            let recall = flagged.positives / all.positives;
            let precision = flagged.positives / flagged.weight();
            if RECALLS.iter().any(|&wanted| recall_before < wanted && wanted <= recall) {
                let rows = flagged.rows;
                curves.thresholds.push(Threshold { threshold, rows, precision, recall });
            }
            let point = [flagged.negatives / all.negatives, recall];
            let has_moved = point[0] - last_point[0] >= STEP || recall - last_point[1] >= STEP;
            if has_moved || flagged.rows == all.rows {
                curves.roc.push(point);
                curves.precision_recall.push([recall, precision]);
                last_point = point;
            }
        }
        curves
    }
}

/// The rows of each probability, from the highest down. Log-odds that differ can round to one
/// probability, and then no threshold parts them.
fn probabilities(ranking: &Ranking) -> impl Iterator<Item = (f32, Tie)> {
    let mut ties = ranking.ties().map(|(log_odds, tie)| (sigmoid(log_odds), tie)).peekable();
    std::iter::from_fn(move || {
        let (probability, mut tie) = ties.next()?;
        while let Some((_, more)) = ties.next_if(|(next, _)| *next == probability) {
            tie.add(more);
        }
        Some((probability, tie))
    })
}

fn bins(ranking: &Ranking, total: f64) -> Vec<Bin> {
    let mut bins = Vec::new();
    let mut weight_above = 0.0;
    let mut ties = probabilities(ranking).filter(|(_, tie)| tie.weight() > 0.0).peekable();
    while let Some(&(to, _)) = ties.peek() {
        let end = ((weight_above * BINS / total).round() + 1.0) * total / BINS;
        let mut from = to;
        let mut inside = Tie::default();
        let mut predicted = 0.0;
        while weight_above < end
            && let Some((probability, tie)) = ties.next()
        {
            from = probability;
            inside.add(tie);
            predicted += f64::from(probability) * tie.weight();
            weight_above += tie.weight();
        }
        let predicted = predicted / inside.weight();
        let observed = inside.positives / inside.weight();
        bins.push(Bin { from, to, rows: inside.rows, predicted, observed });
    }
    bins.reverse();
    bins
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn curves_are_thinned_and_bins_are_tenths() {
        let mut ranking = Ranking::default();
        for row in 0..10_000 {
            ranking.push(row as f32 / 5000.0, row >= 5000 && row % 2 == 1, 1.0);
        }
        ranking.sort();
        let curves = Curves::new(&ranking);
        assert!((200..=402).contains(&curves.roc.len()), "{}", curves.roc.len());
        assert_eq!(curves.roc.last(), Some(&[1.0, 1.0]));
        assert_eq!(curves.precision_recall.last(), Some(&[1.0, 0.25]));
        let observed: Vec<_> = curves.calibration_bins.iter().map(|bin| bin.observed).collect();
        assert_eq!(observed, [[0.0; 5], [0.5; 5]].concat());
        let half = curves.thresholds[2];
        assert_eq!(half.threshold, sigmoid(7501.0 / 5000.0));
        assert_eq!([half.recall, half.precision], [0.5, 1250.0 / 2499.0]);
    }
}
