//! Training on whole inputs. One loop, in `run`, takes either family through its passes, validation
//! and checkpoints; `sparse` and `dense` say how a model begins and what one pass is.

mod config;
mod dense;
mod job;
mod observer;
mod report;
mod run;
mod sparse;
mod validation;

pub use config::{Config, MAX_CONFIG, MAX_NESTING};
pub use dense::DEFAULT_HIDDEN;
pub use job::{Job, Outcome};
pub use observer::{Observer, Progress};
pub use report::{Epoch, Report};
pub use sparse::RecentLoss;

use crate::model::{Learner, Network};
pub use crate::options::Training;
use crate::options::{Kind, check_agreements};
use crate::read::Data;
use crate::{Result, flag};

impl Training {
    /// Trains a new model.
    pub fn run(&self, data: &Data) -> Result<(Learner, Report)> {
        self.run_observed(data, &mut ())
    }

    /// Trains a new model, with an observer.
    pub fn run_observed(
        &self,
        data: &Data,
        observer: &mut dyn Observer,
    ) -> Result<(Learner, Report)> {
        let is_dense = self.network.kind.is_some_and(Kind::is_dense);
        self.check_with(data, is_dense)?;
        if is_dense {
            dense::train(self, data, observer)
        } else {
            sparse::train(self, data, observer)
        }
    }

    /// Goes on training a model. Options that contradict its schema or shape are an error.
    ///
    /// After a bad row, a sparse model has learned some of the rows before it, and a dense one none.
    /// After any other error, the learner should not be saved.
    pub fn resume(
        &self,
        learner: &mut Learner,
        data: &Data,
        observer: &mut dyn Observer,
    ) -> Result<Report> {
        let is_dense = matches!(learner.network, Network::Dense(_));
        let is_same_family = self.network.kind.is_none_or(|kind| kind.is_dense() == is_dense);
        check_agreements([(flag::KIND, is_same_family)])?;
        self.check_with(data, is_dense)?;
        learner.schema.check_against(&self.schema)?;
        if is_dense {
            dense::resume(self, learner, data, observer)
        } else {
            sparse::resume(self, learner, data, observer)
        }
    }
}
