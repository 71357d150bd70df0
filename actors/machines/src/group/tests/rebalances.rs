//! Joining, syncing and leaving in the classic protocol.

use klamm_config::limits::groups::{MAX_PENDING_MEMBERS, NEW_MEMBER_JOIN_TIMEOUT_MS};

use super::*;

fn asking_for_an_id() -> Join {
    Join { can_rejoin_with_id: true, ..newcomer() }
}

fn preferring(names: &[&str]) -> Join {
    Join { protocols: protocols(names, "orders"), ..newcomer() }
}

#[test]
fn a_new_member_is_given_an_id_and_leads_after_the_initial_delay() {
    let mut script = Script::new();
    let first_try = script.send(Request::Join(asking_for_an_id()));
    let (error, id) = script.join_refusal(first_try);
    assert_eq!(error, KafkaError::MemberIdRequired);
    assert!(id.starts_with("client-"));
    assert_eq!(script.state(), Some(State::Empty));

    let second_try = script.send(rejoin(&id));
    script.wait(DELAY_MS - 1);
    assert!(script.is_waiting(second_try));
    script.wait(1);
    let joined = script.joined(second_try);
    assert_eq!((joined.generation, &joined.leader, &*joined.protocol), (1, &id, "range"));
    assert_eq!(joined.members.len(), 1);
}

#[test]
fn the_initial_delay_is_renewed_while_members_arrive_but_not_past_the_rebalance_timeout() {
    let mut script = Script::new();
    let hasty = || Request::Join(Join { rebalance_timeout_ms: 7_000, ..newcomer() });
    let first = script.send(hasty());
    for _ in 0..7 {
        script.wait(999);
        assert!(script.is_waiting(first));
        script.send(hasty());
        script.wait(1);
    }
    assert_eq!(script.joined(first).members.len(), 8);
}

#[test]
fn a_member_id_that_the_group_never_gave_is_unknown_and_creates_nothing() {
    let mut script = Script::new();
    let caller = script.send(rejoin(&"stranger".into()));
    assert_eq!(script.join_refusal(caller), (KafkaError::UnknownMemberId, "stranger".into()));
    assert_eq!(script.state(), None);
}

#[test]
fn a_newcomer_makes_everyone_join_again_and_followers_wait_for_the_leaders_assignment() {
    let (mut script, [a]) = Script::stable([newcomer()]);
    let b_joins = script.send(Request::Join(newcomer()));
    assert_eq!(script.heartbeat(&a, 1), Err(KafkaError::RebalanceInProgress));
    assert_eq!(script.ask(sync(&a, 1, &[])), Err(KafkaError::RebalanceInProgress));

    let a_joins = script.send(rejoin(&a));
    let (leader, follower) = (script.joined(a_joins), script.joined(b_joins));
    assert_eq!((leader.generation, leader.members.len(), follower.members.len()), (2, 2, 0));
    assert_eq!(script.heartbeat(&a, 1), Err(KafkaError::IllegalGeneration));

    let b = follower.member_id;
    let b_syncs = script.send(sync(&b, 2, &[]));
    assert!(script.is_waiting(b_syncs));
    let a_syncs = script.send(sync(&a, 2, std::slice::from_ref(&b)));
    assert_eq!(script.assignment(b_syncs), b.as_bytes());
    assert_eq!(script.assignment(a_syncs), Bytes::new());
    assert_eq!(script.state(), Some(State::Stable));
}

#[test]
fn a_follower_starts_a_rebalance_only_with_new_metadata_as_a_cooperative_one_does() {
    let (mut script, [a, b]) = Script::stable([newcomer(), newcomer()]);
    let unchanged = script.send(rejoin(&b));
    assert_eq!(script.joined(unchanged).generation, 1);
    assert_eq!(script.heartbeat(&a, 1), Ok(()));

    let protocols = protocols(&["range"], "revoked");
    script.send(Request::Join(Join { member_id: b, protocols, ..newcomer() }));
    assert_eq!(script.heartbeat(&a, 1), Err(KafkaError::RebalanceInProgress));
}

#[test]
fn a_leader_that_joins_again_always_starts_a_rebalance() {
    let (mut script, [a, b]) = Script::stable([newcomer(), newcomer()]);
    script.send(rejoin(&a));
    assert_eq!(script.heartbeat(&b, 1), Err(KafkaError::RebalanceInProgress));
}

#[test]
fn the_protocol_is_the_common_one_that_most_members_prefer() {
    let joins = [&["own", "range", "sticky"][..], &["sticky", "range"], &["sticky", "sticky", "range"]];
    let (mut script, _) = Script::stable(joins.map(preferring));
    assert_eq!(&*script.describe().protocol, "sticky");
}

#[test]
fn a_member_that_shares_no_protocol_or_type_is_refused_and_disturbs_nobody() {
    let (mut script, [a]) = Script::stable([newcomer()]);
    for join in
        [preferring(&["other"]), preferring(&[]), Join { protocol_type: "connect".into(), ..newcomer() }]
    {
        let caller = script.send(Request::Join(join));
        assert_eq!(script.join_refusal(caller).0, KafkaError::InconsistentGroupProtocol);
    }
    assert_eq!(script.heartbeat(&a, 1), Ok(()));
}

#[test]
fn a_sync_that_names_another_protocol_is_refused() {
    let (mut script, [a]) = Script::stable([newcomer()]);
    let protocol = Some("other".into());
    let sync = SyncAssignments { member: member(&a, 1), protocol_type: None, protocol, assignments: vec![] };
    assert_eq!(script.ask(Request::Sync(sync)), Err(KafkaError::InconsistentGroupProtocol));
}

#[test]
fn a_silent_member_is_dropped_when_its_session_ends() {
    let (mut script, [a, b]) = Script::stable([newcomer(), newcomer()]);
    script.wait(SESSION_MS - 1);
    assert_eq!(script.heartbeat(&b, 1), Ok(()));
    script.wait(1);
    assert_eq!(script.heartbeat(&a, 1), Err(KafkaError::UnknownMemberId));

    let b_joins = script.send(rejoin(&b));
    assert_eq!(script.joined(b_joins).leader, b);
}

#[test]
fn a_member_that_heartbeats_but_does_not_join_is_dropped_at_the_rebalance_timeout() {
    let (mut script, [a, b]) = Script::stable([newcomer(), newcomer()]);
    let a_joins = script.send(rejoin(&a));
    script.wait_heartbeating(REBALANCE_MS - 1000, &b, 1);
    assert!(script.is_waiting(a_joins), "a waiting member outlives its session");
    script.wait(1000);
    assert_eq!(script.joined(a_joins).members.len(), 1);
}

#[test]
fn a_leader_that_heartbeats_but_never_assigns_is_dropped() {
    let (mut script, [a, b]) = Script::stable([newcomer(), newcomer()]);
    script.send(rejoin(&a));
    script.send(rejoin(&b));
    let b_syncs = script.send(sync(&b, 2, &[]));
    script.wait_heartbeating(REBALANCE_MS, &a, 2);
    assert_eq!(script.reply(b_syncs), Err(KafkaError::RebalanceInProgress));
    assert_eq!(script.heartbeat(&a, 2), Err(KafkaError::UnknownMemberId));
}

#[test]
fn a_new_member_waits_at_most_five_minutes() {
    let (mut script, [a]) = Script::stable([Join { rebalance_timeout_ms: i32::MAX, ..newcomer() }]);
    let b_joins = script.send(Request::Join(newcomer()));
    script.wait_heartbeating(NEW_MEMBER_JOIN_TIMEOUT_MS, &a, 1);
    assert_eq!(script.join_refusal(b_joins), (KafkaError::UnknownMemberId, Text::default()));
}

#[test]
fn a_join_phase_waits_for_a_handed_out_id_until_its_session_ends() {
    let (mut script, [a]) = Script::stable([newcomer()]);
    script.send(Request::Join(asking_for_an_id()));
    let a_joins = script.send(rejoin(&a));
    script.wait(SESSION_MS - 1);
    assert!(script.is_waiting(a_joins));
    script.wait(1);
    assert_eq!(script.joined(a_joins).generation, 2);
}

#[test]
fn only_so_many_ids_are_handed_out_at_once() {
    let mut script = Script::new();
    for _ in 0..MAX_PENDING_MEMBERS {
        script.send(Request::Join(asking_for_an_id()));
    }
    assert_eq!(script.ask(Request::Join(asking_for_an_id())), Err(KafkaError::CoordinatorLoadInProgress));
    assert!(!script.group.is_idle());
    script.wait(SESSION_MS);
    assert!(script.group.is_idle());
}

#[test]
fn a_second_join_of_one_member_releases_the_first() {
    let (mut script, [a, b]) = Script::stable([newcomer(), newcomer()]);
    let (first, second) = (script.send(rejoin(&a)), script.send(rejoin(&a)));
    assert_eq!(script.join_refusal(first).0, KafkaError::RebalanceInProgress);
    script.send(rejoin(&b));
    assert_eq!(script.joined(second).generation, 2);
}

#[test]
fn a_batch_of_leavers_gets_an_outcome_each_and_empties_the_group_in_one_generation() {
    let (mut script, [a, _]) = Script::stable([newcomer(), instance("b")]);
    let leaver = |id: &str, instance_id: Option<&str>| Leaver {
        member_id: id.into(),
        instance_id: instance_id.map(Text::from),
    };
    let leavers = vec![leaver(&a, Some("b")), leaver("", Some("b")), leaver("", None), leaver(&a, None)];
    let outcomes = vec![Err(KafkaError::FencedInstanceId), Ok(()), Err(KafkaError::UnknownMemberId), Ok(())];
    assert_eq!(script.ask(Request::Leave(leavers)), Ok(Answer::Each(outcomes)));
    assert!(script.group.is_idle());

    script.restart();
    let next = script.send(Request::Join(newcomer()));
    script.wait(DELAY_MS);
    assert_eq!(script.joined(next).generation, 3);
}

#[test]
fn a_full_group_turns_newcomers_away_and_sheds_the_last_to_join_when_the_limit_falls() {
    let (mut script, [a, b]) = Script::stable([newcomer(), newcomer()]);
    script.context.rules.max_size = 2;
    let c_joins = script.send(Request::Join(newcomer()));
    assert_eq!(script.join_refusal(c_joins).0, KafkaError::GroupMaxSizeReached);
    assert_eq!(script.state(), Some(State::Stable));

    script.context.rules.max_size = 1;
    script.restart();
    let (b_joins, a_joins) = (script.send(rejoin(&b)), script.send(rejoin(&a)));
    assert_eq!(script.join_refusal(a_joins), (KafkaError::GroupMaxSizeReached, Text::default()));
    assert_eq!(script.joined(b_joins).members.len(), 1);
}

#[test]
fn a_group_is_described_with_its_protocol_only_while_it_is_stable() {
    let (mut script, [a, _]) = Script::stable([newcomer(), newcomer()]);
    assert_eq!(script.describe().members[0].metadata, newcomer().protocols[0].metadata);
    script.send(rejoin(&a));
    let description = script.describe();
    assert_eq!((description.listing.state, &*description.protocol), (State::PreparingRebalance, ""));
    assert!(description.members[0].metadata.is_empty());
}

#[test]
fn a_client_with_the_longest_name_gets_an_id_that_can_be_stored() {
    let (script, _) = Script::stable([Join { client_id: "é".repeat(16_383).into(), ..newcomer() }]);
    assert_eq!(script.state(), Some(State::Stable));
}
