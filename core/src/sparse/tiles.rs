//! All pairs at once: the fast path.
//!
//! A line of a weight row holds the weights for `P = 16 / width` partners, in slots of `width`
//! lanes. Fields are taken `P` at a time, so the pairs form a grid of `P × P` tiles. Within a line,
//! field `i` keeps its weights for partner `j` in slot `i XOR j`. Both weights of a pair are then in
//! the same lanes, and a few lane-wise selects do what would otherwise be a matrix transpose:
//!
//! ```text
//!            slot 0  1  2  3                       slot 0  1  2  3
//!     row of 0 [ 00 01 02 03 ]              facing 0 [ 00 10 20 30 ]
//!     row of 1 [ 11 10 13 12 ]   partners   facing 1 [ 11 01 31 21 ]
//!     row of 2 [ 22 23 20 21 ]      →       facing 2 [ 22 32 02 12 ]
//!     row of 3 [ 33 32 31 30 ]              facing 3 [ 33 23 13 03 ]
//! ```
//!
//! The same order holds for any aligned part of a tile. A back end whose registers hold only `Q`
//! slots works on `Q × Q` *blocks*, and passes over those below the diagonal or past the last field.
//! Lanes that belong to no pair, or to the mirror image of one, have an output weight of zero.

use super::Kind;
use super::kernel::{Gradients, Pass};
use super::unit::Formula;
use crate::simd::{LINE, Line, Simd};

/// The pairs between `Q` low fields and `Q` high ones, in one register's worth of lanes.
#[derive(Clone, Copy)]
struct Block<const P: usize> {
    /// The tile's row and column in the grid.
    tile: (usize, usize),
    /// The lines that hold the tile's weights, for its low and for its high fields.
    lines: ([usize; P], [usize; P]),
    /// The block's first low and first high field, counted within the tile.
    first: (usize, usize),
    /// The block's first lane within a line.
    lane: usize,
    /// The tile's first line of output weights.
    outputs: usize,
}

/// The slots in a register.
const fn slots<S: Simd, const P: usize>() -> usize {
    (S::LANES * P).div_ceil(LINE)
}

/// Folds `visit` over the blocks of the upper triangle, in the order of the output weights.
#[inline(always)]
fn for_each_block<S: Simd, const P: usize>(pass: &Pass, mut visit: impl FnMut(Block<P>, bool)) {
    let (fields, q) = (pass.connections.fields(), slots::<S, P>());
    let sides = &pass.addresses.as_chunks::<P>().0[..fields.div_ceil(P)];
    let mut outputs = pass.connections.field_lines();
    for (row, lows) in sides.iter().enumerate() {
        for (column, highs) in sides.iter().enumerate().skip(row) {
            let lines = (
                core::array::from_fn(|i| lows[i] as usize + column),
                core::array::from_fn(|j| highs[j] as usize + row),
            );
            for high in (0..P / q).map(|block| block * q) {
                if column * P + high >= fields {
                    break;
                }
                for low in (0..P / q).map(|block| block * q) {
                    if row == column && (low > high || low == high && q == 1) {
                        break;
                    }
                    for part in 0..(LINE / P).div_ceil(S::LANES) {
                        let lane = (low ^ high) * (LINE / P) + part * S::LANES;
                        let (tile, first) = ((row, column), (low, high));
                        visit(Block { tile, lines, first, lane, outputs }, low == 0 && part == 0);
                    }
                }
            }
            outputs += P;
        }
    }
}

/// Moves slot `d` of register `i` to register `i XOR d`. Doing it twice undoes it.
#[inline(always)]
fn partners<S: Simd, const P: usize>(simd: S, registers: &mut [S::Vector; P]) {
    swap_slots::<S, P, 1>(simd, registers);
    swap_slots::<S, P, 2>(simd, registers);
    swap_slots::<S, P, 4>(simd, registers);
    swap_slots::<S, P, 8>(simd, registers);
}

/// Swaps, between registers `i` and `i XOR BIT`, the slots whose number has `BIT`.
#[inline(always)]
fn swap_slots<S: Simd, const P: usize, const BIT: usize>(simd: S, registers: &mut [S::Vector; P]) {
    let mask = const {
        let (mut mask, mut lane) = (0, 0);
        while lane < S::LANES {
            mask |= (((lane * P / LINE) & BIT != 0) as u16) << lane;
            lane += 1;
        }
        mask
    };
    for i in 0..slots::<S, P>() {
        if i & BIT != 0 {
            let (a, b) = (registers[i ^ BIT], registers[i]);
            (registers[i ^ BIT], registers[i]) = (simd.blend(mask, b, a), simd.blend(mask, a, b));
        }
    }
}

impl<const P: usize> Block<P> {
    #[inline(always)]
    fn load<S: Simd>(&self, simd: S, line: &Line) -> S::Vector {
        simd.load(&line.0[self.lane..])
    }

    /// `line += factor · vector`, in the block's lanes.
    #[inline(always)]
    fn add<S: Simd>(&self, simd: S, line: &mut Line, factor: f32, vector: S::Vector) {
        let sum = simd.mul_add(simd.splat(factor), vector, self.load(simd, line));
        simd.store(sum, &mut line.0[self.lane..]);
    }

    /// For each low field, the high fields' weights that face its own.
    #[inline(always)]
    fn facing<S: Simd>(&self, simd: S, weights: &[Line]) -> [S::Vector; P] {
        let mut registers = [simd.splat(0.0); P];
        for (j, register) in registers.iter_mut().enumerate().take(slots::<S, P>()) {
            *register = self.load(simd, &weights[self.lines.1[self.first.1 + j]]);
        }
        partners(simd, &mut registers);
        registers
    }
}

/// `Σ v · hidden(a, b)` over all pairs.
#[inline(always)]
pub(super) fn forward<S: Simd, F: Formula, const P: usize>(
    simd: S,
    pass: &Pass,
    weights: &[Line],
) -> f32 {
    // Short runs of multiply-adds into `run` overlap; one long chain would not.
    let (mut total, mut run) = (simd.splat(0.0), simd.splat(0.0));
    for_each_block::<S, P>(
        pass,
        #[inline(always)]
        |block, starts_run| {
            if starts_run {
                (total, run) = (total + run, simd.splat(0.0));
            }
            let outputs = &pass.outputs[block.outputs..][..P];
            let facing = block.facing(simd, weights);
            for (&b, i) in facing.iter().zip(block.first.0..).take(slots::<S, P>()) {
                let a = block.load(simd, &weights[block.lines.0[i]]);
                let bias = || block.load(simd, &pass.biases[block.outputs + i]);
                let hidden = F::activate(simd, F::combine(simd, a, b), bias);
                run = simd.mul_add(block.load(simd, &outputs[i]), hidden, run);
            }
        },
    );
    simd.sum(total + run)
}

/// Adds each field's step × ∂logit/∂weight to its weights, and the gradients of the output weights
/// and biases to those that are pending.
#[inline(always)]
pub(super) fn backward<S: Simd, F: Formula, const P: usize>(
    simd: S,
    pass: &Pass,
    weights: &mut [Line],
    gradients: &mut Gradients,
) {
    let (error, steps) = (gradients.error, gradients.steps.as_chunks::<P>().0);
    for_each_block::<S, P>(
        pass,
        #[inline(always)]
        |block, _| {
            let (low_steps, high_steps) = (&steps[block.tile.0], &steps[block.tile.1]);
            let outputs = &pass.outputs[block.outputs..][..P];
            let pending = &mut gradients.outputs[block.outputs..][..P];
            // Each register turns from the facing weights into their slopes.
            let mut facing = block.facing(simd, weights);
            for (b, i) in facing.iter_mut().zip(block.first.0..).take(slots::<S, P>()) {
                let line = &mut weights[block.lines.0[i]];
                let (a, v) = (block.load(simd, line), block.load(simd, &outputs[i]));
                let bias = || block.load(simd, &pass.biases[block.outputs + i]);
                let hidden = F::activate(simd, F::combine(simd, a, *b), bias);
                let slope = F::slope(simd, v, *b, hidden);
                block.add(simd, line, low_steps[i], slope);
                block.add(simd, &mut pending[i], error, hidden);
                if F::KIND == Kind::Relu {
                    block.add(simd, &mut gradients.biases[block.outputs + i], error, slope);
                }
                *b = F::slope(simd, v, a, hidden);
            }
            partners(simd, &mut facing);
            for (&slope, j) in facing.iter().zip(block.first.1..).take(slots::<S, P>()) {
                block.add(simd, &mut weights[block.lines.1[j]], high_steps[j], slope);
            }
        },
    );
}
