//! Old records, which disk threads send. Each node here has one worker.

use std::io::ErrorKind;

use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

use crate::client::{fetch_request, send};
use crate::disk::{Position, TOPIC};
use crate::fixture::{Fixture, REPLICA, until};

/// More than a socket's buffer holds. After its restart, a replica has no recent batches.
async fn with_backlog() -> (Fixture, Vec<String>) {
    let node = Fixture::with_topic(&[]).await;
    let values: Vec<_> = (0..8).map(|nth| format!("{nth}").repeat(700_000)).collect();
    for (value, sequence) in values.iter().zip(0..) {
        assert_eq!(node.client.produce(TOPIC, sequence, value).await, Ok(sequence.into()));
    }
    assert!(node.client.values(TOPIC).await.as_ref() == Ok(&values));
    assert_eq!(node.disk.sends.calls(), 0);
    node.kill(REPLICA);
    node.await_standing(REPLICA, ("running", 1)).await;
    (node, values)
}

#[tokio::test]
async fn a_backlog_that_waits_for_the_disk_holds_up_no_worker_and_arrives_whole() {
    let (node, values) = with_backlog().await;
    node.disk.sends.set(Position::Hold);
    let meanwhile = async {
        until("the send to hang", || (node.disk.sends.calls() > 0).then_some(())).await;
        assert_eq!(node.client.produce(TOPIC, 8, "later").await, Ok(8));
        node.disk.sends.set(Position::Pass);
    };
    assert!(tokio::join!(node.client.values(TOPIC), meanwhile).0 == Ok(values));
    assert!(node.disk.sends.calls() > 8);
}

#[tokio::test]
async fn a_backlog_that_a_disk_thread_cannot_send_arrives_all_the_same() {
    let (node, values) = with_backlog().await;
    node.disk.sends.set(Position::Fail(ErrorKind::WouldBlock));
    assert!(node.client.values(TOPIC).await == Ok(values));
    assert_eq!((node.disk.sends.calls(), node.standing(REPLICA)), (1, ("running", 1)));
}

#[tokio::test]
async fn a_backlog_that_cannot_be_read_once_its_frame_has_begun_costs_the_connection_and_restarts_the_replica()
 {
    let (node, values) = with_backlog().await;
    node.disk.sends.set(Position::Hold);
    let mut socket = TcpStream::connect(node.client.0).await.unwrap();
    send(&mut socket, &fetch_request(TOPIC, 0), 12).await;
    until("the send to hang", || (node.disk.sends.calls() > 0).then_some(())).await;
    node.disk.reads.set(Position::Fail(ErrorKind::Other));
    node.disk.sends.set(Position::Fail(ErrorKind::Other));
    let (promised, mut arrived) = (socket.read_u32().await.unwrap() as usize, Vec::new());
    assert!(socket.read_to_end(&mut arrived).await.unwrap() < promised);

    [&node.disk.reads, &node.disk.sends].into_iter().for_each(|switch| switch.set(Position::Pass));
    until("the replica to restart", || matches!(node.standing(REPLICA), ("running", 2..)).then_some(()))
        .await;
    assert!(node.client.values(TOPIC).await == Ok(values));
}
