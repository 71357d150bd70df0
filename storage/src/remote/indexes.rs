//! The object that is stored beside a segment's batches.
//!
//! It has a version byte, the segment's id, six sections each after its length, and a checksum of all that. Numbers
//! are big-endian, and lengths and checksums have four bytes.

use std::ops::Range;

use bytes::{Buf, BufMut, Bytes};
use klamm_protocol::{LeaderEpoch, Offset};
use uuid::Uuid;

use super::RemoteSegment;
use crate::epochs::Epochs;
use crate::producers::Producers;
use crate::segment::{Aborted, Entry, OffsetEntry, TimeEntry};

const VERSION: u8 = 1;

pub(crate) struct Sections {
    /// These four are as Kafka's `.index`, `.timeindex`, `.txnindex` and `.snapshot`.
    pub offsets: Vec<u8>,
    pub times: Vec<u8>,
    pub aborted: Vec<u8>,
    pub producers: Vec<u8>,
    /// From the log's start to the segment's end: each epoch, and its first offset.
    pub epochs: Vec<u8>,
    /// One for each chunk. A batch's own checksum leaves out its offset, length and epoch.
    pub checksums: Vec<u8>,
}

/// What readers need of it.
#[derive(Debug)]
pub struct Indexes {
    base: Offset,
    offsets: Vec<OffsetEntry>,
    times: Vec<TimeEntry>,
    aborted: Vec<Aborted>,
    checksums: Vec<u32>,
    first_open: Option<Offset>,
}

/// What a follower needs of it, to go on at `end` in a log that begins at `start`.
#[derive(Debug)]
pub struct Seed {
    pub start: Offset,
    pub end: Offset,
    pub(crate) epochs: Epochs,
    pub(crate) producers: Vec<u8>,
}

impl Sections {
    pub fn encode(self, id: Uuid) -> Bytes {
        let mut out = [&[VERSION][..], id.as_bytes()].concat();
        for section in [self.offsets, self.times, self.aborted, self.producers, self.epochs, self.checksums] {
            out.put_u32(section.len() as u32);
            out.extend(section);
        }
        out.put_u32(crc32c::crc32c(&out));
        out.into()
    }

    /// An error completes the words "the object ...".
    fn decode(bytes: &[u8], id: Uuid) -> Result<Self, &'static str> {
        let (body, checksum) = bytes.split_last_chunk().ok_or("is empty")?;
        if crc32c::crc32c(body) != u32::from_be_bytes(*checksum) {
            return Err("does not match its checksum");
        }
        let rest = body.strip_prefix(&[VERSION]).ok_or("has the format of a later version")?;
        let mut rest = rest.strip_prefix(id.as_bytes()).ok_or("belongs to another segment")?;
        let mut next = || {
            let len = rest.try_get_u32().ok();
            len.and_then(|len| rest.split_off(..len as usize)).map(<[u8]>::to_vec).ok_or("is cut short")
        };
        Ok(Self {
            offsets: next()?,
            times: next()?,
            aborted: next()?,
            producers: next()?,
            epochs: next()?,
            checksums: next()?,
        })
    }
}

impl Indexes {
    pub fn decode(bytes: &[u8], segment: &RemoteSegment) -> Result<Self, &'static str> {
        let sections = Sections::decode(bytes, segment.id)?;
        Ok(Self {
            base: segment.offsets.start,
            offsets: entries(&sections.offsets),
            times: entries(&sections.times),
            aborted: entries(&sections.aborted),
            checksums: sections.checksums.chunks_exact(4).map(|mut bytes| bytes.get_u32()).collect(),
            first_open: Producers::decode(&sections.producers)
                .ok_or("has no sound producer snapshot")?
                .first_open(),
        })
    }

    pub fn size_bytes(&self) -> usize {
        size_of::<Self>()
            + size_of_val(&*self.offsets)
            + size_of_val(&*self.times)
            + size_of_val(&*self.aborted)
            + size_of_val(&*self.checksums)
    }

    pub fn checksum(chunk: &[u8]) -> u32 {
        crc32c::crc32c(chunk)
    }

    /// As it was when it was stored.
    pub fn checksum_of(&self, chunk: u32) -> Option<u32> {
        self.checksums.get(chunk as usize).copied()
    }

    /// Where a batch begins, no later than the one that holds `offset`.
    pub fn position_of(&self, offset: Offset) -> u64 {
        let passed =
            self.offsets.partition_point(|entry| self.base + i64::from(entry.relative_offset) <= offset);
        self.offsets[..passed].last().map_or(0, |entry| entry.position.into())
    }

    /// No record before this offset has reached `time_ms`.
    pub fn all_earlier_than(&self, time_ms: i64) -> Offset {
        let reaching = self.times.iter().find(|entry| entry.timestamp_ms >= time_ms);
        // Both indexes take their entries at the same batches, so the one before had not reached it.
        let passed = self
            .offsets
            .partition_point(|it| reaching.is_none_or(|next| it.relative_offset < next.relative_offset));
        self.offsets[..passed].last().map_or(self.base, |entry| self.base + i64::from(entry.relative_offset))
    }

    /// The transactions that began before `below`, and were aborted at one of `markers`.
    pub fn aborted(&self, markers: Range<Offset>, below: Offset) -> impl Iterator<Item = Aborted> {
        let later = &self.aborted[self.aborted.partition_point(|it| it.marker < markers.start)..];
        later.iter().copied().take_while(move |it| it.marker < markers.end).filter(move |it| it.first < below)
    }

    /// Whether every transaction that began before `below` has ended by the segment's end.
    pub fn settles(&self, below: Offset) -> bool {
        self.first_open.is_none_or(|first| first >= below)
    }
}

impl Seed {
    pub fn decode(bytes: &[u8], segment: &RemoteSegment, start: Offset) -> Result<Self, &'static str> {
        let (sections, end) = (Sections::decode(bytes, segment.id)?, segment.offsets.end);
        let entry = |mut bytes: &[u8]| (LeaderEpoch(bytes.get_i32()), Offset(bytes.get_i64()));
        let epochs: Epochs = sections.epochs.chunks_exact(12).map(entry).collect();
        Ok(Self { start, end, epochs: epochs.within(start..end), producers: sections.producers })
    }
}

fn entries<E: Entry>(bytes: &[u8]) -> Vec<E> {
    bytes.chunks_exact(E::BYTES).map(E::decode).collect()
}
