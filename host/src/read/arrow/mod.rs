//! Arrow record batches as tables: the way in for data frames and for Parquet.
//!
//! ```
//! use std::sync::Arc;
//!
//! use pairnet::read::arrow::{self, arrow_array::*};
//!
//! let site: ArrayRef = Arc::new(StringArray::from(vec!["news", "shop"]));
//! let click: ArrayRef = Arc::new(BooleanArray::from(vec![false, true]));
//! let batch = RecordBatch::try_from_iter([("site", site), ("click", click)]).unwrap();
//! let data = arrow::data(batch.schema(), vec![batch]);
//! assert_eq!(pairnet::Training::default().run(&data).unwrap().1.rows, 2);
//! ```

mod column;
pub(super) mod logical;
mod text;

use std::sync::{Arc, Mutex, OnceLock};

pub use arrow_array;
use arrow_array::{ArrayRef, RecordBatch, RecordBatchIterator, RecordBatchReader};
pub use arrow_schema;
use arrow_schema::{FieldRef, Schema, SchemaRef};
pub(super) use column::{ArrowColumn, LastDictionary};

use super::{Data, Dialect, Input, Piece, Pieces, piece};
use crate::table::{Column, Header, NoRows, Rules, Table};
use crate::text::{printable, quoted};
use crate::{Error, Result};

/// What messages call data that is in memory.
const SOURCE: &str = "the data";

/// Batches of one schema as data that can be read any number of times.
pub fn data(schema: SchemaRef, batches: Vec<RecordBatch>) -> Data {
    let read = move || {
        let batches = batches.clone().into_iter().map(Ok);
        Ok(pieces(RecordBatchIterator::new(batches, schema.clone())))
    };
    Data::new([Input::Tables(Arc::new(read))])
}

/// A stream of batches as data that, like a pipe, can be read once.
pub fn stream(reader: impl RecordBatchReader + Send + 'static) -> Data {
    Data::new([Input::Once(Arc::new(Mutex::new(Some(pieces(reader)))))])
}

/// One batch as one table.
pub fn table(batch: RecordBatch) -> Box<dyn Table> {
    Box::new(ArrowTable::new(batch.clone(), 0, Shared::new(&batch.schema())))
}

/// Cuts batches into pieces, without copying them.
pub fn pieces(reader: impl RecordBatchReader + Send + 'static) -> Pieces {
    let shared = Shared::new(&reader.schema());
    let first = no_rows(&shared.header);
    let most = piece_rows(&shared.header);
    let refuse = |cause: &str| vec![Err(Error::data(format!("{SOURCE}: {}", printable(cause))))];
    let mut next_row = 0;
    let rest = reader.flat_map(move |batch| {
        let batch = match batch {
            Ok(batch) if batch.num_columns() == shared.header.names.len() => batch,
            Ok(_) => return refuse("the batches differ in their columns"),
            Err(error) => return refuse(&error.to_string()),
        };
        let mut pieces = Vec::new();
        for start in (0..batch.num_rows()).step_by(most) {
            let len = most.min(batch.num_rows() - start);
            let table = ArrowTable::new(batch.slice(start, len), next_row, shared.clone());
            pieces.push(Ok(piece(|| Ok(table))));
            next_row += len as u64;
        }
        pieces
    });
    Box::new([Ok(first)].into_iter().chain(rest))
}

pub(super) fn header(source: &str, schema: &Schema) -> Arc<Header> {
    let names = schema.fields().iter().map(|field| field.name().clone()).collect();
    Arc::new(Header::new(source, names, Dialect::default()))
}

pub(super) fn no_rows(header: &Arc<Header>) -> Piece {
    let table = NoRows(header.clone());
    piece(|| Ok(table))
}

/// The rows of a piece: few enough that their values stay in a core's own cache.
pub(super) fn piece_rows(header: &Header) -> usize {
    ((32 << 10) / header.names.len().max(1)).clamp(256, 4096)
}

/// The error for a column that cannot be read.
pub(super) fn refusal(header: &Header, column: usize, cause: &str) -> Error {
    let name = quoted(&header.names[column]);
    Error::data(format!("{}, column {name}: {cause}", header.source))
}

/// What all tables of one input share.
struct Shared {
    header: Arc<Header>,
    dictionaries: Vec<LastDictionary>,
}

impl Shared {
    fn new(schema: &Schema) -> Arc<Self> {
        let dictionaries = schema.fields().iter().map(|_| LastDictionary::default()).collect();
        Arc::new(Self { header: header(SOURCE, schema), dictionaries })
    }
}

/// Some rows of a batch. A column is looked at only when it is asked for, so the others may be of
/// any type.
struct ArrowTable {
    batch: RecordBatch,
    first_row: u64,
    shared: Arc<Shared>,
    rules: Rules,
    columns: Vec<OnceLock<Result<ArrowColumn, String>>>,
}

impl ArrowTable {
    fn new(batch: RecordBatch, first_row: u64, shared: Arc<Shared>) -> Self {
        let columns = batch.columns().iter().map(|_| OnceLock::new()).collect();
        Self { batch, first_row, shared, rules: Rules::default(), columns }
    }
}

impl Table for ArrowTable {
    fn header(&self) -> &Arc<Header> {
        &self.shared.header
    }

    fn rows(&self) -> usize {
        self.batch.num_rows()
    }

    fn column(&self, column: usize) -> Result<Column<'_>> {
        let convert = || {
            let mut array = self.batch.column(column).clone();
            if !self.rules.is_first() {
                array = logical::spelled(&array, self.batch.schema_ref().field(column))?;
            }
            ArrowColumn::new(&array, &self.shared.dictionaries[column])
        };
        let converted = self.columns[column].get_or_init(convert).as_ref();
        converted.map(ArrowColumn::column).map_err(|cause| refusal(self.header(), column, cause))
    }

    fn array(&self, column: usize) -> Option<(FieldRef, ArrayRef)> {
        Some((self.batch.schema_ref().fields()[column].clone(), self.batch.column(column).clone()))
    }

    fn position(&self, row: usize) -> String {
        format!("row {}", self.first_row + row as u64 + 1)
    }

    fn use_first_rules(&mut self) {
        self.rules = Rules::First;
    }
}
