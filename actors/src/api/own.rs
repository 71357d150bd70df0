//! Answers a request that this node makes of itself, without a socket.

use std::sync::Arc;

use klamm_protocol::messages::ProduceRequest;
use klamm_protocol::wire::{Request, StrBytes};

use super::headers::{decode_response, encode_request};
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
    let frame = encode_request(request, version, Some(StrBytes::default()))?;
    let (mut call, mut output, frame_bytes) = (node.listeners.own_call(node), Output::default(), frame.len());
    let body = call.begin(frame, None)?;
    if call.is::<ProduceRequest>() {
        let mut producing = Producing::begin(&call, body, frame_bytes).await?;
        producing.finished().await;
        producing.answer(&call, &mut output)?;
    } else {
        call.answer(body, &mut output).await?;
    }
    Ok(decode_response::<R>(output.into_frame()?, version)?)
}

impl Call {
    /// Makes it the node's own.
    pub(crate) fn into_own(mut self) -> Self {
        self.principal = self.node.tenancy.own_principal();
        (self.standing, self.is_own) = (Standing::own(&self.node), true);
        self
    }
}
