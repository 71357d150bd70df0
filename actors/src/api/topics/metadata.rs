//! Metadata: where the brokers are, and who leads each partition.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use klamm_config::broker;
use klamm_machines::image::{PartitionImage, TopicImage};
use klamm_protocol::messages::metadata_request::MetadataRequestTopic;
use klamm_protocol::messages::metadata_response::{
    MetadataResponseBroker, MetadataResponsePartition, MetadataResponseTopic,
};
use klamm_protocol::messages::{BrokerId, MetadataRequest, MetadataResponse, TopicName};
use klamm_protocol::wire::StrBytes;
use klamm_protocol::{FullName, KafkaError, NodeId, TopicId};
use klamm_security::acl::{Operation, Resource, ResourceType};

use super::auto_create;
use super::describe_cluster::cluster_operations;
use super::visibility::{View, absence};
use crate::api::{Api, Call, Needs, changes};

pub struct Metadata;

impl Api for Metadata {
    type Request = MetadataRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=13;
    const NEEDS: Needs<Self::Request> = Needs::ItemByItem;

    async fn handle(call: &Call, request: MetadataRequest) -> MetadataResponse {
        let (node, image) = (&call.node, call.node.image());
        let creates =
            request.allow_auto_topic_creation && node.settings().get(&broker::AUTO_CREATE_TOPICS_ENABLE);
        let names = asked(&request, call.version).map(|asked| {
            let named = asked.iter().filter_map(|it| {
                call.topic_by_id(&image, TopicId(it.topic_id))
                    .ok()
                    .map(|it| it.name.as_str())
                    .or(it.name.as_deref().map(|it| it.as_str()))
            });
            Vec::from_iter(named)
        });
        let visible = match &names {
            Some(names) => call.permitted(Operation::Describe, ResourceType::Topic, names.clone()).await,
            None => call.visible(ResourceType::Topic, image.topics().map(|it| it.name.as_str())).await,
        };
        let missing = names
            .into_iter()
            .flatten()
            .filter(|name| creates && visible.has(name) && image.topic(name).is_none())
            .collect();
        let creatable = call.creatable(missing).await;
        let mut response = answer(View::of(call, &image, &visible), &request, call.version, |topic| {
            if creates {
                creatable.check(topic)?;
                changes::record_wish(call, topic);
                auto_create(call, topic.clone());
            }
            Ok(())
        });
        if request.include_cluster_authorized_operations && response.error_code == 0 {
            response.cluster_authorized_operations = cluster_operations(call).await;
        }
        if request.include_topic_authorized_operations && response.error_code == 0 {
            for topic in &mut response.topics {
                if let Some(name) = topic
                    .name
                    .as_ref()
                    .filter(|_| topic.error_code != KafkaError::TopicAuthorizationFailed.code())
                {
                    topic.topic_authorized_operations =
                        call.authorized_operations(Resource::topic(name)).await;
                }
            }
        }
        response
    }
}

const FIRST_VERSION_WITH_LISTENER_NOT_FOUND: i16 = 6;
const FIRST_VERSION_THAT_FINDS_BY_ID: i16 = 12;

/// `create` is called for each valid name that no topic has.
pub(super) fn answer(
    view: View,
    request: &MetadataRequest,
    version: i16,
    mut create: impl FnMut(&FullName) -> Result<(), KafkaError>,
) -> MetadataResponse {
    let (asked, denied) = (asked(request, version), KafkaError::TopicAuthorizationFailed);
    let mut unknown_ids = Vec::new();
    let mut topics = Vec::new();
    match asked.map(|asked| (asked, Asked::of(asked, version))) {
        None => topics.extend(
            view.image
                .topics()
                .filter(|it| view.topics.has(&it.name))
                .map(|topic| described(view, topic, version)),
        ),
        Some((asked, Asked::Nonsense)) => return refusal(asked),
        Some((_, Asked::Ids(ids))) => {
            for id in ids {
                match view.image.topic_by_id(id).filter(|topic| view.reach.has(&topic.name)) {
                    Some(topic) if !view.topics.has(&topic.name) => topics.push(failed(None, id, denied)),
                    Some(topic) => topics.push(described(view, topic, version)),
                    None => unknown_ids.push(failed(None, id, KafkaError::UnknownTopicId)),
                }
            }
        }
        Some((_, Asked::Names(names))) => topics.extend(names.into_iter().map(|name| {
            if !view.topics.has(name) {
                return failed(Some(name.clone()), TopicId::ZERO, denied);
            }
            if let Some(topic) = view.image.topic(name) {
                return described(view, topic, version);
            }
            let (full_name, mut error) = (FullName::new(name), absence(name));
            if error == KafkaError::UnknownTopicOrPartition {
                error = create(&full_name).err().unwrap_or(error);
            }
            failed(Some(name.clone()), TopicId::ZERO, error).with_is_internal(full_name.is_internal_topic())
        })),
    }
    topics.append(&mut unknown_ids);

    // The last broker to stop would otherwise list none, after which librdkafka never connects again.
    let are_all_fenced = view.brokers().all(|(broker, _)| broker.fenced);
    let brokers =
        view.brokers().filter(|(broker, _)| are_all_fenced || !broker.fenced).map(|(broker, endpoint)| {
            MetadataResponseBroker::default()
                .with_node_id(BrokerId(broker.id.0))
                .with_host(StrBytes::from_string(endpoint.host.clone()))
                .with_port(endpoint.port.into())
                .with_rack(broker.rack.clone().map(StrBytes::from_string))
        });
    MetadataResponse::default()
        .with_brokers(brokers.collect())
        .with_cluster_id(Some(StrBytes::from_string(view.cluster.to_string())))
        .with_controller_id(view.stand_in_controller())
        .with_topics(topics)
}

/// `None` is all. Version 0 has no null, and takes an empty list for that.
fn asked(request: &MetadataRequest, version: i16) -> Option<&[MetadataRequestTopic]> {
    request.topics.as_deref().filter(|topics| version > 0 || !topics.is_empty())
}

/// The topics of a request, each once. If any is given by id, the names count for nothing.
enum Asked<'a> {
    Names(Vec<&'a TopicName>),
    Ids(Vec<TopicId>),
    Nonsense,
}

impl<'a> Asked<'a> {
    fn of(topics: &'a [MetadataRequestTopic], version: i16) -> Self {
        let mut seen = HashSet::new();
        let ids = topics.iter().map(|topic| TopicId(topic.topic_id));
        let ids: Vec<_> = ids.filter(|&id| id != TopicId::ZERO && seen.insert(id)).collect();
        if !ids.is_empty() {
            return if version >= FIRST_VERSION_THAT_FINDS_BY_ID { Self::Ids(ids) } else { Self::Nonsense };
        }
        let mut seen = HashSet::new();
        let names = topics.iter().map(|topic| topic.name.as_ref()).filter(|&name| seen.insert(name));
        names.collect::<Option<_>>().map_or(Self::Nonsense, Self::Names)
    }
}

fn described(view: View, topic: &TopicImage, version: i16) -> MetadataResponseTopic {
    let partitions = topic
        .partitions
        .iter()
        .map(|(&index, image)| partition(view, image, version).with_partition_index(index));
    MetadataResponseTopic::default()
        .with_name(Some(TopicName(topic.name.to_wire())))
        .with_topic_id(topic.id.0)
        .with_is_internal(topic.name.is_internal_topic())
        .with_partitions(partitions.collect())
}

fn partition(view: View, partition: &PartitionImage, version: i16) -> MetadataResponsePartition {
    // Version 0 lists only the replicas that can be reached, and reports the others as an error.
    let listed = |nodes: &[NodeId]| -> Vec<BrokerId> {
        nodes.iter().filter(|&&id| version > 0 || view.is_reachable(id)).map(|id| BrokerId(id.0)).collect()
    };
    let (leader, replicas) = (view.leader(partition), listed(&partition.replicas));
    let error = match leader {
        Err(_) if version < FIRST_VERSION_WITH_LISTENER_NOT_FOUND => Some(KafkaError::LeaderNotAvailable),
        Err(error) => Some(error),
        Ok(_) => (replicas.len() < partition.replicas.len()).then_some(KafkaError::ReplicaNotAvailable),
    };
    MetadataResponsePartition::default()
        .with_error_code(error.map_or(0, |error| error.code()))
        .with_leader_id(leader.unwrap_or(BrokerId(-1)))
        .with_leader_epoch(partition.leader_epoch.0)
        .with_replica_nodes(replicas)
        .with_isr_nodes(listed(&partition.isr))
        .with_offline_replicas(view.offline_replicas(partition))
}

fn failed(name: Option<TopicName>, id: TopicId, error: KafkaError) -> MetadataResponseTopic {
    MetadataResponseTopic::default().with_name(name).with_topic_id(id.0).with_error_code(error.code())
}

fn refusal(asked: &[MetadataRequestTopic]) -> MetadataResponse {
    let error = KafkaError::InvalidRequest;
    let topics = asked
        .iter()
        .map(|topic| failed(Some(topic.name.clone().unwrap_or_default()), TopicId(topic.topic_id), error));
    MetadataResponse::default().with_topics(topics.collect()).with_error_code(error.code())
}
