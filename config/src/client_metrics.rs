//! The settings of a subscription to clients' metrics. Only brokers with `klamm.client.telemetry=true` act on it.

use crate::declare::*;

settings! {
    of ClientMetrics;

    Honoured => {
        /// Prefixes of the metrics that clients are to push; `*` is all.
        METRICS: Vec<String> = "";
        /// How often clients push.
        INTERVAL_MS: i32 = 300_000;
        /// Which clients push, as `FIELD=PATTERN` pairs; empty is all.
        MATCH: Vec<String> = "", form(forms::client_patterns);
    }
}
