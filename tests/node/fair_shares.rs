//! A tenant's writes do not wait behind all of another's.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::sleep;

use crate::disk::Position;
use crate::fixture::{A_WHILE, Fixture, free_address, until};

#[tokio::test]
async fn a_disk_lane_takes_tenants_in_turn() {
    let (dir, controller) = (tempfile::tempdir().unwrap(), free_address());
    let listeners = format!("PLAINTEXT://{}:0,CONTROLLER://{controller}", controller.ip());
    let settings = [
        ("listeners", &*listeners),
        ("controller.quorum.voters", &format!("1@{controller}")),
        ("log.dirs", &format!("{}/only", dir.path().display())),
        ("klamm.tenant.noisy.namespace", "orders-noisy"),
        ("klamm.tenant.noisy.namespace.visible", "true"),
    ];
    let node = Fixture::start(dir, &settings).await;
    let noisy: Vec<&str> = (0..48).map(|number| &*format!("orders-noisy{number}").leak()).collect();
    for topic in noisy.iter().chain(&["orders-quiet"]) {
        node.client.create_topic(topic, &[]).await;
        assert_eq!(node.client.values(topic).await, Ok(vec![]));
    }

    node.disk.writes.set(Position::Hold);
    let client = node.client;
    let flood = tokio::spawn(join_all(noisy.into_iter().map(|topic| client.produce(topic, 0, "noise"))));
    until("the lane to be busy", || (node.disk.writes.calls() > 0).then_some(())).await;
    sleep(Duration::from_millis(500)).await;
    let quiet = tokio::spawn(client.produce("orders-quiet", 0, "hush"));
    sleep(A_WHILE).await;
    node.disk.writes.set(Position::Pass);
    assert_eq!((quiet.await.unwrap(), flood.await.unwrap()), (Ok(0), vec![Ok(0); 48]));

    let written = node.disk.written.lock();
    let place =
        written.iter().filter(|path| path.contains("orders-")).position(|path| path.contains("quiet"));
    // Several lanes run side by side on a large machine.
    assert!(place.unwrap() < 24, "it came after {place:?} others");
}
