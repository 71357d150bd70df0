//! Checking batches, judging topics and following events.

use std::sync::Arc;
use std::time::Duration;

use klamm::{
    Actor, Batch, BatchChecker, Change, Context, Error, Event, Extension, Follower, Node, OnFailure,
    TopicChange, TopicPolicy, Verdict,
};
use klamm_protocol::KafkaError::{
    InvalidRecord, NotEnoughReplicas, OutOfOrderSequenceNumber, PolicyViolation,
};
use klamm_protocol::messages::create_partitions_request::CreatePartitionsTopic;
use klamm_protocol::messages::incremental_alter_configs_request::{AlterConfigsResource, AlterableConfig};
use klamm_protocol::messages::metadata_request::MetadataRequestTopic;
use klamm_protocol::messages::{
    CreatePartitionsRequest, IncrementalAlterConfigsRequest, MetadataRequest, TopicName,
};
use parking_lot::Mutex;

use super::{get, listed, records, topic, wire};
use crate::fixture::until;

type Notes = Arc<Mutex<Vec<String>>>;

struct Critic(Notes);

impl Actor for Critic {
    type Message = ();
}

impl BatchChecker for Critic {
    async fn check(&mut self, batch: &Batch, _: &Context<Self>) -> Result<Verdict, Error> {
        let value = String::from_utf8(batch.records().next().unwrap().value().unwrap().into())?;
        let note = format!(
            "{} of {} to {}: {value}",
            batch.caller.principal, batch.caller.tenant, batch.partition.topic
        );
        let is_repeated = self.0.lock().contains(&note);
        self.0.lock().push(note);
        match &*value {
            "panic" => panic!("as asked"),
            "slow" => {
                tokio::time::sleep(Duration::from_millis(30)).await;
                Ok(Verdict::Refuse("At last, no.".into()))
            }
            "stall" => std::future::pending().await,
            _ if value == "bad" || is_repeated => Ok(Verdict::Refuse("No, thank you.".into())),
            _ => Ok(Verdict::Accept),
        }
    }
}

impl TopicPolicy for Critic {
    async fn judge(&mut self, asked: &TopicChange, _: &Context<Self>) -> Result<Verdict, Error> {
        self.0
            .lock()
            .push(format!("{} of {}: {:?}", asked.caller.principal, asked.caller.tenant, asked.change));
        let is_fine = match &asked.change {
            _ if asked.topic == "panic" => panic!("as asked"),
            Change::Create { partitions, .. } | Change::Grow { partitions, .. } => *partitions <= 3,
            Change::Configure { settings, .. } => !settings.values().any(|value| value.contains("compact")),
            _ => true,
        };
        Ok(if is_fine { Verdict::Accept } else { Verdict::Refuse("Too much.".into()) })
    }
}

impl Follower for Critic {
    async fn observe(&mut self, event: Event, _: &Context<Self>) -> Result<(), Error> {
        self.0.lock().push(match event {
            Event::Broker { id, is_serving, .. } => format!("broker {id} {is_serving}"),
            Event::Topic { name, partitions, settings, .. } => {
                format!("topic {name} {partitions} {settings:?}")
            }
            Event::Leader { partition, leader, .. } => format!("leader {} {leader:?}", partition.topic),
            Event::Group { id, kind, state, .. } => format!("group {id} {kind} {state}"),
            other => format!("{other:?}"),
        });
        Ok(())
    }
}

fn critic(notes: &Notes) -> Extension<Critic> {
    let notes = notes.clone();
    Extension::new("critic", move || Critic(notes.clone())).deadline(Duration::from_secs(1))
}

#[tokio::test]
async fn a_refused_batch_is_not_stored_and_a_retry_of_a_stored_one_is_not_refused() {
    let notes = Notes::default();
    let node = Node::builder()
        .extension(critic(&notes).checks_batches("checked", OnFailure::Closed))
        .start()
        .unwrap();
    let (checked, free) = (topic(&node, "checked").await, topic(&node, "free").await);
    for _ in 0..2 {
        assert_eq!(wire(&node).produce("checked", 0, "good").await, Ok(0));
    }
    assert_eq!(wire(&node).produce("checked", 1, "bad").await, Err(InvalidRecord));
    let refusal = node.client().produce(&checked, records(&["bad"])).await.unwrap_err();
    assert_eq!(refusal.to_string(), "INVALID_RECORD: No, thank you.");
    assert_eq!(node.client().produce(&free, records(&["bad"])).await.unwrap(), [0]);
    assert_eq!(wire(&node).values("checked").await.unwrap(), ["good"]);
    assert_eq!(notes.lock()[0], "User:ANONYMOUS of default to checked: good");
}

#[tokio::test]
async fn a_check_that_panics_or_stalls_fails_open_or_closed_as_it_has_stated() {
    for (on_failure, expected) in
        [(OnFailure::Open, [Ok(0), Ok(1)]), (OnFailure::Closed, [Err(NotEnoughReplicas); 2])]
    {
        let node = Node::builder()
            .extension(critic(&Notes::default()).checks_batches("", on_failure))
            .start()
            .unwrap();
        topic(&node, "t").await;
        assert_eq!(
            [wire(&node).produce("t", 0, "panic").await, wire(&node).produce("t", 1, "stall").await],
            expected
        );
        assert!(
            get(&node, "/metrics")
                .contains("klamm_hook_failures_total{extension=\"critic\",hook=\"batches\"} 2")
        );
    }
}

#[tokio::test]
async fn a_policy_sees_each_change_as_it_would_turn_out_and_can_refuse_it() {
    let notes = Notes::default();
    let node = Node::builder()
        .set("num.partitions", 2)
        .extension(critic(&notes).judges_topics(OnFailure::Closed))
        .start()
        .unwrap();
    let (client, name) = (node.client(), TopicName("t".into()));
    assert_eq!(
        client.create_topic("t", 4, 1, &[]).await.unwrap_err().to_string(),
        "POLICY_VIOLATION: Too much."
    );
    assert!(client.create_topic("t", -1, -1, &[("retention.ms", "5000")]).await.unwrap());
    for (count, code) in [(4, PolicyViolation.code()), (3, 0)] {
        let wanted =
            CreatePartitionsTopic::default().with_name(name.clone()).with_count(count).with_assignments(None);
        let request = CreatePartitionsRequest::default().with_topics(vec![wanted]);
        assert_eq!(wire(&node).call(&request, 3).await.results[0].error_code, code);
    }
    let append = AlterableConfig::default()
        .with_name("cleanup.policy".into())
        .with_config_operation(2)
        .with_value(Some("compact".into()));
    let resource = AlterConfigsResource::default()
        .with_resource_type(2)
        .with_resource_name(name.0)
        .with_configs(vec![append]);
    let request = IncrementalAlterConfigsRequest::default().with_resources(vec![resource]);
    assert_eq!(wire(&node).call(&request, 1).await.responses[0].error_code, PolicyViolation.code());
    // It takes 50 partitions of an internal topic.
    client.commit("g", &klamm::Partition::new("t", 0), 0).await.unwrap();

    let seen = notes.lock().clone();
    assert_eq!(
        seen[1],
        r#"User:ANONYMOUS of default: Create { partitions: 2, replicas: 1, settings: {"retention.ms": "5000"} }"#
    );
    assert!(
        seen[4].ends_with(r#"{"cleanup.policy": "delete,compact", "retention.ms": "5000"} }"#),
        "{seen:?}"
    );
    assert!(client.create_topic("panic", 1, 1, &[]).await.unwrap_err().to_string().contains("fails closed"));
    assert_eq!((client.partition_count("t"), client.partition_count("panic")), (Some(3), None));
}

#[tokio::test]
async fn a_follower_hears_of_brokers_topics_leaders_and_groups_and_of_everything_again_after_a_start() {
    let notes = Notes::default();
    let mut node = Node::builder()
        .set("offsets.topic.num.partitions", 1)
        .extension(critic(&notes).follows())
        .start()
        .unwrap();
    let hears =
        async |note: &str| until(note, || notes.lock().iter().any(|it| it == note).then_some(())).await;
    node.client().create_topic("t", 1, 1, &[("retention.ms", "5000")]).await.unwrap();
    node.client().commit("g", &klamm::Partition::new("t", 0), 0).await.unwrap();
    hears("group g classic Empty").await;
    for _ in 0..2 {
        for note in ["broker 1 true", r#"topic t 1 {"retention.ms": "5000"}"#, "leader t Some(1)"] {
            hears(note).await;
        }
        node.stop();
        notes.lock().clear();
        node.restart().unwrap();
    }
    hears("leader t Some(1)").await;
    wire(&node).delete_topic("t").await;
    hears(r#"TopicDeleted { name: "t" }"#).await;
}

#[tokio::test]
async fn no_batch_overtakes_a_new_producers_first_that_was_refused_for_now() {
    let node = Node::builder()
        .extension(critic(&Notes::default()).checks_batches("", OnFailure::Closed))
        .start()
        .unwrap();
    topic(&node, "t").await;
    assert_eq!(wire(&node).produce("t", 0, "panic").await, Err(NotEnoughReplicas));
    until("the restart", || {
        Some(listed(&node, "critic")).filter(|it| it["restarts"] == 1 && it["state"] == "running")
    })
    .await;
    assert_eq!(wire(&node).produce("t", 1, "early").await, Err(OutOfOrderSequenceNumber));
    assert_eq!(
        [wire(&node).produce("t", 0, "first").await, wire(&node).produce("t", 1, "second").await],
        [Ok(0), Ok(1)]
    );
}

#[tokio::test]
async fn a_flood_waits_for_a_busy_check_and_does_not_make_it_fail_open() {
    let node = Node::builder()
        .extension(critic(&Notes::default()).checks_batches("", OnFailure::Open))
        .start()
        .unwrap();
    topic(&node, "t").await;
    let flood = (0..60).map(|_| async { wire(&node).produce("t", 0, "slow").await });
    assert_eq!(futures_util::future::join_all(flood).await, [Err(InvalidRecord); 60]);
}

#[tokio::test]
async fn a_producer_that_repeats_a_poisonous_batch_does_not_get_the_check_quarantined() {
    let node = Node::builder()
        .extension(critic(&Notes::default()).checks_batches("", OnFailure::Closed))
        .start()
        .unwrap();
    topic(&node, "t").await;
    for _ in 0..100 {
        assert_eq!(wire(&node).produce("t", 0, "panic").await, Err(NotEnoughReplicas));
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    assert!(listed(&node, "critic")["restarts"].as_u64().unwrap() <= 7);
}

#[tokio::test]
async fn a_policy_is_told_which_client_has_a_topic_created_automatically() {
    struct Doorman(Notes);
    impl Actor for Doorman {
        type Message = ();
    }
    impl TopicPolicy for Doorman {
        async fn judge(&mut self, asked: &TopicChange, _: &Context<Self>) -> Result<Verdict, Error> {
            self.0.lock().extend(asked.caller.client_id.clone().or(Some("none".into())));
            Ok(Verdict::Accept)
        }
    }
    let notes = Notes::default();
    let own = notes.clone();
    let doorman = Extension::new("doorman", move || Doorman(own.clone())).judges_topics(OnFailure::Closed);
    let node = Node::builder().extension(doorman).start().unwrap();
    wire(&node).create_topic("asked", &[]).await;
    let wanted = MetadataRequestTopic::default().with_name(Some(TopicName("named".into())));
    let request =
        MetadataRequest::default().with_topics(Some(vec![wanted])).with_allow_auto_topic_creation(true);
    wire(&node).call(&request, 12).await;
    until("the topic", || node.client().partition_count("named")).await;
    let seen = notes.lock().clone();
    assert_eq!(seen, [seen[0].clone(), seen[0].clone()]);
}
