//! ListOffsets: the offset of a time, or of one end of a log.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use klamm_config::broker;
use klamm_protocol::codes::{DEBUGGING_REPLICA_ID, EARLIEST, LATEST, READ_COMMITTED};
use klamm_protocol::messages::list_offsets_request::ListOffsetsPartition;
use klamm_protocol::messages::list_offsets_response::{
    ListOffsetsPartitionResponse, ListOffsetsTopicResponse,
};
use klamm_protocol::messages::{ListOffsetsRequest, ListOffsetsResponse};
use klamm_protocol::{KafkaError, LeaderEpoch, Offset};
use klamm_security::acl::{Operation, ResourceType};
use klamm_storage::{Log, TimeQuery, TimedOffset};
use tokio::time::Instant;

use super::{leader_of, replica_of};
use crate::api::{Api, Call, Needs};
use crate::replica::ReplicaHandle;
use crate::tiering::find_time;

const MAX_TIMESTAMP: i64 = -3;
const EARLIEST_LOCAL: i64 = -4;
const LATEST_TIERED: i64 = -5;
const EARLIEST_PENDING_UPLOAD: i64 = -6;

const CONSUMER_REPLICA_ID: i32 = -1;
const FIRST_VERSION_WITH_OFFSET_NOT_AVAILABLE: i16 = 5;

const NO_TIMESTAMP: i64 = -1;

pub struct ListOffsets;

impl Api for ListOffsets {
    type Request = ListOffsetsRequest;
    const VERSIONS: RangeInclusive<i16> = 1..=11;
    const NEEDS: Needs<Self::Request> = Needs::ItemByItem;

    async fn handle(call: &Call, request: ListOffsetsRequest) -> ListOffsetsResponse {
        call.node.settled().await;
        let permitted = call
            .permitted(
                Operation::Describe,
                ResourceType::Topic,
                request.topics.iter().map(|it| it.name.as_str()),
            )
            .await;
        let mut times_named = HashMap::<_, usize>::new();
        for topic in &request.topics {
            topic
                .partitions
                .iter()
                .for_each(|it| *times_named.entry((&topic.name, it.partition_index)).or_default() += 1);
        }
        let (mut topics, began) = (Vec::new(), Instant::now());
        for topic in request.topics.iter().filter(|topic| !topic.partitions.is_empty()) {
            let mut partitions = Vec::new();
            for wanted in &topic.partitions {
                let found = match times_named.remove(&(&topic.name, wanted.partition_index)) {
                    Some(_) if !permitted.has(&topic.name) => Err(KafkaError::TopicAuthorizationFailed),
                    Some(1) => find(call, &request, &topic.name, wanted, began).await,
                    Some(_) => Err(KafkaError::InvalidRequest),
                    None => continue,
                };
                let answer =
                    ListOffsetsPartitionResponse::default().with_partition_index(wanted.partition_index);
                partitions.push(match found {
                    Ok(Some(TimedOffset { offset, timestamp_ms, epoch })) => {
                        answer.with_offset(offset.0).with_timestamp(timestamp_ms).with_leader_epoch(
                            epoch.filter(|_| call.version >= 4).unwrap_or(LeaderEpoch::NONE).0,
                        )
                    }
                    Ok(None) => answer,
                    Err(error) => answer.with_error_code(error.code()),
                });
            }
            topics.push(
                ListOffsetsTopicResponse::default().with_name(topic.name.clone()).with_partitions(partitions),
            );
        }
        ListOffsetsResponse::default().with_topics(topics)
    }
}

/// A consumer sees as far as its isolation level allows, and a broker sees all.
async fn find(
    call: &Call,
    request: &ListOffsetsRequest,
    topic: &str,
    wanted: &ListOffsetsPartition,
    began: Instant,
) -> Result<Option<TimedOffset>, KafkaError> {
    let first_version = match wanted.timestamp {
        EARLIEST.. => 1,
        MAX_TIMESTAMP => 7,
        EARLIEST_LOCAL => 8,
        LATEST_TIERED => 9,
        EARLIEST_PENDING_UPLOAD => 11,
        _ => i16::MAX,
    };
    if call.version < first_version {
        return Err(KafkaError::UnsupportedVersion);
    }
    let (asker, claimed) = (request.replica_id.0, LeaderEpoch(wanted.current_leader_epoch));
    let replica = match asker {
        DEBUGGING_REPLICA_ID => replica_of(call, topic, wanted.partition_index)
            .and_then(|it| it.peek_terms().check_epoch(claimed).map(|()| it)),
        _ => leader_of(call, topic, wanted.partition_index, claimed),
    }?;
    let (own, isolation_level) = (replica.clone(), request.isolation_level);
    let visible_end = move |log: &Log, high_watermark| match (asker, isolation_level) {
        (CONSUMER_REPLICA_ID, READ_COMMITTED) => own.cell.stable_end(),
        (CONSUMER_REPLICA_ID, _) => high_watermark,
        _ => log.written_end_offset(),
    };
    // Until its followers have fetched, a new leader's high watermark may lie before what its predecessor showed.
    let check_is_current = |high_watermark: Offset| match replica.cell.leader().as_ref() {
        Some(leader) if asker == CONSUMER_REPLICA_ID && high_watermark < leader.epoch_start() => {
            Err(match call.version {
                FIRST_VERSION_WITH_OFFSET_NOT_AVAILABLE.. => KafkaError::OffsetNotAvailable,
                _ => KafkaError::LeaderNotAvailable,
            })
        }
        _ => Ok(()),
    };
    let query = match wanted.timestamp {
        LATEST => {
            let epoch = replica.peek_terms().partition.leader_epoch;
            let ends = move |log: &Log, high_watermark| (visible_end(log, high_watermark), high_watermark);
            let (offset, high_watermark) = replica.inspect(ends).await?;
            return check_is_current(high_watermark)
                .map(|()| Some(TimedOffset { offset, timestamp_ms: NO_TIMESTAMP, epoch: Some(epoch) }));
        }
        EARLIEST | EARLIEST_LOCAL | LATEST_TIERED | EARLIEST_PENDING_UPLOAD => {
            return boundary(call, &replica, wanted.timestamp).await;
        }
        MAX_TIMESTAMP => TimeQuery::Max,
        time_ms => TimeQuery::AtOrAfter(time_ms),
    };
    let patience_ms = match request.timeout_ms {
        1.. => request.timeout_ms.into(),
        _ => call.node.settings().get(&broker::REMOTE_LIST_OFFSETS_REQUEST_TIMEOUT_MS),
    };
    let patience = Duration::from_millis(patience_ms as u64).saturating_sub(began.elapsed());
    let (found, high_watermark) = find_time(&call.node, &replica, (query, patience), visible_end).await?;
    if found.is_none() || query == TimeQuery::Max {
        check_is_current(high_watermark)?;
    }
    Ok(found)
}

/// Where the log, its local part or its copies begin or end.
async fn boundary(
    call: &Call,
    replica: &ReplicaHandle,
    which: i64,
) -> Result<Option<TimedOffset>, KafkaError> {
    let catalog = match &call.node.tiering {
        _ if matches!(which, EARLIEST | EARLIEST_LOCAL) => None,
        Some(tiering) if replica.peek_terms().tier.is_some() => {
            Some(Box::pin(tiering.catalog(&call.node, replica.id)).await?)
        }
        _ => return Ok(None),
    };
    let look = move |log: &Log, _| {
        let copied_end =
            catalog.map(|catalog| log.lineage().copied_end(&catalog)).filter(|&end| end > log.start_offset());
        let offset = match which {
            EARLIEST_LOCAL => log.local_start_offset(),
            LATEST_TIERED => copied_end? - 1,
            _ => copied_end.unwrap_or(log.start_offset()),
        };
        Some(TimedOffset { offset, timestamp_ms: NO_TIMESTAMP, epoch: log.epoch_for_offset(offset) })
    };
    replica.inspect(look).await
}
