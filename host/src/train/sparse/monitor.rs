//! Watching a pass: its running loss, its probes, and what stands out in its rows.

use pairnet_core::objective::{Objective, sigmoid};
use pairnet_core::sparse::Calibration;

use super::advice::Evidence;
use super::later::Probes;
use super::window::Batch;
use crate::metrics::constant_log_loss;
use crate::schema::{Rows, Schema};
use crate::sparse::Network;
use crate::table::Skipped;
use crate::train::{Observer, Progress, Report};
use crate::{Error, Result};

/// The label rate is taken over stretches of this many rows, to see whether it drifts.
const STRETCH: u64 = 1024;

/// Sums over the rows that have been learned.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub rows: u64,
    pub positives: u64,
    loss: f64,
    /// These three count rows by their weights.
    weight: f64,
    positive_weight: f64,
    weighted_loss: f64,
}

impl Tally {
    #[inline]
    fn push(&mut self, loss: f32, label: f32, weight: f32) {
        let counts = weight > 0.0;
        let weight = f64::from(weight);
        self.rows += u64::from(counts);
        self.positives += u64::from(counts & (label > 0.5));
        self.loss += f64::from(u8::from(counts)) * f64::from(loss);
        self.weight += weight;
        self.positive_weight += weight * f64::from(label);
        self.weighted_loss += weight * f64::from(loss);
    }

    fn log_loss(&self) -> f64 {
        if self.rows > 0 { self.weighted_loss / self.weight } else { 0.0 }
    }

    fn constant_log_loss(&self) -> f64 {
        constant_log_loss(&[self.positive_weight, self.weight - self.positive_weight])
    }

    /// Whether the loss by weights is far above both a constant's and the loss by rows.
    pub fn fails_heavy_rows(&self) -> bool {
        let by_rows = self.loss / self.rows as f64;
        self.rows >= STRETCH && self.log_loss() > 1.5 * self.constant_log_loss().max(by_rows)
    }
}

pub(super) struct Monitor {
    epoch: usize,
    /// What turns a raw logit into a prediction, and the rows that the model had learned before.
    calibration: Calibration,
    offset: f32,
    known_rows: u64,
    all: Tally,
    pub probes: Probes,
    evidence: Evidence,
    /// The rows and the positives of the current stretch, in the order given.
    stretch: [u64; 2],
    skipped: Skipped,
}

impl Monitor {
    pub fn new(epoch: usize, network: &Network) -> Self {
        Self {
            epoch,
            calibration: network.core.network.calibration(),
            offset: network.core.network.head().offset,
            known_rows: network.rows(),
            all: Tally::default(),
            probes: Probes::default(),
            evidence: Evidence::default(),
            stretch: [0; 2],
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

    /// Looks at rows in the order given, before the window mixes them.
    pub fn inspect(&mut self, rows: &Rows) {
        self.skipped.add(&rows.skipped);
        self.evidence.count_labels(rows);
        for &label in &rows.labels {
            self.stretch[0] += 1;
            self.stretch[1] += u64::from(label > 0.5);
            if let [STRETCH, positives] = self.stretch {
                self.evidence.count_window(STRETCH, positives);
                self.stretch = [0; 2];
            }
        }
    }

    /// Counts a batch that has been learned, with the raw logits from before.
    pub fn record(
        &mut self,
        batch: &Batch,
        logits: &[f32],
        observer: &mut dyn Observer,
    ) -> Result<()> {
        let rows = &batch.rows;
        if let Some(row) = logits.iter().position(|logit| !logit.is_finite()) {
            let place = format!("row {}", self.all.rows + row as u64 + 1);
            return Err(Error::diverged(&place, "its prediction is not finite"));
        }
        let mut learned = self.known_rows + self.all.rows;
        let mut losses = vec![0.0; rows.len()];
        Objective::Binary.losses(logits, &rows.labels, &mut losses);
        for (row, (&loss, &label)) in losses.iter().zip(&rows.labels).enumerate() {
            self.all.push(loss, label, rows.weight(row));
        }
        if self.is_first_pass() {
            self.probes.record(batch, logits);
        }
        let probabilities = logits.iter().enumerate().map(|(row, &logit)| {
            let calibration = self.calibration.after(learned);
            learned += u64::from(rows.weight(row) > 0.0);
            sigmoid(
                Calibration { shift: calibration.shift + self.offset, ..calibration }.apply(logit),
            )
        });
        observer.predictions(&mut rows.with_gaps(probabilities))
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
