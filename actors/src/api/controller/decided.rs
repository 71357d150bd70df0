//! Any request that the controller machine decides, sent straight to a controller.

use std::marker::PhantomData;
use std::ops::RangeInclusive;
use std::sync::Arc;

use klamm_machines::controller::Operation;

use crate::api::{Api, Call};

pub struct Decided<R>(PhantomData<R>);

impl<R: Operation<Response: Send> + Send + Sync + 'static> Api for Decided<R> {
    type Request = R;
    const VERSIONS: RangeInclusive<i16> = R::VERSIONS.min..=R::VERSIONS.max;

    async fn handle(call: &Call, request: R) -> R::Response {
        let request = Arc::new(request);
        let decided = call.node.controller.perform(request.clone(), call.version).await;
        decided.unwrap_or_else(|not_controller| request.refusal(&not_controller.into()))
    }
}
