//! The offsets of logs.

use klamm_protocol::messages::ListOffsetsRequest;
use klamm_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use klamm_protocol::{KafkaError, TopicPartition};

use super::{Client, by_topic, partition_of, text};
use crate::failure::{Failure, check};
use crate::position::Offsets;

const CONSUMER: i32 = -1;

impl Client {
    /// The offset at a time in every one of the partitions, or -1 where all records are older.
    pub fn offsets(&mut self, partitions: &[TopicPartition], timestamp: i64) -> Result<Offsets, Failure> {
        self.isolated_offsets(partitions, timestamp, false)
    }

    /// The same, where the end may be that of the decided records.
    pub fn isolated_offsets(
        &mut self,
        partitions: &[TopicPartition],
        timestamp: i64,
        is_committed: bool,
    ) -> Result<Offsets, Failure> {
        self.persist(|client| {
            let (offsets, failure) = client.try_offsets(partitions, timestamp, is_committed)?;
            let missing = partitions.iter().find(|it| !offsets.contains_key(it));
            missing.map_or(Ok(offsets), |it| {
                Err(failure.unwrap_or_else(|| Failure::passing(format!("{it} has no leader"))))
            })
        })
    }

    /// Those that can be had at once, so that a partition that is down does not hide the others.
    pub fn available_offsets(
        &mut self,
        partitions: &[TopicPartition],
        timestamp: i64,
    ) -> Result<Offsets, Failure> {
        self.persist(|client| match client.try_offsets(partitions, timestamp, false)? {
            (_, Some(failure))
                if failure.is(KafkaError::NotLeaderOrFollower)
                    || failure.is(KafkaError::OffsetNotAvailable) =>
            {
                Err(failure)
            }
            (offsets, _) => Ok(offsets),
        })
    }

    /// With the last failure.
    fn try_offsets(
        &mut self,
        partitions: &[TopicPartition],
        timestamp: i64,
        is_committed: bool,
    ) -> Result<(Offsets, Option<Failure>), Failure> {
        let (mut offsets, mut failure) = (Offsets::new(), None);
        for (leader, led) in self.by_leader(partitions)? {
            let Some(leader) = leader else { continue };
            let asked = led.iter().map(|it| {
                (it, ListOffsetsPartition { partition_index: it.index, timestamp, ..Default::default() })
            });
            let request = ListOffsetsRequest {
                replica_id: CONSUMER.into(),
                isolation_level: is_committed.into(),
                topics: by_topic(asked, |name, partitions| ListOffsetsTopic { name: text(name), partitions }),
                timeout_ms: self.attempt_ms(),
            };
            let response =
                self.broker(leader).and_then(|it| it.call(&request)).map_err(|it| failure = Some(it));
            for topic in response.unwrap_or_default().topics {
                for it in topic.partitions {
                    let partition = partition_of(&topic.name, it.partition_index);
                    match check(it.error_code) {
                        Ok(()) => _ = offsets.insert(partition, it.offset),
                        Err(refusal) => failure = Some(refusal.about(partition)),
                    }
                }
            }
        }
        Ok((offsets, failure))
    }
}
