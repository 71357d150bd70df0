//! Sets the remote tier's work going, for every partition, once in each `remote.log.manager.task.interval.ms`.
//!
//! Owns: the chores that are under way, and the pauses of those that have failed.
//! Bounded by: one chore of each kind for a partition, and the tier's permits.
//! A restart loses: copies in mid-upload, which are cleaned up and made again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use klamm_config::limits::replicas::MIN_TIDYING_INTERVAL;
use klamm_config::{broker, topic};
use klamm_protocol::{PartitionId, REMOTE_METADATA_TOPIC};
use tokio::time::Instant;

use super::copying::{Survey, copy, tend};
use super::journal::{Home, Journal};
use super::meters::Work;
use super::{TierError, backoff, discarding, seeding};
use crate::Node;
use crate::replica::{Position, ReplicaHandle};
use crate::runtime::{Actor, Child, Context, Fault};

pub(super) fn rounds_child(node: &Arc<Node>) -> Child {
    let own = node.clone();
    Child::new("rounds", &super::of(node).rounds, move || Rounds {
        node: own.clone(),
        busy: BTreeSet::new(),
        paused: BTreeMap::new(),
        surveys: BTreeMap::new(),
        has_probed: false,
    })
}

pub(super) enum Message {
    Round,
    Seed(Arc<ReplicaHandle>, Position),
    Surveyed(Arc<ReplicaHandle>, Survey, Result<(), TierError>),
    Done(Chore, Result<(), TierError>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Chore {
    Probe,
    CreateTopic,
    Read(Home),
    Tend(PartitionId),
    Copy(PartitionId),
    Discard(PartitionId),
    Seed(PartitionId),
}

struct Rounds {
    node: Arc<Node>,
    busy: BTreeSet<Chore>,
    /// How often each has failed in a row, and when it may begin again.
    paused: BTreeMap<Chore, (u32, Instant)>,
    surveys: BTreeMap<PartitionId, Survey>,
    has_probed: bool,
}

type Ctx = Context<Rounds>;

impl Actor for Rounds {
    type Message = Message;
    const KIND: &'static str = "tiering";

    async fn start(&mut self, ctx: &mut Ctx) -> Result<(), Fault> {
        self.probe(ctx);
        let (node, delay_ms) =
            (self.node.clone(), self.node.settings().get(&broker::LOG_INITIAL_TASK_DELAY_MS));
        let delay = self.interval().min(Duration::from_millis(delay_ms.max(0) as u64));
        ctx.spawn(async move {
            node.lifecycle.serving().await;
            tokio::time::sleep(delay).await;
            Message::Round
        });
        Ok(())
    }

    fn handle(&mut self, message: Message, ctx: &mut Ctx) -> Result<(), Fault> {
        match message {
            Message::Round => {
                self.round(ctx);
                ctx.send_after(self.interval(), Message::Round);
            }
            Message::Seed(replica, position) => {
                self.begin(Chore::Seed(replica.id), ctx, move |node| seeding::seed(node, replica, position));
            }
            Message::Surveyed(replica, survey, outcome) => {
                let (id, goes_on) = (replica.id, outcome.is_ok() && replica.peek_terms().leads);
                self.note_survey(id, survey);
                self.finish(Chore::Tend(id), outcome);
                if goes_on {
                    let own = replica.clone();
                    self.begin(Chore::Discard(id), ctx, |node| discarding::of_leader(node, own));
                    self.begin(Chore::Copy(id), ctx, |node| copy(node, replica));
                }
            }
            Message::Done(chore, outcome) => self.finish(chore, outcome),
        }
        Ok(())
    }
}

impl Rounds {
    fn round(&mut self, ctx: &mut Ctx) {
        self.probe(ctx);
        if self.node.extensions.keeper_hook.is_none()
            && self.node.image().topic(REMOTE_METADATA_TOPIC).is_none()
        {
            let create =
                |node: Arc<Node>| async move { super::of(&node).catalogs.journal.create(&node).await };
            return self.begin(Chore::CreateTopic, ctx, create);
        }
        let concerned: Vec<_> = self.node.replicas.all().into_iter().filter(|it| self.concerns(it)).collect();
        let is_gone = |id: &&PartitionId| concerned.binary_search_by_key(*id, |replica| replica.id).is_err();
        for id in self.surveys.keys().filter(is_gone).copied().collect::<Vec<_>>() {
            self.note_survey(id, Survey::default());
        }
        for replica in concerned {
            if self.may_begin(Chore::Tend(replica.id)) {
                let node = self.node.clone();
                ctx.spawn(async move {
                    let (survey, outcome) = tend(&node, &replica).await;
                    Message::Surveyed(replica, survey, outcome)
                });
            }
        }
        self.look_for_deleted_topics(ctx);
        let (interval, busy) = (self.interval(), &self.busy);
        self.paused.retain(|chore, (_, until)| busy.contains(chore) || until.elapsed() <= 2 * interval);
    }

    /// A topic whose tier has been turned off may still have segments to delete.
    fn concerns(&self, replica: &ReplicaHandle) -> bool {
        let terms = replica.peek_terms();
        let may_have_segments = || {
            terms.settings.get(&topic::REMOTE_LOG_DELETE_ON_DISABLE)
                || super::of(&self.node).catalogs.known(replica.id).own().next().is_some()
        };
        replica.name.topic.as_str() != REMOTE_METADATA_TOPIC
            && (terms.tier.is_some() || terms.leads && may_have_segments())
    }

    /// Every broker reads on until such a topic's segments are gone, so that it can forget them.
    fn look_for_deleted_topics(&mut self, ctx: &mut Ctx) {
        let node = self.node.clone();
        let (catalogs, kept) = (&super::of(&node).catalogs, Journal::kept_by(&node));
        let mut unread: BTreeSet<_> =
            kept.iter().copied().filter(|&home| catalogs.may_be_behind(&node, home)).collect();
        for id in catalogs.orphans(&node) {
            match Journal::home_of(&node, id) {
                Ok(home) if kept.contains(&home) => {
                    self.begin(Chore::Discard(id), ctx, move |node| discarding::of_deleted_topic(node, id));
                }
                home => unread.extend(home),
            }
        }
        for home in unread {
            self.begin(Chore::Read(home), ctx, |node| async move {
                super::of(&node).catalogs.catch_up(&node, home).await
            });
        }
    }

    /// A wrong bucket or credential shows at the start, and not only when the first segment is due.
    fn probe(&mut self, ctx: &mut Ctx) {
        if !self.has_probed {
            self.begin(Chore::Probe, ctx, |node| async move {
                let (store, folder) = (&super::of(&node).store, format!("klamm-probe-{}/", node.id));
                store.put(&format!("{folder}probe"), Bytes::from_static(b"probe")).await?;
                store.get(&format!("{folder}probe"), None).await?;
                store.remove(&folder).await
            });
        }
    }

    fn begin<F>(&mut self, chore: Chore, ctx: &mut Ctx, work: impl FnOnce(Arc<Node>) -> F)
    where
        F: Future<Output = Result<(), TierError>> + Send + 'static,
    {
        if self.may_begin(chore) {
            let work = Box::pin(work(self.node.clone()));
            ctx.spawn(async move { Message::Done(chore, work.await) });
        }
    }

    fn may_begin(&mut self, chore: Chore) -> bool {
        self.paused.get(&chore).is_none_or(|(_, until)| *until <= Instant::now()) && self.busy.insert(chore)
    }

    fn finish(&mut self, chore: Chore, outcome: Result<(), TierError>) {
        self.busy.remove(&chore);
        let failures = self.paused.remove(&chore).map_or(1, |(failures, _)| failures.saturating_add(1));
        match outcome {
            Ok(()) if chore == Chore::Probe => {
                tracing::info!("the remote store can be written and read");
                self.has_probed = true;
            }
            Ok(()) | Err(TierError::Replica(_)) => {}
            Err(error) => {
                if matches!(error, TierError::Metadata(_)) {
                    super::of(&self.node).meters.note_failure(Work::Metadata, &error);
                }
                self.paused
                    .insert(chore, (failures, Instant::now() + backoff(&self.node.settings(), failures)));
            }
        }
    }

    fn note_survey(&mut self, id: PartitionId, survey: Survey) {
        let mut stored = super::of(&self.node).stored.lock();
        _ = if survey.stored_bytes == 0 {
            stored.remove(&id)
        } else {
            stored.insert(id, survey.stored_bytes)
        };
        let earlier = if survey == Survey::default() {
            self.surveys.remove(&id)
        } else {
            self.surveys.insert(id, survey)
        };
        survey.replace_in(&super::of(&self.node).meters, earlier.unwrap_or_default());
    }

    fn interval(&self) -> Duration {
        let interval_ms = self.node.settings().get(&broker::REMOTE_LOG_MANAGER_TASK_INTERVAL_MS);
        Duration::from_millis(interval_ms.min(i32::MAX.into()) as u64).max(MIN_TIDYING_INTERVAL)
    }
}

impl Drop for Rounds {
    fn drop(&mut self) {
        super::of(&self.node).stored.lock().clear();
        self.surveys
            .values()
            .for_each(|&last| Survey::default().replace_in(&super::of(&self.node).meters, last));
    }
}
