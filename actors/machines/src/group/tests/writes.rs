//! How a group behaves around its one outstanding append.

use klamm_config::limits::groups::{GROUP_RETRY_MS, MAX_WAITING_REQUESTS, TARGET_APPEND_BYTES};

use super::*;

fn slow() -> Script {
    Script { log_is_slow: true, ..Script::new() }
}

/// A group with more offsets than one append can delete.
fn with_many_offsets() -> Script {
    let mut script = Script::new();
    let offsets = (0..10_000).map(|index| (partition("orders", index), committed(1))).collect();
    script.send(Request::Commit(commit_of(outsider(), offsets)));
    script
}

#[test]
fn a_commit_is_neither_answered_nor_visible_before_its_record_is_committed() {
    let mut script = slow();
    let commits = script.send(commit(outsider(), "orders", 0, 5));
    let stable_fetch =
        script.send(Request::Fetch(Fetch { partitions: None, require_stable: true, member: None }));
    assert!(script.is_waiting(commits) && script.is_waiting(stable_fetch));
    assert_eq!(script.offset("orders", 0), None);

    script.commit_append();
    assert_eq!(script.reply(commits), accepted());
    assert!(matches!(script.reply(stable_fetch), Ok(Answer::Offsets(offsets)) if offsets.len() == 1));
}

#[test]
fn a_refused_commit_changes_nothing() {
    let mut script = slow();
    let commits = script.send(commit(outsider(), "orders", 0, 5));
    script.refuse_append();
    assert_eq!(script.reply(commits), Err(KafkaError::CoordinatorNotAvailable));
    assert_eq!((script.offset("orders", 0), script.state()), (None, None));
}

#[test]
fn commits_that_wait_share_the_next_append_in_their_order() {
    let mut script = slow();
    for offset in 0..5 {
        script.send(commit(outsider(), "orders", 0, offset));
    }
    script.commit_append();
    script.commit_append();
    assert_eq!(script.log.iter().map(Vec::len).collect::<Vec<_>>(), [1, 4]);
    assert_eq!(script.offset("orders", 0), Some(4));
}

#[test]
fn the_backlog_and_the_appends_that_work_it_off_are_bounded() {
    let mut script = slow();
    for _ in 0..=MAX_WAITING_REQUESTS {
        script.send(commit(outsider(), "orders", 0, 1));
    }
    assert_eq!(script.ask(commit(outsider(), "orders", 0, 1)), Err(KafkaError::CoordinatorLoadInProgress));
    script.log_is_slow = false;
    script.commit_append();
    let bytes = |change: &Change| change.key.len() + change.value.as_ref().unwrap().len();
    assert!(script.log.iter().all(|batch| batch.iter().map(bytes).sum::<usize>() <= TARGET_APPEND_BYTES));
    assert!(script.group.is_idle());
}

#[test]
fn a_deletion_sees_the_commits_before_it() {
    let mut script = slow();
    script.send(commit(outsider(), "orders", 0, 1));
    script.send(commit(outsider(), "orders", 1, 1));
    script.send(Request::Delete(Deletion::Group));
    script.log_is_slow = false;
    script.commit_append();
    assert_eq!(script.ledger.accounts().count(), 0);
}

#[test]
fn a_large_deletion_is_written_in_parts() {
    let mut script = with_many_offsets();
    assert_eq!(script.ask(Request::Delete(Deletion::Group)), Ok(Answer::Done(())));
    assert!(script.log.len() > 2);
    assert_eq!(script.ledger.accounts().count(), 0);
}

#[test]
fn a_large_deletion_ends_at_the_first_part_that_is_refused() {
    let mut script = Script { log_is_slow: true, ..with_many_offsets() };
    let deletes = script.send(Request::Delete(Deletion::Group));
    script.refuse_append();
    assert_eq!(script.reply(deletes), Err(KafkaError::CoordinatorNotAvailable));
    assert!(script.group.is_idle());
}

#[test]
fn nobody_gets_an_assignment_that_could_not_be_stored() {
    let (mut script, ids) = Script::stable([newcomer(), newcomer()]);
    script.send(rejoin(&ids[0]));
    script.send(rejoin(&ids[1]));
    script.log_is_slow = true;
    let syncs = [script.send(sync(&ids[1], 2, &[])), script.send(sync(&ids[0], 2, &ids))];
    assert!(syncs.iter().all(|&caller| script.is_waiting(caller)));
    assert_eq!(script.heartbeat(&ids[1], 2), Ok(()), "heartbeats do not wait for the log");

    script.refuse_append();
    assert!(syncs.iter().all(|&caller| script.reply(caller) == Err(KafkaError::CoordinatorNotAvailable)));
    assert_eq!(script.state(), Some(State::PreparingRebalance));
}

#[test]
fn a_group_is_not_idle_until_the_log_knows_that_it_is_empty() {
    let (mut script, [a]) = Script::stable([newcomer()]);
    script.log_is_slow = true;
    script.send(leave(&a));
    script.refuse_append();
    assert!(!script.group.is_idle());
    script.wait(GROUP_RETRY_MS);
    script.commit_append();
    assert!(script.group.is_idle());
}

#[test]
fn a_restarted_group_keeps_its_generation_and_members_and_times_them_afresh() {
    let (mut script, [a, b]) = Script::stable([newcomer(), newcomer()]);
    let before = script.describe();
    script.wait(SESSION_MS - 1);
    script.restart();
    assert_eq!(script.describe(), before);
    script.wait(SESSION_MS - 1);
    assert_eq!(script.heartbeat(&a, 1), Ok(()));
    script.wait(1);
    assert_eq!(script.heartbeat(&b, 1), Err(KafkaError::UnknownMemberId));
}
