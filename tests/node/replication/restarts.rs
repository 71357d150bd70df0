//! The rules that let a replica's actor restart inside one leader epoch, where there are other replicas.

use klamm_protocol::KafkaError::{NotLeaderOrFollower, RequestTimedOut};
use klamm_protocol::{DirectoryId, NodeId};
use tokio::time::sleep;

use super::brokers::{Brokers, CONTROLLER, SHORT_LAG};
use crate::disk::{Position, TOPIC};
use crate::fixture::{A_WHILE, REPLICA, until};

#[tokio::test]
async fn a_restarted_leader_keeps_its_high_watermark_though_a_follower_is_silent() {
    let brokers = Brokers::with_topic(&[], &[]).await;
    brokers[3].disk.writes.set(Position::Hold);
    assert_eq!(brokers[1].client.produce_with(1, 0, TOPIC, 1, "second").await, Ok(1));
    until("the follower to be stuck", || (brokers[3].disk.writes.calls() == 1).then_some(())).await;
    brokers[1].kill(REPLICA);
    brokers[1].await_standing(REPLICA, ("running", 1)).await;
    assert_eq!(brokers[1].client.values(TOPIC).await.unwrap(), ["first"]);
    brokers[3].disk.writes.set(Position::Pass);
}

#[tokio::test]
async fn a_restarted_leader_still_waits_for_a_follower_that_it_had_proposed() {
    let mut brokers = Brokers::with_topic(&SHORT_LAG, &[]).await;
    brokers[3].disk.writes.set(Position::Hold);
    brokers.produce(1, "second").await;
    brokers.await_isr(&[1, 2]).await;
    brokers.stop(CONTROLLER).await;
    brokers[3].disk.writes.set(Position::Pass);
    let leader = brokers.replica(1);
    until("the proposal", || leader.cell.leader().as_ref()?.proposal().map(drop)).await;

    brokers[3].disk.writes.set(Position::Hold);
    assert_eq!(brokers[1].client.produce_with(1, 0, TOPIC, 2, "third").await, Ok(2));
    until("the follower to be stuck", || (brokers[3].disk.writes.calls() == 1).then_some(())).await;
    brokers[1].kill(REPLICA);
    brokers[1].await_standing(REPLICA, ("running", 1)).await;
    assert_eq!(brokers[1].client.produce_with(-1, 2500, TOPIC, 2, "third").await, Err(RequestTimedOut));

    brokers[3].disk.writes.set(Position::Pass);
    brokers.start(CONTROLLER).await;
    brokers.await_isr(&[1, 2, 3]).await;
    assert_eq!(brokers.produce(2, "third").await, 2);
}

#[tokio::test]
async fn a_replica_that_lost_its_end_gives_up_its_place_until_it_has_copied_that_again() {
    for victim in [1, 2] {
        let brokers = Brokers::with_topic(&[], &[]).await;
        let (broker, own) = (&brokers[victim], brokers.replica(victim).disk().id());
        let kept_bytes = broker.segment().metadata().unwrap().len();
        brokers.produce(1, "second").await;
        std::fs::File::options().write(true).open(broker.segment()).unwrap().set_len(kept_bytes).unwrap();
        broker.kill(REPLICA);
        brokers.await_isr(&[3 - victim, 3]).await;
        assert_eq!(
            brokers.replica(3).terms().partition.directory_of(NodeId(victim)),
            Some(DirectoryId::LOST)
        );
        assert_eq!(brokers.produce(2, "third").await, 2);

        broker.kill(REPLICA);
        brokers.await_isr(&[1, 2, 3]).await;
        brokers
            .await_partition("the replica to be claimed back", |it| {
                it.directory_of(NodeId(victim)) == Some(own)
            })
            .await;
        brokers.await_equal_segments().await;
    }
}

#[tokio::test]
async fn a_shortened_last_copy_is_not_elected_until_its_files_are_restored() {
    let mut brokers = Brokers::with_topic(&[], &[]).await;
    brokers.stop(3).await;
    brokers.stop(2).await;
    let shorter = std::fs::read(brokers[1].segment()).unwrap();
    brokers.produce(1, "second").await;
    let whole = std::fs::read(brokers[1].segment()).unwrap();
    std::fs::write(brokers[1].segment(), shorter).unwrap();
    brokers[1].kill(REPLICA);
    brokers.await_partition("the partition to lose its leader", |it| it.leader.is_none()).await;
    brokers.start(2).await;
    brokers[1].kill(REPLICA);
    sleep(A_WHILE).await;
    assert_eq!(brokers[2].client.produce(TOPIC, 2, "third").await, Err(NotLeaderOrFollower));
    assert_eq!(brokers.replica(2).terms().partition.leader, None);

    std::fs::write(brokers[1].segment(), whole).unwrap();
    brokers[1].kill(REPLICA);
    assert_eq!(brokers.produce(2, "third").await, 2);
}

#[tokio::test]
async fn replication_outlives_the_restart_of_each_actor_that_it_passes() {
    let brokers = Brokers::with_topic(&[], &[]).await;
    let victims = [
        (2, "/broker/fetchers/1-0"),
        (2, "/broker/fetchers"),
        (2, REPLICA),
        (3, "/disks/0"),
        (1, "/broker/isr"),
        (1, "/broker"),
    ];
    for ((id, path), sequence) in victims.into_iter().zip(1..) {
        brokers[id].kill(path);
        assert_eq!(brokers.produce(sequence, path).await, i64::from(sequence));
    }
    brokers.await_equal_segments().await;
    assert_eq!(brokers.replica(1).terms().partition.leader_epoch.0, 0);
}
