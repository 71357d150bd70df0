//! What a request needs of the authorizer before its handler runs.

use klamm_protocol::ApiError;
use klamm_protocol::wire::Request;
use klamm_security::acl::{Operation, Resource};

use super::Call;

pub enum Needs<R: Request> {
    /// Whoever has got past the listener may ask.
    Nothing,
    /// One thing, without which all of the request is refused. The handler may ask for more.
    Group(Operation, Name<R>, Refuse<R>),
    TransactionalId(Operation, Name<R>, Refuse<R>),
    Cluster(Operation, Refuse<R>),
    /// The handler asks about each topic, group or id, and answers for each.
    ItemByItem,
    /// It is passed on in the client's name, and the controller asks.
    AsTheControllerSays,
}

type Name<R> = fn(&R) -> &str;
type Refuse<R> = fn(&R, &Call, ApiError) -> <R as Request>::Response;

impl<R: Request> Needs<R> {
    /// The response that refuses the request, unless the handler may run.
    pub async fn refusal(&self, call: &Call, request: &R) -> Option<R::Response> {
        let (operation, resource, refuse) = match *self {
            Self::Nothing | Self::ItemByItem | Self::AsTheControllerSays => return None,
            Self::Group(operation, name, refuse) => (operation, Resource::group(name(request)), refuse),
            Self::TransactionalId(operation, name, refuse) => {
                (operation, Resource::transactional_id(name(request)), refuse)
            }
            Self::Cluster(operation, refuse) => (operation, Resource::CLUSTER, refuse),
        };
        call.require(operation, resource).await.err().map(|denial| refuse(request, call, denial))
    }

    /// Nodes send it to each other, so no quota may hold it up.
    pub fn is_between_nodes(&self) -> bool {
        matches!(self, Self::Cluster(Operation::ClusterAction, _))
    }
}

/// A refusal for a response that has one error code for all of the request.
macro_rules! with_code {
    ($response:ty) => {
        |_, _, denial| <$response>::default().with_error_code(denial.code())
    };
}
pub(super) use with_code;
