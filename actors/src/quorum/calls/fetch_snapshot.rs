//! FetchSnapshot, as it is sent.

use klamm_config::broker;
use klamm_machines::raft::{FetchSnapshot, Outcome};
use klamm_protocol::messages::FetchSnapshotRequest;
use klamm_protocol::messages::fetch_snapshot_request::{PartitionSnapshot, SnapshotId, TopicSnapshot};

use super::{Call, CallError, Response, accepted, only, topic_name};
use crate::peers::Socket;

impl Call {
    pub(super) async fn fetch_snapshot(
        &self,
        socket: &mut Socket,
        FetchSnapshot { replica, epoch, snapshot, position }: FetchSnapshot,
    ) -> Result<Response, CallError> {
        let asked = (snapshot.offset.0, snapshot.epoch.0, position as i64);
        let partition = PartitionSnapshot::default()
            .with_current_leader_epoch(epoch.0)
            .with_snapshot_id(SnapshotId::default().with_end_offset(asked.0).with_epoch(asked.1))
            .with_position(asked.2)
            .with_replica_directory_id(replica.directory_id_or_zero().0);
        let request = FetchSnapshotRequest::default()
            .with_cluster_id(self.cluster_id())
            .with_replica_id(replica.id.0.into())
            .with_max_bytes(self.node.settings().get(&broker::CONTROLLER_QUORUM_FETCH_SNAPSHOT_MAX_BYTES))
            .with_topics(vec![
                TopicSnapshot::default().with_name(topic_name()).with_partitions(vec![partition]),
            ]);
        let fetched = socket.call(&request, socket.version_of::<FetchSnapshotRequest>(0..=1)?).await?;

        accepted(fetched.error_code)?;
        let topic = only(&fetched.topics, |topic| topic.name == topic_name())?;
        let answer = only(&topic.partitions, |partition| partition.index == 0)?;
        if answer.error_code == 0
            && (answer.snapshot_id.end_offset, answer.snapshot_id.epoch, answer.position) != asked
        {
            return Err(CallError::Senseless("it holds another piece than was asked for".to_owned()));
        }
        let (piece, leader) = (answer.unaligned_records.clone(), &answer.current_leader);
        let outcome =
            Outcome::Piece { piece_bytes: piece.len() as u64, size_bytes: answer.size.max(0) as u64 };
        let nodes = fetched.node_endpoints.iter().map(|node| (node.node_id, &node.host, node.port.into()));
        let response =
            self.response((answer.error_code, leader.leader_id, leader.leader_epoch), outcome, nodes);
        Ok(Response { piece, ..response })
    }
}
