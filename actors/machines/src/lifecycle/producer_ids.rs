//! Hands out producer ids from the blocks that the controller grants.

use std::collections::VecDeque;
use std::ops::Range;

use klamm_config::limits::quorum::PRODUCER_ID_PREFETCH_BELOW;
use klamm_protocol::ProducerId;

/// Ids that are lost with this state are never used: the controller grants each block once.
#[derive(Debug, Default)]
pub struct ProducerIds {
    blocks: VecDeque<Range<i64>>,
    asking: bool,
}

impl ProducerIds {
    pub fn take(&mut self) -> Option<ProducerId> {
        let block = self.blocks.front_mut()?;
        let id = block.next().map(ProducerId);
        if block.is_empty() {
            self.blocks.pop_front();
        }
        id
    }

    /// Whether the caller must now ask for a block, and report the outcome to [`Self::answered`].
    pub fn should_ask(&mut self) -> bool {
        let left: i64 = self.blocks.iter().map(|block| block.end - block.start).sum();
        let ask = !self.asking && left < PRODUCER_ID_PREFETCH_BELOW;
        self.asking |= ask;
        ask
    }

    pub fn answered(&mut self, block: Option<Range<i64>>) {
        self.asking = false;
        self.blocks.extend(block.filter(|block| !block.is_empty()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_block_is_asked_for_once_and_before_this_one_runs_out() {
        let mut ids = ProducerIds::default();
        assert_eq!(ids.take(), None);
        assert!(ids.should_ask());
        ids.answered(Some(0..1000));

        let mut asked_at = Vec::new();
        for expected in 0..1000 {
            assert_eq!(ids.take(), Some(ProducerId(expected)));
            asked_at.extend(ids.should_ask().then_some(expected));
        }
        assert_eq!(asked_at, [1000 - PRODUCER_ID_PREFETCH_BELOW]);
        assert_eq!(ids.take(), None);

        ids.answered(Some(5000..6000));
        assert_eq!(ids.take(), Some(ProducerId(5000)));
    }

    #[test]
    fn a_failed_request_is_made_again() {
        let mut ids = ProducerIds::default();
        assert!(ids.should_ask());
        assert!(!ids.should_ask());
        ids.answered(None);
        assert!(ids.should_ask());
    }
}
