//! A model that is being served: it follows its file, and may learn while predictions go on.
//!
//! One thread has the [`Keeper`], and does all that changes. Others predict with the [`Snapshot`]s
//! that it hands out, which never change.

mod keeper;
mod learner;

use std::sync::Arc;

pub use keeper::{Event, Holding, Keeper};

use crate::Result;
use crate::model::info::Info;
use crate::model::{Learner, Model, Predictor};

/// The model as it was at one moment.
#[derive(Clone)]
pub enum Snapshot {
    /// A file.
    File(Arc<Model>),
    /// A learner. Keeping this for long makes the keeper copy the model.
    Learner(Arc<Learner>),
}

impl Snapshot {
    /// The view that predicts.
    pub fn predictor(&self) -> Result<Predictor<'_>> {
        match self {
            Self::File(model) => model.predictor(),
            Self::Learner(learner) => Ok(learner.predictor()),
        }
    }

    /// Describes the model.
    pub fn info(&self) -> Result<Info> {
        match self {
            Self::File(model) => model.info(),
            Self::Learner(learner) => Ok(learner.info()),
        }
    }
}
