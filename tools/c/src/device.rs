//! Predicting with no heap and no system: the model is read in place, and the caller owns all memory.

use core::ffi::c_void;
use core::mem::MaybeUninit;

use pairnet_core::file::File;
use pairnet_core::simd::Line;
use pairnet_core::{Error, dense, device};

use crate::cell::Cell;
use crate::pointer::{item, item_mut, items, items_mut};
use crate::row::cells;
use crate::status::{Fault, Result, Status, guard};

/// A view of a sparse model. It can be copied and shared, and needs no freeing.
#[repr(C)]
pub struct Predictor {
    opaque: [usize; 80],
}

/// A view of a dense model. It can be copied and shared, and needs no freeing.
#[repr(C)]
pub struct Classifier {
    opaque: [usize; 24],
}

/// The contents of a `Predictor` or `Classifier`. A zeroed one is not open.
///
/// C aligns it only as a pointer, so on 32-bit targets it is packed to four bytes.
#[repr(C)]
#[cfg_attr(target_pointer_width = "32", repr(packed(4)))]
struct Slot<T: Copy> {
    is_open: usize,
    view: MaybeUninit<T>,
}

/// Stores the view that `open` returns in C's struct. If that fails, marks the struct as not open.
///
/// # Safety
///
/// `opaque` is null, or points to a struct that nothing else uses during the call.
unsafe fn store_view<Opaque, T: Copy>(
    opaque: *mut Opaque,
    open: impl FnOnce() -> Result<T>,
) -> Status {
    const { assert!(size_of::<Slot<T>>() <= size_of::<Opaque>()) };
    guard(|| {
        // SAFETY: The caller promises sole use of the struct, and the slot fits in it.
        let slot = unsafe { item_mut(opaque.cast::<Slot<T>>()) }?;
        slot.is_open = 0;
        *slot = Slot { is_open: 1, view: MaybeUninit::new(open()?) };
        Ok(())
    })
}

/// # Safety
///
/// `opaque` is null, or points to a struct that is zeroed or was given to [`store_view`] with the
/// same `T`. The model's bytes are still where they were then.
unsafe fn load_view<Opaque, T: Copy>(opaque: *const Opaque) -> Result<T> {
    // SAFETY: The caller promises the struct, and `store_view` asserts that the slot fits in it.
    let Slot { is_open, view } = *unsafe { item(opaque.cast::<Slot<T>>()) }?;
    if is_open != 1 {
        return Err(Fault::Argument("the model has not been opened"));
    }
    // SAFETY: `store_view` sets `is_open` only together with a view.
    Ok(unsafe { view.assume_init() })
}

/// The whole lines that fit in C's scratch memory.
///
/// # Safety
///
/// `scratch` is null, or points to `bytes` bytes that nothing else uses for `'a`.
unsafe fn lines<'a>(scratch: *mut c_void, bytes: usize) -> Result<&'a mut [Line]> {
    if !scratch.cast::<Line>().is_aligned() {
        return Err(Error::Misaligned.into());
    }
    // SAFETY: The count is rounded down, so the lines lie within the bytes. Any bits make a `Line`.
    unsafe { items_mut(scratch.cast(), bytes / size_of::<Line>()) }
}

/// Verifies a sparse model and views it in place. Its bytes must be aligned to 64, and must stay.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pairnet_device_open(
    bytes: *const c_void,
    len: usize,
    predictor: *mut Predictor,
) -> Status {
    let open = || {
        // SAFETY: C passes `len` bytes, and keeps them for as long as it uses the view.
        let bytes = unsafe { items(bytes.cast(), len) }?;
        Ok(device::Predictor::open(bytes)?)
    };
    // SAFETY: C passes a struct for this call to fill.
    unsafe { store_view(predictor, open) }
}

/// Gives the probability that a row is a positive. `scratch` must be aligned to 64 bytes, and as
/// large as `pairnet info` says.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pairnet_device_predict(
    predictor: *const Predictor,
    row: *const Cell,
    columns: usize,
    scratch: *mut c_void,
    scratch_bytes: usize,
    probability: *mut f32,
) -> Status {
    guard(|| {
        // SAFETY: Only `pairnet_device_open` fills this struct, and C has kept the model's bytes.
        let predictor: device::Predictor = unsafe { load_view(predictor) }?;
        // SAFETY: C passes a row of `columns` cells.
        let row = unsafe { cells(row, columns) }?;
        // SAFETY: C lends `scratch_bytes` bytes to this call alone.
        let scratch = unsafe { lines(scratch, scratch_bytes) }?;
        let prediction = predictor.predict(row, scratch)?;
        // SAFETY: C passes a place for one probability.
        *unsafe { item_mut(probability) }? = prediction;
        Ok(())
    })
}

/// Like pairnet_device_predict, for a sparse model of many classes: gives each its probability.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pairnet_device_predict_classes(
    predictor: *const Predictor,
    row: *const Cell,
    columns: usize,
    scratch: *mut c_void,
    scratch_bytes: usize,
    probabilities: *mut f32,
    classes: usize,
) -> Status {
    guard(|| {
        // SAFETY: Only `pairnet_device_open` fills this struct, and C has kept the model's bytes.
        let predictor: device::Predictor = unsafe { load_view(predictor) }?;
        // SAFETY: C passes a row of `columns` cells.
        let row = unsafe { cells(row, columns) }?;
        // SAFETY: C lends `scratch_bytes` bytes to this call alone.
        let scratch = unsafe { lines(scratch, scratch_bytes) }?;
        // SAFETY: C passes room for `classes` probabilities.
        let probabilities = unsafe { items_mut(probabilities, classes) }?;
        predictor.classify(row, scratch, probabilities)?;
        Ok(())
    })
}

/// Like pairnet_device_open, for a dense model.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pairnet_device_open_classifier(
    bytes: *const c_void,
    len: usize,
    classifier: *mut Classifier,
) -> Status {
    let open = || {
        // SAFETY: C passes `len` bytes, and keeps them for as long as it uses the view.
        let bytes = unsafe { items(bytes.cast(), len) }?;
        let file = File::parse(bytes)?;
        Ok(dense::Predictor::open(&file)?)
    };
    // SAFETY: C passes a struct for this call to fill.
    unsafe { store_view(classifier, open) }
}

/// Gives each class its probability, for unscaled numbers with NaN for a missing one. `scratch` is
/// as for pairnet_device_predict.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pairnet_device_classify(
    classifier: *const Classifier,
    numbers: *const f32,
    inputs: usize,
    scratch: *mut c_void,
    scratch_bytes: usize,
    probabilities: *mut f32,
    classes: usize,
) -> Status {
    guard(|| {
        // SAFETY: Only `pairnet_device_open_classifier` fills this struct, and C has kept the
        // model's bytes.
        let classifier: dense::Predictor = unsafe { load_view(classifier) }?;
        // SAFETY: C passes `inputs` numbers.
        let numbers = unsafe { items(numbers, inputs) }?;
        // SAFETY: C lends `scratch_bytes` bytes to this call alone.
        let scratch = unsafe { lines(scratch, scratch_bytes) }?;
        // SAFETY: C passes room for `classes` probabilities.
        let probabilities = unsafe { items_mut(probabilities, classes) }?;
        classifier.predict(numbers.iter().copied(), scratch, probabilities)?;
        Ok(())
    })
}
