//! The metrics of replicas.

use klamm_protocol::{NodeId, TopicPartition};
use metrics::Counter;

use super::{ReplicaHandle, Replicas};
use crate::Node;
use crate::telemetry::{Meters, Page, metric};

pub(crate) struct ReplicaMeters {
    pub fetched_bytes: Counter,
    pub failed_fetches: Counter,
    pub removed_bytes: Counter,
    pub healed: Counter,
    isr_shrinks: Counter,
    isr_expansions: Counter,
}

impl ReplicaMeters {
    pub fn new(meters: &Meters) -> Self {
        Self {
            fetched_bytes: meters.get(&metric::REPLICATION_FETCHED_BYTES),
            failed_fetches: meters.get(&metric::REPLICATION_FAILED_FETCHES),
            removed_bytes: meters.get(&metric::RETENTION_REMOVED_BYTES),
            healed: meters.get(&metric::CORRUPT_LOGS_SET_ASIDE),
            isr_shrinks: meters.get(&metric::ISR_SHRINKS),
            isr_expansions: meters.get(&metric::ISR_EXPANSIONS),
        }
    }

    pub(super) fn note_isr_change(&self, log: &TopicPartition, members_before: usize, isr: &[NodeId]) {
        let ids = || isr.iter().map(|id| id.0).collect::<Vec<_>>();
        if isr.len() < members_before {
            tracing::warn!(%log, isr = ?ids(), "a follower has lagged for too long, and has left the ISR");
            self.isr_shrinks.increment(1);
        } else if isr.len() > members_before {
            tracing::debug!(%log, isr = ?ids(), "a follower has joined the ISR");
            self.isr_expansions.increment(1);
        }
    }
}

impl Replicas {
    /// Brings the gauges up to date, for a scrape.
    pub(crate) fn measure(&self, node: &Node) {
        let all = self.unordered();
        let unstable = all.iter().map(|it| (it.cell.high_watermark() - it.cell.stable_end()).max(0));
        let terms: Vec<_> = all.iter().map(|replica| replica.terms()).collect();
        let led = || terms.iter().filter(|terms| terms.leads);
        let under_replicated = led().filter(|it| it.partition.is_under_replicated());
        let gauges = [
            (&metric::REPLICAS, terms.len()),
            (&metric::LEADERS, led().count()),
            (&metric::UNDER_REPLICATED_PARTITIONS, under_replicated.count()),
            (&metric::UNDER_MIN_ISR_PARTITIONS, led().filter(|it| !it.has_enough_replicas()).count()),
            (&metric::OUT_OF_SYNC_REPLICAS, terms.iter().filter(|it| !it.is_in_isr).count()),
            (&metric::MAX_UNSTABLE_RECORDS, unstable.max().unwrap_or(0) as usize),
            (
                &metric::OFFLINE_LOG_DIRECTORIES,
                node.disks.data().iter().filter(|it| it.is_offline()).count() + node.disks.unopened().len(),
            ),
        ];
        for (gauge, value) in gauges {
            node.meters.get(gauge).set(value as f64);
        }
    }

    /// Adds the series of each replica whose log has been open.
    pub(crate) fn describe_each(&self, page: &mut Page) {
        let all = self.all();
        let known: Vec<_> =
            all.iter().filter(|it| it.cell.is_known()).map(|it| (it, it.name.index.to_string())).collect();
        let mut add = |gauge, read: fn(&ReplicaHandle) -> Option<i64>| {
            for (replica, index) in &known {
                read(replica)
                    .into_iter()
                    .for_each(|value| page.add(gauge, [&replica.name.topic, index], value));
            }
        };
        add(&metric::PARTITION_LOG_START_OFFSET, |it| Some(it.cell.log_start().0));
        add(&metric::PARTITION_LOG_END_OFFSET, |it| Some(it.cell.written_end().0));
        add(&metric::PARTITION_HIGH_WATERMARK, |it| Some(it.cell.high_watermark().0));
        add(&metric::PARTITION_SIZE_BYTES, |it| Some(it.cell.size_bytes() as i64));
        add(&metric::PARTITION_IN_SYNC_REPLICAS, |it| {
            Some(it.terms()).filter(|terms| terms.leads).map(|terms| terms.partition.isr.len() as i64)
        });
    }
}
