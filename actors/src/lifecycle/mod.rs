//! This node's standing with the active controller: registration, heartbeats, controlled shutdown and
//! blocks of producer ids.

mod actor;
mod controller;
mod requests;

use std::sync::OnceLock;

use klamm_config::limits::quorum::{CONTROLLED_SHUTDOWN_TIMEOUT, FIRST_RETRY_DELAY, MAX_PRODUCER_ID_WAITERS};
use klamm_protocol::{BrokerEpoch, ProducerId};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use actor::Message;
pub use actor::lifecycle_child;
pub use controller::controller_registration_child;
pub(crate) use controller::is_registered;

use crate::runtime::Handle;

/// What belongs to the process, and so outlives the actor.
pub struct LifecycleHandle {
    mailbox: Handle<Message>,
    broker_epoch: OnceLock<BrokerEpoch>,
    serving: watch::Sender<bool>,
}

impl Default for LifecycleHandle {
    fn default() -> Self {
        Self {
            mailbox: Handle::new(MAX_PRODUCER_ID_WAITERS),
            broker_epoch: OnceLock::new(),
            serving: watch::Sender::new(false),
        }
    }
}

impl LifecycleHandle {
    /// `None` until this process has registered.
    pub fn broker_epoch(&self) -> Option<BrokerEpoch> {
        self.broker_epoch.get().copied()
    }

    /// Whether the image shows this process's registration unfenced, and no shutdown has begun.
    pub fn is_serving(&self) -> bool {
        *self.serving.borrow()
    }

    pub async fn serving(&self) {
        let _ = self.serving.subscribe().wait_for(|serving| *serving).await;
    }

    /// Asks the controller to move this broker's leaderships, and waits until it has or a deadline has passed.
    ///
    /// A registration that has asked never leads again, so only a stopping node may ask.
    pub(crate) async fn leave(&self) {
        self.serving.send_replace(false);
        let let_go = async {
            while self.mailbox.ask(Message::ShutDown).await.is_err() {
                sleep(FIRST_RETRY_DELAY).await;
            }
        };
        if self.broker_epoch().is_some() && timeout(CONTROLLED_SHUTDOWN_TIMEOUT, let_go).await.is_err() {
            tracing::warn!("stopping without the controller's leave, which did not come in time");
        }
    }

    pub(crate) fn note_directory_failed(&self) {
        self.mailbox.send(Message::DirectoryFailed);
    }

    /// An id that no producer has had, or `None` if none can be had just now.
    pub async fn new_producer_id(&self) -> Option<ProducerId> {
        self.mailbox.ask(Message::NewProducerId).await.ok()
    }
}
