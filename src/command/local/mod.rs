//! `klamm start --nodes N`: a cluster on the loopback interface, for trying things out.

mod layout;
mod member;

use std::convert::Infallible;
use std::path::Path;
use std::time::Duration;

use klamm_actors::format;
use klamm_config::Settings;
use klamm_protocol::ClusterId;
use rustix::process::Signal;
use tokio::time::{Instant, sleep};

use self::layout::{DATA_DIR, Seat};
pub use self::layout::{MAX_NODES, check_count};
use self::member::Member;
use crate::command::failure::Failure;
use crate::command::output::{remark, say};
use crate::command::process::StopSignals;
use crate::command::start;

/// How long a node that the user has killed stays down: time to look at the cluster without it.
const DOWN_TIME: Duration = Duration::from_secs(20);
/// How often the nodes are looked at: too short to notice, and too long to cost anything.
const LOOK_INTERVAL: Duration = Duration::from_millis(100);

enum State {
    Serving,
    Down { until: Instant },
    Returning,
}

pub fn run(count: u16, overrides: &[String]) -> Result<(), Failure> {
    layout::refuse_reserved_keys(overrides)?;
    let settings = Seat::all(count).map(|seat| seat.settings(overrides)).collect::<Result<Vec<_>, _>>()?;
    for warning in settings[0].warnings() {
        remark(warning);
    }
    check_count(Path::new(DATA_DIR), count)?;
    Seat::all(count).try_for_each(Seat::check_ports)?;
    let cluster_id = cluster_id(&settings)?;
    layout::record_count(count)?;
    Seat::all(count).try_for_each(Seat::prepare)?;

    // One thread, since a node is told to stop when the thread that started it ends.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.map_err(|error| Failure::System("start threads", error))?.block_on(async {
        let mut signals = StopSignals::install().map_err(|error| Failure::System("handle signals", error))?;
        let start = |seat| Member::start(seat, &cluster_id, overrides);
        let mut members = Seat::all(count).map(start).collect::<Result<Vec<_>, _>>()?;
        say(format!("Starting {count} nodes, with their data in ./{DATA_DIR}."));
        let outcome = tokio::select! {
            _ = signals.next() => Ok(()),
            Err(failure) = serve(&mut members) => Err(failure),
        };
        let stopped = tokio::select! {
            stopped = stop(&mut members) => stopped,
            () = signals.interrupted() => Err(Failure::Interrupted),
        };
        members.iter_mut().for_each(|member| member.signal(Signal::KILL));
        outcome.and(stopped).inspect(|()| say("All nodes have stopped."))
    })
}

/// Any node that has its directory knows the id, so another may have lost its own.
fn cluster_id(nodes: &[Settings]) -> Result<ClusterId, Failure> {
    let mut known = start::requested_cluster_id()?;
    for settings in nodes {
        known = known.or(format::stored_cluster_id(settings)?);
    }
    Ok(known.unwrap_or_else(|| ClusterId::generate(uuid::Uuid::new_v4)))
}

async fn serve(members: &mut [Member]) -> Result<Infallible, Failure> {
    while !are_ready(members).await? {
        sleep(LOOK_INTERVAL).await;
    }
    announce(members);
    let mut states: Vec<_> = members.iter().map(|_| State::Serving).collect();
    loop {
        sleep(LOOK_INTERVAL).await;
        for (member, state) in members.iter_mut().zip(&mut states) {
            tend(member, state).await?;
        }
    }
}

async fn are_ready(members: &mut [Member]) -> Result<bool, Failure> {
    let mut are_ready = true;
    for member in members {
        if let Some(status) = member.ended() {
            return Err(member.failure(status));
        }
        are_ready &= member.is_ready().await;
    }
    Ok(are_ready)
}

/// Brings back a node that was stopped or killed. One that gave up by itself would only do so again.
async fn tend(member: &mut Member, state: &mut State) -> Result<(), Failure> {
    let id = member.seat.id;
    match (&*state, member.ended()) {
        (State::Down { until }, _) if Instant::now() >= *until => {
            member.start_again()?;
            *state = State::Returning;
        }
        (State::Down { .. }, _) | (State::Serving, None) => {}
        (_, Some(status)) if has_failed(status) => return Err(member.failure(status)),
        (_, Some(_)) => {
            say(format!("Node {id} is down. It starts again in {} s.", DOWN_TIME.as_secs()));
            *state = State::Down { until: Instant::now() + DOWN_TIME };
        }
        (State::Returning, None) => {
            if member.is_ready().await {
                say(format!("Node {id} is back, as process {}.", member.pid()));
                *state = State::Serving;
            }
        }
    }
    Ok(())
}

async fn stop(members: &mut [Member]) -> Result<(), Failure> {
    let mut running: Vec<_> =
        members.iter_mut().filter_map(|it| it.ended().is_none().then_some(it)).collect();
    for member in &mut running {
        member.signal(Signal::TERM);
        // In case the user has halted it.
        member.signal(Signal::CONT);
    }
    let mut outcome = Ok(());
    for member in running {
        let status = loop {
            match member.ended() {
                Some(status) => break status,
                None => sleep(LOOK_INTERVAL).await,
            }
        };
        if has_failed(status) {
            outcome = outcome.and(Err(member.failure(status)));
        }
    }
    outcome
}

fn has_failed(status: std::process::ExitStatus) -> bool {
    status.code().is_some_and(|code| code != 0)
}

fn announce(members: &[Member]) {
    let mut text = String::from("\nnode  process  clients         metrics and health  log\n");
    for member @ Member { seat, .. } in members {
        let (id, pid, log) = (seat.id, member.pid(), seat.log_file());
        text += &format!("{id:<4}  {pid:<7}  {}  {}      {}\n", seat.clients(), seat.admin(), log.display());
    }
    let addresses: Vec<_> = members.iter().map(|member| member.seat.clients().to_string()).collect();
    text += &format!("\nThe cluster is ready: bootstrap.servers={}\n", addresses.join(","));
    if let Some(member) = members.first().filter(|member| member.seat.can_be_lost()) {
        let (pid, seconds) = (member.pid(), DOWN_TIME.as_secs());
        text += &format!("To see a failover, run `kill -9 {pid}`. That node returns after {seconds} s.\n");
    }
    say(text + "Ctrl-C stops all nodes.");
}
