//! A learner's memory on a host: anonymous mappings that grow without copying, on huge pages.

mod room;

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, PoisonError, RwLock};

use bytemuck::Pod;
use memmap2::MmapMut;
use pairnet_core::memory::{Buffer, Memory};
pub use room::check_room;
use room::{PROCESS_MEMORY, has_room};
pub(crate) use room::{reserve, with_capacity};

/// Smaller buffers stay on ordinary pages, or small models would swell.
const HUGE_PAGE: usize = 2 << 20;

/// The bytes that all buffers of the process may take together: three quarters of its memory. Past
/// that, an error is better than being killed by the system.
pub fn memory_limit() -> usize {
    BUDGET.limit
}

static BUDGET: LazyLock<Budget> = LazyLock::new(|| Budget::new(*PROCESS_MEMORY / 4 * 3));

/// Counts the bytes of live buffers against a limit.
#[derive(Debug)]
struct Budget {
    limit: usize,
    used: AtomicUsize,
}

impl Budget {
    const fn new(limit: usize) -> Self {
        Self { limit, used: AtomicUsize::new(0) }
    }

    fn take(&self, bytes: usize) -> Option<()> {
        let add = |used: usize| used.checked_add(bytes).filter(|&total| total <= self.limit);
        self.used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add).ok().map(drop)
    }

    fn give_back(&self, bytes: usize) {
        self.used.fetch_sub(bytes, Ordering::Relaxed);
    }
}

/// Memory for a learner of `pairnet-core`: buffers that grow without copying, on huge pages.
#[derive(Debug)]
pub struct Heap;

// SAFETY: each buffer has the length asked for, in a new anonymous mapping, which is all zeros.
unsafe impl Memory for Heap {
    const ELASTIC: bool = true;
    type Buffer<T: Pod> = Pages<T>;

    fn allocate<T: Pod>(&mut self, len: usize) -> Option<Pages<T>> {
        Pages::new(&BUDGET, len)
    }
}

/// A zeroed buffer in a mapping of its own. Only the pages that have been touched or prefaulted
/// take memory.
#[derive(Debug)]
pub struct Pages<T> {
    map: MmapMut,
    len: usize,
    /// Has been charged for `len` items.
    budget: &'static Budget,
    prefaulter: PagePrefaulter,
    items: PhantomData<T>,
}

impl<T> Pages<T> {
    fn new(budget: &'static Budget, len: usize) -> Option<Self> {
        let bytes = len.checked_mul(size_of::<T>())?;
        budget.take(bytes)?;
        let Some(Ok(map)) = affordable_size(bytes, 0).map(MmapMut::map_anon) else {
            budget.give_back(bytes);
            return None;
        };
        ask_for_huge_pages(&map);
        set_accessible(&map, bytes);
        Some(Self { map, len, budget, prefaulter: PagePrefaulter::default(), items: PhantomData })
    }

    /// Must precede anything that moves or frees the mapping.
    fn release_addresses(&mut self) {
        self.prefaulter.cancel();
        set_accessible(&self.map, self.map.len());
    }
}

impl<T> Drop for Pages<T> {
    fn drop(&mut self) {
        self.release_addresses();
        self.budget.give_back(self.len * size_of::<T>());
    }
}

// SAFETY: it is the front of a mapping that it alone owns, whose bytes move with it, and `len` only
// rises.
unsafe impl<T: Pod> Buffer<T> for Pages<T> {
    fn max_len(&self) -> usize {
        self.budget.limit / size_of::<T>()
    }

    #[inline]
    fn grow(&mut self, len: usize) -> Option<()> {
        if len <= self.len {
            return Some(());
        }
        let bytes = len.checked_mul(size_of::<T>())?;
        let added = bytes - self.len * size_of::<T>();
        if !has_room(added) {
            return None;
        }
        self.budget.take(added)?;
        if bytes + GUARD > self.map.len() {
            let size = affordable_size(bytes, self.map.len());
            self.release_addresses();
            if size.is_none_or(|size| enlarge(&mut self.map, size).is_err()) {
                self.budget.give_back(added);
                return None;
            }
            ask_for_huge_pages(&self.map);
        }
        self.len = len;
        set_accessible(&self.map, bytes);
        self.prefaulter.run_ahead(&self.map, bytes);
        Some(())
    }
}

impl<T: Pod> Deref for Pages<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: the mapping is aligned to a page and holds at least `len` items, for which any
        // bytes are valid. This is on the path of every lookup.
        unsafe { std::slice::from_raw_parts(self.map.as_ptr().cast(), self.len) }
    }
}

impl<T: Pod> DerefMut for Pages<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`.
        unsafe { std::slice::from_raw_parts_mut(self.map.as_mut_ptr().cast(), self.len) }
    }
}

/// The size of a mapping for so many `bytes`, with room to grow.
fn mapping_size(bytes: usize) -> usize {
    match bytes + GUARD {
        small @ ..=HUGE_PAGE => small.next_power_of_two(),
        large => (large + large / 2).next_multiple_of(HUGE_PAGE),
    }
}

/// The size to give a mapping of `old` bytes so that it holds `bytes`. Where memory is short, that
/// leaves less room to grow.
fn affordable_size(bytes: usize, old: usize) -> Option<usize> {
    let sizes = [mapping_size(bytes), (bytes + GUARD).next_multiple_of(HUGE_PAGE)];
    sizes.into_iter().find(|&size| has_room(size - old))
}

#[cfg(target_os = "linux")]
fn enlarge(map: &mut MmapMut, bytes: usize) -> std::io::Result<()> {
    // SAFETY: the mapping is anonymous, so all of its new length is valid, and `&mut` shows that
    // nothing points into it.
    unsafe { map.remap(bytes, memmap2::RemapOptions::new().may_move(true)) }
}

#[cfg(not(target_os = "linux"))]
fn enlarge(map: &mut MmapMut, bytes: usize) -> std::io::Result<()> {
    let mut larger = MmapMut::map_anon(bytes)?;
    larger[..map.len()].copy_from_slice(map);
    *map = larger;
    Ok(())
}

/// A large model is bound by address translation as much as by memory. This is only a hint.
fn ask_for_huge_pages(map: &MmapMut) {
    #[cfg(target_os = "linux")]
    if map.len() > HUGE_PAGE {
        let _ = map.advise(memmap2::Advice::HugePage);
    }
    let _ = map;
}

/// The bytes after every buffer in which the fuzzers catch a stray access.
const GUARD: usize = if cfg!(fuzzing) { 4096 } else { 0 };

/// Has AddressSanitizer, which the fuzzers run under, report any access past the first `bytes` of a
/// mapping. By itself it knows only the bounds of what `malloc` gave.
fn set_accessible(map: &MmapMut, bytes: usize) {
    #[cfg(fuzzing)]
    // SAFETY: both ranges are within the mapping, and the calls change only the sanitizer's
    // records.
    unsafe {
        unsafe extern "C" {
            fn __asan_poison_memory_region(start: *const u8, len: usize);
            fn __asan_unpoison_memory_region(start: *const u8, len: usize);
        }
        __asan_unpoison_memory_region(map.as_ptr(), bytes);
        __asan_poison_memory_region(map.as_ptr().add(bytes), map.len() - bytes);
    }
    let _ = (map, bytes);
}

/// Has an idle thread fault in the pages that a growing buffer will use next. Clearing them would
/// otherwise take a fifth of the time of the one thread that learns.
#[derive(Debug, Default)]
struct PagePrefaulter {
    /// The offset up to which pages have been asked for.
    end: usize,
    /// Whether the jobs that were given out have been cancelled. A job holds this lock while it
    /// works.
    cancelled: Arc<RwLock<bool>>,
}

impl PagePrefaulter {
    /// The most bytes by which it runs ahead.
    const LEAD: usize = 3 * HUGE_PAGE;

    /// Gives out jobs for the pages after the first `used` bytes. [`Self::cancel`] must be called
    /// before `map` is moved or freed.
    #[inline]
    fn run_ahead(&mut self, map: &MmapMut, used: usize) {
        // Outside a pool, this would start threads for a caller who may want none.
        if rayon::current_thread_index().is_none() {
            return;
        }
        self.end = self.end.max(used.next_multiple_of(HUGE_PAGE));
        while self.end + HUGE_PAGE <= map.len().min(used + used.min(Self::LEAD)) {
            let cancelled = Arc::clone(&self.cancelled);
            let address = map.as_ptr().addr() + self.end;
            rayon::spawn(move || {
                let cancelled = cancelled.read().unwrap_or_else(PoisonError::into_inner);
                if !*cancelled {
                    // SAFETY: the page stays mapped until `cancel` returns, which waits for this
                    // lock.
                    unsafe { fault_in(address) };
                }
            });
            self.end += HUGE_PAGE;
        }
    }

    /// Waits for the jobs that are at work, and makes the others do nothing.
    fn cancel(&mut self) {
        let old = std::mem::take(self);
        *old.cancelled.write().unwrap_or_else(PoisonError::into_inner) = true;
    }
}

/// # Safety
/// A huge page from `address` on must stay mapped during the call.
unsafe fn fault_in(address: usize) {
    #[cfg(target_os = "linux")]
    // SAFETY: the range is mapped, and this advice changes no byte of it.
    unsafe {
        let page = std::ptr::without_provenance_mut(address);
        libc::madvise(page, HUGE_PAGE, libc::MADV_POPULATE_WRITE);
    }
    let _ = address;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn live_buffers_share_one_limit() {
        static SMALL: Budget = Budget::new(1000);
        let mut first = Pages::<u32>::new(&SMALL, 100).unwrap();
        assert!(Pages::<u8>::new(&SMALL, 601).is_none());
        let second = Pages::<u8>::new(&SMALL, 500).unwrap();
        assert_eq!(first.grow(126), None);
        assert_eq!(first.grow(125), Some(()));
        drop(second);
        assert_eq!(first.grow(250), Some(()));
        drop(first);
        assert!(Pages::<u8>::new(&SMALL, 1000).is_some());
    }

    #[test]
    fn waiting_jobs_are_cancelled_when_the_mapping_moves_or_is_freed() {
        // The pool's only thread is busy with the test, so every job is still waiting.
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
        pool.install(|| {
            let mut pages = Heap.allocate::<u8>(1).unwrap();
            pages[0] = 7;
            pages.grow(4 * HUGE_PAGE).unwrap();
            let before_move = Arc::clone(&pages.prefaulter.cancelled);
            assert!(Arc::strong_count(&before_move) > 2, "no job is waiting");
            assert!(!*before_move.read().unwrap());

            pages.grow(8 * HUGE_PAGE).unwrap();
            assert!(*before_move.read().unwrap());
            assert_eq!((pages[0], pages[8 * HUGE_PAGE - 1]), (7, 0));
            let before_drop = Arc::clone(&pages.prefaulter.cancelled);
            assert!(!*before_drop.read().unwrap());
            drop(pages);
            assert!(*before_drop.read().unwrap());
        });
    }
}
