//! Keeping the rows with the highest predictions, of all or of each group, as the rows go by.

use std::cmp::Ordering;
use std::collections::{BinaryHeap, HashMap};

use pairnet_core::cell::MISSING;

use super::Predictor;
use super::score::{Scored, Summary};
use crate::flag::TOP;
use crate::heap::check_room;
use crate::read::Data;
use crate::schema::Purpose;
use crate::text::spelling;
use crate::{Error, Result};

pub(super) const BEST_ROWS: &str = "the best rows";

/// Which rows to keep.
#[derive(Clone, Debug)]
pub struct Top {
    /// How many, of all or of each group. Of equal ones, the earlier are kept.
    pub rows: usize,
    /// The column whose values are the groups.
    pub by: Option<String>,
}

/// A row that is among the best so far. The greater of two is the worse.
pub(super) struct Candidate<T> {
    pub score: f32,
    arrival: u64,
    pub item: T,
}

impl<T> Ord for Candidate<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        other.score.total_cmp(&self.score).then(self.arrival.cmp(&other.arrival))
    }
}

impl<T> PartialOrd for Candidate<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> PartialEq for Candidate<T> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<T> Eq for Candidate<T> {}

/// The best few of each group.
pub(super) struct Best<T> {
    most: usize,
    /// Each group's position among the heaps, by the spelling of its value.
    positions: HashMap<String, usize>,
    heaps: Vec<BinaryHeap<Candidate<T>>>,
    offered: u64,
    len: usize,
}

impl<T> Best<T> {
    pub fn new(most: usize) -> Self {
        Self { most, positions: HashMap::new(), heaps: Vec::new(), offered: 0, len: 0 }
    }

    /// The candidates that it holds.
    pub fn len(&self) -> usize {
        self.len
    }

    /// The position of a group, which is added if it is new.
    fn group(&mut self, value: String) -> usize {
        *self.positions.entry(value).or_insert_with(|| {
            self.heaps.push(BinaryHeap::new());
            self.heaps.len() - 1
        })
    }

    fn offer(&mut self, group: usize, score: f32, item: T) {
        let candidate = Candidate { score, arrival: self.offered, item };
        self.offered += 1;
        let heap = &mut self.heaps[group];
        if heap.len() < self.most {
            heap.push(candidate);
            self.len += 1;
        } else if let Some(mut worst) = heap.peek_mut()
            && candidate < *worst
        {
            *worst = candidate;
        }
    }

    /// Offers it the best of some later rows, with `convert` applied to their items.
    pub fn merge<U>(&mut self, later: Best<U>, convert: impl Fn(U) -> T) -> Result<()> {
        let groups = later.heaps.len() * size_of::<(String, usize, Vec<T>)>();
        check_room(4 * (groups + later.len * size_of::<Candidate<T>>()), BEST_ROWS)?;
        let mut values = Vec::from_iter(later.positions);
        values.sort_unstable_by_key(|&(_, position)| position);
        for ((value, _), heap) in values.into_iter().zip(later.heaps) {
            let group = self.group(value);
            for candidate in heap.into_sorted_vec() {
                self.offer(group, candidate.score, convert(candidate.item));
            }
        }
        Ok(())
    }

    /// Calls `visit` on each candidate: group by group as they first came, and the best first.
    /// It may change the item.
    pub fn visit(&mut self, mut visit: impl FnMut(f32, &mut T)) {
        for heap in &mut self.heaps {
            let mut sorted = std::mem::take(heap).into_sorted_vec();
            for candidate in &mut sorted {
                visit(candidate.score, &mut candidate.item);
            }
            *heap = sorted.into();
        }
    }
}

impl Predictor<'_> {
    /// The position in `data` and the prediction of each of its best rows, group by group and the
    /// best first, and what was met on the way.
    pub fn top_rows(&self, data: &Data, top: &Top) -> Result<(Vec<(u64, f32)>, Summary)> {
        self.check_top(top)?;
        let shortlist = |mut scored: Scored| {
            self.link(&scored.rows.exposures, &mut scored.logits);
            Ok((self.best_of(&scored, top)?, scored.table.rows() as u64))
        };
        let mut best = Best::new(top.rows);
        let mut start = 0;
        let merge = |(some, rows): (Best<usize>, u64)| {
            best.merge(some, |place| start + place as u64)?;
            start += rows;
            Ok(())
        };
        let summary = self.for_each_scored(data, Purpose::Predicting, None, shortlist, merge)?;
        let mut rows = Vec::with_capacity(best.len());
        best.visit(|score, &mut row| rows.push((row, score)));
        Ok((rows, summary))
    }

    pub(super) fn check_top(&self, top: &Top) -> Result<()> {
        if top.rows == 0 {
            return Err(Error::usage(format!("{TOP} must be at least 1")));
        }
        if self.outputs() > 2 {
            return Err(Error::usage(format!(
                "{TOP} needs one number to rank by, and this model has {} classes",
                self.outputs()
            )));
        }
        Ok(())
    }

    /// The places of the best rows in a table whose logits have been linked.
    pub(super) fn best_of(&self, scored: &Scored, top: &Top) -> Result<Best<usize>> {
        let Scored { table, rows, logits: outputs } = scored;
        let by = top.by.as_ref().map(|name| table.named(name)).transpose()?;
        let mut best = Best::new(top.rows);
        for (outputs, place) in outputs.chunks(self.outputs()).zip(rows.places()) {
            let group = match &by {
                Some((_, column)) => {
                    let cell = column.cell(place);
                    let is_missing = cell.category(self.schema.missing())? == MISSING;
                    best.group(if is_missing { String::new() } else { spelling(cell) })
                }
                None if best.heaps.is_empty() => best.group(String::new()),
                None => 0,
            };
            // Of two classes, the second is the positive one.
            best.offer(group, outputs[outputs.len() - 1], place);
        }
        Ok(best)
    }
}
