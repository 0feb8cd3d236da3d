//! A Linux process, where the same programs run on the vector kernels. It measures nothing.

extern crate std;

use std::io::{Write, stdout};

pub fn write(bytes: &[u8]) {
    stdout().write_all(bytes).unwrap_or_else(|_| exit(false));
}

pub fn start_clock() {}

pub fn ticks() -> u32 {
    0
}

pub fn stack_bytes() -> u32 {
    0
}

pub fn exit(success: bool) -> ! {
    std::process::exit(if success && stdout().flush().is_ok() { 0 } else { 1 })
}
