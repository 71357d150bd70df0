//! Asks the active controller for the topics that clients use without creating them.
//!
//! Owns: the names that are being asked for, or that were refused a moment ago, and why.
//! Bounded by: `MAX_AUTO_CREATIONS` for each tenant.
//! A restart loses: those names. A client that still wants one asks again.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use klamm_config::limits::controller::{AUTO_CREATION_RETRY_DELAY, FORWARD_TIMEOUT, MAX_AUTO_CREATIONS};
use klamm_config::limits::groups::MAX_QUOTED_BYTES;
use klamm_protocol::messages::CreateTopicsRequest;
use klamm_protocol::messages::create_topics_request::CreatableTopic;
use klamm_protocol::{FullName, KafkaError};

use super::topic_shapes::wanted;
use crate::Node;
use crate::api::Petitioner;
use crate::peers::Purpose;
use crate::runtime::{Actor, Child, Context, Fault, Reply};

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
