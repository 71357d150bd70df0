//! The actor that serves the admin listener.
//!
//! Owns: the admin listener's connections.
//! Bounded by: `MAX_CONNECTIONS` of the admin limits.
//! A restart loses: those connections. The port stays with the node.

use std::convert::Infallible;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use klamm_config::{Settings, broker};

use super::{ActorReport, Observed};
use crate::Node;
use crate::runtime::{Actor, Child, Context, Fault, Handle};
use crate::tenants::ConnectionReport;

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
        let (node, secured_as) = (&self.0, self.0.settings().get(&broker::KLAMM_ADMIN_SSL_LISTENER));
        let acceptor = |name| {
            node.security
                .tls
                .setup(name)
                .server
                .clone()
                .expect("the node does not start without a key")
                .into()
        };
        let Err(error) = node.telemetry.run(node.clone(), || secured_as.as_deref().map(acceptor)).await;
        Err(Fault::new(error))
    }

    fn handle(&mut self, message: Infallible, _: &mut Context<Self>) -> Result<(), Fault> {
        match message {}
    }
}

impl Observed for Node {
    fn current_settings(&self) -> Settings {
        self.settings()
    }

    fn restart_obstacles(&self) -> BoxFuture<'_, Vec<String>> {
        Box::pin(super::restart_safety::obstacles(self))
    }

    fn render_metrics(&self) -> String {
        self.actors.measure();
        self.replicas.measure(self);
        self.tenancy.measure(self);
        self.meters.render()
    }

    fn report_connections(&self) -> Vec<ConnectionReport> {
        self.tenancy.report_connections()
    }

    fn tend_metrics(&self) {
        self.meters.tend();
    }

    fn readiness(&self) -> Result<(), &'static str> {
        Node::readiness(self)
    }

    fn report_actors(&self, kind: Option<&str>) -> Vec<ActorReport> {
        self.actors.report(kind)
    }

    fn kill_actor(&self, path: &str) -> bool {
        self.actors.kill(path)
    }
}
