//! Small files, which are read and replaced in one piece.

use std::io::{ErrorKind, IoSlice};
use std::path::{Path, PathBuf};

use klamm_config::limits::storage::MAX_SMALL_FILE_BYTES;

use super::{Disk, OpenMode};
use crate::StorageError;
use crate::error::IoContext;

pub(crate) const TEMPORARY_SUFFIX: &str = ".tmp";

/// A file's contents, or `None` if there is no such file.
pub fn read_file(disk: &dyn Disk, path: &Path) -> Result<Option<Vec<u8>>, StorageError> {
    let file = match disk.open(path, OpenMode::Read) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        opened => opened.at(path, "open")?,
    };
    let size_bytes = file.size_bytes().at(path, "measure")?;
    if size_bytes > MAX_SMALL_FILE_BYTES {
        let what = format!("it has {size_bytes} bytes, and such a file may have {MAX_SMALL_FILE_BYTES}");
        return Err(StorageError::corrupt(path, what));
    }
    let mut contents = vec![0; size_bytes as usize];
    file.read_exact_at(&mut contents, 0).at(path, "read")?;
    Ok(Some(contents))
}

/// Replaces a file durably. A crash leaves either the old contents or the new.
pub fn replace_file(disk: &dyn Disk, path: &Path, contents: &[u8]) -> Result<(), StorageError> {
    swap_in(disk, path, contents, true)?;
    sync_dir(disk, path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new(".")))
}

pub fn sync_dir(disk: &dyn Disk, path: &Path) -> Result<(), StorageError> {
    disk.sync_dir(path).map_err(|error| match error.raw_os_error() {
        // These come from opening the folder, and say nothing about the disk.
        Some(libc::EMFILE | libc::ENFILE | libc::ENOENT) => StorageError::io(path, "open", error),
        _ => StorageError::failed_sync(path, error),
    })
}

/// A text file without its byte order mark, if an editor gave it one.
pub(crate) fn read_text(disk: &dyn Disk, path: &Path) -> Result<Option<String>, StorageError> {
    let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned();
    Ok(read_file(disk, path)?.map(text))
}

/// Writes beside `path` and renames. Without `sync`, that is atomic unless the machine itself goes down.
pub(crate) fn swap_in(disk: &dyn Disk, path: &Path, contents: &[u8], sync: bool) -> Result<(), StorageError> {
    let mut temporary = PathBuf::from(path);
    temporary.as_mut_os_string().push(TEMPORARY_SUFFIX);
    let file = disk.open(&temporary, OpenMode::Truncate).at(&temporary, "create")?;
    file.write_all_at(&mut [IoSlice::new(contents)], 0).at(&temporary, "write")?;
    if sync {
        file.sync().map_err(|error| StorageError::failed_sync(&temporary, error))?;
    }
    disk.rename(&temporary, path).at(path, "replace")
}

pub(crate) fn remove_if_present(disk: &dyn Disk, path: &Path) -> Result<(), StorageError> {
    match disk.remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.at(path, "remove"),
    }
}

/// Creates a folder with any missing parents.
pub fn create_dirs(disk: &dyn Disk, path: &Path) -> Result<(), StorageError> {
    match (disk.create_dir(path), path.parent()) {
        (Err(error), Some(parent)) if error.kind() == ErrorKind::NotFound => {
            create_dirs(disk, parent)?;
            disk.create_dir(path).at(path, "create")
        }
        (created, _) => created.at(path, "create"),
    }
}
