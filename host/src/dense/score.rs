//! Classifying whole inputs, in parallel: predictions in order, and metrics.

use std::collections::HashMap;
use std::io::Write;

use pairnet_core::cell::MISSING;
use pairnet_core::objective::{Objective, most_likely};
use serde::Serialize;

use super::metrics::{Outcome, Tally};
use super::rows::{Encoder, Rows};
use super::scaling::Sizes;
use super::{Class, Metrics, Predictor};
use crate::encode::Purpose;
use crate::score::Summary;
use crate::table::{Fault, Table};
use crate::text::{printable, push_csv_cell, push_float, spelling};
use crate::write::Lines;
use crate::{Data, Result};

/// The metrics of a dense model on labelled data.
#[derive(Clone, Debug, Serialize)]
pub struct Evaluation {
    /// Over all rows.
    #[serde(flatten)]
    pub metrics: Metrics,
    /// For each class.
    pub classes: Vec<Class>,
    /// The rows of each class, by the class that they were given.
    pub confusion: Vec<Vec<u64>>,
    /// For each value of the column that was asked for, the most frequent first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub by: Vec<Group>,
    /// What was met on the way.
    #[serde(flatten)]
    pub summary: Summary,
}

/// The metrics of the rows that have one value in a column.
pub type Group = crate::score::Group<Metrics>;

impl Predictor<'_> {
    /// `[row][class]`: the probabilities for each row of `data`, and NaN for any bad row that is
    /// passed over.
    pub fn predict(&self, data: &Data) -> Result<(Vec<f32>, Summary)> {
        let probabilities = |_: &dyn Table, rows: &Rows, mut logits: Vec<f32>| {
            for (row, logits) in logits.chunks_mut(self.classes().len()).enumerate() {
                if rows.is_sound(row) {
                    Objective::Multiclass.link(logits)
                } else {
                    logits.fill(f32::NAN)
                }
            }
            Ok(logits)
        };
        let mut all = Vec::new();
        let summary = self.for_each_scored(data, Purpose::Predicting, probabilities, |some| {
            all.extend(some);
            Ok(())
        })?;
        Ok((all, summary))
    }

    /// Writes a line for each row of `data` as soon as it is read: its most likely class, or with
    /// `all_classes` every probability, or nothing for a bad row that is passed over.
    ///
    /// With `columns`, the lines are CSV: those columns, any probabilities, and the class.
    pub fn write_predictions(
        &self,
        data: &Data,
        columns: &[String],
        all_classes: bool,
        out: &mut (dyn Write + Send),
    ) -> Result<Summary> {
        let names: Vec<_> = self.classes().iter().map(|class| printable(class)).collect();
        let headings: Vec<_> =
            names.iter().filter(|_| all_classes).map(|name| format!("p({name})")).collect();
        let headings: Vec<_> = headings.iter().map(String::as_str).chain(["prediction"]).collect();
        let lines = |table: &dyn Table, rows: &Rows, mut logits: Vec<f32>| {
            let mut each = logits.chunks_mut(names.len()).enumerate();
            Lines::new(table, columns, &headings, |line| {
                let Some((_, scores)) = each.next().filter(|&(row, _)| rows.is_sound(row)) else {
                    return false;
                };
                Objective::Multiclass.link(scores);
                for &probability in scores.iter().filter(|_| all_classes) {
                    push_float(line, probability);
                    line.push(b',');
                }
                if all_classes && columns.is_empty() {
                    line.pop();
                } else {
                    push_csv_cell(line, names[most_likely(scores)].as_bytes());
                }
                true
            })
        };
        let mut is_first = true;
        self.for_each_scored(data, Purpose::Predicting, lines, |lines| {
            lines.write(std::mem::take(&mut is_first), out)
        })
    }

    /// The metrics on labelled `data`, also for each value of the column `by`.
    pub fn evaluate(&self, data: &Data, by: Option<&str>) -> Result<Evaluation> {
        let (classes, missing) = (self.classes().len(), self.schema.missing());
        let outcomes = |table: &dyn Table, rows: &Rows, mut logits: Vec<f32>| {
            let column = by.map(|name| table.column(table.header().position(name)?)).transpose()?;
            let outcome = |(row, logits): (usize, &mut [f32])| {
                let value = column.as_ref().map(|column| column.cell(row));
                let value = value.map(|cell| {
                    if cell.category(missing) == Ok(MISSING) {
                        String::new()
                    } else {
                        spelling(cell)
                    }
                });
                (Outcome::new(logits, rows.labels[row], rows.weight(row)), value)
            };
            Ok(logits
                .chunks_mut(classes)
                .enumerate()
                .filter(|&(row, _)| rows.is_sound(row))
                .map(outcome)
                .collect::<Vec<_>>())
        };
        let (mut all, mut groups) = (Tally::default(), HashMap::<_, Tally>::new());
        let mut confusion = vec![vec![0; classes]; classes];
        let summary = self.for_each_scored(data, Purpose::Evaluating, outcomes, |outcomes| {
            for (outcome, value) in outcomes {
                all.push(&outcome);
                confusion[outcome.label as usize][outcome.predicted as usize] += 1;
                value.into_iter().for_each(|value| groups.entry(value).or_default().push(&outcome));
            }
            Ok(())
        })?;
        let metrics = all.metrics().ok_or_else(|| data.no_rows(&summary.skipped))?;
        let mut by: Vec<_> = groups
            .into_iter()
            .filter_map(|(value, tally)| Some(Group { value, metrics: tally.metrics()? }))
            .collect();
        by.sort_by(|a, b| (b.metrics.rows, &a.value).cmp(&(a.metrics.rows, &b.value)));
        Ok(Evaluation {
            metrics,
            classes: Class::all(self.classes(), &confusion),
            confusion,
            by,
            summary,
        })
    }

    pub(super) fn encoder(&self, purpose: Purpose, data: &Data) -> Encoder<'_> {
        let (scalings, skip_bad_rows) = (Some(self.core.scalings()), data.options.skip_bad_rows);
        Encoder { schema: self.schema, scalings, purpose, skip_bad_rows }
    }

    /// Calls `map` on each table of `data` with its rows and logits in parallel, and `consume` in order.
    fn for_each_scored<T: Send>(
        &self,
        data: &Data,
        purpose: Purpose,
        map: impl Fn(&dyn Table, &Rows, Vec<f32>) -> Result<T> + Sync,
        mut consume: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<Summary> {
        let (encoder, mut summary) = (self.encoder(purpose, data), Summary::default());
        let mut sizes = Sizes::default();
        let score = |table: &dyn Table| {
            let rows = encoder.encode(table)?;
            let logits = self.logits(rows.batch()).map_err(|error| match error {
                pairnet_core::Error::NotFinite(row) => {
                    Fault { row, column: None, cause: error.to_string() }.error(table)
                }
                other => other.into(),
            })?;
            Ok((map(table, &rows, logits)?, Sizes::of(&rows.inputs), rows.skipped))
        };
        data.open(self.schema.expected())?.for_each(
            || true,
            score,
            |(mapped, more, skipped)| {
                sizes.add(more);
                summary.skipped.add(&skipped);
                consume(mapped)
            },
        )?;
        summary.warnings.extend(sizes.warning());
        Ok(summary)
    }
}
