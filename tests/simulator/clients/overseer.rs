//! An operator who watches the groups finish, once faults have stopped.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use klamm_protocol::batch::{Record, batches};
use klamm_protocol::messages::share_groups::AskedGroup;
use klamm_protocol::messages::{
    ConsumerGroupDescribeRequest, DescribeShareGroupOffsetsRequest, ShareGroupDescribeRequest,
    StreamsGroupDescribeRequest,
};
use tokio::time::Instant;

use super::client::{Client, Role};
use super::consumer::{Isolation, fetch_from};
use crate::checkers::{ALL_END, CONVERGES, Description, broken};
use crate::cluster::Cluster;
use crate::workload::{Family, LEDGER, Place};
use crate::world::pause;

/// Far more than a session, than the pause before a share partition is initialized again, and than a quarantine.
const PATIENCE: Duration = Duration::from_secs(75);

/// Every group converges, and the share group gets through the ledger.
pub async fn await_groups(cluster: &Arc<Cluster>) {
    let mut client = Client::of(cluster);
    for family in Family::ALL {
        until(CONVERGES, async || {
            let group = describe(&mut client, family)
                .await
                .ok_or(format!("{} cannot be described", family.group()))?;
            cluster.checkers.owners.lock().check_converged(family, &group, &cluster.image())
        })
        .await;
    }
    until(ALL_END, async || match lags(&mut client).await {
        Some(lags)
            if lags.len() == cluster.plan.partitions as usize && lags.iter().all(|it| it.is_none()) =>
        {
            Ok(())
        }
        lags => Err(format!("the share group stays at {lags:?}")),
    })
    .await;
}

/// The share group's progress has outlived its coordinators, and accounts for every record.
pub async fn audit(client: &mut Client) {
    while lags(client).await.is_none() {
        client.back_off().await;
    }
    let cluster = client.cluster.clone();
    if cluster.plan.groups().has_dead_letters {
        read_letters(client).await;
    }
    cluster.checkers.deliveries.lock().check_finished(cluster.plan.groups());
}

async fn until(invariant: &str, mut check: impl AsyncFnMut() -> Result<(), String>) {
    let deadline = Instant::now() + PATIENCE;
    while let Err(obstacle) = check().await {
        if Instant::now() >= deadline {
            broken(invariant, obstacle);
        }
        pause(200..400).await;
    }
}

async fn describe(client: &mut Client, family: Family) -> Option<Description> {
    let coordinator = client.find_coordinator(Role::Group, family.group()).await;
    macro_rules! ask {
        ($request:ty) => {{
            let request = <$request>::default().with_group_ids(vec![family.group().into()]);
            let group = client.call(coordinator, &request, 1).await?.groups.pop()?;
            (group.error_code == 0).then(|| Description {
                state: group.group_state.to_string(),
                epoch: group.group_epoch,
                members: group.members.iter().map(|member| member.member_id.to_string()).collect(),
            })
        }};
    }
    match family {
        Family::Consumer => ask!(ConsumerGroupDescribeRequest),
        Family::Streams => ask!(StreamsGroupDescribeRequest),
        Family::Share => ask!(ShareGroupDescribeRequest),
    }
}

/// For each partition of the ledger that has state: its start and its lag, unless it has been read to its end.
async fn lags(client: &mut Client) -> Option<Vec<Option<(i64, i64)>>> {
    let (cluster, group) = (client.cluster.clone(), Family::Share.group());
    let request = DescribeShareGroupOffsetsRequest {
        groups: vec![AskedGroup { group_id: group.into(), topics: None }],
    };
    let coordinator = client.find_coordinator(Role::Group, group).await;
    let topics = client.call(coordinator, &request, 1).await?.groups.pop()?.topics;
    let mut lags = Vec::new();
    for it in topics.into_iter().find(|topic| topic.topic_name.as_str() == LEDGER)?.partitions {
        if it.error_code != 0 {
            return None;
        }
        cluster.checkers.deliveries.lock().see_start(it.partition_index, it.start_offset);
        let is_through =
            it.lag == 0 && it.start_offset >= cluster.checkers.records.lock().end(it.partition_index);
        lags.push((!is_through).then_some((it.start_offset, it.lag)));
    }
    Some(lags)
}

async fn read_letters(client: &mut Client) {
    let mut position = 0;
    loop {
        let route = client.route(Place::DEAD_LETTERS).await;
        let answer = fetch_from(client, &route, route.leader, position, Isolation::Uncommitted).await;
        let Some(answer) = answer.filter(|it| it.error_code == 0) else {
            client.back_off().await;
            continue;
        };
        for batch in batches(answer.records.unwrap_or_default()).map_while(Result::ok) {
            batch
                .records(usize::MAX)
                .expect("a batch is sound")
                .for_each(|it| see_letter(&client.cluster, it));
            position = batch.next_offset().0;
        }
        if position >= answer.high_watermark {
            return;
        }
    }
}

fn see_letter(cluster: &Cluster, letter: Record) {
    let text = |bytes: Option<&[u8]>| String::from_utf8_lossy(bytes.unwrap_or_default()).into_owned();
    let headers: BTreeMap<_, _> =
        letter.headers.map(|(key, value)| (text(Some(&key)), text(value.as_deref()))).collect();
    let number =
        |name: &str| headers[&format!("__dlq.errors.{name}")].parse::<i64>().expect("it is a number");
    let (partition, offset, groups) = (number("partition") as i32, number("offset"), cluster.plan.groups());
    cluster.checkers.deliveries.lock().see_letter(partition, offset, number("delivery.count") as i16, groups);
    if groups.copies_records {
        cluster.checkers.records.lock().see_read(partition, offset, &text(letter.value.as_deref()));
    }
}
