//! Predicting with no heap and no system: the model is read in place, and the caller owns all memory.

use core::ffi::c_void;
use core::mem::MaybeUninit;

use pairnet_core::file::File;
use pairnet_core::simd::Line;
use pairnet_core::{Error, dense, device};

use crate::cell::Cell;
use crate::pointer::{cells, item, item_mut, items, items_mut};
use crate::status::{Fault, Result, Status, guard};

/// A view of a sparse model. It can be copied and shared, and needs no freeing.
#[repr(C)]
pub struct Predictor {
    opaque: [usize; 64],
}

/// A view of a dense model. It can be copied and shared, and needs no freeing.
#[repr(C)]
pub struct Classifier {
    opaque: [usize; 24],
}

/// What lies in one of those. A zeroed one is not open. C aligns it only as a pointer, hence packed.
#[repr(C)]
#[cfg_attr(target_pointer_width = "32", repr(packed(4)))]
struct Slot<T: Copy> {
    is_open: usize,
    view: MaybeUninit<T>,
}

unsafe fn open<Opaque, T: Copy>(opaque: *mut Opaque, view: impl FnOnce() -> Result<T>) -> Status {
    const { assert!(size_of::<Slot<T>>() <= size_of::<Opaque>()) };
    guard(|| {
        let slot = unsafe { item_mut(opaque.cast::<Slot<T>>()) }?;
        slot.is_open = 0;
        *slot = Slot { is_open: 1, view: MaybeUninit::new(view()?) };
        Ok(())
    })
}

unsafe fn view<Opaque, T: Copy>(opaque: *const Opaque) -> Result<T> {
    match *unsafe { item(opaque.cast::<Slot<T>>()) }? {
        Slot { is_open: 1, view } => Ok(unsafe { view.assume_init() }),
        _ => Err(Fault::Argument("the model has not been opened")),
    }
}

unsafe fn lines<'a>(scratch: *mut c_void, bytes: usize) -> Result<&'a mut [Line]> {
    if !scratch.cast::<Line>().is_aligned() {
        return Err(Error::Misaligned.into());
    }
    unsafe { items_mut(scratch.cast(), bytes / size_of::<Line>()) }
}

/// Verifies a sparse model and views it in place. Its bytes must be aligned to 64, and must stay.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pairnet_device_open(
    bytes: *const c_void,
    len: usize,
    predictor: *mut Predictor,
) -> Status {
    unsafe { open(predictor, || Ok(device::Predictor::open(items(bytes.cast(), len)?)?)) }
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
    guard(|| unsafe {
        let predictor: device::Predictor = view(predictor)?;
        *item_mut(probability)? =
            predictor.predict(cells(row, columns)?, lines(scratch, scratch_bytes)?)?;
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
    let file = || Ok::<_, Fault>(File::parse(unsafe { items(bytes.cast(), len) }?)?);
    unsafe { open(classifier, || Ok(dense::Predictor::open(&file()?)?)) }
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
    guard(|| unsafe {
        let classifier: dense::Predictor = view(classifier)?;
        let (numbers, scratch) = (items(numbers, inputs)?, lines(scratch, scratch_bytes)?);
        classifier.predict(numbers.iter().copied(), scratch, items_mut(probabilities, classes)?)?;
        Ok(())
    })
}
