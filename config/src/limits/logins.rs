//! Limits of logging in.

use std::time::Duration;

/// What requests may hold before their sender has logged in. Those that outgrow the inbox have as much again,
/// so that senders who dribble large frames delay only other large ones.
pub const STRANGER_BUDGET_BYTES: u64 = 4 << 20;

/// A connection may log in again this often, as on Kafka.
pub const MIN_RELOGIN_INTERVAL: Duration = Duration::from_secs(1);

/// A node logs in again when this part of its session has passed, as Java's clients do at the earliest.
pub const RELOGIN_SESSION_FRACTION: f64 = 0.85;

/// The messages of one login. Kerberos needs the most, which is three.
pub const MAX_LOGIN_STEPS: usize = 16;

/// Kafka's bounds for the rounds that salt a SCRAM password.
pub const MIN_SCRAM_ITERATIONS: u32 = 4096;
pub const MAX_SCRAM_ITERATIONS: u32 = 16_384;
