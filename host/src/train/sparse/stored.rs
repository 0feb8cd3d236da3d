//! Training rows that are kept in memory, to be shuffled or read again.

use std::time::Duration;

use rayon::prelude::*;

use super::intake::{Encoded, Intake};
use super::pipeline::{Feed, PATIENCE, Reading};
use crate::heap::with_capacity;
use crate::read::Stream;
use crate::schema::Rows;
use crate::table::Skipped;
use crate::train::Observer;
use crate::{Error, Result};

/// The rows in a batch that is made from memory.
const BATCH_ROWS: usize = 1024;

const STORED: &str = "the rows that are shuffled or read again";

/// All training rows, hashed: four bytes for each field.
#[derive(Clone)]
pub(super) struct Stored {
    rows: Rows,
    order: Vec<usize>,
}

impl Stored {
    pub fn read(
        mut feed: Reading,
        intake: &mut Intake,
        skipped: &mut Skipped,
        observer: &mut dyn Observer,
    ) -> Result<Self> {
        let mut all = Rows::default();
        while let Some(pieces) = feed.take(Stream::round_len(), PATIENCE) {
            if observer.should_stop() {
                return Err(Error::data("stopped before any row was learned"));
            }
            for rows in pieces.into_par_iter().map(&feed.worker()).collect::<Vec<_>>() {
                let rows = intake.take(rows?)?;
                skipped.add(&rows.skipped);
                all.reserve_for(&rows, STORED)?;
                all.extend(&rows, 0..rows.len());
            }
        }
        Self::new(all)
    }

    pub fn new(rows: Rows) -> Result<Self> {
        let mut order = with_capacity(rows.len(), STORED)?;
        order.extend(0..rows.len());
        Ok(Self { order, rows })
    }

    /// The rows for one pass, shuffled if there is a seed.
    pub fn feed(&mut self, seed: Option<u64>) -> impl Feed {
        if let Some(seed) = seed {
            self.order.iter_mut().zip(0..).for_each(|(slot, row)| *slot = row);
            fastrand::Rng::with_seed(seed).shuffle(&mut self.order);
        }
        Pass { rows: &self.rows, left: &self.order }
    }
}

struct Pass<'a> {
    rows: &'a Rows,
    left: &'a [usize],
}

impl<'a> Feed for Pass<'a> {
    type Job = &'a [usize];

    fn take(&mut self, most: usize, _: Duration) -> Option<Vec<Self::Job>> {
        let taken = self.left.split_off(..self.left.len().min(most * BATCH_ROWS))?;
        (!taken.is_empty()).then(|| taken.chunks(BATCH_ROWS).collect())
    }

    fn worker(&self) -> impl Fn(Self::Job) -> Result<Encoded> + Sync {
        |order| Ok(Encoded { rows: self.rows.select(order.iter().copied()), input: None })
    }

    fn share(&self) -> Option<f64> {
        Some(1.0 - self.left.len() as f64 / self.rows.len().max(1) as f64)
    }

    fn take_unsaved(&mut self) -> Vec<Self::Job> {
        Vec::new()
    }
}
