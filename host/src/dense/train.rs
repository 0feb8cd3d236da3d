//! Training a dense model: reading the data, making the model, the epochs and their validation.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use pairnet_core::dense::{self, Activation, Method, Settings, Shape};
use serde::Serialize;

use super::dataset::{Dataset, Example};
use super::metrics::constant_log_loss;
use super::rows::Encoder;
use super::schema::class_name;
use super::step::{Loss, Stepper, measure};
use super::{Learner, MAX_CLASSES, Metrics, Schema, advice};
use crate::encode::Purpose;
use crate::heap::Heap;
use crate::schema::{SchemaOptions, check_agreements};
use crate::text::{listed, quoted};
use crate::train::{Observer, Progress, Validation, check_run, is_held_out};
use crate::{Data, Error, Result, Skipped};

/// The hidden layers of a multilayer perceptron, unless the user names others.
pub const DEFAULT_HIDDEN: [u32; 2] = [256, 128];
const DEFAULT_EPOCHS: usize = 12;
/// Softmax regression hardly overfits, so on few rows it goes on for about this many steps.
const SOFTMAX_STEPS: usize = 3000;
/// Few rows get batches so small that an epoch has this many steps.
const LEAST_STEPS: usize = 32;

/// How to train a dense model. What is left out is the default, or stays as a resumed model has it.
#[derive(Clone, Default)]
pub struct Training {
    /// Which columns to read. The options that make fields are errors.
    pub schema: SchemaOptions,
    /// The units in each hidden layer; none for softmax regression.
    pub hidden: Option<Vec<u32>>,
    /// Their function, which also decides how large the first weights are; ReLU by default.
    pub activation: Option<Activation>,
    /// The classes in order, if not those of the data.
    pub classes: Vec<String>,
    /// The update rule; Adam by default.
    pub optimizer: Option<Method>,
    /// A constant learning rate, in place of the optimizer's own falling one.
    pub rate: Option<f32>,
    /// The rows in a step, up to all of them; 128 by default, and fewer for under 4,096 rows.
    pub batch_size: Option<u32>,
    /// Decides the first weights, the shuffling and the holdout.
    pub seed: Option<u64>,
    /// The passes over the data; 12 by default, and more for softmax regression on few rows.
    pub epochs: Option<usize>,
    /// Whether to learn the rows in the order given, rather than shuffle them for each pass.
    pub in_order: bool,
    /// What to measure the model on after each pass. The last pass's model is kept all the same.
    pub validation: Option<Validation>,
    /// Where to save the model while it learns, and how often.
    pub checkpoints: Option<(PathBuf, Duration)>,
    /// What the data must turn out to have.
    pub declared: Declared,
}

/// What a [`Config`](super::Config) says of its data.
#[derive(Clone, Copy, Debug, Default)]
pub struct Declared {
    /// The numbers in a row.
    pub inputs: Option<usize>,
    /// The distinct labels.
    pub classes: Option<usize>,
}

/// One pass over the data.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Epoch {
    /// Its number in this run, from 1.
    pub epoch: usize,
    /// The loss on each row just before its batch was learned.
    pub log_loss: f64,
    /// The metrics on the validation rows afterwards.
    pub valid: Option<Metrics>,
}

/// What a run did.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    /// The rows that a pass learns from.
    pub rows: u64,
    /// The first pass's loss, on rows that had not been learned yet.
    pub progressive_log_loss: f64,
    /// The loss of always predicting the classes' shares.
    pub constant_log_loss: f64,
    /// Every pass.
    pub epochs: Vec<Epoch>,
    /// The bad rows that were passed over.
    pub skipped: Skipped,
    /// What stood out, each with what to do.
    pub advice: Vec<String>,
    /// Whether the observer ended the run.
    pub stopped: bool,
}

impl Report {
    /// The model's metrics on the validation rows.
    pub fn valid(&self) -> Option<Metrics> {
        self.epochs.last()?.valid
    }
}

impl Training {
    /// Trains a new model.
    pub fn run(&self, data: &Data) -> Result<(Learner, Report)> {
        self.run_observed(data, &mut ())
    }

    /// Trains a new model, with an observer, which is asked after each batch whether to stop.
    pub fn run_observed(
        &self,
        data: &Data,
        observer: &mut dyn Observer,
    ) -> Result<(Learner, Report)> {
        self.check()?;
        let mut stream = data.open(self.schema.expected())?;
        let sample = stream.sample(1, || !observer.should_stop())?;
        let mut schema = Schema::infer(
            &self.schema,
            &**sample.last().ok_or_else(|| data.no_rows(&Skipped::default()))?,
        )?;
        schema.classes = self.classes.iter().map(|name| class_name(name.as_str().into())).collect();
        stream.put_back(sample);
        let skip_bad_rows = data.options.skip_bad_rows;
        let encoder =
            Encoder { schema: &schema, scalings: None, purpose: Purpose::Learning, skip_bad_rows };
        let mut dataset = Dataset::read(stream, &encoder, observer)?;
        if schema.classes.is_empty() {
            schema.classes = dataset.sort_classes();
            advice::check_classes(&schema, dataset.examples.len())?;
        }
        let counter = advice::row_counter(&dataset, &schema);
        let (_, learned) = self.split(&dataset, data, self.seed.unwrap_or(0))?;
        let scalings = dataset.fit_scalings(&learned, &schema);
        self.check_sizes(scalings.len(), &schema)?;
        dataset.scale(&scalings)?;
        schema.typical_weight =
            (learned.iter().map(|example| f64::from(example.weight)).sum::<f64>()
                / learned.len() as f64) as f32;

        let sizes = [
            &[scalings.len() as u32],
            self.hidden.as_deref().unwrap_or(&DEFAULT_HIDDEN),
            &[schema.classes.len() as u32],
        ]
        .concat();
        let shape = Shape::new(&sizes, self.activation.unwrap_or_default())?;
        let names: Vec<_> =
            schema.classes.iter().flat_map(|name| name.bytes().chain([0])).collect();
        let usual = Settings::default();
        let batch_size = (learned.len() / LEAST_STEPS).clamp(4, usual.batch_size as usize) as u32;
        let core = dense::Learner::new(
            &mut Heap,
            shape,
            &scalings,
            &names,
            self.settings(Settings { batch_size, ..usual }),
        )?;
        let mut learner = Learner::assemble(core, schema, Default::default())?;
        let mut report = rayon::scope(|_| self.fit(&mut learner, &dataset, data, observer))?;
        report.advice.extend(counter);
        Ok((learner, report))
    }

    /// Goes on training a model. Options that contradict its schema or shape are an error.
    ///
    /// Bad data leaves the learner as it was. After it has diverged, it should not be saved.
    pub fn resume(
        &self,
        learner: &mut Learner,
        data: &Data,
        observer: &mut dyn Observer,
    ) -> Result<Report> {
        self.check()?;
        let (shape, old) = (learner.core.shape(), learner.core.settings());
        learner.schema.check_against(&self.schema)?;
        self.check_sizes(shape.inputs(), &learner.schema)?;
        let classes = self.classes.iter().map(|name| class_name(name.as_str().into()));
        check_agreements([
            (
                "--kind",
                self.hidden
                    .as_ref()
                    .is_none_or(|hidden| hidden.is_empty() == shape.hidden().is_empty()),
            ),
            ("--hidden", self.hidden.as_ref().is_none_or(|hidden| hidden == shape.hidden())),
            (
                "--activation",
                self.activation.is_none_or(|activation| activation == shape.activation()),
            ),
            ("--optimizer", self.optimizer.is_none_or(|method| method == old.method)),
            (
                "the list of classes",
                self.classes.is_empty() || classes.eq(learner.schema.classes.iter().cloned()),
            ),
        ])?;
        let (predictor, stream) = (learner.predictor(), data.open(learner.schema.expected())?);
        let dataset = Dataset::read(stream, &predictor.encoder(Purpose::Learning, data), observer)?;
        learner.core.set_settings(self.settings(old))?;
        rayon::scope(|_| self.fit(learner, &dataset, data, observer))
    }

    fn settings(&self, old: Settings) -> Settings {
        Settings {
            method: self.optimizer.unwrap_or(old.method),
            rate: self.rate.or(old.rate),
            batch_size: self.batch_size.unwrap_or(old.batch_size),
            seed: self.seed.unwrap_or(old.seed),
        }
    }

    fn check(&self) -> Result<()> {
        let SchemaOptions { label, weight, only, ignore, missing, .. } = self.schema.clone();
        if self.schema
            != (SchemaOptions { label, weight, only, ignore, missing, ..SchemaOptions::default() })
        {
            return Err(Error::usage(
                "of the options for columns, a dense network takes only --label, --weight, --use, --ignore and --missing",
            ));
        }
        self.settings(Settings::default()).check()?;
        Shape::new(
            &[&[1], self.hidden.as_deref().unwrap_or_default(), &[2]].concat(),
            Activation::Relu,
        )?;
        check_run(self.epochs, self.validation.as_ref())
    }

    fn check_sizes(&self, inputs: usize, Schema { classes, label, .. }: &Schema) -> Result<()> {
        let distinct = classes.iter().collect::<std::collections::HashSet<_>>().len();
        Err(Error::data(match self.declared {
            Declared { inputs: Some(declared), .. } if declared != inputs => {
                format!("FeatureNumber is {declared}, but a row of the data has {inputs} numbers")
            }
            Declared { classes: Some(declared), .. } if declared != distinct => format!(
                "CategoryNumber is {declared}, but the data has {distinct} classes: {}",
                listed(classes)
            ),
            _ if distinct < 2 => format!(
                "{} has only one class, {}; there must be two or more",
                quoted(label),
                listed(classes)
            ),
            _ if distinct < classes.len() || distinct > MAX_CLASSES => {
                format!("a model takes up to {MAX_CLASSES} classes, each named once")
            }
            _ => return Ok(()),
        }))
    }

    /// The examples to hold out, and those to learn from.
    fn split(
        &self,
        dataset: &Dataset,
        data: &Data,
        seed: u64,
    ) -> Result<(Vec<Example>, Vec<Example>)> {
        let share =
            if let Some(Validation::Holdout(share)) = self.validation { share } else { 0.0 };
        let (held, learned): (Vec<_>, Vec<_>) = dataset
            .examples
            .iter()
            .partition(|example| is_held_out(share, seed, example.row.into()));
        if learned.is_empty() {
            return Err(data.no_rows(&dataset.skipped));
        } else if held.is_empty() && share > 0.0 {
            return Err(Error::data("there are too few rows for --holdout to hold any out"));
        }
        Ok((held, learned))
    }

    fn fit(
        &self,
        learner: &mut Learner,
        dataset: &Dataset,
        data: &Data,
        observer: &mut dyn Observer,
    ) -> Result<Report> {
        let (held, mut learned) = self.split(dataset, data, learner.core.settings().seed)?;
        if let Some(asked) = self.batch_size {
            // A step is divided by this, however few rows it has.
            let batch_size = asked.min(learned.len() as u32);
            learner.core.set_settings(Settings { batch_size, ..learner.core.settings() })?;
        }
        let mut by_class = vec![0.0; learner.schema.classes.len()];
        for example in &mut learned {
            example.weight /= learner.schema.typical_weight;
            by_class[example.label as usize] += f64::from(example.weight);
        }
        let mut report = Report {
            rows: learned.len() as u64,
            constant_log_loss: constant_log_loss(&by_class),
            skipped: dataset.skipped.clone(),
            ..Report::default()
        };
        report.advice.extend(advice::stray_classes(&dataset.examples, &learner.schema.classes));
        let mut other = None;
        if let Some(Validation::Data(data)) = &self.validation {
            let (predictor, stream) = (learner.predictor(), data.open(learner.schema.expected())?);
            let valid = other.insert(Dataset::read(
                stream,
                &predictor.encoder(Purpose::Evaluating, data),
                observer,
            )?);
            report.skipped.add(&valid.skipped);
            valid.examples.first().ok_or_else(|| data.no_rows(&valid.skipped))?;
        }
        let (inputs, held) = other
            .as_ref()
            .map_or((&dataset.inputs, &held), |valid| (&valid.inputs, &valid.examples));

        let mut stepper = Stepper::new(learner, &dataset.inputs, &learned)?;
        let mut saved_at = Instant::now();
        for epoch in 1..=self.epochs_for(learner, learned.len()) {
            let Settings { seed, batch_size, .. } = learner.core.settings();
            let (mut order, mut loss) = (learned.clone(), Loss::default());
            if !self.in_order {
                fastrand::Rng::with_seed(seed ^ learner.core.steps().rotate_left(32))
                    .shuffle(&mut order);
            }
            for batch in order.chunks(batch_size as usize) {
                loss.add(stepper.step(&mut learner.core, batch)?);
                let share = Some(loss.rows as f64 / order.len() as f64);
                observer.progress(&Progress {
                    epoch,
                    rows: loss.rows as u64,
                    share,
                    log_loss: loss.mean(),
                });
                if let Some((path, _)) = self
                    .checkpoints
                    .as_ref()
                    .filter(|(_, interval)| saved_at.elapsed() >= *interval)
                {
                    stepper.check(learner)?;
                    learner.save(path)?;
                    saved_at = Instant::now();
                }
                report.stopped = observer.should_stop();
                if report.stopped {
                    break;
                }
            }
            let ended = Epoch {
                epoch,
                log_loss: loss.mean(),
                valid: measure(learner.predictor(), inputs, held)?,
            };
            observer.dense_epoch_ended(&ended);
            report.epochs.push(ended);
            if report.stopped {
                break;
            }
        }
        let reached = stepper.check(learner)?;
        report.progressive_log_loss = report.epochs[0].log_loss;
        report.advice.extend(advice::better_epoch(&report));
        report.advice.extend(reached.and_then(advice::no_progress));
        Ok(report)
    }

    fn epochs_for(&self, learner: &Learner, rows: usize) -> usize {
        let steps = rows.div_ceil(learner.core.settings().batch_size as usize).max(LEAST_STEPS);
        let least =
            if learner.core.shape().hidden().is_empty() { SOFTMAX_STEPS / steps } else { 0 };
        self.epochs.unwrap_or(DEFAULT_EPOCHS.max(least))
    }
}
