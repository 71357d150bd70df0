//! What a transactional id is asked and what it answers, free of API versions.

use klamm_protocol::{KafkaError, ProducerEpoch, ProducerId, TopicPartition};

use super::Standing;

pub type Reply = Result<Answer, KafkaError>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Producer {
    pub id: ProducerId,
    pub epoch: ProducerEpoch,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    /// A producer adds each partition itself, and keeps its epoch.
    Classic,
    /// KIP-890: a leader adds its partition at the first write, and every end raises the epoch.
    Raising,
}

#[derive(Debug, Clone)]
pub enum Request {
    /// `known` is who the producer was until now, if it wants to carry on.
    Init {
        timeout_ms: i32,
        known: Option<Producer>,
    },
    Add {
        producer: Producer,
        partitions: Vec<TopicPartition>,
        protocol: Protocol,
    },
    Verify {
        producer: Producer,
        partitions: Vec<TopicPartition>,
    },
    End {
        producer: Producer,
        commits: bool,
        protocol: Protocol,
    },
    Describe,
    /// Forgets the id, if it has been unused for this long.
    Expire {
        expiration_ms: i64,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Answer {
    Done,
    /// Who the producer is from now on.
    Producer(Producer),
    /// For each partition of the request, whether the open transaction has it.
    Verified(Vec<bool>),
    Described(Box<Standing>),
}

impl Request {
    /// The producer for which it speaks.
    pub(super) fn producer(&self) -> Option<Producer> {
        match *self {
            Self::Init { known, .. } => known,
            Self::Add { producer, .. } | Self::Verify { producer, .. } | Self::End { producer, .. } => {
                Some(producer)
            }
            Self::Describe | Self::Expire { .. } => None,
        }
    }

    /// The reply of an id that does not exist, unless the request creates it.
    pub fn reply_in_absence(&self) -> Option<Reply> {
        match self {
            Self::Init { .. } => None,
            Self::Describe => Some(Err(KafkaError::TransactionalIdNotFound)),
            Self::Expire { .. } => Some(Ok(Answer::Done)),
            Self::Add { .. } | Self::Verify { .. } | Self::End { .. } => {
                Some(Err(KafkaError::InvalidProducerIdMapping))
            }
        }
    }
}
