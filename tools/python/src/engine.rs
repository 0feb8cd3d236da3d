//! One model, behind a lock: many threads predict at once, and one learns.
//!
//! Descriptions and reports cross as JSON, in the form that the command prints.

use std::cell::RefCell;
use std::path::PathBuf;
use std::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard};

use pairnet::explain::{ExplainedRows, RowExplanation, RowOptions};
use pairnet::info::Info;
use pairnet::score::Top;
use pairnet::train::Report;
use pairnet::{Error, Learner, Model, Predictor, Result, Schema, Scratch};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::sync::RwLockExt;
use pyo3::types::{PyByteArray, PyBytes, PyDict, PyList};
use serde_json::json;

use crate::cells::{Keys, with_cell};
use crate::data::Source;
use crate::messages::texts;
use crate::options;
use crate::work::{RunObserver, exception, run};

thread_local!(static SCRATCH: RefCell<Scratch> = RefCell::default());

/// A saved model stays mapped until it first learns.
enum State {
    Saved(Box<Model>),
    Learning(Box<Learner>),
}

impl State {
    fn predictor(&self) -> Result<Predictor<'_>> {
        match self {
            Self::Saved(model) => model.predictor(),
            Self::Learning(learner) => Ok(learner.predictor()),
        }
    }

    fn info(&self) -> Result<Info> {
        match self {
            Self::Saved(model) => model.info(),
            Self::Learning(learner) => Ok(learner.info()),
        }
    }

    /// The learner. A saved model is first copied into one.
    fn learner(&mut self) -> Result<&mut Learner> {
        match self {
            Self::Learning(learner) => Ok(learner),
            Self::Saved(model) => {
                *self = Self::Learning(model.learner()?.into());
                self.learner()
            }
        }
    }
}

#[pyclass(frozen, module = "pairnet._native")]
pub struct Engine {
    state: RwLock<State>,
    keys: Keys,
}

impl Engine {
    fn from_state(py: Python, state: State) -> PyResult<Self> {
        let keys = Keys::new(py, state.predictor().map_err(exception)?.schema().columns());
        Ok(Self { state: state.into(), keys })
    }

    fn read(&self, py: Python) -> PyResult<RwLockReadGuard<'_, State>> {
        self.state.read_py_attached(py).map_err(poisoned)
    }

    fn write(&self, py: Python) -> PyResult<RwLockWriteGuard<'_, State>> {
        self.state.write_py_attached(py).map_err(poisoned)
    }

    /// Runs a job that changes nothing.
    fn run_reading<T: Send>(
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

/// A training run's report as JSON, with its messages in Python's words. `notices` is added, for
/// what the command prints beside its report.
fn report_json(report: &Report, learner: &Learner, observer: &RunObserver) -> String {
    let notices = observer.notices.iter().cloned().chain(report.skipped.notice());
    let mut json = report.to_json(&learner.info());
    json["advice"] = texts(report.advice.clone()).into();
    json["skipped"]["examples"] = texts(report.skipped.examples.clone()).into();
    json["notices"] = texts(notices).into();
    json.to_string()
}

/// For each contribution: its row, its fields, its value and its name. A row's rest has no fields.
type Contributions = (Vec<u64>, Vec<Option<String>>, Vec<f32>, Vec<Option<String>>);

/// The positions of some rows, and their predictions.
type BestRows = (Vec<u64>, Vec<f32>);

#[pymethods]
impl Engine {
    /// A copy of a model file's bytes.
    #[new]
    fn new(py: Python, bytes: PyBackedBytes) -> PyResult<Self> {
        Self::from_state(py, State::Saved(run(py, 0, |_| Model::from_bytes(&bytes))?.into()))
    }

    #[staticmethod]
    fn open(py: Python, path: PathBuf) -> PyResult<Self> {
        Self::from_state(py, State::Saved(run(py, 0, |_| Model::open(path))?.into()))
    }

    /// A model that has seen nothing.
    #[staticmethod]
    fn untrained(py: Python, options: &str, columns: Vec<String>) -> PyResult<Self> {
        let learner = run(py, 1, |_| {
            let training = options::parse(options)?;
            let schema = Schema::of_columns(&columns, &training.schema)?;
            Learner::new(schema, &training.network, &training.learning)
        })?;
        Self::from_state(py, State::Learning(learner.into()))
    }

    /// A new model, and the report of its training, which measures it on any `valid` data.
    ///
    /// With `temporary_weight`, the column of weights was made for this run alone, so the model
    /// does not ask for it in later data.
    #[staticmethod]
    fn train(
        py: Python,
        options: &str,
        data: &Source,
        valid: Option<&Source>,
        temporary_weight: bool,
        threads: usize,
    ) -> PyResult<(Self, String)> {
        let (learner, report) = run(py, threads, |observer| {
            let mut training = options::parse(options)?;
            training.valid = valid.map(|valid| valid.0.clone());
            let (mut learner, report) = training.run_observed(&data.0, observer)?;
            if temporary_weight {
                learner.set_weight_column(None);
            }
            let report = report_json(&report, &learner, observer);
            Ok((learner, report))
        })?;
        Ok((Self::from_state(py, State::Learning(learner.into()))?, report))
    }

    /// Goes on learning, and returns the report. The arguments are those of `train`.
    fn resume(
        &self,
        py: Python,
        options: &str,
        data: &Source,
        temporary_weight: bool,
        threads: usize,
    ) -> PyResult<String> {
        let state = &mut *self.write(py)?;
        run(py, threads, |observer| {
            let training = options::parse(options)?;
            let learner = state.learner()?;
            if temporary_weight {
                learner.set_weight_column(training.schema.weight.clone());
            }
            let report = training.resume(learner, &data.0, observer);
            if temporary_weight {
                learner.set_weight_column(None);
            }
            Ok(report_json(&report?, learner, observer))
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
        Self::from_state(py, State::Learning(learner.into()))
    }

    /// The model's outputs for each row, as `float32`s, and warnings.
    fn predict<'py>(
        &self,
        py: Python<'py>,
        data: &Source,
        threads: usize,
    ) -> PyResult<(Bound<'py, PyByteArray>, Vec<String>)> {
        let (outputs, summary) =
            self.run_reading(py, threads, |state| state.predictor()?.predict_summarized(&data.0))?;
        Ok((PyByteArray::new(py, bytemuck::cast_slice(&outputs)), texts(summary.messages())))
    }

    /// The position and prediction of each of the best `rows`, of all or of each value of `by`, and
    /// warnings.
    fn top(
        &self,
        py: Python,
        data: &Source,
        rows: usize,
        by: Option<String>,
        threads: usize,
    ) -> PyResult<(BestRows, Vec<String>)> {
        let top = Top { rows, by };
        let (best, summary) =
            self.run_reading(py, threads, |state| state.predictor()?.top_rows(&data.0, &top))?;
        Ok((best.into_iter().unzip(), texts(summary.messages())))
    }

    /// What `pairnet eval --json` says, and warnings.
    fn evaluate(
        &self,
        py: Python,
        data: &Source,
        by: Option<&str>,
        threads: usize,
    ) -> PyResult<(String, Vec<String>)> {
        let evaluation =
            self.run_reading(py, threads, |state| state.predictor()?.evaluate(&data.0, by))?;
        let mut json = json!(evaluation);
        json["warnings"] = texts(evaluation.summary.warnings.clone()).into();
        json["skipped"]["examples"] = texts(evaluation.summary.skipped.examples.clone()).into();
        Ok((json.to_string(), texts(evaluation.summary.messages())))
    }

    /// The page that `pairnet report` writes, and warnings.
    fn report(
        &self,
        py: Python,
        data: &Source,
        title: &str,
        threads: usize,
    ) -> PyResult<(String, Vec<String>)> {
        let report = self.run_reading(py, threads, |state| {
            state.predictor()?.report(title, &state.info()?, &data.0)
        })?;
        Ok((report.html, texts(report.summary.messages())))
    }

    /// Learns from one row, whose `label` is an amount or the position of its class.
    fn learn_one(&self, row: &Bound<PyDict>, label: f32, weight: f32) -> PyResult<()> {
        self.keys.with_row(row, |entries| {
            let state = &mut *self.write(row.py())?;
            if let State::Saved(_) = state {
                // Copying a large model takes long enough to release the GIL for.
                run(row.py(), 0, |_| state.learner().map(drop))?;
            }
            let learner = state.learner().map_err(exception)?;
            learner.learn_row(entries, label, weight).map(drop).map_err(exception)
        })
    }

    /// The one output of a row.
    fn predict_one(&self, row: &Bound<PyDict>) -> PyResult<f32> {
        self.keys.with_row(row, |entries| {
            let state = self.read(row.py())?;
            let predictor = state.predictor().map_err(exception)?;
            SCRATCH
                .with_borrow_mut(|scratch| predictor.predict_row(entries, scratch))
                .map_err(exception)
        })
    }

    /// One row's probability for each of `classes`, which are in the model's order.
    fn predict_proba_one<'py>(
        &self,
        row: &Bound<'py, PyDict>,
        classes: &Bound<'py, PyList>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let probabilities = PyDict::new(row.py());
        self.keys.with_row(row, |entries| {
            let state = self.read(row.py())?;
            let predictor = state.predictor().map_err(exception)?;
            SCRATCH.with_borrow_mut(|scratch| {
                let outputs = predictor.outputs_of_row(entries, scratch).map_err(exception)?;
                if let &[positive] = outputs {
                    probabilities.set_item(classes.get_item(0)?, 1.0 - f64::from(positive))?;
                    return probabilities.set_item(classes.get_item(1)?, positive);
                }
                for (class, probability) in classes.iter().zip(outputs) {
                    probabilities.set_item(class, probability)?;
                }
                Ok(())
            })
        })?;
        Ok(probabilities)
    }

    /// The position of the class that the model reads this label as.
    fn read_label(&self, label: Bound<PyAny>) -> PyResult<usize> {
        let py = label.py();
        with_cell(label, |cell| {
            let state = self.read(py)?;
            let schema = state.predictor().map_err(exception)?.schema();
            Ok(schema.read_label(cell).map_err(exception)? as usize)
        })?
    }

    /// The ranking of fields and pairs, its heat map, and warnings.
    fn importance(
        &self,
        py: Python,
        data: &Source,
        threads: usize,
    ) -> PyResult<(String, String, Vec<String>)> {
        let ranking =
            self.run_reading(py, threads, |state| state.predictor()?.importance(&data.0))?;
        Ok((json!(ranking).to_string(), ranking.heat_map(), texts(ranking.summary.messages())))
    }

    /// The `top` values and combinations that raise and lower predictions most, and warnings.
    fn value_effects(
        &self,
        py: Python,
        data: &Source,
        top: usize,
        threads: usize,
    ) -> PyResult<(String, Vec<String>)> {
        let effects =
            self.run_reading(py, threads, |state| state.predictor()?.value_effects(&data.0, top))?;
        Ok((json!(effects).to_string(), texts(effects.summary.messages())))
    }

    /// The `top` largest contributions to each row's logit and the rest of it, and warnings.
    fn contributions(
        &self,
        py: Python,
        data: &Source,
        baseline: Option<&Source>,
        top: usize,
        threads: usize,
    ) -> PyResult<(Contributions, Vec<String>)> {
        let parts = |row: RowExplanation| {
            let largest = row.contributions.into_iter();
            let largest = largest.map(|it| (Some(it.fields.join("*")), it.value, Some(it.name)));
            Vec::from_iter(largest.chain([(None, row.rest, None)]))
        };
        let options = RowOptions { top, columns: &[], baseline: baseline.map(|source| &source.0) };
        self.run_reading(py, threads, |state| {
            let mut all = Contributions::default();
            let mut numbers = 0..;
            let summary = state.predictor()?.explain_rows(
                &data.0,
                options,
                |ExplainedRows { rows, .. }| {
                    Vec::from_iter(rows.into_iter().map(|row| row.map(parts).unwrap_or_default()))
                },
                |rows| {
                    for (parts, row) in rows.into_iter().zip(&mut numbers) {
                        let numbered = |(fields, value, name)| (row, fields, value, name);
                        all.extend(parts.into_iter().map(numbered));
                    }
                    Ok(())
                },
            )?;
            Ok((all, texts(summary.messages())))
        })
    }

    /// What `pairnet info` says, with the training data's columns and the front ends' notes.
    fn info(&self, py: Python) -> PyResult<String> {
        let state = &*self.read(py)?;
        let info = state.info().map_err(exception)?;
        let predictor = state.predictor().map_err(exception)?;
        let mut json = json!(info);
        json["trained_columns"] = json!(predictor.schema().trained_columns());
        json["notes"] = json!(predictor.user());
        Ok(json.to_string())
    }

    /// What `_fitted.py` must know to give the model rows and labels. Every kind has the same keys.
    fn schema(&self, py: Python) -> PyResult<String> {
        let state = self.read(py)?;
        let predictor = state.predictor().map_err(exception)?;
        let schema = predictor.schema();
        let target = schema.target();
        let json = json!({
            "columns": schema.columns(),
            "trained_columns": schema.trained_columns(),
            "headerless": schema.expected().dialect.headerless,
            "takes_numbers": schema.takes_numbers(),
            "weight": schema.weight_column(),
            "label": target.column,
            "positive": target.positive,
            "outputs": target.outputs(),
            "class_names": target.class_names(),
            "spelled_classes": target.spelled_classes(),
            "notes": predictor.user(),
        });
        Ok(json.to_string())
    }

    /// Keeps some JSON with the model.
    fn set_note(&self, py: Python, key: String, note: &str) -> PyResult<()> {
        let state = &mut *self.write(py)?;
        run(py, 0, |_| {
            let note =
                serde_json::from_str(note).map_err(|error| Error::usage(error.to_string()))?;
            state.learner()?.user.insert(key, note);
            Ok(())
        })
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        self.run_reading(py, 0, |state| match state {
            State::Saved(model) => {
                model.verify().and_then(|()| pairnet::write::save_bytes(&path, model.bytes()))
            }
            State::Learning(learner) => learner.save(path).map(drop),
        })
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        let bytes = self.run_reading(py, 0, |state| match state {
            State::Saved(model) => model.verify().map(|()| model.bytes().to_vec()),
            State::Learning(learner) => Ok(learner.to_bytes()),
        })?;
        Ok(PyBytes::new(py, &bytes))
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyBytes>,)> {
        Ok((self.to_bytes(py)?,))
    }
}
