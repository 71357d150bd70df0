//! Looks topics up, and creates them.

use std::time::Duration;

use klamm_config::limits::extensions::CLIENT_PATIENCE;
use klamm_protocol::messages::create_topics_request::{CreatableTopic, CreatableTopicConfig};
use klamm_protocol::messages::{CreateTopicsRequest, TopicName};
use klamm_protocol::{ApiError, KafkaError};

use super::calls::unreachable;
use super::{Client, ClientError, Session, failure, persist};
use crate::api::await_image;
use crate::peers::Purpose;

const CREATE_TOPICS_VERSION: i16 = 4;

impl Client {
    /// How many partitions a topic has, as far as this node knows.
    pub fn partition_count(&self, topic: &str) -> Option<i32> {
        Some(self.node.upgrade()?.image().topic(topic)?.partition_count())
    }

    /// Says false if the topic exists already. A count of -1 is the cluster's default.
    pub async fn create_topic(
        &self,
        name: &str,
        partitions: i32,
        replicas: i16,
        settings: &[(&str, &str)],
    ) -> Result<bool, ClientError> {
        let configs = settings.iter().map(|(key, value)| {
            CreatableTopicConfig::default()
                .with_name(key.to_string().into())
                .with_value(Some(value.to_string().into()))
        });
        let topic = CreatableTopic::default()
            .with_name(TopicName(name.to_owned().into()))
            .with_num_partitions(partitions)
            .with_replication_factor(replicas)
            .with_configs(configs.collect());
        self.run(|session| async move { session.create(topic).await }).await
    }
}

impl Session {
    /// False if it exists already.
    pub(super) async fn create(&self, topic: CreatableTopic) -> Result<bool, ApiError> {
        let request = CreateTopicsRequest::default()
            .with_topics(vec![topic])
            .with_timeout_ms(CLIENT_PATIENCE.as_millis() as i32);
        let name = request.topics[0].name.as_str();
        let is_new = persist(Duration::ZERO, || async {
            if self.node.image().topic(name).is_some() {
                return Ok(false);
            }
            // A topic is placed on brokers that serve, so at a start it is too early until this one does.
            if self.node.settings().is_broker() && !self.node.lifecycle.is_serving() {
                return Err(ApiError::new(KafkaError::NotController, "This broker is not serving yet."));
            }
            let link = self.node.peers.controller(Purpose::Forwarding);
            let answer = link
                .call(request.clone(), CREATE_TOPICS_VERSION, CLIENT_PATIENCE)
                .await
                .map_err(unreachable)?;
            let result = answer.topics.first().ok_or(KafkaError::UnknownServerError)?;
            match failure(result.error_code, result.error_message.as_deref()) {
                Err(refusal) if refusal.error == KafkaError::TopicAlreadyExists => Ok(false),
                outcome => outcome.map(|()| true),
            }
        });
        let is_new = is_new.await?;
        await_image(&self.node, |image| image.topic(name).is_some()).await;
        Ok(is_new)
    }
}
