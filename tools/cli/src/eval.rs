//! `pairnet eval`.

use std::path::PathBuf;

use clap::Args;
use pairnet::score::Group;
use pairnet::{Model, Result};

use crate::options::Reading;
use crate::show;

/// Measure a model on labelled data: log loss, AUC, accuracy, calibration, confusion of classes
#[derive(Args)]
pub struct Eval {
    /// A trained model
    model: PathBuf,
    /// Files or folders, plain, gzip or zstd, or - for standard input
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// Also measure the rows of each value of this column
    #[arg(long, value_name = "COL")]
    by: Option<String>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reading: Reading,
}

const NAMES: [&str; 5] = ["rows", "log loss", "AUC", "accuracy", "calibration"];

impl Eval {
    pub fn run(self) -> Result<()> {
        let model = Model::open(&self.model)?;
        if model.is_dense() {
            return crate::dense::eval(
                &model,
                &self.reading.data(&self.data),
                self.by.as_deref(),
                self.json,
            );
        }
        let evaluation =
            model.predictor()?.evaluate(&self.reading.data(&self.data), self.by.as_deref())?;
        show::summary(&evaluation.summary);
        if self.json {
            return show::json(&evaluation);
        }
        show::print(show::facts(NAMES.into_iter().zip(show::measures(&evaluation.metrics))))?;
        let Some(column) = &self.by else { return Ok(()) };
        let header =
            [column, "rows", "positives", NAMES[1], NAMES[2], NAMES[3], NAMES[4]].map(String::from);
        let line = |Group { value, metrics }: &Group| {
            let value = if value.is_empty() { "(missing)" } else { value };
            let [loss, auc, accuracy, calibration] =
                [Some(metrics.log_loss), metrics.auc, Some(metrics.accuracy), metrics.calibration]
                    .map(show::optional);
            [
                value.to_owned(),
                metrics.rows.to_string(),
                metrics.positives.to_string(),
                loss,
                auc,
                accuracy,
                calibration,
            ]
        };
        show::print(format_args!(
            "\n{}",
            show::table(b"<>>>>>>", [header].into_iter().chain(evaluation.by.iter().map(line)))
        ))
    }
}
