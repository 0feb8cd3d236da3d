//! The stage as a learner has it: it follows the network through the rows, and revises its choice.

use bytemuck::{Pod, Zeroable};

use super::chooser::Cursors;
use super::inputs::Block;
use super::recipe::{self, MAX_CROSSES, ROWS_PER_UPDATE};
use super::revision::Revision;
use super::step::{LabelledRows, Learned};
use super::stretch::Stretch;
use super::tables::Tables;
use super::tally::Values;
use super::trials::TrialMemory;
use super::view::{Crosses, FEW_ROWS};
use crate::memory::Memory;
use crate::simd::{Backend, HAS_VECTORS, Job, Line, Simd};
use crate::sparse::Batch;
use crate::sparse::learn::recipe::relative_weight;
use crate::{Error, Objective};

pub(super) const NO_ROOM: Error = Error::Full("the crosses");

/// The stage's settings and counters, as a file has them.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct State {
    /// The rows that it has learned from.
    pub rows: u64,
    /// The most crosses that it chooses.
    pub max_crosses: u32,
    /// The recent mean of the example weights, by which each is divided.
    pub typical_weight: f32,
    pub cursors: Cursors,
    /// Decides the mixer's first weights.
    pub seed: u32,
}

/// The part of a [`Learner`](crate::sparse::Learner) that chooses crosses and learns from them.
///
/// Where memory cannot grow, it goes on learning with the crosses and table sizes that it has.
pub struct Stage<M: Memory> {
    pub(super) state: State,
    pub(super) learned: Learned<M>,
    stretch: Stretch<M>,
    /// The rows of the stretch that the last revision had.
    revised_rows: usize,
    /// The length of the stretch at which the next is due.
    next_revision: usize,
    /// The rows that pass before the stretch starts anew, and those that will after the next.
    rest: usize,
    next_rest: usize,
    trial_memory: TrialMemory<M>,
    pub(crate) backend: Backend,
}

impl<M: Memory> Stage<M> {
    /// A stage with no crosses, which chooses none until [`Stage::set_max_crosses`] lets it.
    pub(crate) fn new(
        memory: &mut M,
        fields: usize,
        objective: Objective,
        seed: u32,
    ) -> Result<Self, Error> {
        let state = State { seed, ..State::default() };
        Self::copy(memory, fields, objective, state, Crosses::default(), [&[], &[]]).ok_or(NO_ROOM)
    }

    /// A stage with copies of checked parts, and an empty stretch.
    pub(super) fn copy(
        memory: &mut M,
        fields: usize,
        objective: Objective,
        state: State,
        crosses: Crosses,
        [sums, pending]: [&[Line]; 2],
    ) -> Option<Self> {
        let learned = Learned {
            objective,
            tables: Tables::new(memory, crosses.list, crosses.buckets, recipe::MAX_TALLIES)?,
            weights: memory.copy(crosses.mixer)?,
            sums: memory.copy(sums)?,
            pending: memory.copy(pending)?,
        };
        Some(Self {
            state,
            learned,
            stretch: Stretch::new(memory, fields)?,
            revised_rows: 0,
            next_revision: recipe::FIRST_REVISION,
            rest: 0,
            next_rest: 0,
            trial_memory: TrialMemory::new(memory)?,
            backend: Backend::best(),
        })
    }

    pub(crate) fn try_clone(&self, memory: &mut M) -> Result<Self, Error> {
        let Learned { objective, ref sums, ref pending, .. } = self.learned;
        let fields = self.stretch.fields;
        let optimizer = [sums, pending].map(|lines| &lines[..self.learned.lines()]);
        let mut clone =
            Self::copy(memory, fields, objective, self.state, self.crosses(), optimizer)
                .ok_or(NO_ROOM)?;
        clone.learned.tables.max_tallies = self.learned.tables.max_tallies;
        clone.stretch = self.stretch.try_clone(memory).ok_or(NO_ROOM)?;
        clone.revised_rows = self.revised_rows;
        clone.next_revision = self.next_revision;
        clone.rest = self.rest;
        clone.next_rest = self.next_rest;
        clone.backend = self.backend;
        Ok(clone)
    }

    /// A view of the crosses as they stand.
    #[inline]
    pub fn crosses(&self) -> Crosses<'_> {
        self.learned.view()
    }

    /// The most crosses that it chooses.
    pub fn max_crosses(&self) -> usize {
        self.state.max_crosses as usize
    }

    /// Lets it choose up to so many crosses, or [`MAX_CROSSES`] if that is less. Any that it has
    /// beyond that are dropped, the latest first.
    pub fn set_max_crosses(&mut self, max_crosses: usize) {
        self.state.max_crosses = max_crosses.min(MAX_CROSSES) as u32;
        for position in (max_crosses..self.learned.tables.crosses().len()).rev() {
            self.learned.remove(position);
        }
    }

    pub(crate) fn set_objective(&mut self, objective: Objective) {
        self.learned.objective = objective;
    }

    /// Keeps tables from growing beyond `max_tallies`, or [`MAX_TALLIES`](super::MAX_TALLIES).
    pub(crate) fn set_max_tallies(&mut self, max_tallies: u32) {
        self.learned.tables.max_tallies = max_tallies.min(recipe::MAX_TALLIES);
    }

    /// Learns from each row of a batch in turn. `logits` are those that
    /// [`Network::learn`](crate::sparse::Network::learn) gave the rows, and become their raw
    /// logits, from before each was learned. A logit that is not finite ends the batch with an
    /// error.
    pub fn learn(&mut self, batch: &Batch, logits: &mut [f32]) -> Result<(), Error> {
        if self.state.max_crosses == 0 {
            return Ok(());
        }
        if batch.rows(self.stretch.fields)? != logits.len() {
            return Err(Error::BadBatch);
        }
        batch.check_labels(self.learned.objective.as_built(), logits.len())?;
        let not_finite = logits.iter().position(|logit| !logit.is_finite());
        let rows = not_finite.unwrap_or(logits.len());
        self.backend.run(Learning { stage: self, batch, logits: &mut logits[..rows] });
        not_finite.map_or(Ok(()), |row| Err(Error::NotFinite(row)))
    }

    /// Learns a block at a time. A block ends where the mixer is updated or the choice is revised,
    /// so nothing depends on where batches end.
    #[inline(always)]
    fn learn_in_blocks<S: Simd, const ROWS: usize>(
        &mut self,
        simd: S,
        batch: &Batch,
        logits: &mut [f32],
    ) {
        let fields = self.stretch.fields;
        let mut block = Block::<ROWS>::new();
        let mut first = 0;
        while first < logits.len() {
            let until_update =
                ROWS_PER_UPDATE - (self.state.rows % ROWS_PER_UPDATE as u64) as usize;
            let until_pause = until_update.min(self.next_revision - self.stretch.len);
            let mut weights = [0.0; ROWS];
            let mut len = 0;
            let mut learned = 0;
            while len < ROWS.min(logits.len() - first) && learned < until_pause {
                let weight = batch.weight(first + len);
                if weight > 0.0 {
                    learned += 1;
                    self.state.rows = self.state.rows.wrapping_add(1);
                    weights[len] =
                        relative_weight(weight, &mut self.state.typical_weight, self.state.rows);
                }
                len += 1;
            }
            let rows = LabelledRows {
                values: Values::by_row(batch.values, fields).from(first),
                labels: &batch.labels[first..][..len],
                weights: &weights[..len],
                logits: &logits[first..][..len],
            };
            let raws = &mut [0.0; ROWS][..len];
            self.learned.step(simd, &mut block, rows, raws);
            if learned == until_update {
                self.learned.update(simd);
            }
            if M::ELASTIC {
                self.remember(rows, raws);
            }
            logits[first..][..len].copy_from_slice(raws);
            first += len;
        }
    }

    /// Adds rows to the stretch, and revises the choice if that is due.
    #[inline(always)]
    fn remember(&mut self, rows: LabelledRows, raws: &[f32]) {
        for (row, &raw) in raws.iter().enumerate() {
            if rows.weights[row] > 0.0 && self.rest > 0 {
                self.rest -= 1;
            } else if rows.weights[row] > 0.0 {
                let numbers = [rows.labels[row], rows.weights[row], rows.logits[row], raw];
                self.stretch.push(rows.values.from(row).values, numbers);
            }
        }
        if self.stretch.len == self.next_revision {
            self.revise();
        }
    }

    #[inline(never)]
    fn revise(&mut self) {
        self.backend.run(Revision {
            learned: &mut self.learned,
            stretch: &self.stretch,
            trial_memory: &mut self.trial_memory,
            earlier_rows: self.revised_rows,
            max_crosses: self.state.max_crosses as usize,
            seed: self.state.seed.wrapping_add(self.state.rows as u32),
            cursors: &mut self.state.cursors,
            backend: self.backend,
        });
        if self.stretch.len < self.stretch.capacity() {
            self.next_revision *= 2;
        } else {
            // So revisions go on coming whenever the rows of the run have doubled.
            let len = core::mem::take(&mut self.stretch.len);
            self.rest = self.next_rest;
            self.next_rest = (2 * self.next_rest + len).min(recipe::LONGEST_REST * len);
        }
        self.revised_rows = self.stretch.len;
    }
}

struct Learning<'a, M: Memory> {
    stage: &'a mut Stage<M>,
    batch: &'a Batch<'a>,
    logits: &'a mut [f32],
}

impl<M: Memory> Job for Learning<'_, M> {
    type Output = ();

    fn run<S: Simd>(self, simd: S) {
        let Self { stage, batch, logits } = self;
        if HAS_VECTORS && logits.len() >= FEW_ROWS {
            simd.vectorize(
                #[inline(always)]
                || stage.learn_in_blocks::<S, ROWS_PER_UPDATE>(simd, batch, logits),
            );
        } else {
            simd.vectorize(
                #[inline(always)]
                || stage.learn_in_blocks::<S, 1>(simd, batch, logits),
            );
        }
    }
}
