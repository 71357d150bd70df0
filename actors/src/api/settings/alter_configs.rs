//! AlterConfigs: replaces all of a resource's settings.

use std::ops::RangeInclusive;

use klamm_config::Edit;
use klamm_protocol::ApiError;
use klamm_protocol::messages::alter_configs_response::AlterConfigsResourceResponse;
use klamm_protocol::messages::{AlterConfigsRequest, AlterConfigsResponse};
use klamm_security::acl::Operation;

use super::screening::{Manner, complete, screen};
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
        let local = Local {
            settings: &settings,
            image: &image,
            telemetry: &call.node.telemetry,
            node: Some(&call.node),
        };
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
    let screened = screen(local, Manner::Replace, resources);

    let open = request.resources.iter().zip(&screened).filter(|(_, answer)| answer.is_none());
    let open: Vec<_> = open.map(|(resource, _)| resource.clone()).collect();
    let reply = if open.is_empty() {
        Ok(AlterConfigsResponse::default())
    } else {
        forward(AlterConfigsRequest::default().with_validate_only(request.validate_only).with_resources(open))
            .await
    };

    let decided = reply.as_ref().map(|reply| {
        let answers = reply.responses.iter();
        answers
            .map(|it| {
                ((it.resource_type, it.resource_name.as_str()), (it.error_code, it.error_message.clone()))
            })
            .collect()
    });
    let named = request.resources.iter().map(|it| (it.resource_type, it.resource_name.as_str()));
    let answers = request.resources.iter().zip(complete(named.zip(screened), decided));
    let responses = answers.map(|(resource, (code, message))| {
        AlterConfigsResourceResponse::default()
            .with_resource_type(resource.resource_type)
            .with_resource_name(resource.resource_name.clone())
            .with_error_code(code)
            .with_error_message(message)
    });
    AlterConfigsResponse::default().with_responses(responses.collect())
}
