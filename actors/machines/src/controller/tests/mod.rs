//! A controller whose log commits at once, with brokers that are only requests.

mod brokers;
mod directories;
mod eligible;
mod features;
mod isr;
mod leaders;
mod log;
mod reassignments;
mod settings;
mod storm;
mod topics;

use klamm_protocol::features::*;
use klamm_protocol::messages::broker_registration_request::{Feature, Listener};
use klamm_protocol::messages::create_topics_request::{CreatableReplicaAssignment, CreatableTopic};
use klamm_protocol::messages::*;
use klamm_protocol::records::metadata::*;
use uuid::Uuid;

use super::*;
use crate::image::{PartitionImage, ResourceType, numbers};

const SESSION_MS: i64 = 9000;
const UPGRADE: i8 = 1;
const PREFERRED: i8 = 0;
const UNCLEAN: i8 = 1;
const ORDERS: (ResourceType, &str) = (ResourceType::TOPIC, "orders");
const ALL_BROKERS: (ResourceType, &str) = (ResourceType::BROKER, "");

struct Cluster {
    controller: Controller,
    settings: Settings,
    log: Vec<VersionedRecord>,
    notices: Vec<Notice>,
    now_ms: i64,
}

impl Cluster {
    fn with_brokers(count: i32) -> Self {
        Self::with_settings(count, &[])
    }

    fn with_settings(brokers: i32, settings: &[(&str, &str)]) -> Self {
        let mut cluster = Self::blank(settings);
        cluster.activate(&bootstrap(33));
        for id in 1..=brokers {
            cluster.perform(registration(id, 1));
            cluster.beat(id);
        }
        cluster
    }

    fn blank(settings: &[(&str, &str)]) -> Self {
        // Empty records would only be in the way of counting the others.
        let quiet = [("metadata.max.idle.interval.ms", "0")];
        let settings = Settings::from_pairs(&[&quiet, settings].concat()).unwrap();
        Self { controller: controller(1), settings, log: Vec::new(), notices: Vec::new(), now_ms: 0 }
    }

    fn activate(&mut self, bootstrap: &[VersionedRecord]) {
        let leading = (LeaderEpoch(1), self.end());
        let decision = self.controller.activate(leading, bootstrap, &self.settings, self.now_ms);
        self.settle(decision.unwrap());
    }

    /// Another controller replays the log and takes over. It runs in process `run` of node 1.
    fn fail_over(&mut self, run: u8) {
        self.controller = controller(run);
        self.controller.commit(LeaderEpoch(1), Offset::ZERO..self.end(), &self.log).unwrap();
        self.activate(&bootstrap(33));
    }

    fn end(&self) -> Offset {
        Offset(self.log.len() as i64)
    }

    fn image(&self) -> &Image {
        &self.controller.committed
    }

    fn partition(&self, topic: &str, index: i32) -> &PartitionImage {
        self.image().topic(topic).unwrap().partition(index).unwrap()
    }

    /// The leader, or -1, and the ISR of a topic's first partition.
    fn leader_and_isr(&self, topic: &str) -> (i32, Vec<i32>) {
        let partition = self.partition(topic, 0);
        (partition.leader.map_or(-1, |leader| leader.0), numbers(&partition.isr))
    }

    fn perform<R: Operation>(&mut self, request: R) -> R::Response {
        let decision = self.controller.perform(&request, asked(R::VERSIONS.max), &self.settings, self.now_ms);
        self.settle(decision.unwrap())
    }

    fn settle<Reply>(&mut self, decision: Decision<Reply>) -> Reply {
        while let Some(Append { epoch, first_offset, records }) = self.controller.next_append() {
            assert_eq!(first_offset, self.end());
            self.log.extend(records.iter().map(|record| VersionedRecord::decode(record.encode()).unwrap()));
            self.controller.commit(epoch, first_offset..self.end(), &records).unwrap();
        }
        assert!(self.controller.has_committed(decision.after));
        self.notices.extend(decision.notices);
        decision.reply
    }

    fn heartbeat(&self, id: i32) -> BrokerHeartbeatRequest {
        BrokerHeartbeatRequest::default()
            .with_broker_id(BrokerId(id))
            .with_broker_epoch(self.image().broker(NodeId(id)).unwrap().epoch.0)
            .with_current_metadata_offset(self.image().offset().0)
    }

    fn beat(&mut self, id: i32) -> BrokerHeartbeatResponse {
        self.perform(self.heartbeat(id))
    }

    /// Lets a whole session go by in which only `alive` are heard from.
    fn outlast_session(&mut self, alive: &[i32]) {
        self.now_ms += SESSION_MS;
        for &id in alive {
            self.beat(id);
        }
        self.tick();
    }

    fn tick(&mut self) {
        let decision = self.controller.tick(&self.settings, self.now_ms);
        self.settle(decision.unwrap());
    }

    /// A cluster that tracks eligible leaders, in which "orders" is on the first three of four brokers.
    fn with_minimum(min_isr: &str) -> Self {
        let mut cluster = Self::with_settings(4, &[("min.insync.replicas", min_isr)]);
        assert_eq!(cluster.update(&[(ELIGIBLE_LEADER_REPLICAS_VERSION, 1, UPGRADE)]), 0);
        cluster.create(assigned("orders", &[(0, &[1, 2, 3])]));
        cluster
    }

    /// The error code of changing features, each to a level by a kind of update.
    fn update(&mut self, updates: &[(&str, i16, i8)]) -> i16 {
        self.perform(feature_updates(updates)).error_code
    }

    fn orders(&self) -> &PartitionImage {
        self.partition("orders", 0)
    }

    /// The leader, the ISR and the eligible leaders of "orders".
    fn standing(&self) -> (i32, Vec<i32>, Vec<i32>) {
        let (leader, isr) = self.leader_and_isr("orders");
        (leader, isr, numbers(&self.orders().eligible_leader_replicas))
    }

    fn fence(&mut self, id: i32) {
        assert!(self.perform(self.heartbeat(id).with_want_fence(true)).is_fenced);
    }

    /// Lets the session of this broker run out, and that of no other that is unfenced.
    fn silence(&mut self, id: i32) {
        let others = self.image().brokers().filter(|broker| !broker.fenced && broker.id.0 != id);
        self.outlast_session(&Vec::from_iter(others.map(|broker| broker.id.0)));
    }

    /// A new process takes the broker's id, once the session of the last is over. It stays fenced.
    fn restart(&mut self, id: i32, run: u8, stopped_cleanly: bool) {
        let last = self.heartbeat(id);
        self.silence(id);
        let previous = if stopped_cleanly { last.broker_epoch } else { -1 };
        assert_eq!(self.perform(registration(id, run).with_previous_broker_epoch(previous)).error_code, 0);
    }

    /// What the leader of "orders" sends to get this ISR.
    fn proposal(&self, isr: &[i32]) -> AlterPartitionRequest {
        use alter_partition_request::{BrokerState, PartitionData, TopicData};

        let (orders, leader) = (self.orders(), self.heartbeat(self.standing().0));
        let members = isr.iter().map(|&id| {
            let epoch = self.image().broker(NodeId(id)).map_or(-1, |broker| broker.epoch.0);
            BrokerState::default().with_broker_id(BrokerId(id)).with_broker_epoch(epoch)
        });
        let partition = PartitionData::default()
            .with_leader_epoch(orders.leader_epoch.0)
            .with_partition_epoch(orders.partition_epoch.0)
            .with_new_isr_with_epochs(members.collect());
        let topic = TopicData::default().with_topic_id(self.image().topic("orders").unwrap().id.0);
        AlterPartitionRequest::default()
            .with_broker_id(leader.broker_id)
            .with_broker_epoch(leader.broker_epoch)
            .with_topics(vec![topic.with_partitions(vec![partition])])
    }

    fn propose(&mut self, isr: &[i32]) -> i16 {
        self.perform(self.proposal(isr)).topics[0].partitions[0].error_code
    }

    /// Moves "orders", or with `None` cancels its move.
    fn reassign(&mut self, target: Option<&[i32]>) -> i16 {
        self.perform(reassignment("orders", 0, target)).responses[0].partitions[0].error_code
    }

    fn elect(&mut self, election_type: i8) -> i16 {
        let orders = elect_leaders_request::TopicPartitions::default().with_topic(name("orders"));
        let request = ElectLeadersRequest::default()
            .with_election_type(election_type)
            .with_topic_partitions(Some(vec![orders.with_partitions(vec![0])]));
        self.perform(request).replica_election_results[0].partition_result[0].error_code
    }

    /// A broker says where its replica of "orders" is.
    fn assign(&mut self, id: i32, directory: Uuid) -> i16 {
        use assign_replicas_to_dirs_request::{DirectoryData, PartitionData, TopicData};

        let topic = TopicData::default()
            .with_topic_id(self.image().topic("orders").map_or(Uuid::max(), |topic| topic.id.0))
            .with_partitions(vec![PartitionData::default()]);
        let request = AssignReplicasToDirsRequest::default()
            .with_broker_id(BrokerId(id))
            .with_broker_epoch(self.heartbeat(id).broker_epoch)
            .with_directories(vec![DirectoryData::default().with_id(directory).with_topics(vec![topic])]);
        self.perform(request).directories[0].topics[0].partitions[0].error_code
    }

    /// Sets a key, or with `None` deletes it.
    fn set(&mut self, resource: (ResourceType, &str), key: &str, value: Option<&str>) -> i16 {
        let operation = if value.is_some() { settings::SET } else { settings::DELETE };
        self.perform(settings::edit(resource, operation, key, value.unwrap_or_default())).responses[0]
            .error_code
    }

    /// The error code of creating one topic.
    fn create(&mut self, topic: CreatableTopic) -> i16 {
        self.perform(CreateTopicsRequest::default().with_topics(vec![topic])).topics[0].error_code
    }
}

fn asked(version: i16) -> Asked {
    Asked { version, is_forwarded: true, ..Asked::default() }
}

fn feature_updates(updates: &[(&str, i16, i8)]) -> UpdateFeaturesRequest {
    let updates = updates.iter().map(|&(feature, level, kind)| {
        let update = update_features_request::FeatureUpdateKey::default().with_feature(text(feature));
        update.with_max_version_level(level).with_upgrade_type(kind)
    });
    UpdateFeaturesRequest::default().with_feature_updates(updates.collect())
}

fn reassignment(topic: &str, index: i32, target: Option<&[i32]>) -> AlterPartitionReassignmentsRequest {
    use alter_partition_reassignments_request::{ReassignablePartition, ReassignableTopic};

    let partition = ReassignablePartition::default()
        .with_partition_index(index)
        .with_replicas(target.map(|ids| ids.iter().copied().map(BrokerId).collect()));
    let topic = ReassignableTopic::default().with_name(name(topic)).with_partitions(vec![partition]);
    AlterPartitionReassignmentsRequest::default().with_topics(vec![topic])
}

fn controller(run: u8) -> Controller {
    let incarnation = IncarnationId(incarnation(1, run));
    Controller::new(Identity { cluster: ClusterId::new("cluster"), node: NodeId(1), incarnation }, run.into())
}

fn bootstrap(feature_level: i16) -> [VersionedRecord; 1] {
    [VersionedRecord {
        record: FeatureLevelRecord { name: text(METADATA_VERSION), feature_level }.into(),
        version: 0,
    }]
}

fn incarnation(id: i32, run: u8) -> Uuid {
    Uuid::from_u64_pair(id as u64, run.into())
}

fn directory(id: i32, nth: u64) -> Uuid {
    Uuid::from_u64_pair(1000 + id as u64, nth)
}

fn supports(name: &str, min: i16, max: i16) -> Feature {
    Feature::default().with_name(text(name)).with_min_supported_version(min).with_max_supported_version(max)
}

fn registration(id: i32, run: u8) -> BrokerRegistrationRequest {
    BrokerRegistrationRequest::default()
        .with_broker_id(BrokerId(id))
        .with_cluster_id(text("cluster"))
        .with_incarnation_id(incarnation(id, run))
        .with_listeners(vec![Listener::default().with_name(text("PLAINTEXT")).with_host(text("host"))])
        .with_features(vec![
            supports(METADATA_VERSION, 21, 33),
            supports(ELIGIBLE_LEADER_REPLICAS_VERSION, 0, 1),
        ])
        .with_log_dirs(vec![directory(id, 0)])
}

fn name(name: &str) -> TopicName {
    TopicName(text(name))
}

fn topic(called: &str, partitions: i32, replicas: i16) -> CreatableTopic {
    CreatableTopic::default()
        .with_name(name(called))
        .with_num_partitions(partitions)
        .with_replication_factor(replicas)
}

fn assigned(called: &str, partitions: &[(i32, &[i32])]) -> CreatableTopic {
    let assignments = partitions.iter().map(|(index, brokers)| {
        let brokers = brokers.iter().copied().map(BrokerId).collect();
        CreatableReplicaAssignment::default().with_partition_index(*index).with_broker_ids(brokers)
    });
    topic(called, -1, -1).with_assignments(assignments.collect())
}
