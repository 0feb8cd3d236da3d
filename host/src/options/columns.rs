//! What the user says about the columns.

use std::collections::BTreeSet;

use pairnet_core::cell::{DEFAULT_MISSING, Marker};
use serde::Deserialize;

use super::{Group, ObjectiveKind};
use crate::flag::{CLASSES, EXPOSURE, OBJECTIVE, POSITIVE};
use crate::read::Expected;
use crate::table::{Header, resolve};
use crate::target::USUAL_NAMES;
use crate::{Error, Result};

/// How to make fields of columns. What is left out is worked out from a sample of the data.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args), command(next_help_heading = "Columns", about = None))]
#[serde(default)]
pub struct SchemaOptions {
    /// The label [default: the column named label, click, target, class or y]
    #[cfg_attr(feature = "clap", arg(long, value_name = "COL"))]
    pub label: Option<String>,
    /// What the label is: one of two classes, one of many, any number, or a count
    /// [default: binary, and for dense networks multiclass]
    #[cfg_attr(feature = "clap", arg(long, ignore_case = true))]
    pub objective: Option<ObjectiveKind>,
    /// For poisson: the column that counts are in proportion to, such as years insured
    #[cfg_attr(feature = "clap", arg(long, value_name = "COL"))]
    pub exposure: Option<String>,
    /// The positive class, unless labels are 0/1, -1/1, true/false or yes/no
    #[cfg_attr(feature = "clap", arg(long, value_name = "VALUE", allow_negative_numbers = true))]
    pub positive: Option<String>,
    /// For multiclass: the names of the classes, in order [default: those in the data]
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "A,B,C", value_delimiter = ',', allow_hyphen_values = true)
    )]
    pub classes: Vec<String>,
    /// A column of example weights
    #[cfg_attr(feature = "clap", arg(long, value_name = "COL"))]
    pub weight: Option<String>,
    /// Use only these columns, as in a,b or 2-14
    #[cfg_attr(feature = "clap", arg(long = "use", value_name = "COLS", value_delimiter = ','))]
    pub only: Vec<String>,
    /// Leave these columns out
    #[cfg_attr(feature = "clap", arg(long, value_name = "COLS", value_delimiter = ','))]
    pub ignore: Vec<String>,
    /// Cut these columns into bins
    #[cfg_attr(feature = "clap", arg(long, value_name = "COLS", value_delimiter = ','))]
    pub numeric: Vec<String>,
    /// Take these columns as they are spelled
    #[cfg_attr(feature = "clap", arg(long, value_name = "COLS", value_delimiter = ','))]
    pub categorical: Vec<String>,
    /// A column with several values in a cell, as in genres=+ (repeats)
    #[cfg_attr(feature = "clap", arg(long, value_name = "COL=SEPARATOR", value_parser = column_and_separator))]
    pub multi: Vec<(String, String)>,
    /// A column whose values carry weights: genres=: reads drama:0.7 (repeats)
    #[cfg_attr(feature = "clap", arg(long, value_name = "COL=SEPARATOR", value_parser = column_and_separator))]
    pub value_weights: Vec<(String, String)>,
    /// Make hour and weekday fields of ISO or Unix times, or as in 'at=%d/%m/%Y %H:%M' (repeats)
    #[cfg_attr(feature = "clap", arg(long, value_name = "COL[=FORMAT]", value_parser = column_and_format))]
    pub time: Vec<(String, Option<String>)>,
    /// Add a field that crosses these columns (repeats)
    #[cfg_attr(feature = "clap", arg(long = "cross", value_name = "A,B", value_parser = super::group))]
    pub crosses: Vec<Group>,
    /// What means "missing", besides an empty cell [default: NA, NaN, null, None, \N and the like]
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "VALUES", value_delimiter = ',', allow_hyphen_values = true)
    )]
    pub missing: Option<Vec<String>>,
    /// The bins of a numeric column [default: 32]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub bins: Option<usize>,
    /// The rows that tell numbers from categories; 0 starts at once [default: 20000]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub sample_rows: Option<usize>,
}

impl SchemaOptions {
    /// How many rows tell numbers from categories.
    pub fn sample_len(&self) -> usize {
        self.sample_rows.unwrap_or(20_000)
    }

    /// Whether the label is an amount or a count.
    pub(crate) fn has_amounts(&self) -> bool {
        matches!(self.objective, Some(ObjectiveKind::Regression | ObjectiveKind::Poisson))
    }

    /// Fails on an objective that the family lacks, or an option that belongs to another objective.
    pub(crate) fn check_objective(&self, is_dense: bool) -> Result<()> {
        use ObjectiveKind::{Binary, Poisson};
        let Some(objective) = self.objective else { return Ok(()) };
        if is_dense && matches!(objective, Binary | Poisson) {
            return Err(Error::usage(format!(
                "a dense network takes {}, also for two classes, or {}",
                OBJECTIVE.with("multiclass"),
                OBJECTIVE.with("regression")
            )));
        }
        self.check_options_of(objective)
    }

    /// Fails on an option that belongs to another objective than this.
    pub(crate) fn check_options_of(&self, objective: ObjectiveKind) -> Result<()> {
        for (option, is_given, own) in [
            (POSITIVE, self.positive.is_some(), ObjectiveKind::Binary),
            (CLASSES, !self.classes.is_empty(), ObjectiveKind::Multiclass),
            (EXPOSURE, self.exposure.is_some(), ObjectiveKind::Poisson),
        ] {
            if is_given && objective != own {
                return Err(Error::usage(format!(
                    "{option} is for {}",
                    OBJECTIVE.with(own.name())
                )));
            }
        }
        Ok(())
    }

    /// What a reader should expect of training data.
    pub fn expected(&self) -> Expected {
        let names = match &self.label {
            Some(label) => vec![label.clone()],
            None => USUAL_NAMES.map(String::from).to_vec(),
        };
        let lists = self.multi.iter().filter(|(_, separator)| separator.contains(','));
        let comma_lists = lists.map(|(column, _)| column.clone()).collect();
        Expected {
            names,
            any_name: true,
            comma_lists,
            sampled_rows: self.sample_len(),
            ..Expected::default()
        }
    }

    /// The positions of the columns to learn from, given those of the label, the weight and any
    /// `blank` columns.
    pub(crate) fn used(
        &self,
        header: &Header,
        label: Option<usize>,
        weight: Option<usize>,
        blank: &[usize],
    ) -> Result<BTreeSet<usize>> {
        if weight.is_some() && weight == label {
            return Err(Error::usage("the label cannot also be the weight"));
        }
        let mut used: BTreeSet<_> = match &self.only[..] {
            [] => (0..header.names.len())
                .filter(|at| !header.is_incidental(*at) && !blank.contains(at))
                .collect(),
            only => resolve(header, only)?.into_iter().collect(),
        };
        let mut ignore = self.ignore.clone();
        if header.dialect.format.can_grow() {
            // Any row of such a format can bring a column that the first ones lack.
            ignore.retain(|name| resolve(header, std::slice::from_ref(name)).is_ok());
        }
        for position in resolve(header, &ignore)?.into_iter().chain(label).chain(weight) {
            used.remove(&position);
        }
        Ok(used)
    }
}

/// The markers of these spellings of a missing cell, or else of the usual ones, in a fixed order.
pub fn markers(spellings: Option<&[String]>) -> Vec<Marker> {
    let markers: BTreeSet<_> = match spellings {
        Some(spellings) => spellings.iter().map(|text| Marker::new(text)).collect(),
        None => DEFAULT_MISSING.iter().map(|text| Marker::new(text)).collect(),
    };
    markers.into_iter().collect()
}

#[cfg(feature = "clap")]
fn column_and_separator(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((column, separator)) if !separator.is_empty() => Ok((column.into(), separator.into())),
        _ => Err("write it as in genres=+"),
    }
}

#[cfg(feature = "clap")]
fn column_and_format(text: &str) -> Result<(String, Option<String>), std::convert::Infallible> {
    Ok(match text.split_once('=') {
        Some((column, format)) => (column.into(), Some(format.into())),
        None => (text.into(), None),
    })
}
