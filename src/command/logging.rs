//! The log on standard error: lines for people, or JSON for programs.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::io::{self, IsTerminal};
use std::panic::PanicHookInfo;

use klamm_actors::telemetry::LogLevels;
use klamm_config::{Settings, broker};
use tokio::sync::watch;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, Registry, fmt, reload};

use crate::command::failure::Failure;
use crate::command::output::remark;

/// The means to change what is logged.
pub struct Log(reload::Handle<Targets, Registry>);

impl Log {
    pub fn install(settings: &Settings) -> Self {
        let (filter, handle) = reload::Layer::new(targets(&LogLevels::of(settings)));
        // Complaining about a closed standard error, on standard error, would panic.
        let lines = fmt::layer().with_writer(io::stderr).log_internal_errors(false);
        let lines = if settings.get(&broker::KLAMM_LOG_FORMAT).eq_ignore_ascii_case("json") {
            lines.json().flatten_event(true).boxed()
        } else {
            let wants_colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
            lines.with_target(false).with_ansi(wants_colour).boxed()
        };
        tracing_subscriber::registry().with(filter).with(lines).init();
        std::panic::set_hook(Box::new(log_panic));
        Self(handle)
    }

    /// Applies each change of levels, for as long as the node lives.
    pub async fn follow(self, mut levels: watch::Receiver<LogLevels>) {
        loop {
            let filter = targets(&levels.borrow_and_update());
            if self.0.reload(filter).is_err() || levels.changed().await.is_err() {
                return;
            }
        }
    }
}

/// Says why the command failed: in the log if there is one that takes errors, and plainly if not.
pub fn report(failure: &Failure) {
    if tracing::enabled!(Level::ERROR) {
        tracing::error!("{failure}");
    } else {
        remark(failure);
    }
}

/// ractor opens a span for every actor, which would only add its own ids to each line.
fn targets(levels: &LogLevels) -> Targets {
    Targets::new()
        .with_default(levels.root())
        .with_targets(levels.by_target())
        .with_target("ractor", Level::ERROR)
}

/// A supervisor deals with the panic. This keeps its place in the code, and the log's format.
fn log_panic(panic: &PanicHookInfo<'_>) {
    let backtrace = Some(Backtrace::capture()).filter(|trace| trace.status() == BacktraceStatus::Captured);
    tracing::error!(
        cause = panic.payload_as_str(),
        at = panic.location().map(tracing::field::display),
        backtrace = backtrace.map(tracing::field::display),
        "panicked"
    );
}
