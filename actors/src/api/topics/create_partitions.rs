//! CreatePartitions, which a broker forwards to the controller.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use klamm_machines::controller::Operation;
use klamm_protocol::messages::{CreatePartitionsRequest, CreatePartitionsResponse};

use crate::api::catching_up::await_image;
use crate::api::forward::forward_within;
use crate::api::{Api, Call, Needs};

pub struct CreatePartitions;

impl Api for CreatePartitions {
    type Request = CreatePartitionsRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=3;
    const NEEDS: Needs<Self::Request> = Needs::AsTheControllerSays;

    async fn handle(call: &Call, request: CreatePartitionsRequest) -> CreatePartitionsResponse {
        let forwarded = forward_within(call, &request, request.timeout_ms).await;
        let response = forwarded.unwrap_or_else(|error| request.refusal(&error));
        let grown: HashSet<_> =
            response.results.iter().filter(|it| it.error_code == 0).map(|it| &it.name).collect();
        if !request.validate_only && !grown.is_empty() {
            await_image(&call.node, |image| {
                let mut wanted = request.topics.iter().filter(|wanted| grown.contains(&wanted.name));
                wanted
                    .all(|it| image.topic(&it.name).is_some_and(|topic| topic.partition_count() >= it.count))
            })
            .await;
        }
        response
    }
}
