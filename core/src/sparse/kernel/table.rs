//! One unit at a time, by the connection table: the general path.
//!
//! It serves chosen pairs, triples and quadruples everywhere, and all units where there are no
//! vector registers. Where the width allows, four of a group's units are done at once.

use super::unit::{Formula, Product};
use super::{Gradients, Pass};
use crate::simd::{HAS_VECTORS, Scalar, Simd, Wide, floats, floats_mut};
use crate::sparse::{Kind, MAX_ORDER, Unit};

/// As many hidden units as fill a register, with the weights that feed them.
struct UnitVector<S: Simd> {
    order: usize,
    /// Places in the weight block, and the weights there, padded with neutral ones.
    places: [usize; MAX_ORDER],
    weights: [S::Vector; MAX_ORDER],
    /// The place of the output weights, and those.
    output: usize,
    v: S::Vector,
    hidden: S::Vector,
}

impl<S: Simd> UnitVector<S> {
    /// The units from `lane` on, of a line of the table that has `order` fields.
    #[inline(always)]
    fn new<F: Formula>(
        simd: S,
        pass: Pass,
        block: &[f32],
        unit: &Unit,
        order: usize,
        lane: usize,
    ) -> Self {
        let mut places = [0; MAX_ORDER];
        let mut weights = [simd.splat(F::NEUTRAL); MAX_ORDER];
        for member in 0..order {
            places[member] =
                pass.starts[unit.group.field(member)] + usize::from(unit.offsets[member]) + lane;
            weights[member] = simd.load(&block[places[member]..]);
        }
        let output = unit.output as usize + lane;
        let bias = || simd.load(&floats(pass.biases)[output..]);
        let hidden = F::activate(simd, combination::<S, F>(simd, &weights[..order]), bias);
        Self {
            order,
            places,
            weights,
            output,
            v: simd.load(&floats(pass.outputs)[output..]),
            hidden,
        }
    }

    /// ∂logit/∂weight for one of the members.
    #[inline(always)]
    fn slope<F: Formula>(&self, simd: S, member: usize) -> S::Vector {
        let mut others = self.weights;
        others[member] = simd.splat(F::NEUTRAL);
        F::slope(simd, self.v, combination::<S, F>(simd, &others[..self.order]), self.hidden)
    }
}

#[inline(always)]
fn combination<S: Simd, F: Formula>(simd: S, weights: &[S::Vector]) -> S::Vector {
    weights.iter().fold(simd.splat(F::NEUTRAL), |total, &weight| F::combine(simd, total, weight))
}

/// Visits the hidden units of some lines of the table, a register at a time. `visit` gets the line,
/// its order and the first lane.
#[inline(always)]
fn for_each_register<S: Simd>(
    units: &[Unit],
    width: usize,
    mut visit: impl FnMut(&Unit, usize, usize),
) {
    for unit in units {
        let order = unit.group.order();
        for lane in (0..width / S::LANES).map(|register| register * S::LANES) {
            // The arms are alike, but each is compiled for a known order.
            match order {
                2 if HAS_VECTORS => visit(unit, 2, lane),
                3 if HAS_VECTORS => visit(unit, 3, lane),
                order => visit(unit, order, lane),
            }
        }
    }
}

/// `Σ v · hidden` over some lines of the table, each of which stands for `width` units.
#[inline(never)]
pub(crate) fn forward<F: Formula>(
    pass: Pass,
    units: &[Unit],
    width: usize,
    weights: &[f32],
) -> f32 {
    #[inline(always)]
    fn with_simd<S: Simd, F: Formula>(
        simd: S,
        pass: Pass,
        units: &[Unit],
        width: usize,
        weights: &[f32],
    ) -> f32 {
        let mut sum = simd.splat(0.0);
        for_each_register::<S>(
            units,
            width,
            #[inline(always)]
            |unit, order, lane| {
                let UnitVector { v, hidden, .. } =
                    UnitVector::new::<F>(simd, pass, weights, unit, order, lane);
                sum = sum + v * hidden;
            },
        );
        simd.sum(sum)
    }
    if const { HAS_VECTORS } && width >= Wide::LANES {
        with_simd::<_, F>(Wide, pass, units, width, weights)
    } else {
        with_simd::<_, F>(Scalar, pass, units, width, weights)
    }
}

/// Adds each field's step × ∂logit/∂weight to its weights in those units, and the gradients of
/// their output weights and biases to those that are pending.
#[inline(never)]
pub(crate) fn backward<F: Formula>(
    pass: Pass,
    units: &[Unit],
    width: usize,
    weights: &mut [f32],
    gradients: Gradients,
) {
    #[inline(always)]
    fn with_simd<S: Simd, F: Formula>(
        simd: S,
        pass: Pass,
        units: &[Unit],
        width: usize,
        weights: &mut [f32],
        gradients: Gradients,
    ) {
        let Gradients { error, steps, outputs, biases } = gradients;
        let add = |to: &mut [f32], factor: f32, vector| {
            simd.store(simd.mul_add(simd.splat(factor), vector, simd.load(to)), to)
        };
        for_each_register::<S>(
            units,
            width,
            #[inline(always)]
            |unit, order, lane| {
                let vector = UnitVector::new::<F>(simd, pass, weights, unit, order, lane);
                for member in 0..order {
                    let step = steps[unit.group.field(member)];
                    add(
                        &mut weights[vector.places[member]..],
                        step,
                        vector.slope::<F>(simd, member),
                    );
                }
                add(&mut floats_mut(outputs)[vector.output..], error, vector.hidden);
                if F::KIND == Kind::Relu {
                    add(
                        &mut floats_mut(biases)[vector.output..],
                        error,
                        vector.slope::<F>(simd, 0),
                    );
                }
            },
        );
    }
    if const { HAS_VECTORS } && width >= Wide::LANES {
        with_simd::<_, F>(Wide, pass, units, width, weights, gradients);
    } else {
        with_simd::<_, F>(Scalar, pass, units, width, weights, gradients);
    }
}

/// Fills in ∂logit/∂weight for one member of each product unit that a line of the table stands for.
#[inline]
pub(crate) fn product_slopes(
    pass: Pass,
    unit: &Unit,
    member: usize,
    weights: &[f32],
    slopes: &mut [f32],
) {
    #[inline(always)]
    fn with_simd<S: Simd>(
        simd: S,
        pass: Pass,
        unit: &Unit,
        member: usize,
        weights: &[f32],
        slopes: &mut [f32],
    ) {
        for_each_register::<S>(
            core::slice::from_ref(unit),
            slopes.len(),
            #[inline(always)]
            |unit, order, lane| {
                let vector = UnitVector::new::<Product>(simd, pass, weights, unit, order, lane);
                simd.store(vector.slope::<Product>(simd, member), &mut slopes[lane..]);
            },
        );
    }
    if slopes.len() >= Wide::LANES {
        with_simd(Wide, pass, unit, member, weights, slopes);
    } else {
        with_simd(Scalar, pass, unit, member, weights, slopes);
    }
}
