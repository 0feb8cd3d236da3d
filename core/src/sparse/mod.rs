//! The sparse models: the pair network and hashed logistic regression.
//!
//! Each value of a field owns one *weight row*, with a weight for every hidden *unit* that the
//! field feeds. The rows of all fields lie in one block, in order of first sight, and a row's place
//! there is its *address*. Address 0 holds a row of zeros, which stands in for any unseen value.
//!
//! | File or folder | Idea |
//! | --- | --- |
//! | `layout` | The connection table: which weights meet in each unit |
//! | `batch` | Rows of data, as hashed values |
//! | `index` | From a value to its address; handing out and taking back rows |
//! | `kernel` | The forward and backward passes |
//! | `crosses` | The second stage: label statistics of crosses that the learner chooses |
//! | `sections` | The model in a file |
//! | `predictor`, `ranking` | Scoring rows; scoring many candidates that share a context |
//! | `calibration` | The scale and shift of the logit |
//! | `learn` | The learner, its recipe, and merging |

mod batch;
mod calibration;
pub mod crosses;
pub mod index;
mod kernel;
mod layout;
mod learn;
mod predictor;
mod ranking;
pub mod sections;

pub use batch::{Batch, Extra, FRESH};
pub use calibration::Calibration;
pub use index::values::Vocabulary;
pub use kernel::gather::{Weights, row_scale};
pub use layout::connections::{Connections, Geometry, Group, Kind, MAX_ORDER, RowLayout, Unit};
pub use layout::design::{Design, MAX_FIELDS, Size};
pub(crate) use learn::learner::arena_lines;
pub use learn::learner::{Learner, saved_settings};
pub use learn::merge::{Merge, Trained};
pub use learn::network::Network;
pub use learn::recipe::Settings;
pub(crate) use learn::scratch::step_lines;
pub use learn::smooth::Neighbour;
pub use predictor::Predictor;
pub use ranking::Ranker;
