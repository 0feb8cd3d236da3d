//! The schema: which columns a model reads, and how they become its fields.

mod infer;
mod options;
mod profile;
mod row;
mod sample;

use std::collections::HashSet;

pub(crate) use infer::infer;
pub use options::SchemaOptions;
pub(crate) use options::{check_agreements, markers};
use pairnet_core::cell::Marker;
use pairnet_core::file::{Emit, File, NOTES};
use pairnet_core::schema::{self as core, Field, Reading, Rule};
pub(crate) use profile::FEW_NUMBERS;
pub use row::MAX_LIST;
pub(crate) use row::explain;
use self_cell::self_cell;
use serde::{Deserialize, Serialize};

pub use crate::label::{Label, USUAL_NAMES, find_label};
use crate::novelty::Novelty;
use crate::read::{Dialect, Expected, Format};
use crate::table::resolve;
use crate::table::{Header, NoRows};
use crate::text::{listed, quoted};
use crate::{Error, Result};

/// The tables that the core reads cells by.
#[derive(Clone, Debug, Default)]
struct Tables {
    names: Vec<u8>,
    readings: Vec<Reading>,
    fields: Vec<Field>,
    edges: Vec<f32>,
    markers: Vec<Marker>,
}

type View<'a> = core::Schema<'a>;

self_cell!(
    struct Checked {
        owner: Tables,
        #[covariant]
        dependent: View,
    }
    impl {Debug}
);

/// What only a host does to a column's cells before the core reads them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Syntax {
    /// The text between the values of a cell that has several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub separator: Option<String>,
    /// The text between such a value and its weight.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weight_separator: Option<String>,
    /// The `strptime` format of timestamps that are not in ISO form.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_format: Option<String>,
}

/// What a host knows about the training data beyond the core's tables.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Origin {
    /// Absent from a model that was begun on a device.
    pub label: Option<Label>,
    pub weight: Option<String>,
    /// One for each column of the schema.
    pub syntax: Vec<Syntax>,
    pub bins: usize,
    pub trained_columns: Vec<String>,
    pub dialect: Dialect,
    /// Whether the user chose among the columns of an open format, and so wants no new ones.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub chosen: bool,
}

/// The JSON section of a sparse model's file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Notes {
    pub origin: Origin,
    pub novelty: Novelty,
    /// Whatever a front end keeps with the model.
    pub user: serde_json::Map<String, serde_json::Value>,
}

impl Notes {
    pub fn open(file: &File) -> Result<Self, pairnet_core::Error> {
        match file.section(NOTES)? {
            [] => Ok(Self::default()),
            json => {
                serde_json::from_slice(json).map_err(|_| pairnet_core::Error::Malformed("notes"))
            }
        }
    }
}

/// How a model turns rows of cells into rows of values.
#[derive(Debug)]
pub struct Schema {
    tables: Checked,
    columns: Vec<String>,
    /// For each field that is just one column's category, that column.
    categories: Vec<Option<usize>>,
    pub(crate) origin: Origin,
}

impl Clone for Schema {
    fn clone(&self) -> Self {
        Self::new(self.tables.borrow_owner().clone(), self.origin.clone()).expect("checked before")
    }
}

impl Schema {
    fn new(tables: Tables, mut origin: Origin) -> Result<Self, pairnet_core::Error> {
        let tables =
            Checked::try_new(tables, |Tables { names, readings, fields, edges, markers }| {
                View::new(names, readings, fields, edges, markers)
            })?;
        let name = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let columns: Vec<_> = tables.borrow_dependent().columns().map(name).collect();
        origin.syntax.resize(columns.len(), Syntax::default());
        let separators =
            origin.syntax.iter().flat_map(|syntax| [&syntax.separator, &syntax.weight_separator]);
        if separators.flatten().any(String::is_empty) {
            return Err(pairnet_core::Error::Design("a separator cannot be empty"));
        }
        let mut schema = Self { tables, columns, origin, categories: Vec::new() };
        let category = |field| {
            let mut readings = schema.readings_of(field);
            let only = readings
                .next()
                .filter(|reading| readings.len() == 0 && reading.rule() == Rule::Category);
            only.map(Reading::column).filter(|&column| schema.is_plain(column))
        };
        schema.categories = (0..schema.fields()).map(category).collect();
        Ok(schema)
    }

    /// A schema for rows that come one at a time, and so give no sample: `columns` are categories
    /// unless the options name them as numeric, and bins are logarithmic. They include a label only if
    /// the options name one.
    pub fn of_columns(columns: &[impl AsRef<str>], options: &SchemaOptions) -> Result<Self> {
        let names = columns.iter().map(|name| name.as_ref().to_owned()).collect();
        let header = Header::new("the row", names, Dialect::default());
        let label_at = options.label.as_ref().map(|name| header.position(name)).transpose()?;
        infer(options, &[Box::new(NoRows(header.into()))], label_at, false)
    }

    pub(crate) fn open(file: &File, origin: Origin) -> Result<Self, pairnet_core::Error> {
        let view = View::open(file)?;
        let (names, edges, markers) = view.parts();
        let (readings, fields) = (view.readings().to_vec(), view.fields().to_vec());
        let tables = Tables {
            names: names.to_vec(),
            readings,
            fields,
            edges: edges.to_vec(),
            markers: markers.to_vec(),
        };
        Self::new(tables, origin).map_err(|_| pairnet_core::Error::Malformed("schema"))
    }

    /// Gives the schema's sections of a model file, and the notes.
    pub(crate) fn sections(
        &self,
        novelty: &Novelty,
        user: &serde_json::Map<String, serde_json::Value>,
        emit: Emit,
    ) {
        let notes =
            Notes { origin: self.origin.clone(), novelty: novelty.clone(), user: user.clone() };
        self.core().sections(emit);
        emit(NOTES, &serde_json::to_vec(&notes).expect("the notes' keys are all text"));
    }

    /// The view that `pairnet-core` works on.
    #[inline]
    pub fn core(&self) -> &core::Schema<'_> {
        self.tables.borrow_dependent()
    }

    /// The columns that a prediction needs, in the order in which a row gives them.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// The label column and its classes.
    pub fn label(&self) -> Option<&Label> {
        self.origin.label.as_ref()
    }

    /// The column of example weights.
    pub fn weight_column(&self) -> Option<&str> {
        self.origin.weight.as_deref()
    }

    /// How one of the columns is written.
    pub fn syntax(&self, column: usize) -> &Syntax {
        &self.origin.syntax[column]
    }

    /// Whether training is known to have had one plain value in each of a column's cells. Only
    /// delimited text tells that: other formats have lists with no separator.
    pub fn is_single_valued(&self, column: usize) -> bool {
        let Syntax { separator, weight_separator, .. } = self.syntax(column);
        let Dialect { format, delimiter, .. } = self.origin.dialect;
        format == Format::Csv
            && delimiter.is_some()
            && separator.is_none()
            && weight_separator.is_none()
    }

    /// The number of fields.
    #[inline]
    pub fn fields(&self) -> usize {
        self.core().fields().len()
    }

    /// The readings that make up a field.
    #[inline]
    pub fn readings_of(&self, field: usize) -> impl ExactSizeIterator<Item = Reading> + Clone {
        let core = self.core();
        core.fields()[field].readings().iter().map(|&reading| core.readings()[usize::from(reading)])
    }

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
        self.readings_of(field)
            .map(|reading| self.reading_name(reading))
            .collect::<Vec<_>>()
            .join("*")
    }

    /// The position of the field of this name.
    pub fn field(&self, name: &str) -> Result<usize> {
        let names: Vec<_> = (0..self.fields()).map(|field| self.field_name(field)).collect();
        let header = Header::new("the model", names, Dialect::default());
        let unknown = || {
            Error::usage(format!(
                "no field is named {}; the fields are {}",
                quoted(name),
                listed(&header.names)
            ))
        };
        header.find(name)?.ok_or_else(unknown)
    }

    /// How a field is read, in a few words.
    pub fn describe(&self, field: usize) -> String {
        let mut readings = self.readings_of(field);
        let (Some(reading), None) = (readings.next(), readings.next()) else {
            return "cross".to_owned();
        };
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

    /// The positions of the columns that rows of an open format name, and that training never met.
    pub(crate) fn strangers(&self, header: &Header) -> Vec<usize> {
        let format = header.dialect.format;
        if !format.is_open() || self.origin.chosen {
            return Vec::new();
        }
        let known: HashSet<_> = self.origin.trained_columns.iter().chain(&self.columns).collect();
        let named = format.own_columns().len()..header.names.len();
        named.filter(|&position| !known.contains(&header.names[position])).collect()
    }

    /// Remembers columns to pass over, which an open format may bring at any time.
    pub(crate) fn ignore_later(&mut self, names: &[String]) {
        let Origin { trained_columns, dialect, .. } = &mut self.origin;
        for name in names.iter().filter(|_| dialect.format.is_open()) {
            let header = Header::new("the model", trained_columns.clone(), *dialect);
            if resolve(&header, std::slice::from_ref(name)).is_err() {
                trained_columns.push(name.trim().to_owned());
            }
        }
    }

    /// What a reader should expect of data for this schema.
    pub fn expected(&self) -> Expected {
        let Origin { label, trained_columns, dialect, syntax, .. } = &self.origin;
        let splits_at_commas =
            |syntax: &Syntax| syntax.separator.as_ref().is_some_and(|text| text.contains(','));
        let lists = self.columns.iter().zip(syntax).filter(|(_, syntax)| splits_at_commas(syntax));
        Expected {
            names: self.columns.clone(),
            any_name: false,
            trained_columns: if trained_columns.is_empty() {
                &self.columns
            } else {
                trained_columns
            }
            .clone(),
            optional: label.as_ref().map(Label::optional_column),
            dialect: *dialect,
            comma_lists: lists.map(|(name, _)| name.clone()).collect(),
        }
    }
}

/// What follows a column's name in the name of a reading by this rule.
fn rule_suffix(rule: Rule) -> &'static str {
    match rule {
        Rule::Category => "",
        Rule::Binned => ":bin",
        Rule::Hour => ":hour",
        Rule::Weekday => ":weekday",
    }
}
