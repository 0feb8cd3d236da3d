//! What fields are called, and how they are described to users.

use pairnet_core::schema::{Reading, Rule};

use super::Schema;
use crate::table::{Dialect, Header};
use crate::text::{listed, quoted};
use crate::{Error, Result};

impl Schema {
    /// The name of a reading: its column's, with a suffix unless it is the column's only or exact one.
    pub fn reading_name(&self, reading: Reading) -> String {
        let is_exact =
            |other: &Reading| other.column() == reading.column() && other.rule() == Rule::Category;
        let suffix = match reading.rule() {
            Rule::Binned if !self.core().readings().iter().any(is_exact) => "",
            rule => rule_suffix(rule),
        };
        format!("{}{suffix}", self.columns[reading.column()])
    }

    /// The name of a field: that of its reading, or of its readings joined by `*`.
    pub fn field_name(&self, field: usize) -> String {
        let names: Vec<_> = self.readings_of(field).map(|it| self.reading_name(it)).collect();
        names.join("*")
    }

    /// The names of all fields.
    pub fn field_names(&self) -> Vec<String> {
        (0..self.fields()).map(|field| self.field_name(field)).collect()
    }

    /// The position of the field of this name.
    pub fn field(&self, name: &str) -> Result<usize> {
        let header = Header::new("the model", self.field_names(), Dialect::default());
        header.find(name)?.ok_or_else(|| {
            let known = listed(&header.names);
            Error::usage(format!("no field is named {}; the fields are {known}", quoted(name)))
        })
    }

    /// How a field is read, in a few words.
    pub fn describe(&self, field: usize) -> String {
        let Some(reading) = self.only_reading(field) else { return "cross".to_owned() };
        let rule = match (reading.rule(), self.core().edges(reading).len()) {
            (Rule::Category, _) => "category".to_owned(),
            (Rule::Binned, 0 | 1) => "number, logarithmic bins".to_owned(),
            (Rule::Binned, edges) => format!("number, {} bins", edges - 1),
            (Rule::Hour, _) => "hour".to_owned(),
            (Rule::Weekday, _) => "weekday".to_owned(),
        };
        match &self.syntax(reading.column()).separator {
            Some(separator) => format!("{rule}, split at {}", quoted(separator)),
            None => rule,
        }
    }
}

/// What follows a column's name in the name of a reading by this rule.
pub(super) fn rule_suffix(rule: Rule) -> &'static str {
    match rule {
        Rule::Category => "",
        Rule::Binned => ":bin",
        Rule::Hour => ":hour",
        Rule::Weekday => ":weekday",
    }
}
