//! Creating, growing and deleting topics.

use klamm_protocol::KafkaError::*;
use klamm_protocol::messages::create_partitions_request::{
    CreatePartitionsAssignment, CreatePartitionsTopic,
};
use klamm_protocol::messages::create_topics_request::CreatableTopicConfig;
use klamm_protocol::messages::delete_topics_request::DeleteTopicState;

use super::*;

fn with_setting(key: &str, value: Option<&str>) -> CreatableTopic {
    let config = CreatableTopicConfig::default().with_name(text(key)).with_value(value.map(text));
    topic("new", 1, 1).with_configs(vec![config])
}

fn create_all(cluster: &mut Cluster, topics: Vec<CreatableTopic>) -> Vec<(String, i16)> {
    let results = cluster.perform(CreateTopicsRequest::default().with_topics(topics)).topics;
    results.iter().map(|result| (result.name.to_string(), result.error_code)).collect()
}

fn growth(called: &str, count: i32, assignments: Option<&[&[i32]]>) -> CreatePartitionsRequest {
    let assignment = |brokers: &&[i32]| {
        CreatePartitionsAssignment::default().with_broker_ids(brokers.iter().copied().map(BrokerId).collect())
    };
    let topic = CreatePartitionsTopic::default().with_name(name(called)).with_count(count);
    let topic = topic.with_assignments(assignments.map(|all| all.iter().map(assignment).collect()));
    CreatePartitionsRequest::default().with_topics(vec![topic])
}

fn deletion(targets: &[(Option<&str>, Uuid)]) -> DeleteTopicsRequest {
    let topics = targets
        .iter()
        .map(|(called, id)| DeleteTopicState::default().with_name(called.map(name)).with_topic_id(*id));
    DeleteTopicsRequest::default().with_topics(topics.collect())
}

#[test]
fn unstated_counts_take_the_defaults_and_the_answer_shows_the_settings() {
    let mut cluster =
        Cluster::with_settings(2, &[("num.partitions", "3"), ("default.replication.factor", "2")]);
    let topic =
        with_setting("min.insync.replicas", Some(" 2")).with_num_partitions(-1).with_replication_factor(-1);
    let result = cluster.perform(CreateTopicsRequest::default().with_topics(vec![topic])).topics.remove(0);
    assert_eq!((result.num_partitions, result.replication_factor), (3, 2));
    assert_eq!(result.topic_id, cluster.image().topic("new").unwrap().id.0);
    assert_eq!(cluster.image().topic_overrides("new").get("min.insync.replicas"), Some("2"));

    let configs = result.configs.unwrap();
    let shown = |key: &str| {
        let config = configs.iter().find(|config| *config.name == *key).unwrap();
        (config.value.as_deref(), config.config_source)
    };
    assert_eq!(shown("min.insync.replicas"), (Some("2"), 1));
    assert_eq!(shown("cleanup.policy"), (Some("delete"), 5));
}

#[test]
fn a_bad_topic_gets_kafkas_error_and_writes_nothing() {
    let mut cluster = Cluster::with_brokers(3);
    cluster.create(topic("a.b", 1, 1));
    cluster.outlast_session(&[1, 2]);
    let end = cluster.end();
    for (nth, (topic, error)) in [
        (topic("a.b", 1, 1), TopicAlreadyExists),
        (topic("a_b", 1, 1), InvalidTopicException),
        (topic("", 1, 1), InvalidTopicException),
        (topic("..", 1, 1), InvalidTopicException),
        (topic("a/b", 1, 1), InvalidTopicException),
        (topic(&"x".repeat(250), 1, 1), InvalidTopicException),
        (topic("__cluster_metadata", 1, 1), InvalidRequest),
        (topic("new", 0, 1), InvalidPartitions),
        (topic("new", 0, -2), InvalidReplicationFactor),
        (topic("new", 1, 4), InvalidReplicationFactor),
        (topic("new", i32::MAX, 1), PolicyViolation),
        (topic("new", 10_000, 1), PolicyViolation),
        (with_setting("retention.ms", None), InvalidConfig),
        (with_setting("retention.ms", Some("soon")), InvalidConfig),
        (with_setting("no.such.key", Some("1")), InvalidConfig),
        (assigned("new", &[(0, &[1])]).with_num_partitions(1), InvalidRequest),
        (assigned("new", &[(1, &[1])]), InvalidReplicaAssignment),
        (assigned("new", &[(0, &[1]), (0, &[2])]), InvalidReplicaAssignment),
        (assigned("new", &[(0, &[1]), (1, &[1, 2])]), InvalidReplicaAssignment),
        (assigned("new", &[(0, &[])]), InvalidReplicaAssignment),
        (assigned("new", &[(0, &[1, 1])]), InvalidReplicaAssignment),
        (assigned("new", &[(0, &[9])]), InvalidReplicaAssignment),
        (assigned("new", &[(0, &[3])]), InvalidReplicaAssignment),
    ]
    .into_iter()
    .enumerate()
    {
        assert_eq!(cluster.create(topic), error.code(), "case {nth}");
    }
    assert_eq!(cluster.end(), end);
    assert_eq!(cluster.create(topic(&"x".repeat(249), 1, 1)), 0);
}

#[test]
fn a_repeated_topic_is_refused_once_and_the_others_are_created() {
    let mut cluster = Cluster::with_brokers(1);
    let results =
        create_all(&mut cluster, vec![topic("twice", 1, 1), topic("once", 1, 1), topic("twice", 2, 1)]);
    assert_eq!(results, [("once".into(), 0), ("twice".into(), InvalidRequest.code())]);
    assert_eq!(cluster.image().topics().count(), 1);
}

#[test]
fn a_request_that_outgrows_one_batch_creates_none_of_its_topics() {
    let mut cluster = Cluster::with_brokers(1);
    let results = create_all(&mut cluster, vec![topic("a", 5000, 1), topic("b", 4999, 1)]);
    assert!(results.iter().all(|(_, code)| *code == PolicyViolation.code()));
    assert_eq!(cluster.image().topics().count(), 0);
}

#[test]
fn validating_writes_nothing() {
    let mut cluster = Cluster::with_brokers(1);
    cluster.create(topic("old", 1, 1));
    let end = cluster.end();
    let request =
        CreateTopicsRequest::default().with_topics(vec![topic("new", 2, 1)]).with_validate_only(true);
    assert_eq!(cluster.perform(request).topics[0].num_partitions, 2);
    assert_eq!(cluster.perform(growth("old", 2, None).with_validate_only(true)).results[0].error_code, 0);
    assert_eq!(cluster.end(), end);
}

#[test]
fn leaders_are_spread_evenly_and_a_fenced_broker_is_only_a_last_follower() {
    let mut cluster = Cluster::with_brokers(4);
    cluster.outlast_session(&[1, 2, 3]);
    cluster.create(topic("orders", 12, 4));
    let mut led = [0; 4];
    for partition in (0..12).map(|index| cluster.partition("orders", index)) {
        led[partition.leader.unwrap().0 as usize - 1] += 1;
        let mut isr = partition.isr.to_vec();
        isr.sort();
        assert_eq!((isr, partition.replicas[3]), ([1, 2, 3].map(NodeId).to_vec(), NodeId(4)));
        assert_eq!(partition.directory_of(NodeId(4)).unwrap().0, directory(4, 0));
    }
    assert_eq!(led, [4, 4, 4, 0]);
}

#[test]
fn a_topic_grows_with_its_replication_factor_and_never_shrinks() {
    let mut cluster = Cluster::with_brokers(2);
    cluster.create(topic("orders", 2, 2));
    for (request, code) in [
        (growth("missing", 3, None), UnknownTopicOrPartition.code()),
        (growth("orders", 2, None), InvalidPartitions.code()),
        (growth("orders", i32::MIN, None), InvalidPartitions.code()),
        (growth("orders", i32::MAX, None), PolicyViolation.code()),
        (growth("orders", 4, Some(&[&[1, 2]])), InvalidReplicaAssignment.code()),
        (growth("orders", 3, Some(&[&[1]])), InvalidReplicaAssignment.code()),
        (growth("orders", 3, Some(&[&[2, 1]])), 0),
        (growth("orders", 5, None), 0),
    ] {
        assert_eq!(cluster.perform(request).results[0].error_code, code);
    }
    assert_eq!(cluster.partition("orders", 2).leader, Some(NodeId(2)));
    assert_eq!(cluster.partition("orders", 4).replicas.len(), 2);
}

#[test]
fn a_topic_is_deleted_by_name_or_by_id_but_not_by_both() {
    let mut cluster = Cluster::with_brokers(1);
    create_all(&mut cluster, vec![topic("a", 1, 1), topic("b", 1, 1)]);
    let (id, none) = (cluster.image().topic("a").unwrap().id.0, Uuid::nil());
    for (targets, error) in [
        (&[(None, none)][..], InvalidRequest),
        (&[(Some("a"), id)], InvalidRequest),
        (&[(Some("a"), none), (Some("a"), none)], InvalidRequest),
        (&[(None, id), (None, id)], InvalidRequest),
        (&[(None, id), (Some("a"), none)], InvalidRequest),
        (&[(Some("missing"), none)], UnknownTopicOrPartition),
        (&[(None, Uuid::max())], UnknownTopicId),
    ] {
        let codes: Vec<_> =
            cluster.perform(deletion(targets)).responses.iter().map(|it| it.error_code).collect();
        assert_eq!(codes, [error.code()], "{targets:?}");
    }
    assert_eq!(cluster.image().topics().count(), 2);

    let results = cluster.perform(deletion(&[(None, id), (Some("b"), none)])).responses;
    assert_eq!((results[0].name.clone(), results[0].topic_id), (Some(name("a")), id));
    assert_eq!(cluster.image().topics().count(), 0);
}

#[test]
fn disabled_deletion_is_an_invalid_request_to_old_clients() {
    let Cluster { mut controller, settings, .. } =
        Cluster::with_settings(1, &[("delete.topic.enable", "false")]);
    let request = DeleteTopicsRequest::default().with_topic_names(vec![name("a")]);
    let mut code = |version| {
        controller.perform(&request, asked(version), &settings, 0).unwrap().reply.responses[0].error_code
    };
    assert_eq!((code(2), code(3)), (InvalidRequest.code(), TopicDeletionDisabled.code()));
}
