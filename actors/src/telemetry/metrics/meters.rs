//! The series that live as long as their node. No client can add one: labels come from fixed sets, or from an operator.

use std::sync::OnceLock;
use std::time::Duration;

use metrics::{Counter, Gauge, Histogram, Key, Label, Level, Metadata, Recorder};
use metrics_exporter_prometheus::{Matcher, PrometheusBuilder, PrometheusRecorder};

use super::{Kind, Metric, metric};

const SECONDS_BUCKETS: [f64; 8] = [1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1.0, 10.0];
const STAGE_BUCKETS: [f64; 13] =
    [1e-5, 1e-4, 2.5e-4, 1e-3, 2.5e-3, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0];
const METADATA: Metadata<'static> = Metadata::new("klamm", Level::INFO, None);

/// Each node has a recorder of its own, since several may share a process.
pub struct Meters(PrometheusRecorder);

/// For all actors of one kind.
pub struct ActorMeters {
    pub alive: Gauge,
    pub quarantined: Gauge,
    pub mailbox: Gauge,
    pub restarts: Counter,
    pub quarantines: Counter,
    pub waiting: Histogram,
    pub handling: Histogram,
}

/// For all requests of one API.
pub struct ApiMeters {
    pub requests: Counter,
    pub request_bytes: Counter,
    pub response_bytes: Counter,
    api: &'static str,
    /// Most APIs are never called, and have no series.
    stages: [OnceLock<Histogram>; Stage::NAMES.len()],
}

#[derive(Clone, Copy)]
pub(crate) enum Stage {
    Queue,
    Handle,
    Wait,
    Send,
}

impl Stage {
    const NAMES: [&str; 4] = ["queue", "handle", "wait", "send"];
}

impl ApiMeters {
    pub(crate) fn time(&self, meters: &Meters, stage: Stage, took: Duration) {
        let register =
            || meters.labelled(&metric::REQUEST_STAGE_SECONDS, [self.api, Stage::NAMES[stage as usize]]);
        self.stages[stage as usize].get_or_init(register).record(took);
    }
}

impl Default for Meters {
    fn default() -> Self {
        Self(
            PrometheusBuilder::new()
                .set_buckets(&SECONDS_BUCKETS)
                .and_then(|it| {
                    it.set_buckets_for_metric(
                        Matcher::Full(metric::REQUEST_STAGE_SECONDS.name.into()),
                        &STAGE_BUCKETS,
                    )
                })
                .expect("there are buckets")
                .build_recorder(),
        )
    }
}

impl Meters {
    pub fn render(&self) -> String {
        self.0.handle().render()
    }

    pub fn tend(&self) {
        self.0.handle().run_upkeep();
    }

    pub(crate) fn get<K: Kind>(&self, metric: &Metric<K, 0>) -> K {
        self.labelled(metric, [])
    }

    pub(crate) fn labelled<K: Kind, const N: usize>(&self, metric: &Metric<K, N>, values: [&str; N]) -> K {
        let labels =
            metric.labels.into_iter().zip(values).map(|(name, value)| Label::new(name, value.to_owned()));
        K::register(self, Key::from_parts(metric.name, Vec::from_iter(labels)), metric.help)
    }

    pub(crate) fn of_actors(&self, kind: &str) -> ActorMeters {
        ActorMeters {
            alive: self.labelled(&metric::ACTORS, [kind]),
            quarantined: self.labelled(&metric::ACTORS_QUARANTINED, [kind]),
            mailbox: self.labelled(&metric::ACTOR_MAILBOX_MESSAGES, [kind]),
            restarts: self.labelled(&metric::ACTOR_RESTARTS, [kind]),
            quarantines: self.labelled(&metric::ACTOR_QUARANTINES, [kind]),
            waiting: self.labelled(&metric::ACTOR_WAIT_SECONDS, [kind]),
            handling: self.labelled(&metric::ACTOR_HANDLING_SECONDS, [kind]),
        }
    }

    pub(crate) fn of_api(&self, api: &'static str) -> ApiMeters {
        ApiMeters {
            requests: self.labelled(&metric::REQUESTS, [api]),
            request_bytes: self.labelled(&metric::REQUEST_BYTES, [api]),
            response_bytes: self.labelled(&metric::RESPONSE_BYTES, [api]),
            api,
            stages: Default::default(),
        }
    }

    pub(crate) fn counter(&self, key: Key, help: &'static str) -> Counter {
        self.0.describe_counter(key.name_shared(), None, help.into());
        self.0.register_counter(&key, &METADATA)
    }

    pub(crate) fn gauge(&self, key: Key, help: &'static str) -> Gauge {
        self.0.describe_gauge(key.name_shared(), None, help.into());
        self.0.register_gauge(&key, &METADATA)
    }

    pub(super) fn histogram(&self, key: Key, help: &'static str) -> Histogram {
        self.0.describe_histogram(key.name_shared(), None, help.into());
        self.0.register_histogram(&key, &METADATA)
    }
}
