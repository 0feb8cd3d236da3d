//! From a list of columns as a user writes it, such as `site,2-14`, to their positions.

use super::Header;
use crate::Result;

/// A name that holds more commas than this cannot be given in a list.
const MOST_COMMAS: usize = 7;

/// The positions of a list of columns and ranges. A name that holds commas may come in parts.
pub fn resolve(header: &Header, names: &[String]) -> Result<Vec<usize>> {
    let mut positions = Vec::new();
    for name in rejoin(names, |name| !matches!(header.find(name), Ok(None))) {
        match (header.find(&name)?, range_ends(header, &name)) {
            (None, Some((first, last))) if first <= last => positions.extend(first..=last),
            _ => positions.push(header.position(&name)?),
        }
    }
    Ok(positions)
}

/// For text like `2-14`, the positions of the columns that are named by those two numbers.
fn range_ends(header: &Header, text: &str) -> Option<(usize, usize)> {
    let position = |number: &str| {
        number.trim().parse::<usize>().ok()?;
        header.find(number).ok()?
    };
    let (first, last) = text.split_once('-')?;
    Some((position(first)?, position(last)?))
}

/// A list that was split at commas, with the known names that hold commas made whole again.
pub(crate) fn rejoin(mut parts: &[String], is_known: impl Fn(&String) -> bool) -> Vec<String> {
    let mut names = Vec::new();
    while !parts.is_empty() {
        let joined = |len: usize| parts[..len].join(",");
        let longest = parts.len().min(MOST_COMMAS + 1);
        let len = (1..=longest).find(|&len| is_known(&joined(len))).unwrap_or(1);
        names.push(joined(len));
        parts = &parts[len..];
    }
    names
}
