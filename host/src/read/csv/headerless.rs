//! Naming the columns of input that has no header.

use pairnet_core::cell::DEFAULT_MISSING;

use crate::read::{Expected, Format, ReadOptions};
use crate::table::is_unnamed;
use crate::text::{listed, quoted};

/// Whether training read IDX, which says nothing of whether text has a header or where its label is.
pub(super) fn is_for_images(expected: &Expected) -> bool {
    expected.dialect.format == Format::Idx
}

/// The names that the columns have, if any.
pub(super) fn known_names<'a>(options: &'a ReadOptions, expected: &'a Expected) -> &'a [String] {
    if options.columns.is_empty() { &expected.trained_columns } else { &options.columns }
}

/// A name for each cell of the first `row`, or why they cannot be told.
pub(super) fn names(
    row: &[String],
    options: &ReadOptions,
    expected: &Expected,
) -> Result<Vec<String>, String> {
    let (count, known) = (row.len(), known_names(options, expected));
    if known.is_empty() {
        return Ok((1..=count).map(|number| number.to_string()).collect());
    }
    let is_label = |name: &String| expected.optional.as_ref().is_some_and(|it| it.name == *name);
    let is_index = |name: &String| is_unnamed(name) && !expected.names.contains(name);
    let without = |(label, index): (bool, bool)| {
        let is_kept = |name: &&String| !(label && is_label(name) || index && is_index(name));
        Vec::from_iter(known.iter().filter(is_kept).cloned())
    };
    let layouts = [(false, false), (true, false), (false, true), (true, true)].map(without);
    let (are_given, unlabelled) = (!options.columns.is_empty(), layouts[1].len());
    let mut fitting = layouts.into_iter().filter(|names| names.len() == count);
    match fitting.next() {
        _ if is_for_images(expected) && !are_given && count == unlabelled + 1 => Err(format!(
            "a row has {count} cells and the model's images have {unlabelled}, so any could be the label; name them in a header or with --columns, as in label,1,2,…,{unlabelled}"
        )),
        Some(names) if !are_given && fitting.any(|other| other != names) => Err(format!(
            "a row has {count} cells, so it lacks either the label or the unnamed index that the training file had; name them in a header or with --columns"
        )),
        Some(names) => match names.iter().position(is_label).map(|at| &row[at]) {
            Some(cell) if !are_given && !options.no_header && is_heading(cell, expected) => {
                Err(format!(
                    "the first row has {} for its label, as a header would, but the model's columns are {}; remove that line, or if it is data, add --no-header",
                    quoted(cell),
                    listed(known)
                ))
            }
            _ => Ok(names),
        },
        None => Err(format!(
            "the first row has {count} cells, but input without a header must have the {} columns {}{}",
            known.len(),
            listed(known),
            if unlabelled < known.len() { ", or all but the label" } else { "" }
        )),
    }
}

/// Whether a cell in the label's place is a word, and neither a class nor missing.
fn is_heading(cell: &str, expected: &Expected) -> bool {
    let accepts = expected.optional.as_ref().and_then(|column| column.accepts.as_ref());
    cell.starts_with(char::is_alphabetic)
        && !DEFAULT_MISSING.contains(&cell)
        && accepts.is_some_and(|accepts| !accepts(cell))
}
