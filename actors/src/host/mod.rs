//! What a node needs of the machine under it: files, threads that may block, and a network.
//!
//! Each is the operating system's, unless whoever opens the node supplies another.

mod lone;
mod network;
mod read_ahead;

use std::sync::Arc;

use klamm_storage::{Disk, OsDisk};

pub use lone::LoneWorker;
pub(crate) use network::{Acceptor, Port};
pub use network::{Backlog, Connecting, Network, Pipe, Stream, Transport};
pub use read_ahead::ReadAhead;

use crate::tiering::ObjectStore;

#[derive(Clone)]
pub struct Host {
    pub files: Arc<dyn Disk>,
    pub threads: Threads,
    pub network: Network,
    /// The remote tier's store, unless the settings name it.
    pub objects: Option<Arc<dyn ObjectStore>>,
}

#[derive(Clone)]
pub enum Threads {
    Os,
    Supplied(Arc<dyn Executor>),
}

/// Runs the work that blocks on files.
pub trait Executor: Send + Sync {
    /// A queue of which `max_threads` jobs may be under way at once. They begin in order.
    fn queue(&self, name: &'static str, max_threads: usize) -> Box<dyn JobQueue>;
}

pub trait JobQueue: Send + Sync {
    /// It never waits for the job. One that panics harms no other.
    fn submit(&self, job: Job);

    /// As `submit`, but the caller, who may block, does the job itself if it could begin at once.
    fn run_here_if_idle(&self, job: Job) {
        self.submit(job);
    }
}

pub type Job = Box<dyn FnOnce() + Send>;

impl Host {
    pub fn os() -> Self {
        Self { files: Arc::new(OsDisk), threads: Threads::Os, network: Network::Os, objects: None }
    }
}
