//! Following a run as it goes.

use super::Epoch;
use crate::metrics::Measure;
use crate::{Message, Result};

/// Follows a run, and can end it. `()` does neither.
pub trait Observer: Send {
    /// Asked often, also while waiting for input. On yes, the rows that have been read are learned,
    /// and the run ends as if the input had.
    fn should_stop(&mut self) -> bool {
        false
    }

    /// Told often while rows are learned.
    fn progress(&mut self, _progress: &Progress) {}

    /// Gets each row's prediction from before a sparse model learned it, or `None` for a bad row, in
    /// the order of learning. It is called only where the `window` is 0.
    fn predictions(&mut self, _probabilities: &mut dyn Iterator<Item = Option<f32>>) -> Result<()> {
        Ok(())
    }

    /// Told after each pass of a run that has several.
    fn epoch_ended(&mut self, _epoch: &Epoch) {}

    /// Told of what a user would want to know before the run ends.
    fn notice(&mut self, _message: Message) {}

    /// Told why the run is slow to start, which is of no interest once it has ended.
    fn waiting(&mut self, message: Message) {
        self.notice(message);
    }
}

impl Observer for () {}

/// How far a pass has come.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// The pass, from 1.
    pub epoch: usize,
    /// The rows that it has learned from.
    pub rows: u64,
    /// Their share of all, if that is known.
    pub share: Option<f64>,
    /// Their progressive log loss.
    pub log_loss: f64,
    /// How that is shown.
    pub measure: Measure,
}
