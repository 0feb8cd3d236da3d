//! `pairnet report`.

use std::path::PathBuf;

use clap::Args;
use pairnet::model::check_text_output;
use pairnet::{Error, Model, Result};

use crate::options::Reading;
use crate::show;

/// Write one self-contained HTML page on how well a model predicts, and what it relies on
#[derive(Args)]
pub struct Report {
    /// A trained model
    model: PathBuf,
    /// Labelled rows, best not learned from
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// The page to write, or - for standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The page's heading [default: the model's file name]
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    #[command(flatten)]
    reading: Reading,
}

impl Report {
    pub fn run(self) -> Result<()> {
        let model = Model::open(&self.model)?;
        let data = self.reading.data(&self.data);
        check_text_output(&self.output, &[&data])?;
        let file_name = self.model.file_name().unwrap_or_default().to_string_lossy();
        let title = self.title.as_deref().unwrap_or(&file_name);
        let report = model.predictor()?.report(title, &model.info()?, &data)?;
        show::summary(&report.summary);
        show::to_output(Some(&self.output), |out| {
            out.write_all(report.html.as_bytes()).map_err(Error::io(&self.output))
        })
    }
}
