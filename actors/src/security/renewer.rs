//! Keeps one thing current: certificates, a provider's keys, or this node's token.
//!
//! Owns: the schedule.
//! Bounded by: one renewal at a time, and `MIN_RENEWAL_INTERVAL` between those that are asked for.
//! A restart loses: nothing. What was fetched stays in use, and is fetched again at once.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use klamm_config::limits::identity::{MIN_RENEWAL_INTERVAL, RENEWAL_PATIENCE};
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};

use crate::Node;
use crate::runtime::{Actor, Child, Context, Fault, Handle};

pub(super) trait Renewable: Send + Sync + 'static {
    fn rounds(&self) -> &Rounds;

    /// Gives the time until the next one. `failures` counts those in a row.
    fn renew(&self, node: &Arc<Node>, failures: &mut u32) -> impl Future<Output = Duration> + Send;
}

#[derive(Default)]
pub(super) struct Rounds {
    begun: AtomicU64,
    finished: watch::Sender<u64>,
    wanted: Notify,
}

struct Renewer<R>(Arc<Node>, Arc<R>);

pub(super) fn child<R: Renewable>(name: &str, node: &Arc<Node>, renewable: &Arc<R>) -> Child {
    let (node, renewable) = (node.clone(), renewable.clone());
    Child::new(name, &Handle::new(0), move || Renewer(node.clone(), renewable.clone()))
}

impl Rounds {
    /// Waits for a renewal that begins from now on, or for the first one, but not for long.
    pub async fn ask(&self) {
        let is_first = *self.finished.borrow() == 0;
        let next = if is_first { 1 } else { self.begun.load(SeqCst) + 1 };
        self.wanted.notify_one();
        drop(timeout(RENEWAL_PATIENCE, self.finished.subscribe().wait_for(|&round| round >= next)).await);
    }
}

impl<R: Renewable> Actor for Renewer<R> {
    type Message = Infallible;
    const KIND: &'static str = "renewer";

    async fn start(&mut self, ctx: &mut Context<Self>) -> Result<(), Fault> {
        ctx.announce_running();
        let (rounds, mut failures) = (self.1.rounds(), 0);
        loop {
            let round = rounds.begun.fetch_add(1, SeqCst) + 1;
            let pause = self.1.renew(&self.0, &mut failures).await;
            rounds.finished.send_replace(round);
            let wanted = async {
                sleep(MIN_RENEWAL_INTERVAL).await;
                rounds.wanted.notified().await;
            };
            let _due = timeout(pause, wanted).await;
        }
    }

    fn handle(&mut self, message: Infallible, _: &mut Context<Self>) -> Result<(), Fault> {
        match message {}
    }
}
