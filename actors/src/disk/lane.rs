//! One thread that writes, and the writes that wait for it, by tenant.
//!
//! Where one thread runs all actors, it does a few small writes itself while the lane is idle and quick.

use std::sync::Arc;
use std::time::Instant;

use klamm_config::limits::replicas::{MAX_ERRAND_BYTES, MAX_ERRAND_WRITES, SLOW_ERRAND, SLOW_ERRAND_PAUSE};
use klamm_config::limits::tenants::WRITE_OVERHEAD_BYTES;
use klamm_machines::fair::FairQueue;
use klamm_storage::Write;
use parking_lot::Mutex;

use super::{Done, Ticket, Workers};
use crate::host::{LoneWorker, Threads};

pub(super) struct Lane {
    pub thread: Workers,
    waiting: Arc<Mutex<Waiting>>,
}

#[derive(Default)]
struct Waiting {
    writes: FairQueue<(Write, Ticket)>,
    /// Of those writes, as [`weight`] counts.
    bytes: usize,
    /// The lone worker is about to step out for them.
    has_errand: bool,
    /// The disk was slow, so until then every write goes to the thread.
    is_avoided_until: Option<Instant>,
}

pub(super) trait Report: Fn(Vec<(Done, Ticket)>) + Send + 'static {}
impl<T: Fn(Vec<(Done, Ticket)>) + Send + 'static> Report for T {}

impl Lane {
    pub fn new(threads: &Threads) -> Self {
        Self { thread: Workers::new(threads, "klamm-write", 1), waiting: Arc::default() }
    }

    /// A thread that is at work may take it up. An idle one waits for [`Self::wake`].
    pub fn push(&self, tenant: &Arc<str>, write: Write, ticket: Ticket) {
        let mut waiting = self.waiting.lock();
        waiting.bytes += weight(&write);
        waiting.writes.push(tenant, (write, ticket));
    }

    /// Has the writes done that wait now.
    pub fn wake(self: &Arc<Self>, report: impl Report) {
        let mut waiting = self.waiting.lock();
        if !LoneWorker::is_here() || !waiting.is_brief() {
            let job = self.writing(waiting.writes.waiting(), report);
            drop(waiting);
            self.thread.submit(job);
        } else if !std::mem::replace(&mut waiting.has_errand, true) {
            let lane = self.clone();
            LoneWorker::step_out_for(Box::new(move || lane.run_errand(report)));
        }
    }

    /// Runs `then` on the thread, once every write that was pushed before is done.
    pub fn fence(&self, report: impl Report, then: impl FnOnce() + Send + 'static) {
        let waiting = self.waiting.clone();
        self.thread.submit(move || {
            let mut queue = waiting.lock();
            let all: Vec<_> = std::iter::from_fn(|| queue.pop()).collect();
            drop(queue);
            let finished = all.into_iter().map(|(_, mut write, ticket)| {
                let outcome = write.run();
                (Done::Write(write, outcome), ticket)
            });
            Some(finished.collect::<Vec<_>>()).filter(|it| !it.is_empty()).into_iter().for_each(report);
            then();
        });
    }

    fn run_errand(&self, report: impl Report) {
        let (mut waiting, began) = (self.waiting.lock(), Instant::now());
        waiting.has_errand = false;
        waiting.is_avoided_until.take_if(|until| *until <= began);
        let (count, is_brief) = (waiting.writes.waiting(), waiting.is_brief());
        drop(waiting);
        match (count, is_brief) {
            (0, _) => {}
            (_, true) => self.thread.run_here_if_idle(self.writing(count, report)),
            (_, false) => self.thread.submit(self.writing(count, report)),
        }
        let took = began.elapsed();
        if took > SLOW_ERRAND {
            self.waiting.lock().is_avoided_until = Some(began + took * SLOW_ERRAND_PAUSE);
        }
    }

    /// It reports the writes together, but keeps no tenant's back for another's.
    fn writing<R: Report>(&self, count: usize, report: R) -> impl FnOnce() + Send + use<R> {
        let waiting = self.waiting.clone();
        move || {
            let (mut finished, mut last) = (Vec::new(), None);
            for _ in 0..count {
                let Some((tenant, mut write, ticket)) = waiting.lock().pop() else { break };
                if last.take().is_some_and(|last| last != tenant) {
                    report(std::mem::take(&mut finished));
                }
                let outcome = write.run();
                finished.push((Done::Write(write, outcome), ticket));
                last = Some(tenant);
            }
            if !finished.is_empty() {
                report(finished);
            }
        }
    }
}

impl Waiting {
    fn pop(&mut self) -> Option<(Arc<str>, Write, Ticket)> {
        let (tenant, (write, ticket)) = self.writes.pop()?;
        self.writes.charge(&tenant, write.size_bytes() as u64 + WRITE_OVERHEAD_BYTES);
        self.bytes -= weight(&write);
        Some((tenant, write, ticket))
    }

    fn is_brief(&self) -> bool {
        self.bytes <= MAX_ERRAND_BYTES
            && self.writes.waiting() <= MAX_ERRAND_WRITES
            && self.is_avoided_until.is_none_or(|until| until <= Instant::now())
    }
}

/// A write that creates, renames or syncs a file is too heavy for an errand, however small.
fn weight(write: &Write) -> usize {
    if write.only_appends() { write.size_bytes() } else { MAX_ERRAND_BYTES + 1 }
}
