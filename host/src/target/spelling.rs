//! Which spellings are the same class, and which need no explaining.

use pairnet_core::cell::{ABSENT, Cell, MISSING, Missing, number};

use crate::text::spelling;

/// The pairs of a negative and a positive label that need no explaining, the likeliest first.
pub(super) const USUAL_PAIRS: [[&str; 2]; 5] =
    [["0", "1"], ["-1", "1"], ["-1", "+1"], ["no", "yes"], ["false", "true"]];

/// What two spellings of one of two classes have in common.
pub(crate) fn class_key(text: &str) -> String {
    let key = spelling(text.into()).to_lowercase();
    // NumPy writes 1 as 1.000000000000000000e+00.
    match key.strip_suffix("e+00") {
        Some(digits) if digits.contains('.') => spelling(digits.into()),
        _ => key,
    }
}

/// The name of one of many classes: the label's canonical spelling, with `+1` as `1` and `Yes` as
/// `yes`.
pub(crate) fn class_name(label: Cell) -> String {
    let name = spelling(label).replace('\0', "");
    match name.strip_prefix('+') {
        Some(unsigned) if label.number().is_some() => spelling(unsigned.into()),
        _ if is_usual(&name) => name.to_lowercase(),
        _ => name,
    }
}

/// Puts the names of classes in order: by size if all are numbers, and else alphabetically.
pub(crate) fn sort_classes(names: &mut [String]) {
    let size = |name: &String| number::parse(name.as_bytes());
    names.sort();
    if names.iter().all(|name| size(name).is_some()) {
        names.sort_by(|a, b| size(a).unwrap_or(0.0).total_cmp(&size(b).unwrap_or(0.0)));
    }
}

/// Whether a label is a positive without being named as one.
pub(crate) fn is_usual_positive(text: &str) -> bool {
    let key = class_key(text);
    USUAL_PAIRS.iter().any(|&[_, positive]| positive == key)
}

pub(super) fn is_usual_negative(text: &str) -> bool {
    let key = class_key(text);
    USUAL_PAIRS.iter().any(|&[negative, _]| negative == key)
}

/// Whether a label needs no explaining.
pub(crate) fn is_usual(text: &str) -> bool {
    is_usual_positive(text) || is_usual_negative(text)
}

/// Whether a label's cell gives no class. Taking 0 for missing is meant for the other columns.
pub(super) fn is_missing_label(cell: Cell, missing: Missing) -> bool {
    matches!(cell.category(missing), Ok(MISSING | ABSENT)) && !is_usual(&spelling(cell))
}
