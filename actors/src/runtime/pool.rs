//! An actor's children, and the seam to whoever decides about their restarts.

use std::pin::Pin;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Child, Member, Notice, Site};

/// Supplies the restart policy, which no actor knows.
pub trait Spawner: Send + Sync {
    /// `name` becomes a part of the children's paths, unless it is empty.
    fn pool(&self, name: &str, members: Members) -> PoolPlan;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Members {
    /// Each is restarted by itself, and quarantined if it keeps failing.
    Restarted,
    /// One that ends is forgotten.
    Temporary,
}

pub struct PoolPlan {
    pub name: String,
    pub supervision: Box<dyn Supervision>,
}

pub type Stopping = Pin<Box<dyn Future<Output = ()> + Send>>;

/// Owns the members of a pool. Dropping it kills them.
pub trait Supervision: Send {
    /// Launches a member, in place of any of the same name.
    fn add(&mut self, member: Member);
    fn retire(&mut self, name: &str);
    fn remove(&mut self, name: &str);
    fn notice(&mut self, notice: Notice);
    /// Stops all members in good order.
    fn stop(self: Box<Self>) -> Stopping;
}

/// The children of one incarnation. Once that has ended, the pool does nothing.
#[derive(Clone)]
pub struct Pool {
    site: Arc<Site>,
    supervision: Arc<Mutex<Option<Box<dyn Supervision>>>>,
}

impl Pool {
    pub(super) fn new(site: Arc<Site>, supervision: Box<dyn Supervision>) -> Self {
        Self { site, supervision: Arc::new(Mutex::new(Some(supervision))) }
    }

    pub fn spawn(&self, child: Child) {
        self.with(|supervision| supervision.add(Member::enlist(self.site.clone(), child)));
    }

    /// The child handles what it has been sent, and stops. Its handle refuses anything later.
    pub fn retire(&self, name: &str) {
        self.with(|supervision| supervision.retire(name));
    }

    /// The child ends as in a crash, and is forgotten.
    pub fn remove(&self, name: &str) {
        self.with(|supervision| supervision.remove(name));
    }

    pub(super) fn notice(&self, notice: Notice) {
        self.with(|supervision| supervision.notice(notice));
    }

    pub(super) async fn stop(&self) {
        let supervision = self.supervision.lock().take();
        if let Some(supervision) = supervision {
            supervision.stop().await;
        }
    }

    pub(super) fn abandon(&self) {
        let supervision = self.supervision.lock().take();
        drop(supervision);
    }

    fn with(&self, action: impl FnOnce(&mut dyn Supervision)) {
        if let Some(supervision) = &mut *self.supervision.lock() {
            action(&mut **supervision);
        }
    }
}
