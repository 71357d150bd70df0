//! ListConfigResources: the things that have settings.

use std::ops::RangeInclusive;

use klamm_config::ResourceKind::{self, Broker, BrokerLogger, ClientMetrics, Group, Topic};
use klamm_machines::image::{Image, ResourceType};
use klamm_protocol::KafkaError;
use klamm_protocol::messages::list_config_resources_response::ConfigResource;
use klamm_protocol::messages::{ListConfigResourcesRequest, ListConfigResourcesResponse};
use klamm_protocol::wire::StrBytes;
use klamm_security::acl::Operation;

use super::text;
use crate::api::needs::with_code;
use crate::api::{Api, Call, Needs};

pub struct ListConfigResources;

impl Api for ListConfigResources {
    type Request = ListConfigResourcesRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=1;
    const NEEDS: Needs<Self::Request> =
        Needs::Cluster(Operation::DescribeConfigs, with_code!(ListConfigResourcesResponse));

    async fn handle(call: &Call, request: ListConfigResourcesRequest) -> ListConfigResourcesResponse {
        list_config_resources(&call.node.image(), &call.listener, &request, call.version)
    }
}

/// Brokers are listed if they can be reached on `listener`, on which the request came.
pub(super) fn list_config_resources(
    image: &Image,
    listener: &str,
    request: &ListConfigResourcesRequest,
    version: i16,
) -> ListConfigResourcesResponse {
    // The first version was a call for metrics subscriptions alone.
    let known: &[_] =
        if version == 0 { &[ClientMetrics] } else { &[Group, ClientMetrics, BrokerLogger, Broker, Topic] };
    let asked = &request.resource_types;
    if !asked.iter().all(|code| known.iter().any(|kind| kind.code() == *code)) {
        return ListConfigResourcesResponse::default().with_error_code(KafkaError::UnsupportedVersion.code());
    }
    let wanted = known.iter().filter(|kind| asked.is_empty() || asked.contains(&kind.code()));
    let resources = wanted.flat_map(|&kind| {
        let resource =
            move |name| ConfigResource::default().with_resource_type(kind.code()).with_resource_name(name);
        names(image, listener, kind).into_iter().map(resource)
    });
    ListConfigResourcesResponse::default().with_config_resources(resources.collect())
}

fn names(image: &Image, listener: &str, kind: ResourceKind) -> Vec<StrBytes> {
    match kind {
        Topic => image.topics().map(|topic| topic.name.to_wire()).collect(),
        Group | ClientMetrics => {
            image.configured(ResourceType(kind.code())).map(|name| name.to_wire()).collect()
        }
        Broker | BrokerLogger => {
            let reachable = image.brokers().filter(|broker| broker.endpoint(listener).is_some());
            reachable.map(|broker| text(broker.id.to_string())).collect()
        }
    }
}
