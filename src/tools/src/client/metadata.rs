//! The brokers and topics of the cluster.

use std::collections::BTreeMap;

use klamm_config::{Address, quoted};
use klamm_protocol::messages::metadata_request::MetadataRequestTopic;
use klamm_protocol::messages::metadata_response::MetadataResponseTopic;
use klamm_protocol::messages::{BrokerId, MetadataRequest};
use klamm_protocol::{FullName, KafkaError, TopicId, TopicPartition};

use super::{Client, text};
use crate::failure::{Failure, check};

#[derive(Clone)]
pub struct Broker {
    pub id: i32,
    pub address: Address,
    pub rack: Option<String>,
}

pub struct Topic {
    pub name: FullName,
    pub id: TopicId,
    pub is_internal: bool,
    /// In order.
    pub partitions: Vec<Partition>,
}

pub struct Partition {
    pub name: TopicPartition,
    pub leader: Option<i32>,
    pub replicas: Vec<i32>,
    pub isr: Vec<i32>,
}

impl Client {
    /// Those that are not fenced, in order of id.
    pub fn brokers(&mut self) -> Result<Vec<Broker>, Failure> {
        self.persist(|client| client.know_brokers()).map(|()| self.brokers.clone())
    }

    /// In order of name.
    pub fn all_topics(&mut self) -> Result<Vec<Topic>, Failure> {
        let listed =
            self.persist(|client| client.call_for_metadata(MetadataRequest::default().with_topics(None)))?;
        let mut topics: Vec<_> = listed.into_iter().map(Topic::of).collect();
        topics.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(topics)
    }

    /// It fails if any does not exist, and never creates one.
    pub fn topics<S: AsRef<str>>(
        &mut self,
        names: impl IntoIterator<Item = S>,
    ) -> Result<Vec<Topic>, Failure> {
        let request = naming(names);
        let mut topics = self.persist(|client| {
            let checked = client.call_for_metadata(request.clone())?.into_iter().map(|topic| {
                let name = quoted(topic.name.as_ref().map_or("", |it| it.as_str()));
                match check(topic.error_code) {
                    Err(failure) if failure.is(KafkaError::UnknownTopicOrPartition) => {
                        Err(failure.lasting_as(format!("There is no topic {name}.")))
                    }
                    outcome => {
                        outcome.map(|()| Topic::of(topic)).map_err(|it| it.about(format!("topic {name}")))
                    }
                }
            });
            checked.collect::<Result<Vec<_>, _>>()
        })?;
        topics.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(topics)
    }

    /// The partitions of these topics, or of all if none is named.
    pub fn partitions_of(&mut self, topics: &[String]) -> Result<Vec<Partition>, Failure> {
        let topics = if topics.is_empty() { self.all_topics()? } else { self.topics(topics)? };
        Ok(topics.into_iter().flat_map(|it| it.partitions).collect())
    }

    /// The partitions of one topic: those of `indexes`, or all if that is empty.
    pub fn partitions(&mut self, topic: &str, indexes: &[i32]) -> Result<Vec<TopicPartition>, Failure> {
        let all: Vec<_> =
            self.topics([topic])?.into_iter().flat_map(|it| it.partitions).map(|it| it.name).collect();
        match indexes.iter().find(|&&index| all.iter().all(|it| it.index != index)) {
            Some(index) => {
                Err(Failure::new(format!("The topic {} has no partition {index}.", quoted(topic))))
            }
            None => {
                Ok(all.into_iter().filter(|it| indexes.is_empty() || indexes.contains(&it.index)).collect())
            }
        }
    }

    /// The partitions by their leaders, with those that have none, or do not exist, under `None`. It makes one attempt.
    pub fn by_leader<'a>(
        &mut self,
        partitions: impl IntoIterator<Item = &'a TopicPartition> + Clone,
    ) -> Result<BTreeMap<Option<i32>, Vec<TopicPartition>>, Failure> {
        let listed =
            self.call_for_metadata(naming(partitions.clone().into_iter().map(|it| it.topic.as_str())))?;
        let known = listed.into_iter().flat_map(|it| Topic::of(it).partitions);
        let (leaders, mut led) =
            (BTreeMap::from_iter(known.map(|it| (it.name, it.leader))), BTreeMap::<_, Vec<_>>::new());
        for partition in partitions {
            led.entry(leaders.get(partition).copied().flatten()).or_default().push(partition.clone());
        }
        Ok(led)
    }

    pub fn leader_of(&mut self, partition: &TopicPartition) -> Result<i32, Failure> {
        let leader = self.by_leader([partition])?.into_keys().next().flatten();
        leader.ok_or_else(|| Failure::passing(format!("{partition} has no leader")))
    }

    /// Waits until every broker that answers shows the topic so, which lets the next command count on it. The change
    /// is made either way.
    pub fn await_topic(&mut self, name: &str, is_shown: impl Fn(Option<Topic>) -> bool) {
        let request = naming([name]).with_allow_auto_topic_creation(false);
        for broker in self.brokers().unwrap_or_default() {
            let _lagging = self.persist(|client| {
                let shown =
                    client.broker(broker.id).and_then(|it| it.call(&request)).map_err(Failure::lasting)?;
                let topic =
                    shown.topics.into_iter().next().ok_or_else(|| Failure::new("it is not listed"))?;
                check(topic.error_code).or_else(|it| if it.may_pass() { Ok(()) } else { Err(it) })?;
                is_shown((topic.error_code == 0).then(|| Topic::of(topic)))
                    .then_some(())
                    .ok_or_else(|| Failure::passing("it lags"))
            });
        }
    }

    pub(super) fn call_for_metadata(
        &mut self,
        request: MetadataRequest,
    ) -> Result<Vec<MetadataResponseTopic>, Failure> {
        let response = self.any()?.call(&request.with_allow_auto_topic_creation(false))?;
        let brokers = response.brokers.iter().map(|it| Broker {
            id: it.node_id.0,
            address: Address { host: it.host.to_string(), port: it.port as u16 },
            rack: it.rack.as_ref().map(ToString::to_string),
        });
        (self.brokers, self.controller, self.has_reached) =
            (brokers.collect(), response.controller_id.0, true);
        self.brokers.sort_by_key(|it| it.id);
        for broker in &self.brokers {
            if !self.bootstrap.contains(&broker.address) {
                self.bootstrap.push(broker.address.clone());
            }
        }
        Ok(response.topics)
    }
}

impl Topic {
    fn of(listed: MetadataResponseTopic) -> Self {
        let name = FullName::new(listed.name.as_ref().map_or("", |it| it.as_str()));
        let partitions = listed.partitions.iter().map(|it| Partition {
            name: TopicPartition { topic: name.clone(), index: it.partition_index },
            leader: Some(it.leader_id.0).filter(|&id| id >= 0),
            replicas: broker_ids(&it.replica_nodes),
            isr: broker_ids(&it.isr_nodes),
        });
        let mut partitions: Vec<_> = partitions.collect();
        partitions.sort_by_key(|it| it.name.index);
        Self { name, id: TopicId(listed.topic_id), is_internal: listed.is_internal, partitions }
    }
}

impl Partition {
    pub fn is_under_replicated(&self) -> bool {
        self.isr.len() < self.replicas.len()
    }
}

pub fn partition_of(topic: &str, index: i32) -> TopicPartition {
    TopicPartition { topic: FullName::new(topic), index }
}

pub fn broker_ids(brokers: &[BrokerId]) -> Vec<i32> {
    brokers.iter().map(|id| id.0).collect()
}

/// Puts something for each partition under its topic's name, as requests want it.
pub fn by_topic<'a, T, U>(
    items: impl IntoIterator<Item = (&'a TopicPartition, T)>,
    topic: impl Fn(&str, Vec<T>) -> U,
) -> Vec<U> {
    let mut topics = BTreeMap::<_, Vec<_>>::new();
    items.into_iter().for_each(|(partition, item)| topics.entry(&partition.topic).or_default().push(item));
    topics.into_iter().map(|(name, items)| topic(name, items)).collect()
}

fn naming<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> MetadataRequest {
    let names = std::collections::BTreeSet::from_iter(names.into_iter().map(|it| it.as_ref().to_owned()));
    let topics = names.iter().map(|name| MetadataRequestTopic::default().with_name(Some(text(name))));
    MetadataRequest::default().with_topics(Some(topics.collect()))
}
