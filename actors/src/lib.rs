//! The actors of a node, and one handler for each API.

pub mod format;
