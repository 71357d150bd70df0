//! An operator who changes the cluster while it suffers.

use std::sync::Arc;

use klamm_protocol::KafkaError;
use klamm_protocol::messages::alter_partition_reassignments_request::{
    ReassignablePartition, ReassignableTopic,
};
use klamm_protocol::messages::alter_replica_log_dirs_request::{AlterReplicaLogDir, AlterReplicaLogDirTopic};
use klamm_protocol::messages::create_topics_request::{CreatableTopic, CreatableTopicConfig};
use klamm_protocol::messages::incremental_alter_configs_request::{AlterConfigsResource, AlterableConfig};
use klamm_protocol::messages::{
    AlterPartitionReassignmentsRequest, AlterReplicaLogDirsRequest, BrokerId, CreateTopicsRequest,
    DeleteTopicsRequest, ElectLeadersRequest, IncrementalAlterConfigsRequest, TopicName,
};

use super::client::{Client, REQUEST_TIMEOUT_MS};
use crate::cluster::Cluster;
use crate::trace::note;
use crate::workload::{Family, Groups, LEDGER, Place, SPARE_PREFIX};
use crate::world::{one_in, pause};

/// Its number among the resources that have settings.
const GROUP_RESOURCE: i8 = 32;

/// The ledger comes last, so a broker that knows of it knows of all that the share group needs.
pub async fn create_topics(cluster: &Arc<Cluster>) {
    let (mut client, plan) = (Client::of(cluster), &cluster.plan);
    while let Some(groups) = &plan.workload.groups
        && configure_share_group(&mut client, groups).await.is_err()
    {
        client.back_off().await;
    }
    for (name, partitions) in plan.workload.topics().into_iter().chain([(LEDGER, plan.partitions)]) {
        while !matches!(
            create(&mut client, name, partitions).await,
            Ok(()) | Err(KafkaError::TopicAlreadyExists)
        ) {
            client.back_off().await;
        }
    }
}

pub async fn delete_ledger(cluster: &Arc<Cluster>) {
    let mut client = Client::of(cluster);
    while cluster.image().topic(LEDGER).is_some() {
        let _may_fail = delete(&mut client, LEDGER).await;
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
                let name = format!("{SPARE_PREFIX}{number}");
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

/// Moves replicas between brokers and between disks, and leadership back to where it is preferred.
pub async fn rearrange(mut client: Client) {
    loop {
        pause(0..5000).await;
        let plan = &client.cluster.plan;
        let places: Vec<_> = (0..plan.partitions).map(Place::ledger).chain(plan.workload.places()).collect();
        let place = fastrand::choice(places).expect("there is a partition");
        let _may_fail = match fastrand::u8(..4) {
            0 => elect_preferred(&mut client).await,
            1 => move_to_another_disk(&mut client, place).await,
            _ => reassign(&mut client, place).await,
        };
    }
}

async fn elect_preferred(client: &mut Client) -> Result<(), KafkaError> {
    let request =
        ElectLeadersRequest::default().with_topic_partitions(None).with_timeout_ms(REQUEST_TIMEOUT_MS);
    let broker = client.any_broker();
    let answer = client.call(broker, &request, 2).await;
    outcome("elect preferred leaders".into(), answer.map(|answer| answer.error_code))
}

async fn move_to_another_disk(client: &mut Client, place: Place) -> Result<(), KafkaError> {
    let (broker, mount) =
        (client.any_broker(), *fastrand::choice(client.cluster.plan.data_mounts).expect("there is a disk"));
    let topic =
        AlterReplicaLogDirTopic::default().with_name(place.topic_name()).with_partitions(vec![place.index]);
    let dir = AlterReplicaLogDir::default().with_path(mount.into()).with_topics(vec![topic]);
    let answer = client.call(broker, &AlterReplicaLogDirsRequest::default().with_dirs(vec![dir]), 2).await;
    let code = answer.map(|answer| answer.results[0].partitions[0].error_code);
    outcome(format!("move {place} to {mount} on node {broker}"), code)
}

/// Without replicas, it cancels.
async fn reassign(client: &mut Client, place: Place) -> Result<(), KafkaError> {
    let mut replicas: Vec<_> = client.cluster.plan.brokers.iter().map(|id| BrokerId(id.0)).collect();
    fastrand::shuffle(&mut replicas);
    replicas.truncate(client.cluster.plan.replication_factor());
    let replicas = Some(replicas).filter(|_| !one_in(5));
    let what = format!("reassign {place} to {replicas:?}");
    let wanted = ReassignablePartition::default().with_partition_index(place.index).with_replicas(replicas);
    let topic = ReassignableTopic::default().with_name(place.topic_name()).with_partitions(vec![wanted]);
    let request = AlterPartitionReassignmentsRequest::default()
        .with_timeout_ms(REQUEST_TIMEOUT_MS)
        .with_topics(vec![topic]);
    let broker = client.any_broker();
    let answer = client.call(broker, &request, 0).await;
    outcome(
        what,
        answer.map(|it| it.responses.first().map_or(it.error_code, |topic| topic.partitions[0].error_code)),
    )
}

async fn configure_share_group(client: &mut Client, groups: &Groups) -> Result<(), KafkaError> {
    let settings = groups
        .share_group_settings()
        .into_iter()
        .map(|(key, value)| AlterableConfig::default().with_name(key.into()).with_value(Some(value.into())));
    let group = AlterConfigsResource::default()
        .with_resource_type(GROUP_RESOURCE)
        .with_resource_name(Family::Share.group().into())
        .with_configs(settings.collect());
    let broker = client.any_broker();
    let answer =
        client.call(broker, &IncrementalAlterConfigsRequest::default().with_resources(vec![group]), 1).await;
    outcome("configure the share group".into(), answer.map(|answer| answer.responses[0].error_code))
}

async fn create(client: &mut Client, name: &str, partitions: i32) -> Result<(), KafkaError> {
    let settings = client.cluster.plan.workload.topic_settings(name).into_iter().map(|(key, value)| {
        CreatableTopicConfig::default().with_name(key.into()).with_value(Some(value.into()))
    });
    let topic = CreatableTopic::default()
        .with_configs(settings.collect())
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
