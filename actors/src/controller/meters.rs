//! The controller's metrics. A standby reports the same counts, from its own copy of the log.

use klamm_machines::controller::{Census, Controller};
use metrics::{Counter, Gauge};

use crate::telemetry::{Meters, metric};

pub(super) struct ControllerMeters {
    pub unclean_elections: Counter,
    pub eligible_elections: Counter,
    pub activations: Counter,
    active: Gauge,
    brokers: [Gauge; 3],
    topics: Gauge,
    partitions: Gauge,
    offline: Gauge,
    displaced: Gauge,
    reassigning: Gauge,
    census: Census,
}

impl ControllerMeters {
    pub fn new(meters: &Meters) -> Self {
        let elections = |kind| meters.labelled(&metric::CONTROLLER_ELECTIONS, [kind]);
        Self {
            unclean_elections: elections("unclean"),
            eligible_elections: elections("eligible"),
            activations: meters.get(&metric::CONTROLLER_ACTIVATIONS),
            active: meters.get(&metric::CONTROLLER_ACTIVE),
            brokers: ["active", "stopping", "fenced"]
                .map(|state| meters.labelled(&metric::CONTROLLER_BROKERS, [state])),
            topics: meters.get(&metric::CONTROLLER_TOPICS),
            partitions: meters.get(&metric::CONTROLLER_PARTITIONS),
            offline: meters.get(&metric::CONTROLLER_OFFLINE_PARTITIONS),
            displaced: meters.get(&metric::CONTROLLER_PREFERRED_LEADER_IMBALANCE),
            reassigning: meters.get(&metric::CONTROLLER_REASSIGNING_PARTITIONS),
            census: Census::default(),
        }
    }

    pub fn follow(&mut self, controller: &Controller) {
        let counts = self.census.follow(controller.committed_image());
        let [active, stopping, fenced] = &self.brokers;
        for (gauge, count) in [
            (&self.active, controller.active_epoch().is_some().into()),
            (active, counts.active_brokers),
            (stopping, counts.stopping_brokers),
            (fenced, counts.fenced_brokers),
            (&self.topics, counts.topics),
            (&self.partitions, counts.partitions),
            (&self.offline, counts.offline_partitions),
            (&self.displaced, counts.displaced_partitions),
            (&self.reassigning, counts.reassigning_partitions),
        ] {
            gauge.set(count as f64);
        }
    }
}

/// A controller that has crashed or stopped is not the active one.
impl Drop for ControllerMeters {
    fn drop(&mut self) {
        self.active.set(0.0);
    }
}
