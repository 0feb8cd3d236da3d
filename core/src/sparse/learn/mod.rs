//! Everything that changes a model.
//!
//! | File | Idea |
//! | --- | --- |
//! | `learner` | Starting, resuming, cloning and saving |
//! | `network` | The weights, with their optimizer state |
//! | `step`, `scratch` | One step of learning, and its working memory |
//! | `pace` | How fast each field of logistic regression learns |
//! | `smooth` | Neighbouring numbers share what they learn |
//! | `recipe` | Every constant of training |
//! | `merge` | One model of copies that were trained apart |

pub(super) mod learner;
pub(super) mod merge;
pub(super) mod network;
mod pace;
pub(super) mod recipe;
pub(super) mod scratch;
pub(super) mod smooth;
mod step;
