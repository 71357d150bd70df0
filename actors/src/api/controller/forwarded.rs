//! Any request that a broker passes on to the controller as it is.

use std::marker::PhantomData;
use std::ops::RangeInclusive;

use super::decided::Served;
use crate::api::catching_up::await_commits;
use crate::api::forward::forward_within;
use crate::api::{Api, Call, Needs};

/// If it `CHANGES` anything, the broker that answers already shows that.
pub struct Forwarded<R, const CHANGES: bool = true>(PhantomData<R>);

impl<R: Served, const CHANGES: bool> Api for Forwarded<R, CHANGES> {
    type Request = R;
    const VERSIONS: RangeInclusive<i16> = R::VERSIONS.min..=R::VERSIONS.max;
    const NEEDS: Needs<Self::Request> = Needs::AsTheControllerSays;

    async fn handle(call: &Call, request: R) -> R::Response {
        let forwarded = forward_within(call, &request, request.timeout_ms()).await;
        if CHANGES && forwarded.is_ok() {
            await_commits(&call.node).await;
        }
        forwarded.unwrap_or_else(|error| request.refusal_in(call.version, &error))
    }
}
