//! Adds the records of the remote tier to a fetch, without holding up those of a local tail.

use std::pin::pin;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use klamm_config::limits::tiering::{MAX_REMOTE_RESPONSE_BYTES, REMOTE_GRACE};
use klamm_protocol::KafkaError;

use super::partition::Fetched;
use crate::api::Call;
use crate::replica::ReplicaHandle;

/// It stops waiting for the store soon after another partition has records, which `news` tells.
pub(super) async fn complete(
    call: &Call,
    replicas: &[Result<Arc<ReplicaHandle>, KafkaError>],
    fetched: &mut [Fetched],
    news: impl Future<Output = ()>,
) {
    let mut has_records = fetched.iter().any(|it| it.records.is_some());
    let waits = !has_records && call.park();
    let mut reads: FuturesUnordered<_> = (fetched.iter_mut().zip(replicas).enumerate())
        .filter_map(|(at, (slot, replica))| Some((at, slot.remote.take()?, replica.as_ref().ok()?)))
        .map(|(at, read, replica)| async move {
            (at, replica, read.max_bytes, read.run(&call.node, replica).await)
        })
        .collect();
    let mut enough = pin!(async {
        if waits {
            news.await;
        }
        tokio::time::sleep(REMOTE_GRACE).await;
    });
    let (mut oversized, mut bytes) = (None, 0);
    while bytes < MAX_REMOTE_RESPONSE_BYTES {
        let (at, replica, max_bytes, outcome) = tokio::select! {
            biased;
            read = reads.next() => match read {
                Some(read) => read,
                None => break,
            },
            () = &mut enough => break,
        };
        match outcome {
            Ok(Some(records)) if records.0.first_batch_bytes() > max_bytes => {
                _ = oversized.get_or_insert((at, replica, records))
            }
            Ok(Some((region, aborted))) => {
                bytes += region.len();
                (fetched[at].records, fetched[at].aborted, has_records) =
                    (Some((region, replica.clone())), aborted, true);
            }
            Ok(None) => {}
            Err(error) => fetched[at] = Fetched::failed(fetched[at].key.clone(), error),
        }
    }
    // As with local records, only a response's one batch may exceed its limit.
    if let Some((at, replica, (region, aborted))) = oversized.filter(|_| !has_records) {
        (fetched[at].records, fetched[at].aborted) = (Some((region, replica.clone())), aborted);
    }
}
