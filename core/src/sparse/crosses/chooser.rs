//! Choosing crosses: a search among groups of fields, within a fixed amount of work.
//!
//! Pairs, triples and variants of the model's crosses are first tried on samples. Where they are too
//! many, each revision goes on where the last one stopped. Then, again and again, the candidate that
//! looks best is tried on the whole stretch; if it still is the best, its extensions by one field are
//! tried; and if it still is, it is taken, and what it explains is subtracted.

use bytemuck::{Pod, Zeroable};

use super::recipe::{self, MAX_CROSSES};
use super::tally::Cross;
use super::trials::Trials;
use crate::memory::Memory;
use crate::sparse::{Group, MAX_ORDER};

/// The most fields that crosses are made of.
const MOST_FIELDS: usize = 256;
/// The most candidates that wait to be taken.
const MOST_CANDIDATES: usize = 256;

/// How far the search has got through the pairs, the triples and the crosses to vary.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Cursors {
    pairs: u32,
    triples: u32,
    variants: u32,
}

/// Where a candidate's score comes from.
#[derive(Clone, Copy, PartialEq, Eq, Zeroable)]
#[repr(u8)]
enum Evidence {
    /// A sample, scaled up.
    Sample = 0,
    /// The stretch, before another candidate was taken.
    Outdated,
    /// The stretch as it stands.
    Current,
}

#[derive(Clone, Copy, Zeroable)]
struct Candidate {
    group: Group,
    score: f32,
    evidence: Evidence,
    /// Whether its extensions have been tried.
    is_extended: bool,
}

impl Candidate {
    fn merit(&self) -> f32 {
        self.group.fields().iter().fold(self.score, |merit, _| merit * recipe::FIELD_DISCOUNT)
    }
}

#[derive(Clone, Copy, Zeroable)]
struct Field {
    position: u16,
    /// About how many values it has in the latest rows.
    values: usize,
}

/// Up to `N` items, without an allocator. Any more are passed over.
struct List<T, const N: usize> {
    items: [T; N],
    len: usize,
}

impl<T: Zeroable + Copy, const N: usize> List<T, N> {
    fn new() -> Self {
        Self { items: [T::zeroed(); N], len: 0 }
    }

    fn push(&mut self, item: T) {
        if let Some(place) = self.items.get_mut(self.len) {
            *place = item;
            self.len += 1;
        }
    }
}

impl<T, const N: usize> core::ops::Deref for List<T, N> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items[..self.len]
    }
}

impl<T, const N: usize> core::ops::DerefMut for List<T, N> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.items[..self.len]
    }
}

pub(super) struct Chooser<'a, M: Memory> {
    trials: Trials<'a, M>,
    /// The most work of trials.
    budget: usize,
    /// The fields whose values vary, those with the fewest first.
    fields: List<Field, MOST_FIELDS>,
    /// The crosses that the model has, and those that have been taken.
    chosen: List<Group, { 2 * MAX_CROSSES }>,
    candidates: List<Candidate, MOST_CANDIDATES>,
}

impl<'a, M: Memory> Chooser<'a, M> {
    /// Finds the first candidates.
    pub fn new(
        trials: Trials<'a, M>,
        fields: usize,
        crosses: &[Cross],
        cursors: &mut Cursors,
        budget: usize,
    ) -> Self {
        let mut chooser = Self {
            trials,
            budget,
            fields: List::new(),
            chosen: List::new(),
            candidates: List::new(),
        };
        for cross in crosses {
            chooser.chosen.push(cross.group);
        }
        for field in 0..fields {
            let values = chooser.trials.distinct_values(field);
            if values > 1 {
                chooser.fields.push(Field { position: field as u16, values });
            }
        }
        chooser.fields.sort_unstable_by_key(|field| (field.values, field.position));
        let count = chooser.fields.len();
        let share = |share: f32| (share * budget as f32) as usize;
        chooser.explore(share(recipe::PAIRS_SHARE), count, &mut cursors.pairs, |chooser, place| {
            chooser.try_pairs(count - 1 - place);
        });
        let mut work = share(recipe::TRIPLES_SHARE);
        if chooser.trials.len() >= recipe::FIRST_TRIPLES_ROWS {
            let untried = recipe::FIRST_TRIPLES.saturating_sub(cursors.triples as usize);
            let first_work = untried * chooser.trials.sample_len();
            chooser.budget += first_work;
            work = work.max(first_work);
        }
        chooser.trials.draw_sample(None);
        chooser.explore(work, choose(count, 3), &mut cursors.triples, Self::try_triple);
        let work = share(recipe::VARIANTS_SHARE);
        chooser.explore(work, crosses.len(), &mut cursors.variants, |chooser, place| {
            chooser.try_variants(crosses[place].group);
        });
        chooser
    }

    /// The best candidate that is left, if it saves more than `least_gain` nats a row.
    pub fn next(&mut self, least_gain: f32) -> Option<Group> {
        let beyond_chance =
            if self.chosen.is_empty() { recipe::LEAST_FIRST_SCORE } else { recipe::LEAST_SCORE };
        let least = (least_gain * self.trials.scored_rows() as f32).max(beyond_chance);
        loop {
            self.candidates.sort_unstable_by(|a, b| a.merit().total_cmp(&b.merit()));
            let has_time = self.trials.work < self.budget;
            let best = self.candidates.last_mut()?;
            let group = best.group;
            if best.score < if has_time { recipe::PROMISING_SCORE } else { least } {
                return None;
            } else if best.evidence == Evidence::Sample && !has_time {
                self.candidates.len -= 1;
            } else if best.evidence != Evidence::Current {
                best.score = self.trials.score(group);
                best.evidence = Evidence::Current;
            } else if has_time && !best.is_extended && group.order() < MAX_ORDER {
                best.is_extended = true;
                self.try_variants(group);
            } else if best.score < least {
                self.candidates.len -= 1;
            } else {
                self.candidates.len -= 1;
                self.take(group);
                return Some(group);
            }
        }
    }

    fn take(&mut self, group: Group) {
        self.chosen.push(group);
        self.trials.take(group);
        for candidate in &mut *self.candidates {
            if candidate.evidence == Evidence::Current {
                candidate.evidence = Evidence::Outdated;
            }
        }
    }

    /// Visits the places below `total`, from `cursor` on, until so much `work` is done.
    fn explore(
        &mut self,
        work: usize,
        total: usize,
        cursor: &mut u32,
        visit: impl Fn(&mut Self, usize),
    ) {
        let end = self.trials.work + work;
        for _ in 0..total {
            if self.trials.work >= end {
                break;
            }
            let place = *cursor as usize % total;
            *cursor = cursor.wrapping_add(1);
            visit(self, place);
        }
    }

    /// Tries the pairs of one field with those that have fewer values.
    fn try_pairs(&mut self, place: usize) {
        let Field { position, values } = self.fields[place];
        let anchor =
            if values < recipe::ANCHOR_VALUES { None } else { Group::new(&[position.into()]) };
        self.trials.draw_sample(anchor);
        for partner in 0..place {
            self.try_on_sample(Group::new(&[
                position.into(),
                self.fields[partner].position.into(),
            ]));
        }
    }

    /// Tries the triple at this place among all, if its combinations can recur in a sample.
    fn try_triple(&mut self, mut place: usize) {
        /// Passing over a triple takes about as long as a trial on this many rows.
        const WORK: usize = 64;
        self.trials.work += WORK;
        let mut members = [0; 3];
        let mut combinations = 1usize;
        for size in (1..=3).rev() {
            let fitting = (0..self.fields.len()).take_while(|&last| choose(last, size) <= place);
            let last = fitting.count() - 1;
            place -= choose(last, size);
            members[size - 1] = self.fields[last].position.into();
            combinations = combinations.saturating_mul(self.fields[last].values);
        }
        if combinations <= recipe::COMBINATIONS_PER_ROW * self.trials.sample_len() {
            self.try_on_sample(Group::new(&members));
        }
    }

    /// Tries a group with each field more or less.
    fn try_variants(&mut self, group: Group) {
        self.trials.draw_sample((group.order() < MAX_ORDER).then_some(group));
        for place in 0..self.fields.len() {
            self.try_on_sample(toggled(group, self.fields[place].position));
        }
    }

    fn try_on_sample(&mut self, group: Option<Group>) {
        let Some(group) = group else { return };
        if self.chosen.contains(&group) || self.candidates.iter().any(|other| other.group == group)
        {
            return;
        }
        let scale = (self.trials.len() / self.trials.sample_len()) as f32;
        let score = (self.trials.score_on_sample(group) - recipe::SAMPLE_LUCK) * scale;
        if score >= recipe::PROMISING_SCORE {
            self.offer(Candidate { group, score, evidence: Evidence::Sample, is_extended: false });
        }
    }

    /// Adds a candidate, in place of the worst if there is no room.
    fn offer(&mut self, candidate: Candidate) {
        if self.candidates.len() < MOST_CANDIDATES {
            self.candidates.push(candidate);
        } else if let Some(worst) =
            self.candidates.iter_mut().min_by(|a, b| a.score.total_cmp(&b.score))
            && worst.score < candidate.score
        {
            *worst = candidate;
        }
    }
}

/// A group with `field` added, or without it if it has it, unless that leaves no cross.
fn toggled(group: Group, field: u16) -> Option<Group> {
    let mut members = List::<usize, { MAX_ORDER + 1 }>::new();
    for &member in group.fields().iter().filter(|&&member| member != field) {
        members.push(member.into());
    }
    if members.len() == group.order() {
        members.push(field.into());
    }
    if members.len() < 2 { None } else { Group::new(&members) }
}

/// The number of ways to pick `k` of `n` things.
fn choose(n: usize, k: usize) -> usize {
    (0..k).fold(1, |ways, picked| ways * n.saturating_sub(picked) / (picked + 1))
}
