//! The calls that only the active controller can decide.

mod decided;
mod envelope;

use klamm_protocol::messages::*;

use decided::Decided;
use envelope::Envelope;

use super::outcome::outcomes;
use super::{Apis, settings, topics};

/// Those that a broker passes on.
pub fn on_broker(apis: Apis) -> Apis {
    apis.with::<topics::CreateTopics>()
        .with::<topics::CreatePartitions>()
        .with::<topics::DeleteTopics>()
        .with::<settings::AlterConfigs>()
        .with::<settings::IncrementalAlterConfigs>()
}

pub fn on_controller(apis: Apis) -> Apis {
    apis.with::<Envelope>()
        .with::<topics::DescribeControllers>()
        .with::<Decided<BrokerRegistrationRequest>>()
        .with::<Decided<ControllerRegistrationRequest>>()
        .with::<Decided<BrokerHeartbeatRequest>>()
        .with::<Decided<AllocateProducerIdsRequest>>()
        .with::<Decided<CreateTopicsRequest>>()
        .with::<Decided<CreatePartitionsRequest>>()
        .with::<Decided<DeleteTopicsRequest>>()
        .with::<Decided<AlterConfigsRequest>>()
        .with::<Decided<IncrementalAlterConfigsRequest>>()
}

outcomes! {
    AllocateProducerIdsResponse[code]
    AlterConfigsResponse[responses[code]]
    BrokerHeartbeatResponse[code]
    BrokerRegistrationResponse[code]
    ControllerRegistrationResponse[code]
    CreatePartitionsResponse[results[code]]
    CreateTopicsResponse[topics[code]]
    DeleteTopicsResponse[responses[code]]
    EnvelopeResponse[code]
    IncrementalAlterConfigsResponse[responses[code]]
}
