//! The options that are one of a few names. A name matches in any letter case.

use serde::{Deserialize, Serialize};

use crate::text::{listed, quoted};
use crate::{Error, Result};

macro_rules! choice {
    ($(#[$doc:meta])* $choice:ident, $what:literal { $($(#[$meaning:meta])* $variant:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
        #[serde(rename_all = "lowercase", try_from = "String")]
        pub enum $choice {
            $(
                $(#[$meaning])*
                #[cfg_attr(feature = "clap", value(name = $name, help = None))]
                $variant,
            )*
        }

        impl $choice {
            /// Every one.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name that users see and choose by.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }

        impl TryFrom<String> for $choice {
            type Error = Error;

            fn try_from(given: String) -> Result<Self> {
                choose($what, &given, Self::ALL, Self::name)
            }
        }
    };
}

choice! {
    /// The kinds of model.
    Kind, "kind" {
        /// The pair network.
        Pairs = "pairs",
        /// Logistic regression, with a weight for each value.
        Logistic = "logistic",
        /// Softmax regression on numbers.
        Softmax = "softmax",
        /// The multilayer perceptron.
        Mlp = "mlp",
    }
}

choice! {
    /// What a model can predict.
    ObjectiveKind, "objective" {
        /// The probability of one of two classes.
        Binary = "binary",
        /// The probability of each of many classes.
        Multiclass = "multiclass",
        /// Any number.
        Regression = "regression",
        /// A count, or another number that is 0 or more.
        Poisson = "poisson",
    }
}

choice! {
    /// What a hidden unit of the pair network does with its weights.
    Unit, "unit" {
        /// Multiplies them.
        Product = "product",
        /// Adds them, and cuts the sum off below zero.
        Relu = "relu",
    }
}

choice! {
    /// The function of a multilayer perceptron's hidden units.
    Activation, "activation" {
        /// `max(0, x)`.
        Relu = "relu",
        /// The logistic function.
        Sigmoid = "sigmoid",
        /// The hyperbolic tangent.
        Tanh = "tanh",
    }
}

choice! {
    /// The update rules.
    Optimizer, "optimizer" {
        /// Steps shrink as a weight's squared gradients add up.
        AdaGrad = "adagrad",
        /// Steps are a multiple of the gradient.
        Sgd = "sgd",
        /// FTRL-Proximal, for logistic regression.
        Ftrl = "ftrl",
        /// Adam, for dense networks.
        Adam = "adam",
        /// SGD with momentum, for dense networks.
        Momentum = "momentum",
    }
}

choice! {
    /// How an export holds its weights.
    Precision, "precision" {
        /// Four bytes each: exactly the model's own predictions.
        F32 = "f32",
        /// One byte each, with a scale for each weight row of a sparse model or unit of a dense one.
        I8 = "i8",
    }
}

impl Kind {
    /// Whether it learns from rows of numbers, in batches.
    pub fn is_dense(self) -> bool {
        matches!(self, Self::Softmax | Self::Mlp)
    }
}

impl Optimizer {
    /// This rule among the `methods` that a family has.
    pub(crate) fn among<T: Copy>(self, methods: &[T], name: fn(T) -> &'static str) -> Result<T> {
        choose("optimizer", self.name(), methods, name)
    }
}

fn choose<T: Copy>(what: &str, given: &str, all: &[T], name: fn(T) -> &'static str) -> Result<T> {
    let chosen = all.iter().copied().find(|&one| given.eq_ignore_ascii_case(name(one)));
    chosen.ok_or_else(|| {
        let names = listed(all.iter().copied().map(name));
        Error::usage(format!("the {what} {} is none of {names}", quoted(given)))
    })
}
