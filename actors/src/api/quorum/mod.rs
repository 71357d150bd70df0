//! The calls about the metadata quorum.

mod describe_quorum;

use klamm_protocol::messages::*;

use describe_quorum::DescribeQuorum;

use super::Apis;
use super::outcome::outcomes;

pub fn on_broker(apis: Apis) -> Apis {
    apis.with::<DescribeQuorum>()
}

pub fn on_controller(apis: Apis) -> Apis {
    apis.with::<DescribeQuorum>()
}

outcomes! {
    DescribeQuorumResponse[code topics[partitions[code]]]
}
