//! FetchSnapshot, by which a replica that the log has left behind copies a snapshot.

use std::ops::RangeInclusive;

use klamm_config::limits::quorum::MAX_BATCH_BYTES;
use klamm_machines::raft::{self, LogEnd, ReplicaKey, Request};
use klamm_protocol::messages::fetch_snapshot_response::{NodeEndpoint, PartitionSnapshot, TopicSnapshot};
use klamm_protocol::messages::{FetchSnapshotRequest, FetchSnapshotResponse};
use klamm_protocol::{DirectoryId, KafkaError, LeaderEpoch, NodeId, Offset};
use klamm_security::acl::Operation;
use klamm_storage::quorum::{Piece, QuorumFiles, SnapshotId};

use super::{check_cluster, only, serve, topic_name};
use crate::Node;
use crate::api::needs::with_code;
use crate::api::{Api, Call, Needs};
use crate::quorum::{Appetite, Inbound, snapshot_at};

pub struct FetchSnapshot;

impl Api for FetchSnapshot {
    type Request = FetchSnapshotRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=1;
    const NEEDS: Needs<Self::Request> =
        Needs::Cluster(Operation::ClusterAction, with_code!(FetchSnapshotResponse));

    async fn handle(call: &Call, request: FetchSnapshotRequest) -> FetchSnapshotResponse {
        let refusal = |error: KafkaError| FetchSnapshotResponse::default().with_error_code(error.code());
        fetch(call, request).await.unwrap_or_else(refusal)
    }
}

async fn fetch(call: &Call, request: FetchSnapshotRequest) -> Result<FetchSnapshotResponse, KafkaError> {
    check_cluster(&call.node, &request.cluster_id)?;
    let topic = only(&request.topics, |_| true)?;
    let asked = only(&topic.partitions, |_| true)?;
    let mut partition = PartitionSnapshot::default().with_index(asked.partition);
    let response = |partition| {
        let topic = TopicSnapshot::default().with_name(topic.name.clone()).with_partitions(vec![partition]);
        FetchSnapshotResponse::default().with_topics(vec![topic])
    };
    if topic.name != topic_name() || asked.partition != 0 {
        return Ok(response(partition.with_error_code(KafkaError::UnknownTopicOrPartition.code())));
    }

    let id = &asked.snapshot_id;
    let fetch = raft::FetchSnapshot {
        replica: ReplicaKey::new(NodeId(request.replica_id.0), DirectoryId(asked.replica_directory_id)),
        epoch: LeaderEpoch(asked.current_leader_epoch),
        snapshot: LogEnd { epoch: LeaderEpoch(id.epoch), offset: Offset(id.end_offset) },
        position: u64::try_from(asked.position).unwrap_or(u64::MAX),
    };
    let (leader_endpoints, appetite) = (Vec::new(), Appetite::default());
    let served =
        serve(call, Inbound { request: Request::FetchSnapshot(fetch), leader_endpoints, appetite }).await?;
    (partition.current_leader.leader_id, partition.current_leader.leader_epoch) = served.leader_and_epoch();
    let piece = match served.answer.outcome {
        Ok(_) => load(&call.node, fetch, (request.max_bytes.max(1) as usize).min(MAX_BATCH_BYTES)).await,
        Err(error) => Err(error),
    };
    match piece {
        Ok(Piece { bytes, size_bytes }) => {
            (partition.snapshot_id.epoch, partition.snapshot_id.end_offset) = (id.epoch, id.end_offset);
            (partition.size, partition.position) = (size_bytes as i64, asked.position);
            partition.unaligned_records = bytes;
        }
        Err(error) => partition.error_code = error.code(),
    }
    let node = served
        .leader_address(call, 1)
        .map(|(id, host, port)| NodeEndpoint::default().with_node_id(id).with_host(host).with_port(port));
    Ok(response(partition).with_node_endpoints(node.into_iter().collect()))
}

async fn load(node: &Node, fetch: raft::FetchSnapshot, max_bytes: usize) -> Result<Piece, KafkaError> {
    let (dir, id) = (node.disks.metadata_dir(), snapshot_at(fetch.snapshot));
    // What it holds reaches the others through the log.
    if id == SnapshotId::BOOTSTRAP {
        return Err(KafkaError::SnapshotNotFound);
    }
    let files = QuorumFiles::new(dir.disk().clone(), dir.path());
    let read = node.disks.beside_metadata_lane(move || files.read_piece(id, fetch.position, max_bytes));
    match read.await.map_err(|_| KafkaError::BrokerNotAvailable)? {
        Ok(None) => Err(KafkaError::SnapshotNotFound),
        Ok(Some(piece)) if piece.bytes.is_empty() => Err(KafkaError::PositionOutOfRange),
        Ok(Some(piece)) => Ok(piece),
        Err(error) => {
            tracing::warn!(%error, "cannot read a metadata snapshot for another replica");
            Err(KafkaError::KafkaStorageError)
        }
    }
}
