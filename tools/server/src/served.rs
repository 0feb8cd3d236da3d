//! The model that is being served, and its answers.

use std::cell::RefCell;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use pairnet::core::objective::most_likely;
use pairnet::explain::Baseline;
use pairnet::live::Snapshot;
use pairnet::table::{Entry, example_weight};
use pairnet::text::push_float;
use pairnet::{Data, Drift, Predictor, Result, Rows, Scratch};
use serde_json::json;

use crate::columns::{Columns, MAX_VALUES};
use crate::json::Query;
use crate::refusal::{Answer, Refusal};

thread_local! {
    static BUFFERS: RefCell<(Rows, Scratch)> = RefCell::default();
}

/// The fewest rows that the share of unseen values is taken over, once there are so many.
const WINDOW: usize = 1024;

/// The contributions that an explanation gives each row, unless the request says otherwise.
const USUAL_TOP: usize = 5;
/// The most contributions in one answer.
const MOST_CONTRIBUTIONS: usize = 100_000;

/// The drift of predicted rows: of this window, of the one before, and of all others.
#[derive(Default)]
struct Counts {
    latest: Drift,
    latest_rows: usize,
    earlier: Drift,
    past: Drift,
}

impl Counts {
    fn count(&mut self, predictor: &Predictor, rows: &Rows) {
        if !rows.is_empty() {
            predictor.count_drift(rows, &mut self.latest);
            self.latest_rows += rows.len();
        }
        if self.latest_rows >= WINDOW {
            self.past.add(&self.earlier);
            self.earlier = std::mem::take(&mut self.latest);
            self.latest_rows = 0;
        }
    }

    fn recent(&self) -> Drift {
        let mut recent = self.earlier.clone();
        recent.add(&self.latest);
        recent
    }
}

/// The unseen values of one field.
pub struct UnseenField {
    pub name: String,
    pub total: u64,
    /// How many a recent row has had.
    pub share: f64,
}

#[derive(Clone)]
pub struct Served {
    model: Snapshot,
    /// These last from one reload to the next, however much is learned in between.
    pub columns: Arc<Columns>,
    /// The same columns, then the label and any weight.
    labelled_columns: Arc<Columns>,
    counts: Arc<Mutex<Counts>>,
    /// The typical rows that the server was given, as this model's schema reads them.
    typical_rows: Arc<OnceLock<Rows>>,
    /// Their average, which alone does not outlast learning.
    baseline: Arc<OnceLock<Baseline>>,
}

impl Served {
    pub fn new(model: Snapshot) -> Result<Self> {
        let schema = model.predictor()?.schema();
        let label = schema.target().column.as_deref().unwrap_or("label");
        let columns = Columns::new(schema, []).into();
        let labelled_columns =
            Columns::new(schema, [label].into_iter().chain(schema.weight_column())).into();
        Ok(Self {
            model,
            columns,
            labelled_columns,
            counts: Arc::default(),
            typical_rows: Arc::default(),
            baseline: Arc::default(),
        })
    }

    /// The same model, once it has learned some more.
    pub fn succeeded_by(&self, model: Snapshot) -> Self {
        Self { model, baseline: Arc::default(), ..self.clone() }
    }

    /// The answer to `/predict`.
    pub fn predict(&self, query: &Query) -> Answer<Vec<u8>> {
        let predictor = self.model.predictor()?;
        let classes = predictor.classes();
        if query.proba && query.len() * classes.len() > MAX_VALUES {
            let message = format!(
                "the answer would have more than {MAX_VALUES} probabilities; send fewer rows"
            );
            return Err(Refusal::too_large(message));
        }
        let mut answer = Vec::with_capacity(32 + 12 * query.len());
        answer.extend_from_slice(b"{\"predictions\":");
        BUFFERS.with_borrow_mut(|(rows, scratch)| {
            // Whole rows, since summing the context once would round differently from the command.
            self.columns.encode(query, predictor.schema(), rows, |_, _| Ok(()))?;
            let outputs = predictor.predict_rows(rows, scratch)?;
            if classes.is_empty() {
                push_floats(&mut answer, outputs);
            } else {
                push_classes(&mut answer, classes, outputs, query.proba);
            }
            self.counts().count(&predictor, rows);
            Answer::Ok(())
        })?;
        answer.extend_from_slice(b"}\n");
        Ok(answer)
    }

    /// The answer to `/explain`, measured from the average of `typical` rows, or else of the query's.
    pub fn explain(&self, query: &Query, typical: Option<&Data>) -> Answer<Vec<u8>> {
        let predictor = self.model.predictor()?;
        if query.has_bad_top {
            return Err(Refusal::bad(r#""top" must be a count, as in "top": 5"#));
        }
        let parts = predictor.most_contributions().map_err(Refusal::bad)?;
        let top = query.top.unwrap_or(USUAL_TOP).min(parts);
        if query.len() * top > MOST_CONTRIBUTIONS {
            return Err(Refusal::too_large(format!(
                "the answer would have more than {MOST_CONTRIBUTIONS} contributions; send fewer rows"
            )));
        }
        let mut rows = Rows::default();
        self.columns.encode(query, predictor.schema(), &mut rows, |_, _| Ok(()))?;
        let baseline = match typical {
            Some(typical) => self.baseline_of(typical)?,
            None => &predictor.baseline(&rows)?,
        };
        let explainer = predictor.explainer(baseline, top)?;
        let mut explained = Vec::new();
        self.columns.for_each_row(query, |row, entries| {
            let explanation = explainer.explain_row(entries);
            explained.push(explanation.map_err(|error| Refusal::of_row(row, error))?);
            Ok(())
        })?;
        // A `json!` value would widen each number, and so lose the command's digits.
        let rows = serde_json::to_string(&explained).expect("a row's keys are text");
        let warnings = json!(Vec::from_iter(baseline.warning()));
        Ok(format!("{{\"rows\":{rows},\"warnings\":{warnings}}}\n").into_bytes())
    }

    /// The average of the server's `typical` rows. They are read once for each model that is loaded.
    pub fn baseline_of(&self, typical: &Data) -> Result<&Baseline> {
        let predictor = self.model.predictor()?;
        let rows = kept(&self.typical_rows, || predictor.baseline_rows(typical))?;
        kept(&self.baseline, || predictor.baseline(rows))
    }

    /// The rows of a request to `/learn`.
    pub fn labelled_rows(&self, query: &Query) -> Answer<Rows> {
        let schema = self.model.predictor()?.schema();
        let columns = &self.labelled_columns;
        let mut encoded = Rows::default();
        columns.encode(query, schema, &mut encoded, |others, rows| {
            let fault = |at: usize, cause: &str| columns.fault(schema.columns().len() + at, cause);
            let cell = |at: usize| match others[at] {
                Entry::Cell(cell) => Ok(cell),
                Entry::List(_) => Err(fault(at, "it cannot be a list")),
            };
            rows.labels.push(schema.read_label(cell(0)?)?);
            if schema.weight_column().is_some() {
                rows.weights.push(example_weight(cell(1)?).map_err(|cause| fault(1, &cause))?);
            }
            Ok(())
        })?;
        Ok(encoded)
    }

    /// The answer to `/model`.
    pub fn describe(&self) -> Result<serde_json::Value> {
        let mut description = json!(self.model.info()?);
        description["learning"] = matches!(self.model, Snapshot::Learner(_)).into();
        description["warnings"] =
            json!(self.model.predictor()?.drift_warnings(&self.counts().recent()));
        Ok(description)
    }

    pub fn unseen_by_field(&self) -> Vec<UnseenField> {
        let Ok(predictor) = self.model.predictor() else { return Vec::new() };
        let counts = self.counts();
        let recent = counts.recent();
        let field = |(field, name): (usize, String)| {
            let of = |drift: &Drift| drift.unseen.values.get(field).copied().unwrap_or(0);
            let share = recent.unseen.share(field);
            UnseenField { name, total: of(&counts.past) + of(&recent), share }
        };
        predictor.schema().field_names().into_iter().enumerate().map(field).collect()
    }

    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.counts.lock().expect("counting does not panic")
    }
}

/// What `cell` holds, once `make` has succeeded in filling it.
fn kept<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(made) => Ok(made),
        None => make().map(|made| cell.get_or_init(|| made)),
    }
}

/// Appends each row's most likely class, and perhaps the keys that give `all` probabilities.
fn push_classes(out: &mut Vec<u8>, classes: &[String], probabilities: &[f32], all: bool) {
    let rows = probabilities.chunks(classes.len());
    let likeliest: Vec<_> = rows.clone().map(|row| &classes[most_likely(row)]).collect();
    out.extend(json!(likeliest).to_string().bytes());
    if all {
        out.extend(format!(",\"classes\":{},\"probabilities\":", json!(classes)).bytes());
        push_array(out, rows, push_floats);
    }
}

/// Appends an array of numbers, in the digits that the command writes.
fn push_floats(out: &mut Vec<u8>, numbers: &[f32]) {
    push_array(out, numbers.iter().copied(), push_float);
}

fn push_array<T>(
    out: &mut Vec<u8>,
    items: impl Iterator<Item = T>,
    push: impl Fn(&mut Vec<u8>, T),
) {
    out.push(b'[');
    for (position, item) in items.enumerate() {
        out.extend((position > 0).then_some(b','));
        push(out, item);
    }
    out.push(b']');
}
