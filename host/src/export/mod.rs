//! Exports: model files that can only predict, in floats or bytes, and within a budget if need be.

mod sparse;
mod worth;

use serde::Serialize;

use crate::score::Summary;
use crate::text::{listed, quoted};
use crate::{Data, Error, Model, Result};

/// How an export holds its weights.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    /// Four bytes each: exactly the model's own predictions.
    #[default]
    F32,
    /// One byte each, with a scale for each weight row of a sparse model or unit of a dense one.
    I8,
}

impl Precision {
    /// The name that users see and choose by.
    pub fn name(self) -> &'static str {
        ["f32", "i8"][self as usize]
    }
}

impl std::str::FromStr for Precision {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let named = |precision: &Self| name.eq_ignore_ascii_case(precision.name());
        let unknown = || Error::usage(format!("the precision is f32 or i8, not {}", quoted(name)));
        [Self::F32, Self::I8].into_iter().find(named).ok_or_else(unknown)
    }
}

/// What to export.
#[derive(Clone, Copy, Debug, Default)]
pub struct ExportOptions {
    /// Without one, floats if the whole model then fits `max_bytes`, and else bytes.
    pub precision: Option<Precision>,
    /// The largest file. A sparse model drops the values that matter least to fit.
    pub max_bytes: Option<u64>,
}

/// A model file without training state.
#[derive(Clone, Debug)]
pub struct Export {
    /// The file, to be [saved](crate::write::save_bytes) or [opened](Model::from_bytes).
    pub bytes: Vec<u8>,
    /// How it holds its weights.
    pub precision: Precision,
    /// For a sparse model, what became of the values of each field.
    pub fields: Vec<Kept>,
    /// What its user should know.
    pub warnings: Vec<String>,
}

/// How many of a field's values an export has.
#[derive(Clone, Debug, Serialize)]
pub struct Kept {
    /// The field's name.
    pub name: String,
    /// Its values in the model.
    pub values: u32,
    /// Those in the export.
    pub kept: u32,
}

/// How well a model and its export do on the same data, in that order.
#[derive(Clone, Debug)]
pub struct Cost {
    /// The rows measured.
    pub rows: u64,
    /// The mean cross-entropy.
    pub log_loss: [f64; 2],
    /// The share of rows whose class is predicted.
    pub accuracy: [f64; 2],
    /// What the model met on the way.
    pub summary: Summary,
}

impl Model {
    /// Makes a file that can only predict, of a sparse or a dense model.
    pub fn export(&self, options: ExportOptions) -> Result<Export> {
        self.verify()?;
        let budget = options.max_bytes.unwrap_or(u64::MAX);
        let fits = |export: &Export| export.bytes.len() as u64 <= budget;
        let export = if self.is_dense() {
            let export = |precision| {
                let bytes = self.dense_predictor()?.export(precision)?;
                Ok::<_, Error>(Export { bytes, precision, fields: vec![], warnings: vec![] })
            };
            match export(options.precision.unwrap_or_default())? {
                floats if !fits(&floats) && options.precision.is_none() => export(Precision::I8)?,
                chosen => chosen,
            }
        } else {
            let source = sparse::Source::new(self)?;
            let floats = options.precision != Some(Precision::I8);
            let whole = floats.then(|| source.whole(Precision::F32, budget)).flatten();
            let precision = options.precision.unwrap_or(Precision::I8);
            let export = whole.unwrap_or_else(|| source.fit(precision, budget));
            Export { warnings: self.device_warning()?.into_iter().collect(), ..export }
        };
        if fits(&export) {
            return Ok(export);
        }
        let remedy = if self.is_dense() { "fewer hidden units" } else { "fewer fields" };
        Err(Error::data(format!(
            "the smallest {} export of this model has {} bytes, not {budget}; allow more, or train it with {remedy}",
            export.precision.name(),
            export.bytes.len(),
        )))
    }

    /// Measures this model and an export of it on labelled `data`, which is read twice.
    pub fn cost_of(&self, export: &Export, data: &Data) -> Result<Cost> {
        let measure = |model: &Self| {
            if model.is_dense() {
                let crate::dense::Evaluation { metrics, summary, .. } =
                    model.dense_predictor()?.evaluate(data, None)?;
                return Ok((metrics.rows, metrics.log_loss, metrics.accuracy, summary));
            }
            let crate::score::Evaluation { metrics, summary, .. } =
                model.predictor()?.evaluate(data, None)?;
            Ok::<_, Error>((metrics.rows, metrics.log_loss, metrics.accuracy, summary))
        };
        let (rows, loss, accuracy, summary) = measure(self)?;
        let (_, export_loss, export_accuracy, _) = measure(&Self::from_bytes(&export.bytes)?)?;
        let (log_loss, accuracy) = ([loss, export_loss], [accuracy, export_accuracy]);
        Ok(Cost { rows, log_loss, accuracy, summary })
    }

    fn device_warning(&self) -> Result<Option<String>> {
        let schema = self.predictor()?.schema;
        let columns = schema.columns().iter().enumerate();
        let special: Vec<_> =
            columns.filter_map(|(at, name)| (!schema.is_plain(at)).then_some(name)).collect();
        Ok((!special.is_empty()).then(|| {
            format!(
                "only a host splits lists and reads time formats; firmware must give {} one plain value, or an ISO time",
                listed(special)
            )
        }))
    }
}
