//! The calls that only the active controller can decide.

mod decided;
mod envelope;
mod features;
mod forwarded;
mod policy;
mod settings;
mod topics;

use std::sync::Arc;

use klamm_protocol::messages::*;
use klamm_protocol::{ApiError, NodeId};
use klamm_security::acl::Operation;

pub(super) use decided::{Decided, Served, commit};
use envelope::Envelope;
pub(super) use envelope::enclose;
pub(super) use forwarded::Forwarded;

use super::outcome::outcomes;
use super::{Apis, Call};

/// Those that a broker passes on.
pub fn on_broker(apis: Apis) -> Apis {
    apis.with::<super::topics::CreateTopics>()
        .with::<super::topics::CreatePartitions>()
        .with::<super::topics::DeleteTopics>()
        .with::<super::settings::AlterConfigs>()
        .with::<super::settings::IncrementalAlterConfigs>()
        .with::<Forwarded<ElectLeadersRequest>>()
        .with::<Forwarded<AlterPartitionReassignmentsRequest>>()
        .with::<Forwarded<ListPartitionReassignmentsRequest, false>>()
        .with::<Forwarded<UpdateFeaturesRequest>>()
        .with::<Forwarded<UnregisterBrokerRequest>>()
        .with::<Forwarded<UnregisterControllerRequest>>()
}

pub fn on_controller(apis: Apis) -> Apis {
    apis.with::<Envelope>()
        .with::<super::topics::DescribeControllers>()
        .with::<super::settings::DescribeConfigs>()
        .with::<super::settings::IncrementalAlterConfigsOnController>()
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

/// Requests that need one operation on the cluster, and nothing more.
macro_rules! served {
    ($($operation:ident: $($request:ident),*;)*) => {$($(
        impl Served for $request {
            const ON_CLUSTER: Option<Operation> = Some(Operation::$operation);
        }
    )*)*};
}

served! {
    ClusterAction: AllocateProducerIdsRequest, AlterPartitionRequest, AssignReplicasToDirsRequest,
        BrokerRegistrationRequest, ControllerRegistrationRequest;
    Alter: AlterPartitionReassignmentsRequest, AlterUserScramCredentialsRequest, ElectLeadersRequest,
        UnregisterBrokerRequest, UnregisterControllerRequest;
    Describe: ListPartitionReassignmentsRequest;
}

impl Served for BrokerHeartbeatRequest {
    const ON_CLUSTER: Option<Operation> = Some(Operation::ClusterAction);

    async fn serve(self: Arc<Self>, call: &Call) -> Result<BrokerHeartbeatResponse, ApiError> {
        call.lifeline.get_or_init(|| call.node.controller.lifeline(NodeId(self.broker_id.0)));
        commit(call, self, None).await
    }
}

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
    IncrementalAlterConfigsResponse[responses[code]]
    ListPartitionReassignmentsResponse[code]
    UnregisterBrokerResponse[code]
    UnregisterControllerResponse[code]
    UpdateFeaturesResponse[code]
}

outcomes! {
    without throttle time:
    EnvelopeResponse[code]
}
