//! The learner: a sparse model with its schema and its training state.

use std::path::Path;

use pairnet_core::file::Emit;
use pairnet_core::objective::sigmoid;
use pairnet_core::simd::Line;
use pairnet_core::sparse;

use crate::heap::Heap;
use crate::novelty::Novelty;
use crate::table::Entry;
use crate::write::{Fingerprint, model_bytes, save_model, write_model};
use crate::{Cell, Error, LearningOptions, Model, NetworkOptions, Predictor, Result, Rows, Schema};

/// A model that can go on learning. [`Training`](crate::Training) makes one, and feeds it files.
pub struct Learner {
    pub(crate) core: sparse::Learner<Heap>,
    pub(crate) schema: Schema,
    pub(crate) novelty: Novelty,
    /// Whatever a front end keeps with the model. It is saved as JSON.
    pub user: serde_json::Map<String, serde_json::Value>,
    pub(crate) scratch: Vec<Line>,
    row: Rows,
}

impl Learner {
    /// A learner that has seen nothing. [`Schema::of_columns`] gives a schema without any data.
    pub fn new(
        schema: Schema,
        network: &NetworkOptions,
        learning: &LearningOptions,
    ) -> Result<Self> {
        Self::assemble(network.build(&schema, learning, || Ok(Vec::new()))?, schema)
    }

    pub(crate) fn assemble(mut core: sparse::Learner<Heap>, schema: Schema) -> Result<Self> {
        core.network.set_backend(crate::backend()?);
        let scratch = vec![Line::ZERO; core.network.scratch_lines(true)];
        Ok(Self {
            core,
            schema,
            novelty: Novelty::default(),
            user: Default::default(),
            scratch,
            row: Rows::default(),
        })
    }

    /// Opens a saved model to go on learning. An export cannot.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Model::open(path)?.learner()
    }

    /// How it reads rows.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// How it learns.
    pub fn settings(&self) -> sparse::Settings {
        self.core.network.settings()
    }

    /// The most values that a field keeps.
    pub fn max_values(&self) -> u32 {
        self.core.vocabulary.max_values()
    }

    /// Changes how it learns from here on.
    pub fn set_options(&mut self, options: &LearningOptions) -> Result<()> {
        self.core.network.set_settings(options.settings(self.settings())?)?;
        self.core.vocabulary.set_max_values(options.max_values.unwrap_or(self.max_values()));
        Ok(())
    }

    /// Names the column of example weights in the data to come, or says that there is none.
    /// Data without a header is no longer expected to have the earlier one.
    pub fn set_weight_column(&mut self, column: Option<String>) {
        let origin = &mut self.schema.origin;
        let earlier = std::mem::replace(&mut origin.weight, column);
        origin.trained_columns.retain(|name| Some(name) != earlier.as_ref());
    }

    /// A view of the model as it stands.
    pub fn predictor(&self) -> Predictor<'_> {
        Predictor {
            core: self.core.predictor(),
            schema: &self.schema,
            novelty: &self.novelty,
            unverified: None,
        }
    }

    /// Whether a cell is a positive label, by the rule that training reads labels with.
    pub fn read_label(&self, cell: Cell) -> Result<bool> {
        self.schema.read_label(cell)
    }

    /// Learns from one row, given as to [`Predictor::predict_row`], and returns what that would have.
    /// A row that fails leaves the model as it was.
    pub fn learn_row<'e>(
        &mut self,
        entries: &[impl Into<Entry<'e>> + Copy],
        positive: bool,
        weight: f32,
    ) -> Result<f32> {
        let weight = crate::example_weight(weight.into()).map_err(Error::data)?;
        self.row.clear();
        self.schema.push_row(entries, &mut self.row)?;
        self.row.labels.push(positive.into());
        self.row.weights.push(weight);
        let logit = self.core.learn_row(&mut self.row.batch(), &mut self.scratch)?;
        self.novelty.count(&self.row);
        Ok(sigmoid(logit))
    }

    /// Learns from labelled rows in order, and gives each its logit from before it was learned, with
    /// no correction for dropped negatives: their cross-entropy is the progressive loss.
    ///
    /// An error means that the model has diverged or run out of memory, and should not be saved.
    pub fn learn_rows(&mut self, rows: &mut Rows, logits: &mut Vec<f32>) -> Result<()> {
        logits.resize(rows.len(), 0.0);
        self.core.vocabulary.admit(&mut rows.batch())?;
        self.novelty.count(rows);
        Ok(self.core.network.learn(&rows.batch(), &mut self.scratch, logits)?)
    }

    /// Saves the model with its training state, and returns the file's size. The file at `path` is
    /// replaced only once the new one is whole and on the disk.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<u64> {
        save_model(path.as_ref(), |emit| self.sections(emit))
    }

    /// Like [`Learner::save`], but only over a file that is still `old`. Returns the new fingerprint,
    /// or `None` if someone else's file is there, whole or in part, and has been left.
    pub fn save_over(&self, path: &Path, old: &Fingerprint) -> Result<Option<Fingerprint>> {
        write_model(path, |emit| self.sections(emit))?.0.commit_over(old)
    }

    /// What [`Learner::save`] would write.
    pub fn to_bytes(&self) -> Vec<u8> {
        model_bytes(|emit| self.sections(emit))
    }

    fn sections(&self, emit: Emit) {
        self.core.sections(|emit| self.schema.sections(&self.novelty, &self.user, emit), emit);
    }
}
