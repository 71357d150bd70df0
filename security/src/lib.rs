//! Who a client is.
//!
//! Nothing here knows of actors, or of where credentials are kept.

mod principal;

pub use principal::Principal;
