//! One incarnation of an actor, as others see it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed, Ordering::SeqCst};
use std::time::Instant;

use klamm_config::limits::actors::TIMED_MESSAGE_INTERVAL;
use ractor::ActorCell;

/// Counts a mailbox, which ractor does not, and says how far the incarnation has come.
#[derive(Debug)]
pub(super) struct Life {
    pub cell: ActorCell,
    sent: AtomicU64,
    taken: AtomicU64,
    /// Taken, and passed on to a thread that has not finished with them.
    pub passed_on: AtomicU64,
    reads_mailbox: AtomicBool,
}

impl Life {
    pub fn new(cell: ActorCell) -> Self {
        Self { cell, sent: 0.into(), taken: 0.into(), passed_on: 0.into(), reads_mailbox: false.into() }
    }

    /// Gives the time for those few messages whose waiting and handling are measured.
    pub fn note_sent(&self) -> Option<Instant> {
        self.sent.fetch_add(1, Relaxed).is_multiple_of(TIMED_MESSAGE_INTERVAL).then(Instant::now)
    }

    /// Only the actor itself calls this.
    pub fn note_taken(&self) {
        self.taken.store(self.taken.load(Relaxed) + 1, Relaxed);
    }

    pub fn depth(&self) -> usize {
        (self.sent.load(Relaxed).saturating_sub(self.taken.load(Relaxed)) + self.passed_on.load(Relaxed))
            as usize
    }

    pub fn note_reads_mailbox(&self) {
        self.reads_mailbox.store(true, SeqCst);
    }

    /// False while it is in `Actor::start`, where a request to stop would not be seen.
    pub fn reads_mailbox(&self) -> bool {
        self.reads_mailbox.load(SeqCst)
    }
}
