//! Whether the options of a resumed run agree with the schema that the model has.

use std::collections::BTreeSet;

use pairnet_core::schema::Rule;

use super::{Schema, Syntax};
use crate::options::{SchemaOptions, check_agreements, markers};
use crate::table::{Header, name_key, resolve};
use crate::target::class_name;
use crate::{Error, Result, flag};

type Names<'a> = BTreeSet<&'a str>;

impl Schema {
    /// Fails if an option contradicts it. One that only repeats it does nothing.
    pub(crate) fn check_against(&self, options: &SchemaOptions) -> Result<()> {
        let target = self.target();
        let classes = options.classes.iter().map(|name| class_name(name.as_str().into()));
        if !options.classes.is_empty() && !classes.eq(target.classes.iter().cloned()) {
            return Err(Error::usage(
                "the list of classes contradicts the model that is being resumed",
            ));
        }
        let header = Header::new("the model", self.trained_columns().to_vec(), self.origin.dialect);
        let columns = |names: &[String]| -> Option<Names> {
            let positions = resolve(&header, names).ok()?;
            Some(positions.into_iter().map(|at| &*header.names[at]).collect())
        };
        let avoids = |names: &[String], others: &Names| {
            columns(names).is_some_and(|names| names.is_disjoint(others))
        };
        let used = match self.inputs {
            Some(_) => self.columns.iter().map(String::as_str).collect(),
            None => {
                self.columns_read_by(&[Rule::Category, Rule::Binned, Rule::Hour, Rule::Weekday])
            }
        };
        let ignored = columns(&options.ignore).unwrap_or_default();
        let is_same_use = |mut only: Names| {
            let label_and_weight = [target.column.as_deref(), self.weight_column()];
            only.retain(|name| !ignored.contains(name) && !label_and_weight.contains(&Some(name)));
            only == used
        };
        let is_unused = |name: &String| {
            columns(std::slice::from_ref(name)).is_none_or(|names| names.is_disjoint(&used))
        };
        let timed = self.columns_read_by(&[Rule::Hour]);
        let has_time = |(name, format): &(String, Option<String>)| {
            timed.iter().any(|column| name_key(column) == name_key(name))
                && self.has_syntax(name, |saved| format.is_none() || saved.time_format == *format)
        };
        let has_separator = |(name, text): &(String, String)| {
            self.has_syntax(name, |saved| saved.separator.as_ref() == Some(text))
        };
        let has_weights = |(name, text): &(String, String)| {
            self.has_syntax(name, |saved| saved.weight_separator.as_ref() == Some(text))
        };
        let is_unnamed = target.column.is_none();
        let positive = options.positive.as_deref();
        let missing = options.missing.as_deref();
        let not_numeric = self.columns_read_by(&[Rule::Category, Rule::Hour]);
        check_agreements([
            (
                flag::OBJECTIVE,
                options.objective.is_none_or(|it| it.name() == target.objective.name()),
            ),
            (flag::EXPOSURE, is_same_name(&options.exposure, self.exposure_column())),
            (flag::LABEL, is_unnamed || is_same_name(&options.label, target.column.as_deref())),
            (flag::POSITIVE, is_unnamed || positive.is_none_or(|given| target.has_positive(given))),
            (flag::WEIGHT, is_same_name(&options.weight, self.weight_column())),
            (flag::USE, options.only.is_empty() || columns(&options.only).is_some_and(is_same_use)),
            (flag::IGNORE, options.ignore.iter().all(is_unused)),
            (flag::NUMERIC, avoids(&options.numeric, &not_numeric)),
            (
                flag::CATEGORICAL,
                avoids(&options.categorical, &self.columns_read_by(&[Rule::Binned])),
            ),
            (flag::MULTI, options.multi.iter().all(has_separator)),
            (flag::VALUE_WEIGHTS, options.value_weights.iter().all(has_weights)),
            (flag::TIME, options.time.iter().all(has_time)),
            (flag::CROSS, options.crosses.iter().all(|cross| self.has_cross(cross))),
            (flag::MISSING, missing.is_none() || markers(missing) == self.markers()),
            (flag::BINS, options.bins.is_none_or(|bins| bins == self.origin.bins)),
        ])
    }

    /// The columns that have a field of their own by one of these rules.
    fn columns_read_by(&self, rules: &[Rule]) -> Names<'_> {
        let readings = (0..self.fields()).filter_map(|field| self.only_reading(field));
        let wanted = readings.filter(|reading| rules.contains(&reading.rule()));
        wanted.map(|reading| &*self.columns[reading.column()]).collect()
    }

    fn has_syntax(&self, name: &str, fits: impl Fn(&Syntax) -> bool) -> bool {
        let position = self.columns.iter().position(|column| name_key(column) == name_key(name));
        position.is_some_and(|position| fits(self.syntax(position)))
    }

    fn has_cross(&self, names: &[String]) -> bool {
        let wanted: BTreeSet<_> = names.iter().map(|name| name_key(name)).collect();
        (0..self.fields()).any(|field| {
            let names = self.readings_of(field).map(|it| name_key(&self.reading_name(it)));
            names.collect::<BTreeSet<_>>() == wanted
        })
    }
}

fn is_same_name(given: &Option<String>, saved: Option<&str>) -> bool {
    given.as_ref().is_none_or(|given| Some(name_key(given)) == saved.map(name_key))
}
