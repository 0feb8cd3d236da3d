//! One run of training: its passes, their validation, checkpoints, and keeping the best.

use std::time::Instant;

use super::monitor::Monitor;
use super::pipeline::{End, Feed, Pipeline};
use super::split::{Holdout, Stored};
use super::{Epoch, Observer, Report, Training};
use crate::encode::{Encoder, Purpose};
use crate::read::Stream;
use crate::schema::Label;
use crate::{Data, Learner, Model, Result};

/// Trains `learner` on `data`, of which `stream` is the first reading.
pub(super) fn fit(
    training: &Training,
    learner: &mut Learner,
    data: &Data,
    stream: Stream,
    observer: &mut dyn Observer,
) -> Result<Report> {
    // On a thread of the pool, the learner keeps to one core from round to round.
    rayon::scope(|_| {
        let schema = learner.schema.clone();
        let encoder = Encoder::new(&schema, Purpose::Learning, data.options.skip_bad_rows);
        let mut report = Report::default();
        let holdout = Holdout::new(
            training.validation.as_ref(),
            &schema,
            learner.settings().seed,
            &mut report.skipped,
        )?;
        let run = Run { training, data, encoder: &encoder, learner, observer, holdout, report };
        let report = run.all_passes(stream)?;
        if let Some(label @ Label { negative: None, .. }) = &mut learner.schema.origin.label {
            let is_telling = |seen: &&String| label.positive.is_some() || *seen != "0";
            label.negative = encoder.labels.negative().filter(is_telling).cloned();
        }
        Ok(report)
    })
}

struct Run<'a> {
    training: &'a Training,
    data: &'a Data,
    encoder: &'a Encoder<'a>,
    learner: &'a mut Learner,
    observer: &'a mut dyn Observer,
    holdout: Holdout,
    report: Report,
}

/// Where the rows of a pass come from.
enum Source {
    /// The data, which is opened anew unless it is open already.
    Read(Option<Stream>),
    Stored(Box<Stored>),
}

impl Run<'_> {
    fn all_passes(mut self, stream: Stream) -> Result<Report> {
        let epochs = self.training.epochs.unwrap_or(1);
        let mut source = if self.training.shuffle || epochs > 1 && !self.data.is_repeatable()? {
            let Self { encoder, holdout, report, observer, .. } = &mut self;
            Source::Stored(
                Stored::read((stream, encoder), holdout, &mut report.skipped, *observer)?.into(),
            )
        } else {
            Source::Read(Some(stream))
        };
        // The best model so far, unless that is the learner itself.
        let mut best = None;
        for number in 1..=epochs {
            let epoch = self.epoch(number, &mut source)?;
            let is_last = number == epochs || self.report.stopped;
            let losses = self.report.valid().zip(epoch.valid);
            if losses.is_none_or(|(best, new)| new.log_loss < best.log_loss) {
                self.report.kept_epoch = number;
                best = (epoch.valid.is_some() && !is_last).then(|| self.learner.to_bytes());
            }
            self.report.epochs.push(epoch);
            if is_last {
                break;
            }
        }
        if let Some(bytes) = best {
            *self.learner = Model::from_bytes(&bytes)?.learner()?;
        }
        if self
            .report
            .valid()
            .is_some_and(|valid| valid.auc.is_some() && valid.log_loss > valid.constant_log_loss)
        {
            self.report
                .advice
                .push("on the validation rows the model does worse than a constant".to_owned());
        }
        self.report.advice.extend(self.holdout.unseen_warnings(self.learner));
        Ok(self.report)
    }

    fn epoch(&mut self, number: usize, source: &mut Source) -> Result<Epoch> {
        let Training { shuffle, allow_sorted, .. } = *self.training;
        let mut monitor = Monitor::new(number, self.learner, allow_sorted || shuffle);
        let end = match source {
            Source::Stored(stored) => {
                let seed = self.learner.settings().seed ^ self.rows_learned().rotate_left(32);
                self.pass(stored.feed(shuffle.then_some(seed)), false, &mut monitor)?
            }
            Source::Read(stream) => {
                let reopen = || self.data.open(self.learner.schema.expected());
                let stream = stream.take().map_or_else(reopen, Ok)?;
                self.pass((stream, self.encoder), true, &mut monitor)?
            }
        };
        self.holdout.restart();
        self.report.stopped = end == End::Stopped;
        if number == 1 {
            monitor.fill(&mut self.report, self.learner);
        }
        // A stream may be stopped before its first row, if there is a model to keep.
        if self.report.rows == 0 && !(self.report.stopped && self.rows_learned() > 0) {
            return Err(self.data.no_rows(&self.report.skipped));
        }
        let epoch = Epoch {
            epoch: number,
            log_loss: monitor.log_loss(),
            valid: self.holdout.metrics(self.learner)?,
        };
        self.observer.epoch_ended(&epoch);
        Ok(epoch)
    }

    /// Learns from all that `feed` has, less any rows that are still to be held out.
    fn pass(&mut self, mut feed: impl Feed, holds_out: bool, monitor: &mut Monitor) -> Result<End> {
        let checkpoints = self.training.checkpoints.as_ref();
        let mut saved_rows = self.rows_learned();
        loop {
            let pause_at =
                checkpoints.and_then(|(_, interval)| Instant::now().checked_add(*interval));
            let holdout = holds_out.then_some(&mut self.holdout);
            let end = Pipeline { learner: self.learner, holdout, monitor, observer: self.observer }
                .run(&mut feed, pause_at)?;
            monitor.check()?;
            let Some((path, _)) = checkpoints.filter(|_| end == End::Paused) else {
                return Ok(end);
            };
            // One label alone may be the start of rows that are sorted by it.
            let share = self.learner.core.network.positive_share();
            if self.rows_learned() > saved_rows && share > 0.0 && share < 1.0 {
                self.learner.save(path)?;
                saved_rows = self.rows_learned();
            }
        }
    }

    fn rows_learned(&self) -> u64 {
        self.learner.core.network.head().rows
    }
}
