//! A controller whose log commits at once, with brokers that are only requests.

mod brokers;
mod log;
mod settings;
mod topics;

use klamm_protocol::messages::broker_registration_request::{Feature, Listener};
use klamm_protocol::messages::create_topics_request::{CreatableReplicaAssignment, CreatableTopic};
use klamm_protocol::messages::{
    BrokerHeartbeatRequest, BrokerHeartbeatResponse, BrokerId, BrokerRegistrationRequest,
    CreateTopicsRequest, TopicName,
};
use klamm_protocol::records::metadata::FeatureLevelRecord;
use uuid::Uuid;

use super::*;
use crate::image::PartitionImage;

const SESSION_MS: i64 = 9000;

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
        let settings = Settings::from_pairs(settings).unwrap();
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
        (partition.leader.map_or(-1, |leader| leader.0), partition.isr.iter().map(|id| id.0).collect())
    }

    fn perform<R: Operation>(&mut self, request: R) -> R::Response {
        let decision = self.controller.perform(&request, R::VERSIONS.max, &self.settings, self.now_ms);
        self.settle(decision.unwrap())
    }

    fn settle<Reply>(&mut self, decision: Decision<Reply>) -> Reply {
        for Append { epoch, first_offset, records } in decision.appends {
            assert_eq!(first_offset, self.end());
            self.log.extend(records.iter().map(|record| VersionedRecord::decode(record.encode()).unwrap()));
            self.controller.commit(epoch, first_offset..self.end(), &records).unwrap();
        }
        assert_eq!(decision.after, self.end());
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
        let decision = self.controller.expire_sessions(&self.settings, self.now_ms);
        self.settle(decision.unwrap());
    }

    /// The error code of creating one topic.
    fn create(&mut self, topic: CreatableTopic) -> i16 {
        self.perform(CreateTopicsRequest::default().with_topics(vec![topic])).topics[0].error_code
    }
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
        .with_features(vec![supports(METADATA_VERSION, 21, 33)])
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
