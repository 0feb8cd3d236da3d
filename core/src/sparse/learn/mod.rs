//! Everything that changes a model.
//!
//! | File | Idea |
//! | --- | --- |
//! | `learner` | Starting, resuming, cloning and saving |
//! | `network` | The weights, with their optimizer state |
//! | `step`, `scratch` | One step of learning, and its working memory |
//! | `recipe` | Every constant of training |
//! | `merge` | One model of copies that were trained apart |

pub(super) mod learner;
pub(super) mod merge;
pub(super) mod network;
pub(super) mod recipe;
pub(super) mod scratch;
mod step;
