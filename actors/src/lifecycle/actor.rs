//! The broker's lifecycle.
//!
//! Owns: the call that is outstanding to the controller, and the producer ids that it has granted.
//! Bounded by: `MAX_PRODUCER_ID_WAITERS`.
//! A restart loses: unused producer ids, and waiting producers, which retry. The registration stays.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use klamm_config::broker;
use klamm_config::limits::quorum::MAX_PRODUCER_ID_WAITERS;
use klamm_machines::image::Image;
use klamm_machines::lifecycle::{Call, HeartbeatAnswer, Lifecycle, ProducerIds, Step, Timing, Wakeup};
use klamm_protocol::{BrokerEpoch, DirectoryId, ProducerId};
use tokio::sync::watch;
use tokio::time::Instant;

use super::requests::{self, CallError};
use crate::runtime::{Actor, Child, Context, Fault, Reply};
use crate::{Node, tiering};

pub fn lifecycle_child(node: &Arc<Node>) -> Child {
    let (node, mailbox) = (node.clone(), &node.lifecycle.mailbox);
    Child::new("lifecycle", mailbox, move || LifecycleActor::new(node.clone()))
}

pub(super) enum Message {
    NewProducerId(Reply<ProducerId>),
    Answered(Result<Answer, CallError>),
    Wake(Wakeup),
    ImageChanged(watch::Receiver<Arc<Image>>),
    ShutDown(Reply<()>),
    DirectoryFailed,
    /// `log.dir.failure.timeout.ms` has passed since these had failed.
    ReportOverdue(Vec<DirectoryId>),
    ProducerIds(Result<Range<i64>, CallError>),
}

pub(super) enum Answer {
    Registered(BrokerEpoch),
    Heartbeat(HeartbeatAnswer),
}

struct LifecycleActor {
    node: Arc<Node>,
    machine: Lifecycle,
    started: Instant,
    cordoned: Vec<String>,
    has_checked_tiering: bool,
    /// Why the last call failed, if it did. The same failure is logged once.
    failure: Option<String>,
    producer_ids: ProducerIds,
    producers: VecDeque<Reply<ProducerId>>,
    /// Answered when the controller lets the broker go.
    leaving: Option<Reply<()>>,
}

impl Actor for LifecycleActor {
    type Message = Message;
    const KIND: &'static str = "lifecycle";

    async fn start(&mut self, ctx: &mut Context<Self>) -> Result<(), Fault> {
        let mut images = self.node.watch_image();
        images.mark_changed();
        follow(images, ctx);
        self.await_report(ctx);
        let first = self.machine.start(self.node.image().offset());
        self.take(first, ctx)
    }

    fn handle(&mut self, message: Message, ctx: &mut Context<Self>) -> Result<(), Fault> {
        let step = match message {
            Message::Answered(answer) => self.answered(answer),
            Message::Wake(wakeup) => self.machine.wake(wakeup),
            Message::ImageChanged(mut images) => {
                let image = images.borrow_and_update().clone();
                let offset = image.offset();
                if !self.has_checked_tiering && self.node.is_broker_in(&image) {
                    self.has_checked_tiering = true;
                    tiering::check_switch(&self.node, &image).map_err(Fault::fatal)?;
                }
                follow(images, ctx);
                let cordoned = self.node.settings().get(&broker::CORDONED_LOG_DIRS);
                if std::mem::replace(&mut self.cordoned, cordoned) != self.cordoned {
                    self.machine.note_directories_changed();
                }
                self.machine.metadata_advanced(offset)
            }
            Message::DirectoryFailed => {
                self.await_report(ctx);
                self.machine.note_directories_changed();
                self.machine.metadata_advanced(self.node.image().offset())
            }
            Message::ReportOverdue(failed) => {
                let own = self.node.image().broker(self.node.id).cloned();
                if own.is_some_and(|own| failed.iter().any(|directory| own.directories.contains(directory))) {
                    let setting = broker::LOG_DIR_FAILURE_TIMEOUT_MS.name();
                    return Err(Fault::fatal(format!(
                        "the controller did not learn of a failed log directory within {setting}, \
                         so only a stop can move its leaders"
                    )));
                }
                Step::Wait
            }
            Message::ShutDown(reply) => {
                self.leaving = Some(reply);
                self.machine.shut_down()
            }
            Message::NewProducerId(reply) => {
                if self.producers.len() < MAX_PRODUCER_ID_WAITERS {
                    self.producers.push_back(reply);
                }
                self.hand_out_producer_ids(ctx);
                Step::Wait
            }
            Message::ProducerIds(Ok(block)) => {
                self.producer_ids.answered(Some(block));
                self.hand_out_producer_ids(ctx);
                Step::Wait
            }
            Message::ProducerIds(Err(error)) => {
                tracing::warn!(%error, "cannot get a block of producer ids");
                self.producer_ids.answered(None);
                // They retry, which is what paces the next request.
                self.producers.clear();
                Step::Wait
            }
        };
        self.note_serving();
        self.take(step, ctx)
    }
}

impl LifecycleActor {
    fn new(node: Arc<Node>) -> Self {
        let settings = node.settings();
        let duration = |setting| Duration::from_millis(settings.get::<i32>(setting).max(1) as u64);
        let timing = Timing {
            heartbeat_interval: duration(&broker::BROKER_HEARTBEAT_INTERVAL_MS),
            registration_timeout: duration(&broker::INITIAL_BROKER_REGISTRATION_TIMEOUT_MS),
        };
        Self {
            machine: Lifecycle::new(timing, node.lifecycle.broker_epoch()),
            has_checked_tiering: node.lifecycle.is_serving(),
            node,
            started: Instant::now(),
            cordoned: settings.get(&broker::CORDONED_LOG_DIRS),
            failure: None,
            producer_ids: ProducerIds::default(),
            producers: VecDeque::new(),
            leaving: None,
        }
    }

    fn take(&mut self, step: Step, ctx: &mut Context<Self>) -> Result<(), Fault> {
        match step {
            Step::Call(call) => {
                let node = self.node.clone();
                ctx.spawn(async move { Message::Answered(perform(&node, call).await) });
            }
            Step::Sleep(delay, wakeup) => ctx.send_after(delay, Message::Wake(wakeup)),
            Step::Wait => {}
            Step::Stopped => self.leaving.take().into_iter().for_each(|reply| reply.send(())),
            Step::GiveUp => {
                let cause = self.failure.take().unwrap_or_default();
                let setting = broker::INITIAL_BROKER_REGISTRATION_TIMEOUT_MS.name();
                return Err(Fault::fatal(format!("the broker could not register within {setting}: {cause}")));
            }
        }
        Ok(())
    }

    fn answered(&mut self, answer: Result<Answer, CallError>) -> Step {
        let earlier_failure = self.failure.take();
        match answer {
            Ok(Answer::Registered(epoch)) => {
                tracing::info!(broker_epoch = epoch.0, "registered with the controller");
                self.machine.registered(*self.node.lifecycle.broker_epoch.get_or_init(|| epoch))
            }
            Ok(Answer::Heartbeat(answer)) => self.machine.heartbeat_answered(answer),
            Err(error) => {
                self.failure = Some(error.to_string());
                if self.failure != earlier_failure && !error.is_leader_change() {
                    tracing::warn!(%error, "a call to the controller failed, and will be made again");
                }
                self.machine.call_failed(self.started.elapsed())
            }
        }
    }

    fn await_report(&self, ctx: &mut Context<Self>) {
        let failed: Vec<_> =
            self.node.disks.data().iter().filter(|disk| disk.is_offline()).map(|disk| disk.id()).collect();
        if !failed.is_empty() {
            let patience_ms = self.node.settings().get(&broker::LOG_DIR_FAILURE_TIMEOUT_MS);
            ctx.send_after(Duration::from_millis(patience_ms as u64), Message::ReportOverdue(failed));
        }
    }

    fn note_serving(&self) {
        let (image, epoch) = (self.node.image(), self.node.lifecycle.broker_epoch());
        let serving = image.broker(self.node.id).is_some_and(|own| Some(own.epoch) == epoch && !own.fenced);
        let serving = serving && !self.node.is_stopping();
        self.node.lifecycle.serving.send_if_modified(|was| std::mem::replace(was, serving) != serving);
    }

    fn hand_out_producer_ids(&mut self, ctx: &mut Context<Self>) {
        while !self.producers.is_empty()
            && let Some(id) = self.producer_ids.take()
        {
            self.producers.pop_front().into_iter().for_each(|producer| producer.send(id));
        }
        if self.producer_ids.should_ask() {
            let node = self.node.clone();
            ctx.spawn(async move { Message::ProducerIds(requests::allocate_producer_ids(&node).await) });
        }
    }
}

async fn perform(node: &Node, call: Call) -> Result<Answer, CallError> {
    // A broker that cannot follow the metadata falls silent, so that it is fenced and its leaders move.
    node.disks.metadata_pulse.answers().await;
    match call {
        Call::Register => requests::register_broker(node).await.map(Answer::Registered),
        Call::Heartbeat(heartbeat) => requests::heartbeat(node, heartbeat).await.map(Answer::Heartbeat),
    }
}

fn follow(mut images: watch::Receiver<Arc<Image>>, ctx: &mut Context<LifecycleActor>) {
    ctx.spawn(async move {
        let _ = images.changed().await;
        Message::ImageChanged(images)
    });
}
