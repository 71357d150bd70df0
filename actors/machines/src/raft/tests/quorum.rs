//! Several voters and an observer. `KLAMM_SEEDS=FIRST..END` runs other seeds, or replays one.

use std::ops::Range;

use klamm_protocol::{KafkaError, LeaderEpoch, NodeId, Offset};

use super::simulation::{Bug, Records, World};
use crate::raft::*;

fn seeds() -> Range<u64> {
    let chosen = std::env::var("KLAMM_SEEDS").unwrap_or("0..200".into());
    let (first, end) = chosen.split_once("..").expect("KLAMM_SEEDS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

/// Faults of every kind, and then none.
fn storm(seed: u64, bug: Option<Bug>) -> Result<(), String> {
    let voters = [3, 3, 4, 5][seed as usize % 4];
    let mut world = World::new(voters, seed);
    (world.bug, world.noise) = (bug, world.random.f32() * 0.2);
    let mut may_wipe = seed.is_multiple_of(3);
    for _ in 0..80 {
        let anyone = world.random.usize(0..=voters);
        let victim = world.leader().filter(|_| world.random.bool()).unwrap_or(anyone);
        match world.random.u8(0..12) {
            _ if world.replicas[anyone].process.is_none() => world.start(anyone),
            0 => world.crash(victim),
            1..=3 => {
                world.crash(victim);
                world.start(victim);
            }
            4 => world.isolate(victim),
            5 => _ = world.cut.insert((victim, world.random.usize(0..voters))),
            6 | 7 => world.cut.clear(),
            8 => world.resign(victim)?,
            9 if std::mem::take(&mut may_wipe) => world.wipe(victim),
            10 | 11 => world.freeze(500),
            _ => {}
        }
        let pause_ms = [10, 40, 250][world.random.usize(0..3)];
        world.run(pause_ms)?;
    }

    world.noise = 0.0;
    world.cut.clear();
    for index in 0..=voters {
        if world.replicas[index].process.is_none() {
            world.start(index);
        }
    }
    let before = world.committed.len() as i64;
    for _ in 0..100 {
        world.run(100)?;
        if (0..=voters).all(|index| world.raft(index).high_watermark() > Some(Offset(before))) {
            return Ok(());
        }
    }
    Err("the quorum has not recovered".into())
}

/// With its leader and that one's epoch.
fn settled() -> (World, usize, LeaderEpoch) {
    let mut world = World::new(3, 7);
    world.run(2000).unwrap();
    let leader = world.leader().unwrap();
    let epoch = world.raft(leader).leadership().epoch;
    (world, leader, epoch)
}

#[test]
fn no_storm_breaks_an_invariant_and_the_quorum_recovers_from_each() {
    for seed in seeds() {
        assert_eq!(storm(seed, None), Ok(()), "replay it with KLAMM_SEEDS={seed}..{}", seed + 1);
    }
}

#[test]
fn a_missing_fsync_is_found() {
    for bug in [Bug::NoFsyncBeforeVote, Bug::NoFsyncBeforeFetch] {
        let is_unsafe = |broken: String| !broken.contains("recovered");
        assert!((0..500).any(|seed| storm(seed, Some(bug)).is_err_and(is_unsafe)), "{bug:?}");
    }
}

#[test]
fn a_voter_that_was_cut_off_comes_back_without_unseating_the_leader() {
    let (mut world, leader, epoch) = settled();
    let follower = (leader + 1) % 3;
    world.isolate(follower);
    world.run(3000).unwrap();
    world.cut.clear();
    world.run(1000).unwrap();
    assert_eq!(world.raft(follower).leadership(), Leadership { epoch, leader: Some(NodeId(leader as i32)) });
}

#[test]
fn a_leader_that_only_an_observer_reaches_commits_nothing_and_resigns() {
    let (mut world, leader, _) = settled();
    world.cut.extend((0..3).map(|voter| (voter, leader)));
    let end = world.raft(leader).log_end();
    world.run(350).unwrap();
    assert_eq!(world.raft(leader).leadership().leader, None);
    assert!(world.raft(leader).high_watermark() <= Some(end));
}

#[test]
fn a_leader_that_resigns_is_succeeded_before_its_followers_would_have_missed_it() {
    let (mut world, leader, epoch) = settled();
    world.resign(leader).unwrap();
    world.run(150).unwrap();
    let successor = world.leader().unwrap();
    assert_ne!(successor, leader);
    assert!(world.raft(successor).leadership().epoch > epoch);
}

#[test]
fn a_voter_on_a_wiped_disk_helps_to_elect_nobody() {
    let (mut world, leader, _) = settled();
    world.crash(leader);
    world.wipe((leader + 1) % 3);
    world.start((leader + 1) % 3);
    world.run(5000).unwrap();
    assert_eq!(world.leader(), None);
}

#[test]
fn a_stale_or_impossible_request_is_refused_and_changes_nothing() {
    let (mut world, leader, epoch) = settled();
    let (other, own) = (world.replicas[(leader + 1) % 3].key, world.replicas[leader].key);
    let (stale, log_end) = (LeaderEpoch(epoch.0 - 1), LogEnd { epoch: LeaderEpoch(99), offset: Offset(1) });
    let vote = Vote { candidate: other, voter: own, epoch: LeaderEpoch(50), log_end, is_pre_vote: false };
    for (request, error) in [
        (Request::BeginEpoch { leader: other.id, epoch: stale }, KafkaError::FencedLeaderEpoch),
        (Request::BeginEpoch { leader: other.id, epoch }, KafkaError::InvalidRequest),
        (Request::Fetch(Fetch { replica: other, epoch: stale, log_end }), KafkaError::FencedLeaderEpoch),
        (
            Request::Fetch(Fetch { replica: other, epoch: epoch.next(), log_end }),
            KafkaError::UnknownLeaderEpoch,
        ),
        (Request::Vote(vote), KafkaError::InvalidRequest),
    ] {
        let mut effects = Effects::new();
        let answer = world.raft(leader).answer(&request, &Records::default(), &mut effects);
        assert_eq!((answer.outcome, answer.leadership.leader, effects), (Err(error), Some(own.id), vec![]));
    }
}

#[test]
fn a_follower_never_cuts_what_is_committed_whatever_a_leader_says() {
    let (mut world, leader, _) = settled();
    let (follower, voter, mut effects) = ((leader + 1) % 3, world.replicas[leader].key, Effects::new());
    let log = world.replicas[follower].log.clone();
    let raft = world.raft(follower);
    raft.log_synced(raft.log_end(), &mut effects);
    let (request, end) = (raft.request_for(voter).unwrap(), raft.log_end());
    let outcome = Ok(Outcome::Diverging(log.cut_at(Offset(1))));
    let answer = Answer { leadership: raft.leadership(), outcome };
    assert_eq!(raft.answered(voter, &request, answer, None, &log, &mut effects), Follow::Nothing);
    assert_eq!(raft.log_end(), end);
}
