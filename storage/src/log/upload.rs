//! Reads a closed segment for the remote tier, part by part.

use std::sync::Arc;

use bytes::{BufMut, Bytes};
use klamm_config::Extent;
use klamm_config::limits::tiering::{CHUNK_BYTES, PART_BYTES, REMOTE_INDEX_INTERVAL_BYTES};
use klamm_protocol::{FullName, Offset, PartitionId};
use uuid::Uuid;

use super::Log;
use super::abort_check::check_once;
use super::replay::AbortFinder;
use crate::StorageError;
use crate::epochs::Epochs;
use crate::error::IoContext;
use crate::remote::{Catalog, Indexes, RemoteSegment, Sections, State};
use crate::segment::{Entry, Segment, vouch};

/// It verifies every batch and makes new indexes, so that no rot is carried into the copy that will be the only one.
#[derive(Debug, Clone)]
pub struct Upload {
    log_start: Offset,
    topic: FullName,
    source: Segment,
    earlier: Arc<[Segment]>,
    /// From its own on, if its aborts have yet to be checked.
    unchecked: Arc<[Segment]>,
    epochs: Epochs,
    /// What has been verified so far.
    seen: Segment,
    position: u64,
    checksums: Vec<u8>,
}

impl Log {
    /// The first segment that the remote tier lacks, if it is due.
    pub fn plan_upload(&self, catalog: &Catalog, stable_end: Offset, now_ms: i64) -> Option<Upload> {
        let tier = self.config.tier.filter(|tier| tier.copies)?;
        let nth = self.closed_after(self.lineage().copied_end(catalog)).next()?;
        let (source, later) = (&self.segments[nth], &self.segments[nth + 1..]);
        let Extent { ms: lag_ms, bytes: lag_bytes } = tier.copy_lag;
        let age_ms = now_ms.saturating_sub(source.newest_ms().unwrap_or(0));
        // A timestamp from the future must not keep a segment on the disk.
        let is_due = lag_ms.is_some_and(|lag_ms| age_ms >= lag_ms || age_ms < 0)
            || lag_bytes.is_some_and(|lag| later.iter().map(|it| it.size_bytes).sum::<u64>() >= lag);
        // A copy without an epoch could never be told to be this log's, and would be made again and again.
        let has_epoch = self.epochs.at(source.base().max(self.start)).is_some();
        (is_due && has_epoch && later[0].base() <= stable_end.min(self.created_base))
            .then(|| Upload {
                topic: self.name.topic.clone(),
                log_start: self.start,
                source: source.clone(),
                earlier: self.segments[..nth].into(),
                unchecked: if source.file.has_inherited_aborts() {
                    self.segments[nth..].into()
                } else {
                    Arc::default()
                },
                epochs: self.epochs.within(self.start..source.end),
                seen: Segment::empty(source.file.clone()),
                position: 0,
                checksums: Vec::new(),
            })
            .map(|upload| upload.reaching(later[0].base()))
    }
}

impl Upload {
    pub fn describe(
        &self,
        id: Uuid,
        partition: PartitionId,
        image_offset: Offset,
        now_ms: i64,
    ) -> Arc<RemoteSegment> {
        let offsets = self.source.base()..self.source.end;
        Arc::new(RemoteSegment {
            id,
            topic: self.topic.clone(),
            partition,
            size_bytes: self.source.size_bytes,
            newest_ms: self.source.newest_ms().unwrap_or(now_ms),
            has_aborts: self.source.last_aborted.is_some(),
            image_offset: Some(image_offset),
            log_start: self.log_start,
            state: State::Copying,
            epochs: self.epochs.within(offsets.clone()),
            offsets,
        })
    }

    pub fn part_count(&self) -> u64 {
        self.source.size_bytes.div_ceil(PART_BYTES)
    }

    /// Blocks.
    pub fn next_part(&mut self) -> Result<Bytes, StorageError> {
        let part = self.read_part();
        vouch(std::slice::from_ref(&self.source), part)
    }

    /// The object with the indexes, once every part has been read. It blocks.
    pub fn finish(mut self, id: Uuid) -> Result<Bytes, StorageError> {
        vouch(&self.unchecked, check_once(&self.unchecked))?;
        let sections = self.sections();
        vouch(std::slice::from_ref(&self.source), sections).map(|sections| sections.encode(id))
    }

    /// A topic that was once compacted may lack the offsets before its next segment. They must not look uncopied.
    fn reaching(mut self, next_base: Offset) -> Self {
        self.source.end = next_base;
        self
    }

    fn read_part(&mut self) -> Result<Bytes, StorageError> {
        let (mut cursor, end) =
            (self.source.cursor()?, self.source.size_bytes.min(self.position + PART_BYTES));
        cursor.resume(self.seen.size_bytes, self.seen.end);
        while cursor.position() < end
            && let Some(header) = cursor.header()?
        {
            cursor.verify(&header)?;
            cursor.skip(&header);
            self.seen.add(&header, REMOTE_INDEX_INTERVAL_BYTES);
        }
        let mut part = vec![0; (end - self.position) as usize];
        cursor.file().read_exact_at(&mut part, self.position).at(&self.source.file.path(), "read")?;
        part.chunks(CHUNK_BYTES as usize).for_each(|chunk| self.checksums.put_u32(Indexes::checksum(chunk)));
        self.position = end;
        Ok(part.into())
    }

    fn sections(&mut self) -> Result<Sections, StorageError> {
        let (mut aborted, mut epochs) = (Vec::new(), Vec::new());
        self.source
            .aborted
            .lookup(&self.source.file)
            .after(|_| false)?
            .for_each(|it| it.encode(&mut aborted));
        for (epoch, start) in self.epochs.entries() {
            epochs.put_i32(epoch.0);
            epochs.put_i64(start.0);
        }
        let snapshots: Vec<_> = self.earlier.iter().chain([&self.source]).map(Segment::base).collect();
        self.seen.index_max_time();
        Ok(Sections {
            offsets: self.seen.offsets.hand_over().1,
            times: self.seen.times.hand_over().1,
            aborted,
            producers: AbortFinder::new(&snapshots).producers_after(&self.source, &self.earlier)?.encode(),
            epochs,
            checksums: std::mem::take(&mut self.checksums),
        })
    }
}
