//! What the tests of the readers share.

use std::io::{self, Cursor, Read};

use pairnet::core::cell::Cell;
use pairnet::read::{self, Bytes, Expected, ReadOptions};
use pairnet::table::{Entry, Table};
use pairnet::text::spelling;
use pairnet::{Data, Result, Training};

/// A pipe that gives at most so many bytes at a time.
pub struct Drip<R>(pub R, pub usize);

impl<R: Read> Read for Drip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = buffer.len().min(self.1);
        self.0.read(&mut buffer[..len])
    }
}

/// The tables of some content that arrives `step` bytes at a time.
pub fn tables(
    content: impl AsRef<[u8]>,
    step: usize,
    options: &ReadOptions,
    expected: &Expected,
) -> Result<Vec<Box<dyn Table>>> {
    let bytes = Bytes::new("input", Drip(Cursor::new(content.as_ref().to_vec()), step))?;
    read::pieces(bytes, options, expected)?.map(|piece| piece?()).collect()
}

/// Each row as `column=value` or `column=value*weight` for all that it holds, or as its fault.
pub fn described(tables: &[Box<dyn Table>]) -> Vec<String> {
    let describe = |table: &dyn Table, row: usize| {
        if let Some(fault) = table.faults().iter().find(|fault| fault.row == row) {
            return fault.error(table).to_string();
        }
        let mut parts = Vec::new();
        for (position, name) in table.header().names.iter().enumerate() {
            let column = table.column(position).unwrap();
            let items = match column.get(row) {
                Entry::Cell(Cell::Absent) => Vec::new(),
                Entry::Cell(cell) => vec![(cell, 1.0)],
                Entry::List(items) => items.to_vec(),
            };
            parts.extend(items.into_iter().map(|(cell, weight)| match weight {
                1.0 => format!("{name}={}", spelling(cell)),
                _ => format!("{name}={}*{weight}", spelling(cell)),
            }));
        }
        let importance = table.weights().get(row).filter(|&&importance| importance != 1.0);
        parts.extend(importance.map(|importance| format!("x{importance}")));
        parts.join(" ")
    };
    tables.iter().flat_map(|table| (0..table.rows()).map(|row| describe(&**table, row))).collect()
}

/// The rows of some content, as training reads them whether it comes whole or byte by byte.
#[track_caller]
pub fn rows_of(content: impl AsRef<[u8]>, options: &ReadOptions) -> Vec<String> {
    let expected = Training::default().schema.expected();
    let [whole, dripped] =
        [usize::MAX, 1].map(|step| described(&tables(&content, step, options, &expected).unwrap()));
    assert_eq!(whole, dripped);
    whole
}

/// The predictions for `data` of a model that is trained on `trained_on`.
#[track_caller]
pub fn predictions(training: &Training, trained_on: &Data, data: &Data) -> Vec<f32> {
    training.run(trained_on).unwrap().0.predictor().predict(data).unwrap()
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T>, words: &str) {
    let message = result.err().expect("it did not fail").to_string();
    assert!(message.contains(words), "{message}");
}
