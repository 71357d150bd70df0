//! The settings of a subscription to clients' metrics.

use crate::declare::*;

settings! {
    of ClientMetrics;

    NotBuilt(ClientMetrics) => {
        /// Prefixes of the metrics that clients are to push; `*` is all.
        METRICS: Vec<String> = "";
        /// How often clients push.
        INTERVAL_MS: i32 = 300_000;
        /// Which clients push, as `FIELD=PATTERN` pairs; empty is all.
        MATCH: Vec<String> = "", form(forms::client_patterns);
    }
}
