//! The snapshots that a replica keeps: listing them, passing them on and removing them. Every call blocks.

use bytes::Bytes;
use klamm_protocol::batch::{Batch, BatchHeader, HEADER_BYTES};
use klamm_protocol::records::control::ControlRecord;

use super::{MetadataBatch, QuorumFiles, Snapshot, SnapshotId, StagedSnapshot};
use crate::disk::remove_if_present;
use crate::error::IoContext;
use crate::{OpenMode, StorageError};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct StoredSnapshot {
    pub id: SnapshotId,
    pub size_bytes: u64,
    /// Of the last batch that it covers. One whose header is damaged counts as very old.
    pub timestamp_ms: i64,
}

/// A stretch of a snapshot's file, with the size of the whole.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Piece {
    pub bytes: Bytes,
    pub size_bytes: u64,
}

impl QuorumFiles {
    /// Oldest first.
    pub fn survey_snapshots(&self) -> Result<Vec<StoredSnapshot>, StorageError> {
        let mut stored = Vec::new();
        for id in self.snapshots()? {
            let Some(Piece { bytes, size_bytes }) = self.read_piece(id, 0, HEADER_BYTES)? else { continue };
            let opening_bytes = BatchHeader::parse(&bytes).map_or(0, |header| header.size_bytes());
            let timestamp_ms = self.read_piece(id, 0, opening_bytes)?.and_then(timestamp_ms).unwrap_or(0);
            stored.push(StoredSnapshot { id, size_bytes, timestamp_ms });
        }
        Ok(stored)
    }

    /// `None` if there is no such snapshot. The piece is empty from the end of the file on.
    pub fn read_piece(
        &self,
        id: SnapshotId,
        position: u64,
        max_bytes: usize,
    ) -> Result<Option<Piece>, StorageError> {
        let path = self.path_of(id);
        let file = match self.disk.open(&path, OpenMode::Read).at(&path, "open") {
            Err(error) if error.is_not_found() => return Ok(None),
            opened => opened?,
        };
        let size_bytes = file.size_bytes().at(&path, "measure")?;
        let mut bytes = vec![0; size_bytes.saturating_sub(position).min(max_bytes as u64) as usize];
        file.read_exact_at(&mut bytes, position.min(size_bytes)).at(&path, "read")?;
        Ok(Some(Piece { bytes: bytes.into(), size_bytes }))
    }

    /// Checks the whole of another replica's snapshot and stores it as it is. Its control records come back too.
    pub fn stage_fetched(
        &self,
        id: SnapshotId,
        bytes: Bytes,
        now_ms: i64,
    ) -> Result<(StagedSnapshot, Vec<ControlRecord>), StorageError> {
        let unsound = |what| StorageError::corrupt(&self.path_of(id), what);
        let control = Snapshot::decode(id, bytes.clone()).map_err(unsound)?.control;
        Ok((self.stage(id, [bytes].into_iter(), now_ms)?, control))
    }

    pub fn remove_snapshots_before(&self, kept: SnapshotId) -> Result<(), StorageError> {
        let mut outdated = self.snapshots()?.into_iter().take_while(|id| *id < kept);
        outdated.try_for_each(|id| remove_if_present(&*self.disk, &self.path_of(id)))
    }
}

fn timestamp_ms(opening: Piece) -> Option<i64> {
    match MetadataBatch::decode(&Batch::parse(opening.bytes).ok()?).ok()?.control.first()? {
        ControlRecord::SnapshotHeader(header) => Some(header.last_contained_log_timestamp),
        _ => None,
    }
}
