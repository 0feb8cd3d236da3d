//! The predictor: scoring rows that are in memory.

use pairnet_core::Error::{ManyClasses, WrongFamily};
use pairnet_core::objective::Objective;
use pairnet_core::simd::Line;

use super::UserNotes;
use crate::dense::scaling::Sizes;
use crate::schema::{Rows, Schema};
use crate::sparse::novelty::Unseen;
use crate::sparse::{Candidates, Scorer};
use crate::table::Entry;
use crate::{Error, Message, Result, dense};

/// A view of a [`Model`](crate::Model) or a [`Learner`](crate::Learner) that scores rows. It changes
/// nothing, and can be copied and shared between threads.
///
/// A model has one *output* for each row, the probability of a positive, an amount or an expected
/// count; or with many classes, one for each class.
#[derive(Clone, Copy)]
pub struct Predictor<'a> {
    pub(crate) schema: &'a Schema,
    pub(crate) user: &'a UserNotes,
    pub(crate) view: View<'a>,
}

#[derive(Clone, Copy)]
pub(crate) enum View<'a> {
    Sparse(Scorer<'a>),
    Dense(pairnet_core::dense::Predictor<'a>),
}

/// One caller's working memory. Once it has grown to fit, predicting allocates nothing.
#[derive(Clone, Debug, Default)]
pub struct Scratch {
    pub(crate) lines: Vec<Line>,
    pub(crate) outputs: Vec<f32>,
    rows: Rows,
    candidates: Candidates,
}

/// How far some rows are from those that a model was trained on.
#[derive(Clone, Debug, Default)]
pub struct Drift {
    /// A sparse model's values that have no weights.
    pub unseen: Unseen,
    sizes: Sizes,
}

impl Drift {
    /// Counts in other rows.
    pub fn add(&mut self, other: &Self) {
        self.unseen.add(&other.unseen);
        self.sizes.add(other.sizes);
    }
}

impl<'a> Predictor<'a> {
    /// How it reads rows.
    pub fn schema(&self) -> &'a Schema {
        self.schema
    }

    /// Whatever a front end keeps with the model.
    pub fn user(&self) -> &'a UserNotes {
        self.user
    }

    /// What kind of thing it predicts.
    pub fn objective(&self) -> Objective {
        self.schema.target().objective
    }

    /// The names of many classes, in the order of their probabilities.
    pub fn classes(&self) -> &'a [String] {
        &self.schema.target().classes
    }

    /// The number of outputs for each row.
    pub fn outputs(&self) -> usize {
        self.schema.target().outputs()
    }

    /// The model, for work that only sparse ones with one output do.
    #[inline]
    pub(crate) fn sparse(&self) -> Result<&Scorer<'a>> {
        let scorer = self.scorer()?;
        if scorer.forks.is_empty() { Ok(scorer) } else { Err(ManyClasses.into()) }
    }

    /// The model, for work that any sparse one does.
    #[inline]
    pub(crate) fn scorer(&self) -> Result<&Scorer<'a>> {
        match &self.view {
            View::Sparse(scorer) => Ok(scorer),
            View::Dense(_) => Err(WrongFamily("sparse").into()),
        }
    }

    /// The view of a sparse model that `pairnet-core` works on, with all of it verified.
    pub fn core(&self) -> Result<&pairnet_core::sparse::Predictor<'a>> {
        let scorer = self.scorer()?;
        scorer.verify()?;
        Ok(&scorer.core)
    }

    /// The one output of a row, given an entry for each of [`Schema::columns`].
    ///
    /// An entry is text, a number, a `bool`, an `Option` of those, a [`Cell`](crate::Cell) or an
    /// [`Entry`]. For a model of many classes, see [`Predictor::outputs_of_row`].
    #[inline]
    pub fn predict_row<'e>(
        &self,
        entries: &[impl Into<Entry<'e>> + Copy],
        scratch: &mut Scratch,
    ) -> Result<f32> {
        self.check_one_output()?;
        Ok(self.outputs_of_row(entries, scratch)?[0])
    }

    /// Fails for a model that gives more than one number for a row.
    #[inline]
    pub fn check_one_output(&self) -> Result<()> {
        if self.outputs() == 1 { Ok(()) } else { self.sparse().map(drop) }
    }

    /// All outputs for a row that is given as to [`Predictor::predict_row`].
    #[inline]
    pub fn outputs_of_row<'e, 's>(
        &self,
        entries: &[impl Into<Entry<'e>> + Copy],
        scratch: &'s mut Scratch,
    ) -> Result<&'s [f32]> {
        let Scratch { lines, outputs, rows, .. } = scratch;
        rows.clear();
        self.schema.push_row(entries, rows)?;
        outputs.resize(self.outputs(), 0.0);
        self.score(rows, lines, outputs)?;
        self.link(&rows.exposures, outputs);
        Ok(outputs)
    }

    /// A dense model's outputs, given one unscaled number for each input, with NaN for a missing one.
    pub fn outputs_of_numbers<'s>(
        &self,
        numbers: &[impl Into<f32> + Copy],
        scratch: &'s mut Scratch,
    ) -> Result<&'s [f32]> {
        let View::Dense(core) = &self.view else { return Err(WrongFamily("dense").into()) };
        let given = numbers.len();
        let inputs = core.shape().inputs();
        if given != inputs {
            return Err(Error::data(format!(
                "the row has {given} numbers, but the model takes {inputs}"
            )));
        }
        let Scratch { lines, outputs, .. } = scratch;
        lines.resize(lines.len().max(core.scratch_lines()), Line::ZERO);
        outputs.resize(self.outputs(), 0.0);
        core.predict(numbers.iter().map(|&number| number.into()), lines, outputs)?;
        Ok(outputs)
    }

    /// `[row][output]` for `rows`, which [`Schema::push_row`] has filled.
    pub fn predict_rows<'s>(&self, rows: &mut Rows, scratch: &'s mut Scratch) -> Result<&'s [f32]> {
        self.logits(rows, scratch)?;
        self.link(&rows.exposures, &mut scratch.outputs);
        Ok(&scratch.outputs)
    }

    /// The same as logits.
    pub fn logits<'s>(&self, rows: &mut Rows, scratch: &'s mut Scratch) -> Result<&'s [f32]> {
        scratch.outputs.resize(rows.len() * self.outputs(), 0.0);
        self.score(rows, &mut scratch.lines, &mut scratch.outputs)?;
        Ok(&scratch.outputs)
    }

    /// A sparse model's one output for each candidate. What they share is hashed, looked up and
    /// summed once.
    ///
    /// `varying` are positions in [`Schema::columns`], and `candidates` has an entry for each of
    /// them, candidate after candidate. `context` has an entry for each of the other columns, in order.
    pub fn predict_candidates<'s, 'e, E: Into<Entry<'e>> + Copy>(
        &self,
        context: &[impl Into<Entry<'e>> + Copy],
        varying: &[usize],
        candidates: &[E],
        scratch: &'s mut Scratch,
    ) -> Result<&'s [f32]> {
        let scorer = self.sparse()?;
        let Scratch { lines, outputs, rows, candidates: encoded } = scratch;
        encoded.read(self.schema, context, varying, candidates)?;
        outputs.resize(encoded.len(), 0.0);
        scorer.rank(encoded, rows, lines, outputs)?;
        rows.exposures.clear();
        if let Some(column) = self.objective().exposure() {
            let own = varying.iter().position(|&other| other == column);
            let shared = column - varying.iter().filter(|&&other| other < column).count();
            for candidate in candidates.chunks(varying.len()) {
                let entry = own.map_or_else(|| context[shared].into(), |at| candidate[at].into());
                rows.exposures.push(self.schema.read_exposure(column, entry)?);
            }
        }
        self.link(&rows.exposures, outputs);
        Ok(outputs)
    }

    #[inline]
    fn score(&self, rows: &mut Rows, lines: &mut Vec<Line>, logits: &mut [f32]) -> Result<()> {
        match &self.view {
            View::Sparse(scorer) => scorer.score(rows, lines, logits),
            View::Dense(core) => Ok(dense::score(core, rows.dense_batch(), lines, logits)?),
        }
    }

    /// Turns the logits of any number of rows into their outputs, given any `exposures` that they have.
    #[inline]
    pub(crate) fn link(&self, exposures: &[f32], logits: &mut [f32]) {
        if self.outputs() > 1 {
            for row in logits.chunks_mut(self.outputs()) {
                self.objective().link(row);
            }
            return;
        }
        self.objective().specialize(
            #[inline(always)]
            |objective| {
                for logit in &mut *logits {
                    *logit = objective.prediction(*logit);
                }
            },
        );
        for (rate, exposure) in logits.iter_mut().zip(exposures) {
            *rate *= exposure;
        }
    }

    /// Adds to `drift` what stands out in rows that have just been predicted.
    pub fn count_drift(&self, rows: &Rows, drift: &mut Drift) {
        match self.view {
            View::Sparse(_) => drift.unseen.count(rows, 0..rows.len()),
            View::Dense(_) => drift.sizes.add(Sizes::of(&rows.inputs)),
        }
    }

    /// A warning for each field that has far more unseen values than it had late in training, or
    /// for numbers that seem to be in another unit.
    pub fn drift_warnings(&self, drift: &Drift) -> Vec<Message> {
        let warnings = match self.view {
            View::Sparse(scorer) => scorer.novelty.warnings(self.schema, &drift.unseen),
            View::Dense(_) => drift.sizes.warning().into_iter().collect(),
        };
        warnings.into_iter().map(Message::from).collect()
    }
}
