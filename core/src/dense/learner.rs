//! The learner: a model together with all that it needs to go on learning.

use bytemuck::{bytes_of, cast_slice};

use super::optimizer::Optimizer;
use super::part::PART_ROWS;
use super::sections::{self, Training};
use super::{Activation, Method, Microbatch, Part, Predictor, Scaling, Settings, Shape, Weights};
use crate::cell::hash;
use crate::file::{Emit, File};
use crate::memory::Memory;
use crate::random::noise;
use crate::simd::Backend;
use crate::{Error, Objective};

pub(super) const NO_ROOM: Error = Error::Full("the network");

/// Learns batch by batch, in buffers from `M`.
///
/// A step has two halves, each of which a host can spread over threads: [`Microbatch::pass`] for
/// every microbatch of the batch, then [`Part::update`] for every part that [`Learner::step`]
/// names.
pub struct Learner<M: Memory> {
    sizes: M::Buffer<u32>,
    activation: Activation,
    objective: Objective,
    scalings: M::Buffer<Scaling>,
    classes: M::Buffer<u8>,
    weights: M::Buffer<f32>,
    moments: M::Buffer<f32>,
    settings: Settings,
    rows: u64,
    steps: u64,
    /// The back end in use.
    pub backend: Backend,
}

impl<M: Memory> Learner<M> {
    /// A learner that has seen nothing. `classes` has each class's name, ended by a zero byte.
    pub fn new(
        memory: &mut M,
        shape: Shape,
        scalings: &[Scaling],
        classes: &[u8],
        settings: Settings,
    ) -> Result<Self, Error> {
        Self::with_objective(memory, shape, scalings, Objective::Multiclass, classes, settings)
    }

    /// The same for any objective that it can have. Regression has one output, and no `classes`.
    pub fn with_objective(
        memory: &mut M,
        shape: Shape,
        scalings: &[Scaling],
        objective: Objective,
        classes: &[u8],
        settings: Settings,
    ) -> Result<Self, Error> {
        let mut learner =
            Self::zeroed(memory, shape, scalings, objective, classes, settings.check()?)?;
        if shape.starts_at_zero() {
            return Ok(learner);
        }
        let seed = hash(&settings.seed.to_le_bytes());
        for layer in shape.layers() {
            let glorot = libm::sqrtf(6.0 / (layer.inputs + layer.units) as f32);
            for input in 0..layer.inputs {
                for place in (0..layer.units).map(|unit| layer.place(input, unit)) {
                    let bound = shape.activation.gain() * glorot;
                    learner.weights[place] = bound * noise(seed, place as u32);
                }
            }
        }
        Ok(learner)
    }

    /// Copies a saved learner, after verifying all of it.
    pub fn resume(memory: &mut M, file: &File) -> Result<Self, Error> {
        let Predictor { rows, objective, shape, scalings, classes, weights, .. } =
            Predictor::open(file)?;
        let settings = saved_settings(file)?.ok_or(Error::NoTrainingState)?;
        let Weights::Floats(weights) = weights else { return Err(Error::NoTrainingState) };
        let Training { steps, .. } = *file.record(sections::TRAINING)?;
        let moments: &[f32] = file.section(sections::MOMENTS)?;
        if moments.len() != settings.method.moments() * weights.len() {
            return Err(Error::Malformed("section length"));
        }
        let mut learner = Self::zeroed(memory, shape, scalings, objective, classes, settings)?;
        learner.weights.copy_from_slice(weights);
        learner.moments.copy_from_slice(moments);
        Ok(Self { rows, steps, ..learner })
    }

    /// A copy in buffers of its own, which learns exactly as this one would.
    pub fn try_clone(&self, memory: &mut M) -> Result<Self, Error> {
        Ok(Self {
            sizes: memory.copy(&self.sizes).ok_or(NO_ROOM)?,
            scalings: memory.copy(&self.scalings).ok_or(NO_ROOM)?,
            classes: memory.copy(&self.classes).ok_or(NO_ROOM)?,
            weights: memory.copy(&self.weights).ok_or(NO_ROOM)?,
            moments: memory.copy(&self.moments).ok_or(NO_ROOM)?,
            ..*self
        })
    }

    fn zeroed(
        memory: &mut M,
        shape: Shape,
        scalings: &[Scaling],
        objective: Objective,
        classes: &[u8],
        settings: Settings,
    ) -> Result<Self, Error> {
        let moments = settings.method.moments() * shape.weights();
        let learner = Self {
            sizes: memory.copy(shape.sizes).ok_or(NO_ROOM)?,
            activation: shape.activation,
            objective,
            scalings: memory.copy(scalings).ok_or(NO_ROOM)?,
            classes: memory.copy(classes).ok_or(NO_ROOM)?,
            weights: memory.allocate(shape.weights()).ok_or(NO_ROOM)?,
            moments: memory.allocate(moments).ok_or(NO_ROOM)?,
            settings,
            rows: 0,
            steps: 0,
            backend: Backend::best(),
        };
        learner.predictor().checked()?;
        Ok(learner)
    }

    /// A view of the model as it stands.
    pub fn predictor(&self) -> Predictor<'_> {
        Predictor {
            rows: self.rows,
            objective: self.objective,
            shape: self.shape(),
            scalings: &self.scalings,
            classes: &self.classes,
            weights: Weights::Floats(&self.weights),
            backend: self.backend,
        }
    }

    /// The sizes of the network.
    pub fn shape(&self) -> Shape<'_> {
        Shape { sizes: &self.sizes, activation: self.activation }
    }

    /// The weight block.
    pub fn weights(&self) -> &[f32] {
        &self.weights
    }

    /// How it learns.
    pub fn settings(&self) -> Settings {
        self.settings
    }

    /// Changes how it learns from here on. The method must stay, since the moments are its own.
    pub fn set_settings(&mut self, settings: Settings) -> Result<(), Error> {
        if settings.method != self.settings.method {
            return Err(Error::Design("a model keeps the optimizer that it began with"));
        }
        self.settings = settings.check()?;
        Ok(())
    }

    /// The steps taken so far.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// Whether every weight and moment is a finite number.
    pub fn is_finite(&self) -> bool {
        let finite = |all: &[f32]| all.iter().fold(true, |so_far, one| so_far & one.is_finite());
        finite(&self.weights) && finite(&self.moments)
    }

    /// Counts a step over `microbatches`, and hands out the parts that are each to be updated from
    /// them.
    pub fn step<'a>(&'a mut self, microbatches: &[Microbatch<M>], mut each: impl FnMut(Part<'a>)) {
        let optimizer = Optimizer::new(self.settings, self.steps);
        let backend = self.backend;
        self.steps = self.steps.saturating_add(1);
        self.rows = self
            .rows
            .saturating_add(microbatches.iter().map(|microbatch| microbatch.rows() as u64).sum());
        let shape = Shape { sizes: &self.sizes, activation: self.activation };
        let mut all_weights = &mut self.weights[..];
        let mut all_moments = &mut self.moments[..];
        let mut below = None;
        for layer in shape.layers() {
            for panel in layer.panels() {
                for first_input in (0..=layer.inputs).step_by(PART_ROWS) {
                    let len = PART_ROWS.min(layer.inputs + 1 - first_input) * panel.width;
                    let (weights, later_weights) = all_weights.split_at_mut(len);
                    let (moments, later_moments) =
                        all_moments.split_at_mut(len * optimizer.moments());
                    all_weights = later_weights;
                    all_moments = later_moments;
                    each(Part {
                        below,
                        layer,
                        panel,
                        first_input,
                        weights,
                        moments,
                        optimizer,
                        backend,
                    });
                }
            }
            below = Some(layer);
        }
    }

    /// Gives the model's sections of a file, with `front` (its schema and notes) before the large
    /// ones. [`Writer`](crate::file::Writer) turns them into bytes.
    pub fn sections(&self, front: impl FnOnce(Emit), emit: Emit) {
        let Settings { method, rate, batch_size, seed } = self.settings;
        let method = method as u32;
        let rate = rate.unwrap_or(0.0);
        let training = Training { seed, steps: self.steps, method, rate, batch_size, reserved: 0 };
        self.predictor().sections(front, emit);
        emit(sections::TRAINING, bytes_of(&training));
        emit(sections::MOMENTS, cast_slice(&self.moments));
    }
}

/// How a saved model learns, unless it is an export.
pub fn saved_settings(file: &File) -> Result<Option<Settings>, Error> {
    const MALFORMED: Error = Error::Malformed("settings");
    if !file.has(sections::TRAINING) {
        return Ok(None);
    }
    let Training { seed, method, rate, batch_size, .. } = *file.record(sections::TRAINING)?;
    let rate = (rate != 0.0).then_some(rate);
    let method = *Method::ALL.get(method as usize).ok_or(MALFORMED)?;
    let settings = Settings { method, rate, batch_size, seed }.check().map_err(|_| MALFORMED)?;
    Ok(Some(settings))
}
