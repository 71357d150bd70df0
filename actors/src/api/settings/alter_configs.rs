//! AlterConfigs: replaces all of a resource's settings.

use std::ops::RangeInclusive;

use klamm_config::Edit;
use klamm_protocol::ApiError;
use klamm_protocol::messages::{AlterConfigsRequest, AlterConfigsResponse};
use klamm_security::acl::Operation;

use super::screening::{Manner, screen};
use super::{Alteration, Local};
use crate::api::forward::forward_change;
use crate::api::{Api, Call, Needs};

pub struct AlterConfigs;

impl Api for AlterConfigs {
    type Request = AlterConfigsRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=2;
    const NEEDS: Needs<Self::Request> = Needs::ItemByItem;

    async fn handle(call: &Call, mut request: AlterConfigsRequest) -> AlterConfigsResponse {
        let denied = request.take_denied(call, Operation::AlterConfigs).await;
        let (settings, image) = (call.node.settings(), call.node.image());
        let local = Local::of(&call.node, &settings, &image);
        let mut response =
            alter_configs(local, &request, async |open| forward_change(call, &open).await).await;
        if request.touches_tls() {
            call.node.security.tls.reload().await;
        }
        response.responses.extend(denied.responses);
        response
    }
}

/// `forward` is given what the controller must decide, if there is any.
pub(super) async fn alter_configs<Reply: Future<Output = Result<AlterConfigsResponse, ApiError>>>(
    local: Local<'_>,
    request: &AlterConfigsRequest,
    forward: impl FnOnce(AlterConfigsRequest) -> Reply,
) -> AlterConfigsResponse {
    let resources = request.resources.iter().map(|resource| {
        let edits = resource
            .configs
            .iter()
            .map(|config| (config.name.as_str(), Edit::set(&config.name, config.value.as_deref())));
        ((resource.resource_type, resource.resource_name.as_str()), edits)
    });
    let screened = screen(local, Manner::Replace, resources).finish(local).await;
    let reply = match request.undecided(&screened) {
        Some(open) => forward(open).await,
        None => Ok(AlterConfigsResponse::default()),
    };
    request.respond(screened, reply)
}
