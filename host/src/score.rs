//! Scoring whole inputs, in parallel: predictions in order, and metrics.

use std::collections::{BTreeSet, HashMap};
use std::io::Write;

use pairnet_core::objective::sigmoid;
use pairnet_core::sparse::MAX_FIELDS;
use serde::Serialize;

use crate::context::{Context, Given};
use crate::encode::{Encoder, Purpose};
use crate::metrics::{Metrics, Scores};
use crate::table::Table;
use crate::text::{listed, push_float, spelling};
use crate::write::Lines;
use crate::{Data, Error, Predictor, Result, Rows, Scratch, Skipped, Unseen};

/// What a run over some data met on the way.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Summary {
    /// The bad rows that were passed over.
    pub skipped: Skipped,
    /// A warning for each field that has far more unseen values than it had late in training,
    /// and one for fields that the model lacks; for a dense model, one for numbers in another unit.
    pub warnings: Vec<String>,
}

/// The metrics of a model on labelled data.
#[derive(Clone, Debug, Serialize)]
pub struct Evaluation {
    /// Over all rows.
    #[serde(flatten)]
    pub metrics: Metrics,
    /// For each value of the column that was asked for, the most frequent first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub by: Vec<Group>,
    /// What was met on the way.
    #[serde(flatten)]
    pub summary: Summary,
}

/// The metrics of the rows that have one value in a column.
#[derive(Clone, Debug, Serialize)]
pub struct Group<M = Metrics> {
    /// The value, which is empty for "missing".
    pub value: String,
    /// The metrics.
    #[serde(flatten)]
    pub metrics: M,
}

/// A table with its rows located, and a logit for each that is sound.
pub(crate) struct Scored<'a> {
    pub table: &'a dyn Table,
    pub rows: Rows,
    pub logits: &'a [f32],
}

impl Predictor<'_> {
    /// The probability of each row of `data`, and NaN for any bad row that is passed over.
    pub fn predict(&self, data: &Data) -> Result<Vec<f32>> {
        self.predict_summarized(data).map(|(probabilities, _)| probabilities)
    }

    /// Like [`Predictor::predict`], with what was met on the way.
    pub fn predict_summarized(&self, data: &Data) -> Result<(Vec<f32>, Summary)> {
        let mut all = Vec::new();
        let probabilities = |Scored { rows, logits, .. }: Scored| {
            Ok(rows
                .with_gaps(logits)
                .map(|logit| logit.map_or(f32::NAN, |&logit| sigmoid(logit)))
                .collect::<Vec<_>>())
        };
        let summary = self.for_each_scored(
            data,
            self.encoder(data, Purpose::Predicting),
            probabilities,
            |some| {
                all.extend(some);
                Ok(())
            },
        )?;
        Ok((all, summary))
    }

    /// Writes a line for each row of `data` as soon as it is read: its probability, or nothing for a
    /// bad row that is passed over. With `columns`, the lines are CSV, and those columns come first.
    pub fn write_predictions(
        &self,
        data: &Data,
        columns: &[String],
        out: &mut (dyn Write + Send),
    ) -> Result<Summary> {
        self.write_candidates(&[], data, columns, out)
    }

    /// Like [`Predictor::write_predictions`], for rows that share a `context`: the names of columns
    /// that `data` leaves out, each with its text. The shared part is computed once for each batch.
    pub fn write_candidates(
        &self,
        context: &[(String, String)],
        data: &Data,
        columns: &[String],
        out: &mut (dyn Write + Send),
    ) -> Result<Summary> {
        let given =
            context.iter().map(|(name, text)| Given::read(self.schema, name, text, &data.options));
        let given = given.collect::<Result<Vec<_>>>()?;
        let mut encoder = self.encoder(data, Purpose::Predicting);
        encoder.context = Context::new(self.schema, &given)?;
        encoder.context.check_copied(columns)?;
        let lines = |Scored { table, rows, logits }: Scored| {
            let probabilities: Vec<_> = logits.iter().copied().map(sigmoid).collect();
            let mut probabilities = rows.with_gaps(probabilities);
            let push = |line: &mut Vec<u8>| {
                probabilities
                    .next()
                    .flatten()
                    .map(|probability| push_float(line, probability))
                    .is_some()
            };
            Lines::new(table, columns, &["prediction"], push)
        };
        let mut is_first = true;
        self.for_each_scored(data, encoder, lines, |lines| {
            lines.write(std::mem::take(&mut is_first), out)
        })
    }

    /// The metrics on labelled `data`, also for each value of the column `by`.
    pub fn evaluate(&self, data: &Data, by: Option<&str>) -> Result<Evaluation> {
        let (mut all, mut groups) = (Scores::default(), HashMap::<u32, (String, Scores)>::new());
        let missing = self.schema.core().missing();
        let scores = |Scored { table, rows, logits }: Scored| {
            let (mut all, mut groups) = (Scores::default(), HashMap::new());
            let column = by.map(|name| table.column(table.header().position(name)?)).transpose()?;
            for (at, row) in
                rows.with_gaps(0..).enumerate().filter_map(|(at, row)| Some((at, row?)))
            {
                all.push(logits[row], rows.labels[row] > 0.0, rows.weight(row));
                if let Some(cell) = column.as_ref().map(|column| column.cell(at)) {
                    let value = cell.category(missing)?;
                    let name = || {
                        if value == pairnet_core::cell::MISSING {
                            String::new()
                        } else {
                            spelling(cell)
                        }
                    };
                    let (_, scores) =
                        groups.entry(value).or_insert_with(|| (name(), Scores::default()));
                    scores.push(logits[row], rows.labels[row] > 0.0, rows.weight(row));
                }
            }
            Ok((all, groups))
        };
        let summary = self.for_each_scored(
            data,
            self.encoder(data, Purpose::Evaluating),
            scores,
            |(some, by_value)| {
                all.append(some);
                for (value, (name, scores)) in by_value {
                    groups.entry(value).or_insert((name, Scores::default())).1.append(scores);
                }
                Ok(())
            },
        )?;
        let metrics = all.metrics().ok_or_else(|| data.no_rows(&summary.skipped))?;
        let mut by: Vec<_> = groups
            .into_values()
            .filter_map(|(value, scores)| Some(Group { value, metrics: scores.metrics()? }))
            .collect();
        by.sort_by(|a, b| (b.metrics.rows, &a.value).cmp(&(a.metrics.rows, &b.value)));
        Ok(Evaluation { metrics, by, summary })
    }

    pub(crate) fn encoder(&self, data: &Data, purpose: Purpose) -> Encoder<'_> {
        Encoder::new(self.schema, purpose, data.options.skip_bad_rows)
    }

    /// Scores the tables of `data` and calls `map` on each in parallel, and `consume` in order.
    pub(crate) fn for_each_scored<T: Send>(
        &self,
        data: &Data,
        encoder: Encoder,
        map: impl Fn(Scored) -> Result<T> + Sync,
        mut consume: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<Summary> {
        let (mut skipped, mut unseen) = (Skipped::default(), Unseen::default());
        let mut strangers = BTreeSet::new();
        let score = |table: &dyn Table| {
            let (mut rows, mut scratch, mut unseen) =
                (encoder.encode(table)?, Scratch::default(), Unseen::default());
            let logits = encoder.context.logits(self, &mut rows, &mut scratch).map_err(
                |error| match error {
                    Error::Core(cause @ pairnet_core::Error::NotFinite(row)) => {
                        let row =
                            rows.with_gaps(0..).position(|sound| sound == Some(row)).unwrap_or(row);
                        crate::table::Fault { row, column: None, cause: cause.to_string() }
                            .error(table)
                    }
                    other => other,
                },
            )?;
            self.count_unseen(&rows, &mut unseen);
            let header = table.header();
            let names =
                self.schema.strangers(header).into_iter().map(|at| header.names[at].clone());
            Ok((
                rows.skipped.clone(),
                unseen,
                Vec::from_iter(names),
                map(Scored { table, rows, logits })?,
            ))
        };
        data.open(encoder.context.expected(self.schema))?.for_each(
            || encoder.is_settled(),
            score,
            |(bad, new, names, mapped)| {
                strangers.extend(names.into_iter().take(MAX_FIELDS - strangers.len()));
                skipped.add(&bad);
                unseen.add(&new);
                consume(mapped)
            },
        )?;
        let mut warnings = self.unseen_warnings(&unseen);
        if !strangers.is_empty() {
            let names = listed(strangers);
            warnings.push(format!("the model has no field for {names}, which added nothing"));
        }
        Ok(Summary { skipped, warnings })
    }
}
