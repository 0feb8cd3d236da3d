//! `pairnet predict`.

use std::path::PathBuf;

use clap::Args;
use pairnet::{Error, Model, Result};

use crate::options::Reading;
use crate::show;

/// Write one line for each row: the probability that it is a positive, or a dense network's class
#[derive(Args)]
pub struct Predict {
    /// A trained model
    model: PathBuf,
    /// Files or folders, plain, gzip or zstd, or - for standard input
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// Write to this file, not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write CSV with a header: these columns of the data, then the prediction
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    with_columns: Vec<String>,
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
        let (model, data) = (Model::open(&self.model)?, self.reading.data(&self.data));
        if model.is_dense() && !self.context.is_empty() {
            return Err(Error::usage("--context is for the sparse models"));
        }
        self.output.iter().try_for_each(|path| show::check_text_output(path, &[&data]))?;
        let summary = show::to_output(self.output.as_deref(), |out| {
            if model.is_dense() {
                model.dense_predictor()?.write_predictions(
                    &data,
                    &self.with_columns,
                    self.proba,
                    out,
                )
            } else {
                model.predictor()?.write_candidates(&self.context, &data, &self.with_columns, out)
            }
        })?;
        show::summary(&summary);
        Ok(())
    }
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (column, cell) = text.split_once('=').ok_or("write it as in user=1234")?;
    Ok((column.to_owned(), cell.to_owned()))
}
