//! The sparse models on hashed values: the paper's experiment, and the kernel beside the memory floor.

use std::hint::black_box;
use std::sync::mpsc;

use pairnet::core::cell::hash;
use pairnet::core::simd::{Line, prefetch};
use pairnet::core::sparse::{Batch, Design, Kind, Learner, Settings, Weights};
use pairnet::{Heap, Result};
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::timing::medians;

const FIELDS: usize = 15;
const ROWS: usize = 100_000;
/// About as many rows as a reader hands over at a time.
const BATCH: usize = 1000;
const CELLS: usize = BATCH * FIELDS;

/// A learner that knows `count` values of each field, and rows drawn evenly from those.
struct Setup {
    learner: Learner<Heap>,
    values: Vec<u32>,
    addresses: Vec<u32>,
    labels: Vec<f32>,
    scratch: Vec<Line>,
}

impl Setup {
    fn new(design: &Design, count: usize) -> Result<Self> {
        let value = |number: usize| hash(&number.to_le_bytes());
        let mut learner = Learner::new(&mut Heap, design, Settings::default(), count as u32)?;
        learner.set_backend(pairnet::backend()?);
        let mut random = fastrand::Rng::with_seed(0);
        let mut setup = Self {
            scratch: vec![Line::ZERO; learner.network.scratch_lines(false)],
            learner,
            values: (0..ROWS * FIELDS).map(|cell| value(cell / FIELDS % count)).collect(),
            addresses: vec![0; ROWS * FIELDS],
            labels: (0..ROWS).map(|_| f32::from(random.u8(..4) == 0)).collect(),
        };
        setup.learn()?;
        setup.values.fill_with(|| value(random.usize(..count)));
        setup.predict()?;
        Ok(setup)
    }

    /// Gives `work` each batch in turn.
    fn run(
        &mut self,
        work: impl Fn(&mut Learner<Heap>, &mut Batch, &mut [Line], &mut [f32]) -> Result<()>,
    ) -> Result<()> {
        for mut batch in batches(&self.values, &mut self.addresses, &self.labels) {
            let mut logits = [0.0; BATCH];
            work(&mut self.learner, &mut batch, &mut self.scratch, &mut logits)?;
            black_box(logits);
        }
        Ok(())
    }

    /// Predicts the batches in parallel, as `pairnet predict` does.
    fn predict(&mut self) -> Result<()> {
        let predictor = self.learner.predictor();
        let cells = self.values.par_chunks(CELLS).zip(self.addresses.par_chunks_mut(CELLS));
        cells.try_for_each_with(self.scratch.clone(), |scratch, (values, addresses)| {
            let logits = &mut [0.0; BATCH];
            predictor.predict(&mut Batch::new(values, addresses), scratch, logits)?;
            black_box(logits);
            Ok(())
        })
    }

    /// Learns on one thread while another admits the next batches, as `pairnet train` does.
    fn learn(&mut self) -> Result<()> {
        let Self {
            learner: Learner { vocabulary, network, .. },
            values,
            addresses,
            labels,
            scratch,
        } = self;
        let (mut batches, (sender, admitted)) =
            (batches(values, addresses, labels), mpsc::channel());
        let admit = move || {
            batches.try_for_each(|mut batch| {
                vocabulary.admit(&mut batch).map(|()| _ = sender.send(batch))
            })
        };
        let learn = move || {
            let logits = &mut [0.0; BATCH];
            admitted.iter().try_for_each(|batch| network.learn(&batch, scratch, black_box(logits)))
        };
        let (admitted, learned) = rayon::join(admit, learn);
        Ok(admitted.and(learned)?)
    }
}

fn batches<'a>(
    values: &'a [u32],
    addresses: &'a mut [u32],
    labels: &'a [f32],
) -> impl Iterator<Item = Batch<'a>> {
    let cells = values.chunks(CELLS).zip(addresses.chunks_mut(CELLS));
    cells
        .zip(labels.chunks(BATCH))
        .map(|((values, addresses), labels)| Batch { labels, ..Batch::new(values, addresses) })
}

/// Nanoseconds a row to predict and to learn, the value index included.
pub fn paper() -> Result<Vec<Value>> {
    let pairs = Design::pairs(FIELDS, 1);
    let designs = [
        ("product", pairs),
        ("relu", Design { kind: Kind::Relu, ..pairs }),
        ("triples", Design { order: 3, ..pairs }),
        ("logistic", Design::logistic(FIELDS)),
    ];
    let mut records = Vec::new();
    for (model, design) in designs {
        for values in (8..=16).map(|power| 1 << power) {
            let mut setup = Setup::new(&design, values)?;
            let [predict, learn] = medians(7, ROWS, &mut setup, [&Setup::predict, &Setup::learn])?;
            records.push(json!({ "model": model, "values": values, "predict_ns": predict, "learn_ns": learn }));
        }
    }
    Ok(records)
}

/// Nanoseconds a row for the kernels alone, and for just loading the cache lines that they read.
pub fn kernel() -> Result<Vec<Value>> {
    let load = |setup: &mut Setup| {
        setup.run(|learner, batch, _, sums| {
            let Weights::Floats(lines) = learner.predictor().weights() else {
                unreachable!("a learner has floats")
            };
            for (row, sum) in sums.iter_mut().enumerate() {
                let ahead = batch.addresses.iter().skip((row + 2) * FIELDS).take(FIELDS);
                ahead.for_each(|&address| prefetch(lines.as_ptr().wrapping_add(address as usize)));
                *sum = batch.addresses[row * FIELDS..][..FIELDS]
                    .iter()
                    .map(|&address| lines[address as usize].0[0])
                    .sum();
            }
            Ok(())
        })
    };
    let predict = |setup: &mut Setup| {
        setup.run(|learner, batch, scratch, logits| {
            Ok(learner.predictor().score(batch, scratch, logits)?)
        })
    };
    let learn = |setup: &mut Setup| {
        setup.run(|learner, batch, scratch, logits| {
            Ok(learner.network.learn(batch, scratch, logits)?)
        })
    };
    let record = |values: usize| {
        let mut setup = Setup::new(&Design::pairs(FIELDS, 1), values)?;
        let [load, predict, learn] = medians(11, ROWS, &mut setup, [&load, &predict, &learn])?;
        Ok(json!({ "values": values, "load_ns": load, "predict_ns": predict, "learn_ns": learn }))
    };
    [1 << 8, 1 << 12, 1 << 16].into_iter().map(record).collect()
}
