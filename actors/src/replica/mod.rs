//! Partition replicas: the actor, what outlives it, and the node's directory of them.

mod actor;
mod cell;
mod directory;
mod files;
mod handle;
mod placement;
mod read;
mod terms;

pub(crate) use actor::Message;
pub(crate) use cell::Watch;
pub use directory::{Changes, Replicas};
pub use handle::{Loaded, ReplicaHandle};
pub(crate) use read::{Found, Lookup};
pub use terms::Terms;
