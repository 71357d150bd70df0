//! Any request that the controller machine decides, sent straight to a controller.

use std::marker::PhantomData;
use std::ops::RangeInclusive;
use std::sync::Arc;

use klamm_machines::controller::{Asked, Operation};
use klamm_protocol::{ApiError, KafkaError};
use tokio::time::timeout;

use crate::Node;
use crate::api::forward::patience;
use crate::api::{Api, Call};

pub struct Decided<R>(PhantomData<R>);

/// An operation as the controller listener serves it.
pub trait Served: Operation<Response: Send> + Send + Sync + 'static {
    /// What must be done outside the machine before it decides. An error refuses the request.
    fn prepare(&self, _node: &Node, _asked: Asked) -> impl Future<Output = Result<(), ApiError>> + Send {
        std::future::ready(Ok(()))
    }
}

impl<R: Served> Api for Decided<R> {
    type Request = R;
    const VERSIONS: RangeInclusive<i16> = R::VERSIONS.min..=R::VERSIONS.max;

    async fn handle(call: &Call, request: R) -> R::Response {
        let request = Arc::new(request);
        let decided = decide(&call.node, request.clone(), call.version, false).await;
        decided.unwrap_or_else(|error| request.refusal_in(call.version, &error))
    }
}

/// After NOT_CONTROLLER or REQUEST_TIMED_OUT the request may yet take effect.
pub(super) async fn decide<R: Served>(
    node: &Node,
    request: Arc<R>,
    version: i16,
    is_forwarded: bool,
) -> Result<R::Response, ApiError> {
    let asked = Asked { version, is_forwarded, kraft_version: node.quorum.kraft_version() };
    let patience = patience(request.timeout_ms());
    let decided = async {
        request.prepare(node, asked).await?;
        Ok(node.controller.perform(request, asked).await?)
    };
    timeout(patience, decided).await.unwrap_or_else(|_| {
        let message = format!("The quorum did not commit the change within {patience:?}. It still may.");
        Err(ApiError::new(KafkaError::RequestTimedOut, message))
    })
}
