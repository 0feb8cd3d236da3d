//! The predictor: scoring rows that are in memory.

use pairnet_core::objective::sigmoid;
use pairnet_core::simd::Line;
use pairnet_core::sparse;

use crate::novelty::Novelty;
use crate::table::Entry;
use crate::{Model, Result, Rows, Schema, Unseen};

/// A view of a [`Model`] or a [`Learner`](crate::Learner) that scores rows. It changes nothing, and
/// can be copied and shared between threads.
#[derive(Clone, Copy)]
pub struct Predictor<'a> {
    pub(crate) core: sparse::Predictor<'a>,
    pub(crate) schema: &'a Schema,
    pub(crate) novelty: &'a Novelty,
    /// The file whose blocks must be verified before they are believed.
    pub(crate) unverified: Option<&'a Model>,
}

/// One caller's working memory. Once it has grown to fit, predicting allocates nothing.
#[derive(Clone, Debug, Default)]
pub struct Scratch {
    pub(crate) lines: Vec<Line>,
    pub(crate) logits: Vec<f32>,
    pub(crate) rows: Rows,
    /// For ranking: the candidates' own values.
    pub(crate) own: Rows,
    /// Each column's place in a candidate, or else in the context.
    pub(crate) places: Vec<Result<usize, usize>>,
    pub(crate) varying_fields: Vec<usize>,
}

impl<'a> Predictor<'a> {
    /// How it reads rows.
    pub fn schema(&self) -> &'a Schema {
        self.schema
    }

    /// The view that `pairnet-core` works on. Its index and weights may be believed only after
    /// [`Predictor::verify`].
    pub fn core(&self) -> &sparse::Predictor<'a> {
        &self.core
    }

    /// Verifies the whole model, if it is a file that has not been.
    pub fn verify(&self) -> Result<()> {
        self.unverified.map_or(Ok(()), Model::verify)
    }

    /// The probability that a row is a positive, given an entry for each of [`Schema::columns`].
    ///
    /// An entry is text, a number, a `bool`, an `Option` of those, a [`Cell`](crate::Cell) or an
    /// [`Entry`].
    #[inline]
    pub fn predict_row<'e>(
        &self,
        entries: &[impl Into<Entry<'e>> + Copy],
        scratch: &mut Scratch,
    ) -> Result<f32> {
        let Scratch { lines, rows, .. } = scratch;
        rows.clear();
        self.schema.push_row(entries, rows)?;
        let mut logit = [0.0];
        self.score(rows, lines, &mut logit)?;
        Ok(sigmoid(logit[0]))
    }

    /// The probability of each of `rows`, which [`Schema::push_row`] has filled.
    pub fn predict_rows<'s>(&self, rows: &mut Rows, scratch: &'s mut Scratch) -> Result<&'s [f32]> {
        self.logits(rows, scratch)?;
        scratch.logits.iter_mut().for_each(|logit| *logit = sigmoid(*logit));
        Ok(&scratch.logits)
    }

    /// The logit of each of `rows`.
    pub fn logits<'s>(&self, rows: &mut Rows, scratch: &'s mut Scratch) -> Result<&'s [f32]> {
        scratch.logits.resize(rows.len(), 0.0);
        self.score(rows, &mut scratch.lines, &mut scratch.logits)?;
        Ok(&scratch.logits)
    }

    /// Adds to `unseen` the unseen values of rows that have just been predicted.
    pub fn count_unseen(&self, rows: &Rows, unseen: &mut Unseen) {
        unseen.count(rows, 0..rows.len());
    }

    /// A warning for each field that has far more unseen values than it had late in training.
    pub fn unseen_warnings(&self, unseen: &Unseen) -> Vec<String> {
        self.novelty.warnings(self.schema, unseen)
    }

    /// Whether all of the model may be believed as it is.
    pub(crate) fn is_verified(&self) -> bool {
        self.unverified.is_none_or(Model::is_verified)
    }

    /// Verifies all that the logits of a batch depend on.
    #[inline]
    pub(crate) fn verify_for(&self, batch: &sparse::Batch) -> Result<()> {
        self.unverified.map_or(Ok(()), |model| model.verify_for(&self.core, batch))
    }

    /// Makes `lines` long enough to be the core's scratch.
    pub(crate) fn fit<'l>(&self, lines: &'l mut Vec<Line>) -> &'l mut [Line] {
        lines.resize(lines.len().max(self.core.scratch_lines(true)), Line::ZERO);
        lines
    }

    pub(crate) fn score(
        &self,
        rows: &mut Rows,
        lines: &mut Vec<Line>,
        logits: &mut [f32],
    ) -> Result<()> {
        let mut batch = rows.batch();
        // Locating goes first since it fetches what verifying reads, but damage is the truer error.
        let located = self.core.locate(&mut batch);
        self.verify_for(&batch)?;
        Ok(located.and_then(|()| self.core.score(&batch, self.fit(lines), logits))?)
    }
}
