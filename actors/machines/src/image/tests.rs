use bytes::Bytes;
use klamm_protocol::features::{KRAFT_VERSION, METADATA_VERSION};
use klamm_protocol::records::metadata::*;
use klamm_protocol::wire::text;
use klamm_protocol::{DirectoryId, LeaderEpoch, PartitionEpoch};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use uuid::Uuid;

use super::*;

fn uuid(number: u8) -> Uuid {
    Uuid::from_u128(1000 + u128::from(number))
}

fn feature(name: &str, feature_level: i16) -> MetadataRecord {
    FeatureLevelRecord { name: text(name), feature_level }.into()
}

fn topic(name: &str, id: u8) -> MetadataRecord {
    TopicRecord { name: text(name), topic_id: uuid(id) }.into()
}

fn partition(topic: u8, index: i32) -> MetadataRecord {
    let replicas = vec![1, 2];
    let new = PartitionRecord { leader: 1, leader_epoch: 0, partition_epoch: 0, ..Default::default() };
    PartitionRecord { topic_id: uuid(topic), partition_id: index, isr: replicas.clone(), replicas, ..new }
        .into()
}

fn change(topic: u8) -> PartitionChangeRecord {
    PartitionChangeRecord { topic_id: uuid(topic), partition_id: 0, ..Default::default() }
}

fn after(older: &Image, records: impl IntoIterator<Item = MetadataRecord>) -> Image {
    let mut image = older.clone();
    for (offset, record) in (older.offset().0 + 1..).zip(records) {
        image.apply(Offset(offset), &record).unwrap();
    }
    image
}

fn with_orders() -> Image {
    after(&Image::default(), [feature(METADATA_VERSION, 33), topic("orders", 1), partition(1, 0)])
}

fn first_partition(image: &Image) -> &PartitionImage {
    image.topic("orders").unwrap().partition(0).unwrap()
}

#[test]
fn the_leader_epoch_rises_only_when_a_change_names_a_leader() {
    let shrunk = after(&with_orders(), [PartitionChangeRecord { isr: Some(vec![1]), ..change(1) }.into()]);
    let partition = first_partition(&shrunk);
    assert_eq!((partition.leader_epoch, partition.partition_epoch), (LeaderEpoch(0), PartitionEpoch(1)));
    assert_eq!((partition.leader, &*partition.isr), (Some(NodeId(1)), &[NodeId(1)][..]));

    let leaderless = after(&shrunk, [PartitionChangeRecord { leader: -1, ..change(1) }.into()]);
    let partition = first_partition(&leaderless);
    assert_eq!((partition.leader_epoch, partition.partition_epoch), (LeaderEpoch(1), PartitionEpoch(2)));
    assert_eq!(partition.leader, None);
}

#[test]
fn replicas_from_before_directory_ids_are_migrating_however_many_they_become() {
    let grown = PartitionChangeRecord { replicas: Some(vec![1, 2, 3]), ..change(1) };
    let image = after(&with_orders(), [grown.into()]);
    assert_eq!(*first_partition(&image).directories, [DirectoryId::MIGRATING; 3]);
}

#[test]
fn clearing_eligible_leaders_changes_only_the_partitions_that_have_some() {
    let eligible = PartitionChangeRecord { eligible_leader_replicas: Some(vec![2]), ..change(1) };
    let image = after(&with_orders(), [partition(1, 1), eligible.into(), ClearElrRecord::default().into()]);
    assert!(first_partition(&image).eligible_leader_replicas.is_empty());
    assert_eq!(first_partition(&image).partition_epoch, PartitionEpoch(2));
    assert_eq!(image.topic("orders").unwrap().partition(1).unwrap().partition_epoch, PartitionEpoch(0));
}

#[test]
fn a_deleted_topic_takes_its_settings_with_it() {
    let setting = ResourceType::TOPIC.record("orders", "retention.ms", Some("5"));
    let image = after(&with_orders(), [setting.into()]);
    assert_eq!(image.topic_overrides("orders").get("retention.ms"), Some("5"));

    let image = after(&image, [RemoveTopicRecord { topic_id: uuid(1) }.into(), topic("orders", 2)]);
    assert!(image.topic_overrides("orders").is_empty());
    assert!(image.topic_by_id(TopicId(uuid(1))).is_none());
}

#[test]
fn a_transaction_shows_when_it_ends_and_never_if_it_aborts() {
    let before = with_orders();
    let mut open = after(&before, [BeginTransactionRecord::default().into(), topic("new", 2)]);
    assert!(open.topic("new").is_none());
    assert_eq!(open.offset(), before.offset());

    let mut ended = open.clone();
    ended.apply(Offset(5), &EndTransactionRecord::default().into()).unwrap();
    assert!(ended.topic("new").is_some() && !ended.in_transaction());
    assert_eq!(ended.offset(), Offset(5));

    open.apply(Offset(5), &AbortTransactionRecord::default().into()).unwrap();
    assert!(open.topic("new").is_none() && !open.in_transaction());
    assert_eq!(open.offset(), Offset(5));
}

#[test]
fn a_record_that_cannot_follow_is_refused_and_changes_nothing() {
    let mut image = with_orders();
    for record in [
        topic("orders", 2),
        partition(9, 0),
        PartitionChangeRecord { partition_id: 7, ..change(1) }.into(),
        FenceBrokerRecord { id: 1, epoch: 0 }.into(),
        EndTransactionRecord::default().into(),
        feature(METADATA_VERSION, 99),
    ] {
        assert!(image.apply(Offset(9), &record).is_err(), "{}", record.name());
        assert_eq!(image, with_orders());
    }
}

#[test]
fn dots_and_underscores_collide_in_either_direction() {
    let image = after(&Image::default(), [topic("a.b_c", 1), topic("x_y", 2)]);
    let colliding = |name| image.topic_colliding_with(name).map(FullName::as_str);
    assert_eq!(colliding("a_b.c"), Some("a.b_c"));
    assert_eq!(colliding("x.y"), Some("x_y"));
    assert_eq!(colliding("a_b"), None);
    let image = after(&image, [RemoveTopicRecord { topic_id: uuid(1) }.into()]);
    assert_eq!(image.topic_colliding_with("a_b.c"), None);
}

#[test]
fn a_snapshot_keeps_the_latest_of_each_acl_quota_credential_and_token() {
    let kept: Vec<MetadataRecord> = [14, 13, 15, 16].map(|kind| any_record(kind, 1, 3)).into();
    let replaced = [13, 15, 16].map(|kind| any_record(kind, 1, 1));
    let removed = (13..=20).map(|kind| any_record(kind, 2, 1));
    let image = after(&Image::default(), replaced.into_iter().chain(kept.clone()).chain(removed));
    assert_eq!(image.snapshot_records().map(|kept| kept.record).collect::<Vec<_>>(), kept);
}

#[test]
fn printing_an_image_shows_no_secret() {
    let password = ResourceType::BROKER.record("1", "ssl.key.password", Some("hunter2"));
    let token = DelegationTokenRecord { token_id: text("hunter2"), ..Default::default() };
    assert!(!format!("{:?}", after(&Image::default(), [password.into(), token.into()])).contains("hunter2"));
}

/// One record of each `kind`, about the thing numbered `which`, with a content that `how` varies.
fn any_record(kind: u8, which: u8, how: u8) -> MetadataRecord {
    let (name, id, odd) = (format!("name.{which}"), i32::from(which), how % 2 == 1);
    let nodes = || Some((0..i32::from(how)).collect::<Vec<_>>());
    let quota = |remove| ClientQuotaRecord {
        entity: vec![EntityData { entity_type: text("user"), entity_name: Some(text(&name)) }],
        key: text("producer_byte_rate"),
        value: how.into(),
        remove,
    };
    match kind {
        0 | 1 => topic(&name, which),
        2 | 3 => partition(which, (how / 2).into()),
        4 => PartitionChangeRecord {
            leader: i32::from(how) - 2,
            isr: nodes(),
            adding_replicas: nodes(),
            last_known_elr: nodes(),
            leader_recovery_state: odd.into(),
            directories: Some(vec![uuid(how); 2]),
            ..change(which)
        }
        .into(),
        5 => RemoveTopicRecord { topic_id: uuid(which) }.into(),
        6 => ResourceType::TOPIC.record(&name, &format!("key{}", how / 2), odd.then_some("value")).into(),
        7 => ResourceType(1 << how).record(&name, "key", (which > 0).then_some(&name)).into(),
        8 => RegisterBrokerRecord {
            broker_id: id,
            end_points: vec![BrokerEndpoint {
                name: text("A"),
                host: text(&name),
                port: 9,
                security_protocol: 1,
            }],
            features: vec![BrokerFeature {
                name: text(&name),
                min_supported_version: 1,
                max_supported_version: 2,
            }],
            rack: odd.then(|| text("rack")),
            log_dirs: vec![uuid(which), uuid(9)],
            ..Default::default()
        }
        .into(),
        9 => BrokerRegistrationChangeRecord {
            broker_id: id,
            fenced: if odd { 1 } else { -1 },
            in_controlled_shutdown: (how == 2).into(),
            cordoned_log_dirs: odd.then(|| vec![uuid(9)]),
            ..Default::default()
        }
        .into(),
        10 => RegisterControllerRecord { controller_id: id, incarnation_id: uuid(how), ..Default::default() }
            .into(),
        11 => ProducerIdsRecord { broker_id: id, broker_epoch: 4, next_producer_id: how.into() }.into(),
        12 => feature(if which == 0 { KRAFT_VERSION } else { &name }, how.into()),
        13 => quota(false).into(),
        14 => {
            AccessControlEntryRecord { id: uuid(which), principal: text(&name), ..Default::default() }.into()
        }
        15 => {
            let salt = Bytes::from(vec![how; 4]);
            UserScramCredentialRecord { name: text(&name), salt, ..Default::default() }.into()
        }
        16 => {
            DelegationTokenRecord { token_id: text(&name), max_timestamp: how.into(), ..Default::default() }
                .into()
        }
        17 => quota(true).into(),
        18 => RemoveAccessControlEntryRecord { id: uuid(which) }.into(),
        19 => RemoveUserScramCredentialRecord { name: text(&name), mechanism: 0 }.into(),
        20 => RemoveDelegationTokenRecord { token_id: text(&name) }.into(),
        21 => UnregisterBrokerRecord { broker_id: id, broker_epoch: 0 }.into(),
        22 => UnregisterControllerRecord { controller_id: id }.into(),
        _ => ClearElrRecord::default().into(),
    }
}

fn histories() -> impl Strategy<Value = Vec<MetadataRecord>> {
    let record = (0..24u8, 0..4u8, 0..6u8).prop_map(|(kind, which, how)| any_record(kind, which, how));
    prop::collection::vec(record, 0..150)
}

/// Replays those of `records` that can follow each other.
fn after_any(older: &Image, records: &[MetadataRecord]) -> Image {
    let mut image = older.clone();
    for record in records {
        let _refused = image.apply(image.offset().next(), record);
    }
    image
}

/// Only maps of many nodes share some of them with their next version.
#[test]
fn a_change_to_any_one_of_many_topics_or_partitions_is_noticed() {
    let topics = (0..=u8::MAX).flat_map(|id| [topic(&format!("t{id}"), id), partition(id, 0)]);
    let older = after(&Image::default(), topics.chain((1..256).map(|index| partition(0, index))));
    for number in 0..=u8::MAX {
        let grown = after(&older, [partition(number, 1000)]);
        assert_eq!(grown.changed_topics(&older), [TopicId(uuid(number))]);
        let moved = PartitionChangeRecord { partition_id: number.into(), leader: 2, ..change(0) };
        assert_eq!(after(&older, [moved.into()]).changed_topics(&older), [TopicId(uuid(0))]);
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn replaying_a_snapshot_gives_an_equal_image(history in histories()) {
        let image = after_any(&after(&Image::default(), [feature(METADATA_VERSION, 33)]), &history);
        prop_assert_eq!(image.snapshot_records().next().unwrap().record, feature(METADATA_VERSION, 33));
        let mut restored = Image::default();
        for record in image.snapshot_records() {
            restored.apply(image.offset(), &VersionedRecord::decode(record.encode()).unwrap().record).unwrap();
        }
        prop_assert_eq!(restored, image);
    }

    #[test]
    fn the_changed_topics_are_exactly_those_that_differ(first in histories(), second in histories()) {
        let older = after_any(&Image::default(), &first);
        let newer = after_any(&older, &second[..second.len() / 8]);
        let state = |image: &Image, id| {
            image.topic_by_id(id).map(|topic| (topic.clone(), image.topic_overrides(&topic.name)))
        };
        let ids = (0..4).map(|which| TopicId(uuid(which)));
        let differing: Vec<_> = ids.filter(|&id| state(&older, id) != state(&newer, id)).collect();
        prop_assert_eq!(newer.changed_topics(&older), differing);
    }
}
