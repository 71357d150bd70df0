//! The cluster that a seed stands for: its nodes, their disks and their settings.

use std::net::Ipv4Addr;

use klamm_actors::format::{FormatOptions, InitialVoters};
use klamm_config::Settings;
use klamm_protocol::features::TRANSACTION_VERSION;
use klamm_protocol::{ClusterId, DirectoryId, NodeId};
use uuid::Uuid;

use crate::workload::{Groups, Workload};
use crate::world::HostId;

pub const BROKER_PORT: u16 = 9092;
const CONTROLLER_PORT: u16 = 9093;

#[derive(Debug)]
pub struct Plan {
    pub controllers: Vec<NodeId>,
    pub brokers: Vec<NodeId>,
    pub quorum: Quorum,
    /// Of the ledger.
    pub partitions: i32,
    pub data_mounts: &'static [&'static str],
    pub metadata_mount: &'static str,
    /// Every write is synced before it counts, so a loss of power loses nothing that was acknowledged.
    pub syncs_every_write: bool,
    /// Otherwise they advertise their names.
    pub brokers_advertise_addresses: bool,
    /// Large enough for Raft's reserve.
    pub has_large_disks: bool,
    pub network_delay_ms: u64,
    pub disk_delay_ms: u64,
    pub session_ms: u64,
    pub replica_lag_ms: u64,
    tuning: Vec<(&'static str, u64)>,
    pub workload: Workload,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quorum {
    Static,
    /// Formatted with all its voters.
    Listed,
    /// The first controller begins alone, and the others add themselves.
    Grown,
}

impl Plan {
    pub fn of(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut pick = |choices: &[u64]| choices[random.usize(..choices.len())];
        let ids = |ids: &[i32]| ids.iter().copied().map(NodeId).collect();
        let (controllers, brokers) = match pick(&[0, 1, 1, 1, 1, 2, 2, 3, 4, 4]) {
            0 => (ids(&[1]), ids(&[1])),
            1 => (ids(&[1, 2, 3]), ids(&[1, 2, 3])),
            2 => (ids(&[1, 2, 3]), ids(&[1, 2, 3, 4])),
            3 => (ids(&[7]), ids(&[1, 2, 3])),
            _ => (ids(&[7, 8, 9]), ids(&[1, 2, 3])),
        };
        let (session_ms, replica_lag_ms) = (pick(&[1500, 3000]), pick(&[1000, 3000]));
        let is_lone = Vec::len(&brokers) == 1;
        let election_ms = pick(&[300, 1000]);
        Self {
            controllers,
            brokers,
            quorum: [Quorum::Static, Quorum::Listed, Quorum::Grown][pick(&[0, 0, 1, 1, 2]) as usize],
            partitions: pick(&[1, 2, 3]) as i32,
            data_mounts: if pick(&[0, 1]) == 0 { &["/a"] } else { &["/a", "/b"] },
            metadata_mount: if pick(&[0, 1]) == 0 { "/a" } else { "/metadata" },
            syncs_every_write: pick(&[0, 0, 0, 1]) == 1,
            brokers_advertise_addresses: pick(&[0, 1]) == 1,
            has_large_disks: pick(&[0, 0, 0, 0, 0, 0, 0, 1]) == 1,
            network_delay_ms: pick(&[1, 5, 25]),
            disk_delay_ms: pick(&[1, 3, 15]),
            session_ms,
            replica_lag_ms,
            tuning: vec![
                ("controller.quorum.election.timeout.ms", election_ms),
                ("controller.quorum.election.backoff.max.ms", election_ms),
                ("controller.quorum.fetch.timeout.ms", pick(&[1200, 2000])),
                ("controller.quorum.fetch.snapshot.max.bytes", pick(&[700, 1 << 20])),
                ("metadata.max.idle.interval.ms", pick(&[0, 0, 2000])),
                ("metadata.log.max.record.bytes.between.snapshots", pick(&[1500, 20 << 20])),
                ("metadata.log.segment.ms", pick(&[2000, 3_600_000])),
                ("metadata.max.retention.bytes", pick(&[1000, 100 << 20])),
                ("replica.fetch.max.bytes", pick(&[200, 1 << 20])),
                ("replica.fetch.backoff.ms", pick(&[100, 1000])),
                ("num.replica.fetchers", pick(&[1, 1, 2])),
                ("replica.high.watermark.checkpoint.interval.ms", pick(&[700, 5000])),
                ("log.flush.offset.checkpoint.interval.ms", pick(&[1500, 60_000])),
                ("log.roll.ms", pick(&[2500, 3_600_000])),
                ("leader.imbalance.check.interval.seconds", pick(&[3, 300])),
            ],
            workload: Workload::draw(pick, is_lone, has_groups(seed), is_tiered(seed)),
        }
    }

    pub fn groups(&self) -> &Groups {
        self.workload.groups.as_ref().expect("only a run with groups has members")
    }

    pub fn nodes(&self) -> Vec<NodeId> {
        let others = self.controllers.iter().filter(|id| !self.brokers.contains(id));
        self.brokers.iter().chain(others).copied().collect()
    }

    pub fn replication_factor(&self) -> usize {
        self.brokers.len().min(3)
    }

    pub fn mounts(&self) -> Vec<&'static str> {
        let own = Some(self.metadata_mount).filter(|mount| !self.data_mounts.contains(mount));
        self.data_mounts.iter().copied().chain(own).collect()
    }

    pub fn settings(&self, id: NodeId, address: Ipv4Addr) -> Settings {
        let name = host_of(id).to_string();
        let for_clients = if self.brokers_advertise_addresses { address.to_string() } else { name.clone() };
        let roles = [
            ("broker", &self.brokers, format!("PLAINTEXT://{for_clients}:{BROKER_PORT}")),
            ("controller", &self.controllers, format!("CONTROLLER://{name}:{CONTROLLER_PORT}")),
        ];
        let roles = roles.iter().filter(|(_, nodes, _)| nodes.contains(&id));
        let (roles, listeners): (Vec<_>, Vec<_>) =
            roles.map(|(role, _, listener)| (*role, &**listener)).unzip();
        let mut pairs = vec![
            ("node.id", id.to_string()),
            ("process.roles", roles.join(",")),
            ("listeners", listeners.join(",")),
            ("log.dirs", self.data_mounts.join(",")),
            ("metadata.log.dir", self.metadata_mount.to_owned()),
            ("klamm.admin.listener", String::new()),
        ];
        pairs.push(("remote.log.storage.system.enable", self.workload.is_tiered.to_string()));
        pairs.extend(match self.quorum {
            Quorum::Static => vec![("controller.quorum.voters", self.list(|id, at| format!("{id}@{at}")))],
            _ => vec![
                ("controller.quorum.bootstrap.servers", self.list(|_, at| at)),
                ("controller.quorum.auto.join.enable", self.controllers.contains(&id).to_string()),
            ],
        });
        let replicas = self.replication_factor() as u64;
        let numbers = [
            ("klamm.max.memory.bytes", 1 << 30),
            ("default.replication.factor", replicas),
            ("min.insync.replicas", replicas.min(2)),
            ("offsets.topic.replication.factor", replicas),
            ("offsets.topic.num.partitions", 1),
            ("transaction.state.log.replication.factor", replicas),
            ("transaction.state.log.min.isr", replicas.min(2)),
            ("broker.session.timeout.ms", self.session_ms),
            ("broker.heartbeat.interval.ms", self.session_ms / 3),
            ("initial.broker.registration.timeout.ms", 600_000),
            ("replica.lag.time.max.ms", self.replica_lag_ms),
            ("replica.socket.timeout.ms", 3000),
            ("request.timeout.ms", 4000),
            ("socket.connection.setup.timeout.ms", 2000),
            ("socket.connection.setup.timeout.max.ms", 2000),
        ];
        let flushing = self.syncs_every_write.then_some(("log.flush.interval.messages", 1));
        pairs.extend(
            numbers
                .iter()
                .chain(&self.tuning)
                .chain(&flushing)
                .copied()
                .chain(self.workload.broker_settings(replicas))
                .map(|(key, number)| (key, number.to_string())),
        );
        let pairs: Vec<_> = pairs.iter().map(|(key, text)| (*key, &**text)).collect();
        Settings::from_pairs(&pairs).expect("the plan's settings are valid")
    }

    /// A disk that replaces another begins no quorum.
    pub fn format_options(&self, id: NodeId, is_first_time: bool) -> FormatOptions {
        let directory = |id: NodeId| DirectoryId(Uuid::from_u128(1000 + id.0 as u128));
        let initial_voters = match self.quorum {
            Quorum::Static => InitialVoters::Unstated,
            _ if !is_first_time || !self.controllers.contains(&id) => InitialVoters::Nobody,
            Quorum::Listed => {
                InitialVoters::Listed(self.list(|id, at| format!("{id}@{at}:{}", directory(id))))
            }
            Quorum::Grown if id == self.controllers[0] => InitialVoters::Standalone,
            Quorum::Grown => InitialVoters::Nobody,
        };
        FormatOptions {
            initial_voters,
            features: vec![(TRANSACTION_VERSION.into(), self.workload.transaction_version)],
            ignore_formatted: true,
            ..FormatOptions::new(ClusterId::new("simulated"))
        }
    }

    fn list(&self, entry: impl Fn(NodeId, String) -> String) -> String {
        let entries =
            self.controllers.iter().map(|&id| entry(id, format!("{}:{CONTROLLER_PORT}", host_of(id))));
        entries.collect::<Vec<_>>().join(",")
    }
}

/// The other seeds have transactions. A run with both would cost more, and find little that these do not.
pub fn has_groups(seed: u64) -> bool {
    seed % 2 == 1
}

pub fn is_tiered(seed: u64) -> bool {
    seed.is_multiple_of(3)
}

pub fn host_of(id: NodeId) -> HostId {
    HostId(id.0 as u8)
}
