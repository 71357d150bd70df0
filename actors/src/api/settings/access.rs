//! Whose settings a client may see or change.

use klamm_config::ResourceKind;
use klamm_machines::controller::Operation as _;
use klamm_protocol::ApiError;
use klamm_protocol::messages::{AlterConfigsRequest, IncrementalAlterConfigsRequest};
use klamm_protocol::wire::Request;
use klamm_security::acl::{Operation, Resource};

use crate::api::Call;

/// Either call that changes settings.
pub(in crate::api) trait Alteration: Request {
    /// Takes out the resources that may not be changed, and gives their answers.
    fn take_denied(
        &mut self,
        call: &Call,
        on_loggers: Operation,
    ) -> impl Future<Output = Self::Response> + Send;

    fn touches_tls(&self) -> bool;
}

macro_rules! alterations {
    ($($request:ident)*) => {$(
        impl Alteration for $request {
            async fn take_denied(&mut self, call: &Call, on_loggers: Operation) -> Self::Response {
                let mut response = Self::Response::default();
                for it in std::mem::take(&mut self.resources) {
                    let is_logger = it.resource_type == ResourceKind::BrokerLogger.code();
                    let operation = if is_logger { on_loggers } else { Operation::AlterConfigs };
                    match check(call, operation, it.resource_type, &it.resource_name).await {
                        Ok(()) => self.resources.push(it),
                        Err(denial) => response.responses.extend(Self::default().with_resources(vec![it]).refusal(&denial).responses),
                    }
                }
                response
            }

            fn touches_tls(&self) -> bool {
                !self.validate_only && self.resources.iter().flat_map(|it| &it.configs).any(|it| it.name.contains("ssl."))
            }
        }
    )*};
}

alterations!(AlterConfigsRequest IncrementalAlterConfigsRequest);

/// Whatever is no topic or group belongs to the cluster.
pub(super) async fn check(call: &Call, operation: Operation, code: i8, name: &str) -> Result<(), ApiError> {
    let resource = match ResourceKind::from_code(code) {
        Some(ResourceKind::Topic) => Resource::topic(name),
        Some(ResourceKind::Group) => Resource::group(name),
        _ => Resource::CLUSTER,
    };
    call.require(operation, resource).await
}
