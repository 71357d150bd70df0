//! Finds the bytes that answer a fetch.

use klamm_protocol::Offset;
use klamm_protocol::batch::BatchHeader;

use super::recent::Run;
use super::{Log, Region};
use crate::StorageError;
use crate::segment::{Cursor, Segment, vouch};

#[derive(Debug)]
pub enum Read {
    Empty,
    Ready(Region),
    /// Finding the batches takes IO.
    Job(ReadJob),
}

#[derive(Debug)]
pub struct ReadJob {
    segment: Box<Segment>,
    from: Offset,
    below: Offset,
    max_bytes: usize,
    truncations: u64,
}

impl Log {
    /// Written batches of one segment, from the one that holds `from` or else the next after it.
    ///
    /// There are none for an offset that is only in the remote tier.
    /// They end at or before `below`. They keep within `max_bytes`, except that the first is always included.
    pub fn read(&self, from: Offset, below: Offset, max_bytes: usize) -> Read {
        let (from, below) = (from.max(self.start), below.min(self.written_end));
        if from >= below || from < self.local_start_offset() {
            return Read::Empty;
        }
        let Some(segment) = self.segments_from(from).next() else { return Read::Empty };
        let truncations = self.folder.truncations();
        if self.recent.holds(from)
            && let Some(file) = segment.file.if_open()
        {
            let run = self.recent.run(from, below.min(segment.end), max_bytes);
            let region = run.map(|run| Region::new(&segment.file, file, run, truncations).recent());
            return region.map_or(Read::Empty, Read::Ready);
        }
        Read::Job(ReadJob { segment: segment.clone().into(), from, below, max_bytes, truncations })
    }
}

impl Read {
    /// Blocks, if there is a job.
    pub fn run(self) -> Result<Option<Region>, StorageError> {
        match self {
            Self::Empty => Ok(None),
            Self::Ready(region) => Ok(Some(region)),
            Self::Job(job) => job.run(),
        }
    }
}

impl ReadJob {
    /// Blocks. Batches from before this process are verified the first time that they are read.
    ///
    /// A region stops short of a corrupt batch, and a read that begins at one fails.
    pub fn run(self) -> Result<Option<Region>, StorageError> {
        vouch(std::slice::from_ref(&self.segment), self.find())
    }

    fn find(&self) -> Result<Option<Region>, StorageError> {
        let segment = &*self.segment;
        let (mut cursor, lookup) = (segment.cursor()?, segment.offset_lookup());
        let Some(first) =
            segment.seek(&mut cursor, &lookup, self.from)?.filter(|first| first.next_offset() <= self.below)
        else {
            return Ok(None);
        };
        let position = cursor.position();
        let verified_until = segment.file.verified_until(position);
        if first.base_offset() > self.from && segment.file.verified_until(0) < position {
            self.check_gap(position)?;
        }
        let max_position = position.saturating_add(self.max_bytes.max(first.size_bytes()) as u64);
        let mut run = Run { position, len: 0, first_batch_bytes: first.size_bytes(), next_offset: self.from };
        let mut extend = |cursor: &mut Cursor<'_>| {
            let mut next = self.next_within(cursor, max_position);
            while let Some(header) = next? {
                let is_new = cursor.position() >= verified_until;
                if is_new {
                    cursor.verify(&header)?;
                }
                cursor.skip(&header);
                next = self.next_within(cursor, max_position);
                // No checksum covers its offsets. If they were raised, only the batch after it shows that.
                if is_new && next.is_err() {
                    continue;
                }
                (run.len, run.next_offset) = ((cursor.position() - position) as usize, header.next_offset());
            }
            Ok::<(), StorageError>(())
        };

        // Over verified batches the index leads most of the way. The batch that it lands on may prove too large,
        // and the region then ends where that one begins.
        segment.skip_ahead(&mut cursor, &lookup, self.below, max_position.min(verified_until))?;
        let landing = (cursor.position(), cursor.header()?);
        let outcome = extend(&mut cursor);
        if let (landed, Some(header)) = landing
            && run.len == 0
        {
            (run.len, run.next_offset) = ((landed - position) as usize, header.base_offset());
        }
        match outcome {
            Err(error) if run.len == 0 || !error.is_corruption() => return Err(error),
            _ if verified_until != u64::MAX => {
                segment.file.mark_verified(position..position + run.len as u64)
            }
            _ => {}
        }
        Ok(Some(Region::new(&segment.file, cursor.file().clone(), run, self.truncations)))
    }

    /// Offsets are missing before `position`. Compaction does that, and so does rot in a header that was passed over.
    fn check_gap(&self, position: u64) -> Result<(), StorageError> {
        let mut cursor = self.segment.cursor()?;
        self.segment.skip_ahead(&mut cursor, &self.segment.offset_lookup(), self.from, position)?;
        while let Some(header) = cursor.header()?.filter(|_| cursor.position() < position) {
            cursor.verify(&header)?;
            cursor.skip(&header);
        }
        Ok(())
    }

    fn next_within(
        &self,
        cursor: &mut Cursor<'_>,
        max_position: u64,
    ) -> Result<Option<BatchHeader>, StorageError> {
        let position = cursor.position();
        let fits = |header: &BatchHeader| {
            header.next_offset() <= self.below && position + header.size_bytes() as u64 <= max_position
        };
        Ok(cursor.header()?.filter(fits))
    }
}
