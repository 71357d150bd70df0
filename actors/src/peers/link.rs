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
use klamm_config::{Address, broker};
use klamm_protocol::wire::StrBytes;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::socket::{Outgoing, Socket};
use super::{PeerError, Purpose};
use crate::Node;
use crate::runtime::{Actor, Child, Context, Fault, Reply};

pub fn peer_children(node: &Arc<Node>) -> Vec<Child> {
    let child = |purpose: Purpose| {
        let node = node.clone();
        let handle = node.peers.controller(purpose).0.clone();
        Child::new(purpose.name(), &handle, move || ControllerLink {
            node: node.clone(),
            state: State::Idle(None),
            waiting: VecDeque::new(),
        })
    };
    Purpose::ALL.map(child).into()
}

pub(super) enum Message {
    Call(Call),
    /// A call is over. It hands the socket back, if that is still good.
    Finished(Option<Socket>),
}

pub(super) struct Call {
    pub request: Outgoing,
    pub deadline: Instant,
    pub reply: Reply<Result<Bytes, PeerError>>,
}

struct ControllerLink {
    node: Arc<Node>,
    state: State,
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
        }
        // Nobody waits for these any more, and a request that was never sent can have no effect.
        while self.waiting.front().is_some_and(|call| call.deadline <= Instant::now()) {
            self.waiting.pop_front().into_iter().for_each(|call| call.reply.send(Err(PeerError::TimedOut)));
        }
        if let State::Idle(socket) = &mut self.state
            && let Some(call) = self.waiting.pop_front()
        {
            let performed = perform(self.node.clone(), socket.take(), call);
            ctx.spawn(async move { Message::Finished(performed.await) });
            self.state = State::Calling;
        }
        Ok(())
    }
}

async fn perform(node: Arc<Node>, socket: Option<Socket>, call: Call) -> Option<Socket> {
    let Call { request, deadline, reply } = call;
    let mut obstacle = "no leader is known".to_owned();
    let Ok(mut socket) = timeout_at(deadline, reach_leader(&node, socket, &mut obstacle)).await else {
        reply.send(Err(PeerError::Unreachable(obstacle)));
        return None;
    };
    let answer = timeout_at(deadline, socket.exchange(&request)).await.unwrap_or(Err(PeerError::TimedOut));
    let kept = answer.is_ok().then_some(socket);
    reply.send(answer);
    kept
}

/// Tries until it has a connection to the leader, and says in `obstacle` why it has none yet.
async fn reach_leader(node: &Node, mut socket: Option<Socket>, obstacle: &mut String) -> Socket {
    let settings = node.settings();
    let listener = settings.controller_listener_name();
    let setup_timeout = settings.get(&broker::SOCKET_CONNECTION_SETUP_TIMEOUT_MS);
    let setup_timeout = Duration::from_millis(setup_timeout.max(0) as u64);
    let mut delay = FIRST_RETRY_DELAY;
    loop {
        let leader = node.quorum.wait_for_leader().await;
        if let Some(endpoint) = leader.endpoint(&listener) {
            let address = Address { host: endpoint.host.clone(), port: endpoint.port };
            if let Some(open) = socket.take().filter(|socket| socket.is_open_to(&address)) {
                return open;
            }
            *obstacle = format!("{address} does not answer");
            let client_id = StrBytes::from_string(node.id.to_string());
            match timeout(setup_timeout, Socket::connect(&node.network, address.clone(), client_id)).await {
                Ok(Ok(socket)) => return socket,
                Ok(Err(error)) => *obstacle = format!("cannot connect to {address}: {error}"),
                Err(_) => {}
            }
        } else {
            *obstacle = format!("the leader, node {}, has no listener {listener:?}", leader.key.id);
        }
        sleep(delay).await;
        delay = (delay * 2).min(MAX_RECONNECT_DELAY);
    }
}
