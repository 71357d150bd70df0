//! A child as its supervisor holds it: the means to launch, stop and kill its incarnations.

use std::sync::Arc;
use std::time::Duration;

use klamm_config::limits::admin::MAX_CAUSE_BYTES;
use ractor::ActorCell;
use tokio::task::AbortHandle;

use super::handle::{AnyMailbox, State};
use super::life::Life;
use super::paths::path_below;
use super::registry::Entry;
use super::shell::{self, Launch};
use super::{Actor, Fault, Handle, Registry};

/// How to make an actor, again and again.
#[derive(Clone)]
pub struct Child {
    pub(super) name: Arc<str>,
    pub(super) kind: &'static str,
    pub(super) mailbox: Arc<dyn AnyMailbox>,
    launch: Arc<dyn Fn(Launch) -> Arc<Life> + Send + Sync>,
}

/// The place in the tree where a pool's members live.
pub struct Site {
    registry: Arc<Registry>,
    path: String,
    parent: Option<ActorCell>,
    notify: Notify,
}

/// A listed child. Dropping it kills the incarnation, and takes it off the list.
pub struct Member {
    site: Arc<Site>,
    child: Child,
    entry: Arc<Entry>,
    life: Option<Arc<Life>>,
    timer: Option<AbortHandle>,
    /// Names the incarnation or the timer whose notice is expected.
    ticket: u64,
}

/// News of a member, which comes through its parent's mailbox.
pub struct Notice {
    pub name: Arc<str>,
    /// `None` if a timer is due. Otherwise an incarnation has ended, with this outcome.
    pub ended: Option<Result<(), Fault>>,
    pub(super) ticket: u64,
}

pub(super) type Notify = Arc<dyn Fn(Notice) + Send + Sync>;

impl Child {
    pub fn new<A: Actor>(
        name: impl AsRef<str>,
        handle: &Handle<A::Message>,
        make: impl Fn() -> A + Send + Sync + 'static,
    ) -> Self {
        let (make, seat): (shell::Make<A>, _) = (Arc::new(make), handle.0.seat.clone());
        Self {
            name: name.as_ref().into(),
            kind: A::KIND,
            mailbox: handle.0.clone(),
            launch: Arc::new(move |launch| shell::spawn(make.clone(), seat.clone(), launch)),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }
}

impl Site {
    /// The top of a tree, where nothing supervises but `notify`.
    pub fn root(registry: Arc<Registry>, notify: impl Fn(Notice) + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { registry, path: String::new(), parent: None, notify: Arc::new(notify) })
    }

    pub(super) fn under(owner: &Entry, name: &str, parent: ActorCell, notify: Notify) -> Arc<Self> {
        let path = if name.is_empty() { owner.path.to_string() } else { path_below(&owner.path, name) };
        Arc::new(Self { registry: owner.registry.clone(), path, parent: Some(parent), notify })
    }
}

impl Member {
    pub fn enlist(site: Arc<Site>, child: Child) -> Self {
        let entry = site.registry.list(path_below(&site.path, &child.name), &child);
        Self { site, child, entry, life: None, timer: None, ticket: 0 }
    }

    pub fn name(&self) -> &Arc<str> {
        &self.child.name
    }

    pub fn path(&self) -> &str {
        &self.entry.path
    }

    /// False for the news of an incarnation or a timer that has been replaced.
    pub fn expects(&self, notice: &Notice) -> bool {
        notice.ticket == self.ticket
    }

    /// Whether it is quarantined, and no incarnation has started well since.
    pub fn is_quarantined(&self) -> bool {
        self.entry.state() == State::Quarantined
    }

    pub fn launch(&mut self) {
        self.interrupt();
        let (name, ticket, notify) = (self.child.name.clone(), self.ticket, self.site.notify.clone());
        let (open, gate) = tokio::sync::oneshot::channel();
        let life = (self.child.launch)(Launch {
            entry: self.entry.clone(),
            parent: self.site.parent.clone(),
            gate,
            report: Box::new(move |outcome| notify(Notice { name, ended: Some(outcome), ticket })),
        });
        let meters = &self.entry.meters;
        self.entry.update(|standing| {
            if std::mem::replace(&mut standing.interrupted, true) {
                standing.restarts += 1;
                meters.restarts.increment(1);
            }
            if standing.state != State::Quarantined {
                standing.state = State::Starting;
            }
            standing.life = Some(life.clone());
        });
        let _killed = open.send(life.clone());
        self.life = Some(life);
    }

    /// Kills the incarnation, if there is one, and expects no more news of it.
    pub fn interrupt(&mut self) {
        self.ticket = self.site.registry.next_id();
        if let Some(timer) = self.timer.take() {
            timer.abort();
        }
        if let Some(life) = self.life.take() {
            self.entry.unbind(&life);
            life.cell.kill();
        }
    }

    /// Has a notice sent when `delay` has passed.
    pub fn remind_after(&mut self, delay: Duration) {
        self.interrupt();
        let notice = Notice { name: self.child.name.clone(), ended: None, ticket: self.ticket };
        let notify = self.site.notify.clone();
        let timer = tokio::spawn(async move {
            tokio::time::sleep(delay).await;
            notify(notice);
        });
        self.timer = Some(timer.abort_handle());
    }

    /// Keeps the cause for an operator to see.
    pub fn note_failure(&self, fault: &Fault) {
        let cause = fault.to_string();
        let cause = Arc::<str>::from(&cause[..cause.floor_char_boundary(MAX_CAUSE_BYTES)]);
        self.entry.update(|standing| standing.cause = Some(cause.clone()));
    }

    /// Its handle refuses messages until an incarnation has started well.
    pub fn quarantine(&mut self) {
        self.interrupt();
        let meters = &self.entry.meters;
        self.entry.update(|standing| {
            if std::mem::replace(&mut standing.state, State::Quarantined) != State::Quarantined {
                meters.quarantines.increment(1);
            }
        });
    }

    /// Asks it to stop, at once. The future only waits for the end.
    pub fn stop(mut self) -> impl Future<Output = ()> + Send + use<> {
        let life = self.life.take();
        self.entry.update(|standing| (standing.state, standing.interrupted) = (State::Stopped, false));
        match &life {
            Some(life) if life.reads_mailbox() => self.child.mailbox.ask_to_stop(life),
            Some(life) => life.cell.kill(),
            None => {}
        }
        async {
            if let Some(life) = life {
                let _no_deadline = life.cell.wait(None).await;
            }
        }
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.interrupt();
        self.entry.update(|standing| (standing.state, standing.life) = (State::Stopped, None));
        self.site.registry.unlist(&self.entry);
    }
}
