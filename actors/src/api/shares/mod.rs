//! The calls of share groups beyond membership: records, offsets, and the state that coordinators keep.

mod access;
mod acknowledge;
mod alter_offsets;
mod delete_offsets;
mod describe_offsets;
mod encode;
mod fetch;
mod gathering;
mod leaders;
mod state;
pub(super) mod state_work;

use klamm_protocol::messages::{
    DeleteShareGroupStateRequest, InitializeShareGroupStateRequest, ReadShareGroupStateRequest,
    ReadShareGroupStateSummaryRequest, ShareFetchRequest, WriteShareGroupStateRequest,
};

use state::ShareState;

use super::{Apis, Needs};

pub(super) fn on_broker(apis: Apis) -> Apis {
    apis.add::<ShareFetchRequest>(Needs::ItemByItem, fetch::VERSIONS, |call, body, output| {
        Box::pin(fetch::answer(call, body, output))
    })
    .with::<acknowledge::ShareAcknowledge>()
    .with::<describe_offsets::DescribeShareGroupOffsets>()
    .with::<alter_offsets::AlterShareGroupOffsets>()
    .with::<delete_offsets::DeleteShareGroupOffsets>()
    .with::<ShareState<InitializeShareGroupStateRequest>>()
    .with::<ShareState<ReadShareGroupStateRequest>>()
    .with::<ShareState<WriteShareGroupStateRequest>>()
    .with::<ShareState<DeleteShareGroupStateRequest>>()
    .with::<ShareState<ReadShareGroupStateSummaryRequest>>()
}
