//! Scoring many candidates that share a context, with the shared part computed once.
//!
//! A product unit that no varying field feeds is a constant. One that a single varying field feeds
//! is linear in that field's weight, so all such units fold into one row of coefficients for each
//! varying field. Only the units among varying fields are left to compute for every candidate.

use bytemuck::Zeroable;

use super::index::{Index, Region};
use super::kernel::{Pass, fetch_rows};
use super::unit::Product;
use super::{Batch, Group, Kind, MAX_ORDER, Predictor, Unit, Weights, table};
use crate::Error;
use crate::simd::{Job, Line, Simd, floats, floats_mut};

/// With more varying fields, or more units among them, whole rows on the tiles are faster.
const MOST_VARYING: usize = 16;

/// Scores candidates that differ from their context in some fields.
pub struct Ranker<'a> {
    predictor: &'a Predictor<'a>,
    weights: &'a [Line],
    varying: &'a [usize],
    /// The units among varying fields, with each field numbered by its place in `varying`.
    units: [Unit; MOST_VARYING],
    unit_count: usize,
}

impl<'a> Ranker<'a> {
    /// A ranker for the `varying` fields, in ascending order, if this model gains from one.
    pub fn new(predictor: &'a Predictor<'a>, varying: &'a [usize]) -> Option<Self> {
        let Weights::Floats(weights) = predictor.weights else { return None };
        let is_sound =
            varying.is_sorted_by(|a, b| a < b) && *varying.last()? < predictor.connections.fields();
        if !is_sound || varying.len() > MOST_VARYING || predictor.head.shape.kind() == Kind::Relu {
            return None;
        }
        let mut ranker =
            Self { predictor, weights, varying, units: Zeroable::zeroed(), unit_count: 0 };
        for unit in predictor.connections.units {
            let (mut places, mut count) = ([0; MAX_ORDER], 0);
            for (_, place) in ranker.varying_members(unit) {
                places[count] = place;
                count += 1;
            }
            if count > 1 {
                // A unit with fields of both sorts is neither linear nor free of the context.
                let group = Group::new(&places[..count]).filter(|_| count == unit.group.order())?;
                *ranker.units.get_mut(ranker.unit_count)? = Unit { group, ..*unit };
                ranker.unit_count += 1;
            }
        }
        Some(ranker)
    }

    /// Gives each candidate its logit. `context` is one row, whose varying fields are absent, and
    /// `candidates` have a value for each varying field. Neither has extras, though `scratch` is as
    /// for a batch that has.
    pub fn predict(
        &self,
        context: &mut Batch,
        candidates: &mut Batch,
        scratch: &mut [Line],
        logits: &mut [f32],
    ) -> Result<(), Error> {
        let predictor = self.predictor;
        if candidates.rows(self.varying.len())? != logits.len()
            || !context.extras.is_empty()
            || !candidates.extras.is_empty()
        {
            return Err(Error::BadBatch);
        }
        // With the null row in each varying field, only the constant units add anything.
        let mut shared = [0.0];
        predictor.predict(context, scratch, &mut shared)?;
        let coefficients = floats_mut(
            scratch.get_mut(..predictor.scratch_lines(true)).ok_or(Error::Full("scratch"))?,
        );
        self.fold(context.addresses, coefficients);

        let mut regions = [Region::default(); MOST_VARYING];
        regions
            .iter_mut()
            .zip(self.varying)
            .for_each(|(region, &field)| *region = predictor.index.regions[field]);
        let index = Index { regions: &regions[..self.varying.len()], ..predictor.index };
        predictor.check_address(index.locate(candidates))?;
        predictor.backend.run(Candidates {
            ranker: self,
            coefficients,
            shared: shared[0],
            addresses: candidates.addresses,
            logits,
        });
        logits
            .iter()
            .position(|logit| !logit.is_finite())
            .map_or(Ok(()), |row| Err(Error::NotFinite(row)))
    }

    /// Each of a unit's members that varies, with its place in `varying`.
    fn varying_members(&self, unit: &Unit) -> impl Iterator<Item = (usize, usize)> {
        let place = |&field: &u16| self.varying.iter().position(|&other| other == field.into());
        unit.group
            .fields()
            .iter()
            .enumerate()
            .filter_map(move |(member, field)| Some((member, place(field)?)))
    }

    /// Fills in a row of coefficients for each varying field, back to back.
    fn fold(&self, context: &[u32], coefficients: &mut [f32]) {
        let Predictor { connections, parameters, .. } = self.predictor;
        let pass = Pass::new(connections, parameters, context);
        coefficients.fill(0.0);
        for unit in connections.units {
            let mut members = self.varying_members(unit);
            if let (Some((member, place)), None) = (members.next(), members.next()) {
                let earlier: usize = self.varying[..place]
                    .iter()
                    .map(|&field| usize::from(connections.layouts[field].len))
                    .sum();
                let slots = &mut coefficients[earlier + usize::from(unit.offsets[member])..]
                    [..connections.width_of(unit)];
                for (lane, coefficient) in slots.iter_mut().enumerate() {
                    *coefficient =
                        table::product_slope(pass, unit, lane, member, floats(self.weights));
                }
            }
        }
    }
}

/// The part of each candidate's logit that is its own.
struct Candidates<'a> {
    ranker: &'a Ranker<'a>,
    coefficients: &'a [f32],
    shared: f32,
    /// Candidates × varying fields.
    addresses: &'a [u32],
    logits: &'a mut [f32],
}

impl Job for Candidates<'_> {
    type Output = ();

    fn run<S: Simd>(self, simd: S) {
        const AHEAD: usize = 6;
        let Ranker {
            predictor: Predictor { connections, parameters, .. }, weights, varying, ..
        } = *self.ranker;
        let (units, shape) = (&self.ranker.units[..self.ranker.unit_count], connections.shape);
        simd.vectorize(
            #[inline(always)]
            || {
                let rows = self.addresses.chunks_exact(varying.len());
                let mut later = rows.clone().skip(AHEAD);
                for (addresses, logit) in rows.zip(self.logits) {
                    fetch_rows(
                        connections,
                        weights,
                        later.next().unwrap_or_default(),
                        shape.granule(),
                    );
                    let pass = Pass::new(connections, parameters, addresses);
                    let (mut coefficients, mut lanes, mut sum) =
                        (self.coefficients, simd.splat(0.0), 0.0);
                    for (place, &field) in varying.iter().enumerate() {
                        let row = &floats(weights)[pass.start_of(place)..]
                            [..connections.layouts[field].len.into()];
                        let own;
                        (own, coefficients) = coefficients.split_at(row.len());
                        let (row, own) = (row.chunks_exact(S::LANES), own.chunks_exact(S::LANES));
                        sum += row
                            .remainder()
                            .iter()
                            .zip(own.remainder())
                            .map(|(a, b)| a * b)
                            .sum::<f32>();
                        let mut dot = simd.splat(0.0);
                        for (a, b) in row.zip(own) {
                            dot = simd.mul_add(simd.load(a), simd.load(b), dot);
                        }
                        lanes = lanes + dot;
                    }
                    sum += table::forward::<Product>(pass, units, shape.width(), floats(weights));
                    *logit = self.shared + (simd.sum(lanes) + sum);
                }
            },
        );
    }
}
