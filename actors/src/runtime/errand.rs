//! A message that an actor has passed on to another thread. It counts against the mailbox until it is done.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::life::Life;
use super::{Actor, Context};
use crate::telemetry::ActorMeters;

pub(crate) struct Errand {
    life: Arc<Life>,
    meters: Arc<ActorMeters>,
    passed_on: Instant,
}

impl<A: Actor> Context<A> {
    pub(crate) fn errand(&self) -> Errand {
        self.address.life.passed_on.fetch_add(1, Relaxed);
        Errand {
            life: self.address.life.clone(),
            meters: self.entry.meters.clone(),
            passed_on: Instant::now(),
        }
    }
}

impl Errand {
    /// Records how long it waited, and how long `work` takes.
    pub async fn run<T>(self, work: impl Future<Output = T>) -> T {
        let began = Instant::now();
        let outcome = work.await;
        self.meters.waiting.record(began - self.passed_on);
        self.meters.handling.record(began.elapsed());
        outcome
    }
}

impl Drop for Errand {
    fn drop(&mut self) {
        self.life.passed_on.fetch_sub(1, Relaxed);
    }
}
