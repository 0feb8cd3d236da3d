//! The model that is being served, and its answers.

use std::cell::RefCell;
use std::sync::{Arc, Mutex, MutexGuard};

use pairnet::text::push_float;
use pairnet::{Learner, Model, Predictor, Result, Rows, Scratch, Unseen, dense};
use serde_json::json;

use crate::columns::{Columns, MAX_VALUES};
use crate::json::Query;
use crate::refusal::{Answer, Refusal};

thread_local! {
    static BUFFERS: RefCell<(Rows, Scratch)> = RefCell::default();
}

/// The fewest rows that the share of unseen values is taken over, once there are so many.
const WINDOW: u64 = 1024;

/// The unseen values in predicted rows: those of this window, of the one before, and of all others.
#[derive(Default)]
struct Counts {
    latest: Unseen,
    earlier: Unseen,
    past: Unseen,
}

impl Counts {
    fn count(&mut self, predictor: &Predictor, rows: &Rows) {
        if !rows.is_empty() {
            predictor.count_unseen(rows, &mut self.latest);
        }
        if self.latest.rows >= WINDOW {
            self.past.add(&self.earlier);
            self.earlier = std::mem::take(&mut self.latest);
        }
    }

    fn recent(&self) -> Unseen {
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

pub enum Source {
    File(Box<Model>),
    Learner(Arc<Learner>),
}

pub struct Served {
    source: Source,
    /// These two last from one reload to the next, however much is learned in between.
    pub columns: Arc<Columns>,
    unseen: Arc<Mutex<Counts>>,
}

impl Served {
    pub fn new(source: Source) -> Result<Self> {
        let columns = match &source {
            Source::File(model) if model.is_dense() => {
                Columns::dense(model.dense_predictor()?.schema())
            }
            Source::File(model) => Columns::sparse(model.predictor()?.schema(), []),
            Source::Learner(learner) => Columns::sparse(learner.schema(), []),
        };
        Ok(Self { columns: columns.into(), source, unseen: Arc::default() })
    }

    /// The same model, once it has learned some more.
    pub fn succeeded_by(&self, learner: Arc<Learner>) -> Self {
        let (columns, unseen) = (self.columns.clone(), self.unseen.clone());
        Self { source: Source::Learner(learner), columns, unseen }
    }

    /// The answer to `/predict`.
    pub fn predict(&self, query: &Query) -> Answer<Vec<u8>> {
        let mut answer = Vec::with_capacity(32 + 12 * query.len());
        answer.extend_from_slice(b"{\"predictions\":");
        match &self.source {
            Source::File(model) if model.is_dense() => {
                self.classify(model.dense_predictor()?, query, &mut answer)?;
            }
            _ => {
                // Whole rows, since summing the context once would round differently from the command.
                let predictor = self.predictor()?;
                BUFFERS.with_borrow_mut(|(rows, scratch)| {
                    self.columns.encode(query, predictor.schema(), rows, |_, _| Ok(()))?;
                    push_floats(&mut answer, predictor.predict_rows(rows, scratch)?);
                    self.unseen().count(&predictor, rows);
                    Answer::Ok(())
                })?;
            }
        }
        answer.extend_from_slice(b"}\n");
        Ok(answer)
    }

    fn classify(
        &self,
        predictor: dense::Predictor,
        query: &Query,
        answer: &mut Vec<u8>,
    ) -> Answer<()> {
        let classes = predictor.classes();
        if query.proba && query.len() * classes.len() > MAX_VALUES {
            let message = format!(
                "the answer would have more than {MAX_VALUES} probabilities; send fewer rows"
            );
            return Err(Refusal::too_large(message));
        }
        let (mut scratch, mut best, mut all) = (dense::Scratch::default(), Vec::new(), Vec::new());
        self.columns.for_each_row(query, |row, entries| {
            let prediction = predictor
                .predict_row(entries, &mut scratch)
                .map_err(|error| Refusal::of_row(row, error))?;
            best.push(&classes[prediction.class]);
            all.extend(prediction.probabilities.iter().filter(|_| query.proba));
            Ok(())
        })?;
        answer.extend(json!(best).to_string().bytes());
        if query.proba {
            answer.extend(format!(",\"classes\":{},\"probabilities\":", json!(classes)).bytes());
            push_array(answer, all.chunks(classes.len()), push_floats);
        }
        Ok(())
    }

    /// The answer to `/model`.
    pub fn describe(&self) -> Result<serde_json::Value> {
        let mut description = match &self.source {
            Source::File(model) if model.is_dense() => json!(model.dense_info()?),
            Source::File(model) => json!(model.info()?),
            Source::Learner(learner) => json!(learner.info()),
        };
        let warnings =
            self.predictor().map(|sparse| sparse.unseen_warnings(&self.unseen().recent()));
        description["learning"] = matches!(self.source, Source::Learner(_)).into();
        description["warnings"] = warnings.unwrap_or_default().into();
        Ok(description)
    }

    /// A dense model has no fields.
    pub fn unseen_by_field(&self) -> Vec<UnseenField> {
        let Ok(predictor) = self.predictor() else { return Vec::new() };
        let counts = self.unseen();
        let recent = counts.recent();
        let field = |field: usize| {
            let of = |unseen: &Unseen| unseen.values.get(field).copied().unwrap_or(0);
            UnseenField {
                name: predictor.schema().field_name(field),
                total: of(&counts.past) + of(&recent),
                share: of(&recent) as f64 / recent.rows.max(1) as f64,
            }
        };
        (0..predictor.schema().fields()).map(field).collect()
    }

    fn predictor(&self) -> Result<Predictor<'_>> {
        match &self.source {
            Source::File(model) => model.predictor(),
            Source::Learner(learner) => Ok(learner.predictor()),
        }
    }

    fn unseen(&self) -> MutexGuard<'_, Counts> {
        self.unseen.lock().expect("counting does not panic")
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
