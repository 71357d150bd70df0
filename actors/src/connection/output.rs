//! Responses on their way out: encoded bytes, with regions of log files between them.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::{BufMut, Bytes};
use klamm_config::limits::identity::TLS_WRITE_BYTES;
use klamm_config::limits::network::INBOX_BYTES;
use klamm_protocol::wire::{self, Encodable, EncodeError};
use klamm_storage::Region;
use rustix::net::SendFlags;
use tokio::io::AsyncWriteExt;
use tokio::time::timeout;

use super::Closed;
use super::sender::Sender;
use crate::host::Stream;
use crate::replica::ReplicaHandle;

#[derive(Default)]
pub struct Output {
    pub bytes: Vec<u8>,
    regions: Vec<Spliced>,
    /// Where the open frame begins in `bytes`, and in `regions`.
    frame: (usize, usize),
    sends_files: bool,
}

struct Spliced {
    /// It goes before the byte with this index.
    at: usize,
    region: Region,
    backlog_of: Option<Arc<ReplicaHandle>>,
}

impl Output {
    pub(super) fn to(stream: &Stream) -> Self {
        Self { sends_files: matches!(stream, Stream::Tcp(_)), ..Self::default() }
    }

    pub fn begin_frame(&mut self, correlation_id: i32, key: i16, version: i16) {
        self.frame = (self.bytes.len(), self.regions.len());
        self.bytes.put_i32(0);
        self.bytes.put_i32(correlation_id);
        if wire::response_header_version(key, version) > 0 {
            let tagged_fields = 0;
            self.bytes.put_u8(tagged_fields);
        }
    }

    pub fn encode(&mut self, message: &impl Encodable, version: i16) -> Result<(), EncodeError> {
        Ok(message.encode(&mut self.bytes, version)?)
    }

    /// The region is sent from its file, at this point of the frame. It must be in the page cache by then.
    pub fn splice(&mut self, region: Region) {
        self.regions.push(Spliced { at: self.bytes.len(), region, backlog_of: None });
    }

    /// The same for one that need not be, if the replica's disk threads can send it. Says whether they can.
    pub fn splice_backlog(&mut self, region: &Region, replica: &Arc<ReplicaHandle>) -> bool {
        let is_taken = self.sends_files && region.file().as_fd().is_some();
        if is_taken {
            self.regions.push(Spliced {
                at: self.bytes.len(),
                region: region.clone(),
                backlog_of: Some(replica.clone()),
            });
        }
        is_taken
    }

    /// Gives the frame's length.
    pub fn end_frame(&mut self) -> usize {
        let (start, first_region) = self.frame;
        let spliced: usize = self.regions[first_region..].iter().map(|it| it.region.len()).sum();
        let length = self.bytes.len() - start + spliced;
        self.bytes[start..start + 4].copy_from_slice(&(length as u32 - 4).to_be_bytes());
        length
    }

    /// Its one frame without the size, for a reader in this process. The regions are in the page cache.
    pub(crate) fn into_frame(self) -> Result<Bytes, Closed> {
        let (mut frame, mut copied) = (Vec::new(), size_of::<i32>());
        for Spliced { at, region, .. } in self.regions {
            frame.extend(&self.bytes[std::mem::replace(&mut copied, at)..at]);
            frame.extend(&region.read_all().map_err(io::Error::other)?[..]);
        }
        frame.extend(&self.bytes[copied..]);
        Ok(frame.into())
    }

    /// Sends everything. A client that takes nothing for `patience` is given up.
    pub(super) async fn flush(&mut self, stream: &mut Stream, patience: Duration) -> Result<(), Closed> {
        match stream {
            Stream::Tcp(socket) => self.send_from_files(Sender::new(socket, patience)).await?,
            _ => Box::pin(self.send_copied(Copier { stream, patience, piece: Vec::new() })).await?,
        }
        self.bytes.clear();
        if self.bytes.capacity() > INBOX_BYTES {
            *self = Self::to(stream);
        }
        Ok(())
    }

    async fn send_from_files(&mut self, mut socket: Sender<'_>) -> Result<(), Closed> {
        let mut sent = 0;
        for Spliced { at, region, backlog_of } in self.regions.drain(..) {
            socket.send(&self.bytes[sent..at], SendFlags::MORE).await?;
            sent = at;
            socket.send_region(&region, backlog_of.as_deref()).await?;
        }
        socket.send(&self.bytes[sent..], SendFlags::empty()).await
    }

    async fn send_copied(&mut self, mut copier: Copier<'_>) -> Result<(), Closed> {
        let mut sent = 0;
        for Spliced { at, region, .. } in self.regions.drain(..) {
            copier.add_region(&self.bytes[sent..at], &region).await?;
            sent = at;
        }
        copier.finish(&self.bytes[sent..]).await
    }
}

/// For a stream that cannot take bytes straight from a file. Small parts share a piece, and so a system call.
struct Copier<'a> {
    stream: &'a mut Stream,
    patience: Duration,
    piece: Vec<u8>,
}

impl Copier<'_> {
    /// The region is in the page cache, as it must be for `sendfile`.
    async fn add_region(&mut self, before: &[u8], region: &Region) -> Result<(), Closed> {
        self.piece.reserve_exact(TLS_WRITE_BYTES.saturating_sub(self.piece.len()));
        self.piece.extend(before);
        let mut done = 0;
        while done < region.len() {
            if self.piece.len() >= TLS_WRITE_BYTES {
                self.send_piece().await?;
            }
            let (start, count) =
                (self.piece.len(), (region.len() - done).min(TLS_WRITE_BYTES - self.piece.len()));
            self.piece.resize(start + count, 0);
            let read = region.file().read_exact_at(&mut self.piece[start..], region.position() + done as u64);
            region.is_intact().then_some(read).ok_or(Closed::Truncated)??;
            done += count;
        }
        Ok(())
    }

    async fn finish(mut self, rest: &[u8]) -> Result<(), Closed> {
        let shared = rest.len().min(TLS_WRITE_BYTES);
        self.piece.extend(&rest[..shared]);
        self.send_piece().await?;
        for piece in rest[shared..].chunks(TLS_WRITE_BYTES) {
            timeout(self.patience, self.stream.write_all(piece)).await.map_err(|_| Closed::Idle)??;
        }
        Ok(timeout(self.patience, self.stream.flush()).await.map_err(|_| Closed::Idle)??)
    }

    async fn send_piece(&mut self) -> Result<(), Closed> {
        timeout(self.patience, self.stream.write_all(&self.piece)).await.map_err(|_| Closed::Idle)??;
        self.piece.clear();
        Ok(())
    }
}
