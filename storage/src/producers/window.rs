//! A producer's last batches in one log. Every partition keeps them for every producer, so they are packed.

use klamm_protocol::Offset;
use klamm_protocol::batch::{BatchHeader, varint};
use smallvec::SmallVec;

/// An idempotent producer has at most five requests in flight, so only its last five batches can come again.
pub(super) const REMEMBERED_BATCHES: usize = 5;

/// Five batches that came within seconds of each other fit, and a producer then takes 88 bytes in all.
const INLINE_BYTES: usize = 47;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct SeenBatch {
    pub last_offset: Offset,
    pub timestamp_ms: i64,
    pub(super) last_sequence: i32,
    pub(super) offset_delta: i32,
}

/// Each field of each batch is a varint of its difference from the batch before.
#[derive(Debug, Default)]
pub(super) struct Window(SmallVec<[u8; INLINE_BYTES]>);

type Fields = [i64; 4];

impl Window {
    /// Keeps the last of `batches`, which come oldest first.
    pub fn of(batches: &[SeenBatch]) -> Self {
        let (mut bytes, mut before) = (SmallVec::new(), Fields::default());
        for batch in &batches[batches.len().saturating_sub(REMEMBERED_BATCHES)..] {
            for (field, before) in batch.fields().into_iter().zip(&mut before) {
                varint::write(&mut bytes, field.wrapping_sub(std::mem::replace(before, field)));
            }
        }
        bytes.shrink_to_fit();
        Self(bytes)
    }

    /// Oldest first.
    pub fn batches(&self) -> SmallVec<[SeenBatch; REMEMBERED_BATCHES + 1]> {
        let (mut batches, mut bytes, mut fields) = (SmallVec::new(), &self.0[..], Fields::default());
        while !bytes.is_empty() {
            for field in &mut fields {
                *field = field.wrapping_add(varint::read_long(&mut bytes).expect("it holds whole batches"));
            }
            batches.push(SeenBatch::from_fields(fields));
        }
        batches
    }

    pub fn last(&self) -> Option<SeenBatch> {
        self.batches().pop()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn push(&mut self, batch: SeenBatch) {
        let mut batches = self.batches();
        batches.push(batch);
        *self = Self::of(&batches);
    }
}

impl SeenBatch {
    pub fn first_offset(&self) -> Offset {
        self.last_offset - i64::from(self.offset_delta)
    }

    pub(super) fn of(header: &BatchHeader) -> Self {
        Self {
            last_offset: header.last_offset(),
            timestamp_ms: header.max_timestamp_ms(),
            last_sequence: header.last_sequence(),
            offset_delta: header.last_offset_delta(),
        }
    }

    pub(super) fn first_sequence(&self) -> i32 {
        self.last_sequence.wrapping_sub(self.offset_delta) & i32::MAX
    }

    fn fields(&self) -> Fields {
        [self.last_offset.0, self.timestamp_ms, self.last_sequence.into(), self.offset_delta.into()]
    }

    fn from_fields([last_offset, timestamp_ms, last_sequence, offset_delta]: Fields) -> Self {
        Self {
            last_offset: Offset(last_offset),
            timestamp_ms,
            last_sequence: last_sequence as i32,
            offset_delta: offset_delta as i32,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn the_last_five_batches_come_back_whatever_they_hold(all in prop::collection::vec(any::<Fields>(), 0..9)) {
            let (all, mut window) = (Vec::from_iter(all.into_iter().map(SeenBatch::from_fields)), Window::default());
            all.iter().for_each(|&batch| window.push(batch));
            prop_assert_eq!(&window.batches()[..], &all[all.len().saturating_sub(5)..]);
            prop_assert_eq!(window.last(), all.last().copied());
        }
    }

    #[test]
    fn a_busy_producer_of_an_old_log_needs_no_second_allocation() {
        let batch =
            |nth: i64| [9_000_000_000 + 500 * nth, 1_800_000_000_000 + 900 * nth, 70_000_000 + 40 * nth, 39];
        let window = Window::of(&[0, 1, 2, 3, 4].map(batch).map(SeenBatch::from_fields));
        assert!(!window.0.spilled());
        assert_eq!(size_of::<super::super::Producer>(), 88);
    }
}
