//! How much a row counts.

use std::ops::RangeInclusive;

use pairnet_core::cell::Cell;

use crate::text::{quoted, spelling};

/// Example weights outside this range, other than 0, would leave the floats' range when summed.
const WEIGHTS: RangeInclusive<f32> = 1e-30..=1e20;

/// A cell as an example weight, or why it is none.
pub fn example_weight(cell: Cell) -> Result<f32, String> {
    let weight = cell.number().filter(|weight| *weight == 0.0 || WEIGHTS.contains(weight));
    weight.ok_or_else(|| match &*spelling(cell) {
        "" => "the weight is missing".to_owned(),
        text => format!("the weight {} is not 0 or a number from 1e-30 to 1e20", quoted(text)),
    })
}
