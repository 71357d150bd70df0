//! Lets a follower go on after a remote segment, when its leader no longer has the records that it lacks.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_config::broker;
use klamm_protocol::codes::EARLIEST;
use klamm_protocol::messages::OffsetForLeaderEpochRequest;
use klamm_protocol::messages::offset_for_leader_epoch_request::{
    OffsetForLeaderPartition, OffsetForLeaderTopic,
};
use klamm_protocol::{KafkaError, Offset};
use klamm_storage::remote::{RemoteSegment, Seed, State};
use tokio::time::timeout;

use super::TierError;
use crate::Node;
use crate::fetcher::ranges::{self, EARLIEST_LOCAL};
use crate::peers::{PeerError, Socket};
use crate::replica::{Delivery, News, Position, ReplicaHandle};
use crate::runtime::Gather;

const OFFSET_FOR_LEADER_EPOCH_VERSION: i16 = 4;

struct Leader<'a> {
    node: &'a Arc<Node>,
    replica: &'a ReplicaHandle,
    position: Position,
    socket: Socket,
}

pub(super) async fn seed(
    node: Arc<Node>,
    replica: Arc<ReplicaHandle>,
    position: Position,
) -> Result<(), TierError> {
    // Until this broker too knows that the topic is tiered, its log would disown the remote part.
    replica.peek_terms().tier.ok_or(KafkaError::ReplicaNotAvailable)?;
    let tiering = super::of(&node);
    let _turn = tiering.seeding.acquire().await;
    let choice = timeout(tiering.store.patience, choose(&node, &replica, position)).await;
    let (start, segment) = choice.map_err(|_| KafkaError::RequestTimedOut)??;
    let key = segment.indexes_key();
    let seed = Seed::decode(&tiering.store.get(&key, None).await?, &segment, start);
    let news = News::Tiered(Box::new(seed.map_err(|what| tiering.store.corrupt(&key, what))?));
    tracing::info!(log = %replica.name, offset = segment.offsets.end.0, "a follower goes on after a remote segment");
    replica.deliver(Delivery { position, news }, Gather::one().0);
    tiering.meters.seeded.increment(1);
    Ok(())
}

/// The start of the leader's log, and a segment of its lineage after which it has every record locally.
async fn choose(
    node: &Arc<Node>,
    replica: &ReplicaHandle,
    position: Position,
) -> Result<(Offset, Arc<RemoteSegment>), TierError> {
    let (settings, address) =
        (node.settings(), node.address_of(position.leader).ok_or(KafkaError::LeaderNotAvailable)?);
    let socket = Socket::open(node, settings.inter_broker_listener_name(), address, "klamm-tiering".into());
    let mut leader = Leader { node, replica, position, socket: socket.await.map_err(unreachable)? };
    let (start, local_start) = (leader.offset(EARLIEST).await?, leader.offset(EARLIEST_LOCAL).await?);
    if local_start <= start.max(position.end) {
        return Err(KafkaError::OffsetNotAvailable.into());
    }
    let catalog = super::of(node).catalogs.current(node, replica.id).await?;
    let mut candidates: Vec<_> =
        catalog.own().filter(|it| it.state == State::Copied && it.offsets.end >= local_start).collect();
    match settings.get(&broker::FOLLOWER_FETCH_LAST_TIERED_OFFSET_ENABLE)
        && position.end == position.log_start
    {
        true => candidates.sort_by_key(|it| Reverse(it.offsets.end)),
        false => candidates.sort_by_key(|it| it.offsets.end),
    }
    for segment in candidates {
        if leader.has_all_of(segment).await? {
            return Ok((start, segment.clone()));
        }
    }
    Err(TierError::metadata(format!(
        "{} has no remote segment that Klamm stored and that reaches offset {local_start}, where its leader's disk begins",
        replica.name
    )))
}

impl Leader<'_> {
    async fn offset(&mut self, which: i64) -> Result<Offset, KafkaError> {
        let logs = BTreeMap::from([(self.replica.name.clone(), self.position.leader_epoch)]);
        let found = ranges::list(&mut self.socket, self.node.id, &logs, which).await.map_err(unreachable)?;
        found.into_values().next().ok_or(KafkaError::NotLeaderOrFollower)
    }

    /// Two logs that have the same last record agree in all before it.
    async fn has_all_of(&mut self, segment: &RemoteSegment) -> Result<bool, KafkaError> {
        let Some(epoch) = segment.last_epoch() else { return Ok(false) };
        let partition = OffsetForLeaderPartition::default()
            .with_partition(self.replica.id.index)
            .with_current_leader_epoch(self.position.leader_epoch.0)
            .with_leader_epoch(epoch.0);
        let topic = OffsetForLeaderTopic::default().with_topic(self.replica.name.topic.to_wire().into());
        let request = OffsetForLeaderEpochRequest::default()
            .with_replica_id(self.node.id.0.into())
            .with_topics(vec![topic.with_partitions(vec![partition])]);
        let response =
            self.socket.call(&request, OFFSET_FOR_LEADER_EPOCH_VERSION).await.map_err(unreachable)?;
        let answer = response
            .topics
            .first()
            .and_then(|topic| topic.partitions.first())
            .filter(|it| it.error_code == 0);
        let answer = answer.ok_or(KafkaError::NotLeaderOrFollower)?;
        Ok(answer.leader_epoch == epoch.0 && answer.end_offset >= segment.offsets.end.0)
    }
}

/// The fetcher reports such a leader.
fn unreachable(_: PeerError) -> KafkaError {
    KafkaError::NetworkException
}
