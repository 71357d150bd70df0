//! Who is fetching, and what follows from that for each partition.

use klamm_config::broker;
use klamm_machines::replication::Progress;
use klamm_protocol::codes::{DEBUGGING_REPLICA_ID, READ_COMMITTED};
use klamm_protocol::messages::FetchRequest;
use klamm_protocol::{BrokerEpoch, KafkaError, LeaderEpoch, NodeId, Offset};

use super::partition::Wanted;
use crate::Node;
use crate::replica::{Interest, ReplicaHandle};

const FIRST_VERSION_FOR_ANY_REPLICA: i16 = 11;

pub enum Asker {
    Consumer {
        needs_leader: bool,
        reads_committed: bool,
        /// Its rack, if this broker is in another and should name a follower that is nearer.
        far_rack: Option<String>,
    },
    Follower {
        id: NodeId,
        broker_epoch: BrokerEpoch,
        /// It serves consumers, and so must hear at once what has been committed.
        serves_consumers: bool,
    },
}

impl Asker {
    pub fn of(node: &Node, request: &FetchRequest, version: i16) -> Self {
        let selects_by_rack = node.fetch_sessions.selects_by_rack;
        let ids = [request.replica_id.0, request.replica_state.replica_id.0];
        if let Some(id) = ids.into_iter().find_map(NodeId::known) {
            let broker_epoch = BrokerEpoch(request.replica_state.replica_epoch);
            return Self::Follower { id, broker_epoch, serves_consumers: selects_by_rack };
        }
        let rack = request.rack_id.as_str();
        let is_far = selects_by_rack
            && !rack.is_empty()
            && node.settings().get(&broker::BROKER_RACK).as_deref() != Some(rack);
        Self::Consumer {
            needs_leader: version < FIRST_VERSION_FOR_ANY_REPLICA && !ids.contains(&DEBUGGING_REPLICA_ID),
            reads_committed: request.isolation_level == READ_COMMITTED,
            far_rack: is_far.then(|| rack.to_owned()),
        }
    }

    /// Whether it is a process that another has since replaced. What it says of its logs no longer holds.
    pub fn is_superseded(&self, node: &Node) -> bool {
        let Self::Follower { id, broker_epoch, .. } = *self else { return false };
        broker_epoch != BrokerEpoch::NONE
            && node.image().broker(id).is_some_and(|broker| broker.epoch > broker_epoch)
    }

    /// Gives the epoch in which the replica may be read.
    pub fn admit(&self, replica: &ReplicaHandle, wanted: &Wanted) -> Result<LeaderEpoch, KafkaError> {
        let terms = replica.peek_terms();
        let admitted = match self {
            Self::Consumer { needs_leader: false, .. } => terms.check_epoch(wanted.leader_epoch),
            Self::Consumer { .. } => terms.check_leads(wanted.leader_epoch),
            Self::Follower { id, .. } => terms.check_leads(wanted.leader_epoch).and_then(|()| {
                match terms.partition.replicas.contains(id) && terms.partition.leader != Some(*id) {
                    true => Ok(()),
                    // It knows of metadata that has not reached this broker.
                    false if wanted.leader_epoch != LeaderEpoch::NONE => Err(KafkaError::UnknownLeaderEpoch),
                    false => Err(KafkaError::NotLeaderOrFollower),
                }
            }),
        };
        admitted.map(|()| terms.partition.leader_epoch).map_err(|error| replica.explain(error))
    }

    pub fn progress(&self, wanted: &Wanted) -> Option<Progress> {
        let Self::Follower { id, broker_epoch, .. } = *self else { return None };
        Some(Progress { follower: id, broker_epoch, log_start: wanted.log_start, end: wanted.from })
    }

    pub fn visible_end(&self, replica: &ReplicaHandle) -> Offset {
        match self {
            Self::Consumer { reads_committed: true, .. } => replica.cell.stable_end(),
            Self::Consumer { .. } => replica.cell.high_watermark(),
            Self::Follower { .. } => replica.cell.written_end(),
        }
    }

    pub fn interest(&self) -> Interest {
        match *self {
            Self::Consumer { .. } => Interest { high_watermark: true, written_end: false },
            Self::Follower { serves_consumers, .. } => {
                Interest { high_watermark: serves_consumers, written_end: true }
            }
        }
    }

    /// Whether `leader.replication.throttled.rate` keeps this partition's records back just now.
    pub fn is_held_back(&self, node: &Node, replica: &ReplicaHandle) -> bool {
        let (Self::Follower { id, .. }, terms) = (self, replica.peek_terms()) else { return false };
        terms.is_throttled_as_leader
            && !terms.partition.isr.contains(id)
            && node.replicas.throttles.leader.closed_until_ms(node.replicas.now_ms()).is_some()
            && !replica
                .cell
                .leader()
                .as_ref()
                .is_some_and(|leader| leader.awaits(*id, node.replicas.now_ms()))
    }

    /// The in-sync follower in the consumer's rack that has come furthest.
    pub fn nearer_replica(&self, node: &Node, replica: &ReplicaHandle, from: Offset) -> Option<NodeId> {
        let Self::Consumer { far_rack: Some(rack), .. } = self else { return None };
        let (image, leader) = (node.image(), replica.cell.leader());
        let is_near =
            |id| image.broker(id).is_some_and(|broker| !broker.fenced && broker.rack.as_ref() == Some(rack));
        let near = leader.as_ref()?.followers_holding(from).filter(|progress| is_near(progress.follower));
        near.max_by_key(|progress| (progress.end, progress.follower)).map(|progress| progress.follower)
    }
}
