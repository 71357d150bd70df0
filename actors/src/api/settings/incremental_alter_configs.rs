//! IncrementalAlterConfigs: changes some of a resource's settings.

use std::ops::RangeInclusive;

use klamm_config::{Edit, ResourceKind};
use klamm_protocol::ApiError;
use klamm_protocol::messages::incremental_alter_configs_response::AlterConfigsResourceResponse;
use klamm_protocol::messages::{IncrementalAlterConfigsRequest, IncrementalAlterConfigsResponse};
use klamm_security::acl::Operation;

use super::screening::{Manner, complete, screen};
use super::{Alteration, Local};
use crate::api::controller::Decided;
use crate::api::forward::forward_change;
use crate::api::{Api, Call, Needs};

pub struct IncrementalAlterConfigs;

impl Api for IncrementalAlterConfigs {
    type Request = IncrementalAlterConfigsRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=1;
    const NEEDS: Needs<Self::Request> = Needs::ItemByItem;

    async fn handle(call: &Call, request: IncrementalAlterConfigsRequest) -> IncrementalAlterConfigsResponse {
        alter(call, request, Operation::AlterConfigs).await
    }
}

async fn alter(
    call: &Call,
    mut request: IncrementalAlterConfigsRequest,
    on_loggers: Operation,
) -> IncrementalAlterConfigsResponse {
    let denied = request.take_denied(call, on_loggers).await;
    let (settings, image) = (call.node.settings(), call.node.image());
    let local =
        Local { settings: &settings, image: &image, telemetry: &call.node.telemetry, node: Some(&call.node) };
    let mut response =
        incremental_alter_configs(local, &request, async |open| forward_change(call, &open).await).await;
    if request.touches_tls() {
        call.node.security.tls.reload().await;
    }
    response.responses.extend(denied.responses);
    response
}

/// A controller sets its own log levels, and leaves every other check to its machine.
pub struct IncrementalAlterConfigsOnController;

impl Api for IncrementalAlterConfigsOnController {
    type Request = IncrementalAlterConfigsRequest;
    const VERSIONS: RangeInclusive<i16> = IncrementalAlterConfigs::VERSIONS;
    const NEEDS: Needs<Self::Request> = Needs::ItemByItem;

    async fn handle(
        call: &Call,
        mut request: IncrementalAlterConfigsRequest,
    ) -> IncrementalAlterConfigsResponse {
        let loggers =
            request.resources.extract_if(.., |it| it.resource_type == ResourceKind::BrokerLogger.code());
        let loggers = IncrementalAlterConfigsRequest::default()
            .with_resources(loggers.collect())
            .with_validate_only(request.validate_only);
        let mut response = alter(call, loggers, Operation::ClusterAction).await;
        if !request.resources.is_empty() {
            response.responses.extend(Decided::<Self::Request>::handle(call, request).await.responses);
        }
        response
    }
}

/// `forward` is given what the controller must decide, if there is any.
pub(super) async fn incremental_alter_configs<
    Reply: Future<Output = Result<IncrementalAlterConfigsResponse, ApiError>>,
>(
    local: Local<'_>,
    request: &IncrementalAlterConfigsRequest,
    forward: impl FnOnce(IncrementalAlterConfigsRequest) -> Reply,
) -> IncrementalAlterConfigsResponse {
    let resources = request.resources.iter().map(|resource| {
        let edits = resource.configs.iter().map(|config| {
            (
                config.name.as_str(),
                Edit::from_wire(&config.name, config.config_operation, config.value.as_deref()),
            )
        });
        ((resource.resource_type, resource.resource_name.as_str()), edits)
    });
    let screened = screen(local, Manner::Edit { validate_only: request.validate_only }, resources);

    let open = request.resources.iter().zip(&screened).filter(|(_, answer)| answer.is_none());
    let open: Vec<_> = open.map(|(resource, _)| resource.clone()).collect();
    let reply = if open.is_empty() {
        Ok(IncrementalAlterConfigsResponse::default())
    } else {
        forward(
            IncrementalAlterConfigsRequest::default()
                .with_validate_only(request.validate_only)
                .with_resources(open),
        )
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
    IncrementalAlterConfigsResponse::default().with_responses(responses.collect())
}
