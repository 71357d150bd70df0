//! Limits of extensions, and of their client.

use std::time::Duration;

/// Messages and questions that may wait for an extension, unless it asks for another number.
pub const DEFAULT_MAILBOX: usize = 1024;

/// How long one step of an extension may take, unless it asks for another time. Clients wait 30 s for a request.
pub const DEFAULT_DEADLINE: Duration = Duration::from_secs(5);

/// An extension is looked at this many times within its deadline.
pub const LOOKS_PER_DEADLINE: u32 = 4;

/// A thread that is stuck cannot be ended. With this many left behind, an extension gets no further one.
pub const MAX_STUCK_THREADS: usize = 8;

/// Questions that one hook has in its extension's mailbox. The rest wait by tenant.
pub const HOOK_TURNS: usize = 4;

/// What a client is shown of the sentence with which a hook refuses it.
pub const MAX_REFUSAL_BYTES: usize = 1024;

/// Changes of groups that may wait for a follower. Past that it is told that it has missed some.
pub const GROUP_EVENT_BACKLOG: usize = 4096;

/// Of an extension's name, which is a label and a part of a path.
pub const MAX_EXTENSION_NAME_BYTES: usize = 64;

/// How long the client tries again after errors that may pass, which covers a failover.
pub const CLIENT_PATIENCE: Duration = Duration::from_secs(30);

/// Its pause between two attempts.
pub const CLIENT_RETRY_DELAY: Duration = Duration::from_millis(50);

/// What it puts into one batch and asks for in one read: half of what a topic takes by default.
pub const CLIENT_BATCH_BYTES: usize = 512 << 10;

/// The idle connections that it keeps to each other broker.
pub const CLIENT_IDLE_SOCKETS: usize = 4;

/// How long an embedded node waits for its predecessor's threads to let go of the directories and ports.
pub const RESTART_PATIENCE: Duration = Duration::from_secs(5);

/// For how long a hook is not asked about a tenant whose questions have ended the actor twice. It doubles with each
/// further fault, up to the longest, so that one tenant stays within the default budget of restarts.
pub const FIRST_SUSPENSION: Duration = Duration::from_millis(500);
pub const LONGEST_SUSPENSION: Duration = Duration::from_secs(16);

/// How long an embedded node may take to serve. A test should fail with a reason, and not hang.
pub const START_PATIENCE: Duration = Duration::from_secs(30);
