//! Writing the predictions for whole inputs: for every row, or for the best ones.

use std::io::Write;

use pairnet_core::objective::most_likely;

use super::Predictor;
use super::best::{BEST_ROWS, Best, Top};
use super::score::{Scored, Summary};
use crate::flag::CONTEXT;
use crate::heap::check_room;
use crate::read::Data;
use crate::schema::Purpose;
use crate::sparse::context::Context;
use crate::table::{Table, resolve};
use crate::text::printable;
use crate::write::{Layout, OutputFormat, Part, ResultRow, ResultWriter, Results};
use crate::{Error, Result};

const PREDICTION: &str = "prediction";
/// Rows that have dropped out of the best are let go once they outnumber the best by this many.
const SPARE_ROWS: usize = 16_384;

/// What to write, and how.
#[derive(Clone, Debug, Default)]
pub struct OutputOptions {
    /// Columns of the data to copy. With any, delimited text has a header.
    pub columns: Vec<String>,
    /// The names of columns that the data leaves out, each with the text that all rows share.
    pub context: Vec<(String, String)>,
    /// Whether to write the probability of each of many classes.
    pub all_classes: bool,
    /// The kind of file.
    pub format: OutputFormat,
    /// Keeps only the best rows. Unless `columns` names some, all their columns are copied.
    pub top: Option<Top>,
}

/// The columns of the output.
struct OutputColumns<'a> {
    options: &'a OutputOptions,
    /// The names of those that hold the model's outputs.
    numbers: Vec<String>,
    classes: Vec<String>,
    has_class: bool,
}

impl<'a> OutputColumns<'a> {
    fn new(classes: &[String], options: &'a OutputOptions) -> Self {
        let is_delimited = matches!(options.format, OutputFormat::Lines(Layout::Delimited(_), _));
        let spell = |class: &String| if is_delimited { printable(class) } else { class.clone() };
        let classes: Vec<_> = classes.iter().map(spell).collect();
        let numbers = if classes.is_empty() {
            vec![PREDICTION.to_owned()]
        } else if options.all_classes || options.top.is_some() {
            classes.iter().map(|class| format!("p({class})")).collect()
        } else {
            Vec::new()
        };
        let is_bare = is_delimited && options.columns.is_empty() && options.top.is_none();
        let has_class = !classes.is_empty() && (numbers.is_empty() || !is_bare);
        Self { options, numbers, classes, has_class }
    }

    fn row<'r>(&'r self, place: usize, outputs: &'r [f32]) -> ResultRow<'r> {
        let class = if self.has_class { &self.classes[most_likely(outputs)] } else { "" };
        ResultRow { place, numbers: &outputs[..self.numbers.len()], class }
    }

    fn part(&self, table: &dyn Table, rows: &[Option<ResultRow>]) -> Result<Part> {
        let copied = if self.options.top.is_some() && self.options.columns.is_empty() {
            (0..table.header().names.len()).collect()
        } else {
            resolve(table.header(), &self.options.columns)?
        };
        let class = self.has_class.then_some(PREDICTION);
        let results = Results { table, copied: &copied, numbers: &self.numbers, class, rows };
        Part::new(&results, self.options.format)
    }
}

/// The best rows so far, each as its part and its place there.
struct Kept {
    best: Best<(usize, usize)>,
    parts: Vec<Part>,
    /// The rows of all parts, among the best or not.
    rows: usize,
}

impl Kept {
    fn add(&mut self, best: Best<usize>, part: Part) -> Result<()> {
        check_room(2 * part.size(), BEST_ROWS)?;
        // A part takes some memory even if it has few rows.
        self.rows += best.len() + 16;
        self.best.merge(best, |place| (self.parts.len(), place))?;
        self.parts.push(part);
        if self.rows > 2 * self.best.len() + SPARE_ROWS {
            self.parts = vec![self.gather()?];
            self.rows = self.best.len();
        }
        Ok(())
    }

    /// The best rows in order, as a part that is to be the only one.
    fn gather(&mut self) -> Result<Part> {
        check_room(self.parts.iter().map(Part::size).sum(), BEST_ROWS)?;
        let mut rows = Vec::with_capacity(self.best.len());
        self.best.visit(|_, row| rows.push(std::mem::replace(row, (0, rows.len()))));
        Part::gather(&self.parts, &rows)
    }
}

impl Predictor<'_> {
    /// Writes a row for each row of `data` as soon as it is read: its prediction or its most likely
    /// class, or nothing for a bad row that is passed over. The best rows are written at the end.
    pub fn write_predictions(
        &self,
        data: &Data,
        options: &OutputOptions,
        out: &mut (dyn Write + Send),
    ) -> Result<Summary> {
        let context = self.context(options, data)?;
        let columns = OutputColumns::new(self.classes(), options);
        let mut writer = ResultWriter::new(options.format, out);
        let mut summary = match &options.top {
            Some(top) => self.write_best(data, context.as_ref(), top, &columns, &mut writer),
            None => self.write_all(data, context.as_ref(), &columns, &mut writer),
        }?;
        let guarded = writer.finish()?;
        if guarded > 0 {
            let cells = if guarded == 1 { "cell" } else { "cells" };
            let warning = format!(
                "{guarded} {cells} that a spreadsheet could run as a formula got an apostrophe in front; a .parquet or .jsonl file keeps every cell as it is"
            );
            summary.warnings.push(warning.into());
        }
        Ok(summary)
    }

    fn write_all(
        &self,
        data: &Data,
        context: Option<&Context>,
        columns: &OutputColumns,
        writer: &mut ResultWriter,
    ) -> Result<Summary> {
        let part = |Scored { table, rows, mut logits }: Scored| {
            self.link(&rows.exposures, &mut logits);
            let each = rows.with_gaps(logits.chunks(self.outputs())).enumerate();
            let rows: Vec<_> =
                each.map(|(place, outputs)| Some(columns.row(place, outputs?))).collect();
            columns.part(table, &rows)?.pack(columns.options.format)
        };
        self.for_each_scored(data, Purpose::Predicting, context, part, |part| writer.write(part))
    }

    fn write_best(
        &self,
        data: &Data,
        context: Option<&Context>,
        top: &Top,
        columns: &OutputColumns,
        writer: &mut ResultWriter,
    ) -> Result<Summary> {
        self.check_top(top)?;
        let shortlist = |mut scored: Scored| {
            self.link(&scored.rows.exposures, &mut scored.logits);
            let outputs: Vec<_> =
                scored.rows.with_gaps(scored.logits.chunks(self.outputs())).collect();
            let mut best = self.best_of(&scored, top)?;
            let mut rows = Vec::with_capacity(best.len());
            best.visit(|_, place| {
                rows.push(outputs[*place].map(|outputs| columns.row(*place, outputs)));
                *place = rows.len() - 1;
            });
            Ok((best, columns.part(scored.table, &rows)?))
        };
        let mut kept = Kept { best: Best::new(top.rows), parts: Vec::new(), rows: 0 };
        let keep = |(best, part)| kept.add(best, part);
        let summary = self.for_each_scored(data, Purpose::Predicting, context, shortlist, keep)?;
        if !kept.parts.is_empty() {
            writer.write(kept.gather()?.pack(columns.options.format)?)?;
        }
        Ok(summary)
    }

    /// [`Predictor::write_predictions`] for rows that share a `context`, with these `columns` first.
    pub fn write_candidates(
        &self,
        context: &[(String, String)],
        data: &Data,
        columns: &[String],
        out: &mut (dyn Write + Send),
    ) -> Result<Summary> {
        let options = OutputOptions {
            columns: columns.to_vec(),
            context: context.to_vec(),
            ..OutputOptions::default()
        };
        self.write_predictions(data, &options, out)
    }

    fn context(&self, options: &OutputOptions, data: &Data) -> Result<Option<Context>> {
        if options.context.is_empty() {
            return Ok(None);
        }
        self.scorer().map_err(|_| Error::usage(format!("{CONTEXT} is for the sparse models")))?;
        let context = Context::new(self.schema, &options.context, &data.options)?;
        context.check_copied(&options.columns)?;
        Ok(Some(context))
    }
}
