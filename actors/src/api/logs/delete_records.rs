//! DeleteRecords: moves the start of a log, and waits until the followers have moved theirs.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use klamm_config::limits::replicas::MAX_LOW_WATERMARK_POLL;
use klamm_config::topic::CLEANUP_POLICY;
use klamm_protocol::messages::delete_records_response::{
    DeleteRecordsPartitionResult, DeleteRecordsTopicResult,
};
use klamm_protocol::messages::{DeleteRecordsRequest, DeleteRecordsResponse};
use klamm_protocol::{KafkaError, LeaderEpoch, Offset};
use klamm_security::acl::{Operation, ResourceType};
use tokio::time::{Instant, sleep};

use super::replica_of;
use crate::Node;
use crate::api::{Api, Call, Needs};
use crate::housekeeping::write_checkpoints;
use crate::replica::ReplicaHandle;

const HIGH_WATERMARK: i64 = -1;

pub struct DeleteRecords;

/// A leader that has moved its start to an offset, or why it has not.
type Moved = Result<(Arc<ReplicaHandle>, Offset), KafkaError>;

impl Api for DeleteRecords {
    type Request = DeleteRecordsRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=2;
    const NEEDS: Needs<Self::Request> = Needs::ItemByItem;

    async fn handle(call: &Call, request: DeleteRecordsRequest) -> DeleteRecordsResponse {
        let deadline = Instant::now() + Duration::from_millis(request.timeout_ms.max(0) as u64);
        call.node.settled().await;
        let permitted = call
            .permitted(
                Operation::Delete,
                ResourceType::Topic,
                request.topics.iter().map(|it| it.name.as_str()),
            )
            .await;
        let named = request.topics.iter().flat_map(|topic| {
            topic
                .partitions
                .iter()
                .map(|partition| ((&topic.name, partition.partition_index), partition.offset))
        });
        let wanted: BTreeMap<_, _> = named.collect();
        let mut moved = Vec::new();
        for (&(topic, index), &offset) in &wanted {
            moved.push(match permitted.check(topic) {
                Ok(()) => move_start(call, topic, index, offset).await,
                Err(denial) => Err(denial),
            });
        }
        save_starts(&call.node, &mut moved).await;

        let is_awaited = |(replica, start): &(Arc<ReplicaHandle>, Offset)| {
            low_watermark(&call.node, replica).is_ok_and(|reached| reached < *start)
        };
        let mut pause = Duration::from_millis(1);
        while moved.iter().flatten().any(is_awaited) && Instant::now() < deadline && call.park() {
            sleep(pause).await;
            pause = MAX_LOW_WATERMARK_POLL.min(pause * 2);
        }

        let results: Vec<_> = wanted.keys().zip(moved).collect();
        let topics = results.chunk_by(|a, b| a.0.0 == b.0.0).map(|same| {
            let partitions =
                same.iter().map(|((_, index), moved)| result(&call.node, moved).with_partition_index(*index));
            DeleteRecordsTopicResult::default()
                .with_name(same[0].0.0.clone())
                .with_partitions(partitions.collect())
        });
        DeleteRecordsResponse::default().with_topics(topics.collect())
    }
}

async fn move_start(call: &Call, topic: &str, index: i32, offset: i64) -> Moved {
    let replica = replica_of(call, topic, index)?;
    let terms = replica.terms();
    if replica.name.topic.is_internal_topic() {
        return Err(KafkaError::InvalidTopicException);
    }
    terms.check_leads(LeaderEpoch::NONE).map_err(|error| replica.explain(error))?;
    if terms.rules.compacted && !terms.settings.get(&CLEANUP_POLICY).iter().any(|policy| policy == "delete") {
        return Err(KafkaError::PolicyViolation);
    }
    let offset = (offset != HIGH_WATERMARK).then_some(Offset(offset));
    let start = replica.delete_before(offset, terms.partition.leader_epoch).await?;
    Ok((replica, start))
}

/// So that a crash after the answer does not bring the records back. A full disk is no reason to refuse, since
/// deleting is how it gets space.
async fn save_starts(node: &Arc<Node>, moved: &mut [Moved]) {
    let is_touched =
        |disk: &&Arc<_>| moved.iter().flatten().any(|(replica, _)| Arc::ptr_eq(&replica.disk(), disk));
    let saving: Vec<_> =
        node.disks.data().iter().filter(is_touched).map(|disk| write_checkpoints(node, disk)).collect();
    join_all(saving).await;
    for outcome in
        moved.iter_mut().filter(|it| it.as_ref().is_ok_and(|(replica, _)| replica.disk().is_offline()))
    {
        *outcome = Err(KafkaError::KafkaStorageError);
    }
}

/// The earliest start among the replicas whose brokers run.
fn low_watermark(node: &Node, replica: &ReplicaHandle) -> Result<Offset, KafkaError> {
    let (image, own, leader) = (node.image(), replica.cell.log_start(), replica.cell.leader());
    let leader = leader.as_ref().ok_or(KafkaError::NotLeaderOrFollower)?;
    let lowest = leader.lowest_follower_start(|id| image.broker(id).is_some_and(|broker| !broker.fenced));
    Ok(lowest.map_or(own, |lowest| lowest.min(own)))
}

fn result(node: &Node, moved: &Moved) -> DeleteRecordsPartitionResult {
    let reached = moved.clone().and_then(|(replica, start)| Ok((low_watermark(node, &replica)?, start)));
    let (low_watermark, code) = match reached {
        Ok((reached, start)) if reached >= start => (reached, 0),
        Ok((reached, _)) => (reached, KafkaError::RequestTimedOut.code()),
        Err(error) => (Offset::NONE, error.code()),
    };
    DeleteRecordsPartitionResult::default().with_low_watermark(low_watermark.0).with_error_code(code)
}
