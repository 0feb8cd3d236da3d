//! The learner: a model together with all that it needs to go on learning.

use bytemuck::{bytes_of, cast_slice};

use super::network::{FixedPart, NO_ROOM, block_lines};
use super::scratch::StepScratch;
use crate::file::{Emit, File};
use crate::memory::{Buffer, Memory};
use crate::objective::AMOUNTS;
use crate::optimizer::Method;
use crate::simd::{Backend, LINE, Line};
use crate::sparse::crosses::Stage;
use crate::sparse::index::values::LOAD;
use crate::sparse::sections::{self, Training};
use crate::sparse::{
    Batch, Connections, Design, FRESH, Network, Predictor, Settings, Vocabulary, Weights,
};
use crate::{Error, Objective};

/// Learns row by row, in buffers from `M`.
///
/// Its three parts are public so that a host can run them on different threads.
pub struct Learner<M: Memory> {
    /// Gives values their weight rows.
    pub vocabulary: Vocabulary<M>,
    /// Steps the weights.
    pub network: Network<M>,
    /// Corrects the network's logits by crosses, once it is let [choose](Stage::set_max_crosses) any.
    pub stage: Stage<M>,
}

impl<M: Memory> Learner<M> {
    /// A learner that has seen nothing, and will keep up to `max_values` values of each field.
    pub fn new(
        memory: &mut M,
        design: &Design,
        settings: Settings,
        max_values: u32,
    ) -> Result<Self, Error> {
        let fixed = FixedPart::new(memory, design, settings)?;
        let vocabulary = Vocabulary::new(memory, &fixed.connections(), max_values.max(1), None)?;
        let stage = Stage::new(memory, design.fields, fixed.objective, fixed.recipe().seed)?;
        Self::assemble(memory, fixed, vocabulary, stage, &[])
    }

    /// Copies a saved learner, after verifying the whole file. `max_values` replaces its own cap.
    pub fn resume(memory: &mut M, file: &File, max_values: Option<u32>) -> Result<Self, Error> {
        file.verify(file.blocks())?;
        Self::resume_verified(memory, file, max_values)
    }

    /// Like [`Learner::resume`], for a file whose blocks the caller has verified.
    pub fn resume_verified(
        memory: &mut M,
        file: &File,
        max_values: Option<u32>,
    ) -> Result<Self, Error> {
        let saved = Predictor::open_unverified(file)?;
        let weights = trainable_weights(file, &saved)?;
        let training: &Training = file.record(sections::TRAINING)?;
        let Training { end, counters, max_values: saved_max, .. } = *training;
        let settings = training.settings()?;
        let null_row = saved.connections.stride(saved.connections.longest_row);
        if !(null_row..=last_end(&saved.connections, weights.len())).contains(&end) {
            return Err(Error::Malformed("row address"));
        }
        let fixed = FixedPart::resume(memory, file, &saved, counters, settings)?;
        let max_values = max_values.unwrap_or(saved_max).max(1);
        let vocabulary =
            Vocabulary::new(memory, &saved.connections, max_values, Some((saved.index, end)))?;
        let stage = Stage::resume(memory, file, &saved)?;
        Self::assemble(memory, fixed, vocabulary, stage, weights)
    }

    /// A copy in buffers of its own, which learns exactly as this one would.
    pub fn try_clone(&self, memory: &mut M) -> Result<Self, Error> {
        let fixed = self.network.fixed.try_clone(memory)?;
        let vocabulary = self.vocabulary.try_clone(memory)?;
        let stage = self.stage.try_clone(memory)?;
        let mut clone = Self::assemble(memory, fixed, vocabulary, stage, &self.network.weights)?;
        clone.network.backend = self.network.backend;
        Ok(clone)
    }

    /// Adds the weight block, which starts as a copy of `saved`. It comes last, so that it can
    /// grow.
    fn assemble(
        memory: &mut M,
        fixed: FixedPart<M>,
        mut vocabulary: Vocabulary<M>,
        mut stage: Stage<M>,
        saved: &[Line],
    ) -> Result<Self, Error> {
        let connections = fixed.connections();
        let lines = block_lines(&connections, vocabulary.end);
        let mut weights = memory.allocate_last(lines.max(saved.len())).ok_or(NO_ROOM)?;
        weights[..saved.len()].copy_from_slice(saved);
        vocabulary.limit = last_end(&connections, weights.max_len());
        stage.set_max_tallies(vocabulary.max_values());
        let network = Network { fixed, weights, backend: Backend::best() };
        Ok(Self { vocabulary, network, stage })
    }

    /// Has it predict an amount or a count, rather than one of two classes.
    pub fn set_objective(&mut self, objective: Objective) -> Result<(), Error> {
        if !AMOUNTS && objective.scale().is_some() {
            return Err(Error::LeftOut);
        }
        if objective == Objective::Multiclass || !objective.is_sound() {
            return Err(Error::Design(
                "a sparse model has one logit, and its scale must be above 0",
            ));
        }
        self.network.fixed.objective = objective;
        self.stage.set_objective(objective);
        Ok(())
    }

    /// Chooses another back end.
    pub fn set_backend(&mut self, backend: Backend) {
        self.network.backend = backend;
        self.stage.backend = backend;
    }

    /// Changes the most values that a field keeps, which also caps the tallies of a cross. One that
    /// is over a lower cap keeps its size.
    pub fn set_max_values(&mut self, max_values: u32) {
        self.vocabulary.set_max_values(max_values);
        self.stage.set_max_tallies(max_values);
    }

    /// A view of the model as it stands.
    pub fn predictor(&self) -> Predictor<'_> {
        self.network.predictor(self.vocabulary.index(), self.stage.crosses())
    }

    /// Learns from a batch of one labelled row, and returns the logit that predicting gave it.
    ///
    /// A row that gives no finite prediction leaves the model exactly as it was. If there is no
    /// room for a new value, the row is not learned, and the model stays usable.
    pub fn learn_row(&mut self, row: &mut Batch, scratch: &mut [Line]) -> Result<f32, Error> {
        row.check_labels(self.network.objective(), 1)?;
        let predictor = self.predictor();
        let mut logit = [0.0];
        if scratch.len() < StepScratch::lines(&predictor.connections, !row.extras().is_empty()) {
            return Err(Error::Full("scratch"));
        }
        predictor.locate(row)?;
        predictor.score_network(row, scratch, &mut logit)?;
        let calibration = predictor.calibration();
        // The weights grow first, so that no value is admitted without a row to point at.
        let end = self.vocabulary.end_after(row)?;
        if end > self.vocabulary.end {
            self.network.reserve(end)?;
        }
        self.vocabulary.admit(row)?;
        self.network.step(row, scratch, &mut logit, true)?;
        self.stage.learn(row, &mut logit)?;
        Ok(calibration.apply(logit[0]))
    }

    /// Gives the model's sections of a file, with `front` (its schema and notes) before the large
    /// ones. [`Writer`](crate::file::Writer) turns them into bytes.
    pub fn sections(&self, front: impl FnOnce(Emit), emit: Emit) {
        let Settings { method, rate, keep, l1, l2, negative_rate, seed } = self.network.settings();
        let training = Training {
            seed,
            method: method as u32,
            rate: rate.unwrap_or(0.0),
            keep,
            l1,
            l2,
            negative_rate,
            max_values: self.vocabulary.max_values(),
            end: self.vocabulary.end,
            counters: self.network.fixed.counters,
            reserved: 0,
        };
        self.predictor().fixed_sections(emit);
        self.network.sections(emit);
        emit(sections::TRAINING, bytes_of(&training));
        self.stage.training_sections(emit);
        front(emit);
        self.stage.crosses().sections(emit);
        self.vocabulary.sections(emit);
        // The buffer's length depends on where batches ended, so the file takes its length from
        // `end`.
        let connections = self.network.fixed.connections();
        let lines = block_lines(&connections, training.end);
        let weights = &self.network.weights[..lines.min(self.network.weights.len())];
        emit(sections::FLOAT_WEIGHTS, cast_slice(weights));
        for _ in weights.len()..lines {
            emit(sections::FLOAT_WEIGHTS, bytes_of(&Line::ZERO));
        }
    }
}

/// The settings of a saved learner and the most values that it keeps, or `None` for an export.
pub fn saved_settings(file: &File) -> Result<Option<(Settings, u32)>, Error> {
    if !file.has(sections::TRAINING) {
        return Ok(None);
    }
    let training: &Training = file.record(sections::TRAINING)?;
    Ok(Some((training.settings()?, training.max_values)))
}

/// The weights of a saved model, unless it is an export.
pub(super) fn trainable_weights<'a>(
    file: &File,
    saved: &Predictor<'a>,
) -> Result<&'a [Line], Error> {
    match saved.weights {
        Weights::Floats(weights) if file.has(sections::TRAINING) => Ok(weights),
        _ => Err(Error::NoTrainingState),
    }
}

impl Training {
    pub(super) fn settings(&self) -> Result<Settings, Error> {
        let Self { seed, method, rate, keep, l1, l2, negative_rate, .. } = *self;
        let method = *Method::ALL.get(method as usize).ok_or(Error::Malformed("settings"))?;
        let rate = (rate != 0.0).then_some(rate);
        Ok(Settings { method, rate, keep, l1, l2, negative_rate, seed })
    }
}

/// The lines of an [`Arena`](crate::memory::Arena) that resuming `saved` takes.
pub(crate) fn arena_lines(saved: &Predictor, max_values: u32) -> usize {
    let connections = &saved.connections;
    let regions = saved.index.regions;
    let tables = [
        size_of_val(connections.layouts),
        size_of_val(connections.units),
        size_of_val(regions),
        size_of::<u32>() * regions.len(),
    ];
    let buckets = regions.iter().map(|region| region.buckets.max(max_values.div_ceil(LOAD)));
    tables.iter().map(|bytes| bytes.div_ceil(size_of::<Line>())).sum::<usize>()
        + 3 * saved.parameters.len()
        + buckets.map(|buckets| buckets as usize).sum::<usize>()
        + saved.crosses.arena_lines()
        + saved.weights.count() / LINE
}

/// The greatest address at which the rows of a block of `lines` can end. A longest row of slack
/// follows them, so that one comparison shows any address to be safe for any field.
fn last_end(connections: &Connections, lines: usize) -> u32 {
    let addresses =
        lines.saturating_mul(LINE / connections.geometry.granule()).min(FRESH as usize - 1);
    (addresses as u32).saturating_sub(connections.stride(connections.longest_row))
}
