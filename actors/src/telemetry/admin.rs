//! The answers of the admin listener.

use std::sync::Arc;

use hyper::StatusCode;
use hyper::http::request::Parts;
use klamm_config::broker;

use super::console::{self, Console};
use super::http::{Response, json, plain, response};
use super::restart_obstacles;
use super::route::Route;
use crate::Node;

/// No answer waits long for an actor, so that a node that is stuck can still be looked at.
pub(super) async fn respond(node: Arc<Node>, console: Arc<Console>, request: Parts) -> Response {
    let settings = node.settings();
    let route = match Route::of(&request, settings.get(&broker::KLAMM_ADMIN_TOKEN).as_ref()) {
        Ok(route) => route,
        Err(refusal) => return refusal.response(),
    };
    let unavailable = |why: &str| plain(StatusCode::SERVICE_UNAVAILABLE, why);
    match route {
        Route::Page(file) => console::page(file),
        Route::Console(view) => console.answer(&node, view, &request).await,
        Route::Metrics => {
            node.telemetry.lags.refresh().await;
            response(StatusCode::OK, "text/plain; version=0.0.4; charset=utf-8", node.render_metrics())
        }
        Route::Health => {
            node.health().map_or_else(|why| unavailable(&why), |()| plain(StatusCode::OK, "alive"))
        }
        Route::Readiness => node.readiness().map_or_else(unavailable, |()| plain(StatusCode::OK, "ready")),
        Route::RestartSafety => match restart_obstacles(&node).await[..] {
            [] => plain(StatusCode::OK, "safe to stop"),
            ref obstacles => unavailable(&obstacles.join("\n")),
        },
        Route::Actors { kind } => {
            let mut actors = node.actors.report(kind.as_deref());
            actors.sort_unstable_by(|a, b| a.path.cmp(&b.path));
            json(&actors)
        }
        Route::Connections { tenant } => {
            let mut connections = node.tenancy.report_connections();
            connections.retain(|it| tenant.as_ref().is_none_or(|wanted| *wanted == it.tenant));
            json(&connections)
        }
        Route::RestartActor { path } if node.actors.kill(&path) => {
            tracing::warn!(?path, "an operator has killed an actor");
            plain(StatusCode::OK, "killed")
        }
        Route::RestartActor { .. } => {
            plain(StatusCode::NOT_FOUND, "No actor has that path. /actors lists them.")
        }
    }
}
