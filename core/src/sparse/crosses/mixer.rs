//! The mixer: one small layer that turns the crosses' inputs into a correction of the logit.
//!
//! Each input has one line of weights, with a lane for each unit. Lane 0 is linear, with an output
//! weight of 1, and the other fifteen are ReLU units:
//!
//! ```text
//! hidden = bias + logit weights · logit input + Σ weights · input
//! raw    = logit + hidden[0] + Σ output[unit] · max(0, hidden[unit])
//! ```

use super::inputs::{Block, INPUTS, Inputs};
use super::recipe::{self, MAX_CROSSES};
use crate::objective::SATURATED;
use crate::optimizer::Descent;
use crate::random::noise;
use crate::simd::{LINE, Line, Simd};

/// The lines of a mixer: these three, and then [`INPUTS`] for each cross.
const OUTPUTS: usize = 0;
const BIAS: usize = 1;
const LOGIT: usize = 2;
const FIRST_INPUT: usize = 3;

/// The least that each unit gives.
const FLOORS: Line = by_lane(f32::NEG_INFINITY, 0.0);

/// The rows that go through the mixer together, to share the loads of its weights.
const TILE: usize = 4;

const fn by_lane(linear: f32, others: f32) -> Line {
    let mut line = Line([others; LINE]);
    line.0[0] = linear;
    line
}

/// The lines of a mixer for so many crosses. That is also where a further cross's lines start.
pub const fn mixer_lines(crosses: usize) -> usize {
    FIRST_INPUT + INPUTS * crosses
}

#[inline(always)]
fn logit_input(logit: f32) -> f32 {
    recipe::LOGIT_SCALE * logit.clamp(-SATURATED, SATURATED)
}

/// Gives the lines from `first` on their first weights.
pub(super) fn seed(weights: &mut [Line], first: usize, seed: u32) {
    for (number, line) in weights.iter_mut().enumerate().skip(first) {
        for (lane, weight) in line.0.iter_mut().enumerate() {
            let spread =
                if number == OUTPUTS { recipe::OUTPUT_SPREAD } else { recipe::UNIT_SPREAD };
            *weight = spread * noise(seed, (number * LINE + lane) as u32);
        }
        line.0[0] = if number == OUTPUTS { 1.0 } else { 0.0 };
    }
}

/// Fills in the `hidden` sums of a block's rows, one for each of the network's `logits`.
#[inline(always)]
pub(super) fn forward<S: Simd, const ROWS: usize>(
    simd: S,
    weights: &[Line],
    block: &Block<ROWS>,
    logits: &[f32],
    hidden: &mut [Line; ROWS],
) {
    let tile = TILE.min(ROWS);
    let by_cross = weights[FIRST_INPUT..].as_chunks::<INPUTS>().0;
    for first in (0..logits.len().min(ROWS).div_ceil(tile)).map(|number| number * tile) {
        for lane in (0..LINE / S::LANES).map(|register| register * S::LANES) {
            let load = |line: &Line| simd.load(&line.0[lane..]);
            // A sum for each kind of input keeps the chains of additions short.
            let mut sums = [[simd.splat(0.0); INPUTS]; TILE];
            for (row, sums) in sums.iter_mut().enumerate().take(tile) {
                let logit = logit_input(logits.get(first + row).copied().unwrap_or(0.0));
                sums[0] =
                    simd.mul_add(simd.splat(logit), load(&weights[LOGIT]), load(&weights[BIAS]));
            }
            for (cross, lines) in by_cross.iter().enumerate().take(MAX_CROSSES) {
                for kind in 0..INPUTS {
                    let inputs = &block.inputs[kind][cross][first..first + tile];
                    for (sums, &input) in sums.iter_mut().zip(inputs) {
                        sums[kind] =
                            simd.mul_add(simd.splat(input), load(&lines[kind]), sums[kind]);
                    }
                }
            }
            for (sums, hidden) in sums.iter().zip(&mut hidden[first..first + tile]) {
                simd.store(sums[0] + sums[1] + sums[2], &mut hidden.0[lane..]);
            }
        }
    }
}

/// What a row's hidden sums add to its logit.
#[inline(always)]
pub(super) fn correction<S: Simd>(simd: S, weights: &[Line], hidden: &Line) -> f32 {
    let mut sum = simd.splat(0.0);
    for lane in (0..LINE / S::LANES).map(|register| register * S::LANES) {
        let load = |line: &Line| simd.load(&line.0[lane..]);
        sum = simd.mul_add(simd.max(load(hidden), load(&FLOORS)), load(&weights[OUTPUTS]), sum);
    }
    simd.sum(sum)
}

/// A raw logit in parts: `raw = network_scale · logit + constant + Σ crosses`.
///
/// The mixer is linear as long as the same units are above zero, so the parts are exact.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Split {
    /// What the network's logit, and so each of its parts, is multiplied by.
    pub network_scale: f32,
    /// What the mixer's biases add.
    pub constant: f32,
    /// What each cross adds. Zeros follow the last.
    pub crosses: [f32; MAX_CROSSES],
}

impl Split {
    /// That of a model without crosses.
    pub const NONE: Self = Self { network_scale: 1.0, constant: 0.0, crosses: [0.0; MAX_CROSSES] };
}

/// Splits the raw logit of one `row` of a block.
#[inline(always)]
pub(super) fn split<S: Simd, const ROWS: usize>(
    simd: S,
    weights: &[Line],
    block: &Block<ROWS>,
    row: usize,
    logit: f32,
    hidden: &Line,
) -> Split {
    let mut split = Split::NONE;
    let by_cross = weights[FIRST_INPUT..].as_chunks::<INPUTS>().0;
    for lane in (0..LINE / S::LANES).map(|register| register * S::LANES) {
        let load = |line: &Line| simd.load(&line.0[lane..]);
        let slopes = simd.if_positive(
            load(hidden) - load(&FLOORS),
            load(&weights[OUTPUTS]),
            simd.splat(0.0),
        );
        split.constant += simd.sum(slopes * load(&weights[BIAS]));
        let logit_slope = simd.sum(slopes * load(&weights[LOGIT]));
        if logit.abs() <= SATURATED {
            split.network_scale += logit_slope * recipe::LOGIT_SCALE;
        } else {
            split.constant += logit_slope * logit_input(logit);
        }
        for (cross, (part, lines)) in split.crosses.iter_mut().zip(by_cross).enumerate() {
            let mut sum = simd.splat(0.0);
            for (inputs, line) in block.inputs.iter().zip(lines) {
                sum = simd.mul_add(simd.splat(inputs[cross][row]), load(line), sum);
            }
            *part += simd.sum(slopes * sum);
        }
    }
    split
}

/// How far the logit moves with each input of a cross, if each unit is above zero half of the time.
pub(super) fn mean_slopes(weights: &[Line], cross: usize) -> Inputs {
    core::array::from_fn(|kind| {
        let lanes = weights[mixer_lines(cross) + kind].0.into_iter().zip(weights[OUTPUTS].0);
        lanes
            .zip(by_lane(1.0, 0.5).0)
            .map(|((weight, output), share)| weight * output * share)
            .sum()
    })
}

/// The lines of a mixer whose bias stands in for each cross that is given `constants`.
pub(super) fn without(
    weights: &[Line],
    constants: &[Option<Inputs>],
) -> impl Iterator<Item = Line> {
    let (base, inputs) = weights.split_at(FIRST_INPUT.min(weights.len()));
    let by_cross = inputs.chunks(INPUTS).zip(constants);
    let mut added = Line::ZERO;
    for (lines, constants) in by_cross.clone() {
        for (line, constant) in lines.iter().zip(constants.unwrap_or_default()) {
            added.0 = core::array::from_fn(|lane| added.0[lane] + constant * line.0[lane]);
        }
    }
    let base = base.iter().enumerate().map(move |(number, &line)| match number {
        BIAS => Line(core::array::from_fn(|lane| line.0[lane] + added.0[lane])),
        _ => line,
    });
    let kept = by_cross.filter(|(_, constants)| constants.is_none());
    base.chain(kept.flat_map(|(lines, _)| lines).copied())
}

/// Adds the gradients of a block's rows to `pending`, in order, so that the sums do not depend on
/// where blocks end. `errors` are the gradients of the rows' losses. This uses up `hidden`.
#[inline(always)]
pub(super) fn backward<S: Simd, const ROWS: usize>(
    simd: S,
    weights: &[Line],
    block: &Block<ROWS>,
    logits: &[f32],
    errors: &[f32],
    hidden: &mut [Line; ROWS],
    pending: &mut [Line],
) {
    let hidden = &mut hidden[..errors.len()];
    for lane in (0..LINE / S::LANES).map(|register| register * S::LANES) {
        let load = |line: &Line| simd.load(&line.0[lane..]);
        let mut outputs = load(&pending[OUTPUTS]);
        let mut bias = load(&pending[BIAS]);
        let mut of_logit = load(&pending[LOGIT]);
        for ((hidden, &error), &logit) in hidden.iter_mut().zip(errors).zip(logits) {
            let error = simd.splat(error);
            outputs = simd.mul_add(error, simd.max(load(hidden), load(&FLOORS)), outputs);
            let above = load(hidden) - load(&FLOORS);
            let delta = simd.if_positive(above, error * load(&weights[OUTPUTS]), simd.splat(0.0));
            bias = bias + delta;
            of_logit = simd.mul_add(simd.splat(logit_input(logit)), delta, of_logit);
            simd.store(delta, &mut hidden.0[lane..]);
        }
        simd.store(outputs, &mut pending[OUTPUTS].0[lane..]);
        simd.store(bias, &mut pending[BIAS].0[lane..]);
        simd.store(of_logit, &mut pending[LOGIT].0[lane..]);
        let by_cross = pending[FIRST_INPUT..].as_chunks_mut::<INPUTS>().0;
        for (cross, lines) in by_cross.iter_mut().enumerate().take(MAX_CROSSES) {
            let mut sums = [load(&lines[0]), load(&lines[1]), load(&lines[2])];
            for (row, delta) in hidden.iter().enumerate() {
                for (sum, inputs) in sums.iter_mut().zip(&block.inputs) {
                    *sum = simd.mul_add(simd.splat(inputs[cross][row]), load(delta), *sum);
                }
            }
            for (sum, line) in sums.into_iter().zip(lines) {
                simd.store(sum, &mut line.0[lane..]);
            }
        }
    }
}

/// Applies the `pending` gradients by AdaGrad, with a sum for each weight.
#[inline(always)]
pub(super) fn update<S: Simd>(
    simd: S,
    weights: &mut [Line],
    sums: &mut [Line],
    pending: &mut [Line],
) {
    let descent =
        Descent { rate: 1.0, first_sum: Some(recipe::FIRST_SUM), keep: 1.0, settling: 0.0 };
    for (number, ((weights, sums), pending)) in
        weights.iter_mut().zip(sums).zip(pending).enumerate()
    {
        let rates = match number {
            OUTPUTS => by_lane(0.0, recipe::OUTPUT_RATE),
            BIAS | LOGIT => by_lane(recipe::BASE_RATE, recipe::UNIT_RATE),
            _ => by_lane(recipe::LINEAR_RATE, recipe::UNIT_RATE),
        };
        for lane in (0..LINE / S::LANES).map(|register| register * S::LANES) {
            let load = |line: &Line| simd.load(&line.0[lane..]);
            let mut sum = load(sums);
            let step = load(&rates) * descent.step(simd, &mut sum, load(pending));
            simd.store(load(weights) - step, &mut weights.0[lane..]);
            simd.store(sum, &mut sums.0[lane..]);
        }
        *pending = Line::ZERO;
    }
}
