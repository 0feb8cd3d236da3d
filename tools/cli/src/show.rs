//! Output: results on standard output, and notices on standard error.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::path::Path;

use pairnet::metrics::{Measure, Metrics};
use pairnet::score::Summary;
use pairnet::text::printable;
use pairnet::write::Replacement;
use pairnet::{Error, Result};
use serde::Serialize;

/// Standard output. If that is a terminal, control characters in the data cannot steer it.
pub fn stdout() -> Box<dyn Write + Send> {
    let out = io::stdout();
    if out.is_terminal() { Box::new(Escaping(out)) } else { Box::new(out) }
}

/// Writes control characters other than line breaks as JSON escapes them, so that JSON stays valid.
/// Each write must hold whole characters.
struct Escaping<W>(W);

impl<W: Write> Write for Escaping<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut escaped = String::with_capacity(bytes.len());
        for character in String::from_utf8_lossy(bytes).chars() {
            if character.is_control() && character != '\n' {
                escaped += &format!("\\u{:04x}", u32::from(character));
            } else {
                escaped.push(character);
            }
        }
        self.0.write_all(escaped.as_bytes()).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Prints a result, and a line break.
pub fn print(text: impl Display) -> Result<()> {
    writeln!(stdout(), "{text}").map_err(Error::io("standard output"))
}

pub fn json(object: &impl Serialize) -> Result<()> {
    let text = serde_json::to_string(object);
    print(text.map_err(|error| Error::io("standard output")(error.into()))?)
}

/// Prints a notice. One that cannot be delivered is no reason to fail.
pub fn tell(text: impl Display) {
    _ = writeln!(io::stderr(), "{text}");
}

pub fn summary(summary: &Summary) {
    for message in summary.messages() {
        tell(format_args!("warning: {message}"));
    }
}

/// Gives `write` standard output, or a file that replaces `path` if and when it succeeds.
pub fn to_output<T>(
    path: Option<&Path>,
    write: impl FnOnce(&mut (dyn Write + Send)) -> Result<T>,
) -> Result<T> {
    let Some(path) = path.filter(|path| *path != Path::new("-")) else {
        return write(&mut stdout());
    };
    let mut file = Replacement::new(path)?;
    let result = write(&mut file)?;
    file.finish().map(|()| result)
}

/// Lines of aligned columns. `alignments` has `<` or `>` for each, and the last goes for any more.
pub fn table(
    alignments: &str,
    rows: impl IntoIterator<Item = impl IntoIterator<Item = String>>,
) -> String {
    const WIDEST: usize = 60;
    let mut widths = Vec::new();
    let mut cells = Vec::new();
    for row in rows {
        let row: Vec<_> = row.into_iter().map(|cell| printable(&cell)).collect();
        widths.resize(widths.len().max(row.len()), 0);
        for (width, cell) in widths.iter_mut().zip(&row) {
            *width = cell.chars().count().clamp(*width, WIDEST);
        }
        cells.push(row);
    }
    let line = |row: &Vec<String>| {
        let mut line = String::new();
        for (at, (cell, &width)) in row.iter().zip(&widths).enumerate() {
            line += &match alignments.as_bytes()[at.min(alignments.len() - 1)] {
                b'<' => format!("{cell:<width$}  "),
                _ => format!("{cell:>width$}  "),
            };
        }
        line.trim_end().to_owned()
    };
    cells.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// The same, under a line of headings.
pub fn headed_table<Row: IntoIterator<Item = String>>(
    alignments: &str,
    headings: &[&str],
    rows: impl IntoIterator<Item = Row>,
) -> String {
    let headings = headings.iter().map(|&heading| heading.to_owned()).collect();
    let rows = rows.into_iter().map(Vec::from_iter);
    table(alignments, [headings].into_iter().chain(rows))
}

/// A name, and what it is.
pub type Fact = [String; 2];

pub fn fact(name: &str, value: impl Display) -> Fact {
    [name.to_owned(), value.to_string()]
}

pub fn facts(facts: Vec<Fact>) -> String {
    table("<", facts)
}

/// Those of some tables that are not empty, with a blank line between them.
pub fn blocks(blocks: impl IntoIterator<Item = String>) -> String {
    blocks.into_iter().filter(|block| !block.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// A measure that some data does not have.
pub fn optional(measure: Option<f64>) -> String {
    measure.map_or("-".to_owned(), |measure| format!("{measure:.4}"))
}

pub fn rows(rows: u64, positives: Option<u64>) -> String {
    match positives {
        Some(positives) => format!("{rows} ({positives} positive, {} negative)", rows - positives),
        None => rows.to_string(),
    }
}

/// A figure with four decimals, or with four digits if it is tiny, as an amount in a large unit is.
pub fn figure(figure: f64) -> String {
    if figure != 0.0 && figure.abs() < 1e-3 {
        format!("{figure:.3e}")
    } else {
        format!("{figure:.4}")
    }
}

/// A loss and that of a constant, in this measure.
pub fn loss(measure: Measure, loss: f64, constant: f64) -> String {
    let [loss, constant] = [loss, constant].map(|loss| figure(measure.of(loss)));
    format!("{loss} (a constant has {constant})")
}

/// What a constant answer scores, if one of two classes is so rare that accuracy says little.
fn constant_accuracy(metrics: &Metrics) -> Option<String> {
    const RARE: f64 = 0.05;
    let positives = metrics.positives? as f64 / metrics.rows as f64;
    let answer = if positives < 0.5 { "negative" } else { "positive" };
    let right = positives.max(1.0 - positives);
    (right > 1.0 - RARE).then(|| format!("always answering {answer} gets {right:.4} of the rows"))
}

/// The metrics, with `prefix` before each name.
pub fn measures(prefix: &str, metrics: &Metrics) -> Vec<Fact> {
    let has_two_classes = metrics.positives.is_some();
    let constant = constant_accuracy(metrics);
    let accuracy = optional(Some(metrics.accuracy));
    let beside_constant = format!("{accuracy} ({})", constant.as_deref().unwrap_or_default());
    let has_amounts = metrics.mae.is_some();
    let all = [
        ("rows", rows(metrics.rows, metrics.positives), true),
        (
            metrics.measure.name(),
            loss(metrics.measure, metrics.log_loss, metrics.constant_log_loss),
            true,
        ),
        ("MAE", metrics.mae.map(figure).unwrap_or_default(), has_amounts),
        ("AUC", optional(metrics.auc), has_two_classes),
        ("average precision", optional(metrics.average_precision), has_two_classes),
        ("accuracy", accuracy, constant.is_none() && !has_amounts),
        ("calibration", optional(metrics.calibration), has_two_classes || has_amounts),
        ("accuracy", beside_constant, constant.is_some()),
    ];
    let shown = all.into_iter().filter(|&(_, _, applies)| applies);
    shown.map(|(name, value, _)| [format!("{prefix}{name}"), value]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_do_not_reach_a_terminal() {
        let mut terminal = Escaping(Vec::new());
        terminal.write_all(b"a\x1b[2J\r\xc2\x9b\x9b\n").unwrap();
        assert_eq!(terminal.0, "a\\u001b[2J\\u000d\\u009b\u{fffd}\n".as_bytes());
    }
}
