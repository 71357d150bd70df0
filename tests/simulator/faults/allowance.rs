//! Keeps faults within what Kafka's guarantees cover, so that a broken invariant is a bug.
//!
//! With a minimum ISR of two, a committed record is on two brokers, and one of them may lose it. But the
//! controller cannot tell a broker that was killed from one that lost power, and trusts neither until it has
//! caught up. So while one broker may lack records, no other may end uncleanly. Where none lacks any, all may.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_config::limits::actors::RESTART_BUDGET;
use klamm_protocol::NodeId;
use parking_lot::Mutex;

use crate::checkers::recovery;
use crate::cluster::Cluster;

/// What has happened to a node since it was last seen doing all of its part.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Harm {
    #[default]
    None,
    /// It has all that it acknowledged, but cannot prove that.
    Unclean,
    Lossy,
}

pub struct Allowance {
    cluster: Arc<Cluster>,
    nodes: Mutex<BTreeMap<NodeId, Standing>>,
    has_wiped_voter: Mutex<bool>,
}

#[derive(Default)]
struct Standing {
    harm: Harm,
    is_claimed: bool,
    killed_actors: usize,
}

/// Until it is dropped, no other fault stops or starts the node.
pub struct Claim<'a>(&'a Allowance, NodeId);

impl Allowance {
    pub fn of(cluster: &Arc<Cluster>) -> Self {
        let nodes = cluster.members.iter().map(|member| (member.id, Standing::default()));
        Self { cluster: cluster.clone(), nodes: Mutex::new(nodes.collect()), has_wiped_voter: false.into() }
    }

    /// `None` if the cluster cannot be expected to outlive that now.
    pub fn claim(&self, id: NodeId, harm: Harm) -> Option<Claim<'_>> {
        let (mut nodes, brokers) = (self.nodes.lock(), &self.cluster.plan.brokers);
        for (&id, standing) in nodes.iter_mut().filter(|(_, it)| it.harm != Harm::None && !it.is_claimed) {
            if recovery::check_member(&self.cluster, self.cluster.member(id)).is_ok() {
                standing.harm = Harm::None;
            }
        }
        let worst_of_others =
            brokers.iter().filter(|&&other| other != id).map(|other| nodes[other].harm).max();
        let is_covered = match harm {
            _ if !brokers.contains(&id) => true,
            Harm::None => true,
            Harm::Unclean => worst_of_others != Some(Harm::Lossy),
            Harm::Lossy => worst_of_others == Some(Harm::None),
        };
        let own = nodes.get_mut(&id).filter(|own| is_covered && !own.is_claimed)?;
        (own.harm, own.is_claimed) = (own.harm.max(harm), true);
        Some(Claim(self, id))
    }

    /// Once in a run: a voter's replacement counts only when it is committed, which cannot be seen from outside.
    pub fn may_wipe_voter(&self) -> bool {
        !std::mem::replace(&mut self.has_wiped_voter.lock(), true)
    }

    /// A node exits if an actor that it needs is killed more often than its budget allows.
    pub fn may_kill_actor(&self, id: NodeId) -> bool {
        let mut nodes = self.nodes.lock();
        let killed = &mut nodes.get_mut(&id).expect("the plan has that node").killed_actors;
        *killed += 1;
        *killed < RESTART_BUDGET
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.0.nodes.lock().entry(self.1).and_modify(|standing| standing.is_claimed = false);
    }
}
