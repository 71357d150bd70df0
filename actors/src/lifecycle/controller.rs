//! Tells the cluster where this controller listens and what it supports.
//!
//! Owns: the call that is outstanding to the active controller.
//! Bounded by: one call at a time.
//! A restart loses: nothing.

use std::sync::Arc;

use klamm_config::limits::quorum::{FIRST_RETRY_DELAY, MAX_RECONNECT_DELAY};
use klamm_machines::image::Image;
use tokio::time::{sleep, timeout};

use super::requests;
use crate::Node;
use crate::runtime::{Actor, Child, Context, Fault, Handle};

pub fn controller_registration_child(node: &Arc<Node>) -> Child {
    let node = node.clone();
    Child::new("controller-registration", &Handle::new(0), move || Registration { node: node.clone() })
}

struct Registration {
    node: Arc<Node>,
}

impl Actor for Registration {
    type Message = ();
    const KIND: &'static str = "controller_registration";

    async fn start(&mut self, ctx: &mut Context<Self>) -> Result<(), Fault> {
        self.handle((), ctx)
    }

    fn handle(&mut self, (): (), ctx: &mut Context<Self>) -> Result<(), Fault> {
        ctx.spawn(register_when_missing(self.node.clone()));
        Ok(())
    }
}

pub(crate) fn is_registered(node: &Node, image: &Image) -> bool {
    image.controller(node.id).is_some_and(|own| own.incarnation == node.incarnation_id)
}

async fn register_when_missing(node: Arc<Node>) {
    let mut images = node.watch_image();
    let is_missing =
        |image: &Arc<Image>| image.features().metadata_version().is_some() && !is_registered(&node, image);
    let _ = images.wait_for(is_missing).await;
    let mut delay = FIRST_RETRY_DELAY;
    while let Err(error) = requests::register_controller(&node).await {
        tracing::debug!(%error, "cannot register this controller yet");
        sleep(delay).await;
        delay = (delay * 2).min(MAX_RECONNECT_DELAY);
    }
    let shown = async { drop(images.wait_for(|image| is_registered(&node, image)).await) };
    let _late = timeout(MAX_RECONNECT_DELAY, shown).await;
}
