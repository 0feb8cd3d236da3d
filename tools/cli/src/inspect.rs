//! `pairnet inspect`.

use std::path::PathBuf;

use clap::Args;
use pairnet::inspect::{InspectedRow, InspectedValue, Reader, inspect};
use pairnet::options::SchemaOptions;
use pairnet::{Model, Result};

use crate::options::Reading;
use crate::show;

/// Show how the first rows of a file are read: cell, value, and whether a model knows it
#[derive(Args)]
pub struct Inspect {
    /// A file or folder, or - for standard input
    data: PathBuf,
    /// Read as this model does [default: as training would]
    #[arg(long, conflicts_with = "SchemaOptions")]
    model: Option<PathBuf>,
    /// How many rows to show
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    rows: u16,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    columns: SchemaOptions,
}

impl Inspect {
    pub fn run(self) -> Result<()> {
        let model = self.model.map(Model::open).transpose()?;
        let predictor = model.as_ref().map(Model::predictor).transpose()?;
        let reader = predictor.as_ref().map_or(Reader::Options(&self.columns), Reader::Model);
        let rows = inspect(&self.reading.data(&[self.data]), reader, self.rows.into())?;
        if self.json {
            return show::json(&serde_json::json!({ "rows": rows }));
        }
        let headings =
            ["field", "cell", "value", "hash", if model.is_some() { "model" } else { "" }];
        let line = |InspectedValue { field, cell, value, hash, known }: InspectedValue| {
            let known = known.map_or("", |known| if known { "known" } else { "unseen" });
            [
                field,
                cell,
                value,
                hash.map(|hash| format!("{hash:08x}")).unwrap_or_default(),
                known.to_owned(),
            ]
        };
        let block = |InspectedRow { place, fault, values }| match fault {
            Some(fault) => format!("{place}: {fault}"),
            None => format!(
                "{place}\n{}",
                show::headed_table("<", &headings, values.into_iter().map(line))
            ),
        };
        show::print(show::blocks(rows.into_iter().map(block)))
    }
}
