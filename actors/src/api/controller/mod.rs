//! The calls that only the active controller can answer, as its own listener serves them.

mod decided;
mod envelope;

pub use decided::Decided;
pub use envelope::Envelope;
