//! Watching a pass: its running loss, and the two ways in which it can go wrong unnoticed.

use pairnet_core::objective::{Objective, sigmoid};

use super::advice::Evidence;
use crate::flag::{ALLOW_SORTED, SHUFFLE};
use crate::metrics::constant_log_loss;
use crate::schema::{Rows, Schema};
use crate::sparse::Network;
use crate::table::Skipped;
use crate::train::{Observer, Progress, Report};
use crate::{Error, Result};

/// The rows over which the recent loss and label rate are taken.
const WINDOW: u64 = 1024;
/// On rows that come grouped by label, a sound model loses about −ln of that label's usual share, so
/// no constant fitted to them is a fair measure. This loss allows for a share of 1 in 20,000.
const GROUPED_LIMIT: f64 = 10.0;

/// Sums over some rows.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub rows: u64,
    pub positives: u64,
    loss: f64,
    /// How often a row's label was not that of the row before, and the last label.
    changes: u64,
    last: bool,
    /// These three count rows by their weights.
    weight: f64,
    positive_weight: f64,
    weighted_loss: f64,
}

impl Tally {
    #[inline]
    fn push(&mut self, loss: f32, positive: bool, weight: f32) {
        let (loss, weight) = (f64::from(loss), f64::from(weight));
        self.changes += u64::from((self.rows > 0) & (positive != self.last));
        self.last = positive;
        self.rows += 1;
        self.positives += u64::from(positive);
        self.loss += loss;
        self.weight += weight;
        self.positive_weight += weight * f64::from(u8::from(positive));
        self.weighted_loss += weight * loss;
    }

    fn log_loss(&self) -> f64 {
        if self.rows > 0 { self.weighted_loss / self.weight } else { 0.0 }
    }

    /// The mean loss since `earlier`, by rows or by weights, whichever is less: a few heavy rows can
    /// make either one high in a sound model.
    fn least_loss_since(&self, earlier: &Self) -> f64 {
        let by_rows = (self.loss - earlier.loss) / (self.rows - earlier.rows) as f64;
        by_rows.min((self.weighted_loss - earlier.weighted_loss) / (self.weight - earlier.weight))
    }

    /// Whether the rows since `earlier` are of one class, or change class far less often than
    /// shuffled ones would.
    fn is_grouped_since(&self, earlier: &Self) -> bool {
        let (rows, positives) = (self.rows - earlier.rows, self.positives - earlier.positives);
        let shuffled = 2.0 * positives as f64 * (rows - positives) as f64 / rows as f64;
        positives == 0
            || positives == rows
            || ((self.changes - earlier.changes) as f64) < shuffled / 4.0
    }

    fn constant_log_loss(&self) -> f64 {
        constant_log_loss(&[self.positive_weight, self.weight - self.positive_weight])
    }

    /// Whether the loss by weights is far above both a constant's and the loss by rows.
    pub fn fails_heavy_rows(&self) -> bool {
        let by_rows = self.loss / self.rows as f64;
        self.rows >= WINDOW && self.log_loss() > 1.5 * self.constant_log_loss().max(by_rows)
    }

    /// The sign that the model has diverged, if these rows give one.
    fn divergence(&self) -> Option<String> {
        const FEWEST_ROWS: u64 = 100;
        let (loss, constant) = (self.least_loss_since(&Self::default()), self.constant_log_loss());
        let is_grouped = self.is_grouped_since(&Self::default());
        let limit = if is_grouped { GROUPED_LIMIT } else { (2.0 * constant).clamp(1.0, 1.2) };
        (self.rows >= FEWEST_ROWS && loss > limit)
            .then(|| format!("the log loss is {loss:.2}, against a constant's {constant:.2}"))
    }
}

/// The progressive loss of the last 1,024 to 2,047 rows, for learning that has no end.
#[derive(Default)]
pub struct RecentLoss {
    /// Since the start of the previous window, and of the current one.
    since: [Tally; 2],
}

impl RecentLoss {
    /// Counts a batch that has been learned, with the logits from before.
    pub fn record(&mut self, rows: &Rows, logits: &[f32]) {
        let each = losses(logits, &rows.labels).enumerate();
        for (row, (loss, positive)) in each.filter(|&(row, _)| rows.weight(row) > 0.0) {
            self.since.iter_mut().for_each(|tally| tally.push(loss, positive, rows.weight(row)));
            if self.since[1].rows == WINDOW {
                self.since = [self.since[1], Tally::default()];
            }
        }
    }

    /// The log loss, once there is a row.
    pub fn log_loss(&self) -> Option<f64> {
        (self.since[0].rows > 0).then(|| self.since[0].log_loss())
    }

    /// The sign that the model has diverged and should not be saved, if there is one.
    pub fn divergence(&self) -> Option<String> {
        self.since[0].divergence()
    }
}

/// The runs of equal labels.
#[derive(Default)]
struct Runs {
    count: u64,
    /// The current run's length, for its own label, and 0 for the other.
    current: [u64; 2],
    longest: [u64; 2],
}

impl Runs {
    #[inline]
    fn push(&mut self, positive: bool) {
        let grown =
            |label: bool| (self.current[usize::from(label)] + 1) * u64::from(label == positive);
        self.current = [grown(false), grown(true)];
        self.count += u64::from(self.current[0] + self.current[1] == 1);
        self.longest = [0, 1].map(|label| self.longest[label].max(self.current[label]));
    }
}

pub(super) struct Monitor {
    epoch: usize,
    /// What turns a logit of learning into one of predicting.
    offset: f32,
    /// The share of positives that the model knew before, or 0.
    known_share: f64,
    allow_sorted: bool,
    all: Tally,
    /// `all`, as it stood when the current window began.
    before_window: Tally,
    runs: Runs,
    evidence: Evidence,
    skipped: Skipped,
}

impl Monitor {
    pub fn new(epoch: usize, network: &Network, allow_sorted: bool) -> Self {
        Self {
            epoch,
            offset: network.core.network.head().offset,
            known_share: network.core.network.positive_share().into(),
            allow_sorted,
            all: Tally::default(),
            before_window: Tally::default(),
            runs: Runs::default(),
            evidence: Evidence::default(),
            skipped: Skipped::default(),
        }
    }

    pub fn is_first_pass(&self) -> bool {
        self.epoch == 1
    }

    pub fn log_loss(&self) -> f64 {
        self.all.log_loss()
    }

    pub fn progress(&self, share: Option<f64>) -> Progress {
        Progress { epoch: self.epoch, rows: self.all.rows, share, log_loss: self.log_loss() }
    }

    /// Counts a batch that has been learned, with the logits from before.
    pub fn record(
        &mut self,
        rows: &Rows,
        logits: &[f32],
        observer: &mut dyn Observer,
    ) -> Result<()> {
        self.skipped.add(&rows.skipped);
        self.evidence.count_labels(rows);
        for (row, ((loss, positive), logit)) in losses(logits, &rows.labels).zip(logits).enumerate()
        {
            if !logit.is_finite() {
                return Err(diverged(self.all.rows + 1, "its prediction is not finite"));
            } else if rows.weight(row) == 0.0 {
                continue;
            }
            self.all.push(loss, positive, rows.weight(row));
            self.runs.push(positive);
            if self.all.rows.is_multiple_of(WINDOW) {
                self.check_window()?;
                self.evidence
                    .count_window(WINDOW, self.all.positives - self.before_window.positives);
                self.before_window = self.all;
            }
        }
        observer.predictions(
            &mut rows
                .with_gaps(logits)
                .map(|logit| logit.map(|logit| sigmoid(logit + self.offset))),
        )
    }

    /// Fails if the model that has come of these rows should not be saved.
    pub fn check(&self) -> Result<()> {
        self.check_order()?;
        self.check_window()?;
        self.all.divergence().map_or(Ok(()), |sign| Err(diverged(self.all.rows, &sign)))
    }

    /// Fails if the rows of the current window have lost more than any sound guess would: even odds
    /// lose 0.69, and a few surprises are allowed for.
    fn check_window(&self) -> Result<()> {
        const HOPELESS: f64 = 4.0;
        const SURPRISES: f64 = 25.0;
        let rows = (self.all.rows - self.before_window.rows) as f64;
        let loss = self.all.least_loss_since(&self.before_window);
        let is_grouped = self.all.is_grouped_since(&self.before_window);
        let limit = if is_grouped { GROUPED_LIMIT } else { HOPELESS };
        if loss * rows > (limit * rows).max(HOPELESS * SURPRISES) {
            self.check_order()?;
            let sign = format!("the log loss of the last {rows} rows is {}", shown(loss));
            return Err(diverged(self.all.rows, &sign));
        }
        Ok(())
    }

    /// Rows sorted by label give a model that knows only the last label, and a splendid loss.
    ///
    /// A run's surprise is its length × −ln(its label's share). The greatest is 12 to 14 in shuffled
    /// data, about 220 in a year of flights in time order, and over 600 in orders that do damage.
    /// Where a label is too rare to surprise so much, it shows as too few runs.
    fn check_order(&self) -> Result<()> {
        let [positives, rows] = [self.all.positives, self.all.rows].map(|count| count as f64);
        let expected_runs = 2.0 * positives * (1.0 - positives / rows);
        let limit = if self.runs.count as f64 <= expected_runs / 10.0 { 25.0 } else { 400.0 };
        // Rows of one label are measured against what the model knew.
        let share = if self.runs.count > 1 { positives / rows } else { self.known_share };
        let surprise =
            |label: usize| -(self.runs.longest[label] as f64) * [1.0 - share, share][label].ln();
        let is_sorted = |&label: &usize| share > 0.0 && share < 1.0 && surprise(label) > limit;
        match (0..2).find(is_sorted).filter(|_| !self.allow_sorted) {
            Some(label) => Err(Error::data(format!(
                "the rows look sorted by label ({} {} in a row), which gives a useless model; add {SHUFFLE}, or {ALLOW_SORTED} if the order is real",
                self.runs.longest[label],
                ["negatives", "positives"][label]
            ))),
            None => Ok(()),
        }
    }

    /// Reports on this pass, as the first of a run.
    pub fn fill(&self, report: &mut Report, schema: &Schema, network: &Network) {
        report.rows = self.all.rows;
        report.positives = Some(self.all.positives);
        report.constant_log_loss = self.all.constant_log_loss();
        report.skipped.add(&self.skipped);
        report.advice = self.evidence.advice(schema, network, &self.all);
    }
}

/// A loss, which can be as large as a float.
fn shown(loss: f64) -> String {
    if loss < 1e4 { format!("{loss:.2}") } else { format!("{loss:.1e}") }
}

fn diverged(row: u64, sign: &str) -> Error {
    Error::diverged(&format!("row {row}"), sign)
}

/// Each row's loss, and whether it is a positive.
fn losses(logits: &[f32], labels: &[f32]) -> impl Iterator<Item = (f32, bool)> {
    let mut losses = vec![0.0; labels.len()];
    Objective::Binary.losses(logits, labels, &mut losses);
    losses.into_iter().zip(labels.iter().map(|&label| label == 1.0))
}
