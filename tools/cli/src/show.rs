//! Output: results on standard output, and notices on standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use pairnet::info::FieldInfo;
use pairnet::metrics::Metrics;
use pairnet::read::Format;
use pairnet::score::Summary;
use pairnet::text::{printable, quoted};
use pairnet::write::Replacement;
use pairnet::{Data, Error, Model, Result};
use serde::Serialize;

/// Prints a result, and a line break.
pub fn print(text: impl Display) -> Result<()> {
    writeln!(io::stdout(), "{text}").map_err(Error::io("standard output"))
}

pub fn json(object: &impl Serialize) -> Result<()> {
    print(
        serde_json::to_string(object)
            .map_err(|error| Error::io("standard output")(error.into()))?,
    )
}

/// Prints a notice. One that cannot be delivered is no reason to fail.
pub fn tell(text: impl Display) {
    _ = writeln!(io::stderr(), "{text}");
}

pub fn summary(summary: &Summary) {
    summary
        .skipped
        .notice()
        .map(|notice| notice.to_string())
        .iter()
        .chain(&summary.warnings)
        .for_each(|text| tell(format_args!("warning: {text}")));
}

/// Fails if `output` cannot be written, or is one of the files that the command reads.
fn check_output(output: &Path, data: &[&Data]) -> Result<()> {
    data.iter().try_for_each(|data| data.check_not_at(output))?;
    Replacement::check(output)
}

/// Like [`check_output`], and also fails on data that `-o` has taken from a list of files.
pub fn check_model_output(output: &Path, data: &[&Data]) -> Result<()> {
    check_output(output, data)?;
    if Format::of(output).is_some() && output.is_file() && Model::open(output).is_err() {
        let name = quoted(&output.to_string_lossy());
        return Err(Error::usage(format!(
            "{name} is a data file, not a model; write to another file"
        )));
    }
    Ok(())
}

/// Like [`check_output`], and also fails on a model, which text should not replace.
pub fn check_text_output(output: &Path, data: &[&Data]) -> Result<()> {
    if output.is_file() && Model::open(output).is_ok() {
        let name = quoted(&output.to_string_lossy());
        return Err(Error::usage(format!("{name} is a model; write to another file")));
    }
    check_output(output, data)
}

/// Gives `write` standard output, or a file that replaces `path` if and when it succeeds.
pub fn to_output<T>(
    path: Option<&Path>,
    write: impl FnOnce(&mut (dyn Write + Send)) -> Result<T>,
) -> Result<T> {
    let Some(path) = path.filter(|path| *path != Path::new("-")) else {
        return write(&mut io::stdout());
    };
    let mut file = Replacement::new(path)?;
    let result = write(&mut file)?;
    file.finish().map(|()| result)
}

/// Lines of aligned columns. `alignments` has `<` or `>` for each.
pub fn table<const N: usize>(
    alignments: &[u8; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    wide_table(alignments, rows)
}

/// Like [`table`], for a number of columns that depends on the data.
pub fn wide_table(
    alignments: &[u8],
    rows: impl IntoIterator<Item = impl IntoIterator<Item = String>>,
) -> String {
    let rows: Vec<Vec<_>> = rows
        .into_iter()
        .map(|row| row.into_iter().map(|cell| printable(&cell)).collect())
        .collect();
    let width =
        |at: usize| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0).min(60);
    let widths: Vec<_> = (0..alignments.len()).map(width).collect();
    let line = |row: &Vec<String>| {
        let cell = |at: usize| match (alignments[at], &row[at], widths[at]) {
            (b'<', text, width) => format!("{text:<width$}"),
            (_, text, width) => format!("{text:>width$}"),
        };
        (0..row.len()).map(cell).collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// Lines of a name and what it is.
pub fn facts(facts: impl IntoIterator<Item = (&'static str, String)>) -> String {
    table(b"<<", facts.into_iter().map(|(name, fact)| [name.to_owned(), fact]))
}

pub fn fields(fields: &[FieldInfo]) -> String {
    let line =
        |field: &FieldInfo| [field.name.clone(), field.read_as.clone(), field.values.to_string()];
    table(
        b"<<>",
        [["field", "read as", "values"].map(String::from)]
            .into_iter()
            .chain(fields.iter().map(line)),
    )
}

/// A measure that some data does not have.
pub fn optional(measure: Option<f64>) -> String {
    measure.map_or("-".to_owned(), |measure| format!("{measure:.4}"))
}

pub fn rows(rows: u64, positives: u64) -> String {
    format!("{rows} ({positives} positive, {} negative)", rows - positives)
}

pub fn log_loss(log_loss: f64, constant: f64) -> String {
    format!("{log_loss:.4} (a constant has {constant:.4})")
}

/// The values of [`Metrics`], to go with their names.
pub fn measures(metrics: &Metrics) -> [String; 5] {
    let Metrics { log_loss: loss, constant_log_loss, accuracy, auc, calibration, .. } = *metrics;
    [
        rows(metrics.rows, metrics.positives),
        log_loss(loss, constant_log_loss),
        optional(auc),
        optional(Some(accuracy)),
        optional(calibration),
    ]
}
