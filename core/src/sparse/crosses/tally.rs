//! Tallies: what a cross has seen of each combination of its fields' values.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::sparse::{Group, MAX_ORDER};

/// The tallies in a bucket.
pub const SLOTS: usize = 4;

/// A combination's key is the sum of its values times these odd numbers.
pub(super) const MULTIPLIERS: [u32; MAX_ORDER] =
    [0x9E37_79B1, 0x85EB_CA77, 0xC2B2_AE3D, 0x27D4_EB2F];

/// A cross, and where its table is among the buckets of all crosses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Cross {
    /// Its fields, from two to four.
    pub group: Group,
    /// Its first bucket. Tables follow one another without gaps.
    pub start: u32,
    /// The number of its buckets, at least one.
    pub buckets: u32,
    /// The tallies that it has started. Those that have made room still count, so that a table
    /// grows if frequent combinations keep replacing one another.
    pub tallies: u32,
}

impl Cross {
    /// The positions of its buckets.
    #[inline(always)]
    pub fn range(&self) -> Range<usize> {
        self.start as usize..self.start as usize + self.buckets as usize
    }

    /// Whether it has started more tallies than it can hold, which only one that cannot grow does.
    #[inline(always)]
    pub(super) fn is_full(&self) -> bool {
        self.tallies / SLOTS as u32 > self.buckets
    }

    /// The position of the only bucket that can hold `key`. It never falls as keys rise.
    #[inline(always)]
    pub fn home(&self, key: u32) -> usize {
        self.start as usize + ((u64::from(key) * u64::from(self.buckets)) >> 32) as usize
    }
}

/// The sums over the rows that had one combination. One that has not been seen has zeros.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    /// The weighted sum of the network's residuals: the label less its prediction.
    pub residual: f32,
    /// The weighted sum of the curvatures of the network's loss.
    pub curvature: f32,
    /// The number of rows.
    pub count: u16,
    /// The number of those that were positives.
    pub positives: u16,
}

impl Tally {
    /// The sum of two tallies. Counts that would overflow are halved, with the rest.
    #[inline(always)]
    pub(super) fn plus(self, other: Self) -> Self {
        match self.count.checked_add(other.count) {
            Some(count) => Self {
                residual: self.residual + other.residual,
                curvature: self.curvature + other.curvature,
                count,
                positives: self.positives.wrapping_add(other.positives),
            },
            None => Self {
                residual: 0.5 * (self.residual + other.residual),
                curvature: 0.5 * (self.curvature + other.curvature),
                count: self.count.midpoint(other.count),
                positives: self.positives.midpoint(other.positives),
            },
        }
    }

    /// What is left without the rows of `other`, as far as it still holds them.
    #[inline(always)]
    pub(super) fn minus(self, other: Self) -> Self {
        if self.count <= other.count {
            return Self::default();
        }
        let count = self.count - other.count;
        Self {
            residual: self.residual - other.residual,
            curvature: (self.curvature - other.curvature).max(0.0),
            count,
            positives: self.positives.saturating_sub(other.positives).min(count),
        }
    }

    fn halved(self) -> Self {
        let count = self.count / 2;
        let share = f32::from(count) / f32::from(self.count.max(1));
        Self {
            residual: share * self.residual,
            curvature: share * self.curvature,
            count,
            positives: (share * f32::from(self.positives) + 0.5) as u16,
        }
    }
}

/// One cache line of tallies. A slot whose count is zero is empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Bucket {
    keys: [u32; SLOTS],
    residuals: [f32; SLOTS],
    curvatures: [f32; SLOTS],
    counts: [u16; SLOTS],
    positives: [u16; SLOTS],
}

impl Bucket {
    /// Its keys and their tallies.
    pub fn entries(&self) -> impl Iterator<Item = (u32, Tally)> {
        (0..SLOTS)
            .filter(|&slot| self.counts[slot] > 0)
            .map(|slot| (self.keys[slot], self.get(slot)))
    }

    /// The tally of `key`.
    #[inline(always)]
    pub fn find(&self, key: u32) -> Tally {
        self.slot_of(key).map_or(Tally::default(), |slot| self.get(slot))
    }

    /// Adds to the tally of `key`, and returns what it was. A new key takes the place of the
    /// rarest, and its `cross` counts it. If that is full and the rarest was seen again,
    /// the others are halved, so that past fame wears off.
    #[inline(always)]
    pub(super) fn add(&mut self, key: u32, added: Tally, cross: &mut Cross) -> Tally {
        if let Some(slot) = self.slot_of(key) {
            let old = self.get(slot);
            self.set(slot, key, old.plus(added));
            return old;
        }
        let ranks = (0..SLOTS).map(|slot| usize::from(self.counts[slot]) * SLOTS + slot);
        let rarest = ranks.fold(usize::MAX, usize::min) % SLOTS;
        cross.tallies = cross.tallies.saturating_add(1);
        if cross.is_full() && self.counts[rarest] > 1 {
            self.halve();
        }
        self.set(rarest, key, added);
        Tally::default()
    }

    /// Takes back what was added to the tally of `key`.
    #[inline(always)]
    pub(super) fn subtract(&mut self, key: u32, added: Tally, tallies: &mut u32) {
        let Some(slot) = self.slot_of(key) else { return };
        let left = self.get(slot).minus(added);
        if left.count == 0 {
            *tallies = tallies.saturating_sub(1);
            self.set(slot, 0, left);
        } else {
            self.set(slot, key, left);
        }
    }

    /// The two buckets that this one becomes when its table doubles to `buckets`.
    #[inline(always)]
    pub(super) fn split(&self, buckets: u32) -> [Self; 2] {
        let mut halves = [Self::default(); 2];
        for slot in 0..SLOTS {
            let half = ((u64::from(self.keys[slot]) * u64::from(buckets)) >> 32) as usize % 2;
            halves[half].set(slot, self.keys[slot], self.get(slot));
        }
        halves
    }

    #[cold]
    fn halve(&mut self) {
        for slot in 0..SLOTS {
            self.set(slot, self.keys[slot], self.get(slot).halved());
        }
    }

    #[inline(always)]
    fn slot_of(&self, key: u32) -> Option<usize> {
        if !crate::simd::HAS_VECTORS {
            return self.keys.iter().position(|&other| other == key);
        }
        let matches =
            wide::u32x4::from_array(self.keys).simd_eq(wide::u32x4::splat(key)).to_bitmask();
        (matches != 0).then_some(matches.trailing_zeros() as usize % SLOTS)
    }

    #[inline(always)]
    fn get(&self, slot: usize) -> Tally {
        Tally {
            residual: self.residuals[slot],
            curvature: self.curvatures[slot],
            count: self.counts[slot],
            positives: self.positives[slot],
        }
    }

    #[inline(always)]
    fn set(&mut self, slot: usize, key: u32, tally: Tally) {
        self.keys[slot] = key;
        self.residuals[slot] = tally.residual;
        self.curvatures[slot] = tally.curvature;
        self.counts[slot] = tally.count;
        self.positives[slot] = tally.positives;
    }
}

/// Some rows' values, stored by row or by field.
#[derive(Clone, Copy)]
pub(super) struct Values<'a> {
    pub values: &'a [u32],
    /// The distance between a field's values in two neighbouring rows.
    pub row_step: usize,
    /// The distance between a row's values in two neighbouring fields.
    pub field_step: usize,
    /// If the rows have only some fields: which those are, and a whole row with the others.
    pub context: Option<(&'a [usize], &'a [u32])>,
}

impl<'a> Values<'a> {
    /// Values as a batch has them: `[row][field]`.
    #[inline(always)]
    pub fn by_row(values: &'a [u32], fields: usize) -> Self {
        Self { values, row_step: fields, field_step: 1, context: None }
    }

    /// Values in columns of so many `rows`: `[field][row]`.
    #[inline(always)]
    pub fn by_field(values: &'a [u32], rows: usize) -> Self {
        Self { values, row_step: 1, field_step: rows, context: None }
    }

    /// The same from `row` on.
    #[inline(always)]
    pub fn from(self, row: usize) -> Self {
        Self { values: &self.values[row * self.row_step..], ..self }
    }

    /// Gives each of the first rows the key of its combination of `group`.
    #[inline(always)]
    pub fn keys(self, group: Group, keys: &mut [u32]) {
        keys.fill(0);
        for (&field, multiplier) in group.fields().iter().zip(MULTIPLIERS) {
            let add = |key: &mut u32, value: u32| {
                *key = key.wrapping_add(value.wrapping_mul(multiplier));
            };
            let mut place = usize::from(field);
            if let Some((varying, shared)) = self.context {
                let Ok(found) = varying.binary_search(&place) else {
                    for key in &mut *keys {
                        add(key, shared[place]);
                    }
                    continue;
                };
                place = found;
            }
            let column = &self.values[place * self.field_step..];
            if self.row_step == 1 {
                for (key, &value) in keys.iter_mut().zip(column) {
                    add(key, value);
                }
            } else {
                for (row, key) in keys.iter_mut().enumerate() {
                    add(key, column[row * self.row_step]);
                }
            }
        }
    }
}
