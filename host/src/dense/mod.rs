//! Dense networks: softmax regression and the multilayer perceptron, for any number of classes.
//!
//! ```
//! use pairnet::dense::{Matrix, Scratch, Training};
//!
//! # fn main() -> pairnet::Result<()> {
//! let corners = Matrix::floats(vec![0.0, 0.0, 0.0, 1.0, 1.0, 0.0, 1.0, 1.0], 2)?;
//! let data = corners.labelled(&["same", "other", "other", "same"], None)?;
//! let training = Training { hidden: Some(vec![16]), epochs: Some(500), ..Training::default() };
//! let (learner, _) = training.run(&data)?;
//!
//! let predictor = learner.predictor();
//! let prediction = predictor.predict_row(&[1.0, 0.0], &mut Scratch::default())?.class;
//! assert_eq!(predictor.classes()[prediction], "other");
//! # Ok(())
//! # }
//! ```
//!
//! The data is any [`Data`](crate::Data): IDX files, tables of numbers, a column that lists each
//! row's non-zero numbers, or a [`Matrix`] in memory. A saved [`Model`](crate::Model) gives a
//! [`Predictor`] or a [`Learner`] again.

mod advice;
mod config;
mod dataset;
mod export;
mod learner;
mod metrics;
mod predictor;
mod rows;
mod scaling;
mod schema;
mod score;
mod step;
mod train;

pub use crate::export::Precision;
pub use crate::table::Matrix;
pub use config::{Config, MAX_CONFIG, MAX_NESTING};
pub use learner::{Info, Learner, TrainingInfo};
pub use metrics::{Class, Metrics};
pub use pairnet_core::dense::{Activation, Method};
pub use predictor::{Prediction, Predictor, Scratch};
pub use schema::{MAX_CLASSES, MAX_INPUTS, Schema};
pub use score::{Evaluation, Group};
pub use train::{DEFAULT_HIDDEN, Declared, Epoch, Report, Training};
