//! What the host knows about the spellings of labels. Their Python types are `_labels.py`'s matter.

use pairnet::core::cell::Missing;
use pairnet::options::markers;
use pairnet::target::{self, Target};
use pyo3::prelude::*;

/// The usual pair that has this label, and whether the other of the two is only a guess.
#[pyfunction]
pub fn usual_pair(label: &str) -> Option<(Vec<String>, bool)> {
    target::usual_pair(label).map(|pair| (pair.labels, pair.is_guess))
}

/// How a label column should spell two classes, and the option `positive` that goes with it.
#[pyfunction]
pub fn spell_pair(
    negative: &str,
    positive: &str,
    missing: Option<Vec<String>>,
) -> (Vec<String>, Option<String>) {
    let markers = markers(missing.as_deref());
    let target = Target::of_pair(negative, positive, Missing::new(&markers));
    let names = target.class_names().into_iter().flatten().map(String::from).collect();
    (names, target.positive)
}
