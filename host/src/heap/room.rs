//! Whether the process has room for more. All that grows with the input asks here first.
//!
//! An allocation that fails aborts the process, and a control group kills it without any failing.
//! So growth is refused while there is still room for the small allocations that cannot be checked.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use pairnet_core::Error::Full;
use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

use crate::Result;

/// The system is asked once for so many bytes of growth, so that small jobs never ask it.
const BYTES_PER_LOOK: usize = 2 << 20;

/// The bytes that have been asked for since the system last had room.
static ASKED: AtomicUsize = AtomicUsize::new(0);

/// The machine's memory, or the tightest limit of the control groups that this process is in.
pub(super) static PROCESS_MEMORY: LazyLock<usize> =
    LazyLock::new(|| process_memory().unwrap_or(usize::MAX));

fn process_memory() -> Option<usize> {
    let mut system = System::new().ok()?;
    let process = sysinfo::get_current_pid().ok()?;
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let no_details = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[process]), false, no_details);
    // `System::cgroup_limits` would read only the outermost group.
    let limits = system.process(process).and_then(|process| process.cgroup_limits());
    let bytes = limits.map_or(system.total_memory(), |limits| limits.total_memory);
    // The total is zero where the system does not tell.
    usize::try_from(bytes).ok().filter(|&bytes| bytes > 0)
}

/// Whether the process can take so many more `bytes`.
pub(super) fn has_room(bytes: usize) -> bool {
    let asked = ASKED.fetch_add(bytes.min(BYTES_PER_LOOK), Relaxed).saturating_add(bytes);
    if asked < BYTES_PER_LOOK {
        return true;
    }
    let has_room = system_has_room(bytes).unwrap_or(true);
    if has_room {
        ASKED.store(0, Relaxed);
    }
    has_room
}

/// Compares what the process holds with its memory, and with the limits of `ulimit -v` and `-d`.
#[cfg(target_os = "linux")]
fn system_has_room(bytes: usize) -> Option<bool> {
    /// What is left for the batches that are being worked on.
    const SPARE: u64 = 64 << 20;
    let figures = std::fs::read_to_string("/proc/self/statm").ok()?;
    let pages: Vec<u64> = figures.split_whitespace().flat_map(str::parse).collect();
    let [addresses, resident, shared, _, _, data, ..] = pages[..] else { return None };
    // SAFETY: the call has no effects.
    let page_size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64;
    let limit_on = |resource| {
        let mut limit = libc::rlimit64 { rlim_cur: u64::MAX, rlim_max: u64::MAX };
        // SAFETY: the call writes only to `limit`.
        unsafe { libc::getrlimit64(resource, &mut limit) };
        limit.rlim_cur
    };
    let fits = |pages: u64, limit: u64| {
        (pages * page_size).saturating_add(bytes as u64) <= limit - SPARE.min(limit / 4)
    };
    // Shared pages are those of files, which the system can drop.
    Some(
        fits(resident.saturating_sub(shared), *PROCESS_MEMORY as u64)
            && fits(addresses, limit_on(libc::RLIMIT_AS))
            && fits(data, limit_on(libc::RLIMIT_DATA)),
    )
}

#[cfg(not(target_os = "linux"))]
fn system_has_room(_: usize) -> Option<bool> {
    None
}

/// Fails, with an error that names `what`, unless the process can take so many more `bytes`.
pub fn check_room(bytes: usize, what: &'static str) -> Result<()> {
    if has_room(bytes) { Ok(()) } else { Err(Full(what).into()) }
}

/// Makes room in `items` for so many `more`, or fails with an error that names `what`.
pub(crate) fn reserve<T>(items: &mut Vec<T>, more: usize, what: &'static str) -> Result<()> {
    if items.capacity() - items.len() >= more {
        // Spare capacity takes memory only when it is filled.
        return check_room(more * size_of::<T>(), what);
    }
    // Doubling would refuse data that fits with nearly half of the memory to spare.
    let added = more.max(items.len() / 4);
    check_room(added.saturating_mul(size_of::<T>()), what)?;
    items.try_reserve_exact(added).map_err(|_| Full(what).into())
}

/// An empty vector with room for `len` items, or an error that names `what`.
pub(crate) fn with_capacity<T>(len: usize, what: &'static str) -> Result<Vec<T>> {
    let mut items = Vec::new();
    reserve(&mut items, len, what)?;
    Ok(items)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_system_tells_its_memory() {
        assert!((1 << 26..1 << 48).contains(&process_memory().unwrap()));
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn there_is_no_room_for_all_the_memory_that_the_process_may_have() {
        assert_eq!(system_has_room(*PROCESS_MEMORY), Some(false));
        assert_eq!(system_has_room(1 << 20), Some(true));
    }
}
