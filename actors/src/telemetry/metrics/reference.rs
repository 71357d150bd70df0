//! Keeps `docs/metrics.md` true to the declarations.

use std::fmt::Write;

use super::metric::SECTIONS;
use crate::telemetry::assert_page_is_current;

/// A metric's name, kind, labels and help.
pub(super) type Row = (&'static str, &'static str, &'static [&'static str], &'static str);

const OPENING: &str = "# Metrics

What `GET /metrics` on the [admin listener](operating.md#the-admin-listener) serves. [Monitoring](monitoring.md) has a dashboard and alerts, and says how lag is found. A part that a node does not run has no series there, and an [extension](extensions.md) may add `klamm_extension_NAME`.

This page is generated from `actors/src/telemetry/metrics/metric.rs`.
";

#[test]
fn the_reference_of_metrics_is_current() {
    let mut page = OPENING.to_owned();
    for (title, rows) in SECTIONS {
        write!(page, "\n## {title}\n\n| Metric | Kind | Labels | Meaning |\n|---|---|---|---|\n").unwrap();
        for (name, kind, labels, help) in *rows {
            let labels: Vec<_> = labels.iter().map(|label| format!("`{label}`")).collect();
            writeln!(page, "| `{name}` | {kind} | {} | {help} |", labels.join(", ")).unwrap();
        }
    }
    assert_page_is_current("metrics.md", &page);
}

#[test]
fn counters_alone_end_in_total() {
    for (name, kind, ..) in SECTIONS.iter().flat_map(|(_, rows)| *rows) {
        assert_eq!(name.ends_with("_total"), *kind == "counter", "{name}");
    }
}
