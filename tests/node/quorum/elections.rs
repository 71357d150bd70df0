//! A static quorum of three that loses nodes, and gets them back.

use std::time::Duration;

use klamm_actors::format::InitialVoters;
use klamm_protocol::KafkaError;

use super::nodes::{BROKER, Nodes, outcome, until};

#[tokio::test]
async fn every_replica_stores_the_same_bytes_and_the_leader_tells_how_far_each_has_come() {
    let nodes = Nodes::fixed(&[]).await;
    nodes.create("orders").await;
    nodes.await_topic(&[1, 2, 3, BROKER], "orders").await;
    let logs = [1, 2, 3, BROKER]
        .map(|id| std::fs::read(nodes.metadata_folder(id).join(format!("{:020}.log", 0))).unwrap());
    let shared = logs.iter().map(Vec::len).min().unwrap();
    assert!(logs.iter().all(|log| log[..shared] == logs[0][..shared]));
    assert!(logs[0][..shared].windows(6).any(|bytes| bytes == b"orders"));

    let [leader, follower, _] = nodes.cast().await;
    for version in 0..=2 {
        let quorum = nodes.describe(BROKER, version).await;
        assert_eq!(quorum.leader_id.0, leader);
        let replicas = Vec::from_iter(quorum.current_voters.iter().chain(&quorum.observers));
        assert_eq!(Vec::from_iter(replicas.iter().map(|it| it.replica_id.0)), [1, 2, 3, BROKER]);
        assert!(
            replicas.iter().all(|it| it.log_end_offset > 0 && (it.last_fetch_timestamp > 0) == (version > 0))
        );
        assert_eq!(quorum.observers[0].replica_directory_id.is_nil(), version < 2);
    }
    assert_eq!(outcome(nodes.describe(follower, 2).await.error_code), Err(KafkaError::NotLeaderOrFollower));
    for (id, state) in [(leader, "leader"), (follower, "follower"), (BROKER, "observer")] {
        assert_eq!(nodes.metric(id, &format!("klamm_quorum_state{{state=\"{state}\"}}")), 1.0);
        assert_eq!(nodes.metric(id, "klamm_quorum_leader"), f64::from(leader));
    }
}

#[tokio::test]
async fn a_request_that_went_to_a_leader_that_hangs_is_answered_by_its_successor() {
    let nodes = Nodes::fixed(&[("controller.socket.timeout.ms", "600000")]).await;
    nodes.create("before").await;
    let [leader, ..] = nodes.cast().await;
    let frozen = nodes.freeze(leader);
    assert_eq!(nodes.try_create(BROKER, "during").await, Ok(()));
    drop(frozen);
    nodes.await_topic(&[leader], "during").await;
}

#[tokio::test]
async fn a_leader_that_stops_is_succeeded_before_its_followers_would_have_missed_it() {
    let mut nodes = Nodes::fixed(&[("controller.quorum.fetch.timeout.ms", "600000")]).await;
    let [leader, first, second] = nodes.cast().await;
    nodes.stop(leader).await;
    nodes.leader_among(&[first, second, BROKER]).await;
    nodes.create("orders").await;
    nodes.start(leader).await;
    nodes.await_topic(&[leader], "orders").await;
}

#[tokio::test]
async fn a_leader_whose_raft_actor_restarts_does_not_lead_its_epoch_again() {
    let nodes = Nodes::fixed(&[]).await;
    let [leader, ..] = nodes.cast().await;
    let before = nodes.node(leader).quorum.leader().epoch;
    assert!(nodes.node(leader).actors.kill("/quorum/raft"));
    until("a later epoch", || (nodes.node(BROKER).quorum.leader().epoch > before).then_some(())).await;
    nodes.create("orders").await;
    nodes.await_topic(&[1, 2, 3], "orders").await;
}

#[tokio::test]
async fn a_leader_without_a_majority_refuses_and_later_drops_what_it_had_written() {
    let mut nodes = Nodes::fixed(&[]).await;
    let [leader, first, second] = nodes.cast().await;
    nodes.kill(first);
    nodes.kill(second);
    assert_eq!(nodes.try_create(leader, "lost").await, Err(KafkaError::NotController));
    nodes.kill(leader);

    nodes.start(first).await;
    nodes.start(second).await;
    nodes.create("kept").await;
    nodes.start(leader).await;
    nodes.await_topic(&[leader, BROKER], "kept").await;
    for id in [leader, BROKER] {
        assert!(!nodes.has_topic(id, "lost"));
        assert!(nodes.metric(id, "klamm_quorum_truncations_total") > 0.0);
    }
}

#[tokio::test]
async fn a_voter_on_a_wiped_disk_does_not_help_to_elect_one_that_lacks_committed_metadata() {
    let mut nodes = Nodes::fixed(&[("controller.quorum.election.timeout.ms", "300")]).await;
    let [leader, wiped, lagging] = nodes.cast().await;
    nodes.stop(lagging).await;
    nodes.create("orders").await;
    nodes.kill(leader);
    nodes.wipe(wiped).await;
    nodes.format(wiped, InitialVoters::Unstated);
    nodes.start(wiped).await;
    nodes.start(lagging).await;
    tokio::time::sleep(Duration::from_secs(6)).await;
    assert!(
        [wiped, lagging].iter().all(|&id| nodes
            .node(id)
            .quorum
            .leader()
            .leader
            .is_none_or(|it| it.0 == leader))
    );

    nodes.start(leader).await;
    nodes.await_topic(&[1, 2, 3], "orders").await;
    nodes.await_serving(&[wiped]).await;
    nodes.kill(leader);
    nodes.leader_among(&[wiped, lagging]).await;
}
