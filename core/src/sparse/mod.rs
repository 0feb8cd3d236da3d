//! The sparse models: the pair network and hashed logistic regression.
//!
//! Each value of a field owns one *weight row*, with a weight for every hidden *unit* that the
//! field feeds. The rows of all fields lie in one block, in order of first sight, and a row's place
//! there is its *address*. Address 0 holds a row of zeros, which stands in for any unseen value.
//!
//! | File | Idea |
//! | --- | --- |
//! | `index`, `vocabulary` | From a value to its address; handing out and taking back rows |
//! | `connections`, `design` | The connection table, and how it is laid out |
//! | `unit` | The hidden unit's formula and its derivative |
//! | `kernel`, `tiles`, `table`, `logistic` | The forward and backward passes |
//! | `gather` | Multi-valued fields and 8-bit rows as plain rows |
//! | `predictor`, `learner`, `step` | The two faces of a model, and one step of learning |
//! | `ranking` | Many candidates that share a context |
//! | `merge` | One model of copies that were trained apart |
//! | `recipe` | Every constant of training |

mod batch;
mod connections;
mod design;
mod gather;
pub mod index;
mod kernel;
mod learner;
mod logistic;
mod merge;
mod network;
mod predictor;
mod ranking;
mod recipe;
pub mod sections;
mod step;
mod table;
mod tiles;
mod unit;
mod vocabulary;

pub use batch::{Batch, Extra, FRESH};
pub use connections::{Connections, Group, Kind, MAX_ORDER, RowLayout, Shape, Unit};
pub use design::{Design, MAX_FIELDS, Size};
pub use gather::{Weights, row_scale};
pub(crate) use learner::arena_lines;
pub use learner::{Learner, saved_settings};
pub use merge::{Merge, Trained};
pub use network::Network;
pub use predictor::Predictor;
pub use ranking::Ranker;
pub use recipe::Settings;
pub(crate) use step::step_lines;
pub use vocabulary::Vocabulary;
