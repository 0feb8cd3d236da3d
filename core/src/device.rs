//! The sparse models as firmware wants them: from bytes in flash and raw cells to a prediction.
//!
//! Nothing here allocates or formats. [`dense::Predictor`](crate::dense::Predictor) is as direct
//! already, since its rows are plain numbers.
//!
//! ```
//! use pairnet_core::{Error, cell::Cell, device::Predictor, simd::Line};
//!
//! fn chance_of_delay(model: &[u8]) -> Result<f32, Error> {
//!     let row = [Cell::from("EWR"), Cell::from(19), Cell::from(3.5f32)];
//!     Predictor::open(model)?.predict(&row, &mut [Line::ZERO; 40])
//! }
//! ```

use crate::Error;
use crate::cell::Cell;
use crate::classes::{Classes, value_at};
use crate::file::{Emit, File, NOTES, Writer};
use crate::memory::{Arena, ArenaBuffer, Memory};
use crate::objective::{self, Objective};
use crate::schema::Schema;
use crate::simd::{LINE, Line};
use crate::sparse::{self, Batch, Design, Settings};

/// Bytes that lie as a model's must.
#[repr(C, align(64))]
pub struct Aligned<T: ?Sized>(pub T);

/// Like [`include_bytes!`], for a model: gives a `&'static [u8]` that is aligned.
#[macro_export]
macro_rules! include_model {
    ($path:expr) => {{
        static MODEL: &$crate::device::Aligned<[u8]> =
            &$crate::device::Aligned(*include_bytes!($path));
        &MODEL.0
    }};
}

const NO_SCRATCH: Error = Error::Full("scratch");

/// A sparse model with its schema, read where it lies.
#[derive(Clone, Copy, Debug)]
pub struct Predictor<'a> {
    schema: Schema<'a>,
    classes: Classes<'a>,
    core: sparse::Predictor<'a>,
}

impl<'a> Predictor<'a> {
    /// Views a model's bytes, after verifying all of them.
    pub fn open(bytes: &'a [u8]) -> Result<Self, Error> {
        let file = File::parse(bytes)?;
        Ok(Self {
            core: sparse::Predictor::open(&file)?,
            schema: Schema::open(&file)?,
            classes: Classes::open(&file)?,
        })
    }

    /// How it reads rows.
    pub fn schema(&self) -> &Schema<'a> {
        &self.schema
    }

    /// What it predicts.
    pub fn objective(&self) -> Objective {
        if self.classes.forks.is_empty() { self.core.objective() } else { Objective::Multiclass }
    }

    /// The names of many classes, in the order of their probabilities.
    pub fn classes(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.classes.names()
    }

    /// The probability that a row is a positive, or its amount or expected count, given a cell for
    /// each of [`Schema::columns`]. `scratch` needs [`scratch_lines`].
    pub fn predict<'c>(
        &self,
        cells: &[impl Into<Cell<'c>> + Copy],
        scratch: &mut [Line],
    ) -> Result<f32, Error> {
        if !self.classes.forks.is_empty() {
            return Err(Error::ManyClasses);
        }
        let objective = self.core.objective();
        Ok(objective.prediction(self.logit(cells, 0, scratch)?) * exposure(objective, cells)?)
    }

    /// The same for a model of many classes: gives each its probability, and returns the most likely.
    pub fn classify<'c>(
        &self,
        cells: &[impl Into<Cell<'c>> + Copy],
        scratch: &mut [Line],
        probabilities: &mut [f32],
    ) -> Result<usize, Error> {
        let forks = self.classes.forks;
        if forks.is_empty() || probabilities.len() != forks.len() + 1 {
            return Err(Error::Design("there must be one probability for each of many classes"));
        }
        probabilities.fill(0.0);
        for (number, fork) in forks.iter().enumerate() {
            fork.share_out(self.logit(cells, number, scratch)?, probabilities);
        }
        Objective::Multiclass.link(probabilities);
        Ok(objective::most_likely(probabilities))
    }

    fn logit<'c>(
        &self,
        cells: &[impl Into<Cell<'c>> + Copy],
        fork: usize,
        scratch: &mut [Line],
    ) -> Result<f32, Error> {
        let (mut row, scratch) = encode(&self.schema, cells, fork, scratch)?;
        let mut logit = [0.0];
        self.core.predict(&mut row, scratch, &mut logit)?;
        Ok(logit[0])
    }
}

/// A sparse model that learns, in one block of RAM. New weight rows take all that is left of it.
pub struct Learner<'a> {
    schema: Schema<'a>,
    notes: &'a [u8],
    core: sparse::Learner<Arena<'a>>,
    scratch: ArenaBuffer<'a, Line>,
}

impl<'a> Learner<'a> {
    /// A learner that has seen nothing, and will keep up to `max_values` values of each field.
    pub fn new(
        schema: Schema<'a>,
        design: &Design,
        settings: Settings,
        max_values: u32,
        ram: &'a mut [Line],
    ) -> Result<Self, Error> {
        if design.fields != schema.fields().len() {
            return Err(Error::Design("the design and the schema differ in their fields"));
        }
        let (mut arena, scratch) = split_ram(ram, design.fields)?;
        let core = sparse::Learner::new(&mut arena, design, settings, max_values)?;
        Ok(Self { schema, notes: &[], core, scratch })
    }

    /// Copies a saved learner into `ram`, which needs [`learner_lines`] and room for new values.
    /// The schema and the notes stay where they lie.
    pub fn resume(bytes: &'a [u8], max_values: u32, ram: &'a mut [Line]) -> Result<Self, Error> {
        let file = File::parse(bytes)?;
        let schema = Schema::open(&file)?;
        if file.has(crate::classes::FORKS) {
            return Err(Error::ManyClasses);
        }
        let notes = file.section(NOTES)?;
        let (mut arena, scratch) = split_ram(ram, schema.fields().len())?;
        let core = sparse::Learner::resume(&mut arena, &file, Some(max_values))?;
        Ok(Self { schema, notes, core, scratch })
    }

    /// How it reads rows.
    pub fn schema(&self) -> &Schema<'a> {
        &self.schema
    }

    /// As [`Predictor::predict`].
    pub fn predict<'c>(&mut self, cells: &[impl Into<Cell<'c>> + Copy]) -> Result<f32, Error> {
        let predictor = Predictor {
            schema: self.schema,
            classes: Classes::default(),
            core: self.core.predictor(),
        };
        predictor.predict(cells, &mut self.scratch)
    }

    /// Learns from a row, and returns what predicting it would have. The label is a `bool` or a number.
    /// A row that fails, for want of room or otherwise, leaves the model as it was.
    pub fn learn<'c>(
        &mut self,
        cells: &[impl Into<Cell<'c>> + Copy],
        label: impl Into<f32>,
    ) -> Result<f32, Error> {
        let (row, scratch) = encode(&self.schema, cells, 0, &mut self.scratch)?;
        let objective = self.core.network.objective();
        let exposure = exposure(objective, cells)?;
        let mut row = Batch { labels: &[label.into() / exposure], weights: &[exposure], ..row };
        Ok(objective.prediction(self.core.learn_row(&mut row, scratch)?) * exposure)
    }

    /// The model's file, ready to be measured, or written a slice at a time with no buffer.
    pub fn file(&self) -> Writer<impl Fn(Emit)> {
        let front = |emit: Emit| {
            self.schema.sections(emit);
            emit(NOTES, self.notes);
        };
        Writer::new(move |emit| self.core.sections(front, emit))
    }
}

/// The scratch that [`Predictor::predict`] needs for a model.
pub fn scratch_lines(model: &sparse::Predictor) -> usize {
    row_lines(model.connections().fields()) + model.scratch_lines(false)
}

/// The RAM that [`Learner::resume`] needs for a model, before it meets any new value.
pub fn learner_lines(model: &sparse::Predictor, max_values: u32) -> usize {
    learning_lines(model.connections().fields()) + sparse::arena_lines(model, max_values)
}

/// A row's exposure, which is 1 unless the model has a column for it.
fn exposure<'c>(objective: Objective, cells: &[impl Into<Cell<'c>> + Copy]) -> Result<f32, Error> {
    let Some(column) = objective.as_built().exposure() else { return Ok(1.0) };
    objective::exposure((*cells.get(column).ok_or(Error::BadBatch)?).into())
}

/// The lines that hold a row's values and addresses.
fn row_lines(fields: usize) -> usize {
    (2 * fields).div_ceil(LINE)
}

fn learning_lines(fields: usize) -> usize {
    row_lines(fields) + sparse::step_lines(fields)
}

/// Takes a learner's scratch out of `ram`.
fn split_ram(ram: &mut [Line], fields: usize) -> Result<(Arena<'_>, ArenaBuffer<'_, Line>), Error> {
    let mut arena = Arena::new(ram);
    let scratch = arena.allocate(learning_lines(fields)).ok_or(NO_SCRATCH)?;
    Ok((arena, scratch))
}

/// Makes a batch of one row, for this `fork` of any classes, at the front of `scratch`, and returns the rest of that too.
fn encode<'s, 'c>(
    schema: &Schema,
    cells: &[impl Into<Cell<'c>> + Copy],
    fork: usize,
    scratch: &'s mut [Line],
) -> Result<(Batch<'s>, &'s mut [Line]), Error> {
    let fields = schema.fields().len();
    let (row, rest) = scratch.split_at_mut_checked(row_lines(fields)).ok_or(NO_SCRATCH)?;
    let (values, addresses) = bytemuck::cast_slice_mut(row)[..2 * fields].split_at_mut(fields);
    schema.encode(cells, values)?;
    for value in &mut *values {
        *value = value_at(fork, *value);
    }
    Ok((Batch::new(values, addresses), rest))
}
