//! CreateTopics, which a broker forwards to the controller.

use std::ops::RangeInclusive;

use klamm_machines::controller::Operation;
use klamm_protocol::messages::{CreateTopicsRequest, CreateTopicsResponse};

use crate::api::catching_up::await_image;
use crate::api::forward::forward_within;
use crate::api::{Api, Call, Needs};

pub struct CreateTopics;

impl Api for CreateTopics {
    type Request = CreateTopicsRequest;
    const VERSIONS: RangeInclusive<i16> = 2..=7;
    const NEEDS: Needs<Self::Request> = Needs::AsTheControllerSays;

    async fn handle(call: &Call, request: CreateTopicsRequest) -> CreateTopicsResponse {
        let forwarded = forward_within(call, &request, request.timeout_ms).await;
        let response = forwarded.unwrap_or_else(|error| request.refusal(&error));
        let created = || response.topics.iter().filter(|topic| topic.error_code == 0);
        if !request.validate_only && created().next().is_some() {
            await_image(&call.node, |image| created().all(|topic| image.topic(&topic.name).is_some())).await;
        }
        response
    }
}
