//! Fetchers, which copy partitions from the brokers that lead them.

mod actor;
mod partitions;
pub(crate) mod ranges;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use klamm_config::broker;
use klamm_protocol::{NodeId, PartitionId};
use parking_lot::Mutex;
use tokio::sync::watch;

pub use actor::fetcher_child;

use crate::Node;
use crate::replica::ReplicaHandle;

/// One of the `num.replica.fetchers` that share the partitions of one leader.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct FetcherId {
    leader: NodeId,
    lane: u32,
    lanes: u32,
}

/// The replicas that follow each other broker.
#[derive(Default)]
pub(crate) struct Followed(Mutex<BTreeMap<NodeId, watch::Sender<Followers>>>);

type Followers = BTreeMap<PartitionId, Arc<ReplicaHandle>>;

impl FetcherId {
    /// Those that the node needs now.
    pub fn needed(node: &Node) -> BTreeSet<Self> {
        let (lanes, leaders) =
            (node.settings().get(&broker::NUM_REPLICA_FETCHERS) as u32, node.replicas.followed.0.lock());
        let followed = leaders.iter().map(|(&leader, followers)| (leader, followers.borrow().len()));
        // More fetchers than partitions would have nothing to do.
        let shared = followed.map(|(leader, partitions)| (leader, lanes.min(partitions as u32)));
        shared.flat_map(|(leader, lanes)| (0..lanes).map(move |lane| Self { leader, lane, lanes })).collect()
    }

    pub fn name(&self) -> String {
        format!("{}-{}", self.leader, self.lane)
    }

    /// A topic's partitions are scattered, since those of one leader are often a fixed step apart.
    fn serves(&self, id: PartitionId) -> bool {
        const GOLDEN_RATIO: u32 = 0x9e37_79b9;
        let fraction = (id.topic.0.as_u128() as u32).wrapping_add(id.index as u32).wrapping_mul(GOLDEN_RATIO);
        ((u64::from(fraction) * u64::from(self.lanes)) >> 32) as u32 == self.lane
    }
}

impl Followed {
    pub fn change(&self, replica: &Arc<ReplicaHandle>, from: Option<NodeId>, to: Option<NodeId>) {
        if from == to {
            return;
        }
        let mut leaders = self.0.lock();
        if let Some(followers) = from.and_then(|leader| leaders.get(&leader)) {
            followers.send_modify(|followers| drop(followers.remove(&replica.id)));
        }
        if let Some(leader) = to {
            leaders
                .entry(leader)
                .or_default()
                .send_modify(|followers| drop(followers.insert(replica.id, replica.clone())));
        }
    }

    fn watch(&self, leader: NodeId) -> watch::Receiver<Followers> {
        self.0.lock().entry(leader).or_default().subscribe()
    }
}
