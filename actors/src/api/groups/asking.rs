//! Asks the groups of a request that names many.

use futures_util::future::join_all;
use klamm_config::limits::groups::GROUPS_ASKED_AT_ONCE;
use klamm_machines::group::{Answer, Request};
use klamm_protocol::{ApiError, FullName, KafkaError};

use crate::api::Call;
use crate::coordinator::ask_in_words;

/// Asks several groups, a few at a time. The answers come in the order of the questions.
pub async fn ask_each<A>(call: &Call, questions: Vec<(FullName, Request)>) -> Vec<Result<A, KafkaError>>
where
    A: TryFrom<Answer, Error = Answer>,
{
    let answers = ask_each_in_words(call, questions).await;
    answers.into_iter().map(|answer| answer.map_err(|refusal| refusal.error)).collect()
}

pub async fn ask_each_in_words<A>(
    call: &Call,
    questions: Vec<(FullName, Request)>,
) -> Vec<Result<A, ApiError>>
where
    A: TryFrom<Answer, Error = Answer>,
{
    let mut answers = Vec::with_capacity(questions.len());
    let mut questions = questions.into_iter();
    while questions.len() > 0 {
        let mut asked = Vec::new();
        for (group, request) in questions.by_ref().take(GROUPS_ASKED_AT_ONCE) {
            asked.push(ask_in_words(&call.node, group, request));
        }
        answers.extend(join_all(asked).await);
    }
    answers
}
