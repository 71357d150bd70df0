//! How far groups are behind, for the survey and for the console.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use klamm_config::limits::admin::SURVEY_CALL_TIMEOUT;
use klamm_protocol::messages::DescribeShareGroupOffsetsRequest;
use klamm_protocol::messages::share_groups::AskedGroup;
use klamm_protocol::wire::Request;
use klamm_protocol::{FullName, NodeId, TopicPartition};
use tokio::time::timeout;

use crate::Node;
use crate::extensions::NodeClient;

/// The first that tells the lag.
const DESCRIBE_SHARE_OFFSETS_VERSION: i16 = 1;

/// It is unknown if the partition's end is.
pub(super) type Lag = (TopicPartition, Option<i64>);

pub(super) async fn ask<R: Request>(
    node: &Arc<Node>,
    client: &NodeClient,
    broker: NodeId,
    request: &R,
    version: i16,
) -> Option<R::Response> {
    timeout(SURVEY_CALL_TIMEOUT, client.call(node, broker, request, version)).await.ok()?.ok()
}

/// Of share groups that `broker` coordinates.
pub(super) async fn share_lags(
    node: &Arc<Node>,
    client: &NodeClient,
    broker: NodeId,
    groups: impl Iterator<Item = &str>,
) -> Vec<(FullName, Vec<Lag>)> {
    let groups: Vec<_> =
        groups.map(|id| AskedGroup { group_id: id.to_owned().into(), topics: None }).collect();
    if groups.is_empty() {
        return Vec::new();
    }
    let request = DescribeShareGroupOffsetsRequest { groups };
    let answer =
        ask(node, client, broker, &request, DESCRIBE_SHARE_OFFSETS_VERSION).await.unwrap_or_default();
    let lags = answer.groups.iter().map(|group| {
        let lags = group.topics.iter().flat_map(|topic| {
            let name = FullName::new(&topic.topic_name);
            // A partition that the group has not begun to read has no start, and so no lag.
            topic.partitions.iter().filter(|it| it.lag >= 0 || it.error_code != 0).map(move |it| {
                (
                    TopicPartition { topic: name.clone(), index: it.partition_index },
                    (it.error_code == 0).then_some(it.lag),
                )
            })
        });
        (FullName::new(&group.group_id), lags.collect())
    });
    lags.collect()
}

pub(super) fn lags_behind(
    ends: &HashMap<TopicPartition, i64>,
    offsets: Vec<(TopicPartition, i64)>,
) -> Vec<Lag> {
    let lag = |(partition, offset): (_, i64)| {
        let lag = ends.get(&partition).map(|end| (end - offset).max(0));
        (partition, lag)
    };
    offsets.into_iter().map(lag).collect()
}

/// A sum that lacks a partition would look like progress, so it is unknown too.
pub(super) fn sum_by_topic(lags: &[Lag]) -> BTreeMap<&FullName, Option<i64>> {
    let mut sums = BTreeMap::new();
    for (partition, lag) in lags {
        let sum = sums.entry(&partition.topic).or_insert(Some(0));
        *sum = sum.zip(*lag).map(|(sum, lag): (i64, i64)| sum.saturating_add(lag));
    }
    sums
}
