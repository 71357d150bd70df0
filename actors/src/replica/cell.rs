//! The offsets of a replica that outlive its actor, and that others read without asking it.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};

use klamm_protocol::Offset;
use klamm_storage::Log;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::ReplicaHandle;

/// Only the replica's actor writes the offsets.
#[derive(Default)]
pub struct Cell {
    log_start: AtomicI64,
    high_watermark: AtomicI64,
    written_end: AtomicI64,
    synced_end: AtomicI64,
    size_bytes: AtomicU64,
    /// An incarnation has the log open now.
    serving: AtomicBool,
    /// Some incarnation has had it open, so the offsets mean something.
    known: AtomicBool,
    /// It has been written to since the last sweep.
    busy: AtomicBool,
    watchers: Mutex<Vec<Arc<Notify>>>,
}

/// Wakes one waiting request when any of several replicas changes.
#[derive(Default)]
pub struct Watch<'a> {
    changed: Arc<Notify>,
    replicas: Vec<&'a ReplicaHandle>,
}

impl Cell {
    pub fn log_start(&self) -> Offset {
        Offset(self.log_start.load(Relaxed))
    }

    pub fn high_watermark(&self) -> Offset {
        Offset(self.high_watermark.load(Acquire))
    }

    pub fn written_end(&self) -> Offset {
        Offset(self.written_end.load(Relaxed))
    }

    pub fn synced_end(&self) -> Offset {
        Offset(self.synced_end.load(Relaxed))
    }

    pub fn size_bytes(&self) -> u64 {
        self.size_bytes.load(Relaxed)
    }

    pub fn is_serving(&self) -> bool {
        self.serving.load(Acquire)
    }

    pub(super) fn is_known(&self) -> bool {
        self.known.load(Acquire)
    }

    pub(super) fn take_busy(&self) -> bool {
        self.busy.swap(false, Relaxed)
    }

    pub(super) fn publish(&self, log: &Log, high_watermark: Offset) {
        self.log_start.store(log.start_offset().0, Relaxed);
        self.written_end.store(log.written_end_offset().0, Relaxed);
        self.synced_end.store(log.synced_end_offset().0, Relaxed);
        self.size_bytes.store(log.size_bytes(), Relaxed);
        self.busy.store(true, Relaxed);
        self.known.store(true, Release);
        if self.high_watermark.swap(high_watermark.0, Release) != high_watermark.0 {
            self.wake_watchers();
        }
    }

    /// A log that is closed has synced all that it wrote.
    pub(super) fn note_closed_at(&self, end: Offset) {
        for offset in [&self.written_end, &self.synced_end, &self.high_watermark] {
            offset.store(end.0, Release);
        }
    }

    pub(super) fn set_serving(&self, serving: bool) {
        self.serving.store(serving, Release);
        self.wake_watchers();
    }

    pub(super) fn wake_watchers(&self) {
        self.watchers.lock().iter().for_each(|watcher| watcher.notify_one());
    }
}

impl<'a> Watch<'a> {
    /// A change from now on is not missed, even if [`Self::changed`] is called later.
    pub fn add(&mut self, replica: &'a ReplicaHandle) {
        replica.cell.watchers.lock().push(self.changed.clone());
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
            if let Some(own) = watchers.iter().position(|watcher| Arc::ptr_eq(watcher, &self.changed)) {
                watchers.swap_remove(own);
            }
        }
    }
}
