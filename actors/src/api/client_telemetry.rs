//! GetTelemetrySubscriptions and PushTelemetry: which of its metrics a client is to push, and their values.

use std::ops::RangeInclusive;

use klamm_config::broker;
use klamm_protocol::KafkaError;
use klamm_protocol::batch::{Codec, decompress};
use klamm_protocol::messages::{
    GetTelemetrySubscriptionsRequest, GetTelemetrySubscriptionsResponse, PushTelemetryRequest,
    PushTelemetryResponse,
};
use uuid::Uuid;

use super::outcome::code;
use super::{Api, Apis, Call, Needs};
use crate::telemetry::clients::{Identity, values_in};
use crate::telemetry::metric;

/// The best first.
const CODECS: [Codec; 4] = [Codec::Zstd, Codec::Lz4, Codec::Gzip, Codec::Snappy];

pub(super) fn on_broker(apis: Apis) -> Apis {
    apis.with::<GetTelemetrySubscriptions>().with::<PushTelemetry>()
}

struct GetTelemetrySubscriptions;

impl Api for GetTelemetrySubscriptions {
    type Request = GetTelemetrySubscriptionsRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=0;
    const NEEDS: Needs<Self::Request> = Needs::Nothing;

    async fn handle(
        call: &Call,
        request: GetTelemetrySubscriptionsRequest,
    ) -> GetTelemetrySubscriptionsResponse {
        let id = Some(request.client_instance_id).filter(|id| !id.is_nil()).unwrap_or_else(Uuid::new_v4);
        let (node, who) = (&call.node, identity(call, id));
        let subscription = node.telemetry.clients.subscription_of(node, &who);
        match node.telemetry.clients.ask(&who, &subscription, node.replicas.now_ms()) {
            Err(error) => GetTelemetrySubscriptionsResponse::default().with_error_code(error.code()),
            // Totals, unlike deltas, lose nothing when a client moves to another broker.
            Ok(()) => GetTelemetrySubscriptionsResponse::default()
                .with_client_instance_id(id)
                .with_subscription_id(subscription.id)
                .with_requested_metrics(subscription.prefixes.into_iter().map(Into::into).collect())
                .with_accepted_compression_types(CODECS.map(|codec| codec as i8).into())
                .with_push_interval_ms(subscription.interval_ms)
                .with_telemetry_max_bytes(node.settings().get(&broker::TELEMETRY_MAX_BYTES))
                .with_delta_temporality(false),
        }
    }
}

struct PushTelemetry;

impl Api for PushTelemetry {
    type Request = PushTelemetryRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=0;
    const NEEDS: Needs<Self::Request> = Needs::Nothing;

    async fn handle(call: &Call, request: PushTelemetryRequest) -> PushTelemetryResponse {
        PushTelemetryResponse::default().with_error_code(code(&push(call, &request)))
    }
}

fn push(call: &Call, request: &PushTelemetryRequest) -> Result<(), KafkaError> {
    // Kafka reserves these two.
    if request.client_instance_id.as_u128() <= 1 {
        return Err(KafkaError::InvalidRequest);
    }
    let (node, who) = (&call.node, identity(call, request.client_instance_id));
    let (clients, most_bytes) =
        (&node.telemetry.clients, node.settings().get(&broker::TELEMETRY_MAX_BYTES) as usize);
    let subscription = clients.subscription_of(node, &who);
    let codec = match u8::try_from(request.compression_type).ok().and_then(Codec::from_id) {
        _ if request.subscription_id != subscription.id => Err(KafkaError::UnknownSubscriptionId),
        None => Err(KafkaError::UnsupportedCompressionType),
        Some(_) if request.metrics.len() > most_bytes => Err(KafkaError::TelemetryTooLarge),
        Some(codec) => Ok(codec),
    };
    let codec =
        clients.admit_push(&who, &subscription, codec, request.terminating, node.replicas.now_ms())?;
    let plain = if request.metrics.is_empty() {
        Ok(Vec::new())
    } else {
        decompress(codec, &request.metrics, most_bytes)
    };
    let pushed =
        plain.ok().and_then(|plain| values_in(&plain, &subscription)).ok_or(KafkaError::InvalidRecord)?;
    let dropped = pushed.dropped + clients.keep(&who, pushed.values);
    node.meters.get(&metric::CLIENT_METRICS_DROPPED).increment(dropped as u64);
    Ok(())
}

fn identity(call: &Call, instance: Uuid) -> Identity<'_> {
    Identity {
        tenant: &call.standing.tenant.name,
        instance,
        client_id: call.client_id.as_deref(),
        software: call.software.get(),
        address: call.ends.1,
    }
}
