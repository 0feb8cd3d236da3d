//! Training a dense model: reading all of the data, making the model, and a pass in batches.

mod advice;

use std::collections::HashSet;

use pairnet_core::dense::{self, Settings, Shape};

use super::run::{Fit, Run};
use super::validation::{Holdout, measure};
use super::{Observer, Progress, Report, Training};
use crate::dense::dataset::{Dataset, Example};
use crate::dense::step::Stepper;
use crate::health::{Harm, judge_loss};
use crate::heap::Heap;
use crate::metrics::{LabelSums, Measure, Metrics};
use crate::model::{Learner, Network};
use crate::options::{Activation, Declared, Kind, check_agreements};
use crate::read::Data;
use crate::schema::{Rows, Schema};
use crate::table::Skipped;
use crate::target::{Target, with_scale};
use crate::text::listed;
use crate::{Error, Result, flag};

/// The hidden layers of a multilayer perceptron, unless the user names others.
pub const DEFAULT_HIDDEN: [u32; 2] = [256, 128];
const DEFAULT_EPOCHS: usize = 12;
/// Softmax regression hardly overfits, so on few rows it goes on for about this many steps.
const SOFTMAX_STEPS: usize = 3000;
/// Few rows get batches so small that an epoch has this many steps.
const LEAST_STEPS: usize = 32;
const SMALLEST_BATCH: usize = 4;
/// A model's health is judged on about this many of its rows. The running loss cannot tell: it is from
/// before the last step.
const SAMPLE_ROWS: usize = 1024;

pub(super) fn train(
    training: &Training,
    data: &Data,
    observer: &mut dyn Observer,
) -> Result<(Learner, Report)> {
    let hidden = training.network.hidden_layers().unwrap_or(&DEFAULT_HIDDEN);
    let activation = training.network.activation.map(core_activation).unwrap_or_default();
    let sizes =
        |inputs: usize, classes: usize| [&[inputs as u32], hidden, &[classes as u32]].concat();
    // Bad options should not wait for the data.
    let mut settings = training.learning.dense_settings(Settings::default())?;
    Shape::new(&sizes(1, 2), activation)?;

    let mut stream = data.open(training.schema.expected())?;
    let sample = stream.sample(1, || !observer.should_stop())?;
    let first = sample.len().checked_sub(1).ok_or_else(|| data.no_rows(&Skipped::default()))?;
    let mut schema = Schema::infer_inputs(&training.schema, &sample[first..])?;
    if let Some(notice) = schema.index_notice(&training.schema) {
        observer.notice(notice);
    }
    stream.put_back(sample);
    let skip_bad_rows = data.options.skip_bad_rows;
    let mut dataset = Dataset::read(stream, &schema, skip_bad_rows, || observer.should_stop())?;
    if schema.target().classes.is_empty() && !training.schema.has_amounts() {
        schema.origin.target.classes = dataset.found_classes.clone();
        schema.target().check_found(dataset.found_classes.len(), dataset.examples.len())?;
    }
    let row_counter = advice::row_counter(&dataset, &schema);

    let holdout = Holdout::of(training, settings.seed);
    let (_, learned) = split(&dataset, holdout, data)?;
    let scalings = dataset.fit_scalings(&learned, &schema);
    check_sizes(training.declared, scalings.len(), schema.target())?;
    dataset.scale(&scalings)?;

    let target = &mut schema.origin.target;
    let labels: Vec<_> = learned.iter().map(|example| [example.label, 1.0]).collect();
    target.objective = with_scale(target.objective, &labels);
    let sizes = sizes(scalings.len(), target.outputs());
    let names = target.class_bytes();
    if training.learning.batch_size.is_none() {
        let usual = settings.batch_size as usize;
        settings.batch_size = (learned.len() / LEAST_STEPS).clamp(SMALLEST_BATCH, usual) as u32;
    }
    let core = dense::Learner::with_objective(
        &mut Heap,
        Shape::new(&sizes, activation)?,
        &scalings,
        target.objective,
        &names,
        settings,
    )?;
    if let Some(inputs) = &mut schema.inputs {
        let total_weight: f64 = learned.iter().map(|example| f64::from(example.weight)).sum();
        inputs.typical_weight = (total_weight / learned.len() as f64) as f32;
        inputs.scalings = Some(scalings);
    }
    let mut learner = Learner::assemble(schema, Network::dense(core)?);
    let mut report = fit(Run::new(training, data, &mut learner, observer)?, &dataset)?;
    report.advice.extend(row_counter);
    Ok((learner, report))
}

pub(super) fn resume(
    training: &Training,
    learner: &mut Learner,
    data: &Data,
    observer: &mut dyn Observer,
) -> Result<Report> {
    let options = &training.network;
    let network = learner.network.dense_mut()?;
    let shape = network.shape();
    let method = training.learning.dense_settings(network.settings())?.method;
    check_sizes(training.declared, shape.inputs(), learner.schema.target())?;
    let wants_hidden = match options.hidden_layers() {
        Some(layers) => Some(!layers.is_empty()),
        None => options.kind.map(|kind| kind == Kind::Mlp),
    };
    let activation = options.activation.map(core_activation);
    check_agreements([
        (flag::KIND, wants_hidden.is_none_or(|wants| wants != shape.hidden().is_empty())),
        (flag::HIDDEN, options.hidden_layers().is_none_or(|layers| layers == shape.hidden())),
        (flag::ACTIVATION, activation.is_none_or(|activation| activation == shape.activation())),
        (flag::OPTIMIZER, method == network.settings().method),
    ])?;
    let stream = data.open(learner.schema.expected())?;
    let skip_bad_rows = data.options.skip_bad_rows;
    let dataset = Dataset::read(stream, &learner.schema, skip_bad_rows, || observer.should_stop())?;
    learner.set_options(&training.learning)?;
    fit(Run::new(training, data, learner, observer)?, &dataset)
}

fn core_activation(activation: Activation) -> dense::Activation {
    match activation {
        Activation::Relu => dense::Activation::Relu,
        Activation::Sigmoid => dense::Activation::Sigmoid,
        Activation::Tanh => dense::Activation::Tanh,
    }
}

fn check_sizes(declared: Declared, inputs: usize, target: &Target) -> Result<()> {
    let classes = &target.classes;
    let distinct = classes.iter().collect::<HashSet<_>>().len();
    let fault = match declared {
        Declared { inputs: Some(declared), .. } if declared != inputs => {
            format!("FeatureNumber is {declared}, but a row of the data has {inputs} numbers")
        }
        Declared { classes: Some(declared), .. } if declared != distinct => format!(
            "CategoryNumber is {declared}, but the data has {distinct} classes: {}",
            listed(classes)
        ),
        _ if target.objective.scale().is_some() => return Ok(()),
        _ => return target.check_classes(),
    };
    Err(Error::data(fault))
}

/// The examples to hold out, and those to learn from.
fn split(
    dataset: &Dataset,
    holdout: Option<Holdout>,
    data: &Data,
) -> Result<(Vec<Example>, Vec<Example>)> {
    let rows = dataset.examples.last().map_or(0, |last| u64::from(last.row) + 1);
    let is_held =
        |example: &Example| holdout.is_some_and(|holdout| holdout.takes(example.row.into(), rows));
    let (held, learned): (Vec<_>, Vec<_>) = dataset.examples.iter().copied().partition(is_held);
    if learned.is_empty() { Err(data.no_rows(&dataset.skipped)) } else { Ok((held, learned)) }
}

fn fit(mut run: Run, dataset: &Dataset) -> Result<Report> {
    let (held, mut examples) = split(dataset, run.validation.holdout, run.data)?;
    run.validation.batches.extend(dataset.batches(&held));

    let schema = &run.learner.schema;
    let typical_weight = schema.inputs.as_ref().map_or(1.0, |inputs| inputs.typical_weight);
    let mut labels = LabelSums::new(schema.target().objective);
    for example in &mut examples {
        example.weight /= typical_weight;
        labels.push(example.label, example.weight);
    }
    run.report.rows = examples.len() as u64;
    run.report.constant_log_loss = labels.constant_loss();
    run.report.measure = Measure::new(schema.target().objective, 1.0);
    run.report.skipped.add(&dataset.skipped);
    run.report.advice.extend(advice::stray_classes(&dataset.examples, &schema.target().classes));

    let spread = examples.iter().copied().step_by(examples.len().div_ceil(SAMPLE_ROWS));
    let mut sample = dataset.batches(&Vec::from_iter(spread));
    let mut loss_before = None;
    if run.learner.rows() > 0 {
        loss_before = measure(run.learner.predictor(), &mut sample, 0.0)?.map(|it| it.log_loss);
    }
    let network = run.learner.network.dense_mut()?;
    if let Some(asked) = run.training.learning.batch_size {
        // A step is divided by this, however few rows it has.
        let batch_size = asked.min(examples.len() as u32);
        network.set_settings(Settings { batch_size, ..network.settings() })?;
    }
    let steps = examples.len().div_ceil(network.settings().batch_size as usize).max(LEAST_STEPS);
    let least_epochs = if network.shape().hidden().is_empty() { SOFTMAX_STEPS / steps } else { 0 };
    let stepper = Stepper::new(network, &dataset.inputs, &examples)?;
    run.fit(Batches {
        examples,
        stepper,
        sample,
        loss_before,
        usual_epochs: DEFAULT_EPOCHS.max(least_epochs),
    })
}

/// Passes over examples in memory, a batch at a time.
struct Batches<'a> {
    examples: Vec<Example>,
    stepper: Stepper<'a>,
    /// Some of the examples, spread evenly, and the loss on them of the model that was resumed.
    sample: Vec<Rows>,
    loss_before: Option<f64>,
    usual_epochs: usize,
}

impl Fit for Batches<'_> {
    /// A dense network's accuracy goes on rising long after its validation loss has begun to.
    const KEEPS_BEST_EPOCH: bool = false;

    fn usual_epochs(&self) -> usize {
        self.usual_epochs
    }

    fn epoch(&mut self, number: usize, run: &mut Run) -> Result<f64> {
        let network = run.learner.network.dense_mut()?;
        let Settings { seed, batch_size, .. } = network.settings();
        let mut order = self.examples.clone();
        if !run.training.no_shuffle {
            fastrand::Rng::with_seed(seed ^ network.steps().rotate_left(32)).shuffle(&mut order);
        }
        let mut rows = 0;
        let mut loss = 0.0;
        let mut weight = 0.0;
        for batch in order.chunks(batch_size as usize) {
            loss += self.stepper.step(run.learner.network.dense_mut()?, batch)?;
            weight += batch.iter().map(|example| f64::from(example.weight)).sum::<f64>();
            rows += batch.len() as u64;
            let share = Some(rows as f64 / order.len() as f64);
            run.observer.progress(&Progress {
                epoch: number,
                rows,
                share,
                log_loss: loss / weight,
                measure: run.report.measure,
            });
            if run.next_checkpoint().is_some_and(|due| due <= std::time::Instant::now()) {
                let harm = self.measure(run)?.and_then(|metrics| self.judge(metrics));
                run.checkpoint(harm)?;
                run.wait_for_next_checkpoint();
            }
            run.report.stopped = run.observer.should_stop();
            if run.report.stopped {
                break;
            }
        }
        Ok(loss / weight)
    }

    fn finish(&mut self, run: &mut Run) -> Result<()> {
        let reached = self.measure(run)?;
        run.report.harm = reached.and_then(|metrics| self.judge(metrics));
        run.report.advice.extend(advice::better_epoch(&run.report));
        run.report.advice.extend(reached.and_then(advice::no_progress));
        Ok(())
    }
}

impl Batches<'_> {
    fn measure(&mut self, run: &mut Run) -> Result<Option<Metrics>> {
        if !run.learner.network.dense_mut()?.is_finite() {
            let place = format!("step {}", self.stepper.steps());
            return Err(Error::diverged(&place, "the weights are not finite"));
        }
        measure(run.learner.predictor(), &mut self.sample, 0.0)
    }

    fn judge(&self, metrics: Metrics) -> Option<Harm> {
        judge_loss(metrics.rows, metrics.log_loss, metrics.constant_log_loss, self.loss_before)
    }
}
