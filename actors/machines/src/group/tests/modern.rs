//! The words in which the tests of consumer, share and streams groups are written.

use std::sync::Arc;

use klamm_protocol::records::metadata::{MetadataRecord, PartitionRecord, RemoveTopicRecord, TopicRecord};
use klamm_protocol::records::offsets::Family;
use klamm_protocol::wire;

use super::*;

/// The defaults.
pub const MODERN_SESSION_MS: i64 = 45_000;

pub fn beat<R>(request: R) -> Beat<R> {
    Beat {
        request,
        version: 1,
        client_id: "client".into(),
        client_host: "/127.0.0.1".into(),
        principal: "User:ANONYMOUS".into(),
        sighting: None,
    }
}

impl Script {
    /// Its groups assign without delay.
    pub fn modern(settings: &[(&str, &str)]) -> Self {
        let eager = [
            "group.consumer.assignment.interval.ms",
            "group.share.assignment.interval.ms",
            "group.streams.assignment.interval.ms",
            "group.streams.initial.rebalance.delay.ms",
        ];
        let mut script = Self::new();
        script.context.settings =
            klamm_config::Settings::from_pairs(&[&eager.map(|key| (key, "0")), settings].concat()).unwrap();
        script
    }

    /// Creates the topic, or makes it larger.
    pub fn grow(&mut self, name: &str, partitions: i32) -> TopicId {
        let fresh =
            uuid::Uuid::from_u128(TOPIC_ID.0.as_u128() + self.context.image.offset().next().0 as u128);
        let (topic_id, had) =
            self.context.image.topic(name).map_or((fresh, 0), |it| (it.id.0, it.partition_count()));
        if had == 0 {
            self.change_metadata(
                TopicRecord::default().with_name(wire::text(name)).with_topic_id(topic_id).into(),
            );
        }
        for index in had..partitions {
            self.change_metadata(
                PartitionRecord::default().with_topic_id(topic_id).with_partition_id(index).into(),
            );
        }
        TopicId(topic_id)
    }

    pub fn delete_topic(&mut self, id: TopicId) {
        self.change_metadata(RemoveTopicRecord::default().with_topic_id(id.0).into());
    }

    /// The answer, or the error of a refusal.
    #[track_caller]
    pub fn request<A: TryFrom<Answer, Error = Answer>>(
        &mut self,
        request: impl Into<Request>,
    ) -> Result<A, KafkaError> {
        A::try_from(self.ask(request.into())?).map_err(|other| match other {
            Answer::Refused(refusal) => refusal.error,
            other => panic!("the wrong answer: {other:?}"),
        })
    }

    #[track_caller]
    pub fn assert_refused(&mut self, request: impl Into<Request>, error: KafkaError) {
        let appends = self.log.len();
        assert_eq!((self.request::<()>(request), self.log.len()), (Err(error), appends));
    }

    /// A restart changes nothing that an operator can see.
    #[track_caller]
    pub fn assert_is_stored(&mut self, family: Family) {
        let before = self.ask(Request::DescribeModern(family));
        self.restart();
        assert_eq!(self.ask(Request::DescribeModern(family)), before);
    }

    fn change_metadata(&mut self, record: MetadataRecord) {
        let image = Arc::make_mut(&mut self.context.image);
        image.apply(image.offset().next(), &record).unwrap();
    }
}
