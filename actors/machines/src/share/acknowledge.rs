//! What a member says of the records that it holds.

use std::ops::Range;

use klamm_protocol::messages::share_fetch::AcknowledgementBatch;
use klamm_protocol::{ApiError, KafkaError};

use super::partition::{Cause, Rules, SharePartition, Standing, State};

/// The member found no record at this offset.
const GAP: i8 = 0;
const ACCEPT: i8 = 1;
const RELEASE: i8 = 2;
const REJECT: i8 = 3;
const RENEW: i8 = 4;

/// What can be told without the partition. A request that renews must say so.
pub fn check_acknowledgements(batches: &[AcknowledgementBatch], may_renew: bool) -> Result<(), ApiError> {
    let mut next_offset = 0;
    for AcknowledgementBatch { first_offset, last_offset, acknowledge_types: types } in batches {
        let fault = if *first_offset < next_offset || first_offset > last_offset || *last_offset == i64::MAX {
            "Its offsets are not in order."
        } else if types.len() != 1 && types.len() as i64 != last_offset - first_offset + 1 {
            "It needs one type for all of its offsets, or one for each."
        } else if types.iter().any(|&kind| !(GAP..=if may_renew { RENEW } else { REJECT }).contains(&kind)) {
            "It has a type that this request cannot have."
        } else {
            next_offset = last_offset + 1;
            continue;
        };
        return Err(ApiError::new(
            KafkaError::InvalidRequest,
            format!("An acknowledgement is malformed. {fault}"),
        ));
    }
    Ok(())
}

impl SharePartition {
    /// Takes all of them, or none. They must have passed [`check_acknowledgements`].
    pub fn acknowledge(
        &mut self,
        member: &str,
        batches: &[AcknowledgementBatch],
        now_ms: i64,
        rules: &Rules,
    ) -> Result<(), ApiError> {
        let refusal = |message| ApiError::new(KafkaError::InvalidRecordState, message);
        let mut changes = Vec::new();
        for (offsets, kind) in batches.iter().flat_map(runs) {
            if offsets.end > self.end && offsets.end > self.start {
                let error = if self.start == self.end {
                    KafkaError::InvalidRecordState
                } else {
                    KafkaError::InvalidRequest
                };
                return Err(ApiError::new(
                    error,
                    format!("The offset {} has not been delivered.", offsets.end - 1),
                ));
            } else if kind == RENEW && !rules.may_renew {
                return Err(refusal("The group's share.renew.acknowledge.enable is false.".to_owned()));
            }
            // What lies before the start is done with, as a member that repeats itself would wish.
            for (offsets, standing) in self.records.pieces(offsets.start.max(self.start)..offsets.end) {
                let Some(&Standing { state: State::Acquired { member: ref holder, .. }, deliveries }) =
                    standing.filter(|it| matches!(&it.state, State::Acquired { member: holder, .. } if **holder == *member))
                else {
                    return Err(refusal(format!("The member does not hold the offset {}. Its lock may have ended.", offsets.start)));
                };
                let state = match kind {
                    ACCEPT => State::Acknowledged,
                    RELEASE => rules.after_release(deliveries),
                    REJECT => rules.given_up(Cause::Rejected),
                    RENEW => State::Acquired { member: holder.clone(), until_ms: now_ms + rules.lock_ms },
                    _ => State::Archived,
                };
                changes.push((offsets, Standing { state, deliveries }));
            }
        }
        for (offsets, standing) in changes {
            if let State::Acquired { until_ms, .. } = standing.state {
                self.next_expiry_ms = self.next_expiry_ms.map(|next_ms| next_ms.min(until_ms));
                self.records.set(offsets, standing);
            } else {
                self.settle(offsets, standing);
            }
        }
        self.advance();
        Ok(())
    }
}

/// Each run of offsets that have one type.
fn runs(batch: &AcknowledgementBatch) -> impl Iterator<Item = (Range<i64>, i8)> {
    let mut first = batch.first_offset;
    batch.acknowledge_types.chunk_by(|a, b| a == b).map(move |same| {
        let end = if same.len() == batch.acknowledge_types.len() {
            batch.last_offset + 1
        } else {
            first + same.len() as i64
        };
        (std::mem::replace(&mut first, end)..end, same[0])
    })
}
