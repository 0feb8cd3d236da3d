//! The path that a run saves its model at, and files that are kept beside it instead.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use pairnet_core::file::Emit;

use super::{Fingerprint, save_model, write_model};
use crate::text::printable;
use crate::{Error, Result, flag};

/// Where a model is saved, once or again and again.
#[derive(Debug)]
pub struct Destination {
    path: PathBuf,
    /// The only file that may be replaced, if the model was resumed from it.
    own: Mutex<Option<Fingerprint>>,
}

impl Destination {
    /// One that replaces whatever is at `path`.
    pub fn new(path: &Path) -> Self {
        Self { path: path.to_owned(), own: Mutex::new(None) }
    }

    /// One that replaces only the file that is at `path` now, and then its own. Another run's model
    /// that lands there has rows of its own, which would be lost.
    pub fn guarded(path: &Path) -> Result<Self> {
        let own = Fingerprint::of(path).map_err(Error::io(path))?;
        Ok(Self { path: path.to_owned(), own: Mutex::new(Some(own)) })
    }

    /// The path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Saves the model that has these sections, and returns its size.
    pub(crate) fn save(&self, sections: impl Fn(Emit) + Sync) -> Result<u64> {
        let mut own = self.own.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(old) = &*own else { return save_model(&self.path, sections) };
        let (file, size) = write_model(&self.path, &sections)?;
        if let Some(new) = file.commit_over(old)? {
            *own = Some(new);
            return Ok(size);
        }
        let aside = free_name(&self.path, "learned");
        save_model(&aside, sections)?;
        Err(Error::Harmful(
            format!(
                "{} has been replaced since this run resumed it, and is left as it is. This run's model is saved as {}; run it again to add its rows to the new model, or add {}",
                printable(&self.path.to_string_lossy()),
                printable(&aside.to_string_lossy()),
                flag::FORCE
            )
            .into(),
        ))
    }
}

/// The first of `PATH.WORD-1`, `PATH.WORD-2`, … that names no file.
pub(crate) fn free_name(path: &Path, word: &str) -> PathBuf {
    let mut names =
        (1..u64::MAX).map(|number| path.with_added_extension(format!("{word}-{number}")));
    names.find(|name| name.symlink_metadata().is_err()).expect("a folder has fewer files")
}
