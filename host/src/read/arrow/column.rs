//! From an Arrow array to cells that are spelled as they would be in a text file.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::cast::AsArray;
use arrow_array::temporal_conversions::as_time;
use arrow_array::types::*;
use arrow_array::{Array, ArrayAccessor, ArrayRef, ArrowPrimitiveType, StringArray};
use arrow_schema::{DataType, TimeUnit};
use pairnet_core::cell::Cell;
use pairnet_core::cell::time::Timestamp;
use self_cell::self_cell;

use super::text::Strings;
use crate::flag::IGNORE;
use crate::table::{Column, Memo};
use crate::text::printable;

/// An array of a type that is known to be readable, in the form from which it gives a [`Column`].
pub enum ArrowColumn {
    Strings(Strings),
    Flat(Flat),
    /// Each row's position in a dictionary.
    Coded(Vec<u32>, Arc<Dictionary>),
    /// Each row's range of the items, unless it is null.
    Lists(Vec<Option<Range<usize>>>, Box<ArrowColumn>),
}

impl ArrowColumn {
    /// Readies an array, or says why it cannot be read. `last` belongs to the array's column.
    pub fn new(array: &ArrayRef, last: &LastDictionary) -> Result<Self, String> {
        if let Some((ranges, items)) = lists(array) {
            let items = Self::new(&items, last)?;
            return match items {
                Self::Lists(..) => Err(unreadable(array.data_type())),
                _ => Ok(Self::Lists(ranges, Box::new(items))),
            };
        }
        if let Some(strings) = Strings::new(array) {
            return Ok(Self::Strings(strings));
        }
        let Some(coded) = array.as_any_dictionary_opt() else {
            return Ok(Self::Flat(Flat::new(array)?));
        };
        // A null's code is that of the cell which follows the dictionary's own.
        let null_code = coded.values().len();
        let keys = if null_code == 0 { vec![0; array.len()] } else { coded.normalized_keys() };
        let nulls = coded.keys().nulls();
        let code = |(row, key)| {
            if nulls.is_some_and(|nulls| nulls.is_null(row)) { null_code } else { key }
        };
        let codes = keys.into_iter().enumerate().map(|pair| code(pair) as u32).collect();
        Ok(Self::Coded(codes, last.get(coded.values())?))
    }

    pub fn column(&self) -> Column<'_> {
        match self {
            Self::Strings(strings) => Column::Text(strings.column()),
            Self::Flat(flat) => Column::Cells(flat.cells()),
            Self::Coded(codes, dictionary) => Column::Coded {
                codes,
                cells: dictionary.cells.borrow_dependent(),
                memo: &dictionary.memo,
            },
            Self::Lists(ranges, all) => {
                let all = all.column();
                let mut bounds = vec![0];
                let mut items = Vec::new();
                for range in ranges {
                    match range {
                        Some(range) => items.extend(range.clone().map(|at| (all.cell(at), 1.0))),
                        None => items.push((Cell::Missing, 1.0)),
                    }
                    bounds.push(items.len() as u32);
                }
                Column::Lists { bounds, items }
            }
        }
    }
}

/// If the array holds lists: each one's range, and just the items that those span.
fn lists(array: &ArrayRef) -> Option<(Vec<Option<Range<usize>>>, ArrayRef)> {
    macro_rules! ranges {
        ($lists:expr, |$it:ident, $row:ident| $start_and_len:expr) => {{
            let $it = $lists;
            let range = |$row: usize| {
                let (start, len) = $start_and_len;
                start as usize..start as usize + len as usize
            };
            let ranges = (0..array.len()).map(|row| array.is_valid(row).then(|| range(row)));
            (ranges.collect(), $it.values())
        }};
    }
    let (mut ranges, items): (Vec<_>, _) = match array.data_type() {
        DataType::List(_) => {
            ranges!(array.as_list::<i32>(), |it, row| (it.offsets()[row], it.value_length(row)))
        }
        DataType::LargeList(_) => {
            ranges!(array.as_list::<i64>(), |it, row| (it.offsets()[row], it.value_length(row)))
        }
        DataType::ListView(_) => {
            ranges!(array.as_list_view::<i32>(), |it, row| (it.offsets()[row], it.sizes()[row]))
        }
        DataType::LargeListView(_) => {
            ranges!(array.as_list_view::<i64>(), |it, row| (it.offsets()[row], it.sizes()[row]))
        }
        &DataType::FixedSizeList(_, len) => {
            ranges!(array.as_fixed_size_list(), |it, row| (row * len as usize, len))
        }
        _ => return None,
    };
    let start = ranges.iter().flatten().map(|range| range.start).min().unwrap_or(0);
    let end = ranges.iter().flatten().map(|range| range.end).max().unwrap_or(0);
    for range in ranges.iter_mut().flatten() {
        *range = range.start - start..range.end - start;
    }
    Some((ranges, items.slice(start, end - start)))
}

type Cells<'a> = Vec<Cell<'a>>;

self_cell!(
    struct DictionaryCells {
        owner: Flat,
        #[covariant]
        dependent: Cells,
    }
);

/// The cells of a dictionary, followed by a null, and their values.
pub struct Dictionary {
    array: ArrayRef,
    cells: DictionaryCells,
    memo: Memo,
}

/// A column's latest dictionary, which its next tables are likely to share.
#[derive(Default)]
pub struct LastDictionary(Mutex<Option<Arc<Dictionary>>>);

impl LastDictionary {
    fn get(&self, array: &ArrayRef) -> Result<Arc<Dictionary>, String> {
        let mut last = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_same = |last: &&Arc<Dictionary>| last.array.to_data().ptr_eq(&array.to_data());
        if let Some(same) = last.as_ref().filter(is_same) {
            return Ok(same.clone());
        }
        let cells = DictionaryCells::new(Flat::new(array)?, |flat| {
            let mut cells = flat.cells();
            cells.push(Cell::Missing);
            cells
        });
        let dictionary = Dictionary { array: array.clone(), cells, memo: Memo::default() };
        Ok(last.insert(Arc::new(dictionary)).clone())
    }
}

/// An array with one cell in each row, and the function that gives those.
pub struct Flat(ArrayRef, fn(&dyn Array) -> Cells<'_>);

impl Flat {
    fn new(array: &ArrayRef) -> Result<Self, String> {
        use TimeUnit::*;
        let cells: fn(&dyn Array) -> Cells<'_> = match *array.data_type() {
            DataType::Null => |array| vec![Cell::Missing; array.len()],
            DataType::Boolean => |array| each(array.as_boolean(), Cell::from),
            DataType::Int8 => integers::<Int8Type>,
            DataType::Int16 => integers::<Int16Type>,
            DataType::Int32 => integers::<Int32Type>,
            DataType::Int64 => integers::<Int64Type>,
            DataType::UInt8 => integers::<UInt8Type>,
            DataType::UInt16 => integers::<UInt16Type>,
            DataType::UInt32 => integers::<UInt32Type>,
            DataType::UInt64 => |array| each(array.as_primitive::<UInt64Type>(), Cell::from),
            DataType::Float16 => |array| each(array.as_primitive::<Float16Type>(), half),
            DataType::Float32 => |array| each(array.as_primitive::<Float32Type>(), Cell::from),
            DataType::Float64 => |array| each(array.as_primitive::<Float64Type>(), Cell::from),
            DataType::Utf8 => |array| each(array.as_string::<i32>(), Cell::from),
            DataType::LargeUtf8 => |array| each(array.as_string::<i64>(), Cell::from),
            DataType::Utf8View => |array| each(array.as_string_view(), Cell::from),
            DataType::Binary => |array| each(array.as_binary::<i32>(), Cell::from),
            DataType::LargeBinary => |array| each(array.as_binary::<i64>(), Cell::from),
            DataType::BinaryView => |array| each(array.as_binary_view(), Cell::from),
            DataType::FixedSizeBinary(_) => |array| each(array.as_fixed_size_binary(), Cell::from),
            DataType::Date32 => timestamps::<Date32Type, 86_400, 1>,
            DataType::Date64 => timestamps::<Date64Type, 1, 1000>,
            DataType::Timestamp(Second, _) => timestamps::<TimestampSecondType, 1, 1>,
            DataType::Timestamp(Millisecond, _) => timestamps::<TimestampMillisecondType, 1, 1000>,
            DataType::Timestamp(Microsecond, _) => {
                timestamps::<TimestampMicrosecondType, 1, 1_000_000>
            }
            DataType::Timestamp(Nanosecond, _) => {
                timestamps::<TimestampNanosecondType, 1, 1_000_000_000>
            }
            DataType::Decimal32(..) => return decimals::<Decimal32Type>(array),
            DataType::Decimal64(..) => return decimals::<Decimal64Type>(array),
            DataType::Decimal128(..) => return decimals::<Decimal128Type>(array),
            DataType::Decimal256(..) => return decimals::<Decimal256Type>(array),
            DataType::Time32(Second) => return times_of_day::<Time32SecondType>(array),
            DataType::Time32(Millisecond) => return times_of_day::<Time32MillisecondType>(array),
            DataType::Time64(Microsecond) => return times_of_day::<Time64MicrosecondType>(array),
            DataType::Time64(Nanosecond) => return times_of_day::<Time64NanosecondType>(array),
            DataType::Duration(Second) => return durations::<DurationSecondType>(array, 1),
            DataType::Duration(Millisecond) => {
                return durations::<DurationMillisecondType>(array, 1000);
            }
            DataType::Duration(Microsecond) => {
                return durations::<DurationMicrosecondType>(array, 1_000_000);
            }
            DataType::Duration(Nanosecond) => {
                return durations::<DurationNanosecondType>(array, 1_000_000_000);
            }
            ref other => return Err(unreadable(other)),
        };
        Ok(Self(array.clone(), cells))
    }

    fn cells(&self) -> Cells<'_> {
        (self.1)(&self.0)
    }
}

fn unreadable(data_type: &DataType) -> String {
    let data_type = printable(&data_type.to_string());
    format!(
        "its type is {data_type}, which cannot be read; convert it to text, numbers or a list of those, or leave it out with {IGNORE}"
    )
}

/// A cell for each element of an array.
fn each<'a, A: ArrayAccessor>(array: A, cell: impl Fn(A::Item) -> Cell<'a>) -> Cells<'a> {
    let nulls = array.nulls();
    let is_null = |row| nulls.is_some_and(|nulls| nulls.is_null(row));
    (0..array.len())
        .map(|row| if is_null(row) { Cell::Missing } else { cell(array.value(row)) })
        .collect()
}

fn integers<T: ArrowPrimitiveType<Native: Into<i64>>>(array: &dyn Array) -> Cells<'_> {
    each(array.as_primitive::<T>(), |integer| Cell::Integer(integer.into()))
}

type Half = <Float16Type as ArrowPrimitiveType>::Native;

/// The number of fewest decimals that rounds to this half-precision float.
fn half(half: Half) -> Cell<'static> {
    let rounded = |power: f64| (half.to_f64() * power).round() / power;
    let mut shortened = (0..9).map(|decimals| rounded(10u32.pow(decimals).into()));
    Cell::Double(shortened.find(|&short| Half::from_f64(short) == half).unwrap_or(half.to_f64()))
}

/// Counts since 1970 of which `TICKS` make `SECONDS`. Past the year 9999 they stay counts.
fn timestamps<T: ArrowPrimitiveType<Native: Into<i64>>, const SECONDS: i64, const TICKS: i64>(
    array: &dyn Array,
) -> Cells<'_> {
    each(array.as_primitive::<T>(), |count| {
        let count: i64 = count.into();
        let nanosecond = count.rem_euclid(TICKS) * (1_000_000_000 / TICKS);
        let timestamp = Timestamp::new(count.div_euclid(TICKS) * SECONDS, nanosecond as u32);
        timestamp.map_or(Cell::Integer(count), Cell::Time)
    })
}

fn decimals<T: DecimalType>(array: &ArrayRef) -> Result<Flat, String> {
    let decimals = array.as_primitive::<T>();
    let spell = |row| array.is_valid(row).then(|| decimals.value_as_string(row));
    spelled((0..array.len()).map(spell))
}

fn times_of_day<T: ArrowPrimitiveType<Native: Into<i64>>>(
    array: &ArrayRef,
) -> Result<Flat, String> {
    let spell = |count: i64| as_time::<T>(count).map_or(count.to_string(), |time| time.to_string());
    spelled(array.as_primitive::<T>().iter().map(|count| count.map(|count| spell(count.into()))))
}

fn durations<T: ArrowPrimitiveType<Native = i64>>(
    array: &ArrayRef,
    ticks: u64,
) -> Result<Flat, String> {
    let spell = |count| super::logical::duration(count, ticks);
    spelled(array.as_primitive::<T>().iter().map(|count| count.map(spell)))
}

fn spelled(texts: impl Iterator<Item = Option<String>>) -> Result<Flat, String> {
    Flat::new(&(Arc::new(StringArray::from_iter(texts)) as ArrayRef))
}
