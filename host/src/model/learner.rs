//! The learner: a model with its schema and its training state.

use std::path::Path;

use pairnet_core::Error::WrongFamily;
use pairnet_core::file::Emit;

use super::predictor::View;
use super::{Model, Predictor, Scratch, UserNotes, notes};
use crate::heap::Heap;
use crate::options::{Kind, LearningOptions, NetworkOptions};
use crate::schema::{Rows, Schema};
use crate::table::{Entry, example_weight};
use crate::target::{SCALE_ROWS, with_scale};
use crate::write::{Destination, Fingerprint, model_bytes, save_model, write_model};
use crate::{Error, Result, dense, sparse};

/// A model that can go on learning. [`Training`](crate::Training) makes one, and feeds it files.
pub struct Learner {
    pub(crate) schema: Schema,
    pub(crate) network: Network,
    /// Whatever a front end keeps with the model.
    pub user: UserNotes,
    /// Holds the row of [`Learner::learn_row`].
    row: Rows,
}

#[expect(clippy::large_enum_variant, reason = "a program has few learners")]
pub(crate) enum Network {
    Sparse(sparse::Network),
    Dense(dense::Network),
}

impl Network {
    pub fn dense(mut core: dense::Network) -> Result<Self> {
        core.backend = crate::backend()?;
        Ok(Self::Dense(core))
    }

    /// The network, for work that only sparse models do.
    pub fn sparse_mut(&mut self) -> Result<&mut sparse::Network> {
        match self {
            Self::Sparse(network) => Ok(network),
            Self::Dense(_) => Err(WrongFamily("sparse").into()),
        }
    }

    /// The same for dense ones.
    pub fn dense_mut(&mut self) -> Result<&mut dense::Network> {
        match self {
            Self::Dense(network) => Ok(network),
            Self::Sparse(_) => Err(WrongFamily("dense").into()),
        }
    }
}

impl Learner {
    /// A sparse model that has seen nothing. [`Schema::of_columns`] gives a schema without any data.
    pub fn new(
        mut schema: Schema,
        network: &NetworkOptions,
        learning: &LearningOptions,
    ) -> Result<Self> {
        if network.kind.is_some_and(Kind::is_dense) {
            return Err(Error::usage(
                "a dense network takes its scales from data, so train it on some",
            ));
        }
        network.check()?;
        let target = &mut schema.origin.target;
        target.forks = sparse::forks::grow(target.classes.len(), &Rows::default());
        let network =
            sparse::Network::untrained(&schema, network, learning, None, || Ok(Vec::new()))?;
        Ok(Self::assemble(schema, Network::Sparse(network)))
    }

    pub(crate) fn assemble(schema: Schema, network: Network) -> Self {
        Self { schema, network, user: UserNotes::default(), row: Rows::default() }
    }

    /// Opens a saved model to go on learning. An export cannot.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Model::open(path)?.learner()
    }

    /// A copy that learns just as this one would. It fails only for want of memory.
    pub fn try_clone(&self) -> Result<Self> {
        let network = match &self.network {
            Network::Sparse(network) => Network::Sparse(network.try_clone()?),
            Network::Dense(network) => Network::Dense(network.try_clone(&mut Heap)?),
        };
        Ok(Self { user: self.user.clone(), ..Self::assemble(self.schema.clone(), network) })
    }

    /// How it reads rows.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// Changes how it learns from here on.
    pub fn set_options(&mut self, options: &LearningOptions) -> Result<()> {
        match &mut self.network {
            Network::Sparse(network) => network.set_options(options),
            Network::Dense(network) => {
                Ok(network.set_settings(options.dense_settings(network.settings())?)?)
            }
        }
    }

    /// The rows that it has learned from, over all passes and runs.
    pub fn rows(&self) -> u64 {
        match &self.network {
            Network::Sparse(network) => self.schema.origin.class_rows.unwrap_or(network.rows()),
            Network::Dense(network) => network.predictor().rows(),
        }
    }

    /// What decides its first weights, its shuffling and its holdout.
    pub(crate) fn seed(&self) -> u64 {
        match &self.network {
            Network::Sparse(network) => network.core.network.settings().seed,
            Network::Dense(network) => network.settings().seed,
        }
    }

    /// Names the column of example weights in the data to come, or says that there is none.
    /// Data without a header is no longer expected to have the earlier one.
    pub fn set_weight_column(&mut self, column: Option<String>) {
        self.schema.set_weight_column(column);
    }

    /// A view of the model as it stands.
    pub fn predictor(&self) -> Predictor<'_> {
        let view = match &self.network {
            Network::Sparse(network) => View::Sparse(network.scorer()),
            Network::Dense(network) => View::Dense(network.predictor()),
        };
        Predictor { schema: &self.schema, user: &self.user, view }
    }

    /// Teaches a sparse model one row, given as to [`Predictor::predict_row`], and returns what that
    /// would have. The label is a `bool` or a [number](Schema::read_label). A row that fails leaves the
    /// model as it was. Of many classes, the label is a position, and the result that class's probability.
    pub fn learn_row<'e>(
        &mut self,
        entries: &[impl Into<Entry<'e>> + Copy],
        label: impl Into<f32>,
        weight: f32,
    ) -> Result<f32> {
        self.network.sparse_mut()?;
        self.row.clear();
        self.row.weights.push(example_weight(weight.into()).map_err(Error::data)?);
        self.row.labels.push(label.into());
        self.schema.push_row(entries, &mut self.row)?;
        if self.schema.target().outputs() > 1 {
            let mut row = self.row.clone();
            let class = row.labels[0] as usize;
            let before = self
                .predictor()
                .predict_rows(&mut row, &mut Scratch::default())?
                .get(class)
                .copied();
            self.learn_rows(&mut row, &mut Vec::new())?;
            return Ok(before.expect("learning has accepted the label"));
        }
        let exposure = self.row.exposure(0);
        let mut before = None;
        if self.schema.target().first_amounts.is_some() {
            let mut row = self.row.clone();
            before = Some(self.predictor().predict_rows(&mut row, &mut Scratch::default())?[0]);
            self.fit_scale(&row)?;
        }
        self.row.make_rates();
        let network = self.network.sparse_mut()?;
        let logit = network.learn_row(&mut self.row)?;
        Ok(before.unwrap_or(network.objective().prediction(logit) * exposure))
    }

    /// Has a model of amounts that was begun without data take its scale from its first labels, of
    /// which these `rows` have the next.
    pub(crate) fn fit_scale(&mut self, rows: &Rows) -> Result<()> {
        let target = &mut self.schema.origin.target;
        let Some(amounts) = &mut target.first_amounts else { return Ok(()) };
        if !rows.labels.iter().all(|&label| target.objective.accepts(label, 1)) {
            return Err(pairnet_core::Error::BadLabel.into());
        }
        for (row, &label) in rows.labels.iter().enumerate() {
            let exposure = rows.exposure(row);
            amounts.push([if rows.has_rates { label * exposure } else { label }, exposure]);
        }
        target.objective = with_scale(target.objective, amounts);
        if amounts.len() >= SCALE_ROWS {
            target.first_amounts = None;
        }
        Ok(self.network.sparse_mut()?.core.set_objective(target.objective)?)
    }

    /// Teaches a sparse model labelled rows in order, and gives each its raw logit from before it was
    /// learned, with no calibration: their loss is the progressive one. Of many classes, a row has a logit
    /// for each fork on the way to its class.
    ///
    /// An error means that the model has diverged or run out of memory, and should not be saved.
    pub fn learn_rows(&mut self, rows: &mut Rows, logits: &mut Vec<f32>) -> Result<()> {
        self.fit_scale(rows)?;
        rows.make_rates();
        let network = self.network.sparse_mut()?;
        if network.forks.is_empty() {
            return network.learn_rows(rows, logits);
        }
        let target = self.schema.target();
        if !rows.labels.iter().all(|&label| target.objective.accepts(label, target.outputs())) {
            return Err(pairnet_core::Error::BadLabel.into());
        } else if rows.labels.len() != rows.len() {
            return Err(pairnet_core::Error::BadBatch.into());
        }
        network.learn_rows(&mut rows.choices(&network.forks, |_, _| {}), logits)?;
        self.schema
            .count_learned((0..rows.len()).filter(|&row| rows.weight(row) > 0.0).count() as u64);
        Ok(())
    }

    /// Saves the model with its training state, and returns the file's size. The file at `path` is
    /// replaced only once the new one is whole and on the disk.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<u64> {
        save_model(path.as_ref(), |emit| self.sections(emit))
    }

    /// Like [`Learner::save`], for a path that others may save at too.
    pub fn save_to(&self, destination: &Destination) -> Result<u64> {
        destination.save(|emit| self.sections(emit))
    }

    /// Like [`Learner::save`], but only over a file that is still `old`. Returns the new fingerprint,
    /// or `None` if someone else's file is there, whole or in part, and has been left.
    pub fn save_over(&self, path: &Path, old: &Fingerprint) -> Result<Option<Fingerprint>> {
        write_model(path, |emit| self.sections(emit))?.0.commit_over(old)
    }

    /// What [`Learner::save`] would write.
    pub fn to_bytes(&self) -> Vec<u8> {
        model_bytes(|emit| self.sections(emit))
    }

    fn sections(&self, emit: Emit) {
        let Self { schema, user, .. } = self;
        match &self.network {
            Network::Sparse(network) => {
                let front = |emit: Emit| {
                    notes::write_sparse(schema, &network.novelty, &network.history, user, emit)
                };
                network.core.sections(front, emit);
            }
            Network::Dense(network) => {
                network.sections(|emit| notes::write_dense(schema, user, emit), emit);
            }
        }
    }
}
