//! The metrics of replicas.

use klamm_protocol::{NodeId, TopicPartition};
use metrics::Counter;

use super::Replicas;
use crate::Node;
use crate::telemetry::Meters;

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
        let counter = |name: &'static str, help| meters.counter(name.into(), help);
        Self {
            fetched_bytes: counter(
                "klamm_replication_fetched_bytes_total",
                "Bytes of records fetched from leaders.",
            ),
            failed_fetches: counter(
                "klamm_replication_failed_fetches_total",
                "Fetches from leaders that got no usable response.",
            ),
            removed_bytes: counter(
                "klamm_retention_removed_bytes_total",
                "Bytes of segments that were removed from the start of a log.",
            ),
            healed: counter(
                "klamm_corrupt_logs_set_aside_total",
                "Corrupt logs that were set aside, to be copied again.",
            ),
            isr_shrinks: counter(
                "klamm_isr_shrinks_total",
                "Times that a leader here had followers removed from an ISR.",
            ),
            isr_expansions: counter(
                "klamm_isr_expansions_total",
                "Times that a leader here had a follower added to an ISR.",
            ),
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
        let all = self.all();
        let unstable = all.iter().map(|it| (it.cell.high_watermark() - it.cell.stable_end()).max(0));
        let terms: Vec<_> = all.iter().map(|replica| replica.terms()).collect();
        let led = || terms.iter().filter(|terms| terms.leads);
        let under_replicated = led().filter(|it| {
            it.partition.isr.len() + it.partition.adding_replicas.len() < it.partition.replicas.len()
        });
        let gauges = [
            ("klamm_replicas", "Partition replicas on this broker.", terms.len()),
            ("klamm_leaders", "Partitions that this broker leads.", led().count()),
            (
                "klamm_under_replicated_partitions",
                "Partitions led here with a replica outside the ISR.",
                under_replicated.count(),
            ),
            (
                "klamm_under_min_isr_partitions",
                "Partitions led here whose ISR is below the minimum.",
                led().filter(|it| !it.has_enough_replicas()).count(),
            ),
            (
                "klamm_out_of_sync_replicas",
                "Replicas on this broker that are outside their ISR.",
                terms.iter().filter(|it| !it.is_in_isr).count(),
            ),
            (
                "klamm_max_unstable_records",
                "The most records that open transactions keep from read_committed consumers of one partition.",
                unstable.max().unwrap_or(0) as usize,
            ),
            (
                "klamm_offline_log_directories",
                "Log directories that have failed.",
                node.disks.data().iter().filter(|it| it.is_offline()).count() + node.disks.unopened().len(),
            ),
        ];
        for (name, help, value) in gauges {
            node.meters.gauge(name.into(), help).set(value as f64);
        }
    }
}
