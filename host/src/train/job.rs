//! A training job from files to a file: what `pairnet train` does.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::{Config, Observer, Report, Training};
use crate::flag::{CONFIG, FORCE, PREDICTIONS, WINDOW};
use crate::model::{Learner, Model, check_model_output, check_text_output};
use crate::options::{Kind, ObjectiveKind};
use crate::read::Data;
use crate::text::printable;
use crate::write::{Destination, free_name};
use crate::{Error, Result};

/// What to train on, from which model, and where the results go.
#[derive(Clone, Default)]
pub struct Job {
    /// The data. With a configuration, only its options for reading count.
    pub data: Data,
    /// How to train.
    pub training: Training,
    /// An XML file that gives the data and whatever the other fields leave out.
    pub config: Option<PathBuf>,
    /// A model to go on training.
    pub resume: Option<PathBuf>,
    /// Where to save the model.
    pub output: Option<PathBuf>,
    /// How often to save it there while it learns.
    pub checkpoint_every: Option<Duration>,
    /// Where the observer writes predictions, which must not be over any other file of the job.
    /// `-` is standard output.
    pub predictions: Option<PathBuf>,
}

/// What came of a job.
pub struct Outcome {
    /// The model.
    pub learner: Learner,
    /// What the run did.
    pub report: Report,
    /// Where the model was saved and its size, or why it was not. A model that fails the health check,
    /// or has learned only a part of some files, is kept beside the output and replaces nothing.
    pub saved: Result<Option<(PathBuf, u64)>>,
}

impl Job {
    /// Trains and saves. An output that could not be kept is an error before any training.
    pub fn run(mut self, observer: &mut dyn Observer) -> Result<Outcome> {
        self.refuse_config_as_data()?;
        if let Some(path) = &self.config {
            let config = Config::open(path)?.overridden_by(self.training, &self.data.options)?;
            self.data = config.data;
            self.training = config.training;
            self.output = self.output.or(config.save_path);
        }
        self.check_outputs()?;
        let is_stream = !self.data.is_repeatable()?;
        let destination = self.destination()?.map(Arc::new);
        self.training.checkpoints = destination.clone().zip(self.checkpoint_every);
        // Predictions are written in the order given, and a checkpoint must have every row so far.
        self.training.live |= self.predictions.is_some()
            || is_stream && self.checkpoint_every.is_some() && self.training.window.is_none();

        let start = self.resume.as_ref().map(Model::open).transpose()?;
        let saved_kind = start.as_ref().map(Model::info).transpose()?.map(|info| info.kind);
        if self.predictions.is_some()
            && saved_kind.or(self.training.network.kind).is_some_and(Kind::is_dense)
        {
            return Err(Error::usage(format!("{PREDICTIONS} is not for dense networks")));
        }
        let saved_outputs =
            start.as_ref().map(Model::predictor).transpose()?.map(|it| it.outputs());
        let has_many_classes = saved_outputs.is_some_and(|outputs| outputs > 1)
            || self.training.schema.objective == Some(ObjectiveKind::Multiclass);
        if self.predictions.is_some() && has_many_classes {
            return Err(Error::usage(format!("{PREDICTIONS} is not for many classes")));
        }
        if self.predictions.is_some() && self.training.window.is_some_and(|window| window > 0) {
            return Err(Error::usage(format!(
                "{PREDICTIONS} learns each row at once, so leave out {WINDOW}"
            )));
        }
        let (learner, report) = self.training.run_from(start.as_ref(), &self.data, observer)?;
        drop(start);

        let fault = match report.harm {
            _ if self.training.force => None,
            Some(harm) => Some(("rejected", super::explain(harm))),
            None if report.stopped && !is_stream => {
                Some(("partial", "the run was stopped before the end of its data".to_owned()))
            }
            None => None,
        };
        let saved = match (fault, destination) {
            (None, None) => Ok(None),
            (None, Some(destination)) => self.save(&learner, &report, &destination).map(Some),
            (Some((_, cause)), None) => Err(Error::Harmful(cause.into())),
            (Some((word, cause)), Some(destination)) => {
                let aside = free_name(destination.path(), word);
                learner.save(&aside)?;
                let [aside, path] =
                    [&aside, destination.path()].map(|path| printable(&path.to_string_lossy()));
                let message = format!(
                    "{cause}. The model is kept as {aside}; {FORCE} would save it as {path}"
                );
                Err(Error::Harmful(message.into()))
            }
        };
        Ok(Outcome { learner, report, saved })
    }

    fn is_in_place(&self) -> bool {
        let paths = self.resume.as_ref().zip(self.output.as_ref());
        paths.is_some_and(|(resume, output)| {
            resume.is_file() && same_file::is_same_file(resume, output).unwrap_or(false)
        })
    }

    fn destination(&self) -> Result<Option<Destination>> {
        let Some(path) = &self.output else { return Ok(None) };
        if self.is_in_place() && !self.training.force {
            return Destination::guarded(path).map(Some);
        }
        Ok(Some(Destination::new(path)))
    }

    fn save(
        &self,
        learner: &Learner,
        report: &Report,
        destination: &Destination,
    ) -> Result<(PathBuf, u64)> {
        let path = destination.path();
        // A rerun leaves the file alone, unless it has checkpoints to undo.
        if report.epochs.is_empty() && self.is_in_place() && self.checkpoint_every.is_none() {
            return Ok((path.to_owned(), path.metadata().map_err(Error::io(path))?.len()));
        }
        Ok((path.to_owned(), learner.save_to(destination)?))
    }

    fn refuse_config_as_data(&self) -> Result<()> {
        let is_xml = |name: &String| name.to_lowercase().ends_with(".xml");
        match self.data.inputs.iter().map(|input| input.name()).find(is_xml) {
            Some(name) => Err(Error::usage(format!(
                "{} is not data; give a configuration with {CONFIG}",
                printable(&name)
            ))),
            None => Ok(()),
        }
    }

    fn check_outputs(&self) -> Result<()> {
        let config = Data::new(&self.config);
        let mut inputs = vec![&self.data, &config];
        inputs.extend(&self.training.valid);
        if let Some(output) = &self.output {
            check_model_output(output, &inputs)?;
        }
        let Some(predictions) = self.predictions.as_ref().filter(|&path| path != Path::new("-"))
        else {
            return Ok(());
        };
        let place = |path: &PathBuf| std::path::absolute(path).ok();
        if self.output.as_ref().is_some_and(|output| place(output) == place(predictions)) {
            return Err(Error::usage("the model and the predictions need a file each"));
        }
        let model = Data::new(self.output.iter().filter(|path| path.exists()));
        inputs.push(&model);
        check_text_output(predictions, &inputs)
    }
}
