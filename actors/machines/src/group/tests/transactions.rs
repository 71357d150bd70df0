//! Offsets that are committed in a transaction.

use klamm_protocol::{ProducerEpoch, ProducerId};

use super::*;
use crate::shard::{Ending, InTransaction};

const PRODUCER: ProducerId = ProducerId(7);

fn commit_in_transaction(member: Membership, offset: i64) -> Request {
    let transaction = Some(InTransaction { producer: PRODUCER, epoch: ProducerEpoch::ZERO, guard: None });
    let offsets = vec![(partition("orders", 0), committed(offset))];
    Request::Commit(Commit { transaction, ..commit_of(member, offsets) })
}

fn end(commits: bool, offset: i64) -> Request {
    Request::End(Ending { producer: PRODUCER, commits, offset: Offset(offset) })
}

fn stable_offset(script: &mut Script) -> Result<Option<i64>, KafkaError> {
    let fetch = Fetch { partitions: Some(vec![partition("orders", 0)]), require_stable: true, member: None };
    let Ok(Answer::Offsets(fetched)) = script.ask(Request::Fetch(fetch)) else { panic!("not fetched") };
    fetched[0].committed.clone().map(|committed| committed.map(|it| it.offset))
}

#[test]
fn an_offset_in_a_transaction_is_unstable_until_its_marker_decides() {
    for (commits, expected) in [(true, 2), (false, 1)] {
        let mut script = Script::new();
        script.send(commit(outsider(), "orders", 0, 1));
        assert_eq!(script.ask(commit_in_transaction(outsider(), 2)), accepted());
        script.restart();
        assert_eq!(script.offset("orders", 0), Some(1));
        assert_eq!(stable_offset(&mut script), Err(KafkaError::UnstableOffsetCommit));
        script.send(end(commits, 2));
        assert_eq!(stable_offset(&mut script), Ok(Some(expected)));
    }
}

#[test]
fn a_later_plain_commit_outlasts_the_transaction_before_it() {
    let mut script = Script::new();
    script.send(commit_in_transaction(outsider(), 2));
    script.send(commit(outsider(), "orders", 0, 1));
    script.send(end(true, 2));
    assert_eq!(stable_offset(&mut script), Ok(Some(1)));
}

#[test]
fn late_news_of_a_marker_leaves_the_next_transaction_alone() {
    let mut script = Script::new();
    script.send(commit_in_transaction(outsider(), 1));
    script.send(commit_in_transaction(outsider(), 2));
    script.send(end(true, 1));
    assert_eq!(script.offset("orders", 0), Some(1));
    assert_eq!(stable_offset(&mut script), Err(KafkaError::UnstableOffsetCommit));
}

#[test]
fn a_member_of_an_earlier_generation_is_fenced_and_a_nameless_producer_is_not() {
    let (mut script, [a]) = Script::stable([newcomer()]);
    assert_eq!(script.ask(commit_in_transaction(member(&a, 0), 1)), Err(KafkaError::IllegalGeneration));
    assert_eq!(
        script.ask(commit_in_transaction(member(&"b".into(), 1), 1)),
        Err(KafkaError::UnknownMemberId)
    );
    assert_eq!(script.ask(commit_in_transaction(member(&a, 1), 1)), accepted());
    assert_eq!(script.ask(commit_in_transaction(outsider(), 1)), accepted());
}

#[test]
fn an_offset_that_a_transaction_may_change_does_not_expire() {
    let mut script = Script::new();
    script.send(commit(outsider(), "orders", 0, 1));
    script.send(commit_in_transaction(outsider(), 2));
    script.send(Request::Delete(Deletion::Expired { retention_ms: 0 }));
    assert_eq!(script.offset("orders", 0), Some(1));
}
