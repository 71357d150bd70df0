//! Limits of certificates, signing keys and identity providers.

use std::time::Duration;

/// How often the files and settings of TLS are looked at for a change.
pub const CERTIFICATE_CHECK_INTERVAL: Duration = Duration::from_secs(2);

/// What a TLS connection reads from its socket at once. It holds that buffer only while bytes are in it.
pub const TLS_READ_BYTES: usize = 64 << 10;

/// Records are read from their files and encrypted in pieces of this size.
pub const TLS_WRITE_BYTES: usize = 64 << 10;

/// Clients can cause a fetch of signing keys, so two are at least this far apart.
pub const MIN_RENEWAL_INTERVAL: Duration = Duration::from_secs(1);

/// How long a login waits for such a fetch.
pub const RENEWAL_PATIENCE: Duration = Duration::from_secs(5);

/// How long a call to an identity provider may take, unless the settings say otherwise.
pub const PROVIDER_TIMEOUT: Duration = Duration::from_secs(10);

/// The largest answer of an identity provider or a policy agent.
pub const MAX_WEB_ANSWER_BYTES: usize = 1 << 20;

/// Threads that wait for files, and in each direction for Kerberos.
pub const BLOCKING_THREADS: usize = 4;
