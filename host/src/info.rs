//! A description of a model.

use pairnet_core::device;
use pairnet_core::simd::Line;
use pairnet_core::sparse::{Kind, Weights};
use serde::Serialize;

use crate::schema::Label;
use crate::{Learner, Model, Predictor, Result, complete_order};

/// What a model is, apart from its weights.
#[derive(Clone, Debug, Serialize)]
pub struct Info {
    /// `pairs` or `logistic`.
    pub kind: &'static str,
    /// The pair network's kind of unit.
    pub unit: Option<&'static str>,
    /// The hidden units for each pair.
    pub width: usize,
    /// The largest number of fields of which every group has units.
    pub order: usize,
    /// All hidden units.
    pub units: usize,
    /// `f32` or `i8`.
    pub precision: &'static str,
    /// The rows that it has learned from, over all passes and runs.
    pub rows: u64,
    /// The label column and its classes.
    pub label: Option<Label>,
    /// The column of example weights.
    pub weight: Option<String>,
    /// The columns that a prediction needs, in order.
    pub columns: Vec<String>,
    /// The fields.
    pub fields: Vec<FieldInfo>,
    /// The scratch that a device needs to score a row.
    pub scratch_bytes: usize,
    /// How it learns, unless it is an export.
    pub training: Option<TrainingInfo>,
    /// The back end in use.
    pub simd: &'static str,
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

/// How a model learns.
#[derive(Clone, Debug, Serialize)]
pub struct TrainingInfo {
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
    /// The memory that its values can take at most, with every field at `max_values`.
    pub memory_cap: u64,
    /// The cap that `device_bytes` is for: the values of the largest field.
    pub device_max_values: u32,
    /// The RAM that a device needs to resume it. Each new value takes its field's `row_bytes` more.
    pub device_bytes: usize,
    /// The seed.
    pub seed: u64,
}

impl Predictor<'_> {
    fn info(&self, training: Option<(pairnet_core::sparse::Settings, u32)>) -> Info {
        /// A full table has four values in each 64-byte bucket, and has left up to twice its size behind.
        const INDEX_BYTES_PER_VALUE: u64 = 48;
        let (schema, connections) = (self.schema, self.core.connections());
        let (shape, is_i8) =
            (connections.shape(), matches!(self.core.weights(), Weights::Bytes(_)));
        let field = |(field, region): (usize, &pairnet_core::sparse::index::Region)| FieldInfo {
            name: schema.field_name(field),
            read_as: schema.describe(field),
            values: region.values,
            evicted: region.evicted,
            row_bytes: usize::from(connections.layouts()[field].len) * if is_i8 { 1 } else { 4 },
        };
        let fields: Vec<_> = self.core.index().regions().iter().enumerate().map(field).collect();
        // A field that is over a lowered cap keeps its size.
        let memory_cap = |max_values: u32| {
            let most = |field: &FieldInfo| {
                (field.row_bytes as u64 + INDEX_BYTES_PER_VALUE)
                    * u64::from(max_values.max(field.values))
            };
            fields.iter().map(most).fold(0, u64::saturating_add)
        };
        let memory_cap = training.map_or(0, |(_, max_values)| memory_cap(max_values));
        let largest = fields.iter().fold(1, |most, field| field.values.max(most));
        let is_logistic = shape.kind() == Kind::Logistic;
        Info {
            kind: if is_logistic { "logistic" } else { "pairs" },
            unit: (!is_logistic).then(|| shape.kind().name()),
            width: shape.width(),
            order: complete_order(connections),
            units: connections.units().iter().map(|unit| connections.width_of(unit)).sum(),
            precision: if is_i8 { "i8" } else { "f32" },
            rows: self.core.head().rows,
            label: schema.label().cloned(),
            weight: schema.weight_column().map(String::from),
            columns: schema.columns().to_vec(),
            fields,
            scratch_bytes: device::scratch_lines(&self.core) * size_of::<Line>(),
            training: training.map(|(settings, max_values)| TrainingInfo {
                optimizer: settings.method.name(),
                learning_rate: settings.rate_for(shape.kind()),
                forget: settings.keep,
                negative_rate: settings.negative_rate,
                max_values,
                memory_cap,
                device_max_values: largest,
                device_bytes: device::learner_lines(&self.core, largest) * size_of::<Line>(),
                seed: settings.seed,
            }),
            simd: self.core.backend().name(),
        }
    }
}

impl Model {
    /// Describes a sparse model, without reading its index or weights.
    pub fn info(&self) -> Result<Info> {
        Ok(self.predictor()?.info(pairnet_core::sparse::saved_settings(self.file())?))
    }
}

impl Learner {
    /// Describes the model as it stands.
    pub fn info(&self) -> Info {
        self.predictor().info(Some((self.settings(), self.max_values())))
    }
}
