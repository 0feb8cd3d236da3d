//! The predictor: classifying rows that are in memory.

use pairnet_core::dense::{self, Batch, Input, PIECE, Span};
use pairnet_core::objective::{Objective, most_likely};
use pairnet_core::simd::Line;
use serde_json::{Map, Value};

use super::Schema;
use super::rows::{push_list, read_entry};
use crate::table::Entry;
use crate::text::{listed, quoted};
use crate::{Error, Result};

/// A view of a dense [`Model`](crate::Model) or [`Learner`](super::Learner) that classifies rows. It
/// changes nothing, and can be copied and shared between threads.
#[derive(Clone, Copy)]
pub struct Predictor<'a> {
    pub(crate) core: dense::Predictor<'a>,
    pub(crate) schema: &'a Schema,
    pub(crate) user: &'a Map<String, Value>,
}

/// One caller's working memory. Once it has grown to fit, predicting allocates nothing.
#[derive(Clone, Debug, Default)]
pub struct Scratch {
    lines: Vec<Line>,
    probabilities: Vec<f32>,
    numbers: Vec<f32>,
    inputs: Vec<Input>,
}

/// What a model says about one row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prediction<'s> {
    /// The position of the most likely class.
    pub class: usize,
    /// One for each class.
    pub probabilities: &'s [f32],
}

impl<'a> Predictor<'a> {
    /// How it reads rows.
    pub fn schema(&self) -> &'a Schema {
        self.schema
    }

    /// The names of the classes, in the order of their probabilities.
    pub fn classes(&self) -> &'a [String] {
        &self.schema.classes
    }

    /// The view that `pairnet-core` works on.
    pub fn core(&self) -> &dense::Predictor<'a> {
        &self.core
    }

    /// Classifies one unscaled number for each input, with NaN for a missing one.
    pub fn predict_numbers<'s>(
        &self,
        numbers: &[impl Into<f32> + Copy],
        scratch: &'s mut Scratch,
    ) -> Result<Prediction<'s>> {
        self.classify(numbers, &mut scratch.lines, &mut scratch.probabilities)
    }

    /// Classifies a row, given an entry for each of [`Schema::columns`].
    ///
    /// An entry is text, a number, a `bool`, an `Option` of those, a [`Cell`](crate::Cell) or an
    /// [`Entry`].
    pub fn predict_row<'e, 's>(
        &self,
        entries: &[impl Into<Entry<'e>> + Copy],
        scratch: &'s mut Scratch,
    ) -> Result<Prediction<'s>> {
        if entries.len() != self.schema.columns.len() {
            let (given, columns) = (entries.len(), listed(&self.schema.columns));
            return Err(Error::data(format!(
                "the row has {given} cells, but the model needs one for each of {columns}"
            )));
        }
        let Scratch { lines, probabilities, numbers, inputs } = scratch;
        let (columns, missing) = (&self.schema.columns, self.schema.missing());
        let fault = |column: usize, cause| {
            Error::row(format!("column {}", quoted(&columns[column])), cause)
        };
        numbers.clear();
        inputs.clear();
        for (column, &entry) in entries.iter().enumerate() {
            let read = match self.schema.listed {
                true => push_list(entry.into(), Some(self.core.scalings()), inputs),
                false => read_entry(entry.into(), missing).map(|number| numbers.push(number)),
            };
            read.map_err(|cause| fault(column, cause))?;
        }
        if !self.schema.listed {
            return self.classify(numbers, lines, probabilities);
        }
        self.make_room(lines, probabilities);
        let spans = &[Span { start: 0, end: inputs.len() as u32 }];
        self.core.score(Batch { inputs, spans }, lines, probabilities)?;
        Objective::Multiclass.link(probabilities);
        Ok(Prediction { class: most_likely(probabilities), probabilities })
    }

    fn classify<'s>(
        &self,
        numbers: &[impl Into<f32> + Copy],
        lines: &mut Vec<Line>,
        probabilities: &'s mut Vec<f32>,
    ) -> Result<Prediction<'s>> {
        let (given, inputs) = (numbers.len(), self.core.shape().inputs());
        if given != inputs {
            return Err(Error::data(format!(
                "the row has {given} numbers, but the model takes {inputs}"
            )));
        }
        self.make_room(lines, probabilities);
        let class =
            self.core.predict(numbers.iter().map(|&number| number.into()), lines, probabilities)?;
        Ok(Prediction { class, probabilities })
    }

    fn make_room(&self, lines: &mut Vec<Line>, probabilities: &mut Vec<f32>) {
        lines.resize(lines.len().max(self.core.scratch_lines()), Line::ZERO);
        probabilities.resize(self.classes().len(), 0.0);
    }

    /// `[row][class]` for any number of rows.
    pub(super) fn logits(&self, batch: Batch) -> Result<Vec<f32>, pairnet_core::Error> {
        let (rows, classes) = (batch.spans.len(), self.classes().len());
        let (mut lines, mut logits) =
            (vec![Line::ZERO; self.core.batch_lines(rows.min(PIECE))], vec![0.0; rows * classes]);
        for (piece, (spans, logits)) in
            batch.spans.chunks(PIECE).zip(logits.chunks_mut(PIECE * classes)).enumerate()
        {
            self.core.score(Batch { spans, ..batch }, &mut lines, logits).map_err(|error| {
                match error {
                    pairnet_core::Error::NotFinite(row) => {
                        pairnet_core::Error::NotFinite(piece * PIECE + row)
                    }
                    other => other,
                }
            })?;
        }
        Ok(logits)
    }
}
