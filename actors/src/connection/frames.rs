//! Cuts a socket's bytes into requests, taking new memory only for bytes that have really come.

use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::time::Duration;

use bytes::{BufMut, Bytes};
use klamm_config::limits::network::{FIRST_FRAME_BUFFER_BYTES, INBOX_BYTES, RESERVATION_GRACE};
use klamm_protocol::messages::ProduceRequest;
use klamm_protocol::wire::Request;
use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use tokio::time::{Instant, Sleep, sleep_until, timeout_at};

use super::budget::Traffic;
use super::spares::Share;
use super::{Budgets, Closed, Permit};
use crate::host::Stream;

const SIZE_BYTES: usize = 4;

/// A key, a version, a correlation id and the length of a client id.
const SHORTEST_HEADER_BYTES: i32 = 10;

/// One request without its size, and the budget that it holds.
pub(super) struct Frame {
    pub bytes: Vec<u8>,
    pub permit: Permit,
    share: Option<Share>,
}

/// What is kept of a frame whose buffer has gone to the logs.
pub(super) struct Loan {
    pub bytes: usize,
    permit: Weak<Mutex<Option<Permit>>>,
}

struct Lent {
    bytes: Vec<u8>,
    share: Option<Share>,
    _permit: Arc<Mutex<Option<Permit>>>,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Timeouts {
    pub idle: Duration,
    pub rest_of_frame: Duration,
}

pub(super) struct Frames {
    from_peer: bool,
    /// Until the sender has logged in, the most that a frame may have. Such a frame may be a bare SASL message.
    pub login_limit: Option<usize>,
    /// Frames are copied out of it, so no request pins it.
    inbox: Vec<u8>,
    consumed: usize,
    arriving: Option<Arriving>,
    patience: Patience,
}

/// A frame that has left the inbox. Only one that is larger than the inbox still lacks bytes.
struct Arriving {
    frame: Frame,
    size: usize,
    traffic: Traffic,
    reservation: Reservation,
}

/// What a frame's permit covers. A slow sender must not keep from others what it has only claimed.
#[derive(Clone, Copy)]
enum Reservation {
    /// Its whole size, until this time. `None` before its first wait.
    Whole(Option<Instant>),
    /// Its buffer as it is now.
    Buffer,
}

/// A deadline that moves with every request, on a timer that hardly ever does.
struct Patience {
    timeouts: Timeouts,
    /// When the wait ends, and whether it is for the rest of a frame.
    deadline: Option<(Instant, bool)>,
    timer: Pin<Box<Sleep>>,
}

impl Frame {
    pub fn is<R: Request>(&self) -> bool {
        self.bytes.starts_with(&R::KEY.to_be_bytes())
    }

    /// The permit is freed with the last slice of the buffer, when the disk has written it.
    pub fn lend(self) -> (Bytes, Loan) {
        let permit = Arc::new(Mutex::new(Some(self.permit)));
        let loan = Loan { bytes: self.bytes.len(), permit: Arc::downgrade(&permit) };
        (Bytes::from_owner(Lent { bytes: self.bytes, share: self.share, _permit: permit }), loan)
    }
}

impl Loan {
    /// For a request that has been answered. A hung disk may hold its buffer, and must not keep others from writing.
    pub fn write_off(self) {
        self.permit.upgrade().into_iter().for_each(|permit| drop(permit.lock().take()));
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        if let Some(share) = &self.share {
            share.give(std::mem::take(&mut self.bytes));
        }
    }
}

impl AsRef<[u8]> for Lent {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl AsRef<[u8]> for Frame {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Frames {
    pub fn new(from_peer: bool, timeouts: Timeouts) -> Self {
        let timer = Box::pin(sleep_until(Instant::now() + timeouts.idle));
        let patience = Patience { timeouts, deadline: None, timer };
        Self { from_peer, login_limit: None, inbox: Vec::new(), consumed: 0, arriving: None, patience }
    }

    /// Nothing is lost if the future is dropped.
    pub async fn next(&mut self, socket: &mut Stream, budgets: &Budgets) -> Result<Frame, Closed> {
        loop {
            if let Some(whole) = self.arriving.take_if(|it| it.frame.bytes.len() == it.size) {
                self.patience.deadline = None;
                return Ok(whole.frame);
            }
            if let Some(arriving) = &mut self.arriving {
                arriving.read_more(socket, budgets, &mut self.patience).await?;
            } else if !self.begin_frame(budgets).await? {
                let is_partial = self.consumed < self.inbox.len();
                self.make_room();
                self.patience.bear(is_partial, read(socket, &mut self.inbox)).await?;
            }
        }
    }

    pub fn holds_bytes(&self) -> bool {
        self.consumed < self.inbox.len() || self.arriving.is_some()
    }

    /// Returns if the client hangs up. What it sends meanwhile is kept, as far as the inbox has room.
    pub async fn hang_up(&mut self, socket: &mut Stream) {
        self.make_room();
        while self.inbox.len() < self.inbox.capacity() {
            if read(socket, &mut self.inbox).await.is_err() {
                return;
            }
        }
        std::future::pending().await
    }

    /// Moves the next frame out of the inbox, once it is whole or has filled it. A claim alone costs nothing.
    async fn begin_frame(&mut self, budgets: &Budgets) -> Result<bool, Closed> {
        let Some((size, body)) = self.inbox[self.consumed..].split_first_chunk::<SIZE_BYTES>() else {
            return Ok(false);
        };
        let size = match i32::from_be_bytes(*size) {
            size @ ..SHORTEST_HEADER_BYTES if size < 0 || self.login_limit.is_none() => {
                return Err(Closed::Undersized(size));
            }
            size => size as usize,
        };
        budgets.check_size(size)?;
        let traffic = match (self.login_limit, body.first_chunk().map(|key| i16::from_be_bytes(*key))) {
            (Some(limit), _) => Traffic::Stranger(limit),
            (None, None) => return Ok(false),
            (None, Some(_)) if self.from_peer => Traffic::Peer,
            (None, Some(ProduceRequest::KEY)) => Traffic::Produce,
            (None, Some(_)) => Traffic::Control,
        };
        let budget = budgets.for_frame(traffic, size)?;
        if body.len() < size.min(INBOX_BYTES - SIZE_BYTES) {
            return Ok(false);
        }

        // The time that we make a client wait is not held against it.
        self.patience.deadline = None;
        let share = (traffic == Traffic::Produce).then(|| budgets.spares.share(size)).flatten();
        let permit = budget.reserve(size).await;
        let arrived = &body[..size.min(body.len())];
        let mut bytes = match &share {
            Some(share) => share.take(size),
            None => Vec::with_capacity(size.min(FIRST_FRAME_BUFFER_BYTES)),
        };
        bytes.extend_from_slice(arrived);
        self.consumed += SIZE_BYTES + arrived.len();
        self.arriving = Some(Arriving {
            frame: Frame { bytes, permit, share },
            size,
            traffic,
            reservation: Reservation::Whole(None),
        });
        Ok(true)
    }

    fn make_room(&mut self) {
        self.inbox.drain(..std::mem::take(&mut self.consumed));
        self.inbox.reserve_exact(INBOX_BYTES.saturating_sub(self.inbox.len()));
    }
}

impl Arriving {
    async fn read_more(
        &mut self,
        socket: &mut Stream,
        budgets: &Budgets,
        patience: &mut Patience,
    ) -> Result<(), Closed> {
        let Frame { bytes, permit, share } = &mut self.frame;
        let (missing, doubled) = (self.size - bytes.len(), self.size.min(2 * bytes.len()));
        if bytes.len() == bytes.capacity() {
            if let Reservation::Buffer = self.reservation {
                (*permit, self.reservation) = match budgets.for_slow_frame(doubled) {
                    Some(larger) => (larger, Reservation::Buffer),
                    // It holds nothing of the budget that it waits for, so two such frames cannot block each other.
                    None => {
                        patience.deadline = None;
                        (
                            budgets.for_frame(self.traffic, self.size)?.reserve(self.size).await,
                            Reservation::Whole(None),
                        )
                    }
                };
            }
            bytes.reserve_exact(doubled - bytes.len());
        }

        let mut room = bytes.limit(missing);
        let more = patience.bear(true, read(socket, &mut room));
        // A stranger never gets at the budget that clients' slow frames share.
        let (Reservation::Whole(until), Traffic::Produce | Traffic::Control | Traffic::Peer) =
            (&mut self.reservation, self.traffic)
        else {
            return more.await;
        };
        match timeout_at(*until.get_or_insert_with(|| Instant::now() + RESERVATION_GRACE), more).await {
            Ok(outcome) => return outcome,
            Err(_) => *until = None,
        }
        if let Some(smaller) = budgets.for_slow_frame(doubled.min(bytes.capacity())) {
            bytes.shrink_to(doubled);
            (*permit, *share, self.reservation) = (smaller, None, Reservation::Buffer);
        }
        Ok(())
    }
}

impl Patience {
    async fn bear(
        &mut self,
        is_partial: bool,
        read: impl Future<Output = Result<(), Closed>>,
    ) -> Result<(), Closed> {
        tokio::select! {
            biased;
            outcome = read => outcome,
            () = self.run_out(is_partial) => Err(if is_partial { Closed::Stalled } else { Closed::Idle }),
        }
    }

    async fn run_out(&mut self, is_partial: bool) {
        let timeout = if is_partial { self.timeouts.rest_of_frame } else { self.timeouts.idle };
        self.deadline.take_if(|(_, was_partial)| *was_partial != is_partial);
        let (deadline, _) = *self.deadline.get_or_insert_with(|| (Instant::now() + timeout, is_partial));
        if deadline < self.timer.deadline() {
            self.timer.as_mut().reset(deadline);
        }
        loop {
            self.timer.as_mut().await;
            if self.timer.deadline() >= deadline {
                return;
            }
            self.timer.as_mut().reset(deadline);
        }
    }
}

async fn read(socket: &mut Stream, buffer: &mut impl BufMut) -> Result<(), Closed> {
    match socket.read_buf(buffer).await? {
        0 => Err(Closed::HungUp),
        _ => Ok(()),
    }
}
