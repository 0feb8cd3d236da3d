//! One unit at a time, by the connection table: the general path.
//!
//! It serves singles, chosen pairs, triples and quadruples everywhere, and all pairs too where there
//! are no vector registers.

use super::kernel::{Gradients, Pass};
use super::unit::Formula;
use super::{Kind, MAX_ORDER, Unit};
use crate::simd::{Scalar, floats, floats_mut};

/// The weights that meet in one hidden unit, and where its output weight is.
#[derive(Clone, Copy)]
pub(super) struct Meeting<'a> {
    fields: &'a [u16],
    /// Places in the weight block, one for each of `fields`.
    places: [usize; MAX_ORDER],
    output: usize,
}

impl<'a> Meeting<'a> {
    /// The first of the hidden units that a line of the table stands for.
    #[inline(always)]
    fn of(pass: &Pass, unit: &'a Unit, fields: &'a [u16]) -> Self {
        let mut places = [0; MAX_ORDER];
        for ((place, &field), &offset) in places.iter_mut().zip(fields).zip(&unit.offsets) {
            *place = pass.start_of(field.into()) + usize::from(offset);
        }
        Self { fields, places, output: unit.output as usize }
    }

    /// The hidden unit `by` places further along.
    #[inline(always)]
    fn shifted(self, by: usize) -> Self {
        Self { places: self.places.map(|place| place + by), output: self.output + by, ..self }
    }

    /// The meeting weights, padded with neutral ones, and the hidden value.
    #[inline(always)]
    fn hidden<F: Formula>(&self, pass: &Pass, weights: &[f32]) -> ([f32; MAX_ORDER], f32) {
        let mut meeting = [F::NEUTRAL; MAX_ORDER];
        for (weight, &place) in meeting.iter_mut().zip(&self.places).take(self.fields.len()) {
            *weight = weights[place];
        }
        let total = combination::<F>(&meeting[..self.fields.len()]);
        (meeting, F::activate(Scalar, total, || floats(pass.biases)[self.output]))
    }

    #[inline(always)]
    fn output_weight<F: Formula>(&self, pass: &Pass) -> f32 {
        if F::KIND == Kind::Logistic { 1.0 } else { floats(pass.outputs)[self.output] }
    }

    /// `v · hidden`.
    #[inline(always)]
    pub(super) fn forward<F: Formula>(&self, pass: &Pass, weights: &[f32]) -> f32 {
        self.output_weight::<F>(pass) * self.hidden::<F>(pass, weights).1
    }

    /// Adds each field's step × ∂logit/∂weight to its weight, and the gradients of the output weight
    /// and bias to those that are pending.
    #[inline(always)]
    pub(super) fn backward<F: Formula>(
        &self,
        pass: &Pass,
        weights: &mut [f32],
        gradients: &mut Gradients,
    ) {
        let (meeting, hidden) = self.hidden::<F>(pass, weights);
        let v = self.output_weight::<F>(pass);
        for (member, (&field, &place)) in self.fields.iter().zip(&self.places).enumerate() {
            let mut others = meeting;
            others[member] = F::NEUTRAL;
            let slope = F::slope(Scalar, v, combination::<F>(&others[..self.fields.len()]), hidden);
            weights[place] += gradients.steps[usize::from(field)] * slope;
        }
        if F::KIND != Kind::Logistic {
            floats_mut(gradients.outputs)[self.output] += gradients.error * hidden;
        }
        if F::KIND == Kind::Relu {
            let slope = F::slope(Scalar, v, F::NEUTRAL, hidden);
            floats_mut(gradients.biases)[self.output] += gradients.error * slope;
        }
    }
}

impl Meeting<'_> {
    /// ∂logit/∂weight for one member of a product unit, and where that weight is within its row.
    #[inline]
    pub(super) fn slope_of(&self, member: usize, pass: &Pass, weights: &[f32]) -> (usize, f32) {
        let (mut others, _) = self.hidden::<super::unit::Product>(pass, weights);
        others[member] = 1.0;
        let offset = self.places[member] - pass.start_of(self.fields[member].into());
        (offset, floats(pass.outputs)[self.output] * others.iter().product::<f32>())
    }
}

#[inline(always)]
fn combination<F: Formula>(weights: &[f32]) -> f32 {
    weights.iter().copied().reduce(|a, b| F::combine(Scalar, a, b)).unwrap_or(F::NEUTRAL)
}

/// Visits each field's single, without the cost of reading the table.
#[inline(always)]
pub(super) fn for_each_single(pass: &Pass, mut visit: impl FnMut(Meeting)) {
    let granule = pass.connections.shape.granule();
    for (field, (layout, &address)) in
        pass.connections.layouts.iter().zip(pass.addresses).enumerate()
    {
        let place = address as usize * granule + usize::from(layout.single);
        visit(Meeting { fields: &[field as u16], places: [place, 0, 0, 0], output: field });
    }
}

/// Visits the `width` hidden units of one line of the table.
#[inline(always)]
pub(super) fn for_each_hidden(
    pass: &Pass,
    unit: &Unit,
    width: usize,
    mut visit: impl FnMut(Meeting),
) {
    #[inline(always)]
    fn walk(
        pass: &Pass,
        unit: &Unit,
        fields: &[u16],
        width: usize,
        mut visit: impl FnMut(Meeting),
    ) {
        let first = Meeting::of(pass, unit, fields);
        (0..width).for_each(
            #[inline(always)]
            |by| visit(first.shifted(by)),
        );
    }
    // The arms are alike, but each is compiled for a known number of fields.
    match unit.group.fields() {
        pair @ [_, _] if crate::simd::HAS_VECTORS => walk(pass, unit, pair, width, &mut visit),
        triple @ [_, _, _] if crate::simd::HAS_VECTORS => {
            walk(pass, unit, triple, width, &mut visit)
        }
        fields => walk(pass, unit, fields, width, &mut visit),
    }
}
