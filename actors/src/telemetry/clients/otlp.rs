//! Reads the numbers out of a push, which is OpenTelemetry's `MetricsData` in protocol buffers.

use std::collections::BTreeMap;

use klamm_config::limits::admin::MAX_TELEMETRY_BYTES_PER_CLIENT;
use prost::{Message, Oneof};

use super::Subscription;

/// By the metric's name and its attributes, whose names are fit for Prometheus.
pub(super) type Values = BTreeMap<Series, f64>;
pub(super) type Series = (String, Vec<(String, String)>);

/// What a series and each of its labels take in memory, besides their text.
const OVERHEAD_BYTES: usize = 64;

#[derive(Default)]
pub(crate) struct Pushed {
    pub values: Values,
    pub dropped: usize,
}

/// `None` if the bytes are no metrics. What was not asked for is passed over.
pub(crate) fn values_in(bytes: &[u8], subscription: &Subscription) -> Option<Pushed> {
    let (mut pushed, mut held_bytes) = (Pushed::default(), 0);
    let scopes = MetricsData::decode(bytes).ok()?.resources.into_iter().flat_map(|it| it.scopes);
    for metric in scopes.flat_map(|it| it.metrics).filter(|it| subscription.asks_for(&it.name)) {
        let Some(numbers) = metric.gauge.or(metric.sum) else {
            pushed.dropped += 1;
            continue;
        };
        for point in numbers.points {
            if held_bytes + metric.name.len() > MAX_TELEMETRY_BYTES_PER_CLIENT {
                pushed.dropped += 1;
                continue;
            }
            let tags: BTreeMap<_, _> =
                point.attributes.into_iter().filter_map(Attribute::into_label).collect();
            let series = (metric.name.clone(), tags.into_iter().collect());
            held_bytes += size_bytes(&series);
            pushed.values.insert(
                series,
                match point.value {
                    Some(Number::Fraction(value)) => value,
                    Some(Number::Whole(value)) => value as f64,
                    None => f64::NAN,
                },
            );
        }
    }
    Some(pushed)
}

pub(super) fn size_bytes((name, tags): &Series) -> usize {
    OVERHEAD_BYTES
        + name.len()
        + tags.iter().map(|(key, value)| OVERHEAD_BYTES + key.len() + value.len()).sum::<usize>()
}

impl Attribute {
    /// Prometheus takes an empty value for a missing label.
    fn into_label(self) -> Option<(String, String)> {
        let value = self.value?;
        let text = value.text.or(value.whole.map(|it| it.to_string())).filter(|it| !it.is_empty())?;
        Some((
            format!(
                "tag_{}",
                self.key.to_ascii_lowercase().replace(|it: char| !it.is_ascii_alphanumeric(), "_")
            ),
            text,
        ))
    }
}

// Only the fields that are read are declared.

#[derive(Message)]
struct MetricsData {
    #[prost(message, repeated, tag = "1")]
    resources: Vec<Resource>,
}

#[derive(Message)]
struct Resource {
    #[prost(message, repeated, tag = "2")]
    scopes: Vec<Scope>,
}

#[derive(Message)]
struct Scope {
    #[prost(message, repeated, tag = "2")]
    metrics: Vec<Metric>,
}

#[derive(Message)]
struct Metric {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, optional, tag = "5")]
    gauge: Option<Numbers>,
    #[prost(message, optional, tag = "7")]
    sum: Option<Numbers>,
}

#[derive(Message)]
struct Numbers {
    #[prost(message, repeated, tag = "1")]
    points: Vec<Point>,
}

#[derive(Message)]
struct Point {
    #[prost(oneof = "Number", tags = "4, 6")]
    value: Option<Number>,
    #[prost(message, repeated, tag = "7")]
    attributes: Vec<Attribute>,
}

#[derive(Oneof)]
enum Number {
    #[prost(double, tag = "4")]
    Fraction(f64),
    #[prost(sfixed64, tag = "6")]
    Whole(i64),
}

#[derive(Message)]
struct Attribute {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(message, optional, tag = "2")]
    value: Option<AnyValue>,
}

#[derive(Message)]
struct AnyValue {
    #[prost(string, optional, tag = "1")]
    text: Option<String>,
    #[prost(int64, optional, tag = "3")]
    whole: Option<i64>,
}
