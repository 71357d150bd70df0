//! Where a codec puts what it decompresses.

use super::CorruptBatch;

/// Takes a prefix of the bytes that it is shown, and says how long. It is shown the rest again, with more.
pub(in crate::batch) type Consumer<'a> = &'a mut dyn FnMut(&[u8]) -> Result<usize, CorruptBatch>;

/// How much a streaming codec makes at a time: small enough to be scanned while it is in the CPU's cache.
pub(super) const PIECE_BYTES: usize = 64 << 10;

/// A sliding window, which holds one piece and the record that the previous piece cut in two.
pub(super) struct Output<'a, 'c> {
    buffer: &'a mut Vec<u8>,
    filled: usize,
    made_bytes: usize,
    limit_bytes: usize,
    consumer: Consumer<'c>,
}

impl<'a, 'c> Output<'a, 'c> {
    pub fn new(buffer: &'a mut Vec<u8>, limit_bytes: usize, consumer: Consumer<'c>) -> Self {
        Self { buffer, filled: 0, made_bytes: 0, limit_bytes, consumer }
    }

    /// Fails if `bytes` more would pass the limit.
    pub fn allow(&self, bytes: usize) -> Result<(), CorruptBatch> {
        if bytes > self.limit_bytes - self.made_bytes {
            return Err(CorruptBatch::TooLarge { limit_bytes: self.limit_bytes });
        }
        Ok(())
    }

    /// Space for the codec to write to, before it calls [`Self::commit`].
    pub fn room(&mut self, bytes: usize) -> &mut [u8] {
        let end = self.filled + bytes;
        if self.buffer.len() < end {
            self.buffer.resize(end, 0);
        }
        &mut self.buffer[self.filled..end]
    }

    pub fn commit(&mut self, bytes: usize) -> Result<(), CorruptBatch> {
        self.allow(bytes)?;
        self.made_bytes += bytes;
        self.filled += bytes;
        let taken = (self.consumer)(&self.buffer[..self.filled])?;
        if taken > 0 {
            self.buffer.copy_within(taken..self.filled, 0);
            self.filled -= taken;
        }
        Ok(())
    }

    pub fn extend(&mut self, bytes: &[u8]) -> Result<(), CorruptBatch> {
        self.allow(bytes.len())?;
        self.room(bytes.len()).copy_from_slice(bytes);
        self.commit(bytes.len())
    }

    pub fn left_bytes(&self) -> usize {
        self.filled
    }
}
