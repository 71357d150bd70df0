//! Changing settings: which of a request's resources reach the machine.

use std::sync::Arc;

use klamm_protocol::ApiError;
use klamm_protocol::messages::{AlterConfigsRequest, IncrementalAlterConfigsRequest};
use klamm_security::acl::Operation;

use super::decided::{Served, commit};
use crate::api::Call;
use crate::api::settings::Alteration;

macro_rules! alterations {
    ($($request:ident)*) => {$(
        impl Served for $request {
            const ON_CLUSTER: Option<Operation> = None;

            async fn serve(self: Arc<Self>, call: &Call) -> Result<Self::Response, ApiError> {
                let mut allowed = Self::clone(&self);
                let denied = allowed.take_denied(call, Operation::AlterConfigs).await;
                let mut response = commit(call, Arc::new(allowed), None).await?;
                response.responses.extend(denied.responses);
                Ok(response)
            }
        }
    )*};
}

alterations!(AlterConfigsRequest IncrementalAlterConfigsRequest);
