//! What a user can say about training. One struct serves the command, Python and XML files.
//!
//! With the feature `clap`, these structs are the command's options, and their comments its help.
//! They are read from JSON by the names of their fields, all at one level. What is left out is the
//! default, or stays as a resumed model has it.

mod choice;
mod columns;
mod learning;
mod network;

use std::sync::Arc;
use std::time::Duration;

pub use choice::{Activation, Kind, ObjectiveKind, Optimizer, Precision, Unit};
pub use columns::{SchemaOptions, markers};
pub use learning::LearningOptions;
pub use network::NetworkOptions;
use serde::Deserialize;

use crate::flag::{self, Flag};
use crate::read::Data;
use crate::write::Destination;
use crate::{Error, Result};

/// The names of some columns or fields that belong together.
pub type Group = Vec<String>;

/// How to train. The default is the pair network, with one pass unless a small table needs more.
#[derive(Clone, Default, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args), command(about = None, long_about = None))]
#[serde(default)]
pub struct Training {
    /// Measure on a random share of the rows, such as 0.1, and do not learn from those
    #[cfg_attr(feature = "clap", arg(long, value_name = "SHARE"))]
    pub holdout: Option<f64>,
    /// The same with the last rows, which for a log is the honest measure
    #[cfg_attr(feature = "clap", arg(long, value_name = "SHARE"))]
    pub holdout_last: Option<f64>,
    /// Learn data that the model has learned before, and save a model that fails its health check
    #[cfg_attr(feature = "clap", arg(long))]
    pub force: bool,
    /// Rows wait among this many and are learned in random order; 0 learns each at once, for the very next row [default: a quarter of the rows so far, up to 65536]
    #[cfg_attr(feature = "clap", arg(long, value_name = "ROWS", help_heading = "Learning"))]
    pub window: Option<usize>,
    /// Passes over the data [default: 1, more if a small table needs them, and for dense networks 12]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", help_heading = "Learning"))]
    pub epochs: Option<usize>,
    /// Learn the rows in a random order: for tables, not logs
    #[cfg_attr(feature = "clap", arg(long, help_heading = "Learning"))]
    pub shuffle: bool,
    /// Do not shuffle, as dense networks and resumed models that were shuffled otherwise do
    #[cfg_attr(feature = "clap", arg(long, conflicts_with = "shuffle", help_heading = "Learning"))]
    pub no_shuffle: bool,
    /// Learn rows that look sorted by label in that order, rather than shuffle them
    #[cfg_attr(feature = "clap", arg(long, help_heading = "Learning"))]
    pub allow_sorted: bool,
    /// How columns become fields.
    #[cfg_attr(feature = "clap", command(flatten))]
    #[serde(flatten)]
    pub schema: SchemaOptions,
    /// The model's kind and shape.
    #[cfg_attr(feature = "clap", command(flatten))]
    #[serde(flatten)]
    pub network: NetworkOptions,
    /// How it learns.
    #[cfg_attr(feature = "clap", command(flatten))]
    #[serde(flatten)]
    pub learning: LearningOptions,
    /// Other data to measure the model on after each pass. It is held in memory, encoded.
    #[cfg_attr(feature = "clap", arg(skip))]
    #[serde(skip)]
    pub valid: Option<Data>,
    /// Where to save the model while it learns, and how often.
    #[cfg_attr(feature = "clap", arg(skip))]
    #[serde(skip)]
    pub checkpoints: Option<(Arc<Destination>, Duration)>,
    /// Whether a sparse model learns each row at once in this run, whatever it remembers.
    #[cfg_attr(feature = "clap", arg(skip))]
    pub live: bool,
    /// Whether the rows are known to be sorted by label, and so are shuffled in this run.
    #[cfg_attr(feature = "clap", arg(skip))]
    #[serde(skip)]
    pub is_sorted: bool,
    /// The names of inputs whose rows a sparse model leaves out.
    #[cfg_attr(feature = "clap", arg(skip))]
    #[serde(skip)]
    pub passed_over: Vec<String>,
    /// What the data must turn out to have.
    #[cfg_attr(feature = "clap", arg(skip))]
    #[serde(skip)]
    pub declared: Declared,
}

/// What an XML configuration says of its data.
#[derive(Clone, Copy, Debug, Default)]
pub struct Declared {
    /// The numbers in a row.
    pub inputs: Option<usize>,
    /// The distinct labels.
    pub classes: Option<usize>,
}

impl Training {
    /// Whether a sparse model is to learn each row at once.
    pub(crate) fn is_live(&self) -> bool {
        self.live || self.window == Some(0)
    }

    /// Fails on an option that makes no sense for a model of this family, whatever `data` holds.
    pub(crate) fn check_with(&self, data: &Data, is_dense: bool) -> Result<()> {
        use flag::{EPOCHS, HOLDOUT, HOLDOUT_LAST, KIND, VALID};
        if self.epochs == Some(0) {
            return Err(Error::usage(format!("{EPOCHS} must be at least 1")));
        }
        for (option, share) in [(HOLDOUT, self.holdout), (HOLDOUT_LAST, self.holdout_last)] {
            if share.is_some_and(|share| !(share > 0.0 && share < 1.0)) {
                return Err(Error::usage(format!(
                    "{option} is a share between 0 and 1, such as 0.1"
                )));
            }
        }
        let validations =
            [self.holdout.is_some(), self.holdout_last.is_some(), self.valid.is_some()];
        if validations.iter().filter(|&&is_given| is_given).count() > 1 {
            return Err(Error::usage(format!(
                "give only one of {HOLDOUT}, {HOLDOUT_LAST} and {VALID}"
            )));
        }
        if is_dense && let Some(option) = first_given(self.sparse_options()) {
            return Err(Error::usage(format!("{option} is not for dense networks")));
        }
        if !is_dense && let Some(option) = first_given(self.dense_options(data)) {
            return Err(Error::usage(format!(
                "{option} and the other options of dense networks need {} or {}",
                KIND.with("softmax"),
                KIND.with("mlp")
            )));
        }
        self.schema.check_objective(is_dense)?;
        self.network.check()
    }

    /// The options that only sparse models take, each with whether it is given.
    fn sparse_options(&self) -> impl IntoIterator<Item = (Flag, bool)> {
        let Self { schema, network, learning, .. } = self;
        [
            (flag::WINDOW, self.window.is_some()),
            (flag::EXPOSURE, schema.exposure.is_some()),
            (flag::POSITIVE, schema.positive.is_some()),
            (flag::NUMERIC, !schema.numeric.is_empty()),
            (flag::CATEGORICAL, !schema.categorical.is_empty()),
            (flag::MULTI, !schema.multi.is_empty()),
            (flag::VALUE_WEIGHTS, !schema.value_weights.is_empty()),
            (flag::TIME, !schema.time.is_empty()),
            (flag::CROSS, !schema.crosses.is_empty()),
            (flag::BINS, schema.bins.is_some()),
            (flag::SAMPLE_ROWS, schema.sample_rows.is_some()),
            (flag::UNIT, network.unit.is_some()),
            (flag::WIDTH, network.width.is_some()),
            (flag::ORDER, network.order.is_some()),
            (flag::INTERACTION, !network.interactions.is_empty()),
            (flag::PAIR, !network.pairs.is_empty()),
            (flag::AUTO_CROSSES, learning.auto_crosses.is_some()),
            (flag::MAX_VALUES, learning.max_values.is_some()),
            (flag::NEGATIVE_RATE, learning.negative_rate.is_some()),
            (flag::FORGET, learning.forget.is_some()),
            (flag::L1, learning.l1.is_some()),
            (flag::L2, learning.l2.is_some()),
        ]
    }

    /// The same for dense networks.
    fn dense_options(&self, data: &Data) -> impl IntoIterator<Item = (Flag, bool)> {
        let has_label_file = |data: &Data| data.options.label_file.is_some();
        [
            (flag::LABEL_FILE, has_label_file(data)),
            (flag::VALID_LABEL_FILE, self.valid.as_ref().is_some_and(has_label_file)),
            (flag::HIDDEN, self.network.hidden.is_some()),
            (flag::ACTIVATION, self.network.activation.is_some()),
            (flag::BATCH_SIZE, self.learning.batch_size.is_some()),
        ]
    }
}

fn first_given(options: impl IntoIterator<Item = (Flag, bool)>) -> Option<Flag> {
    options.into_iter().find(|&(_, is_given)| is_given).map(|(option, _)| option)
}

/// Fails on the first option that does not agree with the model that is being resumed.
pub(crate) fn check_agreements(agreements: impl IntoIterator<Item = (Flag, bool)>) -> Result<()> {
    match agreements.into_iter().find(|(_, agrees)| !agrees) {
        Some((option, _)) => Err(Error::usage(format!(
            "{option} contradicts the model that is being resumed, which `pairnet info` describes; leave it out, or train a new model"
        ))),
        None => Ok(()),
    }
}

/// The names in one use of an option such as `--cross a,b`.
#[cfg(feature = "clap")]
fn group(names: &str) -> Result<Group, std::convert::Infallible> {
    Ok(names.split(',').map(String::from).collect())
}
