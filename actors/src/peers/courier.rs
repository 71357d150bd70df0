//! Takes errands of one kind to other brokers, many in one request.
//!
//! Owns: the errands that wait, and the sockets.
//! Bounded by: `MAX_WAITING_ERRANDS` and `COURIER_CONNECTIONS` for each broker.
//! A restart loses: both. Those who asked try again.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::RangeInclusive;
use std::sync::Arc;

use klamm_config::limits::transactions::{
    COURIER_CONNECTIONS, MAX_ERRAND_BYTES_PER_CALL, MAX_ERRANDS_PER_CALL, MAX_WAITING_ERRANDS,
};
use klamm_machines::image::Image;
use klamm_protocol::wire::{Request, StrBytes};
use klamm_protocol::{KafkaError, NodeId};
use tokio::time::timeout;

use super::{PeerError, Socket};
use crate::Node;
use crate::runtime::{Actor, Child, Context, Fault, Gather, Handle, Reply};

/// What is asked for some partitions.
pub(crate) trait Errands: Clone + PartialEq + Send + Sync + 'static {
    const NAME: &'static str;
    const VERSIONS: RangeInclusive<i16>;
    type Request: Request<Response: Send> + Send + Sync;
    /// A request has one entry for each. Two requests that share one are never under way together, so an errand
    /// that was given up cannot be overtaken by its repeat.
    type Sender: Ord + Clone + Send + Sync;

    /// A partition, which a request names once for each sender.
    type Place: Ord + Clone + Send + Sync;
    /// A place, with what is asked for it.
    type Item: Send + Sync;
    type Answer: Send;

    /// In one request.
    const MAX_SENDERS: usize = usize::MAX;

    fn sender(&self) -> Self::Sender;
    fn place(item: &Self::Item) -> Self::Place;
    /// Of the records that it carries.
    fn size_bytes(_: &Self::Item) -> usize {
        0
    }

    /// Each entry's items are in order of place.
    fn request<'a>(entries: impl Iterator<Item = (&'a Self, Vec<Self::Item>)>) -> Self::Request;
    /// It is called on the request's first entry.
    fn answers(
        &self,
        response: <Self::Request as Request>::Response,
    ) -> BTreeMap<(Self::Sender, Self::Place), Self::Answer>;
    fn error(answer: &Self::Answer) -> Option<KafkaError>;
}

pub(crate) struct Courier<P: Errands>(Handle<Message<P>>);

enum Message<P: Errands> {
    Take(NodeId, Vec<Errand<P>>),
    Returned(NodeId, Vec<P::Sender>, Option<Socket>),
}

struct Errand<P: Errands> {
    purpose: P,
    item: P::Item,
    reply: Reply<P::Answer>,
}

struct CourierActor<P: Errands> {
    node: Arc<Node>,
    routes: BTreeMap<NodeId, Route<P>>,
}

struct Route<P: Errands> {
    waiting: VecDeque<Errand<P>>,
    calls: usize,
    under_way: BTreeSet<P::Sender>,
    sockets: Vec<Socket>,
}

/// The errands of one request. Those of one sender have the same purpose.
type Load<P> = BTreeMap<<P as Errands>::Sender, BTreeMap<<P as Errands>::Place, Errand<P>>>;

impl<P: Errands> Default for Courier<P> {
    fn default() -> Self {
        Self(Handle::new(MAX_WAITING_ERRANDS))
    }
}

impl<P: Errands> Courier<P> {
    pub fn child(&self, node: &Arc<Node>) -> Child {
        let node = node.clone();
        Child::new(P::NAME, &self.0, move || CourierActor::<P> {
            node: node.clone(),
            routes: BTreeMap::new(),
        })
    }

    /// They are sent at once. The future gives an answer for each item, unless the broker gave none.
    pub fn send(
        &self,
        to: NodeId,
        purpose: &P,
        items: impl IntoIterator<Item = P::Item>,
    ) -> Gather<P::Answer> {
        let delivered = Gather::new();
        let errand = |item| Errand { purpose: purpose.clone(), item, reply: delivered.reply() };
        self.0.send(Message::Take(to, items.into_iter().map(errand).collect()));
        delivered
    }
}

impl<P: Errands> Actor for CourierActor<P> {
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

impl<P: Errands> Route<P> {
    /// Each sender's errands leave in their order.
    fn next_load(&mut self) -> Option<Load<P>> {
        let (mut load, mut held_back, mut left) = (Load::<P>::new(), BTreeSet::new(), Vec::new());
        let mut bytes = 0;
        for errand in self.waiting.drain(..self.waiting.len().min(MAX_ERRANDS_PER_CALL)) {
            let (sender, place) = (errand.purpose.sender(), P::place(&errand.item));
            let fits = match load.get(&sender) {
                Some(earlier) => {
                    !earlier.contains_key(&place)
                        && earlier.values().take(1).all(|it| it.purpose == errand.purpose)
                }
                None => load.len() < P::MAX_SENDERS,
            };
            if fits
                && bytes < MAX_ERRAND_BYTES_PER_CALL
                && !self.under_way.contains(&sender)
                && !held_back.contains(&sender)
            {
                bytes += P::size_bytes(&errand.item);
                load.entry(sender).or_default().insert(place, errand);
            } else {
                held_back.insert(sender);
                left.push(errand);
            }
        }
        left.into_iter().rev().for_each(|errand| self.waiting.push_front(errand));
        (!load.is_empty()).then_some(load)
    }
}

async fn carry<P: Errands>(node: Arc<Node>, to: NodeId, socket: Option<Socket>, load: Load<P>) -> Message<P> {
    let (senders, mut entries, mut replies) =
        (load.keys().cloned().collect(), Vec::<(P, Vec<_>)>::new(), Vec::new());
    for (sender, errands) in load {
        for (nth, (place, Errand { purpose, item, reply })) in errands.into_iter().enumerate() {
            entries.extend((nth == 0).then(|| (purpose, Vec::new())));
            entries.last_mut().expect("the sender has an entry").1.push(item);
            replies.push(((sender.clone(), place), reply));
        }
    }
    let request = P::request(entries.iter_mut().map(|(purpose, items)| (&*purpose, std::mem::take(items))));
    let patience = node.request_timeout();
    // A broker that hangs keeps its connections open, so only the metadata can tell that it is gone.
    let (mut images, is_gone) =
        (node.watch_image(), |image: &Arc<Image>| image.broker(to).is_none_or(|it| it.fenced));
    let gone = async { drop(images.wait_for(is_gone).await) };
    let answered = tokio::select! {
        biased;
        () = gone => Err(PeerError::TimedOut),
        answered = timeout(patience, call::<P>(&node, to, socket, &request)) => answered.unwrap_or(Err(PeerError::TimedOut)),
    };
    let (response, socket) = match answered {
        Ok(answered) => answered,
        Err(error) => {
            tracing::debug!(broker = to.0, %error, "cannot deliver {}", P::NAME);
            return Message::Returned(to, senders, None);
        }
    };
    let mut answers = entries[0].0.answers(response);
    // The name may have led to another broker, and is resolved again.
    let is_misled = answers.values().all(|answer| {
        matches!(
            P::error(answer),
            Some(
                KafkaError::NotCoordinator
                    | KafkaError::NotLeaderOrFollower
                    | KafkaError::UnknownTopicOrPartition
            )
        )
    });
    for (key, reply) in replies {
        if let Some(answer) = answers.remove(&key) {
            reply.send(answer);
        }
    }
    Message::Returned(to, senders, Some(socket).filter(|_| !is_misled))
}

async fn call<P: Errands>(
    node: &Node,
    to: NodeId,
    kept: Option<Socket>,
    request: &P::Request,
) -> Result<(<P::Request as Request>::Response, Socket), PeerError> {
    let address = node.address_of(to).ok_or(PeerError::Unavailable)?;
    let mut socket = match kept.filter(|socket| socket.is_open_to(&address)) {
        Some(socket) => socket,
        None => {
            Socket::open(
                node,
                node.settings().inter_broker_listener_name(),
                address,
                StrBytes::from_string(format!("broker-{}-{}", node.id, P::NAME)),
            )
            .await?
        }
    };
    let response = socket.call(request, socket.version_of::<P::Request>(P::VERSIONS)?).await?;
    Ok((response, socket))
}
