//! Compaction. A pass first notes the latest offset of each key in the part that has not been cleaned, for as many
//! keys as its memory holds. Then it rewrites the segments up to there, a few at a time.

mod keys;
mod plan;
mod sieve;
mod swap;

use std::ops::Range;
use std::sync::Arc;

use klamm_protocol::Offset;
use klamm_protocol::batch::CorruptBatch;

use self::keys::Keys;
use self::sieve::{Aborts, Rules, Sieve};
use self::swap::Output;
pub use self::swap::Swap;
use super::{Log, LogConfig};
use crate::StorageError;
use crate::folder::Folder;
use crate::segment::{Cursor, Segment, vouch};

#[derive(Debug, Clone, Copy)]
pub struct CleaningLimits {
    /// `log.cleaner.dedupe.buffer.size`
    pub key_bytes: usize,
    /// A step reads this much, and at least one batch.
    pub step_bytes: u64,
    pub max_decompressed_bytes: usize,
}

/// One pass. It runs beside the log, in steps that block.
pub struct Cleaning {
    licence: Licence,
    config: LogConfig,
    step_bytes: u64,
    /// All of the log's, since a marker may lie beyond those that can be cleaned.
    segments: Vec<Segment>,
    cleanable: usize,
    sieve: Sieve,
    aborts: Aborts,
    phase: Phase,
    /// The segment that is being read, and the position of its next batch.
    at: (usize, u64),
    is_complete: bool,
    read_bytes: u64,
    written_bytes: u64,
}

enum Phase {
    Sweeping,
    Mapping,
    Between,
    Rewriting { group: Range<usize>, output: Box<Output>, has_changed: bool },
}

#[derive(Debug)]
pub enum Progress {
    Working,
    /// The log must take it before the next step.
    Swap(Swap),
    Done(Cleaned),
}

/// The end of a pass, for [`Log::note_cleaned`].
#[derive(Debug)]
pub struct Cleaned {
    /// False if its memory filled up first, so that another pass should follow.
    pub is_complete: bool,
    /// What its table of keys came to.
    pub key_bytes: usize,
    licence: Licence,
    end: Offset,
    horizon_ms: Option<i64>,
}

/// A pass counts for as long as no later one has been planned, and the log has not been cut.
#[derive(Debug, Clone)]
struct Licence {
    folder: Arc<Folder>,
    number: u64,
    truncations: u64,
}

impl Log {
    /// `None` if no segment may be cleaned. It ends any earlier pass.
    pub fn plan_cleaning(&self, stable_end: Offset, limits: CleaningLimits, now_ms: i64) -> Option<Cleaning> {
        let cleanable = Some(self.cleanable(stable_end, now_ms).len()).filter(|&count| count > 0)?;
        let (folder, from) = (self.folder.clone(), self.dirty_start().min(self.segments[cleanable].base()));
        let rules = Rules {
            now_ms,
            delete_retention_ms: self.config.delete_retention_ms,
            max_decompressed_bytes: limits.max_decompressed_bytes,
        };
        Some(Cleaning {
            licence: Licence { number: folder.begin_cleaning(), truncations: folder.truncations(), folder },
            config: self.config,
            step_bytes: limits.step_bytes,
            segments: self.segments.clone(),
            cleanable,
            sieve: Sieve::new(Keys::within(limits.key_bytes), from, self.producers.last_traces(), rules),
            aborts: Aborts::default(),
            phase: Phase::Sweeping,
            at: (self.segments.partition_point(|segment| segment.end <= from).min(cleanable), 0),
            is_complete: false,
            read_bytes: 0,
            written_bytes: 0,
        })
    }

    pub fn note_cleaned(&mut self, cleaned: Cleaned) {
        if cleaned.licence.holds() && Arc::ptr_eq(&cleaned.licence.folder, &self.folder) {
            self.dir.note_cleaned(&self.name, cleaned.end);
            self.delete_horizon_ms = cleaned.horizon_ms;
        }
    }
}

impl Cleaning {
    /// After an error the pass is over.
    pub fn step(&mut self) -> Result<Progress, StorageError> {
        if !self.licence.holds() {
            return Err(StorageError::superseded(self.licence.folder.path()));
        }
        let (reading, outcome) = (self.at.0, self.work());
        vouch(&self.segments[reading..], outcome)
    }

    /// The bytes that it has read and written since the last call.
    pub fn take_traffic(&mut self) -> (u64, u64) {
        (std::mem::take(&mut self.read_bytes), std::mem::take(&mut self.written_bytes))
    }

    /// Blocks. Removes what the pass has left beside the log, if it did not reach its end.
    pub fn finish(self) -> Result<(), StorageError> {
        let Licence { folder, number, .. } = &self.licence;
        if folder.is_latest_cleaning(*number) { swap::sweep(folder) } else { Ok(()) }
    }

    fn work(&mut self) -> Result<Progress, StorageError> {
        let (nth, mapped_end) = (self.at.0, self.sieve.mapped_end);
        match self.phase {
            // What an earlier pass has left would make a swap of this one look unfinished after a crash.
            Phase::Sweeping => {
                swap::sweep(&self.licence.folder)?;
                self.phase = Phase::Mapping;
            }
            Phase::Mapping if nth == self.cleanable => {
                (self.sieve.mapped_end, self.is_complete) = (self.segments[nth].base(), true);
                (self.phase, self.at) = (Phase::Between, (0, 0));
            }
            Phase::Mapping => self.map()?,
            Phase::Between if self.segments[nth].base() >= mapped_end => {
                return Ok(Progress::Done(Cleaned {
                    is_complete: self.is_complete,
                    key_bytes: self.sieve.keys.size_bytes(),
                    licence: self.licence.clone(),
                    end: mapped_end,
                    horizon_ms: self.sieve.latest_horizon_ms,
                }));
            }
            Phase::Between => {
                let output = Output::create(&self.licence.folder, self.segments[nth].base())?.into();
                let group = plan::group(&self.segments, nth, mapped_end, &self.config);
                self.phase = Phase::Rewriting { has_changed: group.len() > 1, group, output };
            }
            Phase::Rewriting { .. } => return self.rewrite(),
        }
        Ok(Progress::Working)
    }

    fn map(&mut self) -> Result<(), StorageError> {
        let (nth, position) = self.at;
        let segment = &self.segments[nth];
        let mut cursor = cursor_at(segment, position)?;
        while let Some(header) = cursor.header()? {
            if cursor.position() - position > self.step_bytes {
                self.at.1 = cursor.position();
                return Ok(());
            }
            if header.next_offset() > self.sieve.mapped_end {
                let is_aborted = self.aborts.of(&header, &self.segments[nth..])?.is_some();
                self.read_bytes += header.size_bytes() as u64;
                if !self
                    .sieve
                    .map(&cursor.load(&header)?, is_aborted)
                    .map_err(|what| unopened(segment, &cursor, what))?
                {
                    (self.phase, self.at) = (Phase::Between, (0, 0));
                    return Ok(());
                }
            }
            cursor.skip(&header);
        }
        self.at = (nth + 1, 0);
        Ok(())
    }

    fn rewrite(&mut self) -> Result<Progress, StorageError> {
        let Phase::Rewriting { group, output, has_changed } = &mut self.phase else {
            unreachable!("it is rewriting")
        };
        let (nth, position) = self.at;
        let (segment, end) = (&self.segments[nth], self.segments[group.end - 1].end);
        let mut cursor = cursor_at(segment, position)?;
        while let Some(header) = cursor.header()?.filter(|_| cursor.position() - position <= self.step_bytes)
        {
            let aborted = self.aborts.of(&header, &self.segments[nth..])?;
            let sifted =
                self.sieve.sift(cursor.load(&header)?, aborted.is_some(), header.next_offset() == end);
            let sifted = sifted.map_err(|what| unopened(segment, &cursor, what))?;
            *has_changed |= sifted.batch.as_ref().is_none_or(|batch| *batch.header() != header);
            sifted.batch.iter().try_for_each(|batch| output.push(batch, self.config.index_interval_bytes))?;
            if let Some(aborted) = aborted.filter(|_| header.is_control() && sifted.is_indexed) {
                output.segment.add_aborted(aborted);
            }
            cursor.skip(&header);
        }
        self.read_bytes += cursor.position() - position;
        self.written_bytes += output.write()?;
        self.at =
            if cursor.position() < segment.written_bytes { (nth, cursor.position()) } else { (nth + 1, 0) };
        if self.at.0 < group.end {
            return Ok(Progress::Working);
        }
        match std::mem::replace(&mut self.phase, Phase::Between) {
            Phase::Rewriting { group, output, has_changed: true } => {
                output.finish(&self.segments[group], self.licence.clone()).map(Progress::Swap)
            }
            Phase::Rewriting { output, .. } => output.discard().map(|()| Progress::Working),
            _ => unreachable!("it is rewriting"),
        }
    }
}

impl Licence {
    fn holds(&self) -> bool {
        self.folder.is_latest_cleaning(self.number) && self.folder.truncations() == self.truncations
    }
}

fn cursor_at(segment: &Segment, position: u64) -> Result<Cursor<'_>, StorageError> {
    let mut cursor = segment.cursor()?;
    if position > 0 && !cursor.jump(position, |_| true)? {
        return Err(cursor.corrupt(format!("the batch at byte {position} has changed")));
    }
    Ok(cursor)
}

/// Its checksum is right, so the file is as its leader wrote it, and the partition can go on serving.
fn unopened(segment: &Segment, cursor: &Cursor<'_>, what: CorruptBatch) -> StorageError {
    StorageError::unusable(&segment.file.path(), format!("at byte {}, {what}", cursor.position()))
}
