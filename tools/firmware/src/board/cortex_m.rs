//! A Cortex-M under a debugger or QEMU, which carry its output by semihosting.

use cortex_m::peripheral::{SYST, syst::SystClkSource};
use cortex_m_semihosting::{debug, hio};

core::arch::global_asm!(include_str!("memory.s"), options(raw));
core::arch::global_asm!(include_str!("division.s"), options(raw));

/// SysTick counts down from here.
const TOP: u32 = (1 << 24) - 1;

pub fn write(bytes: &[u8]) {
    static mut OUT: Option<hio::HostStream> = None;
    // SAFETY: there is one thread, and no interrupt.
    let stream = unsafe { OUT }.or_else(|| hio::hstdout().ok());
    // SAFETY: as above.
    unsafe { OUT = stream };
    if stream.is_none_or(|mut stream| stream.write_all(bytes).is_err()) {
        exit(false);
    }
}

pub fn start_clock() {
    // SAFETY: nothing else uses SysTick.
    let mut clock = unsafe { cortex_m::Peripherals::steal() }.SYST;
    clock.set_clock_source(SystClkSource::Core);
    clock.set_reload(TOP);
    clock.clear_current();
    clock.enable_counter();
}

pub fn ticks() -> u32 {
    TOP - SYST::get_current()
}

/// The runtime paints all free RAM at reset; this is how much of the paint is gone.
pub fn stack_bytes() -> u32 {
    unsafe extern "C" {
        static _stack_start: u32;
    }
    let mut word = cortex_m_rt::heap_start().cast_const();
    let top = &raw const _stack_start;
    // SAFETY: all words from the end of the statics to the top of the stack are RAM.
    while word < top && unsafe { word.read_volatile() } == cortex_m_rt::STACK_PAINT_VALUE {
        word = word.wrapping_add(1);
    }
    (top.addr() - word.addr()) as u32
}

pub fn exit(success: bool) -> ! {
    loop {
        debug::exit(if success { debug::EXIT_SUCCESS } else { debug::EXIT_FAILURE });
    }
}
