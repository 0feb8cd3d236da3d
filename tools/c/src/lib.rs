//! pairnet for C. `include/pairnet.h` is generated from these files, comments included.
//!
//! For a bare-metal target, only `device` is built.
//!
//! # Safety
//!
//! Every exported function relies on its caller for the same things. A pointer is null, or valid for
//! as many items as are stated, and an object is one that this library made and has not freed. During
//! a call, nothing else changes what it reads or touches what it writes, so an output overlaps no input.
//! The `pointer` module turns null and misaligned pointers into errors.
#![cfg_attr(target_os = "none", no_std)]

#[cfg(not(target_os = "none"))]
mod buffers;
mod cell;
mod device;
#[cfg(not(target_os = "none"))]
mod learner;
#[cfg(not(target_os = "none"))]
mod model;
#[cfg(not(target_os = "none"))]
mod object;
mod pointer;
mod row;
mod status;
#[cfg(not(target_os = "none"))]
mod string;

/// Bad input gives a status, so only a bug leads here.
#[cfg(target_os = "none")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe extern "C" {
        safe fn abort() -> !;
    }
    abort()
}
