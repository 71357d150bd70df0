//! An operator who changes the cluster while it suffers.

use std::sync::Arc;

use klamm_protocol::KafkaError;
use klamm_protocol::messages::create_topics_request::CreatableTopic;
use klamm_protocol::messages::{CreateTopicsRequest, DeleteTopicsRequest, TopicName};

use super::client::{Client, REQUEST_TIMEOUT_MS};
use crate::cluster::Cluster;
use crate::plan::TOPIC;
use crate::trace::note;
use crate::world::pause;

pub async fn create_ledger(cluster: &Arc<Cluster>) {
    let mut client = Client::of(cluster);
    while !matches!(
        create(&mut client, TOPIC, cluster.plan.partitions).await,
        Ok(()) | Err(KafkaError::TopicAlreadyExists)
    ) {
        client.back_off().await;
    }
}

/// Each change to a topic is asked for once, so that none can arrive after a later one.
pub async fn meddle(mut client: Client) {
    let (checkers, mut spare) = (client.cluster.checkers.clone(), None::<String>);
    for number in 0_u32.. {
        pause(500..4000).await;
        match spare.take() {
            None => {
                let name = format!("spare-{number}");
                if create(&mut client, &name, 1).await.is_ok() {
                    checkers.metadata.lock().topics.insert(name.clone(), true);
                    spare = Some(name);
                }
            }
            Some(name) => {
                checkers.metadata.lock().topics.remove(&name);
                if delete(&mut client, &name).await.is_ok() {
                    checkers.metadata.lock().topics.insert(name, false);
                }
            }
        }
    }
}

async fn create(client: &mut Client, name: &str, partitions: i32) -> Result<(), KafkaError> {
    let topic = CreatableTopic::default()
        .with_name(topic_name(name))
        .with_num_partitions(partitions)
        .with_replication_factor(-1);
    let request = CreateTopicsRequest::default().with_topics(vec![topic]).with_timeout_ms(REQUEST_TIMEOUT_MS);
    let broker = client.any_broker();
    let answer = client.call(broker, &request, 7).await;
    outcome(format!("create {name}"), answer.map(|answer| answer.topics[0].error_code))
}

async fn delete(client: &mut Client, name: &str) -> Result<(), KafkaError> {
    let request = DeleteTopicsRequest::default()
        .with_topic_names(vec![topic_name(name)])
        .with_timeout_ms(REQUEST_TIMEOUT_MS);
    let broker = client.any_broker();
    let answer = client.call(broker, &request, 5).await;
    outcome(format!("delete {name}"), answer.map(|answer| answer.responses[0].error_code))
}

fn outcome(what: String, code: Option<i16>) -> Result<(), KafkaError> {
    let error = code.map_or(Some(KafkaError::NetworkException), KafkaError::try_from_code);
    let outcome = error.map_or(Ok(()), Err);
    note(format_args!("a client asks to {what}: {outcome:?}"));
    outcome
}

fn topic_name(name: &str) -> TopicName {
    TopicName(name.to_owned().into())
}
