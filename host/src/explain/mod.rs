//! What a model has learned. Every unit and cross belongs to named fields, so a logit splits exactly.

mod baseline;
mod fit;
mod heat_map;
mod importance;
mod names;
mod parts;
mod reasons;
mod sample;
mod values;

pub use baseline::Baseline;
pub use importance::{Importance, Ranked};
pub(crate) use names::Names;
use pairnet_core::sparse::Group;
pub use reasons::{Contribution, ExplainedRows, Explainer, RowExplanation, RowOptions};
pub(crate) use sample::Sample;
pub use values::{ValueEffect, ValueEffects};

/// Fields and values are ranked on a sample of at most so many rows.
pub(crate) const MOST_ROWS: usize = 100_000;

const EXPLAINED: &str = "the rows that are explained";

/// Looking up hashes and addresses is much of the work here, and this does it fastest.
type Map<K, V> = std::collections::HashMap<K, V, foldhash::fast::RandomState>;

fn names_of(group: Group, names: &[String]) -> Vec<&str> {
    group.fields().iter().map(|&field| &*names[usize::from(field)]).collect()
}
