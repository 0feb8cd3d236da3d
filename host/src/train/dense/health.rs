//! Watching a dense network for divergence.

use crate::dense::dataset::{Dataset, Example};
use crate::metrics::Metrics;
use crate::model::Learner;
use crate::schema::Rows;
use crate::train::validation::measure;
use crate::{Error, Result};

/// The fewest rows, and the fewest steps, over which the recent loss is taken.
const WINDOW_ROWS: usize = 1024;
const WINDOW_STEPS: usize = 8;
/// A recent loss of this many times that of even odds stops a run at once...
const HOPELESS: f64 = 20.0;
/// ...and one of this many times keeps the model from being saved, once it has had time to learn.
const BAD: f64 = 2.5;
const STEPS_TO_LEARN: u64 = 100;
/// In fewer rows, one strange row can be the whole loss.
const FEWEST_ROWS: usize = 100;

/// A weighted sum of losses.
#[derive(Clone, Copy, Default)]
pub(super) struct Loss {
    pub rows: usize,
    sum: f64,
    weight: f64,
}

impl Loss {
    pub fn of(batch: &[Example], sum: f64) -> Self {
        let weight = batch.iter().map(|example| f64::from(example.weight)).sum();
        Self { rows: batch.len(), sum, weight }
    }

    pub fn add(&mut self, more: Self) {
        self.rows += more.rows;
        self.sum += more.sum;
        self.weight += more.weight;
    }

    pub fn mean(self) -> f64 {
        if self.rows > 0 { self.sum / self.weight } else { 0.0 }
    }
}

pub(super) struct Health {
    /// Some of the examples, spread evenly, on which to try a model before it is saved.
    sample: Vec<Rows>,
    /// The loss of giving every class the same probability.
    even_odds: f64,
    /// The loss on `sample` of a resumed model that began better than even odds.
    began: Option<f64>,
    window: Loss,
    steps: u64,
    rows: usize,
    epoch_rows: usize,
}

impl Health {
    pub fn new(learner: &mut Learner, dataset: &Dataset, examples: &[Example]) -> Result<Self> {
        let every = examples.len().div_ceil(WINDOW_ROWS);
        let mut sample = dataset.batches(&Vec::from_iter(examples.iter().copied().step_by(every)));
        let even_odds = (learner.predictor().outputs() as f64).ln();
        let mut began = None;
        if learner.network.dense_mut()?.steps() > 0 {
            let metrics = measure(learner.predictor(), &mut sample, 0.0)?;
            began = metrics.map(|metrics| metrics.log_loss).filter(|&loss| loss < even_odds);
        }
        let window = Loss::default();
        Ok(Self { sample, even_odds, began, window, steps: 0, rows: 0, epoch_rows: examples.len() })
    }

    /// Counts the loss of the step of this number.
    pub fn record(&mut self, loss: Loss, step: u64, batch_size: usize) -> Result<()> {
        self.steps = step;
        self.rows += loss.rows;
        self.window.add(loss);
        if self.window.rows < WINDOW_ROWS.max(WINDOW_STEPS * batch_size) {
            return Ok(());
        }
        let window = std::mem::take(&mut self.window);
        self.check_loss(window.mean(), HOPELESS)
    }

    /// Fails if the model should not be saved, and otherwise gives its metrics on a sample of the
    /// rows. The running loss cannot tell: it is from before the last step.
    pub fn check(&mut self, learner: &mut Learner) -> Result<Option<Metrics>> {
        if !learner.network.dense_mut()?.is_finite() {
            return Err(self.diverged("the weights are not finite"));
        }
        let metrics = measure(learner.predictor(), &mut self.sample, 0.0)?;
        if let Some(Metrics { log_loss, .. }) = metrics
            && self.rows >= FEWEST_ROWS
        {
            if let Some(began) = self.began
                && log_loss > (2.0 * began).max(0.95 * self.even_odds)
            {
                let sign = format!("the log loss has gone from {began:.2} to {log_loss:.2}");
                return Err(self.diverged(&sign));
            }
            self.check_loss(log_loss, if self.steps >= STEPS_TO_LEARN { BAD } else { HOPELESS })?;
        }
        Ok(metrics)
    }

    fn check_loss(&self, loss: f64, limit: f64) -> Result<()> {
        let even = self.even_odds;
        if loss <= limit * even {
            return Ok(());
        }
        Err(self.diverged(&format!("the log loss is {loss:.2}, against {even:.2} for even odds")))
    }

    /// The rows are shuffled, so no row's number would say how far the run has come.
    fn diverged(&self, sign: &str) -> Error {
        let epoch = self.rows.div_ceil(self.epoch_rows);
        Error::diverged(&format!("step {}, in epoch {epoch}", self.steps), sign)
    }
}
