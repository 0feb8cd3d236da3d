//! The names of an input's columns, and finding a column by its name.

use std::collections::HashMap;

use encoding_rs::WINDOWS_1252;

use super::{Dialect, Format, Slot};
use crate::flag::{DELIMITER, FORMAT, KIND, LABEL_FILE, NO_HEADER};
use crate::text::{listed, printable, quoted};
use crate::{Error, Result};

/// The names of an input's columns, and how it was read.
#[derive(Debug)]
pub struct Header {
    /// The input, as messages name it.
    pub source: String,
    /// The columns' names, without surrounding spaces.
    pub names: Vec<String>,
    /// What a model remembers about the input, so that later ones need no options repeated.
    pub dialect: Dialect,
    /// How many of the first columns all tables of the input have: all, unless its format can grow.
    pub(crate) common: usize,
    /// The positions of the names that have each [`name_key`].
    by_key: HashMap<String, Vec<usize>>,
}

impl Header {
    /// The header of the input called `source`.
    pub fn new(source: &str, names: Vec<String>, dialect: Dialect) -> Self {
        let names: Vec<_> = names.iter().map(|name| tidy_name(name)).collect();
        let mut by_key = HashMap::<_, Vec<_>>::new();
        for (position, name) in names.iter().enumerate() {
            by_key.entry(name_key(name)).or_default().push(position);
        }
        Self { source: printable(source), common: names.len(), names, dialect, by_key }
    }

    /// The position of a column, if there is one. Letter case matters only where two names differ
    /// in nothing else, or might in a later row.
    pub fn find(&self, name: &str) -> Result<Option<usize>> {
        let Some(alike) = self.by_key.get(&name_key(name)) else {
            return Ok(self.find_garbled(name));
        };
        let mut slot = Slot::Empty;
        for &position in alike {
            let is_exact = self.names[position] == name.trim();
            if is_exact || !self.dialect.format.is_open() {
                slot.offer(position, is_exact);
            }
        }
        match slot {
            Slot::Empty => Ok(None),
            Slot::Bound { value, .. } => Ok(Some(value)),
            Slot::Ambiguous { .. } => Err(Error::data(format!(
                "{}: {} columns are named {}; give each its own name",
                self.source,
                alike.len(),
                quoted(name)
            ))),
        }
    }

    /// A model of format version 1 has U+FFFD in a name for the bytes that were not UTF-8.
    fn find_garbled(&self, name: &str) -> Option<usize> {
        if !name.contains(char::REPLACEMENT_CHARACTER) {
            return None;
        }
        self.names
            .iter()
            .position(|own| String::from_utf8_lossy(&WINDOWS_1252.encode(own).0) == name)
    }

    /// The position of a column that must be there.
    pub fn position(&self, name: &str) -> Result<usize> {
        self.find(name)?.ok_or_else(|| self.lacks(&format!("no column is named {}", quoted(name))))
    }

    /// The error for a column that is not there, with those that are.
    pub fn lacks(&self, what: &str) -> Error {
        let hint = if self.dialect.delimiter.is_some() && !self.dialect.headerless {
            format!(" (if these are not the names, see {NO_HEADER}, {DELIMITER} and {FORMAT})")
        } else if self.dialect.format == Format::Idx {
            format!(
                " (images need {} or {}, and {LABEL_FILE})",
                KIND.with("softmax"),
                KIND.with("mlp")
            )
        } else {
            String::new()
        };
        let columns = listed(&self.names);
        Error::data(format!("{}: {what}; the columns are {columns}{hint}", self.source))
    }

    /// Whether a column is no field unless the user asks: a row's tag, or a data frame's index.
    pub fn is_incidental(&self, position: usize) -> bool {
        position < self.dialect.format.own_columns().len() || is_index(&self.names, position)
    }
}

/// Whether a column is a data frame's index: one without a name that comes before all with one, or
/// one that Arrow calls so.
pub(crate) fn is_index(names: &[String], position: usize) -> bool {
    let name = &names[position];
    is_unnamed(name)
        && (name.starts_with("__") || names[..position].iter().rev().all(|name| is_unnamed(name)))
}

/// The name that some bytes spell. If they are not UTF-8 they are taken for Windows-1252, which has
/// a character for every byte, so that names in any other encoding stay apart too.
pub(crate) fn decode_name(bytes: &[u8]) -> String {
    match str::from_utf8(bytes) {
        Ok(name) => name.to_owned(),
        Err(_) => WINDOWS_1252.decode_without_bom_handling(bytes).0.into_owned(),
    }
}

/// What two spellings of one column's name have in common.
pub fn name_key(name: &str) -> String {
    name.trim().to_lowercase()
}

/// A column's name as a header and a model hold it: with no zero bytes or surrounding spaces.
pub(crate) fn tidy_name(name: &str) -> String {
    name.replace('\0', "").trim().to_owned()
}

/// Whether a name is empty, or one that pandas gives to a column without any.
pub(crate) fn is_unnamed(name: &str) -> bool {
    let number = name.strip_prefix("Unnamed: ").or(name.strip_prefix("__index_level_"));
    name.is_empty() || number.is_some_and(|it| it.trim_end_matches('_').parse::<u32>().is_ok())
}
