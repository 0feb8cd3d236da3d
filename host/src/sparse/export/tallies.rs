//! The crosses of an export: the tallies that matter most, in bytes.
//!
//! A combination whose tally is dropped gets the mean inputs of all such. Dropping it therefore
//! costs about its curvature times the square of what its own inputs add beyond the mean.

use bytemuck::cast_slice;
use pairnet_core::file::Emit;
use pairnet_core::simd::Line;
use pairnet_core::sparse::crosses::{ByteBucket, Cross, Crosses, Inputs, Tally};
use pairnet_core::sparse::sections;

use super::EXPORT;
use crate::Result;
use crate::heap::with_capacity;

/// The mean number of tallies in a bucket of twelve. Where more meet, the least are dropped.
const LOAD: usize = 9;
/// The same where there is no budget, so that hardly any is.
const ROOMY_LOAD: usize = 6;
/// About what a tally takes.
pub(super) const TALLY_BYTES: u64 = (size_of::<ByteBucket>() / LOAD) as u64;
/// A combination will recur less often than it has occurred, by about this many rows. Unseen ones
/// take its place.
const DISCOUNT: f32 = 0.7;

#[derive(Clone, Copy)]
pub(super) struct Entry {
    /// The position of its cross.
    cross: u32,
    key: u32,
    inputs: Inputs,
    /// The rows to expect of it, as a share of all that its cross has counted.
    share: f32,
    /// As for a value: twice the loss that dropping it would add.
    pub worth: f32,
}

/// All tallies, those that matter most first.
pub(super) fn ranked(crosses: &Crosses) -> Result<Vec<Entry>> {
    let count = crosses.list().iter().map(|cross| crosses.tallies(cross).count()).sum();
    let mut entries: Vec<Entry> = with_capacity(count, EXPORT)?;
    for (position, cross) in crosses.list().iter().enumerate() {
        let rows: u64 = crosses.tallies(cross).map(|(_, tally)| u64::from(tally.count)).sum();
        let first = entries.len();
        for (key, tally) in crosses.tallies(cross) {
            let expected = f32::from(tally.count) - DISCOUNT;
            entries.push(Entry {
                cross: position as u32,
                key,
                inputs: tally.inputs(),
                share: expected / rows as f32,
                worth: tally.curvature * expected / f32::from(tally.count),
            });
        }
        let mean = mean_inputs(&entries[first..], 0.0);
        let slopes = crosses.mean_slopes(position);
        for entry in &mut entries[first..] {
            let terms = entry.inputs.iter().zip(mean).zip(slopes);
            let effect: f32 = terms.map(|((input, mean), slope)| slope * (input - mean)).sum();
            entry.worth *= effect * effect;
        }
    }
    entries.sort_unstable_by(|a, b| b.worth.total_cmp(&a.worth));
    Ok(entries)
}

/// The mean inputs of a cross's `dropped` tallies and unseen combinations, if the tallies that are
/// kept have this share of its rows.
fn mean_inputs<'a>(dropped: impl IntoIterator<Item = &'a Entry>, kept_share: f64) -> Inputs {
    let unseen = Tally::default().inputs();
    let mut sums = [0.0; 3];
    for entry in dropped {
        for ((sum, input), unseen) in sums.iter_mut().zip(entry.inputs).zip(unseen) {
            *sum += f64::from(entry.share * (input - unseen));
        }
    }
    let share = (1.0 - kept_share).max(f64::from(f32::EPSILON));
    std::array::from_fn(|kind| unseen[kind] + (sums[kind] / share) as f32)
}

/// The sections of the crosses, with some of their tallies.
pub(super) struct Packed {
    list: Vec<Cross>,
    mixer: Vec<Line>,
    buckets: Vec<ByteBucket>,
}

impl Packed {
    /// Keeps the first `kept` of the [`ranked`] entries. A cross that has none of them is left out.
    pub fn new(
        crosses: &Crosses,
        entries: &[Entry],
        kept: usize,
        has_budget: bool,
    ) -> Result<Self> {
        let load = if has_budget { LOAD } else { ROOMY_LOAD };
        let (kept, dropped) = entries.split_at(kept);
        let mut list = Vec::new();
        let mut buckets = with_capacity(kept.len() / load + crosses.list().len(), EXPORT)?;
        let mut constants = Vec::new();
        for (position, old) in (0..).zip(crosses.list()) {
            let is_own = |entry: &&Entry| entry.cross == position;
            let own = kept.iter().filter(is_own);
            let kept_share = own.clone().map(|entry| f64::from(entry.share)).sum();
            let otherwise = mean_inputs(dropped.iter().filter(is_own), kept_share);
            let len = own.clone().count().div_ceil(load);
            constants.push((len == 0).then_some(otherwise));
            if len == 0 {
                continue;
            }
            let mut cross =
                Cross { start: buckets.len() as u32, buckets: len as u32, tallies: 0, ..*old };
            buckets.resize(cross.range().end, ByteBucket::new(otherwise));
            for entry in own {
                cross.tallies +=
                    u32::from(buckets[cross.home(entry.key)].insert(entry.key, entry.inputs));
            }
            list.push(cross);
        }
        Ok(Self { list, mixer: crosses.mixer_without(&constants).collect(), buckets })
    }

    pub fn sections(&self, emit: Emit) {
        if !self.list.is_empty() {
            emit(sections::CROSSES, cast_slice(&self.list));
            emit(sections::MIXER, cast_slice(&self.mixer));
            emit(sections::BYTE_TALLIES, cast_slice(&self.buckets));
        }
    }
}
