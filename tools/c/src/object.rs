//! Objects that this library makes and C owns: models and learners.

use std::ptr::null_mut;

use crate::pointer::item_mut;
use crate::status::{Result, Status, guard};

/// Sets `out` to the object that `make` returns, or to null if that fails.
///
/// # Safety
///
/// `out` is null, or a place for a pointer that nothing else uses during the call.
pub unsafe fn create<T>(out: *mut *mut T, make: impl FnOnce() -> Result<T>) -> Status {
    guard(|| {
        // SAFETY: The caller promises sole use of the place.
        let out = unsafe { item_mut(out) }?;
        *out = null_mut();
        *out = Box::into_raw(Box::new(make()?));
        Ok(())
    })
}

/// # Safety
///
/// `object` is null, or came from [`create`] and is never used again.
pub unsafe fn free<T>(object: *mut T) {
    if !object.is_null() {
        // SAFETY: `create` made the pointer from a box, and the caller gives it up.
        drop(unsafe { Box::from_raw(object) });
    }
}
