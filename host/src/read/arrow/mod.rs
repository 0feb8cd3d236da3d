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
mod text;

use std::sync::{Arc, Mutex, OnceLock};

pub use arrow_array;
use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
pub use arrow_schema;
use arrow_schema::{Schema, SchemaRef};
pub(super) use column::{Adapted, LastDictionary};

use super::{Data, Dialect, Input, Piece, Pieces};
use crate::table::{Column, Header, NoRows, Table};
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
    Box::new(Slice::new(batch.clone(), 0, Shared::new(&batch.schema())))
}

/// Cuts batches into pieces, without copying them.
pub fn pieces(reader: impl RecordBatchReader + Send + 'static) -> Pieces {
    let (shared, mut next_row) = (Shared::new(&reader.schema()), 0);
    let (no_rows, most) = (no_rows(&shared.header), piece_rows(&shared.header));
    let mut cut = move |batch: RecordBatch| {
        if batch.num_columns() != shared.header.names.len() {
            return vec![Err(Error::data(format!(
                "{SOURCE}: the batches differ in their columns"
            )))];
        }
        let piece = |start: usize| -> Result<Piece> {
            let rows = batch.slice(start, most.min(batch.num_rows() - start));
            let slice = Slice::new(rows, next_row + start as u64, shared.clone());
            Ok(Box::new(|| Ok(Box::new(slice))))
        };
        let pieces = (0..batch.num_rows()).step_by(most).map(piece).collect();
        next_row += batch.num_rows() as u64;
        pieces
    };
    Box::new([Ok(no_rows)].into_iter().chain(reader.flat_map(move |batch| match batch {
        Ok(batch) => cut(batch),
        Err(error) => vec![Err(Error::data(printable(&format!("{SOURCE}: {error}"))))],
    })))
}

pub(super) fn header(source: &str, schema: &Schema) -> Arc<Header> {
    let names = schema.fields().iter().map(|field| field.name().clone()).collect();
    Arc::new(Header::new(source, names, Dialect::default()))
}

pub(super) fn no_rows(header: &Arc<Header>) -> Piece {
    let table = NoRows(header.clone());
    Box::new(|| Ok(Box::new(table)))
}

/// The rows of a piece: few enough that their values stay in a core's own cache.
pub(super) fn piece_rows(header: &Header) -> usize {
    ((32 << 10) / header.names.len().max(1)).clamp(256, 4096)
}

/// The error for a column that cannot be read.
pub(super) fn refusal(header: &Header, column: usize, cause: &str) -> Error {
    let (source, name) = (&header.source, quoted(&header.names[column]));
    Error::data(format!("{source}, column {name}: {}", printable(cause)))
}

/// What all slices of one input share.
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
struct Slice {
    batch: RecordBatch,
    first_row: u64,
    shared: Arc<Shared>,
    columns: Vec<OnceLock<Result<Adapted, String>>>,
}

impl Slice {
    fn new(batch: RecordBatch, first_row: u64, shared: Arc<Shared>) -> Self {
        let columns = batch.columns().iter().map(|_| OnceLock::new()).collect();
        Self { batch, first_row, shared, columns }
    }
}

impl Table for Slice {
    fn header(&self) -> &Arc<Header> {
        &self.shared.header
    }

    fn rows(&self) -> usize {
        self.batch.num_rows()
    }

    fn column(&self, column: usize) -> Result<Column<'_>> {
        let adapt = || Adapted::new(self.batch.column(column), &self.shared.dictionaries[column]);
        let adapted = self.columns[column].get_or_init(adapt).as_ref();
        adapted.map(Adapted::column).map_err(|cause| refusal(self.header(), column, cause))
    }

    fn position(&self, row: usize) -> String {
        format!("row {}", self.first_row + row as u64 + 1)
    }
}
