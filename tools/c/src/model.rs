//! Opening a model on a host, and predicting.

use std::ffi::{CString, c_char, c_void};
use std::ptr::null;

use crate::buffers::{Buffers, Loan};
use crate::cell::Cell;
use crate::object::{create, free};
use crate::pointer::{item, item_mut, items, items_mut};
use crate::row::{cells, text_cells};
use crate::status::{Fault, Result, Status, guard};
use crate::string::{path, to_c_string};

/// The rows of a batch that are scored together, so that their values stay in the cache.
const CHUNK_ROWS: usize = 256;

/// A model's predictor. It is kept, because making one would add a twentieth to each call.
/// cbindgen:ignore
type View<'a> = pairnet::Predictor<'a>;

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
        let opened = Opened::try_new(model, |model| model.predictor())?;
        let predictor = opened.borrow_dependent();
        let columns = to_c_strings(predictor.schema().columns());
        let classes = to_c_strings(predictor.classes());
        Ok(Self { opened, columns, classes })
    }

    pub fn host(&self) -> &pairnet::Model {
        self.opened.borrow_owner()
    }

    pub fn predictor(&self) -> &pairnet::Predictor<'_> {
        self.opened.borrow_dependent()
    }
}

fn to_c_strings(names: &[String]) -> Vec<CString> {
    names.iter().map(|name| to_c_string(name)).collect()
}

fn name_or_null(names: &[CString], position: usize) -> *const c_char {
    names.get(position).map_or(null(), |name| name.as_ptr())
}

/// Opens a model file. Replace it by renaming another over it: writing into it can make calls fail.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pairnet_open(file: *const c_char, model: *mut *mut Model) -> Status {
    let open = || {
        // SAFETY: C passes a path that ends with a zero byte.
        let file = unsafe { path(file) }?;
        Model::new(pairnet::Model::open(file)?)
    };
    // SAFETY: C passes a place for the new model's address.
    unsafe { create(model, open) }
}

/// Copies and verifies a model's bytes, which need no alignment.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pairnet_open_bytes(
    bytes: *const c_void,
    len: usize,
    model: *mut *mut Model,
) -> Status {
    let open = || {
        // SAFETY: C passes `len` bytes, which are copied before the call returns.
        let bytes = unsafe { items(bytes.cast(), len) }?;
        Model::new(pairnet::Model::from_bytes(bytes)?)
    };
    // SAFETY: C passes a place for the new model's address.
    unsafe { create(model, open) }
}

/// Frees a model that no thread is using. NULL is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pairnet_free(model: *mut Model) {
    // SAFETY: C passes a model that this library made, and does not use it again.
    unsafe { free(model) }
}

/// The number of cells in a row.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pairnet_columns(model: *const Model) -> usize {
    // SAFETY: C passes a model that it has not freed.
    let model = unsafe { item(model) };
    model.map_or(0, |model| model.columns.len())
}

/// The name of the column at a position of the row, or NULL. It lives as long as the model.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pairnet_column(model: *const Model, position: usize) -> *const c_char {
    // SAFETY: C passes a model that it has not freed.
    let model = unsafe { item(model) };
    model.map_or(null(), |model| name_or_null(&model.columns, position))
}

/// The number of many classes, or 0 for a model with one output.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pairnet_classes(model: *const Model) -> usize {
    // SAFETY: C passes a model that it has not freed.
    let model = unsafe { item(model) };
    model.map_or(0, |model| model.classes.len())
}

/// The name of a class, or NULL. It lives as long as the model.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pairnet_class(model: *const Model, position: usize) -> *const c_char {
    // SAFETY: C passes a model that it has not freed.
    let model = unsafe { item(model) };
    model.map_or(null(), |model| name_or_null(&model.classes, position))
}

/// Gives the one output of a row: the probability of a positive, an amount or an expected count.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pairnet_predict(
    model: *const Model,
    row: *const Cell,
    columns: usize,
    probability: *mut f32,
) -> Status {
    guard(|| {
        // SAFETY: C passes a model that it has not freed.
        let predictor = unsafe { item(model) }?.predictor();
        // SAFETY: C passes a row of `columns` cells, and a place for one probability.
        unsafe { predict(predictor, row, columns, probability) }
    })
}

/// Scores one row with the thread's scratch.
///
/// # Safety
///
/// `row` and `columns` are as [`cells`] needs them, and `probability` as [`item_mut`] does.
#[inline(always)]
pub unsafe fn predict(
    predictor: &pairnet::Predictor,
    row: *const Cell,
    columns: usize,
    probability: *mut f32,
) -> Result {
    let mut loan = Loan::default();
    let scratch = &mut loan.buffers().scratch;
    // SAFETY: The caller promises the row.
    let prediction = if let Some(row) = unsafe { text_cells(row, columns) } {
        predictor.predict_row(row, scratch)?
    } else {
        // SAFETY: It is the same row.
        let row = unsafe { cells(row, columns) }?;
        predictor.predict_row(row, scratch)?
    };
    // SAFETY: The caller promises the place.
    *unsafe { item_mut(probability) }? = prediction;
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
        // SAFETY: C passes a model that it has not freed.
        let predictor = unsafe { item(model) }?.predictor();
        predictor.check_one_output()?;
        // SAFETY: C passes `rows` × `columns` cells. A product that overflows is refused as too large.
        let table = unsafe { items(table, rows.saturating_mul(columns)) }?;
        // SAFETY: C passes room for `rows` probabilities.
        let probabilities = unsafe { items_mut(probabilities, rows) }?;

        let mut loan = Loan::default();
        let Buffers { scratch, batch } = loan.buffers();
        for (index, chunk) in probabilities.chunks_mut(CHUNK_ROWS).enumerate() {
            let first = index * CHUNK_ROWS;
            batch.clear();
            for at in first..first + chunk.len() {
                // SAFETY: `at` is less than `rows`, so these cells lie within C's table.
                let row = unsafe { cells(table[at * columns..].as_ptr(), columns) }?;
                predictor.schema().push_row(row, batch).map_err(|error| {
                    pairnet::Error::row(format!("row {}", at + 1), error.message())
                })?;
            }
            chunk.copy_from_slice(predictor.predict_rows(batch, scratch)?);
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
    guard(|| {
        // SAFETY: C passes a model that it has not freed.
        let predictor = unsafe { item(model) }?.predictor();
        // SAFETY: C passes room for `count` probabilities.
        let probabilities = unsafe { items_mut(probabilities, count) }?;
        // SAFETY: C passes `context_columns` cells.
        let context = unsafe { cells(context, context_columns) }?;
        // SAFETY: C passes `varying_columns` positions.
        let varying = unsafe { items(varying, varying_columns) }?;
        // SAFETY: C passes `count` × `varying_columns` cells. A product that overflows is refused as
        // too large.
        let candidates = unsafe { cells(candidates, count.saturating_mul(varying_columns)) }?;

        let mut loan = Loan::default();
        let scratch = &mut loan.buffers().scratch;
        let predictions = predictor.predict_candidates(context, varying, candidates, scratch)?;
        probabilities.copy_from_slice(predictions);
        Ok(())
    })
}

/// Gives each of many classes its probability, for a row of cells.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pairnet_predict_classes(
    model: *const Model,
    row: *const Cell,
    columns: usize,
    probabilities: *mut f32,
    classes: usize,
) -> Status {
    guard(|| {
        // SAFETY: C passes a model that it has not freed.
        let predictor = unsafe { item(model) }?.predictor();
        // SAFETY: C passes a row of `columns` cells.
        let row = unsafe { cells(row, columns) }?;
        // SAFETY: C passes room for `classes` probabilities.
        let probabilities = unsafe { items_mut(probabilities, classes) }?;

        let mut loan = Loan::default();
        copy_outputs(predictor.outputs_of_row(row, &mut loan.buffers().scratch)?, probabilities)
    })
}

fn copy_outputs(outputs: &[f32], probabilities: &mut [f32]) -> Result {
    if probabilities.len() != outputs.len() {
        return Err(Fault::Argument("there must be one probability for each class"));
    }
    probabilities.copy_from_slice(outputs);
    Ok(())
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
    guard(|| {
        // SAFETY: C passes a model that it has not freed.
        let predictor = unsafe { item(model) }?.predictor();
        // SAFETY: C passes `inputs` numbers.
        let numbers = unsafe { items(numbers, inputs) }?;
        // SAFETY: C passes room for `classes` probabilities.
        let probabilities = unsafe { items_mut(probabilities, classes) }?;

        let mut loan = Loan::default();
        let outputs = predictor.outputs_of_numbers(numbers, &mut loan.buffers().scratch)?;
        copy_outputs(outputs, probabilities)
    })
}
