//! What a learner has in the stage's place, in a build without the `crosses` feature.

use core::marker::PhantomData;

use bytemuck::bytes_of;

use super::saved::saved_state;
use super::stage::State;
use super::view::Crosses;
use crate::file::{Emit, File};
use crate::memory::Memory;
use crate::simd::Backend;
use crate::sparse::{Batch, Predictor, sections};
use crate::{Error, Objective};

/// Has no crosses. It keeps a model's settings for them, so that a host can still choose some.
pub struct Stage<M: Memory> {
    state: State,
    pub(crate) backend: Backend,
    memory: PhantomData<M>,
}

impl<M: Memory> Stage<M> {
    fn with_state(state: State) -> Result<Self, Error> {
        Ok(Self { state, backend: Backend::best(), memory: PhantomData })
    }

    pub(crate) fn new(_: &mut M, _: usize, _: Objective, seed: u32) -> Result<Self, Error> {
        Self::with_state(State { seed, ..State::default() })
    }

    pub(crate) fn resume(_: &mut M, file: &File, _: &Predictor) -> Result<Self, Error> {
        Self::with_state(saved_state(file)?)
    }

    pub(crate) fn try_clone(&self, _: &mut M) -> Result<Self, Error> {
        Self::with_state(self.state)
    }

    pub(crate) fn training_sections(&self, emit: Emit) {
        if self.state.max_crosses > 0 {
            emit(sections::STAGE, bytes_of(&self.state));
        }
    }

    pub(crate) fn crosses(&self) -> Crosses<'_> {
        Crosses::default()
    }

    pub(crate) fn learn(&mut self, _: &Batch, _: &mut [f32]) -> Result<(), Error> {
        Ok(())
    }

    pub(crate) fn absorb(&mut self, _: &Crosses, _: &Crosses) {}

    pub(crate) fn set_objective(&mut self, _: Objective) {}

    pub(crate) fn set_max_tallies(&mut self, _: u32) {}
}
