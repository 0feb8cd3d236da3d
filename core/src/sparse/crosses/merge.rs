//! Merging the stages of copies that were trained apart.
//!
//! A mixer fits only its own crosses, so the result has the crosses and the mixer of one copy. To
//! its tallies come those of each other copy that has the same cross, less the base's.

use super::stage::Stage;
use super::tally::Tally;
use super::view::Crosses;
use crate::memory::Memory;
use crate::sparse::Group;

impl Crosses<'_> {
    /// What the tallies of `group` have gained since `base`.
    fn gains(&self, group: Group, base: &Self) -> impl Iterator<Item = (u32, Tally)> {
        let before = base.list.iter().find(|cross| cross.group == group);
        let gain = move |(key, tally): (u32, Tally)| match before {
            Some(cross) => (key, tally.minus(base.buckets[cross.home(key)].find(key))),
            None => (key, tally),
        };
        let crosses = self.list.iter().filter(move |cross| cross.group == group);
        crosses.flat_map(|cross| self.tallies(cross)).map(gain).filter(|(_, gain)| gain.count > 0)
    }
}

impl<M: Memory> Stage<M> {
    /// Adds what another copy's tallies have gained since `base`.
    pub(crate) fn absorb(&mut self, other: &Crosses, base: &Crosses) {
        let tables = &mut self.learned.tables;
        for position in 0..tables.crosses().len() {
            let cross = tables.crosses()[position];
            // Keys come in order, so they would crowd one end of a table that grew as they came.
            let is_new = |key: u32| tables.buckets()[cross.home(key)].find(key).count == 0;
            let new = other.gains(cross.group, base).filter(|&(key, _)| is_new(key)).count();
            tables.reserve(position, new as u32);
            let (crosses, buckets) = tables.parts_mut();
            let cross = &mut crosses[position];
            for (key, gain) in other.gains(cross.group, base) {
                buckets[cross.home(key)].add(key, gain, cross);
            }
        }
    }
}
