//! Strings that end with a zero byte, from C and for C.

use std::ffi::{CStr, CString, c_char};
use std::path::Path;

use crate::pointer::item;
use crate::status::Result;

/// A copy for C, less any zero bytes, which would end it early.
pub fn to_c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "")).unwrap_or_default()
}

/// # Safety
///
/// `start` is null, or points to a string that ends with a zero byte and stays, unchanged, for `'a`.
pub unsafe fn c_str<'a>(start: *const c_char) -> Result<&'a CStr> {
    // SAFETY: Even an empty string has one byte.
    unsafe { item(start) }?;
    // SAFETY: `item` has refused null, and the caller promises the zero byte.
    Ok(unsafe { CStr::from_ptr(start) })
}

/// # Safety
///
/// As for [`c_str`].
pub unsafe fn path<'a>(start: *const c_char) -> Result<&'a Path> {
    // SAFETY: The caller promises what `c_str` needs.
    let text = unsafe { c_str(start) }?;
    #[cfg(unix)]
    let text = <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(text.to_bytes());
    #[cfg(not(unix))]
    let text = text.to_str().map_err(|_| crate::status::Fault::Argument("a path must be UTF-8"))?;
    Ok(Path::new(text))
}
