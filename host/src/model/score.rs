//! Scoring whole inputs, in parallel: predictions in order, and metrics.

use std::collections::{BTreeSet, HashMap};

use pairnet_core::Error::{Full, NotFinite};
use pairnet_core::cell::MISSING;
use pairnet_core::objective::most_likely;
use pairnet_core::sparse::MAX_FIELDS;
use serde::Serialize;

pub use super::best::Top;
pub use super::predictions::OutputOptions;
use super::{Drift, Predictor, Scratch};
use crate::heap::{check_room, reserve, with_capacity};
use crate::metrics::{Class, Confusion, Curves, GroupSummary, Metrics, Ndcg, Scores};
use crate::read::{Data, Stream};
use crate::schema::{Encoder, Purpose, Rows};
use crate::sparse::context::Context;
use crate::table::{Fault, Skipped, Table};
use crate::text::{listed, spelling};
use crate::{Error, Message, Result};

const GROUPS: &str = "the metrics of each value";

/// What a run over some data met on the way.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Summary {
    /// The bad rows that were passed over.
    pub skipped: Skipped,
    /// The [warnings of drift](Predictor::drift_warnings), and one for fields that the model lacks.
    pub warnings: Vec<Message>,
}

impl Summary {
    /// All that a user should hear of.
    pub fn messages(&self) -> impl Iterator<Item = Message> {
        self.skipped.notice().into_iter().chain(self.warnings.iter().cloned())
    }
}

/// The metrics of a model on labelled data.
#[derive(Clone, Debug, Serialize)]
pub struct Evaluation {
    /// Over all rows.
    #[serde(flatten)]
    pub metrics: Metrics,
    /// For two classes: thresholds, bins of calibration, and the points of curves.
    #[serde(flatten)]
    pub curves: Curves,
    /// For each of many classes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub classes: Vec<Class>,
    /// The rows of each of many classes, by the class that they were given.
    #[serde(skip_serializing_if = "Confusion::is_empty")]
    pub confusion: Confusion,
    /// For each value of the column that was asked for, the most frequent first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub by: Vec<Group>,
    /// How well the rows are ranked within those values.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by_summary: Option<GroupSummary>,
    /// What was met on the way.
    #[serde(flatten)]
    pub summary: Summary,
}

/// The metrics of the rows that have one value in a column.
#[derive(Clone, Debug, Serialize)]
pub struct Group {
    /// The value, which is empty for "missing".
    pub value: String,
    /// The metrics.
    #[serde(flatten)]
    pub metrics: Metrics,
    /// The NDCG of its rows.
    #[serde(flatten)]
    pub ndcg: Ndcg,
}

/// A table with its rows encoded, and `[row][output]` logits for those that are sound.
pub(crate) struct Scored<'a> {
    pub table: &'a dyn Table,
    pub rows: Rows,
    pub logits: Vec<f32>,
}

/// The scores of some rows: of all, and by the value of a column, which is hashed and spelled.
struct Tally {
    all: Scores,
    by_value: HashMap<u32, (String, Scores)>,
    /// For many classes, each row's own class and the one that it was given.
    classes: Vec<(usize, usize)>,
}

impl Predictor<'_> {
    /// `[row][output]` for each row of `data`, with NaN for any bad row that is passed over.
    pub fn predict(&self, data: &Data) -> Result<Vec<f32>> {
        self.predict_summarized(data).map(|(outputs, _)| outputs)
    }

    /// Like [`Predictor::predict`], with what was met on the way.
    pub fn predict_summarized(&self, data: &Data) -> Result<(Vec<f32>, Summary)> {
        let nothing = vec![f32::NAN; self.outputs()];
        let outputs = |Scored { rows, mut logits, .. }: Scored| {
            self.link(&rows.exposures, &mut logits);
            if rows.gaps.is_empty() {
                return Ok(logits);
            }
            let each = rows.with_gaps(logits.chunks(self.outputs()));
            Ok(each.flat_map(|row| row.unwrap_or(&nothing)).copied().collect())
        };
        let mut all = Vec::new();
        let summary =
            self.for_each_scored(data, Purpose::Predicting, None, outputs, |some: Vec<f32>| {
                reserve(&mut all, some.len(), "the predictions")?;
                all.extend(some);
                Ok(())
            })?;
        Ok((all, summary))
    }

    /// The metrics on labelled `data`, also for each value of the column `by`.
    pub fn evaluate(&self, data: &Data, by: Option<&str>) -> Result<Evaluation> {
        self.evaluate_and(data, by, |_| Ok(()), |_| Ok(()))
    }

    /// The same, while `visit` sees each table in parallel, and `keep` sees their rows in order.
    pub(crate) fn evaluate_and(
        &self,
        data: &Data,
        by: Option<&str>,
        visit: impl Fn(&Scored) -> Result<()> + Sync,
        mut keep: impl FnMut(&Rows) -> Result<()> + Send,
    ) -> Result<Evaluation> {
        let no_scores = || Scores::new(self.objective());
        let mut all = no_scores();
        let mut by_value = HashMap::new();
        let mut confusion = Confusion::new(self.classes().len());
        let tally = |scored: Scored| {
            visit(&scored)?;
            Ok((self.tally(&scored, by)?, scored.rows))
        };
        let summary =
            self.for_each_scored(data, Purpose::Evaluating, None, tally, |(tally, rows)| {
                keep(&rows)?;
                all.append(tally.all)?;
                by_value.try_reserve(tally.by_value.len()).map_err(|_| Full(GROUPS))?;
                check_room(tally.by_value.len() * size_of::<(String, Scores)>(), GROUPS)?;
                for (value, (name, scores)) in tally.by_value {
                    by_value
                        .entry(value)
                        .or_insert_with(|| (name, no_scores()))
                        .1
                        .append(scores)?;
                }
                for (own, given) in tally.classes {
                    confusion.0[own][given] += 1;
                }
                Ok(())
            })?;
        let curves = all.curves();
        let metrics = all.metrics().ok_or_else(|| data.no_rows(&summary.skipped))?;
        let group = |(value, mut scores): (String, Scores)| {
            Some(Group { value, ndcg: scores.ndcg(), metrics: scores.metrics()? })
        };
        let mut by = with_capacity(by_value.len(), GROUPS)?;
        by.extend(by_value.into_values().filter_map(group));
        by.sort_unstable_by(|a, b| (b.metrics.rows, &a.value).cmp(&(a.metrics.rows, &b.value)));
        let classes = confusion.classes(self.classes());
        let by_summary = GroupSummary::new(by.iter().map(|group| (&group.metrics, group.ndcg)));
        Ok(Evaluation { metrics, curves, classes, confusion, by, by_summary, summary })
    }

    fn tally(&self, Scored { table, rows, logits }: &Scored, by: Option<&str>) -> Result<Tally> {
        let no_scores = || Scores::new(self.objective());
        let column = by.map(|name| table.column(table.header().position(name)?)).transpose()?;
        let mut tally = Tally { all: no_scores(), by_value: HashMap::new(), classes: Vec::new() };
        for (row, (logits, place)) in logits.chunks(self.outputs()).zip(rows.places()).enumerate() {
            let label = rows.labels[row];
            tally.all.push_row(logits, rows, row);
            if logits.len() > 1 {
                tally.classes.push((label as usize, most_likely(logits)));
            }
            if let Some(column) = &column {
                let cell = column.cell(place);
                let value = cell.category(self.schema.missing())?;
                let name = || if value == MISSING { String::new() } else { spelling(cell) };
                let (_, scores) =
                    tally.by_value.entry(value).or_insert_with(|| (name(), no_scores()));
                scores.push_row(logits, rows, row);
            }
        }
        Ok(tally)
    }

    /// Scores the tables of `data` and calls `map` on each in parallel, and `consume` in order.
    pub(crate) fn for_each_scored<T: Send>(
        &self,
        data: &Data,
        purpose: Purpose,
        context: Option<&Context>,
        map: impl Fn(Scored) -> Result<T> + Sync,
        consume: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<Summary> {
        let expected =
            context.map_or_else(|| self.schema.expected(), |it| it.expected(self.schema));
        self.score_stream(data, data.open(expected)?, purpose, context, map, consume)
    }

    /// The same for `data` that has been opened as a `stream`.
    pub(crate) fn score_stream<T: Send>(
        &self,
        data: &Data,
        stream: Stream,
        purpose: Purpose,
        context: Option<&Context>,
        map: impl Fn(Scored) -> Result<T> + Sync,
        mut consume: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<Summary> {
        let encoder = Encoder::new(self.schema, purpose, data.options.skip_bad_rows);
        let score = |table: &dyn Table| {
            let scored = self.score_table(table, &encoder, context)?;
            let mut findings =
                Findings { skipped: scored.rows.skipped.clone(), ..Findings::default() };
            self.count_drift(&scored.rows, &mut findings.drift);
            let header = table.header();
            let unknown = self.schema.unknown_columns(header);
            findings.unknown_columns.extend(unknown.into_iter().map(|at| header.names[at].clone()));
            Ok((findings, map(scored)?))
        };
        let mut findings = Findings::default();
        let consume = |(more, mapped)| {
            findings.add(more);
            consume(mapped)
        };
        stream.for_each(|| encoder.is_settled(), score, consume)?;

        let mut warnings = self.drift_warnings(&findings.drift);
        if !findings.unknown_columns.is_empty() {
            let names = listed(findings.unknown_columns);
            warnings
                .push(format!("the model has no field for {names}, which added nothing").into());
        }
        Ok(Summary { skipped: findings.skipped, warnings })
    }

    fn score_table<'t>(
        &self,
        table: &'t dyn Table,
        encoder: &Encoder,
        context: Option<&Context>,
    ) -> Result<Scored<'t>> {
        let mut scratch = Scratch::default();
        let mut rows;
        let scored = if let Some(context) = context {
            rows = encoder.encode(&context.add_to(table))?;
            scratch.outputs.resize(rows.len(), 0.0);
            context.score(self.sparse()?, &mut rows, &mut scratch.lines, &mut scratch.outputs)
        } else {
            rows = encoder.encode(table)?;
            self.logits(&mut rows, &mut scratch).map(drop)
        };
        if let Err(Error::Core(cause @ NotFinite(row))) = scored {
            let row = rows.places().nth(row).unwrap_or(row);
            return Err(Fault { row, column: None, cause: cause.to_string() }.error(table));
        }
        scored.map(|()| Scored { table, rows, logits: scratch.outputs })
    }
}

/// What stands out in some tables, whatever is done with their predictions.
#[derive(Default)]
struct Findings {
    skipped: Skipped,
    drift: Drift,
    unknown_columns: BTreeSet<String>,
}

impl Findings {
    fn add(&mut self, later: Self) {
        self.skipped.add(&later.skipped);
        self.drift.add(&later.drift);
        let room = MAX_FIELDS.saturating_sub(self.unknown_columns.len());
        self.unknown_columns.extend(later.unknown_columns.into_iter().take(room));
    }
}
