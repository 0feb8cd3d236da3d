//! Revising the choice: dropping crosses that are worth too little, and adding better ones.
//!
//! The last rows are first taken out of the tallies, so that they are as good as unseen. They show
//! what each cross is worth. After any change they are learned again, which fits the mixer to its
//! new inputs before it has to predict anything.

use core::ops::Range;

use super::chooser::{Chooser, Cursors};
use super::inputs::Block;
use super::mixer::{self, mixer_lines};
use super::recipe::{self, MAX_CROSSES, ROWS_PER_UPDATE};
use super::step::{LabelledRows, Learned};
use super::stretch::{Column, Stretch};
use super::trials::{TrialMemory, Trials};
use super::worth::{Products, Ranking};
use crate::memory::{Buffer, Memory};
use crate::simd::{Backend, Job, Line, Simd, floats_mut};
use crate::sparse::Group;

const ROWS: usize = ROWS_PER_UPDATE;

/// One revision, at the end of a stretch whose length is a power of two.
pub(super) struct Revision<'a, M: Memory> {
    pub learned: &'a mut Learned<M>,
    pub stretch: &'a Stretch<M>,
    pub trial_memory: &'a mut TrialMemory<M>,
    pub cursors: &'a mut Cursors,
    /// The rows of the stretch that the last revision had.
    pub earlier_rows: usize,
    pub max_crosses: usize,
    pub seed: u32,
    pub backend: Backend,
}

impl<M: Memory> Job for Revision<'_, M> {
    type Output = ();

    #[inline(never)]
    fn run<S: Simd>(mut self, simd: S) {
        simd.vectorize(
            #[inline(always)]
            || self.revise(simd),
        );
    }
}

impl<M: Memory> Revision<'_, M> {
    #[inline(always)]
    fn revise<S: Simd>(&mut self, simd: S) {
        let len = self.stretch.len;
        let earlier = 0..len - recipe::REPLAYED_ROWS.min(len / 2);
        let last = earlier.end..len;
        let crosses = self.learned.tables.crosses().len();
        self.count(0..crosses, last.clone(), false);
        let ranking = self.rank(simd, last.clone());
        let (dropped, added) = self.choose(&ranking[..crosses]);
        if dropped == 0 && added[0].is_none() {
            return self.count(0..crosses, last, true);
        }
        for position in (0..crosses).rev() {
            if ranking[..dropped].iter().any(|&(other, _)| other == position) {
                self.learned.remove(position);
            }
        }
        for group in added.into_iter().flatten() {
            let position = self.learned.tables.crosses().len();
            if self.learned.push(group, self.seed).is_some() {
                self.count(position..position + 1, earlier.clone(), true);
            }
        }
        for sum in floats_mut(&mut self.learned.sums) {
            *sum *= recipe::KEPT_SUMS;
        }
        let mut block = Block::<ROWS>::new();
        for first in last.step_by(ROWS) {
            self.learned.step(simd, &mut block, rows_at(self.stretch, first), &mut [0.0; ROWS]);
            self.learned.update(simd);
        }
    }

    /// How many of the `ranked` crosses to drop, and what to add.
    #[inline(never)]
    fn choose(&mut self, ranked: &[(usize, f32)]) -> (usize, [Option<Group>; MAX_CROSSES]) {
        let mut added = [None; MAX_CROSSES];
        let mut dropped =
            ranked.iter().take_while(|&&(_, worth)| worth < recipe::LEAST_WORTH).count();
        let Self { stretch, earlier_rows, backend, .. } = *self;
        let objective = self.learned.objective;
        let Some(trials) =
            Trials::new(stretch, self.trial_memory, earlier_rows, objective, backend)
        else {
            return (dropped, added);
        };
        let budget = recipe::WORK_PER_ROW * (stretch.len - earlier_rows);
        let crosses = self.learned.tables.crosses();
        let mut chooser = Chooser::new(trials, stretch.fields, crosses, self.cursors, budget);
        for (count, place) in added.iter_mut().enumerate() {
            let has_room = ranked.len() - dropped + count < self.max_crosses;
            let least_gain = match ranked.get(dropped) {
                _ if has_room => recipe::LEAST_WORTH,
                Some((_, worth)) => recipe::REPLACING_MARGIN * worth,
                None => break,
            };
            *place = chooser.next(least_gain);
            if place.is_none() {
                break;
            }
            dropped += usize::from(!has_room);
        }
        (dropped, added)
    }

    /// Adds some `rows` of the stretch to the tallies of some `crosses`, or takes them out.
    #[inline(always)]
    fn count(&mut self, crosses: Range<usize>, rows: Range<usize>, adds: bool) {
        let mut block = Block::<ROWS>::new();
        for first in rows.step_by(ROWS) {
            let rows = rows_at(self.stretch, first);
            let (all, buckets) = self.learned.tables.parts_mut();
            block.locate(&all[crosses.clone()], buckets, rows.values, ROWS);
            let tallies = rows.tallies::<ROWS>(self.learned.objective, rows.logits);
            for (cross, keys) in all[crosses.clone()].iter_mut().zip(&block.keys) {
                for (&key, &tally) in keys.iter().zip(&tallies) {
                    let bucket = &mut buckets[cross.home(key)];
                    if adds {
                        bucket.add(key, tally, cross);
                    } else {
                        bucket.subtract(key, tally, &mut cross.tallies);
                    }
                }
            }
            self.learned.tables.grow();
        }
    }

    /// Ranks the crosses by their worth on `rows`, which the tallies do not hold.
    #[inline(always)]
    fn rank<S: Simd>(&self, simd: S, rows: Range<usize>) -> Ranking {
        /// One block in this many is enough.
        const SAMPLING: usize = 2;
        let crosses = self.learned.view();
        if crosses.list.is_empty() {
            return Ranking::default();
        }
        let mut products = Products::new();
        let mut block = Block::<ROWS>::new();
        let mut hidden = [Line::ZERO; ROWS];
        for first in rows.step_by(SAMPLING * ROWS) {
            let rows = rows_at(self.stretch, first);
            block.read(&crosses, rows.values, ROWS);
            mixer::forward(simd, crosses.mixer, &block, rows.logits, &mut hidden);
            let raws = self.stretch.numbers(Column::Raw, first);
            let tallies = rows.tallies::<ROWS>(self.learned.objective, raws);
            for (row, &logit) in rows.logits.iter().enumerate() {
                let split = mixer::split(simd, crosses.mixer, &block, row, logit, &hidden[row]);
                products.add(&split, logit, tallies[row].curvature);
            }
        }
        products.rank(crosses.list.len())
    }
}

/// The block of the stretch that starts at row `first`.
#[inline(always)]
fn rows_at<M: Memory>(stretch: &Stretch<M>, first: usize) -> LabelledRows<'_> {
    let column = |column| &stretch.numbers(column, first)[..ROWS];
    LabelledRows {
        values: stretch.values(first),
        labels: column(Column::Label),
        weights: column(Column::Weight),
        logits: column(Column::Logit),
    }
}

impl<M: Memory> Learned<M> {
    /// Adds a cross with an empty table, if there is room.
    #[must_use]
    pub(super) fn push(&mut self, group: Group, seed: u32) -> Option<()> {
        let first = self.lines();
        let end = mixer_lines(self.tables.crosses().len() + 1);
        for lines in [&mut self.weights, &mut self.sums, &mut self.pending] {
            lines.grow(end)?;
            lines[first..end].fill(Line::ZERO);
        }
        mixer::seed(&mut self.weights[..end], first, seed);
        self.tables.push(group)
    }

    pub(super) fn remove(&mut self, position: usize) {
        let later = mixer_lines(position + 1)..self.lines();
        for lines in [&mut self.weights, &mut self.sums, &mut self.pending] {
            lines.copy_within(later.clone(), mixer_lines(position));
        }
        self.tables.remove(position);
    }
}
