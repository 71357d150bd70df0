//! Limits of coordinator shards and of groups.

use std::time::Duration;

/// Messages queued for one shard: a request from each of many connections, and its children's appends.
pub const SHARD_MAILBOX: usize = 16_384;

/// Messages queued for one group. A member has one request under way at a time.
pub const GROUP_MAILBOX: usize = 8_192;

/// Requests that wait in one group for its append to be committed. Later ones are told to retry.
pub const MAX_WAITING_REQUESTS: usize = 8_192;

/// Member ids that one group has handed out and not yet seen again. Later joiners are told to retry.
pub const MAX_PENDING_MEMBERS: usize = 10_000;

/// How long a new member may wait in its first JoinGroup. It cannot send heartbeats yet, so nothing
/// else would remove one that has gone away.
pub const NEW_MEMBER_JOIN_TIMEOUT_MS: i64 = 5 * 60 * 1000;

/// The least pause before a group tries again what it could not finish: storing that it is empty, or
/// ending a join phase in which nobody took part.
pub const GROUP_RETRY_MS: i64 = 1_000;

/// Commits are merged into one append, and deletions are split into several, at about this size: well
/// below the default `max.message.bytes`.
pub const TARGET_APPEND_BYTES: usize = 256 * 1024;

/// Bytes that a loading shard reads at a time. It decodes them on a runtime worker.
pub const LOAD_CHUNK_BYTES: usize = 512 * 1024;

/// The pause before a shard asks again for a log that is not ready, or whose end is not yet committed.
pub const LOAD_RETRY_DELAY: Duration = Duration::from_millis(20);

/// The pause doubles up to this, so that fifty shards on an offline disk cost little.
pub const MAX_LOAD_RETRY_DELAY: Duration = Duration::from_secs(1);

/// How long requests wait for a shard that has just begun to load. A small partition is ready by then,
/// which spares its clients a back-off.
pub const LOAD_PATIENCE: Duration = Duration::from_millis(250);

/// Requests that wait so. Later ones are told to retry.
pub const MAX_EARLY_REQUESTS: usize = 1_024;

/// How long the first FindCoordinator waits for its internal topic to be created.
pub const INTERNAL_TOPIC_PATIENCE: Duration = Duration::from_secs(1);

/// How long a child may be idle before it is put to sleep: three of a consumer's default commit intervals.
pub const IDLE_BEFORE_SLEEP_MS: i64 = 15_000;

/// Idle children that one shard keeps awake. Each costs some 8 KB; past this the longest idle sleeps at once.
pub const MAX_IDLE_CHILDREN: usize = 64;

/// Groups of one request that are asked at once, so that a long list cannot fill a shard's mailbox.
pub const GROUPS_ASKED_AT_ONCE: usize = 64;

/// The most of a client's text, such as its reason for joining, that a log line or an error repeats.
pub const MAX_QUOTED_BYTES: usize = 255;

/// Groups or transactional ids that a shard looks at in one turn, for what has expired.
pub const EXPIRY_CHECKS_PER_TURN: usize = 64;

/// The pause between two such turns, in which those that were woken go back to sleep.
pub const EXPIRY_TURN_DELAY: Duration = Duration::from_millis(20);

/// The most memory that a subscribed pattern may take once compiled. Matching takes time in proportion.
pub const MAX_PATTERN_BYTES: usize = 256 * 1024;

/// Compiling a pattern takes time in proportion to its length.
pub const MAX_PATTERN_LENGTH: usize = 8 * 1024;

/// Rounds in which the uniform assignor evens out members whose subscriptions differ. Equal ones take a single round.
pub const MAX_BALANCING_ROUNDS: usize = 16;

/// The most subtopologies and topics that a topology may name. Sizing its internal topics can take their square.
pub const MAX_TOPOLOGY_ITEMS: usize = 10_000;

/// The most tasks of a streams group. Their assignment must fit one batch of `__consumer_offsets`.
pub const MAX_TASKS: usize = 50_000;

/// The largest description of a topology that a streams group keeps.
pub const MAX_TOPOLOGY_DESCRIPTION_BYTES: usize = 1024 * 1024;

/// How long a streams group waits for the description that it has asked one member for, before it asks another.
pub const TOPOLOGY_DESCRIPTION_PATIENCE_MS: i64 = 30_000;

/// The patterns that one connection keeps matching under an authorizer. A client has one member on each.
pub const MAX_PATTERNS_PER_CONNECTION: usize = 4;
