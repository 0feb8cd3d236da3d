//! The groups of options that several subcommands share.

use std::path::PathBuf;

use clap::Args;
use pairnet::Data;
use pairnet::read::{Format, ReadOptions};
use pairnet::schema::SchemaOptions;

/// How files are read.
#[derive(Args)]
#[command(next_help_heading = "Reading")]
pub struct Reading {
    /// csv, vw, ffm, libsvm, parquet or idx [default: by the extension, or as the model was trained]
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

/// How columns become fields.
#[derive(Args)]
#[command(next_help_heading = "Columns")]
pub struct Columns {
    /// The label [default: the column named label, click, target, class or y]
    #[arg(long, value_name = "COL")]
    label: Option<String>,
    /// The positive class, unless labels are 0/1, -1/1, true/false or yes/no
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true)]
    positive: Option<String>,
    /// A column of example weights
    #[arg(long, value_name = "COL")]
    weight: Option<String>,
    /// Use only these columns, as in a,b or 2-14
    #[arg(long = "use", value_name = "COLS", value_delimiter = ',')]
    only: Vec<String>,
    /// Leave these columns out
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Cut these columns into bins
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    numeric: Vec<String>,
    /// Take these columns as they are spelled
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    categorical: Vec<String>,
    /// A column with several values in a cell, as in genres=+ (repeats)
    #[arg(long, value_name = "COL=SEPARATOR", value_parser = column_and_separator)]
    multi: Vec<(String, String)>,
    /// A column whose values carry weights: genres=: reads drama:0.7 (repeats)
    #[arg(long, value_name = "COL=SEPARATOR", value_parser = column_and_separator)]
    value_weights: Vec<(String, String)>,
    /// Make hour and weekday fields of ISO or Unix times, or as in 'at=%d/%m/%Y %H:%M' (repeats)
    #[arg(long, value_name = "COL[=FORMAT]")]
    time: Vec<String>,
    /// Add a field that crosses these columns (repeats)
    #[arg(long, value_name = "A,B")]
    cross: Vec<String>,
    /// What means "missing", besides an empty cell [default: NA,N/A,NaN,null,None,\N]
    #[arg(long, value_name = "VALUES", value_delimiter = ',', allow_hyphen_values = true)]
    missing: Option<Vec<String>>,
    /// The bins of a numeric column [default: 32]
    #[arg(long, value_name = "N")]
    bins: Option<usize>,
    /// The rows that tell numbers from categories; 0 starts at once [default: 20000]
    #[arg(long, value_name = "N")]
    sample_rows: Option<usize>,
}

impl Columns {
    pub fn options(&self) -> SchemaOptions {
        let time = |text: &String| {
            text.split_once('=').map_or((text.clone(), None), |(column, format)| {
                (column.into(), Some(format.into()))
            })
        };
        SchemaOptions {
            label: self.label.clone(),
            positive: self.positive.clone(),
            weight: self.weight.clone(),
            only: self.only.clone(),
            ignore: self.ignore.clone(),
            numeric: self.numeric.clone(),
            categorical: self.categorical.clone(),
            multi: self.multi.clone(),
            value_weights: self.value_weights.clone(),
            time: self.time.iter().map(time).collect(),
            crosses: lists(&self.cross),
            missing: self.missing.clone(),
            bins: self.bins,
            sample_rows: self.sample_rows,
        }
    }
}

/// The names in each use of an option that repeats.
pub fn lists(uses: &[String]) -> Vec<Vec<String>> {
    uses.iter().map(|names| names.split(',').map(String::from).collect()).collect()
}

fn format(name: &str) -> Result<Format, String> {
    Format::named(name).ok_or_else(|| "no such format".to_owned())
}

fn column_and_separator(text: &str) -> Result<(String, String), String> {
    let parts = text.split_once('=').filter(|(_, separator)| !separator.is_empty());
    parts
        .map(|(column, separator)| (column.into(), separator.into()))
        .ok_or_else(|| "write it as in genres=+".to_owned())
}
