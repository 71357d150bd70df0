//! The segment files that a directory holds open.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use klamm_config::limits::storage::{DESCRIPTOR_SHARE_DIVISOR, MAX_OPEN_FILES_PER_DIRECTORY};
use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};

use crate::DiskFile;

/// A clock cache. Using a file that is open takes only its own slot's lock.
#[derive(Debug)]
pub struct OpenFiles {
    capacity: usize,
    slots: Mutex<VecDeque<Weak<FileSlot>>>,
}

/// Where a segment's file is while it is open. Whoever is using the file keeps it open beyond that.
#[derive(Debug, Default)]
pub struct FileSlot(Mutex<Option<Held>>);

#[derive(Debug)]
struct Held {
    file: Arc<dyn DiskFile>,
    used: bool,
}

impl OpenFiles {
    pub fn for_this_process() -> Self {
        let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        Self::new(
            (descriptors / DESCRIPTOR_SHARE_DIVISOR).clamp(1, MAX_OPEN_FILES_PER_DIRECTORY as u64) as usize
        )
    }

    pub fn new(capacity: usize) -> Self {
        Self { capacity, slots: Mutex::default() }
    }

    pub fn admit(&self, slot: &Arc<FileSlot>, file: &Arc<dyn DiskFile>) {
        let mut slots = self.slots.lock();
        if slot.0.lock().replace(Held { file: file.clone(), used: true }).is_some() {
            return;
        }
        // After one full turn nothing is spared, however busy it is.
        let mut chances = slots.len();
        while slots.len() >= self.capacity
            && let Some(oldest) = slots.pop_front()
        {
            if oldest.upgrade().is_some_and(|slot| slot.age(chances > 0)) {
                slots.push_back(oldest);
                chances -= 1;
            }
        }
        slots.push_back(Arc::downgrade(slot));
    }

    /// Closes the files that nobody has used since the previous call, and counts the others.
    pub fn close_idle(&self) -> usize {
        let mut slots = self.slots.lock();
        slots.retain(|slot| slot.upgrade().is_some_and(|slot| slot.age(true)));
        slots.len()
    }
}

impl FileSlot {
    pub fn get(&self) -> Option<Arc<dyn DiskFile>> {
        self.0.lock().as_mut().map(|held| {
            held.used = true;
            held.file.clone()
        })
    }

    /// Closes the file unless it may be spared and was used since the last time. Says whether it stays open.
    fn age(&self, may_spare: bool) -> bool {
        let closed = self.0.lock().take_if(|held| !(std::mem::take(&mut held.used) && may_spare));
        closed.is_none()
    }
}
