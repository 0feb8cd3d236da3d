//! One thread learns while the others prepare its rows.
//!
//! In each round, four stages work side by side on four consecutive groups of batches:
//!
//! ```text
//! encode (parallel)  →  admit  →  learn  →  monitor
//! ```
//!
//! Each stage sees the batches in order, so the model is the same for any number of threads. A
//! thread that is done with its stage helps to encode.

use std::time::{Duration, Instant};

use rayon::prelude::*;

use super::monitor::Monitor;
use crate::Result;
use crate::read::{Piece, Stream};
use crate::schema::{Encoder, Rows};
use crate::sparse::Network;
use crate::train::Observer;
use crate::train::validation::Validation;

/// How long an idle run waits for input before it looks at the clock and its observer again.
pub(super) const PATIENCE: Duration = Duration::from_millis(20);

/// A source of batches, which are made in parallel.
pub(super) trait Feed {
    type Job: Send;

    /// Up to `most` jobs, having waited at most `patience` for the first; `None` at the end.
    fn take(&mut self, most: usize, patience: Duration) -> Option<Vec<Self::Job>>;
    /// What turns a job into rows.
    fn worker(&self) -> impl Fn(Self::Job) -> Result<Rows> + Sync;
    /// The share of the jobs that has been taken, if that is known.
    fn share(&self) -> Option<f64>;
    /// The rows that have been read, and must not be lost when a run is stopped.
    fn take_unsaved(&mut self) -> Vec<Self::Job>;
}

impl Feed for (Stream, &Encoder<'_>) {
    type Job = Piece;

    fn take(&mut self, most: usize, patience: Duration) -> Option<Vec<Piece>> {
        self.0.take(if self.1.is_settled() { most } else { 1 }, patience)
    }

    fn worker(&self) -> impl Fn(Piece) -> Result<Rows> + Sync {
        let encoder = self.1;
        move |piece| encoder.encode(&*piece()?)
    }

    fn share(&self) -> Option<f64> {
        self.0.share_read()
    }

    fn take_unsaved(&mut self) -> Vec<Piece> {
        self.0.take_read()
    }
}

/// Takes the held-out rows from the batches of one pass.
pub(super) struct Sieve<'a> {
    pub validation: &'a mut Validation,
    /// Whether validation needs the rows, which it does only once.
    pub keeps_held: bool,
    /// The rows that have come so far.
    pub sifted: u64,
}

impl<'a> Sieve<'a> {
    pub fn new(validation: &'a mut Validation, keeps_held: bool) -> Self {
        Self { validation, keeps_held, sifted: 0 }
    }

    pub fn sift(&mut self, rows: Rows) -> Result<Rows> {
        let Some(holdout) = self.validation.holdout else { return Ok(rows) };
        let is_held = |row: &usize| holdout.takes(self.sifted + *row as u64);
        let (held, kept): (Vec<_>, Vec<_>) = (0..rows.len()).partition(is_held);
        self.sifted += rows.len() as u64;
        if self.keeps_held {
            self.validation.keep(rows.select(held))?;
        }
        Ok(Rows { skipped: rows.skipped.clone(), ..rows.select(kept) })
    }
}

/// Why a pipeline has run dry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum End {
    Finished,
    Stopped,
    Paused,
}

pub(super) struct Pipeline<'a, 'v> {
    pub network: &'a mut Network,
    pub sieve: Option<&'a mut Sieve<'v>>,
    pub monitor: &'a mut Monitor,
    pub observer: &'a mut dyn Observer,
}

impl Pipeline<'_, '_> {
    /// Runs until the feed ends, the observer stops it, or the time is `pause_at`. Every batch that
    /// was admitted has then been learned, even if a later one was bad.
    pub fn run(self, feed: &mut impl Feed, pause_at: Option<Instant>) -> Result<End> {
        let Self { network, mut sieve, monitor, observer } = self;
        let Network { core, novelty, scratch } = network;
        let pairnet_core::sparse::Learner { vocabulary, network, stage } = core;
        // What each stage has made in the last round.
        let mut encoded = Vec::<Rows>::new();
        let mut admitted = Vec::<Rows>::new();
        let mut learned = Vec::<(Rows, Vec<f32>)>::new();
        let mut end = None;
        let mut has_run = false;
        loop {
            let is_idle = encoded.is_empty() && admitted.is_empty() && learned.is_empty();
            let mut jobs = Vec::new();
            match end {
                Some(end) if is_idle => return end,
                Some(_) => {}
                None if observer.should_stop() => {
                    jobs = feed.take_unsaved();
                    end = Some(Ok(End::Stopped));
                }
                None if has_run && pause_at.is_some_and(|time| Instant::now() >= time) => {
                    end = Some(Ok(End::Paused))
                }
                None => match feed
                    .take(Stream::round_len(), if is_idle { PATIENCE } else { Duration::ZERO })
                {
                    Some(taken) => jobs = taken,
                    None => end = Some(Ok(End::Finished)),
                },
            }
            let share = feed.share();
            let worker = feed.worker();
            let is_first_pass = monitor.is_first_pass();
            let learn = |mut rows: Rows| {
                let mut logits = vec![0.0; rows.len()];
                // The monitor will find the logit that is not finite, and knows the row's number.
                let view = rows.batch();
                match network
                    .learn(&view, scratch, &mut logits)
                    .and(stage.learn(&view, &mut logits))
                {
                    Ok(()) | Err(pairnet_core::Error::NotFinite(_)) => Ok((rows, logits)),
                    Err(error) => Err(error.into()),
                }
            };
            let admit = |rows: Rows| {
                let mut rows = match &mut sieve {
                    Some(sieve) => sieve.sift(rows)?,
                    None => rows,
                };
                vocabulary.admit(&mut rows.batch())?;
                if is_first_pass {
                    novelty.count(&rows);
                }
                Ok(rows)
            };
            let watch_then_admit = || {
                learned
                    .iter()
                    .try_for_each(|(rows, logits)| monitor.record(rows, logits, observer))?;
                observer.progress(&monitor.progress(share));
                encoded.into_iter().map(admit).collect::<Result<Vec<_>>>()
            };
            let (newly_learned, (newly_admitted, results)) = rayon::join(
                || admitted.into_iter().map(learn).collect::<Result<Vec<_>>>(),
                || {
                    rayon::join(watch_then_admit, || {
                        jobs.into_par_iter().with_max_len(1).map(&worker).collect::<Vec<_>>()
                    })
                },
            );
            admitted = newly_admitted?;
            learned = newly_learned?;
            encoded = Vec::new();
            for result in results {
                match result {
                    Ok(rows) => encoded.push(rows),
                    Err(error) => {
                        end = Some(Err(error));
                        break;
                    }
                }
            }
            has_run = true;
        }
    }
}
