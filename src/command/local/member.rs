//! One node of a local cluster: a `klamm start FILE` of its own, so that it can be killed alone.

use std::fs::{self, File};
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use klamm_protocol::ClusterId;
use rustix::process::{Pid, Signal, kill_process, set_parent_process_death_signal};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::layout::Seat;
use crate::command::failure::Failure;

/// A node that is slower than this to answer `/readyz` is asked again.
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Member {
    pub seat: Seat,
    command: Command,
    process: Child,
}

impl Member {
    pub fn start(seat: Seat, cluster_id: &ClusterId, overrides: &[String]) -> Result<Self, Failure> {
        let mut command = command(seat, cluster_id, overrides).map_err(cannot_start)?;
        let process = command.spawn().map_err(cannot_start)?;
        Ok(Self { seat, command, process })
    }

    /// Its process must have ended.
    pub fn start_again(&mut self) -> Result<(), Failure> {
        self.process = self.command.spawn().map_err(cannot_start)?;
        Ok(())
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    pub fn ended(&mut self) -> Option<ExitStatus> {
        self.process.try_wait().expect("a child of this process can be waited for")
    }

    pub fn signal(&mut self, signal: Signal) {
        // Once it has been waited for, its id may be another's.
        if self.ended().is_none() {
            let _ = kill_process(Pid::from_child(&self.process), signal);
        }
    }

    pub async fn is_ready(&self) -> bool {
        let probe = async {
            let mut stream = TcpStream::connect(self.seat.admin()).await?;
            stream.write_all(b"GET /readyz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n").await?;
            let mut status = [0; 12];
            stream.read_exact(&mut status).await?;
            io::Result::Ok(status.ends_with(b" 200"))
        };
        matches!(tokio::time::timeout(PROBE_TIMEOUT, probe).await, Ok(Ok(true)))
    }

    /// A node that fails says why on its last line.
    pub fn failure(&self, status: ExitStatus) -> Failure {
        let (id, path) = (self.seat.id, self.seat.log_file());
        let log = fs::read(&path).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let last_line = log.lines().next_back().unwrap_or_default();
        Failure::Local(format!("node {id} has ended ({status}). The last line of {path:?} is:\n{last_line}"))
    }
}

fn command(seat: Seat, cluster_id: &ClusterId, overrides: &[String]) -> io::Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command
        .arg("start")
        .arg(seat.settings_file())
        .args(overrides.iter().map(|text| format!("--override={text}")))
        .env("CLUSTER_ID", cluster_id.as_str())
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(File::options().append(true).open(seat.log_file())?)
        // Ctrl-C reaches the parent alone, which can then tell its own stop from a node's.
        .process_group(0);
    // SAFETY: between fork and exec this makes one system call, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::TERM))?)) };
    Ok(command)
}

fn cannot_start(error: io::Error) -> Failure {
    Failure::System("start a node", error)
}
