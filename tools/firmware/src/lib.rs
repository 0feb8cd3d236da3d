//! What the programs in `bin/` share: rows that stand in for a sensor, and a line to the host.
//!
//! They print nothing, since formatting a float takes as much code as a predictor. Results leave as
//! frames of a word (8 × length + kind) and raw bytes, which `run` reads.
#![no_std]

#[cfg_attr(target_os = "none", path = "board/cortex_m.rs")]
#[cfg_attr(target_os = "linux", path = "board/linux.rs")]
#[cfg_attr(target_family = "wasm", path = "board/wasm.rs")]
mod board;

use core::hint::black_box;

use pairnet_core::Error;
use pairnet_core::cell::Cell;
use pairnet_core::device::Learner;

/// The cells in a row.
pub const COLUMNS: usize = number(env!("FIRMWARE_COLUMNS"));
/// The classes of a dense model.
pub const CLASSES: usize = number(env!("FIRMWARE_CLASSES"));
/// The lines of static RAM that a program is given.
pub const RAM_LINES: usize = number(env!("FIRMWARE_RAM_BYTES")).div_ceil(64);
/// The most values that a learner keeps of a field.
pub const MAX_VALUES: u32 = number(env!("FIRMWARE_MAX_VALUES")) as u32;

const fn number(text: &str) -> usize {
    match usize::from_str_radix(text, 10) {
        Ok(number) => number,
        Err(_) => panic!("a size must be a whole number"),
    }
}

/// Makes `fn(&mut [Line]) -> Result<(), Error>` the program, and gives it the static RAM.
#[macro_export]
macro_rules! program {
    ($run:path) => {
        #[unsafe(no_mangle)]
        extern "C" fn main() -> ! {
            use pairnet_core::simd::Line;
            static mut RAM: [Line; $crate::RAM_LINES] = [Line::ZERO; $crate::RAM_LINES];
            let ram = core::hint::black_box(&raw mut RAM as *mut [Line]);
            // SAFETY: `main` runs once, and nothing else can name `RAM`.
            $crate::finish($run(unsafe { &mut *ram }))
        }
    };
}

/// The model in flash. It is hidden from the optimizer, so that the code serves any model.
pub fn model() -> &'static [u8] {
    black_box(pairnet_core::include_model!(env!("FIRMWARE_MODEL")))
}

/// The bytes of the rows.
pub fn input() -> &'static [u8] {
    black_box(include_bytes!(env!("FIRMWARE_ROWS")))
}

/// Receives a row's cells and its label.
pub type Visit<'a> = &'a mut dyn FnMut(&[Cell], bool) -> Result<(), Error>;

/// Gives each row's cells and label. A row is a label byte, then for each cell a type byte, two
/// bytes of length, and the cell's own bytes.
pub fn for_each_row(visit: Visit) -> Result<(), Error> {
    let mut input = input();
    let mut cells = [Cell::Missing; COLUMNS];
    while let Some(&label) = input.split_off_first() {
        for cell in &mut cells {
            *cell = take_cell(&mut input).ok_or(Error::BadBatch)?;
        }
        visit(&cells, label == 1)?;
    }
    Ok(())
}

fn take_cell<'a>(input: &mut &'a [u8]) -> Option<Cell<'a>> {
    let &[kind, low, high] = input.split_off(..3)? else { return None };
    let bytes = input.split_off(..u16::from_le_bytes([low, high]).into())?;
    Some(match kind {
        b'q' => i64::from_le_bytes(bytes.try_into().ok()?).into(),
        b'f' => f32::from_le_bytes(bytes.try_into().ok()?).into(),
        b'd' if cfg!(feature = "doubles") => f64::from_le_bytes(bytes.try_into().ok()?).into(),
        _ => bytes.into(),
    })
}

/// Learns from every row, reports what the learner then predicts for each, and sends its file.
#[inline(never)]
pub fn learn_and_save(learner: &mut Learner) -> Result<(), Error> {
    for_each_row(&mut |cells, positive| timed(|| learner.learn(cells, positive)).map(drop))?;
    for_each_row(&mut |cells, _| learner.predict(cells).map(report))?;
    learner.file().write(&mut |piece| send(Kind::Model, piece));
    Ok(())
}

/// What a frame holds.
#[derive(Clone, Copy)]
enum Kind {
    Probability,
    Ticks,
    Model,
    Stack,
    Error,
}

#[inline(never)]
fn send(kind: Kind, bytes: &[u8]) {
    board::write(&((bytes.len() as u32) << 3 | kind as u32).to_le_bytes());
    board::write(bytes);
}

/// Sends a probability to the host.
pub fn report(probability: f32) {
    send(Kind::Probability, &probability.to_le_bytes());
}

/// Does some work, and sends the ticks of the clock that it took.
pub fn timed<T>(work: impl FnOnce() -> T) -> T {
    board::start_clock();
    let result = black_box(work());
    send(Kind::Ticks, &board::ticks().to_le_bytes());
    result
}

/// Sends any error and the deepest that the stack has been, and stops.
pub fn finish(result: Result<(), Error>) -> ! {
    send(Kind::Stack, &board::stack_bytes().to_le_bytes());
    if let Err(error) = result {
        let cause = match error {
            Error::Full(_) => b'F',
            Error::Cell(_) => b'C',
            Error::LeftOut => b'L',
            _ => b'M',
        };
        send(Kind::Error, &[cause]);
    }
    board::exit(true)
}

#[cfg(not(target_os = "linux"))]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    board::exit(false)
}
