//! Writing a file so that it is either the old one or the whole new one, whatever happens.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use pairnet_core::file::{Emit, Writer};
use tempfile::TempPath;

use crate::{Error, Result};

/// A file being written beside the one that it will replace. Dropping it leaves no trace.
///
/// The old file is never opened, so a process that has it mapped is not disturbed.
#[derive(Debug)]
pub struct Replacement {
    file: File,
    /// `None` if the target is a device or a pipe, which is written directly.
    sibling: Option<TempPath>,
    target: PathBuf,
}

impl Replacement {
    /// Starts to replace `path`, or the file that it links to, keeping its permissions.
    pub fn new(path: &Path) -> Result<Self> {
        Self::create(path).map_err(Error::io(path))
    }

    /// Fails now if `path` could not be replaced later.
    pub fn check(path: &Path) -> Result<()> {
        let is_stream = fs::metadata(path).is_ok_and(|old| !old.is_file() && !old.is_dir());
        if is_stream { Ok(()) } else { Self::new(path).map(drop) }
    }

    fn create(path: &Path) -> io::Result<Self> {
        let old = fs::metadata(path).ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            let file = File::options().write(true).open(path)?;
            return Ok(Self { file, sibling: None, target: path.to_owned() });
        }
        if old.as_ref().is_some_and(|old| old.permissions().readonly()) {
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, "the file is read-only"));
        }
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = target.parent().filter(|_| !path.to_string_lossy().ends_with('/'));
        let folder = folder.ok_or(io::ErrorKind::IsADirectory)?;
        let mut builder = tempfile::Builder::new();
        builder.prefix(".pairnet-").suffix(".tmp");
        let sibling = builder.make_in(folder, |path| File::create_new(path))?;
        let (file, sibling) = sibling.into_parts();
        if let Some(old) = old {
            file.set_permissions(old.permissions())?;
        }
        Ok(Self { file, sibling: Some(sibling), target })
    }

    /// Puts the new file in place, having made sure that it is on the disk.
    pub fn commit(self) -> Result<()> {
        let Some(sibling) = self.sibling else { return Ok(()) };
        let commit = || {
            self.file.sync_all()?;
            sibling.persist(&self.target)?;
            #[cfg(unix)]
            self.target.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())?;
            Ok(())
        };
        commit().map_err(Error::io(&self.target))
    }
}

impl Write for Replacement {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// Replaces `path` with `bytes`.
pub fn save_bytes(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut file = Replacement::new(path)?;
    file.write_all(bytes).map_err(Error::io(path))?;
    file.commit()
}

/// Replaces `path` with the model that has these sections, and returns its size.
pub(crate) fn save_model(path: &Path, sections: impl Fn(Emit) + Sync) -> Result<u64> {
    /// For a smaller model, one more wait for the disk costs more than it saves.
    const LARGE: usize = 16 << 20;
    let (file, model, done) =
        (Replacement::new(path)?, Writer::new(sections), AtomicBool::new(false));
    let (mut out, mut written, mut checksums) = (BufWriter::new(&file.file), Ok(()), Vec::new());
    let write_body = || {
        model.body(&mut |bytes| {
            if written.is_ok() {
                written = out.write_all(bytes);
            }
        });
        done.store(true, Relaxed);
    };
    // Meanwhile, the disk can be taking what has been written so far.
    let sum_then_sync = || {
        model.checksums(&mut |bytes| checksums.extend_from_slice(bytes));
        while model.size() > LARGE && file.sibling.is_some() && !done.load(Relaxed) {
            file.file.sync_data()?;
        }
        Ok(())
    };
    let ((), synced) = rayon::join(write_body, sum_then_sync);
    written
        .and(synced)
        .and_then(|()| out.write_all(&checksums))
        .and_then(|()| out.flush())
        .map_err(Error::io(path))?;
    drop(out);
    file.commit()?;
    Ok(model.size() as u64)
}

/// The bytes of the model that has these sections.
pub(crate) fn model_bytes(sections: impl Fn(Emit)) -> Vec<u8> {
    let model = Writer::new(sections);
    let mut bytes = Vec::with_capacity(model.size());
    model.write(&mut |piece| bytes.extend_from_slice(piece));
    bytes
}
