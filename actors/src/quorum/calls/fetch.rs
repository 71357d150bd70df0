//! Fetch of the metadata log, as it is sent.

use bytes::Bytes;
use klamm_config::broker;
use klamm_machines::raft::{Fetch, LogEnd, Outcome};
use klamm_protocol::batch::{Batch, ValidBatch, batches};
use klamm_protocol::messages::FetchRequest;
use klamm_protocol::messages::fetch_request::{FetchPartition, FetchTopic, ReplicaState};
use klamm_protocol::{LeaderEpoch, Offset, TopicId};
use klamm_storage::quorum::MetadataBatch;

use super::{Call, CallError, Response, accepted, only};
use crate::peers::Socket;

impl Call {
    pub(super) async fn fetch(&self, socket: &mut Socket, fetch: Fetch) -> Result<Response, CallError> {
        let partition = FetchPartition::default()
            .with_current_leader_epoch(fetch.epoch.0)
            .with_fetch_offset(fetch.log_end.offset.0)
            .with_last_fetched_epoch(fetch.log_end.epoch.0)
            .with_replica_directory_id(fetch.replica.directory_id_or_zero().0)
            .with_high_watermark(self.high_watermark.unwrap_or(Offset::NONE).0);
        let topic = FetchTopic::default().with_topic_id(TopicId::METADATA.0).with_partitions(vec![partition]);
        let request = FetchRequest::default()
            .with_cluster_id(self.cluster_id())
            .with_replica_state(ReplicaState::default().with_replica_id(fetch.replica.id.0.into()))
            .with_max_wait_ms(self.max_wait_ms as i32)
            .with_max_bytes(self.node.settings().get(&broker::CONTROLLER_QUORUM_FETCH_MAX_BYTES))
            .with_topics(vec![topic]);
        let fetched = socket.call(&request, socket.version_of::<FetchRequest>(15..=18)?).await?;

        accepted(fetched.error_code)?;
        let topic = only(&fetched.responses, |topic| topic.topic_id == TopicId::METADATA.0)?;
        let answer = only(&topic.partitions, |partition| partition.partition_index == 0)?;
        let end = |epoch, offset| LogEnd { epoch: LeaderEpoch(epoch), offset: Offset(offset) };
        let (diverging, snapshot, leader) =
            (&answer.diverging_epoch, &answer.snapshot_id, &answer.current_leader);
        let outcome = if diverging.epoch >= 0 {
            Outcome::Diverging(end(diverging.epoch, diverging.end_offset))
        } else if snapshot.epoch >= 0 {
            Outcome::Snapshot(end(snapshot.epoch, snapshot.end_offset))
        } else {
            Outcome::Records { high_watermark: Offset::known(answer.high_watermark) }
        };
        let nodes = fetched.node_endpoints.iter().map(|node| (node.node_id, &node.host, node.port));
        let mut response =
            self.response((answer.error_code, leader.leader_id, leader.leader_epoch), outcome, nodes);
        if let Ok(Outcome::Records { .. }) = response.answer.outcome {
            let records = answer.records.clone().unwrap_or_default();
            response.batches = sound_batches(records, fetch).map_err(CallError::Senseless)?;
        }
        Ok(response)
    }
}

/// The batches up to the first that cannot be used, which is an error once it is the first of all.
///
/// What comes before it may be the very record that says why, such as a feature level that Klamm lacks.
fn sound_batches(records: Bytes, fetch: Fetch) -> Result<Vec<(ValidBatch, MetadataBatch)>, String> {
    let (mut sound, mut end) = (Vec::new(), fetch.log_end);
    for batch in batches(records) {
        match batch.map_err(|error| error.to_string()).and_then(|batch| check(batch, end, fetch.epoch)) {
            Ok((batch, decoded)) => {
                end = LogEnd { epoch: decoded.epoch, offset: decoded.end_offset };
                sound.push((batch, decoded));
            }
            Err(why) if sound.is_empty() => return Err(why),
            Err(_) => break,
        }
    }
    Ok(sound)
}

fn check(batch: Batch, after: LogEnd, epoch: LeaderEpoch) -> Result<(ValidBatch, MetadataBatch), String> {
    let (first, count) = (batch.base_offset(), batch.record_count());
    if first != after.offset || !(after.epoch..=epoch).contains(&batch.leader_epoch()) {
        return Err(format!(
            "a batch at offset {first} of epoch {} cannot follow offset {} of epoch {}",
            batch.leader_epoch(),
            after.offset,
            after.epoch
        ));
    }
    if count < 1 || batch.last_offset_delta() != count - 1 || batch.producer_id().is_some() {
        return Err(format!("the batch at offset {first} is not one that a quorum's leader writes"));
    }
    let decoded = MetadataBatch::decode(&batch).map_err(|error| error.to_string())?;
    Ok((batch.verified().map_err(|error| error.to_string())?, decoded))
}

#[cfg(test)]
mod tests {
    use klamm_machines::raft::ReplicaKey;
    use klamm_protocol::NodeId;
    use klamm_protocol::batch::BatchBuilder;
    use klamm_protocol::records::metadata::{MetadataRecord, VersionedRecord};

    use super::*;

    fn batch_of(value: &[u8], offset: i64, epoch: i32) -> Vec<u8> {
        let mut batch = BatchBuilder::new(0);
        batch.push(None, Some(value));
        let mut batch = batch.build();
        batch.stamp(Offset(offset), LeaderEpoch(epoch));
        batch.to_bytes().into()
    }

    fn batch(offset: i64, epoch: i32) -> Vec<u8> {
        let record = VersionedRecord { record: MetadataRecord::NoOp(Default::default()), version: 0 };
        batch_of(&record.encode(), offset, epoch)
    }

    /// How many of the batches a follower takes in epoch 5, whose log ends at offset 10 of epoch 3.
    fn taken(batches: &[&[u8]]) -> Option<usize> {
        let replica = ReplicaKey { id: NodeId(1), directory_id: None };
        let log_end = LogEnd { epoch: LeaderEpoch(3), offset: Offset(10) };
        let fetch = Fetch { replica, epoch: LeaderEpoch(5), log_end };
        sound_batches(batches.concat().into(), fetch).ok().map(|sound| sound.len())
    }

    #[test]
    fn only_readable_batches_that_continue_the_log_are_taken() {
        let mut altered = batch(10, 3);
        *altered.last_mut().unwrap() ^= 1;
        let unreadable = batch_of(b"\x01\x7f\x00", 10, 3);
        for bad in
            [batch(9, 3), batch(11, 3), batch(i64::MAX, 3), batch(10, 2), batch(10, 6), altered, unreadable]
        {
            assert_eq!(taken(&[&bad]), None);
        }
        assert_eq!(taken(&[&batch(10, 3), &batch(11, 5), &batch(12, 5)[..30]]), Some(2));
        assert_eq!(taken(&[&batch(10, 5), &batch(11, 4), &batch(12, 5)]), Some(1));
    }
}
