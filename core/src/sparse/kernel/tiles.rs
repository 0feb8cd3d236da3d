//! All pairs at once: the fast path.
//!
//! A line of a weight row holds the weights for `P = 16 / width` partners, in slots of `width`
//! lanes. Fields are taken `P` at a time, so the pairs form a grid of `P × P` tiles. Within a line,
//! field `i` keeps its weights for partner `j` in slot `i XOR j`. Both weights of a pair are then
//! in the same lanes, and a few lane-wise selects do what would otherwise be a matrix transpose:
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
//! slots works on `Q × Q` *blocks*, and passes over those below the diagonal or past the last
//! field. A field's single is lane 0 of the slot in which it faces itself. Lanes that belong to no
//! unit, or to the mirror image of a pair, have an output weight of zero.

use super::unit::Formula;
use super::{Gradients, Pass};
use crate::simd::{LINE, Line, Simd};
use crate::sparse::Kind;

/// The pairs between `P` low fields and `P` high ones.
#[derive(Clone, Copy)]
struct Tile<'a, const P: usize> {
    /// Its place in the grid, and among the tiles of the upper triangle.
    row: usize,
    column: usize,
    number: usize,
    /// Where the weight rows of its low and its high fields start.
    lows: &'a [usize; P],
    highs: &'a [usize; P],
    /// How many of the high fields there really are, or more than `P`.
    fields: usize,
}

/// The pairs between `Q` of a tile's low fields and `Q` of its high ones, in one register's lanes.
#[derive(Clone, Copy)]
struct Block {
    /// Its first low and first high field, counted within the tile.
    low: usize,
    high: usize,
    /// Its first lane within a line.
    lane: usize,
    /// Whether that lane holds singles.
    has_singles: bool,
}

/// The slots in a register.
const fn slots<S: Simd, const P: usize>() -> usize {
    (S::LANES * P).div_ceil(LINE)
}

/// Visits the tiles of the upper triangle, in the order of their output weights, and says which are
/// on the diagonal.
#[inline(always)]
fn for_each_tile<const P: usize>(pass: Pass, mut visit: impl FnMut(Tile<P>, bool)) {
    let sides = &pass.starts.as_chunks::<P>().0[..pass.fields.div_ceil(P)];
    let mut number = 0;
    for (row, lows) in sides.iter().enumerate() {
        let tile = |column: usize, highs, number| Tile {
            row,
            column,
            number,
            lows,
            highs,
            fields: pass.fields - column * P,
        };
        visit(tile(row, lows, number), true);
        number += 1;
        for (column, highs) in (row + 1..).zip(&sides[row + 1..]) {
            visit(tile(column, highs, number), false);
            number += 1;
        }
    }
}

/// A loop that is sure to be unrolled if it is short, so that each turn has constant lanes. A
/// debug build would gain nothing, and take minutes longer.
#[inline(always)]
fn unrolled(turns: usize, mut turn: impl FnMut(usize)) {
    if const { !cfg!(debug_assertions) } && turns == 2 {
        turn(0);
        turn(1);
    } else {
        for number in 0..turns {
            turn(number);
        }
    }
}

impl<const P: usize> Tile<'_, P> {
    /// Visits the blocks that are on or above the diagonal, and have any field.
    #[inline(always)]
    fn for_each_block<S: Simd>(&self, is_diagonal: bool, mut visit: impl FnMut(Block)) {
        let q = slots::<S, P>();
        let width = LINE / P;
        unrolled(
            P / q,
            #[inline(always)]
            |high| {
                if high > 0 && high * q >= self.fields {
                    return;
                }
                unrolled(
                    P / q,
                    #[inline(always)]
                    |low| {
                        // A slot that is wider than a register takes several turns.
                        for part in 0..width.div_ceil(S::LANES) {
                            let lane = ((low ^ high) * q * width + part * S::LANES) % LINE;
                            let has_singles = is_diagonal && lane == 0;
                            if !is_diagonal || low <= high {
                                visit(Block { low: low * q, high: high * q, lane, has_singles });
                            }
                        }
                    },
                );
            },
        );
    }

    /// The line in which a low field has its weights for the high ones.
    #[inline(always)]
    fn low(&self, weights: *const Line, field: usize) -> *mut Line {
        weights.wrapping_add(self.column).cast::<f32>().wrapping_add(self.lows[field]) as _
    }

    /// The line in which a high field has its weights for the low ones.
    #[inline(always)]
    fn high(&self, weights: *const Line, field: usize) -> *mut Line {
        weights.wrapping_add(self.row).cast::<f32>().wrapping_add(self.highs[field]) as _
    }

    /// For each low field of a block, the high fields' weights that face its own. A single faces
    /// none.
    ///
    /// # Safety
    /// The tile's lines must be within `weights`.
    #[inline(always)]
    unsafe fn facing<S: Simd, F: Formula>(
        &self,
        simd: S,
        block: Block,
        weights: *const Line,
    ) -> [S::Vector; P] {
        let mut registers = [simd.splat(0.0); P];
        for (j, register) in registers[..slots::<S, P>()].iter_mut().enumerate() {
            // SAFETY: the caller's.
            let line = unsafe { &*self.high(weights, block.high + j) };
            *register = block.unless_single(simd, block.load(simd, line), F::NEUTRAL);
        }
        partners(simd, &mut registers);
        registers
    }

    /// Its part of the output weights, or of anything that is laid out like them.
    #[inline(always)]
    fn part_of<'a>(&self, lines: &'a [Line]) -> &'a [Line; P] {
        &lines.as_chunks().0[self.number]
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
        let mut mask = 0;
        let mut lane = 0;
        while lane < S::LANES {
            mask |= (((lane * P / LINE) & BIT != 0) as u16) << lane;
            lane += 1;
        }
        mask
    };
    for i in 0..slots::<S, P>() {
        if i & BIT != 0 {
            let a = registers[i ^ BIT];
            let b = registers[i];
            registers[i ^ BIT] = simd.blend(mask, b, a);
            registers[i] = simd.blend(mask, a, b);
        }
    }
}

impl Block {
    #[inline(always)]
    fn load<S: Simd>(self, simd: S, line: &Line) -> S::Vector {
        simd.load(&line.0[self.lane..])
    }

    /// `line += factor · vector`, in the block's lanes.
    #[inline(always)]
    fn add<S: Simd>(self, simd: S, line: &mut Line, factor: f32, vector: S::Vector) {
        let sum = simd.mul_add(simd.splat(factor), vector, self.load(simd, line));
        simd.store(sum, &mut line.0[self.lane..]);
    }

    /// `vector`, with `instead` in the lane of a single.
    #[inline(always)]
    fn unless_single<S: Simd>(self, simd: S, vector: S::Vector, instead: f32) -> S::Vector {
        if self.has_singles { simd.blend(1, simd.splat(instead), vector) } else { vector }
    }
}

/// `Σ v · hidden(a, b)` over all singles and pairs.
///
/// # Safety
/// Each of the pass's starts must be that of a line of `weights`, with one for each side from there
/// on.
#[inline(always)]
pub(super) unsafe fn forward<S: Simd, F: Formula, const P: usize>(
    simd: S,
    pass: Pass,
    weights: &[Line],
) -> f32 {
    // Four sums are added to in turn, so that each multiply-add need not wait for the last.
    let mut sums = [simd.splat(0.0); 4];
    let weights = weights.as_ptr();
    for_each_tile::<P>(
        pass,
        #[inline(always)]
        |tile, is_diagonal| {
            let outputs = tile.part_of(pass.outputs);
            tile.for_each_block::<S>(
                is_diagonal,
                #[inline(always)]
                |block| {
                    // SAFETY: the caller's.
                    let facing = unsafe { tile.facing::<S, F>(simd, block, weights) };
                    for (&b, i) in facing[..slots::<S, P>()].iter().zip(block.low..) {
                        // SAFETY: as above.
                        let a = block.load(simd, unsafe { &*tile.low(weights, i) });
                        let bias = || block.load(simd, &tile.part_of(pass.biases)[i]);
                        let hidden = F::activate(simd, F::combine(simd, a, b), bias);
                        let sum = simd.mul_add(block.load(simd, &outputs[i]), hidden, sums[0]);
                        sums = [sums[1], sums[2], sums[3], sum];
                    }
                },
            );
        },
    );
    simd.sum((sums[0] + sums[1]) + (sums[2] + sums[3]))
}

/// Adds each field's step × ∂logit/∂weight to its weights, and the gradients of the output weights
/// and biases to those that are pending.
///
/// # Safety
/// As for [`forward`].
#[inline(always)]
pub(super) unsafe fn backward<S: Simd, F: Formula, const P: usize>(
    simd: S,
    pass: Pass,
    weights: &mut [Line],
    gradients: Gradients,
) {
    let error = gradients.error;
    let steps = gradients.steps.as_chunks::<P>().0;
    let weights = weights.as_mut_ptr();
    for_each_tile::<P>(
        pass,
        #[inline(always)]
        |tile, is_diagonal| {
            let outputs = tile.part_of(pass.outputs);
            let pending = &mut gradients.outputs.as_chunks_mut::<P>().0[tile.number];
            let low_steps = &steps[tile.row];
            let high_steps = &steps[tile.column];
            tile.for_each_block::<S>(
                is_diagonal,
                #[inline(always)]
                |block| {
                    // SAFETY: the caller's.
                    let mut facing = unsafe { tile.facing::<S, F>(simd, block, weights) };
                    // Each register turns from the facing weights into their slopes.
                    for (b, i) in facing[..slots::<S, P>()].iter_mut().zip(block.low..) {
                        // SAFETY: as above.
                        let line = unsafe { &mut *tile.low(weights, i) };
                        let a = block.load(simd, line);
                        let v = block.load(simd, &outputs[i]);
                        let bias = || block.load(simd, &tile.part_of(pass.biases)[i]);
                        let hidden = F::activate(simd, F::combine(simd, a, *b), bias);
                        let slope = F::slope(simd, v, *b, hidden);
                        block.add(simd, line, low_steps[i], slope);
                        block.add(simd, &mut pending[i], error, hidden);
                        if F::KIND == Kind::Relu {
                            let pending_bias = &mut gradients.biases[tile.number * P + i];
                            block.add(simd, pending_bias, error, slope);
                        }
                        *b = block.unless_single(simd, F::slope(simd, v, a, hidden), 0.0);
                    }
                    partners(simd, &mut facing);
                    for (&slope, j) in facing[..slots::<S, P>()].iter().zip(block.high..) {
                        // SAFETY: as above.
                        let line = unsafe { &mut *tile.high(weights, j) };
                        block.add(simd, line, high_steps[j], slope);
                    }
                },
            );
        },
    );
}
