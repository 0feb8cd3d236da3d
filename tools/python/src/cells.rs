//! Python objects as cells, and dicts as rows.

use pairnet::Cell;
use pairnet::read::Dialect;
use pairnet::table::{Entry, Header};
use pairnet::text::{quoted, spelling};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyString};

use crate::work::exception;

/// The cell of a built-in scalar, or `None` for any other object.
#[inline(always)]
fn builtin<'a>(object: &'a Bound<PyAny>) -> Option<Cell<'a>> {
    if let Ok(text) = object.cast_exact::<PyString>() {
        text.to_str().ok().map(Cell::from)
    } else if object.is_exact_instance_of::<PyInt>() {
        object.extract::<i64>().ok().map(Cell::from)
    } else if let Ok(number) = object.cast::<PyFloat>() {
        Some(number.value().into())
    } else if let Ok(truth) = object.cast::<PyBool>() {
        Some(truth.is_true().into())
    } else if let Ok(bytes) = object.cast::<PyBytes>() {
        Some(bytes.as_bytes().into())
    } else {
        object.is_none().then_some(Cell::Missing)
    }
}

/// What an object stands for, in a form that cells can borrow from.
enum Simplified<'py> {
    /// A built-in scalar.
    Scalar(Bound<'py, PyAny>),
    Float(f32),
    List(Vec<(Simplified<'py>, f32)>),
}

impl<'py> Simplified<'py> {
    /// Anything but a built-in scalar is `pairnet._cells.simplify`'s to explain.
    #[inline]
    fn new(object: Bound<'py, PyAny>) -> PyResult<Self> {
        static SIMPLIFY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        if builtin(&object).is_some() {
            return Ok(Self::Scalar(object));
        }
        let simple =
            SIMPLIFY.import(object.py(), "pairnet._cells", "simplify")?.call1((object,))?;
        if builtin(&simple).is_some() {
            Ok(Self::Scalar(simple))
        } else if let Ok(items) = simple.extract::<Vec<(Bound<PyAny>, f32)>>() {
            let item = |(object, weight)| Ok((Self::scalar(object)?, weight));
            items.into_iter().map(item).collect::<PyResult<_>>().map(Self::List)
        } else {
            simple.extract().map(Self::Float)
        }
    }

    fn scalar(object: Bound<'py, PyAny>) -> PyResult<Self> {
        match Self::new(object)? {
            Self::List(_) => Err(PyTypeError::new_err(
                "a list or dict stands where a single value is needed: each such argument must be a string, a number, a date or None",
            )),
            scalar => Ok(scalar),
        }
    }

    #[inline]
    fn cell(&self) -> Cell<'_> {
        match self {
            Self::Scalar(object) => builtin(object).unwrap_or(Cell::Absent),
            &Self::Float(number) => number.into(),
            Self::List(_) => Cell::Absent,
        }
    }
}

/// Calls `with` on the cell of one object.
pub fn with_cell<T>(object: Bound<PyAny>, with: impl FnOnce(Cell) -> T) -> PyResult<T> {
    Ok(with(Simplified::scalar(object)?.cell()))
}

/// Each object as text that is read as the object would be. A missing one is empty.
#[pyfunction]
pub fn spellings(objects: &Bound<PyAny>) -> PyResult<Vec<String>> {
    objects.try_iter()?.map(|object| with_cell(object?, spelling)).collect()
}

/// A model's columns as keys of a dict.
pub struct Keys(Vec<Py<PyString>>);

impl Keys {
    pub fn new(py: Python, columns: &[String]) -> Self {
        Self(columns.iter().map(|name| PyString::intern(py, name).unbind()).collect())
    }

    /// Calls `with` on an entry for each column. Keys bind as the names in a file's header do.
    #[inline]
    pub fn with_row<T>(
        &self,
        row: &Bound<PyDict>,
        with: impl FnOnce(&[Entry]) -> PyResult<T>,
    ) -> PyResult<T> {
        let mut objects = Vec::with_capacity(self.0.len());
        let mut header = None;
        for key in &self.0 {
            objects.push(match row.get_item(key)? {
                Some(object) => object,
                None => find(row, key.to_str(row.py())?, &mut header)?,
            });
        }
        let mut entries = Vec::with_capacity(objects.len());
        for object in &objects {
            match builtin(object) {
                Some(cell) => entries.push(Entry::Cell(cell)),
                None => return self.with_any_objects(&objects, with),
            }
        }
        with(&entries)
    }

    /// The rest of [`Keys::with_row`], for a row that holds more than built-in scalars.
    fn with_any_objects<T>(
        &self,
        objects: &[Bound<PyAny>],
        with: impl FnOnce(&[Entry]) -> PyResult<T>,
    ) -> PyResult<T> {
        let mut simplified = Vec::with_capacity(objects.len());
        for (object, key) in objects.iter().zip(&self.0) {
            simplified.push(Simplified::new(object.clone()).inspect_err(|error| {
                _ = error.add_note(object.py(), format!("in column {}", quoted(&key.to_string())))
            })?);
        }
        let mut items = Vec::new();
        for simplified in &simplified {
            if let Simplified::List(list) = simplified {
                items.extend(list.iter().map(|(item, weight)| (item.cell(), *weight)));
            }
        }
        let mut items = &items[..];
        with(&Vec::from_iter(simplified.iter().map(|simplified| match simplified {
            Simplified::List(list) => {
                Entry::List(items.split_off(..list.len()).unwrap_or_default())
            }
            scalar => scalar.cell().into(),
        })))
    }
}

/// The value of a key that is spelled otherwise than its column, or is no string.
#[cold]
fn find<'py>(
    row: &Bound<'py, PyDict>,
    column: &str,
    header: &mut Option<Header>,
) -> PyResult<Bound<'py, PyAny>> {
    let header = header.get_or_insert_with(|| {
        let names = row.keys().iter().map(|key| key.to_string()).collect();
        Header::new("the row", names, Dialect::default())
    });
    row.values().get_item(header.position(column).map_err(exception)?)
}
