//! Exports: model files that can only predict, in floats or bytes, and within a budget if need be.

use pairnet_core::file::Emit;

use super::predictor::View;
use super::score::Summary;
use super::{Model, Predictor, notes};
use crate::flag::VALID;
use crate::metrics::Metrics;
pub use crate::options::Precision;
use crate::read::Data;
pub use crate::sparse::export::Kept;
use crate::sparse::export::{Shrunk, Source};
use crate::sparse::novelty::Novelty;
use crate::text::listed;
use crate::{Error, Result, dense};

/// What to export.
#[derive(Clone, Copy, Debug, Default)]
pub struct ExportOptions {
    /// Without one, floats if the whole model then fits `max_bytes`, and else bytes.
    pub precision: Option<Precision>,
    /// The largest file. A sparse model drops the values and tallies that matter least to fit.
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

/// How well a model and its export do on the same data.
#[derive(Clone, Debug)]
pub struct Cost {
    /// The model's metrics.
    pub model: Metrics,
    /// The export's.
    pub export: Metrics,
    /// What the model met on the way.
    pub summary: Summary,
}

impl Model {
    /// Makes a file that can only predict.
    pub fn export(&self, options: ExportOptions) -> Result<Export> {
        self.verify()?;
        let Predictor { schema, user, view } = self.predictor()?;
        let budget = options.max_bytes.unwrap_or(u64::MAX);
        // Floats are tried first if they are allowed, and taken only if all of the model fits.
        let tries_floats = options.precision != Some(Precision::I8);
        let otherwise = options.precision.unwrap_or(Precision::I8);
        let (precision, shrunk, remedy) = match view {
            View::Sparse(scorer) => {
                let front = |novelty: &Novelty, emit: Emit| {
                    notes::write_sparse(schema, novelty, &Default::default(), user, emit)
                };
                let source = Source::new(scorer, schema, &front)?;
                let whole = if tries_floats { source.whole(Precision::F32, budget)? } else { None };
                match whole {
                    Some(whole) => (Precision::F32, whole, ""),
                    None => (otherwise, source.fit(otherwise, budget)?, "fewer fields"),
                }
            }
            View::Dense(core) => {
                let export = |precision| {
                    let front = |emit: Emit| notes::write_dense(schema, user, emit);
                    let bytes = dense::export::export(&core, precision, front)?;
                    Ok::<_, Error>(Shrunk { bytes, fields: Vec::new() })
                };
                match tries_floats.then(|| export(Precision::F32)).transpose()? {
                    Some(whole) if whole.bytes.len() as u64 <= budget => {
                        (Precision::F32, whole, "")
                    }
                    _ => (otherwise, export(otherwise)?, "fewer hidden units"),
                }
            }
        };
        let Shrunk { bytes, fields } = shrunk;
        if bytes.len() as u64 > budget {
            return Err(Error::data(format!(
                "the smallest {} export of this model has {} bytes, not {budget}; allow more, or train it with {remedy}",
                precision.name(),
                bytes.len(),
            )));
        }
        let columns = schema.columns().iter().enumerate().take(schema.origin.syntax.len());
        let special: Vec<_> =
            columns.filter(|&(at, _)| !schema.is_plain(at)).map(|(_, name)| name).collect();
        let mut warnings = Vec::new();
        if !special.is_empty() {
            warnings.push(format!(
                "only a host splits lists and reads units and time formats; firmware must give {} one plain value, or an ISO time",
                listed(special)
            ));
        }
        Ok(Export { bytes, precision, fields, warnings })
    }

    /// Measures this model and an export of it on labelled `data`, which is read twice.
    pub fn cost_of(&self, export: &Export, data: &Data) -> Result<Cost> {
        if !data.is_repeatable()? {
            return Err(Error::usage(format!("{VALID} is read twice, so it must be a file")));
        }
        let whole = self.predictor()?.evaluate(data, None)?;
        let exported = Self::from_bytes(&export.bytes)?.predictor()?.evaluate(data, None)?;
        Ok(Cost { model: whole.metrics, export: exported.metrics, summary: whole.summary })
    }
}
