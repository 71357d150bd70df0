//! Partition replicas: the actor, what outlives it, and the node's directory of them.

mod actor;
mod assigner;
mod backlog;
mod cell;
mod directory;
mod files;
mod first_batches;
mod following;
mod handle;
mod leading;
mod meters;
mod moves;
mod newcomers;
mod open;
mod placement;
mod proposer;
mod read;
mod terms;
mod throttles;
mod tidying;
mod waiters;

pub(crate) use actor::Message;
pub use assigner::assigner_child;
pub(crate) use cell::{Interest, Watch};
pub use directory::{Changes, Replicas};
pub(crate) use following::{Delivery, News, Position};
pub use handle::{Loaded, ReplicaHandle};
pub(crate) use leading::Content;
pub use moves::mover_child;
pub use proposer::proposer_child;
pub(crate) use read::{Found, Lookup, Reader, Records};
pub use terms::Terms;
pub(crate) use throttles::Throttle;
pub(crate) use tidying::Tidying;
pub use waiters::Acks;
