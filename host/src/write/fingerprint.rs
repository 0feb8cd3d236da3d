//! Telling whether a model file has changed, without reading it all.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::time::SystemTime;

/// What tells one version of a model file from another, without reading it all. Renaming keeps it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fingerprint {
    len: u64,
    modified: SystemTime,
    /// The header differs between models, even where a copy has kept their times alike.
    header: Vec<u8>,
}

impl Fingerprint {
    /// That of the file at `path`, which must not be a pipe or a device.
    pub fn of(path: &Path) -> io::Result<Self> {
        if !fs::metadata(path)?.is_file() {
            return Err(io::Error::other("not a regular file"));
        }
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        let mut header = Vec::new();
        file.take(pairnet_core::file::ALIGN as u64).read_to_end(&mut header)?;
        Ok(Self { len: metadata.len(), modified: metadata.modified()?, header })
    }

    /// The end of the file at `path`, if it has this fingerprint. That holds each block's checksum,
    /// so two undamaged models with the same end are the same.
    pub fn checksums(&self, path: &Path) -> Option<Vec<u8>> {
        // Four bytes for each block of 4,096, the last of which may be short.
        let start = self.len.saturating_sub(self.len / 1024 + 4);
        let mut file = File::open(path).ok()?;
        let mut end = Vec::new();
        file.seek(SeekFrom::Start(start)).and_then(|_| file.read_to_end(&mut end)).ok()?;
        self.matches(path).then_some(end)
    }

    /// Whether the file at `path` has this fingerprint.
    pub fn matches(&self, path: &Path) -> bool {
        Self::of(path).is_ok_and(|found| found == *self)
    }
}
