//! The rows that training keeps in memory: those for validation, and those to be shuffled.

use std::time::Duration;

use pairnet_core::cell::hash;
use rayon::prelude::*;

use super::pipeline::{Feed, PATIENCE};
use super::{Observer, Validation};
use crate::encode::{Encoder, Purpose};
use crate::metrics::{Metrics, Scores};
use crate::read::Stream;
use crate::{Error, Learner, Result, Rows, Schema, Scratch, Skipped, Unseen};

/// The rows in a batch that is made from memory.
const BATCH_ROWS: usize = 1024;

/// The validation rows, and the choice of them among the training rows.
pub(super) struct Holdout {
    rows: Vec<Rows>,
    /// The share of the training rows to hold out.
    share: Option<f64>,
    seed: u64,
    /// The rows of this pass that have been sifted, and whether it is the first.
    sifted: u64,
    collecting: bool,
}

impl Holdout {
    /// Reads any validation data now, so that a fault in it shows before training and not after.
    pub fn new(
        validation: Option<&Validation>,
        schema: &Schema,
        seed: u64,
        skipped: &mut Skipped,
    ) -> Result<Self> {
        let mut holdout = Self { rows: Vec::new(), share: None, seed, sifted: 0, collecting: true };
        match validation {
            Some(Validation::Holdout(share)) => holdout.share = Some(*share),
            Some(Validation::Data(data)) => {
                let encoder = Encoder::new(schema, Purpose::Evaluating, data.options.skip_bad_rows);
                data.open(schema.expected())?.for_each(
                    || encoder.is_settled(),
                    |table| encoder.encode(table),
                    |rows| {
                        skipped.add(&rows.skipped);
                        holdout.rows.push(rows);
                        Ok(())
                    },
                )?;
                if holdout.rows.iter().all(Rows::is_empty) {
                    return Err(data.no_rows(skipped));
                }
            }
            None => {}
        }
        Ok(holdout)
    }

    /// Takes the held-out rows from a batch. A row's lot depends on its number alone.
    pub fn sift(&mut self, rows: Rows) -> Rows {
        let Some(share) = self.share else { return rows };
        let is_held = |row: &usize| is_held_out(share, self.seed, self.sifted + *row as u64);
        let (held, kept): (Vec<_>, Vec<_>) = (0..rows.len()).partition(is_held);
        self.sifted += rows.len() as u64;
        self.rows.extend(self.collecting.then(|| rows.select(held)));
        Rows { skipped: rows.skipped.clone(), ..rows.select(kept) }
    }

    /// Prepares for another pass over the same rows.
    pub fn restart(&mut self) {
        (self.sifted, self.collecting) = (0, false);
    }

    /// Warnings about validation data that has just been measured, and is spelled otherwise.
    pub fn unseen_warnings(&self, learner: &Learner) -> Vec<String> {
        let mut unseen = Unseen::default();
        for rows in self.rows.iter().filter(|_| self.share.is_none()) {
            learner.predictor().count_unseen(rows, &mut unseen);
        }
        let warnings = learner.predictor().unseen_warnings(&unseen);
        warnings.iter().map(|warning| format!("in the validation rows, {warning}")).collect()
    }

    /// The model's metrics on the validation rows, if there is any validation.
    pub fn metrics(&mut self, learner: &Learner) -> Result<Option<Metrics>> {
        let predictor = learner.predictor();
        // Held-out rows lack the same negatives as the training rows, so they need no correction.
        let offset = self.share.map_or(0.0, |_| predictor.core.head().offset);
        let score = |rows: &mut Rows| {
            let mut scores = Scores::default();
            for (row, logit) in predictor.logits(rows, &mut Scratch::default())?.iter().enumerate()
            {
                scores.push(logit - offset, rows.labels[row] > 0.0, rows.weight(row));
            }
            Ok(scores)
        };
        let mut all = Scores::default();
        self.rows
            .par_iter_mut()
            .map(score)
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .for_each(|scores| all.append(scores));
        match all.metrics() {
            None if self.share.is_some() => {
                Err(Error::data("there are too few rows for --holdout to hold any out"))
            }
            metrics => Ok(metrics),
        }
    }
}

/// Whether the row of this number is among the `share` that validation takes.
pub(crate) fn is_held_out(share: f64, seed: u64, row: u64) -> bool {
    f64::from(hash(bytemuck::bytes_of(&[seed, row]))) < share * f64::from(u32::MAX)
}

/// All training rows, hashed: four bytes for each field.
pub(super) struct Stored {
    rows: Rows,
    order: Vec<usize>,
}

impl Stored {
    pub fn read(
        mut feed: (Stream, &Encoder),
        holdout: &mut Holdout,
        skipped: &mut Skipped,
        observer: &mut dyn Observer,
    ) -> Result<Self> {
        let mut all = Rows::default();
        while let Some(pieces) = feed.take(Stream::round_len(), PATIENCE) {
            if observer.should_stop() {
                return Err(Error::data("stopped before any row was learned"));
            }
            for rows in pieces.into_par_iter().map(&feed.worker()).collect::<Vec<_>>() {
                let rows = holdout.sift(rows?);
                skipped.add(&rows.skipped);
                all.extend(&rows, 0..rows.len());
            }
        }
        Ok(Self { order: (0..all.len()).collect(), rows: all })
    }

    /// The rows for one pass, shuffled if there is a seed.
    pub fn feed(&mut self, seed: Option<u64>) -> impl Feed {
        if let Some(seed) = seed {
            self.order.iter_mut().zip(0..).for_each(|(slot, row)| *slot = row);
            fastrand::Rng::with_seed(seed).shuffle(&mut self.order);
        }
        Pass { rows: &self.rows, left: &self.order }
    }
}

struct Pass<'a> {
    rows: &'a Rows,
    left: &'a [usize],
}

impl<'a> Feed for Pass<'a> {
    type Job = &'a [usize];

    fn take(&mut self, most: usize, _: Duration) -> Option<Vec<Self::Job>> {
        let taken = self.left.split_off(..self.left.len().min(most * BATCH_ROWS))?;
        (!taken.is_empty()).then(|| taken.chunks(BATCH_ROWS).collect())
    }

    fn worker(&self) -> impl Fn(Self::Job) -> Result<Rows> + Sync {
        |order| Ok(self.rows.select(order.iter().copied()))
    }

    fn share(&self) -> Option<f64> {
        Some(1.0 - self.left.len() as f64 / self.rows.len().max(1) as f64)
    }

    fn take_unsaved(&mut self) -> Vec<Self::Job> {
        Vec::new()
    }
}
