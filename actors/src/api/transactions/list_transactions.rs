//! ListTransactions: the transactional ids that this broker coordinates.

use std::collections::{BTreeSet, HashSet};
use std::ops::RangeInclusive;

use klamm_config::limits::transactions::{MAX_PATTERN_BYTES, MAX_PATTERN_TEXT_BYTES};
use klamm_machines::transaction::State;
use klamm_protocol::KafkaError;
use klamm_protocol::messages::list_transactions_response::TransactionState;
use klamm_protocol::messages::{ListTransactionsRequest, ListTransactionsResponse};
use klamm_protocol::wire::StrBytes;
use klamm_security::acl::{Operation, Resource};
use regex::{Regex, RegexBuilder};

use crate::api::{Api, Call, Needs};
use crate::coordinator::{Transactions, list};
use crate::runtime::now_ms;

pub struct ListTransactions;

impl Api for ListTransactions {
    type Request = ListTransactionsRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=2;
    const NEEDS: Needs<Self::Request> = Needs::ItemByItem;

    async fn handle(call: &Call, request: ListTransactionsRequest) -> ListTransactionsResponse {
        answer(call, request)
            .await
            .unwrap_or_else(|error| ListTransactionsResponse::default().with_error_code(error.code()))
    }
}

async fn answer(
    call: &Call,
    request: ListTransactionsRequest,
) -> Result<ListTransactionsResponse, KafkaError> {
    let pattern = request.transactional_id_pattern.as_ref().filter(|pattern| !pattern.is_empty());
    let pattern =
        pattern.map(|pattern| compile(pattern).ok_or(KafkaError::InvalidRegularExpression)).transpose()?;
    let states: BTreeSet<_> = request.state_filters.iter().map(StrBytes::as_str).collect();
    let producers: HashSet<_> = request.producer_id_filters.iter().map(|id| id.0).collect();
    let (mut listed, now_ms) = (Vec::new(), now_ms());
    for (id, listing) in list::<Transactions>(&call.node).await? {
        let Some(spoken) = call.standing.reach.spoken(&id) else { continue };
        if (states.is_empty() || states.contains(listing.state.name()))
            && (producers.is_empty() || producers.contains(&listing.producer.0))
            && (request.duration_filter < 0
                || now_ms.saturating_sub(listing.start_ms) > request.duration_filter)
            && pattern.as_ref().is_none_or(|pattern| pattern.is_match(spoken))
            && call.may_quietly(Operation::Describe, Resource::transactional_id(&id)).await
        {
            let state = TransactionState::default()
                .with_transactional_id(id.to_wire().into())
                .with_producer_id(listing.producer.0.into());
            listed.push(state.with_transaction_state(StrBytes::from_static_str(listing.state.name())));
        }
        tokio::task::coop::consume_budget().await;
    }
    let unknown = states
        .iter()
        .filter(|name| !State::is_name(name))
        .map(|&name| StrBytes::from_string(name.to_owned()));
    Ok(ListTransactionsResponse::default()
        .with_unknown_state_filters(unknown.collect())
        .with_transaction_states(listed))
}

/// It must match a whole id. It is parsed alone first, or `a)(b` would pass.
fn compile(pattern: &str) -> Option<Regex> {
    if pattern.len() > MAX_PATTERN_TEXT_BYTES {
        return None;
    }
    regex_syntax::ast::parse::Parser::new().parse(pattern).ok()?;
    RegexBuilder::new(&format!(r"\A(?:{pattern})\z")).size_limit(MAX_PATTERN_BYTES).build().ok()
}
