//! Looks at logs that another process may be writing. It takes no lock and changes nothing. Every call blocks.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use klamm_protocol::batch::{Batch, OLD_HEADER_BYTES, old_format};
use klamm_protocol::{Offset, TopicPartition};

use super::repair::search::next_sound;
use super::{folders_in, names};
use crate::error::IoContext;
use crate::folder::{Folder, LogFile, SUSPECT_FILE};
use crate::segment::{Cursor, SegmentFile};
use crate::{Disk, DiskFile, StorageError};

/// The segments that a log had at one moment. One that has gone since is passed over.
#[derive(Debug)]
pub struct LogView {
    pub name: TopicPartition,
    /// Corruption has been seen in it.
    pub is_suspect: bool,
    folder: Arc<Folder>,
    bases: Vec<Offset>,
}

/// Messages from before Kafka 0.11.
#[derive(Debug, PartialEq, Eq)]
pub struct OldMessages {
    pub format: u8,
    /// The segment after the last one that begins with them, if there is one.
    pub before: Option<Offset>,
}

/// The folders in a log directory at which Kafka would refuse to start.
pub fn foreign_folders(disk: &dyn Disk, dir: &Path) -> Result<Vec<PathBuf>, StorageError> {
    Ok(folders_in(disk, dir)?.filter(|it| !names::is_kafkas(it)).map(|it| dir.join(it)).collect())
}

impl LogView {
    /// `None` if there is no such partition's folder.
    pub fn of(disk: &Arc<dyn Disk>, path: &Path) -> Result<Option<Self>, StorageError> {
        let Some(name) = names::partition_at(path) else {
            return Ok(None);
        };
        let Some(entries) = if_present(disk.list(path).at(path, "list"))? else { return Ok(None) };
        Ok(Some(Self {
            name,
            is_suspect: entries.iter().any(|entry| entry.name == SUSPECT_FILE),
            folder: Folder::alone(disk.clone(), path),
            bases: LogFile::bases_among(&entries),
        }))
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Reads only how each segment begins, since a log's format rises and does not fall.
    pub fn old_messages(&self) -> Result<Option<OldMessages>, StorageError> {
        for (nth, &base) in self.bases.iter().enumerate().rev() {
            let opened = self.open(base)?.filter(|(_, size_bytes)| *size_bytes >= OLD_HEADER_BYTES as u64);
            let Some((file, _)) = opened else { continue };
            let mut start = [0; OLD_HEADER_BYTES];
            file.read_exact_at(&mut start, 0).at(&self.folder.path_of(LogFile::Records(base)), "read")?;
            if let Some(format) = old_format(&start) {
                return Ok(Some(OldMessages { format, before: self.bases.get(nth + 1).copied() }));
            }
        }
        Ok(None)
    }

    /// Shows the batches that end after `from`. The last segment ends where it stops making sense: there the writer
    /// is at work, or has crashed. In the metadata log, which is never preallocated, nothing sound may follow.
    pub fn walk<B>(
        &self,
        from: Offset,
        mut visit: impl FnMut(Batch) -> ControlFlow<B>,
    ) -> Result<Option<B>, StorageError> {
        let first = self.bases.partition_point(|&base| base <= from).saturating_sub(1);
        for &base in &self.bases[first..] {
            let Some((file, size_bytes)) = self.open(base)? else {
                continue;
            };
            let segment = SegmentFile::new(&self.folder, base, 0);
            let mut cursor = Cursor::new(&segment, file, size_bytes, Offset(i64::MAX));
            let mut walk = || {
                while let Some(header) = cursor.header()? {
                    if header.next_offset() > from
                        && let ControlFlow::Break(outcome) = visit(cursor.load(&header)?)
                    {
                        return Ok(Some(outcome));
                    }
                    cursor.skip(&header);
                }
                Ok::<_, StorageError>(None)
            };
            match walk() {
                Ok(None) => {}
                Err(error) if error.is_corruption() && Some(&base) == self.bases.last() => {
                    let (bytes, offsets) =
                        (cursor.position()..size_bytes, cursor.next_offset()..Offset(i64::MAX));
                    if names::is_metadata_log(&self.name)
                        && next_sound(&mut cursor, bytes, offsets)?.is_some()
                    {
                        return Err(error);
                    }
                }
                ended => return ended,
            }
        }
        Ok(None)
    }

    fn open(&self, base: Offset) -> Result<Option<Measured>, StorageError> {
        if_present(self.folder.open_measured(LogFile::Records(base)))
    }
}

type Measured = (Arc<dyn DiskFile>, u64);

fn if_present<T>(outcome: Result<T, StorageError>) -> Result<Option<T>, StorageError> {
    match outcome {
        Err(error) if error.is_not_found() => Ok(None),
        outcome => outcome.map(Some),
    }
}
