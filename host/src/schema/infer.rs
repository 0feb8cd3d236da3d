//! Making a schema from the options and a sample of the data.

use std::collections::{BTreeMap, BTreeSet};

use pairnet_core::cell::{Marker, Missing};
use pairnet_core::objective::Objective;
use pairnet_core::schema::{Field, MAX_CROSS, Reading, Rule, Spelling};
use pairnet_core::sparse::MAX_FIELDS;
use rayon::prelude::*;

use super::names::rule_suffix;
use super::profile::Profile;
use super::sample::Sample;
use super::spellings::{self, Differences};
use super::target::{infer_target, sample_labels};
use super::{Origin, Schema, Syntax, Tables, times, together};
use crate::flag::USE;
use crate::options::{SchemaOptions, markers};
use crate::read::confirm_header;
use crate::read::quantity::Quantity;
use crate::table::{Format, Header, Table, rejoin, resolve};
use crate::target::{SCALE_ROWS, is_usual};
use crate::text::quoted;
use crate::{Error, Result};

const USUAL_BINS: usize = 32;

/// Infers a schema from the first tables of the data, of which there is at least one. The sample is
/// their first rows, unless there are tables of rows `spread` over the data. `label_at` is a position
/// in the first header.
pub(super) fn infer(
    options: &SchemaOptions,
    tables: &[Box<dyn Table>],
    spread: &[Box<dyn Table>],
    label_at: Option<usize>,
) -> Result<Schema> {
    let len = options.sample_len();
    let sample =
        if spread.is_empty() { Sample::new(tables, len)? } else { Sample::spread(spread, len) };
    let header = &*sample.header;
    let bins = options.bins.unwrap_or(USUAL_BINS);
    if !(2..=4096).contains(&bins) {
        return Err(Error::usage("the number of bins must be from 2 to 4096"));
    }
    let markers = markers(options.missing.as_deref());
    let missing = Missing::new(&markers).joining_spaces(true);
    let weight_at = options.weight.as_ref().map(|name| header.position(name)).transpose()?;
    if let Some(position) = label_at {
        confirm_header(tables, options.sample_len(), position, is_usual)?;
    }
    let mut target = if len < SCALE_ROWS && options.has_amounts() {
        infer_target(options, &Sample::new(tables, SCALE_ROWS)?, label_at, missing)?
    } else {
        infer_target(options, &sample, label_at, missing)?
    };
    let labels = sample_labels(&target, &sample, label_at, missing)?;
    // Ranks serve every objective, and no wild amount can sway them.
    let labels: Vec<_> = labels.into_iter().map(Option::unwrap_or_default).collect();
    let label_ranks = together::ranks(&labels);

    let plan = Plan::new(options, header, label_at, weight_at, &sample.blank_columns()?)?;
    if let Objective::Poisson { exposure, .. } = &mut target.objective {
        *exposure = plan.exposure.map(|position| plan.columns.range(..position).count());
    }
    let infer_column = |(&position, column): (&usize, &ColumnPlan)| {
        let inferred =
            InferredColumn::new(options, &sample, position, column, &label_ranks, &markers)?;
        Ok((position, inferred))
    };
    // Collecting in two steps reports the first column's error, whichever thread is faster.
    let inferred: Vec<_> = plan.columns.par_iter().map(infer_column).collect();
    let mut inferred: BTreeMap<_, _> = inferred.into_iter().collect::<Result<_>>()?;
    add_bins_that_matter_together(&mut inferred, &label_ranks);

    let mut tables = Tables { markers: markers.clone(), ..Tables::default() };
    add_fields(&plan, &inferred, &mut tables)?;
    for &position in plan.columns.keys() {
        tables.names.extend(header.names[position].bytes());
        tables.names.push(0);
    }
    let syntax = |(position, column): (usize, ColumnPlan)| Syntax {
        quantity: inferred[&position].quantity,
        ..column.syntax
    };
    let origin = Origin {
        class_rows: (target.objective == Objective::Multiclass).then_some(0),
        target,
        weight: weight_at.map(|position| header.names[position].clone()),
        syntax: plan.columns.into_iter().map(syntax).collect(),
        bins,
        trained_columns: header.names.clone(),
        dialect: header.dialect,
        chosen: header.dialect.format.can_grow() && !options.only.is_empty(),
    };
    let mut schema = Schema::with_fields(tables, origin)?;
    schema.few_numbers = inferred.into_values().map(|column| column.few_numbers).collect();
    schema.ignore_later(&options.ignore);
    Ok(schema)
}

/// How a column is read, once the sample has settled what the options left open.
struct InferredColumn {
    rules: Vec<Rule>,
    /// The edges of its bins.
    edges: Vec<f32>,
    spelling: Spelling,
    quantity: Option<Quantity>,
    /// The ranks of its numbers, and whether those are many integers that may yet get bins.
    ranks: Vec<f32>,
    may_get_bins: bool,
    /// The values of its numbers in ascending order, if they are few.
    few_numbers: Vec<u32>,
}

impl InferredColumn {
    /// `labels` are the ranks of the labels of the sample's rows, if any.
    fn new(
        options: &SchemaOptions,
        sample: &Sample,
        position: usize,
        column: &ColumnPlan,
        labels: &[f32],
        markers: &[Marker],
    ) -> Result<Self> {
        let missing = Missing::new(markers).joining_spaces(true);
        let is_whole = column.syntax == Syntax::default();
        let is_numeric = column.rules.as_deref() == Some(&[Rule::Binned]);
        let mut quantity = None;
        let mut profile = Profile::default();
        if is_whole {
            let found = spellings::quantity(sample, position, is_numeric, missing)?;
            if column.may_have_bins() || found == Some(Quantity::Duration) {
                quantity = found;
            }
        }
        if column.may_have_bins() {
            if is_whole && quantity.is_none() {
                sample.check_numbers(position, column.rules.is_some(), missing)?;
            }
            profile = Profile::new(sample, position, quantity, labels, missing)?;
            if is_whole && is_numeric && profile.is_empty() {
                sample.check_is_empty(position, missing)?;
            }
        }
        let has_indexes = matches!(sample.header.dialect.format, Format::Ffm | Format::Libsvm);
        let is_open = column.rules.is_none() && !has_indexes;
        let mut rules = match &column.rules {
            Some(rules) => rules.clone(),
            None if has_indexes => vec![Rule::Category],
            None if profile.is_empty() => times::rules(sample, position, missing)?,
            None => infer_rules(&profile),
        };
        let mut spelling = Spelling { joins_spaces: true, ..Spelling::default() };
        if is_whole && quantity.is_none() && (column.rules.is_none() || rules == [Rule::Category]) {
            let differences = Differences::new(sample, position)?;
            spelling.keeps_zeros = differences.zeros;
            if let Some(kept) = differences.marker
                && options.missing.is_none()
            {
                spelling.kept_marker =
                    markers.iter().position(|&marker| marker == kept).map(|at| at as u8);
            }
            // Bins alone would merge the versions 1.1 and 1.10.
            if differences.zeros && rules == [Rule::Binned] {
                rules.insert(0, Rule::Category);
            }
        }
        Ok(Self {
            may_get_bins: is_open && rules == [Rule::Category] && profile.has_many(),
            few_numbers: if is_open { profile.few_values(missing) } else { Vec::new() },
            rules,
            edges: profile.edges(options.bins.unwrap_or(USUAL_BINS)),
            spelling,
            quantity,
            ranks: profile.ranks,
        })
    }
}

/// Gives bins to integers whose order predicts the label together with another column's.
fn add_bins_that_matter_together(inferred: &mut BTreeMap<usize, InferredColumn>, labels: &[f32]) {
    let labels = together::thinned(labels);
    let matters = |(&position, column): (&usize, &InferredColumn)| {
        let others =
            inferred.iter().filter(|&(&at, other)| at != position && !other.ranks.is_empty());
        let others = others.map(|(_, other)| &other.ranks[..]);
        column.may_get_bins && together::order_matters(&column.ranks, others, &labels)
    };
    let verdicts: Vec<_> = inferred.par_iter().map(matters).collect();
    for (column, matters) in inferred.values_mut().zip(verdicts) {
        if matters {
            column.rules.push(Rule::Binned);
        }
    }
}

fn infer_rules(profile: &Profile) -> Vec<Rule> {
    if profile.is_continuous() {
        vec![Rule::Binned]
    } else if profile.order_predicts_label() {
        vec![Rule::Category, Rule::Binned]
    } else {
        vec![Rule::Category]
    }
}

/// Adds the columns' own fields and then the crosses, with the readings and edges that they use.
fn add_fields(
    plan: &Plan,
    inferred: &BTreeMap<usize, InferredColumn>,
    tables: &mut Tables,
) -> Result<()> {
    // Fields share a reading, which is added when the first of them needs it.
    let mut readings = BTreeMap::new();
    let mut reading = |position: usize, rule: Rule| {
        *readings.entry((position, rule as u8)).or_insert_with(|| {
            let column = inferred.range(..position).count();
            let first_edge = tables.edges.len();
            if rule == Rule::Binned {
                tables.edges.extend(&inferred[&position].edges);
            }
            let reading = Reading::new(column, rule, first_edge..tables.edges.len());
            tables.readings.push(reading.spelled(inferred[&position].spelling));
            tables.readings.len() as u16 - 1
        })
    };
    for (&position, column) in &plan.columns {
        if column.is_field {
            for &rule in &inferred[&position].rules {
                tables.fields.push(Field::single(reading(position, rule)));
            }
        }
    }
    for cross in &plan.crosses {
        let mut parts = BTreeSet::new();
        for &(position, rule) in cross {
            parts.insert(reading(position, rule.unwrap_or(inferred[&position].rules[0])));
        }
        let field = Field::cross(&Vec::from_iter(parts)).filter(|field| field.readings().len() > 1);
        let Some(field) = field else {
            return Err(Error::usage(format!(
                "a cross takes from 2 to {MAX_CROSS} different columns"
            )));
        };
        if !tables.fields.contains(&field) {
            tables.fields.push(field);
        }
    }
    Ok(())
}

/// What the options say about a column that the model reads.
#[derive(Default)]
struct ColumnPlan {
    /// Whether it gives fields of its own, and is not only part of a cross.
    is_field: bool,
    /// The rules of those fields, unless the sample is to decide.
    rules: Option<Vec<Rule>>,
    /// Whether a cross names its bins.
    bins_crossed: bool,
    syntax: Syntax,
}

impl ColumnPlan {
    fn may_have_bins(&self) -> bool {
        self.bins_crossed || self.rules.as_ref().is_none_or(|rules| rules.contains(&Rule::Binned))
    }
}

/// The options, with names turned into positions in the header.
struct Plan {
    columns: BTreeMap<usize, ColumnPlan>,
    /// Each part of a cross is a column, and a rule unless it is the column's first.
    crosses: Vec<Vec<(usize, Option<Rule>)>>,
    /// The column of exposures. A row needs it even if it gives no field.
    exposure: Option<usize>,
}

impl Plan {
    fn new(
        options: &SchemaOptions,
        header: &Header,
        label: Option<usize>,
        weight: Option<usize>,
        blank: &[usize],
    ) -> Result<Self> {
        let used = options.used(header, label, weight, blank)?;
        let crosses: Vec<_> = options
            .crosses
            .iter()
            .map(|names| cross_parts(header, names))
            .collect::<Result<_>>()?;
        let mut columns: BTreeMap<_, _> = used
            .into_iter()
            .map(|at| (at, ColumnPlan { is_field: true, ..ColumnPlan::default() }))
            .collect();
        for &(position, rule) in crosses.iter().flatten() {
            columns.entry(position).or_default().bins_crossed |= rule == Some(Rule::Binned);
        }
        if label.is_some_and(|label| columns.contains_key(&label)) {
            return Err(Error::usage("the label cannot be part of a cross"));
        } else if columns.is_empty() {
            return Err(header.lacks("no column is left to learn from"));
        } else if columns.len() + crosses.len() > MAX_FIELDS {
            return Err(Error::data(format!(
                "{}: a model has at most {MAX_FIELDS} fields; choose with {USE}",
                header.source
            )));
        }
        let exposure = options.exposure.as_ref().map(|name| header.position(name)).transpose()?;
        if let Some(position) = exposure {
            if exposure == label || exposure == weight {
                return Err(Error::usage("the exposure cannot also be the label or the weight"));
            }
            columns.entry(position).or_default();
        }
        let mut plan = Self { columns, crosses, exposure };
        for (names, rule) in
            [(&options.numeric, Rule::Binned), (&options.categorical, Rule::Category)]
        {
            for position in resolve(header, names)? {
                plan.set_rules(header, position, &[rule])?;
            }
        }
        for (name, format) in &options.time {
            let position = header.position(name)?;
            plan.set_rules(header, position, &[Rule::Hour, Rule::Weekday])?;
            if let Some(column) = plan.columns.get_mut(&position) {
                column.syntax.time_format.clone_from(format);
            }
        }
        for (name, separator) in &options.multi {
            if let Some(column) = plan.columns.get_mut(&header.position(name)?) {
                column.syntax.separator = Some(separator.clone());
                column.rules.get_or_insert(vec![Rule::Category]);
            }
        }
        for (name, separator) in &options.value_weights {
            if let Some(column) = plan.columns.get_mut(&header.position(name)?) {
                column.syntax.weight_separator = Some(separator.clone());
                column.rules.get_or_insert(vec![Rule::Category]);
            }
        }
        Ok(plan)
    }

    fn set_rules(&mut self, header: &Header, position: usize, rules: &[Rule]) -> Result<()> {
        let Some(column) = self.columns.get_mut(&position) else { return Ok(()) };
        let earlier = column.rules.replace(rules.to_vec());
        if earlier.is_some_and(|earlier| earlier != rules) {
            let name = quoted(&header.names[position]);
            return Err(Error::usage(format!(
                "{name} can be only one of numeric, categorical and a time"
            )));
        }
        Ok(())
    }
}

/// The parts of a cross: columns, or readings such as `age:bin` and `when:hour`.
fn cross_parts(header: &Header, names: &[String]) -> Result<Vec<(usize, Option<Rule>)>> {
    let is_column = |name: &String| !matches!(header.find(name), Ok(None));
    let is_known = |name: &String| is_column(name) || find_reading(header, name).is_some();
    let mut columns = Vec::new();
    let mut readings = Vec::new();
    for name in rejoin(names, is_known) {
        match find_reading(header, &name) {
            Some((position, rule)) if !is_column(&name) => readings.push((position, Some(rule))),
            _ => columns.push(name),
        }
    }
    let columns = resolve(header, &columns)?.into_iter().map(|position| (position, None));
    Ok(columns.chain(readings).collect())
}

/// The column and the rule that a name such as `age:bin` stands for.
fn find_reading(header: &Header, name: &str) -> Option<(usize, Rule)> {
    for rule in [Rule::Binned, Rule::Hour, Rule::Weekday] {
        if let Some(column) = name.trim().strip_suffix(rule_suffix(rule))
            && let Ok(Some(position)) = header.find(column)
        {
            return Some((position, rule));
        }
    }
    None
}
