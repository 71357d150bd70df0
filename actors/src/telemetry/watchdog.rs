//! Notices disks that hang and actors that are stuck, and takes the work away from them.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use klamm_config::broker;
use klamm_config::limits::actors::LOOKS_PER_STALL;
use metrics::Gauge;
use tokio::runtime;

use crate::Node;
use crate::runtime::Step;
use crate::telemetry::metric;

/// What it has seen. It outlives the actor, whose successor must take back what it has marked.
#[derive(Default)]
pub(super) struct Sightings {
    /// For each worker: its counts of pauses and of busy time, and for how many looks they have stood still.
    workers: Vec<((u64, Duration), u32)>,
    /// Each with the number of looks that it has lasted.
    steps: Vec<(Step, u32)>,
}

struct Gauges {
    hung: Gauge,
    stuck: Gauge,
}

/// `workers` is the runtime of the node's actors, unless this runs there too and so could not see it stuck.
pub(super) async fn watch(node: &Node, workers: Option<runtime::Handle>) -> Infallible {
    let gauges = Gauges {
        hung: node.meters.get(&metric::HUNG_DIRECTORIES),
        stuck: node.meters.get(&metric::ACTORS_STUCK),
    };
    let timeout = Duration::from_millis(node.settings().get(&broker::KLAMM_STALL_TIMEOUT_MS) as u64);
    loop {
        tokio::time::sleep(timeout / LOOKS_PER_STALL).await;
        gauges.hung.set(look_at_disks(node) as f64);
        if let Some(workers) = &workers {
            let mut sightings = node.telemetry.sightings.lock();
            sightings.look(node, workers);
            gauges.stuck.set(sightings.stuck().count() as f64);
        }
    }
}

/// Gives how many hang.
fn look_at_disks(node: &Node) -> usize {
    let (disks, metadata) = (node.disks.data(), &node.disks.metadata_pulse);
    let mut pulses: Vec<_> = disks.iter().map(|disk| (&disk.pulse, &disk.dir, Some(disk))).collect();
    if !disks.iter().any(|disk| Arc::ptr_eq(&disk.pulse, metadata)) {
        pulses.push((metadata, node.disks.metadata_dir(), None));
    }
    for (pulse, dir, disk) in &pulses {
        match pulse.look() {
            None => continue,
            Some(false) => tracing::info!(dir = ?dir.path(), "a directory that hung answers again"),
            Some(true) => {
                tracing::error!(dir = ?dir.path(), "a directory hangs: a call has outlasted klamm.stall.timeout.ms");
                disk.iter().for_each(|disk| node.replicas.quarantine_those_on(disk));
            }
        }
        disk.iter().for_each(|disk| disk.show_pulse());
    }
    let leadership = node.quorum.leader();
    if metadata.is_hung() && leadership.leader == Some(node.id) && node.quorum.voters().iter().count() > 1 {
        node.quorum.raft.resign(leadership.epoch);
    }
    pulses.iter().filter(|(pulse, ..)| pulse.is_hung()).count()
}

impl Sightings {
    /// What only a restart of the process is sure to end.
    pub fn stall(&self) -> Option<String> {
        let unnamed = self.workers.iter().any(|(_, looks)| *looks > LOOKS_PER_STALL);
        let named = self.stuck().next().map(|step| format!("the actor {} is stuck", step.path()));
        named.or(unnamed.then(|| "a thread that runs actors is stuck".to_owned()))
    }

    pub fn is_frozen(&self) -> bool {
        self.workers.iter().map(|(_, looks)| *looks).min() >= Some(LOOKS_PER_STALL)
    }

    fn stuck(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|(_, looks)| *looks >= LOOKS_PER_STALL).map(|(step, _)| step)
    }

    fn look(&mut self, node: &Node, workers: &runtime::Handle) {
        let metrics = workers.metrics();
        self.workers.resize(metrics.num_workers(), Default::default());
        for (worker, (counts, looks)) in self.workers.iter_mut().enumerate() {
            let now = (metrics.worker_park_unpark_count(worker), metrics.worker_total_busy_duration(worker));
            let is_awake = now.0.is_multiple_of(2);
            *looks =
                if std::mem::replace(counts, now) == now && is_awake { looks.saturating_add(1) } else { 0 };
        }
        let mut has_changed = false;
        self.steps.retain_mut(|(step, looks)| {
            let has_ended = step.has_ended();
            *looks = looks.saturating_add((!has_ended).into());
            match has_ended {
                true if *looks >= LOOKS_PER_STALL => {
                    tracing::info!(actor = &**step.path(), "a stuck actor runs again")
                }
                false if *looks == LOOKS_PER_STALL => {
                    tracing::error!(
                        actor = &**step.path(),
                        "an actor has been in one step for klamm.stall.timeout.ms"
                    )
                }
                _ => return !has_ended,
            }
            step.set_stuck(!has_ended);
            has_changed = true;
            !has_ended
        });
        // Looking at every actor is dear, so that is done only while some worker stands still.
        if self.workers.iter().any(|(_, looks)| *looks > 0) {
            // That worker may be the one that was to wait for sockets. Any task wakes another, which then does.
            workers.spawn(async {});
            let mut found = node.actors.steps_under_way();
            found.retain(|step| self.steps.iter().all(|(known, _)| known.path() != step.path()));
            self.steps.extend(found.into_iter().map(|step| (step, 1)));
        }
        if has_changed {
            node.replicas.review_directories();
        }
    }
}
