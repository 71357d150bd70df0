//! How a group notices that the topics of its members have changed.

use std::collections::BTreeSet;
use std::sync::Arc;

use klamm_protocol::FullName;
use twox_hash::XxHash3_64;

use crate::image::{Image, TopicImage};

/// The metadata that a group last looked at.
#[derive(Clone, Default)]
pub struct Lookout(Option<Arc<Image>>);

/// The topics that were created, deleted or grown.
pub enum Reshaped {
    Nothing,
    These(Vec<FullName>),
    /// The group has not looked before.
    Unknown,
}

impl Lookout {
    pub fn look(&mut self, image: &Arc<Image>) -> Reshaped {
        let Some(older) = self.0.replace(image.clone()) else { return Reshaped::Unknown };
        let mut names = Vec::new();
        for id in if Arc::ptr_eq(&older, image) { Vec::new() } else { image.changed_topics(&older) } {
            let (before, after) = (older.topic_by_id(id), image.topic_by_id(id));
            if before.map(|topic| topic.partition_count()) != after.map(|topic| topic.partition_count()) {
                names.extend(before.or(after).map(|topic| topic.name.clone()));
            }
        }
        if names.is_empty() { Reshaped::Nothing } else { Reshaped::These(names) }
    }
}

impl Reshaped {
    pub fn may_matter(&self) -> bool {
        !matches!(self, Self::Nothing)
    }
}

/// Kafka's hash of those of the topics that exist. A coordinator of either kind can then tell that nothing has changed.
pub fn hash_of<'a>(names: impl Iterator<Item = &'a str>, image: &Image) -> i64 {
    let topics = names.collect::<BTreeSet<_>>().into_iter().filter_map(|name| image.topic(name));
    let hashes: Vec<u8> = topics.flat_map(|topic| topic_hash(topic, image).to_le_bytes()).collect();
    if hashes.is_empty() { 0 } else { XxHash3_64::oneshot(&hashes).cast_signed() }
}

fn topic_hash(topic: &TopicImage, image: &Image) -> u64 {
    let length = |text: &str| (text.encode_utf16().count() as i32).to_le_bytes();
    let put_text = |bytes: &mut Vec<u8>, text: &str| {
        bytes.extend(text.encode_utf16().flat_map(u16::to_le_bytes));
        bytes.extend(length(text));
    };
    let (high, low) = topic.id.0.as_u64_pair();
    let mut bytes = [&[0][..], &high.to_le_bytes(), &low.to_le_bytes()].concat();
    put_text(&mut bytes, &topic.name);
    bytes.extend(topic.partition_count().to_le_bytes());
    let has_racks = image.brokers().any(|broker| broker.rack.is_some());
    for (index, partition) in &topic.partitions {
        bytes.extend(index.to_le_bytes());
        let replicas = partition.replicas.iter().take_while(|_| has_racks);
        let mut racks: Vec<_> = replicas.filter_map(|&id| image.broker(id)?.rack.as_deref()).collect();
        racks.sort_unstable();
        for rack in racks {
            bytes.extend(length(rack));
            put_text(&mut bytes, rack);
        }
    }
    XxHash3_64::oneshot(&bytes)
}
