//! Which spellings are the same class, and which need no explaining.

use pairnet_core::cell::{ABSENT, Cell, MISSING, Missing, number};

use crate::text::spelling;

const POSITIVES: [&str; 4] = ["1", "+1", "true", "yes"];
const NEGATIVES: [&str; 4] = ["0", "-1", "false", "no"];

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
    POSITIVES.contains(&&*class_key(text))
}

pub(super) fn is_usual_negative(text: &str) -> bool {
    NEGATIVES.contains(&&*class_key(text))
}

/// Whether a label needs no explaining.
pub(crate) fn is_usual(text: &str) -> bool {
    is_usual_positive(text) || is_usual_negative(text)
}

/// Whether a label's cell gives no class. Taking 0 for missing is meant for the other columns.
pub(super) fn is_missing_label(cell: Cell, missing: Missing) -> bool {
    matches!(cell.category(missing), Ok(MISSING | ABSENT)) && !is_usual(&spelling(cell))
}

/// Whether data with these two classes should name them, which a front end that knows each row's
/// class can choose. If not, 0 and 1 serve: either they are a usual pair, or reading could not tell
/// them from each other or from a missing cell.
pub fn needs_names(negative: &str, positive: &str, missing: Missing) -> bool {
    let is_missing = |text: &str| Cell::from(text).category(missing) == Ok(MISSING);
    let are_usual = is_usual_positive(positive) && is_usual_negative(negative);
    let are_alike = class_key(negative) == class_key(positive);
    !(are_usual || are_alike || is_missing(negative) || is_missing(positive))
}
