//! `pairnet info`.

use std::path::PathBuf;

use clap::Args;
use pairnet::text::bytes;
use pairnet::{Model, Result};

use crate::show;

/// Describe a model: its shape, fields and settings
#[derive(Args)]
pub struct Info {
    /// A trained model
    model: PathBuf,
    /// Compare every block of the file with its checksum
    #[arg(long)]
    verify: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Info {
    pub fn run(self) -> Result<()> {
        let model = Model::open(&self.model)?;
        if self.verify {
            model.verify()?;
        }
        if model.is_dense() {
            let info = model.dense_info()?;
            let facts = crate::dense::facts(&info, self.file(&model, info.precision));
            return if self.json {
                self.json(&model, &info)
            } else {
                show::print(show::facts(facts))
            };
        }
        let info = model.info()?;
        if self.json {
            return self.json(&model, &info);
        }
        let mut facts = vec![
            ("model", headline(&info)),
            ("file", self.file(&model, info.precision)),
            ("rows learned", info.rows.to_string()),
        ];
        facts.extend(info.label.map(|label| {
            let positive = label.positive.map(|positive| format!(" (positive: {positive})"));
            ("label", label.column + &positive.unwrap_or_default())
        }));
        facts.extend(info.weight.map(|column| ("weight", column)));
        match &info.training {
            Some(training) => {
                facts.push((
                    "optimizer",
                    format!("{}, learning rate {}", training.optimizer, training.learning_rate),
                ));
                facts.extend(
                    (training.forget < 1.0).then(|| ("forget", training.forget.to_string())),
                );
                facts.extend(
                    (training.negative_rate < 1.0)
                        .then(|| ("negative rate", training.negative_rate.to_string())),
                );
                facts.push((
                    "max values",
                    format!(
                        "{} a field, in at most {}",
                        training.max_values,
                        bytes(training.memory_cap)
                    ),
                ));
            }
            None => facts.push(("optimizer", "none: this is an export".to_owned())),
        }
        facts.push(scratch(info.scratch_bytes));
        facts.extend(info.training.map(|training| {
            let (ram, values) = (training.device_bytes, training.device_max_values);
            ("device learning", format!("{ram} bytes at {values} values a field, and new rows"))
        }));
        facts.push(("SIMD", info.simd.to_owned()));
        show::print(format_args!("{}\n\n{}", show::facts(facts), show::fields(&info.fields)))
    }

    fn file(&self, model: &Model, precision: &str) -> String {
        let verified = if self.verify { ", verified" } else { "" };
        format!("{}, {precision} weights{verified}", bytes(model.bytes().len() as u64))
    }

    fn json(&self, model: &Model, info: &impl serde::Serialize) -> Result<()> {
        let mut object = serde_json::json!(info);
        object["format_version"] = pairnet::core::file::VERSION.into();
        object["bytes"] = model.bytes().len().into();
        object["verified"] = self.verify.into();
        show::json(&object)
    }
}

/// The buffer that firmware needs to predict.
pub fn scratch(bytes: usize) -> (&'static str, String) {
    ("device scratch", format!("{bytes} bytes"))
}

/// A sparse model's shape, in one line.
pub fn headline(info: &pairnet::info::Info) -> String {
    let plural = |count: usize| if count == 1 { "" } else { "s" };
    let (fields, width, units) = (info.fields.len(), info.width, info.units);
    let fields = format!("{fields} field{}", plural(fields));
    match info.unit {
        Some(unit) => {
            format!("pair network, {fields}, width {width}, {units} {unit} unit{}", plural(units))
        }
        None => format!("logistic regression, {fields}"),
    }
}
