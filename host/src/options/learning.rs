//! What the user says about how a model learns.

use pairnet_core::optimizer::Method;
use pairnet_core::{dense, sparse};
use serde::Deserialize;

use super::Optimizer;
use crate::flag::{FORGET, L1, L2, MAX_VALUES, NEGATIVE_RATE};
use crate::{Error, Result};

/// How a model learns. Unlike its shape, these may change from run to run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args), command(next_help_heading = "Learning", about = None))]
#[serde(default)]
pub struct LearningOptions {
    /// The update rule; ftrl is for logistic regression, and adam and momentum for dense networks
    /// [default: adagrad, and for dense networks adam]
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME", ignore_case = true))]
    pub optimizer: Option<Optimizer>,
    /// The learning rate [default: by model and optimizer]
    #[cfg_attr(feature = "clap", arg(long, value_name = "X"))]
    pub learning_rate: Option<f32>,
    /// Decides the first weights, the shuffling and the holdout [default: 0]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub seed: Option<u64>,
    /// The share of the negatives that the data has kept, to correct the probabilities
    #[cfg_attr(feature = "clap", arg(long, value_name = "X"))]
    pub negative_rate: Option<f32>,
    /// For drifting streams: the share of AdaGrad's sums that outlives a step, such as 0.999
    #[cfg_attr(feature = "clap", arg(long, value_name = "X"))]
    pub forget: Option<f32>,
    /// FTRL's L1 penalty [default: 0.5]
    #[cfg_attr(feature = "clap", arg(long, value_name = "X"))]
    pub l1: Option<f32>,
    /// FTRL's L2 penalty [default: 1]
    #[cfg_attr(feature = "clap", arg(long, value_name = "X"))]
    pub l2: Option<f32>,
    /// The most values that a field keeps; beyond it the rarest make room [default: 1048576]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub max_values: Option<u32>,
    /// The most crosses of 2 to 4 fields that it chooses by itself, up to 16; 0 for none
    /// [default: 16, but 0 for logistic regression and with --unit relu, --pair or --order]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub auto_crosses: Option<usize>,
    /// The rows in a step of a dense network [default: 128, and fewer for a small table]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub batch_size: Option<u32>,
}

impl LearningOptions {
    /// A sparse model's `old` settings, changed as these options say.
    pub(crate) fn sparse_settings(&self, old: sparse::Settings) -> Result<sparse::Settings> {
        let method = match self.optimizer {
            Some(optimizer) => optimizer.among(&Method::ALL, Method::name)?,
            None => old.method,
        };
        self.check_sparse(method)?;
        // A rate that suited one rule says nothing about another.
        let old_rate = if method == old.method { old.rate } else { None };
        Ok(sparse::Settings {
            method,
            rate: self.learning_rate.or(old_rate),
            keep: self.forget.unwrap_or(old.keep),
            l1: self.l1.unwrap_or(old.l1),
            l2: self.l2.unwrap_or(old.l2),
            negative_rate: self.negative_rate.unwrap_or(old.negative_rate),
            seed: self.seed.unwrap_or(old.seed),
        })
    }

    fn check_sparse(&self, method: Method) -> Result<()> {
        let fault = if self.forget.is_some_and(|keep| keep < 1.0) && method != Method::AdaGrad {
            format!("{FORGET} is for the adagrad optimizer")
        } else if self.forget.is_some_and(|keep| !(0.5..=1.0).contains(&keep)) {
            format!("{FORGET} is the share of the past that a step keeps, from 0.5 to 1; try 0.999")
        } else if self.negative_rate.is_some_and(|rate| !(rate > 0.0 && rate <= 1.0)) {
            format!(
                "{NEGATIVE_RATE} is the share of the negatives that was kept: above 0, and at most 1"
            )
        } else if self.l1.or(self.l2).is_some() && method != Method::Ftrl {
            format!("{L1} and {L2} are for the ftrl optimizer")
        } else if self.max_values == Some(0) {
            format!("{MAX_VALUES} must be at least 1")
        } else {
            return Ok(());
        };
        Err(Error::usage(fault))
    }

    /// A dense network's `old` settings, changed as these options say.
    pub(crate) fn dense_settings(&self, old: dense::Settings) -> Result<dense::Settings> {
        let method = match self.optimizer {
            Some(optimizer) => optimizer.among(&dense::Method::ALL, dense::Method::name)?,
            None => old.method,
        };
        let settings = dense::Settings {
            method,
            rate: self.learning_rate.or(old.rate),
            batch_size: self.batch_size.unwrap_or(old.batch_size),
            seed: self.seed.unwrap_or(old.seed),
        };
        Ok(settings.check()?)
    }
}
