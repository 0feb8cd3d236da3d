//! `pairnet export`.

use std::path::PathBuf;

use clap::Args;
use pairnet::export::{Cost, ExportOptions, Kept, Precision};
use pairnet::model::check_model_output;
use pairnet::text::{bytes, printable};
use pairnet::write::save_bytes;
use pairnet::{Data, Model, Result};

use crate::options::Reading;
use crate::show;

/// Write a smaller model that can only predict, for a server or a device
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Export {
    /// A trained model
    model: PathBuf,
    /// The file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// How to hold the weights [default: f32, or i8 if the model would not fit --max-bytes]
    #[arg(long, ignore_case = true)]
    precision: Option<Precision>,
    /// Drop the values that matter least until the file fits, as in 64000, 64kB or 64KiB
    #[arg(long, value_name = "N", value_parser = size)]
    max_bytes: Option<u64>,
    /// Labelled data on which to compare the export with the model (repeats)
    #[arg(long, value_name = "DATA")]
    valid: Vec<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reading: Reading,
}

const EXAMPLES: &str = "Examples:
  pairnet export clicks.pnet -o serving.pnet
  pairnet export clicks.pnet -o device.pnet --max-bytes 64kB --valid held-out.csv";

impl Export {
    pub fn run(self) -> Result<()> {
        let model = Model::open(&self.model)?;
        let valid = self.reading.data(&self.valid);
        check_model_output(&self.output, &[&valid, &Data::file(&self.model)])?;
        let export =
            model.export(ExportOptions { precision: self.precision, max_bytes: self.max_bytes })?;
        let cost = (!self.valid.is_empty()).then(|| model.cost_of(&export, &valid)).transpose()?;
        save_bytes(&self.output, &export.bytes)?;
        if let Some(cost) = &cost {
            show::summary(&cost.summary);
        }
        for warning in &export.warnings {
            show::tell(format_args!("warning: {warning}"));
        }
        show::tell(format_args!("saved {}", printable(&self.output.to_string_lossy())));

        let sizes = [model.bytes().len(), export.bytes.len()];
        let mut object = serde_json::json!({
            "precision": export.precision,
            "model_bytes": sizes[0],
            "bytes": sizes[1],
            "fields": export.fields,
        });
        let line = |name: &str, [before, after]: [String; 2]| [name.to_owned(), before, after];
        let mut lines = vec![line("size", sizes.map(|size| bytes(size as u64)))];
        for Kept { name, values, kept } in
            export.fields.iter().filter(|field| field.kept < field.values)
        {
            lines.push(line(&format!("values of {name}"), [values, kept].map(u32::to_string)));
        }
        if let Some(Cost { model, export, .. }) = cost {
            object["valid_rows"] = model.rows.into();
            let measure = model.measure;
            for (name, before, after) in [
                (measure.name(), measure.of(model.log_loss), measure.of(export.log_loss)),
                ("accuracy", model.accuracy, export.accuracy),
            ] {
                if before.is_nan() {
                    continue;
                }
                let name = &format!("valid {name}");
                let key = name.to_lowercase().replace(' ', "_");
                object[format!("model_{key}")] = before.into();
                object[key] = after.into();
                lines.push(line(name, [Some(before), Some(after)].map(show::optional)));
            }
        }
        if self.json {
            return show::json(&object);
        }
        let heading = format!("{} export", export.precision.name());
        show::print(show::headed_table("<>", &["", "model", &heading], lines))
    }
}

fn size(text: &str) -> Result<u64, String> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let factor = match unit.to_ascii_lowercase().trim_end_matches('b') {
        "" => Some(1e0),
        "k" => Some(1e3),
        "m" => Some(1e6),
        "g" => Some(1e9),
        "ki" => Some(1024f64),
        "mi" => Some(1024f64.powi(2)),
        "gi" => Some(1024f64.powi(3)),
        _ => None,
    };
    let number = number.trim().parse::<f64>().ok().filter(|&number| number > 0.0);
    let bytes = number.zip(factor).map(|(number, factor)| (number * factor) as u64);
    bytes.ok_or_else(|| "give a size, as in 64000, 64kB, 64KiB or 1.5MB".to_owned())
}
