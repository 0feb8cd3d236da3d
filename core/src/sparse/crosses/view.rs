//! The stage as a predictor has it: an immutable view of the crosses, their tallies and the mixer.

use bytemuck::bytes_of;

use super::CROSSES;
use super::inputs::{Block, Inputs};
use super::mixer::{self, Split, mixer_lines};
use super::recipe::{MAX_CROSSES, ROWS_PER_UPDATE};
use super::tally::{Bucket, Cross, Tally, Values};
use crate::Error;
use crate::simd::{Backend, HAS_VECTORS, Job, Line, Scalar, Simd};
use crate::sparse::Group;

/// Fewer rows than this go through the stage one at a time, which needs little stack.
pub(super) const FEW_ROWS: usize = 4;

/// A model's automatic crosses. One that has none leaves logits as they are.
#[derive(Clone, Copy, Debug, Default)]
pub struct Crosses<'a> {
    pub(super) list: &'a [Cross],
    pub(super) mixer: &'a [Line],
    pub(super) buckets: &'a [Bucket],
    /// Whether the buckets are really [`ByteBucket`](super::ByteBucket)s.
    pub(super) in_bytes: bool,
}

impl<'a> Crosses<'a> {
    /// Checks that the parts fit one another, and a model of so many `fields`.
    pub(super) fn checked(self, fields: usize) -> Result<Self, Error> {
        let Self { list, mixer, buckets, .. } = self;
        let mut end = 0;
        for cross in list {
            let members = cross.group.fields();
            let is_valid = members.len() >= 2
                && members.is_sorted_by(|a, b| a < b)
                && members.iter().all(|&field| usize::from(field) < fields)
                && u64::from(cross.start) == end
                && cross.buckets > 0;
            if !is_valid {
                return Err(Error::Malformed("cross"));
            }
            end += u64::from(cross.buckets);
        }
        let lines = if list.is_empty() { 0 } else { mixer_lines(list.len()) };
        if list.len() > MAX_CROSSES || mixer.len() != lines || buckets.len() as u64 != end {
            return Err(Error::Malformed("section length"));
        }
        Ok(self)
    }

    /// Each cross, with the size of its table.
    pub fn list(&self) -> &'a [Cross] {
        self.list
    }

    /// The fields of each cross.
    pub fn groups(&self) -> impl ExactSizeIterator<Item = Group> + use<'a> {
        self.list.iter().map(|cross| cross.group)
    }

    /// Whether it is an export's, which has only the inputs that its tallies give.
    pub fn is_in_bytes(&self) -> bool {
        self.in_bytes
    }

    /// The keys and tallies of one of its crosses; none if they are in bytes.
    pub fn tallies(&self, cross: &Cross) -> impl Iterator<Item = (u32, Tally)> + use<'a> {
        let buckets = if self.in_bytes { &[] } else { &self.buckets[cross.range()] };
        buckets.iter().flat_map(Bucket::entries)
    }

    /// How far the logit moves with each input of the cross at `position`, if each of the mixer's
    /// units is above zero half of the time.
    pub fn mean_slopes(&self, position: usize) -> Inputs {
        mixer::mean_slopes(self.mixer, position)
    }

    /// The mixer's lines, without those of each cross that is given `constants` for its inputs.
    pub fn mixer_without(&self, constants: &[Option<Inputs>]) -> impl Iterator<Item = Line> {
        mixer::without(self.mixer, constants)
    }

    /// Turns the network's logits into raw ones. `values` are `[row][field]`.
    #[inline]
    pub(crate) fn correct(
        &self,
        backend: Backend,
        values: &[u32],
        fields: usize,
        logits: &mut [f32],
    ) -> Result<(), Error> {
        if !CROSSES || self.list.is_empty() {
            return Ok(());
        }
        if values.len() != logits.len() * fields {
            return Err(Error::BadBatch);
        }
        self.run(backend, Values::by_row(values, fields), logits)
    }

    /// The same for candidates, which have `values` for the `varying` fields only, and share the
    /// others with one whole row, the `context`.
    pub(crate) fn correct_candidates(
        &self,
        backend: Backend,
        context: &[u32],
        varying: &[usize],
        values: &[u32],
        logits: &mut [f32],
    ) -> Result<(), Error> {
        if !CROSSES || self.list.is_empty() {
            return Ok(());
        }
        let values = Values::by_row(values, varying.len());
        self.run(backend, Values { context: Some((varying, context)), ..values }, logits)
    }

    #[inline]
    fn run(&self, backend: Backend, values: Values, logits: &mut [f32]) -> Result<(), Error> {
        backend.run(Correcting { crosses: self, values, logits });
        match logits.iter().position(|logit| !logit.is_finite()) {
            Some(row) => Err(Error::NotFinite(row)),
            None => Ok(()),
        }
    }

    /// Splits the raw logit of one row, given its value for each field and the network's `logit`.
    ///
    /// # Panics
    /// If there are too few values.
    pub fn split(&self, values: &[u32], logit: f32) -> Split {
        if self.list.is_empty() {
            return Split::NONE;
        }
        let mut block = Block::<1>::new();
        let mut hidden = [Line::ZERO];
        block.read(self, Values::by_row(values, values.len()), 1);
        mixer::forward(Scalar, self.mixer, &block, &[logit], &mut hidden);
        mixer::split(Scalar, self.mixer, &block, 0, logit, &hidden[0])
    }

    /// Names every bucket that one row's raw logit depends on.
    pub(crate) fn touched(&self, values: &[u32], mut visit: impl FnMut(&'a [u8])) {
        for cross in self.list {
            let mut key = [0];
            Values::by_row(values, values.len()).keys(cross.group, &mut key);
            visit(bytes_of(&self.buckets[cross.home(key[0])]));
        }
    }
}

struct Correcting<'a> {
    crosses: &'a Crosses<'a>,
    values: Values<'a>,
    logits: &'a mut [f32],
}

impl Job for Correcting<'_> {
    type Output = ();

    fn run<S: Simd>(self, simd: S) {
        if HAS_VECTORS && self.logits.len() >= FEW_ROWS {
            simd.vectorize(
                #[inline(always)]
                || self.in_blocks::<S, ROWS_PER_UPDATE>(simd),
            );
        } else {
            simd.vectorize(
                #[inline(always)]
                || self.in_blocks::<S, 1>(simd),
            );
        }
    }
}

impl Correcting<'_> {
    #[inline(always)]
    fn in_blocks<S: Simd, const ROWS: usize>(self, simd: S) {
        let mixer = self.crosses.mixer;
        let mut block = Block::<ROWS>::new();
        let mut hidden = [Line::ZERO; ROWS];
        for (number, logits) in self.logits.chunks_mut(ROWS).enumerate() {
            block.read(self.crosses, self.values.from(number * ROWS), logits.len());
            mixer::forward(simd, mixer, &block, logits, &mut hidden);
            for (logit, hidden) in logits.iter_mut().zip(&hidden) {
                *logit += mixer::correction(simd, mixer, hidden);
            }
        }
    }
}
