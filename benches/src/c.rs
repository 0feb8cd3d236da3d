//! A call into the shared C library beside the Rust call that it wraps. `pairnet-c` must be built.

#[path = "../../tools/c/src/cell.rs"]
mod cell;

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::ffi::c_void;
use std::ptr::null_mut;

use cell::{Cell, Kind};
use pairnet::{Error, Model, Result, Scratch};
use serde_json::{Value, json};

use crate::rows::{FIELDS, Text, trained};
use crate::timing::medians;

type Open = unsafe extern "C" fn(*const u8, usize, *mut *mut c_void) -> u32;
type Predict = unsafe extern "C" fn(*const c_void, *const Cell, usize, *mut f32) -> u32;

/// Nanoseconds a row from strings. The rows are few, so that cache misses hide nothing.
pub fn call() -> Result<Vec<Value>> {
    const ROWS: usize = 500;
    let program = std::env::current_exe().map_err(Error::io("this program"))?;
    let path = program.with_file_name(format!("{DLL_PREFIX}pairnet{DLL_SUFFIX}"));
    let missing = |error| Error::io(&path)(std::io::Error::other(error));
    // SAFETY: it is this project's library, and the types are those of its header.
    let (_library, open, predict) = unsafe {
        let library = libloading::Library::new(&path).map_err(missing)?;
        let open = *library.get::<Open>(b"pairnet_open_bytes").map_err(missing)?;
        let predict = *library.get::<Predict>(b"pairnet_predict").map_err(missing)?;
        (library, open, predict)
    };
    let (bytes, text, mut handle) = (trained()?.to_bytes(), Text::new(ROWS, 1), null_mut());
    let check = |status| match status {
        0 => Ok(()),
        _ => Err(Error::data(format!("the C library gave status {status}"))),
    };
    // SAFETY: the pointers are those of a slice and a variable.
    check(unsafe { open(bytes.as_ptr(), bytes.len(), &mut handle) })?;
    let (model, rows) = (Model::from_bytes(&bytes)?, Vec::from_iter(text.rows()));
    let predictor = model.predictor()?;
    let cell = |text: &str| Cell {
        kind: Kind::PairnetCellText as u32,
        len: text.len(),
        value: cell::Value { text: text.as_ptr().cast() },
    };
    let c_rows = Vec::from_iter(rows.iter().map(|row| row.map(cell)));

    type State = (Scratch, [Vec<f32>; 2]);
    let in_rust = |(scratch, [scores, _]): &mut State| {
        for (row, score) in rows.iter().zip(scores) {
            *score = predictor.predict_row(row, scratch)?;
        }
        Ok(())
    };
    let in_c = |(_, [_, scores]): &mut State| {
        for (cells, score) in c_rows.iter().zip(scores) {
            // SAFETY: the model is open, and the cells' text outlives the call.
            check(unsafe { predict(handle, cells.as_ptr(), FIELDS, score) })?;
        }
        Ok(())
    };
    let mut state = (Scratch::default(), [vec![0.0; ROWS], vec![0.0; ROWS]]);
    let [rust, c] = medians(1001, ROWS, &mut state, [&in_rust, &in_c])?;
    Ok(vec![json!({ "rust_ns": rust, "c_ns": c, "same": state.1[0] == state.1[1] })])
}
