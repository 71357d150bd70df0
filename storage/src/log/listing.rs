//! Lists a log's folder, and clears away what an interrupted job left in it.

use std::sync::Arc;

use klamm_protocol::Offset;

use crate::disk::{TEMPORARY_SUFFIX, remove_if_present};
use crate::error::IoContext;
use crate::folder::{CLEANED_SUFFIX, DELETED_SUFFIX, Folder, LogFile, OURS_FILE, SUSPECT_FILE, SWAP_SUFFIX};
use crate::segment::{Cursor, SegmentFile};
use crate::{OpenMode, StorageError};

/// Both lists rise.
#[derive(Default)]
pub(super) struct Listing {
    pub segments: Vec<Offset>,
    pub snapshots: Vec<Offset>,
    /// The highest [`LogFile::Start`].
    pub start: Option<Offset>,
    pub is_suspect: bool,
}

impl Listing {
    pub fn of(folder: &Arc<Folder>) -> Result<Self, StorageError> {
        let mut names = list(folder)?;
        if names.iter().any(|name| name.ends_with(SWAP_SUFFIX)) {
            finish_swaps(folder, &names)?;
            names = list(folder)?;
        }
        let leftovers = [DELETED_SUFFIX, CLEANED_SUFFIX, TEMPORARY_SUFFIX];
        let is_leftover =
            |name: &&String| *name != OURS_FILE && leftovers.iter().any(|suffix| name.ends_with(suffix));
        for name in names.iter().filter(is_leftover) {
            remove_if_present(folder.disk(), &folder.path().join(name))?;
        }

        let mut files: Vec<LogFile> = names.iter().filter_map(|name| LogFile::parse(name)).collect();
        // This puts every segment before the first index.
        files.sort_unstable();
        let mut listing =
            Self { is_suspect: names.iter().any(|name| name == SUSPECT_FILE), ..Self::default() };
        for file in files {
            match file {
                LogFile::Records(base) => listing.segments.push(base),
                LogFile::Snapshot(offset) => listing.snapshots.push(offset),
                LogFile::Start(offset) => listing.start = Some(offset),
                _ if file.segment().is_some_and(|base| listing.segments.binary_search(&base).is_err()) => {
                    folder.remove(file)?
                }
                _ => {}
            }
        }
        Ok(listing)
    }
}

pub(super) fn remove_segment(folder: &Folder, base: Offset) -> Result<(), StorageError> {
    folder.remove(LogFile::Records(base))?;
    remove_indexes(folder, base)
}

/// The offset index goes first: without that one, Klamm and Kafka rebuild all three.
pub(super) fn remove_indexes(folder: &Folder, base: Offset) -> Result<(), StorageError> {
    let [indexes @ .., _records] = LogFile::parts_of(base);
    indexes.into_iter().try_for_each(|index| folder.remove(index))
}

/// Durably leaves `start` as the only [`LogFile::Start`], or none.
pub(super) fn mark_start(folder: &Folder, start: Option<Offset>) -> Result<(), StorageError> {
    if let Some(start) = start {
        folder.write(LogFile::Start(start), 0, &[])?;
        folder.sync_names()?;
    }
    for file in list(folder)?.iter().filter_map(|name| LogFile::parse(name)) {
        if matches!(file, LogFile::Start(other) if Some(other) != start) {
            folder.remove(file)?;
            folder.sync_names()?;
        }
    }
    Ok(())
}

fn list(folder: &Folder) -> Result<Vec<String>, StorageError> {
    // An operator may have removed the folder of a corrupt log, to start it afresh.
    let entries = folder.disk().list(folder.path()).or_else(|error| match error.kind() {
        std::io::ErrorKind::NotFound => folder.disk().create_dir(folder.path()).map(|()| Vec::new()),
        _ => Err(error),
    });
    Ok(entries
        .at(folder.path(), "list")?
        .into_iter()
        .filter(|entry| !entry.is_dir)
        .map(|entry| entry.name)
        .collect())
}

/// Puts compacted segments in the place of those that they were made from, which a cleaner may have begun to remove.
fn finish_swaps(folder: &Arc<Folder>, names: &[String]) -> Result<(), StorageError> {
    let with_suffix = |suffix| {
        names.iter().filter_map(move |name| Some((name, LogFile::parse(name.strip_suffix(suffix)?)?)))
    };
    let first_unfinished = with_suffix(CLEANED_SUFFIX).filter_map(|(_, file)| file.segment()).min();
    let is_finished =
        |file: LogFile| file.segment().is_some_and(|base| first_unfinished.is_none_or(|first| base < first));
    let mut swaps: Vec<_> = with_suffix(SWAP_SUFFIX).filter(|(_, file)| is_finished(*file)).collect();
    swaps.sort_unstable_by_key(|(_, file)| *file);
    // These must be gone for good before the files that show them to be unfinished.
    for name in
        names.iter().filter(|name| name.ends_with(SWAP_SUFFIX) && swaps.iter().all(|(own, _)| own != name))
    {
        remove_if_present(folder.disk(), &folder.path().join(name))?;
    }

    for &(name, file) in &swaps {
        if let LogFile::Records(base) = file {
            let end = end_offset(folder, name, base)?;
            for (_, old) in with_suffix("") {
                if matches!(old, LogFile::Records(old_base) if old_base > base && old_base < end) {
                    folder.remove(old)?;
                }
            }
        }
    }
    folder.sync_names()?;
    for (name, file) in swaps {
        let path = folder.path().join(name);
        folder.disk().rename(&path, &folder.path_of(file)).at(&path, "rename")?;
    }
    folder.sync_names()
}

fn end_offset(folder: &Arc<Folder>, name: &str, base: Offset) -> Result<Offset, StorageError> {
    let path = folder.path().join(name);
    let file = folder.disk().open(&path, OpenMode::Read).at(&path, "open")?;
    let (segment, size_bytes) = (SegmentFile::new(folder, base, 0), file.size_bytes().at(&path, "measure")?);
    let (mut cursor, mut end) = (Cursor::new(&segment, file, size_bytes, Offset(i64::MAX)), base);
    while let Some(header) = cursor.header()? {
        end = header.next_offset();
        cursor.skip(&header);
    }
    Ok(end)
}
