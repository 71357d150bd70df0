//! Fetch: finds the partitions that a request or its session names, reads them, and waits if there is too little.

mod asker;
mod encode;
mod partition;
mod reading;
mod remote;
mod sessions;

use std::ops::RangeInclusive;
use std::time::Duration;

use bytes::Bytes;
use klamm_protocol::codes::{READ_COMMITTED, READ_UNCOMMITTED};
use klamm_protocol::messages::FetchRequest;
use klamm_protocol::{KafkaError, wire};
use tokio::time::Instant;

use encode::Response;
use partition::Fetched;
use reading::Reading;
pub use sessions::FetchSessions;

use super::Call;
use crate::connection::{Closed, Output};

pub const VERSIONS: RangeInclusive<i16> = 4..=18;

const FIRST_VERSION_WITH_IDS: i16 = 13;
const FIRST_VERSION_WITH_LEADER_HINTS: i16 = 16;

pub async fn answer(call: &Call, mut body: Bytes, output: &mut Output) -> Result<(), Closed> {
    let request: FetchRequest = call.hear(wire::decode(&mut body, call.version)?)?;
    let deadline = Instant::now() + Duration::from_millis(request.max_wait_ms.max(0) as u64);
    let mut response =
        Response { read_committed: request.isolation_level == READ_COMMITTED, ..Response::default() };
    match call.node.fetch_sessions.open(&request, call.version, &call.standing.tenant.name) {
        Err(error) => response.error = Some(error),
        Ok((_, wanted)) if !matches!(request.isolation_level, READ_UNCOMMITTED | READ_COMMITTED) => {
            response.error = Some(KafkaError::InvalidRequest);
            // Older clients look for errors in the partitions only.
            let told = wanted.into_iter().filter(|_| call.version < FIRST_VERSION_WITH_IDS);
            response
                .partitions
                .extend(told.map(|wanted| Fetched::failed(wanted.key, KafkaError::InvalidRequest)));
        }
        Ok((session, wanted)) => {
            call.node.settled().await;
            let reading = Reading::new(call, &request, wanted).await;
            let is_withheld;
            (response.partitions, is_withheld) = reading.within_quotas(deadline).await;
            response.session_id = match is_withheld {
                true => session.id(),
                false => call.node.fetch_sessions.conclude(
                    session,
                    &call.standing.tenant.name,
                    reading.wanted(),
                    &mut response.partitions,
                ),
            };
            response.throttle_time_ms = call.pause_ms();
            response
                .partitions
                .sort_by_key(|it| it.is_refused().then_some(it.error != Some(KafkaError::UnknownTopicId)));
        }
    }
    if call.version >= FIRST_VERSION_WITH_LEADER_HINTS {
        name_leaders(call, &mut response);
    }
    call.apis.count_errors(call.key, &response);
    response.encode(output, call.version, &call.standing.reach).await
}

fn name_leaders(call: &Call, response: &mut Response) {
    for fetched in &mut response.partitions {
        if let Some(KafkaError::NotLeaderOrFollower | KafkaError::FencedLeaderEpoch) = fetched.error
            && let Ok(topic) = fetched.key.topic.find(&call.node.image())
        {
            fetched.current_leader = response.leaders.add(call, topic, fetched.key.index);
        }
    }
}
