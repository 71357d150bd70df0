//! A voter has one vote an epoch, and remembers it through any crash.
//!
//! A forgotten vote makes two leaders only if much else goes wrong at once, so it is checked by itself.

use std::collections::BTreeMap;
use std::path::Path;

use klamm_protocol::messages::{VoteRequest, VoteResponse};
use klamm_protocol::wire::Request;
use klamm_protocol::{LeaderEpoch, NodeId};
use klamm_storage::quorum::QuorumFiles;

use super::broken;
use crate::cluster::Member;
use crate::plan::{Plan, host_of};
use crate::world::{Frame, HostId};

const INVARIANT: &str = "one vote an epoch";

/// By voter.
#[derive(Default)]
pub struct Votes(BTreeMap<HostId, BTreeMap<LeaderEpoch, NodeId>>);

impl Votes {
    pub fn overhear(&mut self, frame: &Frame) {
        if frame.key != VoteRequest::KEY {
            return;
        }
        let asked = frame.request.as_deref().unwrap_or(frame).decode::<VoteRequest>();
        let asked = &asked.topics[0].partitions[0];
        // A candidate that asks has voted for itself.
        let is_cast = frame.is_request
            || frame
                .decode::<VoteResponse>()
                .topics
                .iter()
                .flat_map(|it| &it.partitions)
                .any(|it| it.vote_granted);
        if is_cast && !asked.pre_vote {
            let (epoch, candidate) = (LeaderEpoch(asked.replica_epoch), NodeId(asked.replica_id.0));
            let first = *self.0.entry(frame.from).or_default().entry(epoch).or_insert(candidate);
            if first != candidate {
                broken(
                    INVARIANT,
                    format_args!("{} votes for {first} and {candidate} in epoch {epoch}", frame.from),
                );
            }
        }
    }

    /// Before a node starts.
    pub fn check_remembered(&self, plan: &Plan, member: &Member) {
        let last = self.0.get(&host_of(member.id)).and_then(BTreeMap::last_key_value);
        let Some((&epoch, &candidate)) = last else { return };
        let state =
            QuorumFiles::new(member.disks.seen_from_outside(), Path::new(plan.metadata_mount)).read_state();
        let is_bound = state.as_ref().is_ok_and(|state| {
            state.as_ref().is_some_and(|it| {
                it.epoch > epoch
                    || it.epoch == epoch && (it.voted_id == Some(candidate) || it.leader.is_some())
            })
        });
        if !is_bound {
            let id = member.id;
            broken(
                INVARIANT,
                format_args!("node {id} voted for {candidate} in epoch {epoch}, but has {state:?}"),
            );
        }
    }

    /// With a new disk it is another voter.
    pub fn forget(&mut self, id: NodeId) {
        self.0.remove(&host_of(id));
    }
}
