//! A quorum's nodes. Each has a runtime of its own, so that it can be frozen or killed whole.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use klamm_actors::Node;
use klamm_actors::format::{FormatOptions, InitialVoters, format};
use klamm_config::Settings;
use klamm_machines::raft::Leadership;
use klamm_protocol::messages::create_topics_request::CreatableTopic;
use klamm_protocol::messages::describe_quorum_request::{PartitionData, TopicData};
use klamm_protocol::messages::{
    CreateTopicsRequest, DescribeQuorumRequest, TopicName, describe_quorum_response,
};
use klamm_protocol::{ClusterId, KafkaError, METADATA_TOPIC};
use klamm_supervisors::RunningNode;
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

use crate::client::Client;
use crate::fixture::{free_address, poll};

pub const CLUSTER: &str = "ours";

/// Nodes 1 to 3 are controllers, and so is 5. Node 4 is a broker.
pub const BROKER: i32 = 4;

pub struct Nodes {
    /// For the nodes that are formatted or started from now on.
    pub settings: BTreeMap<&'static str, String>,
    addresses: BTreeMap<i32, SocketAddr>,
    running: BTreeMap<i32, Process>,
    dir: TempDir,
}

struct Process {
    node: Option<RunningNode>,
    runtime: Option<Runtime>,
}

impl Nodes {
    /// None is formatted or running.
    pub fn new(settings: &[(&'static str, &str)]) -> Self {
        let addresses = (1..=5).map(|id| (id, free_address())).collect();
        let settings = settings.iter().map(|&(key, value)| (key, value.to_owned())).collect();
        Self { settings, addresses, running: BTreeMap::new(), dir: tempfile::tempdir().unwrap() }
    }

    /// A static quorum of three and the broker, all running and caught up.
    pub async fn fixed(settings: &[(&'static str, &str)]) -> Self {
        let mut nodes = Self::new(settings);
        let voters = [1, 2, 3].map(|id| format!("{id}@{}", nodes.address(id)));
        nodes.settings.insert("controller.quorum.voters", voters.join(","));
        for id in 1..=BROKER {
            nodes.format(id, InitialVoters::Unstated);
            nodes.start(id).await;
        }
        nodes.await_serving(&[1, 2, 3, BROKER]).await;
        nodes
    }

    /// A dynamic quorum of which node 1 is the only voter, and the broker.
    pub async fn standalone(settings: &[(&'static str, &str)]) -> Self {
        let mut nodes = Self::new(settings);
        let servers = [1, 2, 3].map(|id| nodes.address(id).to_string());
        nodes.settings.insert("controller.quorum.bootstrap.servers", servers.join(","));
        for (id, voters) in [(1, InitialVoters::Standalone), (BROKER, InitialVoters::Unstated)] {
            nodes.format(id, voters);
            nodes.start(id).await;
        }
        nodes.await_serving(&[1, BROKER]).await;
        nodes
    }

    pub fn format(&self, id: i32, initial_voters: InitialVoters) {
        self.format_for(CLUSTER, id, initial_voters);
    }

    pub fn format_for(&self, cluster: &str, id: i32, initial_voters: InitialVoters) {
        let options = FormatOptions { initial_voters, ..FormatOptions::new(ClusterId::new(cluster)) };
        format(&self.settings_of(id), &options).unwrap();
    }

    pub async fn start(&mut self, id: i32) {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let node = until("the node's directory and port to be free", || {
            let _entered = runtime.enter();
            RunningNode::start(self.settings_of(id), &[]).ok()
        })
        .await;
        self.running.insert(id, Process { node: Some(node), runtime: Some(runtime) });
    }

    pub async fn stop(&mut self, id: i32) {
        let mut process = self.running.remove(&id).unwrap();
        process.runtime.as_ref().unwrap().spawn(process.node.take().unwrap().stop()).await.unwrap();
    }

    pub fn kill(&mut self, id: i32) {
        self.running.remove(&id).unwrap();
    }

    /// The node's connections stay open, but it does nothing until the result is dropped.
    pub fn freeze(&self, id: i32) -> mpsc::Sender<()> {
        let ((thaw, thawed), (frozen, has_frozen)) = (mpsc::channel(), mpsc::channel());
        self.running[&id].runtime.as_ref().unwrap().spawn(async move {
            frozen.send(()).unwrap();
            let _dropped = thawed.recv();
        });
        has_frozen.recv().unwrap();
        thaw
    }

    /// Stops the node, and leaves it a blank disk.
    pub async fn wipe(&mut self, id: i32) {
        self.stop(id).await;
        std::fs::remove_dir_all(self.path(id)).unwrap();
    }

    pub fn relocate(&mut self, id: i32) {
        self.addresses.insert(id, free_address());
    }

    pub fn node(&self, id: i32) -> &Arc<Node> {
        self.running[&id].node.as_ref().unwrap().node()
    }

    pub fn address(&self, id: i32) -> SocketAddr {
        self.addresses[&id]
    }

    pub fn client(&self, id: i32) -> Client {
        Client(self.address(id))
    }

    /// The names of the files of the metadata log that end like this, in order.
    pub fn files(&self, id: i32, suffix: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.metadata_folder(id)).unwrap();
        let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let mut names: Vec<_> = names.filter(|name| name.ends_with(suffix)).collect();
        names.sort();
        names
    }

    pub fn metadata_folder(&self, id: i32) -> PathBuf {
        self.path(id).join(format!("{METADATA_TOPIC}-0"))
    }

    pub fn metric(&self, id: i32, name: &str) -> f64 {
        let text = self.node(id).meters.render();
        text.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok()).unwrap()
    }

    pub fn voters(&self, id: i32) -> Vec<i32> {
        self.node(id).quorum.voters().iter().map(|voter| voter.key.id.0).collect()
    }

    /// The leader on which these nodes agree, once that is one of them.
    pub async fn leader_among(&self, ids: &[i32]) -> i32 {
        until("a leader", || {
            let first @ Leadership { leader, .. } = self.node(ids[0]).quorum.leader();
            let is_agreed = ids.iter().all(|&id| self.node(id).quorum.leader() == first);
            leader.map(|leader| leader.0).filter(|leader| is_agreed && ids.contains(leader))
        })
        .await
    }

    /// The leader of nodes 1 to 3, and its two followers.
    pub async fn cast(&self) -> [i32; 3] {
        let leader = self.leader_among(&[1, 2, 3]).await;
        [leader, leader % 3 + 1, (leader + 1) % 3 + 1]
    }

    pub async fn await_serving(&self, ids: &[i32]) {
        for &id in ids {
            until(&format!("node {id} to serve"), || self.node(id).readiness().ok()).await;
            let has_caught_up = || self.files(id, "newcomer").is_empty().then_some(());
            until(&format!("node {id} to catch up"), has_caught_up).await;
        }
    }

    /// Asks node `id` once.
    pub async fn try_create(&self, id: i32, topic: &str) -> Result<(), KafkaError> {
        let topic = CreatableTopic::default().with_name(TopicName(topic.to_owned().into()));
        let topics = vec![topic.with_num_partitions(1).with_replication_factor(1)];
        let request = CreateTopicsRequest::default().with_topics(topics).with_timeout_ms(60_000);
        outcome(self.client(id).call(&request, 7).await.topics[0].error_code)
    }

    /// Through the broker, which may have asked twice, or have been fenced in an election.
    pub async fn create(&self, topic: &str) {
        for _ in 0..600 {
            if let Ok(()) | Err(KafkaError::TopicAlreadyExists) = self.try_create(BROKER, topic).await {
                return;
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        panic!("cannot create {topic}");
    }

    pub fn has_topic(&self, id: i32, topic: &str) -> bool {
        self.node(id).image().topics().any(|known| known.name.as_str() == topic)
    }

    pub async fn await_topic(&self, ids: &[i32], topic: &str) {
        for &id in ids {
            until(&format!("node {id} to know {topic}"), || self.has_topic(id, topic).then_some(())).await;
        }
    }

    pub async fn describe(&self, id: i32, version: i16) -> describe_quorum_response::PartitionData {
        let topic = TopicData::default().with_topic_name(TopicName(METADATA_TOPIC.into()));
        let request = DescribeQuorumRequest::default()
            .with_topics(vec![topic.with_partitions(vec![PartitionData::default()])]);
        self.client(id).call(&request, version).await.topics.remove(0).partitions.remove(0)
    }

    fn path(&self, id: i32) -> PathBuf {
        self.dir.path().join(id.to_string())
    }

    fn settings_of(&self, id: i32) -> Settings {
        let (role, listener) =
            if id == BROKER { ("broker", "PLAINTEXT") } else { ("controller", "CONTROLLER") };
        let listeners = format!("{listener}://{}", self.address(id));
        let own = [
            ("node.id", id.to_string()),
            ("process.roles", role.to_owned()),
            ("listeners", listeners.clone()),
            ("advertised.listeners", listeners),
            ("log.dirs", self.path(id).display().to_string()),
            ("klamm.admin.listener", String::new()),
        ];
        let pairs = own.iter().map(|(key, value)| (key, value)).chain(&self.settings);
        Settings::from_pairs(&Vec::from_iter(pairs.map(|(key, value)| (*key, value.as_str())))).unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let runtime = self.runtime.take().unwrap();
        let entered = runtime.enter();
        self.node = None;
        drop(entered);
        runtime.shutdown_background();
    }
}

pub fn outcome(error_code: i16) -> Result<(), KafkaError> {
    KafkaError::try_from_code(error_code).map_or(Ok(()), Err)
}

/// Elections take seconds, and a busy machine may need several.
pub async fn until<T>(what: &str, found: impl FnMut() -> Option<T>) -> T {
    poll(what, 6000, Duration::from_millis(10), found).await
}
