//! The calling thread's working memory, so that one model serves many threads without allocating.

use std::cell::Cell;

use pairnet::{Rows, Scratch};

/// cbindgen:ignore
#[derive(Default)]
pub struct Buffers {
    pub scratch: Scratch,
    pub batch: Rows,
}

thread_local! {
    static KEPT: Cell<Option<Box<Buffers>>> = const { Cell::new(None) };
}

/// Borrows the thread's buffers, and gives them back when dropped. A thread that is ending, as in an
/// `atexit` handler, has already freed its buffers, and gets new ones for the call.
/// cbindgen:ignore
#[derive(Default)]
pub struct Loan(Option<Box<Buffers>>);

impl Loan {
    #[inline(always)]
    pub fn buffers(&mut self) -> &mut Buffers {
        self.0.get_or_insert_with(|| KEPT.try_with(Cell::take).ok().flatten().unwrap_or_default())
    }
}

impl Drop for Loan {
    #[inline(always)]
    fn drop(&mut self) {
        _ = KEPT.try_with(|kept| kept.set(self.0.take()));
    }
}
