//! A quorum of one.

use klamm_protocol::DirectoryId;
use uuid::Uuid;

use super::simulation::TIMING;
use crate::raft::*;

const ME: NodeId = NodeId(1);
const MY_DISK: DirectoryId = DirectoryId(Uuid::from_u128(1000));

/// A replica, with the effects that it has asked for and the test has not yet performed.
struct Replica {
    raft: Raft,
    effects: Effects,
}

impl Replica {
    fn start(recovered: Recovered) -> Self {
        let mut effects = Effects::new();
        let raft = Raft::start(voter(ME, MY_DISK, 9093), recovered, TIMING, 0, &mut effects);
        Self { raft, effects }
    }

    /// A leader of epoch 1 whose first record, at offset 0, is committed.
    fn leading() -> Self {
        let mut replica = Self::start(blank());
        replica.win();
        assert_eq!(replica.sync(1), Some(Offset(1)));
        replica
    }

    fn persist(&mut self) -> ElectionState {
        let asked = self.effects.drain(..).filter_map(|effect| match effect {
            Effect::PersistElection(election) => Some(election),
            Effect::Announce(leadership) if leadership.leader.is_none() => None,
            early => panic!("{early:?} came before the election was on disk"),
        });
        let [election] = asked.collect::<Vec<_>>()[..] else { panic!("expected one state to persist") };
        self.raft.election_persisted(election, &mut self.effects);
        election
    }

    /// Persists the vote and the win, and returns the epoch's first batch.
    fn win(&mut self) -> Vec<ControlRecord> {
        self.persist();
        let won = self.persist();
        match &std::mem::take(&mut self.effects)[..] {
            [Effect::AppendControl { epoch, records }, Effect::Announce(leadership)] => {
                assert_eq!(
                    (*epoch, *leadership),
                    (won.epoch, Leadership { epoch: *epoch, leader: Some(ME) })
                );
                records.clone()
            }
            other => panic!("a new leader did {other:?}"),
        }
    }

    fn sync(&mut self, end: i64) -> Option<Offset> {
        let mut effects = Effects::new();
        self.raft.log_synced(Offset(end), &mut effects);
        match effects[..] {
            [] => None,
            [Effect::Commit { high_watermark }] => Some(high_watermark),
            _ => panic!("a sync caused {effects:?}"),
        }
    }

    fn append(&mut self, epoch: i32, expected_end: i64, count: usize) -> Result<Offset, AppendRefused> {
        self.raft.append(LeaderEpoch(epoch), Offset(expected_end), count)
    }
}

fn voter(id: NodeId, disk: DirectoryId, port: u16) -> Voter {
    let endpoint = Endpoint { listener: "CONTROLLER".into(), host: "localhost".into(), port };
    Voter::new(ReplicaKey::new(id, disk), vec![endpoint])
}

fn blank() -> Recovered {
    let membership = Membership::configured(VoterSet::from_iter([voter(ME, DirectoryId::ZERO, 9093)]));
    Recovered {
        election: None,
        membership,
        control: Vec::new(),
        log_end: Offset::ZERO,
        last_epoch: LeaderEpoch::ZERO,
    }
}

fn led(epoch: i32) -> Option<ElectionState> {
    Some(ElectionState { epoch: LeaderEpoch(epoch), leader: Some(ME), voted_for: None, is_newcomer: false })
}

fn dynamic(only: Voter) -> Membership {
    Membership::initial(VoterSet::from_iter([only]))
}

fn replayed(records: &[ControlRecord]) -> Membership {
    let mut membership = Membership::default();
    records.iter().for_each(|record| membership.apply(record));
    membership
}

#[test]
fn neither_a_vote_nor_a_win_counts_before_it_is_on_disk() {
    let mut replica = Replica::start(blank());
    assert_eq!(replica.append(1, 0, 1), Err(AppendRefused::NotLeader(LeaderEpoch(1))));

    let voted_for = Some(ReplicaKey::new(ME, MY_DISK));
    assert_eq!(
        replica.persist(),
        ElectionState { epoch: LeaderEpoch(1), leader: None, voted_for, is_newcomer: false }
    );
    assert_eq!(replica.append(1, 0, 1), Err(AppendRefused::NotLeader(LeaderEpoch(1))));

    assert_eq!(replica.persist(), led(1).unwrap());
    assert_eq!(replica.append(1, 1, 1), Ok(Offset(2)));
}

#[test]
fn a_late_report_of_an_older_election_state_counts_for_nothing() {
    let mut replica = Replica::start(blank());
    let vote = replica.persist();
    replica.effects.clear();
    replica.raft.election_persisted(vote, &mut replica.effects);
    assert_eq!(replica.effects, []);
}

#[test]
fn a_static_leader_opens_its_epoch_with_a_leader_change_alone() {
    let [ControlRecord::LeaderChange(change)] = &Replica::start(blank()).win()[..] else {
        panic!("expected one LeaderChange")
    };
    assert_eq!((change.leader_id, change.voters.len(), change.granting_voters[0].voter_id), (1, 1, 1));
}

#[test]
fn only_what_is_synced_is_committed() {
    let mut replica = Replica::leading();
    assert_eq!(replica.append(1, 1, 3), Ok(Offset(4)));
    assert_eq!(replica.append(1, 4, 2), Ok(Offset(6)));
    assert_eq!(replica.raft.high_watermark(), Some(Offset(1)));
    assert_eq!(replica.sync(4), Some(Offset(4)));
    assert_eq!(replica.sync(4), None);
    assert_eq!(replica.sync(6), Some(Offset(6)));
}

#[test]
fn records_of_older_epochs_commit_only_with_one_of_the_new_epoch() {
    let recovered =
        Recovered { election: led(4), log_end: Offset(20), last_epoch: LeaderEpoch(4), ..blank() };
    let mut replica = Replica::start(recovered);
    replica.win();
    assert_eq!(replica.sync(20), None);
    assert_eq!(replica.raft.high_watermark(), None);
    assert_eq!(replica.sync(21), Some(Offset(21)));
}

#[test]
fn a_restarted_leader_never_appends_in_its_old_epoch_and_stands_again_at_once() {
    // Its records of epoch 4 were not synced, and are gone.
    let recovered =
        Recovered { election: led(4), log_end: Offset(20), last_epoch: LeaderEpoch(3), ..blank() };
    let mut replica = Replica::start(recovered);
    assert_eq!(replica.effects[0], Effect::Announce(Leadership { epoch: LeaderEpoch(4), leader: None }));
    replica.win();
    assert_eq!(replica.append(4, 21, 1), Err(AppendRefused::NotLeader(LeaderEpoch(4))));
    assert_eq!(replica.append(5, 21, 1), Ok(Offset(22)));
}

#[test]
fn a_lost_or_stale_election_file_never_lets_an_epoch_of_the_log_be_used_again() {
    for election in [None, led(2)] {
        let recovered = Recovered { election, log_end: Offset(20), last_epoch: LeaderEpoch(7), ..blank() };
        assert_eq!(Replica::start(recovered).persist().epoch, LeaderEpoch(8));
    }
}

#[test]
fn records_prepared_against_another_end_are_refused() {
    let refused = AppendRefused::WrongOffset { expected: Offset(0), actual: Offset(1) };
    assert_eq!(Replica::leading().append(1, 0, 1), Err(refused));
}

#[test]
fn a_leader_that_resigns_commits_nothing_more_until_it_leads_a_higher_epoch() {
    let mut replica = Replica::leading();
    replica.append(1, 1, 1).unwrap();
    replica.raft.resign(LeaderEpoch(1), &mut replica.effects);
    assert_eq!(replica.append(1, 2, 1), Err(AppendRefused::NotLeader(LeaderEpoch(1))));
    assert_eq!(replica.sync(2), None);

    replica.win();
    assert_eq!(replica.sync(3), Some(Offset(3)));
    replica.raft.resign(LeaderEpoch(1), &mut replica.effects);
    assert_eq!(replica.raft.leadership(), Leadership { epoch: LeaderEpoch(2), leader: Some(ME) });
}

#[test]
fn a_dynamic_leader_logs_the_voters_once_and_again_when_its_address_changes() {
    let me = voter(ME, MY_DISK, 9093);
    let first = Replica::start(Recovered { membership: dynamic(me.clone()), ..blank() }).win();
    assert!(matches!(first[1..], [ControlRecord::KRaftVersion(_), ControlRecord::Voters(_)]));

    let membership = replayed(&first);
    assert_eq!((membership.kraft_version, membership.voters.get(ME)), (1, Some(&me)));
    assert_eq!(Replica::start(Recovered { membership, ..blank() }).win().len(), 1);

    let elsewhere = replayed(&dynamic(voter(ME, MY_DISK, 1234)).records());
    let moved = Replica::start(Recovered { membership: elsewhere, ..blank() }).win();
    assert_eq!(replayed(&moved).voters.get(ME), Some(&me));
}

#[test]
fn a_voter_on_another_disk_or_among_others_does_not_elect_itself() {
    let wiped = dynamic(voter(ME, DirectoryId(Uuid::from_u128(2000)), 9093));
    let pair = [ME, NodeId(2)].map(|id| voter(id, DirectoryId::ZERO, 9093));
    for membership in [wiped, Membership::configured(VoterSet::from_iter(pair))] {
        let replica = Replica::start(Recovered { membership, ..blank() });
        assert_eq!(replica.effects, [Effect::Announce(Leadership::UNKNOWN)]);
    }
}
