//! Arrow and Parquet.

use std::sync::Arc;

use pairnet::read::arrow::arrow_array::types::*;
use pairnet::read::arrow::arrow_array::*;
use pairnet::read::{Format, ReadOptions, arrow};
use pairnet::{Data, Training};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;

use crate::reading::{assert_fails, described, predictions};
use crate::support;

fn batch(columns: Vec<(&str, ArrayRef)>) -> RecordBatch {
    let nullable = columns.into_iter().map(|(name, array)| (name, array, true));
    RecordBatch::try_from_iter_with_nullable(nullable).unwrap()
}

fn in_memory(batch: &RecordBatch) -> Data {
    arrow::data(batch.schema(), vec![batch.clone()])
}

fn parquet(batch: &RecordBatch, group_rows: usize, has_dictionaries: bool) -> Vec<u8> {
    let properties = WriterProperties::builder()
        .set_max_row_group_row_count(Some(group_rows))
        .set_dictionary_enabled(has_dictionaries);
    let mut writer =
        ArrowWriter::try_new(vec![], batch.schema(), Some(properties.build())).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

/// The usual rows, with every other column in a dictionary.
fn usual(rows: &[([String; 5], bool)]) -> RecordBatch {
    let column = |at: usize| -> (&str, ArrayRef) {
        let cells = rows.iter().map(|row| &*row.0[at]);
        match at % 2 {
            0 => (&"abcde"[at..=at], Arc::new(DictionaryArray::<Int16Type>::from_iter(cells))),
            _ => (&"abcde"[at..=at], Arc::new(StringArray::from_iter_values(cells))),
        }
    };
    let labels: ArrayRef = Arc::new(BooleanArray::from_iter(rows.iter().map(|row| Some(row.1))));
    batch((0..5).map(column).chain([("label", labels)]).collect())
}

#[test]
fn typed_cells_are_spelled_as_text_would_be() {
    let half = <Float16Type as ArrowPrimitiveType>::Native::from_f32(0.1);
    let decimals = Decimal128Array::from(vec![Some(-1100), None]).with_precision_and_scale(9, 3);
    let moments = TimestampMillisecondArray::from(vec![Some(-500), None]).with_timezone("+02:00");
    let cases: Vec<(ArrayRef, &str)> = vec![
        (Arc::new(Int8Array::from(vec![Some(-7), None])), "-7"),
        (Arc::new(UInt64Array::from(vec![Some(u64::MAX), None])), "18446744073709551615"),
        (Arc::new(Float16Array::from(vec![Some(half), None])), "0.1"),
        (Arc::new(Float32Array::from(vec![0.1, f32::NAN])), "0.1"),
        (Arc::new(Float64Array::from(vec![Some(7.0), None])), "7"),
        (Arc::new(decimals.unwrap()), "-1.1"),
        (Arc::new(BooleanArray::from(vec![Some(true), None])), "true"),
        (Arc::new(LargeStringArray::from(vec![Some(" 1.50 "), None])), "1.5"),
        (Arc::new(StringViewArray::from(vec![Some("x"), None])), "x"),
        (Arc::new(BinaryArray::from(vec![Some(&b"x"[..]), None])), "x"),
        (Arc::new(Date32Array::from(vec![Some(19753), None])), "2024-01-31"),
        (Arc::new(moments), "1969-12-31T23:59:59.5"),
        (Arc::new(Time64MicrosecondArray::from(vec![Some(3_723_000_000), None])), "01:02:03"),
        (Arc::new(DictionaryArray::<Int8Type>::from_iter([Some("x"), None])), "x"),
        (Arc::new(DictionaryArray::<Int8Type>::from_iter([None::<&str>, None])), ""),
        (Arc::new(NullArray::new(2)), ""),
    ];
    for (array, text) in cases {
        let batch = batch(vec![("a", array)]);
        let expected = [format!("a={text}"), "a=".to_owned()];
        assert_eq!(described(&[arrow::table(batch.clone())]), expected);
        let mut file = Data::bytes(parquet(&batch, 9, true)).open(Default::default()).unwrap();
        assert_eq!(described(&file.sample(usize::MAX, || true).unwrap()), expected);
    }
}

#[test]
fn a_null_in_a_slice_of_strings_hides_the_bytes_under_it() {
    let (offsets, bytes, _) = StringArray::from(vec!["cut", "x", "hidden", "", "y"]).into_parts();
    let nulls = vec![true, true, false, true, true].into();
    let strings = StringArray::new(offsets, bytes, Some(nulls)).slice(1, 4);
    let table = arrow::table(batch(vec![("a", Arc::new(strings))]));
    assert_eq!(described(&[table]), ["a=x", "a=", "a=", "a=y"]);
}

#[test]
fn many_columns_side_by_side_give_the_values_that_separate_ones_do() {
    let names: Vec<_> = (0..16).map(|column| format!("c{column}")).collect();
    let cell = |row: usize, column: usize| "x".repeat(row * (column + 3) % 19);
    let label = |row: usize| row.is_multiple_of(3);
    let mut csv = format!("{},label\n", names.join(","));
    for row in 0..100 {
        let cells: Vec<_> = (0..names.len()).map(|column| cell(row, column)).collect();
        csv += &format!("{},{}\n", cells.join(","), label(row));
    }
    let strings = |column: usize| -> (&str, ArrayRef) {
        let cells = (0..100).map(|row| cell(row, column));
        (&names[column], Arc::new(StringArray::from_iter_values(cells)))
    };
    let labels: ArrayRef = Arc::new(BooleanArray::from_iter((0..100).map(|row| Some(label(row)))));
    let batch = batch((0..names.len()).map(strings).chain([("label", labels)]).collect());
    let mut training = Training::default();
    let csv = Data::bytes(csv);
    let frame = in_memory(&batch);
    training.schema.ignore = vec!["c7".to_owned(), "c14".to_owned()];
    assert_eq!(predictions(&training, &csv, &csv), predictions(&training, &csv, &frame));
}

#[test]
fn a_list_is_several_values_an_empty_one_none_and_a_null_missing() {
    let lists = [Some(vec![Some(9)]), Some(vec![Some(1), Some(2)]), Some(vec![]), None];
    let lists = ListArray::from_iter_primitive::<Int32Type, _, _>(lists).slice(1, 3);
    assert_eq!(
        described(&[arrow::table(batch(vec![("a", Arc::new(lists))]))]),
        ["a=1 a=2", "", "a="]
    );
}

#[test]
fn the_same_rows_give_the_same_predictions_as_in_csv() {
    let rows = support::rows(10_000, 3000);
    let training = Training::default();
    let csv = support::data(&rows);
    let batch = usual(&rows);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, parquet(&batch, 9000, true)).unwrap();
    let slices = (0..100).map(|at| batch.slice(100 * at, 100)).collect();
    let expected = predictions(&training, &csv, &csv);
    for data in [
        arrow::data(batch.schema(), slices),
        Data::file(&file),
        Data::bytes(parquet(&batch, 700, false)),
    ] {
        assert!(predictions(&training, &data, &data) == expected);
    }
}

#[test]
fn a_stream_is_held_for_later_epochs_and_then_spent() {
    let batch = usual(&support::rows(200, 9));
    let stream = arrow::stream(RecordBatchIterator::new([Ok(batch.clone())], batch.schema()));
    let training = Training { epochs: Some(2), ..Training::default() };
    let data = in_memory(&batch);
    assert_eq!(predictions(&training, &stream, &data), predictions(&training, &data, &data));
    assert_fails(training.run(&stream), "only once");
}

#[test]
fn a_column_of_another_type_is_an_error_only_if_it_is_used() {
    let numbers: ArrayRef = Arc::new(Int32Array::from(vec![0, 1]));
    let nested = Arc::new(StructArray::from(batch(vec![("x", numbers.clone())])));
    let batch = batch(vec![("nested", nested), ("a", numbers.clone()), ("label", numbers)]);
    for data in [in_memory(&batch), Data::bytes(parquet(&batch, 9, true))] {
        let mut training = Training::default();
        assert_fails(training.run(&data), "column 'nested': its type is Struct");
        training.schema.ignore = vec!["nested".to_owned()];
        assert_eq!(training.run(&data).unwrap().1.rows, 2);
    }
}

#[test]
fn an_id_that_a_float_has_rounded_is_a_bad_row() {
    let ids = Arc::new(Float32Array::from(vec![1.0, 123_456_789.0]));
    let batch = batch(vec![("id", ids), ("label", Arc::new(Int32Array::from(vec![0, 1])))]);
    assert_fails(Training::default().run(&in_memory(&batch)), "row 2, column 'id'");
    assert_eq!(pairnet::text::spelling(1e300.into()), "1e300");
}

#[test]
fn a_damaged_parquet_file_gives_an_error_or_all_its_rows() {
    let file = parquet(&usual(&support::rows(20, 3)).project(&[0, 5]).unwrap(), 12, true);
    let options = ReadOptions { format: Some(Format::Parquet), ..ReadOptions::default() };
    let rows = |file: &[u8]| -> pairnet::Result<usize> {
        let data = Data::bytes(file).with(options.clone());
        let tables = data.open(Default::default())?.sample(1000, || true)?;
        for table in &tables {
            (0..table.header().names.len()).try_for_each(|at| table.column(at).map(drop))?;
        }
        Ok(tables.iter().map(|table| table.rows()).sum())
    };
    let mut errors = 0;
    for at in 0..file.len() {
        assert_fails(rows(&file[..at]), "damaged, cut short or not Parquet");
        for flip in [0x01, 0x7f] {
            let mut damaged = file.clone();
            damaged[at] ^= flip;
            rows(&damaged).map_or_else(|_| errors += 1, |rows| assert_eq!(rows, 20));
        }
    }
    assert!(errors > 100);
}

#[test]
fn uuids_periods_and_durations_are_spelled_alike_in_memory_and_in_parquet() {
    let counts = |count| Arc::new(Int64Array::from(vec![count])) as ArrayRef;
    let uuid = FixedSizeBinaryArray::try_from_iter([0xab_u128.to_be_bytes()].into_iter()).unwrap();
    let cases: Vec<(ArrayRef, &str, &str, &str)> = vec![
        (Arc::new(uuid), "arrow.uuid", "", "00000000-0000-0000-0000-0000000000ab"),
        (counts(648), "pandas.period", "M", "2024-01"),
        (counts(219), "pandas.period", "Q-MAR", "2024Q4"),
        (counts(2823), "pandas.period", "W-SUN", "2024-01-29/2024-02-04"),
        (counts(2822), "pandas.period", "W-WED", "2024-01-25/2024-01-31"),
        (counts(474_073), "pandas.period", "h", "2024-01-31T01:00:00"),
        (Arc::new(DurationMillisecondArray::from(vec![-90_500])), "", "", "-PT90.5S"),
        (Arc::new(DurationNanosecondArray::from(vec![120_000_000_000])), "", "", "PT120S"),
    ];
    for (array, extension, frequency, expected) in cases {
        let metadata = [
            ("ARROW:extension:name".to_owned(), extension.to_owned()),
            ("ARROW:extension:metadata".to_owned(), format!(r#"{{"freq": "{frequency}"}}"#)),
        ];
        let field = arrow::arrow_schema::Field::new("a", array.data_type().clone(), true)
            .with_metadata(std::collections::HashMap::from(metadata));
        let schema = Arc::new(arrow::arrow_schema::Schema::new(vec![field]));
        let batch = RecordBatch::try_new(schema, vec![array]).unwrap();
        for data in [in_memory(&batch), Data::bytes(parquet(&batch, 9, true))] {
            let tables = data.open(Default::default()).unwrap().sample(1, || true).unwrap();
            assert_eq!(described(&tables), [format!("a={expected}")]);
        }
    }
}

#[test]
fn int96_reaches_the_year_9999_except_by_the_first_rules() {
    use parquet::data_type::{Int96, Int96Type};
    let schema = parquet::schema::parser::parse_message_type("message m { required int96 a; }");
    let mut bytes = Vec::new();
    let mut writer = parquet::file::writer::SerializedFileWriter::new(
        &mut bytes,
        schema.unwrap().into(),
        Default::default(),
    )
    .unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    let last_julian_day = Int96::from(vec![0, 0, 5_373_484]);
    column.typed::<Int96Type>().write_batch(&[last_julian_day], None, None).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    writer.close().unwrap();
    let read = |rules| {
        let mut expected = pairnet::read::Expected::default();
        expected.dialect.rules = rules;
        described(&Data::bytes(&bytes).open(expected).unwrap().sample(1, || true).unwrap())
    };
    assert_eq!(read(pairnet::table::Rules::Second), ["a=9999-12-31"]);
    assert!(read(pairnet::table::Rules::First)[0].starts_with("a=1816-"));
}
