//! The actor that serves the admin listener and runs the watchdog, on a thread that no stuck actor can hold up.
//!
//! Owns: the admin listener's connections, and the survey of lags.
//! Bounded by: `MAX_CONNECTIONS` of the admin limits.
//! A restart loses: those connections. The port stays with the node.

use std::convert::Infallible;
use std::sync::Arc;

use klamm_config::broker;
use tokio::runtime;

use crate::Node;
use crate::host::Threads;
use crate::runtime::{Actor, Child, Context, Fault, Handle, aside};

pub fn telemetry_child(node: &Arc<Node>) -> Child {
    let node = node.clone();
    Child::new("telemetry", &Handle::new(0), move || TelemetryActor(node.clone()))
}

struct TelemetryActor(Arc<Node>);

impl Actor for TelemetryActor {
    type Message = Infallible;
    const KIND: &'static str = "telemetry";

    async fn start(&mut self, ctx: &mut Context<Self>) -> Result<(), Fault> {
        ctx.announce_running();
        let (node, workers) = (self.0.clone(), runtime::Handle::current());
        match node.threads {
            Threads::Os => aside("klamm-admin", || serve(node, Some(workers))).await,
            Threads::Supplied(_) => serve(node, None).await,
        }
    }

    fn handle(&mut self, message: Infallible, _: &mut Context<Self>) -> Result<(), Fault> {
        match message {}
    }
}

async fn serve(node: Arc<Node>, workers: Option<runtime::Handle>) -> Result<(), Fault> {
    let secured_as = node.settings().get(&broker::KLAMM_ADMIN_SSL_LISTENER);
    let acceptor = |name| {
        node.security.tls.setup(name).server.clone().expect("the node does not start without a key").into()
    };
    tokio::select! {
        biased;
        Err(error) = node.telemetry.run(node.clone(), || secured_as.as_deref().map(acceptor)) => Err(Fault::new(error)),
        never = super::lag_survey::survey_when_asked(&node) => match never {},
        never = super::watchdog::watch(&node, workers) => match never {},
    }
}
