//! The target: what a model predicts, and every way in which a label can be spelled.

mod amounts;
mod classes;
mod reader;
mod spelling;

use std::collections::HashSet;
use std::sync::Arc;

pub(crate) use amounts::{SCALE_ROWS, with_scale};
pub use classes::{Classes, usual_pair};
use pairnet_core::classes::Fork;
use pairnet_core::objective::Objective;
pub(crate) use reader::LabelReader;
use serde::{Deserialize, Serialize};
pub(crate) use spelling::{class_key, class_name, is_usual, is_usual_positive, sort_classes};

use crate::flag::{KIND, LABEL, LABEL_FILE, OBJECTIVE, POSITIVE, VALID, VALID_LABEL_FILE};
use crate::read::{CellTest, OptionalColumn};
use crate::table::{Format, Header, Table};
use crate::text::{listed, quoted};
use crate::{Error, Result};

/// The names that make a column the label, unless the user names another.
pub const USUAL_NAMES: [&str; 5] = ["label", "click", "target", "class", "y"];

/// The most classes that a model can have.
pub const MAX_CLASSES: usize = 4096;

/// Which column is the label, and how its classes are spelled.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Target {
    /// The column. A model that was begun without one takes the column that has a usual name.
    pub column: Option<String>,
    /// Of two classes, the positive one, unless the labels are 0/1, -1/1, true/false or yes/no.
    pub positive: Option<String>,
    /// The other class as it was first spelled, once it has been seen. Without `positive` this only
    /// tells a front end which usual pair the data had, and is left out for 0.
    pub negative: Option<String>,
    /// Of a model of amounts that was begun without data, the labels and exposures that its scale is
    /// from, until there are enough.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) first_amounts: Option<Vec<[f32; 2]>>,
    /// What kind of thing a label is.
    #[serde(skip)]
    pub objective: Objective,
    /// Of many classes, their names in the order of their probabilities.
    #[serde(skip)]
    pub classes: Vec<String>,
    /// Of a sparse model's many classes, their tree.
    #[serde(skip)]
    pub(crate) forks: Vec<Fork>,
    /// Of many classes, the data's first label if it is yes or no in other than lower case. It tells
    /// a front end how to spell them.
    #[serde(skip)]
    pub first_label: Option<String>,
}

impl Target {
    /// Two classes, of which the user may have named the `positive` one. `seen` has each distinct
    /// label of a sample of `source` with its count; the commonest other one is the negative class.
    pub(crate) fn of_two_classes(
        column: String,
        positive: Option<&str>,
        seen: Vec<(u64, String)>,
        source: &str,
    ) -> Result<Self> {
        let column = Some(column);
        let Some(positive) = positive else { return Ok(Self { column, ..Self::default() }) };
        let (positives, others): (Vec<_>, Vec<_>) =
            seen.into_iter().partition(|(_, text)| class_key(text) == class_key(positive));
        let has_two_others =
            others.iter().any(|(_, text)| class_key(text) != class_key(&others[0].1));
        if positives.is_empty() && has_two_others {
            return Err(Error::data(format!(
                "{source}: {POSITIVE} is {}, but the labels are {}",
                quoted(positive),
                listed(others.iter().map(|(_, text)| text))
            )));
        }
        let commonest = |labels: Vec<(u64, String)>| labels.into_iter().max().map(|(_, text)| text);
        let as_given = || crate::text::spelling(positive.into());
        Ok(Self {
            column,
            positive: Some(commonest(positives).unwrap_or_else(as_given)),
            negative: commonest(others),
            ..Self::default()
        })
    }

    /// Many classes. If `classes` is empty, they are yet to be found in the data.
    pub(crate) fn of_many_classes(
        column: String,
        classes: &[String],
        first_label: Option<String>,
    ) -> Self {
        Self {
            column: Some(column),
            objective: Objective::Multiclass,
            classes: classes.iter().map(|name| class_name(name.as_str().into())).collect(),
            first_label: first_label.filter(|text| is_usual(text) && *text != text.to_lowercase()),
            ..Self::default()
        }
    }

    /// Fails unless it has two or more classes, each named once.
    pub(crate) fn check_classes(&self) -> Result<()> {
        let classes = &self.classes;
        let distinct = classes.iter().collect::<HashSet<_>>().len();
        let fault = if distinct < 2 {
            format!(
                "{} has only one class, {}; there must be two or more",
                quoted(self.column.as_deref().unwrap_or_default()),
                listed(classes)
            )
        } else if distinct < classes.len() || distinct > MAX_CLASSES {
            format!("a model takes up to {MAX_CLASSES} classes, each named once")
        } else {
            return Ok(());
        };
        Err(Error::data(fault))
    }

    /// Fails if so many `classes` have been found in so many `rows` that the label looks like a
    /// measurement or an id.
    pub(crate) fn check_found(&self, classes: usize, rows: usize) -> Result<()> {
        /// So few may be a toy example.
        const FEW: usize = 20;
        let found = if classes > MAX_CLASSES {
            format!("more than {MAX_CLASSES} classes")
        } else if classes > FEW && 2 * classes > rows {
            format!("{classes} classes in {rows} rows")
        } else {
            return Ok(());
        };
        Err(Error::data(format!(
            "{} has {found}; if it holds amounts, use {}; if it is not the label, choose with {LABEL}",
            quoted(self.column.as_deref().unwrap_or_default()),
            OBJECTIVE.with("regression")
        )))
    }

    /// The names of many classes as a model file has them, each ended by a zero byte.
    pub(crate) fn class_bytes(&self) -> Vec<u8> {
        self.classes.iter().flat_map(|name| name.bytes().chain([0])).collect()
    }

    /// The numbers that a model gives for one row.
    pub fn outputs(&self) -> usize {
        self.classes.len().max(1)
    }

    /// Whether naming this class as the positive one would only repeat what it has.
    pub(crate) fn has_positive(&self, given: &str) -> bool {
        match &self.positive {
            Some(saved) => class_key(saved) == class_key(given),
            None => is_usual_positive(given),
        }
    }

    /// Keeps the spelling of the first negative label of a run, if none is known yet.
    pub(crate) fn remember_negative(&mut self, seen: Option<&str>) {
        let says_nothing = self.positive.is_none() && seen == Some("0");
        if self.column.is_some() && self.negative.is_none() && !says_nothing {
            self.negative = seen.map(String::from);
        }
    }

    /// Its column, as one that input without a header may leave out.
    pub(crate) fn optional_column(&self) -> Option<OptionalColumn> {
        let name = self.column.clone()?;
        let accepts: Option<CellTest> = match (self.objective, &self.positive, &self.negative) {
            (Objective::Binary, None, _) => Some(Arc::new(is_usual)),
            (Objective::Binary, Some(positive), Some(negative)) => {
                let keys = [class_key(positive), class_key(negative)];
                Some(Arc::new(move |cell| keys.contains(&class_key(cell))))
            }
            _ => None,
        };
        Some(OptionalColumn { name, accepts })
    }
}

/// The position of a table's label: the column beside a matrix, or else as [`find_label`] has it.
pub(crate) fn label_position(table: &dyn Table, given: Option<&str>) -> Result<usize> {
    let header = table.header();
    match table.matrix() {
        Some(matrix) if header.names.len() > matrix.width => Ok(matrix.width),
        Some(_) if header.dialect.format == Format::Idx => Err(Error::usage(format!(
            "{} has only images; name the file of their labels with {LABEL_FILE} (in training, {VALID_LABEL_FILE} for {VALID})",
            header.source
        ))),
        _ => find_label(header, given),
    }
}

/// The position of the column called `given`, or else of the one column that has a usual name.
pub(crate) fn find_label(header: &Header, given: Option<&str>) -> Result<usize> {
    if let Some(name) = given {
        return header.position(name);
    }
    if !header.dialect.format.own_columns().is_empty() {
        return Ok(0);
    }
    let mut usual = Vec::new();
    for name in USUAL_NAMES {
        usual.extend(header.find(name)?);
    }
    match usual[..] {
        [only] => Ok(only),
        [] if header.dialect.format == Format::Idx => Err(Error::usage(format!(
            "{} holds images, which are for the dense networks: train with {} {}",
            header.source,
            KIND.with("mlp"),
            LABEL_FILE.with("LABELS")
        ))),
        [] => Err(header.lacks(&format!("name the label column with {LABEL}"))),
        _ => Err(Error::data(format!(
            "{}: any of {} could be the label; choose with {LABEL}",
            header.source,
            listed(usual.iter().map(|&at| &header.names[at]))
        ))),
    }
}
