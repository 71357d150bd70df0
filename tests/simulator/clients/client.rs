//! What every client needs: connections, and a view of the cluster that may be out of date.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use klamm_actors::host::{Network, Stream};
use klamm_config::Address;
use klamm_protocol::messages::metadata_request::MetadataRequestTopic;
use klamm_protocol::messages::{FindCoordinatorRequest, MetadataRequest, RequestHeader, ResponseHeader};
use klamm_protocol::wire::{self, Request};
use klamm_protocol::{KafkaError, LeaderEpoch, NodeId, PartitionId, TopicId};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use crate::cluster::Cluster;
use crate::plan::{BROKER_PORT, host_of};
use crate::workload::Place;
use crate::world::{HostId, Process, pause};

/// What a request may tell a broker to wait.
pub const REQUEST_TIMEOUT_MS: i32 = 2000;

const PATIENCE: Duration = Duration::from_millis(2500);

pub struct Client {
    pub cluster: Arc<Cluster>,
    network: Network,
    addresses: BTreeMap<NodeId, Address>,
    streams: BTreeMap<NodeId, Stream>,
    routes: BTreeMap<Place, Route>,
}

#[derive(Debug, Clone)]
pub struct Route {
    pub place: Place,
    pub partition: PartitionId,
    pub leader: NodeId,
    pub epoch: LeaderEpoch,
    pub replicas: Vec<NodeId>,
}

/// A kind of coordinator, by its number in FindCoordinator.
#[derive(Clone, Copy)]
pub enum Role {
    Group = 0,
    Transaction = 1,
}

pub fn checked(code: i16) -> Result<(), KafkaError> {
    KafkaError::try_from_code(code).map_or(Ok(()), Err)
}

impl Client {
    /// Clients live on two hosts, so that some can be cut off with a node while others are not.
    pub fn of(cluster: &Arc<Cluster>) -> Self {
        let network = cluster.internet.attach(&Process::on(HostId(fastrand::u8(100..102))));
        let (addresses, streams, routes) = Default::default();
        Self { cluster: cluster.clone(), network, addresses, streams, routes }
    }

    /// By its name, as in `bootstrap.servers`.
    pub fn any_broker(&mut self) -> NodeId {
        let id = *fastrand::choice(&self.cluster.plan.brokers).expect("there is a broker");
        self.addresses
            .entry(id)
            .or_insert_with(|| Address { host: host_of(id).to_string(), port: BROKER_PORT });
        id
    }

    /// Asks until some broker names a leader.
    pub async fn route(&mut self, place: Place) -> Route {
        loop {
            if let Some(route) = self.routes.get(&place) {
                return route.clone();
            }
            self.learn_routes(place).await;
            if !self.routes.contains_key(&place) {
                pause(100..400).await;
            }
        }
    }

    /// Asks until some broker names one.
    pub async fn find_coordinator(&mut self, role: Role, key: &str) -> NodeId {
        let request =
            FindCoordinatorRequest::default().with_key(key.to_owned().into()).with_key_type(role as i8);
        loop {
            let broker = self.any_broker();
            match self.call(broker, &request, 3).await {
                Some(found) if found.error_code == 0 => {
                    let id = NodeId(found.node_id.0);
                    self.addresses
                        .insert(id, Address { host: found.host.to_string(), port: found.port as u16 });
                    return id;
                }
                _ => pause(100..500).await,
            }
        }
    }

    /// After an error.
    pub async fn back_off(&mut self) {
        self.routes.clear();
        pause(20..250).await;
    }

    /// `None` if no answer came, in which case the request may or may not take effect.
    pub async fn call<R: Request>(
        &mut self,
        broker: NodeId,
        request: &R,
        version: i16,
    ) -> Option<R::Response> {
        let header = RequestHeader::default().with_request_api_key(R::KEY).with_request_api_version(version);
        let header = wire::encode(&header, wire::request_header_version(R::KEY, version)).unwrap();
        let body = wire::encode(request, version).unwrap();
        let frame = [&((header.len() + body.len()) as u32).to_be_bytes()[..], &header, &body].concat();
        let Ok(Ok(mut response)) = timeout(PATIENCE, self.exchange(broker, &frame)).await else {
            self.addresses.remove(&broker);
            return None;
        };
        wire::decode::<ResponseHeader>(&mut response, wire::response_header_version(R::KEY, version))
            .unwrap();
        Some(wire::decode(&mut response, version).unwrap())
    }

    async fn exchange(&mut self, broker: NodeId, frame: &[u8]) -> io::Result<Bytes> {
        let mut stream = match self.streams.remove(&broker) {
            Some(stream) => stream,
            None => self.network.connect(self.addresses.get(&broker).ok_or(io::ErrorKind::NotFound)?).await?,
        };
        stream.write_all(frame).await?;
        let mut response = vec![0; stream.read_u32().await? as usize];
        stream.read_exact(&mut response).await?;
        self.streams.insert(broker, stream);
        Ok(response.into())
    }

    async fn learn_routes(&mut self, place: Place) {
        let topics = vec![MetadataRequestTopic::default().with_name(Some(place.topic_name()))];
        let request =
            MetadataRequest::default().with_topics(Some(topics)).with_allow_auto_topic_creation(false);
        let broker = self.any_broker();
        let Some(answer) = self.call(broker, &request, 12).await else { return };
        for broker in &answer.brokers {
            let address = Address { host: broker.host.to_string(), port: broker.port as u16 };
            self.addresses.insert(NodeId(broker.node_id.0), address);
        }
        let topic = &answer.topics[0];
        for partition in topic.partitions.iter().filter(|partition| partition.leader_id.0 >= 0) {
            let route = Route {
                place: Place { index: partition.partition_index, ..place },
                partition: PartitionId { topic: TopicId(topic.topic_id), index: partition.partition_index },
                leader: NodeId(partition.leader_id.0),
                epoch: LeaderEpoch(partition.leader_epoch),
                replicas: partition.replica_nodes.iter().map(|id| NodeId(id.0)).collect(),
            };
            self.routes.insert(route.place, route);
        }
    }
}
