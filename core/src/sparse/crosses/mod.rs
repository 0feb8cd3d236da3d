//! Automatic crosses: a second stage, which corrects the network's logit by label statistics.
//!
//! A *cross* is two to four fields. Its table has a *tally* for each combination of their values,
//! which a row reads before it is added, so that no row's label reaches its own prediction. The
//! *mixer* turns the tallies into a correction, and the network's logit with that is the *raw*
//! logit. The network learns from its own error, so the stage can run behind it on another thread.
//!
//! | File | Idea |
//! | --- | --- |
//! | `tally`, `tables` | Keys, buckets and making room; the tables of a learner, which grow |
//! | `inputs`, `mixer` | What a tally says; the layer that weighs it |
//! | `view` | Predicting, and splitting a prediction |
//! | `stage`, `step` | Following the network through its rows; learning from one block of them |
//! | `stretch`, `trials`, `trial` | The latest rows; samples of them; trying a candidate |
//! | `chooser` | The search for candidates |
//! | `worth`, `revision` | What each cross adds; changing the choice |
//! | `saved`, `compact`, `merge` | The stage in a file; an export's tallies; adding copies up |
//! | `absent` | The stage's stand-in, in firmware without crosses |
//! | `recipe` | Every constant |

#![cfg_attr(not(feature = "crosses"), allow(dead_code))]

#[cfg(not(feature = "crosses"))]
mod absent;
mod chooser;
mod compact;
mod inputs;
mod merge;
mod mixer;
mod recipe;
mod revision;
mod saved;
mod stage;
mod step;
mod stretch;
mod tables;
mod tally;
mod trial;
mod trials;
mod view;
mod worth;

#[cfg(not(feature = "crosses"))]
pub use absent::Stage;
pub use compact::ByteBucket;
pub use inputs::Inputs;
pub use mixer::Split;
pub use recipe::{MAX_CROSSES, MAX_TALLIES};
pub use saved::saved_max_crosses;
#[cfg(feature = "crosses")]
pub use stage::Stage;
pub use tables::most_tally_bytes;
pub use tally::{Bucket, Cross, Tally};
pub use view::Crosses;

/// Whether this build has the stage.
const CROSSES: bool = cfg!(feature = "crosses");
