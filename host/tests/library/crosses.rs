//! The stage of automatic crosses against a plain reference, in any batches, and in fixed memory.

use std::collections::HashMap;

use pairnet::Heap;
use pairnet::core::file::{File, Writer};
use pairnet::core::memory::{Arena, Memory};
use pairnet::core::simd::{Backend, Line};
use pairnet::core::sparse::crosses::Cross;
use pairnet::core::sparse::{Batch, Design, Learner, Settings, sections};

const FIELDS: usize = 5;

/// Rows whose labels follow a table over the first three fields, and one over the last two.
struct Table {
    values: Vec<u32>,
    labels: Vec<f32>,
    weights: Vec<f32>,
}

impl Table {
    fn new(rows: usize, seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let values: Vec<_> = (0..rows * FIELDS).map(|_| rng.u32(1..7)).collect();
        let effect = |key: u32| fastrand::Rng::with_seed(key.into()).f32() - 0.5;
        let label = |row: &[u32]| {
            let effects =
                effect(row[0] * 100 + row[1] * 10 + row[2]) + effect(row[3] * 10 + row[4]);
            f32::from(rng.f32() < 0.5 + 0.5 * effects)
        };
        Self {
            labels: values.chunks(FIELDS).map(label).collect(),
            values,
            weights: vec![1.0; rows],
        }
    }

    /// Teaches the rows in batches of `len`, and returns the network's logits and the raw ones.
    fn teach<M: Memory>(&self, learner: &mut Learner<M>, len: usize) -> (Vec<f32>, Vec<f32>) {
        let mut scratch = vec![Line::ZERO; learner.network.scratch_lines(false)];
        let mut logits = Vec::new();
        let mut raws = Vec::new();
        let labels = self.labels.chunks(len).zip(self.weights.chunks(len));
        for (values, (labels, weights)) in self.values.chunks(len * FIELDS).zip(labels) {
            let mut addresses = vec![0; values.len()];
            let mut batch = Batch { labels, weights, ..Batch::new(values, &mut addresses) };
            let mut own = vec![0.0; labels.len()];
            learner.vocabulary.admit(&mut batch).unwrap();
            learner.network.learn(&batch, &mut scratch, &mut own).unwrap();
            logits.extend(&own);
            learner.stage.learn(&batch, &mut own).unwrap();
            raws.extend(own);
        }
        (logits, raws)
    }

    fn predict<M: Memory>(&self, learner: &Learner<M>) -> Vec<f32> {
        let mut logits = vec![0.0; self.labels.len()];
        let mut addresses = vec![0; self.values.len()];
        let mut batch = Batch::new(&self.values, &mut addresses);
        learner.predictor().predict(&mut batch, &mut [Line::ZERO; 8], &mut logits).unwrap();
        logits
    }
}

fn untrained() -> Learner<Heap> {
    let design = Design::pairs(FIELDS, 1);
    let mut learner = Learner::new(&mut Heap, &design, Settings::default(), 100_000).unwrap();
    learner.stage.set_max_crosses(4);
    learner
}

/// A learner that has crosses, has just updated its mixer, and will not revise for a while.
fn trained() -> Learner<Heap> {
    let mut learner = untrained();
    Table::new(20_480, 1).teach(&mut learner, 1000);
    assert!(learner.stage.crosses().list().len() >= 2);
    learner
}

/// A model's file, aligned for reading.
fn saved<M: Memory>(learner: &Learner<M>) -> <Heap as Memory>::Buffer<u8> {
    let writer = Writer::new(|emit| learner.sections(|_| (), emit));
    let mut bytes = Heap.allocate(writer.size()).unwrap();
    writer.write_into(&mut bytes).unwrap();
    bytes
}

/// The stage as `docs/format.md` and the recipe describe it, in maps and doubles.
struct Reference {
    /// Each cross, and by key its residual, curvature, count and positives.
    crosses: Vec<(Cross, HashMap<u32, [f64; 4]>)>,
    weights: Vec<[f64; 16]>,
    sums: Vec<[f64; 16]>,
    pending: Vec<[f64; 16]>,
    rows: usize,
}

impl Reference {
    fn new(learner: &Learner<Heap>) -> Self {
        let bytes = saved(learner);
        let file = File::parse(&bytes).unwrap();
        let lines = |tag| {
            file.section::<Line>(tag).unwrap().iter().map(|line| line.0.map(f64::from)).collect()
        };
        let view = learner.stage.crosses();
        let mut crosses = Vec::new();
        for cross in view.list() {
            let tallies = view.tallies(cross).map(|(key, tally)| {
                let counts = [tally.count, tally.positives].map(f64::from);
                (key, [tally.residual.into(), tally.curvature.into(), counts[0], counts[1]])
            });
            crosses.push((*cross, tallies.collect()));
        }
        Self {
            crosses,
            weights: lines(sections::MIXER),
            sums: lines(sections::MIXER_SUMS),
            pending: lines(sections::MIXER_PENDING),
            rows: 0,
        }
    }

    /// Learns a row, and returns its raw logit from before that.
    fn learn(&mut self, values: &[u32], logit: f64, label: f64) -> f64 {
        let sigmoid = |logit: f64| 1.0 / (1.0 + (-logit).exp());
        let p = sigmoid(logit);
        let mut inputs = vec![1.0, 0.3 * logit];
        for (cross, tallies) in &mut self.crosses {
            let fields = cross.group.fields();
            let terms = fields.iter().zip([0x9E37_79B1, 0x85EB_CA77, 0xC2B2_AE3D, 0x27D4_EB2F]);
            let terms =
                terms.map(|(&field, factor)| values[usize::from(field)].wrapping_mul(factor));
            let key = terms.fold(0, u32::wrapping_add);
            // Four tallies share a bucket, and a fifth replaces the rarest.
            let mut others: Vec<_> = tallies.keys().copied().collect();
            others.retain(|&other| other != key && cross.home(other) == cross.home(key));
            others.sort_by_key(|other| tallies[other][2] as u32);
            if others.len() == 4 {
                tallies.remove(&others[0]);
            }
            let tally = tallies.entry(key).or_default();
            let [r, h, n, k] = *tally;
            inputs.extend([r / (h + 1.0), 1.0 / (n + 1.0), 0.5 * ((k + 0.4) / (n - k + 0.4)).ln()]);
            *tally = [r + label - p, h + p * (1.0 - p), n + 1.0, k + label];
        }
        let outputs = self.weights[0];
        let hidden: [f64; 16] = std::array::from_fn(|unit| {
            let sum = inputs.iter().zip(&self.weights[1..]).map(|(x, line)| x * line[unit]).sum();
            if unit == 0 { sum } else { f64::max(sum, 0.0) }
        });
        let raw = logit + hidden.iter().zip(outputs).map(|(h, v)| h * v).sum::<f64>();
        let error = sigmoid(raw) - label;
        for unit in (0..16).filter(|&unit| unit == 0 || hidden[unit] > 0.0) {
            self.pending[0][unit] += error * hidden[unit];
            for (input, line) in inputs.iter().zip(&mut self.pending[1..]) {
                line[unit] += error * outputs[unit] * input;
            }
        }
        self.rows += 1;
        if self.rows.is_multiple_of(32) {
            self.update();
        }
        raw
    }

    fn update(&mut self) {
        for line in 0..self.weights.len() {
            for unit in 0..16 {
                let rate = match (line, unit) {
                    (0, 0) => 0.0,
                    (0, _) => 0.06,
                    (1 | 2, 0) => 0.007,
                    (_, 0) => 0.1,
                    _ => 0.08,
                };
                let gradient = std::mem::take(&mut self.pending[line][unit]);
                self.sums[line][unit] += gradient * gradient;
                self.weights[line][unit] -= rate * gradient / (1.0 + self.sums[line][unit]).sqrt();
            }
        }
    }
}

#[test]
fn every_back_end_learns_as_the_plain_reference_does() {
    let base = trained();
    let table = Table::new(200, 2);
    for backend in Backend::available() {
        for batch_len in [1, 50] {
            let mut learner = base.try_clone(&mut Heap).unwrap();
            learner.set_backend(backend);
            let mut reference = Reference::new(&learner);
            let (logits, raws) = table.teach(&mut learner, batch_len);
            assert_ne!(logits, raws);
            for (row, values) in table.values.chunks(FIELDS).enumerate() {
                let expected =
                    reference.learn(values, logits[row].into(), table.labels[row].into());
                let difference = (f64::from(raws[row]) - expected).abs();
                assert!(
                    difference < 1e-4,
                    "row {row} on {} is off by {difference}",
                    backend.name()
                );
            }
        }
    }
}

#[test]
fn nothing_depends_on_batches_clones_the_scale_of_weights_or_rows_of_weight_zero() {
    let table = Table::new(9000, 3);
    let mut whole = untrained();
    let (_, raws) = table.teach(&mut whole, 9000);
    assert!(!whole.stage.crosses().list().is_empty());
    for batch_len in [1, 7, 100] {
        let mut learner = untrained();
        assert_eq!(table.teach(&mut learner, batch_len).1, raws);
        assert!(*saved(&learner) == *saved(&whole));
    }

    // Each row comes first with weight 0 and the other label, and must be predicted alike.
    let doubled = Table {
        values: table.values.chunks(FIELDS).flat_map(|row| row.repeat(2)).collect(),
        labels: table.labels.iter().flat_map(|&label| [1.0 - label, label]).collect(),
        weights: [0.0, 3.0].repeat(9000),
    };
    let twice: Vec<_> = raws.iter().flat_map(|&raw| [raw; 2]).collect();
    assert_eq!(doubled.teach(&mut untrained(), 333).1, twice);

    let mut clone = whole.try_clone(&mut Heap).unwrap();
    let more = Table::new(9000, 4);
    assert_eq!(more.teach(&mut clone, 500), more.teach(&mut whole, 64));
    assert!(*saved(&clone) == *saved(&whole));
}

#[test]
fn a_row_is_learned_with_the_logit_that_predicting_gave_it_whatever_its_label() {
    let base = trained();
    for seed in 0..20 {
        let mut row = Table::new(1, seed);
        let predicted = row.predict(&base);
        for label in [0.0, 1.0] {
            row.labels[0] = label;
            assert_eq!(row.teach(&mut base.try_clone(&mut Heap).unwrap(), 1).1, predicted);
        }
    }
}

#[test]
fn a_learner_in_fixed_memory_goes_on_with_the_crosses_that_it_has() {
    let mut host = trained();
    let bytes = saved(&host);
    let file = File::parse(&bytes).unwrap();
    let mut ram = vec![Line::ZERO; pairnet::core::device::learner_lines(&host.predictor(), 1000)];
    let mut device = Learner::resume(&mut Arena::new(&mut ram), &file, Some(1000)).unwrap();
    let table = Table::new(300, 5);
    assert_eq!(table.predict(&device), table.predict(&host));
    assert_eq!(table.teach(&mut device, 1), table.teach(&mut host, 1));
    Table::new(10_000, 6).teach(&mut device, 1);
    assert!(device.stage.crosses().groups().eq(host.stage.crosses().groups()));
}
