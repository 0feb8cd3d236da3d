//! Parquet files, through the Arrow adapter.
//!
//! A column of a row group can only be decoded from front to back, so each has its own decoder,
//! which the group's pieces share. Threads work on different columns, and a column that no one asks
//! for is never read.

mod footer;
mod thrift;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use arrow_array::ArrayRef;
use arrow_schema::FieldRef;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use super::arrow::{self, ArrowColumn, LastDictionary, logical};
use super::stream::Meter;
use super::{MAX_COLUMNS, Pieces, piece};
use crate::table::{Column, Header, Rules, Table};
use crate::text::printable;
use crate::{Error, Result};

/// `meter` is told of each piece's share of the file's bytes.
pub(super) fn pieces(name: &str, file: File, meter: Meter, rules: Rules) -> Result<Pieces> {
    let len = file.metadata().map_err(Error::io(name))?.len();
    let file = SharedFile { file: Arc::new(Mutex::new(file)), len, position: 0 };
    let refuse = |cause: String| Error::data(format!("{name}: {cause}"));
    let metadata = guarded(|| footer::describe(&file, rules)).map_err(refuse)?;
    let header = arrow::header(name, metadata.schema());
    let lens: Vec<_> =
        metadata.metadata().row_groups().iter().map(|group| group.num_rows() as u64).collect();
    let total = metadata.metadata().file_metadata().num_rows();
    if lens.iter().map(|&len| i128::from(len)).sum::<i128>() != total.into() {
        return Err(refuse(damaged("its counts of rows disagree")));
    } else if header.names.len() > MAX_COLUMNS {
        return Err(refuse(format!("the file has more than {MAX_COLUMNS} columns")));
    }
    if header.names.is_empty() && total == 0 {
        return Ok(Box::new(std::iter::empty()));
    }
    let no_rows = arrow::no_rows(&header);
    let most = arrow::piece_rows(&header);
    let wanted = header.names.iter().map(|_| AtomicBool::new(false)).collect();
    let source = Arc::new(Source { file, metadata, header, wanted });
    let mut next_row = 0;
    let pieces = lens.into_iter().enumerate().flat_map(move |(number, rows)| {
        let decoders = source.wanted.iter().map(|_| Mutex::default()).collect();
        let group =
            Arc::new(Group { source: source.clone(), number, first_row: next_row, decoders });
        let meter = meter.clone();
        next_row += rows;
        (0..rows).step_by(most).map(move |start| {
            let group = group.clone();
            let rows = (rows - start).min(most as u64) as usize;
            meter.fetch_add((len as f64 * rows as f64 / total as f64) as u64, Relaxed);
            piece(move || Ok(ParquetTable::new(group, start, rows)))
        })
    });
    Ok(Box::new([no_rows].into_iter().chain(pieces).map(Ok)))
}

/// What all pieces of one file share.
struct Source {
    file: SharedFile,
    metadata: ArrowReaderMetadata,
    header: Arc<Header>,
    /// The columns that have been asked for so far.
    wanted: Vec<AtomicBool>,
}

/// What the pieces of one row group share.
struct Group {
    source: Arc<Source>,
    number: usize,
    first_row: u64,
    decoders: Vec<Mutex<Decoder>>,
}

/// One column of one row group.
#[derive(Default)]
struct Decoder {
    reader: Option<ParquetRecordBatchReader>,
    next_row: u64,
    /// The arrays that were decoded on the way to later ones, by their first rows.
    waiting: HashMap<u64, ArrayRef>,
    /// Why no more can be decoded.
    fault: Option<String>,
    dictionary: LastDictionary,
}

/// One column of one piece.
struct Decoded {
    array: ArrayRef,
    /// Its cells, or why its type has none.
    cells: Result<ArrowColumn, String>,
}

impl Decoder {
    fn take(&mut self, table: &ParquetTable, column: usize) -> Result<Decoded, String> {
        while self.next_row <= table.start && self.fault.is_none() {
            self.fault = guarded(|| self.advance(&table.group, column)).err();
        }
        match self.waiting.remove(&table.start) {
            Some(array) if array.len() == table.rows => {
                let field = table.group.source.metadata.schema().field(column);
                let cells = logical::spelled(&array, field)
                    .and_then(|spelled| ArrowColumn::new(&spelled, &self.dictionary));
                Ok(Decoded { array, cells })
            }
            _ => Err(self.fault.clone().unwrap_or_else(|| damaged("its counts of rows disagree"))),
        }
    }

    fn advance(&mut self, group: &Group, column: usize) -> Result<(), ParquetError> {
        let Source { file, metadata, header, .. } = &*group.source;
        let reader = match &mut self.reader {
            Some(reader) => reader,
            none => none.insert(
                ParquetRecordBatchReaderBuilder::new_with_metadata(file.clone(), metadata.clone())
                    .with_row_groups(vec![group.number])
                    .with_projection(ProjectionMask::roots(metadata.parquet_schema(), [column]))
                    .with_batch_size(arrow::piece_rows(header))
                    .build()?,
            ),
        };
        let batch =
            reader.next().ok_or(ParquetError::EOF("the column ends early".to_owned()))??;
        self.waiting.insert(self.next_row, batch.column(0).clone());
        self.next_row += batch.num_rows() as u64;
        Ok(())
    }
}

/// Some rows of a row group, from `start` on.
struct ParquetTable {
    group: Arc<Group>,
    start: u64,
    rows: usize,
    columns: Vec<OnceLock<Result<Decoded, String>>>,
}

impl ParquetTable {
    /// Decodes the wanted columns that no other thread is at, and leaves the rest until they are used.
    fn new(group: Arc<Group>, start: u64, rows: usize) -> Self {
        let columns = group.decoders.iter().map(|_| OnceLock::new()).collect();
        let table = Self { group, start, rows, columns };
        for (column, wanted) in table.group.source.wanted.iter().enumerate() {
            if wanted.load(Relaxed)
                && let Ok(mut decoder) = table.group.decoders[column].try_lock()
            {
                table.columns[column].get_or_init(|| decoder.take(&table, column));
            }
        }
        table
    }

    fn decoded(&self, column: usize) -> Result<&Decoded, &String> {
        let decoded = self.columns[column].get_or_init(|| {
            self.group.source.wanted[column].store(true, Relaxed);
            let decoder = self.group.decoders[column].lock();
            decoder.unwrap_or_else(PoisonError::into_inner).take(self, column)
        });
        decoded.as_ref()
    }
}

impl Table for ParquetTable {
    fn header(&self) -> &Arc<Header> {
        &self.group.source.header
    }

    fn rows(&self) -> usize {
        self.rows
    }

    fn column(&self, column: usize) -> Result<Column<'_>> {
        let cells = self.decoded(column).and_then(|decoded| decoded.cells.as_ref());
        let refuse = |cause: &String| arrow::refusal(self.header(), column, cause);
        cells.map(ArrowColumn::column).map_err(refuse)
    }

    fn array(&self, column: usize) -> Option<(FieldRef, ArrayRef)> {
        let field = &self.group.source.metadata.schema().fields()[column];
        Some((field.clone(), self.decoded(column).ok()?.array.clone()))
    }

    fn position(&self, row: usize) -> String {
        format!("row {}", self.group.first_row + self.start + row as u64 + 1)
    }
}

fn damaged(cause: &str) -> String {
    format!("the file is damaged, cut short or not Parquet ({cause})")
}

/// Calls into the Parquet library, which meets some kinds of damage with a panic. Those become
/// errors too, though the program's panic hook still sees them.
fn guarded<T>(call: impl FnOnce() -> Result<T, ParquetError>) -> Result<T, String> {
    match panic::catch_unwind(AssertUnwindSafe(call)) {
        Ok(result) => result.map_err(|error| damaged(&printable(&error.to_string()))),
        Err(_) => Err(damaged("its contents contradict one another")),
    }
}

/// A file that several threads read, each at its own position.
#[derive(Clone)]
struct SharedFile {
    file: Arc<Mutex<File>>,
    len: u64,
    position: u64,
}

impl Read for SharedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.position))?;
        file.read(buffer).inspect(|&len| self.position += len as u64)
    }
}

impl Length for SharedFile {
    fn len(&self) -> u64 {
        self.len
    }
}

impl ChunkReader for SharedFile {
    type T = BufReader<Self>;

    fn get_read(&self, position: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::new(Self { position, ..self.clone() }))
    }

    fn get_bytes(&self, position: u64, len: usize) -> Result<::bytes::Bytes, ParquetError> {
        if len as u64 > self.len.saturating_sub(position) {
            return Err(ParquetError::EOF("a part lies past the end".to_owned()));
        }
        let mut bytes = vec![0; len];
        Self { position, ..self.clone() }.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_in_the_library_becomes_an_error() {
        let cause = guarded::<()>(|| panic!("an index is out of bounds")).unwrap_err();
        assert!(cause.starts_with("the file is damaged"), "{cause}");
    }
}
