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
//! A field's single is lane 0 of the slot in which it faces itself. Lanes that belong to no unit, or
//! to the mirror image of a pair, have an output weight of zero.
//!
//! Checking each access here took as long as the arithmetic. [`for_each_block`] checks the greatest
//! of them once, and a [`Block`] then holds only places that are in bounds.

use super::Kind;
use super::kernel::{Gradients, Pass};
use super::unit::Formula;
use crate::simd::{LINE, Line, Simd};

/// The pairs between `Q` low fields and `Q` high ones, in one register's worth of lanes.
#[derive(Clone, Copy)]
struct Block<'a, const P: usize> {
    /// The addresses of the tile's low and of its high fields.
    addresses: (&'a [u32; P], &'a [u32; P]),
    /// Which line of their rows the low and the high fields have their weights for the tile in.
    lines: (usize, usize),
    /// The tile's first low and first high field.
    tile: (usize, usize),
    /// The block's, counted within the tile.
    first: (usize, usize),
    /// The block's first lane within a line.
    lane: usize,
    /// The tile's first line of output weights.
    outputs: usize,
    /// Whether lane 0 holds singles.
    has_singles: bool,
}

/// The slots in a register.
const fn slots<S: Simd, const P: usize>() -> usize {
    (S::LANES * P).div_ceil(LINE)
}

/// Visits the blocks of the upper triangle, in the order of the output weights.
///
/// # Panics
/// Unless every block's lines are among `weight_lines`, and its outputs among `output_lines`.
#[inline(always)]
fn for_each_block<S: Simd, const P: usize>(
    pass: Pass,
    weight_lines: usize,
    output_lines: usize,
    mut visit: impl FnMut(Block<P>),
) {
    let sides = &pass.addresses.as_chunks::<P>().0[..pass.fields.div_ceil(P)];
    assert!(pass.greatest_address() + sides.len() <= weight_lines);
    assert!(sides.len() * (sides.len() + 1) / 2 * P <= output_lines);
    let (q, mut outputs) = (slots::<S, P>(), 0);
    for (row, lows) in sides.iter().enumerate() {
        for (column, highs) in (row..).zip(&sides[row..]) {
            let (addresses, lines, tile) = ((lows, highs), (column, row), (row * P, column * P));
            let tile = Block {
                addresses,
                lines,
                tile,
                first: (0, 0),
                lane: 0,
                outputs,
                has_singles: false,
            };
            let highs = (0..P / q)
                .map(|block| block * q)
                .take_while(|&high| high == 0 || column * P + high < pass.fields);
            if row == column {
                for high in highs {
                    for low in 0..high / q {
                        for_each_part::<S, P>(Block { first: (low * q, high), ..tile }, &mut visit);
                    }
                    for_each_part::<S, P>(
                        Block { first: (high, high), has_singles: true, ..tile },
                        &mut visit,
                    );
                }
            } else {
                for high in highs {
                    for low in 0..P / q {
                        for_each_part::<S, P>(Block { first: (low * q, high), ..tile }, &mut visit);
                    }
                }
            }
            outputs += P;
        }
    }
}

/// Visits a block once, or several times if one slot is wider than a register.
#[inline(always)]
fn for_each_part<S: Simd, const P: usize>(block: Block<P>, visit: &mut impl FnMut(Block<P>)) {
    let width = LINE / P;
    for part in 0..width.div_ceil(S::LANES) {
        let lane = ((block.first.0 ^ block.first.1) * width + part * S::LANES) % LINE;
        (*visit)(Block { lane, has_singles: block.has_singles && part == 0, ..block });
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

impl<const P: usize> Block<'_, P> {
    /// The lines of the weight block that its low and its high fields have their weights in.
    #[inline(always)]
    fn lines<S: Simd>(&self) -> ([usize; P], [usize; P]) {
        let (mut lows, mut highs) = ([0; P], [0; P]);
        for i in 0..slots::<S, P>() {
            lows[i] = self.addresses.0[self.first.0 + i] as usize + self.lines.0;
            highs[i] = self.addresses.1[self.first.1 + i] as usize + self.lines.1;
        }
        (lows, highs)
    }

    /// The block's lanes of one of `lines`, which must be in bounds.
    #[inline(always)]
    unsafe fn load<S: Simd>(&self, simd: S, lines: &[Line], line: usize) -> S::Vector {
        // SAFETY: the caller's.
        simd.load(&unsafe { lines.get_unchecked(line) }.0[self.lane..])
    }

    /// Adds `factor · vector` to the block's lanes of one of `lines`, which must be in bounds.
    #[inline(always)]
    unsafe fn add<S: Simd>(
        &self,
        simd: S,
        lines: &mut [Line],
        line: usize,
        factor: f32,
        vector: S::Vector,
    ) {
        // SAFETY: the caller's.
        let lanes = &mut unsafe { lines.get_unchecked_mut(line) }.0[self.lane..];
        simd.store(simd.mul_add(simd.splat(factor), vector, simd.load(lanes)), lanes);
    }

    /// For each low field, the high fields' weights that face its own. A single faces none.
    /// `highs` must be in bounds.
    #[inline(always)]
    unsafe fn facing<S: Simd, F: Formula>(
        &self,
        simd: S,
        weights: &[Line],
        highs: &[usize; P],
    ) -> [S::Vector; P] {
        let mut registers = [simd.splat(0.0); P];
        for (j, register) in registers[..slots::<S, P>()].iter_mut().enumerate() {
            // SAFETY: the caller's.
            *register =
                self.unless_single(simd, unsafe { self.load(simd, weights, highs[j]) }, F::NEUTRAL);
        }
        partners(simd, &mut registers);
        registers
    }

    /// `vector`, with `instead` in the lane of a single.
    #[inline(always)]
    fn unless_single<S: Simd>(&self, simd: S, vector: S::Vector, instead: f32) -> S::Vector {
        if self.has_singles { simd.blend(1, simd.splat(instead), vector) } else { vector }
    }
}

/// The lines of output weights that have biases too, if the formula has any.
#[inline(always)]
fn common_lines<F: Formula>(outputs: &[Line], biases: &[Line]) -> usize {
    if F::KIND == Kind::Relu { outputs.len().min(biases.len()) } else { outputs.len() }
}

/// `Σ v · hidden(a, b)` over all singles and pairs.
#[inline(always)]
pub(super) fn forward<S: Simd, F: Formula, const P: usize>(
    simd: S,
    pass: Pass,
    weights: &[Line],
) -> f32 {
    // Sums that take turns overlap; one long chain of multiply-adds would not.
    let mut sums = [simd.splat(0.0); 4];
    let output_lines = common_lines::<F>(pass.outputs, pass.biases);
    for_each_block::<S, P>(
        pass,
        weights.len(),
        output_lines,
        #[inline(always)]
        |block| {
            let (lows, highs) = block.lines::<S>();
            // SAFETY: the block was checked against these slices.
            unsafe {
                let facing = block.facing::<S, F>(simd, weights, &highs);
                for (i, &b) in facing[..slots::<S, P>()].iter().enumerate() {
                    let output = block.outputs + block.first.0 + i;
                    let a = block.load(simd, weights, lows[i]);
                    let hidden = F::activate(simd, F::combine(simd, a, b), || {
                        block.load(simd, pass.biases, output)
                    });
                    let [first, second, third, fourth] = sums;
                    sums = [
                        second,
                        third,
                        fourth,
                        simd.mul_add(block.load(simd, pass.outputs, output), hidden, first),
                    ];
                }
            }
        },
    );
    simd.sum((sums[0] + sums[1]) + (sums[2] + sums[3]))
}

/// Adds each field's step × ∂logit/∂weight to its weights, and the gradients of the output weights
/// and biases to those that are pending.
#[inline(always)]
pub(super) fn backward<S: Simd, F: Formula, const P: usize>(
    simd: S,
    pass: Pass,
    weights: &mut [Line],
    gradients: Gradients,
) {
    let Gradients { error, steps, outputs: pending, biases: pending_biases } = gradients;
    let output_lines = common_lines::<F>(pass.outputs, pass.biases)
        .min(common_lines::<F>(pending, pending_biases));
    assert!(steps.len() >= pass.addresses.len());
    for_each_block::<S, P>(
        pass,
        weights.len(),
        output_lines,
        #[inline(always)]
        |block| {
            let (lows, highs) = block.lines::<S>();
            // SAFETY: the block was checked against these slices, and its fields have addresses.
            unsafe {
                // Each register turns from the facing weights into their slopes.
                let mut facing = block.facing::<S, F>(simd, weights, &highs);
                for (i, b) in facing[..slots::<S, P>()].iter_mut().enumerate() {
                    let output = block.outputs + block.first.0 + i;
                    let (a, v) = (
                        block.load(simd, weights, lows[i]),
                        block.load(simd, pass.outputs, output),
                    );
                    let hidden = F::activate(simd, F::combine(simd, a, *b), || {
                        block.load(simd, pass.biases, output)
                    });
                    let slope = F::slope(simd, v, *b, hidden);
                    block.add(
                        simd,
                        weights,
                        lows[i],
                        *steps.get_unchecked(block.tile.0 + block.first.0 + i),
                        slope,
                    );
                    block.add(simd, pending, output, error, hidden);
                    if F::KIND == Kind::Relu {
                        block.add(simd, pending_biases, output, error, slope);
                    }
                    *b = block.unless_single(simd, F::slope(simd, v, a, hidden), 0.0);
                }
                partners(simd, &mut facing);
                for (j, &slope) in facing[..slots::<S, P>()].iter().enumerate() {
                    block.add(
                        simd,
                        weights,
                        highs[j],
                        *steps.get_unchecked(block.tile.1 + block.first.1 + j),
                        slope,
                    );
                }
            }
        },
    );
}
