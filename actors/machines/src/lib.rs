//! Pure state machines: they take inputs and the time, and return effects.

pub mod image;
pub mod lifecycle;
pub mod raft;
