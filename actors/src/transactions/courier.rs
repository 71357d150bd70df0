//! Takes errands of one kind to other brokers, many in one request.
//!
//! Owns: the errands that wait, and the sockets.
//! Bounded by: `MAX_WAITING_ERRANDS` and `COURIER_CONNECTIONS` for each broker.
//! A restart loses: both. Those who asked try again.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use klamm_config::broker;
use klamm_config::limits::transactions::{COURIER_CONNECTIONS, MAX_ERRANDS_PER_CALL, MAX_WAITING_ERRANDS};
use klamm_machines::image::Image;
use klamm_protocol::wire::{Request, StrBytes};
use klamm_protocol::{KafkaError, NodeId, TopicPartition};
use tokio::time::timeout;

use crate::Node;
use crate::peers::{PeerError, Socket};
use crate::runtime::{Actor, Child, Context, Fault, Gather, Handle, Reply};

/// What is asked for some partitions.
pub(super) trait Purpose: Clone + PartialEq + Send + Sync + 'static {
    const NAME: &'static str;
    const VERSIONS: RangeInclusive<i16>;
    type Request: Request<Response: Send> + Send + Sync;
    /// A request has one entry for each. Two requests that share one are never under way together, so an errand
    /// that was given up cannot be overtaken by its repeat.
    type Sender: Ord + Clone + Send + Sync;

    fn sender(&self) -> Self::Sender;
    fn request<'a>(entries: impl Iterator<Item = (&'a Self, Vec<TopicPartition>)>) -> Self::Request;
    fn codes(response: <Self::Request as Request>::Response)
    -> BTreeMap<(Self::Sender, TopicPartition), i16>;
}

pub(super) struct Courier<P: Purpose>(Handle<Message<P>>);

/// `None` if the broker did not answer.
pub(super) type Delivery = Option<Result<(), KafkaError>>;

enum Message<P: Purpose> {
    Take(NodeId, Vec<Errand<P>>),
    Returned(NodeId, Vec<P::Sender>, Option<Socket>),
}

struct Errand<P> {
    purpose: P,
    partition: TopicPartition,
    reply: Reply<Result<(), KafkaError>>,
}

struct CourierActor<P: Purpose> {
    node: Arc<Node>,
    routes: BTreeMap<NodeId, Route<P>>,
}

struct Route<P: Purpose> {
    waiting: VecDeque<Errand<P>>,
    calls: usize,
    under_way: BTreeSet<P::Sender>,
    sockets: Vec<Socket>,
}

/// The errands of one request. Those of one sender have the same purpose.
type Load<P> = BTreeMap<<P as Purpose>::Sender, Vec<Errand<P>>>;

impl<P: Purpose> Default for Courier<P> {
    fn default() -> Self {
        Self(Handle::new(MAX_WAITING_ERRANDS))
    }
}

impl<P: Purpose> Courier<P> {
    pub fn child(&self, node: &Arc<Node>) -> Child {
        let node = node.clone();
        Child::new(P::NAME, &self.0, move || CourierActor::<P> {
            node: node.clone(),
            routes: BTreeMap::new(),
        })
    }

    /// They are sent at once. The future gives one [`Delivery`] for each partition.
    pub fn send(
        &self,
        to: NodeId,
        purpose: &P,
        partitions: &[TopicPartition],
    ) -> impl Future<Output = Vec<Delivery>> + use<P> {
        let delivered = Gather::new();
        let errand = |partition: &TopicPartition| Errand {
            purpose: purpose.clone(),
            partition: partition.clone(),
            reply: delivered.reply(),
        };
        self.0.send(Message::Take(to, partitions.iter().map(errand).collect()));
        delivered
    }
}

impl<P: Purpose> Actor for CourierActor<P> {
    type Message = Message<P>;
    const KIND: &'static str = "courier";

    fn handle(&mut self, message: Message<P>, ctx: &mut Context<Self>) -> Result<(), Fault> {
        let (Message::Take(to, _) | Message::Returned(to, ..)) = message;
        let route = self.routes.entry(to).or_insert_with(|| Route {
            waiting: VecDeque::new(),
            calls: 0,
            under_way: BTreeSet::new(),
            sockets: Vec::new(),
        });
        match message {
            Message::Take(_, errands) => {
                let room = MAX_WAITING_ERRANDS - route.waiting.len();
                route.waiting.extend(errands.into_iter().take(room));
            }
            Message::Returned(_, senders, socket) => {
                route.calls -= 1;
                senders.iter().for_each(|sender| _ = route.under_way.remove(sender));
                route.sockets.extend(socket);
            }
        }
        while route.calls < COURIER_CONNECTIONS
            && let Some(load) = route.next_load()
        {
            route.calls += 1;
            route.under_way.extend(load.keys().cloned());
            ctx.spawn(carry(self.node.clone(), to, route.sockets.pop(), load));
        }
        Ok(())
    }
}

impl<P: Purpose> Route<P> {
    /// Each sender's errands leave in their order.
    fn next_load(&mut self) -> Option<Load<P>> {
        let (mut load, mut held_back, mut left) = (Load::<P>::new(), BTreeSet::new(), Vec::new());
        for errand in self.waiting.drain(..self.waiting.len().min(MAX_ERRANDS_PER_CALL)) {
            let sender = errand.purpose.sender();
            let differs = load.get(&sender).is_some_and(|earlier| earlier[0].purpose != errand.purpose);
            if differs || self.under_way.contains(&sender) || held_back.contains(&sender) {
                held_back.insert(sender);
                left.push(errand);
            } else {
                load.entry(sender).or_default().push(errand);
            }
        }
        left.into_iter().rev().for_each(|errand| self.waiting.push_front(errand));
        (!load.is_empty()).then_some(load)
    }
}

async fn carry<P: Purpose>(node: Arc<Node>, to: NodeId, socket: Option<Socket>, load: Load<P>) -> Message<P> {
    let request = P::request(load.values().map(|errands| {
        let partitions: BTreeSet<_> = errands.iter().map(|errand| errand.partition.clone()).collect();
        (&errands[0].purpose, partitions.into_iter().collect())
    }));
    let patience = Duration::from_millis(node.settings().get(&broker::REQUEST_TIMEOUT_MS).max(0) as u64);
    // A broker that hangs keeps its connections open, so only the metadata can tell that it is gone.
    let (mut images, is_gone) =
        (node.watch_image(), |image: &Arc<Image>| image.broker(to).is_none_or(|it| it.fenced));
    let gone = async { drop(images.wait_for(is_gone).await) };
    let answered = tokio::select! {
        biased;
        () = gone => Err(PeerError::TimedOut),
        answered = timeout(patience, call::<P>(&node, to, socket, &request)) => answered.unwrap_or(Err(PeerError::TimedOut)),
    };
    let senders = load.keys().cloned().collect();
    let (response, socket) = match answered {
        Ok(answered) => answered,
        Err(error) => {
            tracing::debug!(broker = to.0, %error, "cannot deliver {}", P::NAME);
            return Message::Returned(to, senders, None);
        }
    };
    let codes = P::codes(response);
    for (sender, errands) in load {
        for Errand { partition, reply, .. } in errands {
            if let Some(&code) = codes.get(&(sender.clone(), partition)) {
                reply.send(KafkaError::try_from_code(code).map_or(Ok(()), Err));
            }
        }
    }
    // The name may have led to another broker, and is resolved again.
    let is_misled = |&code: &i16| {
        [KafkaError::NotCoordinator, KafkaError::NotLeaderOrFollower, KafkaError::UnknownTopicOrPartition]
            .iter()
            .any(|it| it.code() == code)
    };
    Message::Returned(to, senders, Some(socket).filter(|_| !codes.values().all(is_misled)))
}

async fn call<P: Purpose>(
    node: &Node,
    to: NodeId,
    kept: Option<Socket>,
    request: &P::Request,
) -> Result<(<P::Request as Request>::Response, Socket), PeerError> {
    let address = node.address_of(to).ok_or(PeerError::Unavailable)?;
    let mut socket = match kept.filter(|socket| socket.is_open_to(&address)) {
        Some(socket) => socket,
        None => {
            Socket::open(node, address, StrBytes::from_string(format!("broker-{}-{}", node.id, P::NAME)))
                .await?
        }
    };
    let response = socket.call(request, socket.version_of::<P::Request>(P::VERSIONS)?).await?;
    Ok((response, socket))
}
