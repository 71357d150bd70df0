//! Writes a compacted segment beside its sources, and puts it in their place.
//!
//! Its files end in `.cleaned` until all are synced, and then in `.swap` until the sources are gone. After a crash,
//! the first kind is removed and the second is finished, by Klamm and by Kafka alike.

use std::io::IoSlice;
use std::path::PathBuf;
use std::sync::Arc;

use klamm_protocol::Offset;
use klamm_protocol::batch::Batch;

use super::Licence;
use crate::disk::remove_if_present;
use crate::error::IoContext;
use crate::folder::{CLEANED_SUFFIX, Folder, LogFile, SWAP_SUFFIX};
use crate::log::Log;
use crate::log::listing::remove_segment;
use crate::segment::{MAX_SEGMENT_BYTES, Segment, SegmentFile};
use crate::{DiskFile, OpenMode, StorageError};

pub(super) struct Output {
    pub segment: Segment,
    file: Arc<dyn DiskFile>,
    unwritten: Vec<u8>,
}

/// A compacted segment that is whole and synced.
#[derive(Debug)]
#[must_use = "nothing changes until the log has taken it"]
pub struct Swap {
    licence: Licence,
    sources: Vec<Arc<SegmentFile>>,
    segment: Box<Segment>,
    files: Vec<LogFile>,
}

impl Output {
    pub fn create(folder: &Arc<Folder>, base: Offset) -> Result<Self, StorageError> {
        let file =
            folder.open_at(&folder.path_aside(LogFile::Records(base), CLEANED_SUFFIX), OpenMode::Truncate)?;
        Ok(Self { segment: Segment::empty(SegmentFile::new(folder, base, 0)), file, unwritten: Vec::new() })
    }

    pub fn push(&mut self, batch: &Batch, index_interval_bytes: u64) -> Result<(), StorageError> {
        if self.segment.size_bytes + batch.size_bytes() as u64 > MAX_SEGMENT_BYTES {
            return Err(StorageError::unusable(&self.path(), "compaction would make it larger than 2 GiB"));
        }
        self.segment.add(batch, index_interval_bytes);
        self.unwritten.extend_from_slice(batch.bytes());
        Ok(())
    }

    /// Says how many bytes it wrote.
    pub fn write(&mut self) -> Result<u64, StorageError> {
        let position = std::mem::replace(&mut self.segment.written_bytes, self.segment.size_bytes);
        if !self.unwritten.is_empty() {
            self.file
                .write_all_at(&mut [IoSlice::new(&self.unwritten)], position)
                .at(&self.path(), "write")?;
            self.unwritten.clear();
        }
        Ok(self.segment.size_bytes - position)
    }

    pub fn finish(mut self, sources: &[Segment], licence: Licence) -> Result<Swap, StorageError> {
        let (folder, base) = (self.segment.file.folder().clone(), self.segment.base());
        self.file.sync().map_err(|error| StorageError::failed_sync(&self.path(), error))?;
        self.segment.index_max_time();
        self.segment.modified_ms = sources.iter().filter_map(|source| source.modified_ms).max();
        // The first source's list of aborts must be replaced, if only by an empty one.
        let is_emptied = self.segment.last_aborted.is_none() && sources[0].last_aborted.is_some();
        let emptied = is_emptied.then_some((LogFile::TransactionIndex(base), (0, Vec::new())));
        let mut files = Vec::new();
        for (index, (_, bytes)) in self.segment.hand_over_indexes().chain(emptied) {
            let path = folder.path_aside(index, CLEANED_SUFFIX);
            let file = folder.open_at(&path, OpenMode::Truncate)?;
            if !bytes.is_empty() {
                file.write_all_at(&mut [IoSlice::new(&bytes)], 0).at(&path, "write")?;
            }
            file.sync().map_err(|error| StorageError::failed_sync(&path, error))?;
            self.segment.note_stored(index, bytes.len());
            files.push(index);
        }
        files.push(LogFile::Records(base));
        folder.sync_names()?;
        let sources = sources.iter().map(|source| source.file.clone()).collect();
        Ok(Swap { licence, sources, segment: self.segment.into(), files })
    }

    pub fn discard(self) -> Result<(), StorageError> {
        remove_if_present(self.segment.file.folder().disk(), &self.path())
    }

    fn path(&self) -> PathBuf {
        self.segment.file.folder().path_aside(LogFile::Records(self.segment.base()), CLEANED_SUFFIX)
    }
}

impl Log {
    /// Blocks. Says false, and changes nothing, if the log has been cut, trimmed or reopened since the cleaning
    /// began. After a failure, open the log again.
    pub fn swap(&mut self, swap: Swap) -> Result<bool, StorageError> {
        let Swap { licence, sources, segment, files } = swap;
        let first = self.segments.partition_point(|own| own.base() < segment.base());
        let replaced = first..first + sources.len();
        let is_same = |(own, source): (&Segment, _)| Arc::ptr_eq(&own.file, source);
        if !licence.holds()
            || replaced.end >= self.segments.len()
            || !self.segments[replaced.clone()].iter().zip(&sources).all(is_same)
        {
            return Ok(false);
        }

        let folder = &self.folder;
        let rename = |from, to| {
            let mut paths =
                files.iter().map(|&file| (folder.path_aside(file, from), folder.path_aside(file, to)));
            paths.try_for_each(|(from, to)| folder.disk().rename(&from, &to).at(&from, "rename"))?;
            folder.sync_names()
        };
        sources.iter().for_each(|source| source.supersede());
        folder.note_swapping();
        rename(CLEANED_SUFFIX, SWAP_SUFFIX)?;
        for source in &sources[1..] {
            remove_segment(folder, source.base())?;
            folder.remove(LogFile::Snapshot(source.base()))?;
        }
        if sources.len() > 1 {
            folder.sync_names()?;
        }
        rename(SWAP_SUFFIX, "")?;
        folder.note_swapping();
        self.segments.splice(replaced, [*segment]);
        self.recent = Default::default();
        Ok(true)
    }
}

/// Removes what was written for segments that will not be swapped in.
pub(super) fn sweep(folder: &Folder) -> Result<(), StorageError> {
    // A swap that has failed halfway is recovery's to judge, by the very files that still end in `.cleaned`.
    let entries = folder.disk().list(folder.path()).at(folder.path(), "list")?;
    if entries.iter().any(|entry| entry.name.ends_with(SWAP_SUFFIX)) {
        return Ok(());
    }
    let mut unfinished = entries.iter().filter(|entry| entry.name.ends_with(CLEANED_SUFFIX));
    unfinished.try_for_each(|entry| remove_if_present(folder.disk(), &folder.path().join(&entry.name)))
}
