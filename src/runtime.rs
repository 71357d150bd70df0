//! The threads on which a node's actors run.

use klamm_actors::sizing::Sizing;
use klamm_config::Settings;
use tokio::runtime::{Builder, Runtime};

pub fn for_node(settings: &Settings) -> std::io::Result<Runtime> {
    let workers = Sizing::of(settings).worker_threads;
    Builder::new_multi_thread()
        .worker_threads(workers)
        // These only compress, decompress and resolve names. More would only multiply their buffers.
        .max_blocking_threads(workers + 1)
        .thread_name("klamm-worker")
        .enable_all()
        .build()
}
