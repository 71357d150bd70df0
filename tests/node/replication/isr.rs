//! Who must have a record before it counts, and what becomes of one that never did.

use std::os::unix::fs::FileExt;

use klamm_actors::telemetry::restart_obstacles;
use klamm_protocol::KafkaError::{NotEnoughReplicas, RequestTimedOut};
use klamm_protocol::NodeId;
use tokio::time::sleep;

use super::brokers::{Brokers, SHORT_LAG};
use crate::disk::{Position, TOPIC};
use crate::fixture::{A_WHILE, until};

#[tokio::test]
async fn a_record_is_neither_acknowledged_nor_seen_until_every_member_has_written_it() {
    let brokers = Brokers::with_topic(&[], &[]).await;
    brokers[3].disk.writes.set(Position::Hold);
    assert_eq!(brokers[1].client.produce_with(-1, 200, TOPIC, 1, "second").await, Err(RequestTimedOut));
    assert_eq!(brokers[1].client.produce_with(1, 200, TOPIC, 2, "third").await, Ok(2));
    assert_eq!(brokers[1].client.values(TOPIC).await.unwrap(), ["first"]);

    brokers[3].disk.writes.set(Position::Pass);
    assert_eq!([brokers.produce(1, "second").await, brokers.produce(2, "third").await], [1, 2]);
    assert_eq!(brokers[1].client.values(TOPIC).await.unwrap(), ["first", "second", "third"]);
    brokers.await_equal_segments().await;
}

#[tokio::test]
async fn laggards_leave_the_isr_and_below_the_minimum_nothing_is_committed() {
    let brokers = Brokers::with_topic(&SHORT_LAG, &[("min.insync.replicas", "2")]).await;
    brokers[3].disk.writes.set(Position::Hold);
    brokers.produce(1, "second").await;
    brokers.await_isr(&[1, 2]).await;

    brokers[2].disk.writes.set(Position::Hold);
    assert_eq!(brokers[1].client.produce_with(1, 0, TOPIC, 2, "third").await, Ok(2));
    brokers.await_isr(&[1]).await;
    assert_eq!(brokers[1].client.produce(TOPIC, 3, "refused").await, Err(NotEnoughReplicas));
    assert_eq!(brokers[1].client.values(TOPIC).await.unwrap(), ["first", "second"]);

    [2, 3].into_iter().for_each(|id| brokers[id].disk.writes.set(Position::Pass));
    brokers.await_isr(&[1, 2, 3]).await;
    assert_eq!(brokers.produce(3, "fourth").await, 3);
    brokers.await_equal_segments().await;
}

#[tokio::test]
async fn a_former_leader_drops_what_its_successor_never_had() {
    let mut brokers = Brokers::with_topic(&[], &[("min.insync.replicas", "2")]).await;
    brokers.stop(3).await;
    brokers.stop(2).await;
    assert_eq!(brokers[1].client.produce_with(1, 0, TOPIC, 1, "uncommitted").await, Ok(1));
    brokers.stop(1).await;

    brokers.start(2).await;
    brokers.await_partition("the eligible replica to lead", |it| it.leader == Some(NodeId(2))).await;
    brokers.start(3).await;
    brokers.await_isr(&[2, 3]).await;
    assert_eq!(brokers.produce(1, "second").await, 1);
    brokers.start(1).await;
    brokers.await_isr(&[1, 2, 3]).await;
    brokers.await_equal_segments().await;
    assert_eq!(brokers[2].client.values(TOPIC).await.unwrap(), ["first", "second"]);
    assert_eq!(brokers[1].standing(crate::fixture::REPLICA), ("running", 0));
}

#[tokio::test]
async fn a_batch_that_arrives_damaged_is_not_copied() {
    let mut brokers = Brokers::with_topic(&[], &[]).await;
    brokers.stop(3).await;
    brokers.produce(1, "second").await;
    let segment = std::fs::File::options().write(true).open(brokers[1].segment()).unwrap();
    let last_letter = segment.metadata().unwrap().len() - 2;
    segment.write_all_at(b"?", last_letter).unwrap();
    brokers.start(3).await;
    let has_fetched = || !brokers[3].running.node().render_metrics().contains("fetched_bytes_total 0");
    until("the batch to be fetched", || has_fetched().then_some(())).await;
    sleep(A_WHILE).await;
    assert_eq!(brokers.replica(3).cell.written_end().0, 1);

    segment.write_all_at(b"d", last_letter).unwrap();
    brokers.await_isr(&[1, 2, 3]).await;
    brokers.await_equal_segments().await;
}

#[tokio::test]
async fn a_restart_is_unsafe_while_another_member_is_down_though_the_controller_has_not_noticed() {
    let mut brokers =
        Brokers::with_topic(&[("broker.session.timeout.ms", "60000")], &[("min.insync.replicas", "2")]).await;
    while !restart_obstacles(brokers[1].running.node()).await.is_empty() {}
    brokers.crash(3);
    assert_eq!(
        restart_obstacles(brokers[1].running.node()).await,
        ["orders-0 would have 1 of the 2 in-sync replicas that it needs."]
    );
    assert_eq!(brokers.replica(1).terms().partition.isr.len(), 3);
}

#[tokio::test]
async fn a_follower_that_has_caught_up_joins_without_waiting_for_its_throttle() {
    let mut brokers = Brokers::with_topic(&[("klamm.replication.catch.up.byte.rate", "1")], &[]).await;
    brokers.stop(3).await;
    brokers.produce(1, &"x".repeat(10_000)).await;
    brokers.start(3).await;
    brokers.await_isr(&[1, 2, 3]).await;
}
