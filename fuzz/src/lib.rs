//! What must hold for any bytes at all. Each fuzz target calls one function of this crate.

mod models;
mod readers;

use std::sync::LazyLock;

pub use models::{model, sealed_model};
pub use readers::{idx, packed, text, xml};

/// Runs `work` on a pool of one thread, so that an input covers the same code each time.
fn on_one_thread(work: impl FnOnce() + Send) {
    static POOL: LazyLock<rayon::ThreadPool> =
        LazyLock::new(|| rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap());
    POOL.install(work);
}

fn assert_probabilities(numbers: &[f32]) {
    assert!(numbers.iter().all(|number| (0.0..=1.0).contains(number)), "{numbers:?}");
}
