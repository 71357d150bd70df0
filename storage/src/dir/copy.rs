//! Moves a log to another directory, by way of a `-future` folder there.

use std::collections::BTreeMap;
use std::io::{ErrorKind, IoSlice};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use klamm_protocol::{TopicId, TopicPartition};

use super::names::{self, FUTURE_SUFFIX};
use super::{KnownLog, LogDir, RemoveJob, folders_in};
use crate::disk::{remove_if_present, sync_dir};
use crate::error::IoContext;
use crate::folder::{Folder, LogFile};
use crate::{Disk, OpenMode, StorageError};

const BUFFER_BYTES: u64 = 1 << 20;

/// A copy that follows a log while that is in use. Every method blocks.
#[derive(Debug)]
pub struct LogCopy {
    name: TopicPartition,
    from: Arc<LogDir>,
    to: Arc<LogDir>,
    source: Arc<Folder>,
    path: PathBuf,
    /// The source's count when the copy began. Between two of these a segment only grows.
    rewrites: u64,
    /// The size of each file's copy, which is synced.
    copied: BTreeMap<LogFile, u64>,
}

impl LogDir {
    /// The partitions that were being moved here when the node stopped.
    pub fn unfinished_moves(&self) -> Result<Vec<TopicPartition>, StorageError> {
        arriving_partitions(&*self.disk, &self.path)
    }

    /// Makes the copy that a stop left here the log itself, if there is no other. Kafka tells the controller of a
    /// replica's new directory before it renames the copy, so the old directory may have been lost in between.
    pub fn adopt_future(&self, name: &TopicPartition, topic: TopicId) -> Result<(), StorageError> {
        let Some(path) = self.futures.lock().remove(name).filter(|_| !self.logs.lock().contains_key(name))
        else {
            return Ok(());
        };
        if Folder::alone(self.disk.clone(), &path).read_topic_id()? != Some(topic) {
            return Ok(());
        }
        let (folder, marks) = (self.folder(name, false), self.checkpoints.lock().get(name));
        self.disk.rename(&path, folder.path()).at(&path, "rename")?;
        self.logs.lock().insert(name.clone(), KnownLog { folder, topic_id: Some(topic), marks });
        tracing::warn!(log = %name, "the log that was moving to another directory is gone, and its copy takes its place");
        sync_dir(&*self.disk, &self.path)
    }
}

/// The partitions that are being moved into a log directory.
pub fn arriving_partitions(disk: &dyn Disk, dir: &Path) -> Result<Vec<TopicPartition>, StorageError> {
    Ok(future_folders(disk, dir)?.into_iter().map(|(name, _)| name).collect())
}

fn future_folders(disk: &dyn Disk, dir: &Path) -> Result<Vec<(TopicPartition, PathBuf)>, StorageError> {
    let future = |it: String| Some((names::retired_partition(&it, FUTURE_SUFFIX)?, dir.join(it)));
    Ok(folders_in(disk, dir)?.filter_map(future).collect())
}

impl LogCopy {
    /// Whether the name of the copy's folder has room for the topic's.
    pub fn can_name(name: &TopicPartition) -> bool {
        names::retired_partition(&names::retired(name, FUTURE_SUFFIX), FUTURE_SUFFIX).as_ref() == Some(name)
    }

    /// What an earlier attempt left in `to` is removed.
    pub fn begin(from: &Arc<LogDir>, to: &Arc<LogDir>, name: &TopicPartition) -> Result<Self, StorageError> {
        let source = from.logs.lock().get(name).map(|log| log.folder.clone());
        let source =
            source.ok_or_else(|| StorageError::unusable(&from.path, format!("it has no log {name}")))?;
        for (_, path) in future_folders(&*to.disk, &to.path)?.into_iter().filter(|(other, _)| other == name) {
            to.remove_folder(path)?;
        }
        let path = to.path.join(names::retired(name, FUTURE_SUFFIX));
        to.check_present()?;
        to.disk.create_dir(&path).at(&path, "create")?;
        let (rewrites, copied) = (source.rewrites(), BTreeMap::new());
        Ok(Self { name: name.clone(), from: from.clone(), to: to.clone(), source, path, rewrites, copied })
    }

    /// The size of the batches that have been copied.
    pub fn size_bytes(&self) -> u64 {
        self.copied
            .iter()
            .filter(|(file, _)| matches!(file, LogFile::Records(_)))
            .map(|(_, bytes)| bytes)
            .sum()
    }

    /// Copies about `max_bytes`, and says how many. Fewer mean that it has caught up.
    pub fn step(&mut self, max_bytes: u64) -> Result<u64, StorageError> {
        let files = self.prune()?;
        let last_base = files.iter().filter_map(|file| file.segment()).max();
        let mut done_bytes = 0;
        let is_due = |file: &LogFile| match file {
            LogFile::Records(_) => true,
            // With this, Kafka would go on from a copy that may still lack an index of aborted transactions.
            LogFile::PartitionMetadata => false,
            // The last segment's indexes change with every few batches.
            _ => file.segment() != last_base,
        };
        for file in files.into_iter().filter(is_due) {
            if done_bytes < max_bytes {
                done_bytes += self.copy(file, max_bytes - done_bytes)?;
            }
        }
        Ok(done_bytes)
    }

    /// Copies the rest of a log that nobody has open, and puts the copy in its place. After a failure the log is
    /// where it was. The job removes the old files.
    pub fn finish(&mut self) -> Result<RemoveJob, StorageError> {
        self.copied.remove(&LogFile::Epochs);
        self.prune()?.into_iter().try_for_each(|file| self.copy(file, u64::MAX).map(drop))?;
        let (from, to, name) = (&self.from, &self.to, &self.name);
        sync_dir(&*to.disk, &self.path)?;
        // Neither the folder nor the checkpoints of an earlier stay may be taken for this log's.
        to.set_aside(name)?;
        to.write_checkpoints(&[])?;

        // A crash between the two renames leaves two equal logs, of which the metadata names one.
        let known = from.logs.lock().get(name).map(|log| (log.topic_id, log.marks));
        let (topic_id, marks) = known.ok_or_else(|| StorageError::superseded(self.source.path()))?;
        let folder = to.folder(name, self.source.is_clean());
        folder.set_suspect(self.source.is_suspect());
        to.disk.rename(&self.path, folder.path()).at(&self.path, "rename")?;
        to.logs.lock().insert(name.clone(), KnownLog { folder, topic_id, marks });
        match sync_dir(&*to.disk, &to.path).and_then(|()| from.delete_log(name)) {
            Ok(removal) => Ok(removal),
            Err(error) => to.delete_log(name).and_then(RemoveJob::run).and(Err(error)),
        }
    }

    pub fn abandon(self) -> Result<(), StorageError> {
        self.to.remove_folder(self.path)
    }

    /// Removes the copies that no longer hold, and lists the source's files.
    fn prune(&mut self) -> Result<Vec<LogFile>, StorageError> {
        let rewrites = self.source.rewrites();
        let was_cut = std::mem::replace(&mut self.rewrites, rewrites) != rewrites;
        let entries = self.source.disk().list(self.source.path()).at(self.source.path(), "list")?;
        let mut files: Vec<_> = entries.iter().filter_map(|entry| LogFile::parse(&entry.name)).collect();
        files.extend([LogFile::Epochs, LogFile::PartitionMetadata]);
        files.sort_unstable();
        for (file, _) in self.copied.extract_if(.., |file, _| was_cut || files.binary_search(file).is_err()) {
            remove_if_present(&*self.to.disk, &self.path.join(file.name()))?;
        }
        Ok(files)
    }

    /// A segment goes on where it stopped. Any other file is copied whole, if its size has changed.
    fn copy(&mut self, file: LogFile, max_bytes: u64) -> Result<u64, StorageError> {
        let (from_path, to_path) = (self.source.path_of(file), self.path.join(file.name()));
        let source = match self.source.open(file, OpenMode::Read) {
            Err(error) if error.is_not_found() => return Ok(0),
            opened => opened?,
        };
        let (size_bytes, copied) =
            (source.size_bytes().at(&from_path, "measure")?, self.copied.get(&file).copied());
        let bytes = match (file, copied) {
            (_, Some(copied)) if copied == size_bytes => return Ok(0),
            (LogFile::Records(_), copied) => {
                let start = copied.filter(|&copied| copied < size_bytes).unwrap_or(0);
                start..size_bytes.min(start.saturating_add(max_bytes))
            }
            _ => 0..size_bytes,
        };
        let mode = if bytes.start == 0 { OpenMode::Truncate } else { OpenMode::Write };
        let target = self.to.disk.open(&to_path, mode).at(&to_path, "open")?;
        let (mut buffer, mut position) = (Vec::new(), bytes.start);
        while position < bytes.end {
            buffer.resize((bytes.end - position).min(BUFFER_BYTES) as usize, 0);
            match source.read_exact_at(&mut buffer, position) {
                // It is being cut, which the next step will see.
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => break,
                read => read.at(&from_path, "read")?,
            }
            target.write_all_at(&mut [IoSlice::new(&buffer)], position).at(&to_path, "write")?;
            position += buffer.len() as u64;
        }
        target.sync().map_err(|error| StorageError::failed_sync(&to_path, error))?;
        self.copied.insert(file, position);
        Ok(position - bytes.start)
    }
}
