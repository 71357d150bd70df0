//! AlterReplicaLogDirs: starts, redirects or cancels the move of replicas between this broker's directories.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::Path;

use klamm_protocol::KafkaError;
use klamm_protocol::messages::alter_replica_log_dirs_response::{
    AlterReplicaLogDirPartitionResult, AlterReplicaLogDirTopicResult,
};
use klamm_protocol::messages::{AlterReplicaLogDirsRequest, AlterReplicaLogDirsResponse};
use klamm_security::acl::Operation;

use super::replica_of;
use crate::api::{Api, Call, Needs};

pub struct AlterReplicaLogDirs;

impl Api for AlterReplicaLogDirs {
    type Request = AlterReplicaLogDirsRequest;
    const VERSIONS: RangeInclusive<i16> = 1..=2;
    const NEEDS: Needs<Self::Request> =
        Needs::Cluster(Operation::Alter, |request, _, denial| answer(request, |_, _, _| Err(denial.error)));

    async fn handle(call: &Call, request: AlterReplicaLogDirsRequest) -> AlterReplicaLogDirsResponse {
        call.node.settled().await;
        answer(&request, |topic, index, path| start(call, topic, index, path))
    }
}

fn answer(
    request: &AlterReplicaLogDirsRequest,
    start: impl Fn(&str, i32, &Path) -> Result<(), KafkaError>,
) -> AlterReplicaLogDirsResponse {
    // A partition that is named twice goes to the later directory.
    let mut wanted = BTreeMap::<_, BTreeMap<_, _>>::new();
    for dir in &request.dirs {
        for topic in dir.topics.iter().filter(|topic| !topic.partitions.is_empty()) {
            wanted
                .entry(&topic.name)
                .or_default()
                .extend(topic.partitions.iter().map(|&index| (index, &dir.path)));
        }
    }
    let results = wanted.into_iter().map(|(topic, partitions)| {
        let partitions = partitions.into_iter().map(|(index, path)| {
            let code =
                start(topic, index, Path::new(path.as_str())).map_or_else(|error| error.code(), |()| 0);
            AlterReplicaLogDirPartitionResult::default().with_partition_index(index).with_error_code(code)
        });
        AlterReplicaLogDirTopicResult::default()
            .with_topic_name(topic.clone())
            .with_partitions(partitions.collect())
    });
    AlterReplicaLogDirsResponse::default().with_results(results.collect())
}

fn start(call: &Call, topic: &str, index: i32, path: &Path) -> Result<(), KafkaError> {
    let node = &call.node;
    let target =
        node.disks.data().iter().find(|disk| disk.dir.path() == path).ok_or(KafkaError::LogDirNotFound)?;
    if !target.is_usable() {
        return Err(KafkaError::KafkaStorageError);
    }
    if target.is_cordoned(&node.settings()) {
        return Err(KafkaError::InvalidReplicaAssignment);
    }
    let replica = replica_of(call, topic, index).map_err(|error| match error {
        KafkaError::NotLeaderOrFollower => KafkaError::ReplicaNotAvailable,
        error => error,
    })?;
    if replica.absence() == KafkaError::KafkaStorageError {
        return Err(KafkaError::KafkaStorageError);
    }
    node.replicas.moves.request(&replica, target)
}
