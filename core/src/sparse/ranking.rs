//! Scoring many candidates that share a context, with the shared part computed once.
//!
//! A product unit that no varying field feeds is a constant. One that a single varying field feeds
//! is linear in that field's weight, so all such units fold into one row of coefficients for each
//! varying field. Only the units among varying fields are left to compute for every candidate.

use bytemuck::Zeroable;

use super::kernel::Pass;
use super::unit::Product;
use super::{Batch, Kind, Predictor, Unit, Weights, table};
use crate::Error;
use crate::simd::{Job, LINE, Line, Simd, floats, floats_mut};

/// With more units than this among the varying fields, whole rows on the tiles are faster.
const MOST_VARYING_UNITS: usize = 16;

impl Predictor<'_> {
    /// Like [`Predictor::predict`], for rows that all have the first one's plain values except in
    /// the `varying` fields, which are in ascending order. `scratch` is as for a batch with extras.
    pub fn predict_candidates(
        &self,
        varying: &[usize],
        batch: &mut Batch,
        scratch: &mut [Line],
        logits: &mut [f32],
    ) -> Result<(), Error> {
        let fields = self.connections.fields();
        if batch.rows(fields)? != logits.len()
            || !varying.is_sorted_by(|a, b| a < b)
            || varying.last() >= Some(&fields)
        {
            return Err(Error::BadBatch);
        } else if logits.is_empty() || !batch.extras.is_empty() {
            return self.predict(batch, scratch, logits);
        }
        self.locate_candidates(varying, batch)?;
        let varying_members = |unit: &Unit| {
            unit.group.fields().iter().filter(|&&field| varying.contains(&field.into())).count()
        };
        let mut among_varying =
            self.connections.units.iter().filter(|unit| varying_members(unit) > 1);
        let (mut listed, mut count) = ([Unit::zeroed(); MOST_VARYING_UNITS], 0);
        listed
            .iter_mut()
            .zip(&mut among_varying)
            .for_each(|(slot, unit)| (*slot, count) = (*unit, count + 1));
        let (Weights::Floats(weights), Kind::Product | Kind::Logistic, None) =
            (self.weights, self.head.shape.kind(), among_varying.next())
        else {
            return self.score(batch, scratch, logits);
        };

        let scratch = scratch.get_mut(..self.scratch_lines(true)).ok_or(Error::Full("scratch"))?;
        scratch.fill(Line::ZERO);
        let (context, coefficients) = scratch.split_at_mut(self.connections.field_lines());
        let (context, coefficients): (&mut [u32], _) =
            (bytemuck::cast_slice_mut(context), floats_mut(coefficients));
        context[..fields].copy_from_slice(&batch.addresses[..fields]);
        varying.iter().for_each(|&field| context[field] = 0);
        let (pass, weights) =
            (Pass::new(&self.connections, self.parameters, context), floats(weights));
        let row_len = |field: &usize| usize::from(self.connections.layouts[*field].len);
        let mut shared = self.head.bias + self.head.offset;
        for unit in self.connections.units.iter().filter(|unit| varying_members(unit) <= 1) {
            let rank = |&field: &u16| varying.binary_search(&field.into()).ok();
            let member = unit
                .group
                .fields()
                .iter()
                .map(rank)
                .enumerate()
                .find_map(|(member, rank)| Some((member, rank?)));
            let width = self.connections.width_of(unit);
            let Some((member, rank)) = member else {
                shared +=
                    table::forward::<Product>(pass, core::slice::from_ref(unit), width, weights);
                continue;
            };
            let start = varying[..rank].iter().map(row_len).sum::<usize>()
                + usize::from(unit.offsets[member]);
            for (lane, coefficient) in coefficients[start..][..width].iter_mut().enumerate() {
                *coefficient = table::product_slope(pass, unit, lane, member, weights);
            }
        }
        self.backend.run(Candidates {
            predictor: self,
            weights,
            varying,
            coefficients,
            units: &listed[..count],
            shared,
            addresses: &*batch.addresses,
            logits,
        });
        logits
            .iter()
            .position(|logit| !logit.is_finite())
            .map_or(Ok(()), |row| Err(Error::NotFinite(row)))
    }

    fn locate_candidates(&self, varying: &[usize], batch: &mut Batch) -> Result<(), Error> {
        let fields = self.connections.fields();
        let (first, later) = batch.addresses.split_at_mut(fields);
        let mut greatest = self.index.locate(&mut Batch::new(&batch.values[..fields], first));
        for (addresses, values) in
            later.chunks_exact_mut(fields).zip(batch.values[fields..].chunks_exact(fields))
        {
            addresses.copy_from_slice(first);
            for &field in varying {
                addresses[field] = self.index.find(field, values[field]);
                greatest = greatest.max(addresses[field]);
            }
        }
        self.check_address(greatest)
    }
}

/// The part of each candidate's logit that is its own.
struct Candidates<'a> {
    predictor: &'a Predictor<'a>,
    weights: &'a [f32],
    varying: &'a [usize],
    /// A row for each varying field, back to back.
    coefficients: &'a [f32],
    /// The units among varying fields.
    units: &'a [Unit],
    shared: f32,
    addresses: &'a [u32],
    logits: &'a mut [f32],
}

impl Job for Candidates<'_> {
    type Output = ();

    fn run<S: Simd>(self, simd: S) {
        let Self { predictor: Predictor { connections, parameters, .. }, weights, .. } = self;
        simd.vectorize(
            #[inline(always)]
            || {
                for (addresses, logit) in
                    self.addresses.chunks_exact(connections.fields()).zip(self.logits)
                {
                    let pass = Pass::new(connections, parameters, addresses);
                    let (mut coefficients, mut lanes, mut sum) =
                        (self.coefficients, simd.splat(0.0), 0.0);
                    for &field in self.varying {
                        let row = &weights[pass.start_of(field)..]
                            [..connections.layouts[field].len.into()];
                        let (lines, rest) = row.as_chunks::<LINE>();
                        let parts = lines
                            .as_flattened()
                            .chunks_exact(S::LANES)
                            .zip(coefficients.chunks_exact(S::LANES));
                        lanes = lanes
                            + parts.fold(
                                simd.splat(0.0),
                                #[inline(always)]
                                |dot, (a, b)| simd.mul_add(simd.load(a), simd.load(b), dot),
                            );
                        sum += rest
                            .iter()
                            .zip(&coefficients[lines.len() * LINE..])
                            .map(|(a, b)| a * b)
                            .sum::<f32>();
                        coefficients = &coefficients[row.len()..];
                    }
                    sum += table::forward::<Product>(
                        pass,
                        self.units,
                        connections.shape.width(),
                        weights,
                    );
                    *logit = self.shared + (simd.sum(lanes) + sum);
                }
            },
        );
    }
}
