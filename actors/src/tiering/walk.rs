//! Walks over the batches of one remote segment, through verified chunks.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::join_all;
use klamm_config::limits::tiering::{
    ADMISSION_RETRY_DELAY, CHUNK_BYTES, MIN_SHARED_READ_BYTES, REMOTE_INDEX_INTERVAL_BYTES,
};
use klamm_protocol::Offset;
use klamm_protocol::batch::{BatchHeader, HEADER_BYTES};
use klamm_storage::Region;
use klamm_storage::remote::{Indexes, RemoteSegment};

use super::cache::{Contents, Key, Message, Need, Piece, Urgency};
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
    match get(tiering, segment, Piece::Indexes, Urgency::First).await? {
        Contents::Indexes(indexes) => Ok(indexes),
        Contents::Chunk(..) => unreachable!("the cache answers with the piece that it is asked for"),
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
    ///
    /// It waits for the store only until it has that one.
    pub async fn take(
        &mut self,
        offsets: Range<Offset>,
        max_bytes: usize,
    ) -> Result<Option<Region>, TierError> {
        let mut taken: Option<(u64, BatchHeader, BatchHeader)> = None;
        loop {
            let limit = taken.map(|(start, ..)| start + max_bytes as u64);
            let header = match self.next_batch(offsets.end, limit).await {
                Ok(Some(header)) => header,
                Err(error) if taken.is_none() => return Err(error),
                Ok(None) | Err(_) => break,
            };
            match &mut taken {
                Some((.., last)) => *last = header,
                None => {
                    taken = (header.next_offset() > offsets.start).then_some((self.position, header, header))
                }
            }
            self.position += header.size_bytes() as u64;
        }
        let Some((start, first, last)) = taken else { return Ok(None) };
        let parts: Vec<_> = self.slices(start..self.position).collect();
        let is_small = ((self.position - start) as usize) < MIN_SHARED_READ_BYTES;
        Ok(Some(Region::in_memory(if is_small { vec![parts.concat().into()] } else { parts }, &first, &last)))
    }

    pub fn is_at_end(&self) -> bool {
        self.position >= self.segment.size_bytes
    }

    /// Tells the cache what the next read will need of the chunks that this one has read, and of others.
    pub fn finish(self, ahead: Vec<(Arc<RemoteSegment>, Piece)>) {
        let needed = (self.position.saturating_sub(2 * REMOTE_INDEX_INTERVAL_BYTES) / CHUNK_BYTES) as u32;
        let need = |nth| if self.is_at_end() || nth < needed { Need::Spent } else { Need::Likely };
        let read: Vec<(Key, _)> = (self.first_chunk..self.next_chunk())
            .map(|nth| ((Piece::Chunk(nth), self.segment.id), need(nth)))
            .collect();
        self.tiering.cache.insist(Message::Advance(read, ahead));
    }

    /// The first that it has not read.
    pub fn next_chunk(&self) -> u32 {
        self.first_chunk + self.chunks.len() as u32
    }

    /// The batch here, all of it at hand, if it ends by `below`. With a `limit` for its end, it is optional.
    async fn next_batch(
        &mut self,
        below: Offset,
        limit: Option<u64>,
    ) -> Result<Option<BatchHeader>, TierError> {
        if self.is_at_end() {
            return Ok(None);
        }
        let (range, mut bytes, mut filled) =
            (self.position..self.position + HEADER_BYTES as u64, [0; HEADER_BYTES], 0);
        self.reach(range.end, limit.is_some()).await?;
        for slice in self.slices(range) {
            bytes[filled..filled + slice.len()].copy_from_slice(&slice);
            filled += slice.len();
        }
        let header = BatchHeader::parse(&bytes).map_err(|_| self.has_no_batch())?;
        let end = self.position + header.size_bytes() as u64;
        if header.next_offset() > below || limit.is_some_and(|limit| end > limit) {
            return Ok(None);
        }
        self.reach(end, limit.is_some()).await.map(|()| Some(header))
    }

    async fn reach(&mut self, end: u64, is_optional: bool) -> Result<(), TierError> {
        let missing = self.next_chunk()..end.div_ceil(CHUNK_BYTES) as u32;
        if end > self.segment.size_bytes {
            return Err(self.has_no_batch());
        } else if missing.is_empty() {
            return Ok(());
        }
        let urgency = match is_optional {
            true => Urgency::Optional,
            false if self.chunks.is_empty() => Urgency::First,
            false => Urgency::Finishing,
        };
        let loads =
            join_all(missing.clone().map(|nth| get(self.tiering, self.segment, Piece::Chunk(nth), urgency)));
        for (nth, loaded) in missing.zip(loads.await) {
            match loaded? {
                Contents::Chunk(bytes, checksum) if self.indexes.checksum_of(nth) == Some(checksum) => {
                    self.chunks.push(bytes)
                }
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

    fn slices(&self, range: Range<u64>) -> impl Iterator<Item = Bytes> {
        (range.start / CHUNK_BYTES..range.end.div_ceil(CHUNK_BYTES)).map(move |nth| {
            let (chunk, start) = (&self.chunks[nth as usize - self.first_chunk as usize], nth * CHUNK_BYTES);
            chunk.slice(
                range.start.saturating_sub(start) as usize..chunk.len().min((range.end - start) as usize),
            )
        })
    }

    fn has_no_batch(&self) -> TierError {
        self.tiering
            .store
            .corrupt(&self.segment.folder(), &format!("has no whole batch at byte {}", self.position))
    }
}

/// Its caller has the deadline.
async fn get(
    tiering: &Tiering,
    segment: &Arc<RemoteSegment>,
    piece: Piece,
    urgency: Urgency,
) -> Result<Contents, TierError> {
    loop {
        match tiering
            .cache
            .ask(|reply| Message::Get(segment.clone(), piece, urgency, reply))
            .await
            .unwrap_or(Err(TierError::Busy))
        {
            Err(TierError::Busy) if urgency != Urgency::Optional => {
                tokio::time::sleep(ADMISSION_RETRY_DELAY).await
            }
            outcome => return outcome,
        }
    }
}
