//! Limits of the controller, and of the requests that brokers pass on to it.

use std::time::Duration;

/// Records in one batch of the metadata log, and so in one user's operation, which is atomic. As in Kafka.
pub const MAX_RECORDS_PER_BATCH: usize = 10_000;

/// The records of one batch, with their framing. Kafka's nodes fetch and read at most 8 MiB at a time.
pub const MAX_BATCH_BYTES: usize = super::quorum::MAX_BATCH_BYTES - 1024;

/// With `-` and a partition's number, a topic's name must fit in a file name of 255 bytes.
pub const MAX_TOPIC_NAME_BYTES: usize = 249;

/// Producer ids that a broker takes at once, as in Kafka: one record serves a thousand producers.
pub const PRODUCER_ID_BLOCK: i32 = 1000;

/// Partitions that change leader in one round of balancing, or of unclean elections. As in Kafka.
pub const MAX_ELECTIONS_PER_ROUND: usize = 1000;

/// The pause between two such rounds, when the first was full.
pub const ELECTION_ROUND_PAUSE_MS: i64 = 10;

/// Partitions that one warning about unclean elections names. It counts the rest.
pub const MAX_NAMED_ELECTIONS: usize = 100;

/// Operations that may wait in the mailbox. A connection has one under way, so this is a count of callers.
pub const MAILBOX_OPERATIONS: usize = 4096;

/// Replies that may wait for a commit. More than this means that the quorum is stuck.
pub const MAX_WAITING_REPLIES: usize = 4096;

/// How long a broker tries to reach the controller when the request names no time-out of its own.
pub const FORWARD_TIMEOUT: Duration = Duration::from_secs(30);

/// The least that it tries. Some clients send a time-out of 0 to mean "do it, but do not wait".
pub const MIN_FORWARD_TIMEOUT: Duration = Duration::from_secs(5);

/// The most that it tries, whatever the request asks. As in Kafka.
pub const MAX_FORWARD_TIMEOUT: Duration = Duration::from_secs(60);

/// The pause before asking again after NOT_CONTROLLER or a lost connection: a fraction of an election.
pub const FORWARD_RETRY_DELAY: Duration = Duration::from_millis(50);

/// How long a successful change waits to show on the broker that forwarded it. It succeeds either way.
pub const CHANGE_VISIBLE_TIMEOUT: Duration = Duration::from_secs(3);

/// One tenant's topics being created automatically at once. A client that asks beyond this simply asks again.
pub const MAX_AUTO_CREATIONS: usize = 1024;

/// How long a topic that could not be created automatically is left alone, to spare the log.
pub const AUTO_CREATION_RETRY_DELAY: Duration = Duration::from_secs(2);

/// The pauses before each try of a suspected broker's port. A dying process may close that after its other sockets.
pub const KNOCK_PAUSES: [Duration; 3] =
    [Duration::ZERO, Duration::from_millis(50), Duration::from_millis(400)];

/// The first and the longest pause between tries of a port that was never reached. Kafka opens its own only once it
/// is unfenced.
pub const STRANGER_KNOCK_PAUSES: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(60)];

/// A port that takes longer to answer proves nothing.
pub const KNOCK_TIMEOUT: Duration = Duration::from_secs(1);
