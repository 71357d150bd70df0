//! Brings producer state, leader epochs and aborted transactions up to the end of a log that is being opened.

use klamm_protocol::Offset;
use klamm_protocol::batch::{BatchHeader, Marker};

use super::Log;
use crate::StorageError;
use crate::epochs::Epochs;
use crate::folder::LogFile;
use crate::producers::Producers;
use crate::segment::{Aborted, Bookmark, Cursor, Segment};

/// Finds again which transactions a segment's markers aborted, from the producers' state before it.
pub(super) struct AbortFinder<'a> {
    snapshots: &'a [Offset],
    producers: Producers,
    /// The offset up to which `producers` has seen the log.
    reached: Offset,
}

impl<'a> AbortFinder<'a> {
    pub fn new(snapshots: &'a [Offset]) -> Self {
        Self { snapshots, producers: Producers::default(), reached: Offset::NONE }
    }

    /// Adds the aborts whose markers lie at `from` or later. Segments must come in order, each with all that are `earlier`.
    pub fn fill_in(
        &mut self,
        segment: &mut Segment,
        from: Offset,
        earlier: &[Segment],
    ) -> Result<(), StorageError> {
        self.catch_up(segment, from, earlier)?;
        let found = self.advance_through(segment)?.into_iter();
        found.filter(|aborted| aborted.marker >= from).for_each(|aborted| segment.add_aborted(aborted));
        Ok(())
    }

    /// The producers as they are after `segment`.
    pub fn producers_after(
        mut self,
        segment: &Segment,
        earlier: &[Segment],
    ) -> Result<Producers, StorageError> {
        if let Some(producers) = Producers::read(segment.file.folder(), segment.end)? {
            return Ok(producers);
        }
        self.catch_up(segment, segment.base(), earlier)?;
        self.advance_through(segment).map(|_| self.producers)
    }

    /// To the segment, or as near to `offset` in it as a snapshot leads.
    fn catch_up(
        &mut self,
        segment: &Segment,
        offset: Offset,
        earlier: &[Segment],
    ) -> Result<(), StorageError> {
        let useful = self.reached.next().max(earlier.first().unwrap_or(segment).base())..=offset;
        for &offset in self.snapshots.iter().rev().filter(|offset| useful.contains(offset)) {
            if let Some(producers) = Producers::read(segment.file.folder(), offset)? {
                (self.producers, self.reached) = (producers, offset);
                break;
            }
        }
        for before in earlier {
            self.advance_through(before)?;
        }
        Ok(())
    }

    fn advance_through(&mut self, segment: &Segment) -> Result<Vec<Aborted>, StorageError> {
        let mut found = Vec::new();
        if segment.end > self.reached {
            let mut cursor = segment.cursor()?;
            segment.seek(&mut cursor, &segment.offset_lookup(), self.reached)?;
            while let Some(header) = cursor.header()? {
                found.extend(absorb(&mut self.producers, &mut cursor, &header)?);
                cursor.skip(&header);
            }
            self.reached = segment.end;
            self.producers.stable_end(segment.end);
        }
        Ok(found)
    }
}

impl Log {
    /// Reads the headers of the batches that the snapshot or the epoch file does not vouch for.
    pub(super) fn replay(&mut self, snapshots: &[Offset], clean: bool) -> Result<(), StorageError> {
        let (first_base, end) = (self.segments[0].base(), self.end_offset());
        let mut producers = self.load_snapshot(snapshots)?;
        let producers_from = self.snapshot.unwrap_or(first_base);

        let stored = Epochs::read(&self.folder)?;
        let mut epochs = stored.clone();
        epochs.cut(self.synced_end_offset());
        let epochs_from = if epochs.latest().is_some() { self.synced_end_offset() } else { first_base };

        let from = producers_from.min(epochs_from);
        for segment in self.segments_from(from) {
            let mut cursor = segment.cursor()?;
            segment.seek(&mut cursor, &segment.offset_lookup(), from)?;
            while let Some(header) = cursor.header()? {
                if header.last_offset() >= epochs_from && Some(header.leader_epoch()) > epochs.latest() {
                    epochs.assign(header.leader_epoch(), header.base_offset());
                }
                if header.last_offset() >= producers_from {
                    absorb(&mut producers, &mut cursor, &header)?;
                }
                cursor.skip(&header);
            }
        }

        let mut stored_for_records = stored.clone();
        stored_for_records.cut(end);
        (self.epochs_unsaved, self.producers) = (epochs != stored, producers);
        let must_save = epochs != stored_for_records;
        self.epochs = epochs;
        if must_save {
            self.queue_epochs();
        }
        if !clean {
            // The process that wrote these may not have lived to sync them.
            self.durability.note_changed(LogFile::Epochs);
            self.snapshot
                .into_iter()
                .for_each(|offset| self.durability.note_changed(LogFile::Snapshot(offset)));
        }
        Ok(())
    }

    /// Loads the newest sound snapshot. Of the others, it keeps those at the start of a segment or at a bookmark.
    fn load_snapshot(&mut self, snapshots: &[Offset]) -> Result<Producers, StorageError> {
        let (end, mut loaded) = (self.end_offset(), None);
        let bookmarks =
            if self.active().bookmarked_bytes > 0 { Bookmark::read_all(&self.folder) } else { Vec::new() };
        for &offset in snapshots.iter().rev() {
            let file = LogFile::Snapshot(offset);
            let keep = if offset > end || offset < self.segments[0].base() {
                false
            } else if loaded.is_some() {
                self.segments.binary_search_by_key(&offset, |segment| segment.base()).is_ok()
                    || bookmarks.iter().any(|bookmark| bookmark.end == offset)
            } else {
                let path = self.folder.path_of(file);
                loaded = Producers::read(&self.folder, offset)?;
                match loaded {
                    Some(_) => self.snapshot = Some(offset),
                    None => tracing::warn!(file = ?path, "removing a damaged producer snapshot"),
                }
                loaded.is_some()
            };
            if !keep {
                self.folder.remove(file)?;
            }
        }
        // If one from beyond the end came back after a crash, it would describe batches that have been replaced.
        if snapshots.last().is_some_and(|&newest| newest > end) {
            self.folder.sync_names()?;
        }
        Ok(loaded.unwrap_or_default())
    }
}

fn absorb(
    producers: &mut Producers,
    cursor: &mut Cursor<'_>,
    header: &BatchHeader,
) -> Result<Option<Aborted>, StorageError> {
    let marker = match header.is_control() && header.producer_id().is_some() {
        true => Marker::of(&cursor.load(header)?).map_err(|what| cursor.corrupt(what))?,
        false => None,
    };
    Ok(producers.absorb_batch(header, marker))
}
