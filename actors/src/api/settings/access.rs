//! Whose settings a client may see or change.

use klamm_config::ResourceKind;
use klamm_protocol::ApiError;
use klamm_security::acl::{Operation, Resource};

use crate::api::Call;

/// Whatever is no topic or group belongs to the cluster.
pub(super) async fn check(call: &Call, operation: Operation, code: i8, name: &str) -> Result<(), ApiError> {
    let resource = match ResourceKind::from_code(code) {
        Some(ResourceKind::Topic) => Resource::topic(name),
        Some(ResourceKind::Group) => Resource::group(name),
        _ => Resource::CLUSTER,
    };
    call.require(operation, resource).await
}
