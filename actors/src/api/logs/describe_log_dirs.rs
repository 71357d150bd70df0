//! DescribeLogDirs: the space of each log directory, and the size of each replica in it.

use std::collections::{BTreeMap, HashSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use klamm_protocol::KafkaError;
use klamm_protocol::messages::describe_log_dirs_response::{
    DescribeLogDirsPartition, DescribeLogDirsResult, DescribeLogDirsTopic,
};
use klamm_protocol::messages::{DescribeLogDirsRequest, DescribeLogDirsResponse};
use klamm_protocol::wire::StrBytes;
use klamm_security::acl::Operation;

use crate::api::needs::with_code;
use crate::api::{Api, Call, Needs};
use crate::disk::Disk;
use crate::replica::ReplicaHandle;

pub struct DescribeLogDirs;

impl Api for DescribeLogDirs {
    type Request = DescribeLogDirsRequest;
    const VERSIONS: RangeInclusive<i16> = 1..=5;
    const NEEDS: Needs<Self::Request> =
        Needs::Cluster(Operation::Describe, with_code!(DescribeLogDirsResponse));

    async fn handle(call: &Call, request: DescribeLogDirsRequest) -> DescribeLogDirsResponse {
        call.node.settled().await;
        let mut replicas = call.node.replicas.all();
        if let Some(topics) = &request.topics {
            let wanted =
                topics.iter().flat_map(|it| it.partitions.iter().map(|&index| (it.topic.as_str(), index)));
            let wanted: HashSet<_> = wanted.collect();
            replicas.retain(|replica| wanted.contains(&(replica.name.topic.as_str(), replica.name.index)));
        }
        replicas.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        let mut results = Vec::new();
        for disk in call.node.disks.data() {
            results.push(describe(call, disk, &replicas).await);
        }
        results.extend(call.node.disks.unopened().iter().map(|path| {
            DescribeLogDirsResult::default()
                .with_log_dir(StrBytes::from_string(path.to_string_lossy().into()))
                .with_error_code(KafkaError::KafkaStorageError.code())
        }));
        DescribeLogDirsResponse::default().with_results(results)
    }
}

async fn describe(call: &Call, disk: &Arc<Disk>, replicas: &[Arc<ReplicaHandle>]) -> DescribeLogDirsResult {
    let dir = disk.dir.clone();
    let result = DescribeLogDirsResult::default()
        .with_log_dir(StrBytes::from_string(dir.path().to_string_lossy().into()));
    let space = if !disk.is_usable() {
        None
    } else {
        disk.pulse
            .unless_hung(disk.readers.run(move || dir.space().ok()))
            .await
            .and_then(Result::ok)
            .flatten()
    };
    let Some((total_bytes, usable_bytes)) = space else {
        return result.with_error_code(KafkaError::KafkaStorageError.code());
    };
    let mut topics = BTreeMap::<_, Vec<_>>::new();
    for replica in replicas {
        let partition = DescribeLogDirsPartition::default().with_partition_index(replica.name.index);
        let (cell, size_bytes) = (&replica.cell, replica.cell.size_bytes());
        let partition = if Arc::ptr_eq(&replica.disk(), disk) {
            partition.with_partition_size(size_bytes as i64)
        } else if let Some(arriving) =
            call.node.replicas.moves.of(replica.id).filter(|it| Arc::ptr_eq(&it.target, disk))
        {
            // A move copies files and not batches, so its lag is estimated from the bytes that are left.
            let left = size_bytes.saturating_sub(arriving.copied_bytes()) as f64 / size_bytes.max(1) as f64;
            let lag = (left * (cell.written_end() - cell.log_start()) as f64).ceil() as i64;
            partition
                .with_is_future_key(true)
                .with_partition_size(arriving.copied_bytes() as i64)
                .with_offset_lag(lag)
        } else {
            continue;
        };
        topics.entry(&replica.name.topic).or_default().push(partition);
    }
    let topics = topics.into_iter().map(|(name, partitions)| {
        DescribeLogDirsTopic::default().with_name(name.to_wire().into()).with_partitions(partitions)
    });
    result
        .with_topics(topics.collect())
        .with_total_bytes(i64::try_from(total_bytes).unwrap_or(i64::MAX))
        .with_usable_bytes(i64::try_from(usable_bytes).unwrap_or(i64::MAX))
        .with_is_cordoned(disk.is_cordoned(&call.node.settings()))
}
