//! Acquires records from a session's partitions within a fetch's limits, and waits if there are none.

use std::sync::Arc;

use futures_util::future::select_all;
use klamm_machines::group::Text;
use klamm_machines::share::Appetite;
use klamm_protocol::KafkaError;
use klamm_protocol::messages::share_fetch::AcquiredRecords;
use klamm_storage::Region;
use tokio::sync::watch::Receiver;
use tokio::time::{Instant, sleep_until};

use crate::api::Call;
use crate::replica::{Interest, Watch};
use crate::shares::{Acquired, Acquiring, Lease, Supply, visible_end};

pub struct Wish {
    pub member: Text,
    pub max_records: i64,
    pub run_records: i64,
    pub is_exact: bool,
    pub min_bytes: usize,
    pub max_bytes: usize,
    pub reads_committed: bool,
}

pub type Gathered = Result<Option<(Region, Vec<AcquiredRecords>)>, KafkaError>;

pub struct Gathering<'a> {
    call: &'a Call,
    /// Less what has been got.
    wish: Wish,
    sources: Vec<Source<'a>>,
    /// One for each partition.
    gathered: Vec<Gathered>,
}

struct Source<'a> {
    at: usize,
    lease: &'a Lease,
    supply: Receiver<Supply>,
}

impl<'a> Gathering<'a> {
    pub fn new(call: &'a Call, wish: Wish, leases: &'a [Result<Arc<Lease>, KafkaError>]) -> Self {
        let leased = leases.iter().enumerate().filter_map(|(at, lease)| Some((at, lease.as_deref().ok()?)));
        let sources = leased.map(|(at, lease)| Source { at, lease, supply: lease.watch() }).collect();
        let gathered =
            leases.iter().map(|lease| lease.as_ref().map(|_| None).map_err(|error| *error)).collect();
        Self { call, wish, sources, gathered }
    }

    /// One answer for each partition, in order.
    pub async fn until_some(mut self, deadline: Instant) -> Vec<Gathered> {
        if self.sources.is_empty()
            || self.wish.max_records <= 0
            || self.round(Instant::now() >= deadline).await
        {
            return self.gathered;
        }
        let (may_wait, mut watch) = (self.call.park(), Watch::default());
        self.sources.iter().for_each(|it| {
            watch.add(it.lease.replica(), Interest { high_watermark: true, written_end: false })
        });
        while !self.round(!may_wait || Instant::now() >= deadline).await {
            let released =
                select_all(self.sources.iter_mut().map(|source| Box::pin(source.supply.changed())));
            tokio::select! {
                biased;
                () = sleep_until(deadline) => {}
                () = watch.changed() => {}
                _ = released => {}
            }
        }
        self.gathered
    }

    /// Asks each partition that seems to have something. Says whether the fetch can be answered.
    async fn round(&mut self, is_last: bool) -> bool {
        let (wish, mut is_answerable) = (&mut self.wish, is_last || self.gathered.iter().any(Result::is_err));
        let mut min_bytes = if is_answerable { 0 } else { wish.min_bytes };
        for Source { at, lease, supply } in &mut self.sources {
            let supply = *supply.borrow_and_update();
            let acquired = match supply {
                Supply::Failed(error) => Err(error),
                Supply::Retired => Err(KafkaError::NotLeaderOrFollower),
                Supply::From(from)
                    if wish.max_records > 0 && from < visible_end(lease.replica(), wish.reads_committed) =>
                {
                    let Wish { max_records, run_records, is_exact, max_bytes, reads_committed, .. } = *wish;
                    let appetite =
                        Appetite { member: wish.member.clone(), max_records, is_exact, run_records };
                    lease.acquire(Acquiring { appetite, max_bytes, min_bytes, reads_committed }).await
                }
                _ => continue,
            };
            self.gathered[*at] = match acquired {
                Ok(Acquired::Nothing(too_few)) => {
                    min_bytes = min_bytes.saturating_sub(too_few);
                    continue;
                }
                Ok(Acquired::Records(region, runs)) => {
                    wish.max_bytes = wish.max_bytes.saturating_sub(region.len());
                    let count: i64 = runs.iter().map(|run| run.last_offset - run.first_offset + 1).sum();
                    wish.max_records = if wish.max_bytes == 0 { 0 } else { wish.max_records - count };
                    Ok(Some((region, runs)))
                }
                Err(error) => Err(error),
            };
            (is_answerable, min_bytes) = (true, 0);
        }
        is_answerable
    }
}
