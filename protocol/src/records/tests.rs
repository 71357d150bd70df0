use bytes::Bytes;
use fastrand::Rng;
use uuid::Uuid;

use super::control::{ControlRecord, LeaderChangeMessage, LeaderChangeVoter};
use super::metadata::{FeatureLevelRecord, PartitionChangeRecord, VersionedRecord};
use super::offsets::{GroupMetadataValue, Key, OffsetCommitKey, OffsetCommitValue};
use super::{consumer, metadata};
use crate::wire::Malformed;
use crate::wire::tests::frames;

#[test]
fn a_metadata_record_is_framed_by_its_type_and_version() {
    let record = FeatureLevelRecord::default().with_name("metadata.version".into()).with_feature_level(33);
    let versioned = VersionedRecord { record: record.into(), version: 0 };
    assert_eq!(versioned.encode(), &b"\x01\x0c\x00\x11metadata.version\x00\x21\x00"[..]);
}

#[test]
fn tagged_fields_are_written_in_order_and_only_if_they_differ_from_the_default() {
    let change = PartitionChangeRecord::default()
        .with_leader(-1)
        .with_directories(Some(vec![]))
        .with_last_known_elr(Some(vec![]));
    let bytes = VersionedRecord { record: change.into(), version: 2 }.encode();
    assert_eq!(bytes[3 + 4 + 16..], [3, 1, 4, 0xff, 0xff, 0xff, 0xff, 7, 1, 1, 8, 1, 1]);
}

#[test]
fn every_version_of_every_metadata_record_survives_being_written_and_read() {
    let mut random = Rng::with_seed(7);
    let mut names = Vec::new();
    for type_id in 0..64 {
        let name = match VersionedRecord::decode(vec![1, type_id, 99].into()).unwrap_err() {
            error if error.cause == Malformed::UnknownType(type_id.into()) => continue,
            error => error.message,
        };
        let layout = metadata::LAYOUTS.iter().find(|layout| layout.name == name).unwrap();
        for version in (layout.versions.min..=layout.versions.max).cycle().take(50) {
            let mut bytes =
                [vec![1, type_id, version as u8], frames::valid(layout, version, &mut random)].concat();
            let record = VersionedRecord::decode(bytes.clone().into()).unwrap();
            assert_eq!(VersionedRecord::decode(record.encode()).unwrap(), record);
            bytes.push(0);
            assert!(VersionedRecord::decode(bytes.into()).is_err(), "{name} is read with a byte left over");
        }
        names.push(name);
    }
    assert_eq!(names.len(), 27);
}

#[test]
fn a_leader_change_has_the_key_and_value_that_kafka_writes() {
    let voters = vec![LeaderChangeVoter::default().with_voter_id(1)];
    let change = LeaderChangeMessage { version: 0, leader_id: 1, voters, granting_voters: vec![] };
    let record = ControlRecord::LeaderChange(change);
    assert_eq!(record.key(), [0, 0, 0, 2]);
    assert_eq!(record.value()[..], [0, 0, 0, 0, 0, 1, 2, 0, 0, 0, 1, 0, 1, 0]);
    assert_eq!(ControlRecord::decode(&record.key(), record.value()), Ok(record));
    let commit_marker = ControlRecord::decode(&[0, 0, 0, 1], vec![0; 6].into());
    assert_eq!(commit_marker.unwrap_err().cause, Malformed::UnknownType(1));
}

#[test]
fn both_types_of_offset_key_are_read_and_unknown_types_are_passed_over() {
    let key = OffsetCommitKey { group: "g".into(), topic: "t".into(), partition: 2 };
    let mut bytes = key.to_bytes().unwrap().to_vec();
    assert_eq!(bytes, b"\x00\x01\x00\x01g\x00\x01t\x00\x00\x00\x02");
    bytes[1] = 0;
    assert_eq!(Key::decode(bytes.into()), Ok(Key::OffsetCommit(key)));
    assert_eq!(Key::decode(Bytes::from_static(b"\x00\x09\x00\x01g")), Ok(Key::Other(9)));
}

#[test]
fn values_are_written_in_the_versions_that_kafka_chooses() {
    let commit = OffsetCommitValue::default().with_offset(5);
    for (value, version) in
        [(commit.clone().with_topic_id(Uuid::from_u128(9)), 4), (commit.with_expire_timestamp(1000), 1)]
    {
        let bytes = value.to_bytes().unwrap();
        assert_eq!(bytes[..2], [0, version]);
        assert_eq!(OffsetCommitValue::from_bytes(bytes), Ok(value));
    }
    assert_eq!(GroupMetadataValue::default().to_bytes().unwrap()[..2], [0, 3]);
}

#[test]
fn the_topics_of_a_subscription_are_read_from_a_version_yet_to_come() {
    let metadata = Bytes::from_static(b"\x00\x09\x00\x00\x00\x01\x00\x01t\xff\xff\xff\xffmore");
    assert_eq!(consumer::subscribed_topics(metadata), Ok(vec!["t".into()]));
    assert!(consumer::subscribed_topics(Bytes::from_static(b"\x00\x00\x7f\xff\xff\xff")).is_err());
}
