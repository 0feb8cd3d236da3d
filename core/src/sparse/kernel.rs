//! The forward and backward passes over one row, and the choice of their compiled form.

use core::marker::PhantomData;

use super::unit::{Formula, Product, Relu};
use super::{Connections, Kind, Shape, table, tiles};
use crate::simd::{Backend, HAS_VECTORS, Job, LINE, Line, Simd, floats, floats_mut, prefetch};

/// What both passes read, besides the weight rows.
pub(super) struct Pass<'a> {
    pub connections: &'a Connections<'a>,
    /// The output weights, `v`.
    pub outputs: &'a [Line],
    /// The hidden units' biases, laid out like `outputs`, if they have any.
    pub biases: &'a [Line],
    /// The address of each field's row, padded with zeros to a multiple of 16.
    pub addresses: &'a [u32],
}

impl<'a> Pass<'a> {
    /// `parameters` are the output weights followed by the biases.
    #[inline(always)]
    pub fn new(connections: &'a Connections, parameters: &'a [Line], addresses: &'a [u32]) -> Self {
        let (outputs, biases) = parameters.split_at(connections.shape.output_lines as usize);
        Self { connections, outputs, biases, addresses }
    }

    #[inline(always)]
    pub fn start_of(&self, field: usize) -> usize {
        self.addresses[field] as usize * self.connections.shape.granule()
    }
}

/// What the backward pass is given, and where it leaves the gradients that are not applied at once.
pub(super) struct Gradients<'a> {
    /// ∂loss/∂logit.
    pub error: f32,
    /// For each field, how far its weights move per unit of ∂logit/∂weight; padded like addresses.
    pub steps: &'a [f32],
    pub outputs: &'a mut [Line],
    pub biases: &'a mut [Line],
}

/// The passes, compiled for an instruction set, a unit and tiles of side `P`, or 0 for no tiles.
#[derive(Clone, Copy)]
pub(super) struct Kernel<S, F, const P: usize> {
    pub simd: S,
    formula: PhantomData<F>,
}

impl<S: Simd, F: Formula, const P: usize> Kernel<S, F, P> {
    /// The logit, less the output neuron's bias.
    #[inline(always)]
    pub fn forward(self, pass: &Pass, weights: &[Line]) -> f32 {
        let mut logit = 0.0;
        self.for_each_untiled(
            pass,
            #[inline(always)]
            |meeting| logit += meeting.forward::<F>(pass, floats(weights)),
        );
        if const { P > 0 } {
            logit + tiles::forward::<S, F, P>(self.simd, pass, weights)
        } else {
            logit
        }
    }

    /// Steps the weight rows, and adds to the pending gradients.
    #[inline(always)]
    pub fn backward(self, pass: &Pass, weights: &mut [Line], gradients: &mut Gradients) {
        // Tiles go first: loading a vector right after storing one float of it would stall.
        if const { P > 0 } {
            tiles::backward::<S, F, P>(self.simd, pass, weights, gradients);
        }
        self.for_each_untiled(
            pass,
            #[inline(always)]
            |meeting| meeting.backward::<F>(pass, floats_mut(weights), gradients),
        );
    }

    #[inline(always)]
    fn for_each_untiled(self, pass: &Pass, mut visit: impl FnMut(table::Meeting)) {
        let connections = pass.connections;
        table::for_each_single(pass, &mut visit);
        if F::KIND != Kind::Logistic {
            let first = if P > 0 { connections.first_untiled() } else { connections.fields() };
            for unit in &connections.units[first..] {
                table::for_each_hidden(pass, unit, connections.shape.width(), &mut visit);
            }
        }
    }

    /// Prefetches the weight rows of a row some way after `row`. Large models are bound by memory.
    #[inline(always)]
    pub fn fetch_ahead(
        self,
        connections: &Connections,
        weights: &[Line],
        addresses: &[u32],
        row: usize,
    ) {
        const ROWS_AHEAD: usize = 2;
        let fields = connections.fields();
        let ahead = if F::KIND == Kind::Logistic { 4 * ROWS_AHEAD } else { ROWS_AHEAD };
        if let Some(addresses) = addresses.get((row + ahead) * fields..) {
            self.fetch(connections, weights, addresses);
        }
    }

    /// Prefetches the weight rows of the first row of `addresses`.
    #[inline(always)]
    pub fn fetch(self, connections: &Connections, weights: &[Line], addresses: &[u32]) {
        for (layout, &address) in connections.layouts.iter().zip(addresses).filter(|_| HAS_VECTORS)
        {
            let start = (address & !super::FRESH) as usize * connections.shape.granule();
            let row = floats(weights).as_ptr().wrapping_add(start);
            prefetch(row);
            let mut offset = LINE;
            while F::KIND != Kind::Logistic && offset < layout.len.into() {
                prefetch(row.wrapping_add(offset));
                offset += LINE;
            }
        }
    }
}

/// Work on a batch that is written once and can run on any kernel.
pub(super) trait Work {
    type Output;
    /// Must be `#[inline(always)]`.
    fn run<S: Simd, F: Formula, const P: usize>(self, kernel: Kernel<S, F, P>) -> Self::Output;
}

/// Runs `work` on the kernel for `shape`. This is the one dispatch of a batch.
#[inline]
pub(super) fn dispatch<W: Work>(backend: Backend, shape: Shape, work: W) -> W::Output {
    backend.run(Choice { shape, work })
}

struct Choice<W> {
    shape: Shape,
    work: W,
}

impl<W: Work> Job for Choice<W> {
    type Output = W::Output;

    #[inline]
    fn run<S: Simd>(self, simd: S) -> W::Output {
        match self.shape.kind() {
            Kind::Product => self.with_formula::<S, Product>(simd),
            Kind::Relu => self.with_formula::<S, Relu>(simd),
            Kind::Logistic => self.with_tiles::<S, Product<true>, 0>(simd),
        }
    }
}

impl<W: Work> Choice<W> {
    #[inline]
    fn with_formula<S: Simd, F: Formula>(self, simd: S) -> W::Output {
        if const { !HAS_VECTORS } || !self.shape.is_tiled() {
            return self.with_tiles::<S, F, 0>(simd);
        }
        match self.shape.tile_side() {
            1 => self.with_tiles::<S, F, 1>(simd),
            2 => self.with_tiles::<S, F, 2>(simd),
            4 => self.with_tiles::<S, F, 4>(simd),
            8 => self.with_tiles::<S, F, 8>(simd),
            _ => self.with_tiles::<S, F, 16>(simd),
        }
    }

    #[inline]
    fn with_tiles<S: Simd, F: Formula, const P: usize>(self, simd: S) -> W::Output {
        simd.vectorize(
            #[inline(always)]
            || self.work.run(Kernel::<S, F, P> { simd, formula: PhantomData }),
        )
    }
}
