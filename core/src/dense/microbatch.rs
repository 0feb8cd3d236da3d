//! The first half of a step: the forward and backward passes over a *microbatch*, which is
//! up to 64 of a batch's rows.
//!
//! Microbatches have a fixed size and share nothing, so any number of threads gives the same
//! result.

use bytemuck::cast_slice_mut;

use super::activation::unless_negligible;
use super::batch::{compact, compact_rows};
use super::kernel::{for_width, multiply, scatter};
use super::learner::NO_ROOM;
use super::predictor::Scratch;
use super::shape::PANEL;
use super::{Batch, Input, Layer, Learner, Panel, Shape, Span};
use crate::memory::Memory;
use crate::simd::{Job, LINE, Line, Simd, floats, floats_mut};
use crate::{Error, Objective};

/// The most rows in a microbatch.
pub const MICROBATCH: usize = 64;

/// What the rows of a microbatch should be classified as.
#[derive(Clone, Copy, Debug)]
pub struct Targets<'a> {
    /// The position of each row's class.
    pub labels: &'a [f32],
    /// How much each row counts, about 1 on average.
    pub weights: &'a [f32],
}

/// What the passes over some rows leave behind: every unit's errors, and every layer's inputs.
pub struct Microbatch<M: Memory> {
    rows: usize,
    loss: f32,
    /// A [`Scratch`], whose sums end up as the errors.
    scratch: M::Buffer<Line>,
    columns: Columns<M>,
    /// For one panel at a time: `Wᵀ δ` as `[row][unit]`, then `Wᵀ` as `[unit above][unit]`.
    panel: M::Buffer<Line>,
}

/// For each input of each layer, its non-zero values down the microbatch.
struct Columns<M: Memory> {
    data: M::Buffer<Input>,
    data_spans: M::Buffer<Span>,
    /// In place of those two, the gradient of a first layer that is one line wide: sorting its
    /// inputs would cost more than multiplying them.
    gradient: M::Buffer<Line>,
    hidden: M::Buffer<Input>,
    hidden_spans: M::Buffer<Span>,
}

/// What a microbatch adds to the gradient of a layer's weights.
pub(super) enum GradientTerm<'a> {
    /// The gradient itself, as `[input][unit]`.
    Summed(&'a [f32]),
    /// Each input's values down the rows, which are yet to be multiplied by the errors.
    Columns(Batch<'a>),
}

impl<M: Memory> Microbatch<M> {
    /// Room for rows that have up to `longest_row` non-zero inputs.
    pub fn new(memory: &mut M, learner: &Learner<M>, longest_row: usize) -> Result<Self, Error> {
        let shape = learner.shape();
        let lines = learner.predictor().batch_lines(MICROBATCH);
        let narrow = shape.sizes[1] as usize <= LINE;
        let hidden = shape.hidden().iter().map(|&units| units as usize).sum::<usize>();
        let widest = shape.widest_hidden().max(shape.classes());
        let mut allocate = || {
            let columns = Columns {
                data: memory.allocate(if narrow { 0 } else { MICROBATCH * longest_row })?,
                data_spans: memory.allocate(if narrow { 0 } else { shape.inputs() })?,
                gradient: memory.allocate(if narrow { shape.inputs() } else { 0 })?,
                hidden: memory.allocate(MICROBATCH * hidden)?,
                hidden_spans: memory.allocate(shape.units())?,
            };
            let scratch = memory.allocate(lines)?;
            let panel = memory.allocate((MICROBATCH + widest) * PANEL / LINE)?;
            Some(Self { rows: 0, loss: 0.0, scratch, columns, panel })
        };
        allocate().ok_or(NO_ROOM)
    }

    /// Runs both passes over up to [`MICROBATCH`] rows. [`Learner::step`] then learns from them.
    pub fn pass(
        &mut self,
        learner: &Learner<M>,
        batch: Batch,
        targets: Targets,
    ) -> Result<(), Error> {
        let predictor = learner.predictor();
        let rows = batch.spans.len();
        let shape = predictor.shape;
        self.rows = 0;
        self.loss = 0.0;
        if rows > MICROBATCH || targets.labels.len() != rows || targets.weights.len() != rows {
            return Err(Error::BadBatch);
        }
        let objective = predictor.objective();
        if !targets.labels.iter().all(|&label| objective.accepts(label, shape.classes())) {
            return Err(Error::BadLabel);
        }
        let mut scratch = Scratch::split(shape, rows, &mut self.scratch)?;
        let last = predictor.forward(batch, &mut scratch);
        self.loss = predictor.backend.run(Backward {
            objective,
            shape,
            weights: learner.weights(),
            last,
            batch,
            targets,
            scratch,
            columns: &mut self.columns,
            panel: floats_mut(&mut self.panel),
        })?;
        self.rows = rows;
        Ok(())
    }

    /// The rows of the last pass.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The sum of their weighted cross-entropies.
    pub fn loss(&self) -> f32 {
        self.loss
    }

    /// `[row][unit]`, with rows [`Layer::stride`] apart.
    #[inline(always)]
    pub(super) fn errors(&self, layer: Layer) -> &[f32] {
        &floats(&self.scratch)[self.rows * layer.first_unit..][..self.rows * layer.stride()]
    }

    #[inline(always)]
    pub(super) fn gradient_term(&self, below: Option<Layer>) -> GradientTerm<'_> {
        let Columns { data, data_spans, gradient, hidden, hidden_spans } = &self.columns;
        match below {
            None if data_spans.is_empty() => GradientTerm::Summed(floats(gradient)),
            None => GradientTerm::Columns(Batch { inputs: data, spans: data_spans }),
            Some(below) => GradientTerm::Columns(Batch {
                inputs: hidden,
                spans: &hidden_spans[below.first_unit..],
            }),
        }
    }
}

struct Backward<'a, M: Memory> {
    objective: Objective,
    shape: Shape<'a>,
    weights: &'a [f32],
    last: Layer,
    batch: Batch<'a>,
    targets: Targets<'a>,
    scratch: Scratch<'a>,
    columns: &'a mut Columns<M>,
    panel: &'a mut [f32],
}

impl<M: Memory> Job for Backward<'_, M> {
    type Output = Result<f32, Error>;

    #[inline(always)]
    fn run<S: Simd>(mut self, simd: S) -> Self::Output {
        let loss = simd.vectorize(
            #[inline(always)]
            || self.output_errors(simd),
        )?;
        let mut layer = self.last;
        let mut listed = 0;
        for depth in (0..self.shape.hidden().len()).rev() {
            let below = self.shape.layers().nth(depth).unwrap_or_default();
            listed = self.list_values(below, listed);
            self.hidden_errors(simd, below, layer);
            layer = below;
        }
        let Columns { data, data_spans, gradient, .. } = self.columns;
        if !data_spans.is_empty() {
            self.batch.transpose(data, data_spans).ok_or(Error::Full("a row's inputs"))?;
            return Ok(loss);
        }
        gradient.fill(Line::ZERO);
        simd.vectorize(
            #[inline(always)]
            || {
                for (errors, list) in self.scratch.sums.chunks(LINE).zip(self.batch.lists()) {
                    scatter(simd, errors, list, cast_slice_mut(gradient));
                }
            },
        );
        Ok(loss)
    }
}

impl<M: Memory> Backward<'_, M> {
    /// `δ = ŷ − y`, in place of the logits. Returns the loss.
    #[inline(always)]
    fn output_errors<S: Simd>(&mut self, simd: S) -> Result<f32, Error> {
        let Targets { labels, weights } = self.targets;
        let last = self.last;
        let sums = &mut self.scratch.sums[labels.len() * last.first_unit..];
        // Padding gets the lowest logit and so no probability, which lets the loops run in whole
        // lines.
        for logits in sums.chunks_mut(last.stride()) {
            logits[last.units..].fill(f32::MIN);
        }
        let mut total = 0.0;
        for (row, (&label, &weight)) in labels.iter().zip(weights).enumerate() {
            let errors = &mut sums[row * last.stride()..][..last.padded()];
            total += weight * self.objective.errors_with_loss(simd, errors, label);
            if !total.is_finite() {
                return Err(Error::NotFinite(row));
            }
        }
        for (errors, &weight) in sums.chunks_mut(last.stride()).zip(weights) {
            for part in errors[..last.padded()].chunks_exact_mut(S::LANES) {
                simd.store(unless_negligible(simd, simd.load(part)) * simd.splat(weight), part);
            }
        }
        Ok(total)
    }

    /// Lists each unit's values from `start` on, before its errors take their place.
    fn list_values(&mut self, layer: Layer, mut start: u32) -> u32 {
        let rows = self.batch.spans.len();
        let stride = layer.stride();
        let values = &self.scratch.sums[rows * layer.first_unit..][..rows * stride];
        let spans = &mut self.columns.hidden_spans[layer.first_unit..][..layer.units];
        for (unit, span) in spans.iter_mut().enumerate() {
            let column = values.chunks_exact(stride).map(|row| row[unit]);
            *span = compact(column, &mut self.columns.hidden, start);
            start = span.end;
        }
        start
    }

    /// `δ = σ′ · Wᵀ δ_above`, in place of the values of `layer`.
    #[inline(always)]
    fn hidden_errors<S: Simd>(&mut self, simd: S, layer: Layer, above: Layer) {
        let Scratch { sums, buffer, spans } = &mut self.scratch;
        let rows = spans.len();
        let (values, errors) = sums.split_at_mut(rows * above.first_unit);
        let values = &mut values[rows * layer.first_unit..];
        let errors = compact_rows(errors, above.units, above.stride(), buffer, spans);
        for panel in layer.panels() {
            let width = panel.width;
            let activation = self.shape.activation;
            let (totals, transposed) = self.panel.split_at_mut(MICROBATCH * PANEL);
            let totals = &mut totals[..rows * width];
            let transposed = &mut transposed[..above.units * width];
            transpose_panel(self.weights, above, panel, transposed);
            totals.fill(0.0);
            for_width!(simd: S, width, {
                multiply(simd, &*transposed, width, errors, totals, width);
                for (values, total) in values.chunks_mut(layer.stride()).zip(totals.chunks(width)) {
                    activation.pass_back(simd, &mut values[panel.first..][..width], total);
                }
            });
        }
    }
}

/// Copies the weights that `layer` gives to the inputs from one panel below it, unit by unit.
fn transpose_panel(weights: &[f32], layer: Layer, below: Panel, transposed: &mut [f32]) {
    let inputs = below.width.min(layer.inputs - below.first);
    for Panel { first, width, start } in layer.panels() {
        let rows = &weights[start + below.first * width..][..inputs * width];
        let units = transposed[first * below.width..].chunks_exact_mut(below.width).take(width);
        for (unit, transposed) in units.enumerate() {
            for (to, row) in transposed.iter_mut().zip(rows.chunks_exact(width)) {
                *to = row[unit];
            }
            transposed[inputs..].fill(0.0);
        }
    }
}
