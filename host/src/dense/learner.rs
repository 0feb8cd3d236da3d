//! The learner: a dense model with its schema and its training state; and its description.

use std::path::Path;

use pairnet_core::dense::{self, Settings, Weights};
use pairnet_core::file::Emit;
use serde::Serialize;
use serde_json::{Map, Value};

use super::{Predictor, Schema};
use crate::heap::Heap;
use crate::write::{model_bytes, save_model};
use crate::{Model, Result};

/// A dense model that can go on learning. [`Training`](super::Training) makes one, and feeds it data.
pub struct Learner {
    pub(super) core: dense::Learner<Heap>,
    pub(super) schema: Schema,
    /// Whatever a front end keeps with the model. It is saved as JSON.
    pub user: Map<String, Value>,
}

impl Learner {
    pub(crate) fn assemble(
        mut core: dense::Learner<Heap>,
        schema: Schema,
        user: Map<String, Value>,
    ) -> Result<Self> {
        core.backend = crate::backend()?;
        Ok(Self { core, schema, user })
    }

    /// Opens a saved model to go on learning. An export cannot.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Model::open(path)?.dense_learner()
    }

    /// Names the column of example weights in the data to come, or says that there is none.
    /// Data without a header is no longer expected to have the earlier one.
    pub fn set_weight_column(&mut self, column: Option<String>) {
        let earlier = std::mem::replace(&mut self.schema.weight, column);
        self.schema.trained_columns.retain(|name| Some(name) != earlier.as_ref());
    }

    /// A view of the model as it stands.
    pub fn predictor(&self) -> Predictor<'_> {
        Predictor { core: self.core.predictor(), schema: &self.schema, user: &self.user }
    }

    /// Describes the model as it stands.
    pub fn info(&self) -> Info {
        self.predictor().info(Some(self.core.settings()))
    }

    /// Saves the model with its training state, and returns the file's size. The file at `path` is
    /// replaced only once the new one is whole and on the disk.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<u64> {
        save_model(path.as_ref(), |emit| self.sections(emit))
    }

    /// What [`Learner::save`] would write.
    pub fn to_bytes(&self) -> Vec<u8> {
        model_bytes(|emit| self.sections(emit))
    }

    fn sections(&self, emit: Emit) {
        self.core.sections(|emit| self.schema.sections(&self.user, emit), emit);
    }
}

/// What a dense model is, apart from its weights.
#[derive(Clone, Debug, Serialize)]
pub struct Info {
    /// `softmax` or `mlp`.
    pub kind: &'static str,
    /// The number of inputs, of units in each hidden layer, and of classes.
    pub sizes: Vec<u32>,
    /// The function of the hidden units, if there are any.
    pub activation: Option<&'static str>,
    /// The weights and biases.
    pub weights: usize,
    /// `f32` or `i8`.
    pub precision: &'static str,
    /// The rows that it has learned from, over all passes and runs.
    pub rows: u64,
    /// The label column.
    pub label: String,
    /// The classes, in the order of their probabilities.
    pub classes: Vec<String>,
    /// How the data spelled its first label, if that is yes or no in other than lower case.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_label: Option<String>,
    /// The column of example weights.
    pub weight: Option<String>,
    /// The columns that a prediction needs, in order.
    pub columns: Vec<String>,
    /// The scratch that `pairnet-core` needs to classify a row.
    pub scratch_bytes: usize,
    /// How it learns, unless it is an export.
    pub training: Option<TrainingInfo>,
    /// The back end in use.
    pub simd: &'static str,
}

/// How a dense model learns.
#[derive(Clone, Debug, Serialize)]
pub struct TrainingInfo {
    /// The update rule.
    pub optimizer: &'static str,
    /// The learning rate, at the first step if it falls.
    pub learning_rate: f32,
    /// Whether the rate falls as the steps add up.
    pub rate_falls: bool,
    /// The rows in a step.
    pub batch_size: u32,
    /// The seed.
    pub seed: u64,
}

impl Predictor<'_> {
    fn info(&self, settings: Option<Settings>) -> Info {
        let (shape, schema) = (self.core.shape(), self.schema);
        let has_hidden = !shape.hidden().is_empty();
        Info {
            kind: if has_hidden { "mlp" } else { "softmax" },
            sizes: shape.sizes().to_vec(),
            activation: has_hidden.then(|| shape.activation().name()),
            weights: shape.layers().map(|layer| (layer.inputs + 1) * layer.units).sum(),
            precision: if matches!(self.core.weights(), Weights::Floats(_)) { "f32" } else { "i8" },
            rows: self.core.rows(),
            label: schema.label.clone(),
            classes: schema.classes.clone(),
            first_label: schema.first_label.clone(),
            weight: schema.weight.clone(),
            columns: schema.columns.clone(),
            scratch_bytes: self.core.scratch_lines() * size_of::<pairnet_core::simd::Line>(),
            training: settings.map(|settings| TrainingInfo {
                optimizer: settings.method.name(),
                learning_rate: settings.rate_after(0),
                rate_falls: settings.rate.is_none(),
                batch_size: settings.batch_size,
                seed: settings.seed,
            }),
            simd: self.core.backend().name(),
        }
    }
}

impl Model {
    /// Describes a dense model.
    pub fn dense_info(&self) -> Result<Info> {
        Ok(self.dense_predictor()?.info(dense::saved_settings(self.file())?))
    }
}
