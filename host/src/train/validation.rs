//! The rows that a model is measured on and does not learn from. They are held in memory, encoded.

use pairnet_core::cell::hash;
use rayon::prelude::*;

use super::Training;
use crate::flag::HOLDOUT;
use crate::heap::check_room;
use crate::metrics::{Metrics, Scores};
use crate::model::{Drift, Learner, Predictor, Scratch};
use crate::schema::{Encoder, Purpose, Rows};
use crate::table::Skipped;
use crate::{Error, Message, Result};

pub(super) const VALIDATION: &str = "the validation rows";

/// Which rows are held out of the training data.
#[derive(Clone, Copy)]
pub(super) enum Holdout {
    /// A row's lot depends on its number alone.
    Random { share: f64, seed: u64 },
    /// This share of the rows, at the end.
    Last(f64),
}

impl Holdout {
    pub fn of(training: &Training, seed: u64) -> Option<Self> {
        let random = training.holdout.map(|share| Self::Random { share, seed });
        random.or(training.holdout_last.map(Self::Last))
    }

    /// Whether it takes the row of this number, among `rows` in all.
    pub fn takes(self, row: u64, rows: u64) -> bool {
        match self {
            Self::Random { share, seed } => {
                f64::from(hash(bytemuck::bytes_of(&[seed, row]))) < share * f64::from(u32::MAX)
            }
            Self::Last(share) => row >= Self::rows_before_last(share, rows),
        }
    }

    /// How many of `rows` come before their last `share`.
    pub fn rows_before_last(share: f64, rows: u64) -> u64 {
        (rows as f64 * (1.0 - share)).round() as u64
    }
}

pub(super) struct Validation {
    pub batches: Vec<Rows>,
    /// Without one, the batches are other data.
    pub holdout: Option<Holdout>,
}

impl Validation {
    pub fn new(training: &Training, learner: &Learner, skipped: &mut Skipped) -> Result<Self> {
        let holdout = Holdout::of(training, learner.seed());
        let mut validation = Self { batches: Vec::new(), holdout };
        if let Some(data) = &training.valid {
            let schema = learner.schema();
            let encoder = Encoder::new(schema, Purpose::Evaluating, data.options.skip_bad_rows);
            let keep = |rows: Rows| {
                skipped.add(&rows.skipped);
                validation.keep(rows)
            };
            let stream = data.open(schema.expected())?;
            stream.for_each(|| encoder.is_settled(), |table| encoder.encode(table), keep)?;
            if validation.batches.iter().all(Rows::is_empty) {
                return Err(data.no_rows(skipped));
            }
        }
        Ok(validation)
    }

    /// Adds a batch, if there is memory for it.
    pub fn keep(&mut self, rows: Rows) -> Result<()> {
        check_room(rows.size(), VALIDATION)?;
        self.batches.push(rows);
        Ok(())
    }

    /// The model's metrics on the validation rows, if there is any validation.
    pub fn metrics(&mut self, learner: &Learner) -> Result<Option<Metrics>> {
        let predictor = learner.predictor();
        // Held-out rows lack the same negatives as the training rows, so they need no correction.
        let offset = match predictor.sparse() {
            Ok(scorer) if self.holdout.is_some() => scorer.core.head().offset,
            _ => 0.0,
        };
        let metrics = measure(predictor, &mut self.batches, offset)?;
        if metrics.is_none() && self.holdout.is_some() {
            return Err(Error::data(format!(
                "there are too few rows for {HOLDOUT} to hold any out"
            )));
        }
        Ok(metrics)
    }

    /// The loss on other data of a model that has learned before, to compare its successor with.
    pub fn loss_before(&mut self, learner: &Learner) -> Result<Option<f64>> {
        if self.holdout.is_some() || learner.rows() == 0 {
            return Ok(None);
        }
        Ok(self.metrics(learner)?.map(|metrics| metrics.log_loss))
    }

    /// Warnings about other data that has just been measured, and is unlike the training data.
    pub fn drift_warnings(&self, learner: &Learner) -> Vec<Message> {
        if self.holdout.is_some() {
            return Vec::new();
        }
        let predictor = learner.predictor();
        let mut drift = Drift::default();
        for rows in &self.batches {
            predictor.count_drift(rows, &mut drift);
        }
        let place =
            |warning: Message| format!("in the validation rows, {}", warning.as_part()).into();
        predictor.drift_warnings(&drift).into_iter().map(place).collect()
    }
}

/// The metrics on some labelled rows, if there are any, with `offset` taken off each logit.
pub(super) fn measure(
    predictor: Predictor,
    batches: &mut [Rows],
    offset: f32,
) -> Result<Option<Metrics>> {
    let score = |rows: &mut Rows| {
        check_room(rows.size(), VALIDATION)?;
        let mut scratch = Scratch::default();
        predictor.logits(rows, &mut scratch).map_err(|error| match error {
            Error::Core(pairnet_core::Error::NotFinite(_)) => {
                Error::diverged("the end of a pass", "a prediction is not finite")
            }
            other => other,
        })?;
        let mut scores = Scores::new(predictor.objective());
        for (row, logits) in scratch.outputs.chunks_mut(predictor.outputs()).enumerate() {
            logits[0] -= offset;
            scores.push_row(logits, rows, row);
        }
        Ok(scores)
    };
    let mut all = Scores::new(predictor.objective());
    for scores in batches.par_iter_mut().map(score).collect::<Result<Vec<_>>>()? {
        all.append(scores)?;
    }
    Ok(all.metrics())
}
