//! Binding names to columns: those in a file's header, and the keys of a row that comes by itself.
//!
//! Both follow one rule, which [`Slot`] holds. Surrounding spaces and letter case do not matter, but
//! the exact spelling beats any other, and two equally good spellings are an error.

use std::collections::HashMap;

use super::{Dialect, Header};

/// The best match so far for one column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Slot<T> {
    /// Nothing has named the column.
    Empty,
    /// One name matched better than any other.
    Bound {
        /// What that name came with.
        value: T,
        /// Whether it had the column's letter case.
        is_exact: bool,
    },
    /// The best names matched equally well.
    Ambiguous {
        /// Whether they had the column's letter case.
        is_exact: bool,
    },
}

impl<T> Slot<T> {
    /// Counts in one more name for the column, which comes with `value`.
    #[inline]
    pub(super) fn offer(&mut self, value: T, is_exact: bool) {
        match *self {
            Self::Bound { is_exact: was_exact, .. } | Self::Ambiguous { is_exact: was_exact }
                if was_exact == is_exact =>
            {
                *self = Self::Ambiguous { is_exact };
            }
            Self::Bound { is_exact: true, .. } | Self::Ambiguous { is_exact: true } => {}
            _ => *self = Self::Bound { value, is_exact },
        }
    }
}

/// Binds the keys of rows, such as JSON objects, to a list of columns.
#[derive(Debug)]
pub struct Binder {
    columns: Header,
    /// The position of each name, which spares most keys the folding of their letter case.
    exact: HashMap<String, usize>,
}

impl Binder {
    /// A binder for the columns of these names.
    pub fn new(names: Vec<String>) -> Self {
        let exact = names.iter().cloned().zip(0..).collect();
        Self { columns: Header::new("the model", names, Dialect::default()), exact }
    }

    /// The columns' names.
    #[inline]
    pub fn names(&self) -> &[String] {
        &self.columns.names
    }

    /// Whether a key names one of the columns.
    pub fn knows(&self, key: &str) -> bool {
        self.find(key).is_some()
    }

    /// Offers each of a row's values to the column that its key names, if any. `slots` has one
    /// for each column.
    #[inline]
    pub fn bind<'k, T>(&self, row: impl IntoIterator<Item = (&'k str, T)>, slots: &mut [Slot<T>]) {
        // Keys mostly come in the columns' order, so the one after the last is tried first.
        let mut next = 0;
        for (key, value) in row {
            let is_next = self.names().get(next).is_some_and(|name| name == key);
            let found = if is_next { Some((next, true)) } else { self.find(key) };
            if let Some((column, is_exact)) = found {
                slots[column].offer(value, is_exact);
                next = column + 1;
            }
        }
    }

    /// The column that a key names, and whether in its exact spelling.
    fn find(&self, key: &str) -> Option<(usize, bool)> {
        match self.exact.get(key.trim()) {
            Some(&column) => Some((column, true)),
            None => Some((self.columns.find(key).ok()??, false)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_and_a_header_bind_by_the_same_rule() {
        let binder = Binder::new(vec!["site".to_owned()]);
        for (keys, expected) in [
            (&["other"][..], Ok(None)),
            (&["other", " SITE "], Ok(Some(1))),
            (&["Site", "SITE", "site", "sitE"], Ok(Some(2))),
            (&["Site", "SITE"], Err(())),
            (&["site", " site", "Site"], Err(())),
        ] {
            let mut slots = [Slot::Empty];
            binder.bind(keys.iter().copied().zip(0..), &mut slots);
            let bound = match slots[0] {
                Slot::Empty => Ok(None),
                Slot::Bound { value, .. } => Ok(Some(value)),
                Slot::Ambiguous { .. } => Err(()),
            };
            assert_eq!(bound, expected, "{keys:?}");
            let names = keys.iter().map(|&key| key.to_owned()).collect();
            let header = Header::new("a file", names, Dialect::default());
            assert_eq!(header.find("site").map_err(drop), expected, "{keys:?}");
        }
    }
}
