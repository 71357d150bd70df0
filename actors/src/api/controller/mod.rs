//! The calls that only the active controller can decide.

mod decided;
mod envelope;
mod features;
mod forwarded;

use klamm_protocol::messages::*;

pub(super) use decided::Decided;
use decided::Served;
use envelope::Envelope;
use forwarded::Forwarded;

use super::outcome::outcomes;
use super::{Apis, settings, topics};

/// Those that a broker passes on.
pub fn on_broker(apis: Apis) -> Apis {
    apis.with::<topics::CreateTopics>()
        .with::<topics::CreatePartitions>()
        .with::<topics::DeleteTopics>()
        .with::<settings::AlterConfigs>()
        .with::<settings::IncrementalAlterConfigs>()
        .with::<Forwarded<ElectLeadersRequest>>()
        .with::<Forwarded<AlterPartitionReassignmentsRequest>>()
        .with::<Forwarded<ListPartitionReassignmentsRequest, false>>()
        .with::<Forwarded<UpdateFeaturesRequest>>()
        .with::<Forwarded<UnregisterBrokerRequest>>()
        .with::<Forwarded<UnregisterControllerRequest>>()
}

pub fn on_controller(apis: Apis) -> Apis {
    apis.with::<Envelope>()
        .with::<topics::DescribeControllers>()
        .with::<settings::DescribeConfigs>()
        .with::<settings::IncrementalAlterConfigsOnController>()
        .with::<Decided<BrokerRegistrationRequest>>()
        .with::<Decided<ControllerRegistrationRequest>>()
        .with::<Decided<BrokerHeartbeatRequest>>()
        .with::<Decided<AllocateProducerIdsRequest>>()
        .with::<Decided<AlterPartitionRequest>>()
        .with::<Decided<AssignReplicasToDirsRequest>>()
        .with::<Decided<CreateTopicsRequest>>()
        .with::<Decided<CreatePartitionsRequest>>()
        .with::<Decided<DeleteTopicsRequest>>()
        .with::<Decided<AlterConfigsRequest>>()
        .with::<Decided<ElectLeadersRequest>>()
        .with::<Decided<AlterPartitionReassignmentsRequest>>()
        .with::<Decided<ListPartitionReassignmentsRequest>>()
        .with::<Decided<UpdateFeaturesRequest>>()
        .with::<Decided<UnregisterBrokerRequest>>()
        .with::<Decided<UnregisterControllerRequest>>()
}

impl Served for AllocateProducerIdsRequest {}
impl Served for AlterConfigsRequest {}
impl Served for AlterPartitionRequest {}
impl Served for AlterPartitionReassignmentsRequest {}
impl Served for AssignReplicasToDirsRequest {}
impl Served for BrokerHeartbeatRequest {}
impl Served for BrokerRegistrationRequest {}
impl Served for ControllerRegistrationRequest {}
impl Served for CreatePartitionsRequest {}
impl Served for CreateTopicsRequest {}
impl Served for DeleteTopicsRequest {}
impl Served for ElectLeadersRequest {}
impl Served for IncrementalAlterConfigsRequest {}
impl Served for ListPartitionReassignmentsRequest {}
impl Served for UnregisterBrokerRequest {}
impl Served for UnregisterControllerRequest {}

outcomes! {
    AllocateProducerIdsResponse[code]
    AlterConfigsResponse[responses[code]]
    AlterPartitionReassignmentsResponse[code responses[partitions[code]]]
    AlterPartitionResponse[code topics[partitions[code]]]
    AssignReplicasToDirsResponse[code directories[topics[partitions[code]]]]
    BrokerHeartbeatResponse[code]
    BrokerRegistrationResponse[code]
    ControllerRegistrationResponse[code]
    CreatePartitionsResponse[results[code]]
    CreateTopicsResponse[topics[code]]
    DeleteTopicsResponse[responses[code]]
    ElectLeadersResponse[code replica_election_results[partition_result[code]]]
    EnvelopeResponse[code]
    IncrementalAlterConfigsResponse[responses[code]]
    ListPartitionReassignmentsResponse[code]
    UnregisterBrokerResponse[code]
    UnregisterControllerResponse[code]
    UpdateFeaturesResponse[code]
}
