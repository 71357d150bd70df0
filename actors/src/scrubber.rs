//! Reads this broker's synced segments at a gentle pace, to find rot before a consumer or a failover does.
//!
//! Owns: its place in the round.
//! Bounded by: one segment's indexes in memory, and `klamm.scrub.byte.rate`.
//! A restart loses: that place. Each round begins at a replica that chance picks.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use klamm_config::limits::replicas::{MAX_FIRST_SCRUB_DELAY, MIN_TIDYING_INTERVAL, SCRUB_STEP_BYTES};
use klamm_config::{Settings, broker};
use klamm_protocol::Offset;
use klamm_storage::{Scrub, Scrubbed};
use metrics::Counter;
use tokio::time::{Instant, timeout};

use crate::Node;
use crate::replica::ReplicaHandle;
use crate::runtime::{Actor, Child, Context, Fault, Handle};
use crate::telemetry::metric;

pub fn scrubber_child(node: &Arc<Node>) -> Child {
    let node = node.clone();
    Child::new("scrubber", &Handle::new(0), move || Scrubber {
        node: node.clone(),
        read_bytes: node.meters.get(&metric::SCRUBBED_BYTES),
        rounds: node.meters.get(&metric::SCRUB_ROUNDS),
    })
}

struct Scrubber {
    node: Arc<Node>,
    read_bytes: Counter,
    rounds: Counter,
}

impl Actor for Scrubber {
    type Message = Infallible;

    const KIND: &'static str = "scrubber";

    async fn start(&mut self, ctx: &mut Context<Self>) -> Result<(), Fault> {
        ctx.announce_running();
        let mut longest = MAX_FIRST_SCRUB_DELAY;
        loop {
            let interval = |settings: &Settings| {
                Duration::from_millis(settings.get(&broker::KLAMM_SCRUB_INTERVAL_MS) as u64)
            };
            self.pause(|settings, _| interval(settings).clamp(MIN_TIDYING_INTERVAL, longest)).await;
            longest = Duration::MAX;
            let mut replicas: Vec<_> = self.node.replicas.all().iter().map(|replica| replica.id).collect();
            let first = fastrand::usize(..=replicas.len());
            replicas.rotate_left(first);
            for replica in replicas.into_iter().filter_map(|id| self.node.replicas.get(id)) {
                self.scrub_log(&replica).await;
            }
            self.rounds.increment(1);
        }
    }

    fn handle(&mut self, message: Infallible, _: &mut Context<Self>) -> Result<(), Fault> {
        match message {}
    }
}

impl Scrubber {
    /// As far as it was synced when its turn came, since it may grow faster than it is read.
    async fn scrub_log(&self, replica: &ReplicaHandle) {
        let (mut from, end) = (Offset::ZERO, replica.cell.synced_end());
        while from < end
            && let Ok(Some(scrub)) = replica.inspect(move |log, _| log.plan_scrub(from)).await
        {
            from = scrub.end();
            self.scrub_segment(replica, scrub).await;
        }
    }

    /// Damage fails the replica, as it does on any read.
    async fn scrub_segment(&self, replica: &ReplicaHandle, mut scrub: Scrub) {
        loop {
            let (before, rate) = (scrub.position(), self.node.settings().get(&broker::KLAMM_SCRUB_BYTE_RATE));
            let step = move || match scrub.step(SCRUB_STEP_BYTES.min(rate.max(1) as u64)) {
                // Retention has taken it.
                Err(error) if error.is_not_found() => Ok(None),
                outcome => outcome.map(|verdict| Some((verdict, scrub))),
            };
            let Ok(Some((verdict, stepped))) = replica.on_disk(step).await else { return };
            scrub = stepped;
            let bytes = scrub.position() - before;
            self.read_bytes.increment(bytes);
            if verdict == Scrubbed::Misindexed {
                replica.reindex(scrub.base());
            }
            self.pause(|_, rate| Duration::from_secs_f64(bytes as f64 / rate as f64)).await;
            if verdict != Scrubbed::Partly {
                return;
            }
        }
    }

    /// `length` is given the rate, and is asked again when the settings change. At a rate of 0 the pause has no end.
    async fn pause(&self, length: impl Fn(&Settings, i64) -> Duration) {
        let (began, mut images) = (Instant::now(), self.node.watch_image());
        loop {
            let settings = self.node.settings();
            let length = match settings.get(&broker::KLAMM_SCRUB_BYTE_RATE) {
                0 => Duration::MAX,
                rate => length(&settings, rate),
            };
            if timeout(length.saturating_sub(began.elapsed()), images.changed()).await.is_err() {
                return;
            }
        }
    }
}
