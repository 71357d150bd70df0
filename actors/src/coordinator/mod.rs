//! The coordinators: a shard for each partition of an internal topic that this node leads, and under each shard an
//! actor for each group, transactional id or share partition's state that is awake.
//!
//! Every request passes through its shard, which alone knows who is awake.

mod assignment;
mod child;
mod groups;
mod resident;
mod roster;
mod shard;
mod shard_log;
mod share_states;
mod transactions;

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::FutureExt;
use klamm_config::limits::groups::SHARD_MAILBOX;
use klamm_machines::group::{Answer, Request};
use klamm_machines::image::Image;
use klamm_machines::shard::{Stamp, partition_for};
use klamm_protocol::batch::Marker;
use klamm_protocol::{ApiError, FullName, KafkaError, LeaderEpoch, NodeId, PartitionId, ProducerId};
use parking_lot::{Mutex, RwLock};

pub use assignment::{Assignment, ShardChange};
pub(crate) use groups::Groups;
use resident::{Outcome, Resident};
use roster::ChildHandles;
pub(crate) use share_states::ShareStates;
use transactions::TransactionMeters;
pub(crate) use transactions::Transactions;

use crate::Node;
use crate::runtime::{Handle, Unanswered};
use crate::telemetry::Meters;

/// The directory of this node's shards. It outlives the actors.
pub struct Coordinators {
    groups: Shards<Groups>,
    transactions: Shards<Transactions>,
    share_states: Shards<ShareStates>,
    meters: TransactionMeters,
}

impl Coordinators {
    pub(crate) fn new(meters: &Meters) -> Self {
        Self {
            groups: Shards::default(),
            transactions: Shards::default(),
            share_states: Shards::default(),
            meters: TransactionMeters::new(meters),
        }
    }
}

/// By partition index.
pub(crate) struct Shards<R: Resident>(RwLock<BTreeMap<i32, Arc<ShardHandle<R>>>>);

/// What a shard keeps across restarts.
struct ShardHandle<R: Resident> {
    mailbox: Handle<shard::Message<R>>,
    /// The latest term of which the reconciler knows. A shard that loaded in another one starts again.
    term: Mutex<Term>,
    children: ChildHandles<R>,
}

/// One spell of leading a partition.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Term {
    partition: PartitionId,
    epoch: LeaderEpoch,
}

/// The partition of an internal topic that keeps `name`, and its leader. `None` until the topic exists.
pub(crate) fn home_of(image: &Image, topic: &str, name: &str) -> Option<(i32, Option<NodeId>)> {
    let topic = image.topic(topic)?;
    let index = partition_for(name, topic.partition_count());
    Some((index, topic.partition(index)?.leader))
}

/// Asks a group, a transactional id or a share partition's state, which is woken or created if need be.
///
/// NOT_COORDINATOR can also mean that an actor restarted, so the request may yet take effect.
pub(crate) async fn ask_resident<R: Resident>(
    node: &Node,
    owner: FullName,
    request: R::Request,
) -> Outcome<R> {
    let (shard, request) = (shard_of::<R>(node, &owner)?, Box::new(request));
    shard.mailbox.ask(|reply| shard::Message::Ask { owner, request, reply }).await.map_err(unanswered)?
}

/// The same for a group. `A` is the kind of answer that `request` gets.
pub(crate) async fn ask<A>(node: &Node, group: FullName, request: Request) -> Result<A, KafkaError>
where
    A: TryFrom<Answer, Error = Answer>,
{
    ask_in_words(node, group, request).await.map_err(|refusal| refusal.error)
}

/// The same, for a response that has room for the sentence of a refusal.
pub(crate) async fn ask_in_words<A>(node: &Node, group: FullName, request: Request) -> Result<A, ApiError>
where
    A: TryFrom<Answer, Error = Answer>,
{
    A::try_from(ask_resident::<Groups>(node, group, request).await?).map_err(|other| match other {
        Answer::Refused(refusal) => refusal,
        other => panic!("a group gave the wrong kind of answer: {other:?}"),
    })
}

/// Everyone that this node coordinates. It fails if any shard cannot answer: a partial list would
/// pass for a whole one.
pub(crate) async fn list<R: Resident>(node: &Node) -> Result<Vec<(FullName, R::Listing)>, KafkaError> {
    let asked: Vec<_> =
        R::shards(node).0.read().values().map(|shard| shard.mailbox.ask(shard::Message::List)).collect();
    let mut all = Vec::new();
    for listed in asked {
        all.extend(listed.await.map_err(|_| KafkaError::CoordinatorNotAvailable)??);
    }
    Ok(all)
}

/// For each shard, everyone in it with their records, unless it cannot answer. A shard is asked when the
/// iterator reaches it.
pub(crate) fn copies<R: Resident>(
    node: &Node,
) -> impl Iterator<Item = impl Future<Output = Option<shard::Copies<R>>>> {
    let shards: Vec<_> = R::shards(node).0.read().values().cloned().collect();
    shards.into_iter().map(|shard| shard.mailbox.ask(shard::Message::Copy).map(Result::ok))
}

/// For a commit of the group's offsets, before the producer's coordinator is asked.
pub(crate) async fn guard(node: &Node, group: &FullName, producer: ProducerId) -> Result<Stamp, KafkaError> {
    let shard = shard_of::<Groups>(node, group)?;
    shard.mailbox.ask(|reply| shard::Message::Guard(producer, reply)).await.map_err(unanswered)?
}

/// Writes a marker to a partition of `__consumer_offsets`. It is sent at once.
pub(crate) fn mark(
    node: &Node,
    index: i32,
    marker: Marker,
) -> impl Future<Output = Result<(), KafkaError>> + use<> {
    let shards = node.coordinators.groups.0.read();
    let asked =
        shards.get(&index).map(|shard| shard.mailbox.ask(|reply| shard::Message::Mark(marker, reply)));
    async { asked.ok_or(KafkaError::NotCoordinator)?.await.map_err(unanswered)? }
}

fn shard_of<R: Resident>(node: &Node, owner: &FullName) -> Result<Arc<ShardHandle<R>>, KafkaError> {
    let home = home_of(&node.image(), R::TOPIC, owner).filter(|(_, leader)| *leader == Some(node.id));
    match R::shards(node).0.read().get(&home.ok_or(KafkaError::NotCoordinator)?.0) {
        None => Err(KafkaError::CoordinatorLoadInProgress),
        Some(shard) if shard.mailbox.is_quarantined() => Err(KafkaError::NotCoordinator),
        Some(shard) => Ok(shard.clone()),
    }
}

/// The one error that every client retries on every such API. Kafka gives it when it unloads a partition.
fn unanswered(_: Unanswered) -> KafkaError {
    KafkaError::NotCoordinator
}

impl<R: Resident> Default for Shards<R> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<R: Resident> ShardHandle<R> {
    fn new(term: Term) -> Self {
        Self {
            mailbox: Handle::new(SHARD_MAILBOX),
            term: Mutex::new(term),
            children: ChildHandles::default(),
        }
    }
}
