//! The schema: which columns a model reads, and how a table of cells becomes its [`Rows`].
//!
//! A sparse model makes fields of hashed values of its columns, and a dense one numbers. All else
//! is common to both: the target, the weights, missing cells and bad rows.

mod agreement;
mod encode;
mod fields;
mod hashing;
mod infer;
mod names;
mod numbers;
mod profile;
mod rows;
mod sample;
mod spellings;
mod spread;
mod target;
mod times;
mod together;

use std::collections::HashSet;

pub(crate) use encode::{Encoder, Purpose};
pub use fields::MAX_LIST;
use infer::infer;
pub(crate) use numbers::Inputs;
pub use numbers::MAX_INPUTS;
use pairnet_core::cell::{Cell, DEFAULT_MISSING, Marker, Missing};
use pairnet_core::objective;
use pairnet_core::schema::{self as core, Field, Reading};
pub(crate) use profile::FEW_NUMBERS;
pub use rows::Rows;
use self_cell::self_cell;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
pub(crate) use spread::{Inferred, Start, infer_from_data};

pub use crate::options::SchemaOptions;
use crate::read::Expected;
pub use crate::read::quantity::Quantity;
use crate::table::{Dialect, Entry, Format, Header, NoRows, is_index, resolve};
use crate::target::{LabelReader, Target};
use crate::text::{listed, quoted};
use crate::{Error, Message, Result};

/// The tables that the core reads cells by. A dense model has only the markers.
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
    struct CheckedTables {
        owner: Tables,
        #[covariant]
        dependent: View,
    }
    impl {Debug}
);

impl CheckedTables {
    fn check(tables: Tables) -> Result<Self, pairnet_core::Error> {
        Self::try_new(tables, |Tables { names, readings, fields, edges, markers }| {
            View::new(names, readings, fields, edges, markers)
        })
    }
}

impl Clone for CheckedTables {
    fn clone(&self) -> Self {
        Self::check(self.borrow_owner().clone()).expect("they have been checked before")
    }
}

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
    /// What its numbers are, if they are written with a unit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quantity: Option<Quantity>,
}

/// What a host knows about the training data beyond the core's tables.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Origin {
    #[serde(rename = "label", serialize_with = "write_target", deserialize_with = "read_target")]
    pub target: Target,
    pub weight: Option<String>,
    /// One for each column of the schema.
    pub syntax: Vec<Syntax>,
    pub bins: usize,
    pub trained_columns: Vec<String>,
    pub dialect: Dialect,
    /// Whether the user chose among the columns of an open format, and so wants no new ones.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub chosen: bool,
    /// The rows that a sparse model of many classes has learned, whose core counts choices instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub class_rows: Option<u64>,
}

/// A target without a column is written as null.
fn write_target<S: Serializer>(target: &Target, out: S) -> Result<S::Ok, S::Error> {
    (target.column.is_some() || target.first_amounts.is_some()).then_some(target).serialize(out)
}

fn read_target<'de, D: Deserializer<'de>>(json: D) -> Result<Target, D::Error> {
    Option::deserialize(json).map(Option::unwrap_or_default)
}

/// How a model turns rows of cells into [`Rows`].
#[derive(Clone, Debug)]
pub struct Schema {
    tables: CheckedTables,
    columns: Vec<String>,
    /// For each field that is just one column's category, that column.
    categories: Vec<Option<usize>>,
    /// What a dense model has in place of fields.
    pub(crate) inputs: Option<Inputs>,
    pub(crate) origin: Origin,
    /// For each column whose sample had just a few numbers, their values in ascending order. Only a
    /// schema that has just been inferred knows them.
    pub(crate) few_numbers: Vec<Vec<u32>>,
}

impl Schema {
    /// The schema of a sparse model.
    fn with_fields(tables: Tables, mut origin: Origin) -> Result<Self, pairnet_core::Error> {
        let tables = CheckedTables::check(tables)?;
        let name = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let columns: Vec<_> = tables.borrow_dependent().columns().map(name).collect();
        origin.syntax.resize(columns.len(), Syntax::default());
        let separators =
            origin.syntax.iter().flat_map(|syntax| [&syntax.separator, &syntax.weight_separator]);
        if separators.flatten().any(String::is_empty) {
            return Err(pairnet_core::Error::Design("a separator cannot be empty"));
        }
        let mut schema = Self {
            tables,
            columns,
            origin,
            categories: Vec::new(),
            inputs: None,
            few_numbers: Vec::new(),
        };
        for field in 0..schema.fields() {
            let category = schema
                .only_reading(field)
                .filter(|reading| reading.is_plain_category() && schema.is_plain(reading.column()));
            schema.categories.push(category.map(Reading::column));
        }
        Ok(schema)
    }

    /// The schema of a dense model.
    pub(crate) fn with_inputs(columns: Vec<String>, inputs: Inputs, origin: Origin) -> Self {
        // The first rules knew only the first six of the usual spellings.
        let usual = &DEFAULT_MISSING
            [..if origin.dialect.rules.is_first() { 6 } else { DEFAULT_MISSING.len() }];
        let usual: Vec<_> = usual.iter().map(|&text| text.to_owned()).collect();
        let markers = crate::options::markers(Some(inputs.missing.as_deref().unwrap_or(&usual)));
        let tables = CheckedTables::check(Tables { markers, ..Tables::default() });
        let tables = tables.expect("tables without fields are sound");
        Self {
            tables,
            columns,
            categories: Vec::new(),
            inputs: Some(inputs),
            origin,
            few_numbers: Vec::new(),
        }
    }

    /// The schema of a saved sparse model.
    pub(crate) fn copy_of(view: &View, origin: Origin) -> Result<Self, pairnet_core::Error> {
        let (names, edges, markers) = view.parts();
        let tables = Tables {
            names: names.to_vec(),
            readings: view.readings().to_vec(),
            fields: view.fields().to_vec(),
            edges: edges.to_vec(),
            markers: markers.to_vec(),
        };
        Self::with_fields(tables, origin).map_err(|_| pairnet_core::Error::Malformed("schema"))
    }

    /// A sparse model's schema for rows that come one at a time, and so give no sample: `columns` are
    /// categories unless the options name them as numeric, and bins are logarithmic. They include a
    /// label only if the options name one.
    pub fn of_columns(columns: &[impl AsRef<str>], options: &SchemaOptions) -> Result<Self> {
        let names = columns.iter().map(|name| name.as_ref().to_owned()).collect();
        let header = Header::new("the row", names, Dialect::default());
        let label_at = options.label.as_ref().map(|name| header.position(name)).transpose()?;
        infer(options, &[Box::new(NoRows(header.into()))], &[], label_at)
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
    pub fn target(&self) -> &Target {
        &self.origin.target
    }

    /// The column of example weights.
    pub fn weight_column(&self) -> Option<&str> {
        self.origin.weight.as_deref()
    }

    /// The one of [`Schema::columns`] that counts are in proportion to.
    pub fn exposure_column(&self) -> Option<&str> {
        self.target().objective.exposure().map(|column| &*self.columns[column])
    }

    /// The exposure in an entry of that `column`.
    pub(crate) fn read_exposure(&self, column: usize, entry: Entry) -> Result<f32> {
        objective::exposure(sample::single_cell(entry))
            .map_err(|cause| bad_cell(&self.columns[column], cause.to_string()))
    }

    /// Names the column of example weights in the data to come, or says that there is none. Data
    /// without a header is no longer expected to have the earlier one.
    pub(crate) fn set_weight_column(&mut self, column: Option<String>) {
        let earlier = std::mem::replace(&mut self.origin.weight, column);
        self.origin.trained_columns.retain(|name| Some(name) != earlier.as_ref());
    }

    /// Counts rows that a model has learned, if it is one of many classes.
    pub(crate) fn count_learned(&mut self, rows: u64) {
        if let Some(learned) = &mut self.origin.class_rows {
            *learned = learned.saturating_add(rows);
        }
    }

    /// The columns of the training input, in order.
    pub fn trained_columns(&self) -> &[String] {
        match &self.origin.trained_columns[..] {
            [] => &self.columns,
            all => all,
        }
    }

    /// Which cells are missing.
    #[inline]
    pub(crate) fn missing(&self) -> Missing<'_> {
        self.core().missing()
    }

    pub(crate) fn markers(&self) -> &[Marker] {
        &self.tables.borrow_owner().markers
    }

    /// How one of the columns of a sparse model is written.
    pub fn syntax(&self, column: usize) -> &Syntax {
        &self.origin.syntax[column]
    }

    /// Whether training is known to have had one plain value in each of a column's cells. Only
    /// delimited text tells that: other formats have lists with no separator.
    pub fn is_single_valued(&self, column: usize) -> bool {
        let Dialect { format, delimiter, .. } = self.origin.dialect;
        let is_whole =
            |syntax: &Syntax| syntax.separator.is_none() && syntax.weight_separator.is_none();
        format == Format::Csv
            && delimiter.is_some()
            && self.origin.syntax.get(column).is_some_and(is_whole)
    }

    /// Whether a row is one number for each column, as a dense model's is unless it has a list.
    pub fn takes_numbers(&self) -> bool {
        self.inputs.as_ref().is_some_and(|inputs| !inputs.listed)
    }

    /// The number of fields, of which a dense model has none.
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

    /// The reading of a field that is no cross.
    #[inline]
    pub(crate) fn only_reading(&self, field: usize) -> Option<Reading> {
        let mut readings = self.readings_of(field);
        if readings.len() == 1 { readings.next() } else { None }
    }

    /// Appends one row, given an entry for each of [`Schema::columns`]. A bad row adds nothing.
    ///
    /// An entry is text, a number, a `bool`, an `Option` of those, a [`Cell`] or an [`Entry`].
    #[inline]
    pub fn push_row<'e>(
        &self,
        entries: &[impl Into<Entry<'e>> + Copy],
        rows: &mut Rows,
    ) -> Result<()> {
        if entries.len() != self.columns.len() {
            return Err(self.miscount(entries.len()));
        }
        let mut exposure = None;
        if let Some(column) = self.target().objective.exposure() {
            exposure = Some(self.read_exposure(column, entries[column].into())?);
        }
        let pushed = match &self.inputs {
            None if self.takes_features() => self.push_as_features(entries, rows),
            None => self.push_fields(entries, rows),
            Some(inputs) => inputs.push_row(entries, self.missing(), rows),
        };
        pushed.map_err(|(column, cause)| bad_cell(&self.columns[column], cause))?;
        rows.exposures.extend(exposure);
        Ok(())
    }

    #[cold]
    fn miscount(&self, given: usize) -> Error {
        let columns = listed(&self.columns);
        Error::data(format!(
            "the row has {given} cells, but the model needs one for each of {columns}"
        ))
    }

    /// The label in a cell, by the rule that training reads labels with: 1 for a positive, 0 for a
    /// negative, the position of one of many classes, or else the number itself.
    pub fn read_label(&self, cell: Cell) -> Result<f32> {
        let label = LabelReader::new(self.target(), self.missing()).read(cell);
        label.map_err(|cause| bad_cell(self.target().column.as_deref().unwrap_or("label"), cause))
    }

    /// The positions of the columns that rows of an open format name, and that training never met.
    pub(crate) fn unknown_columns(&self, header: &Header) -> Vec<usize> {
        let format = header.dialect.format;
        if !format.can_grow() || self.origin.chosen {
            return Vec::new();
        }
        let known: HashSet<_> = self.origin.trained_columns.iter().chain(&self.columns).collect();
        let first = if format.is_open() { format.own_columns().len() } else { header.common };
        let named = first..header.names.len();
        named.filter(|&position| !known.contains(&header.names[position])).collect()
    }

    /// Remembers columns to pass over, which an open format may bring at any time.
    pub(crate) fn ignore_later(&mut self, names: &[String]) {
        let Origin { trained_columns, dialect, .. } = &mut self.origin;
        if !dialect.format.can_grow() {
            return;
        }
        for name in names {
            let header = Header::new("the model", trained_columns.clone(), *dialect);
            if resolve(&header, std::slice::from_ref(name)).is_err() {
                trained_columns.push(name.trim().to_owned());
            }
        }
    }

    /// What a reader should expect of data for this schema.
    pub fn expected(&self) -> Expected {
        let splits_at_commas =
            |syntax: &Syntax| syntax.separator.as_ref().is_some_and(|text| text.contains(','));
        let columns = self.columns.iter().zip(&self.origin.syntax);
        let lists = columns.filter(|(_, syntax)| splits_at_commas(syntax));
        Expected {
            names: self.columns.clone(),
            any_name: false,
            trained_columns: self.trained_columns().to_vec(),
            optional: self.target().optional_column(),
            dialect: self.origin.dialect,
            comma_lists: lists.map(|(name, _)| name.clone()).collect(),
            sampled_rows: 0,
        }
    }

    /// What to tell a user whose first column was left out for having no name.
    pub(crate) fn index_notice(&self, options: &SchemaOptions) -> Option<Message> {
        let trained = &self.origin.trained_columns;
        let is_dropped = !trained.is_empty()
            && is_index(trained, 0)
            && options.only.is_empty()
            && self.target().column.as_ref() != trained.first();
        is_dropped.then(|| {
            "the first column has no name, so it is taken for a data frame's index and left out; to learn from it, name it".to_owned().into()
        })
    }

    /// Whether it was trained on lines of features, so that a cell from a table may hold several.
    #[inline]
    fn takes_features(&self) -> bool {
        self.origin.dialect.format.is_open() && !self.origin.dialect.rules.is_first()
    }
}

/// The position of a column among the schema's, and what is wrong with its cell.
pub(crate) type CellFault = (usize, String);

#[cold]
fn bad_cell(column: &str, cause: String) -> Error {
    Error::row(format!("column {}", quoted(column)), cause)
}
