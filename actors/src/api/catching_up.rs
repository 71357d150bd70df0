//! Waits until this node shows what the controller has committed, so that a client sees its own change.

use klamm_config::limits::controller::CHANGE_VISIBLE_TIMEOUT;
use klamm_machines::image::Image;
use klamm_protocol::METADATA_TOPIC;
use klamm_protocol::messages::describe_quorum_request::{PartitionData, TopicData};
use klamm_protocol::messages::{DescribeQuorumRequest, TopicName};
use tokio::time::timeout;

use crate::Node;
use crate::peers::Purpose;

/// Waits briefly until this node's image `shows` a change, and its replicas have followed.
///
/// A client can then use its new topic at once. The change is committed whether or not this times out.
pub async fn await_image(node: &Node, shows: impl Fn(&Image) -> bool) {
    let visible = async {
        if node.watch_image().wait_for(|image| shows(image)).await.is_ok() && node.lifecycle.is_serving() {
            node.settled().await;
        }
    };
    let _late = timeout(CHANGE_VISIBLE_TIMEOUT, visible).await;
}

/// The same, for all that is committed by now. Only the leader knows how much that is.
pub(super) async fn await_commits(node: &Node) {
    let log = TopicData::default()
        .with_topic_name(TopicName(METADATA_TOPIC.into()))
        .with_partitions(vec![PartitionData::default()]);
    let request = DescribeQuorumRequest::default().with_topics(vec![log]);
    let answer = node.peers.controller(Purpose::Forwarding).call(request, 0, CHANGE_VISIBLE_TIMEOUT).await;
    let logs = answer.iter().flat_map(|answer| &answer.topics).flat_map(|topic| &topic.partitions);
    if let Some(committed) = logs.filter(|log| log.error_code == 0).map(|log| log.high_watermark).max() {
        await_image(node, |image| image.offset().next().0 >= committed).await;
    }
}
