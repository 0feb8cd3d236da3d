//! Learning a batch wholly or not at all, while predictions go on.
//!
//! There are two copies of the learner. A batch is tried on the spare one; if that comes out sound
//! the two trade places, and if not it is thrown away. The copy that has stepped down is one batch
//! behind, and since learning is deterministic, learning that batch makes it the other's equal.

use std::sync::Arc;
use std::time::Duration;

use crate::model::{Learner, Scratch};
use crate::schema::Rows;
use crate::train::RecentLoss;
use crate::{Error, Result};

/// A probability is as good as 0 or 1 at a logit of 30. Only weights that have been blown up, by
/// value weights out of all scale or by the learning rate, reach this one.
const WILD_LOGIT: f32 = 1000.0;

pub(super) struct LiveLearner {
    /// The copy that has learned every accepted batch.
    pub live: Arc<Learner>,
    /// With the rows that it has yet to learn. It is made when first needed.
    spare: Option<(Arc<Learner>, Rows)>,
    pub loss: RecentLoss,
    /// The rows learned since the model was loaded.
    pub rows: u64,
}

impl LiveLearner {
    pub fn new(learner: Learner) -> Self {
        Self { live: learner.into(), spare: None, loss: RecentLoss::default(), rows: 0 }
    }

    /// Learns every row, or none. The caller must then stop serving the former `live`, which the next
    /// call waits to have to itself.
    pub fn learn(&mut self, mut rows: Rows) -> Result<()> {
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

    /// An equal of the live copy.
    fn take_spare(&mut self) -> Result<Learner> {
        let Some((spare, mut behind)) = self.spare.take() else { return self.live.try_clone() };
        // Predictions that began before it stepped down may still be reading it.
        while Arc::strong_count(&spare) > 1 {
            std::thread::sleep(Duration::from_micros(50));
        }
        let mut spare = Arc::into_inner(spare).expect("nobody else holds it");
        spare.learn_rows(&mut behind, &mut Vec::new())?;
        Ok(spare)
    }
}

fn check_logits(logits: &[f32]) -> Result<()> {
    let Some(row) = logits.iter().position(|logit| logit.abs() > WILD_LOGIT) else { return Ok(()) };
    let message = format!(
        "row {}: its logit reaches {:.1e}, so learning it would ruin the model; are its value weights and the learning rate in scale?",
        row + 1,
        logits[row]
    );
    Err(Error::Harmful(message.into()))
}
