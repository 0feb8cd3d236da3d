//! Telling the two classes from the cells of a label column.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use pairnet_core::cell::{ABSENT, Cell, DEFAULT_MISSING, MISSING, Missing};
use serde::{Deserialize, Serialize};

use crate::read::{Format, OptionalColumn};
use crate::schema::{Schema, SchemaOptions, markers};
use crate::table::Header;
use crate::text::{listed, quoted, spelling};
use crate::{Error, Result};

/// The names that make a column the label, unless the user names another.
pub const USUAL_NAMES: [&str; 5] = ["label", "click", "target", "class", "y"];

const POSITIVES: [&str; 4] = ["1", "+1", "true", "yes"];
const NEGATIVES: [&str; 4] = ["0", "-1", "false", "no"];

/// The position of the column called `given`, or else of the one column that has a usual name.
pub fn find_label(header: &Header, given: Option<&str>) -> Result<usize> {
    if let Some(name) = given {
        return header.position(name);
    } else if !header.dialect.format.own_columns().is_empty() {
        return Ok(0);
    }
    let usual: Vec<_> = USUAL_NAMES
        .iter()
        .filter_map(|name| header.find(name).transpose())
        .collect::<Result<_>>()?;
    match usual[..] {
        [only] => Ok(only),
        [] if header.dialect.format == Format::Idx => Err(Error::usage(format!(
            "{} holds images, which are for the dense networks: train with --kind mlp --label-file LABELS",
            header.source
        ))),
        [] => Err(header.lacks("name the label column with --label")),
        _ => Err(Error::data(format!(
            "{}: any of {} could be the label; choose with --label",
            header.source,
            listed(usual.iter().map(|&at| &header.names[at]))
        ))),
    }
}

/// Which column is the label, and how its classes are spelled.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Label {
    /// The column.
    pub column: String,
    /// The positive class, unless the labels are 0/1, -1/1, true/false or yes/no.
    pub positive: Option<String>,
    /// The other class as it was first spelled, once it has been seen. Without `positive` this only
    /// tells a front end which usual pair the data had, and is left out for 0.
    pub negative: Option<String>,
}

impl Label {
    /// What a reader needs to know of it.
    pub(crate) fn optional_column(&self) -> OptionalColumn {
        let spellings = self.spellings();
        let mut column = OptionalColumn { name: self.column.clone(), accepts: None };
        if !spellings.is_empty() {
            column.accepts = Some(Arc::new(move |cell| spellings.contains(&class_key(cell))));
        }
        column
    }

    /// The keys of all labels that it accepts, or none if the negative class is yet to be seen.
    pub(crate) fn spellings(&self) -> Vec<String> {
        match (&self.positive, &self.negative) {
            (None, _) => POSITIVES.into_iter().chain(NEGATIVES).map(class_key).collect(),
            (Some(positive), Some(negative)) => vec![class_key(positive), class_key(negative)],
            (Some(_), None) => Vec::new(),
        }
    }

    /// Whether data with these two classes should name them, which a front end that knows each row's
    /// class can choose. If not, 0 and 1 serve: either they are a usual pair, or reading could not
    /// tell them from each other or from a missing cell.
    pub fn needs_names(negative: &str, positive: &str, options: &SchemaOptions) -> bool {
        let markers =
            options.missing.as_ref().map_or_else(|| markers(&DEFAULT_MISSING), |it| markers(it));
        let is_missing =
            |text: &str| Cell::from(text).category(Missing::new(&markers)) == Ok(MISSING);
        let is_usual = is_usual_positive(positive) && NEGATIVES.contains(&&*class_key(negative));
        let are_alike = class_key(negative) == class_key(positive);
        !(is_usual || are_alike || is_missing(negative) || is_missing(positive))
    }
}

impl Schema {
    /// Whether a cell is a positive label, by the rule that training reads labels with.
    pub fn read_label(&self, cell: Cell) -> Result<bool> {
        let usual = Label::default();
        let label = self.label().unwrap_or(&usual);
        let positive = Labels::new(label, self.core().missing()).read(cell);
        positive.map_err(|cause| Error::row(format!("column {}", quoted(&label.column)), cause))
    }
}

/// What two spellings of one class have in common.
pub(crate) fn class_key(text: &str) -> String {
    let key = spelling(text.into()).to_lowercase();
    // NumPy writes 1 as 1.000000000000000000e+00.
    let digits = key.strip_suffix("e+00").filter(|digits| digits.contains('.'));
    digits.map(|digits| spelling(digits.into())).unwrap_or(key)
}

/// Whether a label is a positive without being named as one.
pub(crate) fn is_usual_positive(text: &str) -> bool {
    POSITIVES.contains(&&*class_key(text))
}

/// Whether a label needs no explaining.
pub(crate) fn is_usual(text: &str) -> bool {
    is_usual_positive(text) || NEGATIVES.contains(&&*class_key(text))
}

/// Whether a label's cell gives no class. `--missing 0` is meant for the other columns.
pub(crate) fn is_missing_label(cell: Cell, missing: Missing) -> bool {
    matches!(cell.category(missing), Ok(MISSING | ABSENT)) && !is_usual(&spelling(cell))
}

/// Reads the labels of one run, and notices a third class.
#[derive(Debug)]
pub(crate) struct Labels<'a> {
    positive: Option<&'a str>,
    missing: Missing<'a>,
    negative: OnceLock<String>,
    /// The values of a negative and a positive cell that have been checked, to pass the rest fast.
    checked: [AtomicU32; 2],
}

impl<'a> Labels<'a> {
    pub fn new(label: &'a Label, missing: Missing<'a>) -> Self {
        let named = label.positive.as_ref().and(label.negative.clone());
        let negative = named.map_or_else(OnceLock::new, OnceLock::from);
        Self { positive: label.positive.as_deref(), missing, negative, checked: Default::default() }
    }

    /// The first negative label. Until there is one, rows must be read in order, since it decides
    /// which later labels are a third class.
    pub fn negative(&self) -> Option<&String> {
        self.negative.get()
    }

    /// Whether a cell is a positive, or why it is no label.
    #[inline(always)]
    pub fn read(&self, cell: Cell) -> Result<bool, String> {
        let value = cell.category(Missing::default()).unwrap_or(ABSENT);
        let [negative, positive] =
            self.checked.each_ref().map(|checked| checked.load(Relaxed) == value);
        if (negative | positive) & (value != ABSENT) {
            return Ok(positive);
        }
        self.check(cell)
            .inspect(|&positive| self.checked[usize::from(positive)].store(value, Relaxed))
    }

    #[cold]
    fn check(&self, cell: Cell) -> Result<bool, String> {
        let text = spelling(cell);
        let key = class_key(&text);
        let is_missing = is_missing_label(cell, self.missing);
        match self.positive {
            Some(positive) if class_key(positive) == key => return Ok(true),
            _ if is_missing => return Err("the label is missing".to_owned()),
            None if is_usual_positive(&key) => return Ok(true),
            None if !NEGATIVES.contains(&&*key) => {
                return Err(format!(
                    "the label {} is none of 0/1, -1/1, true/false and yes/no; for two other classes, name one with --positive",
                    quoted(&text)
                ));
            }
            _ => {}
        }
        let negative = self.negative.get_or_init(|| text.clone());
        let first = class_key(negative);
        // Of the usual negatives, only 0 and -1 are ever different classes.
        let differs = match self.positive {
            Some(_) => first != key,
            None => matches!((&*first, &*key), ("0", "-1") | ("-1", "0")),
        };
        if differs {
            let classes = [&text, negative, self.positive.unwrap_or("1")].map(quoted);
            return Err(format!(
                "the label {} is a third class, after {} and {}",
                classes[0], classes[1], classes[2]
            ));
        }
        Ok(false)
    }
}
