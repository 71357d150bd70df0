//! Creates a log, or recovers its segments.
//!
//! Above the recovery point a crash may have left anything, and the log is cut at the first fault. Below it
//! nothing is ever cut, nor below what this process has seen written: a fault there is corruption.

use std::sync::Arc;

use klamm_config::limits::storage::BOOKMARK_DISTANCE_BYTES;
use klamm_protocol::{Offset, TopicId, TopicPartition};

use super::flush::Durability;
use super::listing::{Listing, remove_indexes, remove_segment};
use super::replay::AbortFinder;
use super::shorten::cut_files;
use super::write::{Queue, Step, create_segment};
use super::{Log, LogConfig};
use crate::folder::{Folder, LogFile};
use crate::segment::{Bookmark, Scanned, Segment, SegmentFile};
use crate::{LogDir, StorageError};

/// What is known of a log before it is opened. The default knows nothing, and has all of it verified.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RecoveryHints {
    /// It was closed, and has not been written to since.
    pub clean: bool,
    /// Everything before this was synced.
    pub recovery_point: Offset,
    pub log_start: Offset,
}

impl Default for RecoveryHints {
    fn default() -> Self {
        Self { clean: false, recovery_point: Offset::ZERO, log_start: Offset::ZERO }
    }
}

impl Log {
    /// Blocks. A log that exists opens on a full disk too, and leaves its repairs for the first write.
    pub fn open(
        dir: &Arc<LogDir>,
        name: TopicPartition,
        topic_id: TopicId,
        config: LogConfig,
        mut hints: RecoveryHints,
    ) -> Result<Self, StorageError> {
        let (folder, is_new) = dir.claim(&name, topic_id)?;
        let stored_id = if is_new { None } else { folder.read_topic_id()? };
        if let Some(other) = stored_id.filter(|&stored| stored != topic_id) {
            let why = format!("it holds the topic with id {other}, not the one with id {topic_id}");
            return Err(StorageError::unusable(folder.path(), why));
        }
        folder.set_clean(false);
        let listing = if is_new { Listing::default() } else { Listing::of(&folder)? };
        if is_new {
            hints = RecoveryHints::default();
        }
        hints.recovery_point = hints.recovery_point.max(folder.synced_end());

        let mut recovery = Recovery {
            folder: &folder,
            config,
            hints,
            aborts: AbortFinder::new(&listing.snapshots),
            segments: Vec::new(),
            repairs: Queue::default(),
        };
        recovery.load(&listing.segments)?;
        recovery.check_last_offsets(&listing.snapshots)?;
        if folder.is_suspect() || listing.is_suspect {
            recovery.prove_whole()?;
        }
        if stored_id.is_none() {
            folder.write_topic_id(topic_id)?;
        }
        let is_empty = recovery.start_afresh_if_empty()?;
        let Recovery { mut segments, repairs, .. } = recovery;
        segments.shrink_to_fit();

        let (first_base, last) = (segments[0].base(), &segments[segments.len() - 1]);
        let given_up = if config.tier.is_some() { listing.start.unwrap_or(Offset::ZERO) } else { first_base };
        let start = hints.log_start.max(given_up.min(first_base));
        let (end, last_base) = (last.end, last.base());
        let synced_end = if hints.clean { end } else { hints.recovery_point.clamp(first_base, end) };
        folder.note_synced(synced_end);
        folder.note_written(end);
        let mut log = Self {
            dir: dir.clone(),
            name: name.clone(),
            folder,
            config,
            segments,
            start,
            copied_end: Offset::NONE,
            local_floor: Offset::NONE,
            written_end: end,
            active_since_ms: None,
            jitter_seed: (topic_id.0.as_u128() as u64) ^ u64::from(name.index as u32) << 32,
            epochs: Default::default(),
            epochs_unsaved: false,
            producers: Default::default(),
            snapshot: None,
            queue: repairs,
            created_base: last_base,
            write_outstanding: false,
            durability: Durability::new(synced_end),
            recent: Default::default(),
            delete_horizon_ms: None,
        };
        if is_empty || stored_id.is_none() || !hints.clean {
            log.durability.note_new_folder();
        }
        if synced_end < last_base {
            log.durability.ask_for_flush();
        }
        log.durability.unsynced_since_ms = (synced_end < end).then_some(0);
        if !is_new {
            log.replay(&listing.snapshots, hints.clean)?;
        }
        match log.write_now() {
            Err(error) if error.is_disk_full() => log.durability.awaits_repairs = true,
            written => written?,
        }
        log.go_idle();
        Ok(log)
    }
}

struct Recovery<'a> {
    folder: &'a Arc<Folder>,
    config: LogConfig,
    hints: RecoveryHints,
    aborts: AbortFinder<'a>,
    segments: Vec<Segment>,
    /// Rebuilt indexes, to be written.
    repairs: Queue,
}

/// How the indexes that a scan has rebuilt take the place of the old files.
#[derive(Clone, Copy)]
enum IndexRewrite {
    /// Whole or not at all, since no later recovery looks closely at a segment below the recovery point.
    Synced,
    /// The old files stay until the new are whole, so that their bookmark outlasts a crash during this start.
    Replaced,
    /// In new files, since the old are damaged, or a reader in this process may still have them mapped.
    Anew,
    /// Above the recovery point nobody trusts an index, and writing over a file costs less than a new one.
    InPlace,
}

impl Recovery<'_> {
    fn load(&mut self, bases: &[Offset]) -> Result<(), StorageError> {
        let RecoveryHints { clean, recovery_point, log_start } = self.hints;
        for (nth, &base) in bases.iter().enumerate() {
            let later = &bases[nth + 1..];
            let below = later.first().copied().unwrap_or(Offset(i64::MAX));
            let is_synced = clean || below <= recovery_point;
            if is_synced
                && let Some(mut segment) =
                    Segment::glance(self.folder, base, below, self.config.index_interval_bytes)?
            {
                if later.is_empty() && segment.size_bytes >= BOOKMARK_DISTANCE_BYTES {
                    let latest = self.bookmarks_of(base).find(|it| it.size_bytes <= segment.size_bytes);
                    segment.bookmarked_bytes = latest.map_or(0, |it| it.size_bytes);
                }
                self.segments.push(segment);
            } else if !self.recover(base, later, is_synced)? {
                break;
            }
        }
        // Without any segment, the folder has been emptied on purpose.
        match self.segments.last() {
            Some(last) if last.end < recovery_point && log_start < recovery_point => {
                Err(self.lost_synced(last))
            }
            _ => Ok(()),
        }
    }

    /// No checksum covers a batch's offsets, and no batch follows the last to show that they were raised. But a
    /// snapshot is taken where a batch ends, and the cleaner leaves the last segment alone.
    fn check_last_offsets(&self, snapshots: &[Offset]) -> Result<(), StorageError> {
        let Some((last, &taken_at)) = self.segments.last().zip(snapshots.last()) else { return Ok(()) };
        if !(last.base().next()..last.end).contains(&taken_at) {
            return Ok(());
        }
        let mut cursor = last.cursor()?;
        match last.seek(&mut cursor, &last.offset_lookup(), taken_at - 1)? {
            Some(header)
                if header.next_offset() == last.end && header.base_offset() > cursor.next_offset() =>
            {
                Err(cursor.corrupt(format!(
                    "the last batch ends at offset {}, but the log ended at {taken_at}",
                    last.end
                )))
            }
            _ => Ok(()),
        }
    }

    /// Verifies every batch, so that a log in which a reader met corruption stays shut until that is gone.
    fn prove_whole(&self) -> Result<(), StorageError> {
        for segment in &self.segments {
            match Segment::scan(self.folder, segment.base(), segment.end, u64::MAX) {
                Err(error) if error.is_unreadable() => {
                    return Err(StorageError::corrupt(error.path(), "the disk cannot read it"));
                }
                scanned => scanned?.damage.map_or(Ok(()), Err)?,
            }
        }
        self.folder.clear_suspicion()
    }

    /// Verifies one segment, or the last from its bookmark on, and rebuilds its indexes.
    /// Says whether the log goes on after it.
    fn recover(&mut self, base: Offset, later: &[Offset], is_synced: bool) -> Result<bool, StorageError> {
        let RecoveryHints { clean, recovery_point, .. } = self.hints;
        let next_base = later.first().copied();
        // A bookmark does not say whether there are gaps before it, which matters unless the segment is the last.
        let known = if is_synced || next_base.is_some() { None } else { self.bookmarked_part(base)? };
        let known = known.unwrap_or_else(|| Segment::empty(SegmentFile::new(self.folder, base, 0)));
        let known_end = known.end;
        let Scanned { mut segment, damage, has_gaps, has_markers } =
            known.scan_on(next_base.unwrap_or(Offset(i64::MAX)), self.config.index_interval_bytes)?;

        // A lost write can also end a segment between two batches, or take a whole file.
        let has_hole = !is_synced
            && !self.config.compacted
            && !has_gaps
            && next_base.is_some_and(|next| segment.end < next);
        let must_cut = damage.is_some() || has_hole;
        if must_cut {
            // After a clean stop, only what lies beyond the last batch can be something other than synced data.
            let may_cut = if clean {
                later.is_empty() && segment.end == recovery_point
            } else {
                !is_synced && segment.end >= recovery_point
            };
            if !may_cut || segment.end < self.folder.written_end() {
                return Err(damage.unwrap_or_else(|| self.lost_synced(&segment)));
            }
            let cause = damage.map_or_else(
                || "the records that follow are missing".to_owned(),
                |damage| damage.to_string(),
            );
            tracing::warn!(log = ?self.folder.path(), offset = segment.end.0, cause, "cutting off what a crash left unfinished");
            cut_files(self.folder, &segment, later)?;
        } else if is_synced {
            tracing::warn!(segment = ?segment.file.path(), "rebuilding an index that is missing or damaged");
        }

        let is_last = must_cut || later.is_empty();
        if !is_last {
            segment.index_max_time();
        }
        if has_markers {
            self.aborts.fill_in(&mut segment, known_end, &self.segments)?;
        }
        let rewrite = match (is_synced, is_last) {
            (true, false) => IndexRewrite::Synced,
            _ if known_end > base => IndexRewrite::Replaced,
            _ if is_synced || self.folder.written_end() > Offset::ZERO => IndexRewrite::Anew,
            _ => IndexRewrite::InPlace,
        };
        self.rewrite_indexes(&mut segment, rewrite)?;
        self.segments.push(segment);
        Ok(!must_cut)
    }

    fn rewrite_indexes(&mut self, segment: &mut Segment, rewrite: IndexRewrite) -> Result<(), StorageError> {
        match rewrite {
            IndexRewrite::Synced | IndexRewrite::Anew => remove_indexes(self.folder, segment.base())?,
            IndexRewrite::Replaced if segment.last_aborted.is_some() => {}
            IndexRewrite::Replaced | IndexRewrite::InPlace => {
                self.folder.remove(LogFile::TransactionIndex(segment.base()))?
            }
        }
        for (file, (position, bytes)) in segment.hand_over_indexes() {
            self.repairs.push(match rewrite {
                IndexRewrite::Synced => Step::Replace { file, bytes, sync: true },
                IndexRewrite::Replaced => Step::Replace { file, bytes, sync: false },
                IndexRewrite::Anew | IndexRewrite::InPlace => Step::Put { file, position, bytes },
            });
        }
        Ok(())
    }

    /// The segment up to its latest bookmark that is synced and still holds.
    fn bookmarked_part(&self, base: Offset) -> Result<Option<Segment>, StorageError> {
        let recovery_point = self.hints.recovery_point;
        if recovery_point <= base {
            return Ok(None);
        }
        let mut synced = self.bookmarks_of(base).filter(|it| it.end <= recovery_point);
        synced.find_map(|it| it.restore(self.folder).transpose()).transpose()
    }

    /// The latest first.
    fn bookmarks_of(&self, base: Offset) -> impl Iterator<Item = Bookmark> + use<> {
        Bookmark::read_all(self.folder).into_iter().rev().filter(move |it| it.base == base)
    }

    /// Gives the log a first segment if it has none, or none that reaches its start. Says whether it did.
    fn start_afresh_if_empty(&mut self) -> Result<bool, StorageError> {
        let start = self.hints.log_start;
        if self.segments.last().is_some_and(|last| last.end >= start) {
            return Ok(false);
        }
        self.segments.drain(..).try_for_each(|segment| remove_segment(self.folder, segment.base()))?;
        self.repairs = Queue::default();
        create_segment(self.folder, start)?;
        self.segments.push(Segment::empty(SegmentFile::new(self.folder, start, 0)));
        Ok(true)
    }

    fn lost_synced(&self, last: &Segment) -> StorageError {
        let what = format!(
            "it ends at offset {}, but the log was synced up to {}",
            last.end, self.hints.recovery_point
        );
        StorageError::corrupt(&last.file.path(), what)
    }
}
