//! Committing, fetching and deleting offsets.

use std::sync::Arc;

use super::*;

fn delete_offsets(topics: &[&str]) -> Request {
    Request::Delete(Deletion::Offsets(topics.iter().map(|topic| partition(topic, 0)).collect()))
}

fn fetch_all(require_stable: bool) -> Request {
    Request::Fetch(Fetch { partitions: None, require_stable, member: None })
}

#[test]
fn a_commit_from_outside_creates_a_group_and_comes_back_whole_after_a_restart() {
    let mut script = Script::new();
    let committed = Committed { leader_epoch: 4, metadata: "note".into(), ..committed(42) };
    let offsets = vec![(partition("orders", 3), committed.clone())];
    assert_eq!(script.ask(Request::Commit(commit_of(outsider(), offsets))), accepted());

    script.restart();
    let fetched = Fetched { partition: partition("orders", 3), committed: Ok(Some(committed)) };
    assert_eq!(script.ask(fetch_all(true)), Ok(Answer::Offsets(vec![fetched])));
    let listing = Listing { family: None, state: State::Empty, protocol_type: Text::default() };
    assert_eq!(script.group.listing(), Some(listing.clone()));
    assert_eq!(stored_listing("g", script.ledger.account("g").unwrap()), Ok(listing));
}

#[test]
fn records_have_the_versions_that_kafka_writes() {
    let (mut script, [a]) = Script::stable([newcomer()]);
    script.send(commit(member(&a, 1), "orders", 0, 1));
    let offsets = vec![(partition("orders", 0), committed(2))];
    script.send(Request::Commit(Commit { retention_ms: Some(5), ..commit_of(member(&a, 1), offsets) }));
    let versions = |change: &Change| (change.key[1], change.value.as_ref().unwrap()[1]);
    let written: Vec<_> = script.log.iter().flatten().map(versions).collect();
    assert_eq!(written, [(2, 3), (2, 3), (1, 4), (1, 1)]);
}

#[test]
fn a_commit_is_checked_against_the_membership() {
    let mut script = Script::new();
    assert_eq!(script.ask(commit(member(&"a".into(), 1), "orders", 0, 1)), Err(KafkaError::GroupIdNotFound));

    let (mut script, [a, b]) = Script::stable([newcomer(), newcomer()]);
    assert_eq!(script.ask(commit(outsider(), "orders", 0, 1)), Err(KafkaError::UnknownMemberId));
    assert_eq!(script.ask(commit(member(&a, 0), "orders", 0, 1)), Err(KafkaError::IllegalGeneration));
    script.send(rejoin(&a));
    assert_eq!(
        script.ask(commit(member(&b, 1), "orders", 0, 2)),
        accepted(),
        "before it gives up partitions"
    );
    script.send(rejoin(&b));
    assert_eq!(script.ask(commit(member(&b, 2), "orders", 0, 3)), Err(KafkaError::RebalanceInProgress));
    assert_eq!(script.offset("orders", 0), Some(2));
}

#[test]
fn a_commit_keeps_a_session_alive() {
    let (mut script, [a]) = Script::stable([newcomer()]);
    for offset in 0..3 {
        assert_eq!(script.ask(commit(member(&a, 1), "orders", 0, offset)), accepted());
        script.wait(SESSION_MS - 1);
    }
}

#[test]
fn metadata_above_the_limit_fails_its_own_partition_only() {
    let mut script = Script::new();
    let with =
        |index, text: &str| (partition("orders", index), Committed { metadata: text.into(), ..committed(1) });
    let offsets = vec![with(0, "123456789"), with(1, "éééééééé")];
    let reply = script.ask(Request::Commit(commit_of(outsider(), offsets)));
    assert_eq!(reply, Ok(Answer::Each(vec![Err(KafkaError::OffsetMetadataTooLarge), Ok(())])));
    assert_eq!((script.offset("orders", 0), script.offset("orders", 1)), (None, Some(1)));
}

#[test]
fn offsets_of_a_subscribed_topic_cannot_be_deleted() {
    let (mut script, [a]) = Script::stable([newcomer()]);
    script.send(commit(member(&a, 1), "orders", 0, 1));
    script.send(commit(member(&a, 1), "former", 0, 1));
    script.restart();
    let outcomes = vec![Err(KafkaError::GroupSubscribedToTopic), Ok(())];
    assert_eq!(script.ask(delete_offsets(&["orders", "former"])), Ok(Answer::Each(outcomes)));
    assert_eq!((script.offset("orders", 0), script.offset("former", 0)), (Some(1), None));

    script.send(leave(&a));
    assert_eq!(script.ask(delete_offsets(&["orders"])), accepted());
}

#[test]
fn a_group_whose_subscriptions_cannot_be_read_keeps_all_of_its_offsets() {
    let (mut script, _) = Script::stable([Join { protocol_type: "connect".into(), ..newcomer() }]);
    assert_eq!(script.ask(delete_offsets(&["any"])), Err(KafkaError::NonEmptyGroup));

    let protocols = vec![Protocol { name: "range".into(), metadata: Bytes::from("?") }];
    let (mut script, _) = Script::stable([Join { protocols, ..newcomer() }]);
    let subscribed = Answer::Each(vec![Err(KafkaError::GroupSubscribedToTopic)]);
    assert_eq!(script.ask(delete_offsets(&["any"])), Ok(subscribed));
}

#[test]
fn only_an_empty_group_can_be_deleted_and_nothing_of_it_remains() {
    let (mut script, [a]) = Script::stable([newcomer()]);
    script.send(commit(member(&a, 1), "orders", 0, 1));
    assert_eq!(script.ask(Request::Delete(Deletion::Group)), Err(KafkaError::NonEmptyGroup));
    script.send(leave(&a));
    assert_eq!(script.ask(Request::Delete(Deletion::Group)), Ok(Answer::Done(())));
    assert_eq!(script.ask(Request::Delete(Deletion::Group)), Err(KafkaError::GroupIdNotFound));
    assert_eq!(script.ledger.accounts().count(), 0);
}

#[test]
fn a_deleted_topic_loses_its_offsets_but_a_new_one_of_the_same_name_does_not() {
    let mut script = Script::new();
    let new_id = TopicId(uuid::Uuid::from_u128(2000));
    let for_id = |index, topic_id| (partition("orders", index), Committed { topic_id, ..committed(1) });
    let offsets = vec![for_id(0, TOPIC_ID), for_id(1, TopicId::ZERO), for_id(2, new_id)];
    script.send(Request::Commit(commit_of(outsider(), offsets)));

    let gone = Arc::new([(FullName::new("orders"), TOPIC_ID)].into());
    script.send(Request::Delete(Deletion::Topics(gone)));
    assert_eq!([0, 1, 2].map(|index| script.offset("orders", index)), [None, None, Some(1)]);
}
