//! The partitions, replicas and settings of a topic that is created automatically.

use klamm_config::{Setting, SettingType, Settings, broker, topic};
use klamm_protocol::messages::TopicName;
use klamm_protocol::messages::create_topics_request::{CreatableTopic, CreatableTopicConfig};
use klamm_protocol::wire::StrBytes;
use klamm_protocol::{FullName, OFFSETS_TOPIC, REMOTE_METADATA_TOPIC, SHARE_STATE_TOPIC, TRANSACTIONS_TOPIC};

use crate::tiering;

/// The topic as Kafka creates it, and the key of the setting that gives its replication factor.
pub(super) fn wanted(name: &FullName, settings: &Settings) -> (CreatableTopic, &'static str) {
    fn text<T: SettingType + ToString>(settings: &Settings, setting: &Setting<T>) -> String {
        settings.get(setting).to_string()
    }
    let topic = CreatableTopic::default().with_name(TopicName(name.to_wire()));
    let (policy, compression) = (topic::CLEANUP_POLICY.name(), topic::COMPRESSION_TYPE.name());
    let (segment_bytes, min_isr) = (topic::SEGMENT_BYTES.name(), topic::MIN_INSYNC_REPLICAS.name());
    let (partitions, replicas, own) = match name.as_str() {
        OFFSETS_TOPIC => (
            &broker::OFFSETS_TOPIC_NUM_PARTITIONS,
            &broker::OFFSETS_TOPIC_REPLICATION_FACTOR,
            vec![
                (policy, "compact".into()),
                (compression, "producer".into()),
                (segment_bytes, text(settings, &broker::OFFSETS_TOPIC_SEGMENT_BYTES)),
            ],
        ),
        TRANSACTIONS_TOPIC => (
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
        SHARE_STATE_TOPIC => (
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
