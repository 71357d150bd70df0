//! The group coordinator: a shard for each partition of `__consumer_offsets` that this node leads, and
//! under each shard an actor for each group that is awake.
//!
//! Every request passes through its group's shard, which alone knows who is awake.

mod alarm;
mod assignment;
mod group;
mod offsets_log;
mod roster;
mod shard;

use std::sync::Arc;

use dashmap::DashMap;
use klamm_config::limits::groups::SHARD_MAILBOX;
use klamm_machines::group::{Answer, Listing, Request};
use klamm_machines::shard::partition_for;
use klamm_protocol::{FullName, KafkaError, LeaderEpoch, PartitionId};
use parking_lot::Mutex;

pub use assignment::{Assignment, ShardChange};

use self::roster::GroupHandles;
use crate::Node;
use crate::runtime::{Handle, Unanswered};

pub const OFFSETS_TOPIC: &str = "__consumer_offsets";

/// The directory of this node's shards. It outlives the actors.
#[derive(Default)]
pub struct Coordinators {
    /// By partition index.
    shards: DashMap<i32, Arc<ShardHandle>>,
}

/// What a shard keeps across restarts.
struct ShardHandle {
    mailbox: Handle<shard::Message>,
    /// The latest term of which the reconciler knows. A shard that loaded in another one starts again.
    term: Mutex<Term>,
    groups: GroupHandles,
}

/// One spell of leading a partition.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Term {
    partition: PartitionId,
    epoch: LeaderEpoch,
}

/// Asks a group, which is woken or created if need be. `A` is the kind of answer that `request` gets.
///
/// NOT_COORDINATOR can also mean that an actor restarted, so the request may yet take effect.
pub(crate) async fn ask<A>(node: &Node, group: FullName, request: Request) -> Result<A, KafkaError>
where
    A: TryFrom<Answer, Error = Answer>,
{
    let request = Box::new(request);
    let asked = shard_of(node, &group)?.mailbox.ask(|reply| shard::Message::Ask { group, request, reply });
    let answer = asked.await.map_err(unanswered)??;
    Ok(A::try_from(answer).unwrap_or_else(|other| panic!("a group gave the wrong kind of answer: {other:?}")))
}

/// Every group that this node coordinates. It fails if any shard cannot answer: a partial list would
/// pass for a whole one.
pub(crate) async fn list(node: &Node) -> Result<Vec<(FullName, Listing)>, KafkaError> {
    let shards = node.coordinators.shards.iter();
    let asked: Vec<_> = shards.map(|shard| shard.mailbox.ask(shard::Message::List)).collect();
    let mut groups = Vec::new();
    for listed in asked {
        groups.extend(listed.await.map_err(|_| KafkaError::CoordinatorNotAvailable)??);
    }
    Ok(groups)
}

fn shard_of(node: &Node, group: &FullName) -> Result<Arc<ShardHandle>, KafkaError> {
    let image = node.image();
    let topic = image.topic(OFFSETS_TOPIC).ok_or(KafkaError::NotCoordinator)?;
    let index = partition_for(group, topic.partition_count());
    if topic.partition(index).is_none_or(|partition| partition.leader != Some(node.id)) {
        return Err(KafkaError::NotCoordinator);
    }
    match node.coordinators.shards.get(&index) {
        None => Err(KafkaError::CoordinatorLoadInProgress),
        Some(shard) if shard.mailbox.is_quarantined() => Err(KafkaError::NotCoordinator),
        Some(shard) => Ok(shard.clone()),
    }
}

/// The one error that every client retries on every group API. Kafka gives it when it unloads a partition.
fn unanswered(_: Unanswered) -> KafkaError {
    KafkaError::NotCoordinator
}

impl ShardHandle {
    fn new(term: Term) -> Self {
        Self { mailbox: Handle::new(SHARD_MAILBOX), term: Mutex::new(term), groups: GroupHandles::default() }
    }
}
