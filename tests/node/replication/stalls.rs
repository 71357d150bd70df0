//! A disk that hangs, and an actor that is stuck.

use std::sync::mpsc;

use futures_util::future::join_all;
use klamm_actors::host::LoneWorker;
use klamm_protocol::KafkaError::KafkaStorageError;
use klamm_protocol::NodeId;

use super::brokers::Brokers;
use crate::disk::{Position, TOPIC};
use crate::fixture::{Fixture, REPLICA, free_address, until};

const IMPATIENT: (&str, &str) = ("klamm.stall.timeout.ms", "1500");

fn lone_worker() -> LoneWorker {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    LoneWorker::start(runtime, "test").unwrap()
}

#[test]
fn a_lone_worker_whose_small_write_hangs_is_relieved_and_the_write_ends_in_its_place() {
    lone_worker().handle().block_on(async {
        let node = Fixture::with_topic(&[]).await;
        node.client.create_topic("on-the-other-disk", &[]).await;
        assert_eq!(node.client.produce(TOPIC, 0, "first").await, Ok(0));

        node.disk.writes.set(Position::Hold);
        let meanwhile = async {
            until("the write to hang", || (node.disk.writes.calls() > 0).then_some(())).await;
            assert_eq!(node.client.produce("on-the-other-disk", 0, "other").await, Ok(0));
            node.disk.writes.set(Position::Pass);
        };
        assert_eq!(tokio::join!(node.client.produce(TOPIC, 1, "second"), meanwhile).0, Ok(1));
        assert_eq!(node.client.produce(TOPIC, 2, "third").await, Ok(2));
        assert_eq!(node.client.values(TOPIC).await.unwrap(), ["first", "second", "third"]);
    });
}

#[tokio::test]
async fn a_hung_disk_gives_up_its_leaders_and_its_memory_and_is_taken_back_when_it_answers() {
    let tight = [IMPATIENT, ("queued.max.request.bytes", "100000"), ("socket.request.max.bytes", "100000")];
    let brokers = Brokers::with_topic(&tight, &[]).await;
    let (victim, large) = (&brokers[1], "x".repeat(90_000));
    victim.client.create_topic("on-the-other-disk", &[]).await;

    victim.disk.writes.set(Position::Hold);
    assert_eq!(victim.client.produce(TOPIC, 1, &large).await, Err(KafkaStorageError));
    assert_eq!(victim.client.produce("on-the-other-disk", 0, &large).await, Ok(0));
    brokers.await_isr(&[2, 3]).await;
    assert_eq!(brokers.produce(1, &large).await, 1);
    let node = victim.running.node();
    assert_eq!((victim.standing("/disks/0").0, victim.standing(REPLICA).0), ("stuck", "quarantined"));
    assert!(node.render_metrics().contains("\nklamm_hung_directories 1\n"));
    assert_eq!((node.health(), node.readiness()), (Ok(()), Ok(())));

    victim.disk.writes.set(Position::Pass);
    brokers.await_isr(&[1, 2, 3]).await;
    brokers.await_equal_segments().await;
    assert_eq!(victim.standing("/disks/0").0, "running");
}

#[tokio::test]
async fn a_node_whose_metadata_disk_hangs_says_so_and_gives_up_the_quorum_and_its_partitions() {
    let controllers = [(); 3].map(|()| free_address());
    let voters: Vec<_> = (1..).zip(controllers).map(|(id, address)| format!("{id}@{address}")).collect();
    let start = async |(id, controller): (i32, std::net::SocketAddr)| {
        let settings = [
            ("node.id", &*id.to_string()),
            ("listeners", &format!("PLAINTEXT://{}:0,CONTROLLER://{controller}", controller.ip())),
            ("controller.quorum.voters", &voters.join(",")),
            ("broker.session.timeout.ms", "3000"),
            ("broker.heartbeat.interval.ms", "200"),
            IMPATIENT,
        ];
        Fixture::start(tempfile::tempdir().unwrap(), &settings).await
    };
    let nodes = join_all((1..).zip(controllers).map(start)).await;
    let id = until("a leader", || nodes[0].running.node().quorum.leader().leader).await;
    let (victim, witness) = (&nodes[id.0 as usize - 1], nodes[id.0 as usize % 3].running.node());
    let is_fenced = || witness.image().broker(id).map(|broker| broker.fenced);

    // The leader writes a record every half second, even when nothing happens.
    victim.disk.metadata.set(Position::Hold);
    until("another leader", || witness.quorum.leader().leader.filter(|&leader| leader != id)).await;
    until("the fence", || (is_fenced() == Some(true)).then_some(())).await;
    assert!(victim.running.node().health().unwrap_err().contains("hangs"));
    assert!(victim.running.node().readiness().unwrap_err().contains("hangs"));

    victim.disk.metadata.set(Position::Pass);
    until("its return", || (is_fenced() == Some(false)).then_some(())).await;
    assert_eq!(victim.running.node().health(), Ok(()));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 3)]
async fn a_stuck_replica_is_named_and_gives_up_the_lead_until_it_runs_again() {
    let brokers = Brokers::with_topic(&[IMPATIENT], &[]).await;
    let (node, replica, (release, released)) =
        (brokers[1].running.node(), brokers.replica(1), mpsc::channel::<()>());
    tokio::spawn(async move { replica.inspect(move |_, _| released.recv()).await });

    brokers[1].await_standing(REPLICA, ("stuck", 0)).await;
    assert_eq!(node.health(), Err(format!("the actor {REPLICA} is stuck")));
    assert_eq!(node.readiness(), Ok(()));
    brokers.await_partition("another leader", |it| it.leader.is_some_and(|id| id != NodeId(1))).await;
    assert_eq!(brokers.produce(1, "second").await, 1);

    drop(release);
    brokers.await_isr(&[1, 2, 3]).await;
    until("its health", || node.health().ok()).await;
}

#[test]
fn a_node_whose_only_worker_is_stuck_is_neither_healthy_nor_ready() {
    let worker = lone_worker();
    let runtime = worker.handle();
    let brokers = runtime.block_on(Brokers::with_topic(&[IMPATIENT], &[]));
    let (node, replica, (_release, released)) =
        (brokers[1].running.node(), brokers.replica(1), mpsc::channel::<()>());
    runtime.spawn(async move { replica.inspect(move |_, _| released.recv()).await });

    let onlooker = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    assert!(onlooker.block_on(until("the verdict", || node.readiness().err())).contains("stuck"));
    assert!(onlooker.block_on(until("the verdict", || node.health().err())).contains(REPLICA));
}
