//! Changing settings: which of a request's resources reach the machine.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_config::{KLAMM_PREFIX, ResourceKind};
use klamm_protocol::messages::incremental_alter_configs_request::AlterableConfig;
use klamm_protocol::messages::{AlterConfigsRequest, IncrementalAlterConfigsRequest};
use klamm_protocol::{ApiError, KafkaError};
use klamm_security::acl::Operation;

use super::decided::{Served, commit};
use super::policy::take_refused;
use crate::Node;
use crate::api::Call;
use crate::api::settings::Alteration;

macro_rules! alterations {
    ($($request:ident $is_deletion:expr;)*) => {$(
        impl Served for $request {
            const ON_CLUSTER: Option<Operation> = None;

            async fn serve(self: Arc<Self>, call: &Call) -> Result<Self::Response, ApiError> {
                let mut allowed = Self::clone(&self);
                let denied = allowed.take_denied(call, Operation::AlterConfigs).await;
                let refused = take_refused(call, &mut allowed).await;
                let shared = allowed.resources.iter().filter(|it| it.resource_type == ResourceKind::Broker.code() && it.resource_name.is_empty());
                let edits = shared.flat_map(|it| &it.configs).map(|it| (it.name.as_str(), it.value.as_deref().filter(|_| !$is_deletion(it))));
                check_tenants(&call.node, edits.collect())?;
                let mut response = commit(call, Arc::new(allowed), None).await?;
                response.responses.extend(refused.into_iter().chain([denied]).flat_map(|it| it.responses));
                Ok(response)
            }
        }
    )*};
}

alterations! {
    AlterConfigsRequest |_| false;
    IncrementalAlterConfigsRequest |it: &AlterableConfig| it.config_operation == DELETE;
}

const DELETE: i8 = 1;

/// Only the controller hears from every node, and so knows whom a hidden namespace would shut out.
fn check_tenants(node: &Node, edits: BTreeMap<&str, Option<&str>>) -> Result<(), ApiError> {
    if !edits.keys().any(|key| key.starts_with(KLAMM_PREFIX)) {
        return Ok(());
    }
    let (image, before) = (node.image(), node.settings());
    let current = image.broker_overrides(None);
    let kept = current.iter().filter(|(key, _)| !edits.contains_key(key));
    let after =
        before.with_dynamic(kept.chain(edits.iter().filter_map(|(key, value)| Some((*key, (*value)?)))), []);
    if after.tenants() == before.tenants() {
        return Ok(());
    }
    node.tenancy.check(after.tenants()).map_err(|error| ApiError::new(KafkaError::InvalidRequest, error.0))
}
