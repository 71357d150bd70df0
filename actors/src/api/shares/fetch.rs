//! ShareFetch: acknowledges what a member has finished, and acquires more for it.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use bytes::Bytes;
use klamm_config::{broker, group};
use klamm_protocol::messages::share_fetch::{FetchedPartition, FetchedTopic};
use klamm_protocol::messages::{ShareFetchRequest, ShareFetchResponse};
use klamm_protocol::{ApiError, KafkaError, PartitionId, TopicId, wire};
use klamm_security::quota::Kind;
use tokio::time::{Instant, sleep_until};

use super::access::{identify, leases};
use super::acknowledge::{self, by_partition};
use super::encode::{Regions, encode};
use super::gathering::{Gathering, Wish};
use super::leaders::{endpoints, leader_for};
use crate::api::Call;
use crate::api::leader_hints::LeaderHints;
use crate::api::outcome::refusal;
use crate::connection::{Closed, Output};
use crate::shares::sessions::{CLOSING_EPOCH, OPENING_EPOCH};
use crate::shares::settings_of;

pub const VERSIONS: RangeInclusive<i16> = 1..=2;

const WHOLE_BATCHES: i8 = 0;
const RECORD_LIMIT: i8 = 1;

pub async fn answer(call: &Call, mut body: Bytes, output: &mut Output) -> Result<(), Closed> {
    let request: ShareFetchRequest = call.hear(wire::decode(&mut body, call.version)?)?;
    let deadline = Instant::now() + Duration::from_millis(request.max_wait_ms.max(0) as u64);
    let fetched = call.timed(fetch(call, request, deadline)).await;
    let (mut response, regions) = fetched.unwrap_or_else(|failure| (refusal(failure), Regions::new()));
    // The records are acquired by now, so they are sent even if that overdraws the quota.
    call.charge(Kind::Fetch, regions.values().map(|(region, _)| region.len()).sum());
    response.throttle_time_ms = call.pause_ms();
    // Or the client would ask again at once.
    if response.error_code == KafkaError::ShareSessionLimitReached.code() && call.park() {
        sleep_until(deadline).await;
    }
    call.apis.count_errors(call.key, &response);
    call.tell(&mut response);
    encode(&response, &regions, output).await
}

async fn fetch(
    call: &Call,
    mut request: ShareFetchRequest,
    deadline: Instant,
) -> Result<(ShareFetchResponse, Regions), ApiError> {
    let (node, epoch, (group, member)) = (
        &call.node,
        request.share_session_epoch,
        identify(call, &request.group_id, &request.member_id).await?,
    );
    let mut acknowledgements = by_partition(std::mem::take(&mut request.topics));
    let named: Vec<_> = acknowledgements.keys().copied().collect();
    acknowledgements.retain(|_, batches| !batches.is_empty());
    check(&request, !acknowledgements.is_empty())?;
    let session = if epoch == OPENING_EPOCH {
        let (session, tie) = node.shares.sessions.open(node, group, member)?;
        call.tie(tie);
        session
    } else {
        node.shares.sessions.resume(group, member, epoch)?
    };
    let forgotten = request.forgotten_topics_data.iter().flat_map(|topic| {
        topic.partitions.iter().map(|&index| PartitionId { topic: TopicId(topic.topic_id), index })
    });
    let mut wanted = session.update(&named, forgotten)?;
    wanted.retain(|_| epoch != CLOSING_EPOCH && !request.is_renew_ack);

    if !acknowledgements.is_empty() {
        call.park();
    }
    let acknowledged = acknowledge::send(call, &session, acknowledgements, request.is_renew_ack).await;
    let settings = settings_of(node, &session.group);
    let max_bytes = request.max_bytes.clamp(0, node.settings().get(&broker::FETCH_MAX_BYTES)) as usize;
    let max_bytes = max_bytes.min(call.fetch_allowance());
    let wish = Wish {
        member: session.member.clone(),
        max_records: request.max_records.into(),
        run_records: request.batch_size.into(),
        is_exact: request.share_acquire_mode == RECORD_LIMIT,
        min_bytes: (request.min_bytes.max(0) as usize).min(max_bytes),
        max_bytes,
        reads_committed: settings.get(&group::SHARE_ISOLATION_LEVEL) == "read_committed",
    };
    let leases = leases(call, &session, &wanted).await;
    let gathered = Gathering::new(call, wish, &leases).until_some(deadline).await;
    let acknowledged = acknowledged.await;
    if epoch == CLOSING_EPOCH {
        node.shares.sessions.close(&session);
    }

    let (mut partitions, mut regions) = (BTreeMap::<_, FetchedPartition>::new(), Regions::new());
    partitions.extend(
        named.into_iter().filter(|_| epoch != CLOSING_EPOCH).map(|id| (id, FetchedPartition::default())),
    );
    for ((id, lease), gathered) in wanted.into_iter().zip(&leases).zip(gathered) {
        match (gathered, lease) {
            (Err(error), _) => partitions.entry(id).or_default().error_code = error.code(),
            (Ok(Some((region, runs))), Ok(lease)) => {
                partitions.entry(id).or_default().acquired_records = runs;
                regions.insert(id, (region, lease.replica().clone()));
            }
            (Ok(_), _) => {}
        }
    }
    for (id, outcome) in acknowledged {
        let slot = partitions.entry(id).or_default();
        if let Err(failure) = outcome {
            (slot.acknowledge_error_code, slot.acknowledge_error_message) =
                (failure.code(), failure.message.map(Into::into));
        }
    }
    let response = respond(call, partitions)
        .with_acquisition_lock_timeout_ms(settings.get(&group::SHARE_RECORD_LOCK_DURATION_MS));
    Ok((response, regions))
}

fn check(request: &ShareFetchRequest, acknowledges: bool) -> Result<(), ApiError> {
    let asks_for_records =
        [request.max_bytes, request.min_bytes, request.max_records, request.max_wait_ms] != [0; 4];
    let fault = if request.share_session_epoch == OPENING_EPOCH && acknowledges {
        "A request that opens a session cannot acknowledge."
    } else if request.is_renew_ack && asks_for_records {
        "A request that renews locks must ask for no bytes, no records and no wait."
    } else if !matches!(request.share_acquire_mode, WHOLE_BATCHES | RECORD_LIMIT) {
        "There is no such acquire mode."
    } else {
        return Ok(());
    };
    Err(ApiError::new(KafkaError::InvalidRequest, fault))
}

fn respond(call: &Call, partitions: BTreeMap<PartitionId, FetchedPartition>) -> ShareFetchResponse {
    let (mut topics, mut leaders) = (Vec::<FetchedTopic>::new(), LeaderHints::default());
    for (id, partition) in partitions {
        let error = KafkaError::try_from_code(partition.error_code)
            .or(KafkaError::try_from_code(partition.acknowledge_error_code));
        let partition = partition.with_partition_index(id.index).with_current_leader(leader_for(
            call,
            id,
            error,
            &mut leaders,
        ));
        match topics.last_mut().filter(|last| last.topic_id == id.topic.0) {
            Some(last) => last.partitions.push(partition),
            None => topics.push(FetchedTopic { topic_id: id.topic.0, partitions: vec![partition] }),
        }
    }
    ShareFetchResponse { responses: topics, node_endpoints: endpoints(&leaders), ..Default::default() }
}
