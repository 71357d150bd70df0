//! What a node needs of its process: variables, limits and signals.

use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use klamm_config::Settings;
use klamm_security::sasl::gssapi;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{Signal, SignalKind, signal};

/// The signals that ask for a stop. One that arrives before it is awaited is kept.
pub struct StopSignals {
    terminate: Signal,
    interrupt: Signal,
}

impl StopSignals {
    pub fn install() -> io::Result<Self> {
        // A handler stays for good. With one, a write past `ulimit -f` fails instead of killing the node.
        drop(signal(SignalKind::from_raw(libc::SIGXFSZ))?);
        Ok(Self { terminate: signal(SignalKind::terminate())?, interrupt: signal(SignalKind::interrupt())? })
    }

    /// The name of the next one.
    pub async fn next(&mut self) -> &'static str {
        tokio::select! {
            _ = self.terminate.recv() => "SIGTERM",
            _ = self.interrupt.recv() => "SIGINT",
        }
    }

    /// Only a second Ctrl-C is taken for impatience: process managers repeat SIGTERM by accident.
    pub async fn interrupted(&mut self) {
        self.interrupt.recv().await;
    }
}

/// Unlike `std::env::vars`, this does not panic on another program's variable that is not UTF-8.
pub fn variables() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os().map(|(name, text)| (name.to_string_lossy().into(), text.to_string_lossy().into()))
}

/// Takes as many descriptors as the hard limit allows, as the JVM does for Kafka.
pub fn raise_open_file_limit() -> io::Result<()> {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    Ok(setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?)
}

/// Points the Kerberos library at the file that Java would read. No other thread may exist yet.
pub fn choose_kerberos_settings(settings: &Settings) {
    if let Some(path) = settings.java_property(gssapi::CONFIG_PROPERTY) {
        // SAFETY: no other thread exists yet that could be reading the environment.
        unsafe { std::env::set_var(gssapi::CONFIG_VARIABLE, path.replace('\0', "")) };
    }
}

/// Does nothing unless the node is a service of `Type=notify`.
pub fn tell_systemd(state: &str) -> io::Result<()> {
    let Some(socket) = std::env::var_os("NOTIFY_SOCKET").filter(|it| !it.is_empty()) else { return Ok(()) };
    let address = match socket.as_bytes().strip_prefix(b"@") {
        Some(name) => SocketAddr::from_abstract_name(name)?,
        None => SocketAddr::from_pathname(&socket)?,
    };
    UnixDatagram::unbound()?.send_to_addr(state.as_bytes(), &address).map(drop)
}

/// Has glibc reuse the buffers of requests, rather than map and fault in new pages for each.
///
/// Its default is an arena for each thread, and each would keep a peak of its own.
#[cfg(target_env = "gnu")]
pub fn tune_allocator(worker_threads: usize) {
    let settings = [
        (libc::M_ARENA_MAX, worker_threads as i32),
        // The buffers of larger frames are reused by the connections themselves.
        (libc::M_MMAP_THRESHOLD, klamm_config::limits::network::LARGE_FRAME_BYTES as i32),
        (libc::M_TRIM_THRESHOLD, 16 << 20),
    ];
    for (parameter, value) in settings {
        // SAFETY: `mallopt` takes plain integers, and no other thread exists yet that could be allocating.
        unsafe { libc::mallopt(parameter, value) };
    }
}
