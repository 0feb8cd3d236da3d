//! Scoring many candidates that share a context, with the shared part computed once.
//!
//! A product unit that no varying field feeds is a constant. One that a single varying field feeds
//! is linear in that field's weight, so all such units fold into one row of coefficients for each
//! varying field. Only the pairs of varying fields are left to compute for every candidate.

use bytemuck::Zeroable;

use super::index::{Index, Region};
use super::kernel::{Pass, fetch_rows};
use super::{Batch, Group, Kind, Predictor, Unit, Weights, table};
use crate::Error;
use crate::simd::{Job, LINE, Line, Scalar, Simd, Wide, floats, floats_mut};

/// With more varying fields, or more pairs among them, whole rows on the tiles are faster.
const MOST_VARYING: usize = 16;

/// Scores candidates that differ from their context in some fields.
pub struct Ranker<'a> {
    predictor: &'a Predictor<'a>,
    weights: &'a [Line],
    varying: &'a [usize],
    /// The pairs of varying fields, with each field numbered by its place in `varying`.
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
            let mut places = ranker.varying_members(unit).map(|(_, place)| place);
            let pair = places.next().zip(places.next());
            drop(places);
            if let Some((low, high)) = pair {
                let group = Group::new(&[low, high]).filter(|_| unit.group.order() == 2)?;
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

/// The candidates that are taken through one field or pair after another, while their rows are near.
const TOGETHER: usize = 16;

impl Job for Candidates<'_> {
    type Output = ();

    fn run<S: Simd>(self, simd: S) {
        let (ranker, connections) = (self.ranker, &self.ranker.predictor.connections);
        let groups = self.addresses.chunks(TOGETHER * ranker.varying.len());
        let mut later = groups.clone().skip(1);
        simd.vectorize(
            #[inline(always)]
            || {
                for (addresses, logits) in groups.zip(self.logits.chunks_mut(TOGETHER)) {
                    let later = later.next().unwrap_or_default();
                    logits.fill(self.shared);
                    let (coefficients, groups) = (self.coefficients, [addresses, later]);
                    if connections.shape.is_tiled() {
                        ranker.add_linear_units::<_, LINE>(simd, coefficients, groups, logits);
                    } else {
                        ranker.add_linear_units::<_, 1>(Scalar, coefficients, groups, logits);
                    }
                    if connections.shape.width() >= Wide::LANES {
                        ranker.add_varying_pairs(Wide, addresses, logits);
                    } else {
                        ranker.add_varying_pairs(Scalar, addresses, logits);
                    }
                }
            },
        );
    }
}

impl Ranker<'_> {
    /// For each candidate, `len` weights from `offset` on, in its row for one of the varying fields.
    #[inline(always)]
    fn weights_of(
        &self,
        addresses: &[u32],
        place: usize,
        offset: usize,
        len: usize,
    ) -> impl Iterator<Item = &[f32]> {
        let (weights, granule) = (floats(self.weights), self.predictor.head.shape.granule());
        let starts = addresses[place..]
            .iter()
            .step_by(self.varying.len())
            .map(move |&address| address as usize * granule + offset);
        starts.map(move |start| &weights[start..start + len])
    }

    /// Adds each varying row times its coefficients. Rows must be whole `RUN`s long. The rows of
    /// the `later` group are fetched meanwhile, one at a time, so that the wait is spent working.
    #[inline(always)]
    fn add_linear_units<S: Simd, const RUN: usize>(
        &self,
        simd: S,
        mut coefficients: &[f32],
        [addresses, later]: [&[u32]; 2],
        logits: &mut [f32],
    ) {
        let mut sums = [simd.splat(0.0); TOGETHER];
        let (connections, mut later) = (&self.predictor.connections, later.chunks(1));
        for (place, &field) in self.varying.iter().enumerate() {
            let own;
            (own, coefficients) = coefficients.split_at(connections.layouts[field].len.into());
            for (sum, row) in sums.iter_mut().zip(self.weights_of(addresses, place, 0, own.len())) {
                fetch_rows(
                    connections,
                    self.weights,
                    later.next().unwrap_or_default(),
                    connections.shape.granule(),
                );
                let mut dot = simd.splat(0.0);
                for (a, b) in row.as_chunks::<RUN>().0.iter().zip(own.as_chunks::<RUN>().0) {
                    let mut run = simd.load(a) * simd.load(b);
                    for lane in (1..RUN / S::LANES).map(|register| register * S::LANES) {
                        run = simd.mul_add(simd.load(&a[lane..]), simd.load(&b[lane..]), run);
                    }
                    dot = dot + run;
                }
                *sum = *sum + dot;
            }
        }
        logits.iter_mut().zip(sums).for_each(
            #[inline(always)]
            |(logit, sum)| *logit += simd.sum(sum),
        );
    }

    /// Adds `v · a · b` for the pairs of varying fields. The width must be whole registers.
    #[inline(always)]
    fn add_varying_pairs<S: Simd>(&self, simd: S, addresses: &[u32], logits: &mut [f32]) {
        let mut sums = [simd.splat(0.0); TOGETHER];
        for unit in &self.units[..self.unit_count] {
            for lane in (0..self.predictor.head.shape.width()).step_by(S::LANES) {
                let v =
                    simd.load(&floats(self.predictor.parameters)[unit.output as usize + lane..]);
                let side = |member| {
                    self.weights_of(
                        addresses,
                        unit.group.field(member),
                        usize::from(unit.offsets[member]) + lane,
                        S::LANES,
                    )
                };
                for (sum, (a, b)) in sums.iter_mut().zip(side(0).zip(side(1))) {
                    *sum = simd.mul_add(v, simd.load(a) * simd.load(b), *sum);
                }
            }
        }
        logits.iter_mut().zip(sums).for_each(
            #[inline(always)]
            |(logit, sum)| *logit += simd.sum(sum),
        );
    }
}
