//! `pairnet info`.

use std::path::PathBuf;

use clap::Args;
use pairnet::info::{DenseTraining, Family, FieldInfo, Info, SparseTraining};
use pairnet::target::Target;
use pairnet::text::{bytes, listed, quoted};
use pairnet::{Model, Result};

use crate::show::{self, Fact, fact};

/// Describe a model: its shape, fields and settings
#[derive(Args)]
pub struct Describe {
    /// A trained model
    model: PathBuf,
    /// Compare every block of the file with its checksum
    #[arg(long)]
    verify: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Describe {
    pub fn run(self) -> Result<()> {
        let model = Model::open(&self.model)?;
        if self.verify {
            model.verify()?;
        }
        let info = model.info()?;
        let size = model.size();
        if self.json {
            let mut object = serde_json::json!(info);
            object["format_version"] = model.file().version().into();
            object["bytes"] = size.into();
            object["verified"] = self.verify.into();
            return show::json(&object);
        }
        let verified = if self.verify { ", verified" } else { "" };
        let mut facts = vec![
            fact("model", headline(&info)),
            fact("file", format!("{}, {} weights{verified}", bytes(size), info.precision.name())),
            fact("rows learned", info.rows),
        ];
        facts.extend(reading(&info));
        facts.extend(learning(&info));
        facts.push(fact("device scratch", format!("{} bytes", info.scratch_bytes)));
        facts.push(fact("SIMD", info.simd));
        show::print(show::blocks([show::facts(facts), fields(&info), crosses(&info)]))
    }
}

/// A model's shape, in one line.
pub fn headline(info: &Info) -> String {
    let counted =
        |count: usize, what: &str| format!("{count} {what}{}", if count == 1 { "" } else { "s" });
    match &info.family {
        Family::Sparse { unit: Some(unit), width, units, fields, .. } => {
            let units = counted(*units, &format!("{unit} unit"));
            format!("pair network, {}, width {width}, {units}", counted(fields.len(), "field"))
        }
        Family::Sparse { fields, .. } => {
            let name =
                if info.objective == "binary" { "logistic regression" } else { "linear model" };
            format!("{name}, {}", counted(fields.len(), "field"))
        }
        Family::Dense { sizes, activation, weights, .. } => {
            let sizes = sizes.iter().map(u32::to_string).collect::<Vec<_>>().join("-");
            match activation {
                Some(activation) => {
                    format!("multilayer perceptron {sizes}, {activation} units, {weights} weights")
                }
                None if info.classes.is_empty() => {
                    format!("linear regression {sizes}, {weights} weights")
                }
                None => format!("softmax regression {sizes}, {weights} weights"),
            }
        }
    }
}

/// Which columns it reads, apart from those of its fields, and its classes.
pub fn reading(info: &Info) -> Vec<Fact> {
    const MOST_INPUTS_SHOWN: usize = 12;
    let mut facts = Vec::new();
    match &info.family {
        Family::Sparse { label: Some(label), .. } => {
            let Target { column, positive, .. } = &**label;
            let column = column.as_deref().unwrap_or_default();
            let positive = positive.as_ref().map(|positive| format!(" (positive: {positive})"));
            facts.push(fact("label", format!("{column}{}", positive.unwrap_or_default())));
        }
        Family::Sparse { .. } => {}
        Family::Dense { label, .. } => {
            let inputs = match &info.columns[..] {
                [first, .., last] if info.columns.len() > MOST_INPUTS_SHOWN => {
                    format!("{} to {}", quoted(first), quoted(last))
                }
                few => listed(few),
            };
            facts.extend([fact("inputs", inputs), fact("label", label)]);
        }
    }
    if info.objective != "binary" && info.classes.is_empty() {
        facts.push(fact("objective", info.objective));
    }
    facts.extend(info.exposure.as_ref().map(|column| fact("exposure", column)));
    if !info.classes.is_empty() {
        facts.push(fact("classes", listed(&info.classes)));
    }
    facts.extend(info.weight.as_ref().map(|column| fact("weight", column)));
    facts
}

fn learning(info: &Info) -> Vec<Fact> {
    match &info.family {
        Family::Sparse { training: Some(training), .. } => {
            let SparseTraining {
                optimizer, learning_rate, forget, negative_rate, max_values, ..
            } = *training;
            let mut facts =
                vec![fact("optimizer", format!("{optimizer}, learning rate {learning_rate}"))];
            if forget < 1.0 {
                facts.push(fact("forget", forget));
            }
            if negative_rate < 1.0 {
                facts.push(fact("negative rate", negative_rate));
            }
            let cap = bytes(training.memory_cap);
            facts.push(fact("max values", format!("{max_values} a field, in at most {cap}")));
            let SparseTraining { device_bytes, device_max_values, .. } = training;
            let ram =
                format!("{device_bytes} bytes at {device_max_values} values a field, and new rows");
            facts.push(fact("device learning", ram));
            facts
        }
        Family::Dense { training: Some(training), .. } => {
            let DenseTraining { optimizer, learning_rate, rate_falls, batch_size, .. } = *training;
            let falling = if rate_falls { " and falling" } else { "" };
            let rule = format!(
                "{optimizer}, learning rate {learning_rate}{falling}, batches of {batch_size}"
            );
            vec![fact("optimizer", rule)]
        }
        _ => vec![fact("optimizer", "none: this is an export")],
    }
}

/// The table of a sparse model's fields.
pub fn fields(info: &Info) -> String {
    let Family::Sparse { fields, .. } = &info.family else { return String::new() };
    let line =
        |field: &FieldInfo| [field.name.clone(), field.read_as.clone(), field.values.to_string()];
    show::headed_table("<<>", &["field", "read as", "values"], fields.iter().map(line))
}

/// The list of the crosses that a sparse model has chosen, if it has any.
pub fn crosses(info: &Info) -> String {
    match &info.family {
        Family::Sparse { crosses, .. } if !crosses.is_empty() => {
            let lines = crosses.iter().map(|fields| [fields.join(" × ")]);
            show::headed_table("<", &["automatic cross"], lines)
        }
        _ => String::new(),
    }
}
