//! Where an actor is reached, whichever incarnation is running.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::life::Life;
use super::{Answer, Fault, Gather, Notice, Reply};

/// A stable, bounded mailbox. What is sent during a restart waits for the next incarnation.
pub struct Handle<M>(pub(super) Arc<Mailbox<M>>);

/// One incarnation's mailbox. It has no bound, so it is for the results of work that the actor began.
pub struct Address<M> {
    pub(super) life: Arc<Life>,
    message: std::marker::PhantomData<fn(M)>,
}

pub(super) enum Envelope<M> {
    /// Boxed, because ractor's loop has room for several envelopes, which every actor holds and each message crosses.
    Message(Box<M>, Option<Instant>),
    /// For the pool with this index.
    Notice(usize, Notice),
    Fail(Fault),
    Stop,
}

pub(super) struct Mailbox<M> {
    capacity: usize,
    pub route: Mutex<Route<M>>,
    /// Held by an incarnation until its state is dropped, so that two never overlap.
    pub seat: Arc<tokio::sync::Mutex<()>>,
}

pub(super) struct Route<M> {
    pub standing: Standing,
    pub waiting: Vec<M>,
}

/// What outlives an incarnation, apart from messages.
#[derive(Default)]
pub(super) struct Standing {
    pub state: State,
    pub life: Option<Arc<Life>>,
    /// The member that may change this. One that has been replaced may not.
    pub owner: u64,
    pub restarts: u64,
    /// The last incarnation was not asked to stop, so the next one is a restart.
    pub interrupted: bool,
    /// It gets nowhere just now, so its callers are not left to wait.
    pub is_stuck: bool,
    /// Why it last failed.
    pub cause: Option<Arc<str>>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum State {
    #[default]
    Starting,
    Running,
    Restarting,
    Quarantined,
    Stopped,
}

/// A [`Mailbox`] without its type.
pub(super) trait AnyMailbox: Send + Sync {
    /// Afterwards the waiting messages are delivered, kept or dropped, as the new standing calls for.
    fn update(&self, change: &mut dyn FnMut(&mut Standing));
    fn waiting(&self) -> usize;
    fn ask_to_stop(&self, life: &Life);
}

impl<M: Send + 'static> Handle<M> {
    pub fn new(capacity: usize) -> Self {
        let route = Mutex::new(Route { standing: Standing::default(), waiting: Vec::new() });
        Self(Arc::new(Mailbox { capacity, route, seat: Arc::default() }))
    }

    /// False if the message was dropped: the mailbox is full, or the actor is stuck, quarantined or stopped.
    pub fn send(&self, message: M) -> bool {
        self.send_within(message, self.0.capacity)
    }

    /// As [`Self::send`], however full the mailbox is. It is for rare news that nobody would send again.
    pub fn insist(&self, message: M) -> bool {
        self.send_within(message, usize::MAX)
    }

    fn send_within(&self, message: M, capacity: usize) -> bool {
        let mut route = self.0.route.lock();
        let refused = match &route.standing {
            Standing { state: State::Quarantined | State::Stopped, .. } => Some(message),
            Standing { is_stuck: true, .. } if capacity != usize::MAX => Some(message),
            Standing { life: Some(life), .. } if life.depth() < capacity => {
                let life = life.clone();
                drop(route);
                return deliver(&life, message);
            }
            Standing { life: None, .. } if route.waiting.len() < capacity => {
                route.waiting.push(message);
                None
            }
            _ => Some(message),
        };
        // Dropping a message can send others.
        drop(route);
        refused.is_none()
    }

    /// The message is sent at once, so calls keep their order whenever their futures are awaited.
    pub fn ask<T>(&self, message: impl FnOnce(Reply<T>) -> M) -> Answer<T> {
        let (reply, answer) = Gather::one();
        self.send(message(reply));
        answer
    }

    pub fn is_quarantined(&self) -> bool {
        self.0.route.lock().standing.state == State::Quarantined
    }

    /// Whether it is quarantined or stuck.
    pub fn is_out_of_service(&self) -> bool {
        let standing = &self.0.route.lock().standing;
        standing.is_stuck || standing.state == State::Quarantined
    }

    /// For an actor that runs, and waits for something that does not answer.
    pub(crate) fn set_stuck(&self, is_stuck: bool) {
        self.0.route.lock().standing.is_stuck = is_stuck;
    }

    /// Waits until the incarnation that is running now, if any, has dropped its state.
    pub async fn vacated(&self) {
        drop(self.0.seat.lock().await);
    }
}

impl<M> Clone for Handle<M> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<M: Send + 'static> Address<M> {
    pub(super) fn of(life: Arc<Life>) -> Self {
        Self { life, message: std::marker::PhantomData }
    }

    /// False if the incarnation has ended.
    pub fn send(&self, message: M) -> bool {
        deliver(&self.life, message)
    }

    /// Ends the incarnation once it has handled what was sent before.
    pub fn fail(&self, fault: Fault) {
        self.post(Envelope::Fail(fault));
    }

    pub(super) fn post(&self, envelope: Envelope<M>) {
        let _ended = self.life.cell.send_message(envelope);
    }
}

impl<M> Clone for Address<M> {
    fn clone(&self) -> Self {
        Self { life: self.life.clone(), message: self.message }
    }
}

impl<M: Send + 'static> AnyMailbox for Mailbox<M> {
    fn update(&self, change: &mut dyn FnMut(&mut Standing)) {
        let mut route = self.route.lock();
        change(&mut route.standing);
        let Route { standing, waiting } = &mut *route;
        let undelivered: Vec<_> = match (standing.state, &standing.life) {
            (State::Quarantined | State::Stopped, _) => std::mem::take(waiting)
                .into_iter()
                .map(|message| Envelope::Message(Box::new(message), None))
                .collect(),
            // Under the lock, so that no later message overtakes them.
            (_, Some(life)) => std::mem::take(waiting)
                .into_iter()
                .filter_map(|message| {
                    match life.cell.send_message(Envelope::Message(Box::new(message), life.note_sent())) {
                        Err(ractor::MessagingErr::SendErr(envelope)) => Some(envelope),
                        _ => None,
                    }
                })
                .collect(),
            (_, None) => Vec::new(),
        };
        drop(route);
        drop(undelivered);
    }

    fn waiting(&self) -> usize {
        let route = self.route.lock();
        route.waiting.len() + route.standing.life.as_ref().map_or(0, |life| life.depth())
    }

    fn ask_to_stop(&self, life: &Life) {
        let _ended = life.cell.send_message(Envelope::<M>::Stop);
    }
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Starting => "starting",
            Self::Running => "running",
            Self::Restarting => "restarting",
            Self::Quarantined => "quarantined",
            Self::Stopped => "stopped",
        }
    }
}

fn deliver<M: Send + 'static>(life: &Life, message: M) -> bool {
    life.cell.send_message(Envelope::Message(Box::new(message), life.note_sent())).is_ok()
}
