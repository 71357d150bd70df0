//! A connection that behaves as TCP does: bytes come late, or stop coming, but never out of order.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::net::Ipv4Addr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::{fmt, mem};

use bytes::{Buf, Bytes};
use klamm_actors::host::Pipe;
use parking_lot::Mutex;
use tokio::io::ReadBuf;
use tokio::time::{Instant, Sleep, sleep_until};

use super::frames::Cutter;
use super::{HostId, Internet, Process, one_in};

/// The side that connected is 0, and the side that accepted is 1.
pub(super) struct Connection {
    internet: Internet,
    pub processes: [Arc<Process>; 2],
    addresses: [Ipv4Addr; 2],
    port: u16,
    inboxes: [Mutex<Inbox>; 2],
    cutter: Mutex<Cutter>,
}

pub(super) struct End {
    connection: Arc<Connection>,
    side: usize,
    timer: Mutex<Pin<Box<Sleep>>>,
}

#[derive(Default)]
struct Inbox {
    coming: VecDeque<(Instant, Packet)>,
    reader: Option<Waker>,
    /// Its side has closed, so what is sent to it is answered with a reset.
    closed: bool,
}

enum Packet {
    Data(Bytes),
    End,
    Reset,
}

impl Connection {
    pub fn between(
        internet: Internet,
        processes: [Arc<Process>; 2],
        addresses: [Ipv4Addr; 2],
        port: u16,
    ) -> Arc<Self> {
        Arc::new(Self {
            internet,
            processes,
            addresses,
            port,
            inboxes: Default::default(),
            cutter: Mutex::default(),
        })
    }

    pub fn end(self: &Arc<Self>, side: usize) -> End {
        End { connection: self.clone(), side, timer: Box::pin(sleep_until(Instant::now())).into() }
    }

    /// Has both readers look again.
    pub fn wake(&self) {
        self.inboxes.iter().filter_map(|inbox| inbox.lock().reader.take()).for_each(Waker::wake);
    }

    /// As the kernel does for a process that has ended.
    pub fn close(&self, side: usize) {
        if !mem::replace(&mut self.inboxes[side].lock().closed, true) {
            self.send(side, Packet::End);
        }
    }

    /// The side's host has gone dark. Some of what it sent is lost, and its peer is told nothing.
    pub fn vanish(&self, side: usize) {
        self.inboxes[side].lock().closed = true;
        let coming = &mut self.inboxes[1 - side].lock().coming;
        coming.truncate(fastrand::usize(..=coming.len()));
    }

    /// Each side loses an arbitrary end of what was on its way.
    pub fn reset(&self) {
        for side in 0..2 {
            self.vanish(side);
            self.send(side, Packet::Reset);
        }
    }

    fn host(&self, side: usize) -> HostId {
        self.processes[side].host
    }

    fn send(&self, from: usize, packet: Packet) {
        let arrives = Instant::now() + self.internet.delay(self.host(from), self.host(1 - from));
        let mut inbox = self.inboxes[1 - from].lock();
        inbox.coming.push_back((arrives, packet));
        if let Some(reader) = inbox.reader.take() {
            reader.wake();
        }
    }
}

impl Pipe for End {
    fn poll_read(&self, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let Self { connection, side, timer } = self;
        let mut inbox = connection.inboxes[*side].lock();
        inbox.reader = Some(cx.waker().clone());
        let Some((arrives, packet)) = inbox.coming.front_mut() else { return Poll::Pending };
        if *arrives > Instant::now() {
            let mut timer = timer.lock();
            timer.as_mut().reset(*arrives);
            ready!(timer.as_mut().poll(cx));
        }
        let is_cut =
            connection.internet.is_cut(connection.host(1 - side), connection.host(*side), connection.port);
        if is_cut || !connection.processes[*side].is_alive() {
            return Poll::Pending;
        }
        match packet {
            Packet::Data(bytes) => {
                let length = bytes.len().min(buffer.remaining());
                buffer.put_slice(&bytes[..length]);
                bytes.advance(length);
                if bytes.is_empty() {
                    inbox.coming.pop_front();
                }
            }
            Packet::End => {}
            Packet::Reset => return Poll::Ready(Err(ErrorKind::ConnectionReset.into())),
        }
        Poll::Ready(Ok(()))
    }

    fn poll_write(&self, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let (connection, side, peer) = (&self.connection, self.side, 1 - self.side);
        if !connection.processes[side].is_alive() {
            return Poll::Pending;
        }
        let bytes =
            if bytes.len() > 1 && one_in(20) { &bytes[..fastrand::usize(1..bytes.len())] } else { bytes };
        let frames =
            connection.cutter.lock().push(connection.host(side), connection.host(peer), side == 0, bytes);
        frames.iter().for_each(|frame| connection.internet.overhear(frame));
        if !connection.inboxes[peer].lock().closed {
            connection.send(side, Packet::Data(Bytes::copy_from_slice(bytes)));
        } else if connection.internet.answers_at(connection.addresses[peer]) {
            connection.send(peer, Packet::Reset);
        }
        Poll::Ready(Ok(bytes.len()))
    }
}

impl Drop for End {
    fn drop(&mut self) {
        if self.connection.processes[self.side].is_alive() {
            self.connection.close(self.side);
        }
    }
}

impl fmt::Debug for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} to {}", self.connection.host(self.side), self.connection.host(1 - self.side))
    }
}
