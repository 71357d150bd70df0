//! What clients see of a node whose disk is slow or full.

use std::io::ErrorKind;

use klamm_protocol::KafkaError::KafkaStorageError;
use tokio::time::sleep;

use crate::disk::{Position, TOPIC};
use crate::fixture::{A_WHILE, Fixture, until};

#[tokio::test]
async fn records_come_back_whole_in_every_layout_whether_copied_or_sent_from_the_file() {
    let node = Fixture::with_topic(&[]).await;
    let values = ["small".to_owned(), "large".repeat(100_000)];
    for count in 1..=2 {
        node.client.produce(TOPIC, count as i32 - 1, &values[count - 1]).await.unwrap();
        for version in 4..=12 {
            assert!(node.client.fetch(TOPIC, version, 0).await.unwrap() == values[..count], "v{version}");
        }
    }
}

#[tokio::test]
async fn with_flush_messages_a_write_is_neither_acknowledged_nor_read_before_its_fsync() {
    let node = Fixture::with_topic(&[("flush.messages", "1")]).await;
    node.disk.syncs.set(Position::Hold);
    let (write, read) = (
        tokio::spawn(node.client.produce(TOPIC, 0, "value")),
        tokio::spawn(node.client.fetch(TOPIC, 12, 600_000)),
    );
    until("the fsync to begin", || (node.disk.syncs.calls() == 1).then_some(())).await;
    let retry = tokio::spawn(node.client.produce(TOPIC, 0, "value"));
    sleep(A_WHILE).await;
    assert!(!write.is_finished() && !retry.is_finished() && !read.is_finished());
    node.disk.syncs.set(Position::Pass);
    assert_eq!([write.await.unwrap(), retry.await.unwrap()], [Ok(0), Ok(0)]);
    assert_eq!(read.await.unwrap().unwrap(), ["value"]);
}

#[tokio::test]
async fn a_stuck_write_holds_up_neither_readers_nor_metadata_nor_another_directory() {
    let node = Fixture::with_topic(&[]).await;
    node.client.produce(TOPIC, 0, "early").await.unwrap();
    node.disk.writes.set(Position::Hold);
    let stuck = tokio::spawn(node.client.produce(TOPIC, 1, "stuck"));
    until("the write to reach the disk", || (node.disk.writes.calls() == 1).then_some(())).await;
    assert_eq!(node.client.values(TOPIC).await.unwrap(), ["early"]);
    node.client.create_topic("other", &[]).await;
    assert_eq!(node.client.produce("other", 0, "value").await, Ok(0));
    node.disk.writes.set(Position::Pass);
    assert_eq!(stuck.await.unwrap(), Ok(1));
}

#[tokio::test]
async fn a_write_that_met_a_full_disk_is_stored_once_when_there_is_space() {
    let node = Fixture::with_topic(&[]).await;
    node.client.produce(TOPIC, 0, "early").await.unwrap();
    node.disk.writes.set(Position::Fail(ErrorKind::StorageFull));
    for _ in 0..2 {
        assert_eq!(node.client.produce(TOPIC, 1, "late").await, Err(KafkaStorageError));
    }
    assert_eq!(node.client.values(TOPIC).await.unwrap(), ["early"]);
    node.disk.writes.set(Position::Pass);
    while node.client.produce(TOPIC, 1, "late").await == Err(KafkaStorageError) {
        sleep(A_WHILE).await;
    }
    assert_eq!(node.client.values(TOPIC).await.unwrap(), ["early", "late"]);
}

#[tokio::test]
async fn a_topic_that_is_made_again_gets_nothing_of_a_write_to_the_old_one() {
    let node = Fixture::with_topic(&[]).await;
    node.disk.writes.set(Position::Hold);
    let old = tokio::spawn(node.client.produce(TOPIC, 0, "old"));
    until("the write to reach the disk", || (node.disk.writes.calls() == 1).then_some(())).await;
    node.client.delete_topic(TOPIC).await;
    assert!(old.await.unwrap().is_err());
    node.client.create_topic(TOPIC, &[]).await;
    let new = tokio::spawn(node.client.produce(TOPIC, 0, "new"));
    sleep(A_WHILE).await;
    node.disk.writes.set(Position::Pass);
    assert_eq!(new.await.unwrap(), Ok(0));
    assert_eq!(node.client.values(TOPIC).await.unwrap(), ["new"]);
}
