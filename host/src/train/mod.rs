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

use std::collections::HashSet;

pub use config::{Config, MAX_CONFIG, MAX_NESTING};
pub use dense::DEFAULT_HIDDEN;
pub use job::{Job, Outcome};
pub use observer::{Observer, Progress};
pub use report::{Epoch, Report};

use crate::flag::{self, FORCE};
use crate::health::Harm;
use crate::model::{Learner, Model, Network};
pub use crate::options::Training;
use crate::options::{Kind, check_agreements};
use crate::read::{Data, Input};
use crate::text::{listed, printable};
use crate::{Error, Result};

impl Training {
    /// Trains a new model. One that fails the health check is an error, unless it is forced.
    pub fn run(&self, data: &Data) -> Result<(Learner, Report)> {
        self.run_observed(data, &mut ())
    }

    /// The same, with an observer.
    pub fn run_observed(
        &self,
        data: &Data,
        observer: &mut dyn Observer,
    ) -> Result<(Learner, Report)> {
        let (learner, report) = self.run_from(None, data, observer)?;
        Ok((learner, self.refuse_harm(report)?))
    }

    /// Goes on training a model, on all of `data` as it is. Options that contradict its schema or shape
    /// are an error. A [`Job`] also passes over inputs that it has learned, and shuffles sorted ones.
    ///
    /// After a bad row, a sparse model has learned some of the rows before it, and a dense one none.
    /// After any other error, the learner should not be saved.
    pub fn resume(
        &self,
        learner: &mut Learner,
        data: &Data,
        observer: &mut dyn Observer,
    ) -> Result<Report> {
        self.refuse_harm(self.go_on(learner, data, observer)?)
    }

    fn refuse_harm(&self, report: Report) -> Result<Report> {
        match report.harm {
            Some(harm) if !self.force => Err(Error::Harmful(
                format!("{}. {FORCE} keeps the model all the same", explain(harm)).into(),
            )),
            _ => Ok(report),
        }
    }

    /// Trains a new model, or a copy of `start`. Data that can be read again is learned again if the
    /// first try shows a better way: without the inputs that the model knew already, or shuffled.
    fn run_from(
        &self,
        start: Option<&Model>,
        data: &Data,
        observer: &mut dyn Observer,
    ) -> Result<(Learner, Report)> {
        let mut training = self.clone();
        let learns_once = !self.force && self.epochs.is_none();
        let mut data = data.clone();
        let mut repeated = if learns_once { remove_doubled_paths(&mut data) } else { Vec::new() };
        let can_retry = !self.live && data.is_repeatable()?;
        let (learner, mut report) = loop {
            let (learner, mut report) = training.try_once(start, &data, observer)?;
            let known =
                if learns_once && !report.stopped { report.repeated_inputs() } else { Vec::new() };
            if let Some(start) = start
                && !known.is_empty()
                && known.len() == report.inputs.len()
            {
                repeated.extend(known);
                break (start.learner()?, Report::default());
            } else if !known.is_empty() && can_retry {
                repeated.extend(known.clone());
                training.passed_over.extend(known);
            } else if can_retry
                && !training.is_sorted
                && !report.stopped
                && matches!(report.harm, Some(Harm::Sorted { .. }))
            {
                training.is_sorted = true;
            } else {
                if !known.is_empty() {
                    let names = listed(known);
                    let note = format!(
                        "the model had already learned the rows of {names}, and has learned them again, since this run cannot start over"
                    );
                    report.advice.push(note.into());
                }
                break (learner, report);
            }
        };
        if training.is_sorted && report.harm.is_none() {
            report.advice.push("the rows were sorted by label, so they have been shuffled".into());
        }
        if !repeated.is_empty() {
            let names = listed(repeated);
            let note = format!(
                "the model has already learned the rows of {names}, so they change nothing; {FORCE} learns them again"
            );
            report.advice.push(note.into());
        }
        Ok((learner, report))
    }

    fn try_once(
        &self,
        start: Option<&Model>,
        data: &Data,
        observer: &mut dyn Observer,
    ) -> Result<(Learner, Report)> {
        if let Some(start) = start {
            let mut learner = start.learner()?;
            let report = self.go_on(&mut learner, data, observer)?;
            return Ok((learner, report));
        }
        let is_dense = self.network.kind.is_some_and(Kind::is_dense);
        self.check_with(data, is_dense)?;
        if is_dense {
            dense::train(self, data, observer)
        } else {
            sparse::train(self, data, observer)
        }
    }

    fn go_on(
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

/// The cause of a harm, with the options of training that deal with it.
fn explain(harm: Harm) -> String {
    match harm {
        Harm::Sorted { .. } => format!(
            "{harm}, as {} does, or add {} if the order is real",
            flag::SHUFFLE,
            flag::ALLOW_SORTED
        ),
        _ => harm.to_string(),
    }
}

/// Leaves out each file that has been named before, and gives their names.
fn remove_doubled_paths(data: &mut Data) -> Vec<String> {
    let mut seen = HashSet::new();
    let is_doubled = |input: &mut Input| match input {
        Input::Path(path) => path.canonicalize().is_ok_and(|path| !seen.insert(path)),
        _ => false,
    };
    data.inputs.extract_if(.., is_doubled).map(|input| printable(&input.name())).collect()
}
