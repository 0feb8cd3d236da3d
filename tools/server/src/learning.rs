//! Learning a request wholly or not at all, while predictions go on.
//!
//! There are two copies of the learner. A request is tried on the spare one; if that comes out sound
//! the two trade places, and if not it is thrown away. The copy that has stepped down is one request
//! behind, and since learning is deterministic, learning that request makes it the other's equal.

use std::sync::Arc;
use std::time::Duration;

use hyper::StatusCode;
use pairnet::table::Entry;
use pairnet::train::RecentLoss;
use pairnet::{Learner, Model, Result, Rows, Scratch, example_weight};

use crate::columns::Columns;
use crate::json::Query;
use crate::refusal::{Answer, Refusal};

/// A probability is as good as 0 or 1 at a logit of 30. Only weights that have been blown up, by
/// value weights out of all scale or by the learning rate, reach this one.
const WILD_LOGIT: f32 = 1000.0;

pub struct Learning {
    live: Arc<Learner>,
    /// With the rows that it has yet to learn. It is made when first needed.
    spare: Option<(Arc<Learner>, Rows)>,
    /// The schema's columns, the label, and any weight.
    columns: Columns,
    pub loss: RecentLoss,
    /// The rows learned since the model was loaded.
    pub rows: u64,
}

impl Learning {
    pub fn new(learner: Learner) -> Self {
        let schema = learner.schema();
        let label = schema.label().map_or("label", |label| &label.column);
        let columns = Columns::sparse(schema, [label].into_iter().chain(schema.weight_column()));
        Self { live: learner.into(), spare: None, columns, loss: RecentLoss::default(), rows: 0 }
    }

    /// The copy that has learned every accepted request.
    pub fn live(&self) -> &Arc<Learner> {
        &self.live
    }

    /// Learns every row of a query, or none. The caller must then stop serving the former
    /// [`Learning::live`], which the next call waits to have to itself.
    pub fn learn(&mut self, query: &Query) -> Answer<()> {
        let mut rows = self.encode(query)?;
        let mut trial = self.take_spare()?;
        let mut before = Vec::new();
        trial.learn_rows(&mut rows, &mut before)?;
        check_logits(&before)?;
        check_logits(trial.predictor().logits(&mut rows, &mut Scratch::default())?)?;
        self.loss.record(&rows, &before);
        self.rows += rows.len() as u64;
        self.spare = Some((std::mem::replace(&mut self.live, trial.into()), rows));
        Ok(())
    }

    /// Frees the spare copy's memory until it is needed again.
    pub fn drop_spare(&mut self) {
        self.spare = None;
    }

    fn encode(&self, query: &Query) -> Answer<Rows> {
        let schema = self.live.schema();
        let mut encoded = Rows::default();
        self.columns.encode(query, schema, &mut encoded, |others, rows| {
            let fault =
                |at: usize, cause: &str| self.columns.fault(schema.columns().len() + at, cause);
            let cell = |at: usize| match others[at] {
                Entry::Cell(cell) => Ok(cell),
                Entry::List(_) => Err(fault(at, "it cannot be a list")),
            };
            rows.labels.push(self.live.read_label(cell(0)?)?.into());
            if schema.weight_column().is_some() {
                rows.weights.push(example_weight(cell(1)?).map_err(|cause| fault(1, &cause))?);
            }
            Ok(())
        })?;
        Ok(encoded)
    }

    /// An equal of the live copy.
    fn take_spare(&mut self) -> Result<Learner> {
        let Some((spare, mut behind)) = self.spare.take() else {
            let copy = Model::from_bytes(&self.live.to_bytes())?;
            return copy.learner();
        };
        // Predictions that began before it stepped down may still be reading it.
        while Arc::strong_count(&spare) > 1 {
            std::thread::sleep(Duration::from_micros(50));
        }
        let mut spare = Arc::into_inner(spare).expect("nobody else holds it");
        spare.learn_rows(&mut behind, &mut Vec::new()).map(|()| spare)
    }
}

fn check_logits(logits: &[f32]) -> Answer<()> {
    let Some(row) = logits.iter().position(|logit| logit.abs() > WILD_LOGIT) else { return Ok(()) };
    let message = format!(
        "row {}: its logit reaches {:.1e}, so learning it would ruin the model; are its value weights and the learning rate in scale?",
        row + 1,
        logits[row]
    );
    Err(Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, message))
}
