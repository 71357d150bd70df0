//! Fetch: finds the partitions that a request or its session names, reads them, and waits if there is too little.

mod encode;
mod partition;
mod reading;
mod sessions;

use std::ops::RangeInclusive;
use std::time::Duration;

use bytes::Bytes;
use klamm_protocol::messages::FetchRequest;
use klamm_protocol::{KafkaError, wire};
use tokio::time::Instant;

use encode::Response;
use reading::Reading;
pub use sessions::FetchSessions;

use super::Call;
use crate::connection::{Closed, Output};

pub const VERSIONS: RangeInclusive<i16> = 4..=18;

const FIRST_VERSION_WITH_IDS: i16 = 13;

pub async fn answer(call: &Call, mut body: Bytes, output: &mut Output) -> Result<(), Closed> {
    let request: FetchRequest = wire::decode(&mut body, call.version)?;
    let deadline = Instant::now() + Duration::from_millis(request.max_wait_ms.max(0) as u64);
    let mut response = Response { read_committed: request.isolation_level == 1, ..Response::default() };
    match call.node.fetch_sessions.open(&request, call.version) {
        Err(error) => response.error = Some(error),
        Ok((_, wanted)) if !matches!(request.isolation_level, 0 | 1) => {
            let refused =
                wanted.into_iter().map(|it| partition::Fetched::failed(it.key, KafkaError::InvalidRequest));
            (response.error, response.partitions) = (Some(KafkaError::InvalidRequest), refused.collect());
        }
        Ok((session, wanted)) => {
            call.node.settled().await;
            let reading = Reading::new(call, &request, wanted);
            response.partitions = reading.until_enough(call, deadline).await;
            response.session_id =
                call.node.fetch_sessions.conclude(session, reading.wanted(), &mut response.partitions);
        }
    }
    call.apis.count_errors(call.key, &response);
    response.encode(output, call.version).await;
    Ok(())
}
