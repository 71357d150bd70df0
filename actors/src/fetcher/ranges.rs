//! Asks a leader where its logs begin and end, for followers whose positions lie outside them.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use klamm_protocol::codes::{EARLIEST, LATEST};
use klamm_protocol::messages::ListOffsetsRequest;
use klamm_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use klamm_protocol::{FullName, LeaderEpoch, NodeId, Offset, TopicPartition};

use crate::peers::{PeerError, Socket};

/// From the first that checks the leader epoch.
const VERSIONS: RangeInclusive<i16> = 4..=9;
pub const EARLIEST_LOCAL: i64 = -4;

/// The start and the end of each log for which the leader gave both.
pub(super) async fn ask(
    socket: &mut Socket,
    local: NodeId,
    logs: &BTreeMap<TopicPartition, LeaderEpoch>,
) -> Result<BTreeMap<TopicPartition, (Offset, Offset)>, PeerError> {
    let (starts, ends) =
        (list(socket, local, logs, EARLIEST).await?, list(socket, local, logs, LATEST).await?);
    let both = starts.into_iter().filter_map(|(name, start)| Some((ends.get(&name).copied()?, name, start)));
    Ok(both.filter(|(end, _, start)| start <= end).map(|(end, name, start)| (name, (start, end))).collect())
}

pub async fn list(
    socket: &mut Socket,
    local: NodeId,
    logs: &BTreeMap<TopicPartition, LeaderEpoch>,
    timestamp: i64,
) -> Result<BTreeMap<TopicPartition, Offset>, PeerError> {
    let logs: Vec<_> = logs.iter().collect();
    let topics = logs.chunk_by(|a, b| a.0.topic == b.0.topic).map(|same| {
        let partitions = same.iter().map(|(name, epoch)| {
            ListOffsetsPartition::default()
                .with_partition_index(name.index)
                .with_current_leader_epoch(epoch.0)
                .with_timestamp(timestamp)
        });
        ListOffsetsTopic::default()
            .with_name(same[0].0.topic.to_wire().into())
            .with_partitions(partitions.collect())
    });
    let request = ListOffsetsRequest::default().with_replica_id(local.0.into()).with_topics(topics.collect());
    let response = socket.call(&request, socket.version_of::<ListOffsetsRequest>(VERSIONS)?).await?;
    let found = response.topics.iter().flat_map(|topic| {
        topic.partitions.iter().filter(|it| it.error_code == 0).filter_map(|it| {
            Some((
                TopicPartition { topic: FullName::new(&topic.name), index: it.partition_index },
                Offset::known(it.offset)?,
            ))
        })
    });
    Ok(found.collect())
}
