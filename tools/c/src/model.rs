//! Opening a model on a host, and predicting.

use std::ffi::{CStr, CString, c_char, c_void};
use std::path::Path;
use std::ptr::{null, null_mut};

use crate::buffers::{Buffers, Loan};
use crate::cell::Cell;
use crate::pointer::{cells, item, item_mut, items, items_mut, texts};
use crate::status::{Fault, Result, Status, guard};

/// The rows of a batch that are scored together, so that their values stay in the cache.
const STRETCH: usize = 256;

/// The sparse model's view, kept because making it would be a twentieth of a call.
/// cbindgen:ignore
type View<'a> = Option<pairnet::Predictor<'a>>;

self_cell::self_cell!(
    struct Opened {
        owner: pairnet::Model,
        #[covariant]
        dependent: View,
    }
);

/// An immutable model. Any number of threads can predict with one at once.
pub struct Model {
    opened: Opened,
    columns: Vec<CString>,
    classes: Vec<CString>,
}

impl Model {
    fn new(model: pairnet::Model) -> Result<Self> {
        let texts = |names: &[String]| names.iter().map(|name| c_text(name)).collect();
        let (columns, classes) = match model.dense_predictor() {
            Ok(dense) => (texts(dense.schema().columns()), texts(dense.classes())),
            Err(_) => (texts(model.predictor()?.schema().columns()), Vec::new()),
        };
        Ok(Self { opened: Opened::new(model, |model| model.predictor().ok()), columns, classes })
    }

    pub fn host(&self) -> &pairnet::Model {
        self.opened.borrow_owner()
    }

    fn predictor(&self) -> Result<&pairnet::Predictor<'_>> {
        let view = self.opened.borrow_dependent().as_ref();
        view.ok_or_else(|| pairnet_core::Error::WrongFamily("sparse").into())
    }
}

pub fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', "")).unwrap_or_default()
}

pub unsafe fn text<'a>(start: *const c_char) -> Result<&'a CStr> {
    unsafe { item(start).map(|_| CStr::from_ptr(start)) }
}

pub unsafe fn path<'a>(start: *const c_char) -> Result<&'a Path> {
    let text = unsafe { text(start) }?;
    #[cfg(unix)]
    let text = <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(text.to_bytes());
    #[cfg(not(unix))]
    let text = text.to_str().map_err(|_| Fault::Argument("a path must be UTF-8"))?;
    Ok(Path::new(text))
}

/// Sets `out` to a new object that C owns, or to null.
pub unsafe fn hand_over<T>(out: *mut *mut T, make: impl FnOnce() -> Result<T>) -> Status {
    guard(|| {
        let out = unsafe { item_mut(out) }?;
        *out = null_mut();
        *out = Box::into_raw(Box::new(make()?));
        Ok(())
    })
}

pub unsafe fn free<T>(object: *mut T) {
    if !object.is_null() {
        drop(unsafe { Box::from_raw(object) });
    }
}

/// Maps a model file. Replace such a file by renaming another over it, never by writing into it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pairnet_open(file: *const c_char, model: *mut *mut Model) -> Status {
    unsafe { hand_over(model, || Model::new(pairnet::Model::open(path(file)?)?)) }
}

/// Copies and verifies a model's bytes, which need no alignment.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pairnet_open_bytes(
    bytes: *const c_void,
    len: usize,
    model: *mut *mut Model,
) -> Status {
    unsafe {
        hand_over(model, || Model::new(pairnet::Model::from_bytes(items(bytes.cast(), len)?)?))
    }
}

/// Frees a model that no thread is using. NULL is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pairnet_free(model: *mut Model) {
    unsafe { free(model) }
}

/// The number of cells in a row.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pairnet_columns(model: *const Model) -> usize {
    unsafe { item(model) }.map_or(0, |model| model.columns.len())
}

/// The name of the column at a position of the row, or NULL. It lives as long as the model.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pairnet_column(model: *const Model, position: usize) -> *const c_char {
    unsafe { item(model) }.map_or(null(), |model| name(&model.columns, position))
}

/// The number of classes of a dense model, or 0 for a sparse one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pairnet_classes(model: *const Model) -> usize {
    unsafe { item(model) }.map_or(0, |model| model.classes.len())
}

/// The name of a class, or NULL. It lives as long as the model.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pairnet_class(model: *const Model, position: usize) -> *const c_char {
    unsafe { item(model) }.map_or(null(), |model| name(&model.classes, position))
}

fn name(names: &[CString], position: usize) -> *const c_char {
    names.get(position).map_or(null(), |name| name.as_ptr())
}

/// Gives the probability that a row is a positive, by a sparse model.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pairnet_predict(
    model: *const Model,
    row: *const Cell,
    columns: usize,
    probability: *mut f32,
) -> Status {
    guard(|| unsafe { predict(item(model)?.predictor()?, row, columns, probability) })
}

#[inline(always)]
pub unsafe fn predict(
    predictor: &pairnet::Predictor,
    row: *const Cell,
    columns: usize,
    probability: *mut f32,
) -> Result {
    let mut loan = Loan::default();
    let scratch = &mut loan.buffers().sparse;
    unsafe {
        *item_mut(probability)? = match texts(row, columns) {
            Some(row) => predictor.predict_row(row, scratch)?,
            None => predictor.predict_row(cells(row, columns)?, scratch)?,
        };
    }
    Ok(())
}

/// Gives a probability to each of `rows` rows, whose cells lie row after row.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pairnet_predict_batch(
    model: *const Model,
    table: *const Cell,
    rows: usize,
    columns: usize,
    probabilities: *mut f32,
) -> Status {
    guard(|| {
        let predictor = unsafe { item(model) }?.predictor()?;
        let table = unsafe { items(table, rows.saturating_mul(columns)) }?;
        let stretches = unsafe { items_mut(probabilities, rows) }?.chunks_mut(STRETCH);
        let mut loan = Loan::default();
        let Buffers { sparse: scratch, batch, .. } = loan.buffers();
        for (first, probabilities) in (0..).step_by(STRETCH).zip(stretches) {
            batch.clear();
            for at in first..first + probabilities.len() {
                let row = unsafe { cells(table[at * columns..].as_ptr(), columns) }?;
                predictor.schema().push_row(row, batch).map_err(|error| {
                    pairnet::Error::row(format!("row {}", at + 1), error.message())
                })?;
            }
            probabilities.copy_from_slice(predictor.predict_rows(batch, scratch)?);
        }
        Ok(())
    })
}

/// Gives a probability to each of `count` candidates, and works out what they share only once.
///
/// `varying` has the positions of the columns in which they differ, and `candidates` a cell for each
/// of those, candidate after candidate. `context` has a cell for each other column, in order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pairnet_predict_candidates(
    model: *const Model,
    context: *const Cell,
    context_columns: usize,
    varying: *const usize,
    varying_columns: usize,
    candidates: *const Cell,
    count: usize,
    probabilities: *mut f32,
) -> Status {
    guard(|| unsafe {
        let (predictor, out) = (item(model)?.predictor()?, items_mut(probabilities, count)?);
        let (context, varying) =
            (cells(context, context_columns)?, items(varying, varying_columns)?);
        let candidates = cells(candidates, count.saturating_mul(varying_columns))?;
        let mut loan = Loan::default();
        let scratch = &mut loan.buffers().sparse;
        out.copy_from_slice(predictor.predict_candidates(context, varying, candidates, scratch)?);
        Ok(())
    })
}

/// Gives each class its probability, by a dense model, for unscaled numbers with NaN for a missing one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pairnet_classify(
    model: *const Model,
    numbers: *const f32,
    inputs: usize,
    probabilities: *mut f32,
    classes: usize,
) -> Status {
    guard(|| unsafe {
        let (predictor, numbers) =
            (item(model)?.host().dense_predictor()?, items(numbers, inputs)?);
        if classes != predictor.classes().len() {
            return Err(Fault::Argument("there must be one probability for each class"));
        }
        let out = items_mut(probabilities, classes)?;
        let mut loan = Loan::default();
        let scratch = &mut loan.buffers().dense;
        out.copy_from_slice(predictor.predict_numbers(numbers, scratch)?.probabilities);
        Ok(())
    })
}
