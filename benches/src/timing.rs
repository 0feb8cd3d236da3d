//! Timing work side by side, and counting allocations.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use pairnet::Result;

type Work<'a, T> = &'a dyn Fn(&mut T) -> Result<()>;

/// The median nanoseconds for each of `items` that each kind of work takes, over alternating runs.
pub fn medians<T, const N: usize>(
    runs: usize,
    items: usize,
    subject: &mut T,
    work: [Work<T>; N],
) -> Result<[f64; N]> {
    let mut times = [const { Vec::new() }; N];
    for _ in 0..runs {
        for (work, times) in work.iter().zip(&mut times) {
            let start = Instant::now();
            work(subject)?;
            times.push(start.elapsed());
        }
    }
    Ok(times
        .map(|mut times| times.select_nth_unstable(runs / 2).1.as_nanos() as f64 / items as f64))
}

/// The median and the 99th percentile of the nanoseconds that `work` takes for one item, reading the
/// clock included, and the allocations that it makes for all of them.
pub fn latency<T>(
    items: impl ExactSizeIterator<Item = T>,
    mut work: impl FnMut(T) -> Result<()>,
) -> Result<[u64; 3]> {
    let mut times = Vec::with_capacity(items.len());
    let before = ALLOCATIONS.load(Relaxed);
    for item in items {
        let start = Instant::now();
        work(item)?;
        times.push(start.elapsed().as_nanos() as u64);
    }
    let allocations = ALLOCATIONS.load(Relaxed) - before;
    times.sort_unstable();
    Ok([times[times.len() / 2], times[times.len() * 99 / 100], allocations])
}

static ALLOCATIONS: AtomicU64 = AtomicU64::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call is passed on to the system's allocator as it is.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Relaxed);
        // SAFETY: the caller's.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's.
        unsafe { System.dealloc(pointer, layout) }
    }
}
