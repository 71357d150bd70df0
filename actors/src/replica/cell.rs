//! The state of a replica that outlives its actor, and which others read without asking it.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};

use klamm_machines::replication::Leader;
use klamm_protocol::{NodeId, Offset};
use klamm_storage::Log;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

use super::{Position, ReplicaHandle};

/// Only the replica's actor writes the offsets.
#[derive(Default)]
pub struct Cell {
    log_start: AtomicI64,
    high_watermark: AtomicI64,
    stable_end: AtomicI64,
    written_end: AtomicI64,
    synced_end: AtomicI64,
    size_bytes: AtomicU64,
    /// An incarnation has the log open now.
    serving: AtomicBool,
    /// Some incarnation has had it open, so the offsets mean something.
    known: AtomicBool,
    /// It has been written to since the last sweep.
    busy: AtomicBool,
    /// The log has lost records, and may not lead until it has copied them and is in the ISR again.
    mending: AtomicBool,
    /// A write has found the disk full twice in a row.
    stalled: AtomicBool,
    wants_bookmark: AtomicBool,
    /// The cleaner is at work on it.
    cleaning: AtomicBool,
    /// A restart inside a leader epoch must not forget the ISR that the controller has, or may have, agreed to.
    leader: Mutex<Option<Box<Leader>>>,
    offer: Mutex<Offer>,
    watchers: Mutex<Vec<(Arc<Notify>, Interest)>>,
}

#[derive(Default)]
struct Offer {
    position: Option<Position>,
    /// The fetchers that found no position for them. A former leader's may look once more after the new one's.
    waiting: Vec<Arc<Notify>>,
}

/// The offsets whose moves wake a watcher. A change of terms, of service or of the start wakes all.
#[derive(Debug, Clone, Copy)]
pub struct Interest {
    pub high_watermark: bool,
    pub written_end: bool,
}

/// Wakes one waiting request when any of several replicas changes.
#[derive(Default)]
pub struct Watch<'a> {
    changed: Arc<Notify>,
    replicas: Vec<&'a ReplicaHandle>,
}

struct Raised<'a>(&'a AtomicBool);

impl Cell {
    pub fn log_start(&self) -> Offset {
        Offset(self.log_start.load(Relaxed))
    }

    pub fn high_watermark(&self) -> Offset {
        Offset(self.high_watermark.load(Acquire))
    }

    /// The last stable offset. It is not above a high watermark that is read after it.
    pub fn stable_end(&self) -> Offset {
        Offset(self.stable_end.load(Acquire))
    }

    pub fn written_end(&self) -> Offset {
        Offset(self.written_end.load(Acquire))
    }

    pub fn synced_end(&self) -> Offset {
        Offset(self.synced_end.load(Relaxed))
    }

    pub fn size_bytes(&self) -> u64 {
        self.size_bytes.load(Relaxed)
    }

    pub(crate) fn wants_bookmark(&self) -> bool {
        self.wants_bookmark.load(Relaxed)
    }

    pub fn is_serving(&self) -> bool {
        self.serving.load(Acquire)
    }

    pub fn leader(&self) -> MutexGuard<'_, Option<Box<Leader>>> {
        self.leader.lock()
    }

    /// Where to fetch from `leader`. If that cannot be said just now, `ready` is told when it can.
    pub(crate) fn position(&self, leader: NodeId, ready: &Arc<Notify>) -> Option<Position> {
        let mut offer = self.offer.lock();
        let position = offer.position.filter(|position| position.leader == leader);
        if position.is_none() && !offer.waiting.iter().any(|other| Arc::ptr_eq(other, ready)) {
            offer.waiting.retain(|other| Arc::strong_count(other) > 1);
            offer.waiting.push(ready.clone());
        }
        position
    }

    pub(super) fn set_position(&self, position: Option<Position>) {
        let mut offer = self.offer.lock();
        if std::mem::replace(&mut offer.position, position) != position && position.is_some() {
            std::mem::take(&mut offer.waiting).iter().for_each(|ready| ready.notify_one());
        }
    }

    /// Until the result is dropped, retention leaves the log alone. It would void every pass that takes longer than
    /// its interval.
    pub(crate) fn begin_cleaning(&self) -> impl Drop {
        self.cleaning.store(true, Relaxed);
        Raised(&self.cleaning)
    }

    pub(super) fn is_being_cleaned(&self) -> bool {
        self.cleaning.load(Relaxed)
    }

    pub(super) fn is_mending(&self) -> bool {
        self.mending.load(Acquire)
    }

    pub(super) fn set_mending(&self, mending: bool) {
        self.mending.store(mending, Release);
    }

    pub(super) fn is_stalled(&self) -> bool {
        self.stalled.load(Acquire)
    }

    /// Says whether that is news.
    pub(super) fn set_stalled(&self, stalled: bool) -> bool {
        self.stalled.swap(stalled, Release) != stalled
    }

    pub(super) fn is_known(&self) -> bool {
        self.known.load(Acquire)
    }

    pub(super) fn take_busy(&self) -> bool {
        self.busy.swap(false, Relaxed)
    }

    /// Says whether the log's start has moved.
    pub(super) fn publish(&self, log: &Log, high_watermark: Offset, stable_end: Offset) -> bool {
        let has_moved = |field: &AtomicI64, to: Offset| field.swap(to.0, Release) != to.0;
        let trimmed = has_moved(&self.log_start, log.start_offset());
        self.synced_end.store(log.synced_end_offset().0, Relaxed);
        self.size_bytes.store(log.size_bytes(), Relaxed);
        self.wants_bookmark.store(log.wants_bookmark(), Relaxed);
        self.busy.store(true, Relaxed);
        self.known.store(true, Release);
        let written = has_moved(&self.written_end, log.written_end_offset());
        let committed =
            has_moved(&self.high_watermark, high_watermark) | has_moved(&self.stable_end, stable_end);
        if written || committed || trimmed {
            let is_told =
                |it: &Interest| trimmed || written && it.written_end || committed && it.high_watermark;
            self.watchers
                .lock()
                .iter()
                .filter(|(_, it)| is_told(it))
                .for_each(|(watcher, _)| watcher.notify_one());
        }
        trimmed
    }

    /// The log is about to be cut, perhaps at the start of a batch before `end`. That is then no loss.
    pub(super) fn note_cutting_at(&self, end: Offset) {
        self.written_end.store(0, Release);
        self.log_start.fetch_min(end.0, Release);
        self.stable_end.fetch_min(end.0, Release);
        self.high_watermark.fetch_min(end.0, Release);
    }

    pub(super) fn note_emptied(&self) {
        self.set_mending(true);
        self.note_cutting_at(Offset::ZERO);
        self.synced_end.store(0, Release);
    }

    /// A log that is closed has synced all that it wrote.
    pub(super) fn note_closed_at(&self, end: Offset) {
        self.written_end.store(end.0, Release);
        self.synced_end.store(end.0, Release);
    }

    pub(super) fn set_serving(&self, serving: bool) {
        self.serving.store(serving, Release);
        if !serving {
            self.set_position(None);
        }
        self.wake_watchers();
    }

    pub(super) fn wake_watchers(&self) {
        self.watchers.lock().iter().for_each(|(watcher, _)| watcher.notify_one());
    }
}

impl Drop for Raised<'_> {
    fn drop(&mut self) {
        self.0.store(false, Relaxed);
    }
}

impl<'a> Watch<'a> {
    /// A change from now on is not missed, even if [`Self::changed`] is called later.
    pub fn add(&mut self, replica: &'a ReplicaHandle, interest: Interest) {
        replica.cell.watchers.lock().push((self.changed.clone(), interest));
        self.replicas.push(replica);
    }

    pub async fn changed(&self) {
        self.changed.notified().await;
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        for replica in &self.replicas {
            let mut watchers = replica.cell.watchers.lock();
            if let Some(own) = watchers.iter().position(|(watcher, _)| Arc::ptr_eq(watcher, &self.changed)) {
                watchers.swap_remove(own);
            }
        }
    }
}
