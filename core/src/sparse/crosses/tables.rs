//! The growing side of the tallies: a learner's tables, back to back in one buffer.

use bytemuck::Zeroable;

use super::recipe::{self, MAX_CROSSES};
use super::tally::{Bucket, Cross, SLOTS};
use crate::memory::{Buffer, Memory};
use crate::sparse::Group;

/// The buckets of a new table.
const FIRST_BUCKETS: u32 = 16;

pub(super) struct Tables<M: Memory> {
    /// The first `len` are in use.
    crosses: [Cross; MAX_CROSSES],
    len: usize,
    /// It may go on past the last table.
    buckets: M::Buffer<Bucket>,
    /// The most tallies that a table grows to have room for.
    pub max_tallies: u32,
}

impl<M: Memory> Tables<M> {
    /// A copy of checked tables.
    pub fn new(
        memory: &mut M,
        crosses: &[Cross],
        buckets: &[Bucket],
        max_tallies: u32,
    ) -> Option<Self> {
        let mut own = [Cross::zeroed(); MAX_CROSSES];
        own[..crosses.len()].copy_from_slice(crosses);
        Some(Self { crosses: own, len: crosses.len(), buckets: memory.copy(buckets)?, max_tallies })
    }

    #[inline(always)]
    pub fn crosses(&self) -> &[Cross] {
        &self.crosses[..self.len]
    }

    #[inline(always)]
    pub fn buckets(&self) -> &[Bucket] {
        &self.buckets[..self.end()]
    }

    #[inline(always)]
    pub fn parts_mut(&mut self) -> (&mut [Cross], &mut [Bucket]) {
        (&mut self.crosses[..self.len], &mut self.buckets)
    }

    fn end(&self) -> usize {
        self.crosses().last().map_or(0, |cross| cross.range().end)
    }

    /// Adds a cross with an empty table, if there is room.
    #[must_use]
    pub fn push(&mut self, group: Group) -> Option<()> {
        let buckets = FIRST_BUCKETS.min(self.max_tallies.div_ceil(SLOTS as u32)).max(1);
        let cross = Cross { group, start: self.end() as u32, buckets, tallies: 0 };
        self.buckets.grow(cross.range().end)?;
        self.buckets[cross.range()].fill(Bucket::default());
        *self.crosses.get_mut(self.len)? = cross;
        self.len += 1;
        Some(())
    }

    /// Drops a cross, and closes the gap.
    pub fn remove(&mut self, position: usize) {
        let gap = self.crosses[position];
        let end = self.end();
        self.buckets.copy_within(gap.range().end..end, gap.range().start);
        self.crosses.copy_within(position + 1..self.len, position);
        self.len -= 1;
        for cross in &mut self.crosses[position..self.len] {
            cross.start -= gap.buckets;
        }
    }

    /// Doubles the tables that are crowded. Without memory for that, they stay as they are, and the
    /// rarest tallies make room.
    #[inline]
    pub fn grow(&mut self) {
        if M::ELASTIC && self.crosses().iter().any(|cross| self.should_double(cross, 1.0)) {
            self.double();
        }
    }

    /// Grows the table at `position` as if it had so many `more` tallies.
    pub fn reserve(&mut self, position: usize, more: u32) {
        let tallies = self.crosses[position].tallies;
        self.crosses[position].tallies = tallies.saturating_add(more);
        let mut buckets = 0;
        while buckets != self.crosses[position].buckets {
            buckets = self.crosses[position].buckets;
            self.grow();
        }
        self.crosses[position].tallies = tallies;
    }

    /// Whether a table has this `share` of the tallies at which it doubles, and may still do so.
    fn should_double(&self, cross: &Cross, share: f32) -> bool {
        let is_small = cross.buckets < recipe::SMALL_BUCKETS;
        let load = if is_small { recipe::SMALL_LOAD } else { recipe::LOAD };
        cross.buckets <= self.max_tallies / (2 * SLOTS as u32)
            && cross.tallies as f32 > share * load * (cross.buckets as usize * SLOTS) as f32
    }

    #[inline(never)]
    fn double(&mut self) {
        let mut grown = self.crosses;
        let mut end = 0;
        for cross in &mut grown[..self.len] {
            if self.should_double(cross, recipe::NEARLY) {
                cross.buckets *= 2;
            }
            cross.start = end;
            end += cross.buckets;
        }
        if self.buckets.grow(end as usize).is_none() {
            return;
        }
        // No bucket moves toward the front, so working from the back overwrites none too soon.
        let buckets = &mut *self.buckets;
        for (old, new) in self.crosses.iter().zip(&grown).take(self.len).rev() {
            if new.buckets > old.buckets {
                for number in (0..old.buckets as usize).rev() {
                    let halves = buckets[old.start as usize + number].split(new.buckets);
                    buckets[new.start as usize + 2 * number..][..2].copy_from_slice(&halves);
                }
            } else if new.start > old.start {
                buckets.copy_within(old.range(), new.start as usize);
            }
        }
        self.crosses = grown;
    }
}

/// The most bytes that a cross's tallies take, in a model that keeps up to `max_values` of a field.
pub fn most_tally_bytes(max_values: u32) -> u64 {
    u64::from(max_values.min(recipe::MAX_TALLIES).div_ceil(SLOTS as u32))
        * size_of::<Bucket>() as u64
}
