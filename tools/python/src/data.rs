//! Files, Arrow streams and arrays as the host's data.

use std::path::PathBuf;

use arrow_array::RecordBatchReader;
use arrow_array::ffi_stream::RecordBatchStreamReader;
use pairnet::read::{Dialect, Format, ReadOptions, arrow};
use pairnet::table::{self, Header};
use pairnet::{Data, Matrix, check_room};
use pyo3::buffer::PyBuffer;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::work::exception;

/// Rows that can be read any number of times.
#[pyclass(frozen, module = "pairnet._native")]
pub struct Source(pub Data);

/// A `pairnet.Files`.
#[derive(FromPyObject)]
struct Files {
    paths: Vec<PathBuf>,
    format: Option<String>,
    delimiter: Option<String>,
    decimal: Option<String>,
    no_header: bool,
    columns: Vec<String>,
    skip_bad_rows: bool,
    label_file: Option<PathBuf>,
}

fn parse<T>(
    option: &str,
    text: Option<String>,
    read: impl Fn(&str) -> Result<T, &'static str>,
) -> PyResult<Option<T>> {
    let parsed = text.as_deref().map(read).transpose();
    parsed.map_err(|cause| PyValueError::new_err(format!("{option}: {cause}")))
}

/// What two spellings of one column's name have in common.
#[pyfunction]
pub fn name_key(name: &str) -> String {
    table::name_key(name)
}

/// The position of the column `name` among a table's `names`.
#[pyfunction]
pub fn column_position(names: Vec<String>, name: &str) -> PyResult<usize> {
    Header::new("the data", names, Dialect::default()).position(name).map_err(exception)
}

#[pymethods]
impl Source {
    #[staticmethod]
    fn files(files: Files) -> PyResult<Self> {
        let format = |name: &str| Format::named(name).ok_or("no such format");
        Ok(Self(Data::new(files.paths).with(ReadOptions {
            format: parse("format", files.format, format)?,
            delimiter: parse("delimiter", files.delimiter, ReadOptions::delimiter)?,
            decimal: parse("decimal", files.decimal, ReadOptions::decimal)?,
            no_header: files.no_header,
            columns: files.columns,
            skip_bad_rows: files.skip_bad_rows,
            label_file: files.label_file,
        })))
    }

    /// Takes a table's batches through the Arrow C stream, without copying them.
    #[staticmethod]
    fn table(table: &Bound<PyAny>) -> PyResult<Self> {
        let capsule = table.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
        let stream = capsule.pointer_checked(Some(c"arrow_array_stream"))?;
        // SAFETY: by Arrow's PyCapsule interface, a capsule of this name holds a live stream.
        // `from_raw` moves it out and leaves a released one, which the capsule's destructor expects.
        let reader = unsafe { RecordBatchStreamReader::from_raw(stream.as_ptr().cast()) };
        let data = reader
            .and_then(|reader| Ok(arrow::data(reader.schema(), reader.collect::<Result<_, _>>()?)));
        data.map(Self).map_err(|error| PyValueError::new_err(format!("the data: {error}")))
    }

    /// Copies a two-dimensional array of `float32` or of `uint8`, which are pixels.
    #[staticmethod]
    fn matrix(
        array: &Bound<PyAny>,
        labels: Option<(Vec<String>, PyBuffer<u32>)>,
        weights: Option<PyBuffer<f32>>,
    ) -> PyResult<Self> {
        let py = array.py();
        let (_, width): (usize, usize) = array.getattr("shape")?.extract()?;
        let size: usize = array.getattr("nbytes")?.extract()?;
        // Each row's label is copied too.
        let labels_size = array.len()? * 4 * size_of::<usize>();
        check_room(size + labels_size, "a copy of the array").map_err(exception)?;
        let matrix = match PyBuffer::<u8>::get(array) {
            Ok(pixels) => Matrix::pixels(pixels.to_vec(py)?, width),
            Err(_) => Matrix::floats(PyBuffer::get(array)?.to_vec(py)?, width),
        };
        let matrix = matrix.map_err(exception)?;
        let Some((names, codes)) = labels else { return Ok(Self(matrix.unlabelled())) };
        let labels =
            Vec::from_iter(codes.to_vec(py)?.into_iter().map(|code| &names[code as usize]));
        let weights = weights.map(|weights| weights.to_vec(py)).transpose()?;
        matrix.labelled(&labels, weights.as_deref()).map(Self).map_err(exception)
    }
}
