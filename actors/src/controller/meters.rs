//! The controller's metrics. A standby reports the same counts, from its own copy of the log.

use klamm_machines::controller::{Census, Controller};
use metrics::{Counter, Gauge, Key, Label};

use crate::telemetry::Meters;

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
        let labelled = |name, label, value| Key::from_parts(name, vec![Label::new(label, value)]);
        let gauge = |name, help| meters.gauge(Key::from_static_name(name), help);
        let elections = |kind| {
            let key = labelled("klamm_controller_elections_total", "kind", kind);
            meters.counter(key, "Leaders that this controller has elected from outside the ISR.")
        };
        Self {
            unclean_elections: elections("unclean"),
            eligible_elections: elections("eligible"),
            activations: meters.counter(
                Key::from_static_name("klamm_controller_activations_total"),
                "Times that this node has become the active controller.",
            ),
            active: gauge("klamm_controller_active", "1 on the active controller, and 0 on a standby."),
            brokers: ["active", "stopping", "fenced"].map(|state| {
                meters.gauge(labelled("klamm_controller_brokers", "state", state), "Registered brokers.")
            }),
            topics: gauge("klamm_controller_topics", "Topics in the cluster."),
            partitions: gauge("klamm_controller_partitions", "Partitions in the cluster."),
            offline: gauge("klamm_controller_offline_partitions", "Partitions without a leader."),
            displaced: gauge(
                "klamm_controller_preferred_leader_imbalance",
                "Partitions that their preferred replica does not lead.",
            ),
            reassigning: gauge(
                "klamm_controller_reassigning_partitions",
                "Partitions that are being reassigned.",
            ),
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
