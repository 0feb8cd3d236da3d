//! Taking steps over batches of examples, on one thread or many.

use std::time::{Duration, Instant};

use pairnet_core::dense::{Batch, Input, MICROBATCH, Microbatch, Span, Targets};
use rayon::prelude::*;

use super::Network;
use super::dataset::Example;
use crate::heap::Heap;
use crate::{Error, Result};

/// Takes the steps of one run.
pub(crate) struct Stepper<'a> {
    inputs: &'a [Input],
    microbatches: Vec<Microbatch<Heap>>,
    sharing: Sharing,
}

impl<'a> Stepper<'a> {
    pub fn new(network: &Network, inputs: &'a [Input], examples: &[Example]) -> Result<Self> {
        let longest = examples.iter().map(|Example { span, .. }| span.end - span.start).max();
        let rows = examples.len().min(network.settings().batch_size as usize);
        let microbatch = |_| Microbatch::new(&mut Heap, network, longest.unwrap_or(0) as usize);
        let microbatches =
            (0..rows.div_ceil(MICROBATCH)).map(microbatch).collect::<Result<_, _>>()?;
        Ok(Self { inputs, microbatches, sharing: Sharing::default() })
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
        let microbatches = &mut self.microbatches[..batch.len().div_ceil(MICROBATCH)];
        let pass = |(microbatch, examples): (&mut Microbatch<Heap>, &[Example])| {
            pass(microbatch, network, inputs, examples).err()
        };
        let first_error = if is_shared {
            microbatches.par_iter_mut().zip(batch.par_chunks(MICROBATCH)).find_map_first(pass)
        } else {
            microbatches.iter_mut().zip(batch.chunks(MICROBATCH)).find_map(pass)
        };
        if let Some(error) = first_error {
            return Err(error);
        }
        if is_shared {
            let mut parts = Vec::new();
            network.step(microbatches, |part| parts.push(part));
            parts.into_par_iter().for_each(|part| part.update(microbatches));
        } else {
            network.step(microbatches, |part| part.update(microbatches));
        }
        self.sharing.record(is_shared, started.elapsed());
        Ok(microbatches.iter().map(|microbatch| f64::from(microbatch.loss())).sum())
    }
}

/// The forward and backward passes over up to [`MICROBATCH`] examples.
fn pass(
    microbatch: &mut Microbatch<Heap>,
    network: &Network,
    inputs: &[Input],
    examples: &[Example],
) -> Result<()> {
    let mut spans = [Span::default(); MICROBATCH];
    let mut labels = [0.0; MICROBATCH];
    let mut weights = [0.0; MICROBATCH];
    for (row, example) in examples.iter().enumerate() {
        spans[row] = example.span;
        labels[row] = example.label;
        weights[row] = example.weight;
    }
    let rows = ..examples.len();
    let batch = Batch { inputs, spans: &spans[rows] };
    let targets = Targets { labels: &labels[rows], weights: &weights[rows] };
    microbatch.pass(network, batch, targets).map_err(|error| match error {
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
