//! Making room in a field that has as many values as it may keep.
//!
//! The rarest of a small random sample gives up its weight row. A value that was seen only once
//! goes at no cost to the others, so a flood of one-off ids leaves frequent values alone. If the
//! sample has no such value, its counts are halved, so that values that were frequent long ago can
//! go too.

use super::{Bucket, IndexEntry, SLOTS, home, next_bucket};

/// How many values are compared when one must give up its row.
const SAMPLE: usize = 16;

/// Removes the rarest of a sample of values, which `seed` chooses, and returns its address.
pub(super) fn evict(table: &mut [Bucket], seed: u32) -> u32 {
    let first = home(seed.wrapping_mul(0x9E37_79B9), table.len());
    let mut at = first;
    let mut sampled = 0;
    let mut least_count = u16::MAX;
    let mut rarest = (first, 0);
    loop {
        for (slot, entry) in table[at].entries().enumerate() {
            if u16::from(entry.count) < least_count {
                least_count = entry.count.into();
                rarest = (at, slot);
            }
            sampled += 1;
        }
        at = next_bucket(at, table.len());
        if least_count == 0 || sampled >= SAMPLE || at == first {
            break;
        }
    }
    if least_count > 0 {
        halve_counts(table, first, at);
    }
    let (bucket, slot) = rarest;
    remove(table, bucket, slot).address
}

/// Halves the counts of the buckets from `first` up to `end`, or of all if the two are the same.
fn halve_counts(table: &mut [Bucket], first: usize, end: usize) {
    let mut at = first;
    loop {
        for count in &mut table[at].counts {
            *count /= 2;
        }
        at = next_bucket(at, table.len());
        if at == end {
            break;
        }
    }
}

/// Takes a value out. A search ends at the first bucket that is not full, so any value that had
/// overflowed past the hole is moved back into it.
fn remove(table: &mut [Bucket], bucket: usize, slot: usize) -> IndexEntry {
    let buckets = table.len();
    let mut overflowed = table[bucket].is_full();
    let removed = take(&mut table[bucket], slot);
    let mut hole = bucket;
    let mut at = next_bucket(bucket, buckets);
    while overflowed && at != hole {
        overflowed = table[at].is_full();
        let distance_from = |bucket: usize| (at + buckets - bucket) % buckets;
        let passed_hole =
            |entry: IndexEntry| distance_from(home(entry.value, buckets)) >= distance_from(hole);
        let displaced = table[at].entries().position(passed_hole);
        if let Some(slot) = displaced {
            let entry = take(&mut table[at], slot);
            table[hole].set(SLOTS - 1, entry);
            hole = at;
        }
        at = next_bucket(at, buckets);
    }
    removed
}

/// Takes a value out of one bucket, and keeps the others packed to the front.
fn take(bucket: &mut Bucket, slot: usize) -> IndexEntry {
    let entry = bucket.get(slot);
    let last = bucket.len() - 1;
    bucket.set(slot, bucket.get(last));
    bucket.set(last, IndexEntry::default());
    entry
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::vec;

    use bytemuck::Zeroable;
    use proptest::prelude::*;

    use super::*;
    use crate::sparse::index::{insert, position};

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
                insert(&mut table, IndexEntry { value, address, count: value as u8 % 3 }).unwrap();
                held.insert(address, value);
                prop_assert!(held.values().all(|&value| position(&table, value).is_some()));
                prop_assert_eq!(table.iter().flat_map(Bucket::entries).count(), held.len());
            }
        }
    }
}
