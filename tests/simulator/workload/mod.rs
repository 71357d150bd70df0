//! The topics of a run, and how a seed has them written to and tidied.

mod groups;

use std::fmt;
use std::time::Duration;

use klamm_protocol::messages::TopicName;

pub use groups::{Family, Groups, HEARTBEAT_INTERVAL_MS, SUBTOPOLOGIES, Subscription};

/// Plain records, none of which is ever removed.
pub const LEDGER: &str = "ledger";
/// Transactions.
pub const JOURNAL: &str = "journal";
/// Transactions and plain records, compacted.
pub const TABLE: &str = "table";
/// It stays empty, and gives groups more to deal out.
pub const INBOX: &str = "inbox";
pub const DEAD_LETTERS: &str = "dlq.ledger";
/// Of the topics that come and go.
pub const SPARE_PREFIX: &str = "spare-";

/// Kafka needs every replica to have copied a tombstone or a marker within this time. So no fault lasts as long, and
/// the clock leaps over it once they have stopped. A lone node has nobody to wait for.
pub const DELETE_RETENTION: Duration = Duration::from_secs(3600);
const LONE_DELETE_RETENTION: Duration = Duration::from_secs(1);

/// A partition.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub topic: &'static str,
    pub index: i32,
}

#[derive(Debug)]
pub struct Workload {
    /// A run that has these has no transactions, and neither journal nor table.
    pub groups: Option<Groups>,
    /// The ledger and the journal keep little on the brokers, and the rest in the store.
    pub is_tiered: bool,
    pub transaction_version: i16,
    pub transactors: usize,
    /// Of `__transaction_state`.
    pub state_partitions: i32,
    journal_partitions: i32,
    pub trimming: Trimming,
    segment_bytes: u64,
    index_interval_bytes: u64,
    tuning: Vec<(&'static str, u64)>,
}

/// What moves the start of the journal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trimming {
    Nothing,
    /// Its reader deletes what it has read.
    DeleteRecords,
    Retention,
}

impl Place {
    pub const TABLE: Self = Self { topic: TABLE, index: 0 };
    pub const DEAD_LETTERS: Self = Self { topic: DEAD_LETTERS, index: 0 };

    pub fn ledger(index: i32) -> Self {
        Self { topic: LEDGER, index }
    }

    pub fn topic_name(self) -> TopicName {
        TopicName(self.topic.into())
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.topic, self.index)
    }
}

impl Workload {
    pub fn draw(
        mut pick: impl FnMut(&[u64]) -> u64,
        is_lone: bool,
        has_groups: bool,
        is_tiered: bool,
    ) -> Self {
        let delete_retention = if is_lone { LONE_DELETE_RETENTION } else { DELETE_RETENTION };
        Self {
            is_tiered,
            transaction_version: pick(&[0, 1, 2, 2, 2, 2]) as i16,
            transactors: pick(&[1, 2, 2]) as usize,
            state_partitions: pick(&[1, 1, 2]) as i32,
            journal_partitions: pick(&[1, 1, 2]) as i32,
            trimming: [Trimming::Nothing, Trimming::DeleteRecords, Trimming::Retention]
                [pick(&[0, 0, 1, 1, 2]) as usize],
            segment_bytes: pick(&[400, 1000]),
            index_interval_bytes: pick(&[100, 4096]),
            tuning: vec![
                ("log.cleaner.delete.retention.ms", delete_retention.as_millis() as u64),
                ("log.cleaner.backoff.ms", pick(&[700, 2000])),
                // The segments of the internal topics cannot be made small, so this is what ends them.
                ("log.cleaner.max.compaction.lag.ms", pick(&[3000, 6000])),
                // The least holds three keys.
                ("log.cleaner.dedupe.buffer.size", pick(&[250, 1 << 16, 1 << 16])),
                ("log.cleaner.io.buffer.size", pick(&[300, 1 << 19, 1 << 19])),
                ("log.initial.task.delay.ms", 1000),
                ("log.retention.check.interval.ms", 2500),
                ("remote.log.manager.task.interval.ms", 700),
                ("remote.log.manager.task.retry.backoff.max.ms", 2000),
                ("klamm.remote.call.timeout.ms", 1000),
                ("rlmm.config.remote.log.metadata.topic.num.partitions", 1),
            ],
            groups: has_groups.then(|| Groups::draw(pick)),
        }
    }

    /// All but the ledger, each with its number of partitions.
    pub fn topics(&self) -> Vec<(&'static str, i32)> {
        match &self.groups {
            None => vec![(JOURNAL, self.journal_partitions), (TABLE, 1)],
            Some(groups) if groups.has_dead_letters => vec![(INBOX, 2), (DEAD_LETTERS, 1)],
            Some(_) => vec![(INBOX, 2)],
        }
    }

    /// The partitions of those. In a run with transactions, they write to all of them.
    pub fn places(&self) -> impl Iterator<Item = Place> + use<> {
        self.topics()
            .into_iter()
            .flat_map(|(topic, count)| (0..count).map(move |index| Place { topic, index }))
    }

    pub fn broker_settings(&self, replicas: u64) -> impl Iterator<Item = (&'static str, u64)> {
        let partitions = ("transaction.state.log.num.partitions", self.state_partitions as u64);
        let for_groups = self.groups.iter().flat_map(move |groups| groups.broker_settings(replicas));
        self.tuning.iter().copied().chain([partitions]).chain(for_groups)
    }

    pub fn topic_settings(&self, topic: &str) -> Vec<(&'static str, String)> {
        let mut settings = vec![
            ("internal.segment.bytes", self.segment_bytes.to_string()),
            ("index.interval.bytes", self.index_interval_bytes.to_string()),
        ];
        match topic {
            TABLE => settings.push(("cleanup.policy", "compact".into())),
            JOURNAL if self.trimming == Trimming::Retention => {
                settings.push(("retention.bytes", "1000".into()))
            }
            JOURNAL => {}
            DEAD_LETTERS => settings = vec![("errors.deadletterqueue.group.enable", "true".into())],
            LEDGER if self.is_tiered => {}
            _ => settings.clear(),
        }
        if self.is_tiered && [LEDGER, JOURNAL].contains(&topic) {
            settings
                .extend([("remote.storage.enable", "true".into()), ("local.retention.bytes", "1".into())]);
        }
        settings
    }
}
