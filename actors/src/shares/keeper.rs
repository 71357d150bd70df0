//! Starts a share partition when a session first needs it, and retires it when none does or the leader changes.
//!
//! Owns: the pool of share partitions.
//! Bounded by: `group.share.max.share.sessions`, and the partitions that this broker leads.
//! A restart loses: every share partition, each of which loads its state again.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_machines::group::Text;
use klamm_machines::share::ShareKey;
use klamm_protocol::{FullName, KafkaError, LeaderEpoch, PartitionId};

use super::handle::{Lease, PartitionHandle, Supply};
use super::partition::{self, partition_child};
use crate::Node;
use crate::runtime::{Actor, Child, Context, Fault, Members, Pool, Reply};

pub(super) fn keeper_child(node: &Arc<Node>) -> Child {
    let owned = node.clone();
    Child::new("partitions", &node.shares.keeper, move || Keeper {
        node: owned.clone(),
        pool: None,
        running: BTreeMap::new(),
        is_watching: false,
    })
}

pub(super) enum Message {
    Lease {
        group: FullName,
        member: Text,
        partitions: Vec<PartitionId>,
        reply: Reply<Vec<Result<Lease, KafkaError>>>,
    },
    /// From a share partition that has nothing left to do.
    Unused(ShareKey),
    ReplicasChanged,
}

struct Keeper {
    node: Arc<Node>,
    pool: Option<Pool>,
    running: BTreeMap<ShareKey, Arc<PartitionHandle>>,
    is_watching: bool,
}

impl Actor for Keeper {
    type Message = Message;
    const KIND: &'static str = "reconciler";

    async fn start(&mut self, ctx: &mut Context<Self>) -> Result<(), Fault> {
        self.pool = Some(ctx.adopt_pool(self.node.spawner.pool("", Members::Restarted)));
        Ok(())
    }

    fn handle(&mut self, message: Message, ctx: &mut Context<Self>) -> Result<(), Fault> {
        self.is_watching &= !matches!(message, Message::ReplicasChanged);
        if !self.is_watching && (!self.running.is_empty() || matches!(message, Message::Lease { .. })) {
            let mut settled = self.node.replicas.watch_settled();
            self.is_watching = true;
            ctx.spawn(async move {
                let _the_node_holds_the_sender = settled.changed().await;
                Message::ReplicasChanged
            });
        }
        match message {
            Message::Lease { group, member, partitions, reply } => {
                let lease = |partition| {
                    Ok(self.find(ShareKey { group: group.clone(), partition })?.lease(member.clone()))
                };
                reply.send(partitions.into_iter().map(lease).collect());
            }
            Message::Unused(key) if self.running.get(&key).is_some_and(|it| !it.is_leased()) => {
                self.retire(&key)
            }
            Message::Unused(_) => {}
            Message::ReplicasChanged => {
                let stale: Vec<_> = self
                    .running
                    .values()
                    .filter(|it| !self.is_current(it))
                    .map(|it| it.key.clone())
                    .collect();
                stale.iter().for_each(|key| self.retire(key));
            }
        }
        Ok(())
    }
}

impl Keeper {
    fn find(&mut self, key: ShareKey) -> Result<Arc<PartitionHandle>, KafkaError> {
        if let Some(handle) = self.running.get(&key).filter(|it| self.is_current(it)) {
            handle.mailbox.insist(partition::Message::Joined);
            return Ok(handle.clone());
        }
        self.retire(&key);
        let image = self.node.image();
        let topic = image.topic_by_id(key.partition.topic).ok_or(KafkaError::UnknownTopicId)?;
        let replica = self.node.replicas.of_topic(topic, key.partition.index)?;
        let terms = replica.terms();
        terms.check_leads(LeaderEpoch::NONE).map_err(|error| replica.explain(error))?;
        let handle = Arc::new(PartitionHandle::new(key.clone(), replica, terms.partition.leader_epoch));
        self.pool().spawn(partition_child(&self.node, name_of(&handle), &handle));
        self.running.insert(key, handle.clone());
        Ok(handle)
    }

    fn is_current(&self, handle: &PartitionHandle) -> bool {
        self.node
            .replicas
            .get(handle.key.partition)
            .is_some_and(|replica| Arc::ptr_eq(&replica, &handle.replica))
            && handle.replica.peek_terms().check_leads(handle.epoch).is_ok()
    }

    fn retire(&mut self, key: &ShareKey) {
        if let Some(handle) = self.running.remove(key) {
            handle.announce(Supply::Retired);
            self.pool().retire(&name_of(&handle));
        }
    }

    fn pool(&self) -> &Pool {
        self.pool.as_ref().expect("it has started")
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.running.values().for_each(|handle| handle.announce(Supply::Retired));
    }
}

/// A topic that is made anew under its old name has another id.
fn name_of(handle: &PartitionHandle) -> String {
    format!("{}:{}:{}", handle.key.group, handle.replica.name, handle.key.partition.topic)
}
