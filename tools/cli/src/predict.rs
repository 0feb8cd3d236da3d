//! `pairnet predict`.

use std::path::PathBuf;

use clap::Args;
use pairnet::model::check_text_output;
use pairnet::score::{OutputOptions, Top};
use pairnet::write::OutputFormat;
use pairnet::{Model, Result};

use crate::options::Reading;
use crate::show;

/// Write one line for each row: the probability that it is a positive, or a dense network's class
#[derive(Args)]
pub struct Predict {
    /// A trained model
    model: PathBuf,
    /// Files or folders, plain or compressed, or - for standard input
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// Write to this file, in the format of its name: .parquet, or .csv, .tsv or .jsonl with any .gz or .zst
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write CSV with a header: these columns of the data, then the prediction
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    with_columns: Vec<String>,
    /// Write only the K rows with the highest predictions, best first, with all columns unless some are named
    #[arg(long, value_name = "K")]
    top: Option<usize>,
    /// With --top, keep the best rows for each value of this column
    #[arg(long, value_name = "COL", requires = "top")]
    by: Option<String>,
    /// A cell that all rows share and the data leaves out, as for one user's candidates (repeats)
    #[arg(long, value_name = "COL=VALUE", value_parser = assignment)]
    context: Vec<(String, String)>,
    /// For a dense network, write the probabilities of all classes, in the order that info lists them
    #[arg(long)]
    proba: bool,
    #[command(flatten)]
    reading: Reading,
}

impl Predict {
    pub fn run(self) -> Result<()> {
        let model = Model::open(&self.model)?;
        let predictor = model.predictor()?;
        let data = self.reading.data(&self.data);
        let options = OutputOptions {
            columns: self.with_columns,
            context: self.context,
            all_classes: self.proba,
            format: self.output.as_deref().map(OutputFormat::of).transpose()?.unwrap_or_default(),
            top: self.top.map(|rows| Top { rows, by: self.by }),
        };
        if let Some(output) = &self.output {
            check_text_output(output, &[&data])?;
        }
        let summary = show::to_output(self.output.as_deref(), |out| {
            predictor.write_predictions(&data, &options, out)
        })?;
        show::summary(&summary);
        Ok(())
    }
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (column, cell) = text.split_once('=').ok_or("write it as in user=1234")?;
    Ok((column.to_owned(), cell.to_owned()))
}
