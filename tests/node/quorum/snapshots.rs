//! Logs that are trimmed behind their snapshots, and replicas that must then fetch one.

use klamm_actors::format::InitialVoters;

use super::nodes::{BROKER, Nodes, until};

const FIRST_SEGMENT: &str = "00000000000000000000.log";

const EAGER: [(&str, &str); 4] = [
    ("metadata.log.max.record.bytes.between.snapshots", "1000"),
    ("internal.metadata.log.segment.bytes", "1000"),
    ("metadata.max.retention.bytes", "1"),
    ("controller.quorum.fetch.snapshot.max.bytes", "300"),
];

/// Creates topics until these nodes have dropped all that they now have of the log.
async fn outrun(nodes: &Nodes, ids: &[i32]) {
    let end = ids.iter().map(|&id| nodes.metric(id, "klamm_quorum_log_end_offset") as u64).max().unwrap();
    let has_dropped = |&id: &i32| nodes.files(id, ".log")[0] > format!("{end:020}.log");
    for nth in 0..200 {
        if ids.iter().all(has_dropped) {
            return;
        }
        nodes.create(&format!("filler-{end}-{nth}")).await;
    }
    panic!("the log is not trimmed");
}

#[tokio::test]
async fn a_voter_that_the_log_has_left_behind_takes_a_snapshot_and_can_lead_from_it() {
    let mut nodes = Nodes::fixed(&EAGER).await;
    let [leader, lagging, other] = nodes.cast().await;
    nodes.stop(lagging).await;
    nodes.create("early").await;
    outrun(&nodes, &[leader, other, BROKER]).await;
    // The bootstrap checkpoint, and the latest snapshot.
    until("old snapshots to go", || (nodes.files(leader, ".checkpoint").len() == 2).then_some(())).await;

    nodes.start(lagging).await;
    nodes.await_topic(&[lagging], "early").await;
    assert!(nodes.metric(lagging, "klamm_quorum_fetched_snapshots_total") > 0.0);
    assert_ne!(nodes.files(lagging, ".log")[0], FIRST_SEGMENT);

    // It restarts from what it fetched, and is then the only one that has the last topic.
    nodes.kill(lagging);
    nodes.start(lagging).await;
    nodes.stop(other).await;
    nodes.create("late").await;
    nodes.await_topic(&[lagging], "late").await;
    nodes.kill(leader);
    nodes.start(other).await;
    assert_eq!(nodes.leader_among(&[lagging, other]).await, lagging);
    nodes.await_topic(&[other], "late").await;
}

#[tokio::test]
async fn a_new_controller_learns_the_voters_from_a_snapshot() {
    let mut nodes = Nodes::standalone(&EAGER).await;
    nodes.create("early").await;
    outrun(&nodes, &[1]).await;
    nodes.format(2, InitialVoters::Nobody);
    nodes.start(2).await;
    nodes.await_topic(&[2], "early").await;
    assert_eq!((nodes.voters(2), nodes.node(2).quorum.kraft_version()), (vec![1], 1));
}

#[tokio::test]
async fn a_crash_between_storing_a_snapshot_and_dropping_the_log_is_finished_at_the_next_start() {
    let mut nodes = Nodes::fixed(&EAGER).await;
    let [leader, lagging, _] = nodes.cast().await;
    nodes.stop(lagging).await;
    nodes.create("early").await;
    outrun(&nodes, &[leader]).await;
    nodes.stop(leader).await;
    let snapshot = nodes.files(leader, ".checkpoint").pop().unwrap();
    std::fs::copy(
        nodes.metadata_folder(leader).join(&snapshot),
        nodes.metadata_folder(lagging).join(&snapshot),
    )
    .unwrap();

    nodes.start(lagging).await;
    nodes.await_topic(&[lagging], "early").await;
    assert_ne!(nodes.files(lagging, ".log")[0], FIRST_SEGMENT);
}
