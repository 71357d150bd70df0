//! Any request that this node's controller decides, whether it came directly or in an Envelope.

use std::marker::PhantomData;
use std::ops::RangeInclusive;
use std::sync::Arc;

use klamm_machines::controller::{Asked, Operation};
use klamm_protocol::{ApiError, KafkaError};
use klamm_security::acl;
use tokio::time::timeout;

use crate::api::forward::patience;
use crate::api::{Api, Call, Needs};
use crate::controller::Mutations;

pub struct Decided<R>(PhantomData<R>);

/// An operation as the controller listener serves it.
pub trait Served: Operation<Response: Send + 'static> + Send + Sync + 'static {
    /// What its sender must be allowed on the cluster. With `None`, [`Self::serve`] asks item by item.
    const ON_CLUSTER: Option<acl::Operation>;

    /// What must be done around the machine's decision. An error refuses the whole request.
    fn serve(self: Arc<Self>, call: &Call) -> impl Future<Output = Result<Self::Response, ApiError>> + Send {
        commit(call, self, None)
    }
}

impl<R: Served> Api for Decided<R> {
    type Request = R;
    const VERSIONS: RangeInclusive<i16> = R::VERSIONS.min..=R::VERSIONS.max;
    const NEEDS: Needs<R> = match R::ON_CLUSTER {
        Some(operation) => {
            Needs::Cluster(operation, |request, call, denial| request.refusal_in(call.version, &denial))
        }
        None => Needs::ItemByItem,
    };

    async fn handle(call: &Call, request: R) -> R::Response {
        let request = Arc::new(request);
        let decided = decide(call, request.clone()).await;
        decided.unwrap_or_else(|error| request.refusal_in(call.version, &error))
    }
}

/// After NOT_CONTROLLER or REQUEST_TIMED_OUT the request may yet take effect.
pub(super) async fn decide<R: Served>(call: &Call, request: Arc<R>) -> Result<R::Response, ApiError> {
    let patience = patience(request.timeout_ms());
    timeout(patience, request.serve(call)).await.unwrap_or_else(|_| {
        let message = format!("The quorum did not commit the change within {patience:?}. It still may.");
        Err(ApiError::new(KafkaError::RequestTimedOut, message))
    })
}

/// Hands the machine a request that has been authorized.
pub(in crate::api) async fn commit<R: Served>(
    call: &Call,
    request: Arc<R>,
    quota: Option<Mutations>,
) -> Result<R::Response, ApiError> {
    // What the nodes themselves ask for waits for no tenant.
    let _turn = match R::ON_CLUSTER {
        Some(acl::Operation::ClusterAction) => None,
        _ => Some(call.node.tenancy.controller.take(&call.standing.tenant.name).await),
    };
    let asked = Asked {
        principal: call.principal.clone(),
        reach: call.standing.reach.clone(),
        version: call.version,
        is_forwarded: call.is_forwarded,
        kraft_version: call.node.quorum.kraft_version(),
        mutations_left: None,
    };
    Ok(call.node.controller.perform(request, asked, quota).await?)
}
