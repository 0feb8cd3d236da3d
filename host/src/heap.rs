//! A learner's memory on a host: anonymous mappings that grow without copying, on huge pages.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, LazyLock};

use bytemuck::Pod;
use memmap2::MmapMut;
use pairnet_core::memory::{Buffer, Memory};

/// Smaller buffers stay on ordinary pages, or small models would swell.
const HUGE_PAGE: usize = 2 << 20;

/// The bytes that one buffer may take: past that, an error is kinder than the system's killer.
pub fn memory_limit() -> usize {
    static LIMIT: LazyLock<usize> = LazyLock::new(|| {
        #[cfg(unix)]
        // SAFETY: `sysconf` only reads a setting.
        let (pages, size) =
            unsafe { (libc::sysconf(libc::_SC_PHYS_PAGES), libc::sysconf(libc::_SC_PAGESIZE)) };
        #[cfg(not(unix))]
        let (pages, size) = (-1, 1);
        let physical =
            usize::try_from(pages).map_or(usize::MAX, |pages| pages.saturating_mul(size as usize));
        let container = std::fs::read_to_string("/sys/fs/cgroup/memory.max")
            .ok()
            .and_then(|text| text.trim().parse().ok());
        physical.min(container.unwrap_or(usize::MAX)) / 4 * 3
    });
    *LIMIT
}

/// Memory for a learner of `pairnet-core`: buffers that grow without copying, on huge pages.
#[derive(Debug)]
pub struct Heap;

impl Memory for Heap {
    const ELASTIC: bool = true;
    type Buffer<T: Pod> = Pages<T>;

    fn allocate<T: Pod>(&mut self, len: usize) -> Option<Pages<T>> {
        let map = MmapMut::map_anon(Pages::<T>::bytes_for(len)?).ok()?;
        ask_for_huge_pages(&map);
        Some(Pages { scout: Scout::default(), map, len, items: PhantomData })
    }
}

/// A zeroed buffer in a mapping of its own. Only the pages that are touched, and those that its
/// scout has cleared, take memory.
#[derive(Debug)]
pub struct Pages<T> {
    scout: Scout,
    map: MmapMut,
    len: usize,
    items: PhantomData<T>,
}

impl<T> Pages<T> {
    /// The size of a mapping for `len` items, with room to grow by half.
    fn bytes_for(len: usize) -> Option<usize> {
        let bytes = len.checked_mul(size_of::<T>()).filter(|&bytes| bytes <= memory_limit())?;
        Some(match bytes {
            ..=HUGE_PAGE => bytes.next_power_of_two(),
            _ => (bytes + bytes / 2).next_multiple_of(HUGE_PAGE),
        })
    }
}

impl<T: Pod> Buffer<T> for Pages<T> {
    fn room(&self) -> usize {
        memory_limit() / size_of::<T>()
    }

    #[inline]
    fn grow(&mut self, len: usize) -> Option<()> {
        if len <= self.len {
            return Some(());
        }
        if len > self.map.len() / size_of::<T>() {
            self.scout = Scout::default();
            enlarge(&mut self.map, Self::bytes_for(len)?).ok()?;
            ask_for_huge_pages(&self.map);
        }
        self.len = len;
        self.scout.go_ahead(&self.map, len * size_of::<T>());
        Some(())
    }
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

/// Has an idle thread fault in the pages that a growing buffer will use next. Clearing them would
/// otherwise take a fifth of the time of the one thread that learns.
#[derive(Debug, Default)]
struct Scout {
    /// The offset up to which pages have been asked for.
    end: usize,
    /// Jobs that are still waiting when this is dropped do nothing.
    alive: Arc<()>,
}

impl Scout {
    const LEAD: usize = 3 * HUGE_PAGE;

    #[inline]
    fn go_ahead(&mut self, map: &MmapMut, used: usize) {
        // Outside a pool, this would start threads behind the back of a caller who wants none.
        if rayon::current_thread_index().is_none() {
            return;
        }
        self.end = self.end.max(used.next_multiple_of(HUGE_PAGE));
        while self.end + HUGE_PAGE <= map.len().min(used + used.min(Self::LEAD)) {
            let (alive, page) = (Arc::downgrade(&self.alive), map.as_ptr().addr() + self.end);
            rayon::spawn(move || alive.upgrade().map_or((), |_| fault_in(page)));
            self.end += HUGE_PAGE;
        }
    }
}

fn fault_in(huge_page: usize) {
    #[cfg(target_os = "linux")]
    // SAFETY: this hint changes no byte, even if the mapping has moved a moment ago.
    unsafe {
        libc::madvise(
            std::ptr::without_provenance_mut(huge_page),
            HUGE_PAGE,
            libc::MADV_POPULATE_WRITE,
        );
    }
    let _ = huge_page;
}
