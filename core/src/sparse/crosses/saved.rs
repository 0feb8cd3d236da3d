//! The stage in a model file. A model that has no crosses and chooses none has none of its sections.

use bytemuck::{bytes_of, cast_slice};

use super::CROSSES;
use super::recipe::MAX_CROSSES;
use super::stage::{NO_ROOM, Stage, State};
use super::view::Crosses;
use crate::Error;
use crate::file::{Emit, File, Tag};
use crate::memory::Memory;
use crate::sparse::{Predictor, sections};

impl<'a> Crosses<'a> {
    /// Views those of a model with so many `fields`. The tallies are the caller's to verify.
    pub(crate) fn open(file: &File<'a>, fields: usize) -> Result<Self, Error> {
        if !CROSSES {
            return if file.has(sections::CROSSES) {
                Err(Error::LeftOut)
            } else {
                Ok(Self::default())
            };
        }
        let list = file.section(sections::CROSSES)?;
        let mixer = file.section(sections::MIXER)?;
        let in_bytes = file.has(sections::BYTE_TALLIES);
        let buckets = file.unverified_section(tallies_tag(in_bytes))?;
        Self { list, mixer, buckets, in_bytes }.checked(fields)
    }

    /// Gives the sections that predicting needs, the small ones first.
    pub fn sections(&self, emit: Emit) {
        if CROSSES && !self.list.is_empty() {
            emit(sections::CROSSES, cast_slice(self.list));
            emit(sections::MIXER, cast_slice(self.mixer));
            emit(tallies_tag(self.in_bytes), cast_slice(self.buckets));
        }
    }
}

fn tallies_tag(in_bytes: bool) -> Tag {
    if in_bytes { sections::BYTE_TALLIES } else { sections::TALLIES }
}

pub(super) fn saved_state(file: &File) -> Result<State, Error> {
    if file.has(sections::STAGE) {
        file.record(sections::STAGE).copied()
    } else {
        Ok(State::default())
    }
}

/// The most crosses that a saved learner chooses.
pub fn saved_max_crosses(file: &File) -> Result<usize, Error> {
    Ok(saved_state(file)?.max_crosses as usize)
}

impl<M: Memory> Stage<M> {
    /// Copies the stage of a verified file, which `saved` views.
    pub(crate) fn resume(memory: &mut M, file: &File, saved: &Predictor) -> Result<Self, Error> {
        let crosses = saved.crosses;
        let state = saved_state(file)?;
        let sums = file.section(sections::MIXER_SUMS)?;
        let pending = file.section(sections::MIXER_PENDING)?;
        if sums.len() != crosses.mixer.len() || pending.len() != crosses.mixer.len() {
            return Err(Error::Malformed("section length"));
        }
        let max_crosses = state.max_crosses as usize;
        if crosses.in_bytes || !(crosses.list.len()..=MAX_CROSSES).contains(&max_crosses) {
            return Err(Error::Malformed("settings"));
        }
        let fields = saved.connections.fields();
        Self::copy(memory, fields, saved.objective(), state, crosses, [sums, pending])
            .ok_or(NO_ROOM)
    }

    /// Gives what resuming needs besides [`Crosses::sections`].
    pub(crate) fn training_sections(&self, emit: Emit) {
        if self.state.max_crosses > 0 {
            emit(sections::STAGE, bytes_of(&self.state));
        }
        let lines = self.learned.lines();
        if lines > 0 {
            emit(sections::MIXER_SUMS, cast_slice(&self.learned.sums[..lines]));
            emit(sections::MIXER_PENDING, cast_slice(&self.learned.pending[..lines]));
        }
    }
}

impl Crosses<'_> {
    /// The lines of an [`Arena`](crate::memory::Arena) that resuming them takes.
    pub(crate) fn arena_lines(&self) -> usize {
        3 * self.mixer.len() + self.buckets.len()
    }
}
