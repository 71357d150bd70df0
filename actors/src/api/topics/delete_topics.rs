//! DeleteTopics, which a broker forwards to the controller.

use std::ops::RangeInclusive;

use klamm_machines::controller::Operation;
use klamm_protocol::messages::{DeleteTopicsRequest, DeleteTopicsResponse};

use crate::api::catching_up::await_image;
use crate::api::forward::forward_within;
use crate::api::{Api, Call, Needs};

pub struct DeleteTopics;

impl Api for DeleteTopics {
    type Request = DeleteTopicsRequest;
    const VERSIONS: RangeInclusive<i16> = 1..=6;
    const NEEDS: Needs<Self::Request> = Needs::AsTheControllerSays;

    async fn handle(call: &Call, request: DeleteTopicsRequest) -> DeleteTopicsResponse {
        let forwarded = forward_within(call, &request, request.timeout_ms).await;
        let response = forwarded.unwrap_or_else(|error| request.refusal(&error));
        let deleted =
            || response.responses.iter().filter(|topic| topic.error_code == 0).flat_map(|topic| &topic.name);
        if deleted().next().is_some() {
            await_image(&call.node, |image| deleted().all(|name| image.topic(name).is_none())).await;
        }
        response
    }
}
