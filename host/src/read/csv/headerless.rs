//! Naming the columns of input that has no header.

use crate::flag::COLUMNS;
use crate::read::{Expected, ReadOptions};
use crate::table::matrix::numbered;
use crate::table::{Format, is_unnamed};
use crate::text::listed;

/// Whether training read IDX, which says nothing of whether text has a header or where its label is.
pub(super) fn is_for_images(expected: &Expected) -> bool {
    expected.dialect.format == Format::Idx
}

/// The names that the user gave the columns, or else those that they had in training, if any.
pub(super) fn known_names<'a>(options: &'a ReadOptions, expected: &'a Expected) -> &'a [String] {
    if options.columns.is_empty() { &expected.trained_columns } else { &options.columns }
}

/// The names of `count` columns, or why they cannot be told. They are the known ones, perhaps less
/// the optional column or a data frame's index.
pub(super) fn names(
    count: usize,
    options: &ReadOptions,
    expected: &Expected,
) -> Result<Vec<String>, String> {
    let known = known_names(options, expected);
    if known.is_empty() {
        return Ok(numbered(count).collect());
    }
    let optional = expected.optional.as_ref().map(|column| &column.name);
    let required: Vec<_> = known.iter().filter(|name| Some(*name) != optional).cloned().collect();
    let without_index = |names: &[String]| -> Vec<String> {
        let is_index = |name: &String| is_unnamed(name) && !expected.names.contains(name);
        names.iter().filter(|name| !is_index(name)).cloned().collect()
    };
    let layouts = [known, &required, &without_index(known), &without_index(&required)];
    let mut fitting = layouts.into_iter().filter(|names| names.len() == count);
    let are_given = !options.columns.is_empty();
    let pixels = required.len();
    match fitting.next() {
        _ if !are_given && is_for_images(expected) && count == pixels + 1 => Err(format!(
            "a row has {count} cells and the model's images have {pixels}, so any could be the label; name them in a header or with {COLUMNS}, as in label,1,2,…,{pixels}"
        )),
        Some(names) if !are_given && fitting.any(|other| other != names) => Err(format!(
            "a row has {count} cells, so it lacks either the label or the unnamed index that the training file had; name them in a header or with {COLUMNS}"
        )),
        Some(names) => Ok(names.to_vec()),
        None => Err(format!(
            "the first row has {count} cells, but input without a header must have the {} columns {}{}",
            known.len(),
            listed(known),
            if required.len() < known.len() { ", or all but the label" } else { "" }
        )),
    }
}
