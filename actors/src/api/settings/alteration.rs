//! What AlterConfigs and IncrementalAlterConfigs do alike, though their messages are of different types.

use klamm_config::ResourceKind;
use klamm_machines::controller::Operation as _;
use klamm_protocol::ApiError;
use klamm_protocol::messages::{
    AlterConfigsRequest, IncrementalAlterConfigsRequest, alter_configs_response,
    incremental_alter_configs_response,
};
use klamm_protocol::wire::Request;
use klamm_security::acl::Operation;

use super::access::check;
use super::screening::{Answer, complete};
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

    /// The part that screening has left to the controller, if there is any.
    fn undecided(&self, screened: &[Option<Answer>]) -> Option<Self>;

    /// Joins this node's answers with the controller's `reply`, in the order of the request.
    fn respond(
        &self,
        screened: Vec<Option<Answer>>,
        reply: Result<Self::Response, ApiError>,
    ) -> Self::Response;
}

macro_rules! alterations {
    ($($request:ident $answers:ident;)*) => {$(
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

            fn undecided(&self, screened: &[Option<Answer>]) -> Option<Self> {
                let open = self.resources.iter().zip(screened).filter(|(_, answer)| answer.is_none());
                let open: Vec<_> = open.map(|(resource, _)| resource.clone()).collect();
                (!open.is_empty()).then(|| Self::default().with_validate_only(self.validate_only).with_resources(open))
            }

            fn respond(&self, screened: Vec<Option<Answer>>, reply: Result<Self::Response, ApiError>) -> Self::Response {
                let decided = reply.as_ref().map(|reply| {
                    let answers = reply.responses.iter();
                    answers
                        .map(|it| ((it.resource_type, it.resource_name.as_str()), (it.error_code, it.error_message.clone())))
                        .collect()
                });
                let named = self.resources.iter().map(|it| (it.resource_type, it.resource_name.as_str()));
                let answers = self.resources.iter().zip(complete(named.zip(screened), decided));
                let responses = answers.map(|(resource, (code, message))| {
                    $answers::AlterConfigsResourceResponse::default()
                        .with_resource_type(resource.resource_type)
                        .with_resource_name(resource.resource_name.clone())
                        .with_error_code(code)
                        .with_error_message(message)
                });
                Self::Response::default().with_responses(responses.collect())
            }
        }
    )*};
}

alterations! {
    AlterConfigsRequest alter_configs_response;
    IncrementalAlterConfigsRequest incremental_alter_configs_response;
}
