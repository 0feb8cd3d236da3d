//! A description of a model.

use pairnet_core::simd::Line;
use pairnet_core::sparse::crosses::{most_tally_bytes, saved_max_crosses};
use pairnet_core::{dense, device, sparse};
use serde::Serialize;

use super::predictor::View;
use super::{Learner, Model, Network, Predictor};
use crate::Result;
use crate::options::{Kind, Precision};
use crate::schema::Schema;
use crate::sparse::complete_order;
use crate::target::Target;

/// A full index has four values in each 64-byte bucket, and has left up to twice its size behind.
const INDEX_BYTES_PER_VALUE: u64 = 48;

/// What a model is, apart from its weights.
#[derive(Clone, Debug, Serialize)]
pub struct Info {
    /// Its kind.
    pub kind: Kind,
    /// What it predicts.
    pub objective: &'static str,
    /// The column that its counts are in proportion to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exposure: Option<String>,
    /// Its shape, and how it learns.
    #[serde(flatten)]
    pub family: Family,
    /// How it holds its weights.
    pub precision: Precision,
    /// The rows that it has learned from, over all passes and runs.
    pub rows: u64,
    /// The names of many classes, in the order of their probabilities.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub classes: Vec<String>,
    /// How the data spelled the first of those, if that is yes or no in other than lower case.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_label: Option<String>,
    /// The column of example weights.
    pub weight: Option<String>,
    /// The columns that a prediction needs, in order.
    pub columns: Vec<String>,
    /// The scratch that a device needs to score a row.
    pub scratch_bytes: usize,
    /// The back end in use.
    pub simd: &'static str,
}

/// What only one family of models has.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Family {
    /// The pair network, or logistic regression.
    Sparse {
        /// The pair network's kind of unit.
        unit: Option<&'static str>,
        /// The hidden units for each pair.
        width: usize,
        /// The largest number of fields of which every group has units.
        order: usize,
        /// All hidden units.
        units: usize,
        /// The label column and its two classes, if it has one.
        label: Option<Box<Target>>,
        /// The fields.
        fields: Vec<FieldInfo>,
        /// The fields of each cross that it has chosen.
        crosses: Vec<Vec<String>>,
        /// How it learns, unless it is an export.
        training: Option<SparseTraining>,
    },
    /// Softmax regression, or the multilayer perceptron.
    Dense {
        /// The number of inputs, of units in each hidden layer, and of classes.
        sizes: Vec<u32>,
        /// The function of the hidden units, if there are any.
        activation: Option<&'static str>,
        /// The weights and biases.
        weights: usize,
        /// The label column.
        label: String,
        /// How it learns, unless it is an export.
        training: Option<DenseTraining>,
    },
}

/// One field of a model.
#[derive(Clone, Debug, Serialize)]
pub struct FieldInfo {
    /// Its name.
    pub name: String,
    /// How its cells are read, in a few words.
    pub read_as: String,
    /// The distinct values that have weight rows.
    pub values: u32,
    /// The values that gave up their rows.
    pub evicted: u32,
    /// The bytes of one weight row.
    pub row_bytes: usize,
}

/// How a sparse model learns.
#[derive(Clone, Debug, Serialize)]
pub struct SparseTraining {
    /// The update rule.
    pub optimizer: &'static str,
    /// The learning rate of the weight rows.
    pub learning_rate: f32,
    /// The share of AdaGrad's sums that outlives a step.
    pub forget: f32,
    /// The share of the negative rows that the training data has kept.
    pub negative_rate: f32,
    /// The most values that a field keeps.
    pub max_values: u32,
    /// The most crosses that it chooses.
    pub auto_crosses: usize,
    /// The memory that its values and tallies can take at most, with every field at `max_values`.
    pub memory_cap: u64,
    /// The cap that `device_bytes` is for: the values of the largest field.
    pub device_max_values: u32,
    /// The RAM that a device needs to resume it. Each new value takes its field's `row_bytes` more.
    pub device_bytes: usize,
    /// The seed.
    pub seed: u64,
}

/// How a dense model learns.
#[derive(Clone, Debug, Serialize)]
pub struct DenseTraining {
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

impl Model {
    /// Describes the model, without reading its index or weights.
    pub fn info(&self) -> Result<Info> {
        let Predictor { schema, view, .. } = self.predictor()?;
        Ok(match view {
            View::Sparse(scorer) => {
                let file = &self.verifier().file;
                of_sparse(
                    schema,
                    &scorer.core,
                    sparse::saved_settings(file)?,
                    saved_max_crosses(file)?,
                )
            }
            View::Dense(core) => {
                of_dense(schema, &core, dense::saved_settings(&self.verifier().file)?)
            }
        })
    }
}

impl Learner {
    /// Describes the model as it stands.
    pub fn info(&self) -> Info {
        match &self.network {
            Network::Sparse(crate::sparse::Network { core, .. }) => {
                let training = (core.network.settings(), core.vocabulary.max_values());
                of_sparse(&self.schema, &core.predictor(), Some(training), core.stage.max_crosses())
            }
            Network::Dense(core) => {
                of_dense(&self.schema, &core.predictor(), Some(core.settings()))
            }
        }
    }
}

/// `training` has the model's settings and the most values that a field keeps.
fn of_sparse(
    schema: &Schema,
    core: &sparse::Predictor,
    training: Option<(sparse::Settings, u32)>,
    auto_crosses: usize,
) -> Info {
    let connections = core.connections();
    let shape = connections.geometry();
    let is_logistic = shape.kind() == sparse::Kind::Logistic;
    let is_i8 = matches!(core.weights(), sparse::Weights::Bytes(_));
    let field = |(field, region): (usize, &sparse::index::Region)| FieldInfo {
        name: schema.field_name(field),
        read_as: schema.describe(field),
        values: region.values,
        evicted: region.evicted,
        row_bytes: usize::from(connections.layouts()[field].len) * if is_i8 { 1 } else { 4 },
    };
    let fields: Vec<_> = core.index().regions().iter().enumerate().map(field).collect();
    let names = |group: sparse::Group| {
        group.fields().iter().map(|&field| schema.field_name(field.into())).collect()
    };
    let training = training.map(|(settings, max_values)| {
        // A field that is over a lowered cap keeps its size.
        let most_bytes = |field: &FieldInfo| {
            (field.row_bytes as u64 + INDEX_BYTES_PER_VALUE)
                * u64::from(max_values.max(field.values))
        };
        let tally_bytes = auto_crosses as u64 * most_tally_bytes(max_values);
        let largest = fields.iter().fold(1, |most, field| field.values.max(most));
        SparseTraining {
            optimizer: settings.method.name(),
            learning_rate: settings.rate_for(shape.kind()),
            forget: settings.keep,
            negative_rate: settings.negative_rate,
            max_values,
            auto_crosses,
            memory_cap: fields.iter().map(most_bytes).fold(tally_bytes, u64::saturating_add),
            device_max_values: largest,
            device_bytes: device::learner_lines(core, largest) * size_of::<Line>(),
            seed: settings.seed,
        }
    });
    Info {
        kind: if is_logistic { Kind::Logistic } else { Kind::Pairs },
        objective: schema.target().objective.name(),
        exposure: schema.exposure_column().map(String::from),
        family: Family::Sparse {
            unit: (!is_logistic).then(|| shape.kind().name()),
            width: shape.width(),
            order: complete_order(connections),
            units: connections.units().iter().map(|unit| connections.width_of(unit)).sum(),
            label: schema.target().column.is_some().then(|| Box::new(schema.target().clone())),
            fields,
            crosses: core.crosses().groups().map(names).collect(),
            training,
        },
        precision: if is_i8 { Precision::I8 } else { Precision::F32 },
        rows: schema.origin.class_rows.unwrap_or(core.head().rows),
        classes: schema.target().classes.clone(),
        first_label: schema.target().first_label.clone(),
        weight: schema.weight_column().map(String::from),
        columns: schema.columns().to_vec(),
        scratch_bytes: device::scratch_lines(core) * size_of::<Line>(),
        simd: core.backend().name(),
    }
}

fn of_dense(schema: &Schema, core: &dense::Predictor, settings: Option<dense::Settings>) -> Info {
    let shape = core.shape();
    let has_hidden = !shape.hidden().is_empty();
    let is_i8 = matches!(core.weights(), dense::Weights::Bytes { .. });
    Info {
        kind: if has_hidden { Kind::Mlp } else { Kind::Softmax },
        objective: schema.target().objective.name(),
        exposure: schema.exposure_column().map(String::from),
        family: Family::Dense {
            sizes: shape.sizes().to_vec(),
            activation: has_hidden.then(|| shape.activation().name()),
            weights: shape.layers().map(|layer| (layer.inputs + 1) * layer.units).sum(),
            label: schema.target().column.clone().unwrap_or_default(),
            training: settings.map(|settings| DenseTraining {
                optimizer: settings.method.name(),
                learning_rate: settings.rate_after(0),
                rate_falls: settings.rate.is_none(),
                batch_size: settings.batch_size,
                seed: settings.seed,
            }),
        },
        precision: if is_i8 { Precision::I8 } else { Precision::F32 },
        rows: core.rows(),
        classes: schema.target().classes.clone(),
        first_label: schema.target().first_label.clone(),
        weight: schema.weight_column().map(String::from),
        columns: schema.columns().to_vec(),
        scratch_bytes: core.scratch_lines() * size_of::<Line>(),
        simd: core.backend().name(),
    }
}
