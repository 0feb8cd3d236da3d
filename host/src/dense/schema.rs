//! The schema of a dense model: which columns are its inputs, and what its classes are called.

use pairnet_core::Error::Malformed;
use pairnet_core::cell::{ABSENT, Cell, DEFAULT_MISSING, MISSING, Marker, Missing};
use pairnet_core::file::{Emit, File, NOTES};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::label::is_usual;
use crate::read::OptionalColumn;
use crate::read::{Dialect, Expected, Format};
use crate::schema::{SchemaOptions, check_agreements, find_label, markers};
use crate::table::matrix::{MAX_WIDTH, WEIGHT_COLUMN, numbered};
use crate::table::resolve;
use crate::table::{Column, Header, Table, name_key};
use crate::text::{quoted, spelling};
use crate::{Error, Result};

/// The most classes that a model can have.
pub const MAX_CLASSES: usize = 4096;
/// The most inputs that a model can have.
pub const MAX_INPUTS: usize = MAX_WIDTH;

/// How a dense model turns rows of cells into rows of numbers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Schema {
    /// One for each input, or the one that lists them. A file leaves out `1`, `2`, …
    pub(super) columns: Vec<String>,
    /// Whether the one column lists each row's inputs, as pairs of an index and a number.
    pub(super) listed: bool,
    pub(super) label: String,
    /// The first label, if it is yes or no in other than lower case: how a front end can spell them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) first_label: Option<String>,
    pub(super) weight: Option<String>,
    /// The mean example weight of the first data, by which all are divided.
    pub(super) typical_weight: f32,
    missing: Option<Vec<String>>,
    /// Empty if they were `columns` and then the label.
    pub(super) trained_columns: Vec<String>,
    pub(super) dialect: Dialect,
    #[serde(skip)]
    pub(super) classes: Vec<String>,
    #[serde(skip)]
    markers: Vec<Marker>,
}

impl Schema {
    /// The schema of data that begins with `table`. Its classes are yet to be filled in.
    pub(super) fn infer(options: &SchemaOptions, table: &dyn Table) -> Result<Self> {
        let header = table.header();
        let label = label_position(table, options.label.as_deref())?;
        let weight = match &options.weight {
            None if table.matrix().is_some() => header.find(WEIGHT_COLUMN)?,
            name => name.as_ref().map(|name| header.position(name)).transpose()?,
        };
        let used = options.used(header, Some(label), weight)?;
        let first = *used.first().ok_or_else(|| header.lacks("no column is left to learn from"))?;
        let name = |position: usize| header.names[position].clone();
        let labels = table.column(label)?;
        let first_label = (table.rows() > 0).then(|| spelling(labels.cell(0)));
        let mut schema = Self {
            first_label: first_label.filter(|text| is_usual(text) && *text != text.to_lowercase()),
            listed: used.len() == 1 && matches!(table.column(first)?, Column::Lists { .. }),
            columns: used.into_iter().map(name).collect(),
            label: name(label),
            weight: weight.map(name),
            typical_weight: 1.0,
            missing: options.missing.clone(),
            dialect: header.dialect,
            ..Self::default()
        };
        if header.names != schema.expected().trained_columns {
            schema.trained_columns.clone_from(&header.names);
        }
        Ok(schema.with_markers())
    }

    pub(crate) fn open(
        file: &File,
        core: &pairnet_core::dense::Predictor,
    ) -> Result<Self, pairnet_core::Error> {
        #[derive(Default, Deserialize)]
        struct Notes {
            dense: Schema,
        }
        let Notes { dense: mut schema } = match file.section(NOTES)? {
            [] => Notes {
                dense: Self { label: "label".into(), typical_weight: 1.0, ..Self::default() },
            },
            json => serde_json::from_slice(json).map_err(|_| Malformed("notes"))?,
        };
        let inputs = core.shape().inputs();
        if schema.columns.is_empty() {
            schema.columns = numbered(inputs).collect();
        }
        schema.classes =
            core.classes().map(|name| String::from_utf8_lossy(name).into_owned()).collect();
        let sound = schema.columns.len() == if schema.listed { 1 } else { inputs }
            && schema.classes.len() <= MAX_CLASSES
            && schema.typical_weight > 0.0;
        if sound { Ok(schema.with_markers()) } else { Err(Malformed("schema")) }
    }

    fn with_markers(self) -> Self {
        let markers =
            self.missing.as_ref().map_or_else(|| markers(&DEFAULT_MISSING), |given| markers(given));
        Self { markers, ..self }
    }

    /// Gives the notes of a model file.
    pub(super) fn sections(&self, user: &Map<String, Value>, emit: Emit) {
        let mut notes = json!({ "dense": self, "user": user });
        if self.is_numbered() {
            notes["dense"]["columns"] = json!([]);
        }
        emit(NOTES, notes.to_string().as_bytes());
    }

    /// The columns that a prediction needs, in the order in which a row gives them.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// Whether its one column lists indexes with their numbers, as in libsvm files.
    pub fn is_listed(&self) -> bool {
        self.listed
    }

    /// The label column.
    pub fn label(&self) -> &str {
        &self.label
    }

    /// What a reader should expect of data for this schema.
    pub fn expected(&self) -> Expected {
        let usual = || self.columns.iter().chain([&self.label]).cloned().collect();
        Expected {
            names: self.columns.clone(),
            trained_columns: if self.trained_columns.is_empty() {
                usual()
            } else {
                self.trained_columns.clone()
            },
            optional: Some(OptionalColumn { name: self.label.clone(), accepts: None }),
            dialect: self.dialect,
            ..Expected::default()
        }
    }

    /// Whether it was trained on some of the columns of a matrix `width` wide.
    pub(super) fn chooses_among(&self, width: usize) -> bool {
        let is_numbered = |name: &&String| name.parse::<usize>().is_ok();
        !self.listed && self.trained_columns.iter().filter(is_numbered).count() == width
    }

    fn is_numbered(&self) -> bool {
        !self.listed && self.columns.iter().cloned().eq(numbered(self.columns.len()))
    }

    pub(super) fn missing(&self) -> Missing<'_> {
        Missing::new(&self.markers)
    }

    /// Fails if an option contradicts it. One that only repeats it does nothing.
    pub(super) fn check_against(&self, options: &SchemaOptions) -> Result<()> {
        let header = Header::new("the model", self.expected().trained_columns, self.dialect);
        let same = |given: &Option<String>, saved: Option<&String>| {
            given
                .as_ref()
                .is_none_or(|given| Some(name_key(given)) == saved.map(|name| name_key(name)))
        };
        let place = |name: Option<&String>| header.find(name?).ok()?;
        let used = options.used(&header, place(Some(&self.label)), place(self.weight.as_ref()));
        let same_use =
            used.is_ok_and(|used| used.iter().map(|&at| &header.names[at]).eq(&self.columns));
        let ignored = resolve(&header, &options.ignore).unwrap_or_default();
        check_agreements([
            ("--label", same(&options.label, Some(&self.label))),
            ("--weight", same(&options.weight, self.weight.as_ref())),
            ("--use", options.only.is_empty() || same_use),
            ("--ignore", ignored.iter().all(|&at| !self.columns.contains(&header.names[at]))),
            (
                "--missing",
                options.missing.as_ref().is_none_or(|given| markers(given) == self.markers),
            ),
        ])
    }
}

/// The position of a table's label column, which is called `name` unless it stands beside a matrix.
pub(super) fn label_position(table: &dyn Table, name: Option<&str>) -> Result<usize> {
    let header = table.header();
    match table.matrix() {
        Some(matrix) if header.names.len() > matrix.width => Ok(matrix.width),
        Some(_) if header.dialect.format == Format::Idx => Err(Error::usage(format!(
            "{} has only images; name the file of their labels with --label-file (in training, --valid-label-file for --valid)",
            header.source
        ))),
        _ => find_label(header, name),
    }
}

/// A cell as a number, or NaN if it is missing; or else why it is neither.
#[inline]
pub(super) fn read_number(cell: Cell, missing: Missing) -> Result<f32, String> {
    let number = cell.number();
    if let Some(number) = number.filter(|_| !missing.has_numbers()) {
        return Ok(number);
    }
    match (cell.category(missing), number) {
        (Ok(MISSING | ABSENT), _) => Ok(f32::NAN),
        (_, Some(number)) => Ok(number),
        _ => match cell
            .spell(|text| [&b"false"[..], b"true"].iter().position(|&truth| truth == text))
        {
            Ok(Some(truth)) => Ok(truth as f32),
            _ => Err(format!(
                "{} is not a finite number, and a dense network takes only those; see --ignore and --missing, or --kind pairs for categories",
                quoted(&spelling(cell))
            )),
        },
    }
}

/// The name of the class that a label stands for: its canonical spelling, with `+1` as `1` and `Yes`
/// as `yes`.
pub(super) fn class_name(label: Cell) -> String {
    let name = spelling(label).replace('\0', "");
    let name = if is_usual(&name) { name.to_lowercase() } else { name };
    name.strip_prefix('+')
        .filter(|_| label.number().is_some())
        .map_or(name.clone(), |rest| spelling(rest.into()))
}
