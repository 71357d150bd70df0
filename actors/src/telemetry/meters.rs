//! A node's metrics. Every label's values come from a fixed set, so no client can add a series.

use metrics::{Counter, Gauge, Histogram, Key, Label, Level, Metadata, Recorder};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusRecorder};

const SECONDS_BUCKETS: [f64; 8] = [1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1.0, 10.0];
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
}

impl Default for Meters {
    fn default() -> Self {
        Self(
            PrometheusBuilder::new()
                .set_buckets(&SECONDS_BUCKETS)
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

    pub(crate) fn of_actors(&self, kind: &'static str) -> ActorMeters {
        let key = |name| Key::from_parts(name, vec![Label::new("kind", kind)]);
        ActorMeters {
            alive: self.gauge(key("klamm_actors"), "Actors that are in service or restarting."),
            quarantined: self.gauge(key("klamm_actors_quarantined"), "Actors that are in quarantine."),
            mailbox: self.gauge(key("klamm_actor_mailbox_messages"), "Messages that wait in mailboxes."),
            restarts: self.counter(key("klamm_actor_restarts_total"), "Restarts of actors."),
            quarantines: self
                .counter(key("klamm_actor_quarantines_total"), "Times that an actor was quarantined."),
            waiting: self.histogram(key("klamm_actor_wait_seconds"), "How long a sample of messages waited."),
            handling: self
                .histogram(key("klamm_actor_handling_seconds"), "How long a sample of messages took."),
        }
    }

    pub(crate) fn of_api(&self, api: &'static str) -> ApiMeters {
        let key = |name| Key::from_parts(name, vec![Label::new("api", api)]);
        ApiMeters {
            requests: self.counter(key("klamm_requests_total"), "Requests received."),
            request_bytes: self.counter(key("klamm_request_bytes_total"), "Bytes of requests."),
            response_bytes: self.counter(key("klamm_response_bytes_total"), "Bytes of responses."),
        }
    }

    /// `error` is one of Kafka's names.
    pub(crate) fn count_error(&self, api: &'static str, error: String, times: u64) {
        let labels = vec![Label::new("api", api), Label::new("error", error)];
        let key = Key::from_parts("klamm_request_errors_total", labels);
        self.counter(key, "Error codes in responses.").increment(times);
    }

    pub(crate) fn count_closed_connection(&self, cause: &'static str) {
        let key = Key::from_parts("klamm_connections_closed_total", vec![Label::new("cause", cause)]);
        self.counter(key, "Connections that have ended.").increment(1);
    }

    pub(crate) fn count_login(&self, mechanism: &'static str, outcome: &'static str) {
        let labels = vec![Label::new("mechanism", mechanism), Label::new("outcome", outcome)];
        self.counter(Key::from_parts("klamm_logins_total", labels), "Logins by certificate or SASL.")
            .increment(1);
    }

    pub(crate) fn count_denial(&self, resource_type: &'static str) {
        let key = Key::from_parts("klamm_denials_total", vec![Label::new("resource_type", resource_type)]);
        self.counter(key, "Things that a client asked for and the authorizer denied.").increment(1);
    }

    pub(crate) fn counter(&self, key: Key, help: &'static str) -> Counter {
        self.0.describe_counter(key.name_shared(), None, help.into());
        self.0.register_counter(&key, &METADATA)
    }

    pub(crate) fn gauge(&self, key: Key, help: &'static str) -> Gauge {
        self.0.describe_gauge(key.name_shared(), None, help.into());
        self.0.register_gauge(&key, &METADATA)
    }

    fn histogram(&self, key: Key, help: &'static str) -> Histogram {
        self.0.describe_histogram(key.name_shared(), None, help.into());
        self.0.register_histogram(&key, &METADATA)
    }
}
