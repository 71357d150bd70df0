//! ApiVersions: what this listener serves, and the cluster's feature levels.

use std::ops::RangeInclusive;

use bytes::Bytes;
use klamm_protocol::KafkaError;
use klamm_protocol::features::{KRAFT_VERSION, SUPPORTED};
use klamm_protocol::messages::api_versions_response::{ApiVersion, FinalizedFeatureKey, SupportedFeatureKey};
use klamm_protocol::messages::{ApiVersionsRequest, ApiVersionsResponse, ProduceRequest};
use klamm_protocol::wire::{self, Request, StrBytes};

use super::Call;
use crate::connection::{Closed, Output};
use crate::security::audit::clipped;

pub const VERSIONS: RangeInclusive<i16> = 0..=5;

/// Earlier clients fail on a feature whose lowest level is 0.
const FIRST_VERSION_WITH_OPTIONAL_FEATURES: i16 = 4;

pub fn answer(call: &Call, mut body: Bytes, output: &mut Output) -> Result<(), Closed> {
    let (response, version) = if VERSIONS.contains(&call.version) {
        let refusal = |error: KafkaError| ApiVersionsResponse::default().with_error_code(error.code());
        (
            check(call, &wire::decode(&mut body, call.version)?).map_or_else(refusal, |()| describe(call)),
            call.version,
        )
    } else {
        // Every client can read the first version, and learns from it which one to ask in.
        let response = ApiVersionsResponse::default().with_error_code(KafkaError::UnsupportedVersion.code());
        (response.with_api_keys(vec![range(ApiVersionsRequest::KEY, &VERSIONS)]), 0)
    };
    call.apis.count_errors(call.key, &response);
    Ok(output.encode(&response, version)?)
}

fn check(call: &Call, request: &ApiVersionsRequest) -> Result<(), KafkaError> {
    let software = [&request.client_software_name, &request.client_software_version];
    if call.version >= 3 && !software.iter().all(|text| is_software_word(text)) {
        return Err(KafkaError::InvalidRequest);
    }
    if call.version >= 3 {
        call.software.get_or_init(|| software.map(|text| clipped(text).to_owned()).into());
    }
    let is_for_clients = call.apis.serves(ProduceRequest::KEY);
    match (request.cluster_id.as_deref(), request.node_id) {
        (None, -1) => Ok(()),
        (None, _) | (_, -1) => Err(KafkaError::InvalidRequest),
        (Some(cluster), node) if cluster == call.node.cluster_id.as_str() && node == call.node.id.0 => Ok(()),
        _ if is_for_clients => Err(KafkaError::RebootstrapRequired),
        _ => Ok(()),
    }
}

fn is_software_word(text: &str) -> bool {
    let is_end = |letter: char| letter.is_ascii_alphanumeric();
    text.starts_with(is_end)
        && text.ends_with(is_end)
        && text.chars().all(|it| is_end(it) || "-.".contains(it))
}

fn describe(call: &Call) -> ApiVersionsResponse {
    let supported = SUPPORTED.iter().filter(|feature| {
        feature.max > 0 && (feature.min > 0 || call.version >= FIRST_VERSION_WITH_OPTIONAL_FEATURES)
    });
    let supported = supported.map(|feature| {
        let key = SupportedFeatureKey::default().with_name(feature.name.into());
        key.with_min_version(feature.min).with_max_version(feature.max)
    });
    let image = call.node.image();
    let levels = image.features().levels().chain([(KRAFT_VERSION, call.node.quorum.kraft_version())]);
    let finalized = levels.filter(|&(_, level)| level > 0).map(|(name, level)| {
        let key = FinalizedFeatureKey::default().with_name(StrBytes::from_string(name.into()));
        key.with_min_version_level(level).with_max_version_level(level)
    });
    ApiVersionsResponse::default()
        .with_api_keys(call.apis.all().map(|(key, route)| range(key, &route.versions)).collect())
        .with_supported_features(supported.collect())
        .with_finalized_features(finalized.collect())
        .with_finalized_features_epoch(image.features().epoch())
}

fn range(key: i16, versions: &RangeInclusive<i16>) -> ApiVersion {
    // librdkafka stops compressing unless Produce v0 is listed. So Kafka lists it, and refuses it all the same.
    let min = if key == ProduceRequest::KEY { 0 } else { *versions.start() };
    ApiVersion::default().with_api_key(key).with_min_version(min).with_max_version(*versions.end())
}
