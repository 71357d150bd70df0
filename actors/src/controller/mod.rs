//! The controller's actor, its sentry, and the actor that asks it for the topics that clients use without creating.

mod actor;
mod auto_creator;
mod meters;
mod pace;
mod sentry;
mod topic_shapes;

use std::sync::Arc;

use klamm_config::limits::controller::{MAILBOX_OPERATIONS, MAX_AUTO_CREATIONS};
use klamm_machines::controller::{Asked, Controller, Decision, NotController, Operation};
use klamm_protocol::messages::create_topics_request::CreatableTopic;
use klamm_protocol::{BrokerEpoch, FullName, NodeId};

pub use actor::controller_child;
use actor::{Job, Message, Release};
pub use auto_creator::auto_creator_child;
pub(crate) use sentry::Lifeline;
pub use sentry::sentry_child;

use crate::api::Petitioner;
use crate::runtime::Handle;
use crate::security::quotas::Meter;

/// A client's `controller_mutation_rate`.
#[derive(Clone)]
pub(crate) struct Mutations {
    pub meter: Meter,
    /// Older clients cannot be refused, and are only made to pause.
    pub refuses: bool,
}

/// It outlives the actors.
pub struct ControllerHandle {
    mailbox: Handle<Message>,
    auto_creator: Handle<auto_creator::Message>,
    sentry: Handle<sentry::Message>,
}

impl Default for ControllerHandle {
    fn default() -> Self {
        Self {
            mailbox: Handle::new(MAILBOX_OPERATIONS),
            auto_creator: Handle::new(MAX_AUTO_CREATIONS),
            sentry: Handle::new(MAILBOX_OPERATIONS),
        }
    }
}

impl ControllerHandle {
    /// Has this node's controller decide `request`. The response comes once its outcome is committed.
    ///
    /// An error can also mean that the controller stepped down, restarted or is overloaded, so the
    /// request may yet take effect. In each case the caller should ask the active controller again.
    pub(crate) async fn perform<R>(
        &self,
        request: Arc<R>,
        mut asked: Asked,
        quota: Option<Mutations>,
    ) -> Result<R::Response, NotController>
    where
        R: Operation<Response: Send> + Send + Sync + 'static,
    {
        let answer = self.mailbox.ask(|caller| {
            let job: Job = Box::new(move |controller: &mut Controller, settings, now_ms| {
                // Here, so that two requests cannot spend the same allowance.
                asked.mutations_left = quota.as_ref().filter(|it| it.refuses).map(|it| it.meter.spend(0.0));
                let Decision { reply, after, notices, mutations } =
                    controller.perform(&*request, asked, settings, now_ms)?;
                quota.map(|it| it.meter.spend(mutations as f64));
                let reply: Release = Box::new(move || caller.send(reply));
                Ok(Decision { reply, after, notices, mutations })
            });
            Message::Perform(job)
        });
        answer.await.map_err(|_| NotController)
    }

    /// When it is dropped, the sentry looks whether the broker has died.
    pub(crate) fn lifeline(&self, broker: NodeId) -> Lifeline {
        Lifeline { broker, sentry: self.sentry.clone() }
    }

    fn bury(&self, broker: NodeId, epoch: BrokerEpoch) {
        self.mailbox.send(Message::Perform(Box::new(move |controller, settings, now_ms| {
            let Decision { after, notices, mutations, .. } =
                controller.bury(broker, epoch, settings, now_ms)?;
            Ok(Decision { reply: Box::new(|| ()) as Release, after, notices, mutations })
        })));
    }

    /// If too many are waiting, nothing happens: the client that wants the topic will ask again.
    pub(crate) fn auto_create(&self, topic: FullName, petitioner: Option<Petitioner>) {
        self.auto_creator.send(auto_creator::Message::Create(topic, petitioner.map(Box::new)));
    }

    /// The same for a topic of a given shape. The future does not wait for it, and gives why the last attempt failed.
    pub(crate) fn create_as(
        &self,
        topic: CreatableTopic,
        petitioner: Option<Petitioner>,
    ) -> impl Future<Output = Option<String>> + use<> {
        let asked = self
            .auto_creator
            .ask(|reply| auto_creator::Message::CreateAs(Box::new((topic, petitioner)), reply));
        async { asked.await.ok().flatten() }
    }
}
