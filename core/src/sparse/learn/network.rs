//! The weights of a learner, with their optimizer state.

use bytemuck::{Zeroable, cast_slice};

use super::recipe::Recipe;
use super::scratch::StepScratch;
use super::step::Stepper;
use crate::file::{Emit, File};
use crate::memory::{Buffer, Memory};
use crate::optimizer::Method;
use crate::simd::{Backend, LINE, Line, floats_mut};
use crate::sparse::crosses::Crosses;
use crate::sparse::index::Index;
use crate::sparse::sections::{self, Counters, Head};
use crate::sparse::{
    Batch, Calibration, Connections, Design, FRESH, Kind, Predictor, RowLayout, Settings, Size,
    Unit, Weights,
};
use crate::{Error, Objective};

pub(super) const NO_ROOM: Error = Error::Full("the weights");

/// The part of a network whose size is known from the start: everything but the weight block.
pub(super) struct FixedPart<M: Memory> {
    pub head: Head,
    pub objective: Objective,
    pub calibration: Calibration,
    pub counters: Counters,
    pub settings: Settings,
    layouts: M::Buffer<RowLayout>,
    units: M::Buffer<Unit>,
    /// The output weights, then any biases; and in the same layout their sums and pending
    /// gradients.
    pub parameters: M::Buffer<Line>,
    pub sums: M::Buffer<Line>,
    pub pending: M::Buffer<Line>,
}

impl<M: Memory> FixedPart<M> {
    pub fn new(memory: &mut M, design: &Design, settings: Settings) -> Result<Self, Error> {
        design.kind.check_built()?;
        let size = design.size()?;
        if size.longest_row > Size::MAX_ROW || size.units > Size::MAX_UNITS {
            return Err(Error::Design("the network has too many units"));
        }
        let mut layouts = memory.allocate(design.fields).ok_or(NO_ROOM)?;
        let mut units = memory.allocate(size.units as usize).ok_or(NO_ROOM)?;
        let geometry = design.build(&mut layouts, &mut units);
        let mut parameters = memory.allocate(geometry.parameter_lines()).ok_or(NO_ROOM)?;
        let mut sums = memory.allocate(geometry.parameter_lines()).ok_or(NO_ROOM)?;
        let pending = memory.allocate(geometry.parameter_lines()).ok_or(NO_ROOM)?;
        let connections = Connections::trusted(geometry, &layouts, &units);
        let recipe = Recipe::new(&connections, &settings);
        recipe.start_parameters(&connections, floats_mut(&mut parameters), floats_mut(&mut sums));
        let head = Head { geometry, ..Head::zeroed() };
        let counters = Counters::zeroed();
        let mut fixed = Self {
            head,
            objective: Objective::Binary,
            calibration: Calibration::NONE,
            counters,
            settings,
            layouts,
            units,
            parameters,
            sums,
            pending,
        };
        fixed.set_settings(settings)?;
        Ok(fixed)
    }

    pub fn resume(
        memory: &mut M,
        file: &File,
        saved: &Predictor,
        counters: Counters,
        settings: Settings,
    ) -> Result<Self, Error> {
        let sums = file.section(sections::SUMS)?;
        let pending = file.section(sections::PENDING)?;
        let lines = saved.parameters.len();
        // Logistic regression keeps a pace for each field there.
        let is_short = saved.head.geometry.kind() == Kind::Logistic
            && lines * LINE < saved.connections.fields();
        if sums.len() != lines || pending.len() != lines || is_short {
            return Err(Error::Malformed("section length"));
        }
        let fixed = Self {
            head: saved.head,
            objective: saved.objective,
            calibration: saved.calibration,
            counters,
            settings,
            layouts: memory.copy(saved.connections.layouts).ok_or(NO_ROOM)?,
            units: memory.copy(saved.connections.units).ok_or(NO_ROOM)?,
            parameters: memory.copy(saved.parameters).ok_or(NO_ROOM)?,
            sums: memory.copy(sums).ok_or(NO_ROOM)?,
            pending: memory.copy(pending).ok_or(NO_ROOM)?,
        };
        fixed.check(settings).map_err(|_| Error::Malformed("settings"))?;
        Ok(fixed)
    }

    pub fn try_clone(&self, memory: &mut M) -> Result<Self, Error> {
        Ok(Self {
            layouts: memory.copy(&self.layouts).ok_or(NO_ROOM)?,
            units: memory.copy(&self.units).ok_or(NO_ROOM)?,
            parameters: memory.copy(&self.parameters).ok_or(NO_ROOM)?,
            sums: memory.copy(&self.sums).ok_or(NO_ROOM)?,
            pending: memory.copy(&self.pending).ok_or(NO_ROOM)?,
            ..*self
        })
    }

    pub fn connections(&self) -> Connections<'_> {
        Connections::trusted(self.head.geometry, &self.layouts, &self.units)
    }

    pub fn recipe(&self) -> Recipe {
        Recipe::new(&self.connections(), &self.settings)
    }

    fn check(&self, settings: Settings) -> Result<(), Error> {
        settings.check()?;
        let ftrl_rows = self.head.geometry.kind() == Kind::Logistic
            && self.head.geometry.granule() == 1
            && self.layouts.iter().all(|row| row.len == 3);
        if ftrl_rows != (settings.method == Method::Ftrl) {
            return Err(Error::Design(
                "FTRL keeps rows of its own, so a model has it from the start or never",
            ));
        }
        Ok(())
    }

    fn set_settings(&mut self, settings: Settings) -> Result<(), Error> {
        self.check(settings)?;
        // The bias was learned under the old share of negatives. Moving it against the offset keeps
        // the predictions as they were.
        let offset = libm::logf(settings.negative_rate);
        if self.head.rows > 0 && settings.negative_rate != self.settings.negative_rate {
            self.head.bias += self.head.offset - offset;
        }
        if self.head.rows == 0 || settings.negative_rate != self.settings.negative_rate {
            self.head.offset = offset;
        }
        self.settings = settings;
        Ok(())
    }
}

/// The half of a [`Learner`](crate::sparse::Learner) that turns admitted rows into better weights.
pub struct Network<M: Memory> {
    pub(super) fixed: FixedPart<M>,
    pub(super) weights: M::Buffer<Line>,
    pub(super) backend: Backend,
}

impl<M: Memory> Network<M> {
    /// The geometry, the bias and the number of rows learned from.
    pub fn head(&self) -> &Head {
        &self.fixed.head
    }

    /// What its logits and labels mean.
    pub fn objective(&self) -> Objective {
        self.fixed.objective.as_built()
    }

    /// The share of [high](Objective::is_high) labels among the last million or so rows that it has learned from.
    pub fn positive_share(&self) -> f32 {
        self.fixed.counters.positive_share
    }

    /// Its calibration as it was fitted, however many rows have been learned since.
    pub fn calibration(&self) -> Calibration {
        self.fixed.calibration
    }

    /// Has predictions scaled and shifted, in full until more rows are learned.
    pub fn calibrate(&mut self, scale: f32, shift: f32) -> Result<(), Error> {
        let calibration = Calibration { rows: self.fixed.head.rows, scale, shift };
        if !calibration.is_sound() {
            return Err(Error::Design("a scale is from 0 to 2, and a shift is finite"));
        }
        self.fixed.calibration = calibration;
        Ok(())
    }

    /// How it learns.
    pub fn settings(&self) -> Settings {
        self.fixed.settings
    }

    /// Changes how it learns from here on.
    pub fn set_settings(&mut self, settings: Settings) -> Result<(), Error> {
        self.fixed.set_settings(settings)
    }

    /// The scratch that learning needs, which is less if no batch has `extras`. It is also enough
    /// for predicting.
    pub fn scratch_lines(&self, extras: bool) -> usize {
        StepScratch::lines(&self.fixed.connections(), extras)
    }

    /// Learns from each row of an [admitted](crate::sparse::Vocabulary::admit) batch in turn.
    ///
    /// `logits` get each row's logit from before it was learned, with no crosses or [`Calibration`];
    /// their [loss](crate::Objective::loss) is the progressive loss. The first row that gives no
    /// finite prediction ends the batch with an error, and changes no weight.
    pub fn learn(
        &mut self,
        batch: &Batch,
        scratch: &mut [Line],
        logits: &mut [f32],
    ) -> Result<(), Error> {
        self.step(batch, scratch, logits, false)
    }

    /// Like [`Network::learn`], but if the rows are `scored` already, it takes their `logits` as
    /// given.
    pub(super) fn step(
        &mut self,
        batch: &Batch,
        scratch: &mut [Line],
        logits: &mut [f32],
        scored: bool,
    ) -> Result<(), Error> {
        let FixedPart {
            head,
            objective,
            counters,
            settings,
            layouts,
            units,
            parameters,
            sums,
            pending,
            ..
        } = &mut self.fixed;
        let connections = Connections::trusted(head.geometry, layouts, units);
        let rows = batch.rows(connections.fields())?;
        batch.check_labels(objective.as_built(), rows)?;
        if logits.len() != rows {
            return Err(Error::BadBatch);
        }
        let greatest = self.backend.vectorize(
            #[inline(always)]
            || batch.greatest_address(FRESH),
        );
        self.weights.grow(block_lines(&connections, greatest)).ok_or(NO_ROOM)?;
        let weights = &mut *self.weights;
        connections.check_address(greatest, weights.len() * LINE)?;
        let stepper = Stepper {
            recipe: Recipe::new(&connections, settings),
            scratch: StepScratch::new(&connections, scratch, !batch.extras().is_empty())?,
            weights,
            connections,
            objective: *objective,
            head,
            counters,
            parameters,
            sums,
            pending,
        };
        // SAFETY: the greatest address has just been checked.
        unsafe { stepper.learn(self.backend, batch, logits, scored) }
    }

    /// Grows the weight block until a row of any field can start at `address`.
    pub(super) fn reserve(&mut self, address: u32) -> Result<(), Error> {
        self.weights.grow(block_lines(&self.fixed.connections(), address)).ok_or(NO_ROOM)
    }

    pub(super) fn predictor<'a>(&'a self, index: Index<'a>, crosses: Crosses<'a>) -> Predictor<'a> {
        let FixedPart { head, calibration, parameters, .. } = &self.fixed;
        let connections = self.fixed.connections();
        let weights = Weights::Floats(&self.weights);
        Predictor {
            head: *head,
            objective: self.fixed.objective,
            calibration: *calibration,
            connections,
            parameters,
            index,
            weights,
            crosses,
            backend: self.backend,
        }
    }

    /// Gives the parameters' optimizer state, as sections of a model file.
    pub(super) fn sections(&self, emit: Emit) {
        emit(sections::SUMS, cast_slice(&self.fixed.sums));
        emit(sections::PENDING, cast_slice(&self.fixed.pending));
    }
}

/// The lines of a weight block in which a row of any field can start at `address`.
pub(super) fn block_lines(connections: &Connections, address: u32) -> usize {
    let end = address + connections.stride(connections.longest_row);
    (end as usize * connections.geometry.granule()).div_ceil(LINE)
}
