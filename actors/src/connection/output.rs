//! Responses on their way out: encoded bytes, with regions of log files between them.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::time::Duration;

use bytes::BufMut;
use klamm_config::limits::network::INBOX_BYTES;
use klamm_protocol::wire::{self, Encodable, EncodeError};
use klamm_storage::Region;
use rustix::net::SendFlags;
use tokio::io::Interest;
use tokio::net::TcpStream;

use super::Closed;
use crate::host::Stream;

#[derive(Default)]
pub struct Output {
    pub bytes: Vec<u8>,
    /// Each goes before the byte with its index.
    regions: Vec<(usize, Region)>,
    /// Where the open frame begins in `bytes`, and in `regions`.
    frame: (usize, usize),
}

impl Output {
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

    /// The region is sent from its file, at this point of the frame.
    pub fn splice(&mut self, region: Region) {
        self.regions.push((self.bytes.len(), region));
    }

    /// Gives the frame's length.
    pub fn end_frame(&mut self) -> usize {
        let (start, first_region) = self.frame;
        let spliced: usize = self.regions[first_region..].iter().map(|(_, region)| region.len()).sum();
        let length = self.bytes.len() - start + spliced;
        self.bytes[start..start + 4].copy_from_slice(&(length as u32 - 4).to_be_bytes());
        length
    }

    /// Sends everything. A client that takes nothing for `patience` is given up.
    pub(super) async fn flush(&mut self, socket: &Stream, patience: Duration) -> Result<(), Closed> {
        let (socket, mut sent) = (Sender { socket, patience }, 0);
        for (at, region) in self.regions.drain(..) {
            socket.send(&self.bytes[sent..at], SendFlags::MORE).await?;
            sent = at;
            socket.send_region(&region).await?;
        }
        socket.send(&self.bytes[sent..], SendFlags::empty()).await?;
        self.bytes.clear();
        if self.bytes.capacity() > INBOX_BYTES {
            *self = Self::default();
        }
        Ok(())
    }
}

struct Sender<'a> {
    socket: &'a Stream,
    patience: Duration,
}

impl Sender<'_> {
    async fn send(&self, mut bytes: &[u8], flags: SendFlags) -> Result<(), Closed> {
        while !bytes.is_empty() {
            let sent = match self.socket {
                Stream::Tcp(socket) => {
                    let send = || rustix::net::send(socket, bytes, flags | SendFlags::NOSIGNAL);
                    self.when_writable(socket, send).await?
                }
                Stream::Supplied(pipe) => {
                    let write = tokio::time::timeout(self.patience, poll_fn(|cx| pipe.poll_write(cx, bytes)));
                    Box::pin(write).await.map_err(|_| Closed::Idle)??
                }
            };
            bytes = &bytes[sent..];
        }
        Ok(())
    }

    async fn send_region(&self, region: &Region) -> Result<(), Closed> {
        let (Stream::Tcp(socket), Some(file)) = (self.socket, region.file().as_fd()) else {
            return self.send(&region.read_all().map_err(io::Error::other)?, SendFlags::empty()).await;
        };
        let (mut position, end) = (region.position(), region.position() + region.len() as u64);
        while position < end {
            let rest = (end - position) as usize;
            let sent =
                self.when_writable(socket, || rustix::fs::sendfile(socket, file, Some(&mut position), rest));
            if sent.await? == 0 || !region.is_intact() {
                return Err(Closed::Truncated);
            }
        }
        Ok(())
    }

    async fn when_writable(
        &self,
        socket: &TcpStream,
        mut write: impl FnMut() -> rustix::io::Result<usize>,
    ) -> Result<usize, Closed> {
        loop {
            match socket.try_io(Interest::WRITABLE, || Ok(write()?)) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    let writable = tokio::time::timeout(self.patience, socket.writable());
                    Box::pin(writable).await.map_err(|_| Closed::Idle)??;
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                written => return Ok(written?),
            }
        }
    }
}
