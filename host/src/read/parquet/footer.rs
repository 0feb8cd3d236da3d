//! A Parquet file's footer: mending what some writers get wrong, and choosing each column's type.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, TimeUnit};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::{Encoding, LogicalType, Type};
use parquet::errors::ParquetError;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, ParquetMetaData, ParquetMetaDataReader,
};
use parquet::file::reader::ChunkReader;
use parquet::schema::types::ColumnDescriptor;

use super::{SharedFile, thrift};
use crate::read::arrow::logical::{PERIOD, UUID};
use crate::table::Rules;

/// Reads the footer, and asks that text which the file keeps in dictionaries stay in them.
pub(super) fn describe(
    file: &SharedFile,
    rules: Rules,
) -> Result<ArrowReaderMetadata, ParquetError> {
    let options = || ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let plain = ArrowReaderMetadata::load(file, options()).or_else(|error| {
        ArrowReaderMetadata::try_new(without_foreign_lists(file).ok_or(error)?.into(), options())
    })?;
    let is_coded = |chunk: &ColumnChunkMetaData| {
        let only =
            |encoding| chunk.page_encoding_stats_mask().is_some_and(|it| it.is_only(encoding));
        only(Encoding::RLE_DICTIONARY) || only(Encoding::PLAIN_DICTIONARY)
    };
    let declared = declared_fields(plain.metadata().file_metadata());
    let mut fields: Vec<_> = plain.schema().fields().iter().map(|it| Field::clone(it)).collect();
    for (leaf, column) in plain.parquet_schema().columns().iter().enumerate() {
        let field = &mut fields[plain.parquet_schema().get_column_root_idx(leaf)];
        if *field.data_type() == DataType::Utf8
            && plain.metadata().row_groups().iter().all(|group| is_coded(group.column(leaf)))
        {
            field
                .set_data_type(DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into()));
        } else if !rules.is_first() {
            *field = meant(field, column, declared.get(field.name()));
        }
    }
    let options = options().with_schema(Arc::new(Schema::new(fields)));
    ArrowReaderMetadata::try_new(mended(plain.metadata())?, options)
}

/// The footer, if it can be read once [a field of Dremio's](thrift) is hidden.
fn without_foreign_lists(file: &SharedFile) -> Option<ParquetMetaData> {
    let end = file.len.checked_sub(8)?;
    let tail = file.get_bytes(end, 8).ok()?;
    let len = u32::from_le_bytes(tail.strip_suffix(b"PAR1")?.try_into().ok()?);
    let mut footer = file.get_bytes(end.checked_sub(len.into())?, len as usize).ok()?.to_vec();
    thrift::hide_foreign_lists(&mut footer)?;
    ParquetMetaDataReader::decode_metadata(&footer).ok()
}

/// The field as its writer meant it, where Parquet's own type says less.
fn meant(field: &Field, column: &ColumnDescriptor, declared: Option<&Field>) -> Field {
    let retyped = |data_type| field.clone().with_data_type(data_type);
    match (field.data_type(), declared) {
        // Nanoseconds reach only from 1677 to 2262, and warehouses write 9999-12-31 for "never".
        (DataType::Timestamp(..), _) if column.physical_type() == Type::INT96 => {
            retyped(DataType::Timestamp(TimeUnit::Microsecond, None))
        }
        (DataType::FixedSizeBinary(16), _)
            if column.logical_type_ref() == Some(&LogicalType::Uuid) =>
        {
            let name = ("ARROW:extension:name".to_owned(), UUID.to_owned());
            field.clone().with_metadata(HashMap::from([name]))
        }
        (DataType::Int64, Some(own)) if matches!(own.data_type(), DataType::Duration(_)) => {
            retyped(own.data_type().clone())
        }
        (_, Some(own)) if matches!(own.extension_type_name(), Some(PERIOD | UUID)) => {
            field.clone().with_metadata(own.metadata().clone())
        }
        (DataType::List(item), Some(own)) => {
            let own_item = match own.data_type() {
                DataType::List(item) | DataType::LargeList(item) => Some(&**item),
                _ => None,
            };
            retyped(DataType::List(meant(item, column, own_item).into()))
        }
        _ => field.clone(),
    }
}

/// The fields that Arrow's or Spark's own notes in the footer describe, by name.
fn declared_fields(file: &FileMetaData) -> HashMap<String, Field> {
    let notes = file.key_value_metadata();
    let mut fields = HashMap::new();
    // The rows can be read without these notes, so ones that this library cannot parse are no error.
    if let Ok(schema) = parquet_to_arrow_schema(file.schema_descr(), notes) {
        fields.extend(
            schema.fields().iter().map(|field| (field.name().clone(), Field::clone(field))),
        );
    }
    let spark = notes
        .into_iter()
        .flatten()
        .find(|note| note.key == "org.apache.spark.sql.parquet.row.metadata");
    let spark = spark.and_then(|note| note.value.as_deref()).unwrap_or_default();
    let spark: serde_json::Value = serde_json::from_str(spark).unwrap_or_default();
    for field in spark["fields"].as_array().into_iter().flatten() {
        if let Some(name) = field["name"].as_str()
            && field["type"].as_str().is_some_and(|kind| kind.starts_with("interval "))
        {
            let duration = Field::new(name, DataType::Duration(TimeUnit::Microsecond), true);
            fields.insert(name.to_owned(), duration);
        }
    }
    fields
}

/// The footer without the zeros that some writers put for the count of all rows, or for the place
/// of a dictionary that is not there.
fn mended(footer: &Arc<ParquetMetaData>) -> Result<Arc<ParquetMetaData>, ParquetError> {
    let is_misplaced = |chunk: &ColumnChunkMetaData| chunk.dictionary_page_offset() == Some(0);
    let file = footer.file_metadata();
    let mut chunks = footer.row_groups().iter().flat_map(|group| group.columns());
    if file.num_rows() != 0 && !chunks.any(is_misplaced) {
        return Ok(footer.clone());
    }
    let mut groups = footer.row_groups().to_vec();
    for chunk in groups.iter_mut().flat_map(|group| group.columns_mut()) {
        if is_misplaced(chunk) {
            *chunk = chunk.clone().into_builder().set_dictionary_page_offset(None).build()?;
        }
    }
    let rows = match file.num_rows() {
        0 => groups.iter().fold(0, |sum: i64, group| sum.saturating_add(group.num_rows())),
        rows => rows,
    };
    let file = FileMetaData::new(file.version(), rows, None, None, file.schema_descr_ptr(), None);
    Ok(Arc::new(ParquetMetaData::new(file, groups)))
}

#[cfg(test)]
mod tests {
    use parquet::file::metadata::RowGroupMetaData;
    use parquet::schema::parser::parse_message_type;
    use parquet::schema::types::SchemaDescriptor;

    use super::*;

    #[test]
    fn zeros_for_the_rows_and_for_a_dictionary_are_mended() {
        let message = parse_message_type("message m { required int32 a; }").unwrap();
        let schema = Arc::new(SchemaDescriptor::new(message.into()));
        let chunk =
            ColumnChunkMetaData::builder(schema.column(0)).set_dictionary_page_offset(Some(0));
        let group = RowGroupMetaData::builder(schema.clone()).set_num_rows(6);
        let group = group.set_column_metadata(vec![chunk.build().unwrap()]).build().unwrap();
        let file = FileMetaData::new(1, 0, None, None, schema, None);
        let footer = mended(&Arc::new(ParquetMetaData::new(file, vec![group]))).unwrap();
        assert_eq!(footer.file_metadata().num_rows(), 6);
        assert_eq!(footer.row_group(0).column(0).dictionary_page_offset(), None);
    }
}
