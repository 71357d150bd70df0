//! Walks over the batches of one remote segment, through verified chunks.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use klamm_config::limits::tiering::{CHUNK_BYTES, REMOTE_INDEX_INTERVAL_BYTES};
use klamm_protocol::Offset;
use klamm_protocol::batch::{BatchHeader, HEADER_BYTES};
use klamm_storage::Region;
use klamm_storage::remote::{Indexes, RemoteSegment};

use super::cache::{Contents, Key, Message, Piece};
use super::{TierError, Tiering};

pub(super) struct Walk<'a> {
    tiering: &'a Tiering,
    segment: &'a Arc<RemoteSegment>,
    indexes: Arc<Indexes>,
    position: u64,
    /// Those that it has read, from this one on.
    first_chunk: u32,
    chunks: Vec<Bytes>,
}

pub(super) async fn indexes_of(
    tiering: &Tiering,
    segment: &Arc<RemoteSegment>,
) -> Result<Arc<Indexes>, TierError> {
    match get(tiering, segment, Piece::Indexes).await? {
        Contents::Indexes(indexes) => Ok(indexes),
        Contents::Chunk(_) => unreachable!("the cache answers with the piece that it is asked for"),
    }
}

impl<'a> Walk<'a> {
    /// It begins a little before `offset`.
    pub async fn near(
        tiering: &'a Tiering,
        segment: &'a Arc<RemoteSegment>,
        offset: Offset,
    ) -> Result<Self, TierError> {
        let indexes = indexes_of(tiering, segment).await?;
        let position = indexes.position_of(offset);
        Ok(Self {
            tiering,
            segment,
            indexes,
            position,
            first_chunk: (position / CHUNK_BYTES) as u32,
            chunks: Vec::new(),
        })
    }

    /// The batches that hold `offsets`. They keep within `max_bytes`, except that the first is always included.
    pub async fn take(
        &mut self,
        offsets: Range<Offset>,
        max_bytes: usize,
    ) -> Result<Option<Region>, TierError> {
        let mut taken: Option<(u64, BatchHeader, BatchHeader)> = None;
        while let Some(header) = self.header().await?.filter(|header| header.next_offset() <= offsets.end) {
            let end = self.position + header.size_bytes() as u64;
            match &mut taken {
                Some((start, ..)) if end - *start > max_bytes as u64 => break,
                Some((.., last)) => *last = header,
                None => {
                    taken = (header.next_offset() > offsets.start).then_some((self.position, header, header))
                }
            }
            self.position = end;
        }
        let Some((start, first, last)) = taken else { return Ok(None) };
        self.reach(self.position).await?;
        let mut bytes = Vec::with_capacity((self.position - start) as usize);
        self.slices(start..self.position).for_each(|slice| bytes.extend_from_slice(slice));
        Ok(Some(Region::in_memory(bytes.into(), &first, &last)))
    }

    pub fn is_at_end(&self) -> bool {
        self.position >= self.segment.size_bytes
    }

    /// The chunks that the next read will not come back to, and the first that this one has not read.
    pub fn progress(&self) -> (Vec<Key>, u32) {
        let next = self.first_chunk + self.chunks.len() as u32;
        let needed = (self.position.saturating_sub(2 * REMOTE_INDEX_INTERVAL_BYTES) / CHUNK_BYTES) as u32;
        let spent = self.first_chunk.saturating_sub(1)..if self.is_at_end() { next } else { needed };
        (spent.map(|nth| (Piece::Chunk(nth), self.segment.id)).collect(), next)
    }

    async fn header(&mut self) -> Result<Option<BatchHeader>, TierError> {
        if self.is_at_end() {
            return Ok(None);
        }
        let (range, mut bytes, mut filled) =
            (self.position..self.position + HEADER_BYTES as u64, [0; HEADER_BYTES], 0);
        self.reach(range.end).await?;
        for slice in self.slices(range) {
            bytes[filled..filled + slice.len()].copy_from_slice(slice);
            filled += slice.len();
        }
        BatchHeader::parse(&bytes).map(Some).map_err(|_| self.has_no_batch())
    }

    async fn reach(&mut self, end: u64) -> Result<(), TierError> {
        if end > self.segment.size_bytes {
            return Err(self.has_no_batch());
        }
        for nth in self.first_chunk + self.chunks.len() as u32..end.div_ceil(CHUNK_BYTES) as u32 {
            match get(self.tiering, self.segment, Piece::Chunk(nth)).await? {
                Contents::Chunk(bytes) if self.indexes.vouches_for(nth, &bytes) => self.chunks.push(bytes),
                _ => {
                    let error = self
                        .tiering
                        .store
                        .corrupt(&self.segment.place_of(nth).0, "does not match its checksum");
                    self.tiering
                        .cache
                        .send(Message::Reject((Piece::Chunk(nth), self.segment.id), error.clone()));
                    return Err(error);
                }
            }
        }
        Ok(())
    }

    fn slices(&self, range: Range<u64>) -> impl Iterator<Item = &[u8]> {
        (range.start / CHUNK_BYTES..range.end.div_ceil(CHUNK_BYTES)).map(move |nth| {
            let (chunk, start) = (&self.chunks[nth as usize - self.first_chunk as usize], nth * CHUNK_BYTES);
            &chunk[range.start.saturating_sub(start) as usize..chunk.len().min((range.end - start) as usize)]
        })
    }

    fn has_no_batch(&self) -> TierError {
        self.tiering
            .store
            .corrupt(&self.segment.folder(), &format!("has no whole batch at byte {}", self.position))
    }
}

async fn get(tiering: &Tiering, segment: &Arc<RemoteSegment>, piece: Piece) -> Result<Contents, TierError> {
    tiering
        .cache
        .ask(|reply| Message::Get(segment.clone(), piece, reply))
        .await
        .unwrap_or(Err(TierError::Busy))
}
