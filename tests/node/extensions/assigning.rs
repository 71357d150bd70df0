//! An extension as the assignor of a consumer group.

use std::collections::BTreeMap;
use std::time::Duration;

use klamm::{Actor, Assignor, Context, Error, Extension, Group, Node, OnFailure, Partition};
use klamm_protocol::messages::ConsumerGroupHeartbeatRequest;

use super::wire;

/// It gives out the odd partitions, but goes wrong for a member called `unlucky`.
struct Odd;

impl Actor for Odd {
    type Message = ();
}

impl Assignor for Odd {
    async fn assign(
        &mut self,
        group: &Group,
        _: &Context<Self>,
    ) -> Result<BTreeMap<Partition, String>, Error> {
        assert_eq!((&*group.principal, &*group.tenant), ("User:ANONYMOUS", "default"));
        let owner = if group.members[0].id == "unlucky" { "nobody" } else { &group.members[0].id };
        Ok(group
            .partitions
            .iter()
            .filter(|it| it.index % 2 == 1)
            .map(|it| (it.clone(), owner.to_owned()))
            .collect())
    }
}

/// What the only member of a new group has after so many heartbeats, or as soon as it has anything.
async fn assigned(node: &Node, member: &'static str, beats: usize) -> Vec<i32> {
    let mut request = ConsumerGroupHeartbeatRequest {
        group_id: member.into(),
        member_id: member.into(),
        rebalance_timeout_ms: 60_000,
        subscribed_topic_names: Some(vec!["t".into()]),
        server_assignor: Some("odd".into()),
        topic_partitions: Some(Vec::new()),
        ..Default::default()
    };
    for _ in 0..beats {
        let response = wire(node).call(&request, 1).await;
        assert_eq!(response.error_code, 0, "{response:?}");
        request.member_epoch = response.member_epoch;
        if let Some(topic) = response.assignment.and_then(|it| it.topic_partitions.into_iter().next()) {
            return topic.partitions;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    Vec::new()
}

#[tokio::test]
async fn its_assignment_reaches_the_members_and_a_wrong_one_never_does() {
    for (on_failure, beats, fallback) in
        [(OnFailure::Open, 500, vec![0, 1, 2, 3]), (OnFailure::Closed, 20, vec![])]
    {
        let builder = Node::builder().set("offsets.topic.num.partitions", 1);
        let node = builder.extension(Extension::new("odd", || Odd).assigns(on_failure)).start().unwrap();
        node.client().create_topic("t", 4, 1, &[]).await.unwrap();
        assert!(node.client().committed("any").await.unwrap().is_empty());
        assert_eq!(assigned(&node, "lucky", 500).await, [1, 3]);
        assert_eq!(assigned(&node, "unlucky", beats).await, fallback);
    }
}
