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
        let (info, size) = (model.info()?, model.bytes().len() as u64);
        if self.json {
            let mut object = serde_json::json!(info);
            object["format_version"] = pairnet::core::file::VERSION.into();
            object["bytes"] = size.into();
            object["verified"] = self.verify.into();
            return show::json(&object);
        }
        let mut facts = vec![
            ("model", headline(&info)),
            (
                "file",
                format!(
                    "{}, {} weights{}",
                    bytes(size),
                    info.precision,
                    if self.verify { ", verified" } else { "" }
                ),
            ),
            ("rows learned", info.rows.to_string()),
        ];
        facts.extend(info.label.map(|label| {
            let positive = label.positive.map(|positive| format!(" (positive: {positive})"));
            ("label", label.column + &positive.unwrap_or_default())
        }));
        facts.extend(info.weight.map(|column| ("weight", column)));
        match info.training {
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
        facts.push(("SIMD", info.simd.to_owned()));
        show::print(format_args!("{}\n\n{}", show::facts(facts), show::fields(&info.fields)))
    }
}

/// A sparse model's shape, in one line.
pub fn headline(info: &pairnet::info::Info) -> String {
    let fields = format!(
        "{} {}",
        info.fields.len(),
        if info.fields.len() == 1 { "field" } else { "fields" }
    );
    match info.unit {
        Some(unit) => {
            format!("pair network, {fields}, width {}, {} {unit} units", info.width, info.units)
        }
        None => format!("logistic regression, {fields}"),
    }
}
