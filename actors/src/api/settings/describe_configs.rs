//! DescribeConfigs: a resource's settings, and where each value comes from.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use klamm_config::limits::settings::MAX_DESCRIBED_EXTRAS;
use klamm_config::{
    Described, ResourceKind, Source, describe_broker, describe_client_metrics, describe_cluster_default,
    describe_group, describe_topic,
};
use klamm_machines::controller::check_topic_name;
use klamm_machines::image::ResourceType;
use klamm_protocol::messages::describe_configs_request::DescribeConfigsResource;
use klamm_protocol::messages::describe_configs_response::{
    DescribeConfigsResourceResult, DescribeConfigsResult, DescribeConfigsSynonym,
};
use klamm_protocol::messages::{DescribeConfigsRequest, DescribeConfigsResponse};
use klamm_protocol::{ApiError, KafkaError};
use klamm_security::acl::Operation;

use super::{Local, access, invalid_request, resource_kind, text};
use crate::api::{Api, Call, Needs};

pub struct DescribeConfigs;

impl Api for DescribeConfigs {
    type Request = DescribeConfigsRequest;
    const VERSIONS: RangeInclusive<i16> = 1..=4;
    const NEEDS: Needs<Self::Request> = Needs::ItemByItem;

    async fn handle(call: &Call, mut request: DescribeConfigsRequest) -> DescribeConfigsResponse {
        let mut denied = Vec::new();
        for resource in std::mem::take(&mut request.resources) {
            match access::check(
                call,
                Operation::DescribeConfigs,
                resource.resource_type,
                &resource.resource_name,
            )
            .await
            {
                Ok(()) => request.resources.push(resource),
                Err(denial) => denied.push(result(&resource, Err(denial))),
            }
        }
        let (settings, image) = (call.node.settings(), call.node.image());
        let local = Local::of(&call.node, &settings, &image);
        let mut response = describe_configs(local, &request).await;
        response.results.extend(denied);
        response
    }
}

pub(super) async fn describe_configs(
    local: Local<'_>,
    request: &DescribeConfigsRequest,
) -> DescribeConfigsResponse {
    // As on Kafka, one type that does not exist spoils the whole request.
    let malformed = request.resources.iter().find_map(|resource| resource_kind(resource.resource_type).err());
    let mut topics = HashSet::new();
    let mut extras = 0;
    let mut results = Vec::new();
    for resource in &request.resources {
        let is_extra =
            resource.resource_type != ResourceKind::Topic.code() || !topics.insert(&resource.resource_name);
        let mut described = 0;
        let outcome = match &malformed {
            Some(error) => Err(error.clone()),
            None if is_extra && extras >= MAX_DESCRIBED_EXTRAS => {
                Err(invalid_request("The answer has grown too large. Ask for fewer resources at once."))
            }
            None => entries(local, request, resource, &mut described),
        };
        extras += if is_extra { described } else { 0 };
        results.push(result(resource, outcome));
        // Thousands of topics take long enough to hold up the other actors of this thread.
        tokio::task::coop::consume_budget().await;
    }
    DescribeConfigsResponse::default().with_results(results)
}

fn result(
    resource: &DescribeConfigsResource,
    outcome: Result<Vec<DescribeConfigsResourceResult>, ApiError>,
) -> DescribeConfigsResult {
    let result = DescribeConfigsResult::default()
        .with_resource_type(resource.resource_type)
        .with_resource_name(resource.resource_name.clone());
    match outcome {
        Ok(entries) => result.with_configs(entries),
        Err(ApiError { error, message }) => {
            result.with_error_code(error.code()).with_error_message(Some(text(message.unwrap_or_default())))
        }
    }
}

/// Adds to `described` what it had to look at, whether or not that was asked for.
fn entries(
    local: Local<'_>,
    request: &DescribeConfigsRequest,
    resource: &DescribeConfigsResource,
    described: &mut usize,
) -> Result<Vec<DescribeConfigsResourceResult>, ApiError> {
    let (settings, name) = (local.settings, resource.resource_name.as_str());
    let keys: HashSet<_> = resource.configuration_keys.iter().flatten().map(|key| key.as_str()).collect();
    let is_wanted = |key: &str| keys.is_empty() || keys.contains(key);
    let own = local.image.overrides(ResourceType(resource.resource_type), name);
    let all = match resource_kind(resource.resource_type)? {
        ResourceKind::Topic => {
            check_topic_name(name)?;
            local.image.topic(name).ok_or(KafkaError::UnknownTopicOrPartition)?;
            describe_topic(settings, own.iter())
        }
        ResourceKind::Broker if name.is_empty() => describe_cluster_default(settings),
        _ if name.is_empty() => {
            return Err(invalid_request("Only brokers have a default resource. Name one."));
        }
        ResourceKind::Broker => local.check_is_named(name).map(|()| describe_broker(settings))?,
        ResourceKind::Group => describe_group(settings, own.iter()),
        ResourceKind::ClientMetrics => describe_client_metrics(settings, own.iter()),
        ResourceKind::BrokerLogger => {
            local.check_is_named(name)?;
            let loggers: Vec<_> = local.telemetry.log_levels().loggers().collect();
            *described += loggers.len();
            let wanted = loggers.into_iter().filter(|(logger, _)| is_wanted(logger));
            return Ok(wanted.map(|(logger, level)| logger_entry(logger, level.name)).collect());
        }
    };
    *described += all.len();
    Ok(all
        .into_iter()
        .filter(|setting| is_wanted(&setting.name))
        .map(|setting| entry(setting, request))
        .collect())
}

fn entry(setting: Described, request: &DescribeConfigsRequest) -> DescribeConfigsResourceResult {
    let config_type = setting.type_code();
    let synonyms = setting.synonyms.into_iter().filter(|_| request.include_synonyms).map(|synonym| {
        DescribeConfigsSynonym::default()
            .with_name(text(synonym.name))
            .with_value(synonym.value.map(text))
            .with_source(synonym.source.code())
    });
    DescribeConfigsResourceResult::default()
        .with_name(text(setting.name))
        .with_value(setting.value.map(text))
        .with_config_source(setting.source.code())
        .with_config_type(config_type)
        .with_is_sensitive(setting.is_sensitive)
        .with_read_only(setting.is_read_only)
        .with_synonyms(synonyms.collect())
        .with_documentation(setting.help.filter(|_| request.include_documentation).map(text))
}

fn logger_entry(logger: &str, level: &str) -> DescribeConfigsResourceResult {
    DescribeConfigsResourceResult::default()
        .with_name(text(logger))
        .with_value(Some(text(level)))
        .with_config_source(Source::BrokerLogger.code())
}
