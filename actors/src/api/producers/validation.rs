//! Checks a request's batches: in place when that is quick, and otherwise off the threads that run actors.

use std::time::Duration;

use bytes::Bytes;
use klamm_config::limits::network::{
    MAX_INLINE_CODEC_BYTES, MAX_INLINE_DECOMPRESSED_BYTES, QUICK_CODEC_FACTOR,
};
use klamm_config::limits::tenants::WORKER_SLICE;
use klamm_protocol::KafkaError;
use klamm_protocol::batch::{self, Rejection, Rules, ValidBatch};
use tokio::time::Instant;

use crate::api::Call;
use crate::runtime::now_ms;

/// For the batches of one request.
pub struct Validator {
    now_ms: i64,
    /// The compressed bytes that may still be checked in place.
    inline_bytes: usize,
    /// On such checks, since other tasks last had their turn.
    spent: Duration,
}

impl Validator {
    pub fn new() -> Self {
        Self { now_ms: now_ms(), inline_bytes: MAX_INLINE_CODEC_BYTES, spent: Duration::ZERO }
    }

    pub async fn validate(
        &mut self,
        call: &Call,
        records: Bytes,
        rules: Rules,
    ) -> Result<ValidBatch, Rejection> {
        let now_ms = self.now_ms;
        if !batch::needs_codec(&records, &rules) {
            return batch::validate(records, &rules, now_ms);
        }
        let factor = if batch::has_quick_codec(&records, &rules) { QUICK_CODEC_FACTOR } else { 1 };
        if let Some(left) = self.inline_bytes.checked_sub(records.len().div_ceil(factor)) {
            let began = Instant::now();
            self.inline_bytes = left;
            let max_decompressed_bytes = rules.max_decompressed_bytes.min(MAX_INLINE_DECOMPRESSED_BYTES);
            match batch::validate(records.clone(), &Rules { max_decompressed_bytes, ..rules }, now_ms) {
                Err(rejection) if rejection.error == KafkaError::MessageTooLarge => self.inline_bytes = 0,
                verdict => {
                    // A small batch can stand for much work, so others get their turn between two.
                    self.spent += began.elapsed();
                    if self.spent >= WORKER_SLICE {
                        self.spent = Duration::ZERO;
                        tokio::task::yield_now().await;
                    }
                    return verdict;
                }
            }
        }
        Box::pin(off_the_workers(call, move || batch::validate(records, &rules, now_ms))).await
    }
}

/// Runs work with codecs on another thread, in the turn of the sender's tenant.
async fn off_the_workers<T: Send + 'static>(call: &Call, work: impl FnOnce() -> T + Send + 'static) -> T {
    let turn = call.node.tenancy.decompression.take(&call.standing.tenant.name).await;
    let outcome = tokio::task::spawn_blocking(move || (work(), drop(turn)).0).await;
    outcome.unwrap_or_else(|failure| panic!("checking a batch failed: {failure}"))
}
