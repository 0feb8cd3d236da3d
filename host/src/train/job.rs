//! A training job from files to a file: what `pairnet train` does.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Config, Observer, Report, Training};
use crate::flag::{CONFIG, PREDICTIONS};
use crate::model::{Learner, check_model_output, check_text_output};
use crate::options::Kind;
use crate::read::Data;
use crate::text::printable;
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
    /// Where the model was saved, and its size.
    pub saved: Option<(PathBuf, u64)>,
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
        self.training.checkpoints = self.output.clone().zip(self.checkpoint_every);

        let resumed = self.resume.as_ref().map(Learner::open).transpose()?;
        let kind =
            resumed.as_ref().map(|learner| learner.info().kind).or(self.training.network.kind);
        if self.predictions.is_some() && kind.is_some_and(Kind::is_dense) {
            return Err(Error::usage(format!("{PREDICTIONS} is not for dense networks")));
        }
        let (learner, report) = match resumed {
            Some(mut learner) => {
                let report = self.training.resume(&mut learner, &self.data, observer)?;
                (learner, report)
            }
            None => self.training.run_observed(&self.data, observer)?,
        };
        let size = self.output.as_ref().map(|path| learner.save(path)).transpose()?;
        Ok(Outcome { learner, report, saved: self.output.zip(size) })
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
