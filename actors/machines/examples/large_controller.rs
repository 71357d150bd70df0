//! Times the controller's machine with simulated brokers and a log that commits at once, and prints one line of JSON.
//!
//! Its arguments are the numbers of brokers and of partitions, each of which has three replicas.

use std::time::Instant;

use klamm_config::Settings;
use klamm_machines::controller::{Append, Asked, Controller, Decision, Identity, Operation};
use klamm_protocol::features::{METADATA_VERSION, MetadataVersion};
use klamm_protocol::messages::broker_registration_request::{Feature, Listener};
use klamm_protocol::messages::create_topics_request::CreatableTopic;
use klamm_protocol::messages::{
    BrokerHeartbeatRequest, BrokerRegistrationRequest, CreateTopicsRequest, TopicName,
};
use klamm_protocol::records::metadata::{FeatureLevelRecord, VersionedRecord};
use klamm_protocol::{ClusterId, IncarnationId, LeaderEpoch, NodeId, Offset};
use uuid::Uuid;

const PARTITIONS_PER_TOPIC: i32 = 100;

struct Cluster {
    controller: Controller,
    settings: Settings,
    end: Offset,
}

fn main() {
    let [brokers, partitions] = [1, 2].map(|nth| {
        std::env::args().nth(nth).and_then(|it| it.parse().ok()).expect("the arguments are two numbers")
    });
    let mut cluster = Cluster::with_brokers(brokers);
    let create_s = timed(|| (0..partitions / PARTITIONS_PER_TOPIC).for_each(|number| cluster.create(number)));
    let heartbeat_s = timed(|| (1..=brokers).for_each(|id| cluster.heartbeat(id, false)));
    let (fence_s, unfence_s) = (timed(|| cluster.heartbeat(1, true)), timed(|| cluster.heartbeat(1, false)));
    let image = cluster.controller.committed_image();
    let led = image
        .topics()
        .flat_map(|it| it.partitions.values())
        .filter(|it| it.leader.is_some_and(|id| id.0 > 1));
    assert_eq!(led.count(), partitions as usize, "every partition is led by a broker that was never fenced");

    let (resident_mib, mut snapshot) = (resident_mib(), Vec::new());
    let snapshot_s = timed(|| snapshot = image.snapshot_records().map(|it| it.encode()).collect());
    let restore_s = timed(|| {
        let records = Vec::from_iter(
            snapshot.into_iter().map(|it| VersionedRecord::decode(it).expect("it was just written")),
        );
        new_controller().restore(cluster.end, &records).expect("a snapshot can be replayed");
    });
    let figures = [
        ("create_s", create_s),
        ("heartbeat_us", heartbeat_s * 1e6 / f64::from(brokers)),
        ("fence_ms", fence_s * 1e3),
        ("unfence_ms", unfence_s * 1e3),
        ("snapshot_s", snapshot_s),
        ("restore_s", restore_s),
        ("rss_mib", resident_mib),
    ];
    println!("{{{}}}", figures.map(|(name, value)| format!("{name:?}: {value}")).join(", "));
}

impl Cluster {
    fn with_brokers(count: i32) -> Self {
        let (settings, level) =
            (Settings::from_pairs(&[]).expect("the defaults are sound"), MetadataVersion::LATEST.level());
        let mut cluster = Self { controller: new_controller(), settings, end: Offset::ZERO };
        let record = FeatureLevelRecord { name: METADATA_VERSION.into(), feature_level: level }.into();
        let leading = (LeaderEpoch(1), Offset::ZERO);
        let decision = cluster.controller.activate(
            leading,
            &[VersionedRecord { record, version: 0 }],
            &cluster.settings,
            0,
        );
        cluster.commit(decision.expect("it has bootstrap records"));
        for id in 1..=count {
            let feature =
                Feature::default().with_name(METADATA_VERSION.into()).with_min_supported_version(level);
            let registration = BrokerRegistrationRequest::default()
                .with_broker_id(id.into())
                .with_cluster_id("cluster".into())
                .with_incarnation_id(Uuid::from_u64_pair(1, id as u64))
                .with_listeners(vec![
                    Listener::default().with_name("PLAINTEXT".into()).with_host("host".into()),
                ])
                .with_features(vec![feature.with_max_supported_version(level)])
                .with_log_dirs(vec![Uuid::from_u64_pair(2, id as u64)]);
            assert_eq!(cluster.perform(&registration).error_code, 0);
            cluster.heartbeat(id, false);
        }
        cluster
    }

    fn create(&mut self, number: i32) {
        let topic = CreatableTopic::default().with_name(TopicName(format!("topic-{number}").into()));
        let topics = vec![topic.with_num_partitions(PARTITIONS_PER_TOPIC).with_replication_factor(3)];
        assert_eq!(self.perform(&CreateTopicsRequest::default().with_topics(topics)).topics[0].error_code, 0);
    }

    fn heartbeat(&mut self, id: i32, want_fence: bool) {
        let epoch = self.controller.committed_image().broker(NodeId(id)).expect("it has registered").epoch;
        let heartbeat =
            BrokerHeartbeatRequest::default().with_broker_id(id.into()).with_broker_epoch(epoch.0);
        let response =
            self.perform(&heartbeat.with_current_metadata_offset(self.end.0).with_want_fence(want_fence));
        assert_eq!(response.is_fenced, want_fence);
    }

    fn perform<R: Operation>(&mut self, request: &R) -> R::Response {
        let asked = Asked { version: R::VERSIONS.max, ..Asked::default() };
        let decision = self.controller.perform(request, asked, &self.settings, 0);
        self.commit(decision.expect("it is active"))
    }

    fn commit<Reply>(&mut self, decision: Decision<Reply>) -> Reply {
        while let Some(Append { epoch, first_offset, records }) = self.controller.next_append() {
            self.end = first_offset + records.len() as i64;
            self.controller.commit(epoch, first_offset..self.end, &records).expect("it wrote them itself");
        }
        decision.reply
    }
}

fn new_controller() -> Controller {
    let incarnation = IncarnationId(Uuid::from_u128(1));
    Controller::new(Identity { cluster: ClusterId::new("cluster"), node: NodeId(0), incarnation }, 0)
}

fn timed(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64()
}

fn resident_mib() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").expect("this is Linux");
    let kib = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next()?.parse::<f64>().ok());
    kib.expect("it tells the resident size") / 1024.0
}
