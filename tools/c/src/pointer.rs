//! From C's pointers to references, with nothing copied.
//!
//! Null and misaligned pointers are errors. That the others lead to live memory is the caller's promise.

use core::slice;

use crate::status::{Fault, Result};

const BAD_POINTER: Fault =
    Fault::Argument("a pointer is null or misaligned, or a count is too large");

/// Whether `len` items at `start` meet those demands of a slice that a program can check.
pub fn can_be_slice<T>(start: *const T, len: usize) -> bool {
    !start.is_null() && start.is_aligned() && len <= isize::MAX as usize / size_of::<T>()
}

/// # Safety
///
/// `start` is null, or points to `len` items that stay, unchanged, for `'a`.
pub unsafe fn items<'a, T>(start: *const T, len: usize) -> Result<&'a [T]> {
    if len == 0 {
        return Ok(&[]);
    }
    if !can_be_slice(start, len) {
        return Err(BAD_POINTER);
    }
    // SAFETY: The address and the size have just been checked, and the caller vouches for the items.
    Ok(unsafe { slice::from_raw_parts(start, len) })
}

/// # Safety
///
/// `start` is null, or points to `len` items that nothing else reads or writes for `'a`.
pub unsafe fn items_mut<'a, T>(start: *mut T, len: usize) -> Result<&'a mut [T]> {
    if len == 0 {
        return Ok(&mut []);
    }
    if !can_be_slice(start, len) {
        return Err(BAD_POINTER);
    }
    // SAFETY: The address and the size have just been checked, and the caller vouches for sole use.
    Ok(unsafe { slice::from_raw_parts_mut(start, len) })
}

/// # Safety
///
/// As for [`items`], with one item.
pub unsafe fn item<'a, T>(at: *const T) -> Result<&'a T> {
    // SAFETY: The caller promises one readable item.
    let one = unsafe { items(at, 1) }?;
    Ok(&one[0])
}

/// # Safety
///
/// As for [`items_mut`], with one item.
pub unsafe fn item_mut<'a, T>(at: *mut T) -> Result<&'a mut T> {
    // SAFETY: The caller promises sole use of one item.
    let one = unsafe { items_mut(at, 1) }?;
    Ok(&mut one[0])
}
