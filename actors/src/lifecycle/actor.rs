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
use klamm_config::limits::quorum::{
    CONTROLLED_SHUTDOWN_TIMEOUT, FIRST_RETRY_DELAY, MAX_PRODUCER_ID_WAITERS, MAX_RECONNECT_DELAY,
};
use klamm_machines::image::Image;
use klamm_machines::lifecycle::{Call, HeartbeatAnswer, Lifecycle, ProducerIds, Step, Timing, Wakeup};
use klamm_protocol::{BrokerEpoch, ProducerId};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::requests::{self, CallError};
use crate::Node;
use crate::runtime::{Actor, Child, Context, Fault, Reply};

pub fn lifecycle_child(node: &Arc<Node>) -> Child {
    let (node, mailbox) = (node.clone(), &node.lifecycle.mailbox);
    Child::new("lifecycle", mailbox, move || LifecycleActor::new(node.clone()))
}

pub(super) enum Message {
    NewProducerId(Reply<ProducerId>),
    Answered(Result<Answer, CallError>),
    Wake(Wakeup),
    ImageChanged(watch::Receiver<Arc<Image>>),
    ControllerRegistered,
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
    /// Why the last call failed, if it did. The same failure is logged once.
    failure: Option<String>,
    producer_ids: ProducerIds,
    producers: VecDeque<Reply<ProducerId>>,
}

impl Actor for LifecycleActor {
    type Message = Message;
    const KIND: &'static str = "lifecycle";

    async fn start(&mut self, ctx: &mut Context<Self>) -> Result<(), Fault> {
        let node = self.node.clone();
        ctx.spawn(async move {
            register_controller(&node).await;
            Message::ControllerRegistered
        });
        let mut images = self.node.watch_image();
        images.mark_changed();
        follow(images, ctx);
        let first = self.machine.start(self.node.image().offset());
        self.take(first, ctx)
    }

    fn handle(&mut self, message: Message, ctx: &mut Context<Self>) -> Result<(), Fault> {
        let step = match message {
            Message::Answered(answer) => self.answered(answer),
            Message::Wake(wakeup) => self.machine.wake(wakeup),
            Message::ImageChanged(mut images) => {
                let offset = images.borrow_and_update().offset();
                follow(images, ctx);
                let cordoned = self.node.settings().get(&broker::CORDONED_LOG_DIRS);
                if std::mem::replace(&mut self.cordoned, cordoned) != self.cordoned {
                    self.machine.note_directories_changed();
                }
                self.machine.metadata_advanced(offset)
            }
            Message::ControllerRegistered => Step::Wait,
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

    /// A registration that has asked to shut down never leads again, so only a stopping node may ask.
    async fn stop(&mut self, _: &mut Context<Self>) {
        if !self.node.is_stopping() {
            return;
        }
        self.node.lifecycle.serving.send_replace(false);
        if self.node.settings().get(&broker::CONTROLLED_SHUTDOWN_ENABLE)
            && timeout(CONTROLLED_SHUTDOWN_TIMEOUT, self.shut_down()).await.is_err()
        {
            tracing::warn!("stopping without the controller's leave, which did not come in time");
        }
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
            node,
            started: Instant::now(),
            cordoned: settings.get(&broker::CORDONED_LOG_DIRS),
            failure: None,
            producer_ids: ProducerIds::default(),
            producers: VecDeque::new(),
        }
    }

    fn take(&mut self, step: Step, ctx: &mut Context<Self>) -> Result<(), Fault> {
        match step {
            Step::Call(call) => {
                let node = self.node.clone();
                ctx.spawn(async move { Message::Answered(perform(&node, call).await) });
            }
            Step::Sleep(delay, wakeup) => ctx.send_after(delay, Message::Wake(wakeup)),
            Step::Wait | Step::Stopped => {}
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

    fn note_serving(&self) {
        let (image, epoch) = (self.node.image(), self.node.lifecycle.broker_epoch());
        let serving = image.broker(self.node.id).is_some_and(|own| Some(own.epoch) == epoch && !own.fenced);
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

    /// Drives the machine without the mailbox, which is no longer read.
    async fn shut_down(&mut self) {
        let mut images = self.node.watch_image();
        images.mark_changed();
        let mut step = self.machine.shut_down();
        loop {
            step = match step {
                Step::Call(call) => {
                    let answer = perform(&self.node, call).await;
                    self.answered(answer)
                }
                Step::Sleep(delay, wakeup) => {
                    let news = match timeout(delay, images.changed()).await {
                        Ok(_) => self.machine.metadata_advanced(images.borrow_and_update().offset()),
                        Err(_) => self.machine.wake(wakeup),
                    };
                    if news == Step::Wait { step } else { news }
                }
                Step::Wait | Step::Stopped | Step::GiveUp => return,
            };
        }
    }
}

async fn perform(node: &Node, call: Call) -> Result<Answer, CallError> {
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

/// Tells the cluster where this controller listens and what it supports, unless the image says so already.
async fn register_controller(node: &Node) {
    let _ = node.watch_image().wait_for(|image| image.features().metadata_version().is_some()).await;
    let mut delay = FIRST_RETRY_DELAY;
    while node.image().controller(node.id).is_none_or(|own| own.incarnation != node.incarnation_id) {
        match requests::register_controller(node).await {
            Ok(()) => return,
            Err(error) => tracing::debug!(%error, "cannot register this controller yet"),
        }
        sleep(delay).await;
        delay = (delay * 2).min(MAX_RECONNECT_DELAY);
    }
}
