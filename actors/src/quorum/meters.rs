//! The quorum's metrics, as this replica sees it.

use klamm_machines::raft::Raft;
use klamm_protocol::{NodeId, Offset};
use metrics::{Counter, Gauge};

use crate::telemetry::{Meters, metric};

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
        let state = |state| (state, meters.labelled(&metric::QUORUM_STATE, [state]));
        Self {
            elections: meters.get(&metric::QUORUM_ELECTIONS),
            truncations: meters.get(&metric::QUORUM_TRUNCATIONS),
            fetched_snapshots: meters.get(&metric::QUORUM_FETCHED_SNAPSHOTS),
            states: Raft::STATES.map(state),
            leader: meters.get(&metric::QUORUM_LEADER),
            epoch: meters.get(&metric::QUORUM_EPOCH),
            voters: meters.get(&metric::QUORUM_VOTERS),
            log_end: meters.get(&metric::QUORUM_LOG_END_OFFSET),
            high_watermark: meters.get(&metric::QUORUM_HIGH_WATERMARK),
            lag: meters.get(&metric::QUORUM_LAG_RECORDS),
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
