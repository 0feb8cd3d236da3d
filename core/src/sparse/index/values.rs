//! The growing side of the value index: the values that a learner knows, and their weight rows.
//!
//! Nothing here reads a weight, so a host can admit one batch while it learns from the last.
//! Nothing depends on where a batch ends, so a resumed run gives the bytes of an unbroken one.

use bytemuck::{bytes_of, cast_slice};

use super::eviction::evict;
use super::{Bucket, Index, IndexEntry, Region, SLOTS, insert, position, prefetch_home};
use crate::Error;
use crate::cell::ABSENT;
use crate::file::Emit;
use crate::memory::{Buffer, Memory};
use crate::simd::Backend;
use crate::sparse::{Batch, Connections, FRESH, sections};

/// The mean number of values in a bucket beyond which a table doubles.
pub(crate) const LOAD: u32 = 4;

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
    pub(crate) end: u32,
    /// The greatest `end` that the weight block has room for.
    pub(crate) limit: u32,
    max_values: u32,
}

impl<M: Memory> Vocabulary<M> {
    /// A copy of `saved`, with the address of its next new row, or else an empty vocabulary.
    pub(crate) fn new(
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

    pub(crate) fn try_clone(&self, memory: &mut M) -> Result<Self, Error> {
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
    pub(crate) fn set_max_values(&mut self, max_values: u32) {
        self.max_values = max_values.max(1);
    }

    /// Fills in the addresses of a batch, giving each unseen value a row marked [`FRESH`].
    ///
    /// Batches must reach [`Network::learn`](crate::sparse::Network::learn) in the order of their
    /// admission.
    pub fn admit(&mut self, batch: &mut Batch) -> Result<(), Error> {
        let rows = batch.rows(self.regions.len())?;
        Backend::best().vectorize(
            #[inline(always)]
            || self.admit_rows(batch, rows),
        )
    }

    #[inline(always)]
    fn admit_rows(&mut self, batch: &mut Batch, rows: usize) -> Result<(), Error> {
        let fields = self.regions.len();
        self.index().store_homes(batch);
        let mut extras = 0..0;
        let mut next_row = 0;
        while next_row < rows {
            // Extras belong to single rows. Without them, the rows up to the next one that is not
            // learned are one run of values.
            let row = next_row;
            let learned = batch.weight(row) > 0.0;
            next_row += 1;
            while learned
                && batch.extras.is_empty()
                && next_row < rows
                && batch.weight(next_row) > 0.0
            {
                next_row += 1;
            }
            let end = next_row * fields;
            let mut at = row * fields;
            loop {
                if learned {
                    at = count_known(&mut self.buckets, &batch.values[..end], batch.addresses, at);
                }
                if at == end {
                    break;
                }
                batch.addresses[at] = self.address_of(at % fields, batch.values[at], learned)?;
                at += 1;
            }
            extras = batch.extras_of(row, extras.end);
            for at in extras.clone() {
                self.index().prefetch_extra(batch.extras, at);
                let extra = &mut batch.extras[at];
                extra.address = self.address_of(extra.field as usize, extra.value, learned)?;
            }
        }
        Ok(())
    }

    /// Where the weight rows will end, at most, once a located row has been admitted. Fails if that
    /// is past the limit.
    pub(crate) fn end_after(&self, row: &Batch) -> Result<u32, Error> {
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
    pub(crate) fn place(&mut self, field: usize, value: u32, count: u8) -> Result<u32, Error> {
        let address = self.address_of(field, value, true)? & !FRESH;
        let table = &mut self.buckets[self.regions[field].range()];
        let (bucket, slot) = position(table, value).ok_or(NO_ROOM)?;
        table[bucket].counts[slot] = count;
        Ok(address)
    }

    /// Looks a value up. If its row of data is `learned`, the value is counted, or added if it is
    /// new.
    #[inline(always)]
    fn address_of(&mut self, field: usize, value: u32, learned: bool) -> Result<u32, Error> {
        let table = &mut self.buckets[self.regions[field].range()];
        let learned = learned && value != ABSENT;
        match position(table, value) {
            Some((bucket, slot)) => {
                let Bucket { addresses, counts, .. } = &mut table[bucket];
                counts[slot] = counts[slot].saturating_add(learned.into());
                Ok(addresses[slot])
            }
            None if learned => self.add(field, value).map(|address| address | FRESH),
            None => Ok(0),
        }
    }

    /// Gives a new value a row: the next unused one, or that of a rare value if the field is at its
    /// cap.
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
        insert(table, IndexEntry { value, address, count: 0 }).ok_or(NO_ROOM)?;
        Ok(address)
    }

    /// Moves a field's values into a table of twice the size.
    fn double(&mut self, field: usize) -> Option<()> {
        let region = &mut self.regions[field];
        let buckets = (region.buckets * 2).min(self.max_values.div_ceil(LOAD));
        let start = self.buckets.len();
        let end = u32::try_from(start + buckets as usize).ok()?;
        self.buckets.grow(end as usize)?;
        let (old, new) = self.buckets.split_at_mut(start);
        rehash(&old[region.range()], new)?;
        // A batch may still hold the numbers of the old buckets, and must find nothing in them.
        bytemuck::fill_zeroes(&mut old[region.range()]);
        region.start = start as u32;
        region.buckets = buckets;
        Some(())
    }

    /// Gives the index's sections of a model file, with the tables back to back in field order.
    pub(crate) fn sections(&self, emit: Emit) {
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

/// The fast path of admitting. From `first` on, while each value is found in its home bucket, this
/// counts it and replaces the bucket's number in `addresses` with its address. Returns where it
/// stopped.
#[inline(always)]
fn count_known(
    buckets: &mut [Bucket],
    values: &[u32],
    addresses: &mut [u32],
    first: usize,
) -> usize {
    assert!(values.len() <= addresses.len());
    for at in first..values.len() {
        prefetch_home(buckets, addresses, at);
        let bucket = &mut buckets[addresses[at] as usize];
        let Some(slot) = bucket.slot_of(values[at]) else { return at };
        // An absent value finds a free slot, whose address and count stay zero.
        addresses[at] = bucket.addresses[slot];
        bucket.add_to_count(slot, addresses[at] != 0);
    }
    values.len()
}

fn rehash(old: &[Bucket], new: &mut [Bucket]) -> Option<()> {
    for entry in old.iter().flat_map(Bucket::entries) {
        insert(new, entry)?;
    }
    Some(())
}

/// Copies a saved table that should hold `values` values, with addresses below `end`.
fn restore(saved: &[Bucket], table: &mut [Bucket], values: u32, end: u32) -> Result<(), Error> {
    let is_valid = |bucket: &Bucket| {
        let len = bucket.len();
        let has_row = |slot: usize| (1..end).contains(&bucket.addresses[slot]);
        let is_free = |slot: usize| bucket.values[slot] == ABSENT && bucket.addresses[slot] == 0;
        (0..len).all(has_row) && (len..SLOTS).all(is_free)
    };
    let mut held = 0;
    for bucket in saved {
        if !is_valid(bucket) {
            return Err(Error::Malformed("value index"));
        }
        held += bucket.len();
    }
    if held != values as usize || values.div_ceil(LOAD) as usize > saved.len() {
        Err(Error::Malformed("value index"))
    } else if saved.len() == table.len() {
        table.copy_from_slice(saved);
        Ok(())
    } else {
        rehash(saved, table).ok_or(NO_ROOM)
    }
}
