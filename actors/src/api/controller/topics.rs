//! Creating, growing and deleting topics: which of a request's topics reach the machine, and at what pace.

use std::sync::Arc;

use klamm_machines::controller::Operation as _;
use klamm_protocol::messages::delete_topics_request::DeleteTopicState;
use klamm_protocol::messages::{
    CreatePartitionsRequest, CreateTopicsRequest, DeleteTopicsRequest, TopicName,
};
use klamm_protocol::{ApiError, KafkaError, TopicId};
use klamm_security::acl::{Operation, Resource, ResourceType};
use klamm_security::quota::Kind;

use super::decided::{Served, commit};
use super::policy::take_refused;
use crate::api::Call;
use crate::api::access::denial;
use crate::api::outcome::{Errors, Outcome};
use crate::controller::Mutations;

/// The first versions whose clients know THROTTLING_QUOTA_EXCEEDED.
const CREATE_TOPICS_KNOWS_QUOTAS: i16 = 6;
const CREATE_PARTITIONS_KNOWS_QUOTAS: i16 = 3;
const DELETE_TOPICS_KNOWS_QUOTAS: i16 = 5;

impl Served for CreateTopicsRequest {
    const ON_CLUSTER: Option<Operation> = None;

    async fn serve(self: Arc<Self>, call: &Call) -> Result<Self::Response, ApiError> {
        let permitted = call.creatable(self.topics.iter().map(|it| it.name.as_str()).collect()).await;
        let mut allowed = Self::clone(&self);
        let denied = Self::default()
            .with_topics(allowed.topics.extract_if(.., |it| !permitted.has(&it.name)).collect());
        let refused = take_refused(call, &mut allowed).await;
        let mut response = mutate(call, allowed, CREATE_TOPICS_KNOWS_QUOTAS).await?;
        response.topics.extend(refused.into_iter().flat_map(|it| it.topics));
        for created in response.topics.iter_mut().filter(|it| it.error_code == 0) {
            if !call.may_quietly(Operation::DescribeConfigs, Resource::topic(&created.name)).await {
                (created.num_partitions, created.replication_factor, created.configs) =
                    (-1, -1, Some(Vec::new()));
                created.topic_config_error_code = KafkaError::TopicAuthorizationFailed.code();
            }
        }
        response.topics.extend(denied.refusal(&denial(ResourceType::Topic)).topics);
        Ok(response)
    }
}

impl Served for CreatePartitionsRequest {
    const ON_CLUSTER: Option<Operation> = None;

    async fn serve(self: Arc<Self>, call: &Call) -> Result<Self::Response, ApiError> {
        let permitted = call
            .permitted(Operation::Alter, ResourceType::Topic, self.topics.iter().map(|it| it.name.as_str()))
            .await;
        let mut allowed = Self::clone(&self);
        let denied = Self::default()
            .with_topics(allowed.topics.extract_if(.., |it| !permitted.has(&it.name)).collect());
        let refused = take_refused(call, &mut allowed).await;
        let mut response = mutate(call, allowed, CREATE_PARTITIONS_KNOWS_QUOTAS).await?;
        response.results.extend(refused.into_iter().flat_map(|it| it.results));
        response.results.extend(denied.refusal(&denial(ResourceType::Topic)).results);
        Ok(response)
    }
}

impl Served for DeleteTopicsRequest {
    const ON_CLUSTER: Option<Operation> = None;

    async fn serve(self: Arc<Self>, call: &Call) -> Result<Self::Response, ApiError> {
        if call.may_quietly(Operation::Delete, Resource::CLUSTER).await {
            return mutate(call, Self::clone(&self), DELETE_TOPICS_KNOWS_QUOTAS).await;
        }
        let by_name: Vec<_> = self
            .topic_names
            .iter()
            .map(|name| DeleteTopicState::default().with_name(Some(name.clone())))
            .collect();
        let (mut allowed, mut refused) = (Self::default().with_timeout_ms(self.timeout_ms), Vec::new());
        for mut target in by_name.into_iter().chain(self.topics.clone()) {
            match check_deletion(call, &mut target).await {
                Ok(()) => allowed.topics.push(target),
                Err(error) => {
                    refused.extend(Self::default().with_topics(vec![target]).refusal(&error).responses)
                }
            }
        }
        let mut response = mutate(call, allowed, DELETE_TOPICS_KNOWS_QUOTAS).await?;
        response.responses.extend(refused);
        Ok(response)
    }
}

/// A refusal tells a topic's name, or that it does not exist, only to a client that may describe it.
async fn check_deletion(call: &Call, target: &mut DeleteTopicState) -> Result<(), ApiError> {
    let (image, id) = (call.node.image(), TopicId(target.topic_id));
    let name = match (&target.name, call.topic_by_id(&image, id).ok()) {
        (Some(name), _) => name.clone(),
        (None, Some(topic)) => TopicName(topic.name.to_wire()),
        // The machine refuses that.
        (None, None) if id == TopicId::ZERO => return Ok(()),
        (None, None) => {
            return Err(ApiError::new(KafkaError::UnknownTopicId, format!("No topic has the id {id}.")));
        }
    };
    let Err(denial) = call.require(Operation::Delete, Resource::topic(&name)).await else { return Ok(()) };
    if !call.may_quietly(Operation::Describe, Resource::topic(&name)).await {
        return Err(denial);
    }
    let exists = image.topic(&name).is_some();
    target.name = Some(name);
    Err(if exists {
        denial
    } else {
        ApiError::new(KafkaError::UnknownTopicOrPartition, "There is no such topic.")
    })
}

async fn mutate<R: Served<Response: Outcome>>(
    call: &Call,
    request: R,
    knows_quotas_from: i16,
) -> Result<R::Response, ApiError> {
    let refuses = call.version >= knows_quotas_from;
    let quota = call.meter(Kind::Mutations).map(|meter| Mutations { meter: meter.clone(), refuses });
    let mut response = commit(call, Arc::new(request), quota.clone()).await?;
    if let Some(quota) =
        quota.filter(|_| !refuses || Errors::has(&response, &[KafkaError::ThrottlingQuotaExceeded]))
    {
        response.throttle(quota.meter.overdrawn_ms().try_into().unwrap_or(i32::MAX));
    }
    Ok(response)
}
