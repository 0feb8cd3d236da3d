//! Scoring many candidates that share a context, with the shared part computed once.
//!
//! A product unit that no varying field feeds is a constant. One that a single varying field feeds
//! is linear in that field's weight, so all such units fold into one row of coefficients for each
//! varying field. Only the pairs of varying fields are left to compute for every candidate.

use bytemuck::Zeroable;

use super::batch::find_starts;
use super::index::{Index, Region};
use super::kernel::{Pass, prefetch_rows, table};
use super::{Batch, Group, Kind, Predictor, Unit, Weights};
use crate::Error;
use crate::simd::{Job, LINE, Line, Scalar, Simd, Wide, floats, floats_mut};

/// The most varying fields, and the most pairs among them. With more, scoring whole rows is faster.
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
        let is_valid =
            varying.is_sorted_by(|a, b| a < b) && *varying.last()? < predictor.connections.fields();
        if !is_valid || varying.len() > MOST_VARYING || predictor.head.geometry.kind() == Kind::Relu
        {
            return None;
        }
        let mut ranker =
            Self { predictor, weights, varying, units: Zeroable::zeroed(), unit_count: 0 };
        for unit in predictor.connections.units {
            let mut places = ranker.varying_members(unit).map(|(_, place)| place);
            let pair = places.next().zip(places.next());
            drop(places);
            if let Some((low, high)) = pair {
                // A larger group would also need its context fields for every candidate.
                if unit.group.order() > 2 {
                    return None;
                }
                let group = Group::new(&[low, high])?;
                *ranker.units.get_mut(ranker.unit_count)? = Unit { group, ..*unit };
                ranker.unit_count += 1;
            }
        }
        Some(ranker)
    }

    /// Gives each candidate its logit. `context` is one row, whose varying fields are absent, and
    /// `candidates` have a value for each varying field. Neither may have extras. `scratch` needs
    /// [`Predictor::scratch_lines`] for a batch with extras.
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
        predictor.locate(context)?;
        predictor.score_network(context, scratch, &mut shared)?;
        let scratch = predictor.split_scratch(scratch, true)?;
        let coefficients = floats_mut(scratch.gathered);
        find_starts(&predictor.connections, context.addresses, scratch.starts);
        self.find_coefficients(scratch.starts, coefficients);

        let mut regions = [Region::default(); MOST_VARYING];
        for (region, &field) in regions.iter_mut().zip(self.varying) {
            *region = predictor.index.regions[field];
        }
        let index = Index { regions: &regions[..self.varying.len()], ..predictor.index };
        index.locate(predictor.backend, candidates);
        predictor.check_addresses(candidates)?;
        predictor.backend.run(Candidates {
            ranker: self,
            coefficients,
            shared: shared[0],
            addresses: candidates.addresses,
            logits,
        });
        let backend = predictor.backend;
        predictor.crosses.correct_candidates(
            backend,
            context.values,
            self.varying,
            candidates.values,
            logits,
        )?;
        predictor.calibrate(logits);
        match logits.iter().position(|logit| !logit.is_finite()) {
            Some(row) => Err(Error::NotFinite(row)),
            None => Ok(()),
        }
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
    fn find_coefficients(&self, context: &[usize], coefficients: &mut [f32]) {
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
                table::product_slopes(pass, unit, member, floats(self.weights), slots);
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

/// How many candidates ahead their rows are fetched.
const AHEAD: usize = 12;

impl Job for Candidates<'_> {
    type Output = ();

    fn run<S: Simd>(self, simd: S) {
        let geometry = self.ranker.predictor.head.geometry;
        match (geometry.is_tiled(), geometry.width() >= Wide::LANES) {
            (true, true) => simd.vectorize(
                #[inline(always)]
                || self.score::<_, LINE>(simd, Wide),
            ),
            (true, false) => simd.vectorize(
                #[inline(always)]
                || self.score::<_, LINE>(simd, Scalar),
            ),
            (false, _) => self.score::<_, 1>(Scalar, Scalar),
        }
    }
}

impl Candidates<'_> {
    /// The length of a row must be a multiple of `RUN`, and the width one of `narrow`'s lanes.
    #[inline(always)]
    fn score<S: Simd, const RUN: usize>(self, simd: S, narrow: impl Simd) {
        let Ranker { predictor, weights, varying, .. } = *self.ranker;
        let connections = &predictor.connections;
        let count = varying.len();
        let mut coefficients = [&[][..]; MOST_VARYING];
        let mut rest = self.coefficients;
        for (own, &field) in coefficients.iter_mut().zip(varying) {
            (*own, rest) = rest.split_at(connections.layouts[field].len.into());
        }
        let mut later = self.addresses.chunks(count).skip(AHEAD);
        let mut starts = [0; MOST_VARYING];
        for (logit, addresses) in self.logits.iter_mut().zip(self.addresses.chunks_exact(count)) {
            let later = later.next().unwrap_or_default();
            prefetch_rows(connections, weights, later, RUN.max(connections.geometry.granule()));
            let mut linear = simd.splat(0.0);
            for ((start, &address), own) in starts.iter_mut().zip(addresses).zip(&coefficients) {
                *start = connections.start(address);
                linear = linear + dot::<S, RUN>(simd, &floats(weights)[*start..][..own.len()], own);
            }
            // SAFETY: each of those rows has just been read.
            let pairs = unsafe { self.ranker.varying_pairs(narrow, &starts) };
            *logit = self.shared + simd.sum(linear) + pairs;
        }
    }
}

impl Ranker<'_> {
    /// `Σ v · a · b` over the pairs of varying fields.
    ///
    /// # Safety
    /// The weights must have a whole row of each varying field, at that field's place in `starts`.
    #[inline(always)]
    unsafe fn varying_pairs<S: Simd>(&self, simd: S, starts: &[usize; MOST_VARYING]) -> f32 {
        // SAFETY: the connection table was checked to keep within rows and output weights.
        let load =
            |lines, at: usize| simd.load(unsafe { floats(lines).get_unchecked(at..at + S::LANES) });
        let mut sum = simd.splat(0.0);
        for lane in (0..self.predictor.head.geometry.width() / S::LANES).map(|at| at * S::LANES) {
            for unit in &self.units[..self.unit_count] {
                let [a, b] = [0, 1].map(|member| {
                    let start = starts[unit.group.field(member) % MOST_VARYING];
                    load(self.weights, start + usize::from(unit.offsets[member]) + lane)
                });
                sum = sum + load(self.predictor.parameters, unit.output as usize + lane) * (a * b);
            }
        }
        simd.sum(sum)
    }
}

/// The products of two rows, summed lane by lane.
#[inline(always)]
fn dot<S: Simd, const RUN: usize>(simd: S, a: &[f32], b: &[f32]) -> S::Vector {
    let mut sum = simd.splat(0.0);
    for (a, b) in a.as_chunks::<RUN>().0.iter().zip(b.as_chunks::<RUN>().0) {
        let mut run = simd.load(a) * simd.load(b);
        for lane in (1..RUN / S::LANES).map(|register| register * S::LANES) {
            run = simd.mul_add(simd.load(&a[lane..]), simd.load(&b[lane..]), run);
        }
        sum = sum + run;
    }
    sum
}
