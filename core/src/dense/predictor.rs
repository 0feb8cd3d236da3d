//! The predictor: an immutable view of a model, with no training state and no allocation.

use bytemuck::{bytes_of, cast_slice, cast_slice_mut};
use xxhash_rust::xxh32::xxh32;

use super::batch::{compact, compact_rows};
use super::kernel::{Weight, for_width, multiply};
use super::sections::{self, Head};
use super::{Activation, Batch, Input, Layer, MICROBATCH, Panel, Scaling, Shape, Span};
use crate::Error;
use crate::file::{Emit, File};
use crate::objective::{Objective, most_likely};
use crate::simd::{Backend, Job, LINE, Line, Simd, floats_mut};

/// The weight block, as [`Layer::place`] lays it out.
#[derive(Clone, Copy, Debug)]
pub enum Weights<'a> {
    /// In single precision.
    Floats(&'a [f32]),
    /// In bytes, which the kernel reads where they lie.
    Bytes {
        /// The weights, each in multiples of its unit's quantum.
        bytes: &'a [i8],
        /// One for each unit, from [`Layer::first_unit`] on.
        quanta: &'a [f32],
    },
}

/// Classifies rows. It is cheap to copy and can be shared between threads; each caller brings
/// scratch. A row's result does not depend on the rows beside it.
#[derive(Clone, Copy, Debug)]
pub struct Predictor<'a> {
    pub(super) rows: u64,
    pub(super) objective: Objective,
    pub(super) shape: Shape<'a>,
    pub(super) scalings: &'a [Scaling],
    pub(super) classes: &'a [u8],
    pub(super) weights: Weights<'a>,
    pub(super) backend: Backend,
}

impl<'a> Predictor<'a> {
    /// Views a model file, after verifying all that predicting reads.
    pub fn open(file: &File<'a>) -> Result<Self, Error> {
        if !file.has(sections::HEAD) {
            return Err(Error::WrongFamily("dense"));
        }
        file.check_known(&[sections::ALL])?;
        let Head { rows, activation, .. } = *file.record(sections::HEAD)?;
        let sizes = file.section(sections::SIZES)?;
        let activation =
            *Activation::ALL.get(activation as usize).ok_or(Error::Malformed("shape"))?;
        let shape = Shape::new(sizes, activation).map_err(|_| Error::Malformed("shape"))?;
        let weights = if file.has(sections::BYTE_WEIGHTS) {
            let bytes = file.section(sections::BYTE_WEIGHTS)?;
            Weights::Bytes { bytes, quanta: file.section(sections::QUANTA)? }
        } else {
            Weights::Floats(file.section(sections::FLOAT_WEIGHTS)?)
        };
        let scalings = file.section(sections::SCALINGS)?;
        let classes = file.section(sections::CLASSES)?;
        let objective = Objective::open(file, Objective::Multiclass)?;
        Self { rows, objective, shape, scalings, classes, weights, backend: Backend::best() }
            .checked()
    }

    pub(super) fn checked(self) -> Result<Self, Error> {
        let (weights, quanta_fit) = match self.weights {
            Weights::Floats(floats) => (floats.len(), true),
            Weights::Bytes { bytes, quanta } => (bytes.len(), quanta.len() == self.shape.units()),
        };
        let names = self.classes.iter().filter(|&&byte| byte == 0).count();
        let outputs_fit = match self.objective {
            Objective::Multiclass => names >= 2 && names == self.shape.classes(),
            Objective::Regression(_) => names == 0 && self.shape.classes() == 1,
            Objective::Binary | Objective::Poisson { .. } => false,
        };
        let valid = quanta_fit
            && weights == self.shape.weights()
            && self.scalings.len() == self.shape.inputs()
            && outputs_fit
            && self.objective.is_sound();
        if valid { Ok(self) } else { Err(Error::Malformed("section length")) }
    }

    /// The same model on another back end.
    pub fn with_backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// The same network with other weights.
    pub fn with_weights(self, weights: Weights<'a>) -> Result<Self, Error> {
        Self { weights, ..self }.checked()
    }

    /// The back end in use.
    pub fn backend(&self) -> Backend {
        self.backend
    }

    /// What its logits and labels mean.
    pub fn objective(&self) -> Objective {
        self.objective
    }

    /// The rows learned from, counted once in each epoch.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// The sizes of the network.
    pub fn shape(&self) -> Shape<'a> {
        self.shape
    }

    /// How each number of a row becomes an input.
    pub fn scalings(&self) -> &'a [Scaling] {
        self.scalings
    }

    /// The names of the classes, in the order of their probabilities.
    pub fn classes(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        crate::classes::Classes { names: self.classes, forks: &[] }.names()
    }

    /// The weight block.
    pub fn weights(&self) -> Weights<'a> {
        self.weights
    }

    /// The scratch that [`Predictor::predict`] needs.
    pub fn scratch_lines(&self) -> usize {
        lines_of::<Input>(self.shape.inputs()) + self.batch_lines(1)
    }

    /// The scratch that [`Predictor::score`] needs for a batch of `rows`.
    pub fn batch_lines(&self, rows: usize) -> usize {
        Scratch::lines(self.shape, rows).iter().sum()
    }

    /// Gives one row of unscaled numbers, with NaN for a missing one, a probability for each class,
    /// and returns the most likely class. A model of an amount gives only that amount.
    pub fn predict(
        &self,
        numbers: impl IntoIterator<Item = f32, IntoIter: ExactSizeIterator>,
        scratch: &mut [Line],
        probabilities: &mut [f32],
    ) -> Result<usize, Error> {
        let numbers = numbers.into_iter();
        if numbers.len() != self.scalings.len() {
            return Err(Error::BadBatch);
        }
        let (buffer, scratch) =
            scratch.split_at_mut_checked(lines_of::<Input>(numbers.len())).ok_or(NO_SCRATCH)?;
        let inputs = cast_slice_mut(buffer);
        let scaled = numbers.zip(self.scalings).map(|(number, scaling)| scaling.apply(number));
        let spans = &[compact(scaled, inputs, 0)];
        self.score(Batch { inputs, spans }, scratch, probabilities)?;
        self.objective().link(probabilities);
        Ok(most_likely(probabilities))
    }

    /// Gives each of up to [`MICROBATCH`] rows a logit for each class.
    pub fn score(
        &self,
        batch: Batch,
        scratch: &mut [Line],
        logits: &mut [f32],
    ) -> Result<(), Error> {
        let rows = batch.spans.len();
        let classes = self.shape.classes();
        if rows > MICROBATCH || logits.len() != rows * classes {
            return Err(Error::BadBatch);
        }
        let mut scratch = Scratch::split(self.shape, rows, scratch)?;
        let last = self.forward(batch, &mut scratch);
        for row in 0..rows {
            let sums = &scratch.sums[rows * last.first_unit + row * last.stride()..][..classes];
            if !sums.iter().all(|sum| sum.is_finite()) {
                return Err(Error::NotFinite(row));
            }
            logits[row * classes..][..classes].copy_from_slice(sums);
        }
        Ok(())
    }

    /// Gives the sections of a file that can only predict, with `front` (its schema and notes)
    /// before the large ones. [`Writer`](crate::file::Writer) turns them into bytes.
    pub fn sections(&self, front: impl FnOnce(Emit), emit: Emit) {
        let (tag, weights) = match self.weights {
            Weights::Floats(floats) => (sections::FLOAT_WEIGHTS, cast_slice(floats)),
            Weights::Bytes { bytes, .. } => (sections::BYTE_WEIGHTS, cast_slice(bytes)),
        };
        let activation = self.shape.activation as u32;
        let fingerprint = xxh32(weights, 0);
        emit(sections::HEAD, bytes_of(&Head { rows: self.rows, activation, fingerprint }));
        emit(sections::SIZES, cast_slice(self.shape.sizes));
        emit(sections::CLASSES, self.classes);
        self.objective.sections(emit);
        front(emit);
        emit(sections::SCALINGS, cast_slice(self.scalings));
        if let Weights::Bytes { quanta, .. } = self.weights {
            emit(sections::QUANTA, cast_slice(quanta));
        }
        emit(tag, weights);
    }

    /// Fills in the values of all hidden units, and the logits. Returns the layer that has those.
    pub(super) fn forward(&self, batch: Batch, scratch: &mut Scratch) -> Layer {
        self.backend.run(Forward { predictor: self, batch, scratch })
    }
}

const NO_SCRATCH: Error = Error::Full("scratch");

fn lines_of<T>(count: usize) -> usize {
    (count * size_of::<T>()).div_ceil(size_of::<Line>())
}

/// What a pass over some rows works in.
pub(super) struct Scratch<'a> {
    /// `[layer][row][unit]`, with rows [`Layer::stride`] apart.
    pub sums: &'a mut [f32],
    /// Room to list one layer's numbers.
    pub buffer: &'a mut [Input],
    /// One for each row.
    pub spans: &'a mut [Span],
}

impl<'a> Scratch<'a> {
    fn lines(shape: Shape, rows: usize) -> [usize; 3] {
        let buffer = lines_of::<Input>(rows * shape.widest_hidden().max(shape.classes()));
        [rows * shape.units() / LINE, buffer, lines_of::<Span>(rows)]
    }

    pub fn split(shape: Shape, rows: usize, lines: &'a mut [Line]) -> Result<Self, Error> {
        let [sums, buffer, spans] = Self::lines(shape, rows);
        let lines = lines.get_mut(..sums + buffer + spans).ok_or(NO_SCRATCH)?;
        let (sums, lines) = lines.split_at_mut(sums);
        let (buffer, spans) = lines.split_at_mut(buffer);
        let spans = &mut cast_slice_mut(spans)[..rows];
        Ok(Self { sums: floats_mut(sums), buffer: cast_slice_mut(buffer), spans })
    }
}

struct Forward<'a, 's> {
    predictor: &'a Predictor<'a>,
    batch: Batch<'a>,
    scratch: &'a mut Scratch<'s>,
}

impl Job for Forward<'_, '_> {
    type Output = Layer;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> Layer {
        let Self { predictor: Predictor { shape, weights, .. }, batch, scratch } = self;
        let rows = batch.spans.len();
        let mut below = Layer::default();
        for layer in shape.layers() {
            let (lower, sums) = scratch.sums.split_at_mut(rows * layer.first_unit);
            let batch = if layer.is_first() {
                batch
            } else {
                let values = &mut lower[rows * below.first_unit..];
                simd.vectorize(
                    #[inline(always)]
                    || {
                        for row in 0..rows {
                            let sums = &mut values[row * below.stride()..][..below.padded()];
                            shape.activation.apply(sums);
                        }
                    },
                );
                compact_rows(values, below.units, below.stride(), scratch.buffer, scratch.spans)
            };
            for panel in layer.panels() {
                match *weights {
                    Weights::Floats(floats) => {
                        weighted_sums(simd, floats, layer, panel, batch, sums)
                    }
                    Weights::Bytes { bytes, .. } => {
                        weighted_sums(simd, bytes, layer, panel, batch, sums)
                    }
                }
            }
            if let Weights::Bytes { quanta, .. } = *weights {
                for row in 0..rows {
                    let sums = &mut sums[row * layer.stride()..][..layer.units];
                    for (sum, quantum) in sums.iter_mut().zip(&quanta[layer.first_unit..]) {
                        *sum *= quantum;
                    }
                }
            }
            below = layer;
        }
        below
    }
}

/// `s = W x + b` for one panel's units and every row, while the panel is in the cache.
#[inline(always)]
fn weighted_sums<S: Simd, W: Weight>(
    simd: S,
    weights: &[W],
    layer: Layer,
    panel: Panel,
    batch: Batch,
    sums: &mut [f32],
) {
    let width = panel.width;
    for_width!(simd: S, width, {
        let (table, biases) = weights[panel.start..].split_at(layer.inputs * width);
        let totals = &mut sums[panel.first..];
        for row in 0..batch.spans.len() {
            let total = &mut totals[row * layer.stride()..][..width];
            for (at, part) in total.chunks_exact_mut(S::LANES).enumerate() {
                simd.store(W::load(simd, &biases[at * S::LANES..]), part);
            }
        }
        multiply(simd, table, width, batch, totals, layer.stride());
    });
}
