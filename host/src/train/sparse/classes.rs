//! Finding many classes before training, since a model cannot gain one later, and growing their tree.

use pairnet_core::cell::Missing;

use super::encode_sample;
use crate::Result;
use crate::options::{SchemaOptions, markers};
use crate::read::Data;
use crate::schema::{Rows, Schema};
use crate::sparse::forks;
use crate::table::Table;
use crate::target::{LabelReader, MAX_CLASSES, Target};
use crate::train::Observer;

/// The tree is grown on this many of the first rows.
const TREE_ROWS: usize = 20_000;

/// The names of all classes in the `column` of some data, in order.
pub(super) fn find_all(
    options: &SchemaOptions,
    column: &str,
    data: &Data,
    observer: &mut dyn Observer,
) -> Result<Vec<String>> {
    let target = Target::of_many_classes(column.to_owned(), &[], None);
    let markers = markers(options.missing.as_deref());
    let reader = LabelReader::new(&target, Missing::new(&markers).joining_spaces(true));
    let mut rows = 0;
    // Training will report any bad rows.
    let read = |table: &dyn Table| reader.read_column(table, &mut Vec::new());
    let count = |labels: Vec<f32>| {
        rows += labels.len();
        if observer.should_stop() {
            return Err(crate::Error::data("stopped before any row was learned"));
        }
        let found = reader.found_count();
        if found > MAX_CLASSES { target.check_found(found, rows) } else { Ok(()) }
    };
    data.open(options.expected())?.for_each(|| true, read, count)?;
    target.check_found(reader.found_count(), rows)?;
    Ok(reader.found_names())
}

/// Gives a schema of many classes the tree that suits the `sample`.
pub(super) fn grow_tree(schema: &mut Schema, sample: &[Box<dyn Table>], sample_len: usize) {
    let classes = schema.target().classes.len();
    if classes == 0 {
        return;
    }
    let len = sample_len.min(TREE_ROWS);
    let mut first = Rows::default();
    for rows in encode_sample(schema, sample).flatten() {
        first.extend(&rows, 0..rows.len().min(len - first.len()));
        if first.len() == len {
            break;
        }
    }
    schema.origin.target.forks = forks::grow(classes, &first);
}
