//! What an actor can do besides changing its own state.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::task::JoinSet;
use tracing::Instrument;

use super::handle::{Envelope, State};
use super::registry::Entry;
use super::{Actor, Address, Fault, Notice, Pool, PoolPlan, Site};

/// It belongs to one incarnation. Tasks, timers and children end with it.
pub struct Context<A: Actor> {
    pub(super) address: Address<A::Message>,
    pub(super) entry: Arc<Entry>,
    pub(super) finished: bool,
    tasks: Option<JoinSet<()>>,
    pools: Vec<Pool>,
}

impl<A: Actor> Context<A> {
    pub(super) fn new(address: Address<A::Message>, entry: Arc<Entry>) -> Self {
        Self { address, entry, finished: false, tasks: None, pools: Vec::new() }
    }

    pub fn address(&self) -> Address<A::Message> {
        self.address.clone()
    }

    /// Runs `work` beside the actor, and sends it the result. A panic in it is the actor's own.
    pub fn spawn(&mut self, work: impl Future<Output = A::Message> + Send + 'static) {
        let (address, tasks) = (self.address.clone(), self.tasks.get_or_insert_default());
        while tasks.try_join_next().is_some() {}
        let work = work.instrument(self.entry.registry.span.clone());
        tasks.spawn(AssertUnwindSafe(work).catch_unwind().map(move |outcome| match outcome {
            Ok(message) => _ = address.send(message),
            Err(panic) => address.fail(Fault::of_panic(panic)),
        }));
    }

    pub fn send_after(&mut self, delay: Duration, message: A::Message) {
        self.spawn(tokio::time::sleep(delay).map(|()| message));
    }

    /// Makes this actor the parent of a set of children.
    pub fn adopt_pool(&mut self, plan: PoolPlan) -> Pool {
        let (address, index) = (self.address.clone(), self.pools.len());
        let notify = move |notice| address.post(Envelope::Notice(index, notice));
        let site = Site::under(&self.entry, &plan.name, self.address.life.cell.clone(), Arc::new(notify));
        let pool = Pool::new(site, plan.supervision);
        self.pools.push(pool.clone());
        pool
    }

    pub fn path(&self) -> &Arc<str> {
        &self.entry.path
    }

    pub fn mailbox_is_empty(&self) -> bool {
        self.address.life.depth() == 0
    }

    /// Reports the actor as running. Only one that does all its work in `start` needs to call it.
    pub fn announce_running(&self) {
        self.entry.update_for(&self.address.life, |standing| standing.state = State::Running);
    }

    /// Ends the actor without a fault when the current step returns.
    pub fn finish(&mut self) {
        self.finished = true;
    }

    /// Records one piece of work, for an actor whose work does not come through its mailbox.
    pub fn record_timing(&self, waited: Duration, handled: Duration) {
        self.entry.meters.waiting.record(waited);
        self.entry.meters.handling.record(handled);
    }

    pub(super) fn pass_on(&self, pool: usize, notice: Notice) {
        self.pools[pool].notice(notice);
    }

    pub(super) async fn stop_children(&mut self) {
        while let Some(pool) = self.pools.pop() {
            pool.stop().await;
        }
    }
}

impl<A: Actor> Drop for Context<A> {
    fn drop(&mut self) {
        self.pools.iter().for_each(Pool::abandon);
    }
}
