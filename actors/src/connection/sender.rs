//! Sends to a plain socket, which takes regions straight from their files.

use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::time::Duration;

use klamm_config::limits::network::SEND_TURN_BYTES;
use klamm_config::limits::tiering::REMOTE_SEND_BYTES;
use klamm_storage::Region;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::net::SendFlags;
use tokio::io::Interest;
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::Closed;
use super::lent_socket::LentSocket;
use crate::replica::ReplicaHandle;

pub(super) struct Sender<'a> {
    socket: &'a TcpStream,
    patience: Duration,
    /// Sent from files since it last gave way.
    turn_bytes: usize,
}

impl<'a> Sender<'a> {
    pub fn new(socket: &'a TcpStream, patience: Duration) -> Self {
        Self { socket, patience, turn_bytes: 0 }
    }

    pub async fn send(&self, mut bytes: &[u8], flags: SendFlags) -> Result<(), Closed> {
        while !bytes.is_empty() {
            let sent = self
                .when_writable(|| Ok(rustix::net::send(self.socket, bytes, flags | SendFlags::NOSIGNAL)?))
                .await?;
            bytes = &bytes[sent..];
        }
        Ok(())
    }

    pub async fn send_region(
        &mut self,
        region: &Region,
        backlog_of: Option<&ReplicaHandle>,
    ) -> Result<(), Closed> {
        if let Some(slices) = region.slices() {
            for piece in slices.flat_map(|slice| slice.chunks(REMOTE_SEND_BYTES)) {
                self.send(piece, SendFlags::empty()).await?;
                tokio::task::yield_now().await;
            }
            return Ok(());
        }
        if region.file().as_fd().is_none() {
            return self.send(&region.read_all().map_err(io::Error::other)?, SendFlags::empty()).await;
        }
        let (mut position, end) = (region.position(), region.position() + region.len() as u64);
        if let Some(replica) = backlog_of {
            position = Box::pin(self.send_on_disk(region, replica)).await?;
        }
        while position < end {
            if self.turn_bytes >= SEND_TURN_BYTES {
                self.turn_bytes = 0;
                tokio::task::yield_now().await;
            }
            let rest = (end - position) as usize;
            let sent =
                self.when_writable(|| region.file().send_to(self.socket.as_fd(), position, rest)).await?;
            if sent == 0 || !region.is_intact() {
                return Err(Closed::Truncated);
            }
            position += sent as u64;
            self.turn_bytes += sent;
        }
        Ok(())
    }

    /// Gives the position that it has reached. If a send fails, its caller goes on from there, out of the page cache.
    async fn send_on_disk(&self, region: &Region, replica: &ReplicaHandle) -> Result<u64, Closed> {
        let (mut position, end) = (region.position(), region.position() + region.len() as u64);
        let socket = LentSocket::new(self.socket.as_fd());
        while position < end {
            self.when_writable(|| self.check_room()).await?;
            let (socket, own) = (socket.claim(), region.clone());
            let count = ((end - position) as usize).min(SEND_TURN_BYTES);
            let sending = replica.on_disk(move || {
                match socket.duplicate().map(|it| own.file().send_to(it.as_fd(), position, count)) {
                    Some(Ok(sent @ 1..)) => Ok(Some(sent)),
                    // Reading it shows whether the disk is at fault.
                    _ => own.warm().map(|()| None),
                }
            });
            match sending.await.map_err(Closed::Unreadable)? {
                _ if !region.is_intact() => return Err(Closed::Truncated),
                Some(sent) => position += sent as u64,
                None => break,
            }
        }
        Ok(position)
    }

    /// Fails as a write would while the socket's buffer is full.
    fn check_room(&self) -> io::Result<usize> {
        let mut socket = [PollFd::new(self.socket, PollFlags::OUT)];
        match rustix::event::poll(&mut socket, Some(&Timespec::default()))? {
            0 => Err(ErrorKind::WouldBlock.into()),
            ready => Ok(ready),
        }
    }

    async fn when_writable(&self, mut write: impl FnMut() -> io::Result<usize>) -> Result<usize, Closed> {
        loop {
            match self.socket.try_io(Interest::WRITABLE, &mut write) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    Box::pin(timeout(self.patience, self.socket.writable()))
                        .await
                        .map_err(|_| Closed::Idle)??;
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                written => return Ok(written?),
            }
        }
    }
}
