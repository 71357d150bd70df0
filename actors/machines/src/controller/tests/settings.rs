//! The two calls that alter settings.

use klamm_protocol::KafkaError::*;
use klamm_protocol::messages::{
    AlterConfigsRequest, IncrementalAlterConfigsRequest, alter_configs_request as legacy,
    incremental_alter_configs_request as incremental,
};

use super::*;

pub(super) const SET: i8 = 0;
pub(super) const DELETE: i8 = 1;
const APPEND: i8 = 2;
const SUBTRACT: i8 = 3;

fn with_orders() -> Cluster {
    let mut cluster = Cluster::with_brokers(1);
    cluster.create(topic("orders", 1, 1));
    cluster
}

pub(super) fn edit(
    (kind, name): (ResourceType, &str),
    operation: i8,
    key: &str,
    value: &str,
) -> IncrementalAlterConfigsRequest {
    let config = incremental::AlterableConfig::default().with_name(text(key)).with_value(Some(text(value)));
    let resource = incremental::AlterConfigsResource::default()
        .with_resource_type(kind.0)
        .with_resource_name(text(name));
    let resource = resource.with_configs(vec![config.with_config_operation(operation)]);
    IncrementalAlterConfigsRequest::default().with_resources(vec![resource])
}

#[test]
fn appending_starts_from_the_default_and_adds_nothing_twice() {
    let mut cluster = with_orders();
    for (operation, value, expected) in [
        (APPEND, "compact", Some("delete,compact")),
        (APPEND, "compact", Some("delete,compact")),
        (SUBTRACT, "delete", Some("compact")),
        (DELETE, "", None),
    ] {
        assert_eq!(
            cluster.perform(edit(ORDERS, operation, "cleanup.policy", value)).responses[0].error_code,
            0
        );
        assert_eq!(cluster.image().topic_overrides("orders").get("cleanup.policy"), expected);
    }
}

#[test]
fn a_bad_change_gets_kafkas_error_and_writes_nothing() {
    let mut cluster = with_orders();
    let end = cluster.end();
    let mut twice = edit(ORDERS, SET, "retention.ms", "1");
    twice.resources.push(twice.resources[0].clone());
    let set = |kind, name| edit((kind, name), SET, "retention.ms", "1");
    for (request, code) in [
        (edit(ORDERS, SET, "retention.ms", "soon"), InvalidConfig.code()),
        (edit(ORDERS, APPEND, "retention.ms", "1"), InvalidConfig.code()),
        (edit((ResourceType::TOPIC, "missing"), SET, "retention.ms", "soon"), InvalidConfig.code()),
        (set(ResourceType::TOPIC, "missing"), UnknownTopicOrPartition.code()),
        (set(ResourceType::TOPIC, "a b"), InvalidTopicException.code()),
        (set(ResourceType::TOPIC, ""), InvalidRequest.code()),
        (set(ResourceType::GROUP, ""), InvalidRequest.code()),
        (set(ResourceType::BROKER, "one"), InvalidRequest.code()),
        (set(ResourceType::BROKER, "7"), BrokerIdNotRegistered.code()),
        (set(ResourceType(3), "x"), UnsupportedVersion.code()),
        (twice, InvalidRequest.code()),
        (set(ResourceType::TOPIC, "orders").with_validate_only(true), 0),
    ] {
        let codes: Vec<_> = cluster.perform(request).responses.iter().map(|it| it.error_code).collect();
        assert_eq!(codes, [code]);
    }
    assert_eq!(cluster.end(), end);
}

#[test]
fn an_unchanged_value_is_written_again_only_for_a_broker() {
    let mut cluster = with_orders();
    for (resource, key, records) in [(ORDERS, "flush.ms", 1), (ALL_BROKERS, "log.flush.interval.ms", 2)] {
        let end = cluster.end();
        cluster.perform(edit(resource, SET, key, "5"));
        cluster.perform(edit(resource, SET, key, "5"));
        assert_eq!(cluster.end() - end, records);
    }
}

#[test]
fn the_older_call_deletes_unlisted_keys_except_klamms_own() {
    let mut cluster = with_orders();
    cluster.perform(edit(ALL_BROKERS, SET, "klamm.log.level", "debug"));
    cluster.perform(edit(ALL_BROKERS, SET, "log.retention.ms", "5"));
    let config =
        legacy::AlterableConfig::default().with_name(text("log.roll.ms")).with_value(Some(text("9")));
    let resource = legacy::AlterConfigsResource::default().with_resource_type(4).with_configs(vec![config]);
    cluster.perform(AlterConfigsRequest::default().with_resources(vec![resource]));
    let overrides = cluster.image().broker_overrides(None);
    assert_eq!(overrides.iter().collect::<Vec<_>>(), [("klamm.log.level", "debug"), ("log.roll.ms", "9")]);
}

#[test]
fn a_setting_without_effect_is_stored_with_a_warning_that_shows_no_value() {
    let mut cluster = with_orders();
    cluster.perform(edit((ResourceType::BROKER, "1"), SET, "some.plugin.password", "hunter2"));
    assert_eq!(
        cluster.image().broker_overrides(Some(NodeId(1))).get("some.plugin.password"),
        Some("hunter2")
    );
    assert!(
        matches!(cluster.notices.last(), Some(Notice::Warning(line)) if line.contains("some.plugin.password"))
    );
    assert!(!format!("{:?}", cluster.notices).contains("hunter2"));
}
