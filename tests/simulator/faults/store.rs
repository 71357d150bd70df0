//! What happens to the remote store, and to a broker that is writing to it.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::time::timeout;

use super::Storm;
use crate::plan::host_of;
use crate::trace::note;
use crate::world::one_in;

const UPLOAD_PATIENCE: Duration = Duration::from_secs(3);

impl Storm {
    /// The writer dies, or is cut off from its peers and goes on writing while another leads.
    pub(super) async fn interrupt_upload(&self) {
        let mut writers = self.cluster.store.writer.subscribe();
        if timeout(UPLOAD_PATIENCE, writers.changed()).await.is_ok() {
            let host = *writers.borrow();
            let member = self
                .cluster
                .members
                .iter()
                .find(|it| Some(host_of(it.id)) == host)
                .expect("only nodes write");
            if one_in(3) { self.isolate(member).await } else { self.kill(member).await }
        }
    }

    pub(super) async fn stop_store(&self) {
        if !self.cluster.store.is_down.swap(true, Relaxed) {
            note("the store is down");
            self.last_a_while().await;
            self.cluster.store.is_down.store(false, Relaxed);
        }
    }
}
