//! Draws faults, several at a time. Each undoes itself in the end.

mod allowance;
mod links;
mod nodes;
mod store;

use std::sync::Arc;
use std::time::Duration;

use klamm_protocol::{OFFSETS_TOPIC, SHARE_STATE_TOPIC, TRANSACTIONS_TOPIC};
use tokio::task::JoinSet;
use tokio::time::Instant;

use allowance::Allowance;
pub use nodes::forget_coordinators;

use crate::cluster::{Cluster, Member};
use crate::workload::Place;
use crate::world::{one_in, pause};

#[derive(Debug, Clone, Copy)]
enum Fault {
    Kill,
    PowerCut,
    Blackout,
    Restart,
    Wipe,
    FillDisk,
    BreakDisk,
    StickDisks,
    KillActors,
    KillWorkloadActors,
    InterruptSwap,
    Isolate,
    Split,
    CutOneWay,
    SlowDown,
    ResetConnections,
    LoseLastReplica,
    LoseTwoLeaders,
    InterruptUpload,
    StopStore,
}

/// With how often each is drawn, if a seed has it at all.
const FAULTS: [(Fault, usize); 18] = [
    (Fault::Kill, 4),
    (Fault::PowerCut, 4),
    (Fault::Blackout, 1),
    (Fault::Restart, 3),
    (Fault::Wipe, 2),
    (Fault::FillDisk, 2),
    (Fault::BreakDisk, 1),
    (Fault::StickDisks, 2),
    (Fault::KillActors, 8),
    (Fault::KillWorkloadActors, 5),
    (Fault::InterruptSwap, 2),
    (Fault::Isolate, 3),
    (Fault::Split, 2),
    (Fault::CutOneWay, 2),
    (Fault::SlowDown, 1),
    (Fault::ResetConnections, 2),
    (Fault::LoseLastReplica, 2),
    (Fault::LoseTwoLeaders, 2),
];

/// For the runs that have a store.
const TIER_FAULTS: [(Fault, usize); 2] = [(Fault::InterruptUpload, 8), (Fault::StopStore, 3)];

struct Storm {
    cluster: Arc<Cluster>,
    allowance: Allowance,
}

/// Returns when the last fault has been undone.
pub async fn storm(cluster: &Arc<Cluster>, duration: Duration) {
    let storm = Arc::new(Storm { cluster: cluster.clone(), allowance: Allowance::of(cluster) });
    // A seed that lacks some kinds of fault goes deeper into the others.
    let for_tier = TIER_FAULTS.iter().filter(|_| cluster.plan.workload.is_tiered);
    let kinds =
        FAULTS.iter().filter(|_| !one_in(3)).chain(for_tier).flat_map(|&(fault, weight)| vec![fault; weight]);
    let (kinds, longest_gap_ms) = (kinds.collect::<Vec<_>>(), fastrand::u64(600..3000));
    let (end, mut faults) = (Instant::now() + duration, JoinSet::new());
    pause(0..1500).await;
    while Instant::now() < end {
        faults.spawn(storm.clone().inflict(*fastrand::choice(&kinds).unwrap_or(&Fault::Kill)));
        pause(0..longest_gap_ms).await;
    }
    faults.join_all().await;
}

impl Storm {
    async fn inflict(self: Arc<Self>, fault: Fault) {
        let victim = &self.victim();
        match fault {
            Fault::Kill => self.kill(victim).await,
            Fault::PowerCut => self.cut_power(victim).await,
            Fault::Blackout => self.black_out().await,
            Fault::Restart => self.restart(victim).await,
            Fault::Wipe => self.wipe(victim).await,
            Fault::FillDisk => self.fill_disk(victim).await,
            Fault::BreakDisk => self.break_disk(victim).await,
            Fault::StickDisks => self.stick_disks(victim).await,
            Fault::KillActors => self.kill_actors(victim).await,
            Fault::KillWorkloadActors => self.kill_workload_actors().await,
            Fault::InterruptSwap => self.interrupt_swap(victim).await,
            Fault::Isolate => self.isolate(victim).await,
            Fault::Split => self.split().await,
            Fault::CutOneWay => self.cut_one_way(victim).await,
            Fault::SlowDown => self.slow_down(victim).await,
            Fault::ResetConnections => self.reset_connections(victim),
            Fault::LoseLastReplica => self.lose_last_replica().await,
            Fault::LoseTwoLeaders => self.lose_two_leaders().await,
            Fault::InterruptUpload => self.interrupt_upload().await,
            Fault::StopStore => self.stop_store().await,
        }
    }

    /// Leaders are hit more often than others.
    fn victim(&self) -> Arc<Member> {
        let leader = match fastrand::u8(..4) {
            0 => self.cluster.leader_of(self.target()),
            1 => self
                .cluster
                .runs()
                .map(|run| run.node.quorum.leader())
                .max_by_key(|it| it.epoch)
                .and_then(|it| it.leader),
            _ => None,
        };
        let anyone = || fastrand::choice(&self.cluster.members).expect("there is a node");
        leader.map_or_else(anyone, |id| self.cluster.member(id)).clone()
    }

    /// A partition whose leader is to suffer.
    fn target(&self) -> Place {
        let has_groups = self.cluster.plan.workload.groups.is_some();
        match fastrand::u8(..4) {
            0 if has_groups => Place { topic: OFFSETS_TOPIC, index: 0 },
            1 if has_groups => Place { topic: SHARE_STATE_TOPIC, index: 0 },
            0 => Place::TABLE,
            1 => Place { topic: TRANSACTIONS_TOPIC, index: 0 },
            _ => Place::ledger(0),
        }
    }

    /// Short ones end before anybody has noticed, and long ones after every time-out.
    async fn last_a_while(&self) {
        pause(if one_in(3) { 0..500 } else { 0..2 * self.cluster.plan.session_ms + 1000 }).await;
    }
}
