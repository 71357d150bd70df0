//! Brokers 1 to 3, each in a rack named after it, and controller 9.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::ops::Index;
use std::sync::Arc;
use std::time::Duration;

use klamm_actors::replica::ReplicaHandle;
use klamm_machines::image::PartitionImage;
use klamm_protocol::KafkaError;
use tempfile::TempDir;

use crate::disk::TOPIC;
use crate::fixture::{Fixture, free_address, until};

pub const CONTROLLER: i32 = 9;

/// A follower that is held up leaves the ISR soon.
pub const SHORT_LAG: [(&str, &str); 2] =
    [("replica.lag.time.max.ms", "1500"), ("replica.fetch.wait.max.ms", "100")];

pub struct Brokers {
    running: BTreeMap<i32, Fixture>,
    stopped: BTreeMap<i32, TempDir>,
    controller: SocketAddr,
    settings: Vec<(&'static str, &'static str)>,
}

impl Brokers {
    /// [`TOPIC`] has a replica on each, and broker 1 leads it.
    pub async fn with_topic(
        settings: &[(&'static str, &'static str)],
        topic_settings: &[(&'static str, &'static str)],
    ) -> Self {
        let (running, stopped) = Default::default();
        let mut brokers = Self { running, stopped, controller: free_address(), settings: settings.to_vec() };
        for id in [CONTROLLER, 1, 2, 3] {
            brokers.start(id).await;
        }
        brokers[1].client.create_topic_on(TOPIC, &[1, 2, 3], topic_settings).await;
        brokers.await_isr(&[1, 2, 3]).await;
        assert_eq!(brokers.produce(0, "first").await, 0);
        brokers
    }

    pub async fn start(&mut self, id: i32) {
        let (controller, dir) =
            (self.controller, self.stopped.remove(&id).unwrap_or_else(|| tempfile::tempdir().unwrap()));
        let (role, listener) = match id {
            CONTROLLER => ("controller", format!("CONTROLLER://{controller}")),
            _ => ("broker", format!("PLAINTEXT://{}:0", controller.ip())),
        };
        let (id_text, voters) = (id.to_string(), format!("{CONTROLLER}@{controller}"));
        let own = [
            ("node.id", &*id_text),
            ("broker.rack", &*id_text),
            ("process.roles", role),
            ("listeners", &listener),
            ("controller.quorum.voters", &voters),
        ];
        self.running.insert(id, Fixture::start(dir, &[&own[..], &self.settings].concat()).await);
    }

    pub async fn stop(&mut self, id: i32) {
        let Fixture { running, dir, .. } = self.running.remove(&id).unwrap();
        running.stop().await;
        self.stopped.insert(id, dir);
    }

    /// The controller still counts on it, until its session ends.
    pub fn crash(&mut self, id: i32) {
        self.stopped.insert(id, self.running.remove(&id).unwrap().dir);
        // A new sentry has never seen the port open, so a refusal tells it nothing.
        self[CONTROLLER].kill("/quorum/sentry");
    }

    /// Throws away a stopped broker's files.
    pub fn wipe(&mut self, id: i32) {
        self.stopped.remove(&id).unwrap();
    }

    pub fn replica(&self, id: i32) -> Arc<ReplicaHandle> {
        let node = self[id].running.node();
        node.replicas.of_topic(node.image().topic(TOPIC).unwrap(), 0).unwrap()
    }

    /// Waits until every running broker's replica has heard of such a partition.
    pub async fn await_partition(&self, what: &str, holds: impl Fn(&PartitionImage) -> bool) {
        let has_heard = |broker: &Fixture| {
            let replicas = broker.running.node().replicas.all();
            replicas
                .iter()
                .any(|replica| replica.name.topic.as_str() == TOPIC && holds(&replica.terms().partition))
        };
        until(what, || self.running.range(..CONTROLLER).all(|(_, broker)| has_heard(broker)).then_some(()))
            .await;
    }

    pub async fn await_isr(&self, ids: &[i32]) {
        let holds =
            |it: &PartitionImage| it.isr.len() == ids.len() && it.isr.iter().all(|id| ids.contains(&id.0));
        self.await_partition(&format!("the ISR {ids:?}"), holds).await;
    }

    /// With acks=all, at whichever broker leads.
    pub async fn produce(&self, sequence: i32, value: &str) -> i64 {
        for (_, broker) in self.running.range(..CONTROLLER).cycle().take(6000) {
            match broker.client.produce(TOPIC, sequence, value).await {
                Ok(offset) => return offset,
                Err(KafkaError::NotLeaderOrFollower | KafkaError::KafkaStorageError) => {}
                Err(error) => panic!("the write was refused with {error}"),
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        panic!("no broker leads");
    }

    pub async fn await_equal_segments(&self) {
        let segment = |id| {
            std::fs::read(self.replica(id).disk().dir.path().join("orders-0/00000000000000000000.log")).ok()
        };
        until("equal segments", || {
            (segment(1).is_some() && segment(1) == segment(2) && segment(2) == segment(3)).then_some(())
        })
        .await;
    }
}

impl Index<i32> for Brokers {
    type Output = Fixture;

    fn index(&self, id: i32) -> &Fixture {
        &self.running[&id]
    }
}
