//! The generic supervisor, and the tree of a node as short lists of children.
//!
//! Nothing here knows what a request means.

mod alarm;
mod coordinators;
mod family;
mod fetchers;
mod partitions;
mod restarts;
mod root;
mod running;
mod supervisor;
mod tree;

pub use alarm::Alarm;
pub use running::RunningNode;

#[cfg(test)]
mod tests;
