//! Between the wire's types and a group's, which never hold on to a request's buffer.

use futures_util::future::join_all;
use klamm_config::limits::groups::GROUPS_ASKED_AT_ONCE;
use klamm_machines::group::{Answer, Membership, Request, Text};
use klamm_protocol::wire::StrBytes;
use klamm_protocol::{FullName, KafkaError};

use crate::api::Call;
pub use crate::api::outcome::code;
use crate::coordinator::ask;

/// The group of a call about members. Calls about offsets alone may use the empty id, as in Kafka.
pub fn named_group(call: &Call, id: &StrBytes) -> Result<FullName, KafkaError> {
    if id.is_empty() { Err(KafkaError::InvalidGroupId) } else { Ok(call.full_name(id)) }
}

pub fn membership(member_id: &StrBytes, instance_id: Option<&StrBytes>, generation: i32) -> Membership {
    Membership { member_id: text(member_id), instance_id: instance_id.map(text), generation }
}

pub fn text(wire: &StrBytes) -> Text {
    wire.as_str().into()
}

pub fn wire(text: &str) -> StrBytes {
    StrBytes::from_string(text.to_owned())
}

/// Asks several groups, a few at a time. The answers come in the order of the questions.
pub async fn ask_each<A>(call: &Call, questions: Vec<(FullName, Request)>) -> Vec<Result<A, KafkaError>>
where
    A: TryFrom<Answer, Error = Answer>,
{
    let mut answers = Vec::with_capacity(questions.len());
    let mut questions = questions.into_iter();
    while questions.len() > 0 {
        let mut asked = Vec::new();
        for (group, request) in questions.by_ref().take(GROUPS_ASKED_AT_ONCE) {
            asked.push(ask(&call.node, group, request));
        }
        answers.extend(join_all(asked).await);
    }
    answers
}
