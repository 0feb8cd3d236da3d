//! The default width of a pair network that has automatic crosses.
//!
//! Where a pair's combinations recur, a cross learns all that more units could, and width 1 is much
//! faster. More units earn their cost on a small table, which has too few rows for crosses, and on a
//! pair such as user × item, whose combinations hardly recur.

use pairnet_core::sparse::Design;

use crate::schema::Rows;

/// A table with fewer rows than this is small.
pub(crate) const SMALL_TABLE: usize = 50_000;
/// Of a larger one, so many of the first rows are looked at, one in every few.
pub(crate) const FIRST_ROWS: usize = 16_384;
const STEP: usize = 4;
/// A field with at least this many values in them is an id.
const ID_VALUES: usize = 100;
/// Pairs are looked for among this many ids, those with the most values.
const MOST_IDS: usize = 4;
/// A pair's combinations hardly recur if there are more of them than this share of the rows.
const NEW_COMBINATIONS: f64 = 0.75;

/// The floats that a weight row may have for the sake of such a pair: three cache lines.
const ROW_WITH_IDS: u64 = 48;

/// The width for a table that is not small, given its [`FIRST_ROWS`].
pub(super) fn for_large_table(design: &Design, first_rows: &Rows) -> usize {
    let widest = design.widest_within(ROW_WITH_IDS);
    if widest > 1 && has_id_pair(first_rows) { widest } else { 1 }
}

fn has_id_pair(rows: &Rows) -> bool {
    let picked = (0..rows.len().min(FIRST_ROWS)).step_by(STEP);
    let combinations = |a: usize, b: usize| {
        let key = |values: &[u32]| u64::from(values[a]) << 32 | u64::from(values[b]);
        let mut keys: Vec<_> = picked.clone().map(|row| key(rows.values_of(row))).collect();
        keys.sort_unstable();
        keys.dedup();
        keys.len()
    };
    let mut ids: Vec<_> =
        (0..rows.fields).map(|field| (combinations(field, field), field)).collect();
    ids.retain(|&(values, _)| values >= ID_VALUES);
    ids.sort_unstable_by(|a, b| b.cmp(a));
    ids.truncate(MOST_IDS);
    let enough = (NEW_COMBINATIONS * picked.len() as f64) as usize;
    // Crosses leave lists out, so only units can learn their pairs.
    let has_lists = rows.values.contains(&pairnet_core::cell::ABSENT) && !rows.extras.is_empty();
    has_lists || (0..ids.len()).any(|a| (0..a).any(|b| combinations(ids[a].1, ids[b].1) > enough))
}
