//! Training a sparse model on whole inputs: its options and report, and how a run begins.

mod advice;
mod monitor;
mod pipeline;
mod run;
mod split;

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

pub use monitor::RecentLoss;
pub(crate) use monitor::{diverged, diverged_at};
use serde::Serialize;
pub(crate) use split::is_held_out;

use crate::encode::{Encoder, Purpose};
use crate::metrics::Metrics;
use crate::read::Stream;
use crate::schema::{SchemaOptions, find_label, infer};
use crate::table::Table;
use crate::{Data, Error, Learner, LearningOptions, NetworkOptions, Result, Schema, Skipped};

/// How to train. The default is one pass with the pair network, in the order of the rows.
#[derive(Clone, Default)]
pub struct Training {
    /// How columns become fields.
    pub schema: SchemaOptions,
    /// The model's shape.
    pub network: NetworkOptions,
    /// How it learns.
    pub learning: LearningOptions,
    /// The passes over the data; one by default. With validation, the best is kept.
    pub epochs: Option<usize>,
    /// Whether to learn the rows in a random order. They are then held in memory, hashed.
    pub shuffle: bool,
    /// Whether to accept rows that look sorted by label.
    pub allow_sorted: bool,
    /// What to measure the model on after each pass. Those rows are held in memory, hashed.
    pub validation: Option<Validation>,
    /// Where to save the model while it learns, and how often.
    pub checkpoints: Option<(PathBuf, Duration)>,
}

/// Rows to measure a model on, which it does not learn from.
#[derive(Clone)]
pub enum Validation {
    /// Other data.
    Data(Data),
    /// This share of the training rows, drawn at random.
    Holdout(f64),
}

/// Follows a run, and can end it. `()` does neither.
pub trait Observer: Send {
    /// Asked often, also while waiting for input. On yes, the rows that have been read are learned,
    /// and the run ends as if the input had.
    fn should_stop(&mut self) -> bool {
        false
    }

    /// Told often while rows are learned.
    fn progress(&mut self, _progress: &Progress) {}

    /// Gets each row's probability from before it was learned, or `None` for a bad row, in the order
    /// of learning.
    fn predictions(&mut self, _probabilities: &mut dyn Iterator<Item = Option<f32>>) -> Result<()> {
        Ok(())
    }

    /// Told after each pass.
    fn epoch_ended(&mut self, _epoch: &Epoch) {}

    /// Told after each pass of a dense network.
    fn dense_epoch_ended(&mut self, _epoch: &crate::dense::Epoch) {}

    /// Told of what a user would want to know before the run ends.
    fn notice(&mut self, _text: &str) {}

    /// Told why the run is slow to start, which is of no interest once it has ended.
    fn waiting(&mut self, text: &str) {
        self.notice(text);
    }
}

impl Observer for () {}

/// How far a pass has come.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// The pass, from 1.
    pub epoch: usize,
    /// The rows that it has learned from.
    pub rows: u64,
    /// Their share of all, if that is known.
    pub share: Option<f64>,
    /// Their progressive log loss.
    pub log_loss: f64,
}

/// One pass over the data.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Epoch {
    /// Its number, from 1.
    pub epoch: usize,
    /// The loss on each row just before it was learned. After the first pass this flatters.
    pub log_loss: f64,
    /// The metrics on the validation rows afterwards.
    pub valid: Option<Metrics>,
}

/// What a run did.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    /// The rows learned from, in the first pass.
    pub rows: u64,
    /// The positives among them.
    pub positives: u64,
    /// The mean loss on each of them just before it was learned.
    pub progressive_log_loss: f64,
    /// The loss of always predicting their share of positives.
    pub constant_log_loss: f64,
    /// Every pass.
    pub epochs: Vec<Epoch>,
    /// The number of the pass whose model was kept.
    pub kept_epoch: usize,
    /// The bad rows that were passed over.
    pub skipped: Skipped,
    /// What stood out in the data, each with what to do.
    pub advice: Vec<String>,
    /// Whether the observer ended the run.
    pub stopped: bool,
}

impl Report {
    /// The kept model's metrics on the validation rows.
    pub fn valid(&self) -> Option<Metrics> {
        self.epochs.iter().find(|epoch| epoch.epoch == self.kept_epoch)?.valid
    }
}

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
        check_run(self.epochs, self.validation.as_ref())?;
        let mut stream = data.open(self.schema.expected())?;
        let (schema, sample) = self.infer_schema(data, &mut stream, observer)?;
        let first_rows = encode_sample(&schema, &sample).flatten().find(|rows| !rows.is_empty());
        if let Some(warning) = first_rows.and_then(|rows| advice::heavy_value(&schema, &rows)) {
            observer.notice(&warning);
        }
        let core =
            self.network.build(&schema, &self.learning, || distinct_values(&schema, &sample))?;
        let mut learner = Learner::assemble(core, schema)?;
        stream.put_back(sample);
        let report = run::fit(self, &mut learner, data, stream, observer)?;
        Ok((learner, report))
    }

    /// Goes on training a model. Options that contradict its schema or shape are an error.
    ///
    /// After a bad row, the learner has learned some of the rows before it. After any other error,
    /// it should not be saved.
    pub fn resume(
        &self,
        learner: &mut Learner,
        data: &Data,
        observer: &mut dyn Observer,
    ) -> Result<Report> {
        check_run(self.epochs, self.validation.as_ref())?;
        self.schema.check_against(&learner.schema)?;
        self.network.check_against(&learner.schema, learner.predictor().core.connections())?;
        learner.set_options(&self.learning)?;
        learner.schema.ignore_later(&self.schema.ignore);
        if learner.schema.label().is_none() {
            let SchemaOptions { label, positive, .. } = self.schema.clone();
            learner.schema.origin.label =
                label.map(|column| crate::schema::Label { column, positive, negative: None });
        }
        let mut stream = data.open(learner.schema.expected())?;
        let first = stream.sample(1, || !observer.should_stop())?;
        let changes = advice::changes(learner, &first)?;
        stream.put_back(first);
        let mut report = run::fit(self, learner, data, stream, observer)?;
        report.advice.extend(changes);
        Ok(report)
    }

    fn infer_schema(
        &self,
        data: &Data,
        stream: &mut Stream,
        observer: &mut dyn Observer,
    ) -> Result<(Schema, Vec<Box<dyn Table>>)> {
        let (started, mut told) = (Instant::now(), false);
        let mut keep_waiting = || {
            if started.elapsed() > Duration::from_secs(2) && !std::mem::replace(&mut told, true) {
                let rows = self.schema.sample_len();
                observer.waiting(&format!("waiting for {rows} rows to tell numbers from categories; --sample-rows 0 starts at once"));
            }
            !observer.should_stop()
        };
        let mut sample = stream.sample(self.schema.sample_len(), &mut keep_waiting)?;
        if sample.is_empty() {
            return Err(data.no_rows(&Skipped::default()));
        }
        let label_at = Some(find_label(sample[0].header(), self.schema.label.as_deref())?);
        let schema = infer(&self.schema, &sample, label_at, false)?;
        // The first rows of a table that is sorted by label say nothing about what predicts it.
        if self.shuffle
            && self.schema.sample_len() > 0
            && has_one_class(&schema, &sample, self.schema.sample_len())
        {
            sample.extend(stream.sample(usize::MAX, &mut keep_waiting)?);
            return Ok((infer(&self.schema, &sample, label_at, true)?, sample));
        }
        Ok((schema, sample))
    }
}

pub(crate) fn check_run(epochs: Option<usize>, validation: Option<&Validation>) -> Result<()> {
    let fault = match validation {
        _ if epochs == Some(0) => "--epochs must be at least 1",
        Some(&Validation::Holdout(share)) if !(share > 0.0 && share < 1.0) => {
            "--holdout is a share between 0 and 1, such as 0.1"
        }
        _ => return Ok(()),
    };
    Err(Error::usage(fault.to_owned()))
}

/// The sample's rows, passing over bad ones, which the run itself will report.
fn encode_sample<'a>(
    schema: &'a Schema,
    sample: &'a [Box<dyn Table>],
) -> impl Iterator<Item = Result<crate::Rows>> {
    let encoder = Encoder::new(schema, Purpose::Learning, true);
    sample.iter().map(move |table| encoder.encode(&**table))
}

fn has_one_class(schema: &Schema, sample: &[Box<dyn Table>], len: usize) -> bool {
    let mut labels = encode_sample(schema, sample).flatten().flat_map(|rows| rows.labels).take(len);
    labels.next().is_some_and(|first| labels.all(|label| label == first))
}

fn distinct_values(schema: &Schema, sample: &[Box<dyn Table>]) -> Result<Vec<u64>> {
    let mut seen = vec![HashSet::new(); schema.fields()];
    for rows in encode_sample(schema, sample) {
        let rows = rows?;
        let extras = rows.extras.iter().map(|extra| (extra.field as usize, &extra.value));
        for (field, &value) in (0..schema.fields()).cycle().zip(&rows.values).chain(extras) {
            seen[field].insert(value);
        }
    }
    Ok(seen.iter().map(|values| values.len() as u64).collect())
}
