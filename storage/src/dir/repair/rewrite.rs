//! Replaces damaged segments, and keeps the old files in a `-stray` folder.

use std::collections::BTreeMap;
use std::io::IoSlice;
use std::ops::Range;
use std::path::{Path, PathBuf};

use klamm_protocol::batch::{Batch, BatchHeader, Marker};
use klamm_protocol::{LeaderEpoch, Offset, ProducerEpoch, ProducerId};

use super::{Damage, Examination};
use crate::dir::names::{STRAY_SUFFIX, retired};
use crate::disk::{read_file, sync_dir};
use crate::error::IoContext;
use crate::folder::{CLEANED_SUFFIX, LogFile, SWAP_SUFFIX};
use crate::producers::Producers;
use crate::segment::{Aborted, Entry, Segment};
use crate::{LogConfig, LogDir, OpenMode, StorageError};

const COPY_BYTES: u64 = 1 << 20;

impl Examination {
    /// Gives the folder that now holds the damaged files. `dir` must have been locked before the examination.
    pub fn repair(self, dir: &LogDir) -> Result<PathBuf, StorageError> {
        let (disk, stray) = (self.folder.disk(), dir.path().join(retired(&self.name, STRAY_SUFFIX)));
        disk.create_dir(&stray).at(&stray, "create")?;
        sync_dir(disk, dir.path())?;
        if self.has_bad_topic_id {
            self.set_aside(LogFile::PartitionMetadata, &stray)?;
        }
        for damage in self.damage.chunk_by(|a, b| a.segment == b.segment) {
            self.rewrite(damage, &stray)?;
        }
        self.folder.sync_names().map(|()| stray)
    }

    /// A crash leaves the old segment, or a `.swap` file that the next start puts in its place.
    fn rewrite(&self, damage: &[Damage], stray: &Path) -> Result<(), StorageError> {
        let (folder, base) = (&self.folder, damage[0].segment);
        let (disk, records) = (folder.disk(), LogFile::Records(base));
        let [unfinished, whole] = [CLEANED_SUFFIX, SWAP_SUFFIX].map(|it| folder.path_aside(records, it));
        self.copy_around(damage, &unfinished)?;
        let was_indexed = folder.open(LogFile::OffsetIndex(base), OpenMode::Read).is_ok();
        folder.remove(LogFile::OffsetIndex(base))?;
        disk.rename(&unfinished, &whole).at(&unfinished, "rename")?;
        folder.sync_names()?;
        self.set_aside(records, stray)?;
        disk.rename(&whole, &folder.path_of(records)).at(&whole, "rename")?;
        // A rebuilt list of aborts would take in a transaction whose commit was lost, so the old list must stay in force.
        let interval_bytes = LogConfig::default().index_interval_bytes;
        let mut segment = Segment::scan(folder, base, Offset(i64::MAX), interval_bytes)?.segment;
        segment.index_max_time();
        let mut indexes = segment.hand_over_indexes().filter(|_| was_indexed);
        indexes.try_for_each(|(file, (_, bytes))| folder.replace(file, &bytes, true))
    }

    fn copy_around(&self, damage: &[Damage], path: &Path) -> Result<(), StorageError> {
        let (folder, records) = (&self.folder, LogFile::Records(damage[0].segment));
        let (old, size_bytes) = folder.open_measured(records)?;
        let new = folder.open_at(path, OpenMode::Truncate)?;
        let (aborts, producers) = (self.aborts()?, self.last_producers()?);
        let (mut copied, mut written) = (0, 0);
        let mut write = |bytes: &[u8]| {
            written += bytes.len() as u64;
            new.write_all_at(&mut [IoSlice::new(bytes)], written - bytes.len() as u64).at(path, "write")
        };
        for next in damage.iter().map(Some).chain([None]) {
            let Range { start: sound_end, end: resumes } =
                next.map_or(size_bytes..size_bytes, |it| it.bytes.clone());
            for from in (copied..sound_end).step_by(COPY_BYTES as usize) {
                let mut bytes = vec![0; COPY_BYTES.min(sound_end - from) as usize];
                old.read_exact_at(&mut bytes, from).at(&folder.path_of(records), "read")?;
                write(&bytes)?;
            }
            copied = resumes;
            next.iter()
                .flat_map(|it| self.stand_ins(it, lost_markers(it, &aborts, producers.as_ref())))
                .try_for_each(|batch| write(batch.bytes()))?;
        }
        new.sync().map_err(|error| StorageError::failed_sync(path, error))
    }

    fn aborts(&self) -> Result<Vec<Aborted>, StorageError> {
        let mut all = Vec::new();
        for &base in &self.bases {
            let bytes = read_file(self.folder.disk(), &self.folder.path_of(LogFile::TransactionIndex(base)))?;
            all.extend(bytes.unwrap_or_default().chunks_exact(Aborted::BYTES).map(Aborted::decode));
        }
        Ok(all)
    }

    /// The newest snapshot, and its offset.
    fn last_producers(&self) -> Result<Option<(Offset, Producers)>, StorageError> {
        let Some(offset) = self.last_snapshot else { return Ok(None) };
        Ok(Producers::read(&self.folder, offset)?.map(|producers| (offset, producers)))
    }

    fn stand_ins(&self, damage: &Damage, markers: BTreeMap<Offset, (ProducerId, bool)>) -> Vec<Batch> {
        let (epoch, time_ms) =
            damage.neighbour.map_or((LeaderEpoch::ZERO, -1), |it| (it.leader_epoch(), it.max_timestamp_ms()));
        let placeholder = |from: Offset, to: Offset| {
            (from < to).then(|| BatchHeader::placeholder(from, (to - from) as i32, epoch, time_ms))
        };
        let (mut batches, mut from) = (Vec::new(), damage.offsets.start);
        for (offset, (producer, commits)) in markers {
            let marker = Marker {
                producer,
                epoch: self.epochs.get(&producer).copied().unwrap_or(ProducerEpoch::ZERO),
                commits,
                coordinator_epoch: LeaderEpoch::ZERO,
                raises_epoch: false,
            };
            let mut marker = marker.to_batch(time_ms);
            marker.stamp(offset, epoch);
            batches.extend(placeholder(from, offset).into_iter().chain([marker.to_batch()]));
            from = offset.next();
        }
        batches.extend(placeholder(from, damage.offsets.end));
        batches
    }

    fn set_aside(&self, file: LogFile, stray: &Path) -> Result<(), StorageError> {
        let path = self.folder.path_of(file);
        self.folder.disk().rename(&path, &stray.join(file.name())).at(&path, "rename")?;
        sync_dir(self.folder.disk(), stray)
    }
}

/// Each with whether it commits. Without one, its transaction would share the fate of its producer's next.
///
/// A transaction that was not aborted, and has ended by a later snapshot, was committed.
fn lost_markers(
    damage: &Damage,
    aborts: &[Aborted],
    later: Option<&(Offset, Producers)>,
) -> BTreeMap<Offset, (ProducerId, bool)> {
    let Range { start, end } = damage.offsets;
    let lost = aborts.iter().filter(|it| damage.offsets.contains(&it.marker));
    let mut markers: BTreeMap<_, _> = lost.map(|it| (it.marker, (it.producer, false))).collect();
    let Some((_, producers)) = later.filter(|(offset, _)| *offset >= end) else { return markers };
    let was_committed = |&&id: &&ProducerId| {
        producers.transaction_start_of(id).is_none_or(|first| first >= start)
            && !aborts.iter().any(|it| it.producer == id && it.first < start && it.marker >= start)
    };
    let free: Vec<_> =
        (start.0..end.0).map(Offset).filter(|it| !markers.contains_key(it)).take(damage.open.len()).collect();
    markers.extend(free.into_iter().zip(damage.open.iter().filter(was_committed).map(|&id| (id, true))));
    markers
}
