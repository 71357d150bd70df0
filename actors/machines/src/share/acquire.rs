//! Which records a member gets, of the batches that have been read for it.

use std::ops::Range;

use klamm_protocol::messages::share_fetch::AcquiredRecords;

use super::partition::{Rules, SharePartition, Standing, State, is_available};
use crate::group::Text;

/// What a member asks for.
#[derive(Debug, Clone)]
pub struct Appetite {
    pub member: Text,
    pub max_records: i64,
    /// Whether it may not get more in order to get a whole batch.
    pub is_exact: bool,
    /// About how many records it wants to acknowledge together.
    pub run_records: i64,
}

/// The offsets of one batch of the log.
#[derive(Debug, Clone)]
pub struct BatchSpan {
    pub offsets: Range<i64>,
    /// False for a marker, an empty batch, and one that was aborted if the group reads only what is committed.
    pub is_deliverable: bool,
}

impl SharePartition {
    /// How many offsets from `from` on must be read to find so many that are available.
    pub fn reach(&self, from: i64, mut wanted: i64) -> i64 {
        for (offsets, _) in
            self.records.pieces(from..i64::MAX).filter(|(_, standing)| is_available(*standing))
        {
            if offsets.end - offsets.start >= wanted {
                return offsets.start - from + wanted;
            }
            wanted -= offsets.end - offsets.start;
        }
        wanted
    }

    /// `batches` are what the log has from `from` on, so an offset between them has been compacted away.
    pub fn acquire(
        &mut self,
        from: i64,
        batches: &[BatchSpan],
        appetite: &Appetite,
        now_ms: i64,
        rules: &Rules,
    ) -> Vec<AcquiredRecords> {
        let (mut runs, mut wanted, mut at) = (Vec::<AcquiredRecords>::new(), appetite.max_records, from);
        let until_ms = now_ms + rules.lock_ms;
        for batch in batches {
            if wanted <= 0 || at >= self.end && self.room(rules) <= 0 {
                break;
            }
            let skipped_end = if batch.is_deliverable { batch.offsets.start } else { batch.offsets.end };
            if skipped_end > at {
                self.skip(at..skipped_end);
            }
            at = at.max(skipped_end).max(self.start);
            while wanted > 0
                && let Some((offsets, deliveries)) = self.next_available(at..batch.offsets.end)
            {
                let (limit, ration) =
                    (self.end.max(self.start + rules.max_in_flight), ration(batch, deliveries, rules));
                if offsets.start >= limit || ration.is_some() && !runs.is_empty() {
                    wanted = 0;
                    break;
                }
                let most = if appetite.is_exact { wanted.min(limit - offsets.start) } else { i64::MAX };
                let count = (offsets.end - offsets.start).min(most).min(ration.unwrap_or(most));
                (at, wanted) = (offsets.start + count, if ration.is_some() { 0 } else { wanted - count });
                let (state, delivery_count) = (
                    State::Acquired { member: appetite.member.clone(), until_ms },
                    deliveries.saturating_add(1),
                );
                self.records.set(offsets.start..at, Standing { state, deliveries: delivery_count });
                self.end = self.end.max(at);
                let continues = |run: &&mut AcquiredRecords| {
                    let has_room =
                        appetite.is_exact || offsets.start - run.first_offset < appetite.run_records;
                    run.last_offset + 1 == offsets.start && run.delivery_count == delivery_count && has_room
                };
                match runs.last_mut().filter(continues) {
                    Some(run) => run.last_offset = at - 1,
                    None => runs.push(AcquiredRecords {
                        first_offset: offsets.start,
                        last_offset: at - 1,
                        delivery_count,
                    }),
                }
            }
            at = at.max(batch.offsets.end);
        }
        if !runs.is_empty() {
            self.next_expiry_ms = Some(self.next_expiry_ms.unwrap_or(until_ms).min(until_ms));
        }
        runs
    }

    /// With how often they have been delivered.
    fn next_available(&self, offsets: Range<i64>) -> Option<(Range<i64>, i16)> {
        let (offsets, standing) =
            self.records.pieces(offsets).find(|(_, standing)| is_available(*standing))?;
        Some((offsets, standing.map_or(0, |standing| standing.deliveries)))
    }
}

/// Records that keep coming back are delivered apart from others, and fewer of their batch each time, so that one that
/// kills its consumer does not take its neighbours with it. `None` for those that are not suspect yet.
fn ration(batch: &BatchSpan, deliveries: i16, rules: &Rules) -> Option<i64> {
    match deliveries.saturating_sub(((rules.max_deliveries + 1) / 2).max(2)) {
        ..0 => None,
        _ if deliveries >= rules.max_deliveries - 1 => Some(1),
        beyond => Some(((batch.offsets.end - batch.offsets.start) >> (beyond + 1)).max(1)),
    }
}
