//! Broker 1 leads, and 2 and 3 follow. Each broker's epoch is ten times its id.

use klamm_protocol::{BrokerEpoch, LeaderEpoch, NodeId, Offset, PartitionEpoch};

use super::*;
use crate::image::PartitionImage;

const LIMITS: Limits = Limits { min_isr: 2, max_lag_ms: 1000 };
const ALL: Active = Active(&[1, 2, 3]);

struct Active(&'static [i32]);

impl Brokers for Active {
    fn active_epoch(&self, broker: NodeId) -> Option<BrokerEpoch> {
        self.0.contains(&broker.0).then_some(BrokerEpoch(i64::from(broker.0) * 10))
    }
}

fn nodes(ids: &[i32]) -> Vec<NodeId> {
    ids.iter().copied().map(NodeId).collect()
}

fn partition(partition_epoch: i32, isr: &[i32]) -> PartitionImage {
    PartitionImage {
        leader: Some(NodeId(1)),
        leader_epoch: LeaderEpoch(4),
        partition_epoch: PartitionEpoch(partition_epoch),
        leader_recovering: false,
        replicas: nodes(&[1, 2, 3]).into(),
        directories: [].into(),
        isr: nodes(isr).into(),
        adding_replicas: [].into(),
        removing_replicas: [].into(),
        eligible_leader_replicas: [].into(),
        last_known_elr: [].into(),
    }
}

/// Its epoch begins at offset 10 and time 0.
fn leader(isr: &[i32]) -> Leader {
    Leader::new(NodeId(1), &partition(7, isr), LIMITS, Offset(10), 0)
}

fn at(follower: i32, end: i64) -> Progress {
    let broker_epoch = BrokerEpoch(i64::from(follower) * 10);
    Progress { follower: NodeId(follower), broker_epoch, log_start: Offset::ZERO, end: Offset(end) }
}

fn fetch(leader: &mut Leader, follower: i32, end: i64, now_ms: i64) -> bool {
    leader.note_fetch(at(follower, end), Offset(5), &ALL, now_ms)
}

fn committed(leader: &Leader, now_ms: i64) -> Option<i64> {
    leader.committed_end(Offset(100), &ALL, now_ms).map(|end| end.0)
}

fn proposed(leader: &Leader) -> Vec<i32> {
    leader.proposal().unwrap().isr.iter().map(|(id, _)| id.0).collect()
}

fn accept(leader: &mut Leader, now_ms: i64) {
    let proposal = leader.proposal().unwrap().clone();
    let answer =
        Answer::Accepted { partition_epoch: proposal.partition_epoch.next(), isr: nodes(&proposed(leader)) };
    leader.answered(&proposal, answer, now_ms);
}

#[test]
fn nothing_is_committed_until_every_member_has_fetched() {
    let mut leader = leader(&[1, 2, 3]);
    fetch(&mut leader, 2, 10, 1);
    assert_eq!(committed(&leader, 1), None);
    fetch(&mut leader, 3, 8, 1);
    assert_eq!(committed(&leader, 1), Some(8));
}

#[test]
fn a_laggard_is_waited_for_until_the_controller_has_removed_it() {
    let mut leader = leader(&[1, 2, 3]);
    fetch(&mut leader, 2, 10, 1);
    fetch(&mut leader, 3, 8, 1);
    assert_eq!(leader.next_check_ms(1), Some(1000));
    assert!(!leader.check_lag(999) && leader.check_lag(1000));
    assert_eq!((proposed(&leader), committed(&leader, 1000)), (vec![1, 2], Some(8)));
    accept(&mut leader, 1001);
    assert_eq!((committed(&leader, 1001), leader.next_check_ms(1001)), (Some(10), None));
}

#[test]
fn nothing_is_committed_below_the_minimum_even_while_growth_is_proposed() {
    let mut leader = leader(&[1]);
    assert_eq!(committed(&leader, 0), None);
    assert!(fetch(&mut leader, 2, 10, 1));
    assert_eq!(committed(&leader, 1), None);
    accept(&mut leader, 2);
    assert_eq!(committed(&leader, 2), Some(10));
}

#[test]
fn a_follower_that_may_have_joined_is_waited_for_however_late_it_is() {
    let mut leader = leader(&[1, 2]);
    assert!(fetch(&mut leader, 3, 10, 1));
    leader.note_end(Offset(20), 2);
    fetch(&mut leader, 2, 20, 5000);
    assert_eq!(committed(&leader, 5000), Some(10));
    leader.answered(&leader.proposal().unwrap().clone(), Answer::Ineligible, 5000);
    assert_eq!(committed(&leader, 5000), Some(20));
}

#[test]
fn a_follower_joins_only_from_the_epochs_start_and_as_the_active_registration() {
    let mut leader = leader(&[1, 2]);
    assert!(!fetch(&mut leader, 3, 9, 1));
    assert!(!leader.note_fetch(at(3, 10), Offset(5), &Active(&[1, 2]), 2));
    assert!(!leader.note_fetch(Progress { broker_epoch: BrokerEpoch(29), ..at(3, 10) }, Offset(5), &ALL, 3));
    assert!(fetch(&mut leader, 3, 10, 4));
    assert_eq!(leader.proposal().unwrap().isr[2], (NodeId(3), BrokerEpoch(30)));
}

#[test]
fn a_follower_that_trails_steady_writes_stays_in_sync() {
    let mut leader = leader(&[1, 2]);
    for step in 1..50 {
        leader.note_end(Offset(10 + step), step * 100);
        fetch(&mut leader, 2, 9 + step, step * 100);
        assert!(!leader.check_lag(step * 100));
    }
}

#[test]
fn the_first_write_after_a_long_silence_finds_no_laggard() {
    let mut leader = leader(&[1, 2]);
    fetch(&mut leader, 2, 10, 1);
    assert!(leader.has_noted(&at(2, 10)) && leader.next_check_ms(1).is_none());
    leader.note_end(Offset(11), 60_000);
    assert!(!leader.check_lag(60_001));
    assert_eq!(leader.next_check_ms(60_001), Some(61_000));
}

#[test]
fn old_metadata_does_not_undo_an_answer_and_an_old_answer_does_not_undo_metadata() {
    let mut leader = leader(&[1, 2]);
    fetch(&mut leader, 3, 10, 1);
    accept(&mut leader, 2);
    leader.follow(&partition(7, &[1, 2]), LIMITS, 3);
    assert_eq!(leader.isr(), nodes(&[1, 2, 3]));

    assert!(leader.check_lag(5000));
    let overtaken = leader.proposal().unwrap().clone();
    leader.follow(&partition(10, &[1]), LIMITS, 5001);
    let late = Answer::Accepted { partition_epoch: PartitionEpoch(9), isr: nodes(&[1, 3]) };
    leader.answered(&overtaken, late, 5002);
    assert_eq!((leader.isr(), leader.proposal()), (&nodes(&[1])[..], None));
}

#[test]
fn a_bucket_holds_its_rate_and_keeps_one_second_of_credit() {
    let mut bucket = Bucket::default();
    bucket.set_rate(1000, i64::MAX, 0);
    bucket.count(2500, 0);
    assert_eq!([0, 2500].map(|now_ms| bucket.closed_until_ms(now_ms)), [Some(2500), None]);
    bucket.count(1500, 60_000);
    assert_eq!(bucket.closed_until_ms(60_000), Some(60_500));
    bucket.set_rate(1, 11_000, 60_000);
    assert_eq!(bucket.closed_until_ms(60_000), None);
    bucket.count(1 << 20, 60_000);
    assert_eq!(bucket.closed_until_ms(60_000), Some(71_000));
}
