//! Taking steps over batches of examples: on one thread or many, and watching for divergence.

use std::time::{Duration, Instant};

use pairnet_core::dense::{Batch, Input, Learner, PIECE, Piece, Span, Targets};
use rayon::prelude::*;

use super::dataset::Example;
use super::metrics::{Outcome, Tally};
use super::{Metrics, Predictor};
use crate::heap::Heap;
use crate::train::diverged_at;
use crate::{Error, Result};

/// The fewest rows, and the fewest steps, over which the recent loss is taken.
const WINDOW: (usize, usize) = (1024, 8);
/// A recent loss of this many times that of even odds stops a run at once...
const HOPELESS: f64 = 20.0;
/// ...and one of this many times keeps the model from being saved, once it has had time to learn.
const BAD: f64 = 2.5;
const STEPS_TO_LEARN: u64 = 100;

/// A weighted sum of losses.
#[derive(Clone, Copy, Default)]
pub(super) struct Loss {
    pub rows: usize,
    sum: f64,
    weight: f64,
}

impl Loss {
    pub fn add(&mut self, more: Self) {
        *self = Self {
            rows: self.rows + more.rows,
            sum: self.sum + more.sum,
            weight: self.weight + more.weight,
        };
    }

    pub fn mean(self) -> f64 {
        if self.rows > 0 { self.sum / self.weight } else { 0.0 }
    }
}

/// Takes the steps of one run.
pub(super) struct Stepper<'a> {
    inputs: &'a [Input],
    pieces: Vec<Piece<Heap>>,
    pace: Pace,
    /// Some of the examples, spread evenly, on which to try a model before it is saved.
    sample: Vec<Example>,
    window: Loss,
    rows: usize,
    epoch_rows: usize,
    /// The loss on `sample` of a resumed model that began better than even odds.
    began: Option<f64>,
}

impl<'a> Stepper<'a> {
    pub fn new(model: &super::Learner, inputs: &'a [Input], examples: &[Example]) -> Result<Self> {
        let learner = &model.core;
        let sample: Vec<_> =
            examples.iter().step_by(examples.len().div_ceil(WINDOW.0)).copied().collect();
        let began =
            if learner.steps() > 0 { measure(model.predictor(), inputs, &sample)? } else { None };
        let longest = examples.iter().map(|Example { span, .. }| span.end - span.start).max();
        let rows = examples.len().min(learner.settings().batch_size as usize);
        let piece = |_| Piece::new(&mut Heap, learner, longest.unwrap_or(0) as usize);
        let pieces = (0..rows.div_ceil(PIECE)).map(piece).collect::<Result<_, _>>()?;
        Ok(Self {
            inputs,
            pieces,
            pace: Pace::default(),
            window: Loss::default(),
            rows: 0,
            epoch_rows: examples.len(),
            began: began.map(|began| began.log_loss).filter(|&loss| loss < even_odds(learner)),
            sample,
        })
    }

    /// Learns from one batch, and returns its loss from before.
    pub fn step(&mut self, learner: &mut Learner<Heap>, batch: &[Example]) -> Result<Loss> {
        let (started, shared) = (Instant::now(), self.pace.shares_work());
        let (inputs, pieces) = (self.inputs, &mut self.pieces[..batch.len().div_ceil(PIECE)]);
        let pass = |(piece, examples): (&mut Piece<Heap>, &[Example])| {
            pass(piece, learner, inputs, examples).err()
        };
        let error = match shared {
            true => pieces.par_iter_mut().zip(batch.par_chunks(PIECE)).find_map_first(pass),
            false => pieces.iter_mut().zip(batch.chunks(PIECE)).find_map(pass),
        };
        error.map_or(Ok(()), Err)?;
        if shared {
            let mut parts = Vec::new();
            learner.step(pieces, |part| parts.push(part));
            parts.into_par_iter().for_each(|part| part.update(pieces));
        } else {
            learner.step(pieces, |part| part.update(pieces));
        }
        self.pace.record(shared, started.elapsed());

        let sum = pieces.iter().map(|piece| f64::from(piece.loss())).sum();
        let loss = Loss {
            rows: batch.len(),
            sum,
            weight: batch.iter().map(|example| f64::from(example.weight)).sum(),
        };
        self.rows += batch.len();
        self.window.add(loss);
        if self.window.rows >= WINDOW.0.max(WINDOW.1 * learner.settings().batch_size as usize) {
            let window = std::mem::take(&mut self.window);
            self.check_loss(learner, window.mean(), HOPELESS)?;
        }
        Ok(loss)
    }

    /// Fails if the model should not be saved, and otherwise gives its metrics on a sample of the
    /// rows. The running loss cannot tell: it is from before the last step.
    pub fn check(&self, learner: &super::Learner) -> Result<Option<Metrics>> {
        /// In fewer rows, one strange row can be the whole loss.
        const FEWEST_ROWS: usize = 100;
        if !learner.core.is_finite() {
            return Err(self.diverged("the weights are not finite"));
        }
        let limit = if self.pace.steps >= STEPS_TO_LEARN { BAD } else { HOPELESS };
        let metrics = measure(learner.predictor(), self.inputs, &self.sample)?;
        let Some(Metrics { log_loss, .. }) = metrics.filter(|_| self.rows >= FEWEST_ROWS) else {
            return Ok(metrics);
        };
        match self.began {
            Some(began) if log_loss > (2.0 * began).max(0.95 * even_odds(&learner.core)) => {
                Err(self
                    .diverged(&format!("the log loss has gone from {began:.2} to {log_loss:.2}")))
            }
            _ => self.check_loss(&learner.core, log_loss, limit).map(|()| metrics),
        }
    }

    fn check_loss(&self, learner: &Learner<Heap>, loss: f64, limit: f64) -> Result<()> {
        let even = even_odds(learner);
        if loss <= limit * even {
            return Ok(());
        }
        Err(self.diverged(&format!("the log loss is {loss:.2}, against {even:.2} for even odds")))
    }

    /// The rows are shuffled, so no row's number would say how far the run has come.
    fn diverged(&self, sign: &str) -> Error {
        let epoch = self.rows.div_ceil(self.epoch_rows);
        diverged_at(&format!("step {}, in epoch {epoch}", self.pace.steps), sign)
    }
}

/// The loss of giving every class the same probability.
fn even_odds(learner: &Learner<Heap>) -> f64 {
    (learner.shape().classes() as f64).ln()
}

fn pass(
    piece: &mut Piece<Heap>,
    learner: &Learner<Heap>,
    inputs: &[Input],
    examples: &[Example],
) -> Result<()> {
    let (mut spans, mut labels, mut weights) =
        ([Span::default(); PIECE], [0.0; PIECE], [0.0; PIECE]);
    for (row, example) in examples.iter().enumerate() {
        (spans[row], labels[row], weights[row]) =
            (example.span, example.label as f32, example.weight);
    }
    let rows = ..examples.len();
    let targets = Targets { labels: &labels[rows], weights: &weights[rows] };
    piece.pass(learner, Batch { inputs, spans: &spans[rows] }, targets).map_err(|error| match error
    {
        pairnet_core::Error::NotFinite(row) => examples[row].diverged(),
        other => other.into(),
    })
}

/// Decides whether to share steps among threads, by timing a few each way now and then. A step can
/// take mere microseconds, and what sharing costs depends on the cores; the result is the same.
#[derive(Default)]
struct Pace {
    steps: u64,
    /// The quickest step of this cycle's trial: alone, and shared.
    quickest: [Duration; 2],
}

impl Pace {
    const TRIAL: u64 = 6;
    const CYCLE: u64 = 512;

    fn shares_work(&self) -> bool {
        match self.steps % Self::CYCLE / Self::TRIAL {
            _ if rayon::current_num_threads() == 1 => false,
            0 => false,
            1 => true,
            _ => self.quickest[1] < self.quickest[0],
        }
    }

    fn record(&mut self, shared: bool, took: Duration) {
        let (step, quickest) = (self.steps % Self::CYCLE, &mut self.quickest[usize::from(shared)]);
        if step < 2 * Self::TRIAL {
            *quickest = if step.is_multiple_of(Self::TRIAL) { took } else { took.min(*quickest) };
        }
        self.steps += 1;
    }
}

/// The metrics on some examples, if there are any.
pub(super) fn measure(
    predictor: Predictor,
    inputs: &[Input],
    examples: &[Example],
) -> Result<Option<Metrics>> {
    let outcomes = |examples: &[Example]| {
        let spans: Vec<_> = examples.iter().map(|example| example.span).collect();
        let mut logits =
            predictor.logits(Batch { inputs, spans: &spans }).map_err(|error| match error {
                pairnet_core::Error::NotFinite(row) => examples[row].diverged(),
                other => other.into(),
            })?;
        let rows = logits.chunks_mut(predictor.classes().len()).zip(examples);
        Ok(rows
            .map(|(logits, example)| Outcome::new(logits, example.label, example.weight))
            .collect())
    };
    let all: Vec<Result<Vec<_>>> = examples.par_chunks(4 * PIECE).map(outcomes).collect();
    let mut tally = Tally::default();
    for outcomes in all {
        outcomes?.iter().for_each(|outcome| tally.push(outcome));
    }
    Ok(tally.metrics())
}
