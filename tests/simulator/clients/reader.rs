//! `read_committed` consumers of the journal and the table, which read from leaders and from followers.

use std::collections::BTreeSet;

use klamm_protocol::batch::{Marker, batches};
use klamm_protocol::messages::DeleteRecordsRequest;
use klamm_protocol::messages::delete_records_request::{DeleteRecordsPartition, DeleteRecordsTopic};
use klamm_protocol::messages::fetch_response::PartitionData;
use klamm_protocol::{KafkaError, NodeId};

use super::client::{Client, REQUEST_TIMEOUT_MS};
use super::consumer::{Isolation, fetch_from, start_of};
use crate::checkers::Fetched;
use crate::workload::{JOURNAL, Place, Trimming};
use crate::world::{one_in, pause};

/// Now and then it looks back, at what the cleaner may be working on.
pub async fn follow(mut client: Client, place: Place) {
    let deletes = place.topic == JOURNAL && client.cluster.plan.workload.trimming == Trimming::DeleteRecords;
    let mut position = 0;
    loop {
        let route = client.route(place).await;
        let broker = fastrand::choice(&route.replicas).copied().filter(|_| one_in(3)).unwrap_or(route.leader);
        let from = if one_in(4) { fastrand::i64(0..=position) } else { position };
        match fetch(&mut client, place, broker, from).await {
            Some((fetched, _)) => position = position.max(fetched.offsets.end),
            None => client.back_off().await,
        }
        if deletes && one_in(8) {
            delete_before(&mut client, place, fastrand::i64(0..=position)).await;
        }
        pause(0..1000).await;
    }
}

/// Each replica is read, since each is cleaned by itself.
pub async fn read_all(client: &mut Client, place: Place) {
    let (checkers, image) = (client.cluster.checkers.clone(), client.cluster.image());
    let partition = image.topic(place.topic).and_then(|topic| topic.partition(place.index));
    for &broker in &partition.expect("it is never deleted").replicas {
        let (mut position, mut fetches) = (0, Vec::new());
        loop {
            let Some((fetched, end)) = fetch(client, place, broker, position).await else {
                client.back_off().await;
                continue;
            };
            position = fetched.offsets.end;
            fetches.push(fetched);
            if end.is_some_and(|end| position >= end) {
                break;
            }
        }
        let mut history = checkers.history.lock();
        history.see_fetched(place, &Fetched { offsets: position..i64::MAX, batches: Vec::new() });
        if place == Place::TABLE {
            history.check_table(broker, &fetches);
        }
    }
}

/// Gives the high watermark too, unless it had to go on to the log's start.
async fn fetch(
    client: &mut Client,
    place: Place,
    broker: NodeId,
    from: i64,
) -> Option<(Fetched, Option<i64>)> {
    let route = client.route(place).await;
    let answer = fetch_from(client, &route, broker, from, Isolation::Committed).await?;
    match KafkaError::try_from_code(answer.error_code) {
        None => {
            let (end, fetched) = (answer.high_watermark, sort_out(from, answer));
            client.cluster.checkers.history.lock().see_fetched(place, &fetched);
            Some((fetched, Some(end)))
        }
        Some(KafkaError::OffsetOutOfRange) => {
            let start = start_of(client, &route, broker).await.filter(|&start| start > from)?;
            client.cluster.checkers.history.lock().see_start(place, start);
            Some((Fetched { offsets: start..start, batches: Vec::new() }, None))
        }
        Some(_) => None,
    }
}

/// As Java's consumer does: a producer's batches are skipped from a listed offset until its next abort marker.
fn sort_out(from: i64, answer: PartitionData) -> Fetched {
    let (mut listed, mut aborting) = (answer.aborted_transactions.unwrap_or_default(), BTreeSet::new());
    let mut fetched = Fetched { offsets: from..from, batches: Vec::new() };
    for batch in batches(answer.records.unwrap_or_default()).map_while(Result::ok) {
        let begun = listed.extract_if(.., |aborted| aborted.first_offset <= batch.last_offset().0);
        aborting.extend(begun.map(|aborted| aborted.producer_id.0));
        fetched.offsets.end = fetched.offsets.end.max(batch.next_offset().0);
        if let Some(marker) = Marker::of(&batch).expect("a marker is sound").filter(|marker| !marker.commits)
        {
            aborting.remove(&marker.producer.0);
        }
        if !batch.is_control() {
            let producer = batch.producer_id().filter(|_| batch.is_transactional());
            fetched.batches.push((batch, producer.is_some_and(|id| aborting.contains(&id.0))));
        }
    }
    fetched
}

async fn delete_before(client: &mut Client, place: Place, offset: i64) {
    let partition = DeleteRecordsPartition::default().with_partition_index(place.index).with_offset(offset);
    let topic = DeleteRecordsTopic::default().with_name(place.topic_name()).with_partitions(vec![partition]);
    let request =
        DeleteRecordsRequest::default().with_topics(vec![topic]).with_timeout_ms(REQUEST_TIMEOUT_MS);
    client.cluster.checkers.history.lock().allow_deletion(place, offset);
    let leader = client.route(place).await.leader;
    client.call(leader, &request, 2).await;
}
