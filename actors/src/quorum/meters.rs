//! The quorum's metrics, as this replica sees it.

use klamm_machines::raft::Raft;
use klamm_protocol::{NodeId, Offset};
use metrics::{Counter, Gauge, Key, Label};

use crate::telemetry::Meters;

pub(super) struct QuorumMeters {
    pub elections: Counter,
    pub truncations: Counter,
    pub fetched_snapshots: Counter,
    states: [(&'static str, Gauge); Raft::STATES.len()],
    leader: Gauge,
    epoch: Gauge,
    voters: Gauge,
    log_end: Gauge,
    high_watermark: Gauge,
    lag: Gauge,
}

impl QuorumMeters {
    pub fn new(meters: &Meters) -> Self {
        let gauge = |name, help| meters.gauge(Key::from_static_name(name), help);
        let counter = |name, help| meters.counter(Key::from_static_name(name), help);
        let state = |state| {
            let key = Key::from_parts("klamm_quorum_state", vec![Label::new("state", state)]);
            (state, meters.gauge(key, "1 for the state that this replica of the metadata log is in."))
        };
        Self {
            elections: counter("klamm_quorum_elections_total", "Leaders that this replica has come to know."),
            truncations: counter(
                "klamm_quorum_truncations_total",
                "Times that the metadata log had diverged.",
            ),
            fetched_snapshots: counter(
                "klamm_quorum_fetched_snapshots_total",
                "Snapshots taken from a leader.",
            ),
            states: Raft::STATES.map(state),
            leader: gauge("klamm_quorum_leader", "The id of the quorum's leader, or -1."),
            epoch: gauge("klamm_quorum_epoch", "The quorum's epoch."),
            voters: gauge("klamm_quorum_voters", "The quorum's voters."),
            log_end: gauge("klamm_quorum_log_end_offset", "Where this replica's metadata log ends."),
            high_watermark: gauge("klamm_quorum_high_watermark", "Where the committed metadata ends, or -1."),
            lag: gauge("klamm_quorum_lag_records", "Committed metadata records that this replica lacks."),
        }
    }

    pub fn show(&self, raft: &Raft) {
        self.states.iter().for_each(|(state, gauge)| gauge.set(u8::from(*state == raft.state())));
        self.leader.set(raft.leadership().leader.unwrap_or(NodeId::NONE).0);
        self.epoch.set(raft.leadership().epoch.0);
        self.voters.set(raft.membership().voters.iter().count() as f64);
        self.log_end.set(raft.log_end().0 as f64);
        let committed = raft.quorum_high_watermark().unwrap_or(Offset::NONE);
        self.high_watermark.set(committed.0 as f64);
        self.lag.set((committed - raft.log_end()).max(0) as f64);
    }
}
