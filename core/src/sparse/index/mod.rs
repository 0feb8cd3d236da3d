//! The value index: for each field, a hash table from a value to the address of its weight row.
//!
//! A bucket is one cache line, and all its values are compared at once, so that a lookup costs one
//! miss and no mispredicted branch. A full bucket overflows into the next. The tables hold no
//! pointers, and are read in place from a mapping or from flash.
//!
//! This file reads the tables. `values` adds to them, and `eviction` makes room in them.

mod eviction;
pub(super) mod values;

use bytemuck::{Pod, Zeroable};
use wide::{u8x16, u32x8};

use crate::Error;
use crate::cell::ABSENT;
use crate::simd::{Backend, HAS_VECTORS, prefetch};
use crate::sparse::{Batch, Extra};

/// The values in a bucket.
pub const SLOTS: usize = 7;

/// How many lookups ahead buckets are fetched: a miss takes as long as a hundred hits.
const LOOKAHEAD: usize = 160;

/// Up to seven values, packed to the front.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Bucket {
    pub(crate) values: [u32; SLOTS],
    pub(crate) addresses: [u32; SLOTS],
    /// Roughly how often each value was seen again, up to 255. The last byte is padding.
    pub(crate) counts: [u8; SLOTS + 1],
}

/// A value that has a weight row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct IndexEntry {
    /// The hashed value.
    pub value: u32,
    /// The address of its row.
    pub address: u32,
    /// Roughly how often it was seen again, up to 255.
    pub count: u8,
}

impl Bucket {
    /// The first slot that holds `value`. For [`ABSENT`] that is the first free slot.
    #[inline(always)]
    pub(crate) fn slot_of(&self, value: u32) -> Option<usize> {
        if !HAS_VECTORS {
            return self.values.iter().position(|&held| held == value);
        }
        let [front, _]: &[u32x8; 2] = bytemuck::cast_ref(self);
        let slot = front.simd_eq(u32x8::splat(value)).to_bitmask().trailing_zeros() as usize;
        (slot < SLOTS).then_some(slot)
    }

    #[inline(always)]
    pub(crate) fn is_full(&self) -> bool {
        self.values[SLOTS - 1] != ABSENT
    }

    /// Adds one to a slot's count, if its value was `seen`. It writes all the counts, because a
    /// store whose address depends on the slot would hold up the lookups that follow.
    #[inline(always)]
    pub(crate) fn add_to_count(&mut self, slot: usize, seen: bool) {
        let widen = |bytes: [u8; 8]| bytemuck::cast::<_, u8x16>([bytes, [0; 8]]);
        let one = (u64::from(seen) << (8 * slot)).to_le_bytes();
        let sums = widen(self.counts).saturating_add(widen(one));
        [self.counts, _] = bytemuck::cast::<_, [_; 2]>(sums);
    }

    pub(crate) fn len(&self) -> usize {
        self.slot_of(ABSENT).unwrap_or(SLOTS)
    }

    pub(crate) fn get(&self, slot: usize) -> IndexEntry {
        IndexEntry {
            value: self.values[slot],
            address: self.addresses[slot],
            count: self.counts[slot],
        }
    }

    pub(crate) fn set(&mut self, slot: usize, entry: IndexEntry) {
        self.values[slot] = entry.value;
        self.addresses[slot] = entry.address;
        self.counts[slot] = entry.count;
    }

    /// The values that it holds.
    pub fn entries(&self) -> impl Iterator<Item = IndexEntry> {
        (0..self.len()).map(|slot| self.get(slot))
    }
}

/// The bucket at which the search for `value` starts, in a table of `buckets`.
#[inline(always)]
pub(crate) fn home(value: u32, buckets: usize) -> usize {
    ((u64::from(value) * buckets as u64) >> 32) as usize
}

/// The bucket after `bucket`, round the end of a table of `buckets`.
#[inline(always)]
pub(crate) fn next_bucket(bucket: usize, buckets: usize) -> usize {
    if bucket + 1 == buckets { 0 } else { bucket + 1 }
}

/// Like [`position`], and shows `visit` each bucket that is read.
#[inline(always)]
pub(crate) fn probe<'t>(
    table: &'t [Bucket],
    value: u32,
    mut visit: impl FnMut(&'t Bucket),
) -> Option<(usize, usize)> {
    let mut at = home(value, table.len());
    for _ in 0..table.len() {
        let bucket = table.get(at)?;
        visit(bucket);
        match bucket.slot_of(value) {
            Some(slot) => return Some((at, slot)),
            None if bucket.is_full() => at = next_bucket(at, table.len()),
            None => break,
        }
    }
    None
}

/// The bucket and slot of `value` in one field's table.
#[inline(always)]
pub(crate) fn position(table: &[Bucket], value: u32) -> Option<(usize, usize)> {
    probe(table, value, |_| {})
}

/// Adds a value that one field's table does not hold yet. Returns `None` if the table is full.
pub fn insert(table: &mut [Bucket], entry: IndexEntry) -> Option<()> {
    let mut at = home(entry.value, table.len());
    for _ in 0..table.len() {
        if let Some(free) = table[at].slot_of(ABSENT) {
            table[at].set(free, entry);
            return Some(());
        }
        at = next_bucket(at, table.len());
    }
    None
}

/// One field's part of the buckets.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Region {
    /// Its first bucket.
    pub start: u32,
    /// How many buckets it has: at least one.
    pub buckets: u32,
    /// How many values it holds.
    pub values: u32,
    /// How many values have given up their rows, modulo 2³².
    pub evicted: u32,
}

impl Region {
    /// Its buckets, among those of all fields.
    #[inline(always)]
    pub fn range(&self) -> core::ops::Range<usize> {
        self.start as usize..self.start as usize + self.buckets as usize
    }

    /// The bucket, among those of all fields, at which the search for `value` starts.
    #[inline(always)]
    fn home(&self, value: u32) -> u32 {
        self.start + home(value, self.buckets as usize) as u32
    }
}

/// The tables of all fields.
#[derive(Clone, Copy, Debug)]
pub struct Index<'a> {
    pub(crate) regions: &'a [Region],
    pub(crate) buckets: &'a [Bucket],
}

impl<'a> Index<'a> {
    /// Checks that there is a region for each of `fields`, within `buckets`. Reads no bucket.
    pub fn new(fields: usize, regions: &'a [Region], buckets: &'a [Bucket]) -> Result<Self, Error> {
        const MALFORMED: Error = Error::Malformed("value index");
        let mut end = 0u32;
        for region in regions {
            if region.start != end || region.buckets == 0 {
                return Err(MALFORMED);
            }
            end = end.checked_add(region.buckets).ok_or(MALFORMED)?;
        }
        if regions.len() != fields || end as usize != buckets.len() {
            return Err(MALFORMED);
        }
        Ok(Self { regions, buckets })
    }

    /// Each field's region, with its counts of values.
    pub fn regions(&self) -> &'a [Region] {
        self.regions
    }

    /// One field's table.
    #[inline(always)]
    pub fn table(&self, field: usize) -> &'a [Bucket] {
        &self.buckets[self.regions[field].range()]
    }

    /// The values of one field, in no useful order.
    pub fn entries(&self, field: usize) -> impl Iterator<Item = IndexEntry> + use<'a> {
        self.table(field).iter().flat_map(Bucket::entries)
    }

    /// The address of a value's row, or 0 if it has none.
    #[inline(always)]
    pub fn find(&self, field: usize, value: u32) -> u32 {
        self.entry(field, value).map_or(0, |entry| entry.address)
    }

    /// A value's entry, if it has a row.
    #[inline(always)]
    pub fn entry(&self, field: usize, value: u32) -> Option<IndexEntry> {
        let table = self.table(field);
        position(table, value).map(|(bucket, slot)| table[bucket].get(slot))
    }

    /// Fills in the addresses of a batch.
    pub(crate) fn locate(&self, backend: Backend, batch: &mut Batch) {
        backend.vectorize(
            #[inline(always)]
            || {
                self.store_homes(batch);
                let buckets = self.buckets;
                let addresses = &mut batch.addresses[..batch.values.len()];
                for (at, &value) in batch.values.iter().enumerate() {
                    prefetch_home(buckets, addresses, at);
                    let home = &buckets[addresses[at] as usize];
                    addresses[at] = match home.slot_of(value) {
                        Some(slot) => home.addresses[slot],
                        None if home.is_full() => self.find_overflowed(at, value),
                        None => 0,
                    };
                }
            },
        );
        for at in 0..batch.extras().len() {
            self.prefetch_extra(batch.extras, at);
            let extra = &mut batch.extras[at];
            extra.address = self.find(extra.field as usize, extra.value);
        }
    }

    /// Prefetches the bucket of an extra some way after the one `at` this place.
    #[inline(always)]
    pub(crate) fn prefetch_extra(&self, extras: &[Extra], at: usize) {
        if let Some(extra) = extras.get(at + LOOKAHEAD / 4) {
            let home = self.regions[extra.field as usize].home(extra.value);
            prefetch(self.buckets.as_ptr().wrapping_add(home as usize));
        }
    }

    /// Looks up the value `at` this place in a batch, whose home bucket is full of others.
    #[cold]
    fn find_overflowed(&self, at: usize, value: u32) -> u32 {
        self.find(at % self.regions.len(), value)
    }

    /// Writes the number of each value's home bucket where its address will go, and prefetches the
    /// first of those buckets. Lookups can then run down the batch without regard to fields.
    #[inline(always)]
    pub(crate) fn store_homes(&self, batch: &mut Batch) {
        let rows = batch.addresses.chunks_exact_mut(self.regions.len());
        for (homes, values) in rows.zip(batch.values.chunks_exact(self.regions.len())) {
            for ((slot, &value), region) in homes.iter_mut().zip(values).zip(self.regions) {
                *slot = region.home(value);
            }
        }
        for &home in batch.addresses.iter().take(LOOKAHEAD) {
            prefetch(self.buckets.as_ptr().wrapping_add(home as usize));
        }
    }
}

/// Prefetches the bucket of a value some way after the one `at` this place among `homes`.
#[inline(always)]
pub(crate) fn prefetch_home(buckets: &[Bucket], homes: &[u32], at: usize) {
    if let Some(&home) = homes.get(at + LOOKAHEAD) {
        prefetch(buckets.as_ptr().wrapping_add(home as usize));
    }
}
