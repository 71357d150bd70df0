//! Loading a partition of `__consumer_offsets` that Apache Kafka 4.4.0 wrote.

use super::*;
use crate::shard::{Load, LoadError};

/// A member joins the group `modern` with the consumer protocol. The group `g` commits offset 1 for
/// partitions 0 to 2 of `t`, and then offset 2 for each in a transaction of its own: the first is
/// committed, the second aborted, and the third left open.
const SEGMENT: &[u8] = include_bytes!("kafka_offsets.bin");

fn load(segment: &[u8]) -> Result<Ledger, LoadError> {
    let mut load = Load::new(identify, 1 << 20);
    load.absorb(Bytes::copy_from_slice(segment))?;
    Ok(load.finish())
}

#[test]
fn only_committed_transactions_count_and_an_open_one_makes_its_offset_unstable() {
    let mut script = Script { ledger: load(SEGMENT).unwrap(), ..Script::new() };
    script.restart();
    assert_eq!([0, 1, 2].map(|index| script.offset("t", index)), [Some(2), Some(1), Some(1)]);

    let Ok(Answer::Offsets(stable)) =
        script.ask(Request::Fetch(Fetch { partitions: None, require_stable: true, member: None }))
    else {
        panic!("not fetched");
    };
    let errors: Vec<_> = stable.into_iter().map(|fetched| fetched.committed.err()).collect();
    assert_eq!(errors, [None, None, Some(KafkaError::UnstableOffsetCommit)]);
}

#[test]
fn a_consumer_group_comes_back_with_its_member() {
    let (ledger, script) = (load(SEGMENT).unwrap(), Script::new());
    let listing = stored_listing("modern", ledger.account("modern").unwrap()).unwrap();
    assert_eq!((type_name(listing.family), listing.state), ("consumer", State::Stable));
    let mut group = Group::new(FullName::new("modern"), 0);
    group.restore(ledger.seed("modern"), &script.context).unwrap();
    assert_eq!((group.listing(), group.next_deadline_ms()), (Some(listing), Some(45_000)));
}

#[test]
fn a_damaged_batch_stops_the_load() {
    let mut segment = SEGMENT.to_vec();
    *segment.last_mut().unwrap() ^= 1;
    assert!(matches!(load(&segment), Err(LoadError::Corrupt(..))));
}

#[test]
fn an_offsets_key_is_filed_in_one_form_whatever_its_version() {
    let key = |version: u8| [&[0, version, 0, 1, b'g', 0, 1, b't'][..], &[0; 4]].concat();
    let filed = Ok(Some((FullName::new("g"), Bytes::from(key(1)))));
    assert_eq!(identify(key(1).into()), filed);
    assert_eq!(identify(key(0).into()), filed);
    assert_eq!(identify(Bytes::from_static(&[0, 99])), Ok(None));
    assert!(identify(Bytes::from_static(&[0, 1, 0, 9])).is_err());
}

#[test]
fn a_member_says_that_it_is_not_classic_in_the_bytes_that_kafka_uses() {
    use klamm_protocol::records::consumer_groups::ConsumerGroupMemberMetadataValue;
    use klamm_protocol::records::encode_versioned;

    // No assignor, one tag, and under tag 0 one byte.
    const ENDING: &[u8] = &[0, 1, 0, 1, 0];
    let ours = encode_versioned(&ConsumerGroupMemberMetadataValue::default(), 0).unwrap();
    assert!(ours.ends_with(ENDING), "{ours:?}");
    assert!(SEGMENT.windows(ENDING.len()).any(|bytes| bytes == ENDING));
}
