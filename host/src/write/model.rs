//! Writing a model's sections as a file, or into memory.

use std::io::{BufWriter, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use pairnet_core::file::{Emit, Writer};

use super::Replacement;
use crate::{Error, Result};

/// Replaces `path` with the model that has these sections, and returns its size.
pub(crate) fn save_model(path: &Path, sections: impl Fn(Emit) + Sync) -> Result<u64> {
    let (file, size) = write_model(path, sections)?;
    file.commit().map(|()| size)
}

/// Writes the model that has these sections beside `path`, and returns its size too.
pub(crate) fn write_model(
    path: &Path,
    sections: impl Fn(Emit) + Sync,
) -> Result<(Replacement, u64)> {
    /// For a smaller model, one more wait for the disk costs more than it saves.
    const LARGE: usize = 16 << 20;
    let file = Replacement::new(path)?;
    let model = Writer::new(sections);
    let mut out = BufWriter::new(&file.file);
    let mut written = Ok(());
    let done = AtomicBool::new(false);
    let write_body = || {
        model.body(&mut |bytes| {
            if written.is_ok() {
                written = out.write_all(bytes);
            }
        });
        done.store(true, Relaxed);
    };
    let mut checksums = Vec::new();
    let sum = || model.checksums(&mut |bytes| checksums.extend_from_slice(bytes));
    // Meanwhile, the disk can be taking what has been written so far.
    let sync = || {
        while model.size() > LARGE && file.sibling.is_some() && !done.load(Relaxed) {
            file.file.sync_data()?;
        }
        Ok(())
    };
    let (_, synced) = rayon::join(|| rayon::join(write_body, sum), sync);
    written
        .and(synced)
        .and_then(|()| out.write_all(&checksums))
        .and_then(|()| out.flush())
        .map_err(Error::io(path))?;
    drop(out);
    Ok((file, model.size() as u64))
}

/// The bytes of the model that has these sections.
pub(crate) fn model_bytes(sections: impl Fn(Emit)) -> Vec<u8> {
    let model = Writer::new(sections);
    let mut bytes = Vec::with_capacity(model.size());
    model.write(&mut |part| bytes.extend_from_slice(part));
    bytes
}
