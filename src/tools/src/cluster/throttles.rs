//! The settings that hold moves to a rate.

use std::collections::BTreeMap;

use klamm_config::{ResourceKind, topic};

use super::plan::Layout;
use crate::Failure;
use crate::client::{Client, Resource, by_topic};

/// By topic: the replicas that are throttled as leaders, and those that are as followers.
pub(super) type Throttled = BTreeMap<String, [Option<String>; 2]>;

pub(super) fn throttled_replicas(before: &Layout, after: &Layout) -> Throttled {
    let sides = after.iter().map(|(it, replicas)| {
        let added = replicas.iter().filter(|id| !before[it].contains(id));
        (
            it,
            [Vec::from_iter(&before[it]), Vec::from_iter(added)]
                .map(|ids| Vec::from_iter(ids.iter().map(|id| format!("{}:{id}", it.index)))),
        )
    });
    let listed = |name: &str, all: Vec<[Vec<String>; 2]>| {
        (
            name.to_owned(),
            [0, 1].map(|side| Some(Vec::from_iter(all.iter().flat_map(|it| it[side].clone())).join(","))),
        )
    };
    by_topic(sides, listed).into_iter().collect()
}

pub(super) fn set_throttles(
    client: &mut Client,
    topics: &Throttled,
    rate: Option<i64>,
) -> Result<(), Failure> {
    for (name, [leaders, followers]) in topics {
        let changes = [
            (topic::LEADER_REPLICATION_THROTTLED_REPLICAS.name(), leaders.clone()),
            (topic::FOLLOWER_REPLICATION_THROTTLED_REPLICAS.name(), followers.clone()),
        ];
        Resource(ResourceKind::Topic, name.clone()).change(client, &changes)?;
    }
    let rates = ["leader", "follower"]
        .map(|side| (format!("{side}.replication.throttled.rate"), rate.map(|it| it.to_string())));
    client.brokers()?.iter().try_for_each(|it| Resource::broker(it.id).change(client, &rates))
}
