//! The run loop: passes, their validation, checkpoints, and keeping the best.

use std::time::Instant;

use super::validation::Validation;
use super::{Epoch, Observer, Report, Training};
use crate::Result;
use crate::health::{Harm, judge_loss};
use crate::model::Learner;
use crate::read::Data;

/// How one family of models learns from the data of a run.
pub(super) trait Fit {
    /// Whether the pass that validates best is kept, rather than the last.
    const KEEPS_BEST_EPOCH: bool;

    /// The passes to make, unless the user names a number.
    fn usual_epochs(&self) -> usize;

    /// Makes one pass, and returns its progressive loss. The first also fills in the report.
    fn epoch(&mut self, number: usize, run: &mut Run) -> Result<f64>;

    /// The passes to add to the usual ones, if the first has shown that the data needs more.
    fn further_epochs(&mut self, _run: &mut Run) -> Result<usize> {
        Ok(0)
    }

    /// Adds to the report what only the end of the run shows.
    fn finish(&mut self, _run: &mut Run) -> Result<()> {
        Ok(())
    }
}

/// One run of training.
pub(super) struct Run<'a> {
    pub training: &'a Training,
    pub data: &'a Data,
    pub learner: &'a mut Learner,
    pub observer: &'a mut dyn Observer,
    pub validation: Validation,
    pub report: Report,
    last_checkpoint: Instant,
    /// Whether the last checkpoint was withheld.
    is_withholding: bool,
}

impl<'a> Run<'a> {
    /// Reads any validation data now, so that a fault in it shows before training and not after.
    pub fn new(
        training: &'a Training,
        data: &'a Data,
        learner: &'a mut Learner,
        observer: &'a mut dyn Observer,
    ) -> Result<Self> {
        let mut report = Report::default();
        let validation = Validation::new(training, learner, &mut report.skipped)?;
        let last_checkpoint = Instant::now();
        Ok(Self {
            training,
            data,
            learner,
            observer,
            validation,
            report,
            last_checkpoint,
            is_withholding: false,
        })
    }

    /// Makes all passes.
    pub fn fit(mut self, fit: impl Fit + Send) -> Result<Report> {
        // On a thread of the pool, the learner keeps to one core from round to round.
        rayon::scope(|_| self.all_passes(fit))?;
        let warnings = self.validation.drift_warnings(self.learner);
        self.report.advice.extend(warnings);
        Ok(self.report)
    }

    fn all_passes<F: Fit>(&mut self, mut fit: F) -> Result<()> {
        let mut epochs = self.training.epochs.unwrap_or(fit.usual_epochs());
        let tells_of_epochs = epochs > 1;
        let loss_before = self.validation.loss_before(self.learner)?;
        // The best model so far, unless that is the learner itself.
        let mut best = None;
        for number in 1.. {
            let log_loss = fit.epoch(number, self)?;
            let epoch = Epoch {
                epoch: number,
                log_loss,
                measure: self.report.measure,
                valid: self.validation.metrics(self.learner)?,
            };
            if tells_of_epochs {
                self.observer.epoch_ended(&epoch);
            }
            if number == 1 && !self.report.stopped {
                epochs += fit.further_epochs(self)?;
            }
            let is_last = number == epochs || self.report.stopped;
            let is_kept = match (self.report.valid(), epoch.valid) {
                (Some(best), Some(new)) if F::KEEPS_BEST_EPOCH => new.log_loss < best.log_loss,
                _ => true,
            };
            if is_kept {
                self.report.kept_epoch = number;
                best = None;
                if F::KEEPS_BEST_EPOCH && epoch.valid.is_some() && !is_last {
                    best = Some(self.learner.try_clone()?);
                }
            }
            self.report.epochs.push(epoch);
            if is_last {
                break;
            }
        }
        if let Some(best) = best {
            *self.learner = best;
        }
        self.report.progressive_log_loss = self.report.epochs[0].log_loss;
        if let Some(valid) = self.report.valid()
            && valid.constant_log_loss > 0.0
            && valid.log_loss > valid.constant_log_loss
        {
            let advice = "on the validation rows the model does worse than a constant";
            self.report.advice.push(advice.into());
        }
        fit.finish(self)?;
        if let Some(valid) = self.report.valid() {
            let harm = judge_loss(valid.rows, valid.log_loss, valid.constant_log_loss, loss_before);
            self.report.harm = self.report.harm.or(harm);
        }
        Ok(())
    }

    /// When the next checkpoint is due, if there are any.
    pub fn next_checkpoint(&self) -> Option<Instant> {
        let (_, interval) = self.training.checkpoints.as_ref()?;
        self.last_checkpoint.checked_add(*interval)
    }

    /// Saves the model, unless that would do `harm`.
    pub fn checkpoint(&mut self, harm: Option<Harm>) -> Result<()> {
        let harm = if self.training.force { None } else { harm };
        match (harm, &self.training.checkpoints) {
            (None, Some((destination, _))) => _ = self.learner.save_to(destination)?,
            (Some(harm), _) if !self.is_withholding => {
                self.observer.notice(format!("no checkpoints for now: {harm}").into())
            }
            _ => {}
        }
        self.is_withholding = harm.is_some();
        Ok(())
    }

    pub fn wait_for_next_checkpoint(&mut self) {
        self.last_checkpoint = Instant::now();
    }
}
