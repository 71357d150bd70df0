//! The stored states of share partitions, as residents of the shards of `__share_group_state`.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use klamm_config::{Settings, broker};
use klamm_machines::image::Image;
use klamm_machines::shard::{Account, Identify, IsAddendum, Ledger};
use klamm_machines::share::{self as machine, Effect, ShareKey, ShareState, StateAnswer, StateRequest};
use klamm_protocol::batch::Codec;
use klamm_protocol::{FullName, LeaderEpoch, SHARE_STATE_TOPIC, TopicId};

use super::Shards;
use super::resident::{Action, Input, LogSettings, Outcome, Resident, Topics};
use crate::Node;
use crate::runtime::{Fault, now_ms};

pub(crate) struct ShareStates(ShareState);

impl Resident for ShareStates {
    const KIND: &'static str = "share_state";
    const POOL: &'static str = "states";
    const TOPIC: &'static str = SHARE_STATE_TOPIC;
    const IDENTIFY: Identify = machine::identify;
    const IS_ADDENDUM: Option<IsAddendum> = Some(machine::is_update);

    type Request = StateRequest;
    type Answer = StateAnswer;
    type Listing = ();
    type News = Infallible;

    fn shards(node: &Node) -> &Shards<Self> {
        &node.coordinators.share_states
    }

    fn log_settings(settings: &Settings) -> LogSettings {
        let duration = |setting| Duration::from_millis(settings.get::<i32>(setting) as u64);
        let codec = u8::try_from(settings.get(&broker::SHARE_COORDINATOR_STATE_TOPIC_COMPRESSION_CODEC)).ok();
        LogSettings {
            load_bytes: settings.get(&broker::SHARE_COORDINATOR_LOAD_BUFFER_SIZE) as usize,
            codec: codec.and_then(Codec::from_id).expect("the setting was checked when it was read"),
            commit_timeout: duration(&broker::SHARE_COORDINATOR_WRITE_TIMEOUT_MS),
            expiry_interval: duration(&broker::SHARE_COORDINATOR_COLD_PARTITION_SNAPSHOT_INTERVAL_MS),
            prune_interval: Some(duration(&broker::SHARE_COORDINATOR_STATE_TOPIC_PRUNE_INTERVAL_MS)),
        }
    }

    fn new(id: FullName, _: LeaderEpoch) -> Self {
        Self(ShareState::new(key_of(&id)))
    }

    fn step(&mut self, input: Input<Self>, node: &Arc<Node>, _: i64) -> Result<Vec<Action<Self>>, Fault> {
        let first = match input {
            Input::Seed(entries) => self.0.committed(entries).map_err(Fault::lasting)?,
            Input::Committed(entries) => self.0.committed(entries).map_err(Fault::new)?,
            Input::Request(caller, request) => self.0.request(caller, request),
            Input::Refused(error) => self.0.refused(error),
            Input::Tick => None,
        };
        let updates_per_snapshot =
            node.settings().get(&broker::SHARE_COORDINATOR_SNAPSHOT_UPDATE_RECORDS_PER_SNAPSHOT);
        let actions =
            first.into_iter().chain(self.0.advance(updates_per_snapshot, now_ms())).map(
                |effect| match effect {
                    Effect::Append(change) => Action::Append(vec![change], None),
                    Effect::Reply(caller, reply) => Action::Reply(caller, reply),
                },
            );
        Ok(actions.collect())
    }

    fn next_deadline_ms(&self, _: &Node, _: i64) -> Option<i64> {
        None
    }

    fn is_idle(&self) -> bool {
        self.0.is_idle()
    }

    fn listing(&self) -> Option<()> {
        self.0.exists().then_some(())
    }

    fn reply_in_absence(
        _: &FullName,
        request: StateRequest,
        _: &Node,
    ) -> Result<Outcome<Self>, StateRequest> {
        request.reply_in_absence().ok_or(request)
    }

    fn stored_listing(_: &str, _: &Account) -> Option<()> {
        Some(())
    }

    fn is_restless((): &()) -> bool {
        false
    }

    fn expiry(_: &Settings) -> StateRequest {
        StateRequest::Refresh
    }

    fn has_expired(id: &FullName, ledger: &Ledger, node: &Node) -> bool {
        let interval_ms = node.settings().get(&broker::SHARE_COORDINATOR_COLD_PARTITION_SNAPSHOT_INTERVAL_MS);
        machine::is_cold(id, ledger, interval_ms.into(), now_ms())
    }

    /// Its records have no name for the topic, so the id stands in.
    fn deleted_topics(id: &str, _: &Account, image: &Image) -> Vec<(FullName, TopicId)> {
        let topic = key_of(id).partition.topic;
        image
            .topic_by_id(topic)
            .is_none()
            .then(|| (FullName::new(&topic.to_string()), topic))
            .into_iter()
            .collect()
    }

    fn forgetting(id: &str, topics: &Topics, _: Option<&Account>) -> Option<StateRequest> {
        let topic = key_of(id).partition.topic;
        topics.values().any(|&deleted| deleted == topic).then_some(StateRequest::Delete)
    }
}

fn key_of(id: &str) -> ShareKey {
    ShareKey::parse(id).expect("a share state is named after its key")
}
