//! A classic group's members, with the indexes that keep each request's cost independent of their number.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use klamm_protocol::KafkaError;

use crate::group::effects::Step;
use crate::group::request::{Join, Protocol, Text};
use crate::shard::Caller;

pub struct Member {
    pub id: Text,
    pub instance_id: Option<Text>,
    pub client_id: Text,
    pub client_host: Text,
    pub session_timeout_ms: i32,
    pub rebalance_timeout_ms: i32,
    /// The most preferred first, each name once.
    pub protocols: Vec<Protocol>,
    pub assignment: Bytes,
    /// True until its first join phase ends.
    pub is_new: bool,
}

#[derive(Default)]
pub struct Members {
    pub leader: Option<Text>,
    /// Ids that were handed out with MEMBER_ID_REQUIRED, and have not come back.
    pub pending: BTreeSet<Text>,
    /// The members that wait in JoinGroup.
    pub joining: BTreeMap<Text, Caller>,
    /// The members that wait in SyncGroup.
    pub syncing: BTreeMap<Text, Caller>,
    /// The members that have sent no SyncGroup in this generation.
    pub unsynced: BTreeSet<Text>,
    by_id: BTreeMap<Text, Member>,
    by_instance: BTreeMap<Text, Text>,
    /// How many members support each protocol.
    support: BTreeMap<Text, usize>,
    expiry_ms: BTreeMap<Text, i64>,
    by_expiry: BTreeSet<(i64, Text)>,
}

impl Member {
    pub fn new(id: Text, join: Join) -> Self {
        Self {
            id,
            instance_id: join.instance_id,
            client_id: join.client_id,
            client_host: join.client_host,
            session_timeout_ms: join.session_timeout_ms,
            rebalance_timeout_ms: join.rebalance_timeout_ms,
            protocols: join.protocols,
            assignment: Bytes::new(),
            is_new: true,
        }
    }

    pub fn metadata(&self, protocol: &str) -> Bytes {
        let found = self.protocols.iter().find(|it| &*it.name == protocol);
        found.map(|it| it.metadata.clone()).unwrap_or_default()
    }
}

impl Members {
    pub fn len(&self) -> usize {
        self.by_id.len()
    }

    pub fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    pub fn get(&self, id: &str) -> Option<&Member> {
        self.by_id.get(id)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Member> + Clone {
        self.by_id.values()
    }

    pub fn ids(&self) -> Vec<Text> {
        self.by_id.keys().cloned().collect()
    }

    pub fn of_instance(&self, instance_id: &str) -> Option<&Text> {
        self.by_instance.get(instance_id)
    }

    pub fn is_leader(&self, id: &str) -> bool {
        self.leader.as_deref() == Some(id)
    }

    /// Finds a member, unless another has taken over its instance id.
    pub fn identify(&self, id: &str, instance_id: Option<&str>) -> Result<&Member, KafkaError> {
        match instance_id.map(|instance_id| self.of_instance(instance_id)) {
            Some(None) => Err(KafkaError::UnknownMemberId),
            Some(Some(holder)) if &**holder != id => Err(KafkaError::FencedInstanceId),
            _ => self.get(id).ok_or(KafkaError::UnknownMemberId),
        }
    }

    pub fn all_support(&self, protocol: &str) -> bool {
        self.support.get(protocol).copied().unwrap_or(0) == self.len()
    }

    pub fn have_all_joined(&self) -> bool {
        self.joining.len() == self.len() && self.pending.is_empty()
    }

    pub fn rebalance_timeout_ms(&self) -> i64 {
        self.iter().map(|member| member.rebalance_timeout_ms).fold(0, i32::max).into()
    }

    /// The first member leads.
    pub fn add(&mut self, member: Member) {
        self.pending.remove(&member.id);
        self.leader.get_or_insert_with(|| member.id.clone());
        if let Some(instance_id) = &member.instance_id {
            self.by_instance.insert(instance_id.clone(), member.id.clone());
        }
        self.count_support(&member.protocols, 1);
        self.by_id.insert(member.id.clone(), member);
    }

    /// Takes the protocols and time-outs with which a member has joined again.
    pub fn update(&mut self, id: &str, join: Join) {
        self.count_support(&join.protocols, 1);
        let member = self.member_mut(id);
        member.session_timeout_ms = join.session_timeout_ms;
        member.rebalance_timeout_ms = join.rebalance_timeout_ms;
        let former = std::mem::replace(&mut member.protocols, join.protocols);
        self.count_support(&former, -1);
    }

    pub fn assign(&mut self, id: &str, assignment: Bytes) {
        self.member_mut(id).assignment = assignment;
    }

    pub fn mark_established(&mut self, id: &str) {
        self.member_mut(id).is_new = false;
    }

    /// Removes a member or a pending id. A request in which it waits is answered with `error`.
    pub fn remove(&mut self, id: &Text, error: KafkaError, step: &mut Step) -> Option<Member> {
        if let Some(caller) = self.joining.remove(id) {
            let come_back_as =
                if error == KafkaError::FencedInstanceId { id.clone() } else { Text::default() };
            step.refuse_join(caller, error, come_back_as);
        }
        if let Some(caller) = self.syncing.remove(id) {
            step.refuse(caller, error);
        }
        self.pending.remove(id);
        self.unsynced.remove(id);
        self.clear_expiry(id);

        let member = self.by_id.remove(id)?;
        self.count_support(&member.protocols, -1);
        if let Some(instance_id) = &member.instance_id {
            self.by_instance.remove(instance_id);
        }
        if self.is_leader(id) {
            self.leader = self.by_id.keys().next().cloned();
        }
        Some(member)
    }

    pub fn renew_session(&mut self, id: &str, step: &Step) {
        let member = &self.by_id[id];
        self.set_expiry(member.id.clone(), step.after(member.session_timeout_ms));
    }

    pub fn set_expiry(&mut self, id: Text, at_ms: i64) {
        self.clear_expiry(&id);
        self.expiry_ms.insert(id.clone(), at_ms);
        self.by_expiry.insert((at_ms, id));
    }

    pub fn next_expiry_ms(&self) -> Option<i64> {
        self.by_expiry.first().map(|(at_ms, _)| *at_ms)
    }

    /// Takes the member or pending id whose session ends first off the clock.
    pub fn pop_expiry(&mut self) -> Option<Text> {
        let (_, id) = self.by_expiry.pop_first()?;
        self.expiry_ms.remove(&id);
        Some(id)
    }

    fn clear_expiry(&mut self, id: &Text) {
        if let Some(at_ms) = self.expiry_ms.remove(id) {
            self.by_expiry.remove(&(at_ms, id.clone()));
        }
    }

    fn member_mut(&mut self, id: &str) -> &mut Member {
        self.by_id.get_mut(id).expect("the member was identified")
    }

    fn count_support(&mut self, protocols: &[Protocol], change: isize) {
        for protocol in protocols {
            let count = self.support.entry(protocol.name.clone()).or_default();
            *count = count.strict_add_signed(change);
            if *count == 0 {
                self.support.remove(&protocol.name);
            }
        }
    }
}
