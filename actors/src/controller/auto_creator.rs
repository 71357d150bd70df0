//! Asks the active controller for the topics that clients use without creating them.
//!
//! Owns: the names that are being asked for, or that were refused a moment ago, and why.
//! Bounded by: `MAX_AUTO_CREATIONS` for each tenant.
//! A restart loses: those names. A client that still wants one asks again.

use crate::api::Petitioner;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use klamm_config::limits::controller::{AUTO_CREATION_RETRY_DELAY, FORWARD_TIMEOUT, MAX_AUTO_CREATIONS};
use klamm_config::limits::groups::MAX_QUOTED_BYTES;
use klamm_config::{Setting, SettingType, Settings, broker, topic};
use klamm_protocol::messages::create_topics_request::{CreatableTopic, CreatableTopicConfig};
use klamm_protocol::messages::{CreateTopicsRequest, TopicName};
use klamm_protocol::wire::StrBytes;
use klamm_protocol::{FullName, KafkaError, REMOTE_METADATA_TOPIC};

use crate::peers::Purpose;
use crate::runtime::{Actor, Child, Context, Fault, Reply};
use crate::{Node, tiering};

/// The last version whose response does not list every setting of the new topic.
const CREATE_TOPICS_VERSION: i16 = 4;

pub fn auto_creator_child(node: &Arc<Node>) -> Child {
    let owned = node.clone();
    let creator =
        move || AutoCreator { node: owned.clone(), asked: HashMap::new(), refusals: HashMap::new() };
    Child::new("auto-creator", &node.controller.auto_creator, creator)
}

pub(super) enum Message {
    /// Without a petitioner the broker asks in its own name.
    Create(FullName, Option<Box<Petitioner>>),
    /// The answer comes at once, and is why the last attempt failed.
    CreateAs(Box<(CreatableTopic, Option<Petitioner>)>, Reply<Option<String>>),
    Attempted(FullName, Result<(), String>),
    /// The topic may be asked for again.
    Forget(FullName),
}

struct AutoCreator {
    node: Arc<Node>,
    /// By tenant.
    asked: HashMap<Arc<str>, HashSet<FullName>>,
    refusals: HashMap<FullName, String>,
}

impl Actor for AutoCreator {
    type Message = Message;
    const KIND: &'static str = "auto_creator";

    fn handle(&mut self, message: Message, ctx: &mut Context<Self>) -> Result<(), Fault> {
        match message {
            Message::Create(name, petitioner) => {
                let (topic, replicas_setting) = wanted(&name, &self.node.settings());
                self.ask_for(name, (topic, petitioner.map(|it| *it)), replicas_setting, ctx);
            }
            Message::CreateAs(wish, reply) => {
                let (topic, petitioner) = *wish;
                let name = FullName::new(&topic.name);
                reply.send(self.refusals.get(&name).cloned());
                self.ask_for(name, (topic, petitioner), "its replication factor", ctx);
            }
            Message::Attempted(name, Ok(())) => {
                self.refusals.remove(&name);
                self.forget(&name);
            }
            Message::Attempted(name, Err(reason)) => {
                tracing::warn!("topic {name:?} could not be created automatically: {reason}");
                if self.refusals.len() >= MAX_AUTO_CREATIONS {
                    self.refusals.clear();
                }
                self.refusals
                    .insert(name.clone(), reason[..reason.floor_char_boundary(MAX_QUOTED_BYTES)].to_owned());
                ctx.send_after(AUTO_CREATION_RETRY_DELAY, Message::Forget(name));
            }
            Message::Forget(name) => self.forget(&name),
        }
        Ok(())
    }
}

impl AutoCreator {
    fn ask_for(
        &mut self,
        name: FullName,
        (topic, petitioner): (CreatableTopic, Option<Petitioner>),
        replicas_setting: &'static str,
        ctx: &mut Context<Self>,
    ) {
        let (node, tenant) = (self.node.clone(), self.node.settings().tenants().owner_of(&name).name.clone());
        let asked = self.asked.entry(tenant.clone()).or_default();
        if asked.len() < MAX_AUTO_CREATIONS && asked.insert(name.clone()) {
            ctx.spawn(async move {
                let _turn = node.tenancy.forwarding.take(&tenant).await;
                Message::Attempted(name, create(&node, topic, petitioner, replicas_setting).await)
            });
        }
    }

    fn forget(&mut self, name: &FullName) {
        self.asked.values_mut().for_each(|asked| _ = asked.remove(name));
    }
}

async fn create(
    node: &Node,
    topic: CreatableTopic,
    petitioner: Option<Petitioner>,
    replicas_setting: &str,
) -> Result<(), String> {
    let request = CreateTopicsRequest::default()
        .with_topics(vec![topic])
        .with_timeout_ms(FORWARD_TIMEOUT.as_millis() as i32);
    let response = match petitioner {
        Some(petitioner) => petitioner.ask(node, &request, CREATE_TOPICS_VERSION).await?,
        None => {
            let call = node.peers.controller(Purpose::Forwarding).call(
                request,
                CREATE_TOPICS_VERSION,
                FORWARD_TIMEOUT,
            );
            Some(call.await.map_err(|error| error.to_string())?)
        }
    };
    let Some(response) = response else { return Ok(()) };
    let result = response.topics.first().ok_or("the controller's answer does not mention it")?;
    let reason = result.error_message.as_deref().unwrap_or_default().replace(char::is_control, " ");
    match KafkaError::try_from_code(result.error_code) {
        // A controller that has just changed is no fault: the client asks again.
        None | Some(KafkaError::TopicAlreadyExists | KafkaError::NotController) => Ok(()),
        Some(KafkaError::InvalidReplicationFactor) => {
            Err(format!("{reason} Start more brokers, or lower {replicas_setting}."))
        }
        Some(error) => Err(format!("{error}: {reason}")),
    }
}

/// The topic as Kafka creates it, and the key of the setting that gives its replication factor.
fn wanted(name: &FullName, settings: &Settings) -> (CreatableTopic, &'static str) {
    fn text<T: SettingType + ToString>(settings: &Settings, setting: &Setting<T>) -> String {
        settings.get(setting).to_string()
    }
    let topic = CreatableTopic::default().with_name(TopicName(name.to_wire()));
    let (policy, compression) = (topic::CLEANUP_POLICY.name(), topic::COMPRESSION_TYPE.name());
    let (segment_bytes, min_isr) = (topic::SEGMENT_BYTES.name(), topic::MIN_INSYNC_REPLICAS.name());
    let (partitions, replicas, own) = match name.as_str() {
        "__consumer_offsets" => (
            &broker::OFFSETS_TOPIC_NUM_PARTITIONS,
            &broker::OFFSETS_TOPIC_REPLICATION_FACTOR,
            vec![
                (policy, "compact".into()),
                (compression, "producer".into()),
                (segment_bytes, text(settings, &broker::OFFSETS_TOPIC_SEGMENT_BYTES)),
            ],
        ),
        "__transaction_state" => (
            &broker::TRANSACTION_STATE_LOG_NUM_PARTITIONS,
            &broker::TRANSACTION_STATE_LOG_REPLICATION_FACTOR,
            vec![
                (policy, "compact".into()),
                (compression, "uncompressed".into()),
                (segment_bytes, text(settings, &broker::TRANSACTION_STATE_LOG_SEGMENT_BYTES)),
                (min_isr, text(settings, &broker::TRANSACTION_STATE_LOG_MIN_ISR)),
                (topic::UNCLEAN_LEADER_ELECTION_ENABLE.name(), "false".into()),
            ],
        ),
        "__share_group_state" => (
            &broker::SHARE_COORDINATOR_STATE_TOPIC_NUM_PARTITIONS,
            &broker::SHARE_COORDINATOR_STATE_TOPIC_REPLICATION_FACTOR,
            vec![
                (policy, "delete".into()),
                (compression, "producer".into()),
                (segment_bytes, text(settings, &broker::SHARE_COORDINATOR_STATE_TOPIC_SEGMENT_BYTES)),
                (min_isr, text(settings, &broker::SHARE_COORDINATOR_STATE_TOPIC_MIN_ISR)),
                (topic::RETENTION_MS.name(), "-1".into()),
            ],
        ),
        REMOTE_METADATA_TOPIC => {
            return (
                tiering::metadata_topic(settings),
                broker::RLMM_CONFIG_REMOTE_LOG_METADATA_TOPIC_REPLICATION_FACTOR.name(),
            );
        }
        _ => {
            // What this broker does not set, the controller's defaults decide.
            let stated = |setting| if settings.is_set(setting) { settings.get(setting) } else { -1 };
            let replicas = i16::try_from(stated(&broker::DEFAULT_REPLICATION_FACTOR)).unwrap_or(i16::MAX);
            let topic =
                topic.with_num_partitions(stated(&broker::NUM_PARTITIONS)).with_replication_factor(replicas);
            return (topic, broker::DEFAULT_REPLICATION_FACTOR.name());
        }
    };
    let configs = own.into_iter().map(|(key, value)| {
        CreatableTopicConfig::default()
            .with_name(StrBytes::from_static_str(key))
            .with_value(Some(value.into()))
    });
    let topic =
        topic.with_num_partitions(settings.get(partitions)).with_replication_factor(settings.get(replicas));
    (topic.with_configs(configs.collect()), replicas.name())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_offsets_topic_is_compacted_and_sized_by_its_own_settings() {
        let pairs = [("offsets.topic.replication.factor", "3"), ("num.partitions", "7")];
        let (topic, setting) =
            wanted(&FullName::new("__consumer_offsets"), &Settings::from_pairs(&pairs).unwrap());
        assert_eq!((topic.num_partitions, topic.replication_factor), (50, 3));
        assert_eq!(setting, "offsets.topic.replication.factor");
        let own: Vec<_> = topic.configs.iter().map(|it| (&*it.name, it.value.as_deref().unwrap())).collect();
        assert_eq!(
            own,
            [("cleanup.policy", "compact"), ("compression.type", "producer"), ("segment.bytes", "104857600")]
        );
    }

    #[test]
    fn an_ordinary_topic_leaves_to_the_controller_what_the_broker_does_not_set() {
        let settings = Settings::from_pairs(&[("num.partitions", "7")]).unwrap();
        let (topic, _) = wanted(&FullName::new("orders"), &settings);
        assert_eq!((topic.num_partitions, topic.replication_factor, topic.configs.len()), (7, -1, 0));
    }
}
