//! Taking steps over batches of examples, on one thread or many.

use std::time::{Duration, Instant};

use pairnet_core::dense::{Batch, Input, PIECE, Piece, Span, Targets};
use rayon::prelude::*;

use super::Network;
use super::dataset::Example;
use crate::heap::Heap;
use crate::{Error, Result};

/// Takes the steps of one run.
pub(crate) struct Stepper<'a> {
    inputs: &'a [Input],
    pieces: Vec<Piece<Heap>>,
    sharing: Sharing,
}

impl<'a> Stepper<'a> {
    pub fn new(network: &Network, inputs: &'a [Input], examples: &[Example]) -> Result<Self> {
        let longest = examples.iter().map(|Example { span, .. }| span.end - span.start).max();
        let rows = examples.len().min(network.settings().batch_size as usize);
        let piece = |_| Piece::new(&mut Heap, network, longest.unwrap_or(0) as usize);
        let pieces = (0..rows.div_ceil(PIECE)).map(piece).collect::<Result<_, _>>()?;
        Ok(Self { inputs, pieces, sharing: Sharing::default() })
    }

    /// The steps that it has taken.
    pub fn steps(&self) -> u64 {
        self.sharing.steps
    }

    /// Learns from one batch, and returns the weighted sum of its losses from before.
    pub fn step(&mut self, network: &mut Network, batch: &[Example]) -> Result<f64> {
        let started = Instant::now();
        let is_shared = self.sharing.shares_work();
        let inputs = self.inputs;
        let pieces = &mut self.pieces[..batch.len().div_ceil(PIECE)];
        let pass = |(piece, examples): (&mut Piece<Heap>, &[Example])| {
            pass(piece, network, inputs, examples).err()
        };
        let first_error = if is_shared {
            pieces.par_iter_mut().zip(batch.par_chunks(PIECE)).find_map_first(pass)
        } else {
            pieces.iter_mut().zip(batch.chunks(PIECE)).find_map(pass)
        };
        if let Some(error) = first_error {
            return Err(error);
        }
        if is_shared {
            let mut parts = Vec::new();
            network.step(pieces, |part| parts.push(part));
            parts.into_par_iter().for_each(|part| part.update(pieces));
        } else {
            network.step(pieces, |part| part.update(pieces));
        }
        self.sharing.record(is_shared, started.elapsed());
        Ok(pieces.iter().map(|piece| f64::from(piece.loss())).sum())
    }
}

/// The forward and backward passes over up to [`PIECE`] examples.
fn pass(
    piece: &mut Piece<Heap>,
    network: &Network,
    inputs: &[Input],
    examples: &[Example],
) -> Result<()> {
    let mut spans = [Span::default(); PIECE];
    let mut labels = [0.0; PIECE];
    let mut weights = [0.0; PIECE];
    for (row, example) in examples.iter().enumerate() {
        spans[row] = example.span;
        labels[row] = example.label;
        weights[row] = example.weight;
    }
    let rows = ..examples.len();
    let batch = Batch { inputs, spans: &spans[rows] };
    let targets = Targets { labels: &labels[rows], weights: &weights[rows] };
    piece.pass(network, batch, targets).map_err(|error| match error {
        pairnet_core::Error::NotFinite(row) => {
            let place = format!("row {}", u64::from(examples[row].row) + 1);
            Error::diverged(&place, "its prediction is not finite")
        }
        other => other.into(),
    })
}

/// Decides whether to share steps among threads, by timing a few each way now and then. A step can
/// take mere microseconds, and what sharing costs depends on the cores; the result is the same.
#[derive(Default)]
struct Sharing {
    steps: u64,
    /// The quickest step of this cycle's trial: alone, and shared.
    quickest: [Duration; 2],
}

impl Sharing {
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
        let step = self.steps % Self::CYCLE;
        let quickest = &mut self.quickest[usize::from(shared)];
        if step < 2 * Self::TRIAL {
            *quickest = if step.is_multiple_of(Self::TRIAL) { took } else { took.min(*quickest) };
        }
        self.steps += 1;
    }
}
