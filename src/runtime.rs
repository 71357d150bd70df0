//! The threads on which a node's actors run.

use klamm_actors::host::LoneWorker;
use klamm_actors::sizing::Sizing;
use klamm_config::Settings;
use tokio::runtime::{self, Builder, Handle};

const THREAD_NAME: &str = "klamm-worker";

/// Dropping it ends its tasks and waits for no thread, since one may be stuck on a dead disk.
pub enum Runtime {
    Lone(LoneWorker),
    /// It is taken only at the end.
    Pool(Option<runtime::Runtime>),
}

impl Runtime {
    pub fn for_node(settings: &Settings) -> std::io::Result<Self> {
        let workers = Sizing::of(settings).worker_threads;
        let mut builder =
            if workers == 1 { Builder::new_current_thread() } else { Builder::new_multi_thread() };
        let runtime = builder
            .worker_threads(workers)
            // These only compress, decompress and resolve names. More would only multiply their buffers.
            .max_blocking_threads(workers + 1)
            .thread_name(THREAD_NAME)
            .enable_all()
            .build()?;
        match workers {
            1 => LoneWorker::start(runtime, THREAD_NAME).map(Self::Lone),
            _ => Ok(Self::Pool(Some(runtime))),
        }
    }

    pub fn handle(&self) -> &Handle {
        match self {
            Self::Lone(worker) => worker.handle(),
            Self::Pool(runtime) => runtime.as_ref().expect("it has not ended").handle(),
        }
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        if let Self::Pool(runtime) = self {
            runtime.take().into_iter().for_each(runtime::Runtime::shutdown_background);
        }
    }
}
