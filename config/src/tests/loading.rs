use super::{COMBINED, error, file, load};
use crate::{ResourceKind, Settings, Sources, TopicSettings, broker, topic};

fn warnings(more: &str) -> Vec<String> {
    load(more).unwrap().warnings().iter().map(ToString::to_string).collect()
}

#[test]
fn every_default_obeys_its_own_rule_and_no_key_is_declared_twice() {
    for kind in ResourceKind::ALL {
        for setting in kind.definitions() {
            assert!(std::ptr::eq(kind.find(setting.name).unwrap(), setting), "{}", setting.name);
            if let Some(text) = setting.default_value().to_text() {
                assert_eq!(setting.parse(setting.name, &text), Ok(setting.default_value()));
            }
        }
    }
}

#[test]
fn a_bad_value_is_named_with_its_file_line_and_cure() {
    assert_eq!(
        error("log.retention.hours=7d"),
        r#"server.properties:6: log.retention.hours is "7d", which is not a whole number. For 7 days, write 168."#
    );
    assert!(error("log.segment.bytes=1GB").ends_with("For 1 gibibyte, write 1073741824."));
    assert!(error("num.partitions=3 # three").ends_with("A comment needs a line of its own."));
    assert!(error("num.partitions=0").ends_with("which is not at least 1."));
    assert!(error("num.partitions=2147483648").contains("to 2147483647"));
    assert!(error("log.dirs=/a,").contains("has an empty item"));
}

#[test]
fn every_bad_value_is_reported_at_once_in_the_order_of_the_file() {
    let lines: Vec<_> =
        error("num.partitions=x\nfetch.max.bytes=1").lines().map(|l| l[..20].to_owned()).collect();
    assert_eq!(lines, ["server.properties:6:", "server.properties:7:"]);
}

#[test]
fn letter_case_matters_where_it_does_to_kafka() {
    assert!(!load("delete.topic.enable=FALSE").unwrap().get(&broker::DELETE_TOPIC_ENABLE));
    assert!(load("group.consumer.migration.policy=UPGRADE").is_ok());
    assert!(error("compression.type=ZSTD").contains("one of uncompressed, zstd"));
}

#[test]
fn a_space_after_a_value_is_trimmed() {
    assert_eq!(load("num.partitions=3 \t").unwrap().get(&broker::NUM_PARTITIONS), 3);
}

#[test]
fn a_misspelt_key_warns_with_the_nearest_one() {
    for key in ["num.partitons", "Num.Partitions", "NUM_PARTITIONS"] {
        let expected =
            format!("server.properties:6: {key:?} is not a setting of a node. Did you mean num.partitions?");
        assert_eq!(warnings(&format!("{key}=3")), [expected]);
    }
    assert!(warnings("segment.ms=1")[0].ends_with("Did you mean log.roll.ms?"));
    assert!(warnings("wholly.unknown=1")[0].ends_with("is not a setting of a node."));
    let misspelt = file(&COMBINED.replace("node.id", "node.Id")).load().unwrap_err().to_string();
    assert_eq!(misspelt, r#"server.properties: node.id is required. Is "node.Id" meant to be it?"#);
}

#[test]
fn a_setting_without_effect_warns_and_an_honoured_one_does_not() {
    assert!(warnings("num.partitions=3").is_empty());
    assert!(Settings::from_pairs(&[]).unwrap().warnings().is_empty());
    assert!(
        warnings("num.io.threads=8")[0].starts_with("server.properties:6: num.io.threads has no effect: ")
    );
    assert!(warnings("num.partitions=1\nnum.partitions=2")[0].ends_with("replaces the value on line 6."));
}

#[test]
fn a_guard_that_cannot_be_enforced_stops_the_start() {
    for line in [
        "create.topic.policy.class.name=com.example.Policy",
        "listener.name.plaintext.principal.builder.class=com.example.Builder",
        "klamm.tenant.acme.principal=User:a",
    ] {
        assert!(error(line).starts_with("server.properties:6: "), "{line}");
    }
    assert!(load("create.topic.policy.class.name=").is_ok());
}

#[test]
fn no_message_holds_a_secret() {
    let joined = error("num.partitions=1\\\nssl.key.password=hunter2");
    let broken =
        load("klamm.admin.token=hunter2\nklamm.admin.tokn=hunter2\nhunter2MIIE+v==\npassword=\"hunter2\";")
            .unwrap();
    let described = crate::describe_broker(&broken);
    let lost_key = Sources::standalone().with_overrides(&["hunter2".to_owned()]).err().unwrap();
    let token = broken.get(&broker::KLAMM_ADMIN_TOKEN);
    let shown = format!("{joined} {:?} {described:?} {lost_key} {token:?} {broken:?}", broken.warnings());
    assert!(!shown.contains("hunter2"));
    assert_eq!(token.unwrap().expose(), "hunter2");
}

#[test]
fn an_override_beats_a_variable_which_beats_the_file() {
    let variables = [
        ("KAFKA_NUM_PARTITIONS", "2"),
        ("KAFKA_GROUP_MAX_SIZE", "2"),
        ("KAFKA_A_B__C___D", "x"),
        ("KAFKA_LOG4J_ROOT_LOGLEVEL", "WARN"),
        ("KAFKA_HEAP_OPTS", "-Xmx1G"),
        ("PATH", "/bin"),
    ];
    let settings = file(&format!("{COMBINED}num.partitions=1\ngroup.max.size=1"))
        .with_environment(variables.map(|(name, text)| (name.to_owned(), text.to_owned())))
        .with_overrides(&["group.max.size=3".to_owned()])
        .and_then(Sources::load)
        .unwrap();
    assert_eq!((settings.get(&broker::NUM_PARTITIONS), settings.get(&broker::GROUP_MAX_SIZE)), (2, 3));
    assert_eq!(settings.get(&broker::KLAMM_LOG_LEVEL), "WARN");
    let warnings: Vec<_> = settings.warnings().iter().map(ToString::to_string).collect();
    assert_eq!(warnings, [r#"$KAFKA_A_B__C___D: "a.b_c-d" is not a setting of a node."#]);
}

#[test]
fn broker_id_is_another_name_for_node_id() {
    assert_eq!(file(&COMBINED.replace("node.id", "broker.id")).load().unwrap().node_id().0, 1);
    assert!(error("broker.id=2").contains("broker.id is 2, but node.id is 1"));
}

#[test]
fn values_that_contradict_each_other_stop_the_start() {
    assert!(error("group.max.session.timeout.ms=5").starts_with("server.properties:6: group.min.session"));
    assert!(
        error("log.retention.minutes=0").ends_with("log.retention.minutes is 0. For no limit, write -1.")
    );
    assert!(error("queued.max.request.bytes=1000").contains("socket.request.max.bytes"));
    assert!(
        error("group.consumer.session.timeout.ms=1").contains("below group.consumer.min.session.timeout.ms")
    );
}

#[test]
fn a_topic_takes_its_own_value_then_the_brokers_then_the_clusters_then_the_files() {
    let file = load("log.roll.hours=2\nlog.retention.hours=-1").unwrap();
    let cluster = file.with_dynamic([("log.roll.ms", "30")], []);
    let own = cluster.with_dynamic([("log.roll.ms", "30")], [("log.roll.ms", "20")]);
    let age = |node, overrides: &[_]| {
        TopicSettings::resolve(node, overrides.iter().copied()).get(&topic::SEGMENT_MS)
    };
    assert_eq!([age(&file, &[]), age(&cluster, &[]), age(&own, &[])], [7_200_000, 30, 20]);
    assert_eq!(age(&own, &[("segment.ms", "10")]), 10);
    assert_eq!(age(&own, &[("segment.ms", "soon")]), 20);
    assert_eq!(own.with_dynamic([], []), file);
    assert_eq!(TopicSettings::resolve(&file, []).get(&topic::RETENTION_MS), -1);
}

#[test]
fn a_live_value_that_is_malformed_or_cannot_be_live_is_passed_over() {
    let bad = [("message.max.bytes", "-1"), ("klamm.admin.token", "mine"), ("num.partitions", "9")];
    let settings = load("").unwrap().with_dynamic(bad, bad);
    assert_eq!(settings.get(&broker::MESSAGE_MAX_BYTES), 1_048_588);
    assert_eq!(settings.get(&broker::KLAMM_ADMIN_TOKEN), None);
    assert_eq!(settings.get(&broker::NUM_PARTITIONS), 1);
}
