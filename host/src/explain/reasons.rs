//! Why one row got its prediction.

use pairnet_core::simd::Line;
use pairnet_core::sparse::crosses::Split;
use serde::{Serialize, Serializer};

use super::baseline::Baseline;
use super::names::{full_name, name_in_row};
use super::names_of;
use super::parts::Parts;
use crate::Result;
use crate::heap::check_room;
use crate::inspect::text_of;
use crate::model::score::{Scored, Summary};
use crate::model::{Predictor, Scratch};
use crate::read::Data;
use crate::schema::{Purpose, Rows};
use crate::table::{Entry, resolve};

/// About what a contribution takes, with its names, and once more as text.
const BYTES_PER_CONTRIBUTION: usize = 512;

/// How to explain rows.
#[derive(Clone, Copy)]
pub struct RowOptions<'a> {
    /// How many of a row's largest contributions to keep.
    pub top: usize,
    /// Columns of the data to copy.
    pub columns: &'a [String],
    /// Typical rows, whose average the contributions are measured from. Without any, the rows that
    /// are explained serve.
    pub baseline: Option<&'a Data>,
}

/// Some consecutive rows, explained.
#[derive(Clone, Debug)]
pub struct ExplainedRows<'a> {
    /// The names of the columns that are copied.
    pub columns: &'a [&'a str],
    /// The rows, with `None` for a bad one that is passed over.
    pub rows: Vec<Option<RowExplanation<'a>>>,
}

/// One row's logit, split among the fields and their groups.
#[derive(Clone, Debug, Serialize)]
pub struct RowExplanation<'a> {
    /// The name and text of each column that is copied.
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "as_map")]
    pub columns: Vec<(&'a str, String)>,
    /// The probability, amount or expected count.
    pub prediction: f32,
    /// The logit: the contributions plus the rest.
    pub logit: f32,
    /// The largest contributions, by size.
    pub contributions: Vec<Contribution<'a>>,
    /// An average row's logit, and all other contributions.
    pub rest: f32,
}

/// How far one field, pair or larger group moves a logit from an average row's.
#[derive(Clone, Debug, Serialize)]
pub struct Contribution<'a> {
    /// As in `origin=EWR × hour=19`.
    pub name: String,
    /// The fields' names.
    pub fields: Vec<&'a str>,
    /// What the row has in each.
    pub values: Vec<String>,
    /// What they add.
    pub value: f32,
}

fn as_map<S: Serializer>(columns: &[(&str, String)], out: S) -> Result<S::Ok, S::Error> {
    out.collect_map(columns.iter().map(|(name, text)| (name, text)))
}

/// Explains rows against one baseline.
pub struct Explainer<'a> {
    predictor: Predictor<'a>,
    baseline: &'a Baseline,
    /// What the parts add to an average row.
    average: f64,
    parts: Parts<'a>,
    field_names: Vec<String>,
    top: usize,
}

/// One row that has been scored.
struct ScoredRow<'r> {
    rows: &'r Rows,
    row: usize,
    logit: f32,
    split: &'r Split,
}

impl Explainer<'_> {
    /// Explains a row that is given as to [`Predictor::predict_row`].
    pub fn explain_row(&self, entries: &[Entry]) -> Result<RowExplanation<'_>> {
        let mut rows = Rows::default();
        self.predictor.schema.push_row(entries, &mut rows)?;
        let mut scratch = Scratch::default();
        let logit = self.predictor.logits(&mut rows, &mut scratch)?[0];
        let split = &self.parts.splits(&mut rows)?[0];
        let scored = ScoredRow { rows: &rows, row: 0, logit, split };
        self.explain(scored, &|column| entries[column], &mut scratch.lines)
    }

    fn explain<'e>(
        &self,
        ScoredRow { rows, row, logit, split }: ScoredRow,
        entry_of: &dyn Fn(usize) -> Entry<'e>,
        lines: &mut Vec<Line>,
    ) -> Result<RowExplanation<'_>> {
        let groups = &self.parts.groups;
        let mut terms = vec![0.0; groups.len()];
        self.parts.contributions(0, rows, row, split, lines, &mut terms)?;
        self.baseline.apply(rows, row, &mut terms);

        let mut order = Vec::from_iter(0..groups.len());
        let larger =
            |a: &usize, b: &usize| terms[*b].abs().total_cmp(&terms[*a].abs()).then(a.cmp(b));
        if self.top < order.len() {
            order.select_nth_unstable_by(self.top, larger);
        }
        let (largest, others) = order.split_at_mut(self.top);
        largest.sort_unstable_by(larger);
        let others: f64 = others.iter().map(|&part| f64::from(terms[part])).sum();
        let rest = f64::from(self.parts.bias(split)) + self.average + others;

        let mut named = vec![None; rows.fields];
        let contribution = |&part: &usize| {
            let value_in = |&field: &u16| {
                let name = || name_in_row(self.predictor.schema, field.into(), entry_of);
                named[usize::from(field)].get_or_insert_with(name).clone()
            };
            let fields = names_of(groups[part], &self.field_names);
            let values: Vec<_> = groups[part].fields().iter().map(value_in).collect();
            Contribution { name: full_name(&fields, &values), fields, values, value: terms[part] }
        };
        Ok(RowExplanation {
            columns: Vec::new(),
            prediction: self.predictor.objective().prediction(logit) * rows.exposure(row),
            logit,
            contributions: largest.iter().map(contribution).collect(),
            rest: rest as f32,
        })
    }

    /// Explains a table's rows, and copies the named `columns` of each.
    fn explain_table<T>(
        &self,
        Scored { table, mut rows, logits }: Scored,
        columns: &[String],
        map: impl FnOnce(ExplainedRows) -> T,
    ) -> Result<T> {
        check_room(rows.len() * self.top * BYTES_PER_CONTRIBUTION, "the rows' contributions")?;
        let mut names = Vec::new();
        let mut copied = Vec::new();
        for position in resolve(table.header(), columns)? {
            names.push(&*table.header().names[position]);
            copied.push(table.column(position)?);
        }
        let splits = self.parts.splits(&mut rows)?;
        let mut lines = Vec::new();
        let mut explained = Vec::with_capacity(rows.len());
        self.predictor.schema.with_columns_of(table, |_, columns| {
            for (row, place) in rows.places().enumerate() {
                let scored =
                    ScoredRow { rows: &rows, row, logit: logits[row], split: &splits[row] };
                let entry_of = |column: usize| columns[column].get(place);
                let mut explanation = self.explain(scored, &entry_of, &mut lines)?;
                let texts = copied.iter().map(|column| text_of(column, place));
                explanation.columns = names.iter().copied().zip(texts).collect();
                explained.push(explanation);
            }
            Result::<()>::Ok(())
        })??;
        Ok(map(ExplainedRows { columns: &names, rows: rows.with_gaps(explained).collect() }))
    }
}

impl<'a> Predictor<'a> {
    /// What splits rows' logits, measured from a `baseline` of this model, and keeps the `top`
    /// largest contributions to each.
    pub fn explainer(&self, baseline: &'a Baseline, top: usize) -> Result<Explainer<'a>> {
        let parts = Parts::new(*self.sparse()?);
        Ok(Explainer {
            predictor: *self,
            baseline,
            average: baseline.total(),
            top: top.min(parts.groups.len()),
            parts,
            field_names: self.schema.field_names(),
        })
    }

    /// Explains each row of `data`. `map` gets some consecutive rows at a time, in parallel, and
    /// `consume` gets its results in order.
    pub fn explain_rows<T: Send>(
        &self,
        data: &Data,
        options: RowOptions,
        map: impl Fn(ExplainedRows) -> T + Sync,
        consume: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<Summary> {
        self.sparse()?;
        let mut stream = data.open(self.schema.expected())?;
        let typical_rows = match options.baseline {
            Some(typical) => self.baseline_rows(typical)?,
            None => self.own_baseline_rows(data, &mut stream)?,
        };
        let baseline = self.baseline(&typical_rows)?;
        let explainer = self.explainer(&baseline, options.top)?;
        let explain = |scored: Scored| explainer.explain_table(scored, options.columns, &map);
        let mut summary =
            self.score_stream(data, stream, Purpose::Predicting, None, explain, consume)?;
        summary.warnings.extend(baseline.warning());
        Ok(summary)
    }

    /// The most contributions that a row's logit can be split into.
    pub fn most_contributions(&self) -> Result<usize> {
        Ok(Parts::new(*self.sparse()?).groups.len())
    }
}
