//! The groups of the whole cluster, with the lags of those that are shown.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::join_all;
use klamm_protocol::messages::list_groups_response::ListedGroup;
use klamm_protocol::messages::offset_fetch_request::OffsetFetchRequestGroup;
use klamm_protocol::messages::{ListGroupsRequest, OffsetFetchRequest};
use klamm_protocol::{FullName, NodeId, TopicPartition};
use serde_json::{Value, json};

use super::listing::{Listing, Window};
use crate::Node;
use crate::extensions::NodeClient;
use crate::shares::ends::high_watermarks;
use crate::telemetry::lags::{Lag, ask, lags_behind, share_lags, sum_by_topic};

/// The first that tells a group's type.
const LIST_GROUPS_VERSION: i16 = 5;
/// The first that asks for several groups.
const OFFSET_FETCH_VERSION: i16 = 8;

pub(super) async fn list(node: &Arc<Node>, client: &NodeClient, window: &Window) -> Value {
    let (image, request) = (node.image(), ListGroupsRequest::default());
    let brokers: Vec<_> = image.brokers().filter(|it| !it.fenced).map(|it| it.id).collect();
    let answers =
        join_all(brokers.iter().map(|&id| ask(node, client, id, &request, LIST_GROUPS_VERSION))).await;
    let (mut all, mut unreachable) = (BTreeMap::new(), Vec::new());
    for (broker, answer) in brokers.into_iter().zip(answers) {
        match answer.filter(|it| it.error_code == 0) {
            Some(listed) => {
                all.extend(listed.groups.into_iter().map(|it| (it.group_id.clone(), (broker, it))))
            }
            None => unreachable.push(broker.0),
        }
    }
    let Listing { total, items } = window.cut(all.into_values().filter(|(_, it)| window.wants(&it.group_id)));
    let mut by_broker = BTreeMap::<NodeId, Vec<&ListedGroup>>::new();
    items.iter().for_each(|(broker, group)| by_broker.entry(*broker).or_default().push(group));
    let lags =
        join_all(by_broker.iter().map(|(&broker, groups)| lags_on(node, client, broker, groups))).await;
    let lags: BTreeMap<_, _> = lags.into_iter().flatten().collect();
    let items = items.iter().map(|(broker, group)| {
        let topics = lags.get(group.group_id.as_str()).map(|it| sum_by_topic(it)).unwrap_or_default();
        json!({
            "name": group.group_id.as_str(),
            "type": group.group_type.to_lowercase(),
            "state": group.group_state.as_str(),
            "coordinator": broker.0,
            "lag": topics.values().copied().reduce(|a, b| Some(a? + b?)).flatten(),
            "topics": Vec::from_iter(topics.iter().map(|(name, lag)| json!({ "name": name.as_str(), "lag": lag }))),
        })
    });
    json!({ "total": total, "items": Vec::from_iter(items), "unreachable": unreachable })
}

async fn lags_on(
    node: &Arc<Node>,
    client: &NodeClient,
    broker: NodeId,
    groups: &[&ListedGroup],
) -> Vec<(FullName, Vec<Lag>)> {
    let (sharing, committing): (Vec<&ListedGroup>, Vec<_>) =
        groups.iter().partition(|it| it.group_type.eq_ignore_ascii_case("share"));
    let whole = |it: &&ListedGroup| OffsetFetchRequestGroup {
        group_id: it.group_id.clone(),
        topics: None,
        ..Default::default()
    };
    let request = OffsetFetchRequest::default().with_groups(committing.iter().map(whole).collect());
    let answer = ask(node, client, broker, &request, OFFSET_FETCH_VERSION).await.unwrap_or_default();
    let committed = answer.groups.iter().map(|group| {
        let offsets = group.topics.iter().flat_map(|topic| {
            let name = FullName::new(&topic.name);
            let known = topic.partitions.iter().filter(|it| it.committed_offset >= 0);
            known.map(move |it| {
                (TopicPartition { topic: name.clone(), index: it.partition_index }, it.committed_offset)
            })
        });
        (FullName::new(&group.group_id), Vec::from_iter(offsets))
    });
    let committed: Vec<_> = committed.collect();
    let ends =
        high_watermarks(node, committed.iter().flat_map(|(_, offsets)| offsets).map(|(it, _)| it)).await;
    let mut lags = share_lags(node, client, broker, sharing.iter().map(|it| it.group_id.as_str())).await;
    lags.extend(committed.into_iter().map(|(group, offsets)| (group, lags_behind(&ends, offsets))));
    lags
}
