//! A new file in the folder of the one that it will replace.

use std::fs::File;
use std::io;
use std::path::Path;
#[cfg(target_os = "linux")]
use std::path::PathBuf;

use tempfile::TempPath;

/// Where a new file is while it is being written.
#[derive(Debug)]
pub(super) enum Draft {
    /// In this folder, but without a name, so that the system removes it even after a kill.
    #[cfg(target_os = "linux")]
    Unnamed(PathBuf),
    /// Under a name of its own, which is removed when this is dropped.
    Named(TempPath),
}

impl Draft {
    /// Makes an empty file in `folder`, without a name where the file system allows that.
    pub fn create(folder: &Path) -> io::Result<(File, Self)> {
        #[cfg(target_os = "linux")]
        {
            use std::os::unix::fs::OpenOptionsExt;
            let unnamed = File::options().write(true).custom_flags(libc::O_TMPFILE).open(folder);
            if let Ok(file) = unnamed
                && link_to(&file).exists()
            {
                return Ok((file, Self::Unnamed(folder.to_owned())));
            }
        }
        let (file, name) = names().make_in(folder, |path| File::create_new(path))?.into_parts();
        Ok((file, Self::Named(name)))
    }

    /// A temporary name for the finished `file`, by which it can be renamed into place.
    pub fn name(self, file: &File) -> io::Result<TempPath> {
        match self {
            #[cfg(target_os = "linux")]
            Self::Unnamed(folder) => {
                use rustix::fs::{AtFlags, CWD, linkat};
                let link = |name: &Path| {
                    Ok(linkat(CWD, link_to(file), CWD, name, AtFlags::SYMLINK_FOLLOW)?)
                };
                Ok(names().make_in(folder, link)?.into_temp_path())
            }
            Self::Named(name) => {
                let _ = file;
                Ok(name)
            }
        }
    }
}

fn names() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".pairnet-").suffix(".tmp");
    builder
}

/// The one path that leads to an open file without a name.
#[cfg(target_os = "linux")]
fn link_to(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file)).into()
}
