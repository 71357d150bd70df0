//! Fetch on a controller's listener, by which replicas copy the metadata log.

use std::ops::RangeInclusive;

use bytes::Bytes;
use klamm_config::limits::quorum::{MAX_BATCH_BYTES, MAX_FETCH_WAIT_MS};
use klamm_machines::raft::{self, LogEnd, Outcome, ReplicaKey, Request};
use klamm_protocol::messages::fetch_response::{FetchableTopicResponse, NodeEndpoint, PartitionData};
use klamm_protocol::messages::{FetchRequest, FetchResponse};
use klamm_protocol::{DirectoryId, KafkaError, LeaderEpoch, NodeId, Offset, TopicId};
use klamm_security::acl::Operation;
use klamm_storage::{Read, StorageError};

use super::{check_cluster, only, serve, topic_name};
use crate::Node;
use crate::api::{Api, Call, Needs};
use crate::quorum::{Appetite, Inbound};

const TOP_LEVEL_ERROR_VERSION: i16 = 7;
const DIVERGENCE_VERSION: i16 = 12;
const NODE_ENDPOINTS_VERSION: i16 = 16;

pub struct Fetch;

impl Api for Fetch {
    type Request = FetchRequest;
    const VERSIONS: RangeInclusive<i16> = 4..=18;
    const NEEDS: Needs<Self::Request> = Needs::Cluster(Operation::ClusterAction, |request, call, denial| {
        refusal(request, call.version, denial.error)
    });

    async fn handle(call: &Call, request: FetchRequest) -> FetchResponse {
        if call.version < DIVERGENCE_VERSION {
            // Kafka's controllers list these versions too, though a replica cannot say in them where it may have diverged.
            return refusal(&request, call.version, KafkaError::InvalidRequest);
        }
        fetch(call, request)
            .await
            .unwrap_or_else(|error| FetchResponse::default().with_error_code(error.code()))
    }
}

fn refusal(request: &FetchRequest, version: i16, error: KafkaError) -> FetchResponse {
    let code = error.code();
    if version >= TOP_LEVEL_ERROR_VERSION {
        return FetchResponse::default().with_error_code(code);
    }
    let topics = request.topics.iter().map(|topic| {
        let refused = |index| PartitionData::default().with_partition_index(index).with_error_code(code);
        let partitions = topic.partitions.iter().map(|partition| refused(partition.partition));
        FetchableTopicResponse::default()
            .with_topic(topic.topic.clone())
            .with_partitions(partitions.collect())
    });
    FetchResponse::default().with_responses(topics.collect())
}

async fn fetch(call: &Call, request: FetchRequest) -> Result<FetchResponse, KafkaError> {
    check_cluster(&call.node, &request.cluster_id)?;
    let topic = only(&request.topics, |it| it.topic_id == TopicId::METADATA.0 || it.topic == topic_name())?;
    let asked = only(&topic.partitions, |partition| partition.partition == 0)?;
    // A version has the one field or the other.
    let id = NodeId(request.replica_id.0.max(request.replica_state.replica_id.0));
    let fetch = raft::Fetch {
        replica: ReplicaKey::new(id, DirectoryId(asked.replica_directory_id)),
        epoch: LeaderEpoch(asked.current_leader_epoch),
        log_end: LogEnd { epoch: LeaderEpoch(asked.last_fetched_epoch), offset: Offset(asked.fetch_offset) },
    };
    let max_wait_ms = MAX_FETCH_WAIT_MS.min(request.max_wait_ms.into());
    let appetite = Appetite {
        max_wait_ms: if max_wait_ms > 0 && call.park() { max_wait_ms } else { 0 },
        max_bytes: (request.max_bytes.max(0) as usize).min(MAX_BATCH_BYTES),
        high_watermark: Offset::known(asked.high_watermark),
    };
    drop(request);
    let inbound = Inbound { request: Request::Fetch(fetch), leader_endpoints: Vec::new(), appetite };
    let served = serve(call, inbound).await?;

    let mut partition = PartitionData::default()
        .with_error_code(served.error_code())
        .with_log_start_offset(served.log_start.0)
        .with_high_watermark(Offset::NONE.0);
    (partition.current_leader.leader_id, partition.current_leader.leader_epoch) = served.leader_and_epoch();
    match served.answer.outcome {
        Ok(Outcome::Records { high_watermark: Some(committed) }) => partition.high_watermark = committed.0,
        Ok(Outcome::Diverging(LogEnd { epoch, offset })) => {
            (partition.diverging_epoch.epoch, partition.diverging_epoch.end_offset) = (epoch.0, offset.0)
        }
        Ok(Outcome::Snapshot(LogEnd { epoch, offset })) => {
            (partition.snapshot_id.epoch, partition.snapshot_id.end_offset) = (epoch.0, offset.0)
        }
        _ => {}
    }
    let node = served.leader_address(call, NODE_ENDPOINTS_VERSION).map(|(id, host, port)| {
        NodeEndpoint::default().with_node_id(id).with_host(host).with_port(port.into())
    });
    partition.records = Some(load(&call.node, served.records).await?);
    let topic = FetchableTopicResponse::default().with_topic(topic_name()).with_topic_id(TopicId::METADATA.0);
    Ok(FetchResponse::default()
        .with_responses(vec![topic.with_partitions(vec![partition])])
        .with_node_endpoints(node.into_iter().collect()))
}

/// Beside the metadata lane, so that followers get a batch while the leader is still syncing it.
async fn load(node: &Node, read: Read) -> Result<Bytes, KafkaError> {
    if matches!(read, Read::Empty) {
        return Ok(Bytes::new());
    }
    let loaded = node.disks.beside_metadata_lane(move || -> Result<Bytes, StorageError> {
        let region = match read {
            Read::Empty => None,
            Read::Ready(region) => Some(region),
            Read::Job(job) => job.run()?,
        };
        region.map_or(Ok(Bytes::new()), |region| region.read_all())
    });
    loaded.await.map_err(|_| KafkaError::BrokerNotAvailable)?.or_else(|error| {
        if error.is_superseded() {
            return Ok(Bytes::new());
        }
        tracing::warn!(%error, "cannot read the metadata log for another replica");
        Err(KafkaError::KafkaStorageError)
    })
}
