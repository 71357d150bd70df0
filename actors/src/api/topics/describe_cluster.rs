//! DescribeCluster: a broker's listener lists the brokers, and a controller's the controllers.

use std::ops::RangeInclusive;

use klamm_machines::image::Endpoint;
use klamm_protocol::messages::describe_cluster_response::DescribeClusterBroker;
use klamm_protocol::messages::{BrokerId, DescribeClusterRequest, DescribeClusterResponse};
use klamm_protocol::wire::StrBytes;
use klamm_protocol::{KafkaError, NodeId};
use klamm_security::acl::{Operation, Resource};

use super::visibility::View;
use crate::api::access::Permitted;
use crate::api::outcome::refusal;
use crate::api::{Api, Call, Needs};

const BROKERS: i8 = 1;
const CONTROLLERS: i8 = 2;

pub struct DescribeBrokers;

impl Api for DescribeBrokers {
    type Request = DescribeClusterRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=2;
    const NEEDS: Needs<Self::Request> = Needs::Nothing;

    async fn handle(call: &Call, request: DescribeClusterRequest) -> DescribeClusterResponse {
        let image = call.node.image();
        let topics = Permitted::ALL;
        let view = View::of(call, &image, &topics);
        let listed = view.brokers().filter(|(broker, _)| !broker.fenced || request.include_fenced_brokers);
        let brokers = listed.map(|(broker, endpoint)| {
            let rack = broker.rack.clone().map(StrBytes::from_string);
            node(broker.id, endpoint).with_rack(rack).with_is_fenced(broker.fenced)
        });
        let brokers = brokers.collect();
        answer(call, &request, BROKERS, brokers, view.stand_in_controller()).await
    }
}

pub struct DescribeControllers;

impl Api for DescribeControllers {
    type Request = DescribeClusterRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=2;
    const NEEDS: Needs<Self::Request> = Needs::Cluster(Operation::Alter, |_, _, denial| refusal(denial));

    async fn handle(call: &Call, request: DescribeClusterRequest) -> DescribeClusterResponse {
        let image = call.node.image();
        let listener = &*call.listener;
        let listed = image.controllers().filter_map(|it| Some(node(it.id, it.endpoint(listener)?)));
        let controllers: Vec<_> = listed.collect();
        let leader = call.node.quorum.leader().leader.map(|id| BrokerId(id.0));
        let leader = leader.filter(|&id| controllers.iter().any(|listed| listed.broker_id == id));
        answer(call, &request, CONTROLLERS, controllers, leader.unwrap_or(BrokerId(-1))).await
    }
}

async fn answer(
    call: &Call,
    request: &DescribeClusterRequest,
    served: i8,
    nodes: Vec<DescribeClusterBroker>,
    controller: BrokerId,
) -> DescribeClusterResponse {
    let response = DescribeClusterResponse::default();
    if request.endpoint_type != served {
        let (error, message) = match request.endpoint_type {
            BROKERS => {
                (KafkaError::MismatchedEndpointType, "This is a controller's listener. Connect to a broker.")
            }
            CONTROLLERS => {
                (KafkaError::MismatchedEndpointType, "This is a broker's listener. Connect to a controller.")
            }
            _ => (
                KafkaError::UnsupportedEndpointType,
                "The endpoint type is neither broker (1) nor controller (2).",
            ),
        };
        // Version 0 knows neither error.
        let error = if call.version == 0 { KafkaError::InvalidRequest } else { error };
        return response.with_error_code(error.code()).with_error_message(Some(message.into()));
    }
    let operations =
        if request.include_cluster_authorized_operations { cluster_operations(call).await } else { i32::MIN };
    response
        .with_endpoint_type(served)
        .with_cluster_id(StrBytes::from_string(call.node.cluster_id.to_string()))
        .with_controller_id(controller)
        .with_brokers(nodes)
        .with_cluster_authorized_operations(operations)
}

/// Only a client that may describe the cluster is told.
pub(super) async fn cluster_operations(call: &Call) -> i32 {
    match call.may(Operation::Describe, Resource::CLUSTER).await {
        true => call.authorized_operations(Resource::CLUSTER).await,
        false => 0,
    }
}

fn node(id: NodeId, endpoint: &Endpoint) -> DescribeClusterBroker {
    DescribeClusterBroker::default()
        .with_broker_id(BrokerId(id.0))
        .with_host(StrBytes::from_string(endpoint.host.clone()))
        .with_port(endpoint.port.into())
}
