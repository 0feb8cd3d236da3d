//! One model of either family, behind a lock: many threads predict at once, and one learns.
//!
//! Descriptions and reports cross as JSON, in the form that the command prints.

use std::cell::RefCell;
use std::path::PathBuf;
use std::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard};

use pairnet::explain::RowExplanation;
use pairnet::read::Expected;
use pairnet::score::Summary;
use pairnet::{Data, Error, Learner, Model, Predictor, Result, Schema, Scratch, Skipped, dense};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::sync::RwLockExt;
use pyo3::types::{PyByteArray, PyBytes, PyDict};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::cells::{Keys, with_cell};
use crate::data::Source;
use crate::options::Options;
use crate::work::{Watch, exception, run};

/// A saved model stays mapped until it first learns.
enum State {
    Saved(Box<Model>),
    Sparse(Box<Learner>),
    Dense(Box<dense::Learner>),
}

enum View<'a> {
    Sparse(Predictor<'a>),
    Dense(dense::Predictor<'a>),
}

enum Awake<'a> {
    Sparse(&'a mut Learner),
    Dense(&'a mut dense::Learner),
}

impl State {
    fn view(&self) -> Result<View<'_>> {
        Ok(match self {
            Self::Saved(model) if model.is_dense() => View::Dense(model.dense_predictor()?),
            Self::Saved(model) => View::Sparse(model.predictor()?),
            Self::Sparse(learner) => View::Sparse(learner.predictor()),
            Self::Dense(learner) => View::Dense(learner.predictor()),
        })
    }

    fn sparse(&self) -> Result<Predictor<'_>> {
        match self.view()? {
            View::Sparse(predictor) => Ok(predictor),
            View::Dense(_) => Err(pairnet::core::Error::WrongFamily("sparse").into()),
        }
    }

    fn expected(&self) -> Result<Expected> {
        Ok(match self.view()? {
            View::Sparse(predictor) => predictor.schema().expected(),
            View::Dense(predictor) => predictor.schema().expected(),
        })
    }

    fn user(&self) -> &Map<String, Value> {
        match self {
            Self::Saved(model) => model.user(),
            Self::Sparse(learner) => &learner.user,
            Self::Dense(learner) => &learner.user,
        }
    }

    /// The learner, which a saved model is turned into.
    fn wake(&mut self) -> Result<Awake<'_>> {
        match self {
            Self::Sparse(learner) => return Ok(Awake::Sparse(learner)),
            Self::Dense(learner) => return Ok(Awake::Dense(learner)),
            Self::Saved(model) if model.is_dense() => {
                *self = Self::Dense(model.dense_learner()?.into())
            }
            Self::Saved(model) => *self = Self::Sparse(model.learner()?.into()),
        }
        self.wake()
    }

    fn set_weight_column(&mut self, column: Option<String>) -> Result<()> {
        match self.wake()? {
            Awake::Sparse(learner) => learner.set_weight_column(column),
            Awake::Dense(learner) => learner.set_weight_column(column),
        }
        Ok(())
    }

    fn resume(&mut self, options: &Options, data: &Data, watch: &mut Watch) -> Result<String> {
        Ok(match self.wake()? {
            Awake::Sparse(learner) => options
                .sparse()?
                .resume(learner, data, watch)
                .map(|it| described(&it, &it.skipped, watch))?,
            Awake::Dense(learner) => options
                .dense()?
                .resume(learner, data, watch)
                .map(|it| described(&it, &it.skipped, watch))?,
        })
    }
}

#[pyclass(frozen, module = "pairnet._native")]
pub struct Engine {
    state: RwLock<State>,
    keys: Keys,
}

impl Engine {
    fn of(py: Python, state: State) -> PyResult<Self> {
        let keys = Keys::new(py, &state.expected().map_err(exception)?.names);
        Ok(Self { state: state.into(), keys })
    }

    fn read(&self, py: Python) -> PyResult<RwLockReadGuard<'_, State>> {
        self.state.read_py_attached(py).map_err(poisoned)
    }

    fn write(&self, py: Python) -> PyResult<RwLockWriteGuard<'_, State>> {
        self.state.write_py_attached(py).map_err(poisoned)
    }

    /// Runs a job that changes nothing.
    fn reading<T: Send>(
        &self,
        py: Python,
        threads: usize,
        job: impl FnOnce(&State) -> Result<T> + Send,
    ) -> PyResult<T> {
        let state = &*self.read(py)?;
        run(py, threads, |_| job(state))
    }
}

fn poisoned<T>(_: T) -> PyErr {
    PyRuntimeError::new_err("an earlier call failed half-way through changing the model")
}

/// What a user should hear of, after a run over some data.
fn warnings(summary: Summary) -> Vec<String> {
    summary.skipped.notice().map(|it| it.to_string()).into_iter().chain(summary.warnings).collect()
}

/// A training run's report, with the command's words for any bad rows and its other notices.
fn described(report: &impl Serialize, skipped: &Skipped, watch: &Watch) -> String {
    let mut report = json!(report);
    report["notices"] = json!(Vec::from_iter(
        watch.notices.iter().chain(&skipped.notice().map(|it| it.to_string()))
    ));
    report.to_string()
}

/// For each contribution: its row, its fields and its value. A row's rest has no fields.
type Contributions = (Vec<u64>, Vec<Option<String>>, Vec<f32>);

#[pymethods]
impl Engine {
    /// A copy of a model file's bytes.
    #[new]
    fn new(py: Python, bytes: PyBackedBytes) -> PyResult<Self> {
        Self::of(py, State::Saved(run(py, 0, |_| Model::from_bytes(&bytes))?.into()))
    }

    #[staticmethod]
    fn open(py: Python, path: PathBuf) -> PyResult<Self> {
        Self::of(py, State::Saved(run(py, 0, |_| Model::open(path))?.into()))
    }

    /// A sparse model that has seen nothing.
    #[staticmethod]
    fn untrained(py: Python, options: &str, columns: Vec<String>) -> PyResult<Self> {
        let learner = run(py, 1, |_| {
            let training = Options::parse(options)?.sparse()?;
            let schema = Schema::of_columns(&columns, &training.schema)?;
            Learner::new(schema, &training.network, &training.learning)
        })?;
        Self::of(py, State::Sparse(learner.into()))
    }

    /// A new model, and the report of its training.
    #[staticmethod]
    fn train(py: Python, options: &str, data: &Source, threads: usize) -> PyResult<(Self, String)> {
        let (state, report) = run(py, threads, |watch| {
            let options = Options::parse(options)?;
            let (mut state, report) = if options.is_dense() {
                let (learner, report) = options.dense()?.run_observed(&data.0, watch)?;
                (State::Dense(learner.into()), described(&report, &report.skipped, watch))
            } else {
                let (learner, report) = options.sparse()?.run_observed(&data.0, watch)?;
                (State::Sparse(learner.into()), described(&report, &report.skipped, watch))
            };
            if options.passing_weight {
                state.set_weight_column(None)?;
            }
            Ok((state, report))
        })?;
        Ok((Self::of(py, state)?, report))
    }

    /// Goes on learning, and returns the report.
    fn resume(&self, py: Python, options: &str, data: &Source, threads: usize) -> PyResult<String> {
        let state = &mut *self.write(py)?;
        run(py, threads, |watch| {
            let options = Options::parse(options)?;
            if !options.passing_weight {
                return state.resume(&options, &data.0, watch);
            }
            state.set_weight_column(options.weight.clone())?;
            let report = state.resume(&options, &data.0, watch);
            state.set_weight_column(None).and(report)
        })
    }

    /// Merges models that are given as the bytes of their files.
    #[staticmethod]
    fn merge(
        py: Python,
        models: Vec<PyBackedBytes>,
        base: Option<PyBackedBytes>,
    ) -> PyResult<Self> {
        let learner = run(py, 0, |_| {
            let named = |(number, bytes): (usize, PyBackedBytes)| {
                Model::copy(&bytes, &format!("model {number}"))
            };
            let models: Vec<_> = (1..).zip(models).map(named).collect::<Result<_>>()?;
            let base = base.map(|bytes| Model::copy(&bytes, "the base")).transpose()?;
            pairnet::merge(&Vec::from_iter(&models), base.as_ref())
        })?;
        Self::of(py, State::Sparse(learner.into()))
    }

    /// `float32`s: one for each row, or with a dense model for each row and class.
    fn predict<'py>(
        &self,
        py: Python<'py>,
        data: &Source,
        threads: usize,
    ) -> PyResult<(Bound<'py, PyByteArray>, Vec<String>)> {
        let (probabilities, summary) =
            self.reading(py, threads, |state| match state.view()? {
                View::Sparse(predictor) => predictor.predict_summarized(&data.0),
                View::Dense(predictor) => predictor.predict(&data.0),
            })?;
        Ok((PyByteArray::new(py, bytemuck::cast_slice(&probabilities)), warnings(summary)))
    }

    /// Learns from one row, whose class has the `position` 0 for a negative and 1 for a positive.
    fn learn_one(&self, row: &Bound<PyDict>, position: u8, weight: f32) -> PyResult<()> {
        self.keys.with_row(row, |entries| {
            let state = &mut *self.write(row.py())?;
            if let State::Saved(_) = state {
                run(row.py(), 0, |_| state.wake().map(drop))?;
            }
            let State::Sparse(learner) = state else {
                return Err(exception(pairnet::core::Error::WrongFamily("sparse").into()));
            };
            learner.learn_row(entries, position == 1, weight).map(drop).map_err(exception)
        })
    }

    /// The probability that a row is a positive.
    fn predict_one(&self, row: &Bound<PyDict>) -> PyResult<f32> {
        thread_local!(static SCRATCH: RefCell<Scratch> = RefCell::default());
        self.keys.with_row(row, |entries| {
            let state = self.read(row.py())?;
            SCRATCH
                .with_borrow_mut(|scratch| state.sparse()?.predict_row(entries, scratch))
                .map_err(exception)
        })
    }

    /// A dense model's probability for each class.
    fn classify_one(&self, row: &Bound<PyDict>) -> PyResult<Vec<f32>> {
        self.keys.with_row(row, |entries| {
            let (state, mut scratch) = (self.read(row.py())?, dense::Scratch::default());
            let View::Dense(predictor) = state.view().map_err(exception)? else {
                return Err(exception(pairnet::core::Error::WrongFamily("dense").into()));
            };
            let prediction = predictor.predict_row(entries, &mut scratch).map_err(exception)?;
            Ok(prediction.probabilities.to_vec())
        })
    }

    /// Whether a sparse model reads this label as a positive.
    fn read_label(&self, label: Bound<PyAny>) -> PyResult<bool> {
        let py = label.py();
        with_cell(label, |cell| {
            let state = self.read(py)?;
            state.sparse().and_then(|sparse| sparse.schema().read_label(cell)).map_err(exception)
        })?
    }

    /// The ranking of fields and pairs, its heat map, and warnings.
    fn importance(
        &self,
        py: Python,
        data: &Source,
        threads: usize,
    ) -> PyResult<(String, String, Vec<String>)> {
        let ranking = self.reading(py, threads, |state| state.sparse()?.importance(&data.0))?;
        Ok((json!(ranking).to_string(), ranking.heat_map(), warnings(ranking.summary)))
    }

    /// The `top` largest contributions to each row's logit and the rest of it, and warnings.
    fn contributions(
        &self,
        py: Python,
        data: &Source,
        top: usize,
        threads: usize,
    ) -> PyResult<(Contributions, Vec<String>)> {
        let parts = |row: RowExplanation| {
            let largest = row.contributions.iter().map(|it| (Some(it.fields.join("*")), it.value));
            Vec::from_iter(largest.chain([(None, row.rest)]))
        };
        self.reading(py, threads, |state| {
            let (mut all, mut numbers) = (Contributions::default(), 0..);
            let summary = state.sparse()?.explain_rows(
                &data.0,
                top,
                |rows| Vec::from_iter(rows.map(|row| row.map(parts).unwrap_or_default())),
                |rows| {
                    for (parts, row) in rows.into_iter().zip(&mut numbers) {
                        all.extend(parts.into_iter().map(|(fields, value)| (row, fields, value)));
                    }
                    Ok(())
                },
            )?;
            Ok((all, warnings(summary)))
        })
    }

    /// What `pairnet info` says, with the training data's columns and the front ends' notes.
    fn info(&self, py: Python) -> PyResult<String> {
        let state = &*self.read(py)?;
        let describe = || {
            let mut info = match state {
                State::Saved(model) if model.is_dense() => json!(model.dense_info()?),
                State::Saved(model) => json!(model.info()?),
                State::Sparse(learner) => json!(learner.info()),
                State::Dense(learner) => json!(learner.info()),
            };
            info["trained_columns"] = json!(state.expected()?.trained_columns);
            info["notes"] = json!(state.user());
            Ok::<_, Error>(info.to_string())
        };
        describe().map_err(exception)
    }

    /// Keeps some JSON with the model.
    fn set_note(&self, py: Python, key: String, note: &str) -> PyResult<()> {
        let state = &mut *self.write(py)?;
        run(py, 0, |_| {
            let note =
                serde_json::from_str(note).map_err(|error| Error::usage(error.to_string()))?;
            match state.wake()? {
                Awake::Sparse(learner) => learner.user.insert(key, note),
                Awake::Dense(learner) => learner.user.insert(key, note),
            };
            Ok(())
        })
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        self.reading(py, 0, |state| match state {
            State::Saved(model) => {
                model.verify().and_then(|()| pairnet::write::save_bytes(&path, model.bytes()))
            }
            State::Sparse(learner) => learner.save(path).map(drop),
            State::Dense(learner) => learner.save(path).map(drop),
        })
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        let bytes = self.reading(py, 0, |state| match state {
            State::Saved(model) => model.verify().map(|()| model.bytes().to_vec()),
            State::Sparse(learner) => Ok(learner.to_bytes()),
            State::Dense(learner) => Ok(learner.to_bytes()),
        })?;
        Ok(PyBytes::new(py, &bytes))
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyBytes>,)> {
        Ok((self.to_bytes(py)?,))
    }
}
