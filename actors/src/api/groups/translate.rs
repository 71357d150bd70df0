//! Between the wire's types and a group's, which never hold on to a request's buffer.

use std::net::IpAddr;

use klamm_machines::group::{Beat, Membership, Text};
use klamm_protocol::wire::StrBytes;
pub use klamm_protocol::wire::text as wire;
use klamm_security::acl::JavaAddress;

use crate::api::Call;

pub fn beat<R>(call: &Call, request: R) -> Beat<R> {
    let client_id = call.client_id.as_ref().map(text).unwrap_or_default();
    Beat {
        principal: call.principal().as_str().into(),
        request,
        version: call.version,
        client_id,
        client_host: java_host(call.client_address).into(),
        sighting: None,
    }
}

/// An address as Java prints it, which is what tools and stored records have.
pub fn java_host(address: IpAddr) -> String {
    format!("/{}", JavaAddress(address.to_canonical()))
}

pub fn membership(member_id: &StrBytes, instance_id: Option<&StrBytes>, generation: i32) -> Membership {
    Membership { member_id: text(member_id), instance_id: instance_id.map(text), generation }
}

pub fn text(wire: &StrBytes) -> Text {
    wire.as_str().into()
}
