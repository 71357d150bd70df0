//! One thread that writes, and the writes that wait for it, by tenant.

use std::sync::Arc;

use klamm_config::limits::tenants::WRITE_OVERHEAD_BYTES;
use klamm_machines::fair::FairQueue;
use klamm_storage::Write;
use parking_lot::Mutex;

use super::{Done, Ticket, Workers};
use crate::host::Threads;

pub(super) struct Lane {
    pub thread: Workers,
    waiting: Arc<Mutex<FairQueue<(Write, Ticket)>>>,
}

impl Lane {
    pub fn new(threads: &Threads) -> Self {
        Self { thread: Workers::new(threads, "klamm-write", 1), waiting: Arc::default() }
    }

    /// A thread that is at work may take it up. An idle one waits for [`Self::wake`].
    pub fn push(&self, tenant: &Arc<str>, write: Write, ticket: Ticket) {
        self.waiting.lock().push(tenant, (write, ticket));
    }

    /// Has the thread do as many writes as wait now. It reports them together, but keeps no tenant's back for another's.
    pub fn wake(&self, report: impl Fn(Vec<(Done, Ticket)>) + Send + 'static) {
        let (waiting, count) = (self.waiting.clone(), self.waiting.lock().waiting());
        self.thread.submit(move || {
            let (mut finished, mut last) = (Vec::new(), None);
            for _ in 0..count {
                let mut queue = waiting.lock();
                let Some((tenant, (mut write, ticket))) = queue.pop() else { break };
                queue.charge(&tenant, write.size_bytes() as u64 + WRITE_OVERHEAD_BYTES);
                drop(queue);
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
        });
    }

    /// Runs `then` on the thread, once every write that was pushed before is done.
    pub fn fence(
        &self,
        report: impl Fn(Vec<(Done, Ticket)>) + Send + 'static,
        then: impl FnOnce() + Send + 'static,
    ) {
        let waiting = self.waiting.clone();
        self.thread.submit(move || {
            let mut queue = waiting.lock();
            let all: Vec<_> = std::iter::from_fn(|| queue.pop()).collect();
            drop(queue);
            let finished = all.into_iter().map(|(_, (mut write, ticket))| {
                let outcome = write.run();
                (Done::Write(write, outcome), ticket)
            });
            Some(finished.collect::<Vec<_>>()).filter(|it| !it.is_empty()).into_iter().for_each(report);
            then();
        });
    }
}
