//! Reading the text that a user gives for one column of a context.

use std::io::Cursor;

use crate::read::{self, Bytes, Expected, Notation, ReadOptions};
use crate::schema::Schema;
use crate::table::{Dialect, Entry, Format, Header};
use crate::text::{listed, quoted, spelling};
use crate::{Error, Result};

/// The weighted cells that the text stands for.
pub(super) struct Given {
    /// A position among the schema's columns.
    pub column: usize,
    pub items: Vec<(String, f32)>,
}

impl Given {
    /// Reads `text` as it would have been read in the training file, unless `options` say otherwise.
    pub fn read(schema: &Schema, name: &str, text: &str, options: &ReadOptions) -> Result<Self> {
        let Expected { names, dialect, comma_lists, .. } = schema.expected();
        let header = Header::new("the model", names, dialect);
        let Some(column) = header.find(name)? else {
            let cause = format!("the model has no such column, only {}", listed(&header.names));
            return Err(refusal(name, &cause));
        };
        if dialect.format.is_open() {
            let items = features(text).map_err(|error| refusal(name, error.message().as_part()))?;
            return Ok(Self { column, items });
        }
        let written = Dialect {
            delimiter: options.delimiter.or(dialect.delimiter),
            decimal: options.decimal.or(dialect.decimal),
            ..dialect.to_owned()
        };
        let is_comma_list = comma_lists.contains(&header.names[column]);
        let mut text = text.to_owned();
        let mut plain = Vec::new();
        if !is_comma_list
            && let Some(notation) = Notation::of(&written)
            && notation.respell(text.as_bytes(), &mut plain)
        {
            text = String::from_utf8_lossy(&plain).into_owned();
        }
        Ok(Self { column, items: vec![(text, 1.0)] })
    }
}

/// The features of one namespace of Vowpal Wabbit. Those of a field of libffm are spelled alike.
fn features(text: &str) -> Result<Vec<(String, f32)>> {
    if text.contains(['|', '\n', '\r']) {
        return Err(Error::data("give the features of one namespace, as in 'a b:0.5'"));
    }
    let line = Bytes::new("its features", Cursor::new(format!("|own {text}\n")))?;
    let options = ReadOptions { format: Some(Format::Vw), ..ReadOptions::default() };
    let mut all = Vec::new();
    for piece in read::pieces(line, &options, &Expected::default())? {
        let table = piece?()?;
        if let Some(fault) = table.faults().first() {
            return Err(Error::data(fault.cause.clone()));
        }
        let (_, column) = table.named("own")?;
        for row in (0..table.rows()).filter(|&row| column.has(row)) {
            match column.get(row) {
                Entry::Cell(cell) => all.push((spelling(cell), 1.0)),
                Entry::List(items) => {
                    all.extend(items.iter().map(|&(cell, weight)| (spelling(cell), weight)))
                }
            }
        }
    }
    Ok(all)
}

pub(super) fn refusal(column: &str, cause: &str) -> Error {
    Error::usage(format!("the context's {}: {cause}", quoted(column)))
}
