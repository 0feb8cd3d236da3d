//! pairnet for C. `include/pairnet.h` is generated from these files, comments included.
//!
//! Every function has one safety rule, which the header states: a pointer is null, or valid for as
//! many items as are stated. For a bare-metal target, only `device` is built.
#![cfg_attr(target_os = "none", no_std)]
#![expect(clippy::undocumented_unsafe_blocks)]

#[cfg(not(target_os = "none"))]
mod buffers;
mod cell;
mod device;
#[cfg(not(target_os = "none"))]
mod learner;
#[cfg(not(target_os = "none"))]
mod model;
mod pointer;
mod status;

/// Bad input gives a status, so only a bug leads here.
#[cfg(target_os = "none")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe extern "C" {
        safe fn abort() -> !;
    }
    abort()
}
