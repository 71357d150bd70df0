//! What a replica answers when it is asked for records.

use std::sync::Arc;

use klamm_machines::replication::Progress;
use klamm_protocol::{KafkaError, LeaderEpoch, Offset};
use klamm_storage::{Aborted, AbortedJob, Log, Read, Region, StorageError};

use super::ReplicaHandle;
use crate::Node;
use crate::runtime::Gather;
use crate::tiering::RemoteRead;

pub type Records = (Region, Vec<Aborted>);

#[derive(Debug, Clone, Copy)]
pub struct Lookup {
    pub from: Offset,
    /// The first batch is included however large it is. With `None`, no records are wanted.
    pub max_bytes: Option<usize>,
    /// The epoch of the record before `from`, if the reader wants to know whether its log has diverged.
    pub last_epoch: Option<LeaderEpoch>,
}

#[derive(Debug, Clone, Copy)]
pub enum Reader {
    /// A consumer that sees up to the high watermark.
    Uncommitted,
    /// One that sees up to the last stable offset, and must know which transactions were aborted.
    Committed,
    /// It sees what is written. A fetch reports its progress once, since it may be out of date after a wait.
    Follower { leader_epoch: LeaderEpoch, progress: Option<Progress> },
}

pub struct Found {
    pub log_start: Offset,
    pub high_watermark: Offset,
    pub stable_end: Offset,
    /// The end of what this reader may see.
    pub visible_end: Offset,
    /// Where the reader's last epoch really ends, if that is not where it thinks.
    pub diverging: Option<(LeaderEpoch, Offset)>,
    pub read: Read,
    pub aborted: Option<AbortedJob>,
    /// In place of `read`, if the records are only in the remote tier.
    pub remote: Option<Box<RemoteRead>>,
}

impl Found {
    pub(super) fn with_aborted(mut self, log: &Log, from: Offset) -> Self {
        self.remote.iter_mut().for_each(|remote| remote.reads_committed = true);
        if matches!(self.read, Read::Empty) { self } else { Self { aborted: log.find_aborted(from), ..self } }
    }
}

impl Lookup {
    pub(super) fn in_log(
        self,
        log: &Log,
        high_watermark: Offset,
        stable_end: Offset,
        visible_end: Offset,
    ) -> Result<Found, KafkaError> {
        let log_start = log.start_offset();
        if self.from < log_start {
            return Err(KafkaError::OffsetOutOfRange);
        }
        let nothing = Found {
            log_start,
            high_watermark,
            stable_end,
            visible_end,
            diverging: None,
            read: Read::Empty,
            aborted: None,
            remote: None,
        };
        if let Some(claimed) = self.last_epoch {
            let (epoch, end) = log.end_offset_for_epoch(claimed).ok_or(KafkaError::OffsetOutOfRange)?;
            if epoch < claimed || end < self.from {
                return Ok(Found { diverging: Some((epoch, end)), ..nothing });
            }
        }
        if self.from > log.end_offset() {
            return Err(KafkaError::OffsetOutOfRange);
        }
        if self.from < log.local_start_offset() {
            let remote = |max_bytes| RemoteRead {
                lineage: log.lineage(),
                from: self.from,
                below: visible_end,
                max_bytes,
                reads_committed: false,
            };
            return Ok(Found {
                remote: self.max_bytes.filter(|_| self.from < visible_end).map(remote).map(Box::new),
                ..nothing
            });
        }
        let read =
            self.max_bytes.map_or(Read::Empty, |max_bytes| log.read(self.from, visible_end, max_bytes));
        Ok(Found { read, ..nothing })
    }
}

impl ReplicaHandle {
    /// It waits for the remote store as long as a fetch would.
    pub(crate) async fn read_either_tier(
        &self,
        node: &Arc<Node>,
        lookup: Lookup,
        reader: Reader,
    ) -> Result<(Found, Option<Records>), KafkaError> {
        let (mut found, local) = self.read_local(lookup, reader).await?;
        match found.remote.take() {
            Some(remote) => Ok((found, Box::pin(remote.run(node, self)).await?)),
            None => Ok((found, local)),
        }
    }

    pub(crate) async fn read_local(
        &self,
        lookup: Lookup,
        reader: Reader,
    ) -> Result<(Found, Option<Records>), KafkaError> {
        let (reply, answer) = Gather::one();
        self.send_lookup(lookup, reader, reply);
        self.finish_lookup(answer.await.ok()).await
    }

    /// Starts the search on the disk at once, if the actor could not name the records from memory.
    pub(crate) fn finish_lookup(
        &self,
        answer: Option<Result<Found, KafkaError>>,
    ) -> impl Future<Output = Result<(Found, Option<Records>), KafkaError>> {
        let mut answer = answer.unwrap_or_else(|| Err(self.absence()));
        let jobs = answer
            .as_mut()
            .map(|found| (std::mem::replace(&mut found.read, Read::Empty), found.aborted.take()));
        let (ready, search) = match jobs {
            Ok((Read::Empty, _)) | Err(_) => (None, None),
            Ok((Read::Ready(region), None)) => (Some((region, Vec::new())), None),
            Ok((read, aborted)) => {
                let search = || match search(read, aborted) {
                    Err(error) if error.is_superseded() => Ok(None),
                    outcome => outcome.map(Some),
                };
                (None, Some(self.on_disk(search)))
            }
        };
        async {
            let Some(search) = search else { return Ok((answer?, ready)) };
            match search.await? {
                Some(records) => Ok((answer?, records)),
                // The segment has been cleaned or removed meanwhile. This makes the fetch look again.
                None => Ok((Found { visible_end: Offset::NONE, ..answer? }, None)),
            }
        }
    }
}

fn search(read: Read, aborted: Option<AbortedJob>) -> Result<Option<Records>, StorageError> {
    let Some(region) = read.run()? else { return Ok(None) };
    let aborted = aborted.map(|job| job.run(region.next_offset())).transpose()?;
    Ok(Some((region, aborted.unwrap_or_default())))
}
