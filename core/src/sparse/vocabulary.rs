//! The growing side of the value index: handing out weight rows, and taking back the rarest.
//!
//! Nothing here reads a weight, so a host can admit one batch while it learns from the last. Nothing
//! depends on where a batch ends, so a resumed run gives the bytes of an unbroken one.

use bytemuck::{bytes_of, cast_slice};

use super::index::{self, Bucket, Entry, Index, Region, after, home, probe};
use super::{Batch, Connections, FRESH, sections};
use crate::Error;
use crate::cell::ABSENT;
use crate::file::Emit;
use crate::memory::{Buffer, Memory};
use crate::simd::{Backend, HAS_VECTORS};

/// The mean number of values in a bucket beyond which a table doubles.
pub(super) const LOAD: u32 = 4;

/// How many values are compared when one must give up its row.
const EVICTION_SAMPLE: usize = 16;

const NO_ROOM: Error = Error::Full("the value index");
const NO_ROWS: Error = Error::Full("more weight rows; lower the most values that a field keeps");

/// The values that a learner knows.
pub struct Vocabulary<M: Memory> {
    regions: M::Buffer<Region>,
    /// A table that doubles moves to the end. The space that it leaves is not saved.
    buckets: M::Buffer<Bucket>,
    /// For each field, the difference between the addresses of two neighbouring rows.
    strides: M::Buffer<u32>,
    /// The address of the next new row.
    pub(super) end: u32,
    /// The greatest `end` that the weight block has room for.
    pub(super) limit: u32,
    max_values: u32,
}

impl<M: Memory> Vocabulary<M> {
    /// A copy of `saved`, with the address of its next new row, or else an empty vocabulary.
    pub(super) fn new(
        memory: &mut M,
        connections: &Connections,
        max_values: u32,
        saved: Option<(Index, u32)>,
    ) -> Result<Self, Error> {
        let mut regions = memory.allocate::<Region>(connections.fields()).ok_or(NO_ROOM)?;
        let mut strides = memory.allocate::<u32>(connections.fields()).ok_or(NO_ROOM)?;
        let least = if M::ELASTIC { 1 } else { max_values.div_ceil(LOAD) };
        let mut start = 0u32;
        for (field, region) in regions.iter_mut().enumerate() {
            let old = saved.map_or(Region::default(), |(index, _)| index.regions[field]);
            *region = Region { start, buckets: old.buckets.max(least), ..old };
            start = start.checked_add(region.buckets).ok_or(NO_ROOM)?;
            strides[field] = connections.stride(connections.layouts[field].len);
        }
        let mut buckets = memory.allocate::<Bucket>(start as usize).ok_or(NO_ROOM)?;
        let mut end = connections.stride(connections.longest_row);
        if let Some((index, saved_end)) = saved {
            end = saved_end;
            for (field, region) in regions.iter().enumerate() {
                restore(index.table(field), &mut buckets[region.range()], region.values, end)?;
            }
        }
        Ok(Self { regions, buckets, strides, end, limit: end, max_values })
    }

    pub(super) fn try_clone(&self, memory: &mut M) -> Result<Self, Error> {
        Ok(Self {
            regions: memory.copy(&self.regions).ok_or(NO_ROOM)?,
            strides: memory.copy(&self.strides).ok_or(NO_ROOM)?,
            buckets: memory.copy(&self.buckets).ok_or(NO_ROOM)?,
            ..*self
        })
    }

    /// The index as it stands.
    pub fn index(&self) -> Index<'_> {
        Index { regions: &self.regions, buckets: &self.buckets }
    }

    /// The most values that a field keeps.
    pub fn max_values(&self) -> u32 {
        self.max_values
    }

    /// Changes the cap. A field that is over a lower one keeps its size.
    pub fn set_max_values(&mut self, max_values: u32) {
        self.max_values = max_values.max(1);
    }

    /// Fills in the addresses of a batch, giving each unseen value a row marked [`FRESH`].
    ///
    /// Batches must reach [`Network::learn`](super::Network::learn) in the order of their admission.
    pub fn admit(&mut self, batch: &mut Batch) -> Result<(), Error> {
        let rows = batch.rows(self.regions.len())?;
        Backend::best().vectorize(
            #[inline(always)]
            || self.admit_rows(batch, rows),
        )
    }

    #[inline(always)]
    fn admit_rows(&mut self, batch: &mut Batch, rows: usize) -> Result<(), Error> {
        let (fields, mut extras) = (self.regions.len(), 0..0);
        if HAS_VECTORS {
            self.index().aim(batch);
        }
        // Rows of weight 0 and extras must take their turns; other rows can be taken all at once.
        let together = HAS_VECTORS && batch.weights.is_empty() && batch.extras.is_empty();
        let at_once = if together { rows.max(1) } else { 1 };
        for row in (0..rows / at_once).map(|turn| turn * at_once) {
            let (learned, mut at, end) =
                (batch.weight(row) > 0.0, row * fields, (row + at_once) * fields);
            // Where code must be small, every value takes the general way.
            while let Some(stranger) = if HAS_VECTORS && learned {
                greet(&mut self.buckets, &batch.values[..end], batch.addresses, at)
            } else {
                (at < end).then_some(at)
            } {
                batch.addresses[stranger] =
                    self.address_of(stranger % fields, batch.values[stranger], learned)?;
                at = stranger + 1;
            }
            extras = batch.extras_of(row, extras.end);
            for at in extras.clone() {
                self.index().fetch_extra_ahead(batch.extras, at);
                let extra = &mut batch.extras[at];
                extra.address = self.address_of(extra.field as usize, extra.value, learned)?;
            }
        }
        Ok(())
    }

    /// Where the weight rows will end, at most, once a located row has been admitted. Fails if that
    /// is past the limit.
    pub(super) fn end_after(&self, row: &Batch) -> Result<u32, Error> {
        let mut end = self.end;
        let mut count = |field: usize, value: u32, address: u32| {
            if value != ABSENT && address == 0 && self.regions[field].values < self.max_values {
                end = end.saturating_add(self.strides[field]);
            }
        };
        for field in 0..row.values.len() {
            count(field, row.values[field], row.addresses[field]);
        }
        for extra in row.extras() {
            count(extra.field as usize, extra.value, extra.address);
        }
        if end <= self.limit { Ok(end) } else { Err(NO_ROWS) }
    }

    /// The address of a value's row, which is a new one if it had none. Its count becomes `count`.
    pub(super) fn place(&mut self, field: usize, value: u32, count: u8) -> Result<u32, Error> {
        let address = self.address_of(field, value, true)? & !FRESH;
        let table = &mut self.buckets[self.regions[field].range()];
        let (bucket, slot) = probe(table, value, |_| {}).ok_or(NO_ROOM)?;
        table[bucket].counts[slot] = count;
        Ok(address)
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn address_of(&mut self, field: usize, value: u32, learned: bool) -> Result<u32, Error> {
        let table = &mut self.buckets[self.regions[field].range()];
        let learned = learned && value != ABSENT;
        match probe(table, value, |_| {}) {
            Some((bucket, slot)) => {
                let Bucket { addresses, counts, .. } = &mut table[bucket];
                counts[slot] = counts[slot].saturating_add(learned.into());
                Ok(addresses[slot])
            }
            None if learned => self.add(field, value).map(|address| address | FRESH),
            None => Ok(0),
        }
    }

    #[inline(never)]
    fn add(&mut self, field: usize, value: u32) -> Result<u32, Error> {
        let Region { values, buckets, evicted, .. } = self.regions[field];
        let address = if values >= self.max_values {
            self.regions[field].evicted = evicted.wrapping_add(1);
            evict(&mut self.buckets[self.regions[field].range()], value.wrapping_add(evicted))
        } else {
            if self.limit - self.end < self.strides[field] {
                return Err(NO_ROWS);
            }
            if M::ELASTIC && values / LOAD >= buckets {
                self.double(field).ok_or(NO_ROOM)?;
            }
            self.regions[field].values += 1;
            self.end += self.strides[field];
            self.end - self.strides[field]
        };
        let table = &mut self.buckets[self.regions[field].range()];
        index::insert(table, Entry { value, address, count: 0 }).ok_or(NO_ROOM)?;
        Ok(address)
    }

    fn double(&mut self, field: usize) -> Option<()> {
        let region = &mut self.regions[field];
        let buckets = (region.buckets * 2).min(self.max_values.div_ceil(LOAD));
        let start = self.buckets.len();
        self.buckets.grow(u32::try_from(start + buckets as usize).ok()? as usize)?;
        let (old, new) = self.buckets.split_at_mut(start);
        rehash(&old[region.range()], new)?;
        // A batch may still be aimed at the old table, and must find nothing there.
        bytemuck::fill_zeroes(&mut old[region.range()]);
        (region.start, region.buckets) = (start as u32, buckets);
        Some(())
    }

    /// Gives the index's sections of a model file, with the tables back to back in field order.
    pub(super) fn sections(&self, emit: Emit) {
        let mut start = 0;
        for region in self.regions.iter() {
            emit(sections::REGIONS, bytes_of(&Region { start, ..*region }));
            start += region.buckets;
        }
        for region in self.regions.iter() {
            emit(sections::BUCKETS, cast_slice(&self.buckets[region.range()]));
        }
    }
}

/// From `first` on, counts each value that is in its home bucket, and turns its place in `addresses`
/// from that bucket into its address. Returns the place of the first value that is not.
#[inline(always)]
fn greet(
    buckets: &mut [Bucket],
    values: &[u32],
    addresses: &mut [u32],
    first: usize,
) -> Option<usize> {
    assert!(values.len() <= addresses.len());
    for at in first..values.len() {
        index::fetch_ahead(buckets, addresses, at);
        let bucket = &mut buckets[addresses[at] as usize];
        let Some(slot) = bucket.slot_of(values[at]) else { return Some(at) };
        // An absent value finds a free slot, whose address and count stay zero.
        addresses[at] = bucket.addresses[slot];
        bucket.add_to_count(slot, addresses[at] != 0);
    }
    None
}

fn rehash(old: &[Bucket], new: &mut [Bucket]) -> Option<()> {
    old.iter().try_for_each(|old| old.entries().try_for_each(|entry| index::insert(new, entry)))
}

/// Copies a saved table that should hold `values` values, with addresses below `end`.
fn restore(saved: &[Bucket], table: &mut [Bucket], values: u32, end: u32) -> Result<(), Error> {
    let mut held = 0;
    let sound = saved.iter().all(|bucket| {
        let len = bucket.len();
        held += len;
        (0..index::SLOTS).all(|slot| match (bucket.values[slot], bucket.addresses[slot]) {
            (_, address) if slot < len => (1..end).contains(&address),
            free => free == (ABSENT, 0),
        })
    });
    if !sound || held != values as usize || values.div_ceil(LOAD) as usize > saved.len() {
        Err(Error::Malformed("value index"))
    } else if saved.len() == table.len() {
        table.copy_from_slice(saved);
        Ok(())
    } else {
        rehash(saved, table).ok_or(NO_ROOM)
    }
}

/// Removes the rarest of a sample of values, drawn by `dice`, and returns its address.
///
/// A value seen only once goes at no cost to the others, so a flood of one-off ids leaves frequent
/// values alone. If the sample has none, its counts are halved, so that past fame wears off.
fn evict(table: &mut [Bucket], dice: u32) -> u32 {
    let first = home(dice.wrapping_mul(0x9E37_79B9), table.len());
    let (mut at, mut sampled, mut rarest) = (first, 0, (u16::MAX, first, 0));
    loop {
        for (slot, entry) in table[at].entries().enumerate() {
            if u16::from(entry.count) < rarest.0 {
                rarest = (entry.count.into(), at, slot);
            }
            sampled += 1;
        }
        at = after(at, table.len());
        if rarest.0 == 0 || sampled >= EVICTION_SAMPLE || at == first {
            break;
        }
    }
    let (count, bucket, slot) = rarest;
    let mut aged = (count > 0).then_some(first);
    while let Some(bucket) = aged {
        table[bucket].counts.iter_mut().for_each(|count| *count /= 2);
        aged = Some(after(bucket, table.len())).filter(|&next| next != at);
    }
    remove(table, bucket, slot).address
}

/// Takes a value out, and pulls back any that had overflowed past the hole.
fn remove(table: &mut [Bucket], bucket: usize, slot: usize) -> Entry {
    let buckets = table.len();
    let take = |bucket: &mut Bucket, slot: usize| {
        let (entry, last) = (bucket.get(slot), bucket.len() - 1);
        bucket.set(slot, bucket.get(last));
        bucket.set(last, Entry::default());
        entry
    };
    let mut overflowed = table[bucket].is_full();
    let removed = take(&mut table[bucket], slot);
    let (mut hole, mut at) = (bucket, after(bucket, buckets));
    while overflowed && at != hole {
        overflowed = table[at].is_full();
        let distance_from = |bucket: usize| (at + buckets - bucket) % buckets;
        let passed_hole =
            |entry: Entry| distance_from(home(entry.value, buckets)) >= distance_from(hole);
        let stray = table[at].entries().position(passed_hole);
        if let Some(slot) = stray {
            let entry = take(&mut table[at], slot);
            table[hole].set(index::SLOTS - 1, entry);
            hole = at;
        }
        at = after(at, buckets);
    }
    removed
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::vec;

    use bytemuck::Zeroable;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        /// Values crowd into the last buckets, so that they overflow round the table's end.
        #[test]
        fn evicting_keeps_every_other_value_findable(
            buckets in 1usize..9,
            values in prop::collection::vec(0xA000_0000u32.., 1..200),
        ) {
            let mut table = vec![Bucket::zeroed(); buckets];
            let mut held = BTreeMap::new();
            for (address, &value) in (1..).zip(&values) {
                if held.len() == buckets * 6 {
                    let freed = evict(&mut table, value);
                    prop_assert!(held.remove(&freed).is_some());
                }
                index::insert(&mut table, Entry { value, address, count: value as u8 % 3 }).unwrap();
                held.insert(address, value);
                prop_assert!(held.values().all(|&value| probe(&table, value, |_| ()).is_some()));
                prop_assert_eq!(table.iter().flat_map(Bucket::entries).count(), held.len());
            }
        }
    }
}
