use klamm_protocol::{ApiError, KafkaError};

use super::load;
use crate::ResourceKind::{self, ClientMetrics, Group, Topic};
use crate::{Overrides, validate_broker_change, validate_change};

fn only(key: &str, text: &str) -> Overrides {
    [(key.to_owned(), text.to_owned())].into()
}

fn set(kind: ResourceKind, key: &str, text: &str) -> Result<Overrides, ApiError> {
    validate_change(kind, only(key, text), [key], &load("").unwrap())
}

#[test]
fn a_value_is_trimmed_when_it_is_written() {
    assert_eq!(set(Topic, "min.insync.replicas", " 2"), Ok(only("min.insync.replicas", "2")));
}

#[test]
fn values_that_kafka_takes_are_taken() {
    for (kind, key, text) in [
        (Topic, "cleanup.policy", ""),
        (Topic, "compression.gzip.level", "-1"),
        (Topic, "leader.replication.throttled.replicas", "0:1, 1:2"),
        (Topic, "follower.replication.throttled.replicas", "*"),
        (Group, "consumer.session.timeout.ms", "50000"),
        (Group, "share.auto.offset.reset", "by_duration:P1DT0.5S"),
        (Group, "streams.rack.aware.assignment.tags", ""),
        (ClientMetrics, "match", "client_id=a.*,client_source_port=9[0-9]+"),
    ] {
        assert_eq!(set(kind, key, text), Ok(only(key, text)));
    }
}

#[test]
fn values_that_kafka_refuses_get_its_codes() {
    use KafkaError::{InvalidConfig, InvalidRequest};
    for (kind, key, text, code) in [
        (Topic, "no.such.key", "1", InvalidConfig),
        (Topic, "klamm.log.level", "info", InvalidConfig),
        (Topic, "segment.bytes", "1024", InvalidConfig),
        (Topic, "cleanup.policy", "Compact", InvalidConfig),
        (Topic, "compression.gzip.level", "0", InvalidConfig),
        (Topic, "min.cleanable.dirty.ratio", "1.5", InvalidConfig),
        (Topic, "leader.replication.throttled.replicas", "*,0:1", InvalidConfig),
        (Topic, "remote.storage.enable", "true", InvalidConfig),
        (Group, "consumer.session.timeout.ms", "1000", InvalidConfig),
        (Group, "streams.num.standby.replicas", "3", InvalidConfig),
        (Group, "share.auto.offset.reset", "by_duration:1h", InvalidConfig),
        (Group, "streams.assignor.name", "mine", InvalidConfig),
        (Group, "streams.rack.aware.assignment.tags", "a,a", InvalidConfig),
        (Group, "errors.deadletterqueue.topic.name", "__a", InvalidConfig),
        (ClientMetrics, "no.such.key", "1", InvalidRequest),
        (ClientMetrics, "interval.ms", "99", InvalidRequest),
        (ClientMetrics, "match", "client_id=(", InvalidConfig),
        (ClientMetrics, "match", "colour=red", InvalidConfig),
    ] {
        assert_eq!(set(kind, key, text).map_err(|refusal| refusal.error), Err(code), "{key}={text}");
    }
}

#[test]
fn a_brokers_key_on_a_topic_names_the_topics_key() {
    assert!(
        set(Topic, "log.retention.ms", "1").unwrap_err().message.unwrap().ends_with("mean retention.ms?")
    );
}

#[test]
fn a_change_is_checked_against_the_values_that_stay() {
    let mut both = only("max.compaction.lag.ms", "5");
    both.extend(only("min.compaction.lag.ms", "6"));
    assert!(validate_change(Topic, both, ["min.compaction.lag.ms"], &load("").unwrap()).is_err());
}

#[test]
fn a_broker_setting_changes_only_within_its_scope() {
    let node = load("").unwrap();
    for (key, text, for_one, for_all) in [
        ("message.max.bytes", "2000000", true, true),
        ("klamm.log.level", "DEBUG", true, true),
        ("leader.replication.throttled.rate", "1", true, true),
        ("a.plugins.key", "1", true, true),
        ("listener.name.a.max.connections", "1", true, true),
        ("listener.name.a.ssl.keystore.location", "/a", true, false),
        ("ssl.protocol", "TLSv1.2", true, false),
        ("ssl.keystore.location", "/a", false, false),
        ("num.partitions", "2", false, false),
        ("message.max.bytes", "many", false, false),
        ("log.retention.ms", "0", false, false),
        ("listeners", "PLAINTEXT://:1", false, false),
        ("klamm.admin.token", "mine", false, false),
        ("klamm.admin.tokn", "mine", false, false),
    ] {
        let allowed =
            [false, true].map(|all| validate_broker_change(&only(key, text), [key], all, &node).is_ok());
        assert_eq!(allowed, [for_one, for_all], "{key}={text}");
    }
}
