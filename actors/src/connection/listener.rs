//! One listener.
//!
//! Owns: the actors of its connections.
//! Bounded by: `max.connections` and `max.connections.per.ip`.
//! A restart loses: those connections. The port stays with the node.

use std::os::fd::AsFd;
use std::sync::Arc;

use klamm_config::broker;
use klamm_config::limits::network::ACCEPT_RETRY_DELAY;

use super::actor::{Accepted, connection_child};
use super::admission::Admitted;
use super::send_buffer;
use super::sockets::Endpoint;
use crate::Node;
use crate::host::{Acceptor, Stream};
use crate::runtime::{Actor, Child, Context, Fault, Handle, Members, Pool};
use crate::telemetry::metric;

pub fn broker_listener_children(node: &Arc<Node>) -> impl Iterator<Item = Child> {
    children(node, false)
}

pub fn controller_listener_children(node: &Arc<Node>) -> impl Iterator<Item = Child> {
    children(node, true)
}

fn children(node: &Arc<Node>, of_controller: bool) -> impl Iterator<Item = Child> {
    let endpoints =
        node.listeners.endpoints.iter().filter(move |endpoint| endpoint.is_controller == of_controller);
    endpoints.map(|endpoint| {
        let (node, own) = (node.clone(), endpoint.clone());
        Child::new(&endpoint.name, &Handle::new(0), move || ListenerActor {
            node: node.clone(),
            endpoint: own.clone(),
            connections: None,
            accepted: 0,
        })
    })
}

enum Message {
    Open(Acceptor),
    Accepted(Acceptor, Accepted),
}

struct ListenerActor {
    node: Arc<Node>,
    endpoint: Arc<Endpoint>,
    connections: Option<Pool>,
    /// Tells apart two connections from one port.
    accepted: u64,
}

impl Actor for ListenerActor {
    type Message = Message;
    const KIND: &'static str = "listener";

    async fn start(&mut self, ctx: &mut Context<Self>) -> Result<(), Fault> {
        self.connections = Some(ctx.adopt_pool(self.node.spawner.pool("", Members::Temporary)));
        let socket = self.endpoint.socket.acceptor().map_err(Fault::new)?;
        let (node, endpoint) = (self.node.clone(), self.endpoint.clone());
        // A client that comes early waits in the backlog, and never sees a cluster without brokers.
        ctx.spawn(async move {
            let early = node.settings().get(&broker::EARLY_START_LISTENERS);
            if !endpoint.is_controller {
                node.lifecycle.serving().await;
                node.settled().await;
                node.security.tls.catch_up(&node.settings()).await;
            } else if node.security.authorizer.has_acls()
                && early
                    .is_some_and(|names| !names.iter().any(|name| name.eq_ignore_ascii_case(&endpoint.name)))
            {
                node.loaded().await;
            }
            Message::Open(socket)
        });
        Ok(())
    }

    fn handle(&mut self, message: Message, ctx: &mut Context<Self>) -> Result<(), Fault> {
        let socket = match message {
            Message::Open(socket) => socket,
            Message::Accepted(socket, accepted) => {
                self.accepted += 1;
                let name = format!("{}-{}", accepted.client, self.accepted);
                let connections = self.connections.as_ref().expect("it has started");
                connections.spawn(connection_child(&name, &self.node, &self.endpoint, accepted));
                socket
            }
        };
        let (node, endpoint) = (self.node.clone(), self.endpoint.clone());
        ctx.spawn(async move {
            let accepted = accept(&socket, &node, &endpoint).await;
            Message::Accepted(socket, accepted)
        });
        Ok(())
    }
}

/// The limits are for clients: a node that could not reach its controller would stop serving them all.
async fn accept(listener: &Acceptor, node: &Node, endpoint: &Endpoint) -> Accepted {
    let (admission, mut failing) = (&node.listeners.admission, false);
    loop {
        let (socket, mut client) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                if !std::mem::replace(&mut failing, true) {
                    tracing::warn!(listener = &*endpoint.name, %error, "cannot accept a connection");
                }
                tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
                continue;
            }
        };
        if let Stream::Tcp(socket) = &socket
            && !node.settings().is_set(&broker::SOCKET_SEND_BUFFER_BYTES)
        {
            send_buffer::fit(socket.as_fd());
        }
        client.set_ip(client.ip().to_canonical());
        if endpoint.is_controller {
            return Accepted { socket, client, admitted: Admitted::UNCOUNTED, penalty: None };
        }
        node.listeners.rates.pace(node, endpoint).await;
        wait_for_room(node, &endpoint.name).await;
        match admission.admit(&endpoint.name, client.ip(), &node.settings()).await {
            Ok(admitted) => {
                let penalty = node.listeners.rates.penalty(node, client.ip()).await;
                return Accepted { socket, client, admitted, penalty };
            }
            Err(limit) => {
                tracing::info!(%client, limit, "refused a connection, because of max.connections.per.ip");
                node.meters.labelled(&metric::CONNECTIONS_CLOSED, ["refused"]).increment(1);
            }
        }
    }
}

/// As on Kafka, a connection past `max.connections` waits until another closes or the limit is raised.
async fn wait_for_room(node: &Node, listener: &str) {
    let (admission, mut images) = (&node.listeners.admission, node.watch_image());
    loop {
        let freed = admission.freed.notified();
        if !admission.is_full(listener, &node.settings()) {
            return;
        }
        tokio::select! {
            () = freed => {}
            _ = images.changed() => {}
        }
    }
}
