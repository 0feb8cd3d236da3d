//! Watching a pass: its running loss, its probes, and what stands out in its rows.

use pairnet_core::classes::{Fork, path};
use pairnet_core::objective::Objective;
use pairnet_core::sparse::Calibration;

use super::advice::Evidence;
use super::later::Probes;
use super::window::Batch;
use crate::metrics::{LabelSums, Measure};
use crate::schema::{Rows, Schema};
use crate::sparse::Network;
use crate::table::Skipped;
use crate::train::{Observer, Progress, Report};
use crate::{Error, Result};

/// The label rate is taken over stretches of this many rows, to see whether it drifts.
const STRETCH: u64 = 1024;

/// Sums over the rows that have been learned.
pub(super) struct Tally {
    pub objective: Objective,
    pub rows: u64,
    pub positives: u64,
    loss: f64,
    /// These two count rows by their weights.
    labels: LabelSums,
    weighted_loss: f64,
}

impl Tally {
    fn new(objective: Objective) -> Self {
        let labels = LabelSums::new(objective);
        Self { objective, rows: 0, positives: 0, loss: 0.0, labels, weighted_loss: 0.0 }
    }

    #[inline]
    fn push(&mut self, loss: f32, label: f32, weight: f32) {
        let counts = weight > 0.0;
        self.rows += u64::from(counts);
        self.positives += u64::from(counts & self.objective.is_high(label));
        self.loss += f64::from(u8::from(counts)) * f64::from(loss);
        self.labels.push(label, weight);
        self.weighted_loss += f64::from(weight) * f64::from(loss);
    }

    fn log_loss(&self) -> f64 {
        if self.rows > 0 { self.weighted_loss / self.labels.weight } else { 0.0 }
    }

    pub fn constant_log_loss(&self) -> f64 {
        self.labels.constant_loss()
    }

    /// Whether the loss by weights is far above both a constant's and the loss by rows.
    pub fn fails_heavy_rows(&self) -> bool {
        let by_rows = self.loss / self.rows as f64;
        self.rows >= STRETCH && self.log_loss() > 1.5 * self.constant_log_loss().max(by_rows)
    }
}

/// Sums over the rows of many classes, whose choices are what a [`Tally`] counts.
struct ClassTally {
    /// For each class, the forks on the way to it.
    depths: Vec<f64>,
    rows: u64,
    labels: LabelSums,
    choices: f64,
}

impl ClassTally {
    fn new(forks: &[Fork]) -> Self {
        let depths =
            (0..=forks.len() as u16).map(|class| path(forks, class).count() as f64).collect();
        Self { depths, rows: 0, labels: LabelSums::new(Objective::Multiclass), choices: 0.0 }
    }

    fn count(&mut self, rows: &Rows) {
        for (row, &label) in rows.labels.iter().enumerate() {
            let weight = rows.weight(row);
            self.rows += u64::from(weight > 0.0);
            self.labels.push(label, weight);
            self.choices += f64::from(weight) * self.depths[label as usize];
        }
    }

    fn choices_per_row(&self) -> f64 {
        self.choices / self.labels.weight.max(f64::MIN_POSITIVE)
    }
}

pub(super) struct Monitor {
    epoch: usize,
    /// What turns a raw logit into a prediction, and the rows that the model had learned before.
    calibration: Calibration,
    offset: f32,
    known_rows: u64,
    all: Tally,
    classes: Option<ClassTally>,
    pub probes: Probes,
    /// Whether the observer gets the predictions. Out of a window they would match no order of rows.
    pub tells_predictions: bool,
    evidence: Evidence,
    /// The rows and the positives of the current stretch, in the order given.
    stretch: [u64; 2],
    /// For a model with exposures, the sums of the weights with and without those.
    exposed_weight: f64,
    row_weight: f64,
    skipped: Skipped,
}

impl Monitor {
    pub fn new(epoch: usize, network: &Network) -> Self {
        Self {
            epoch,
            calibration: network.core.network.calibration(),
            offset: network.core.network.head().offset,
            known_rows: network.rows(),
            all: Tally::new(network.objective()),
            classes: (!network.forks.is_empty()).then(|| ClassTally::new(&network.forks)),
            probes: Probes::default(),
            tells_predictions: false,
            evidence: Evidence::default(),
            stretch: [0; 2],
            exposed_weight: 0.0,
            row_weight: 0.0,
            skipped: Skipped::default(),
        }
    }

    pub fn is_first_pass(&self) -> bool {
        self.epoch == 1
    }

    pub fn log_loss(&self) -> f64 {
        self.all.log_loss() * self.classes.as_ref().map_or(1.0, ClassTally::choices_per_row)
    }

    /// The rows of the pass so far.
    pub fn rows(&self) -> u64 {
        self.classes.as_ref().map_or(self.all.rows, |classes| classes.rows)
    }

    pub fn progress(&self, share: Option<f64>) -> Progress {
        Progress {
            epoch: self.epoch,
            rows: self.rows(),
            share,
            log_loss: self.log_loss(),
            measure: self.measure(),
        }
    }

    fn measure(&self) -> Measure {
        let exposure =
            if self.row_weight > 0.0 { self.exposed_weight / self.row_weight } else { 1.0 };
        Measure::new(self.all.objective, exposure)
    }

    /// Looks at rows in the order given, before the window mixes them.
    pub fn inspect(&mut self, rows: &Rows) {
        self.skipped.add(&rows.skipped);
        let objective = self.all.objective;
        if let Some(classes) = &mut self.classes {
            classes.count(rows);
        }
        self.evidence.count_labels(objective, rows);
        for (&weight, &exposure) in rows.weights.iter().zip(&rows.exposures) {
            self.exposed_weight += f64::from(weight);
            self.row_weight += f64::from(weight / exposure);
        }
        for &label in &rows.labels {
            self.stretch[0] += 1;
            self.stretch[1] += u64::from(objective.is_high(label));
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
        let objective = self.all.objective;
        objective.losses(logits, &rows.labels, &mut losses);
        for (row, (&loss, &label)) in losses.iter().zip(&rows.labels).enumerate() {
            self.all.push(loss, label, rows.weight(row));
        }
        if self.is_first_pass() {
            self.probes.record(batch, logits);
        }
        if !self.tells_predictions {
            return Ok(());
        }
        let predictions = logits.iter().enumerate().map(|(row, &logit)| {
            let calibration = self.calibration.after(learned);
            learned += u64::from(rows.weight(row) > 0.0);
            let calibration = Calibration { shift: calibration.shift + self.offset, ..calibration };
            objective.prediction(calibration.apply(logit)) * rows.exposure(row)
        });
        observer.predictions(&mut rows.with_gaps(predictions))
    }

    /// Reports on this pass, as the first of a run.
    pub fn fill(&self, report: &mut Report, schema: &Schema, network: &Network) {
        report.rows = self.rows();
        report.positives = (self.all.objective == Objective::Binary).then_some(self.all.positives);
        report.measure = self.measure();
        report.constant_log_loss = self.all.constant_log_loss();
        if let Some(classes) = &self.classes {
            report.positives = None;
            report.constant_log_loss = classes.labels.constant_loss();
            report.choices_per_row = Some(classes.choices_per_row());
        }
        report.skipped.add(&self.skipped);
        report.advice = self.evidence.advice(schema, network, &self.all);
    }
}
