//! Raft's side of the subscriptions: which event each waiting subscriber gets next, and where it comes from.

use std::mem;
use std::ops::Range;
use std::sync::Arc;

use klamm_config::limits::quorum::READ_BYTES;
use klamm_machines::raft::Raft;
use klamm_protocol::Offset;
use klamm_storage::quorum::{MetadataBatch, QuorumFiles};
use klamm_storage::{Read, StorageError};

use super::feed::Cursor;
use super::recent::Recent;
use super::store::Store;
use super::{FeedError, RaftEvent, reading};
use crate::runtime::Reply;

#[derive(Default)]
pub(super) struct Subscribers {
    recent: Recent,
    waiting: Vec<Poll>,
}

pub(super) struct Poll {
    pub cursor: Cursor,
    pub answer: Answer,
}

pub(super) type Answer = Reply<Result<RaftEvent, FeedError>>;

/// Blocks. It answers a poll from the disk, or hands it back to be parked again.
pub(super) type DiskRead = Box<dyn FnOnce() -> Option<Poll> + Send>;

impl Subscribers {
    pub fn park(&mut self, poll: Poll) {
        self.waiting.push(poll);
    }

    pub fn remember(&mut self, batch: MetadataBatch) {
        self.recent.push(batch);
    }

    pub fn forget_recent(&mut self) {
        self.recent = Recent::default();
    }

    /// Answers every poll for which there is news in memory, and returns the reads for the others.
    pub fn serve(&mut self, raft: &Raft, Store { log, files, .. }: &Store) -> Vec<DiskRead> {
        let mut reads: Vec<DiskRead> = Vec::new();
        for poll in mem::take(&mut self.waiting) {
            if let Some(news) = poll.cursor.leadership_news(raft.leadership(), raft.log_end()) {
                poll.answer.send(Ok(news));
                continue;
            }
            let Some(from) = poll.cursor.next_offset.filter(|from| *from >= log.start_offset()) else {
                let (files, log_start) = (files.clone(), log.start_offset());
                reads.push(Box::new(move || give_snapshot(poll, &files, log_start)));
                continue;
            };
            let Some((committed, high_watermark)) = raft.high_watermark().zip(raft.quorum_high_watermark())
            else {
                self.waiting.push(poll);
                continue;
            };
            // Only what is synced here is given out, so that no snapshot covers more than a crash leaves of the log.
            let below = committed.min(log.synced_end_offset());
            if from >= below {
                match poll.cursor.knows_high_watermark {
                    true => self.waiting.push(poll),
                    false => {
                        poll.answer.send(Ok(RaftEvent::Committed { batches: Vec::new(), high_watermark }))
                    }
                }
                continue;
            }
            if let Some(recent) = self.recent.read(from) {
                let batches = recent.take_while(|batch| batch.first_offset < below).cloned().collect();
                poll.answer.send(Ok(RaftEvent::Committed { batches, high_watermark }));
                continue;
            }
            let (files, read) = (files.clone(), log.read(from, log.synced_end_offset(), READ_BYTES));
            reads.push(Box::new(move || {
                let event = decode(read, from..below, &files)
                    .map(|batches| RaftEvent::Committed { batches, high_watermark });
                // Its segment was trimmed away meanwhile, so the subscriber needs a snapshot.
                if event.as_ref().is_err_and(StorageError::is_superseded) {
                    return Some(poll);
                }
                poll.answer.send(event.map_err(FeedError));
                None
            }));
        }
        reads
    }
}

fn give_snapshot(mut poll: Poll, files: &QuorumFiles, log_start: Offset) -> Option<Poll> {
    let event = match files.read_latest_snapshot() {
        Ok(Some(snapshot)) if snapshot.end_offset >= log_start => Ok(RaftEvent::Snapshot(Arc::new(snapshot))),
        Ok(None) if log_start == Offset::ZERO => {
            poll.cursor.next_offset = Some(Offset::ZERO);
            return Some(poll);
        }
        Ok(_) => Err(StorageError::unusable(files.folder(), format!("the snapshot at {log_start} is gone"))),
        Err(error) => Err(error),
    };
    poll.answer.send(event.map_err(FeedError));
    None
}

fn decode(
    read: Read,
    offsets: Range<Offset>,
    files: &QuorumFiles,
) -> Result<Vec<Arc<MetadataBatch>>, StorageError> {
    reading::read(read, offsets.start, files)?
        .iter()
        .take_while(|batch| batch.base_offset() < offsets.end)
        .map(|batch| reading::decode(batch, files).map(Arc::new))
        .collect()
}
