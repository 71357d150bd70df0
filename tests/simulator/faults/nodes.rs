//! What happens to a node's process, its actors and its disks.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{sleep, timeout};

use super::Storm;
use super::allowance::Harm;
use crate::checkers::{self, broken, recovery};
use crate::cluster::{Cluster, Member, Run};
use crate::plan::host_of;
use crate::trace::note;
use crate::world::{millis, one_in, pause};

/// How long a node may take to stop, once its disks work.
const STOP_PATIENCE: Duration = Duration::from_secs(60);

/// How long a fault waits for a cleaner to swap a segment in.
const SWAP_PATIENCE: Duration = Duration::from_secs(4);

/// How long one waits for a member of the share group to reject a record.
const REJECTION_PATIENCE: Duration = Duration::from_millis(1500);

/// Has every coordinator load its partition again, from what the cleaner has left.
pub fn forget_coordinators(cluster: &Cluster) {
    for run in cluster.runs() {
        paths_of(&run, "shard").iter().for_each(|path| kill_actor(&run, path));
    }
}

impl Storm {
    /// Metadata on a disk of its own may lose what is not synced as well, since none of that counts yet.
    pub(super) async fn kill(&self, member: &Member) {
        let Some(_claim) = self.allowance.claim(member.id, Harm::Unclean) else { return };
        let plan = &self.cluster.plan;
        let own_disk = Some(plan.metadata_mount).filter(|mount| !plan.data_mounts.contains(mount));
        self.strike(member).await;
        self.bury(member, false, own_disk.as_slice());
        self.revive(member).await;
    }

    pub(super) async fn cut_power(&self, member: &Member) {
        let Some(_claim) = self.allowance.claim(member.id, self.harm_of_power_cut()) else { return };
        self.strike(member).await;
        self.bury(member, true, &self.cluster.plan.mounts());
        self.revive(member).await;
    }

    pub(super) async fn black_out(&self) {
        let end = async |member| match self.harm_of_power_cut() {
            Harm::Lossy => self.kill(member).await,
            _ => self.cut_power(member).await,
        };
        join_all(self.cluster.members.iter().map(|member| end(member))).await;
    }

    /// A broker that does not yet know its epoch cannot record a clean stop.
    pub(super) async fn restart(&self, member: &Member) {
        let is_registered = member.run().is_some_and(|run| run.node.lifecycle.is_serving());
        let harm = if is_registered { Harm::None } else { Harm::Unclean };
        let Some(_claim) = self.allowance.claim(member.id, harm) else { return };
        self.stop(member).await;
        self.revive(member).await;
    }

    /// A voter may lose its metadata only while the quorum is whole.
    pub(super) async fn wipe(&self, member: &Member) {
        let (cluster, plan) = (&self.cluster, &self.cluster.plan);
        let is_whole =
            || plan.controllers.iter().all(|&id| recovery::check_member(cluster, cluster.member(id)).is_ok());
        let Some(_claim) = self.allowance.claim(member.id, Harm::Lossy) else { return };
        let may_lose_metadata = !plan.controllers.contains(&member.id)
            || plan.controllers.len() > 1 && is_whole() && self.allowance.may_wipe_voter();
        let mut mounts = plan.mounts();
        mounts.retain(|&mount| !one_in(4) && (may_lose_metadata || mount != plan.metadata_mount));
        self.strike(member).await;
        self.bury(member, true, &plan.mounts());
        note(format_args!("node {} gets new disks at {mounts:?}", member.id));
        mounts.iter().for_each(|mount| member.disks.replace(mount));
        if mounts.contains(&plan.metadata_mount) {
            cluster.checkers.votes.lock().forget(member.id);
        }
        cluster.format(member, false);
        self.revive(member).await;
    }

    /// The node may have to stop and start on it, too.
    pub(super) async fn fill_disk(&self, member: &Member) {
        let Some(_claim) = self.allowance.claim(member.id, Harm::Unclean) else { return };
        let mount = fastrand::choice(self.cluster.plan.mounts()).expect("there is a disk");
        note(format_args!("{mount} fills up on node {}", member.id));
        member.disks.at(mount).set_free_bytes(Some(fastrand::u64(..600)));
        self.last_a_while().await;
        if one_in(3) {
            self.strike(member).await;
            self.bury(member, false, &[]);
            self.revive(member).await;
            self.last_a_while().await;
        }
        note(format_args!("{mount} has room again on node {}", member.id));
        member.disks.at(mount).set_free_bytes(None);
    }

    /// What a failed fsync was to save is gone afterwards. The directory is offline until the node restarts.
    pub(super) async fn break_disk(&self, member: &Member) {
        let Some(_claim) = self.allowance.claim(member.id, self.harm_of_power_cut()) else { return };
        let Some(run) = member.run() else { return };
        let mount = fastrand::choice(self.cluster.plan.mounts()).expect("there is a disk");
        note(format_args!("{mount} fails every fsync on node {}", member.id));
        *run.may_exit.lock() = true;
        member.disks.at(mount).fail_syncs(true);
        pause(1000..6000).await;
        self.stop(member).await;
        member.disks.at(mount).fail_syncs(false);
        self.bury(member, false, &[mount]);
        self.revive(member).await;
    }

    pub(super) async fn stick_disks(&self, member: &Member) {
        let (Some(run), duration) = (member.run(), millis(100..5000)) else { return };
        note(format_args!("the disks of node {} stick for {duration:?}", member.id));
        run.threads.stick_for(duration);
        sleep(duration).await;
    }

    /// Kinds are drawn evenly, since there are far more connections than anything else.
    pub(super) async fn kill_actors(&self, member: &Member) {
        for _ in 0..fastrand::u8(1..4) {
            let Some(run) = member.run().filter(|_| self.allowance.may_kill_actor(member.id)) else { return };
            let mut kinds: Vec<_> = run.node.actors.report(None).iter().map(|actor| actor.kind).collect();
            kinds.sort_unstable();
            kinds.dedup();
            kinds.extend(["replica", "replica", "replica", "raft", "disk"]);
            let kind = fastrand::choice(kinds).expect("there is a kind");
            fastrand::choice(paths_of(&run, kind)).inspect(|path| kill_actor(&run, path));
            pause(0..200).await;
        }
    }

    /// A node can do without these, so they need no allowance.
    pub(super) async fn kill_workload_actors(&self) {
        for _ in 0..fastrand::u8(1..5) {
            let kinds = match self.cluster.plan.workload.groups {
                Some(_) => ["group", "share_partition", "share_partition", "share_state", "shard", "courier"],
                None => ["transaction", "transaction", "transaction", "shard", "courier", "cleaner"],
            };
            let kind = fastrand::choice(kinds).expect("there is a kind");
            if kind == "share_partition" {
                let _idle = timeout(REJECTION_PATIENCE, self.await_rejection()).await;
            }
            for run in self.cluster.runs() {
                paths_of(&run, kind).iter().filter(|_| !one_in(3)).for_each(|path| kill_actor(&run, path));
            }
            pause(0..500).await;
        }
    }

    /// Returns at about the time when a rejection is being stored, and its dead letter is yet to be written.
    async fn await_rejection(&self) {
        let sent = || self.cluster.checkers.deliveries.lock().rejections;
        let (before, plan) = (sent(), &self.cluster.plan);
        while sent() == before {
            sleep(Duration::from_millis(3)).await;
        }
        pause(0..3 * plan.network_delay_ms + plan.disk_delay_ms).await;
    }

    /// The process ends, or its host loses power, while a compacted segment takes the place of its sources.
    pub(super) async fn interrupt_swap(&self, member: &Member) {
        let (goes_dark, plan) = (one_in(2), &self.cluster.plan);
        let harm = if goes_dark { self.harm_of_power_cut() } else { Harm::Unclean };
        let Some(_claim) = self.allowance.claim(member.id, harm) else { return };
        let Some(run) = member.run() else { return };
        run.process.kill_after_renaming("swap", fastrand::u32(..16));
        let _idle = timeout(SWAP_PATIENCE, run.process.died()).await;
        run.process.kill();
        self.bury(member, goes_dark, &if goes_dark { plan.mounts() } else { Vec::new() });
        self.revive(member).await;
    }

    pub(super) fn harm_of_power_cut(&self) -> Harm {
        if self.cluster.plan.syncs_every_write { Harm::Unclean } else { Harm::Lossy }
    }

    /// Kills the process: at once, or at one of its next changes to a file.
    pub(super) async fn strike(&self, member: &Member) {
        let Some(run) = member.run() else { return };
        if one_in(2) {
            run.process.kill_after(fastrand::u32(..8));
            let _idle = timeout(Duration::from_millis(500), run.process.died()).await;
        }
        run.process.kill();
    }

    /// What follows a process's end, for its peers and for the disks that lose power.
    pub(super) fn bury(&self, member: &Member, goes_dark: bool, mounts: &[&str]) {
        let how = if goes_dark { "goes dark" } else { "ends" };
        note(format_args!("node {} {how}, and {mounts:?} lose power", member.id));
        self.cluster.internet.detach(&member.last_process(), goes_dark);
        for mount in mounts {
            // Losing everything that was not synced finds more than losing a little.
            let is_total = one_in(2);
            member.disks.at(mount).lose_power(|below| if is_total { 0 } else { fastrand::usize(..below) });
        }
    }

    pub(super) async fn revive(&self, member: &Member) {
        self.last_a_while().await;
        if one_in(3) {
            note(format_args!("node {} moves to another address", member.id));
            self.cluster.internet.relocate(host_of(member.id), millis(0..2000));
        }
        self.cluster.start(member);
    }

    async fn stop(&self, member: &Member) {
        let Some(run) = member.run() else { return };
        note(format_args!("node {} is asked to stop", member.id));
        run.ask_to_stop();
        if timeout(STOP_PATIENCE, run.process.died()).await.is_err() {
            broken(checkers::RECOVERS, format_args!("node {} does not stop", member.id));
        }
    }
}

fn paths_of(run: &Run, kind: &str) -> Vec<String> {
    let mut paths: Vec<_> = run.node.actors.report(Some(kind)).into_iter().map(|it| it.path).collect();
    paths.sort_unstable();
    paths
}

fn kill_actor(run: &Run, path: &str) {
    note(format_args!("{path} is killed on node {}", run.node.id));
    run.node.actors.kill(path);
}
