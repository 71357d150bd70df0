//! AddOffsetsToTxn: adds a group's partition of `__consumer_offsets` to a transaction.

use std::ops::RangeInclusive;

use klamm_config::broker;
use klamm_machines::shard::partition_for;
use klamm_machines::transaction::{Protocol, Request};
use klamm_protocol::messages::{AddOffsetsToTxnRequest, AddOffsetsToTxnResponse};
use klamm_protocol::{FullName, OFFSETS_TOPIC, TopicPartition};
use klamm_security::acl::{Operation, Resource};

use super::{FIRST_VERSION_WITH_FENCED, ask, producer};
use crate::api::needs::with_code;
use crate::api::outcome::code;
use crate::api::{Api, Call, Needs};
use crate::coordinator::home_of;

pub struct AddOffsetsToTxn;

impl Api for AddOffsetsToTxn {
    type Request = AddOffsetsToTxnRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=4;
    const NEEDS: Needs<Self::Request> = Needs::TransactionalId(
        Operation::Write,
        |request| &request.transactional_id,
        with_code!(AddOffsetsToTxnResponse),
    );

    async fn handle(call: &Call, request: AddOffsetsToTxnRequest) -> AddOffsetsToTxnResponse {
        if let Err(denial) = call.require(Operation::Read, Resource::group(&request.group_id)).await {
            return AddOffsetsToTxnResponse::default().with_error_code(denial.code());
        }
        let group = FullName::new(&request.group_id);
        // The topic may not be made until the producer looks for the group's coordinator.
        let planned =
            || partition_for(&group, call.node.settings().get(&broker::OFFSETS_TOPIC_NUM_PARTITIONS) as _);
        let index =
            home_of(&call.node.image(), OFFSETS_TOPIC, &group).map_or_else(planned, |(index, _)| index);
        let add = Request::Add {
            producer: producer(request.producer_id.0, request.producer_epoch),
            partitions: vec![TopicPartition { topic: FullName::new(OFFSETS_TOPIC), index }],
            protocol: Protocol::Classic,
        };
        let reply = ask(call, &request.transactional_id, add, FIRST_VERSION_WITH_FENCED).await;
        AddOffsetsToTxnResponse::default().with_error_code(code(&reply))
    }
}
