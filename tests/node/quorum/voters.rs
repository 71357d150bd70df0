//! Dynamic quorums: controllers that are added, removed, moved and replaced.

use std::time::Duration;

use klamm_actors::format::InitialVoters;
use klamm_protocol::messages::add_raft_voter_request::Listener;
use klamm_protocol::messages::{AddRaftVoterRequest, RemoveRaftVoterRequest};
use klamm_protocol::{DirectoryId, KafkaError, NodeId};

use super::nodes::{BROKER, CLUSTER, Nodes, outcome, until};

const AUTO_JOIN: &str = "controller.quorum.auto.join.enable";

fn disk_of(nodes: &Nodes, id: i32) -> DirectoryId {
    nodes.node(id).disks.metadata_dir().meta().directory_id
}

fn addition(nodes: &Nodes, id: i32) -> AddRaftVoterRequest {
    let (host, port) = (nodes.address(id).ip().to_string().into(), nodes.address(id).port());
    AddRaftVoterRequest::default()
        .with_cluster_id(Some(CLUSTER.into()))
        .with_timeout_ms(30_000)
        .with_voter_id(id)
        .with_voter_directory_id(disk_of(nodes, id).0)
        .with_listeners(vec![Listener { name: "CONTROLLER".into(), host, port }])
}

async fn add(nodes: &Nodes, request: AddRaftVoterRequest) -> Result<(), KafkaError> {
    outcome(nodes.client(BROKER).call(&request, 1).await.error_code)
}

async fn remove(nodes: &Nodes, id: i32) -> Result<(), KafkaError> {
    let request = RemoveRaftVoterRequest::default().with_cluster_id(None).with_voter_id(id);
    let request = request.with_voter_directory_id(disk_of(nodes, id).0);
    outcome(nodes.client(BROKER).call(&request, 0).await.error_code)
}

/// Tries again for as long as the leader says that it is too early.
async fn persist(mut attempt: impl AsyncFnMut() -> Result<(), KafkaError>) {
    for _ in 0..600 {
        match attempt().await {
            Err(KafkaError::RequestTimedOut | KafkaError::InvalidUpdateVersion) => {
                tokio::time::sleep(Duration::from_millis(100)).await
            }
            outcome => return outcome.unwrap(),
        }
    }
    panic!("it stays too early");
}

/// Three voters, of which two have joined by themselves.
async fn joined() -> Nodes {
    let mut nodes = Nodes::standalone(&[]).await;
    nodes.settings.insert(AUTO_JOIN, "true".to_owned());
    for id in [2, 3] {
        nodes.format(id, InitialVoters::Nobody);
        nodes.start(id).await;
    }
    until("three voters", || (1..=3).all(|id| nodes.voters(id) == [1, 2, 3]).then_some(())).await;
    nodes
}

#[tokio::test]
async fn a_quorum_moves_to_other_controllers_one_change_at_a_time() {
    let mut nodes = Nodes::standalone(&[]).await;
    nodes.create("orders").await;
    assert_eq!(remove(&nodes, 1).await, Err(KafkaError::VoterNotFound));
    // The broker's settings do not name node 5.
    for id in [2, 5] {
        nodes.format(id, InitialVoters::Nobody);
        nodes.start(id).await;
        persist(async || add(&nodes, addition(&nodes, id)).await).await;
    }
    assert_eq!(add(&nodes, addition(&nodes, 2)).await, Err(KafkaError::DuplicateVoter));
    assert_eq!(remove(&nodes, 1).await, Ok(()));
    nodes.leader_among(&[2, 5, BROKER]).await;
    nodes.kill(1);
    persist(async || remove(&nodes, 2).await).await;
    nodes.kill(2);

    nodes.create("later").await;
    nodes.stop(5).await;
    nodes.start(5).await;
    nodes.await_topic(&[5], "orders").await;
    assert_eq!((nodes.voters(5), nodes.voters(BROKER)), (vec![5], vec![5]));
}

#[tokio::test]
async fn a_voter_that_could_not_take_part_is_not_added() {
    let mut nodes = Nodes::standalone(&[]).await;
    nodes.format(2, InitialVoters::Nobody);
    nodes.start(2).await;
    nodes.await_serving(&[2]).await;
    let sound = addition(&nodes, 2);
    let elsewhere = Listener { port: nodes.address(3).port(), ..sound.listeners[0].clone() };
    for (request, error) in [
        (sound.clone().with_cluster_id(Some("theirs".into())), KafkaError::InconsistentClusterId),
        (sound.clone().with_voter_directory_id(DirectoryId::ZERO.0), KafkaError::InvalidRequest),
        (sound.clone().with_voter_id(-1), KafkaError::InvalidRequest),
        (sound.clone().with_listeners(Vec::new()), KafkaError::InvalidRequest),
        (sound.clone().with_listeners(vec![elsewhere]), KafkaError::RequestTimedOut),
        (sound.clone().with_voter_directory_id(disk_of(&nodes, 1).0), KafkaError::RequestTimedOut),
    ] {
        assert_eq!(add(&nodes, request).await, Err(error));
    }
    assert_eq!(nodes.voters(1), [1]);
}

#[tokio::test]
async fn a_controller_on_a_new_disk_takes_the_place_of_its_old_one_by_itself() {
    let mut nodes = joined().await;
    let [leader, replaced, other] = nodes.cast().await;
    nodes.wipe(replaced).await;
    nodes.format(replaced, InitialVoters::Nobody);
    nodes.start(replaced).await;
    let listed = |id| nodes.node(id).quorum.voters().get(NodeId(replaced))?.key.directory_id;
    let has_joined = || [replaced, other].iter().all(|&id| listed(id) == Some(disk_of(&nodes, replaced)));
    until("the new disk to vote", || has_joined().then_some(())).await;
    nodes.kill(leader);
    nodes.create("orders").await;
}

#[tokio::test]
async fn a_voter_that_comes_back_at_another_address_tells_the_leader() {
    let mut nodes = joined().await;
    let [leader, moved, other] = nodes.cast().await;
    nodes.stop(moved).await;
    nodes.relocate(moved);
    nodes.start(moved).await;
    let listed = || Some(nodes.node(other).quorum.voters().get(NodeId(moved))?.endpoints[0].host.clone());
    until("the new address", || listed().filter(|host| *host == nodes.address(moved).ip().to_string())).await;
    nodes.kill(leader);
    nodes.create("orders").await;
}

#[tokio::test]
async fn a_static_quorum_is_upgraded_and_then_runs_without_its_list_of_voters() {
    let mut nodes = Nodes::fixed(&[]).await;
    let [leader, follower, _] = nodes.cast().await;
    assert_eq!(remove(&nodes, follower).await, Err(KafkaError::UnsupportedVersion));
    let upgrade = async |id, validate_only| {
        nodes.node(id).quorum.raft.upgrade_kraft_version(1, validate_only).await.map_err(|it| it.error)
    };
    assert_eq!(upgrade(follower, false).await, Err(KafkaError::NotController));
    persist(async || upgrade(leader, true).await).await;
    assert_eq!(nodes.node(leader).quorum.kraft_version(), 0);
    assert_eq!(upgrade(leader, false).await, Ok(()));
    nodes.create("orders").await;
    nodes.await_topic(&[1, 2, 3], "orders").await;

    nodes.settings.remove("controller.quorum.voters");
    nodes.settings.insert("controller.quorum.bootstrap.servers", nodes.address(1).to_string());
    for id in 1..=3 {
        nodes.stop(id).await;
        nodes.start(id).await;
    }
    nodes.await_serving(&[1, 2, 3]).await;
    persist(async || remove(&nodes, follower).await).await;
}
