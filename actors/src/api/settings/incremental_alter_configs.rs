//! IncrementalAlterConfigs: changes some of a resource's settings.

use std::ops::RangeInclusive;

use klamm_config::{Edit, ResourceKind};
use klamm_protocol::ApiError;
use klamm_protocol::messages::{IncrementalAlterConfigsRequest, IncrementalAlterConfigsResponse};
use klamm_security::acl::Operation;

use super::screening::{Manner, screen};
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
    let local = Local::of(&call.node, &settings, &image);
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
    let screened =
        screen(local, Manner::Edit { validate_only: request.validate_only }, resources).finish(local).await;
    let reply = match request.undecided(&screened) {
        Some(open) => forward(open).await,
        None => Ok(IncrementalAlterConfigsResponse::default()),
    };
    request.respond(screened, reply)
}
