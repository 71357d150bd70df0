//! Pure state machines: they take inputs and the time, and return effects.

pub mod image;
