//! The sparse models on a host: the pair network and logistic regression, on encoded rows.

pub(crate) mod context;
pub(crate) mod export;
pub(crate) mod forks;
pub(crate) mod history;
pub(crate) mod novelty;
mod ranking;
mod shape;
pub(crate) mod width;

use pairnet_core::classes::Fork;
use pairnet_core::objective::Objective;
use pairnet_core::simd::Line;
use pairnet_core::sparse;
pub(crate) use ranking::Candidates;
pub(crate) use shape::{check_shape, complete_order};

use crate::Result;
use crate::health::Runs;
use crate::heap::Heap;
use crate::options::LearningOptions;
use crate::schema::{Rows, Schema};
use history::History;
use novelty::Novelty;
use shape::check_negative_rate;

/// A sparse model's weights, with all that learning keeps.
pub(crate) struct Network {
    pub core: sparse::Learner<Heap>,
    /// Of many classes, the tree whose choices the core makes.
    pub forks: Vec<Fork>,
    pub novelty: Novelty,
    pub history: History,
    pub scratch: Vec<Line>,
}

impl Network {
    pub fn new(
        mut core: sparse::Learner<Heap>,
        forks: Vec<Fork>,
        novelty: Novelty,
        history: History,
    ) -> Result<Self> {
        core.set_backend(crate::backend()?);
        let scratch = vec![Line::ZERO; core.network.scratch_lines(true)];
        Ok(Self { core, forks, novelty, history, scratch })
    }

    pub fn try_clone(&self) -> Result<Self> {
        Self::new(
            self.core.try_clone(&mut Heap)?,
            self.forks.clone(),
            self.novelty.clone(),
            self.history.clone(),
        )
    }

    pub fn scorer(&self) -> Scorer<'_> {
        Scorer {
            core: self.core.predictor(),
            forks: &self.forks,
            novelty: &self.novelty,
            unverified: None,
        }
    }

    /// The rows that it has learned from, over all passes and runs. Of many classes, each choice is one.
    pub fn rows(&self) -> u64 {
        self.core.network.head().rows
    }

    /// What the labels of the rows that it is given mean.
    pub fn label_objective(&self) -> Objective {
        if self.forks.is_empty() { self.objective() } else { Objective::Multiclass }
    }

    /// A record for the runs of the labels that it is about to learn.
    pub(crate) fn runs(&self) -> Runs {
        // A model of many classes knows only the share of its choices that were positive.
        let known_rows = if self.forks.is_empty() { self.rows() } else { 0 };
        Runs::new(self.label_objective(), known_rows, self.core.network.positive_share())
    }

    /// What the core's logits and labels mean.
    pub fn objective(&self) -> Objective {
        self.core.network.objective()
    }

    /// Changes how it learns from here on.
    pub fn set_options(&mut self, options: &LearningOptions) -> Result<()> {
        let settings = options.sparse_settings(self.core.network.settings())?;
        check_negative_rate(&settings, self.label_objective())?;
        self.core.network.set_settings(settings)?;
        if let Some(max_values) = options.max_values {
            self.core.set_max_values(max_values);
        }
        if let Some(max_crosses) = options.auto_crosses {
            self.core.stage.set_max_crosses(max_crosses);
        }
        Ok(())
    }

    /// The rows' logits, with no calibration.
    pub fn raw_logits(&mut self, rows: &mut Rows) -> Result<Vec<f32>> {
        self.logits(rows, true)
    }

    /// The same without the crosses, whose tallies hold the very labels of rows that were learned.
    pub fn logits_of_learned(&mut self, rows: &mut Rows) -> Result<Vec<f32>> {
        self.logits(rows, false)
    }

    fn logits(&mut self, rows: &mut Rows, with_crosses: bool) -> Result<Vec<f32>> {
        let predictor = self.core.predictor();
        let mut logits = vec![0.0; rows.len()];
        let mut batch = rows.batch();
        predictor.locate(&mut batch)?;
        if with_crosses {
            predictor.score_raw(&batch, &mut self.scratch, &mut logits)?;
        } else {
            predictor.score_network(&batch, &mut self.scratch, &mut logits)?;
        }
        Ok(logits)
    }

    /// Learns from a batch of one row, and returns the logit that predicting gave it. A row that
    /// fails leaves the model as it was.
    pub fn learn_row(&mut self, row: &mut Rows) -> Result<f32> {
        let logit = self.core.learn_row(&mut row.batch(), &mut self.scratch)?;
        self.novelty.count(row);
        Ok(logit)
    }

    /// Learns from rows in order, and gives each its logit from before it was learned.
    pub fn learn_rows(&mut self, rows: &mut Rows, logits: &mut Vec<f32>) -> Result<()> {
        logits.resize(rows.len(), 0.0);
        self.core.vocabulary.admit(&mut rows.batch())?;
        self.novelty.count(rows);
        let batch = rows.batch();
        self.core.network.learn(&batch, &mut self.scratch, logits)?;
        Ok(self.core.stage.learn(&batch, logits)?)
    }
}

/// A file whose blocks must be read, and match their checksums, before they are used.
pub(crate) trait Verify: Sync {
    /// Whether every block has.
    fn is_verified(&self) -> bool;
    /// Verifies every block.
    fn verify(&self) -> Result<()>;
    /// Verifies all that locating a batch, and its logits, depend on.
    fn verify_for(&self, predictor: &sparse::Predictor, batch: &sparse::Batch) -> Result<()>;
}

/// A view of a sparse model that gives rows their logits.
#[derive(Clone, Copy)]
pub(crate) struct Scorer<'a> {
    pub core: sparse::Predictor<'a>,
    pub forks: &'a [Fork],
    pub novelty: &'a Novelty,
    pub unverified: Option<&'a dyn Verify>,
}

impl Scorer<'_> {
    /// Verifies the whole model, if it is a file that has not been.
    pub fn verify(&self) -> Result<()> {
        self.unverified.map_or(Ok(()), Verify::verify)
    }

    /// Makes `lines` long enough to be the core's scratch.
    pub fn scratch<'l>(&self, lines: &'l mut Vec<Line>) -> &'l mut [Line] {
        lines.resize(lines.len().max(self.core.scratch_lines(true)), Line::ZERO);
        lines
    }

    /// Locates the rows' values, and fills in `logits[row][output]`.
    #[inline]
    pub fn score(&self, rows: &mut Rows, lines: &mut Vec<Line>, logits: &mut [f32]) -> Result<()> {
        if self.forks.is_empty() {
            self.score_one(rows, lines, logits)
        } else {
            self.score_classes(rows, lines, logits)
        }
    }

    /// Gives each class its log-probability for a logit. A fork's weights serve all rows in turn.
    fn score_classes(
        &self,
        rows: &mut Rows,
        lines: &mut Vec<Line>,
        logits: &mut [f32],
    ) -> Result<()> {
        let mut of_fork = vec![0.0; rows.len()];
        let mut renamed = Rows::default();
        logits.fill(0.0);
        for (number, fork) in self.forks.iter().enumerate() {
            if number == 0 {
                self.score_one(rows, lines, &mut of_fork)?;
            } else {
                renamed.clear();
                for row in 0..rows.len() {
                    renamed.push_at_fork(rows, row, number);
                }
                self.score_one(&mut renamed, lines, &mut of_fork)?;
            }
            for (outputs, &logit) in logits.chunks_mut(self.forks.len() + 1).zip(&of_fork) {
                fork.share_out(logit, outputs);
            }
        }
        Ok(())
    }

    /// Locates the rows' values, and gives each row the core's one logit.
    #[inline]
    pub fn score_one(
        &self,
        rows: &mut Rows,
        lines: &mut Vec<Line>,
        logits: &mut [f32],
    ) -> Result<()> {
        let mut batch = rows.batch();
        if let Some(file) = self.unverified {
            file.verify_for(&self.core, &batch)?;
        }
        self.core.locate(&mut batch)?;
        Ok(self.core.score(&batch, self.scratch(lines), logits)?)
    }
}

/// The fields that read any column which `varies`.
fn varying_fields(schema: &Schema, varies: impl Fn(usize) -> bool) -> impl Iterator<Item = usize> {
    (0..schema.fields())
        .filter(move |&field| schema.readings_of(field).any(|reading| varies(reading.column())))
}
