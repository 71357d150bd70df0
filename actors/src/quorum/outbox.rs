//! Raft's own connections: whom it talks to, at which address, and when it tries again.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use klamm_config::limits::quorum::{
    MAX_FETCH_WAIT_MS, MAX_RECONNECT_DELAY, QUIET_FAILURES, REFUSALS_PER_CONNECTION,
};
use klamm_config::{Address, broker};
use klamm_machines::raft::{Endpoint, Leadership, Raft, ReplicaKey, Request, Voter};
use klamm_protocol::NodeId;

use super::calls::{self, Call, CallError, Response};
use super::voter_address;
use crate::Node;
use crate::peers::Socket;

pub(super) struct Outbox {
    node: Arc<Node>,
    listener: String,
    /// `controller.quorum.bootstrap.servers`, under ids that no node has.
    bootstrap: Vec<(ReplicaKey, Address)>,
    /// Where a message last said that the leader is.
    hint: Option<(Leadership, Voter)>,
    lines: BTreeMap<NodeId, Line>,
    first_pause_ms: i64,
    fetch_wait_ms: i64,
}

#[derive(Default)]
struct Line {
    socket: Option<Socket>,
    is_busy: bool,
    retry: Option<Retry>,
    /// The calls that have led nowhere since the last that did.
    failures: u32,
    /// What was last logged about it.
    complaint: Option<String>,
}

/// A request that led nowhere. Any other may go at once.
struct Retry {
    request: Request,
    pause_ms: i64,
    due_ms: i64,
}

/// A call that is over, and what came of it.
pub(super) type Finished = (Ended, Result<Response, CallError>);

pub(super) struct Ended {
    pub peer: ReplicaKey,
    pub request: Request,
    address: Address,
    socket: Option<Socket>,
}

impl Outbox {
    pub fn new(node: Arc<Node>) -> Self {
        let settings = node.settings();
        let ids = (2..).map(|nth| ReplicaKey { id: NodeId(-nth), directory_id: None });
        let fetch_timeout_ms = settings.get(&broker::CONTROLLER_QUORUM_FETCH_TIMEOUT_MS);
        let request_timeout_ms = calls::timeout(&settings).as_millis() as i64;
        Self {
            listener: settings.controller_listener_name(),
            bootstrap: ids.zip(settings.bootstrap_controllers().iter().cloned()).collect(),
            hint: None,
            lines: BTreeMap::new(),
            first_pause_ms: i64::from(settings.get(&broker::CONTROLLER_QUORUM_RETRY_BACKOFF_MS)).max(1),
            fetch_wait_ms: MAX_FETCH_WAIT_MS.min(i64::from(fetch_timeout_ms) / 4).min(request_timeout_ms / 2),
            node,
        }
    }

    /// Notes where the leader is, if a message has said so and the machine has believed it.
    pub fn take_hint(&mut self, raft: &Raft, leadership: Leadership, endpoints: Vec<Endpoint>) {
        let is_current =
            raft.leadership() == leadership || raft.leadership() == Leadership { leader: None, ..leadership };
        if let Some(id) = leadership.leader.filter(|_| is_current && !endpoints.is_empty()) {
            self.hint = Some((leadership, Voter::new(ReplicaKey { id, directory_id: None }, endpoints)));
        }
    }

    /// The settings of a static quorum are believed first. A dynamic one's log may be out of date.
    pub fn leader<'a>(&'a self, raft: &'a Raft) -> Option<&'a Voter> {
        let (id, membership) = (raft.leadership().leader?, raft.membership());
        let said = if id == self.node.id { Some(raft.local()) } else { self.hinted(raft) };
        let (said, listed) = (said.filter(|said| said.key.id == id), membership.voters.get(id));
        if membership.kraft_version == 0 { listed.or(said) } else { said.or(listed) }
    }

    /// The calls that are due. Each must come back through [`Self::hang_up`] or [`Self::try_later`].
    pub fn dial(
        &mut self,
        raft: &Raft,
        may_fetch: bool,
        now_ms: i64,
    ) -> Vec<impl Future<Output = Finished> + Send + use<>> {
        let peers = self.peers(raft);
        self.lines.retain(|id, line| line.is_busy || peers.iter().any(|(peer, _)| peer.id == *id));
        let mut calls = Vec::new();
        for (peer, address) in peers {
            let Some(request) = raft.request_for(peer) else { continue };
            let line = self.lines.entry(peer.id).or_default();
            let must_pause = |retry: &Retry| retry.request == request && now_ms < retry.due_ms;
            let must_wait = !may_fetch && matches!(request, Request::Fetch(_) | Request::FetchSnapshot(_));
            if line.is_busy || must_wait || line.retry.as_ref().is_some_and(must_pause) {
                continue;
            }
            line.is_busy = true;
            let mut socket = line.socket.take();
            let call = Call {
                node: self.node.clone(),
                local: raft.local().clone(),
                voters: raft.membership().voters.clone(),
                high_watermark: raft.high_watermark(),
                max_wait_ms: if raft.leadership().leader == Some(peer.id) { self.fetch_wait_ms } else { 0 },
            };
            calls.push(async move {
                let response = call.make(&request, &address, &mut socket).await;
                (Ended { peer, request, address, socket }, response)
            });
        }
        calls
    }

    /// Frees a line after a call that has led somewhere.
    pub fn hang_up(&mut self, ended: Ended) {
        let earlier = self.lines.insert(ended.peer.id, Line { socket: ended.socket, ..Line::default() });
        if earlier.is_some_and(|earlier| earlier.complaint.is_some()) {
            tracing::info!(address = %ended.address, "calls to a controller succeed again");
        }
    }

    /// Frees a line for a later attempt. The pause doubles for as long as the same request leads nowhere.
    ///
    /// A `problem` is logged once, and only if it lasts.
    pub fn try_later(&mut self, ended: Ended, problem: Option<String>, now_ms: i64) {
        let Ended { peer, request, address, socket } = ended;
        let line = self.lines.entry(peer.id).or_default();
        let longest_ms = self.first_pause_ms.max(MAX_RECONNECT_DELAY.as_millis() as i64);
        let earlier = line.retry.take().filter(|earlier| earlier.request == request);
        let pause_ms = earlier.map_or(self.first_pause_ms, |earlier| longest_ms.min(earlier.pause_ms * 2));
        // The name may have led to another node, and is resolved again.
        (line.is_busy, line.socket) = (false, socket.filter(|_| line.failures < REFUSALS_PER_CONNECTION));
        line.retry = Some(Retry { request, pause_ms, due_ms: now_ms + pause_ms });
        line.failures = line.failures.saturating_add(1);
        if let Some(error) = problem
            && line.failures >= QUIET_FAILURES
            && line.complaint.replace(error.clone()).as_ref() != Some(&error)
        {
            tracing::warn!(%address, error, "calls to a controller keep failing, and are tried again");
        }
    }

    pub fn deadline_ms(&self, now_ms: i64) -> Option<i64> {
        let due = self.lines.values().filter_map(|line| Some(line.retry.as_ref()?.due_ms));
        due.filter(|due_ms| *due_ms > now_ms).min()
    }

    pub fn call_timeout(&self) -> Duration {
        calls::timeout(&self.node.settings())
    }

    /// Forgets the calls that are under way, whose ends will not be heard of.
    pub fn reset(&mut self) {
        self.lines.values_mut().for_each(|line| (line.is_busy, line.retry) = (false, None));
    }

    fn hinted(&self, raft: &Raft) -> Option<&Voter> {
        let (leadership, leader) = self.hint.as_ref()?;
        (leadership.epoch == raft.leadership().epoch).then_some(leader)
    }

    fn peers(&self, raft: &Raft) -> Vec<(ReplicaKey, Address)> {
        let (voters, leader) = (&raft.membership().voters, self.leader(raft).or(self.hinted(raft)));
        let unlisted = leader.filter(|leader| voters.get(leader.key.id).is_none());
        let located = voters.iter().chain(unlisted).chain([raft.local()]).filter_map(|voter| {
            let is_moved =
                |leader: &&Voter| leader.key.id == voter.key.id && raft.membership().kraft_version > 0;
            Some((voter.key, voter_address(leader.filter(is_moved).unwrap_or(voter), &self.listener)?))
        });
        let mut peers: Vec<_> = located.collect();
        for (key, address) in &self.bootstrap {
            if peers.iter().all(|(_, known)| known != address) {
                peers.push((*key, address.clone()));
            }
        }
        peers
    }
}
