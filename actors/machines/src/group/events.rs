//! What a group says of itself in the node's log.

use std::fmt;

use klamm_protocol::KafkaError;

use super::records::BadRecord;
use super::request::Text;

/// What an operator wants to find in the log.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Event {
    Rebalancing { after_generation: i32, cause: Cause },
    Dropped { member_id: Text, why: &'static str },
    Stable { generation: i32, members: usize },
    Emptied { generation: i32 },
    Assigned { epoch: i32, members: usize },
    Converted { to: &'static str },
    Unstorable(BadRecord),
}

/// Why a rebalance began.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Cause {
    Joined { member_id: Text, reason: Option<Text> },
    Rejoined { member_id: Text, reason: Option<Text> },
    Left,
    TimedOut,
    NotStored(KafkaError),
    TooLarge,
    Downgraded,
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rebalancing { after_generation, cause } => {
                write!(f, "rebalancing after generation {after_generation}: {cause}")
            }
            Self::Dropped { member_id, why } => write!(f, "dropped member {member_id:?}: {why}"),
            Self::Stable { generation, members: 1 } => {
                write!(f, "generation {generation} is stable with 1 member")
            }
            Self::Stable { generation, members } => {
                write!(f, "generation {generation} is stable with {members} members")
            }
            Self::Emptied { generation } => write!(f, "generation {generation} has no members"),
            Self::Assigned { epoch, members: 1 } => write!(f, "epoch {epoch} is assigned to 1 member"),
            Self::Assigned { epoch, members } => write!(f, "epoch {epoch} is assigned to {members} members"),
            Self::Converted { to } => write!(f, "it becomes a {to} group"),
            Self::Unstorable(error) => write!(f, "a change was refused: {error}"),
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (member_id, verb, reason) = match self {
            Self::Joined { member_id, reason } => (member_id, "joined", reason),
            Self::Rejoined { member_id, reason } => (member_id, "joined again", reason),
            Self::Left => return f.write_str("a member left"),
            Self::TimedOut => return f.write_str("a member timed out"),
            Self::NotStored(error) => return write!(f, "its assignment could not be stored ({error})"),
            Self::Downgraded => return f.write_str("its last member of the consumer protocol has gone"),
            Self::TooLarge => return f.write_str("it has more members than group.max.size allows"),
        };
        write!(f, "member {member_id:?} {verb}")?;
        match reason.as_deref() {
            None | Some("") => Ok(()),
            Some(reason) => write!(f, ", saying {reason:?}"),
        }
    }
}
