//! Who a client is, and what it may do.
//!
//! Nothing here knows of actors, or of where credentials are kept.

pub mod acl;
pub mod audit;
pub mod java_regex;
pub mod opa;
pub mod quota;
pub mod sasl;
pub mod tls;
pub mod tokens;

mod principal;
mod reach;

pub use principal::Principal;
pub use reach::Reach;

/// A security setting that cannot be honoured, which stops the start. It names the key, and never a secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SetupError(pub String);

impl SetupError {
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

/// Bytes that nobody can guess.
pub fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes).expect("the system gives random bytes");
    bytes
}

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
