//! Limits of partition replicas and of the threads that serve their disks.

use std::time::Duration;

/// Requests that may wait for one replica. Their bytes are bounded by the budgets that they draw on.
pub const REPLICA_MAILBOX: usize = 65_536;

/// Each replica has one write and one flush outstanding at most, so this is two for each of them.
pub const DISK_MAILBOX: usize = 1 << 21;

/// Write lanes of one directory at most. Below that there is one for every two processors.
pub const MAX_WRITE_LANES: usize = 4;

/// A lone worker does a lane's writes itself up to this size and number. Waking a thread would cost more than they do.
pub const MAX_ERRAND_BYTES: usize = 64 << 10;
pub const MAX_ERRAND_WRITES: usize = 32;

/// When those have taken this long, and at the latest twice that, another thread takes over the actors.
pub const ERRAND_PATIENCE: Duration = Duration::from_millis(10);

/// After a turn that took longer than this, the lane's thread does all writes for so many times as long. A slow disk
/// so gets a twentieth of the actors' time at most.
pub const SLOW_ERRAND: Duration = Duration::from_millis(1);
pub const SLOW_ERRAND_PAUSE: u32 = 20;

/// Threads of one directory that fsync. A file system joins the syncs that are under way together.
pub const SYNC_THREADS: usize = 4;

/// Threads of one directory for cold reads, recovery and removal.
pub const READ_THREADS: usize = 4;

/// A disk thread with nothing to do for this long ends, so that an idle node holds no stacks.
pub const IDLE_THREAD_TIMEOUT: Duration = Duration::from_secs(30);

/// How often a write is tried again while the disk is full.
pub const FULL_DISK_RETRY_DELAY: Duration = Duration::from_secs(1);

/// A file that nobody has used between two sweeps is closed, and an idle log gives back its buffers.
pub const IDLE_SWEEP_INTERVAL: Duration = Duration::from_secs(30);

/// The shortest pause between checkpoints, whatever the settings say.
pub const MIN_CHECKPOINT_INTERVAL: Duration = Duration::from_millis(100);

/// How long a request waits for the replicas of a new image, before it is answered from what there is.
pub const SETTLE_TIMEOUT: Duration = Duration::from_secs(5);

/// After the controller has refused an ISR, the leader proposes none for this long. Its metadata is behind.
pub const REFUSED_PROPOSAL_PAUSE_MS: i64 = 100;

/// While the high watermark waits for a follower outside the ISR, this often it is asked whether that may still join.
pub const JOIN_RECHECK_MS: i64 = 500;

/// Partitions in one AlterPartition or AssignReplicasToDirs. Kafka's controller refuses more than 2,250 in the latter.
pub const MAX_PARTITIONS_PER_CONTROLLER_CALL: usize = 2000;

/// The first pause after a fetch, or a call about replicas, has failed. Most such failures mean that two nodes see
/// the metadata a moment apart. It doubles from here.
pub const FIRST_REPLICATION_BACKOFF: Duration = Duration::from_millis(5);

/// The longest pause before the controller is asked again about a replica.
pub const MAX_CONTROLLER_BACKOFF: Duration = Duration::from_secs(1);

/// Each replica whose directory is unsettled adds this to the pause between looks at them all, which keeps those looks
/// to a few percent of a thread.
pub const ASSIGNMENT_PAUSE_PER_REPLICA: Duration = Duration::from_micros(20);

/// How long a fetcher waits for its replicas' writes, before it goes on without the slow ones.
pub const DELIVERY_PATIENCE: Duration = Duration::from_millis(200);

/// A fetch that leaves out a partition which has become ready is given this long, and then its connection is dropped.
pub const INTERRUPTED_FETCH_GRACE: Duration = Duration::from_millis(20);

/// What a move between directories copies at a time. The last such step holds up its partition.
pub const MOVE_STEP_BYTES: u64 = 4 << 20;

/// Moves between directories that are copied at once. The others wait their turn.
pub const MAX_CONCURRENT_MOVES: usize = 2;

/// The shortest pause of retention and of the cleaner between two rounds, whatever the settings say.
pub const MIN_TIDYING_INTERVAL: Duration = Duration::from_millis(20);

/// A partition that could not be cleaned is left out of this many of the cleaner's pauses.
pub const UNCLEANABLE_PAUSES: u32 = 20;

/// DeleteRecords looks at least this often whether the followers have moved their starts.
pub const MAX_LOW_WATERMARK_POLL: Duration = Duration::from_millis(100);

/// A cleaner that is throttled looks this often whether its rate has been raised.
pub const MAX_THROTTLED_PAUSE: Duration = Duration::from_millis(500);

/// What the scrubber checks at a time, and so the longest that it holds a thread for cold reads.
pub const SCRUB_STEP_BYTES: u64 = 1 << 20;

/// The first scrub begins this long after the start at the latest, so that a node that restarts often is scrubbed too.
pub const MAX_FIRST_SCRUB_DELAY: Duration = Duration::from_secs(600);

/// The producers for which one replica remembers a batch that must come before their others.
pub const MAX_AWAITED_BATCHES: usize = 1024;

/// For how long. A producer gives a batch up after two minutes in Java, and five in librdkafka.
pub const AWAITED_BATCH_LIFE_MS: i64 = 5 * 60 * 1000;
