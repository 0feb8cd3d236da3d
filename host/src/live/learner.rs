//! Learning a batch wholly or not at all, while predictions go on.
//!
//! There are two copies of the learner. A batch is tried on the spare one; if that comes out sound
//! the two trade places, and if not it is thrown away. The copy that has stepped down is one batch
//! behind, and since learning is deterministic, learning that batch makes it the other's equal.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pairnet_core::objective::Objective;

use crate::flag::FORCE;
use crate::health::{
    Ahead, Correction, Harm, Runs, judge_ahead, judge_logits, judge_new_rows, tame,
};
use crate::model::{Learner, Scratch};
use crate::schema::Rows;
use crate::{Error, Result};

/// The model's health is judged by its predictions for this many of the latest rows.
const RECENT_ROWS: usize = 2048;
/// After waiting so long for the spare copy's readers, a new copy is made.
const PATIENCE: Duration = Duration::from_secs(1);
/// A batch is compared with the model before it is learned, in parts of at most this many rows.
const MOST_COMPARED: usize = 1024;
/// A part with fewer rows than this is filled up with those that were sent last.
const FEWEST_COMPARED: usize = 256;

pub(super) struct LiveLearner {
    /// The copy that has learned every accepted batch.
    pub live: Arc<Learner>,
    /// With the rows that it has yet to learn. It is made when first needed.
    spare: Option<(Arc<Learner>, Rows)>,
    /// Whether batches and checkpoints go ahead whatever the health check says.
    is_forced: bool,
    recent: VecDeque<Ahead>,
    /// The last rows that were sent, whether they were learned or refused.
    offered: Vec<Ahead>,
    runs: Runs,
    /// The rows learned since the model was loaded.
    pub rows: u64,
}

impl LiveLearner {
    pub fn new(mut learner: Learner, is_forced: bool) -> Result<Self> {
        let network = learner.network.sparse_mut()?;
        let runs = network.runs();
        Ok(Self {
            live: learner.into(),
            spare: None,
            is_forced,
            recent: VecDeque::new(),
            offered: Vec::new(),
            runs,
            rows: 0,
        })
    }

    /// Learns every row, or none. The caller must then stop serving the former `live`, which the next
    /// call would like to have to itself.
    pub fn learn(&mut self, mut rows: Rows) -> Result<()> {
        rows.make_rates();
        if !self.is_forced {
            self.check_batch(&rows)?;
        }
        let mut trial = self.take_spare()?;
        let mut before = Vec::new();
        trial.learn_rows(&mut rows, &mut before)?;
        let mut scratch = Scratch::default();
        let after = trial.predictor().logits(&mut rows, &mut scratch)?;
        let objective = self.objective();
        if let Some((row, harm)) =
            judge_logits(objective, &before).or(judge_logits(objective, after))
        {
            return Err(Error::Harmful(format!("row {}: {harm}", row + 1).into()));
        }
        for row in (0..rows.len()).filter(|&row| rows.weight(row) > 0.0) {
            self.runs.push(rows.labels[row]);
        }
        self.recent.extend(predictions(objective, &self.as_learned(rows.clone()), &before));
        self.recent.drain(..self.recent.len().saturating_sub(RECENT_ROWS));
        self.rows += rows.len() as u64;
        self.spare = Some((std::mem::replace(&mut self.live, trial.into()), rows));
        Ok(())
    }

    /// What the logits of learning mean.
    fn objective(&self) -> Objective {
        match self.live.schema().target().objective {
            Objective::Multiclass => Objective::Binary,
            other => other,
        }
    }

    /// The rows that those logits are for: these, or of many classes their choices.
    fn as_learned(&self, rows: Rows) -> Rows {
        rows.into_learned(&self.live.schema().target().forks)
    }

    /// Refuses rows that are sorted by label, or whose labels contradict the model.
    fn check_batch(&mut self, rows: &Rows) -> Result<()> {
        let mut learned = self.as_learned(rows.clone());
        let mut logits = vec![0.0; learned.len()];
        self.live.predictor().scorer()?.score_one(&mut learned, &mut Vec::new(), &mut logits)?;
        let objective = self.objective();
        let mut contradiction = None;
        for part in predictions(objective, &learned, &logits).chunks(MOST_COMPARED) {
            let wanted = FEWEST_COMPARED.saturating_sub(part.len());
            self.offered.drain(..self.offered.len().saturating_sub(wanted));
            contradiction = contradiction.or(judge_new_rows(objective, &self.offered, part));
            self.offered.extend(part);
        }
        match self.runs.harm_of_adding(&rows.labels).or(contradiction) {
            Some(harm) => Err(Error::Harmful(format!("{harm}. None of these rows is learned; a server started with {FORCE} takes them").into())),
            None => Ok(()),
        }
    }

    /// The progressive loss of the rows learned lately, or of many classes that of their choices.
    pub fn recent_loss(&self) -> Option<f64> {
        (!self.recent.is_empty())
            .then(|| Correction::NONE.loss(self.objective(), &Vec::from(self.recent.clone())))
    }

    /// Why the model as it stands should not replace a file.
    pub fn harm(&self) -> Option<Harm> {
        if self.is_forced {
            return None;
        }
        self.runs
            .harm(0)
            .or_else(|| judge_ahead(self.objective(), &Vec::from(self.recent.clone()), 1.0))
    }

    /// Frees the spare copy's memory until it is needed again.
    pub fn drop_spare(&mut self) {
        self.spare = None;
    }

    /// An equal of the live copy.
    fn take_spare(&mut self) -> Result<Learner> {
        let Some((spare, mut behind)) = self.spare.take() else { return self.live.try_clone() };
        // Predictions that began before it stepped down may still be reading it.
        let started = Instant::now();
        while Arc::strong_count(&spare) > 1 && started.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_micros(50));
        }
        let Some(mut spare) = Arc::into_inner(spare) else { return self.live.try_clone() };
        spare.learn_rows(&mut behind, &mut Vec::new())?;
        Ok(spare)
    }
}

/// The rows that count, with their logits.
fn predictions(objective: Objective, rows: &Rows, logits: &[f32]) -> Vec<Ahead> {
    let ahead = |(row, &logit): (usize, &f32)| Ahead {
        logit,
        label: rows.labels[row],
        weight: rows.weight(row),
    };
    let mut counted: Vec<_> =
        logits.iter().enumerate().map(ahead).filter(|ahead| ahead.weight > 0.0).collect();
    tame(objective, &mut counted);
    counted
}
