//! The forward and backward passes over one row, and the choice of their compiled form.
//!
//! | File | Idea |
//! | --- | --- |
//! | `unit` | The hidden unit's formula and its derivative |
//! | `tiles` | All pairs at once: the fast path |
//! | `table` | Any unit, by the connection table: the general path |
//! | `logistic` | No hidden units |
//! | `gather` | Multi-valued fields and 8-bit rows as plain rows |

pub(crate) mod gather;
mod logistic;
pub(crate) mod table;
mod tiles;
pub(crate) mod unit;

use core::marker::PhantomData;
use core::ops::Range;

use crate::simd::{Backend, HAS_VECTORS, Job, LINE, Line, Simd, floats, floats_mut, prefetch};
use crate::sparse::{Batch, Connections, FRESH, Geometry, Kind};
use unit::{Formula, Product, Relu};

/// What both passes read, besides the weight rows.
#[derive(Clone, Copy)]
pub(crate) struct Pass<'a> {
    pub fields: usize,
    /// The output weights, `v`.
    pub outputs: &'a [Line],
    /// The hidden units' biases, laid out like `outputs`, if they have any.
    pub biases: &'a [Line],
    /// Where each field's row starts in the weight block, padded with zeros to whole tiles.
    pub starts: &'a [usize],
}

impl<'a> Pass<'a> {
    /// `parameters` are the output weights followed by the biases.
    #[inline(always)]
    pub fn new(connections: &Connections, parameters: &'a [Line], starts: &'a [usize]) -> Self {
        let (outputs, biases) = parameters.split_at(connections.geometry.output_lines as usize);
        Self { fields: connections.fields(), outputs, biases, starts }
    }
}

/// What the backward pass is given, and where it leaves the gradients that are not applied at once.
pub(crate) struct Gradients<'a> {
    /// ∂loss/∂logit.
    pub error: f32,
    /// For each field, how far its weights move per unit of ∂logit/∂weight; padded like the starts.
    pub steps: &'a [f32],
    pub outputs: &'a mut [Line],
    pub biases: &'a mut [Line],
}

impl Gradients<'_> {
    #[inline(always)]
    fn reborrow(&mut self) -> Gradients<'_> {
        Gradients {
            error: self.error,
            steps: self.steps,
            outputs: self.outputs,
            biases: self.biases,
        }
    }
}

/// The passes, compiled for an instruction set, a unit and tiles of side `P`, or 0 for no tiles.
#[derive(Clone, Copy)]
pub(crate) struct Kernel<S, F, const P: usize> {
    pub simd: S,
    formula: PhantomData<F>,
}

impl<S: Simd, F: Formula, const P: usize> Kernel<S, F, P> {
    /// The logit, less the output neuron's bias.
    ///
    /// # Safety
    /// Each of the pass's starts must be that of a row, with room in `weights` for its field's.
    /// Checking every access would take as long as the arithmetic, so callers check once a batch.
    #[inline(always)]
    pub unsafe fn forward(self, connections: &Connections, pass: Pass, weights: &[Line]) -> f32 {
        if F::KIND == Kind::Logistic {
            // SAFETY: the caller's.
            return unsafe { logistic::forward(pass, floats(weights)) };
        }
        let mut logit = if const { P > 0 } {
            // SAFETY: the caller's; a row of a tiled network has a line for each side of a tile.
            unsafe { tiles::forward::<S, F, P>(self.simd, pass, weights) }
        } else {
            table::forward::<F>(pass, connections.singles(), 1, floats(weights))
        };
        if let rest @ [_, ..] = connections.groups_after_tiles(P > 0) {
            logit += table::forward::<F>(pass, rest, connections.geometry.width(), floats(weights));
        }
        logit
    }

    /// Steps the weight rows, and adds to the pending gradients.
    ///
    /// # Safety
    /// As for [`Kernel::forward`].
    #[inline(always)]
    pub unsafe fn backward(
        self,
        connections: &Connections,
        pass: Pass,
        weights: &mut [Line],
        mut gradients: Gradients,
    ) {
        if F::KIND == Kind::Logistic {
            // SAFETY: the caller's.
            return unsafe { logistic::backward(pass, floats_mut(weights), gradients.steps) };
        }
        if const { P > 0 } {
            // SAFETY: the caller's, as in `forward`.
            unsafe { tiles::backward::<S, F, P>(self.simd, pass, weights, gradients.reborrow()) };
        } else {
            table::backward::<F>(
                pass,
                connections.singles(),
                1,
                floats_mut(weights),
                gradients.reborrow(),
            );
        }
        if let rest @ [_, ..] = connections.groups_after_tiles(P > 0) {
            table::backward::<F>(
                pass,
                rest,
                connections.geometry.width(),
                floats_mut(weights),
                gradients,
            );
        }
    }

    /// Prefetches the weight rows of a row a little after `row`, since large models are bound by
    /// memory. Later rows are taken to have about as many `extras` as this one.
    #[inline(always)]
    pub fn prefetch_ahead(
        self,
        connections: &Connections,
        weights: &[Line],
        batch: &Batch,
        row: usize,
        extras: &Range<usize>,
    ) {
        if !HAS_VECTORS {
            return;
        }
        let fields = connections.fields();
        let ahead = if connections.longest_row() <= LINE { 4 } else { 2 };
        let granule = if P > 0 { LINE } else { connections.geometry.granule() };
        let later = batch.addresses.get((row + ahead) * fields..(row + ahead + 1) * fields);
        prefetch_rows(connections, weights, later.unwrap_or_default(), granule);
        let first_extra = extras.start + ahead * extras.len();
        for extra in batch.extras.iter().skip(first_extra).take(extras.len()) {
            prefetch_rows(connections, weights, &[extra.address], granule);
        }
    }
}

/// Prefetches the weight rows at `addresses`, so that their misses overlap.
#[inline(always)]
pub(crate) fn prefetch_rows(
    connections: &Connections,
    weights: &[Line],
    addresses: &[u32],
    granule: usize,
) {
    match connections.longest_row().div_ceil(LINE) {
        _ if !HAS_VECTORS => {}
        1 => prefetch_lines::<1>(weights, addresses, granule),
        2 => prefetch_lines::<2>(weights, addresses, granule),
        3 => prefetch_lines::<3>(weights, addresses, granule),
        lines => {
            for line in (0..lines).step_by(4) {
                prefetch_lines::<4>(weights.get(line..).unwrap_or_default(), addresses, granule);
            }
        }
    }
}

/// Prefetches the first lines of the rows at `addresses`.
#[inline(always)]
fn prefetch_lines<const LINES: usize>(weights: &[Line], addresses: &[u32], granule: usize) {
    for &address in addresses {
        let row = floats(weights).as_ptr().wrapping_add((address & !FRESH) as usize * granule);
        for line in 0..LINES {
            prefetch(row.wrapping_add(line * LINE));
        }
    }
}

/// Work on a batch that is written once and can run on any kernel.
pub(crate) trait KernelJob {
    type Output;
    /// Must be `#[inline(always)]`.
    fn run<S: Simd, F: Formula, const P: usize>(self, kernel: Kernel<S, F, P>) -> Self::Output;
}

/// Runs `work` on the kernel for `geometry`. This is the one dispatch of a batch.
#[inline]
pub(crate) fn dispatch<W: KernelJob>(backend: Backend, geometry: Geometry, work: W) -> W::Output {
    backend.run(ChooseKernel { geometry, work })
}

struct ChooseKernel<W> {
    geometry: Geometry,
    work: W,
}

impl<W: KernelJob> Job for ChooseKernel<W> {
    type Output = W::Output;

    #[inline]
    fn run<S: Simd>(self, simd: S) -> W::Output {
        match self.geometry.kind() {
            Kind::Product => self.with_formula::<S, Product>(simd),
            Kind::Relu => self.with_formula::<S, Relu>(simd),
            Kind::Logistic => self.with_tiles::<S, Product<true>, 0>(simd),
        }
    }
}

impl<W: KernelJob> ChooseKernel<W> {
    #[inline]
    fn with_formula<S: Simd, F: Formula>(self, simd: S) -> W::Output {
        if const { !HAS_VECTORS } || !self.geometry.is_tiled() {
            return self.with_tiles::<S, F, 0>(simd);
        }
        match self.geometry.tile_side() {
            1 => self.with_tiles::<S, F, 1>(simd),
            2 => self.with_tiles::<S, F, 2>(simd),
            4 => self.with_tiles::<S, F, 4>(simd),
            8 => self.with_tiles::<S, F, 8>(simd),
            // With 512-bit registers, a 16 × 16 tile would spill to memory and compute its padding
            // too.
            _ if const { S::LANES == LINE } => self.with_tiles::<_, F, 16>(simd.halved()),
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
