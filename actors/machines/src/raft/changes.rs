//! Changing the voters. One changes at a time, so that any majority of the old and of the new have one in common.

use klamm_protocol::records::control::ControlRecord;
use klamm_protocol::{ApiError, KafkaError, LeaderEpoch, Offset};

use super::leader::Leader;
use super::{Effects, Membership, Raft, ReplicaKey, Role, Voter, VoterSet};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum VoterChange {
    Add(Voter),
    Remove(ReplicaKey),
    /// A voter's own word on its endpoints and versions, as given to the leader of this epoch.
    Update(Voter, LeaderEpoch),
    /// To this level of `kraft.version`.
    Upgrade(i16),
}

impl Raft {
    pub fn check_change(&self, change: &VoterChange) -> Result<(), ApiError> {
        self.records_for(change).map(drop)
    }

    /// The change is done when the returned offset is committed, or at once if it needs no record.
    pub fn change_voters(
        &mut self,
        change: &VoterChange,
        effects: &mut Effects,
    ) -> Result<Option<Offset>, ApiError> {
        let records = self.records_for(change)?;
        if let (VoterChange::Update(voter, _), Role::Leader(leader)) = (change, &mut self.role) {
            leader.introduced.insert(voter.key.id, voter.clone());
        }
        if records.is_empty() {
            return Ok(None);
        }
        self.append_control(records, effects);
        // A new voter is given the time that any has to show that it is there.
        if let Role::Leader(leader) = &mut self.role {
            leader.since_ms = self.now_ms;
        }
        self.watch_quorum();
        Ok(Some(self.log_end.offset))
    }

    fn records_for(&self, change: &VoterChange) -> Result<Vec<ControlRecord>, ApiError> {
        let epoch = if let VoterChange::Update(_, epoch) = change { *epoch } else { self.election.epoch };
        let leader = self.as_leader_of(epoch)?;
        // Until it has committed a record of its own, an earlier leader's change may be under way unseen.
        if self.epoch_high_watermark().is_none() || self.history.previous().is_some() {
            return Err(busy());
        }
        let membership = self.membership();
        let voters = match change {
            VoterChange::Upgrade(level) => return self.upgrade(leader, *level),
            VoterChange::Update(voter, _) => updated(membership, voter)?,
            _ if membership.kraft_version == 0 => {
                let why = "The voters are fixed while kraft.version is 0. Upgrade that feature to 1 first.";
                return Err(ApiError::new(KafkaError::UnsupportedVersion, why));
            }
            VoterChange::Add(voter) => added(membership, voter, leader)?,
            VoterChange::Remove(voter) => removed(&membership.voters, *voter)?,
        };
        self.require_majority(leader, &voters)?;
        Ok(Vec::from_iter((voters != membership.voters).then(|| voters.to_record())))
    }

    /// Voters of whom too few are running could commit nothing, not even the change that would undo this one.
    fn require_majority(&self, leader: &Leader, voters: &VoterSet) -> Result<(), ApiError> {
        let is_recent = |fetched_ms| self.now_ms - fetched_ms < self.timing.quorum_timeout_ms();
        let is_there = |key: &ReplicaKey| {
            key.names(self.local.key) || leader.fetchers.of(*key).fetched_ms.is_some_and(is_recent)
        };
        let (present, absent): (Vec<_>, Vec<_>) = voters.iter().map(|voter| voter.key).partition(is_there);
        if present.len() >= voters.majority() {
            return Ok(());
        }
        let ids = Vec::from_iter(absent.iter().map(|key| key.id.0));
        let why = format!(
            "The quorum would have no majority, since the voters {ids:?} are not running. Start or remove them first."
        );
        Err(ApiError::new(KafkaError::RequestTimedOut, why))
    }

    /// The log will name each voter with its disk, which only that voter can tell.
    fn upgrade(&self, leader: &Leader, level: i16) -> Result<Vec<ControlRecord>, ApiError> {
        let refusal = |why: String| ApiError::new(KafkaError::InvalidUpdateVersion, why);
        let current = self.membership().kraft_version;
        if level <= current {
            let why = format!("kraft.version is {current}, and cannot be lowered.");
            return if level == current { Ok(Vec::new()) } else { Err(refusal(why)) };
        }
        let introduced = self.membership().voters.iter().map(|voter| {
            let id = voter.key.id;
            match if id == self.local.key.id { Some(&self.local) } else { leader.introduced.get(&id) } {
                Some(voter) if voter.runs(level) => Ok(voter.clone()),
                Some(_) => Err(refusal(format!("Voter {id} does not support kraft.version {level}."))),
                None => Err(refusal(format!(
                    "Voter {id} has not yet told the leader its directory id. Try again when it is running."
                ))),
            }
        });
        Ok(Membership::initial(introduced.collect::<Result<_, _>>()?).records())
    }
}

impl Membership {
    /// What a controller that follows should ask of its leader about itself, if anything.
    pub fn request_of(&self, local: &Voter, epoch: LeaderEpoch, auto_join: bool) -> Option<VoterChange> {
        match self.voters.get(local.key.id) {
            Some(listed) if listed.key.names(local.key) => {
                (listed != local).then(|| VoterChange::Update(local.clone(), epoch))
            }
            _ if !auto_join || self.kraft_version == 0 => None,
            Some(former_disk) => Some(VoterChange::Remove(former_disk.key)),
            None => Some(VoterChange::Add(local.clone())),
        }
    }
}

fn added(membership: &Membership, voter: &Voter, leader: &Leader) -> Result<VoterSet, ApiError> {
    let id = voter.key.id;
    if let Some(listed) = membership.voters.get(id) {
        let why =
            format!("Node {id} is a voter already, with directory id {}.", listed.key.directory_id_or_zero());
        return Err(ApiError::new(KafkaError::DuplicateVoter, why));
    }
    require_version(membership, voter)?;
    // One that is far behind would hold up commits until it has caught up.
    if leader.fetchers.of(voter.key).caught_up_ms.is_none() {
        let why = format!(
            "Node {id} with directory id {} has not caught up with the leader. Try again when it has.",
            voter.key.directory_id_or_zero()
        );
        return Err(ApiError::new(KafkaError::RequestTimedOut, why));
    }
    Ok(membership.voters.iter().chain([voter]).cloned().collect())
}

fn removed(voters: &VoterSet, voter: ReplicaKey) -> Result<VoterSet, ApiError> {
    if voters.is_only(voter) {
        let why = format!("Node {} is the only voter, and cannot be removed.", voter.id);
        return Err(ApiError::new(KafkaError::VoterNotFound, why));
    }
    require_voter(voters, voter)?;
    Ok(voters.iter().filter(|listed| listed.key.id != voter.id).cloned().collect())
}

fn updated(membership: &Membership, voter: &Voter) -> Result<VoterSet, ApiError> {
    require_version(membership, voter)?;
    require_voter(&membership.voters, voter.key)?;
    Ok(if membership.kraft_version == 0 { membership.voters.clone() } else { membership.voters.with(voter) })
}

fn require_voter(voters: &VoterSet, voter: ReplicaKey) -> Result<(), ApiError> {
    let why = format!("No voter is node {} with directory id {}.", voter.id, voter.directory_id_or_zero());
    if voters.includes(voter) { Ok(()) } else { Err(ApiError::new(KafkaError::VoterNotFound, why)) }
}

fn require_version(membership: &Membership, voter: &Voter) -> Result<(), ApiError> {
    let level = membership.kraft_version;
    let why = format!("Node {} does not support kraft.version {level}.", voter.key.id);
    if voter.runs(level) { Ok(()) } else { Err(ApiError::new(KafkaError::InvalidRequest, why)) }
}

fn busy() -> ApiError {
    let why = "The leader has yet to commit its election, or the last change of the voters. Try again.";
    ApiError::new(KafkaError::RequestTimedOut, why)
}
