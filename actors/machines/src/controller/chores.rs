//! What the active controller does of its own accord, and when.

use klamm_config::limits::controller::ELECTION_ROUND_PAUSE_MS;
use klamm_config::{Settings, broker};
use klamm_protocol::records::metadata::NoOpRecord;

use super::{Draft, elections, heartbeats, tokens};
use crate::image::Image;

/// When each chore is due. `None` is never.
#[derive(Debug)]
pub(super) struct Schedule {
    balance_ms: Option<i64>,
    unclean_elections_ms: i64,
    empty_record_ms: Option<i64>,
    token_sweep_ms: i64,
}

impl Schedule {
    pub fn new(settings: &Settings, now_ms: i64) -> Self {
        Self {
            balance_ms: next_balance_ms(settings, now_ms),
            unclean_elections_ms: next_unclean_elections_ms(settings, now_ms),
            empty_record_ms: None,
            token_sweep_ms: next_token_sweep_ms(settings, now_ms),
        }
    }

    pub fn next_ms(&self) -> i64 {
        let certain_ms = self.unclean_elections_ms.min(self.token_sweep_ms);
        self.balance_ms.into_iter().chain(self.empty_record_ms).fold(certain_ms, i64::min)
    }

    /// An operator who allows unclean elections is waiting for them.
    pub fn hasten_unclean_elections(&mut self, now_ms: i64) {
        self.unclean_elections_ms = now_ms;
    }

    /// Empty records let other nodes measure their lag. A node that is alone spares its disk.
    pub fn note_write(&mut self, image: &Image, settings: &Settings, now_ms: i64) {
        let nodes = image.brokers().map(|broker| broker.id).chain(image.controllers().map(|node| node.id));
        let has_company = { nodes }.any(|id| id != settings.node_id());
        let idle_ms = settings.get(&broker::METADATA_MAX_IDLE_INTERVAL_MS);
        self.empty_record_ms = (has_company && idle_ms > 0).then(|| now_ms + i64::from(idle_ms));
    }
}

/// Does whatever is due. `is_idle` says that all that was written is committed.
pub(super) fn run(draft: &mut Draft, is_idle: bool) {
    let (settings, now_ms) = (draft.settings, draft.now_ms);
    let is_due = |due_ms: i64| due_ms <= now_ms;
    // Requests get their turn between two rounds.
    let soon_ms = now_ms + ELECTION_ROUND_PAUSE_MS;
    let start = draft.next_offset();

    heartbeats::fence_the_silent(draft);
    if is_due(draft.schedule.unclean_elections_ms) {
        let has_more = elections::elect_unclean(draft);
        draft.schedule.unclean_elections_ms =
            if has_more { soon_ms } else { next_unclean_elections_ms(settings, now_ms) };
    }
    if draft.schedule.balance_ms.is_some_and(is_due) {
        let has_more = elections::balance(draft);
        draft.schedule.balance_ms = if has_more { Some(soon_ms) } else { next_balance_ms(settings, now_ms) };
    }
    if is_due(draft.schedule.token_sweep_ms) {
        let has_more = tokens::sweep(draft);
        draft.schedule.token_sweep_ms =
            if has_more { soon_ms } else { next_token_sweep_ms(settings, now_ms) };
    }
    if draft.schedule.empty_record_ms.is_some_and(is_due) {
        // Nothing may pile up behind a quorum that is stuck.
        if is_idle && draft.next_offset() == start {
            draft.write(NoOpRecord::default());
        }
        draft.schedule.note_write(&draft.image, settings, now_ms);
    }
}

fn next_balance_ms(settings: &Settings, now_ms: i64) -> Option<i64> {
    let interval_ms = settings.get(&broker::LEADER_IMBALANCE_CHECK_INTERVAL_SECONDS).saturating_mul(1000);
    settings.get(&broker::AUTO_LEADER_REBALANCE_ENABLE).then(|| now_ms.saturating_add(interval_ms))
}

fn next_unclean_elections_ms(settings: &Settings, now_ms: i64) -> i64 {
    now_ms.saturating_add(settings.get(&broker::UNCLEAN_LEADER_ELECTION_INTERVAL_MS))
}

fn next_token_sweep_ms(settings: &Settings, now_ms: i64) -> i64 {
    now_ms.saturating_add(settings.get(&broker::DELEGATION_TOKEN_EXPIRY_CHECK_INTERVAL_MS))
}
