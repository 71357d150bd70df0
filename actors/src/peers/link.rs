//! One connection to the active controller.
//!
//! Owns: the socket, and the calls that wait their turn on it.
//! Bounded by: `MAX_WAITING_CALLS`, and each call's deadline.
//! A restart loses: the socket and the waiting calls, which fail at once.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use klamm_config::limits::quorum::{FIRST_RETRY_DELAY, MAX_RECONNECT_DELAY, MAX_WAITING_CALLS};
use klamm_config::{Address, Settings, broker};
use klamm_machines::raft::Voter;
use tokio::time::{Instant, sleep, timeout_at};

use super::socket::{Outgoing, Socket};
use super::{PeerError, Purpose};
use crate::Node;
use crate::quorum::voter_address;
use crate::runtime::{Actor, Child, Context, Fault, Reply};

pub fn peer_children(node: &Arc<Node>) -> Vec<Child> {
    let child = |purpose: Purpose| {
        let node = node.clone();
        let handle = node.peers.controller(purpose).0.clone();
        Child::new(purpose.name(), &handle, move || ControllerLink {
            node: node.clone(),
            state: State::Idle(None),
            is_misdirected: false,
            waiting: VecDeque::new(),
        })
    };
    Purpose::ALL.map(child).into()
}

pub(super) enum Message {
    Call(Call),
    /// A call is over. It hands the socket back, if that is still good.
    Finished(Option<Socket>),
    /// The peer does not lead. Its name may have led to another node, so the next call resolves it again.
    Misdirected,
}

pub(super) struct Call {
    pub encode: Encode,
    pub deadline: Instant,
    /// The response's body, with its version.
    pub reply: Reply<Result<(Bytes, i16), PeerError>>,
}

/// Writes the request in a version that the peer speaks.
pub(super) type Encode = Box<dyn FnOnce(&Socket) -> Result<Outgoing, PeerError> + Send>;

struct ControllerLink {
    node: Arc<Node>,
    state: State,
    is_misdirected: bool,
    waiting: VecDeque<Call>,
}

enum State {
    Idle(Option<Socket>),
    Calling,
}

impl Actor for ControllerLink {
    type Message = Message;
    const KIND: &'static str = "peer";

    fn handle(&mut self, message: Message, ctx: &mut Context<Self>) -> Result<(), Fault> {
        match message {
            Message::Call(call) if self.waiting.len() >= MAX_WAITING_CALLS => {
                call.reply.send(Err(PeerError::Unavailable));
            }
            Message::Call(call) => self.waiting.push_back(call),
            Message::Finished(socket) => self.state = State::Idle(socket),
            Message::Misdirected => self.is_misdirected = true,
        }
        // Nobody waits for these any more, and a request that was never sent can have no effect.
        while self.waiting.front().is_some_and(|call| call.deadline <= Instant::now()) {
            self.waiting.pop_front().into_iter().for_each(|call| call.reply.send(Err(PeerError::TimedOut)));
        }
        if let State::Idle(socket) = &mut self.state
            && let Some(call) = self.waiting.pop_front()
        {
            let is_misdirected = std::mem::take(&mut self.is_misdirected);
            let performed = perform(self.node.clone(), socket.take().filter(|_| !is_misdirected), call);
            ctx.spawn(async move { Message::Finished(performed.await) });
            self.state = State::Calling;
        }
        Ok(())
    }
}

async fn perform(node: Arc<Node>, socket: Option<Socket>, call: Call) -> Option<Socket> {
    let (Call { encode, deadline, reply }, settings) = (call, node.settings());
    let (listener, mut obstacle) = (settings.controller_listener_name(), None);
    let reached = timeout_at(deadline, reach_leader(&node, &listener, socket, &mut obstacle)).await;
    let Ok((leader, mut socket)) = reached else {
        reply.send(Err(PeerError::Unreachable(obstacle.unwrap_or_else(|| no_leader(&settings)))));
        return None;
    };
    let patience = Duration::from_millis(settings.get(&broker::CONTROLLER_SOCKET_TIMEOUT_MS).max(0) as u64);
    let exchange = async {
        let request = encode(&socket)?;
        Ok((socket.exchange(&request).await?, request.version))
    };
    // A leader that hangs keeps its connections open, so only the quorum can tell that it is gone.
    let answer = tokio::select! {
        biased;
        answer = timeout_at(deadline.min(Instant::now() + patience), exchange) => {
            answer.unwrap_or(Err(PeerError::TimedOut))
        }
        _ = node.quorum.wait_for_successor(&leader, &listener) => Err(PeerError::LeaderChanged),
    };
    let kept = answer.is_ok().then_some(socket);
    reply.send(answer);
    kept
}

fn no_leader(settings: &Settings) -> String {
    let voters = settings.voters().iter().map(|voter| Address { host: voter.host.clone(), port: voter.port });
    let asked: Vec<_> =
        voters.chain(settings.bootstrap_controllers().to_vec()).map(|it| it.to_string()).collect();
    format!(
        "no leader is known. A majority of the voters must run, each with its own node.id, and these must be \
         their controller listeners: {}",
        asked.join(", ")
    )
}

/// Tries until it has a connection to the leader, and says in `obstacle` why it has none yet.
async fn reach_leader(
    node: &Node,
    listener: &str,
    mut socket: Option<Socket>,
    obstacle: &mut Option<String>,
) -> (Voter, Socket) {
    loop {
        let leader = node.quorum.wait_for_leader().await;
        let socket = tokio::select! {
            biased;
            _ = node.quorum.wait_for_successor(&leader, listener) => continue,
            socket = reach(node, &leader, listener, socket.take(), obstacle) => socket,
        };
        return (leader, socket);
    }
}

async fn reach(
    node: &Node,
    leader: &Voter,
    listener: &str,
    kept: Option<Socket>,
    obstacle: &mut Option<String>,
) -> Socket {
    let Some(address) = voter_address(leader, listener) else {
        *obstacle = Some(format!("the leader, node {}, has no listener {listener:?}", leader.key.id));
        return std::future::pending().await;
    };
    if let Some(socket) = kept.filter(|socket| socket.is_open_to(&address)) {
        return socket;
    }
    *obstacle = Some(format!("{address} does not answer"));
    let mut delay = FIRST_RETRY_DELAY;
    loop {
        match Socket::open(node, listener, address.clone(), node.id.to_string().into()).await {
            Ok(socket) => return socket,
            Err(error) => *obstacle = Some(format!("cannot connect to {address}: {error}")),
        }
        sleep(delay).await;
        delay = (delay * 2).min(MAX_RECONNECT_DELAY);
    }
}
