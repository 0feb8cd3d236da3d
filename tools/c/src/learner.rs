//! Learning row by row on a host.

use std::ffi::c_char;

use pairnet::Schema;
use pairnet::schema::SchemaOptions;

use crate::cell::Cell;
use crate::model::{Model, predict};
use crate::object::{create, free};
use crate::pointer::{item, item_mut, items};
use crate::row::cells;
use crate::status::{Status, guard};
use crate::string::{c_str, path};

/// A sparse model that goes on learning. While a thread teaches it, no other may use it.
pub struct Learner(pairnet::Learner);

/// Starts the default pair network on these columns. `numeric` may be NULL; else it says for each
/// column whether it is cut into bins, and is not a category.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pairnet_learner_new(
    names: *const *const c_char,
    numeric: *const bool,
    columns: usize,
    learner: *mut *mut Learner,
) -> Status {
    let start = || {
        // SAFETY: C passes `columns` names.
        let names = unsafe { items(names, columns) }?;
        // SAFETY: C passes `columns` flags, or null if no column is numeric.
        let is_numeric = unsafe { items(numeric, columns) }.unwrap_or_default();

        let mut column_names = Vec::new();
        let mut options = SchemaOptions::default();
        for (position, &name) in names.iter().enumerate() {
            // SAFETY: Each name ends with a zero byte.
            let name = unsafe { c_str(name) }?.to_string_lossy().into_owned();
            if is_numeric.get(position) == Some(&true) {
                options.numeric.push(name.clone());
            }
            column_names.push(name);
        }
        let schema = Schema::of_columns(&column_names, &options)?;
        Ok(Learner(pairnet::Learner::new(schema, &Default::default(), &Default::default())?))
    };
    // SAFETY: C passes a place for the new learner's address.
    unsafe { create(learner, start) }
}

/// Copies a sparse model that is not an export, to go on learning. The model may then be freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pairnet_learner_resume(
    model: *const Model,
    learner: *mut *mut Learner,
) -> Status {
    let resume = || {
        // SAFETY: C passes a model that it has not freed.
        let model = unsafe { item(model) }?;
        model.predictor().core()?;
        Ok(Learner(model.host().learner()?))
    };
    // SAFETY: C passes a place for the new learner's address.
    unsafe { create(learner, resume) }
}

/// Learns from a row, whose `weight` is usually 1. Unless `probability` is NULL, it gets what
/// predicting would have given. A row that fails leaves the learner as it was.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pairnet_learn(
    learner: *mut Learner,
    row: *const Cell,
    columns: usize,
    positive: bool,
    weight: f32,
    probability: *mut f32,
) -> Status {
    // SAFETY: C promises the same for both functions.
    unsafe { pairnet_learn_label(learner, row, columns, positive.into(), weight, probability) }
}

/// Like pairnet_learn, for any label: an amount, a count, a chance, or the position of a class. Of
/// many classes, `prediction` gets the probability of the row's own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pairnet_learn_label(
    learner: *mut Learner,
    row: *const Cell,
    columns: usize,
    label: f32,
    weight: f32,
    prediction: *mut f32,
) -> Status {
    guard(|| {
        // SAFETY: C passes a learner that it has not freed, and that no other thread is using.
        let Learner(learner) = unsafe { item_mut(learner) }?;
        // SAFETY: C passes a row of `columns` cells.
        let row = unsafe { cells(row, columns) }?;
        let before = learner.learn_row(row, label, weight)?;
        // SAFETY: C passes a place for one number, or null if it wants none.
        if let Ok(prediction) = unsafe { item_mut(prediction) } {
            *prediction = before;
        }
        Ok(())
    })
}

/// Like pairnet_predict, with the learner as it stands.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pairnet_learner_predict(
    learner: *const Learner,
    row: *const Cell,
    columns: usize,
    probability: *mut f32,
) -> Status {
    guard(|| {
        // SAFETY: C passes a learner that it has not freed, and that no thread is teaching.
        let Learner(learner) = unsafe { item(learner) }?;
        let predictor = learner.predictor();
        // SAFETY: C passes a row of `columns` cells, and a place for one probability.
        unsafe { predict(&predictor, row, columns, probability) }
    })
}

/// Saves the learner. An older file is replaced only once the new one is whole and on the disk.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pairnet_save(learner: *const Learner, file: *const c_char) -> Status {
    guard(|| {
        // SAFETY: C passes a learner that it has not freed, and that no thread is teaching.
        let Learner(learner) = unsafe { item(learner) }?;
        // SAFETY: C passes a path that ends with a zero byte.
        let file = unsafe { path(file) }?;
        learner.save(file)?;
        Ok(())
    })
}

/// Frees a learner. NULL is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pairnet_learner_free(learner: *mut Learner) {
    // SAFETY: C passes a learner that this library made, and does not use it again.
    unsafe { free(learner) }
}
