//! Passes the buffers of large frames on to the next ones. The allocator would map and fault in new pages for each.
//!
//! They are kept only while another such frame is there or waits, so a node that goes quiet holds none.

use std::sync::{Arc, Weak};

use klamm_config::limits::network::{LARGE_FRAME_BYTES, MAX_REUSED_FRAME_BYTES, MAX_SPARE_FRAMES};
use parking_lot::Mutex;

type Buffers = Mutex<Vec<Vec<u8>>>;

#[derive(Default)]
pub(super) struct Spares(Mutex<Weak<Buffers>>);

/// One frame's interest in the spare buffers.
pub(super) struct Share(Arc<Buffers>);

impl Spares {
    /// `None` for a size that the allocator serves from its heap, or that is too large to be kept.
    pub fn share(&self, frame_bytes: usize) -> Option<Share> {
        (LARGE_FRAME_BYTES < frame_bytes && frame_bytes <= MAX_REUSED_FRAME_BYTES).then(|| {
            let mut shared = self.0.lock();
            let buffers = shared.upgrade().unwrap_or_default();
            *shared = Arc::downgrade(&buffers);
            Share(buffers)
        })
    }
}

impl Share {
    /// An empty buffer with room for just so much. A new one takes memory only as it is filled.
    pub fn take(&self, bytes: usize) -> Vec<u8> {
        let mut buffer = self.0.lock().pop().unwrap_or_default();
        buffer.shrink_to(bytes);
        buffer.reserve_exact(bytes);
        buffer
    }

    pub fn give(&self, mut buffer: Vec<u8>) {
        let mut buffers = self.0.lock();
        if buffers.len() < MAX_SPARE_FRAMES {
            buffer.clear();
            buffers.push(buffer);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIZE: usize = LARGE_FRAME_BYTES + 1;

    #[test]
    fn a_buffer_goes_to_the_next_frame_without_its_bytes() {
        let spares = Spares::default();
        let (first, second) = (spares.share(SIZE).unwrap(), spares.share(SIZE).unwrap());
        let mut buffer = first.take(SIZE);
        buffer.extend(b"records");
        let address = buffer.as_ptr();
        first.give(buffer);
        drop(first);
        let next = second.take(SIZE);
        assert_eq!((next.as_ptr(), next.len(), next.capacity()), (address, 0, SIZE));
    }

    #[test]
    fn few_are_kept_and_none_after_the_last_frame() {
        let spares = Spares::default();
        let share = spares.share(SIZE).unwrap();
        (0..10).for_each(|_| share.give(Vec::with_capacity(SIZE)));
        assert_eq!(share.0.lock().len(), MAX_SPARE_FRAMES);
        drop(share);
        assert!(spares.share(SIZE).unwrap().0.lock().is_empty());
        assert!(spares.share(MAX_REUSED_FRAME_BYTES + 1).is_none());
    }
}
