//! The list of a node's actors, for `/actors` and for metrics.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use dashmap::DashMap;
use serde::Serialize;
use tracing::Span;

use super::Child;
use super::handle::{AnyMailbox, Standing, State};
use super::life::Life;
use crate::telemetry::{ActorMeters, Meters};

pub struct Registry {
    /// The span in which the node was opened. Its actors run in it, so that the nodes of one process log apart.
    pub(super) span: Span,
    meters: Arc<Meters>,
    kinds: DashMap<&'static str, Arc<ActorMeters>>,
    entries: DashMap<Arc<str>, Arc<Entry>>,
    ids: AtomicU64,
}

#[derive(Debug, Clone, Serialize)]
pub struct ActorReport {
    pub path: String,
    pub kind: &'static str,
    pub state: &'static str,
    pub restarts: u64,
    pub mailbox: usize,
    /// Why it last failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
}

/// One listed actor.
pub(super) struct Entry {
    pub registry: Arc<Registry>,
    pub path: Arc<str>,
    pub meters: Arc<ActorMeters>,
    kind: &'static str,
    id: u64,
    mailbox: Arc<dyn AnyMailbox>,
    /// It is odd during a step.
    steps: AtomicU64,
}

/// One step of an actor that was under way at some moment.
pub(crate) struct Step {
    entry: Arc<Entry>,
    number: u64,
}

pub(super) struct Stepping<'a>(&'a AtomicU64);

impl Registry {
    pub fn new(meters: Arc<Meters>) -> Arc<Self> {
        Arc::new(Self {
            span: Span::current(),
            meters,
            kinds: DashMap::new(),
            entries: DashMap::new(),
            ids: AtomicU64::new(1),
        })
    }

    /// All actors, or those of one kind.
    pub fn report(&self, kind: Option<&str>) -> Vec<ActorReport> {
        self.all()
            .iter()
            .filter(|entry| kind.is_none_or(|kind| kind == entry.kind))
            .map(|entry| entry.report())
            .collect()
    }

    /// The actors whose paths pass.
    pub(crate) fn report_where(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<ActorReport> {
        let wanted: Vec<_> =
            self.entries.iter().filter(|it| is_wanted(it.key())).map(|it| it.clone()).collect();
        wanted.iter().map(|entry| entry.report()).collect()
    }

    /// Kills an actor as a crash would. False if there is none at `path`.
    pub fn kill(&self, path: &str) -> bool {
        let Some(entry) = self.entries.get(path).map(|entry| entry.clone()) else { return false };
        let mut life = None;
        entry.update(|standing| life = standing.life.clone());
        if let Some(life) = life {
            entry.unbind(&life);
            life.cell.kill();
        }
        true
    }

    pub fn has_quarantined(&self, kinds: &[&str]) -> bool {
        self.all().iter().any(|entry| kinds.contains(&entry.kind) && entry.state() == State::Quarantined)
    }

    /// It looks at every actor.
    pub(crate) fn steps_under_way(&self) -> Vec<Step> {
        let steps =
            self.all().into_iter().map(|entry| Step { number: entry.steps.load(Ordering::Relaxed), entry });
        steps.filter(|step| !step.number.is_multiple_of(2)).collect()
    }

    /// Brings the gauges up to date. Counting at a scrape costs the actors nothing.
    pub fn measure(&self) {
        let mut totals = BTreeMap::<&str, [usize; 3]>::new();
        for entry in self.all() {
            let [alive, quarantined, waiting] = totals.entry(entry.kind).or_default();
            *(if entry.state() == State::Quarantined { quarantined } else { alive }) += 1;
            *waiting += entry.mailbox.waiting();
        }
        for meters in &self.kinds {
            let [alive, quarantined, waiting] = totals.remove(meters.key()).unwrap_or_default();
            meters.alive.set(alive as f64);
            meters.quarantined.set(quarantined as f64);
            meters.mailbox.set(waiting as f64);
        }
    }

    pub(super) fn next_id(&self) -> u64 {
        self.ids.fetch_add(1, Ordering::Relaxed)
    }

    pub(super) fn list(self: &Arc<Self>, path: String, child: &Child) -> Arc<Entry> {
        let meters =
            self.kinds.entry(child.kind).or_insert_with(|| self.meters.of_actors(child.kind).into()).clone();
        let (id, mailbox) = (self.next_id(), child.mailbox.clone());
        mailbox.update(&mut |standing| {
            (standing.owner, standing.state, standing.life) = (id, State::Starting, None);
            standing.is_stuck = false;
        });
        let entry = Arc::new(Entry {
            registry: self.clone(),
            path: path.into(),
            meters,
            kind: child.kind,
            id,
            mailbox,
            steps: AtomicU64::new(0),
        });
        self.entries.insert(entry.path.clone(), entry.clone());
        entry
    }

    pub(super) fn unlist(&self, entry: &Entry) {
        self.entries.remove_if(&entry.path, |_, listed| listed.id == entry.id);
    }

    fn all(&self) -> Vec<Arc<Entry>> {
        self.entries.iter().map(|entry| entry.clone()).collect()
    }
}

impl Step {
    pub fn path(&self) -> &Arc<str> {
        &self.entry.path
    }

    pub fn has_ended(&self) -> bool {
        self.entry.steps.load(Ordering::Relaxed) != self.number
    }

    pub fn set_stuck(&self, is_stuck: bool) {
        self.entry.update(|standing| standing.is_stuck = is_stuck);
    }
}

impl Drop for Stepping<'_> {
    fn drop(&mut self) {
        self.0.store(self.0.load(Ordering::Relaxed) + 1, Ordering::Relaxed);
    }
}

impl Entry {
    /// The step lasts until the result is dropped. Only the incarnation that has the seat may call this.
    pub fn begin_step(&self) -> Stepping<'_> {
        self.steps.store(self.steps.load(Ordering::Relaxed) + 1, Ordering::Relaxed);
        Stepping(&self.steps)
    }

    /// Does nothing once another member has taken over the handle.
    pub fn update(&self, mut change: impl FnMut(&mut Standing)) {
        self.mailbox.update(&mut |standing| {
            if standing.owner == self.id {
                change(standing);
            }
        });
    }

    /// Does nothing unless the handle leads to `life`.
    pub fn update_for(&self, life: &Arc<Life>, mut change: impl FnMut(&mut Standing)) {
        self.update(|standing| {
            if standing.life.as_ref().is_some_and(|bound| Arc::ptr_eq(bound, life)) {
                change(standing);
            }
        });
    }

    /// From now on messages wait for the next incarnation.
    pub fn unbind(&self, life: &Arc<Life>) {
        self.update_for(life, |standing| {
            standing.life = None;
            if matches!(standing.state, State::Starting | State::Running) {
                standing.state = State::Restarting;
            }
        });
    }

    pub fn state(&self) -> State {
        let mut state = State::Stopped;
        self.update(|standing| state = standing.state);
        state
    }

    fn report(&self) -> ActorReport {
        let (mut state, mut restarts, mut cause) = ("", 0, None);
        self.mailbox.update(&mut |standing| {
            (state, restarts) =
                (if standing.is_stuck { "stuck" } else { standing.state.name() }, standing.restarts);
            cause = standing.cause.as_deref().map(str::to_owned);
        });
        let (path, mailbox) = (self.path.to_string(), self.mailbox.waiting());
        ActorReport { path, kind: self.kind, state, restarts, mailbox, cause }
    }
}
