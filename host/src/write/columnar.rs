//! Results as Parquet. A copied column keeps the type that it has in Parquet or Arrow, and one from
//! a text file is text.

use std::io::{self, Write};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, Float32Array, RecordBatch, StringArray, UInt32Array};
use arrow_schema::{ArrowError, DataType, Field, Schema, SchemaRef};
use arrow_select::interleave::interleave_record_batch;
use arrow_select::take::take;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use super::results::{OUTPUT, Results};
use crate::flag::WITH_COLUMNS;
use crate::table::decode_name;
use crate::text::{printable, quoted};
use crate::{Error, Result};

/// A row group is held in memory until it has this many bytes.
const GROUP_BYTES: usize = 64 << 20;

type Out<'a> = &'a mut (dyn Write + Send);

pub(super) fn batch(results: &Results) -> Result<RecordBatch> {
    results.check_names()?;
    let mut fields = Vec::new();
    let mut arrays: Vec<ArrayRef> = Vec::new();
    for &position in results.copied {
        let (field, array) = copy(results, position)?;
        fields.push(field.with_name(&results.table.header().names[position]));
        arrays.push(array);
    }
    for (at, name) in results.numbers.iter().enumerate() {
        let numbers = results.rows.iter().map(|row| row.map(|row| row.numbers[at]));
        fields.push(Field::new(name, DataType::Float32, true));
        arrays.push(Arc::new(Float32Array::from_iter(numbers)));
    }
    if let Some(name) = results.class {
        let classes = results.rows.iter().map(|row| row.map(|row| row.class));
        fields.push(Field::new(name, DataType::Utf8, true));
        arrays.push(Arc::new(StringArray::from_iter(classes)));
    }
    RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays).map_err(failure)
}

/// The chosen rows of one of the table's columns, with a field that has yet to be named.
fn copy(results: &Results, position: usize) -> Result<(Field, ArrayRef)> {
    if let Some((field, array)) = results.table.array(position) {
        let places = results.rows.iter().map(|row| row.map(|row| row.place as u32));
        let taken = take(&array, &UInt32Array::from_iter(places), None).and_then(without_codes);
        let taken = taken.map_err(failure)?;
        let field =
            Field::new("", taken.data_type().clone(), true).with_metadata(field.metadata().clone());
        return Ok((field, taken));
    }
    let column = results.table.column(position)?;
    let mut text = Vec::new();
    let texts = results.rows.iter().map(|row| {
        text.clear();
        column.push_text(row.as_ref()?.place, &mut text);
        (!text.is_empty()).then(|| decode_name(&text))
    });
    Ok((Field::new("", DataType::Utf8, true), Arc::new(StringArray::from_iter(texts))))
}

/// The values themselves, since one file of a folder may code a column that another does not.
fn without_codes(array: ArrayRef) -> Result<ArrayRef, ArrowError> {
    match array.as_any_dictionary_opt() {
        Some(coded) => take(coded.values(), coded.keys(), None),
        None => Ok(array),
    }
}

/// The `rows` of some `batches`, each given by its batch and its place there.
pub(super) fn gather(batches: &[&RecordBatch], rows: &[(usize, usize)]) -> Result<RecordBatch> {
    let Some(&(first, _)) = rows.first() else { return Ok(batches[0].slice(0, 0)) };
    let first = batches[first];
    // A table without rows has no types, so its batch is replaced by one that has.
    let typed = batches.iter().map(|&batch| if batch.num_rows() == 0 { first } else { batch });
    let batches: Vec<_> = typed.collect();
    for batch in &batches {
        check_alike(first.schema_ref(), batch.schema_ref())?;
    }
    interleave_record_batch(&batches, rows).map_err(failure)
}

fn check_alike(first: &Schema, later: &Schema) -> Result<()> {
    let advice = format!("score them apart, or choose the columns with {WITH_COLUMNS}");
    for (first, later) in first.fields().iter().zip(later.fields()) {
        if first.data_type() != later.data_type()
            || !first.name().eq_ignore_ascii_case(later.name())
        {
            let [first, later] = [first, later].map(|field| {
                format!("{} ({})", quoted(field.name()), printable(&field.data_type().to_string()))
            });
            return Err(Error::data(format!(
                "one input has the column {first} where another has {later}; {advice}"
            )));
        }
    }
    if first.fields().len() != later.fields().len() {
        return Err(Error::data(format!("the inputs differ in their columns; {advice}")));
    }
    Ok(())
}

/// A Parquet file, which takes its types from the first batch that has rows.
pub(crate) struct Writer<'a> {
    /// The output, until the file has begun.
    out: Option<Out<'a>>,
    file: Option<ArrowWriter<Out<'a>>>,
    schema: SchemaRef,
}

impl<'a> Writer<'a> {
    pub(super) fn new(out: Out<'a>) -> Self {
        Self { out: Some(out), file: None, schema: Arc::new(Schema::empty()) }
    }

    pub(super) fn write(&mut self, batch: RecordBatch) -> Result<()> {
        if self.file.is_none() {
            self.schema = batch.schema();
        }
        if batch.num_rows() == 0 {
            return Ok(());
        }
        check_alike(&self.schema, batch.schema_ref())?;
        let file = self.file()?;
        file.write(&batch).map_err(failure)?;
        if file.in_progress_size() > GROUP_BYTES {
            file.flush().map_err(failure)?;
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<()> {
        self.file()?.finish().map(drop).map_err(failure)
    }

    fn file(&mut self) -> Result<&mut ArrowWriter<Out<'a>>> {
        if let Some(out) = self.out.take() {
            let mut properties = WriterProperties::builder().set_compression(Compression::SNAPPY);
            // Predictions seldom repeat, so looking for a dictionary would only take time.
            for field in self.schema.fields().iter().filter(|it| it.data_type().is_floating()) {
                properties =
                    properties.set_column_dictionary_enabled(field.name().as_str().into(), false);
            }
            let file = ArrowWriter::try_new(out, self.schema.clone(), Some(properties.build()));
            self.file = Some(file.map_err(failure)?);
        }
        self.file.as_mut().ok_or_else(|| failure("the file could not be begun"))
    }
}

fn failure(cause: impl ToString) -> Error {
    Error::io(OUTPUT)(io::Error::other(printable(&cause.to_string())))
}
