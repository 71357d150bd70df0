//! The answers of the admin listener.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use hyper::StatusCode;
use hyper::http::request::Parts;
use klamm_config::{Settings, broker};
use serde::Serialize;

use super::http::{Response, plain, response};
use super::route::Route;
use crate::tenants::ConnectionReport;

/// What the admin listener sees of a node, and may do to it. No method waits long for an actor, so
/// that a node that is stuck can still be looked at.
pub trait Observed: Send + Sync {
    fn current_settings(&self) -> Settings;
    /// What stands in the way of stopping the node, a sentence each. It asks other nodes, within a deadline.
    fn restart_obstacles(&self) -> BoxFuture<'_, Vec<String>>;
    /// In Prometheus's text format.
    fn render_metrics(&self) -> String;
    /// Folds the samples that histograms have gathered into their buckets.
    fn tend_metrics(&self);
    /// An error names what a restart of the process might cure.
    fn health(&self) -> Result<(), String>;
    /// Whether clients can be served, and if not, why.
    fn readiness(&self) -> Result<(), &'static str>;
    /// All actors, or those of one kind.
    fn report_actors(&self, kind: Option<&str>) -> Vec<ActorReport>;
    /// Those that have logged in, the busiest first.
    fn report_connections(&self) -> Vec<ConnectionReport>;
    /// Kills an actor as a crash would. False if there is none at `path`.
    fn kill_actor(&self, path: &str) -> bool;
}

#[derive(Debug, Clone, Serialize)]
pub struct ActorReport {
    pub path: String,
    pub kind: &'static str,
    pub state: &'static str,
    pub restarts: u64,
    pub mailbox: usize,
}

pub(super) async fn respond(node: Arc<dyn Observed>, request: Parts) -> Response {
    let settings = node.current_settings();
    let route = match Route::of(&request, settings.get(&broker::KLAMM_ADMIN_TOKEN).as_ref()) {
        Ok(route) => route,
        Err(refusal) => return refusal.response(),
    };
    let unavailable = |why: &str| plain(StatusCode::SERVICE_UNAVAILABLE, why);
    match route {
        Route::Metrics => {
            response(StatusCode::OK, "text/plain; version=0.0.4; charset=utf-8", node.render_metrics())
        }
        Route::Health => {
            node.health().map_or_else(|why| unavailable(&why), |()| plain(StatusCode::OK, "alive"))
        }
        Route::Readiness => node.readiness().map_or_else(unavailable, |()| plain(StatusCode::OK, "ready")),
        Route::RestartSafety => match node.restart_obstacles().await[..] {
            [] => plain(StatusCode::OK, "safe to stop"),
            ref obstacles => unavailable(&obstacles.join("\n")),
        },
        Route::Actors { kind } => {
            let mut actors = node.report_actors(kind.as_deref());
            actors.sort_unstable_by(|a, b| a.path.cmp(&b.path));
            json(&actors)
        }
        Route::Connections { tenant } => {
            let mut connections = node.report_connections();
            connections.retain(|it| tenant.as_ref().is_none_or(|wanted| *wanted == it.tenant));
            json(&connections)
        }
        Route::RestartActor { path } if node.kill_actor(&path) => {
            tracing::warn!(?path, "an operator has killed an actor");
            plain(StatusCode::OK, "killed")
        }
        Route::RestartActor { .. } => {
            plain(StatusCode::NOT_FOUND, "No actor has that path. /actors lists them.")
        }
    }
}

fn json(list: &impl Serialize) -> Response {
    response(
        StatusCode::OK,
        "application/json",
        serde_json::to_vec(list).expect("text and numbers are valid JSON"),
    )
}
