//! Several voters and an observer. `KLAMM_SEEDS=FIRST..END` runs other seeds, or replays one.

use std::ops::Range;

use klamm_protocol::{KafkaError, LeaderEpoch, NodeId, Offset};

use super::log::Log;
use super::simulation::{Bug, Kind, Replica, World};
use crate::raft::*;

fn seeds() -> Range<u64> {
    let chosen = std::env::var("KLAMM_SEEDS").unwrap_or("0..200".into());
    let (first, end) = chosen.split_once("..").expect("KLAMM_SEEDS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

/// Faults of every kind, and then none.
fn storm(seed: u64, bug: Option<Bug>) -> Result<(), String> {
    let voters = [3, 3, 4, 5][seed as usize % 4];
    let kind = [Kind::Static, Kind::Dynamic][seed as usize / 4 % 2];
    let mut world = World::new(voters, kind, seed);
    (world.bug, world.noise) = (bug, world.random.f32() * 0.2);
    // A quorum that may shrink to one voter cannot also lose a disk.
    let (mut may_wipe, may_change) = (seed.is_multiple_of(3), seed % 3 == 1);
    for _ in 0..80 {
        let anyone = world.random.usize(0..=voters);
        let victim = world.leader().filter(|_| world.random.bool()).unwrap_or(anyone);
        match world.random.u8(0..18) {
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
            9 if may_wipe && world.replicas[..voters].iter().all(Replica::is_settled) => {
                let keeps_id = world.random.bool();
                world.wipe(victim, keeps_id);
                may_wipe = false;
                // By then, a leader that only the old disk kept in office has resigned.
                world.run(800)?;
            }
            10 | 11 => world.freeze(500),
            12 => world.trim(victim),
            13.. if may_change && let Some(leader) = world.leader() => {
                stir_voters(&mut world, leader, anyone)?
            }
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

/// Makes the quorum dynamic if it is not, and otherwise moves a replica into the voters or out of them.
fn stir_voters(world: &mut World, leader: usize, other: usize) -> Result<(), String> {
    let (membership, voter) = (world.raft(leader).membership().clone(), world.voter(other));
    let epoch = world.raft(leader).leadership().epoch;
    let changes = if membership.kraft_version == 0 {
        let updates = (0..world.replicas.len()).map(|index| VoterChange::Update(world.voter(index), epoch));
        updates.chain([VoterChange::Upgrade(1)]).collect()
    } else if membership.voters.includes(voter.key) {
        vec![VoterChange::Remove(voter.key)]
    } else {
        vec![VoterChange::Add(voter)]
    };
    changes.iter().try_for_each(|change| world.change_voters(leader, change).map(drop))
}

/// Three voters and an observer, with the leader and its epoch.
pub fn settled(kind: Kind) -> (World, usize, LeaderEpoch) {
    let mut world = World::new(3, kind, 7);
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
    let (mut world, leader, epoch) = settled(Kind::Static);
    let follower = (leader + 1) % 3;
    world.isolate(follower);
    world.run(3000).unwrap();
    world.cut.clear();
    world.run(1000).unwrap();
    assert_eq!(world.raft(follower).leadership(), Leadership { epoch, leader: Some(NodeId(leader as i32)) });
}

#[test]
fn a_leader_that_only_an_observer_reaches_commits_nothing_and_resigns() {
    let (mut world, leader, _) = settled(Kind::Static);
    world.cut.extend((0..3).map(|voter| (voter, leader)));
    let end = world.raft(leader).log_end();
    world.run(350).unwrap();
    assert_eq!(world.raft(leader).leadership().leader, None);
    assert!(world.raft(leader).high_watermark() <= Some(end));
}

#[test]
fn a_leader_whose_disk_hangs_makes_way_for_another() {
    let (mut world, leader, _) = settled(Kind::Static);
    world.replicas[leader].disk_hangs = true;
    world.run(2000).unwrap();
    assert!(world.leader().is_some_and(|successor| successor != leader));
}

#[test]
fn a_leader_that_resigns_is_succeeded_before_its_followers_would_have_missed_it() {
    let (mut world, leader, epoch) = settled(Kind::Static);
    world.resign(leader).unwrap();
    world.run(150).unwrap();
    let successor = world.leader().unwrap();
    assert_ne!(successor, leader);
    assert!(world.raft(successor).leadership().epoch > epoch);
}

#[test]
fn a_voter_on_a_wiped_disk_does_not_help_to_elect_one_that_lacks_committed_records() {
    for (kind, keeps_id) in [(Kind::Static, false), (Kind::Dynamic, false), (Kind::Dynamic, true)] {
        let (mut world, leader, _) = settled(kind);
        let (wiped, lagging) = ((leader + 1) % 3, (leader + 2) % 3);
        world.crash(lagging);
        world.run(500).unwrap();
        world.crash(leader);
        world.wipe(wiped, keeps_id);
        [wiped, lagging].into_iter().for_each(|index| world.start(index));
        world.run(5000).unwrap();
        assert_eq!(world.leader(), None, "{kind:?}");

        world.start(leader);
        world.run(3000).unwrap();
        assert_eq!(world.leader(), Some(leader), "{kind:?}");
    }
}

#[test]
fn a_wiped_static_voter_votes_again_once_it_has_caught_up_and_a_restart_does_not_hasten_that() {
    let (mut world, leader, _) = settled(Kind::Static);
    let wiped = (leader + 1) % 3;
    world.wipe(wiped, false);
    world.start(wiped);
    while world.replicas[wiped].log.records.is_empty() {
        world.run(5).unwrap();
    }
    world.crash(wiped);
    world.start(wiped);
    assert!(world.raft(wiped).is_newcomer());

    world.run(1000).unwrap();
    world.crash(leader);
    world.run(2000).unwrap();
    assert!(world.leader().is_some());
}

#[test]
fn the_one_voter_that_kept_its_disk_is_elected_when_both_others_have_heard_from_all() {
    let (mut world, leader, _) = settled(Kind::Static);
    world.crash(leader);
    world.wipe((leader + 1) % 3, false);
    world.wipe((leader + 2) % 3, false);
    world.cut.extend([(1, 2), (2, 1)].map(|(from, to)| ((leader + from) % 3, (leader + to) % 3)));
    (0..3).for_each(|index| world.start(index));
    world.run(2000).unwrap();
    assert_eq!(world.leader(), None);
    world.cut.clear();
    world.run(3000).unwrap();
    assert_eq!(world.leader(), Some(leader));
}

#[test]
fn a_replica_that_the_log_has_left_behind_catches_up_from_a_snapshot() {
    let (mut world, leader, _) = settled(Kind::Static);
    world.crash(3);
    world.run(3000).unwrap();
    world.trim(leader);
    world.start(3);
    world.run(500).unwrap();
    assert_eq!(world.snapshots_fetched, 1);
    assert!(world.raft(3).high_watermark() > Some(world.replicas[leader].log.start().offset));
}

#[test]
fn a_stale_or_impossible_request_is_refused_and_changes_nothing() {
    let (mut world, leader, epoch) = settled(Kind::Static);
    let (other, own) = (world.replicas[(leader + 1) % 3].key, world.replicas[leader].key);
    let (stale, log_end) = (LeaderEpoch(epoch.0 - 1), LogEnd { epoch: LeaderEpoch(99), offset: Offset(1) });
    let vote = Vote { candidate: other, voter: own, epoch: LeaderEpoch(50), log_end, is_pre_vote: false };
    for (request, error) in [
        (Request::BeginEpoch { leader: other.id, voter: own, epoch: stale }, KafkaError::FencedLeaderEpoch),
        (Request::BeginEpoch { leader: other.id, voter: own, epoch }, KafkaError::InvalidRequest),
        (Request::Fetch(Fetch { replica: other, epoch: stale, log_end }), KafkaError::FencedLeaderEpoch),
        (
            Request::Fetch(Fetch { replica: other, epoch: epoch.next(), log_end }),
            KafkaError::UnknownLeaderEpoch,
        ),
        (Request::Vote(vote), KafkaError::InvalidRequest),
        (Request::Vote(Vote { epoch: LeaderEpoch(i32::MAX - 1), ..vote }), KafkaError::FencedLeaderEpoch),
        (Request::Fetch(Fetch { replica: other, epoch, log_end }), KafkaError::InvalidRequest),
    ] {
        let mut effects = Effects::new();
        let answer = world.raft(leader).answer(&request, &Log::default(), &mut effects);
        assert_eq!((answer.outcome, answer.leadership.leader, effects), (Err(error), Some(own.id), vec![]));
    }
}

#[test]
fn a_follower_never_cuts_what_is_committed_whatever_a_leader_says() {
    let (mut world, leader, _) = settled(Kind::Static);
    let (follower, voter, mut effects) = ((leader + 1) % 3, world.replicas[leader].key, Effects::new());
    let log = world.replicas[follower].log.clone();
    let raft = world.raft(follower);
    raft.log_synced(raft.log_end(), &mut effects);
    let (request, end) = (raft.request_for(voter).unwrap(), raft.log_end());
    let early = log.cut_at(Offset(1));
    for outcome in [Outcome::Diverging(early), Outcome::Snapshot(early), Outcome::Snapshot(log.end())] {
        let answer = Answer { leadership: raft.leadership(), outcome: Ok(outcome) };
        assert_eq!(raft.answered(voter, &request, answer, None, &log, &mut effects), None);
        assert_eq!((raft.log_end(), raft.request_for(voter)), (end, Some(request.clone())));
    }
}
