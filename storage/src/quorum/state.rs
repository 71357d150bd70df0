//! The `quorum-state` file: one line of JSON with the last election that this replica knows of.

use klamm_protocol::{DirectoryId, LeaderEpoch, NodeId};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct QuorumState {
    pub epoch: LeaderEpoch,
    pub leader: Option<NodeId>,
    pub voted_id: Option<NodeId>,
    pub layout: StateLayout,
}

/// What else the file holds depends on `kraft.version`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum StateLayout {
    Static { voters: Vec<NodeId> },
    Dynamic { voted_directory_id: DirectoryId },
}

/// The fields of both layouts, in the order in which Kafka writes them.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Json {
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster_id: Option<String>,
    leader_id: i32,
    leader_epoch: i32,
    voted_id: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    voted_directory_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    applied_offset: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    current_voters: Option<Vec<JsonVoter>>,
    #[serde(rename = "data_version")]
    data_version: i16,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct JsonVoter {
    voter_id: i32,
}

impl QuorumState {
    pub(super) fn decode(bytes: &[u8]) -> Result<Self, String> {
        let json: Json = serde_json::from_slice(bytes).map_err(|error| error.to_string())?;
        let layout = match json.data_version {
            0 => {
                let voters = json.current_voters.into_iter().flatten();
                StateLayout::Static { voters: voters.map(|voter| NodeId(voter.voter_id)).collect() }
            }
            1 => {
                let text = json.voted_directory_id.ok_or("votedDirectoryId is missing")?;
                let voted_directory_id = text.parse::<DirectoryId>().map_err(|error| error.to_string())?;
                StateLayout::Dynamic { voted_directory_id }
            }
            other => return Err(format!("data_version is {other}, and only 0 and 1 exist")),
        };
        Ok(Self {
            epoch: LeaderEpoch(json.leader_epoch),
            leader: NodeId::known(json.leader_id),
            voted_id: NodeId::known(json.voted_id),
            layout,
        })
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let mut json = Json {
            leader_id: self.leader.unwrap_or(NodeId::NONE).0,
            leader_epoch: self.epoch.0,
            voted_id: self.voted_id.unwrap_or(NodeId::NONE).0,
            ..Json::default()
        };
        match &self.layout {
            StateLayout::Static { voters } => {
                json.cluster_id = Some(String::new());
                json.applied_offset = Some(0);
                json.current_voters = Some(voters.iter().map(|id| JsonVoter { voter_id: id.0 }).collect());
            }
            StateLayout::Dynamic { voted_directory_id } => {
                json.voted_directory_id = Some(voted_directory_id.to_string());
                json.data_version = 1;
            }
        }
        serde_json::to_vec(&json).expect("numbers and strings are always JSON")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Both as Kafka 4.4.0 wrote them.
    const STATIC: &str = r#"{"clusterId":"","leaderId":1,"leaderEpoch":1,"votedId":-1,"appliedOffset":0,"currentVoters":[{"voterId":1}],"data_version":0}"#;
    const DYNAMIC: &str = r#"{"leaderId":1,"leaderEpoch":1,"votedId":-1,"votedDirectoryId":"AAAAAAAAAAAAAAAAAAAAAA","data_version":1}"#;

    #[test]
    fn kafkas_files_are_read_and_written_back_unchanged() {
        for text in [STATIC, DYNAMIC] {
            let state = QuorumState::decode(text.as_bytes()).unwrap();
            assert_eq!((state.epoch, state.leader), (LeaderEpoch(1), Some(NodeId(1))));
            assert_eq!(state.encode(), text.as_bytes());
        }
    }

    #[test]
    fn a_damaged_file_or_an_unknown_version_is_an_error_and_never_a_blank_state() {
        let future = DYNAMIC.replace(r#""data_version":1"#, r#""data_version":2"#);
        for text in ["", "{}", &STATIC[..40], &future] {
            assert!(QuorumState::decode(text.as_bytes()).is_err(), "{text:?} was accepted");
        }
    }
}
