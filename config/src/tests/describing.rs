use super::load;
use crate::{Described, describe_broker, describe_cluster_default, describe_group, describe_topic};

/// The value, its source, and each synonym.
fn story(entries: &[Described], key: &str) -> String {
    let entry = entries.iter().find(|entry| entry.name == key).unwrap();
    let text = |value: &Option<String>| value.clone().unwrap_or_else(|| "null".to_owned());
    let synonyms = entry.synonyms.iter().map(|s| format!(" | {:?} {}={}", s.source, s.name, text(&s.value)));
    format!("{} {:?}{}", text(&entry.value), entry.source, synonyms.collect::<String>())
}

#[test]
fn a_topics_synonyms_run_from_its_own_value_down_to_the_default() {
    let node = load("log.retention.hours=1\nlog.roll.hours=1")
        .unwrap()
        .with_dynamic([("log.retention.ms", "7")], []);
    let entries = describe_topic(&node, [("retention.ms", "+5")]);
    assert_eq!(
        story(&entries, "retention.ms"),
        "5 Topic | Topic retention.ms=5 | DynamicDefaultBroker log.retention.ms=7 \
         | StaticBroker log.retention.hours=1 | Default log.retention.hours=168"
    );
    assert_eq!(story(&entries, "segment.ms"), "3600000 Default");
    assert_eq!(story(&entries, "max.message.bytes"), "1048588 Default | Default message.max.bytes=1048588");
}

#[test]
fn an_internal_setting_is_listed_only_once_it_is_set() {
    let node = load("").unwrap();
    assert_eq!(describe_topic(&node, []).len(), 37);
    assert_eq!(describe_topic(&node, [("internal.segment.bytes", "100")]).len(), 38);
}

#[test]
fn a_group_without_a_broker_setting_has_its_own_default_as_synonym() {
    let entries = describe_group(&load("").unwrap(), []);
    assert_eq!(
        story(&entries, "share.auto.offset.reset"),
        "latest Default | Default share.auto.offset.reset=latest"
    );
}

#[test]
fn a_live_klamm_key_shows_its_value_unless_it_is_a_secret() {
    let live =
        [("klamm.log.level", "debug"), ("klamm.later", "1"), ("klamm.later.token", "x"), ("other", "x")];
    let node = load("klamm.admin.token=x").unwrap().with_dynamic(live, []);
    let values: Vec<_> =
        describe_cluster_default(&node).into_iter().map(|e| (e.value, e.is_sensitive)).collect();
    assert_eq!(
        values,
        [(Some("1".into()), false), (None, true), (Some("debug".into()), false), (None, true)]
    );
    assert_eq!(
        story(&describe_broker(&node), "klamm.admin.token"),
        "null StaticBroker | StaticBroker klamm.admin.token=null"
    );
}

#[test]
fn only_what_can_change_live_is_writable() {
    let entries = describe_broker(&load("").unwrap());
    let is_read_only = |key| entries.iter().find(|entry| entry.name == key).unwrap().is_read_only;
    assert!(is_read_only("num.partitions") && is_read_only("log.retention.hours"));
    assert!(!is_read_only("log.retention.ms"));
    assert_eq!(
        story(&entries, "broker.id"),
        "1 StaticBroker | StaticBroker broker.id=1 | Default broker.id=-1"
    );
}
