//! Answers a request that this node makes of itself, without a socket.

use std::sync::Arc;

use klamm_protocol::messages::{ProduceRequest, RequestHeader, ResponseHeader};
use klamm_protocol::wire::{self, Request};

use super::{Call, Producing};
use crate::Node;
use crate::connection::{Closed, Output};
use crate::tenants::Standing;

/// The node must be a broker. No authorizer is asked, and no budget is charged.
pub(crate) async fn answer_own<R: Request>(
    node: &Arc<Node>,
    request: &R,
    version: i16,
) -> Result<R::Response, Closed> {
    let header = RequestHeader::default().with_request_api_key(R::KEY).with_request_api_version(version);
    let header = wire::encode(&header, wire::request_header_version(R::KEY, version))?;
    let frame = [header, wire::encode(request, version)?].concat();
    let (mut call, mut output, frame_bytes) = (node.listeners.own_call(node), Output::default(), frame.len());
    let body = call.begin(frame.into(), None)?;
    if call.is::<ProduceRequest>() {
        let mut producing = Producing::begin(&call, body, frame_bytes).await?;
        producing.finished().await;
        producing.answer(&call, &mut output)?;
    } else {
        call.answer(body, &mut output).await?;
    }
    let mut response = output.into_frame()?;
    wire::decode::<ResponseHeader>(&mut response, wire::response_header_version(R::KEY, version))?;
    Ok(wire::decode(&mut response, version)?)
}

impl Call {
    /// Makes it the node's own.
    pub(crate) fn into_own(mut self) -> Self {
        self.principal = self.node.tenancy.own_principal();
        (self.standing, self.is_own) = (Standing::own(&self.node), true);
        self
    }
}
