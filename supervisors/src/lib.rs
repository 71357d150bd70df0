//! The generic supervisor, and the tree of a node as short lists of children.
//!
//! Nothing here knows what a request means.

mod coordinators;
mod family;
mod fetchers;
mod partitions;
mod restarts;
mod root;
mod running;
mod supervisor;
mod tree;

pub use family::Alarm;
pub use restarts::Budget;
pub use root::Root;
pub use running::RunningNode;
pub use supervisor::Supervisor;

#[cfg(test)]
mod tests;
