//! A large file in private memory, each page of which is read when it is first needed.
//!
//! A mapping would start as fast, but its bytes change when another program writes into the file,
//! and touching them kills the process once the file has been cut short.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use memmap2::{MmapOptions, MmapRaw};
use pairnet_core::file::BLOCK;

/// The pages that share a lock.
const GROUP: usize = u64::BITS as usize;

pub(super) struct Paged {
    file: File,
    modified: Option<SystemTime>,
    /// As long as the file was. A page is all zeros until it is read, and never changes afterwards.
    memory: MmapRaw,
    /// For each group, a bit for each page that has been read.
    groups: Vec<Mutex<u64>>,
}

impl Paged {
    /// Sets addresses aside for a file of `len` bytes, and reads nothing.
    pub fn new(file: File, len: usize) -> io::Result<Self> {
        let memory = MmapRaw::from(MmapOptions::new().len(len).no_reserve_swap().map_anon()?);
        // Reading one page must not make the system clear a huge one.
        #[cfg(target_os = "linux")]
        let _ = memory.advise(memmap2::Advice::NoHugePage);
        let groups = (0..len.div_ceil(GROUP * BLOCK)).map(|_| Mutex::new(0)).collect();
        Ok(Self { modified: file.metadata()?.modified().ok(), file, memory, groups })
    }

    /// The file's bytes, of which only those that [`Paged::read`] has been asked for mean anything.
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the mapping is this long and lives as long as `self`. A page is written only
        // until it has been read whole, and no result may depend on it before that.
        unsafe { std::slice::from_raw_parts(self.memory.as_ptr(), self.memory.len()) }
    }

    /// Tells the system that all of the file is about to be read.
    pub fn expect_all(&self) {
        #[cfg(target_os = "linux")]
        let _ = self.memory.advise(memmap2::Advice::HugePage);
    }

    /// Whether the file has been written into since it was opened.
    pub fn has_changed(&self) -> bool {
        self.file.metadata().is_ok_and(|now| {
            now.len() != self.memory.len() as u64 || now.modified().ok() != self.modified
        })
    }

    /// Reads the pages that hold these bytes, unless they have been read.
    pub fn read(&self, bytes: Range<usize>) -> io::Result<()> {
        let mut page = bytes.start / BLOCK;
        let end = bytes.end.min(self.memory.len()).div_ceil(BLOCK);
        while page < end {
            let group = page / GROUP;
            let mut bits = self.groups[group].lock().unwrap_or_else(PoisonError::into_inner);
            let is_read = |page: usize| *bits >> (page % GROUP) & 1 == 1;
            let group_end = end.min((group + 1) * GROUP);
            let first = (page..group_end).find(|&page| !is_read(page)).unwrap_or(group_end);
            page = (first..group_end).find(|&page| is_read(page)).unwrap_or(group_end);
            if first == page {
                continue;
            }
            let start = first * BLOCK;
            let len = self.memory.len().min(page * BLOCK) - start;
            // SAFETY: the pages are within the mapping, the lock keeps other writers out, and
            // nothing depends on them until their bits are set.
            let pages =
                unsafe { std::slice::from_raw_parts_mut(self.memory.as_mut_ptr().add(start), len) };
            read_at(&self.file, pages, start as u64)?;
            for page in first..page {
                *bits |= 1 << (page % GROUP);
            }
        }
        Ok(())
    }
}

/// Fills `bytes` without using the file's position, which threads and forked processes share.
fn read_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<()> {
    cfg_select! {
        windows => {
            let len = std::os::windows::fs::FileExt::seek_read(file, bytes, offset)?;
            if len == bytes.len() { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
        }
        _ => std::os::unix::fs::FileExt::read_exact_at(file, bytes, offset),
    }
}
