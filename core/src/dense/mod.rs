//! The dense models: the multilayer perceptron, and softmax regression, which is the same model
//! without hidden layers.
//!
//! Most pixels are zero, and so are most ReLU units and their errors. So all three products of
//! backpropagation take one form here, a sum of rows of a table weighted by a list of the
//! *non-zero* numbers, and one kernel serves them all:
//!
//! | Product | List | Table |
//! | --- | --- | --- |
//! | `s = W x + b` | A row's inputs | The weights, input by input |
//! | `Wᵀ δ` | A row's errors | The weights, unit by unit |
//! | `Σ δ xᵀ` | An input's values down the batch | The errors, row by row |
//!
//! | File | Idea |
//! | --- | --- |
//! | `shape` | Layers, and where their weights lie |
//! | `batch` | Lists of non-zero numbers, and how they are made |
//! | `kernel`, `activation` | The weighted sum; the units' functions |
//! | `predictor` | The forward pass |
//! | `microbatch`, `part` | The backward pass over some rows; the step of some weights |
//! | `learner`, `optimizer` | What learning keeps, and its update rules |

mod activation;
mod batch;
mod kernel;
mod learner;
mod microbatch;
mod optimizer;
mod part;
mod predictor;
pub mod sections;
mod shape;

pub use activation::Activation;
pub use batch::{Batch, Input, Scaling, Span, compact};
pub use learner::{Learner, saved_settings};
pub use microbatch::{MICROBATCH, Microbatch, Targets};
pub use optimizer::{Method, Settings};
pub use part::Part;
pub use predictor::{Predictor, Weights};
pub use shape::{Layer, MAX_WEIGHTS, Panel, Shape};
