//! Replicas whose directory fails, is replaced or is changed.

use std::io::ErrorKind;
use std::path::Path;

use klamm_protocol::messages::AlterReplicaLogDirsRequest;
use klamm_protocol::messages::alter_replica_log_dirs_request::{AlterReplicaLogDir, AlterReplicaLogDirTopic};
use klamm_protocol::wire::StrBytes;
use klamm_protocol::{KafkaError, NodeId};

use super::brokers::Brokers;
use crate::disk::{Position, TOPIC};
use crate::fixture::{Fixture, until};

async fn move_to(broker: &Fixture, dir: &Path) -> Option<KafkaError> {
    let topic =
        AlterReplicaLogDirTopic::default().with_name(StrBytes::from(TOPIC).into()).with_partitions(vec![0]);
    let dir =
        AlterReplicaLogDir::default().with_path(dir.display().to_string().into()).with_topics(vec![topic]);
    let response = broker.client.call(&AlterReplicaLogDirsRequest::default().with_dirs(vec![dir]), 2).await;
    KafkaError::try_from_code(response.results[0].partitions[0].error_code)
}

fn folders_in(dir: &Path) -> Vec<String> {
    let names = dir.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.starts_with(TOPIC)).collect()
}

#[tokio::test]
async fn a_failed_directory_loses_its_leaders_and_the_other_keeps_its_own() {
    let brokers = Brokers::with_topic(&[], &[("flush.messages", "1")]).await;
    brokers[1].client.create_topic_on("other", &[1, 2], &[]).await;
    brokers[1].disk.syncs.set(Position::Fail(ErrorKind::Other));
    assert_eq!(brokers.produce(1, "second").await, 1);
    brokers.await_isr(&[2, 3]).await;
    assert_eq!(brokers[1].client.produce("other", 0, "value").await, Ok(0));
}

#[tokio::test]
async fn a_broker_comes_back_on_empty_disks() {
    let mut brokers = Brokers::with_topic(&[], &[]).await;
    brokers.stop(1).await;
    brokers.wipe(1);
    brokers.produce(1, "second").await;
    brokers.start(1).await;
    brokers.await_isr(&[1, 2, 3]).await;
    brokers.await_equal_segments().await;
    let own = brokers.replica(1).disk().id();
    brokers.await_partition("its new directory", |it| it.directory_of(NodeId(1)) == Some(own)).await;
}

#[tokio::test]
async fn a_leader_and_a_follower_move_between_directories_without_refusing_a_write() {
    let brokers = Brokers::with_topic(&[], &[]).await;
    let mut sequence = 1;
    for (id, from, to) in [(1, "first", "second"), (2, "first", "second"), (1, "second", "first")] {
        let (from, to) = (brokers[id].dir.path().join(from), brokers[id].dir.path().join(to));
        assert_eq!(move_to(&brokers[id], &to).await, None);
        while brokers.replica(id).disk().dir.path() != to || sequence % 5 != 0 {
            assert_eq!(brokers[1].client.produce(TOPIC, sequence, "value").await, Ok(sequence.into()));
            sequence += 1;
        }
        let own = brokers.replica(id).disk().id();
        brokers.await_partition("the new directory", |it| it.directory_of(NodeId(id)) == Some(own)).await;
        until("the old files to go", || folders_in(&from).is_empty().then_some(())).await;
        assert_eq!(folders_in(&to), ["orders-0"]);
    }
    brokers.await_equal_segments().await;
    assert_eq!(move_to(&brokers[1], Path::new("/nowhere")).await, Some(KafkaError::LogDirNotFound));
}

#[tokio::test]
async fn a_throttled_move_outlasts_a_restart_and_can_be_called_off() {
    let mut brokers =
        Brokers::with_topic(&[("replica.alter.log.dirs.io.max.bytes.per.second", "1")], &[]).await;
    let (from, to) = (brokers[3].dir.path().join("first"), brokers[3].dir.path().join("second"));
    assert_eq!(move_to(&brokers[3], &to).await, None);
    let future = || folders_in(&to).into_iter().find(|name| name.ends_with("-future"));
    let before = until("the copy to begin", future).await;
    brokers.stop(3).await;
    brokers.start(3).await;
    until("the copy to begin again", || future().filter(|name| *name != before)).await;

    assert_eq!(move_to(&brokers[3], &from).await, None);
    until("the copy to go", || folders_in(&to).is_empty().then_some(())).await;
    assert_eq!(brokers.replica(3).disk().dir.path(), from);
}

#[tokio::test]
async fn a_leader_whose_disk_is_full_makes_way_and_rejoins_when_there_is_room() {
    let brokers = Brokers::with_topic(&[], &[]).await;
    brokers[1].disk.writes.set(Position::Fail(ErrorKind::StorageFull));
    assert_eq!(brokers.produce(1, "second").await, 1);
    brokers.await_isr(&[2, 3]).await;
    brokers[1].disk.writes.set(Position::Pass);
    brokers.await_isr(&[1, 2, 3]).await;
    let own = brokers.replica(1).disk().id();
    brokers.await_partition("its directory", |it| it.directory_of(NodeId(1)) == Some(own)).await;
    brokers.await_equal_segments().await;
}
