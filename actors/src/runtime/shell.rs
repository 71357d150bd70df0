//! Runs an [`Actor`] as a ractor actor.
//!
//! However an incarnation ends, its state is dropped first, and then its supervisor is told.

use std::future::poll_fn;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use futures_util::FutureExt;
use ractor::{ActorCell, ActorProcessingErr, ActorRef, ActorRuntime, SupervisionEvent};
use tokio::sync::{Mutex, OwnedMutexGuard, oneshot};
use tracing::Instrument;

use super::handle::Envelope;
use super::life::Life;
use super::registry::Entry;
use super::{Actor, Address, Context, Fault};

pub(super) type Make<A> = Arc<dyn Fn() -> A + Send + Sync>;

type Report = Box<dyn FnOnce(Result<(), Fault>) + Send>;

pub(super) struct Launch {
    pub entry: Arc<Entry>,
    pub parent: Option<ActorCell>,
    /// Opens once the handle leads to this incarnation.
    pub gate: oneshot::Receiver<Arc<Life>>,
    pub report: Report,
}

pub(super) fn spawn<A: Actor>(make: Make<A>, seat: Arc<Mutex<()>>, launch: Launch) -> Arc<Life> {
    let Launch { entry, parent, gate, report } = launch;
    let farewell = Farewell { entry: entry.clone(), life: None, outcome: None, report: Some(report) };
    let state = Incarnation { live: None, unborn: Some((make, seat, gate)), farewell: Some(farewell), entry };
    // Names are shared by the whole process, in which several nodes may run.
    let spawned = match parent {
        Some(parent) => ActorRuntime::spawn_linked_instant(None, Shell(PhantomData), state, parent),
        None => ActorRuntime::spawn_instant(None, Shell(PhantomData), state),
    };
    let (actor, _task) = spawned.expect("only a name that is taken can fail a spawn");
    Arc::new(Life::new(actor.get_cell()))
}

struct Shell<A>(PhantomData<fn(A)>);

type Unborn<A> = (Make<A>, Arc<Mutex<()>>, oneshot::Receiver<Arc<Life>>);

/// Its fields are dropped in this order.
struct Incarnation<A: Actor> {
    live: Option<Box<Live<A>>>,
    unborn: Option<Unborn<A>>,
    farewell: Option<Farewell>,
    entry: Arc<Entry>,
}

struct Live<A: Actor> {
    actor: A,
    ctx: Context<A>,
    _seat: OwnedMutexGuard<()>,
}

/// Reports the end when it is dropped. ractor's own events miss a kill that comes very early.
struct Farewell {
    entry: Arc<Entry>,
    life: Option<Arc<Life>>,
    outcome: Option<Result<(), Fault>>,
    report: Option<Report>,
}

impl<A: Actor> ractor::Actor for Shell<A> {
    type Msg = Envelope<A::Message>;
    type State = Incarnation<A>;
    type Arguments = Incarnation<A>;

    async fn pre_start(
        &self,
        _: ActorRef<Self::Msg>,
        state: Self::State,
    ) -> Result<Self::State, ActorProcessingErr> {
        Ok(state)
    }

    async fn post_start(
        &self,
        myself: ActorRef<Self::Msg>,
        state: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        let started = AssertUnwindSafe(state.start()).catch_unwind().await;
        state.conclude(&myself, started.unwrap_or_else(|panic| Err(Fault::of_panic(panic))));
        Ok(())
    }

    async fn handle(
        &self,
        myself: ActorRef<Self::Msg>,
        envelope: Self::Msg,
        state: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        let Some(live) = &mut state.live else { return Ok(()) };
        let (span, entry) = (live.ctx.entry.registry.span.clone(), &state.entry);
        let outcome = match envelope {
            Envelope::Message(message, sent) => {
                let _stepping = entry.begin_step();
                span.in_scope(|| catch_unwind(AssertUnwindSafe(|| live.handle(*message, sent))))
            }
            Envelope::Notice(pool, notice) => {
                span.in_scope(|| live.ctx.pass_on(pool, notice));
                Ok(Ok(()))
            }
            Envelope::Fail(fault) => Ok(Err(fault)),
            // Boxed, or every message would pay for the size of this future.
            Envelope::Stop => {
                Box::pin(AssertUnwindSafe(live.stop().instrument(span)).catch_unwind()).await.map(Ok)
            }
        };
        state.conclude(&myself, outcome.unwrap_or_else(|panic| Err(Fault::of_panic(panic))));
        Ok(())
    }

    /// Dropping the event drops the state of a child that was killed, which sends the notice that counts.
    async fn handle_supervisor_evt(
        &self,
        _: ActorRef<Self::Msg>,
        _: SupervisionEvent,
        _: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        Ok(())
    }
}

impl<A: Actor> Incarnation<A> {
    async fn start(&mut self) -> Result<(), Fault> {
        let (make, seat, gate) = self.unborn.take().expect("an incarnation starts once");
        let life = gate.await.map_err(|_| Fault::collateral("its supervisor has ended"))?;
        let farewell = self.farewell.as_mut().expect("it has not ended");
        farewell.life = Some(life.clone());
        let ctx = Context::new(Address::of(life.clone()), farewell.entry.clone());
        let _seat = seat.lock_owned().await;
        let live = self.live.insert(Box::new(Live { actor: make(), ctx, _seat }));
        let span = live.ctx.entry.registry.span.clone();
        {
            let mut starting = pin!(live.actor.start(&mut live.ctx).instrument(span));
            poll_fn(|cx| {
                let _stepping = self.entry.begin_step();
                starting.as_mut().poll(cx)
            })
            .await?;
        }
        life.note_reads_mailbox();
        live.ctx.announce_running();
        Ok(())
    }

    /// Ends the incarnation if a step has failed, or was its last.
    fn conclude(&mut self, myself: &ActorCell, outcome: Result<(), Fault>) {
        if outcome.is_ok() && self.live.as_ref().is_some_and(|live| !live.ctx.finished) {
            return;
        }
        let Some(mut farewell) = self.farewell.take() else { return };
        farewell.unbind();
        farewell.outcome = Some(outcome);
        self.live = None;
        myself.stop(None);
    }
}

impl<A: Actor> Live<A> {
    fn handle(&mut self, message: A::Message, sent: Option<Instant>) -> Result<(), Fault> {
        self.ctx.address.life.note_taken();
        let Some(sent) = sent.filter(|_| !A::PASSES_ON) else {
            return self.actor.handle(message, &mut self.ctx);
        };
        let began = Instant::now();
        let outcome = self.actor.handle(message, &mut self.ctx);
        self.ctx.record_timing(began - sent, began.elapsed());
        outcome
    }

    async fn stop(&mut self) {
        self.actor.stop(&mut self.ctx).await;
        self.ctx.stop_children().await;
        self.ctx.finish();
    }
}

impl Farewell {
    fn unbind(&mut self) {
        if let Some(life) = self.life.take() {
            self.entry.unbind(&life);
        }
    }
}

impl Drop for Farewell {
    fn drop(&mut self) {
        self.unbind();
        if let Some(report) = self.report.take() {
            report(self.outcome.take().unwrap_or_else(|| Err(Fault::new("it was killed"))));
        }
    }
}
