//! What the user says about a model's kind and shape.

use serde::Deserialize;

use super::{Activation, Group, Kind, Unit};
use crate::flag::{ACTIVATION, CROSS, HIDDEN, KIND, UNIT};
use crate::{Error, Result};

/// The kind and shape of a model. The default is the pair network with product units.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args), command(next_help_heading = "Network", about = None))]
#[serde(default)]
pub struct NetworkOptions {
    /// The kind of model [default: pairs]
    #[cfg_attr(feature = "clap", arg(long, ignore_case = true))]
    pub kind: Option<Kind>,
    /// What a hidden unit of the pair network does with its weights [default: product]
    #[cfg_attr(feature = "clap", arg(long, ignore_case = true))]
    pub unit: Option<Unit>,
    /// Units for each pair: 1, 2, 4, 8 or 16 [default: from 1 to 4, by the data]
    #[cfg_attr(feature = "clap", arg(long, value_name = "K"))]
    pub width: Option<usize>,
    /// Give units to all groups of up to 2, 3 or 4 fields [default: 2]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub order: Option<usize>,
    /// Add units for this group of up to 4 fields (repeats)
    #[cfg_attr(feature = "clap", arg(long = "interaction", value_name = "A,B,C", value_parser = super::group))]
    pub interactions: Vec<Group>,
    /// Give units to this pair, and to no pair that is not named (repeats)
    #[cfg_attr(feature = "clap", arg(long = "pair", value_name = "A,B", value_parser = super::group))]
    pub pairs: Vec<Group>,
    /// The units in each hidden layer of a multilayer perceptron [default: 256,128]
    #[cfg_attr(feature = "clap", arg(long, value_name = "50,50", value_delimiter = ','))]
    pub hidden: Option<Vec<u32>>,
    /// The function of those units [default: relu]
    #[cfg_attr(feature = "clap", arg(long, ignore_case = true))]
    pub activation: Option<Activation>,
}

impl NetworkOptions {
    /// Fails on options for hidden units that the kind does not have.
    pub(crate) fn check(&self) -> Result<()> {
        let has_more = *self != Self { kind: self.kind, ..Self::default() };
        let fault = match self.kind {
            Some(Kind::Logistic) if self.unit.is_some() => {
                format!("logistic regression has no hidden units, so leave out {UNIT}")
            }
            Some(Kind::Logistic) if has_more => {
                format!("logistic regression has no hidden units to shape; see {CROSS}")
            }
            Some(Kind::Softmax) if has_more => format!(
                "softmax regression has no hidden layers; leave out {HIDDEN} and {ACTIVATION}, or choose {}",
                KIND.with("mlp")
            ),
            _ => return Ok(()),
        };
        Err(Error::usage(fault))
    }

    /// The hidden layers of a dense network, if the options settle them.
    pub(crate) fn hidden_layers(&self) -> Option<&[u32]> {
        if self.kind == Some(Kind::Softmax) { Some(&[]) } else { self.hidden.as_deref() }
    }
}
