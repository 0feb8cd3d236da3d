//! What is done with each batch as it is read: noting which input it is of, and holding rows out.

use std::collections::VecDeque;

use super::rehearsal::Rehearsal;
use crate::Result;
use crate::heap::check_room;
use crate::schema::Rows;
use crate::sparse::history::Digest;
use crate::train::validation::{Holdout, VALIDATION};

/// Some encoded rows.
#[derive(Default)]
pub(super) struct Encoded {
    pub rows: Rows,
    /// If they have just been read, their input's name and their digest.
    pub input: Option<(String, Digest)>,
}

/// Takes in the batches of one pass, in order.
#[derive(Default)]
pub(super) struct Intake {
    holdout: Option<Holdout>,
    /// The rows that have come, and those of them that have been given to learn from.
    rows: u64,
    given: u64,
    /// The rows that are held out. Where those are the last, the oldest leave as more come.
    pub held: VecDeque<Rows>,
    /// Each input so far, by name.
    pub inputs: Vec<(String, Digest)>,
    /// It keeps the rows that are learned, for as long as they may be all of a small table.
    pub rehearsal: Option<Rehearsal>,
}

impl Intake {
    pub fn new(holdout: Option<Holdout>) -> Self {
        Self { holdout, ..Self::default() }
    }

    /// The rows to learn from, now that these have come.
    pub fn take(&mut self, Encoded { rows, input }: Encoded) -> Result<Rows> {
        match (input, self.inputs.last_mut()) {
            (Some((name, digest)), Some((last, whole))) if name == *last => whole.append(digest),
            (input, _) => self.inputs.extend(input),
        }
        let learned = self.hold_out(rows)?;
        self.rehearsal = self.rehearsal.take().and_then(|rehearsal| rehearsal.keep(&learned));
        Ok(learned)
    }

    fn hold_out(&mut self, rows: Rows) -> Result<Rows> {
        let Some(holdout) = self.holdout else { return Ok(rows) };
        check_room(rows.size(), VALIDATION)?;
        let first = self.rows;
        self.rows += rows.len() as u64;
        let skipped = rows.skipped.clone();
        let learned = match holdout {
            Holdout::Random { .. } => {
                let is_held = |&row: &usize| holdout.takes(first + row as u64, self.rows);
                let (held, learned): (Vec<_>, Vec<_>) = (0..rows.len()).partition(is_held);
                self.held.push_back(rows.select(held));
                rows.select(learned)
            }
            Holdout::Last(share) => {
                self.held.push_back(rows);
                self.release_up_to(Holdout::rows_before_last(share, self.rows))
            }
        };
        Ok(Rows { skipped, ..learned })
    }

    /// Gives the oldest held rows, until `total` have been given.
    fn release_up_to(&mut self, total: u64) -> Rows {
        let mut released = Rows::default();
        while self.given < total
            && let Some(oldest) = self.held.pop_front()
        {
            let count = oldest.len().min((total - self.given) as usize);
            released.extend(&oldest, 0..count);
            self.given += count as u64;
            if count < oldest.len() {
                self.held.push_front(oldest.select(count..oldest.len()));
            }
        }
        released
    }
}
