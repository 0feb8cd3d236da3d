//! One thread learns while the others prepare its rows.
//!
//! In each round, five stages work side by side on five consecutive groups of batches:
//!
//! ```text
//! encode (parallel)  →  window, admit  →  learn  →  crosses  →  monitor
//! ```
//!
//! Each stage sees the batches in order, so the model is the same for any number of threads. A
//! thread that is done with its stage helps to encode.

use std::time::{Duration, Instant};

use rayon::prelude::*;

use super::intake::{Encoded, Intake};
use super::monitor::Monitor;
use super::smoothing::Smoothing;
use super::window::{Batch, Window};
use crate::read::{Piece, Stream};
use crate::schema::Encoder;
use crate::sparse::Network;
use crate::sparse::history::Digest;
use crate::train::Observer;
use crate::{Error, Result};

/// How long an idle run waits for input before it looks at the clock and its observer again.
pub(super) const PATIENCE: Duration = Duration::from_millis(20);

/// At the end, so many rows leave the window in each round.
const DRAINED_ROWS: usize = 8192;

/// A source of batches, which are made in parallel.
pub(super) trait Feed {
    type Job: Send;

    /// Up to `most` jobs, having waited at most `patience` for the first; `None` at the end.
    fn take(&mut self, most: usize, patience: Duration) -> Option<Vec<Self::Job>>;
    /// What turns a job into rows.
    fn worker(&self) -> impl Fn(Self::Job) -> Result<Encoded> + Sync;
    /// The share of the jobs that has been taken, if that is known.
    fn share(&self) -> Option<f64>;
    /// The rows that have been read, and must not be lost when a run is stopped.
    fn take_unsaved(&mut self) -> Vec<Self::Job>;
}

/// The rows of a run's inputs, as they are read.
pub(super) struct Reading<'a> {
    pub stream: Stream,
    pub encoder: &'a Encoder<'a>,
    /// The names of inputs to leave out.
    pub passed_over: &'a [String],
}

impl Feed for Reading<'_> {
    type Job = Piece;

    fn take(&mut self, most: usize, patience: Duration) -> Option<Vec<Piece>> {
        self.stream.take(if self.encoder.is_settled() { most } else { 1 }, patience)
    }

    fn worker(&self) -> impl Fn(Piece) -> Result<Encoded> + Sync {
        let Self { encoder, passed_over, .. } = *self;
        move |piece| {
            let table = piece()?;
            let name = &table.header().source;
            if passed_over.contains(name) {
                return Ok(Encoded::default());
            }
            let rows = encoder.encode(&*table)?;
            Ok(Encoded { input: Some((name.clone(), Digest::of(&rows))), rows })
        }
    }

    fn share(&self) -> Option<f64> {
        self.stream.share_read()
    }

    fn take_unsaved(&mut self) -> Vec<Piece> {
        self.stream.take_read()
    }
}

/// Why a pipeline has run dry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum End {
    Finished,
    Stopped,
    Paused,
}

pub(super) struct Pipeline<'a> {
    pub network: &'a mut Network,
    pub intake: &'a mut Intake,
    pub window: &'a mut Window,
    pub smoothing: &'a mut Smoothing,
    pub monitor: &'a mut Monitor,
    pub observer: &'a mut dyn Observer,
}

impl Pipeline<'_> {
    /// Runs until the feed ends, the observer stops it, or the time is `pause_at`. Every batch that
    /// was admitted has then been learned, even if a later one was bad. Only a pause leaves rows
    /// waiting in the window for later.
    pub fn run(self, feed: &mut impl Feed, pause_at: Option<Instant>) -> Result<End> {
        let Self { network, intake, window, smoothing, monitor, observer } = self;
        let Network { core, novelty, scratch, .. } = network;
        let pairnet_core::sparse::Learner { vocabulary, network, stage } = core;
        // What each stage has made in the last round.
        let mut encoded = Vec::<Encoded>::new();
        let mut admitted = Vec::<Batch>::new();
        let mut learned = Vec::<(Batch, Vec<f32>)>::new();
        let mut crossed = Vec::<(Batch, Vec<f32>)>::new();
        let mut end = None;
        let mut has_run = false;
        loop {
            let is_last = matches!(end, Some(Ok(End::Finished | End::Stopped)));
            let drains = is_last && encoded.is_empty() && !window.is_empty();
            let is_idle = encoded.is_empty()
                && admitted.is_empty()
                && learned.is_empty()
                && crossed.is_empty()
                && !drains;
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
                None => {
                    let patience = if is_idle { PATIENCE } else { Duration::ZERO };
                    match feed.take(Stream::round_len(), patience) {
                        Some(taken) => jobs = taken,
                        None => end = Some(Ok(End::Finished)),
                    }
                }
            }
            let share = feed.share();
            let worker = feed.worker();
            let encode = || jobs.into_par_iter().with_max_len(1).map(&worker).collect::<Vec<_>>();
            let learn = |mut batch: Batch| {
                let mut logits = vec![0.0; batch.rows.len()];
                unless_diverged(network.learn(&batch.rows.batch(), scratch, &mut logits))?;
                for (field, rows) in &mut batch.smoothed {
                    network.smooth(*field, rows)?;
                }
                Ok((batch, logits))
            };
            let cross = |(mut batch, mut logits): (Batch, Vec<f32>)| {
                unless_diverged(stage.learn(&batch.rows.batch(), &mut logits))?;
                Ok((batch, logits))
            };
            let watch_then_admit = || {
                for (batch, logits) in &crossed {
                    monitor.record(batch, logits, observer)?;
                }
                observer.progress(&monitor.progress(share));
                let mut batches = Vec::new();
                for encoded in encoded {
                    let rows = intake.take(encoded)?;
                    monitor.inspect(&rows);
                    batches.push(window.pass(rows)?);
                }
                if drains {
                    batches.push(window.drain(DRAINED_ROWS));
                }
                let parts = batches.into_iter().flat_map(|batch| smoothing.cut(batch));
                let mut admitted = Vec::new();
                for (mut batch, is_smoothed) in parts.collect::<Vec<_>>() {
                    if !batch.rows.is_empty() {
                        vocabulary.admit(&mut batch.rows.batch())?;
                        if monitor.is_first_pass() {
                            novelty.count(&batch.rows);
                        }
                    }
                    if is_smoothed {
                        let scales = smoothing.scales.iter();
                        batch.smoothed = scales.map(|scale| scale.locate(vocabulary)).collect();
                    }
                    admitted.push(batch);
                }
                Ok::<_, Error>(admitted)
            };
            let (newly_learned, (newly_crossed, (newly_admitted, results))) = rayon::join(
                || admitted.into_iter().map(learn).collect::<Result<Vec<_>>>(),
                || {
                    rayon::join(
                        || learned.into_iter().map(cross).collect::<Result<Vec<_>>>(),
                        || rayon::join(watch_then_admit, encode),
                    )
                },
            );
            admitted = newly_admitted?;
            learned = newly_learned?;
            crossed = newly_crossed?;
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

/// Passes over a logit that is not finite: the monitor will find it, and knows the row's number.
fn unless_diverged(result: Result<(), pairnet_core::Error>) -> Result<()> {
    match result {
        Ok(()) | Err(pairnet_core::Error::NotFinite(_)) => Ok(()),
        Err(error) => Err(error.into()),
    }
}
