//! The client inside a node, and a cluster inside a test.

use std::time::Duration;

use klamm::{Node, Partition, Record};

use super::{records, topic, wire};

#[tokio::test]
async fn a_cluster_in_a_test_outlives_the_loss_of_each_node_and_its_clients_write_once() {
    let builder =
        Node::builder().set("broker.session.timeout.ms", 2000).set("broker.heartbeat.interval.ms", 200);
    let mut nodes = builder.set("offsets.topic.num.partitions", 1).start_cluster(3).unwrap();
    let partition = topic(&nodes[0], "t").await;
    for (victim, value) in ["a", "b", "c"].into_iter().enumerate() {
        let client = nodes[(victim + 1) % 3].client();
        client.commit("g", &partition, victim as i64).await.unwrap();
        nodes[victim].kill();
        assert_eq!(client.produce(&partition, records(&[value])).await.unwrap(), [victim as i64]);
        assert_eq!(client.committed("g").await.unwrap()[&partition], victim as i64);
        nodes[victim].restart().unwrap();
    }
    let mut groups = Vec::new();
    for node in &nodes {
        let read = node.client().read(&partition, 1, Duration::from_secs(10)).await.unwrap();
        assert_eq!(
            Vec::from_iter(read.records.iter().map(|it| (it.offset(), it.value().unwrap()))),
            [(1, &b"b"[..]), (2, b"c")]
        );
        groups.extend(node.client().coordinated_groups().await.unwrap());
    }
    assert_eq!(groups, ["g"]);
}

#[tokio::test]
async fn records_come_back_as_they_were_written_however_many_batches_they_take() {
    let mut node = Node::builder().start().unwrap();
    let (client, partition) = (node.client(), topic(&node, "t").await);
    let large = |byte| {
        Record::new(Some(&[byte]), Some(&vec![byte; 300_000]))
            .with_header("raw", Some(&[255]))
            .with_header("null", None)
    };
    let written = vec![large(1), large(2), large(3), Record::new(Some(b"gone"), None)];
    assert_eq!(client.produce(&partition, written.clone()).await.unwrap(), [0, 1, 2, 3]);
    let mut found = Vec::new();
    while found.len() < 4 {
        found.extend(client.read(&partition, found.len() as i64, Duration::ZERO).await.unwrap().records);
    }
    assert!(
        found
            .iter()
            .zip(&written)
            .all(|(a, b)| (a.key(), a.value()) == (b.key(), b.value()) && a.headers().eq(b.headers()))
    );

    assert_eq!(
        client.read(&partition, 5, Duration::ZERO).await.unwrap_err().to_string(),
        "OFFSET_OUT_OF_RANGE"
    );
    assert!(!client.create_topic("t", 1, 1, &[]).await.unwrap());
    wire(&node).delete_topic("t").await;
    node.stop();
    assert!(
        client.end_offset(&Partition::new("t", 0)).await.unwrap_err().to_string().contains("has stopped")
    );
}
