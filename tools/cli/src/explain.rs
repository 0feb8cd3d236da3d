//! `pairnet explain`.

use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use pairnet::explain::{
    ExplainedRows, Importance, Ranked, RowExplanation, RowOptions, ValueEffect, ValueEffects,
};
use pairnet::model::check_text_output;
use pairnet::score::Summary;
use pairnet::text::{push_csv_cell, push_float};
use pairnet::write::save_bytes;
use pairnet::{Data, Error, Model, Predictor, Result};

use crate::options::Reading;
use crate::show;

/// Rank fields, pairs or values by what they add, or give the reasons for each row's prediction
#[derive(Args)]
pub struct Explain {
    /// A trained model
    model: PathBuf,
    /// Rows like those that the model is used on, best not learned from; labels are not needed
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// List the values and combinations that raise and lower the prediction most
    #[arg(long, conflicts_with_all = ["per_row", "svg"])]
    values: bool,
    /// Write CSV with what moves each row's logit most from an average row's
    #[arg(long)]
    per_row: bool,
    /// With --per-row, write these columns of the data first
    #[arg(long, value_name = "COLS", value_delimiter = ',', requires = "per_row")]
    with_columns: Vec<String>,
    /// With --per-row, typical rows to take the average row from [default: DATA]
    #[arg(long, value_name = "FILE", requires = "per_row")]
    baseline: Option<PathBuf>,
    /// How many pairs, values each way, or contributions of a row to show [default: 15, 10, or 5]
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
            let baseline = self.baseline.map(|path| self.reading.data(&[path]));
            let options =
                RowOptions { top, columns: &self.with_columns, baseline: baseline.as_ref() };
            return write(&predictor, &data, options).map(|summary| show::summary(&summary));
        }
        if self.values {
            let effects = predictor.value_effects(&data, self.top.unwrap_or(10))?;
            show::summary(&effects.summary);
            return if self.json { show::json(&effects) } else { show::print(values(&effects)) };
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

fn values(effects: &ValueEffects) -> String {
    let line = |value: &ValueEffect| {
        [
            format!("{:+.3}", value.effect),
            value.rows.to_string(),
            format!("{:.2}%", 100.0 * value.share),
            value.name.clone(),
        ]
    };
    let mut parts = Vec::new();
    for (title, list) in [("value", &effects.values), ("combination", &effects.combinations)] {
        if !list.is_empty() {
            let headings = ["effect", "rows", "share", title];
            parts.push(show::headed_table(">>><", &headings, list.iter().map(line)));
        }
    }
    parts.push(format!(
        "An effect is what a value adds to the logit, against the average of these {} rows.\nA combination's counts only what it adds beyond its values' separate effects.",
        effects.rows
    ));
    parts.join("\n\n")
}

fn write(bytes: &[u8]) -> Result<()> {
    show::stdout().write_all(bytes).map_err(Error::io("standard output"))
}

fn rows_as_csv(predictor: &Predictor, data: &Data, options: RowOptions) -> Result<Summary> {
    let ranks = 1..=options.top;
    let pairs: String =
        ranks.clone().map(|rank| format!("fields_{rank},contribution_{rank},")).collect();
    let reasons: String = ranks.map(|rank| format!(",reason_{rank}")).collect();
    let lines = |ExplainedRows { columns, rows }: ExplainedRows| {
        let mut header = Vec::new();
        for name in columns {
            push_csv_cell(&mut header, name.as_bytes());
            header.push(b',');
        }
        header.extend(format!("prediction,logit,{pairs}rest{reasons}\n").bytes());
        let mut body = Vec::new();
        for row in &rows {
            if let Some(row) = row {
                push_row(&mut body, row);
            }
            body.push(b'\n');
        }
        (header, body)
    };
    let mut is_first = true;
    predictor.explain_rows(data, options, lines, |(header, body)| {
        if std::mem::take(&mut is_first) {
            write(&header)?;
        }
        write(&body)
    })
}

fn push_row(out: &mut Vec<u8>, row: &RowExplanation) {
    for (_, text) in &row.columns {
        push_csv_cell(out, text.as_bytes());
        out.push(b',');
    }
    for number in [row.prediction, row.logit] {
        push_float(out, number);
        out.push(b',');
    }
    for contribution in &row.contributions {
        push_csv_cell(out, contribution.fields.join("*").as_bytes());
        out.push(b',');
        push_float(out, contribution.value);
        out.push(b',');
    }
    push_float(out, row.rest);
    for contribution in &row.contributions {
        out.push(b',');
        push_csv_cell(out, contribution.name.as_bytes());
    }
}

/// One object with a list of rows, written as the rows are read.
fn rows_as_json(predictor: &Predictor, data: &Data, options: RowOptions) -> Result<Summary> {
    let items = |ExplainedRows { rows, .. }: ExplainedRows| {
        let item = |row| serde_json::to_string(row).expect("a row's keys are text");
        rows.iter().map(item).collect::<Vec<_>>().join(",\n")
    };
    let mut has_begun = false;
    let summary = predictor.explain_rows(data, options, items, |items| {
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
