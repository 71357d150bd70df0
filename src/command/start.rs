//! `klamm start`.

use std::convert::Infallible;

use klamm_actors::Node;
use klamm_actors::format::{self, FormatOptions, InitialVoters};
use klamm_actors::sizing::Sizing;
use klamm_config::{Settings, Sources};
use klamm_protocol::ClusterId;
use klamm_supervisors::RunningNode;
use tracing::{info, warn};

use crate::Builder;
use crate::command::failure::Failure;
use crate::command::logging::Log;
use crate::command::process::{self, StopSignals};
use crate::command::{arguments, local};
use crate::runtime::Runtime;

pub fn run(arguments: &arguments::Start, builder: &Builder) -> Result<(), Failure> {
    let sources = match &arguments.file {
        Some(path) => Sources::file(path)?,
        None => Sources::standalone(),
    };
    let settings = builder
        .complete(sources)
        .with_environment(process::variables())
        .with_overrides(&arguments.overrides)?
        .load()?;
    settings.log_dirs().iter().try_for_each(|folder| local::check_count(folder, 1))?;
    let log = Log::install(&settings);
    for warning in settings.warnings() {
        warn!("{warning}");
    }
    if let Err(error) = process::raise_open_file_limit() {
        warn!(%error, "the limit of open files could not be raised");
    }

    process::choose_kerberos_settings(&settings);

    #[cfg(target_env = "gnu")]
    process::tune_allocator(Sizing::of(&settings).worker_threads);
    let runtime = Runtime::for_node(&settings).map_err(|error| Failure::System("start threads", error))?;
    runtime.handle().block_on(async {
        let signals = StopSignals::install().map_err(|error| Failure::System("handle signals", error))?;
        format_blank_directories(&settings, arguments.file.is_none())?;
        serve(settings, builder, log, signals).await
    })
}

async fn serve(
    settings: Settings,
    builder: &Builder,
    log: Log,
    mut signals: StopSignals,
) -> Result<(), Failure> {
    let running = RunningNode::start(settings, &builder.extensions)?;
    tokio::spawn(log.follow(running.node().telemetry.watch_log_levels()));
    let failed = async {
        running.ready().await?;
        announce(running.node());
        Err::<Infallible, _>(running.failed().await)
    };
    let outcome = tokio::select! {
        signal = signals.next() => {
            info!("stopping on {signal}");
            Ok(())
        }
        Err(cause) = failed => Err(Failure::Stopped(cause)),
    };
    tokio::select! {
        () = running.stop() => {}
        () = signals.interrupted() => return Err(Failure::Interrupted),
    }
    outcome.inspect(|()| info!("stopped"))
}

fn announce(node: &Node) {
    let settings = node.settings();
    let for_clients = settings.advertised_listeners().iter().filter(|listener| !listener.is_controller);
    let addresses =
        for_clients.map(|it| format!("{}://{}:{}", it.name, it.host, node.listeners.advertised_port(it)));
    info!(
        node = node.id.0,
        cluster = node.cluster_id.as_str(),
        listeners = %addresses.collect::<Vec<_>>().join(","),
        admin = node.telemetry.admin_address().map(tracing::field::display),
        "Klamm {} is ready",
        env!("CARGO_PKG_VERSION"),
    );
    // Testcontainers and many scripts wait for one of these two phrases of Kafka's.
    info!("Kafka Server started. Transitioning from RECOVERY to RUNNING.");
    if let Err(error) = process::tell_systemd("READY=1") {
        warn!(%error, "systemd could not be told that the node is ready");
    }
}

pub fn requested_cluster_id() -> Result<Option<ClusterId>, Failure> {
    let requested = process::variables().find(|(name, text)| name == "CLUSTER_ID" && !text.is_empty());
    let id = requested.map(|(_, text)| arguments::cluster_id(&text)).transpose();
    Ok(id.map_err(|rule| Failure::Usage(format!("$CLUSTER_ID: {rule}.")))?.map(|id| ClusterId::new(&id)))
}

/// A blank directory may be a disk that was lost or not mounted, so it is formatted only on request.
fn format_blank_directories(settings: &Settings, is_standalone: bool) -> Result<(), Failure> {
    let cluster_id = match requested_cluster_id()? {
        Some(id) => id,
        None if is_standalone => {
            format::stored_cluster_id(settings)?.unwrap_or_else(|| ClusterId::generate(uuid::Uuid::new_v4))
        }
        None => return Ok(()),
    };
    let initial_voters = match settings.bootstrap_controllers() {
        _ if !settings.is_controller() || !settings.voters().is_empty() => InitialVoters::Unstated,
        [_] => InitialVoters::Standalone,
        // If each of several controllers made itself the only voter, there would be several clusters.
        _ => InitialVoters::Nobody,
    };
    let options = FormatOptions { initial_voters, ignore_formatted: true, ..FormatOptions::new(cluster_id) };
    for formatted in format::format(settings, &options)? {
        info!("{formatted}");
    }
    Ok(())
}
