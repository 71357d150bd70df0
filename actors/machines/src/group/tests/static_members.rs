//! Classic members that have an instance id.

use super::*;

fn as_instance(id: &Text, instance_id: &str, generation: i32) -> Membership {
    Membership { instance_id: Some(instance_id.into()), ..member(id, generation) }
}

#[test]
fn a_restarted_static_member_keeps_its_assignment_without_a_rebalance_and_fences_its_former_self() {
    let (mut script, [a, former]) = Script::stable([instance("a"), instance("b")]);
    let returns = script.send(Request::Join(instance("b")));
    let Joined { member_id: b, generation, skip_assignment, .. } = script.joined(returns);
    assert!(b.starts_with("b-") && b != former);
    assert_eq!((generation, skip_assignment), (1, false));

    for _ in ["as it runs", "from its records"] {
        let syncs = script.send(sync(&b, 1, &[]));
        assert_eq!(script.assignment(syncs), former.as_bytes());
        assert_eq!(script.heartbeat(&a, 1), Ok(()));
        let fenced = as_instance(&former, "b", 1);
        assert_eq!(script.ask(Request::Heartbeat(fenced.clone())), Err(KafkaError::FencedInstanceId));
        assert_eq!(script.ask(commit(fenced, "orders", 0, 1)), Err(KafkaError::FencedInstanceId));
        script.restart();
    }
}

#[test]
fn a_restarted_static_leader_is_told_to_skip_the_assignment() {
    let (mut script, _) = Script::stable([instance("a"), instance("b")]);
    let returns = script.send(Request::Join(instance("a")));
    let joined = script.joined(returns);
    assert!(joined.skip_assignment);
    assert_eq!((&joined.leader, joined.members.len()), (&joined.member_id, 2));
}

#[test]
fn an_older_static_leader_is_told_that_its_former_self_leads() {
    let (mut script, [former]) = Script::stable([instance("a")]);
    let returns = script.send(Request::Join(Join { can_skip_assignment: false, ..instance("a") }));
    let joined = script.joined(returns);
    assert_eq!((joined.leader, joined.members.len(), joined.skip_assignment), (former, 0, false));
}

#[test]
fn a_static_member_that_changes_the_elected_protocol_starts_a_rebalance() {
    let preferring = |names| Join { protocols: protocols(names, "orders"), ..instance("a") };
    let (mut script, _) = Script::stable([preferring(&["range", "sticky"])]);
    let returns = script.send(Request::Join(preferring(&["sticky", "range"])));
    let joined = script.joined(returns);
    assert_eq!((joined.generation, &*joined.protocol), (2, "sticky"));
}

#[test]
fn a_takeover_while_the_leader_assigns_fences_the_waiting_sync_and_starts_over() {
    let (mut script, [a, b]) = Script::stable([instance("a"), instance("b")]);
    script.send(rejoin(&a));
    script.send(rejoin(&b));
    let b_syncs = script.send(sync(&b, 2, &[]));
    script.send(Request::Join(instance("b")));
    assert_eq!(script.reply(b_syncs), Err(KafkaError::FencedInstanceId));
    assert_eq!(script.state(), Some(State::PreparingRebalance));
}

#[test]
fn a_takeover_fences_a_waiting_join() {
    let (mut script, [a, _]) = Script::stable([instance("a"), instance("b")]);
    let former_joins = script.send(rejoin(&a));
    script.send(Request::Join(instance("a")));
    assert_eq!(script.join_refusal(former_joins), (KafkaError::FencedInstanceId, a));
}

#[test]
fn an_absent_static_member_keeps_its_place_through_a_rebalance_but_not_the_lead() {
    let patient = Join { session_timeout_ms: 10 * REBALANCE_MS as i32, ..instance("a") };
    let (mut script, [a]) = Script::stable([patient]);
    let b_joins = script.send(Request::Join(newcomer()));
    script.wait(REBALANCE_MS);
    let joined = script.joined(b_joins);
    assert_eq!(joined.leader, joined.member_id);
    assert!(joined.members.iter().any(|member| member.member_id == a));
}

#[test]
fn a_join_phase_in_which_only_absent_static_members_remain_lasts_until_their_sessions_end() {
    let (mut script, [_, b]) = Script::stable(
        [instance("a"), newcomer()].map(|join| Join { session_timeout_ms: 10 * REBALANCE_MS as i32, ..join }),
    );
    script.send(leave(&b));
    script.wait(10 * REBALANCE_MS - 1);
    assert_eq!(script.state(), Some(State::PreparingRebalance));
    script.wait(1);
    assert_eq!(script.state(), Some(State::Empty));
}

#[test]
fn a_takeover_that_cannot_be_stored_leaves_the_former_member_in_place() {
    let (mut script, [former]) = Script::stable([instance("a")]);
    script.log_is_slow = true;
    let returns = script.send(Request::Join(instance("a")));
    assert!(script.is_waiting(returns));
    script.refuse_append();
    assert_eq!(script.reply(returns), Err(KafkaError::CoordinatorNotAvailable));
    assert_eq!(script.ask(Request::Heartbeat(as_instance(&former, "a", 1))), Ok(Answer::Done(())));
}
