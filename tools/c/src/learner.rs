//! Learning row by row on a host.

use std::ffi::c_char;

use pairnet::Schema;
use pairnet::schema::SchemaOptions;

use crate::cell::Cell;
use crate::model::{Model, free, hand_over, path, predict, text};
use crate::pointer::{cells, item, item_mut, items};
use crate::status::{Result, Status, guard};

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
    let name = |&name| Ok(unsafe { text(name) }?.to_string_lossy().into_owned());
    let new = || {
        let names: Vec<_> =
            unsafe { items(names, columns) }?.iter().map(name).collect::<Result<_>>()?;
        let flags = unsafe { items(numeric, columns) }.unwrap_or_default();
        let numeric = names.iter().zip(flags).filter(|(_, flag)| **flag);
        let numeric = numeric.map(|(name, _)| name.clone()).collect();
        let schema = Schema::of_columns(&names, &SchemaOptions { numeric, ..Default::default() })?;
        Ok(Learner(pairnet::Learner::new(schema, &Default::default(), &Default::default())?))
    };
    unsafe { hand_over(learner, new) }
}

/// Copies a sparse model that is not an export, to go on learning. The model may then be freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pairnet_learner_resume(
    model: *const Model,
    learner: *mut *mut Learner,
) -> Status {
    unsafe { hand_over(learner, || Ok(Learner(item(model)?.host().learner()?))) }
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
    guard(|| unsafe {
        let before = item_mut(learner)?.0.learn_row(cells(row, columns)?, positive, weight)?;
        if let Ok(probability) = item_mut(probability) {
            *probability = before;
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
    guard(|| unsafe { predict(&item(learner)?.0.predictor(), row, columns, probability) })
}

/// Saves the learner. An older file is replaced only once the new one is whole and on the disk.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pairnet_save(learner: *const Learner, file: *const c_char) -> Status {
    guard(|| unsafe { Ok(item(learner)?.0.save(path(file)?).map(drop)?) })
}

/// Frees a learner. NULL is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pairnet_learner_free(learner: *mut Learner) {
    unsafe { free(learner) }
}
