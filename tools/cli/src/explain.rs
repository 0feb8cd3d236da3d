//! `pairnet explain`.

use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use pairnet::explain::{Importance, Ranked, RowExplanation};
use pairnet::model::check_text_output;
use pairnet::score::Summary;
use pairnet::text::{push_csv_cell, push_float};
use pairnet::write::save_bytes;
use pairnet::{Data, Error, Model, Predictor, Result};

use crate::options::Reading;
use crate::show;

/// Rank fields and pairs by what they add, or split each row's prediction among them
#[derive(Args)]
pub struct Explain {
    /// A trained model
    model: PathBuf,
    /// Rows like those that the model is used on, best not learned from; labels are not needed
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// Write CSV with each row's largest contributions, which with the rest sum to its logit
    #[arg(long)]
    per_row: bool,
    /// How many pairs, or contributions of a row, to show [default: 15, or 5]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Also draw a heat map into this file
    #[arg(long, value_name = "FILE", conflicts_with = "per_row")]
    svg: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reading: Reading,
}

impl Explain {
    pub fn run(self) -> Result<()> {
        let model = Model::open(&self.model)?;
        let data = self.reading.data(&self.data);
        let predictor = model.predictor()?;
        if self.per_row {
            let top = self.top.unwrap_or(5).min(predictor.most_contributions()?);
            let write = if self.json { rows_as_json } else { rows_as_csv };
            return write(&predictor, &data, top).map(|summary| show::summary(&summary));
        }
        if let Some(path) = &self.svg {
            check_text_output(path, &[&data])?;
        }
        let importance = predictor.importance(&data)?;
        show::summary(&importance.summary);
        if let Some(path) = &self.svg {
            save_bytes(path, importance.heat_map().as_bytes())?;
        }
        if self.json {
            show::json(&importance)
        } else {
            show::print(text(&importance, self.top.unwrap_or(15)))
        }
    }
}

fn text(importance: &Importance, top: usize) -> String {
    let table = |(title, list, most): (&str, &Vec<Ranked>, usize)| {
        let best = list.first()?.score.max(f64::MIN_POSITIVE);
        let line = |ranked: &Ranked| {
            [
                ranked.fields.join(" × "),
                format!("{:.5}", ranked.score),
                "█".repeat((24.0 * ranked.score / best).round() as usize),
            ]
        };
        Some(show::headed_table("<><", &[title, "score"], list.iter().take(most).map(line)))
    };
    let lists = [
        ("field", &importance.fields, usize::MAX),
        ("pair", &importance.pairs, top),
        ("interaction", &importance.interactions, top),
    ];
    let mut parts: Vec<_> = lists.into_iter().filter_map(table).collect();
    parts.push(format!(
        "A score is the log loss that the model would expect to lose on these {} rows without it.\nA pair's counts only what it adds beyond its fields' separate effects.",
        importance.rows
    ));
    if !importance.pairs.is_empty() {
        parts.push(format!("The best pairs, for --kind logistic:\n  {}", importance.cross_flags));
    }
    parts.join("\n\n")
}

fn write(bytes: &[u8]) -> Result<()> {
    show::stdout().write_all(bytes).map_err(Error::io("standard output"))
}

fn rows_as_csv(predictor: &Predictor, data: &Data, top: usize) -> Result<Summary> {
    let lines = |rows: &mut dyn Iterator<Item = Option<RowExplanation>>| {
        let mut out = Vec::new();
        for row in rows {
            if let Some(RowExplanation { prediction, logit, contributions, rest }) = row {
                for number in [prediction, logit] {
                    push_float(&mut out, number);
                    out.push(b',');
                }
                for contribution in contributions {
                    push_csv_cell(&mut out, contribution.fields.join("*").as_bytes());
                    out.push(b',');
                    push_float(&mut out, contribution.value);
                    out.push(b',');
                }
                push_float(&mut out, rest);
            }
            out.push(b'\n');
        }
        out
    };
    let pairs: String =
        (1..=top).map(|rank| format!("fields_{rank},contribution_{rank},")).collect();
    let mut header = format!("prediction,logit,{pairs}rest\n").into_bytes();
    predictor.explain_rows(data, top, lines, |lines| {
        write(&[std::mem::take(&mut header), lines].concat())
    })
}

/// One object with a list of rows, written as the rows are read.
fn rows_as_json(predictor: &Predictor, data: &Data, top: usize) -> Result<Summary> {
    let items = |rows: &mut dyn Iterator<Item = Option<RowExplanation>>| {
        rows.map(|row| serde_json::to_string(&row).expect("a row has no maps"))
            .collect::<Vec<_>>()
            .join(",\n")
    };
    let mut has_begun = false;
    let summary = predictor.explain_rows(data, top, items, |items| {
        if items.is_empty() {
            return Ok(());
        }
        let before = if has_begun { ",\n" } else { "{\"rows\":[\n" };
        has_begun = true;
        write(format!("{before}{items}").as_bytes())
    })?;
    write(if has_begun { b"\n]}\n" } else { b"{\"rows\":[]}\n" })?;
    Ok(summary)
}
