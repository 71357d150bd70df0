//! One handler for each API. [`table`] says which listener serves which.

mod access;
mod api_versions;
mod call;
mod catching_up;
mod changes;
mod client_telemetry;
mod confinement;
mod controller;
mod fetch;
mod forward;
mod groups;
mod headers;
mod leader_hints;
mod logs;
mod names;
mod needs;
pub(crate) mod outcome;
mod own;
mod producers;
mod quorum;
#[cfg(test)]
mod reference;
mod security;
mod settings;
mod shares;
mod splicer;
mod table;
mod throttling;
mod topics;
mod transactions;

use std::ops::RangeInclusive;

use klamm_protocol::wire::Request;

pub use call::Call;
pub(crate) use catching_up::await_image;
pub use fetch::FetchSessions;
pub(crate) use forward::Petitioner;
pub use needs::Needs;
pub(crate) use own::answer_own;
pub use producers::Producing;
pub use table::Apis;

/// A handler whose response is a plain message. Produce, the fetches and ApiVersions need more, and are apart.
pub trait Api: 'static {
    type Request: Request<Response: Send> + Send + Sync + 'static;

    /// What is served, and therefore advertised.
    const VERSIONS: RangeInclusive<i16>;

    /// What its sender must be allowed. It has no default, so that no handler can forget it.
    const NEEDS: Needs<Self::Request>;

    fn handle(
        call: &Call,
        request: Self::Request,
    ) -> impl Future<Output = <Self::Request as Request>::Response> + Send;
}
