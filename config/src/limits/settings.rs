//! Limits on settings themselves.

/// A properties file, certificates included, is far smaller; a larger one was named by mistake.
pub const MAX_FILE_BYTES: u64 = 4 << 20;

/// How much of a key or a value a message repeats: enough for a list of listeners.
pub const MAX_QUOTED_CHARS: usize = 160;

/// Slips of the finger beyond which a key is no longer taken for a misspelling of another.
pub const MAX_TYPOS: usize = 4;

/// The longest live value. Kafka's controller refuses longer ones, and no answer could carry them.
pub const MAX_LIVE_VALUE_BYTES: usize = i16::MAX as usize;

/// Settings in one DescribeConfigs answer, besides those of each topic once. A few bytes of request ask
/// for hundreds of them, so this keeps a request that repeats itself to some tens of megabytes.
pub const MAX_DESCRIBED_EXTRAS: usize = 50_000;
