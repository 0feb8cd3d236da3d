//! An evenly spread part of some rows, which is what explanations are worked out on.

use super::EXPLAINED;
use crate::Result;
use crate::heap::check_room;
use crate::model::Predictor;
use crate::model::score::{Scored, Summary};
use crate::read::Data;
use crate::schema::{Purpose, Rows};

/// Every row that it is given, or every second, fourth and so on, to stay within a limit.
pub(crate) struct Sample {
    pub rows: Rows,
    most_rows: usize,
    seen: usize,
    step: usize,
}

impl Sample {
    /// Of more than `most_rows` rows, it keeps at least half as many.
    pub fn new(most_rows: usize) -> Self {
        Self { rows: Rows::default(), most_rows, seen: 0, step: 1 }
    }

    /// Takes its part of the next rows.
    pub fn add(&mut self, rows: &Rows) -> Result<()> {
        let first = self.seen.next_multiple_of(self.step) - self.seen;
        self.rows.reserve_for(rows, EXPLAINED)?;
        self.rows.extend(rows, (first..rows.len()).step_by(self.step));
        self.seen += rows.len();
        while self.rows.len() > self.most_rows {
            check_room(self.rows.size() / 2, EXPLAINED)?;
            self.rows = self.rows.select((0..self.rows.len()).step_by(2));
            self.step *= 2;
        }
        Ok(())
    }
}

impl Predictor<'_> {
    /// A sample of `data`, which must have rows. `visit` sees every table on the way.
    pub(super) fn sample(
        &self,
        data: &Data,
        most_rows: usize,
        visit: impl Fn(&Scored) -> Result<()> + Sync,
    ) -> Result<(Rows, Summary)> {
        self.sparse()?;
        let mut sample = Sample::new(most_rows);
        let rows = |scored: Scored| visit(&scored).map(|()| scored.rows);
        let summary =
            self.for_each_scored(data, Purpose::Predicting, None, rows, |rows| sample.add(&rows))?;
        if sample.rows.is_empty() {
            return Err(data.no_rows(&summary.skipped));
        }
        Ok((sample.rows, summary))
    }
}
