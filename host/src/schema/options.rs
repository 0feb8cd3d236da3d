//! What the user says about the columns, and whether a saved schema agrees.

use std::collections::BTreeSet;

use pairnet_core::cell::Marker;
use pairnet_core::schema::Rule;

use super::{Schema, USUAL_NAMES};
use crate::label::class_key;
use crate::read::Expected;
use crate::table::{Header, name_key, resolve};
use crate::{Error, Result};

/// How to make fields of columns. What is left out is worked out from a sample of the data.
///
/// In a list of columns, `2-14` is the range between the columns of those two numbers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SchemaOptions {
    /// The label column, unless it has one of the [usual names](USUAL_NAMES).
    pub label: Option<String>,
    /// The positive class, unless the labels are 0/1, -1/1, true/false or yes/no.
    pub positive: Option<String>,
    /// A column of example weights.
    pub weight: Option<String>,
    /// The only columns to make fields of, if not all.
    pub only: Vec<String>,
    /// Columns to leave out.
    pub ignore: Vec<String>,
    /// Columns to cut into bins.
    pub numeric: Vec<String>,
    /// Columns to take as they are spelled.
    pub categorical: Vec<String>,
    /// Columns with several values in a cell, each with the text between them.
    pub multi: Vec<(String, String)>,
    /// Columns whose values carry weights, each with the text between a value and its weight.
    pub value_weights: Vec<(String, String)>,
    /// Columns of timestamps to make hour and weekday fields of, each with any `strptime` format.
    pub time: Vec<(String, Option<String>)>,
    /// Fields to add, each the cross of some columns.
    pub crosses: Vec<Vec<String>>,
    /// The spellings of a missing cell, in place of the usual ones. An empty cell always is one.
    pub missing: Option<Vec<String>>,
    /// The bins of a numeric column; 32 by default.
    pub bins: Option<usize>,
    /// How many rows tell numbers from categories; 20,000 by default.
    pub sample_rows: Option<usize>,
}

impl SchemaOptions {
    /// How many rows tell numbers from categories.
    pub fn sample_len(&self) -> usize {
        self.sample_rows.unwrap_or(20_000)
    }

    /// What a reader should expect of training data.
    pub fn expected(&self) -> Expected {
        let usual = || USUAL_NAMES.map(String::from).to_vec();
        let lists = self.multi.iter().filter(|(_, separator)| separator.contains(','));
        Expected {
            names: self.label.clone().map_or_else(usual, |label| vec![label]),
            any_name: true,
            comma_lists: lists.map(|(column, _)| column.clone()).collect(),
            ..Expected::default()
        }
    }

    /// The positions of the columns to learn from, given those of the label and the weight.
    pub(crate) fn used(
        &self,
        header: &Header,
        label: Option<usize>,
        weight: Option<usize>,
    ) -> Result<BTreeSet<usize>> {
        if weight.is_some() && weight == label {
            return Err(Error::usage("the label cannot also be the weight"));
        }
        let mut used: BTreeSet<_> = match &self.only[..] {
            [] => (0..header.names.len())
                .filter(|&position| !header.is_incidental(position))
                .collect(),
            only => resolve(header, only)?.into_iter().collect(),
        };
        let may_come_later = |name: &&String| {
            header.dialect.format.is_open() && resolve(header, std::slice::from_ref(name)).is_err()
        };
        let ignore: Vec<_> =
            self.ignore.iter().filter(|name| !may_come_later(name)).cloned().collect();
        for position in resolve(header, &ignore)?.into_iter().chain(label).chain(weight) {
            used.remove(&position);
        }
        Ok(used)
    }

    /// Fails if an option contradicts a saved schema. One that only repeats it does nothing.
    pub(crate) fn check_against(&self, schema: &Schema) -> Result<()> {
        let origin = &schema.origin;
        let header = Header::new("the model", schema.expected().trained_columns, origin.dialect);
        let columns = |names: &[String]| -> Option<BTreeSet<_>> {
            Some(resolve(&header, names).ok()?.into_iter().map(|at| &header.names[at]).collect())
        };
        let singles = (0..schema.fields())
            .map(|field| schema.readings_of(field))
            .filter(|readings| readings.len() == 1);
        let used_by = |wanted: fn(Rule) -> bool| -> BTreeSet<_> {
            let readings = singles.clone().flatten().filter(|reading| wanted(reading.rule()));
            readings.map(|reading| &schema.columns[reading.column()]).collect()
        };
        let (used, exact) = (used_by(|_| true), used_by(|rule| rule == Rule::Category));
        let (binned, timed) =
            (used_by(|rule| rule == Rule::Binned), used_by(|rule| rule == Rule::Hour));
        let same_name = |given: &Option<String>, saved: Option<&str>| {
            given.as_ref().is_none_or(|given| Some(name_key(given)) == saved.map(name_key))
        };
        let syntax = |name: &str| {
            schema
                .columns
                .iter()
                .position(|column| name_key(column) == name_key(name))
                .map(|at| schema.syntax(at))
        };
        let label = schema.label();
        let same_positive = |given: &String| match label.and_then(|label| label.positive.as_ref()) {
            Some(saved) => class_key(saved) == class_key(given),
            None => crate::label::is_usual_positive(given),
        };
        let ignored = columns(&self.ignore).unwrap_or_default();
        let label_and_weight = |name: &&String| {
            [label.map(|label| &*label.column), schema.weight_column()].contains(&Some(name))
        };
        let same_use = |only: BTreeSet<&String>| {
            only.difference(&ignored)
                .copied()
                .filter(|name| !label_and_weight(name))
                .eq(used.iter().copied())
        };
        let agreements = [
            (
                "--label",
                label.is_none() || same_name(&self.label, label.map(|label| &*label.column)),
            ),
            ("--positive", label.is_none() || self.positive.as_ref().is_none_or(same_positive)),
            ("--weight", same_name(&self.weight, schema.weight_column())),
            ("--use", self.only.is_empty() || columns(&self.only).is_some_and(same_use)),
            (
                "--ignore",
                self.ignore.iter().all(|name| {
                    columns(std::slice::from_ref(name)).is_none_or(|names| names.is_disjoint(&used))
                }),
            ),
            (
                "--numeric",
                columns(&self.numeric)
                    .is_some_and(|names| names.is_disjoint(&exact) && names.is_disjoint(&timed)),
            ),
            (
                "--categorical",
                columns(&self.categorical).is_some_and(|names| names.is_disjoint(&binned)),
            ),
            (
                "--multi",
                self.multi.iter().all(|(name, text)| {
                    syntax(name).is_some_and(|saved| saved.separator.as_ref() == Some(text))
                }),
            ),
            (
                "--value-weights",
                self.value_weights.iter().all(|(name, text)| {
                    syntax(name).is_some_and(|saved| saved.weight_separator.as_ref() == Some(text))
                }),
            ),
            (
                "--time",
                self.time.iter().all(|(name, format)| {
                    timed.iter().any(|column| name_key(column) == name_key(name))
                        && syntax(name)
                            .is_some_and(|saved| format.is_none() || saved.time_format == *format)
                }),
            ),
            ("--cross", self.crosses.iter().all(|cross| has_cross(schema, cross))),
            (
                "--missing",
                self.missing
                    .as_ref()
                    .is_none_or(|missing| markers(missing) == schema.tables.borrow_owner().markers),
            ),
            ("--bins", self.bins.is_none_or(|bins| bins == origin.bins)),
        ];
        check_agreements(agreements)
    }
}

/// Fails on the first option that does not agree with the model.
pub(crate) fn check_agreements(
    agreements: impl IntoIterator<Item = (&'static str, bool)>,
) -> Result<()> {
    agreements.into_iter().find(|(_, agrees)| !agrees).map_or(Ok(()), |(option, _)| {
        Err(Error::usage(format!("{option} contradicts the model that is being resumed, which `pairnet info` describes; leave it out, or train a new model")))
    })
}

fn has_cross(schema: &Schema, names: &[String]) -> bool {
    let wanted: BTreeSet<_> = names.iter().map(|name| name_key(name)).collect();
    let names_of =
        |field| schema.readings_of(field).map(|reading| name_key(&schema.reading_name(reading)));
    (0..schema.fields()).any(|field| names_of(field).collect::<BTreeSet<_>>() == wanted)
}

/// The markers of these spellings of a missing cell, in a fixed order.
pub(crate) fn markers(spellings: &[impl AsRef<str>]) -> Vec<Marker> {
    let markers: BTreeSet<_> = spellings.iter().map(|text| Marker::new(text.as_ref())).collect();
    markers.into_iter().collect()
}
