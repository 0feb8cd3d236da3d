//! How good predictions among several classes are.

use pairnet_core::objective::{Objective, most_likely};
use serde::Serialize;

use crate::metrics::Scores;

/// The measures of some predictions. All but `rows` count rows by their weights.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Metrics {
    /// The rows.
    pub rows: u64,
    /// The mean cross-entropy, in nats.
    pub log_loss: f64,
    /// The log loss of always predicting the classes' shares.
    pub constant_log_loss: f64,
    /// The share of rows whose own class is the most likely.
    pub accuracy: f64,
    /// With two classes, the chance that a row of the second outranks one of the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auc: Option<f64>,
    /// With two classes, the predicted rows of the second over the observed ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calibration: Option<f64>,
}

/// How one class fares, counting every row once.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Class {
    /// Its name.
    pub class: String,
    /// The rows that belong to it.
    pub rows: u64,
    /// The share of the rows given this class that belong to it, if any were.
    pub precision: Option<f64>,
    /// The share of its rows that were given it, if it has any.
    pub recall: Option<f64>,
}

impl Class {
    /// The measures of every class, from the counts `confusion[true class][predicted class]`.
    pub(super) fn all(names: &[String], confusion: &[Vec<u64>]) -> Vec<Self> {
        let class = |(at, name): (usize, &String)| {
            let (rows, given) =
                (confusion[at].iter().sum(), confusion.iter().map(|row| row[at]).sum());
            let share = |of: u64| (of > 0).then(|| confusion[at][at] as f64 / of as f64);
            Self { class: name.clone(), rows, precision: share(given), recall: share(rows) }
        };
        names.iter().enumerate().map(class).collect()
    }
}

/// One prediction against its label.
#[derive(Clone, Copy, Debug)]
pub(super) struct Outcome {
    pub label: u32,
    pub predicted: u32,
    weight: f32,
    loss: f32,
    /// With two classes, the logit of the second.
    margin: Option<f32>,
}

impl Outcome {
    pub fn new(logits: &mut [f32], label: u32, weight: f32) -> Self {
        let margin = (logits.len() == 2).then(|| logits[1] - logits[0]);
        let loss = Objective::Multiclass.loss(logits, label as f32);
        Self { label, predicted: most_likely(logits) as u32, weight, loss, margin }
    }
}

/// Weighted sums over outcomes.
#[derive(Debug, Default)]
pub(super) struct Tally {
    rows: u64,
    loss: f64,
    right: f64,
    by_class: Vec<f64>,
    two_classes: Scores,
}

impl Tally {
    pub fn push(&mut self, &Outcome { label, predicted, weight, loss, margin }: &Outcome) {
        margin.inspect(|&margin| self.two_classes.push(margin, label == 1, weight));
        let weight = f64::from(weight);
        self.rows += 1;
        self.loss += weight * f64::from(loss);
        self.right += weight * f64::from(label == predicted);
        self.by_class.resize(self.by_class.len().max(label as usize + 1), 0.0);
        self.by_class[label as usize] += weight;
    }

    /// The measures, unless there are no rows of any weight.
    pub fn metrics(self) -> Option<Metrics> {
        let (total, two_classes) = (self.by_class.iter().sum::<f64>(), self.two_classes.metrics());
        (total > 0.0).then(|| Metrics {
            rows: self.rows,
            log_loss: self.loss / total,
            constant_log_loss: constant_log_loss(&self.by_class),
            accuracy: self.right / total,
            auc: two_classes.and_then(|metrics| metrics.auc),
            calibration: two_classes.and_then(|metrics| metrics.calibration),
        })
    }
}

/// The log loss of the best constant, for classes of these weights.
pub(super) fn constant_log_loss(by_class: &[f64]) -> f64 {
    let total: f64 = by_class.iter().sum();
    let shares = by_class.iter().filter(|&&weight| weight > 0.0).map(|weight| weight / total);
    shares.map(|share| -share * share.ln()).sum::<f64>().abs()
}
