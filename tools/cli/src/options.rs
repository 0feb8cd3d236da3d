//! The options that several subcommands share.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use pairnet::Data;
use pairnet::read::{Format, ReadOptions};

/// How files are read.
#[derive(Args)]
#[command(next_help_heading = "Reading")]
pub struct Reading {
    /// csv, jsonl, vw, ffm, libsvm, parquet or idx [default: by the extension, or as the model was trained]
    #[arg(long, value_parser = format)]
    format: Option<Format>,
    /// The character between cells [default: comma, tab, semicolon or bar, whichever fits]
    #[arg(long, value_name = "C", value_parser = ReadOptions::delimiter)]
    delimiter: Option<u8>,
    /// The decimal mark, . or , which also drops separators between thousands
    #[arg(long, value_name = "C", value_parser = ReadOptions::decimal)]
    decimal: Option<u8>,
    /// The first row is data; columns are named 1, 2, … or as in training
    #[arg(long)]
    no_header: bool,
    /// Names for the columns of data without a header, or namespaces that the first rows lack
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    columns: Vec<String>,
    /// Count and report bad rows, rather than stop at the first
    #[arg(long)]
    skip_bad_rows: bool,
    /// The labels of IDX images, for the dense networks
    #[arg(long, value_name = "FILE")]
    label_file: Option<PathBuf>,
}

impl Reading {
    pub fn data(&self, paths: &[PathBuf]) -> Data {
        let Self { format, delimiter, decimal, no_header, skip_bad_rows, .. } = *self;
        Data::new(paths).with(ReadOptions {
            format,
            delimiter,
            decimal,
            no_header,
            columns: self.columns.clone(),
            skip_bad_rows,
            label_file: self.label_file.clone(),
        })
    }
}

fn format(name: &str) -> Result<Format, &'static str> {
    Format::named(name).ok_or("no such format")
}

/// A duration with its unit, or a number of seconds.
pub fn duration(text: &str) -> Result<Duration, humantime::DurationError> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.map_or_else(|| humantime::parse_duration(text), Ok)
}
