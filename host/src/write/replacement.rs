//! Writing a file so that it is either the old one or the whole new one, whatever happens.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::Fingerprint;
use super::draft::Draft;
use crate::{Error, Result};

/// A file being written beside the one that it will replace. Dropping it leaves no trace.
///
/// The old file is never opened, so a process that has it mapped is not disturbed.
#[derive(Debug)]
pub struct Replacement {
    pub(super) file: File,
    /// `None` if the target is a device or a pipe, which is written directly.
    pub(super) sibling: Option<Draft>,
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
        let folder = match target.parent() {
            Some(folder) if !path.to_string_lossy().ends_with('/') => folder,
            _ => return Err(io::ErrorKind::IsADirectory.into()),
        };
        let (file, sibling) = Draft::create(folder)?;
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
            rename(sibling.name(&self.file)?, &self.target)?;
            sync_folder_of(&self.target);
            Ok(())
        };
        commit().map_err(Error::io(&self.target))
    }

    /// Puts the new file in place without waiting for the disk, for output that can be made again.
    pub fn finish(self) -> Result<()> {
        let Some(sibling) = self.sibling else { return Ok(()) };
        let finish = || rename(sibling.name(&self.file)?, &self.target);
        finish().map_err(Error::io(&self.target))
    }

    /// Like [`Replacement::commit`], but only over a file that is still `old`. Returns the new
    /// fingerprint, or `None` if someone else's file is there, whole or in part, and has been left.
    pub(crate) fn commit_over(self, old: &Fingerprint) -> Result<Option<Fingerprint>> {
        let Self { file, sibling: Some(sibling), target } = self else { return Ok(None) };
        let commit = || {
            file.sync_all()?;
            let sibling = sibling.name(&file)?;
            let new = Fingerprint::of(&sibling)?;
            let is_replaced = old.matches(&target) && displace(sibling, &target, old)?;
            Ok(is_replaced.then_some(new))
        };
        commit().map_err(Error::io(&target))
    }
}

/// Puts `sibling` at `target`, unless what it displaces turns out not to be `old`. Looking first
/// is not enough, since another file can land between the look and the renaming.
fn displace(mut sibling: TempPath, target: &Path, old: &Fingerprint) -> io::Result<bool> {
    if exchange(&sibling, target).is_err() {
        // Some file systems, NFS among them, can only rename.
        rename(sibling, target)?;
        sync_folder_of(target);
        return Ok(true);
    }
    sync_folder_of(target);
    if old.matches(&sibling) {
        return Ok(true);
    }
    exchange(&sibling, target).inspect_err(|_| sibling.disable_cleanup(true))?;
    sync_folder_of(target);
    Ok(false)
}

/// Gives `sibling` the name `target`. Unlike `TempPath::persist`, the standard library's renaming
/// can replace a file that is open on Windows.
fn rename(mut sibling: TempPath, target: &Path) -> io::Result<()> {
    fs::rename(&sibling, target)?;
    sibling.disable_cleanup(true);
    Ok(())
}

/// Gives each of two files the other's name, in one step.
fn exchange(a: &Path, b: &Path) -> io::Result<()> {
    cfg_select! {
        any(target_os = "linux", target_vendor = "apple") => {
            use rustix::fs::{CWD, RenameFlags, renameat_with};
            Ok(renameat_with(CWD, a, CWD, b, RenameFlags::EXCHANGE)?)
        }
        _ => {
            let _ = (a, b);
            Err(io::ErrorKind::Unsupported.into())
        }
    }
}

/// Makes a renaming outlast a power cut, where that can be done: Windows, some mounts and a folder
/// that may not be listed do not allow it. The new file is in place either way, so that is no error.
fn sync_folder_of(path: &Path) {
    if let Some(folder) = path.parent() {
        _ = File::open(folder).and_then(|folder| folder.sync_all());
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

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_lands_after_the_last_look_is_put_back() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("model");
        fs::write(&path, "old").unwrap();
        let old = Fingerprint::of(&path).unwrap();
        let mut checkpoint = Replacement::new(&path).unwrap();
        checkpoint.write_all(b"checkpoint").unwrap();

        let mut copying = File::create(&path).unwrap();
        copying.write_all(b"half").unwrap();
        let sibling = checkpoint.sibling.unwrap().name(&checkpoint.file).unwrap();
        assert!(!displace(sibling, &path, &old).unwrap());
        copying.write_all(b" and half").unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"half and half");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}
