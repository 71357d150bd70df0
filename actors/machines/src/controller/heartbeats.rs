//! A registered broker's life: fenced, unfenced, shutting down and gone.

use std::sync::Arc;

use klamm_protocol::messages::{BrokerHeartbeatRequest, BrokerHeartbeatResponse};
use klamm_protocol::records::metadata::BrokerRegistrationChangeRecord;
use klamm_protocol::{ApiError, DirectoryId, NodeId, Offset};
use uuid::Uuid;

use super::registration::registered;
use super::sessions::{Session, session_end_ms};
use super::{Draft, Operation, elections};
use crate::image::BrokerImage;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum State {
    Fenced,
    Unfenced,
    /// Its leaderships have moved, at this offset, and the other brokers may not know yet.
    HandingOver(Offset),
    Gone,
}

impl Operation for BrokerHeartbeatRequest {
    const ATOMIC: bool = false;

    fn decide(&self, _version: i16, draft: &mut Draft) -> Result<BrokerHeartbeatResponse, ApiError> {
        let broker = registered(&draft.image, self.broker_id.0, self.broker_epoch)?;
        let replayed = Offset(self.current_metadata_offset);
        // A broker's epoch is the offset of its registration.
        let is_caught_up = replayed.0 >= broker.epoch.0;

        // First, so that a broker is never made the leader of a replica that it reports lost.
        take_offline(draft, &broker, &self.offline_log_dirs);
        if let Some(cordoned) = &self.cordoned_log_dirs {
            cordon(draft, &broker, cordoned);
        }
        let state = advance(draft, &broker, self, is_caught_up);

        if state == State::Gone {
            draft.sessions.end(broker.id);
        } else {
            let handed_over_at = if let State::HandingOver(offset) = state { Some(offset) } else { None };
            let expires_at_ms = session_end_ms(draft.settings, draft.now_ms);
            draft.sessions.renew(broker.id, Session { expires_at_ms, replayed, handed_over_at });
        }
        Ok(BrokerHeartbeatResponse::default()
            .with_is_caught_up(is_caught_up)
            .with_is_fenced(matches!(state, State::Fenced | State::Gone))
            .with_should_shut_down(state == State::Gone))
    }

    fn refusal(&self, error: &ApiError) -> BrokerHeartbeatResponse {
        BrokerHeartbeatResponse::default().with_error_code(error.code())
    }
}

pub(super) fn fence_the_silent(draft: &mut Draft) {
    for id in draft.sessions.take_expired(draft.now_ms) {
        if let Some(broker) = draft.image.broker(id).filter(|broker| !broker.fenced).cloned() {
            fence(draft, &broker);
            draft.warn(format!(
                "broker {id} is fenced: it stopped without a controlled shutdown, or is cut off"
            ));
        }
    }
}

/// Moves `broker` as far towards what it wants as is safe.
fn advance(
    draft: &mut Draft,
    broker: &Arc<BrokerImage>,
    wants: &BrokerHeartbeatRequest,
    caught_up: bool,
) -> State {
    let id = broker.id;
    let handed_over_at = draft.sessions.get(id).and_then(|session| session.handed_over_at);
    match handed_over_at {
        _ if broker.fenced && wants.want_shut_down => State::Gone,
        _ if broker.fenced && (wants.want_fence || !caught_up) => State::Fenced,
        _ if broker.fenced => {
            draft.write(BrokerRegistrationChangeRecord { fenced: -1, ..change_of(broker) });
            elections::revive_leaderless(draft);
            draft.inform(format!("broker {id} is unfenced"));
            State::Unfenced
        }
        Some(offset) if !others_have_replayed(draft, offset) => State::HandingOver(offset),
        None if !wants.want_fence && !wants.want_shut_down => State::Unfenced,
        None if !wants.want_shut_down => {
            fence(draft, broker);
            draft.inform(format!("broker {id} is fenced at its own request"));
            State::Fenced
        }
        None if !wants.want_fence && elections::leads_any(&draft.image, id) => {
            if !broker.in_controlled_shutdown {
                draft
                    .write(BrokerRegistrationChangeRecord { in_controlled_shutdown: 1, ..change_of(broker) });
            }
            elections::withdraw(draft, id);
            State::HandingOver(draft.next_offset() - 1)
        }
        _ => {
            fence(draft, broker);
            draft.inform(format!("broker {id} has shut down"));
            State::Gone
        }
    }
}

/// Whether every broker that can lead has replayed `offset`, and so sends clients to the new leaders.
fn others_have_replayed(draft: &Draft, offset: Offset) -> bool {
    let replayed = |id: NodeId| draft.sessions.get(id).map_or(Offset::NONE, |session| session.replayed);
    draft.image.brokers().filter(|broker| broker.is_active()).all(|broker| replayed(broker.id) >= offset)
}

/// The leaderships move first, so that no committed prefix of the log has a fenced leader.
fn fence(draft: &mut Draft, broker: &BrokerImage) {
    elections::withdraw(draft, broker.id);
    draft.write(BrokerRegistrationChangeRecord { fenced: 1, ..change_of(broker) });
}

fn take_offline(draft: &mut Draft, broker: &BrokerImage, reported: &[Uuid]) {
    let (failed, online): (Vec<DirectoryId>, Vec<DirectoryId>) =
        broker.directories.iter().partition(|directory| reported.contains(&directory.0));
    if failed.is_empty() {
        return;
    }
    elections::withdraw_from(draft, broker.id, |partition| {
        partition.directory_of(broker.id).is_some_and(|directory| failed.contains(&directory))
    });
    // A record cannot say that none is left. Such a broker stops, and its session runs out.
    if !online.is_empty() {
        let log_dirs = online.iter().map(|directory| directory.0).collect();
        draft.write(BrokerRegistrationChangeRecord { log_dirs, ..change_of(broker) });
        draft.warn(format!("broker {} has lost the log directories {failed:?}", broker.id));
    }
}

fn cordon(draft: &mut Draft, broker: &BrokerImage, reported: &[Uuid]) {
    let is_known = broker.cordoned_directories.as_ref().is_some_and(|known| {
        known.iter().all(|directory| reported.contains(&directory.0))
            && reported.iter().all(|&directory| known.contains(&DirectoryId(directory)))
    });
    if !is_known && draft.metadata_version().has_cordoned_directories() {
        draft.write(BrokerRegistrationChangeRecord {
            cordoned_log_dirs: Some(reported.to_vec()),
            ..change_of(broker)
        });
    }
}

fn change_of(broker: &BrokerImage) -> BrokerRegistrationChangeRecord {
    BrokerRegistrationChangeRecord {
        broker_id: broker.id.0,
        broker_epoch: broker.epoch.0,
        ..Default::default()
    }
}
