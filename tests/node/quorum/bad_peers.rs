//! Peers of another cluster, requests from the past, and a leader that talks nonsense.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use bytes::Bytes;
use klamm_actors::format::InitialVoters;
use klamm_protocol::batch::BatchBuilder;
use klamm_protocol::messages::api_versions_response::ApiVersion;
use klamm_protocol::messages::*;
use klamm_protocol::wire::{self, Request};
use klamm_protocol::{KafkaError, LeaderEpoch, METADATA_TOPIC, Offset, TopicId};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::nodes::{BROKER, CLUSTER, Nodes, outcome, until};

fn topic_name() -> TopicName {
    TopicName(METADATA_TOPIC.into())
}

fn vote(cluster: &'static str, epoch: i32) -> VoteRequest {
    let partition =
        vote_request::PartitionData::default().with_replica_id(9.into()).with_replica_epoch(epoch);
    let topic = vote_request::TopicData::default().with_topic_name(topic_name());
    let topics = vec![topic.with_partitions(vec![partition.with_pre_vote(true)])];
    VoteRequest::default().with_cluster_id(Some(cluster.into())).with_topics(topics)
}

fn begin(cluster: &'static str, epoch: i32) -> BeginQuorumEpochRequest {
    let partition = begin_quorum_epoch_request::PartitionData::default().with_leader_id(9.into());
    let topic = begin_quorum_epoch_request::TopicData::default().with_topic_name(topic_name());
    let topics = vec![topic.with_partitions(vec![partition.with_leader_epoch(epoch)])];
    BeginQuorumEpochRequest::default().with_cluster_id(Some(cluster.into())).with_topics(topics)
}

fn fetch_snapshot(epoch: i32) -> FetchSnapshotRequest {
    let partition = fetch_snapshot_request::PartitionSnapshot::default().with_current_leader_epoch(epoch);
    let topic = fetch_snapshot_request::TopicSnapshot::default().with_name(topic_name());
    FetchSnapshotRequest::default().with_topics(vec![topic.with_partitions(vec![partition])])
}

#[tokio::test]
async fn requests_of_another_cluster_or_of_an_earlier_epoch_are_refused_and_change_nothing() {
    let nodes = Nodes::standalone(&[]).await;
    let (client, before) = (nodes.client(1), nodes.node(1).quorum.leader());
    let foreign = Err(KafkaError::InconsistentClusterId);
    for version in 0..=1 {
        assert_eq!(outcome(client.call(&begin("theirs", 99), version).await.error_code), foreign);
        let stale = client.call(&begin(CLUSTER, 0), version).await.topics.remove(0).partitions.remove(0);
        assert_eq!((outcome(stale.error_code), stale.leader_id.0), (Err(KafkaError::FencedLeaderEpoch), 1));

        for (epoch, error) in
            [(0, KafkaError::FencedLeaderEpoch), (before.epoch.0, KafkaError::SnapshotNotFound)]
        {
            let answer = client.call(&fetch_snapshot(epoch), version).await;
            assert_eq!(outcome(answer.topics[0].partitions[0].error_code), Err(error));
        }
    }
    assert_eq!(outcome(client.call(&vote("theirs", 99), 2).await.error_code), foreign);
    let stale = client.call(&vote(CLUSTER, 0), 2).await;
    assert_eq!(outcome(stale.topics[0].partitions[0].error_code), Err(KafkaError::FencedLeaderEpoch));
    assert_eq!(stale.node_endpoints[0].port, nodes.address(1).port());
    let about_nothing = vote(CLUSTER, 99).with_topics(Vec::new());
    assert_eq!(outcome(client.call(&about_nothing, 2).await.error_code), Err(KafkaError::InvalidRequest));
    assert_eq!(nodes.node(1).quorum.leader(), before);
}

#[tokio::test]
async fn a_controller_of_another_cluster_gets_no_metadata_and_no_seat() {
    let mut nodes = Nodes::standalone(&[]).await;
    nodes.settings.insert("controller.quorum.auto.join.enable", "true".to_owned());
    nodes.format_for("theirs", 2, InitialVoters::Nobody);
    nodes.start(2).await;
    let is_refused = || nodes.node(1).meters.render().contains("INCONSISTENT_CLUSTER_ID").then_some(());
    until("a refusal", is_refused).await;
    assert_eq!(nodes.metric(2, "klamm_quorum_log_end_offset"), 0.0);
    assert_eq!(
        Vec::from_iter(nodes.describe(1, 2).await.observers.iter().map(|it| it.replica_id.0)),
        [BROKER]
    );
}

/// Answers to a fetch from offset 0, in the name of node 1 as the leader of epoch 1.
fn nonsense() -> Vec<Bytes> {
    let answer = |change: &dyn Fn(&mut fetch_response::PartitionData)| {
        let mut partition = fetch_response::PartitionData::default().with_high_watermark(5);
        (partition.current_leader.leader_id, partition.current_leader.leader_epoch) = (1.into(), 1);
        change(&mut partition);
        let topic = fetch_response::FetchableTopicResponse::default().with_topic_id(TopicId::METADATA.0);
        let response = FetchResponse::default().with_responses(vec![topic.with_partitions(vec![partition])]);
        wire::encode(&response, 18).unwrap()
    };
    let batch = |offset| {
        let mut batch = BatchBuilder::new(0);
        batch.push(None, Some(b"no metadata record"));
        let mut batch = batch.build();
        batch.stamp(Offset(offset), LeaderEpoch(1));
        Some(batch.to_bytes())
    };
    vec![
        answer(&|it| it.records = batch(0)),
        answer(&|it| it.records = batch(7)),
        answer(&|it| it.records = Some(vec![0xff; 100].into())),
        answer(&|it| (it.diverging_epoch.epoch, it.diverging_epoch.end_offset) = (0, -5)),
        answer(&|it| (it.snapshot_id.epoch, it.snapshot_id.end_offset) = (1, i64::MAX)),
        answer(&|it| it.current_leader.leader_epoch = i32::MAX),
        answer(&|it| it.partition_index = 3),
        answer(&|it| it.error_code = 12345),
        wire::encode(&FetchResponse::default(), 18).unwrap(),
        Bytes::from_static(b"\0\0\0\0\0\0\0\0\0\0\xff\xff\xff\x7f"),
    ]
}

/// Gives each fetch the next of the senseless answers, and each FetchSnapshot a file that is no snapshot.
async fn babble(mut stream: TcpStream, fetches: Arc<AtomicUsize>) -> std::io::Result<()> {
    loop {
        let mut frame = vec![0; stream.read_u32().await? as usize];
        stream.read_exact(&mut frame).await?;
        let header = wire::decode_request_header(&mut frame.into()).unwrap();
        let (key, version) = (header.request_api_key, header.request_api_version);
        let body = match key {
            ApiVersionsRequest::KEY => {
                let speaks = |(key, max)| ApiVersion::default().with_api_key(key).with_max_version(max);
                let apis = [(FetchRequest::KEY, 18), (FetchSnapshotRequest::KEY, 1)].map(speaks);
                wire::encode(&ApiVersionsResponse::default().with_api_keys(apis.into()), version).unwrap()
            }
            FetchRequest::KEY => nonsense().into_iter().cycle().nth(fetches.fetch_add(1, SeqCst)).unwrap(),
            _ => {
                let mut piece = fetch_snapshot_response::PartitionSnapshot::default().with_size(4);
                (piece.current_leader.leader_id, piece.current_leader.leader_epoch) = (1.into(), 1);
                (piece.snapshot_id.epoch, piece.snapshot_id.end_offset) = (1, i64::MAX);
                let topic = fetch_snapshot_response::TopicSnapshot::default().with_name(topic_name());
                let topics = vec![topic.with_partitions(vec![piece.with_unaligned_records("junk".into())])];
                wire::encode(&FetchSnapshotResponse::default().with_topics(topics), version).unwrap()
            }
        };
        let header = ResponseHeader::default().with_correlation_id(header.correlation_id);
        let frame =
            [wire::encode(&header, wire::response_header_version(key, version)).unwrap(), body].concat();
        stream.write_all(&[&(frame.len() as u32).to_be_bytes()[..], &frame].concat()).await?;
    }
}

#[tokio::test]
async fn a_leaders_senseless_answers_leave_no_trace_and_a_sound_one_is_followed_afterwards() {
    let mut nodes = Nodes::new(&[]);
    nodes.settings.insert("controller.quorum.voters", format!("1@{}", nodes.address(1)));
    let (listener, fetches) =
        (TcpListener::bind(nodes.address(1)).await.unwrap(), Arc::new(AtomicUsize::new(0)));
    let counted = fetches.clone();
    let impostor = tokio::spawn(async move {
        let mut connections = tokio::task::JoinSet::new();
        while let Ok((stream, _)) = listener.accept().await {
            connections.spawn(babble(stream, counted.clone()));
        }
    });
    nodes.format(BROKER, InitialVoters::Unstated);
    nodes.start(BROKER).await;
    until("every answer twice", || (fetches.load(SeqCst) > 2 * nonsense().len()).then_some(())).await;
    assert_eq!(nodes.metric(BROKER, "klamm_quorum_log_end_offset"), 0.0);
    assert_eq!(nodes.metric(BROKER, "klamm_actor_restarts_total{kind=\"raft\"}"), 0.0);
    assert!(nodes.files(BROKER, ".checkpoint").is_empty());

    impostor.abort();
    nodes.format(1, InitialVoters::Unstated);
    nodes.start(1).await;
    nodes.create("orders").await;
}
