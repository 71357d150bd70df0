//! The consumer, streams and share group of a run.

use super::{DEAD_LETTERS, INBOX, LEDGER, SPARE_PREFIX};

pub const HEARTBEAT_INTERVAL_MS: u64 = 500;

pub const SUBTOPOLOGIES: [Subtopology; 2] = [
    Subtopology { id: "0", source: LEDGER, changelog: None },
    Subtopology { id: "1", source: INBOX, changelog: Some("streamers-store-changelog") },
];

#[derive(Debug)]
pub struct Groups {
    /// Of each group, at a time.
    pub members: usize,
    pub session_ms: u64,
    pub rebalance_ms: u64,
    pub lock_ms: u64,
    pub delivery_limit: i16,
    pub has_dead_letters: bool,
    pub copies_records: bool,
    /// Whether `__share_group_state` is pruned within a run.
    pub prunes: bool,
    /// Of `__share_group_state`.
    state_partitions: u64,
    assignment_interval_ms: u64,
    standbys: u64,
    updates_per_snapshot: u64,
}

/// A run has one group of each.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Family {
    Consumer,
    Streams,
    Share,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Subscription {
    pub topics: &'static [&'static str],
    /// By a pattern, to the topics that the operator creates and deletes.
    pub spares: bool,
    pub assignor: &'static str,
}

pub struct Subtopology {
    pub id: &'static str,
    pub source: &'static str,
    pub changelog: Option<&'static str>,
}

impl Groups {
    pub fn draw(mut pick: impl FnMut(&[u64]) -> u64) -> Self {
        Self {
            members: pick(&[2, 2, 3]) as usize,
            session_ms: pick(&[2000, 4000]),
            rebalance_ms: pick(&[2500, 6000]),
            lock_ms: pick(&[1000, 2000]),
            delivery_limit: pick(&[2, 3, 5]) as i16,
            has_dead_letters: pick(&[0, 1, 1]) == 1,
            copies_records: pick(&[0, 1]) == 1,
            state_partitions: pick(&[1, 1, 2]),
            assignment_interval_ms: pick(&[0, 1000]),
            standbys: pick(&[0, 1]),
            updates_per_snapshot: pick(&[0, 5, 500]),
            prunes: pick(&[1, 1, 0]) == 1,
        }
    }

    pub fn broker_settings(&self, replicas: u64) -> Vec<(&'static str, u64)> {
        let pruning_interval_ms = if self.prunes { 3000 } else { 300_000 };
        vec![
            ("group.consumer.session.timeout.ms", self.session_ms),
            ("group.consumer.min.session.timeout.ms", self.session_ms),
            ("group.consumer.heartbeat.interval.ms", HEARTBEAT_INTERVAL_MS),
            ("group.consumer.min.heartbeat.interval.ms", HEARTBEAT_INTERVAL_MS),
            ("group.consumer.assignment.interval.ms", self.assignment_interval_ms),
            ("group.streams.session.timeout.ms", self.session_ms),
            ("group.streams.min.session.timeout.ms", self.session_ms),
            ("group.streams.heartbeat.interval.ms", HEARTBEAT_INTERVAL_MS),
            ("group.streams.min.heartbeat.interval.ms", HEARTBEAT_INTERVAL_MS),
            ("group.streams.assignment.interval.ms", self.assignment_interval_ms),
            ("group.streams.initial.rebalance.delay.ms", self.assignment_interval_ms),
            ("group.streams.num.standby.replicas", self.standbys),
            ("group.share.session.timeout.ms", self.session_ms),
            ("group.share.min.session.timeout.ms", self.session_ms),
            ("group.share.heartbeat.interval.ms", HEARTBEAT_INTERVAL_MS),
            ("group.share.min.heartbeat.interval.ms", HEARTBEAT_INTERVAL_MS),
            ("group.share.assignment.interval.ms", self.assignment_interval_ms),
            ("group.share.initialize.retry.interval.ms", 5000),
            ("group.share.record.lock.duration.ms", self.lock_ms),
            ("group.share.min.record.lock.duration.ms", self.lock_ms),
            ("group.share.delivery.count.limit", self.delivery_limit as u64),
            ("group.share.partition.max.record.locks", 100),
            ("share.coordinator.state.topic.num.partitions", self.state_partitions),
            ("share.coordinator.state.topic.replication.factor", replicas),
            ("share.coordinator.state.topic.min.isr", replicas.min(2)),
            ("share.coordinator.snapshot.update.records.per.snapshot", self.updates_per_snapshot),
            ("share.coordinator.state.topic.prune.interval.ms", pruning_interval_ms),
            ("share.coordinator.cold.partition.snapshot.interval.ms", pruning_interval_ms),
        ]
    }

    pub fn share_group_settings(&self) -> Vec<(&'static str, String)> {
        let mut settings = vec![("share.auto.offset.reset", "earliest".to_owned())];
        if self.has_dead_letters {
            settings.push(("errors.deadletterqueue.topic.name", DEAD_LETTERS.to_owned()));
            settings.push(("errors.deadletterqueue.copy.record.enable", self.copies_records.to_string()));
        }
        settings
    }
}

impl Family {
    pub const ALL: [Self; 3] = [Self::Consumer, Self::Streams, Self::Share];

    pub fn group(self) -> &'static str {
        match self {
            Self::Consumer => "consumers",
            Self::Streams => "streamers",
            Self::Share => "sharers",
        }
    }
}

impl Subscription {
    /// Every member of the share group reads the ledger, so that none of it is left over.
    pub fn draw(family: Family) -> Self {
        let choices: &[&'static [&'static str]] = match family {
            Family::Consumer => &[&[LEDGER], &[INBOX], &[LEDGER, INBOX], &[LEDGER, INBOX]],
            Family::Streams => &[&[LEDGER, INBOX]],
            Family::Share => &[&[LEDGER], &[LEDGER], &[LEDGER, INBOX]],
        };
        Self {
            topics: choices[fastrand::usize(..choices.len())],
            spares: family == Family::Consumer && fastrand::bool(),
            assignor: if fastrand::bool() { "uniform" } else { "range" },
        }
    }

    pub fn includes(self, topic: &str) -> bool {
        self.topics.contains(&topic) || self.spares && topic.starts_with(SPARE_PREFIX)
    }
}
