//! Errors as C sees them: a status, and on a host the message of the thread's last one.

use core::ffi::{CStr, c_char};

use pairnet_core::Error;

/// How a call ended.
#[derive(Clone, Copy)]
#[repr(u32)]
#[expect(clippy::enum_variant_names, reason = "C has no namespaces")]
#[cfg_attr(target_os = "none", expect(dead_code))]
pub enum Status {
    /// It succeeded.
    PairnetOk,
    /// A pointer, a count or a kind of cell is wrong.
    PairnetBadArgument,
    /// The bytes are damaged, or no model of the kind that the call needs.
    PairnetBadModel,
    /// The model cannot read the row.
    PairnetBadRow,
    /// The model's bytes or the scratch are not aligned to 64 bytes.
    PairnetMisaligned,
    /// A buffer is too small, or memory has run out.
    PairnetFull,
    /// A file cannot be read or written.
    PairnetIo,
    /// A bug in the library, which stopped at the boundary.
    PairnetBug,
}

/// A few words for a status, which live as long as the program.
#[unsafe(no_mangle)]
pub extern "C" fn pairnet_status_text(status: u32) -> *const c_char {
    const TEXTS: [&CStr; Status::PairnetBug as usize + 1] = [
        c"no error",
        c"bad argument",
        c"damaged or unsuitable model",
        c"bad row",
        c"not aligned to 64 bytes",
        c"out of memory",
        c"file error",
        c"internal error",
    ];
    TEXTS.get(status as usize).unwrap_or(&c"unknown status").as_ptr()
}

/// cbindgen:ignore
pub type Result<T = ()> = core::result::Result<T, Fault>;

/// Why a call failed.
pub enum Fault {
    Argument(#[cfg_attr(target_os = "none", expect(dead_code))] &'static str),
    Core(Error),
    #[cfg(not(target_os = "none"))]
    Host(Box<pairnet::Error>),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Core(error)
    }
}

impl Fault {
    fn status(&self) -> Status {
        match self {
            Self::Argument(_) | Self::Core(Error::Design(_)) => Status::PairnetBadArgument,
            Self::Core(
                Error::Cell(_) | Error::BadBatch | Error::BadLabel | Error::NotFinite(_),
            ) => Status::PairnetBadRow,
            Self::Core(Error::Misaligned) => Status::PairnetMisaligned,
            Self::Core(Error::Full(_)) => Status::PairnetFull,
            Self::Core(_) => Status::PairnetBadModel,
            #[cfg(not(target_os = "none"))]
            Self::Host(error) => match **error {
                pairnet::Error::Core(source) | pairnet::Error::Model { source, .. } => {
                    Self::Core(source).status()
                }
                pairnet::Error::Io { .. } => Status::PairnetIo,
                pairnet::Error::Usage(_) => Status::PairnetBadArgument,
                _ => Status::PairnetBadRow,
            },
        }
    }
}

/// Runs the body of a function that C has called.
#[cfg(target_os = "none")]
pub fn guard(body: impl FnOnce() -> Result) -> Status {
    match body() {
        Ok(()) => Status::PairnetOk,
        Err(fault) => fault.status(),
    }
}

#[cfg(not(target_os = "none"))]
pub use hosted::guard;

#[cfg(not(target_os = "none"))]
mod hosted {
    use std::cell::RefCell;
    use std::ffi::{CString, c_char};
    use std::panic::{AssertUnwindSafe, catch_unwind};

    use super::{Fault, Result, Status};
    use crate::string::to_c_string;

    thread_local!(static MESSAGE: RefCell<CString> = RefCell::default());

    impl From<pairnet::Error> for Fault {
        fn from(error: pairnet::Error) -> Self {
            Self::Host(Box::new(error))
        }
    }

    /// Runs the body of a function that C has called, and keeps the message of any failure.
    #[inline(always)]
    pub fn guard(body: impl FnOnce() -> Result) -> Status {
        match catch_unwind(AssertUnwindSafe(body)) {
            Ok(Ok(())) => Status::PairnetOk,
            Ok(Err(fault)) => report_fault(fault),
            Err(_) => report_panic(),
        }
    }

    #[cold]
    fn report_fault(fault: Fault) -> Status {
        match &fault {
            Fault::Argument(text) => set_message(text),
            Fault::Core(error) => set_message(&error.to_string()),
            Fault::Host(error) => set_message(&error.to_string()),
        }
        fault.status()
    }

    #[cold]
    fn report_panic() -> Status {
        set_message("a bug in pairnet stopped the call; standard error has the details");
        Status::PairnetBug
    }

    fn set_message(text: &str) {
        // A thread that is ending may have freed its storage already.
        _ = MESSAGE.try_with(|last| last.replace(to_c_string(text)));
    }

    /// The message of this thread's last failure, in UTF-8. It lives until the thread's next one.
    #[unsafe(no_mangle)]
    pub extern "C" fn pairnet_error() -> *const c_char {
        MESSAGE.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
    }
}
