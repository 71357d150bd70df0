//! Following the committed metadata log. A subscriber pulls, so a slow one costs Raft no memory.

use std::sync::Arc;

use klamm_config::limits::quorum::FIRST_RETRY_DELAY;
use klamm_machines::raft::Leadership;
use klamm_protocol::{LeaderEpoch, NodeId, Offset};
use klamm_storage::StorageError;
use klamm_storage::quorum::{MetadataBatch, Snapshot};
use tokio::sync::watch;

use super::raft::Message;
use crate::runtime::Handle;

/// A place in the metadata log. It stays good across restarts of Raft.
pub struct Subscription {
    raft: Handle<Message>,
    /// Holds the first event back until it turns true.
    gate: Option<watch::Receiver<bool>>,
    cursor: Cursor,
}

#[derive(Debug, Clone)]
pub enum RaftEvent {
    /// Replaces everything before it.
    Snapshot(Arc<Snapshot>),
    /// The next batches, this node's own appends included. There may be none after a snapshot.
    ///
    /// `high_watermark` is the quorum's, which a replica that is catching up has not reached.
    Committed { batches: Vec<Arc<MetadataBatch>>, high_watermark: Offset },
    /// This node leads, and the subscriber has been given the whole log, which ends at `end_offset`.
    Leading { epoch: LeaderEpoch, end_offset: Offset },
    /// The subscriber may not append.
    Following(Leadership),
}

#[derive(Debug, thiserror::Error)]
#[error("cannot read the metadata log: {0}")]
pub struct FeedError(#[from] pub StorageError);

/// What a subscriber has been given so far.
#[derive(Debug, Clone, Copy)]
pub(super) struct Cursor {
    /// `None` until it has had the latest snapshot, if there is one.
    pub next_offset: Option<Offset>,
    /// False after a snapshot, which does not say whether more is committed.
    pub knows_high_watermark: bool,
    leadership: Leadership,
    local: NodeId,
}

impl Subscription {
    /// Waits for the next event. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Result<RaftEvent, FeedError> {
        if let Some(gate) = &mut self.gate {
            if gate.wait_for(|open| *open).await.is_err() {
                std::future::pending::<()>().await;
            }
            self.gate = None;
        }
        loop {
            let cursor = self.cursor;
            match self.raft.ask(|reply| Message::Poll(cursor, reply)).await {
                Ok(event) => return event.inspect(|event| self.cursor.pass(event)),
                // Raft is restarting. Failing here would count its restart against the subscriber too.
                Err(_) => tokio::time::sleep(FIRST_RETRY_DELAY).await,
            }
        }
    }

    pub(super) fn new(raft: Handle<Message>, local: NodeId, gate: Option<watch::Receiver<bool>>) -> Self {
        Self { raft, gate, cursor: Cursor::new(local) }
    }
}

impl Cursor {
    /// What the subscriber must hear about leadership before it is given more of the log.
    ///
    /// It hears at once that it no longer leads, but that it leads only once it has seen every record:
    /// otherwise it would decide on a stale state.
    pub fn leadership_news(&self, current: Leadership, log_end: Offset) -> Option<RaftEvent> {
        if current == self.leadership {
            None
        } else if current.leader != Some(self.local) {
            Some(RaftEvent::Following(current))
        } else if self.next_offset == Some(log_end) {
            Some(RaftEvent::Leading { epoch: current.epoch, end_offset: log_end })
        } else {
            let not_yet = Leadership { leader: None, ..current };
            (not_yet != self.leadership).then_some(RaftEvent::Following(not_yet))
        }
    }

    fn new(local: NodeId) -> Self {
        Self { next_offset: None, knows_high_watermark: true, leadership: Leadership::UNKNOWN, local }
    }

    fn pass(&mut self, event: &RaftEvent) {
        match *event {
            RaftEvent::Snapshot(ref snapshot) => {
                (self.next_offset, self.knows_high_watermark) = (Some(snapshot.end_offset), false)
            }
            RaftEvent::Committed { ref batches, .. } => {
                self.knows_high_watermark = true;
                self.next_offset = batches.last().map(|batch| batch.end_offset).or(self.next_offset);
            }
            RaftEvent::Leading { epoch, .. } => {
                self.leadership = Leadership { epoch, leader: Some(self.local) }
            }
            RaftEvent::Following(leadership) => self.leadership = leadership,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ME: NodeId = NodeId(1);

    /// Passes on the news of a log that ends at 10 and that this node leads in `epoch`.
    fn hear(cursor: &mut Cursor, epoch: i32) -> Option<RaftEvent> {
        let current = Leadership { epoch: LeaderEpoch(epoch), leader: Some(ME) };
        cursor.leadership_news(current, Offset(10)).inspect(|news| cursor.pass(news))
    }

    #[test]
    fn a_subscriber_leads_only_once_it_has_seen_the_whole_log() {
        let mut cursor = Cursor { next_offset: Some(Offset(9)), ..Cursor::new(ME) };
        assert!(matches!(hear(&mut cursor, 1), Some(RaftEvent::Following(_))));
        assert!(hear(&mut cursor, 1).is_none());
        cursor.next_offset = Some(Offset(10));
        assert!(matches!(hear(&mut cursor, 1), Some(RaftEvent::Leading { end_offset: Offset(10), .. })));
    }

    #[test]
    fn a_subscriber_keeps_leading_behind_its_own_appends_but_not_into_another_epoch() {
        let mut cursor = Cursor { next_offset: Some(Offset(10)), ..Cursor::new(ME) };
        hear(&mut cursor, 1);
        cursor.next_offset = Some(Offset(8));
        assert!(hear(&mut cursor, 1).is_none());
        assert!(matches!(hear(&mut cursor, 2), Some(RaftEvent::Following(Leadership { leader: None, .. }))));
    }
}
