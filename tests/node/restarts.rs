//! The rules that let an actor restart inside one leader epoch without losing or repeating a write.

use std::io::ErrorKind;

use klamm_protocol::KafkaError::{KafkaStorageError, NotLeaderOrFollower};
use tokio::time::sleep;

use crate::disk::{Position, TOPIC};
use crate::fixture::{A_WHILE, Fixture, REPLICA, until};

#[tokio::test]
async fn a_successor_waits_for_the_write_that_its_predecessor_left_on_the_disk() {
    for victim in [REPLICA, "/disks/0", "/disks", "/broker/partitions"] {
        let node = Fixture::with_topic(&[]).await;
        node.disk.writes.set(Position::Hold);
        let first = tokio::spawn(node.client.produce(TOPIC, 0, "first"));
        until("the write to reach the disk", || (node.disk.writes.calls() == 1).then_some(())).await;
        node.kill(victim);
        assert_eq!(first.await.unwrap(), Err(NotLeaderOrFollower), "{victim}");
        sleep(A_WHILE).await;
        assert_eq!(node.standing(REPLICA).0, "starting", "{victim}");

        node.disk.writes.set(Position::Pass);
        while node.client.produce(TOPIC, 1, "second").await == Err(NotLeaderOrFollower) {}
        assert_eq!(node.client.produce(TOPIC, 0, "first").await, Ok(0), "{victim}");
        assert_eq!(node.client.values(TOPIC).await.unwrap(), ["first", "second"], "{victim}");
    }
}

#[tokio::test]
async fn each_of_a_producers_last_five_batches_is_known_after_a_restart_from_a_snapshot() {
    let node = Fixture::with_topic(&[]).await;
    for sequence in 0..6 {
        node.client.produce(TOPIC, sequence, "value").await.unwrap();
    }
    let Fixture { running, dir, .. } = node;
    running.stop().await;
    let node = Fixture::on(dir).await;
    for sequence in 1..7 {
        assert_eq!(node.client.produce(TOPIC, sequence, "value").await, Ok(sequence.into()));
    }
    assert_eq!(node.client.values(TOPIC).await.unwrap().len(), 7);
}

#[tokio::test]
async fn a_log_that_has_lost_its_end_is_not_served_and_the_stop_is_not_called_clean() {
    let node = Fixture::with_topic(&[]).await;
    node.client.produce(TOPIC, 0, "kept").await.unwrap();
    let kept_bytes = node.segment().metadata().unwrap().len();
    node.client.produce(TOPIC, 1, "lost").await.unwrap();
    std::fs::File::options().write(true).open(node.segment()).unwrap().set_len(kept_bytes).unwrap();
    node.kill(REPLICA);
    node.await_standing(REPLICA, ("quarantined", 1)).await;
    assert_eq!(node.client.produce(TOPIC, 2, "next").await, Err(KafkaStorageError));
    assert_eq!(node.client.values(TOPIC).await, Err(KafkaStorageError));
    assert_eq!(node.client.fetch(TOPIC, 5, 0).await, Err(NotLeaderOrFollower));

    node.running.stop().await;
    let is_clean = |dir: &str| node.dir.path().join(dir).join(".kafka_cleanshutdown").exists();
    assert_eq!([is_clean("first"), is_clean("second")], [false, true]);
}

#[tokio::test]
async fn a_disks_replicas_restart_with_it_and_no_others_do() {
    let node = Fixture::with_topic(&[]).await;
    node.client.create_topic("other", &[]).await;
    node.client.produce("other", 0, "value").await.unwrap();
    node.kill("/disks/0");
    node.await_standing(REPLICA, ("running", 1)).await;
    assert_eq!(node.standing("/broker/partitions/default/other-0"), ("running", 0));
}

#[tokio::test]
async fn a_failed_fsync_is_never_retried_and_costs_one_directory() {
    let node = Fixture::with_topic(&[("flush.messages", "1")]).await;
    node.client.create_topic("other", &[]).await;
    node.client.create_topic("neighbour", &[]).await;
    node.disk.syncs.set(Position::Fail(ErrorKind::Other));
    assert_eq!(node.client.produce(TOPIC, 0, "doubtful").await, Err(KafkaStorageError));
    node.disk.syncs.set(Position::Pass);

    let neighbour = || node.standing("/broker/partitions/default/neighbour-0").0;
    until("the neighbour to be quarantined", || (neighbour() == "quarantined").then_some(())).await;
    assert_eq!(node.client.produce(TOPIC, 0, "doubtful").await, Err(KafkaStorageError));
    assert_eq!(node.client.produce("other", 0, "value").await, Ok(0));
    node.running.stop().await;
    assert_eq!(node.disk.syncs.calls(), 0);
}

#[tokio::test]
async fn a_stop_finishes_the_write_that_is_under_way() {
    let Fixture { running, client, disk, dir } = Fixture::with_topic(&[]).await;
    disk.writes.set(Position::Hold);
    let _cut_off = tokio::spawn(client.produce(TOPIC, 0, "late"));
    until("the write to reach the disk", || (disk.writes.calls() == 1).then_some(())).await;
    let stopping = tokio::spawn(running.stop());
    sleep(A_WHILE).await;
    disk.writes.set(Position::Pass);
    stopping.await.unwrap();
    assert!(dir.path().join("first/.kafka_cleanshutdown").exists());
    assert_eq!(Fixture::on(dir).await.client.values(TOPIC).await.unwrap(), ["late"]);
}
