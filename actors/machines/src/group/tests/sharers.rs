//! The members of share groups, and the partitions that have state.

use klamm_protocol::messages::{ShareGroupHeartbeatRequest, ShareGroupHeartbeatResponse};
use klamm_protocol::records::offsets::Family;
use klamm_protocol::wire;

use super::modern::{MODERN_SESSION_MS, beat};
use super::*;

/// Its epoch, its partitions, and what the group wants initialized.
fn heartbeat(script: &mut Script, id: &str, member_epoch: i32) -> (i32, Vec<i32>, StateWork) {
    let request = ShareGroupHeartbeatRequest {
        member_id: wire::text(id),
        member_epoch,
        subscribed_topic_names: Some(vec![wire::text("orders")]),
        ..Default::default()
    };
    let (response, work) = *script
        .request::<Box<(ShareGroupHeartbeatResponse, StateWork)>>(ModernRequest::Share(beat(request)))
        .unwrap();
    (
        response.member_epoch,
        response.assignment.unwrap().topic_partitions.into_iter().flat_map(|it| it.partitions).collect(),
        work,
    )
}

fn tell(script: &mut Script, request: ShareRequest) -> Result<StateWork, KafkaError> {
    script.request(ModernRequest::ShareState(request))
}

/// How many of its partitions do not count.
fn finish(script: &mut Script, work: StateWork) -> usize {
    let done = work.partitions.into_iter().map(|(partition, _)| partition).collect();
    let report = ShareRequest::Initialized { state_epoch: work.state_epoch, done, failed: Vec::new() };
    tell(script, report).unwrap().partitions.len()
}

fn starts(work: &StateWork) -> Vec<(i32, i64)> {
    work.partitions.iter().map(|(partition, start)| (partition.index, *start)).collect()
}

#[test]
fn a_partition_is_assigned_once_it_has_state_and_a_second_attempt_fences_the_first() {
    let mut script = Script::modern(&[]);
    script.grow("orders", 1);
    let (epoch, assigned, first) = heartbeat(&mut script, "a", 0);
    assert_eq!((assigned, starts(&first)), (vec![], vec![(0, -1)]));
    assert_eq!(starts(&heartbeat(&mut script, "a", epoch).2), []);

    script.restart();
    let (epoch, _, second) = heartbeat(&mut script, "a", epoch);
    assert!(second.state_epoch > first.state_epoch && second.partitions == first.partitions);
    finish(&mut script, second);
    script.grow("orders", 2);
    let (_, assigned, added) = heartbeat(&mut script, "a", epoch);
    assert_eq!((assigned, starts(&added)), (vec![0], vec![(1, 0)]));
    script.assert_is_stored(Family::Share);
}

#[test]
fn members_beyond_the_partitions_share_them_evenly() {
    let mut script = Script::modern(&[]);
    script.grow("orders", 2);
    let (.., work) = heartbeat(&mut script, "a", 0);
    finish(&mut script, work);
    let members = ["a", "b", "c", "d"];
    members.iter().for_each(|id| drop(heartbeat(&mut script, id, 0)));
    let mut assigned = members.map(|id| heartbeat(&mut script, id, 0).1).concat();
    assigned.sort_unstable();
    assert_eq!(assigned, [0, 0, 1, 1]);
}

#[test]
fn a_group_goes_only_after_its_state_and_never_by_itself() {
    let mut script = Script::modern(&[]);
    script.grow("orders", 2);
    heartbeat(&mut script, "a", 0);
    script.assert_refused(Request::Delete(Deletion::Group), KafkaError::NonEmptyGroup);
    script.assert_refused(commit(outsider(), "orders", 0, 1), KafkaError::GroupIdNotFound);
    script.wait(MODERN_SESSION_MS);
    assert!(!script.group.has_expired(0, i64::MAX));
    for _ in 0..2 {
        assert_eq!(
            script.request::<StateWork>(Request::Delete(Deletion::Group)).unwrap().partitions.len(),
            2
        );
        script.restart();
    }
    tell(&mut script, ShareRequest::Forgotten(vec![TOPIC_ID])).unwrap();
    assert_eq!((script.request(Request::Delete(Deletion::Group)), script.ledger.owner_count()), (Ok(()), 0));
}

#[test]
fn only_the_latest_attempt_gives_a_partition_its_state() {
    let mut script = Script::modern(&[]);
    script.grow("orders", 1);
    let (epoch, _, first) = heartbeat(&mut script, "a", 0);
    script.restart();
    let (epoch, _, second) = heartbeat(&mut script, "a", epoch);
    assert_eq!(finish(&mut script, first), 1);
    let (epoch, assigned, work) = heartbeat(&mut script, "a", epoch);
    assert_eq!((assigned, starts(&work)), (vec![], vec![]));

    let failed = vec![second.partitions[0].0];
    tell(
        &mut script,
        ShareRequest::Initialized { state_epoch: second.state_epoch, done: Vec::new(), failed },
    )
    .unwrap();
    let (epoch, _, third) = heartbeat(&mut script, "a", epoch);
    assert_eq!(finish(&mut script, third), 0);
    assert_eq!(heartbeat(&mut script, "a", epoch).1, [0]);
}
